"""Everything that follows from the dates alone: months, tracks and the dates that tracks share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from geosm.core.periods import calendar_months

_SHARED_WITHIN = np.timedelta64(12, "D")  # half the longest routine revisit
FEWEST_SHARED = 4


@dataclass(frozen=True)
class Track:
    """Date indices: the track's own, and those on which it is compared with earlier tracks."""

    number: int
    dates: np.ndarray
    own_shared: np.ndarray
    others_shared: np.ndarray


@dataclass(frozen=True)
class Schedule:
    times: np.ndarray
    month_bits: np.ndarray
    tracks: tuple[Track, ...]
    month_edges: np.ndarray | None  # set for monthly medians

    @classmethod
    def of(cls, times: np.ndarray, tracks: np.ndarray, monthly: bool) -> Schedule:
        starts = np.unique(times.astype("M8[M]"), return_index=True)[1]
        return cls(
            times,
            (1 << calendar_months(times)).astype(np.int32),
            _tracks_in_order(times, tracks),
            np.append(starts, len(times)) if monthly else None,
        )

    @property
    def map_times(self) -> np.ndarray:
        if self.month_edges is None:
            return self.times
        return self.times[self.month_edges[:-1]].astype("M8[M]").astype(self.times.dtype)


def _tracks_in_order(times: np.ndarray, tracks: np.ndarray) -> tuple[Track, ...]:
    """Longest first, since each is aligned with those before it."""
    numbers, counts = np.unique(tracks, return_counts=True)
    ordered = []
    others = np.empty(0, np.intp)
    for number in numbers[np.argsort(-counts, kind="stable")]:
        own = np.flatnonzero(tracks == number)
        close = np.abs(times[own, None] - times[others]) <= _SHARED_WITHIN
        if min(close.any(axis=0).sum(), close.any(axis=1).sum()) < FEWEST_SHARED:
            # Tracks that never overlap can still be compared over the same seasons.
            close = calendar_months(times[own, None]) == calendar_months(times[others])
        ordered.append(Track(int(number), own, own[close.any(axis=1)], others[close.any(axis=0)]))
        others = np.union1d(others, own)
    return tuple(ordered)
