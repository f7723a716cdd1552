"""One pass over a catchment that keeps a sample of its cells, the same whatever the chunks."""

from __future__ import annotations

import operator
import threading
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task

from geosm.core.blocks import Block, gathered
from geosm.core.errors import GridError, warn
from geosm.core.executor import Executor
from geosm.core.grid import Window
from geosm.core.progress import progress_bar
from geosm.core.windows import Tiling, Windows, plan_windows
from geosm.io.points import pixel_positions, values_at
from geosm.io.stations.matching import Network
from geosm.placement.cells import Cells
from geosm.placement.constraints import Constraints
from geosm.placement.ground import MOISTURE, Ground

_MOST_CELLS, _MOST_VALUES = 100_000, 20_000_000
_SEEN_SHARE = 0.25  # of the dates, for a cell to count
_WORKING_LAYERS = 24
_BLOCK_TILING = Tiling(256, 256)


@dataclass(frozen=True, eq=False)
class Survey:
    """Features are the layers' own values. `cells` and `open_cells` come in random order."""

    cells: Cells
    open_cells: Cells
    valid: int


def blocks_of(ground: Ground, results: int = 0) -> tuple[dict[str, da.Array], Windows]:
    """Every variable in the same windows, each with all of its dates, and room for `results`."""
    cube, dates = ground.cube, ground.cube.sizes.get("time", 0)
    lazy = [layer for layer in cube.values() if layer.chunks]
    tiling = Tiling(*max(lazy, key=np.ndim).data.chunksize[-2:]) if lazy else _BLOCK_TILING
    cell_bytes = 4 * (2 * dates + len(cube) + 4 * results + _WORKING_LAYERS)
    windows = plan_windows(ground.grid.shape.yx, tiling, cell_bytes)
    arrays = {}
    for name, layer in cube.items():
        chunks = (-1, *windows.chunks)[-layer.ndim :]
        whole = layer.data if layer.chunks else da.from_array(layer.data, chunks, name=False)
        arrays[str(name)] = whole.rechunk(chunks, method="tasks")
    return arrays, windows


def valid_in(block: Block, inside: np.ndarray) -> np.ndarray:
    """The cells that have every layer, and moisture on enough dates."""
    for name, values in block.items():
        seen = np.isfinite(values)
        inside = inside & (seen.mean(axis=0) >= _SEEN_SHARE if name == MOISTURE else seen)
    return inside


def cells_in(ground: Ground, block: Block, window: Window, flat: np.ndarray) -> Cells:
    rows, columns = np.divmod(flat, window[1].stop - window[1].start)
    pixels = np.column_stack([rows + window[0].start, columns + window[1].start]) + 0.5
    features = np.column_stack([block[name][rows, columns] for name in ground.names])
    series = block[MOISTURE][:, rows, columns].T if MOISTURE in block else features[:, :0]
    return Cells(
        pixels, features, ground.metres(pixels), np.where(np.isfinite(series), series, np.nan)
    )


def surveyed(
    ground: Ground, constraints: Constraints, seed: int, executor: Executor, progress: bool | None
) -> Survey:
    arrays, windows = blocks_of(ground)
    most = min(_MOST_CELLS, _MOST_VALUES // ground.cube.sizes.get("time", 1))
    run = uuid4().hex
    job = DataNode(f"survey-{run}", partial(_sampled, ground.bare, constraints, seed, most))
    tasks = [
        Task((f"cells-{run}", *at), operator.call, job.ref(), window, block_at(arrays, at))
        for at, window in windows
    ]
    kept: list[tuple[int, np.ndarray, Cells]] = []
    lock = threading.Lock()
    with progress_bar("Surveying", len(tasks), progress) as advance:

        def receive(_: Any, found: list) -> None:
            with lock:
                kept[:] = (
                    [_merged(*pair, most) for pair in zip(kept, found, strict=True)]
                    if kept
                    else found
                )
            advance()

        graph = HighLevelGraph.merge(*(array.dask for array in arrays.values()))
        executor.run({**graph, job.key: job}, tasks, receive)
    (valid, _, cells), open_cells = kept[0], kept[-1][2]
    if not valid:
        where = " inside aoi" * (constraints.catchment is not None)
        seen = ", and moisture on a quarter of the dates" * (MOISTURE in ground.cube)
        raise GridError(
            f"No cell{where} has all of {', '.join(ground.names)}{seen}. Check that they cover the "
            "same ground, and drop any that are empty."
        )
    return Survey(cells, open_cells, valid)


def block_at(arrays: dict[str, da.Array], at: tuple[int, int]) -> Task:
    return gathered({name: (a.name, *(0, *at)[-a.ndim :]) for name, a in arrays.items()})


def _sampled(
    ground: Ground, constraints: Constraints, seed: int, most: int, window: Window, block: Block
) -> list[tuple[int, np.ndarray, Cells]]:
    masks = [valid_in(block, constraints.inside(window))]
    if (constraints.allowed, constraints.excluded, constraints.max_slope) != (None, None, None):
        masks.append(masks[0] & constraints.likely(window, block.get("slope")))
    found = []
    for mask in masks:
        rows, columns = np.divmod(flat := np.flatnonzero(mask), mask.shape[1])
        lots = _lots((rows + window[0].start) * ground.grid.width + columns + window[1].start, seed)
        first = _lowest(lots, most)
        found.append((len(flat), lots[first], cells_in(ground, block, window, flat[first])))
    return found


def _lots(numbers: np.ndarray, seed: int) -> np.ndarray:
    """A distinct random number for each cell, from its own number alone."""
    return pd.util.hash_array(numbers.astype(np.uint64) + np.uint64(seed << 32))


def _lowest(lots: np.ndarray, most: int) -> np.ndarray:
    some = np.argpartition(lots, most)[:most] if len(lots) > most else np.arange(len(lots))
    return some[np.argsort(lots[some])]


def _merged(old: tuple, new: tuple, most: int) -> tuple[int, np.ndarray, Cells]:
    first = _lowest(lots := np.concatenate([old[1], new[1]]), most)
    return old[0] + new[0], lots[first], (old[2] + new[2])[first]


def cells_at(ground: Ground, points: pd.DataFrame, executor: Executor) -> Cells:
    """At their exact places, with the values of the cells that hold them."""
    place = points["longitude"].to_numpy(float), points["latitude"].to_numpy(float)
    found = values_at(ground.cube, *place, 0, executor)
    pixels = np.column_stack(pixel_positions(ground.grid, *place)[:2])
    features = np.column_stack([found[name] for name in ground.names])
    series = found[MOISTURE].T if MOISTURE in found else features[:, :0]
    return Cells(pixels, features, ground.metres(pixels), series)


def daily_readings(stations: Any, ground: Ground) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The stations on the grid, their days, and their mean of each as (stations, days)."""
    network = Network.of(stations, keep_frozen=False)
    inside = network.on(ground.grid, "the landscape")
    if not inside.all():
        warn(f"Left out, as they lie off the landscape: {network.named(~inside)}.")
    days = np.unique(network.seconds.astype("M8[s]").astype("M8[D]"))
    days = np.unique(days[:, None] + [-1, 0, 1]).astype("M8[ns]")  # a station's own may be either
    values = network.readings_at(xr.Dataset(coords={"time": days}), 0)[0].T[inside]
    seen = ~np.isnan(values).all(axis=0)
    columns = {"longitude": network.longitude, "latitude": network.latitude}
    points = pd.DataFrame({"name": network.sites["station"], **columns})
    return points[inside].reset_index(drop=True), days[seen], values[:, seen].astype(np.float32)
