"""Slope and aspect of one window, of a grid in memory, or of Dask chunks without seams."""

from __future__ import annotations

from itertools import accumulate, chain, product

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.task_spec import DataNode, List, Task, TaskRef

from geosm.core.blocks import Block, Output, eager_arrays, lazy_arrays
from geosm.core.grid import Window, overlap, padded, relative, shape_of, whole
from geosm.core.windows import MOST_BYTES, Tiling, Windows, cut
from geosm.io.encoding import Encoding
from geosm.terrain import kernels
from geosm.terrain.kernels import Lattice

_OUTPUTS = dict.fromkeys(("elevation", "slope", "aspect"), Output())
_STRIP_CELLS = 1 << 19

Piece = tuple[Window, np.ndarray]  # stored heights, and where they lie in the grid


def slope_and_aspect(
    heights: np.ndarray, lattice: Lattice, window: Window
) -> tuple[np.ndarray, np.ndarray]:
    """Degrees in `window`, from float32 metres that reach one cell beyond it on every side."""
    slope, aspect = (np.empty(shape_of(window), np.float32) for _ in range(2))
    kernels.horn(heights, window[0].start, window[1].start, lattice, slope, aspect)
    return slope, aspect


def from_memory(stored: np.ndarray, encoding: Encoding, lattice: Lattice) -> Block:
    slope, aspect = (np.empty(stored.shape, np.float32) for _ in range(2))

    def compute(strip: Window) -> Block:
        heights = _heights_around(strip, [(whole(stored.shape), stored)], encoding)
        kernels.horn(heights, strip[0].start, 0, lattice, slope[strip], aspect[strip])
        return {"elevation": heights[1:-1, 1:-1]}

    if stored.size <= _STRIP_CELLS:  # threads would cost more than they save
        elevation = compute(whole(stored.shape))
    else:
        strips = cut(stored.shape, Tiling(1, stored.shape[1]), _STRIP_CELLS, MOST_BYTES)
        elevation = eager_arrays({"elevation": Output()}, strips, compute)
    return elevation | {"slope": slope, "aspect": aspect}


def from_chunks(stored: da.Array, encoding: Encoding, lattice: Lattice) -> dict[str, da.Array]:
    """Each chunk meets only copies of its neighbours' rims, so that those can be released."""
    stored = stored.rechunk(tuple(tuple(filter(None, sizes)) for sizes in stored.chunks))
    windows = Windows(*((0, *accumulate(sizes)) for sizes in stored.chunks))
    name = f"terrain-{tokenize(stored.name, encoding, tuple(lattice))}"
    shared = DataNode(f"lattice-{name}", lattice)
    rims = {
        at: Task((f"rim-{name}", *at), _rim, TaskRef((stored.name, *at)), window)
        for at, window in windows
    }

    def tasks_for(key: tuple[str, int, int], window: Window) -> list[Task]:
        _, down, across = key
        near = product(range(down - 1, down + 2), range(across - 1, across + 2))
        others = [rims[at] for at in near if at in rims and at != (down, across)]
        chunk, around = TaskRef((stored.name, down, across)), List(*(r.ref() for r in others))
        return [*others, Task(key, _chunk_block, encoding, shared.ref(), chunk, around, window)]

    return lazy_arrays(name, _OUTPUTS, windows, tasks_for, {shared.key: shared}, [stored])


def _rim(chunk: np.ndarray, window: Window) -> list[Piece]:
    rows, columns = window
    sides = [(slice(row, row + 1), columns) for row in (rows.start, rows.stop - 1)]
    sides += [(rows, slice(column, column + 1)) for column in (columns.start, columns.stop - 1)]
    return [(side, chunk[relative(side, window)].copy()) for side in sides]


def _chunk_block(
    encoding: Encoding, lattice: Lattice, chunk: np.ndarray, rims: list[list[Piece]], window: Window
) -> Block:
    heights = _heights_around(window, [(window, chunk), *chain(*rims)], encoding)
    slope, aspect = slope_and_aspect(heights, lattice, window)
    return {"elevation": heights[1:-1, 1:-1], "slope": slope, "aspect": aspect}


def _heights_around(window: Window, pieces: list[Piece], encoding: Encoding) -> np.ndarray:
    """Metres, one cell beyond the window on every side; NaN beyond the grid."""
    reach = padded(window, 1)
    heights = np.empty(shape_of(reach), np.float32)
    heights[[0, -1]] = heights[:, [0, -1]] = np.nan
    with np.errstate(over="ignore"):  # a fill value of float64 becomes infinite, then NaN
        for place, stored in pieces:
            if common := overlap(place, reach):
                heights[relative(common, reach)] = stored[relative(common, place)]
    return encoding.decode(heights, "The DEM")
