"""A reader as lazy arrays, and the way back from an untouched cube to its reader."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import dask.array as da
import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.task_spec import DataNode, Task, TaskRef

from geosm.core.blocks import Output, lazy_arrays
from geosm.core.grid import Window, shape_of
from geosm.core.windows import MOST_BYTES, PREFERRED_BYTES, Tiling, Windows, cut, plan_windows
from geosm.io.reader import Reader

_WINDOW_CELLS = 1 << 20
_CHUNK_PIXELS = 4 << 20
_MOST_CHUNK_STEPS = 16  # so that a look at one date does not read a year


def reader_node(reader: Reader) -> dict[str, DataNode]:
    """The reader as one graph node, so that a cluster's workers get it once each."""
    key = f"reader-{reader.token}"
    return {key: DataNode(key, reader)}


def arrays_of(reader: Reader, by_date: bool = False) -> dict[str, da.Array]:
    """Each variable as (step, y, x): all steps of a window in one chunk, or `by_date` a few."""
    step_bytes = 4 * len(_read_together(reader)[0])
    if by_date:
        windows, edges = plan_by_date(reader, step_bytes)
    else:
        shape, edges = reader.grid.shape.yx, [0, reader.steps]
        windows = plan_windows(shape, reader.tiling, step_bytes * reader.steps, reader.factor)
    return arrays_in(reader, windows, edges, "read")


def _read_together(reader: Reader) -> list[tuple[str, ...]]:
    packs = {(la.source, la.source.pack(la.band), la.variable) for la in reader.layers}
    stored_apart = len(packs) == len({pack[:2] for pack in packs})
    return [(name,) for name in reader.variables] if stored_apart else [reader.variables]


def arrays_in(
    reader: Reader, windows: Windows, edges: list[int], label: str | None = None
) -> dict[str, da.Array]:
    """In these windows, with chunks that end at these steps."""
    label = label or f"cut{tokenize(windows, edges)}"
    covered = {at for at, window in windows if reader.covers(window)}
    node = reader_node(reader)
    arrays: dict[str, da.Array] = {}
    for group in _read_together(reader):

        def tasks_for(key: tuple, window: Window, group: tuple[str, ...] = group) -> list[Task]:
            task = Task(key, _read, TaskRef(*node), group, *edges[key[1] : key[1] + 2], window)
            return [task] if key[2:] in covered else []

        name, outputs = f"{label}-{group[0]}-{reader.token}", dict.fromkeys(group, Output())
        arrays |= lazy_arrays(
            name, outputs, windows, tasks_for, node, steps=np.diff(edges).tolist()
        )
    return arrays


def at_steps(reader: Reader, steps: np.ndarray) -> Reader:
    """A reader whose steps are these of another."""
    places = defaultdict(list)
    for place, step in enumerate(steps.tolist()):
        places[step].append(place)
    layers = tuple(replace(la, step=place) for la in reader.layers for place in places[la.step])
    return replace(reader, layers=layers, steps=len(steps))


def plan_by_date(reader: Reader, step_bytes: int) -> tuple[Windows, list[int]]:
    """Windows of whole tiles, and runs of steps that split no pack."""
    inside = {step for one in reader.batches for step in range(one[0].step + 1, one[-1].step + 1)}
    breaks = [step for step in range(reader.steps + 1) if step not in inside]
    cell_bytes = step_bytes * int(np.diff(breaks).max())
    tiling = max((reader.narrowed([name]).tiling for name in reader.variables), key=Tiling.area)
    cells = min(_WINDOW_CELLS, PREFERRED_BYTES // cell_bytes)
    most = min(_CHUNK_PIXELS, MOST_BYTES // cell_bytes)
    windows = cut(reader.grid.shape.yx, tiling, cells, most, reader.factor)
    pixels = max(windows.chunks[0]) * max(windows.chunks[1]) * reader.factor**2
    length = min(min(_CHUNK_PIXELS, PREFERRED_BYTES // step_bytes) // pixels, _MOST_CHUNK_STEPS)
    edges = [0]
    for step in breaks[1:]:
        if step - edges[-1] >= length or step == reader.steps:
            edges.append(step)
    return windows, edges


def _read(
    reader: Reader, variables: tuple[str, ...], start: int, stop: int, window: Window
) -> dict:
    if stop - start < reader.steps:
        reader = reader.between(start, stop)
    block = (reader if variables == reader.variables else reader.narrowed(variables)).read(window)
    blank = Output(leading=(reader.steps,)).blank(shape_of(window))
    return {name: block.get(name, blank) for name in variables}


def reader_behind(cube: xr.Dataset, variables: Collection[str]) -> Reader | None:
    """The reader of these variables, if they are still exactly as it gives them.

    Any operation renames a Dask array, so a name that still carries the token proves it.
    """
    readers = []
    for variable in variables:
        array = cube[variable].data
        if not isinstance(array, da.Array) or not array.name.startswith(f"{variable}-read-"):
            return None
        node = array.dask.get(f"reader-{array.name.rpartition('-')[2]}")
        if not isinstance(node, DataNode):
            return None
        readers.append(node.value)
    return readers[0] if all(reader.token == readers[0].token for reader in readers) else None
