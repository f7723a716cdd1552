"""Grouping Sentinel-2 bands into one time step per overpass, each with its cloud mask."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from odc.geo.geobox import GeoBox

from geosm.core.periods import runs_in_time
from geosm.io.naming import BASELINE_TAGS, CLOUD_TAGS
from geosm.io.passes import SAME_PASS, is_untimed
from geosm.io.scenes import Scene, plainest
from geosm.io.sources import as_number

_BASELINE_IN_NAME = re.compile(r"_N(\d\d)\.?(\d\d)_R\d{3}_")
_UNKNOWN_BASELINE = 99.99  # ESA's mark for a product that users processed themselves


@dataclass
class Acquisition:
    time: datetime
    scenes: list[Scene]

    def mask_of(self, scene: Scene) -> Scene | None:
        """The SCL that covers most of this band; of several, the one that lies nearest on disk."""
        shares = [(_share_covered(scene, s), s) for s in self.scenes if s.variable == "scl"]
        return max(
            (item for item in shares if item[0] > 0),
            key=lambda item: (
                item[0],
                item[1].band.source is scene.band.source,
                _kin(scene, item[1]),
            ),
            default=(0, None),
        )[1]


def baseline_of(scene: Scene) -> float | None:
    named = _BASELINE_IN_NAME.findall(f"{scene.path} {scene.band.name}")
    baseline = _number_in_tags(scene, BASELINE_TAGS) or (
        float(".".join(named[-1])) if named else None
    )
    return baseline if baseline and baseline != _UNKNOWN_BASELINE else None


def cloud_cover_of(scene: Scene) -> float | None:
    return _number_in_tags(scene, CLOUD_TAGS)


def _number_in_tags(scene: Scene, names: Sequence[str]) -> float | None:
    numbers = (as_number(scene.band.tags.get(name)) for name in names)
    return next((number for number in numbers if number is not None and number >= 0), None)


def is_top_of_atmosphere(scene: Scene) -> bool:
    tags = scene.band.tags
    said = tags.get("producttype") or tags.get("producturi") or " ".join(scene.names)
    return bool(re.search(r"(?<![a-z])(s2msi1c|(msi)?l1c|toa)(?![a-z])", said, re.IGNORECASE))


def group_acquisitions(scenes: Sequence[Scene]) -> list[Acquisition]:
    """One kind of layer serves the whole record, as a change of kind would read as a real one."""
    scenes = [scene for scene in scenes if not is_top_of_atmosphere(scene)] or scenes
    best: dict[str, int] = {}
    for scene in scenes:
        best[scene.variable] = min(scene.rank, best.get(scene.variable, scene.rank))
    dated = [(s.time, s) for s in scenes if s.time and s.rank == best[s.variable]]
    timed_on = {moment.date(): moment for moment, scene in dated if not is_untimed(scene)}
    dated = [(timed_on.get(at.date(), at) if is_untimed(s) else at, s) for at, s in dated]
    found = [Acquisition(*run) for run in runs_in_time(dated, SAME_PASS)]
    for one in found:
        rivals = defaultdict(list)
        for scene in one.scenes:
            rivals[scene.variable, _ground(scene.band.source.grid)].append(scene)
        one.scenes = [scene for group in rivals.values() for scene in _best_of(group)]
    return found


def _best_of(rivals: list[Scene]) -> list[Scene]:
    """Of one band over one ground: the finest pixels and the newest processing.

    A tile can come in complementary parts, so an older processing with more parts stays too.
    """
    if len(rivals) == 1:
        return rivals
    finest = max(scene.band.source.grid.width for scene in rivals)
    rivals = [scene for scene in rivals if scene.band.source.grid.width == finest]
    parts = Counter(baseline_of(scene) or 0 for scene in rivals)
    newest = max(parts)
    kept = [newest, *(baseline for baseline in parts if parts[baseline] > parts[newest])]
    return plainest([scene for scene in rivals if (baseline_of(scene) or 0) in kept])


@lru_cache(maxsize=4096)
def _ground(grid: GeoBox) -> Hashable:
    return str(grid.crs), *(float(f"{edge:.9g}") for edge in grid.boundingbox)


def _share_covered(scene: Scene, mask: Scene) -> float:
    return _share(scene.band.source.grid, mask.band.source.grid)


@lru_cache(maxsize=4096)
def _share(grid: GeoBox, by: GeoBox) -> float:
    return round((grid.extent & by.extent.to_crs(grid.crs)).area / grid.extent.area, 2)


def _kin(scene: Scene, other: Scene) -> int:
    return len(os.path.commonprefix([str(scene.path), str(other.path)]))  # noqa: RUF071
