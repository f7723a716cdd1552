"""Settling the scale and offset of Sentinel-2 bands.

From processing baseline 04.00, ESA adds 1000 to its numbers. Many exports remove that again and
keep the baseline in their names and tags, so what the metadata claim is checked against the values:
with the offset in, next to nothing lies far below 1000.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from geosm.core.errors import OptionError, UnitsError, warn
from geosm.io.acquisitions import baseline_of
from geosm.io.encoding import REFLECTANCE, Encoding
from geosm.io.raster_source import gdal_settings
from geosm.io.samples import Samples
from geosm.io.scenes import Scene
from geosm.io.sources import OneOpenSource, as_number

_ESA_SCALE, _ESA_OFFSET = 1e-4, -0.1
_ESA_FILLS = (0.0, 65535.0)  # no data, and saturated
_OFFSET_BASELINE, _OFFSET_DAY = 4.0, datetime(2022, 1, 25)
_DARKEST_FIRST = ("blue", "red", "swir2", "green", "swir1", "nir")
_WIDE_LOOKS = 3  # scenes
_BRIGHTEST_MEDIAN = 2.0
# Leaves reflect this much more near-infrared than red, and under 0.07 of the red.
_LEAF_CONTRAST, _LEAF_RED_WITH_OFFSET = 0.2, (0.1, 0.17)
_FEWEST_LEAF_PIXELS = 20


class _Darkness(NamedTuple):
    """A percentile that the offset would push below zero, and how far to look for one."""

    percentile: float
    below: float
    variables: int
    dates: int


_DARK_AGAINST_A_CLAIM = _Darkness(5, 0.075, variables=1, dates=9)
_DARK = _Darkness(1, 0.09, variables=3, dates=33)


@dataclass(frozen=True)
class StatedReflectance:
    """The user's own word. `offset` is a number, or "date" for ESA's from 25 January 2022."""

    scale: float | None = None
    offset: float | str | None = None
    nodata: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None and not 0 < self.scale <= 1:
            raise OptionError(
                f"scale multiplies the stored numbers, and was {self.scale:g}. To divide them by "
                "10,000, give 0.0001."
            )

    def offset_of(self, scene: Scene) -> float | None:
        if self.offset is None:
            return None
        if str(self.offset).strip().lower() == "date":
            return _ESA_OFFSET * _is_recent(scene)
        if (number := as_number(str(self.offset).replace(",", "."))) is None:
            raise OptionError(f"offset must be a number or 'date', and was {self.offset!r}.")
        if number in (0.1, 1000):
            raise OptionError(f"offset is added, and was {number:g}. To remove ESA's, give -0.1.")
        return number


class _Claims(NamedTuple):
    """What is said of a band. Bands with equal claims are settled together."""

    scale: float | None
    offset: float | None
    is_sure: bool  # of the offset
    is_recent: bool
    nodata: tuple[float, ...]
    kind: Hashable


def settle_reflectance(scenes: Sequence[Scene], stated: StatedReflectance) -> list[Encoding]:
    groups: dict[_Claims, list[Scene]] = defaultdict(list)
    for scene in scenes:
        groups[_claims(scene, stated)].append(scene)
    settled: dict[int, Encoding] = {}
    overruled: list[Scene] = []
    with gdal_settings(), OneOpenSource() as opened:
        samples = Samples(scenes, opened)
        for claims, members in groups.items():
            looks = _Looks(members, claims.nodata, samples)
            scale = claims.scale or looks.scale()
            offset = claims.offset
            if offset and abs(offset) > 1:  # given as ESA does, in stored numbers
                offset *= scale
            if offset is None or not claims.is_sure:
                offset = _checked_offset(offset, claims.is_recent and scale != 1, looks, scale)
                overruled += members[:1] if claims.offset and not offset and scale != 1 else []
            encoding = Encoding(REFLECTANCE, scale, offset, claims.nodata)
            settled |= dict.fromkeys(map(id, members), encoding)
    if overruled:
        warn(
            f"{overruled[0].path} and scenes like it should hold ESA's offset of 1000, but are too "
            "dark for that; so it is taken as removed. To overrule this, give offset (--offset)."
        )
    return [settled[id(scene)] for scene in scenes]


def _is_recent(scene: Scene) -> bool:
    return scene.time is not None and scene.time >= _OFFSET_DAY


def _claims(scene: Scene, stated: StatedReflectance) -> _Claims:
    band, product = scene.band, scene.product
    integer = band.dtype.kind in "iu"
    if len(product.scale) > 1 and not (stated.scale or band.scale):
        scales = " or ".join(f"{scale:.6g}" for scale in product.scale)
        raise UnitsError(
            f"{scene.path} does not state its scale, which may be {scales}. Give it with scale "
            "(--scale), or export 32-bit floats."
        )
    scale = stated.scale or band.scale or next(iter(product.scale), None)
    if not scale and band.dtype.itemsize == 1:
        raise UnitsError(
            f"{scene.path} holds 8-bit numbers, as pictures do. Export reflectance, or give the "
            "scale (--scale)."
        )
    scale = scale or (_ESA_SCALE if integer else None)
    fills = (stated.nodata, *band.nodata, product.nodata)
    # Where NaN is declared, a 0 is dark water; elsewhere it is ESA's fill.
    zero_is_real = not integer and any(fill != fill for fill in band.nodata)
    fills += () if zero_is_real or band.offset > 0 else _ESA_FILLS
    nodata = tuple(dict.fromkeys(f for f in fills if f is not None and not math.isnan(f)))
    offset = stated.offset_of(scene)
    is_sure = offset is not None
    if offset is None:
        offset = _offset_in_metadata(scene)
        from_esa = scene.path.suffix == ".jp2" or product.provider or product.offset is not None
        is_sure = bool(from_esa and not product.unreliable_offset) or offset not in (
            _ESA_OFFSET,
            -1000,
        )
    kind = product.name, scene.time if product.unreliable_offset else None
    return _Claims(scale, offset, is_sure, offset is None and _is_recent(scene), nodata, kind)


def _offset_in_metadata(scene: Scene) -> float | None:
    if scene.band.tags.get("boaoffsetapplied", "").lower() == "true":
        return 0.0
    if scene.band.offset or scene.product.offset is not None:
        return round(scene.band.offset, 7) or scene.product.offset
    baseline = baseline_of(scene)
    return None if baseline is None else _ESA_OFFSET * (baseline >= _OFFSET_BASELINE)


def _checked_offset(claimed: float | None, likely: bool, looks: _Looks, scale: float) -> float:
    """`likely` is whether the date speaks for the offset, where nothing is `claimed`."""
    if claimed and scale != 1:
        return 0.0 if looks.is_dark(scale, _DARK_AGAINST_A_CLAIM) else claimed
    if looks.is_dark(scale, _DARK) or not looks.chosen:
        return 0.0
    raised = looks.has_raised_leaves(scale)
    if raised and (likely or claimed) and looks.sees_through_haze:
        return _ESA_OFFSET
    if not raised and not likely:
        return 0.0
    raise UnitsError(
        f"Neither the metadata nor the values of {looks.chosen[0].path} settle whether it holds "
        "the offset of 1000 that ESA has added since baseline 04.00. Give offset: -0.1 if all "
        "scenes do, 0 if none does, as from Earth Engine and openEO, or 'date' if those from "
        "25 January 2022 do (--offset)."
    )


class _Looks:
    """What the values of a few of these bands show."""

    def __init__(self, scenes: list[Scene], nodata: tuple[float, ...], samples: Samples) -> None:
        self._nodata, self._samples = nodata, samples
        every = {name: [s for s in scenes if s.variable == name] for name in _DARKEST_FIRST}
        self._bands = {name: bands for name, bands in every.items() if bands}

    @property
    def chosen(self) -> list[Scene]:
        return list(self._some(next(iter(self._bands))))

    @property
    def sees_through_haze(self) -> bool:
        """Haze brightens the red of leaves as the offset does, but not SWIR, nor every date."""
        return "swir2" in self._bands or len({scene.time for scene in self.chosen}) >= _WIDE_LOOKS

    def _some(self, variable: str, count: int = _WIDE_LOOKS) -> Iterator[Scene]:
        return self._samples.with_values(self._bands[variable], self._nodata, count)

    def scale(self) -> float:
        medians = (np.median(self._samples.of(scene, self._nodata)) for scene in self.chosen)
        return _ESA_SCALE if any(median > _BRIGHTEST_MEDIAN for median in medians) else 1.0

    def is_dark(self, scale: float, test: _Darkness) -> bool:
        """Many dates are tried, as most may be cloudy."""
        for variable in list(self._bands)[: test.variables]:
            for count, scene in enumerate(self._some(variable, test.dates)):
                values = self._samples.of(scene, self._nodata, wide=count < _WIDE_LOOKS)
                if np.percentile(values, test.percentile) * scale < test.below:
                    return True
        return False

    def has_raised_leaves(self, scale: float) -> bool:
        """Whether green leaves are as bright in red as only the offset makes them."""
        found = [np.empty(0)]
        for red in self._some("red") if {"red", "nir"} <= set(self._bands) else ():
            place = red.time, red.band.source.grid
            for nir in [s for s in self._bands["nir"] if (s.time, s.band.source.grid) == place][:1]:
                reds, nirs = (
                    list(islice(self._samples.windows(s, self._nodata), 9)) for s in (red, nir)
                )
                found += [
                    r[(n - r) * scale > _LEAF_CONTRAST] for r, n in zip(reds, nirs, strict=True)
                ]
        leaves, (low, high) = np.concatenate(found) * scale, _LEAF_RED_WITH_OFFSET
        return leaves.size >= _FEWEST_LEAF_PIXELS and bool(low <= np.percentile(leaves, 5) <= high)
