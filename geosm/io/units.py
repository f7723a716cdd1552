"""Settling what stored backscatter and angles mean.

The user's option comes first, then the file's metadata, then its name and catalog entry. A sample
of the values checks the outcome, and decides where nothing else does and they leave no doubt.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geosm.core.errors import OptionError, UnitsError
from geosm.io.encoding import ANGLE, DECIBELS, POWER, Encoding, unit_kind
from geosm.io.raster_source import gdal_settings
from geosm.io.samples import Samples
from geosm.io.scenes import Scene
from geosm.io.sources import OneOpenSource

_PLAUSIBLE_DB = (-45.0, 8.0)  # for the median of a scene
_SAMPLED_BANDS = 3
# Land darker than these medians as amplitude would be below -14 dB (VV) or -23 dB (VH).
_SURELY_POWER = {"vv": 0.2, "vh": 0.07}
_AMPLITUDE_LIKE_RATIO = 2.6  # VV over VH is about 5 in power, and its root in amplitude


@dataclass(frozen=True)
class Stated:
    """The user's own word on the backscatter bands."""

    units: str | None = None
    scale: float | None = None
    offset: float | None = None
    nodata: float | None = None

    def __post_init__(self) -> None:
        if self.units is not None and unit_kind(self.units) is None:
            raise OptionError(f"units must be dB, power or amplitude, and was {self.units!r}.")
        if isinstance(self.offset, str):
            raise OptionError(f"offset must be a number, and was {self.offset!r}.")


class _Claims(NamedTuple):
    """What is said of a band. Bands with equal claims are settled together."""

    is_angle: bool
    declared: str | None  # by the user or the metadata
    suggested: str | None  # by a name or the catalog
    scalings: tuple[tuple[float, float], ...]
    nodata: tuple[float, ...]
    integer: bool
    product: str


def settle_encodings(scenes: Sequence[Scene], stated: Stated) -> list[Encoding]:
    groups: dict[_Claims, list[Scene]] = defaultdict(list)
    for scene in scenes:
        groups[_claims(scene, stated)].append(scene)
    settled: dict[int, Encoding] = {}
    with gdal_settings(), OneOpenSource() as opened:
        samples = Samples(scenes, opened)
        for claims, members in groups.items():
            settled |= _settle(claims, members, samples)
    return [settled[id(scene)] for scene in scenes]


def _claims(scene: Scene, stated: Stated) -> _Claims:
    band, product = scene.band, scene.product
    unit = band.tags.get("units") or band.tags.get("unit") or ""
    scalings = [] if band.scale is None and not band.offset else [(band.scale or 1.0, band.offset)]
    if is_angle := scene.variable == "angle":
        declared = suggested = None
    else:
        declared = unit_kind(stated.units or unit)
        code = scene.groups.get("units", "").lower()
        listed = product.units.get(code) if isinstance(product.units, dict) else product.units
        # A product id's random suffix may spell DB, so a code in the name comes first.
        in_names = unit_kind(band.name) or unit_kind(scene.path.stem)
        suggested = listed if code else in_names or listed
        scales = product.scale or [1.0] * bool(product.offset)
        scalings += [(scale, product.offset or 0.0) for scale in scales]
        if stated.scale is not None or stated.offset is not None:
            scale, offset = scalings[0] if scalings else (1.0, 0.0)
            scalings = [(stated.scale or scale, offset if stated.offset is None else stated.offset)]
    fills = (stated.nodata, *band.nodata, product.nodata)
    nodata = tuple(dict.fromkeys(f for f in fills if f is not None and not math.isnan(f)))
    integer = band.dtype.kind in "iu"
    if not (integer and nodata) and not any(offset for _, offset in scalings):
        nodata = (*nodata, 0.0)  # exports fill with zero and often do not say so
    scalings = scalings or [(1.0, 0.0)]
    return _Claims(is_angle, declared, suggested, tuple(scalings), nodata, integer, product.name)


def _settle(claims: _Claims, scenes: list[Scene], samples: Samples) -> dict[int, Encoding]:
    if all(scene.product.provider for scene in scenes) and (kind := _known_kind(claims)):
        return dict.fromkeys(map(id, scenes), Encoding(kind, *claims.scalings[0], claims.nodata))
    chosen: list[Scene] = []
    for variable in dict.fromkeys(scene.variable for scene in scenes):
        bands = [scene for scene in scenes if scene.variable == variable]
        chosen += samples.with_values(bands, claims.nodata, _SAMPLED_BANDS)
    negative = {bool(np.median(samples.of(scene, claims.nodata)) < 0) for scene in chosen}
    passes = defaultdict(list)
    for scene in scenes:
        passes[scene.time].append(scene)
    if len(negative) > 1 and len(passes) > 1:  # dB beside linear: each pass speaks for itself
        settled = (_settle(claims, members, samples) for members in passes.values())
        return {key: encoding for found in settled for key, encoding in found.items()}
    # Lone, unlabelled VV could be amplitude with a lake in its middle.
    unsure = negative == {False} and not (claims.is_angle or claims.declared or claims.suggested)
    try:
        encoding = _decide(claims, chosen, samples, wide=unsure and len(chosen) <= _SAMPLED_BANDS)
    except UnitsError:  # the middle of a scene may be a town
        encoding = _decide(claims, chosen, samples, wide=True)
    return dict.fromkeys(map(id, scenes), encoding)


def _known_kind(claims: _Claims) -> str | None:
    """A service's catalog entry is taken at its word, as a sample would be a download."""
    return ANGLE if claims.is_angle else claims.declared or claims.suggested


def _decide(claims: _Claims, scenes: list[Scene], samples: Samples, wide: bool) -> Encoding:
    if not scenes:  # nothing but nodata, so nothing can be misread
        return Encoding(_known_kind(claims) or DECIBELS, *claims.scalings[0], claims.nodata)
    pooled = defaultdict(list)
    for scene in scenes:
        pooled[scene.variable].append(samples.of(scene, claims.nodata, wide))
    stored = {name: float(np.median(np.concatenate(parts))) for name, parts in pooled.items()}
    if claims.is_angle:
        return _angle_encoding(claims, stored["angle"], scenes[0])
    for scale, offset in claims.scalings:
        medians = {name: median * scale + offset for name, median in stored.items()}
        kind = claims.declared or _likely_kind(claims, medians)
        if kind and all(_is_plausible(kind, median) for median in medians.values()):
            return Encoding(kind, scale, offset, claims.nodata)
    variable, median = next(iter(stored.items()))
    path = next(scene.path for scene in scenes if scene.variable == variable)
    scale, offset = claims.scalings[0]
    raise _doubt(
        f"{path}: typical {variable.upper()} is",
        median * scale + offset,
        claims.declared or claims.suggested,
    )


def _likely_kind(claims: _Claims, medians: dict[str, float]) -> str | None:
    if max(medians.values()) < 0:
        return DECIBELS
    if claims.suggested:
        return claims.suggested
    if "vh" in medians:
        ratio = medians.get("vv", math.inf) / max(medians["vh"], 1e-12)
        like_amplitude = medians["vh"] > 0.03 and ratio < _AMPLITUDE_LIKE_RATIO
        return POWER if medians["vh"] < _SURELY_POWER["vh"] and not like_amplitude else None
    return POWER if medians["vv"] < _SURELY_POWER["vv"] else None


def _is_plausible(kind: str, median: float) -> bool:
    if kind == DECIBELS:
        return _PLAUSIBLE_DB[0] <= median < 0
    per_decade = 10 if kind == POWER else 20
    return median > 0 and _PLAUSIBLE_DB[0] <= per_decade * math.log10(median) <= _PLAUSIBLE_DB[1]


def _doubt(subject: str, median: float, declared: str | None) -> UnitsError:
    if median < _PLAUSIBLE_DB[0]:
        scale = 10.0 ** -math.floor(math.log10(-median / 3))
        advice = f"If these are scaled dB, give the scale (--scale {scale:g})."
    elif median > 10:
        advice = "If these are scaled numbers, give scale and units (--scale, --units)."
    else:
        advice = "Say which it is with units (--units dB, power or amplitude)."
    finding = (
        f"which backscatter in {declared} cannot be" if declared else "so its units are in doubt"
    )
    return UnitsError(f"{subject} {median:.4g}, {finding}. {advice}")


def _angle_encoding(claims: _Claims, median: float, scene: Scene) -> Encoding:
    """Sentinel-1 looks down at 20-46°, so radians and hundredths cannot pass for degrees."""
    for scale, offset in (claims.scalings[0], (1.0, 0.0)):
        for to_degrees in (1.0, math.degrees(1), 0.1, 0.01):
            if 10 <= (median * scale + offset) * to_degrees <= 80:
                return Encoding(ANGLE, scale * to_degrees, offset * to_degrees, claims.nodata)
    raise UnitsError(
        f"{scene.path}: the typical angle is {median:.4g}, which is no incidence angle in degrees "
        "or radians. Store its scale in the file, or leave the angles out."
    )
