"""Running the method over a cube: from its files, from Dask chunks, or from memory."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.task_spec import DataNode, Task, TaskRef

from geosm.core.blocks import Block, eager_arrays, gathered, lazy_arrays
from geosm.core.grid import Window, scaled, whole
from geosm.core.windows import MOST_BYTES, Tiling, Windows, cut, plan_windows
from geosm.io.cubes import reader_behind, reader_node
from geosm.io.reader import Reader
from geosm.sar.method import STRIP_VALUES, detect_window
from geosm.sar.plan import Plan
from geosm.sar.record import Record, record_from_arrays, record_from_files

_WANTED_READS = 16  # tasks, so that a cube of few tiles still keeps every thread busy
_FEW_WINDOWS = 8


def detect_cube(cube: xr.Dataset, stored: Mapping[str, Any], plan: Plan) -> Mapping[str, Any]:
    """The outputs of `plan`: lazy for a Dask-backed cube, and computed for one in memory."""
    arrays = {str(name): array.data for name, array in cube.data_vars.items()}
    if not any(isinstance(array, da.Array) for array in arrays.values()):
        return _from_memory(
            arrays, dict(zip(stored, da.compute(*stored.values()), strict=True)), plan
        )
    reader = reader_behind(cube, list(arrays))
    if reader and 1 in (reader.factor, plan.factor):
        return _from_files(reader.narrowed(list(arrays), plan.factor), stored, plan)
    return _from_chunks({name: da.asarray(array) for name, array in arrays.items()}, stored, plan)


def _from_memory(arrays: Block, stored: Block, plan: Plan) -> Block:
    shape = plan.surroundings.grid.shape.yx
    maps = stored | plan.surroundings.read(whole(shape))

    def compute(window: Window) -> Block:
        rows, columns = scaled(window, plan.factor)
        pixels = {name: array[:, rows, columns] for name, array in arrays.items()}
        here = {name: values[window] for name, values in maps.items()}
        return detect_window([record_from_arrays(pixels, plan, window, here)], here, plan, window)

    cells = STRIP_VALUES // len(plan.schedule.times)
    return eager_arrays(plan.outputs, cut(shape, Tiling(1, shape[1]), cells, MOST_BYTES), compute)


class _Graph:
    """What the two lazy routes share: the plan as one node, and each window's 2-D maps."""

    def __init__(self, plan: Plan, windows: Windows, stored: Mapping[str, Any], *inputs: Any):
        self.windows = windows.snapped(plan.neighbours.breaks)
        self.stored = {
            name: da.asarray(a).rechunk(self.windows.chunks) for name, a in stored.items()
        }
        self.name = f"detect-{tokenize(plan, self.windows, self.stored, inputs)}"
        self.plan = TaskRef(f"plan-{self.name}")
        self.shared = {self.plan.key: DataNode(self.plan.key, plan)}

    def maps(self, key: tuple, window: Window) -> Task:
        stored = gathered({name: (a.name, *key[1:]) for name, a in self.stored.items()})
        return Task((f"maps-{self.name}", *key[1:]), _maps, self.plan, window, stored)


def _maps(plan: Plan, window: Window, stored: Block) -> Block:
    return stored | plan.surroundings.read(window)


def _from_files(reader: Reader, stored: Mapping[str, Any], plan: Plan) -> dict[str, da.Array]:
    cell_bytes = reader.steps * (6 if plan.has_angles else 4)
    windows = plan_windows(reader.grid.shape.yx, reader.tiling, cell_bytes, reader.factor)
    graph = _Graph(plan, windows, stored, reader.token)
    node = reader_node(reader)
    covered = {at for at, window in graph.windows if reader.covers(window)}
    # Reading in parts needs room for the result beside the record.
    record_bytes = cell_bytes * max(windows.chunks[0]) * max(windows.chunks[1])
    in_parts = record_bytes < MOST_BYTES // 3 and (reader.factor > 1 or len(covered) < _FEW_WINDOWS)
    parts = -(-_WANTED_READS // max(len(covered), 1)) if in_parts else 1
    edges = np.unique(np.linspace(0, len(reader.batches), parts + 1).astype(int)).tolist()

    def tasks_for(key: tuple, window: Window) -> list[Task]:
        if key[1:] not in covered:
            return []
        maps = graph.maps(key, window)
        common = (TaskRef(*node), graph.plan, window, maps.ref())
        if len(edges) == 2:
            return [maps, Task(key, _read_and_detect, *common)]
        reads = [
            Task(
                (f"read-{graph.name}", *key[1:], start),
                record_from_files,
                *common,
                slice(start, stop),
            )
            for start, stop in pairwise(edges)
        ]
        records = (read.ref() for read in reads)
        return [maps, *reads, Task(key, _detect_parts, graph.plan, window, maps.ref(), *records)]

    shared = graph.shared | node
    return lazy_arrays(
        graph.name, plan.outputs, graph.windows, tasks_for, shared, graph.stored.values()
    )


def _read_and_detect(reader: Reader, plan: Plan, window: Window, maps: Block) -> Block:
    record = record_from_files(reader, plan, window, maps, slice(None))
    return detect_window([record], maps, plan, window, reuse=True)


def _detect_parts(plan: Plan, window: Window, maps: Block, *records: Record) -> Block:
    return detect_window(records, maps, plan, window)


def _from_chunks(
    arrays: dict[str, da.Array], stored: Mapping[str, Any], plan: Plan
) -> dict[str, da.Array]:
    dates, *size = arrays["vv"].shape
    _, rows, columns = arrays["vv"].chunks
    tiling = Tiling(max(rows), max(columns), rows[0] - max(rows), columns[0] - max(columns))
    if len(arrays["vv"].chunks[0]) > 1:  # every chunk is cut up anyway
        tiling = Tiling(1, tiling.width, 0, tiling.left)
    cell_bytes = 4 * dates * (len(arrays) * plan.factor**2 + 1)
    windows = plan_windows(plan.surroundings.grid.shape.yx, tiling, cell_bytes, plan.factor)
    graph = _Graph(plan, windows, stored, arrays)
    chunks = [
        tuple(np.diff(np.minimum(np.multiply(edges, plan.factor), length)).tolist())
        for edges, length in zip(
            (graph.windows.row_edges, graph.windows.column_edges), size, strict=True
        )
    ]
    arrays = {name: array.rechunk((-1, *chunks)) for name, array in arrays.items()}

    def tasks_for(key: tuple, window: Window) -> list[Task]:
        maps = graph.maps(key, window)
        pixels = gathered({name: (array.name, 0, *key[1:]) for name, array in arrays.items()})
        return [maps, Task(key, _detect_chunk, pixels, graph.plan, window, maps.ref())]

    inputs = [*arrays.values(), *graph.stored.values()]
    return lazy_arrays(graph.name, plan.outputs, graph.windows, tasks_for, graph.shared, inputs)


def _detect_chunk(pixels: Block, plan: Plan, window: Window, maps: Block) -> Block:
    record = record_from_arrays(pixels, plan, window, maps)
    return detect_window([record], maps, plan, window, reuse=True)
