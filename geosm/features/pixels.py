"""The layers behind a model's features at the dates of its maps, in blocks that match."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError
from geosm.core.grid import grid_of, same_grid
from geosm.core.windows import Windows
from geosm.features.choosing import Gaps, at_dates
from geosm.features.sources import Sources, steps_at
from geosm.io.cubes import arrays_in, at_steps, plan_by_date, reader_behind
from geosm.io.overview import grid_line
from geosm.io.recipes import Ingredient
from geosm.optical.gaps import fill_gaps
from geosm.optical.indices import without_nodata

_EAGER_WINDOWS = 64
_FEWEST_EAGER_VALUES = 1 << 15
_RESULT_LAYERS = 8  # a block's outputs, and the copies on their way to disk


@dataclass(frozen=True)
class PixelLayers:
    """`maps` are (date, y, x) or (y, x), all lazy or none. `series` have one number for a date.

    `steps` are the lengths of the lazy ones' chunks along time, and None for maps in memory.
    """

    grid: GeoBox
    maps: dict[str, Any]
    series: dict[str, np.ndarray]
    in_every_cube: np.ndarray  # for each date
    windows: Windows
    steps: tuple[int, ...] | None

    @classmethod
    def of(
        cls, sources: Sources, variables: Mapping[str, Ingredient], times: np.ndarray, gaps: Gaps
    ) -> PixelLayers:
        flat = {name for name in variables if "x" not in sources.homes[name][name].dims}
        series = {
            n: at_dates(sources.homes[n][n].to_numpy(), sources.homes[n], variables[n], times, gaps)
            * np.ones(len(times))
            for n in flat
        }
        groups = [
            (origin, cube)
            for origin in ("pass", "filled", "static")
            for cube in sources.grouped(
                n for n, one in variables.items() if one.origin == origin and n not in flat
            )
        ]
        grid = _shared_grid([cube for _, cube in groups] or sources.cubes[:1])
        lazy = [cube for _, cube in groups if any(one.chunks for one in cube.values())]
        if lazy:
            live = sum(len(cube) * _scenes_held(cube, origin, gaps) for origin, cube in groups)
            windows, steps = _lazy_plan(lazy[0], times, live + _RESULT_LAYERS)
        else:
            windows, steps = _bands_of_rows(grid), None
        maps: dict[str, Any] = {}
        in_every_cube = np.ones(len(times), bool)
        for origin, cube in groups:
            if origin == "pass":
                found = steps_at(cube["time"].to_numpy(), times)
                in_every_cube &= found >= 0
                maps |= _at_steps(cube, found.clip(0), windows, steps)
            elif origin == "filled":
                maps |= _filled(cube, times, gaps, windows if lazy else None)
            else:
                maps |= _at_steps(cube, None, windows, steps)
        if steps is not None:
            chunks = (steps, *windows.chunks)
            maps = {name: _lazy(array, chunks[-array.ndim :]) for name, array in maps.items()}
        return cls(grid, maps, series, in_every_cube, windows, steps)


def _shared_grid(cubes: list[xr.Dataset]) -> GeoBox:
    first, *others = cubes
    for other in others:
        if not same_grid(grid_of(other), grid_of(first)):
            names = [", ".join(map(str, cube)) for cube in (other, first)]
            raise GridError(
                f"The grid of {names[0]} ({grid_line(other)}) is not that of {names[1]} "
                f"({grid_line(first)}). Open one with like= the other."
            )
    return grid_of(first)


def _scenes_held(cube: xr.Dataset, origin: str, gaps: Gaps) -> int:
    if origin != "filled":
        return 1
    days = cube["time"].to_numpy().astype("M8[D]").astype(int)
    reach = np.inf if gaps.method == "cubic" or gaps.max_gap is None else 4 * gaps.max_gap
    return int((np.searchsorted(days, days + reach, "right") - np.arange(len(days))).max())


def _lazy_plan(cube: xr.Dataset, times: np.ndarray, layers: int) -> tuple[Windows, tuple[int, ...]]:
    """Whole tiles of the cube's files, or else its own chunks."""
    own = steps_at(cube["time"].to_numpy(), times) if "time" in cube.dims else np.array([-1])
    at_passes = (own >= 0).all() and (np.diff(own) > 0).all()
    if reader := reader_behind(cube, list(map(str, cube))):
        windows, edges = plan_by_date(at_steps(reader, own) if at_passes else reader, 4 * layers)
        return windows, tuple(np.diff(edges).tolist()) if at_passes else (1,) * len(times)
    *runs, rows, columns = next(one.chunks for one in cube.values() if one.chunks)
    windows = Windows(*((0, *np.cumsum(sizes).tolist()) for sizes in (rows, columns)))
    if not at_passes:
        return windows, (1,) * len(times)
    homes = np.searchsorted(np.cumsum(runs[0]), own, "right")
    return windows, tuple(np.unique(homes, return_counts=True)[1].tolist())


def _bands_of_rows(grid: GeoBox) -> Windows:
    rows = max(grid.height // _EAGER_WINDOWS, -(-_FEWEST_EAGER_VALUES // grid.width))
    return Windows((*range(0, grid.height, rows), grid.height), (0, grid.width))


def _at_steps(
    cube: xr.Dataset, chosen: np.ndarray | None, windows: Windows, steps: tuple[int, ...] | None
) -> dict[str, Any]:
    """Files are read afresh, so that other dates and other windows cost nothing."""
    names = list(map(str, cube))
    if steps is not None and (reader := reader_behind(cube, names)):
        reader = reader.narrowed(names)
        if chosen is None:
            return {name: array[0] for name, array in arrays_in(reader, windows, [0, 1]).items()}
        return arrays_in(at_steps(reader, chosen), windows, np.cumsum([0, *steps]).tolist())
    if chosen is not None:
        is_run = (np.diff(chosen) == 1).all()
        cube = cube.isel(time=slice(chosen[0], chosen[-1] + 1) if is_run else chosen)
    return {name: without_nodata(cube[name]).data for name in names}


def _filled(cube: xr.Dataset, times: np.ndarray, gaps: Gaps, windows: Windows | None) -> dict:
    if windows is not None:
        names = list(map(str, cube))
        if reader := reader_behind(cube, names):
            edges = plan_by_date(reader, 4 * len(names))[1]
            cube = cube.copy(data=arrays_in(reader.narrowed(names), windows, edges))
        cube = cube.chunk(dict(zip("yx", windows.chunks, strict=True)))
    days, places = np.unique(times.astype("M8[D]"), return_inverse=True)
    filled = fill_gaps(cube, days, method=gaps.method, max_gap=gaps.max_gap)
    filled = filled if len(days) == len(times) else filled.isel(time=places)
    return {str(name): layer.data for name, layer in filled.items()}


def _lazy(array: Any, chunks: tuple) -> da.Array:
    if isinstance(array, da.Array):
        return array.rechunk(chunks, method="tasks")
    return da.from_array(array, chunks, name=False)
