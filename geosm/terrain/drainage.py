"""Where water gathers: filled depressions, flow accumulation and the wetness index."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.task_spec import DataNode, Task, TaskRef

from geosm.core.blocks import Block, Output, lazy_arrays
from geosm.core.errors import OptionError
from geosm.core.extras import import_extra
from geosm.core.grid import Window, whole
from geosm.core.windows import Windows
from geosm.terrain import kernels
from geosm.terrain.gradient import slope_and_aspect
from geosm.terrain.kernels import Lattice

MOST_CELLS = 50_000_000
_BYTES_PER_CELL = 80
_OUTPUTS = dict.fromkeys(("filled_elevation", "flow_accumulation", "wetness_index"), Output())
_LEAST_GRADIENT = 0.001  # keeps the index finite on flats
_ABYSS = -1e30  # below any height
_UNUSED_NODATA = -1e35
_OUTPUT_LOCK = threading.Lock()


def check_feasible(shape: tuple[int, int]) -> None:
    cells = shape[0] * shape[1]
    if cells > MOST_CELLS:
        raise OptionError(
            f"hydrology (--hydrology) holds the whole grid in memory, so it takes at most "
            f"{MOST_CELLS:,} cells. This DEM has {cells:,} ({shape[0]:,} × {shape[1]:,}), which "
            f"would need {cells * _BYTES_PER_CELL / 1e9:.0f} GB. Open it with a coarser resolution "
            "(--resolution), or with the catchment as its aoi (--aoi)."
        )
    _richdem()


def lazy_drainage(elevation: da.Array, lattice: Lattice) -> dict[str, da.Array]:
    """One task for the whole grid, whose results are cut as `elevation` is."""
    joined = elevation.rechunk(-1)

    def tasks_for(key: tuple[str, int, int], _: Window) -> list[Task]:
        return [Task(key, drainage, TaskRef((joined.name, 0, 0)), DataNode(None, lattice))]

    one_window = Windows((0, joined.shape[0]), (0, joined.shape[1]))
    name = f"drainage-{tokenize(elevation.name, tuple(lattice))}"
    arrays = lazy_arrays(name, _OUTPUTS, one_window, tasks_for, inputs=[joined])
    return {variable: array.rechunk(elevation.chunks) for variable, array in arrays.items()}


def drainage(elevation: np.ndarray, lattice: Lattice) -> Block:
    missing = np.isnan(elevation)
    surface = _filled(elevation)
    widths, heights = (np.empty(elevation.shape, np.float32) for _ in range(2))
    kernels.cell_sides(lattice, widths, heights)
    area = _accumulated(surface, np.where(missing, 0, widths * heights), widths / heights)
    filled = surface[1:-1, 1:-1]
    filled[missing] = area[missing] = np.nan
    slope, aspect = slope_and_aspect(surface, lattice, whole(elevation.shape))
    # Water that runs along a column crosses the cell's width; along a row, its height.
    facing = np.radians(np.nan_to_num(aspect, nan=45))
    contour = np.hypot(widths * np.cos(facing), heights * np.sin(facing))
    gradient = np.maximum(np.tan(np.radians(slope)), _LEAST_GRADIENT)
    wetness = np.log(area / (contour * gradient))
    return {"filled_elevation": filled, "flow_accumulation": area, "wetness_index": wetness}


def _filled(elevation: np.ndarray) -> np.ndarray:
    """With a border of NaN. Missing cells that reach it stay missing; enclosed ones are filled."""
    richdem = _richdem()
    surface = np.pad(elevation, 1, constant_values=np.nan)
    surface[np.isnan(surface)] = _ABYSS
    with _silenced():
        wrapped = richdem.rdarray(surface, no_data=_UNUSED_NODATA)
        richdem.FillDepressions(wrapped, in_place=True)
    surface[surface == _ABYSS] = np.nan
    return surface


def _accumulated(surface: np.ndarray, areas: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """RichDEM's own proportions assume square cells, and its flats take quadratic time."""
    richdem = _richdem()
    ranks = kernels.flat_ranks(surface)
    shares = np.zeros((*surface.shape, 9), np.float32)
    kernels.flow_shares(surface, ranks, ratios, shares)
    del ranks, ratios
    totals = np.zeros(surface.shape)
    totals[1:-1, 1:-1] = areas
    del areas
    weights = richdem.rdarray(totals, no_data=_UNUSED_NODATA)
    proportions = richdem.rd3array(shares, no_data=_UNUSED_NODATA)
    with _silenced():
        richdem.FlowAccumFromProps(proportions, weights, in_place=True)
    del shares, proportions
    return totals[1:-1, 1:-1].astype(np.float32)


def _richdem() -> ModuleType:
    return import_extra("richdem", "hydrology", "hydrology=True (--hydrology)")


@contextmanager
def _silenced() -> Iterator[None]:
    """RichDEM prints that it lacks a transform it does not use, and draws progress from C++."""
    with _OUTPUT_LOCK, Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        original = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
