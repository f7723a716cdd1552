"""Lazy arrays whose chunks are made together, by tasks that shrink to the arrays asked for."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Alias, Task, TaskRef

Position = tuple[int, ...]
TaskFor = Callable[[tuple, Position, tuple[int, ...]], Task]


class _JointLayer(MaterializedLayer):
    """Holds the chunks as (name, output, *position). Culling tells it which ones are wanted."""

    def __init__(self, name: str, task_for: TaskFor, groups: Iterable[tuple[Position, tuple]]):
        tasks: dict[Any, Task] = {}
        for at, outputs in groups:
            joint: Any = (f"{name}-{'-'.join(map(str, outputs))}", *at)
            tasks[joint] = task_for(joint, at, outputs)
            for place, output in enumerate(outputs):
                key = (name, output, *at)
                tasks[key] = Task(key, operator.getitem, TaskRef(joint), place)
        super().__init__(tasks)
        self.name, self.task_for = name, task_for

    def cull(self, keys: set, all_hlg_keys: Any) -> Any:
        wanted = defaultdict(list)
        for key in keys:
            if key in self and key[0] == self.name:
                wanted[key[2:]].append(key[1])
        groups = ((at, tuple(sorted(outputs))) for at, outputs in wanted.items())
        culled = _JointLayer(self.name, self.task_for, groups)
        culled.annotations = self.annotations
        return culled, {key: set(task.dependencies) for key, task in culled.items()}


def joint_arrays(
    name: str,
    dtypes: Mapping[Any, Any],
    chunks: tuple[tuple[int, ...], ...],
    task_for: TaskFor,
    inputs: Iterable[Any],
    *,
    together: bool,
) -> dict[Any, da.Array]:
    """An array for each of `dtypes`.

    `task_for(key, position, outputs)` gives the task that returns a list of chunks, one for each
    of `outputs`, which count along `dtypes`. It must pickle. `together` says whether a graph that
    is run without culling makes all outputs in one task, or each in its own.
    """
    positions, outputs = list(np.ndindex(*map(len, chunks))), tuple(range(len(dtypes)))
    parts = [outputs] if together else [(output,) for output in outputs]
    layer = _JointLayer(name, task_for, ((at, part) for at in positions for part in parts))
    shared = HighLevelGraph.from_collections(name, layer, dependencies=list(inputs))
    arrays = {}
    for output, (variable, dtype) in enumerate(dtypes.items()):
        own = f"{name}-output{output}"
        aliases: dict = {(own, *at): Alias((own, *at), (name, output, *at)) for at in positions}
        graph = HighLevelGraph(
            {**shared.layers, own: aliases}, {**shared.dependencies, own: {name}}
        )
        arrays[variable] = da.Array(graph, own, chunks, meta=np.empty((0,) * len(chunks), dtype))
    return arrays
