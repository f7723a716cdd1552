"""Recognising the bands in files: which variable each one holds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from geosm.core.errors import InputError, warn
from geosm.core.grid import crs_from
from geosm.io import naming
from geosm.io.catalog import Catalog, Product
from geosm.io.headers import bands_in
from geosm.io.raster_source import gdal_settings
from geosm.io.sources import Band

_NO_REAL_NAME = re.compile(r"(b(and)?[ _]?\d*|layer[ _]?\d*|gray|__xarray\w+)?", re.IGNORECASE)
_QUANTITY_WORDS = re.compile(r"sigma|gamma|backscatter|sig0|reflectance", re.IGNORECASE)
_OTHER_LAYER = re.compile(
    r"vh|(?<![a-z])(h[hv]|dem|mask|ndvi|coh[a-z]*)(?![a-z])|(?<![a-z\d])(b\d\d?|b8a|scl)(?![a-z\d])",
    re.IGNORECASE,
)
_BAND_ADVICE = {
    "sentinel-1": ("VV band", "If they are VV and VH, give their order with bands (--bands vv,vh)"),
    "sentinel-2": (
        "band",
        "Give their order with bands (--bands B2,B3,B4,B8; skip leaves one out)",
    ),
}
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


Files = dict[Path, list[Scene]]


def read_headers(paths: Sequence[Path], catalog: Catalog, crs: object = None) -> Files:
    """Every band with its catalog entry, leaving out geosm's own results of other variables."""
    files, stated = {}, crs_from(crs)
    with gdal_settings():
        if stated and (own := _own_crs(paths[0])) and own != stated:
            warn(
                f"crs (--crs) replaces the CRS that {paths[0]} states, and so moves it. To "
                "reproject, leave it out and give like (--like)."
            )
        for path in paths:
            stored = bands_in(path, stated)
            is_result = any({"geosmformat", "method"} <= set(band.tags) for band in stored)
            if not is_result or stored[0].name in catalog.fallback.bands:
                files[path] = [
                    Scene(band, *catalog.match(path.name, band.name, band.dtype.kind in "iu"), path)
                    for band in stored
                ]
    if not files:
        raise InputError(f"{paths[0]} is one of geosm's results, and holds no {catalog.title}.")
    catalog.check_used([scene.product for scenes in files.values() for scene in scenes], paths[0])
    return files


def _own_crs(path: Path) -> object:
    try:
        return next((band.source.grid.crs for band in bands_in(path)), None)
    except InputError:
        return None


def name_backscatter(
    files: Files, catalog: Catalog, bands: str | Sequence[str] | None
) -> list[Scene]:
    order = naming.listed_words(bands or [])
    named = {path: named_bands(scenes, catalog, order) for path, scenes in files.items() if scenes}
    if not any(scene.variable == "vv" for scenes in named.values() for scene in scenes):
        named = _assume_vv(files, named, catalog)
    if not order:
        refuse_lost_names(files, named, catalog)
    return [scene for scenes in named.values() for scene in scenes]


def refuse_lost_names(files: Files, named: Files, catalog: Catalog) -> None:
    """A scene whose bands lost their names must not vanish from the record."""
    usual = {naming.plain_words(path.stem) for path, scenes in named.items() if scenes}
    for path, scenes in files.items():
        unnamed = scenes and all(_NO_REAL_NAME.fullmatch(scene.band.name) for scene in scenes)
        like_a_scene = naming.plain_words(path.stem) in usual and naming.has_date(path.stem)
        if unnamed and like_a_scene and not named[path] and not _OTHER_LAYER.search(path.stem):
            raise bands_unknown(path, scenes, catalog)


def named_bands(
    scenes: list[Scene], catalog: Catalog, order: list[str], stem: str | None = None
) -> list[Scene]:
    """The bands of one file that hold one of the catalog's variables."""
    product, (_, whole_stem, *folders) = scenes[0].product, scenes[0].names
    order, stem = order or product.band_order, stem or whole_stem
    names = [scene.band.name for scene in scenes]
    counts = [re.match(rf"(?i)b(and)?[ _]?{n}(?![a-z\d])", name) for n, name in enumerate(names, 1)]
    if all(counts):  # these count the file's bands, not the satellite's
        names = [count.string[count.end() :] for count in counts if count]
    own = [_single(catalog.variables_in(n, s.product)) for n, s in zip(names, scenes, strict=True)]
    outer = catalog.variables_in(stem, product)
    if not outer and naming.has_date(stem) and not _OTHER_LAYER.search(stem):
        outer = next(filter(None, (_single(catalog.variables_in(f, product)) for f in folders)), {})
    anonymous = not any(own) and all(map(_is_anonymous, scenes))
    if order and len(scenes) % len(order) == 0 and (len(order) > 1 or (anonymous and not outer)):
        stated = [order[at % len(order)] for at in range(len(scenes))]
        exact: dict[str, dict[str, int]] = {name: {name: 0} for name in catalog.fallback.bands}
        own = [exact.get(name) or catalog.variables_in(name, product) for name in stated]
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
    if _OTHER_LAYER.search(name):
        return False
    return bool(_QUANTITY_WORDS.search(name)) or naming.has_date(name)


def _assume_vv(files: Files, named: Files, catalog: Catalog) -> Files:
    """With no VV anywhere, a series of unnamed maps is taken to be it."""
    assumed = {}
    for path, scenes in files.items():
        if scenes and not named[path] and not _OTHER_LAYER.search(path.stem):
            own_dates = {scene.band.time or scene.band.name for scene in scenes}
            if len(own_dates) == len(scenes) and all(map(_is_anonymous, scenes)):
                assumed[path] = [replace(scene, variable="vv", assumed=True) for scene in scenes]
    if not assumed:
        raise none_known(files, catalog)
    return named | assumed


def none_known(files: Files, catalog: Catalog) -> InputError:
    path = max(files, key=lambda path: (naming.has_date(path.stem), len(files[path])))
    return bands_unknown(path, files[path], catalog)


def bands_unknown(path: Path, scenes: list[Scene], catalog: Catalog) -> InputError:
    wanted, advice = _BAND_ADVICE[catalog.fallback.sensor]
    return InputError(
        f"No {catalog.title} {wanted} is found in {path}: it has {band_names(scenes)}. "
        f"{advice}, or add a catalog entry."
    )


def band_names(scenes: list[Scene]) -> str:
    names = list(dict.fromkeys(scene.band.name or "(no name)" for scene in scenes))
    listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
    return f"{len(scenes)} band(s) {'named ' + listed if names else 'that geosm can use'}"


def plainest(rivals: list[Scene]) -> list[Scene]:
    """'VV' wins over 'VV_anomaly'; between 'VV_lee' and 'VV_raw' the user must choose."""
    if len(rivals) == 1:
        return rivals
    plain = min(rivals, key=lambda scene: len(scene.words))
    for other in rivals:
        if not plain.words <= other.words:
            first, second = (f"{s.path} {s.band.name}".strip() for s in (plain, other))
            raise InputError(
                f"{first} and {second} both look like {plain.variable.upper()} of one pass over "
                "the same ground. Choose one kind with a glob, or move the other away."
            )
    return [scene for scene in rivals if scene.words == plain.words]
