"""Giving each scene its time, track and direction."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta

import pandas as pd

from geosm.core.errors import InputError, OptionError, warn
from geosm.io import naming
from geosm.io.catalog import Catalog
from geosm.io.scenes import Scene

_LONGER_THAN_A_DOWNLOAD = timedelta(days=30)


def date_scenes(
    scenes: list[Scene], catalog: Catalog, dates: Sequence[object] | None, day_first: bool | None
) -> list[Scene]:
    if day_first is None:
        day_first = naming.day_comes_first(name for scene in scenes for name in scene.names)
    scenes = [_dated(scene, catalog, day_first) for scene in scenes]
    if dates is not None:
        scenes = _with_dates(scenes, dates)
    else:
        if any(scene.time for scene in scenes):  # then a map with no name or date is no scene
            scenes = [scene for scene in scenes if scene.time or not scene.assumed]
        scenes = _with_missing_dates(scenes)
        _refuse_undated_stacks(scenes)
    if assumed := next((scene for scene in scenes if scene.assumed), None):
        warn(f"No polarisation is named in {assumed.path.name}; such files are read as VV.")
    return scenes


def _dated(scene: Scene, catalog: Catalog, day_first: bool | None) -> Scene:
    names, tags = scene.names, scene.band.tags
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
    if named or tagged or naming.has_date(names[1]):
        return named or tagged
    folders = [*names[2:], "/".join(scene.path.parts[-4:-1])]  # the last for 2020/06/15/
    return next(filter(None, (naming.time_in_name(name, day_first) for name in folders)), None)


def _with_missing_dates(scenes: list[Scene]) -> list[Scene]:
    """The TIFF DateTime tag is the last resort, as it usually says when a file was saved."""
    undated = [scene for scene in scenes if scene.time is None and scene.variable != "angle"]
    if not undated:
        return scenes
    tags = ({"date": scene.band.tags.get("tifftagdatetime", "")} for scene in undated)
    saved = list(filter(None, map(naming.time_in_tags, tags)))
    if len(saved) == len(undated) and max(saved) - min(saved) > _LONGER_THAN_A_DOWNLOAD:
        warn("Dates come from the TIFF DateTime tag, which may say when a file was saved.")
        times = dict(zip(map(id, undated), saved, strict=True))
        return [replace(scene, time=times.get(id(scene), scene.time)) for scene in scenes]
    if any(map(naming.has_date, undated[0].names)):
        raise InputError(
            f"The date of {undated[0].path} could have the day or the month first. "
            "Say which with day_first (--day-first or --no-day-first)."
        )
    raise InputError(
        f"{undated[0].path} has no date in its name, bands, time axis or tags. Put the date in "
        "the name, as in scene_2020-06-15.tif, list it with dates (--dates), or move the file away."
    )


def _refuse_undated_stacks(scenes: list[Scene]) -> None:
    alike = defaultdict(list)
    for scene in scenes:
        dated = scene.band.time or naming.has_date(scene.band.name)
        if scene.variable not in ("angle", "vh") and not dated:
            alike[scene.band.source, scene.variable, scene.rank, scene.words].append(scene)
    for bands in alike.values():
        if len(bands) > 1:
            name = bands[0].variable
            raise InputError(
                f"{bands[0].path} has {len(bands)} {name.upper()} bands and no date for each. Put "
                "dates in the band names, list them with dates (--dates), or pick one "
                f"(--bands {name},skip)."
            )


def _with_dates(scenes: list[Scene], dates: Sequence[object]) -> list[Scene]:
    """The n-th band of a variable gets the n-th date: in each stack, or across the files."""
    try:
        times = pd.to_datetime([str(date) for date in dates], format="ISO8601", utc=True)
    except ValueError as error:
        raise OptionError(f"dates must be written as 2020-06-15: {error}") from error
    stacks, series = defaultdict(list), defaultdict(list)
    for scene in scenes:
        stacks[scene.variable, scene.rank, scene.path].append(scene)
        series[scene.variable, scene.rank].append(scene)
    whole = all(len(bands) == len(times) for bands in stacks.values())
    dated = []
    for bands in stacks.values() if whole else series.values():
        if len(bands) != len(times):
            raise OptionError(
                f"{len(times)} dates were given for {len(bands)} {bands[0].variable} bands, "
                f"from {bands[0].path} on."
            )
        moments = times.tz_convert(None).to_pydatetime()
        dated += [replace(scene, time=at) for scene, at in zip(bands, moments, strict=True)]
    return dated
