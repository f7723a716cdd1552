"""A cube's values at points. Only the blocks that hold a point are read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple
from uuid import uuid4

import dask.array as da
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core import grid as grids
from geosm.core.errors import OptionError
from geosm.core.executor import Executor
from geosm.core.grid import Window
from geosm.core.progress import progress_bar
from geosm.io.cubes import reader_behind, reader_node
from geosm.io.encoding import DECIBELS, unit_kind
from geosm.io.reader import Reader

_MOST_BUFFER_PIXELS = 100  # in radius
_TILES_READ_WHOLE = 0.6  # of those around a block's points: then one window opens each file once


def pixel_positions(
    grid: GeoBox, longitude: np.ndarray, latitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row and column as fractions, and whether the point is on the grid."""
    x, y = CRS("EPSG:4326").transformer_to_crs(grid.crs)(longitude, latitude)
    with np.errstate(invalid="ignore"):
        x = grids.longitudes_near(x, grid) if grid.crs.geographic else x
        columns, rows = ~grid.affine @ (x, y)
    inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    return rows, columns, inside


class Pixels(NamedTuple):
    """Sorted by the point that owns them."""

    owners: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    def where(self, chosen: np.ndarray) -> Pixels:
        return Pixels(*(array[chosen] for array in self))

    def from_corner(self, top: int, left: int) -> Pixels:
        return Pixels(self.owners, self.rows - top, self.columns - left)

    def by_block(self, row_edges: Any, column_edges: Any) -> Iterator[tuple[int, int, Pixels]]:
        down = np.searchsorted(row_edges, self.rows, "right") - 1
        across = np.searchsorted(column_edges, self.columns, "right") - 1
        order = np.lexsort((across, down))
        breaks = np.flatnonzero(np.diff(down[order]) | np.diff(across[order])) + 1
        for part in np.split(order, breaks) if len(order) else ():
            yield int(down[part[0]]), int(across[part[0]]), self.where(part)

    @property
    def window(self) -> Window:
        rows, columns = (slice(int(at.min()), int(at.max()) + 1) for at in self[1:])
        return rows, columns


def _pixels_near(grid: GeoBox, longitude: Any, latitude: Any, buffer: float) -> Pixels:
    """Each point's own pixel, and those whose centres lie within `buffer` metres."""
    rows, columns, inside = pixel_positions(grid, longitude, latitude)
    height, width = grids.pixel_metres(grid)
    most = _MOST_BUFFER_PIXELS * min(height, width)
    if isinstance(buffer, str | None) or not 0 <= buffer <= most:
        raise OptionError(f"buffer (--buffer) must be 0 to {most:.0f} metres, and was {buffer!r}.")
    tall, wide = (int(buffer / side + 0.5) for side in (height, width))
    down, across = (steps.ravel() for steps in np.mgrid[-tall : tall + 1, -wide : wide + 1])
    rows, columns = rows[inside, None], columns[inside, None]
    row, column = rows.astype(int) + down, columns.astype(int) + across
    near = np.hypot((row + 0.5 - rows) * height, (column + 0.5 - columns) * width) <= buffer
    near |= (down == 0) & (across == 0)
    near &= (row >= 0) & (row < grid.height) & (column >= 0) & (column < grid.width)
    return Pixels(np.flatnonzero(inside)[near.nonzero()[0]], row[near], column[near])


@dataclass(frozen=True)
class _Averaging:
    """Backscatter is averaged as power, and a direction as a vector."""

    is_decibels: bool
    is_direction: bool
    nodata: float | None

    @classmethod
    def of(cls, layer: xr.DataArray) -> _Averaging:
        units = layer.attrs.get("units", "dB" if layer.name in ("vv", "vh") else "")
        nodata = layer.attrs.get("_FillValue", layer.attrs.get("nodata"))
        return cls(unit_kind(str(units)) == DECIBELS, layer.name == "aspect", nodata)

    def totals(self, values: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, ...]:
        """The owners, with the sum and the count of each along the last axis."""
        valid = np.isfinite(values) & (values != self.nodata)
        terms: np.ndarray = np.where(valid, values, 0).astype(np.float64)
        terms = np.exp(terms * (np.log(10) / 10)) if self.is_decibels else terms
        terms = np.exp(1j * np.radians(terms)) if self.is_direction else terms
        points, starts = np.unique(owners, return_index=True)
        sums = np.add.reduceat(terms * valid, starts, -1)
        return points, sums, np.add.reduceat(valid, starts, -1, np.int32)

    def means(self, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        means = sums / np.where(counts, counts, np.nan)
        means = 10 * np.log10(means) if self.is_decibels else means
        return np.float32(np.degrees(np.angle(means)) % 360 if self.is_direction else means)  # type: ignore[return-value]


def values_at(
    cube: xr.Dataset,
    longitude: np.ndarray,
    latitude: np.ndarray,
    buffer: float,
    executor: Executor,
    progress: bool | None = False,
) -> dict[str, np.ndarray]:
    """Each variable of a conforming cube as (time, point) or (point,); NaN off the grid.

    Integers may be classes, so they take no buffer.
    """
    grid = grids.grid_of(cube)
    near, own = (_pixels_near(grid, longitude, latitude, metres) for metres in (buffer, 0))
    layers = {str(name): layer for name, layer in cube.items()}
    rules = {name: _Averaging.of(layer) for name, layer in layers.items()}
    shapes = {name: (*layer.shape[:-2], len(longitude)) for name, layer in layers.items()}
    sums = {n: np.zeros(shapes[n], complex if rules[n].is_direction else float) for n in layers}
    counts = {name: np.zeros(shape, np.int32) for name, shape in shapes.items()}
    tasks: list[Task] = []
    graph: dict = {}
    if reader := reader_behind(cube, layers):
        graph = reader_node(reader)
        reader_parts = _reader_parts(reader, next(iter(layers.values())).data.chunks, near)
        tasks = [_task(_read_totals, TaskRef(*graph), rules, part) for part in reader_parts]
    else:
        lazy = [layer.data for layer in layers.values() if isinstance(layer.data, da.Array)]
        graph = dict(HighLevelGraph.merge(*(array.dask for array in lazy)))
        for name, layer in layers.items():
            pixels = near if layer.dtype.kind == "f" else own
            tasks += _array_tasks(name, layer.variable, rules[name], pixels)
    results: dict = {}
    with progress_bar("Sampling", len(tasks), progress) as advance:
        executor.run(graph, tasks, lambda key, found: (results.update({key: found}), advance()))  # type: ignore[arg-type]
    for task in tasks:
        for name, steps, points, part_sums, part_counts in results[task.key]:
            at = (*steps, points)[-len(shapes[name]) :]
            sums[name][at] += part_sums.reshape(sums[name][at].shape)
            counts[name][at] += part_counts.reshape(sums[name][at].shape)
    return {name: rules[name].means(sums[name], counts[name]) for name in layers}


def _task(function: Any, *arguments: Any) -> Task:
    return Task(f"sample-{uuid4().hex}", function, *arguments)


def _array_tasks(name: str, layer: xr.Variable, rule: _Averaging, pixels: Pixels) -> Iterator[Task]:
    if not isinstance(array := layer._data, da.Array):
        if len(pixels.owners):
            rows, columns = (xr.Variable("pixel", at) for at in pixels[1:])
            picked = layer[..., rows, columns].to_numpy()
            yield _task(partial(_totals, name, slice(None), rule, pixels.owners, picked))
        return
    *leading, row_edges, column_edges = (np.cumsum([0, *sizes]) for sizes in array.chunks)
    for (down, across, part), run in product(
        pixels.by_block(row_edges, column_edges), np.ndindex(array.numblocks[:-2])
    ):
        steps = slice(*leading[0][run[0] : run[0] + 2]) if run else slice(None)
        local = part.from_corner(row_edges[down], column_edges[across])
        pick = partial(_block_totals, name, steps, rule, local)
        yield _task(pick, TaskRef((array.name, *run, down, across)))


def _block_totals(name: str, steps: slice, rule: _Averaging, at: Pixels, block: np.ndarray) -> list:
    return _totals(name, steps, rule, at.owners, block[..., at.rows, at.columns])


def _totals(name: str, steps: slice, rule: _Averaging, owners: Any, values: np.ndarray) -> list:
    return [(name, (steps,), *rule.totals(values, owners))]


def _reader_parts(reader: Reader, chunks: tuple, pixels: Pixels) -> Iterator[Pixels]:
    """Files are read tile by tile, which is finer than the cube's chunks."""
    tiling, factor = reader.tiling, reader.factor
    lattices = [
        np.arange(start % size - size, length * factor + size, size) / factor
        for start, size, length in zip(
            (tiling.top, tiling.left), (tiling.height, tiling.width), reader.grid.shape, strict=True
        )
    ]
    for _, _, block in pixels.by_block(*(np.cumsum([0, *sizes]) for sizes in chunks[-2:])):
        down, across, parts = zip(*block.by_block(*lattices), strict=True)
        around = (np.ptp(down) + 1) * (np.ptp(across) + 1)
        yield from [block] if len(parts) >= _TILES_READ_WHOLE * around else parts


def _read_totals(reader: Reader, rules: dict[str, _Averaging], pixels: Pixels) -> list:
    window = pixels.window
    _, rows, columns = pixels.from_corner(window[0].start, window[1].start)
    values = {name: np.full((reader.steps, len(rows)), np.nan, np.float32) for name in rules}
    for frame in reader.narrowed(rules).frames(window) if reader.covers(window) else ():
        down, across = rows - frame.at[0].start, columns - frame.at[1].start
        height, width = frame.values.shape
        held = (down >= 0) & (down < height) & (across >= 0) & (across < width)
        values[frame.variable][frame.step, held] = frame.values[down[held], across[held]]
    return [
        (name, (slice(None),), *rules[name].totals(values[name], pixels.owners)) for name in rules
    ]
