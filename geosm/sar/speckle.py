"""How much of a cell's variation is speckle.

Rain moves neighbours together and crops change slowly, while speckle is new at every place and
pass. So it is what remains of the change between passes after a neighbour's change is taken away.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from geosm.core.windows import tile_lattice
from geosm.sar import kernels
from geosm.sar.schedule import Schedule
from geosm.sar.settings import Thresholds

_GROUP = 16  # neighbours are taken within groups of columns, so that blocks need no overlap
_INDEPENDENT_METRES = 25  # speckle is shared within the radar's resolution of about 22 m
_ONE_PIXEL_DB = 2.2  # the speckle of 4.4 looks, as in ground-range products
_DEVIATION_PER_MEAN = math.sqrt(math.pi / 2)
_FEWEST_CHANGES = 4
_ROUNDING_DB = 0.01  # a smaller range is no range, even without speckle


@dataclass(frozen=True)
class Neighbours:
    """Cells `lag` columns apart are compared, unless one of `breaks` lies between them."""

    lag: int
    breaks: tuple[int, ...]

    @classmethod
    def of(cls, columns: int, cell_metres: float, factor: int, pixel_offset: int) -> Neighbours:
        """Breaks fall on the source's tile edges, from which the grid is `pixel_offset` away."""
        twos = factor & -factor  # the part of a cell that divides a tile
        phase, _ = tile_lattice(_GROUP * twos, -pixel_offset, factor)
        breaks = [at for at in range(phase, columns, _GROUP) if 8 <= at <= columns - 8]
        return cls(min(math.ceil(_INDEPENDENT_METRES / cell_metres), 4), tuple(breaks))

    def paired(self, columns: slice) -> np.ndarray:
        """Whether each column may be compared with the one `lag` after it."""
        at = np.arange(columns.start, columns.stop)
        here, there = np.searchsorted(self.breaks, [at, at + self.lag], side="right")
        return (here == there) & (at + self.lag < columns.stop)


def pass_speckle(
    series: np.ndarray, schedule: Schedule, lag: int, paired: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's speckle in one pass (dB), its share of the changes, and their number."""
    own, pair = np.zeros((2, 2, series.shape[1]), np.float32)
    for track in schedule.tracks:
        kernels.jitter(series, track.dates, 0, own)
        kernels.jitter(series, track.dates, lag, pair)
    pair *= paired
    # A pair's speckle is split by the pixels in each cell: fewer pixels, more speckle.
    share = pixels[lag:] / (pixels[:-lag] + pixels[lag:])
    sums, counts = np.zeros_like(pair[0]), pair[1].copy()
    sums[:-lag] = pair[0, :-lag] * np.sqrt(share)
    sums[lag:] += pair[0, :-lag] * np.sqrt(1 - share)
    counts[lag:] += pair[1, :-lag]
    to_deviation = np.float32(_DEVIATION_PER_MEAN / math.sqrt(2))
    between = np.where(
        counts >= _FEWEST_CHANGES, sums / counts * to_deviation, _ONE_PIXEL_DB / np.sqrt(pixels)
    )
    # A cell cannot hold more speckle than its own changes show, whatever its neighbours do.
    all_change = own[0] / own[1] * to_deviation
    speckle = np.fmin(between, all_change)
    return speckle, np.fmin(speckle / all_change, 1), own[1]


def composite_speckle(
    speckle: np.ndarray,
    schedule: Schedule,
    passes: np.ndarray,
    steps: np.ndarray,
    share: np.ndarray | float,
) -> np.ndarray:
    """What is left of the speckle in monthly medians, given each cell's passes and months.

    A median averages speckle only as far as speckle orders the passes. Where rain does, which is
    where its `share` is low, the median is one pass or the mean of two.
    """
    if schedule.month_edges is None:
        return speckle
    sizes = np.diff(schedule.month_edges)
    # The variance of a median of k normal values, to within a few per cent.
    averaged = float(np.minimum(1, np.pi / 2 / (sizes + np.where(sizes % 2, 0.46, 1.2))).mean())
    picked = float(np.where(sizes % 2, 1, 0.5).mean())
    gaps = (steps / passes * sizes.mean()).astype(np.float32)
    return speckle * np.sqrt(np.minimum(share * averaged * gaps + (1 - share) * picked, 1))


def within_speckle(
    spread: np.ndarray,
    speckle: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    limits: Thresholds,
) -> np.ndarray:
    """Whether the spread between the percentiles is one that speckle alone could give."""
    low, high = (
        NormalDist().inv_cdf(p / 100) for p in (limits.dry_percentile, limits.wet_percentile)
    )
    # Relative variances of a 10-90 range and of the speckle estimate, for normal values.
    error = np.sqrt(0.8 / steps.astype(np.float32) + 0.5 / changes)
    reach = (high - low) * speckle * (1 + limits.sensitivity_margin * error)
    return spread <= np.fmax(reach, _ROUNDING_DB)
