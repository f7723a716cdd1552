"""Recognising Sentinel-1 bands in files: which variable, when, and from which track."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from pathlib import Path

import pandas as pd

from geosm.core.errors import InputError, OptionError, warn
from geosm.io import naming
from geosm.io.catalog import Catalog, Product
from geosm.io.encoding import unit_kind
from geosm.io.headers import bands_in
from geosm.io.raster_source import gdal_settings
from geosm.io.sources import Band

_NO_REAL_NAME = re.compile(r"(b(and)?[ _]?\d*|layer[ _]?\d*|gray|__xarray\w+)?", re.IGNORECASE)
_BACKSCATTER_WORDS = re.compile(r"sigma|gamma|backscatter|sig0", re.IGNORECASE)
_FOLDERS_SEARCHED = 2  # for a date or track that the file's own name lacks


@dataclass(frozen=True)
class Scene:
    """One band that geosm understands. Of rival layers, the lowest `rank` is used."""

    band: Band
    product: Product
    groups: dict[str, str]
    variable: str = ""
    rank: int = 0
    time: datetime | None = None
    track: int = 0
    direction: int = 0

    @property
    def path(self) -> Path:
        return Path(self.band.source.name)


@dataclass
class Survey:
    scenes: list[Scene] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)


def survey(
    paths: Sequence[Path],
    catalog: Catalog,
    bands: str | Sequence[str] | None = None,
    dates: Sequence[object] | None = None,
    day_first: bool | None = None,
) -> Survey:
    """Read every header, and name, date and place each band."""
    order = re.split(r"[,;\s]+", bands.strip()) if isinstance(bands, str) else list(bands or [])
    files: dict[Path, list[Scene]] = {}
    with gdal_settings():
        for path in paths:
            stored = bands_in(path)
            if not any({"geosmformat", "method"} <= set(band.tags) for band in stored):
                files[path] = [
                    Scene(band, *catalog.match(path.name, band.name, band.dtype.kind in "iu"))
                    for band in stored
                ]
    if not files:
        raise InputError(f"{paths[0]} is one of geosm's results, and no Sentinel-1 scene.")
    named = {path: _named(scenes, catalog, order) for path, scenes in files.items()}
    unpolarised = not any(scene.variable == "vv" for scenes in named.values() for scene in scenes)
    if unpolarised:
        named = _assume_vv(files, named)
    for path, scenes in files.items():
        if not named[path] and _is_unnamed_scene(scenes):
            raise _bands_unknown(path, scenes)
    scenes = [scene for scenes in named.values() for scene in scenes]
    if day_first is None:
        day_first = naming.day_comes_first(name for scene in scenes for name in _names(scene))
    scenes = [_dated(scene, catalog, day_first) for scene in scenes]
    if unpolarised and dates is None and any(scene.time for scene in scenes):
        scenes = [scene for scene in scenes if scene.time]  # an undated map is no scene
    scenes = _with_dates(scenes, dates) if dates is not None else _check_dates(scenes)
    if unpolarised:
        warn(f"No polarisation is named in {scenes[0].path.name}; such files are read as VV.")
    used = {scene.band.source.name for scene in scenes}
    return Survey(scenes, [path for path in files if str(path) not in used])


def _named(scenes: list[Scene], catalog: Catalog, order: list[str]) -> list[Scene]:
    """The bands of one file that are VV, VH or angle."""
    if not scenes:
        return []
    product = scenes[0].product
    order = [name.lower() for name in order or product.band_order]
    own = [_single(catalog.variables_in(scene.band.name, scene.product)) for scene in scenes]
    in_file_name = catalog.variables_in(scenes[0].path.stem, product)
    if order and len(scenes) % len(order) == 0 and (len(order) > 1 or not in_file_name):
        stated = [order[at % len(order)] for at in range(len(scenes))]
        own = [{name: 0} if name in catalog.fallback.bands else {} for name in stated]
    elif not any(own) and all(map(_is_anonymous, scenes)):
        if len(scenes) == len(in_file_name):
            own = [{variable: rank} for variable, rank in in_file_name.items()]
        elif len(scenes) == 1 or len(in_file_name) == 1:
            own = [_single(in_file_name)] * len(scenes)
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
    if re.search(r"(?<![a-z])(h[hv]|b\d+a?|ndvi)(?![a-z0-9])", name, re.IGNORECASE):
        return False
    return bool(_BACKSCATTER_WORDS.search(name) or naming.time_in_name(name, True))


def _is_unnamed_scene(scenes: list[Scene]) -> bool:
    """A dated Sentinel-1 file whose bands lost their names must not vanish from the record."""
    stem = scenes[0].path.stem if scenes else ""
    return (
        len(scenes) in (2, 3)
        and all(not scene.band.name and scene.band.dtype.itemsize > 1 for scene in scenes)
        and bool(re.match(r"S1[A-D]?_", stem, re.IGNORECASE) and naming.time_in_name(stem, True))
        and "rgb" not in stem.lower()
    )


def _assume_vv(
    files: dict[Path, list[Scene]], named: dict[Path, list[Scene]]
) -> dict[Path, list[Scene]]:
    """With no VV anywhere, a series of dated, unnamed maps is taken to be it."""
    assumed = {}
    for path, scenes in files.items():
        if named[path] or re.search(r"(?<![a-z])(h[hv]|dem|mask)(?![a-z])", path.stem, re.I):
            continue
        if scenes and all(map(_is_anonymous, scenes)):
            own_dates = {scene.band.time or scene.band.name for scene in scenes}
            if len(own_dates) == len(scenes):
                assumed[path] = [replace(scene, variable="vv") for scene in scenes]
    if not assumed:
        path = max(files, key=lambda path: bool(named[path]) + bool(files[path]))
        raise _bands_unknown(path, files[path])
    return named | assumed


def _bands_unknown(path: Path, scenes: list[Scene]) -> InputError:
    names = list(dict.fromkeys(scene.band.name or "(no name)" for scene in scenes))
    listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
    return InputError(
        f"No Sentinel-1 VV band is found: {path} has {len(scenes)} band(s) "
        f"{'named ' + listed if names else 'that geosm can use'}. If they are VV and VH, "
        "give their order with bands (--bands vv,vh), or add a catalog entry."
    )


def _names(scene: Scene) -> list[str]:
    folders = scene.path.parts[-2 : -2 - _FOLDERS_SEARCHED : -1]
    return [scene.band.name, scene.path.stem, *folders]


def _dated(scene: Scene, catalog: Catalog, day_first: bool | None) -> Scene:
    names, tags = _names(scene), scene.band.tags
    offsets = scene.product.orbit_offsets or catalog.fallback.orbit_offsets
    in_names = (naming.track_in_name(name, offsets) for name in names)
    track = naming.track_in_tags(tags) or naming.track_in_tags(scene.groups)
    passes = (tags.get(key, "") for key in ("orbitpropertiespass", "satorbitstate"))
    return replace(
        scene,
        time=None if scene.product.static else _time_of(scene, names, day_first),
        track=track or next(filter(None, in_names), 0),
        direction=next(filter(None, map(naming.direction_in, (*passes, *names))), 0),
    )


def _time_of(scene: Scene, names: list[str], day_first: bool | None) -> datetime | None:
    if own := scene.band.time or naming.time_in_name(names[0], day_first):
        return own
    text, time_format = scene.groups.get("time"), scene.product.time_format
    try:
        stated = datetime.strptime(text, time_format) if text and time_format else None
    except ValueError as error:
        raise InputError(f"{scene.path} does not fit its catalog entry: {error}.") from error
    named = stated or naming.time_in_name(text or names[1], day_first)
    tagged = naming.time_in_tags(scene.band.tags)
    if named and tagged:
        adds_clock = tagged.date() == named.date() and named.time() == time()
        return tagged if adds_clock else named
    if named or tagged or naming.time_in_name(names[1], True):
        return named or tagged
    return next(filter(None, (naming.time_in_name(name, day_first) for name in names[2:])), None)


def _check_dates(scenes: list[Scene]) -> list[Scene]:
    undated = [scene for scene in scenes if scene.time is None and scene.variable != "angle"]
    if undated:
        saved = [
            naming.time_in_tags({"date": s.band.tags.get("tifftagdatetime", "")}) for s in undated
        ]
        if all(saved) and max(saved) - min(saved) > timedelta(days=30):  # type: ignore[type-var,operator]
            warn("Dates come from the TIFF DateTime tag, which may say when a file was saved.")
            times = dict(zip(map(id, undated), saved, strict=True))
            return [replace(scene, time=times.get(id(scene), scene.time)) for scene in scenes]
        path = undated[0].path
        if any(naming.time_in_name(name, True) for name in _names(undated[0])):
            raise InputError(
                f"The date of {path} could have the day or the month first. "
                "Say which with day_first (--day-first or --no-day-first)."
            )
        raise InputError(
            f"{path} has no date in its name, bands, time axis or tags. Put the date in the name, "
            "as in S1_2020-06-15_VV.tif, or move the file away."
        )
    repeats = Counter(
        (scene.band.source, scene.rank, unit_kind(scene.band.name))
        for scene in scenes
        if scene.variable == "vv"
        and not (scene.band.time or naming.time_in_name(scene.band.name, True))
    )
    for (source, *_), count in repeats.items():
        if count > 1:
            raise InputError(
                f"{source.name} has {count} VV bands and no date for each. "
                "Put dates in the band names, or list them with dates (--dates)."
            )
    return scenes


def _with_dates(scenes: list[Scene], dates: Sequence[object]) -> list[Scene]:
    """The n-th band of each variable gets the n-th date."""
    try:
        times = pd.to_datetime([str(date) for date in dates], format="ISO8601", utc=True)
    except ValueError as error:
        raise OptionError(f"dates must be written as 2020-06-15: {error}") from error
    counts = Counter(scene.variable for scene in scenes)
    if wrong := [f"{n} {name} bands" for name, n in counts.items() if n != len(times)]:
        raise OptionError(f"{len(times)} dates were given for {wrong[0]} in {scenes[0].path}.")
    queues = {name: iter(times.tz_convert(None).to_pydatetime()) for name in counts}
    return [replace(scene, time=next(queues[scene.variable])) for scene in scenes]
