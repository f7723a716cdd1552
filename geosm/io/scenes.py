"""Recognising Sentinel-1 bands in files: which of them are VV, VH or angle."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from geosm.core.errors import InputError
from geosm.io import naming
from geosm.io.catalog import Catalog, Product
from geosm.io.headers import bands_in
from geosm.io.raster_source import gdal_settings
from geosm.io.sources import Band

_NO_REAL_NAME = re.compile(r"(b(and)?[ _]?\d*|layer[ _]?\d*|gray|__xarray\w+)?", re.IGNORECASE)
_BACKSCATTER_WORDS = re.compile(r"sigma|gamma|backscatter|sig0", re.IGNORECASE)
_NOT_VV = re.compile(r"vh|(?<![a-z])(h[hv]|dem|mask|ndvi|coh[a-z]*)(?![a-z])", re.IGNORECASE)
_FOLDERS_SEARCHED = 2  # for what the file's own name does not say


@dataclass(frozen=True)
class Scene:
    """One band that geosm understands. Of rival layers, the lowest `rank` is used."""

    band: Band
    product: Product
    groups: dict[str, str]
    path: Path
    variable: str = ""
    rank: int = 0
    assumed: bool = False  # taken for VV, though nothing says so
    time: datetime | None = None
    track: int = 0
    direction: int = 0

    @property
    def names(self) -> list[str]:
        """The band's name, the file's and its folders', nearest first."""
        return [self.band.name, self.path.stem, *self.path.parts[-2 : -2 - _FOLDERS_SEARCHED : -1]]

    @property
    def words(self) -> frozenset[str]:
        """What its band and file are called, without dates, numbers or ids."""
        return naming.plain_words(f"{self.band.name} {self.path.stem}")


def read_headers(paths: Sequence[Path], catalog: Catalog) -> dict[Path, list[Scene]]:
    """Every band with its catalog entry, leaving out geosm's own results."""
    files = {}
    with gdal_settings():
        for path in paths:
            stored = bands_in(path)
            if not any({"geosmformat", "method"} <= set(band.tags) for band in stored):
                files[path] = [
                    Scene(band, *catalog.match(path.name, band.name, band.dtype.kind in "iu"), path)
                    for band in stored
                ]
    if not files:
        raise InputError(f"{paths[0]} is one of geosm's results, and no Sentinel-1 scene.")
    catalog.check_used([scene.product for scenes in files.values() for scene in scenes], paths[0])
    return files


def name_bands(
    files: dict[Path, list[Scene]], catalog: Catalog, bands: str | Sequence[str] | None
) -> list[Scene]:
    order = naming.listed_words(bands or [])
    named = {path: _named(scenes, catalog, order) for path, scenes in files.items() if scenes}
    if not any(scene.variable == "vv" for scenes in named.values() for scene in scenes):
        named = _assume_vv(files, named)
    # A scene whose bands lost their names must not vanish from the record.
    usual = {naming.plain_words(path.stem) for path, scenes in named.items() if scenes}
    for path, scenes in files.items():
        unnamed = scenes and all(_NO_REAL_NAME.fullmatch(scene.band.name) for scene in scenes)
        like_a_scene = naming.plain_words(path.stem) in usual and naming.has_date(path.stem)
        if unnamed and like_a_scene and not named[path] and not order:
            raise _bands_unknown(path, scenes)
    return [scene for scenes in named.values() for scene in scenes]


def _named(scenes: list[Scene], catalog: Catalog, order: list[str]) -> list[Scene]:
    """The bands of one file that are VV, VH or angle."""
    product, (_, stem, *folders) = scenes[0].product, scenes[0].names
    order = order or product.band_order
    own = [_single(catalog.variables_in(scene.band.name, scene.product)) for scene in scenes]
    outer = catalog.variables_in(stem, product)
    if not outer and naming.has_date(stem) and not _NOT_VV.search(stem):
        outer = next(filter(None, (_single(catalog.variables_in(f, product)) for f in folders)), {})
    anonymous = not any(own) and all(map(_is_anonymous, scenes))
    if order and len(scenes) % len(order) == 0 and (len(order) > 1 or (anonymous and not outer)):
        stated = [order[at % len(order)] for at in range(len(scenes))]
        own = [{name: 0} if name in catalog.fallback.bands else {} for name in stated]
    elif anonymous and len(scenes) == len(outer):
        own = [{variable: rank} for variable, rank in outer.items()]
    elif len(outer) == 1 and [scene.band.name for scene in scenes] == ["", ""]:
        own = [outer, {}]  # the Copernicus Browser adds a band that marks the footprint
    elif anonymous and (len(scenes) == 1 or len(outer) == 1):
        own = [_single(outer)] * len(scenes)
    return [
        replace(scene, variable=variable, rank=rank)
        for scene, found in zip(scenes, own, strict=True)
        for variable, rank in found.items()
    ]


def _single(mentions: dict[str, int]) -> dict[str, int]:
    """'VV_angle' is an angle, and 'VV_VH' a ratio."""
    if "angle" in mentions:
        return {"angle": mentions["angle"]}
    return mentions if len(mentions) == 1 else {}


def _is_anonymous(scene: Scene) -> bool:
    """Whether a band's name leaves open which polarisation it is."""
    name = scene.band.name
    if _NO_REAL_NAME.fullmatch(name) or name == scene.path.stem:
        return True
    if _NOT_VV.search(name) or re.search(r"(?<![a-z])b\d+a?$", name, re.IGNORECASE):
        return False
    return bool(_BACKSCATTER_WORDS.search(name)) or naming.has_date(name)


def _assume_vv(
    files: dict[Path, list[Scene]], named: dict[Path, list[Scene]]
) -> dict[Path, list[Scene]]:
    """With no VV anywhere, a series of unnamed maps is taken to be it."""
    assumed = {}
    for path, scenes in files.items():
        if scenes and not named[path] and not _NOT_VV.search(path.stem):
            own_dates = {scene.band.time or scene.band.name for scene in scenes}
            if len(own_dates) == len(scenes) and all(map(_is_anonymous, scenes)):
                assumed[path] = [replace(scene, variable="vv", assumed=True) for scene in scenes]
    if not assumed:
        path = max(files, key=lambda path: naming.has_date(path.stem) + bool(files[path]))
        raise _bands_unknown(path, files[path])
    return named | assumed


def _bands_unknown(path: Path, scenes: list[Scene]) -> InputError:
    names = list(dict.fromkeys(scene.band.name or "(no name)" for scene in scenes))
    listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
    return InputError(
        f"No Sentinel-1 VV band is found in {path}: it has {len(scenes)} band(s) "
        f"{'named ' + listed if names else 'that geosm can use'}. If they are VV and VH, "
        "give their order with bands (--bands vv,vh), or add a catalog entry."
    )
