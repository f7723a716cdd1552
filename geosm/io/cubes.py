"""A reader as lazy arrays, and the way back from an untouched cube to its reader."""

from __future__ import annotations

from collections.abc import Collection

import dask.array as da
import xarray as xr
from dask.task_spec import DataNode, Task, TaskRef

from geosm.core.blocks import Output, lazy_arrays
from geosm.core.grid import Window
from geosm.core.windows import plan_windows
from geosm.io.reader import Reader


def reader_node(reader: Reader) -> dict[str, DataNode]:
    """The reader as one graph node, so that a cluster's workers get it once each."""
    key = f"reader-{reader.token}"
    return {key: DataNode(key, reader)}


def arrays_of(reader: Reader) -> dict[str, da.Array]:
    """Each variable as (step, y, x), with all steps of a window in one chunk."""
    packs = {(la.source, la.source.pack(la.band), la.variable) for la in reader.layers}
    stored_apart = len(packs) == len({pack[:2] for pack in packs})
    groups = [(name,) for name in reader.variables] if stored_apart else [reader.variables]
    windows = plan_windows(
        reader.grid.shape.yx, reader.tiling, 4 * reader.steps * len(groups[0]), reader.factor
    )
    node = reader_node(reader)
    arrays: dict[str, da.Array] = {}
    for group in groups:

        def tasks_for(key: tuple, window: Window, group: tuple[str, ...] = group) -> list[Task]:
            task = Task(key, _read, TaskRef(*node), group, window)
            return [task] if reader.covers(window) else []

        outputs = {name: Output(leading=(reader.steps,)) for name in group}
        arrays |= lazy_arrays(f"read-{group[0]}-{reader.token}", outputs, windows, tasks_for, node)
    return arrays


def _read(reader: Reader, variables: tuple[str, ...], window: Window) -> dict:
    return (reader if variables == reader.variables else reader.narrowed(variables)).read(window)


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
