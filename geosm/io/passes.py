"""Grouping the slices and bursts of one overpass into one time step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from geosm.io.scenes import Scene

_SAME_PASS = timedelta(minutes=10)  # slices are 25 s apart, and orbits 99 minutes


@dataclass
class Pass:
    time: datetime
    track: int
    scenes: list[Scene]


def group_passes(scenes: Sequence[Scene]) -> list[Pass]:
    """The passes that have VV, in order, each with its best layers."""
    passes: list[Pass] = []
    latest = datetime.min
    for moment, scene in sorted(_timed(scenes), key=lambda item: item[0]):
        untimed = _is_untimed(scene)
        if moment - latest > (timedelta(0) if untimed else _SAME_PASS):
            passes.append(Pass(moment, 0, []))
        passes[-1].scenes.append(scene)
        passes[-1].track = passes[-1].track or scene.track
        latest = moment
    passes = [one for one in passes if any(scene.variable == "vv" for scene in one.scenes)]
    static = [scene for scene in scenes if scene.time is None and scene.track]
    for one in passes:
        one.scenes = _best(one.scenes + [scene for scene in static if scene.track == one.track])
    return passes


def _is_untimed(scene: Scene) -> bool:
    return scene.time is not None and scene.time.time() == time()


def _timed(scenes: Sequence[Scene]) -> list[tuple[datetime, Scene]]:
    """Scenes with only a date are kept apart, by a second each, if they are of other passes."""
    untimed = [scene for scene in scenes if _is_untimed(scene)]
    both_directions = {1, 2} <= {scene.direction for scene in untimed}
    tracks_by_day = defaultdict(set)
    for scene in untimed:
        tracks_by_day[scene.time].add(scene.track)
    timed = []
    for scene in scenes:
        if scene.time is None:
            continue
        seconds = 0
        if _is_untimed(scene) and scene.track:
            seconds = sorted(tracks_by_day[scene.time] - {0}).index(scene.track)
        elif _is_untimed(scene) and both_directions:
            seconds = scene.direction
        timed.append((scene.time + timedelta(seconds=seconds), scene))
    return timed


def _best(scenes: list[Scene]) -> list[Scene]:
    """Sigma0 is never blended with gamma0, nor a local angle with the ellipsoid's."""
    ranks: dict[str, int] = {}
    for scene in scenes:
        ranks[scene.variable] = min(scene.rank, ranks.get(scene.variable, scene.rank))
    return [scene for scene in scenes if scene.rank == ranks[scene.variable]]
