"""Cutting a grid into windows that follow the files' tiles and fit in memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from geosm.core.grid import Window

PREFERRED_BYTES = 144 << 20
MOST_BYTES = 420 << 20  # splitting a tile means decoding it again, so it waits until this size
_FEWEST_PIXELS = 256**2
_MOST_PIXELS = 2048**2
_WANTED_WINDOWS = 8


@dataclass(frozen=True)
class Tiling:
    """The blocks that a source is stored in, and where the first one starts, in grid pixels."""

    height: int
    width: int
    top: int = 0
    left: int = 0

    def area(self) -> int:
        return self.height * self.width


@dataclass(frozen=True)
class Windows:
    row_edges: tuple[int, ...]
    column_edges: tuple[int, ...]

    def __iter__(self) -> Iterator[tuple[tuple[int, int], Window]]:
        for down, rows in enumerate(pairwise(self.row_edges)):
            for across, columns in enumerate(pairwise(self.column_edges)):
                yield (down, across), (slice(*rows), slice(*columns))

    @property
    def chunks(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return _lengths(self.row_edges), _lengths(self.column_edges)

    def snapped(self, allowed_columns: Sequence[int]) -> Windows:
        """The same, with each inner column edge moved to the nearest allowed one."""
        first, *inner, last = self.column_edges
        allowed = [first, *allowed_columns, last]
        moved = {min(allowed, key=lambda column: abs(column - edge)) for edge in inner}
        return Windows(self.row_edges, tuple(sorted({first, last, *moved})))


def _lengths(edges: Sequence[int]) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in pairwise(edges))


def plan_windows(
    shape: tuple[int, int], tiling: Tiling, cell_bytes: int, factor: int = 1
) -> Windows:
    """Windows of cells, each `factor` pixels wide and costing `cell_bytes` over all dates."""
    pixels = min(max(math.prod(shape) * factor**2 // _WANTED_WINDOWS, _FEWEST_PIXELS), _MOST_PIXELS)
    cells = min(PREFERRED_BYTES // cell_bytes, pixels // factor**2)
    return cut(shape, tiling, cells, MOST_BYTES // cell_bytes, factor)


@lru_cache(maxsize=64)  # every date of a window is cut alike
def cut(shape: tuple[int, int], tiling: Tiling, cells: int, most: int, factor: int = 1) -> Windows:
    """Whole tiles, about `cells` to a window; tiles are split only to stay under `most`."""
    height, width = shape
    first_row, tall = tile_lattice(tiling.height, tiling.top, factor)
    first_column, wide = tile_lattice(tiling.width, tiling.left, factor)
    wide *= max(1, cells // (min(tall, height) * wide))
    column_edges = _edges(width, first_column, wide)
    widest = max(_lengths(column_edges))
    tall *= max(1, cells // (tall * widest))
    row_edges = [0]
    for top, bottom in pairwise(_edges(height, first_row, tall)):
        parts = min(bottom - top, -(-(bottom - top) * widest // max(most, 1)))
        row_edges += [top + (bottom - top) * (part + 1) // parts for part in range(parts)]
    return Windows(tuple(row_edges), column_edges)


def tile_lattice(tile: int, start: int, factor: int) -> tuple[int, int]:
    """The first cell edge on or nearest after a tile edge, and the cells until the next such."""
    common = math.gcd(tile, factor)
    period = tile // common
    return -(-start // common) * pow(factor // common, -1, period) % period, period


def _edges(length: int, first: int, step: int) -> tuple[int, ...]:
    return (0, *range(first or step, length, step), length)
