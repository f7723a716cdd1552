"""Grouping the slices and bursts of one overpass into one time step."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from geosm.core.errors import InputError
from geosm.core.periods import runs_in_time
from geosm.io.scenes import Scene, plainest

MOST_PASSES = 10_000
SAME_PASS = timedelta(minutes=10)  # slices are 25 s apart, and orbits 99 minutes


@dataclass
class Pass:
    time: datetime
    track: int
    scenes: list[Scene]


def group_passes(scenes: Sequence[Scene]) -> list[Pass]:
    """The passes that have VV, in order, each with its best layers."""
    timed, passes = _timed(scenes), []
    for untimed, gap in ((False, SAME_PASS), (True, timedelta(0))):
        runs = runs_in_time((item for item in timed if is_untimed(item[1]) == untimed), gap)
        passes += [Pass(at, next((s.track for s in run if s.track), 0), run) for at, run in runs]
    passes.sort(key=lambda one: one.time)
    loose = [scene for one in passes if not _has_vv(one) for scene in one.scenes]
    passes = [one for one in passes if _has_vv(one)]
    days, static = defaultdict(list), defaultdict(list)
    for one in passes:
        days[one.time.date()].append(one)
    for scene in scenes:
        if scene.time is None and scene.track:
            static[scene.track].append(scene)
    for scene in filter(is_untimed, loose):  # such as an angle with a date, beside a timed VV
        if scene.time and len(days[scene.time.date()]) == 1:
            days[scene.time.date()][0].scenes.append(scene)
    calibration = _common_calibration(passes)
    for one in passes:
        kept = [
            s for s in one.scenes if s.variable == "angle" or _calibration(s) in ("", calibration)
        ]
        one.scenes = _best(kept + static[one.track])
    return passes


def refuse_too_many(passes: int, name: str) -> None:
    if passes > MOST_PASSES:
        raise InputError(f"{name} has {passes:,} passes, and the limit is {MOST_PASSES:,}.")


def _has_vv(one: Pass) -> bool:
    return any(scene.variable == "vv" for scene in one.scenes)


def _calibration(scene: Scene) -> str:
    """'g' for gamma0, 's' for sigma0, 'b' for beta0, or '' where nothing says."""
    word = re.search(r"gamma|sigma|sig0|beta0", " ".join(scene.names[:2]), re.IGNORECASE)
    stated = scene.groups.get("calibration") or scene.product.calibration
    return (stated or (word[0] if word else ""))[:1].lower()


def _common_calibration(passes: list[Pass]) -> str:
    """They differ by a dB or more, which would read as moisture; so one serves the whole record."""
    offered = [{_calibration(s): s for s in one.scenes if s.variable == "vv"} for one in passes]
    for calibration in "gsb":
        if all(calibration in kinds or "" in kinds for kinds in offered) and any(
            calibration in kinds for kinds in offered
        ):
            return calibration
    examples = {kind: scene for kinds in offered for kind, scene in kinds.items() if kind}
    if not examples:
        return ""
    first, second, *_ = (scene.path for scene in examples.values())
    raise InputError(
        f"{first} and {second} are calibrated differently (gamma0, sigma0 or beta0), and the "
        "step between them would read as moisture. Keep to one kind."
    )


def is_untimed(scene: Scene) -> bool:
    return scene.time is not None and scene.time.time() == time()


def _timed(scenes: Sequence[Scene]) -> list[tuple[datetime, Scene]]:
    """Scenes with only a date are kept apart, by a second each, if they are of other passes."""
    untimed = [scene for scene in scenes if is_untimed(scene)]
    both_directions = {1, 2} <= {scene.direction for scene in untimed}
    tracks_by_day = defaultdict(set)
    for scene in untimed:
        tracks_by_day[scene.time].add(scene.track)
    timed = []
    for scene in scenes:
        if scene.time is None:
            continue
        seconds = 0
        if is_untimed(scene) and scene.track:
            seconds = sorted(tracks_by_day[scene.time] - {0}).index(scene.track)
        elif is_untimed(scene) and both_directions:
            seconds = scene.direction
        timed.append((scene.time + timedelta(seconds=seconds), scene))
    return timed


def _best(scenes: list[Scene]) -> list[Scene]:
    """Slices are all kept, but of different layers over the same ground only one."""
    ranks: dict[str, int] = {}
    for scene in scenes:
        ranks[scene.variable] = min(scene.rank, ranks.get(scene.variable, scene.rank))
    rivals = defaultdict(list)
    for scene in scenes:
        if scene.rank == ranks[scene.variable]:
            rivals[scene.variable, scene.band.source.grid].append(scene)
    return [scene for group in rivals.values() for scene in plainest(group)]
