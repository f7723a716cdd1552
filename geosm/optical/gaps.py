"""Filling the gaps that clouds leave in a cube, at its own dates or any others."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.task_spec import DataNode, List, Task, TaskRef

from geosm.core.errors import InputError, warn
from geosm.core.variables import Cube, provenance
from geosm.optical.dates import as_times, dates_from
from geosm.optical.indices import without_nodata
from geosm.optical.joint import Position, joint_arrays
from geosm.optical.series import MAX_GAP, Filling, fill_series, filled_dtype

__all__ = ["MAX_GAP", "fill_gaps", "fill_series"]

_CHUNK_VALUES = 1 << 22


def fill_gaps(
    cube: Cube, dates: Any = None, *, method: str = "pchip", max_gap: float | None = MAX_GAP
) -> Cube:
    """Interpolate every series of floats along time, lazily if it is lazy.

    Observed values are kept exactly, and nothing is extrapolated. Variables without a time pass
    through.

    Parameters
    ----------
    dates
        "daily", a step such as "5D", a list of dates, or another cube or its time coordinate; by
        default the cube's own times. Dates without a clock time are whole UTC days, and a day with
        a scene gets that scene's value.
    method
        "pchip" never leaves the range of the two nearest observations; "linear"; or "cubic", a
        spline, which can overshoot and needs all dates of a window in memory.
    max_gap
        Days between two observations beyond which the series breaks and the gap stays NaN.
        None sets no limit.
    """
    if not isinstance(cube, xr.Dataset | xr.DataArray):
        raise InputError(
            f"cube must be an xarray Dataset or DataArray, and is a {type(cube).__name__}. "
            "For plain arrays use geosm.optical.gaps.fill_series."
        )
    if not cube.sizes.get("time") or cube["time"].dtype.kind != "M":
        raise InputError(
            f"Filling gaps needs a time dimension that holds dates, and the cube has "
            f"{dict(cube.sizes)}. Name that dimension time, and give it dates as its coordinate."
        )
    times = as_times(cube["time"], "The cube's time")
    if (times[1:] < times[:-1]).any():
        cube, times = cube.sortby("time"), np.sort(times)
    wanted = dates_from(dates, times)
    filling = Filling.of(times, wanted, method, max_gap)
    layers = dict(cube.items()) if isinstance(cube, xr.Dataset) else {cube.name: cube}
    series = {name: layer for name, layer in layers.items() if "time" in layer.dims}
    labels = [str(name) for name, layer in series.items() if layer.dtype.kind != "f"]
    if len(labels) == len(series):
        raise InputError(
            "Filling gaps needs a series of floats with NaN for missing, and the cube has none. "
            "Convert measurements with .astype('float32'), and mask their nodata."
        )
    coords = cube.coords.to_dataset()
    if not np.array_equal(wanted, times):
        coords = coords.drop_dims("time").assign_coords(time=wanted)
        if labels:
            warn(f"{', '.join(labels)} left out: only floats have values between their dates.")
        layers = {name: layer for name, layer in layers.items() if str(name) not in labels}
    floats = {name: layer for name, layer in series.items() if str(name) not in labels}
    variables = {name: layer.variable for name, layer in layers.items()} | _filled(floats, filling)
    # The first method stays, since it tells which earlier maps in a folder these replace.
    made = provenance("fill_gaps", interpolation=filling.method, max_gap=max_gap)
    if isinstance(cube, xr.Dataset):
        attrs = made | cube.attrs | {"gap_filling": made["parameters"]}
        return xr.Dataset(variables, coords.coords, attrs)
    result = xr.Dataset({"filled": variables[cube.name]}, coords.coords)["filled"]
    result.name = cube.name
    result.attrs = made | result.attrs | {"gap_filling": made["parameters"]}
    return result


def _filled(layers: dict[Any, xr.DataArray], filling: Filling) -> dict[Any, xr.Variable]:
    series = {n: without_nodata(a).variable.transpose("time", ...) for n, a in layers.items()}
    values: dict[Any, Any] = {}
    alike: dict[tuple, dict] = defaultdict(dict)
    for name, variable in series.items():
        if isinstance(variable.data, da.Array):
            alike[variable.data.chunks][name] = _windowed(variable.data, filling)
        else:
            values[name] = filling.apply([variable.data], workers=None)
    for arrays in alike.values():
        values |= _lazily(arrays, filling)
    filled = {}
    for name, layer in layers.items():
        # The rest of an encoding describes the old dates' chunks and range.
        encoding = {key: value for key, value in layer.encoding.items() if key == "grid_mapping"}
        variable = xr.Variable(series[name].dims, values[name], series[name].attrs, encoding)
        filled[name] = variable.transpose(*layer.dims)
    return filled


def _lazily(arrays: dict[Any, da.Array], filling: Filling) -> dict[Any, da.Array]:
    """Each task makes a few dates of one window, from that window's chunks within reach.

    It makes all variables, or a scheduler runs far ahead in one while the writer awaits the rest.
    """
    scene_chunks, *windows = next(iter(arrays.values())).chunks
    pixels, count = max(math.prod(map(max, windows)), 1), len(filling.dates)
    edges = [*range(0, count, max(1, _CHUNK_VALUES // pixels)), count]
    scene_edges = np.cumsum((0, *scene_chunks))
    parts = []
    for steps in pairwise(edges):
        part, scenes = filling.part(slice(*steps))
        # With no scene in reach, an empty cut of one chunk gives the window's shape.
        first = int(np.searchsorted(scene_edges[1:-1], scenes.start, "right"))
        stop = max(int(np.searchsorted(scene_edges, scenes.stop)), first + 1)
        cuts = {
            chunk: slice(max(scenes.start - start, 0), scenes.stop - start)
            for chunk, start in enumerate(scene_edges[first:stop].tolist(), first)
        }
        parts.append((part, cuts))
    sources = [array.name for array in arrays.values()]
    return joint_arrays(
        f"fill-gaps-{tokenize(sources, vars(filling), edges)}",
        {name: filled_dtype(array.dtype) for name, array in arrays.items()},
        (tuple(np.diff(edges).tolist()), *windows),
        partial(_task, parts, sources),
        arrays.values(),
        together=True,
    )


def _task(parts: list, sources: list[str], key: tuple, at: Position, outputs: tuple) -> Task:
    part, cuts = parts[at[0]]
    series = (List(*(TaskRef((sources[out], chunk, *at[1:])) for chunk in cuts)) for out in outputs)
    return Task(key, _fill_block, part, DataNode(None, list(cuts.values())), *series)


def _fill_block(filling: Filling, cuts: list[slice], *series: list[np.ndarray]) -> list[np.ndarray]:
    return [filling.apply([chunks[at][cut] for at, cut in enumerate(cuts)]) for chunks in series]


def _windowed(series: da.Array, filling: Filling) -> da.Array:
    """The same windows, split into rows where one map is too large or all dates are needed."""
    whole_record = math.isinf(filling.reach)
    chunks: dict[int, Any] = {0: -1} if whole_record else {}
    if series.ndim > 1:
        row = math.prod(series.chunksize[2:]) * (len(series) if whole_record else 1)
        rows = max(1, _CHUNK_VALUES // max(int(row), 1))
        chunks[1] = tuple(
            min(rows, size - top) for size in series.chunks[1] for top in range(0, size, rows)
        )
    return series.rechunk(chunks, method="tasks") if chunks and series.size else series
