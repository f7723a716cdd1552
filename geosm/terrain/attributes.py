"""`terrain_attributes`: slope, aspect and drainage from any DEM."""

from __future__ import annotations

from typing import Any

import dask.array as da
import xarray as xr

from geosm.core.variables import describe, provenance
from geosm.terrain.drainage import check_feasible, drainage, lazy_drainage
from geosm.terrain.gradient import from_chunks, from_memory
from geosm.terrain.ground import lattice_of
from geosm.terrain.intake import encoding_of, heights_in


def terrain_attributes(dem: xr.Dataset | xr.DataArray, *, hydrology: bool = False) -> xr.Dataset:
    """`elevation` (m), and `slope` and `aspect` (degrees) by Horn's method, north up.

    Aspect is the downhill direction, clockwise from north, and NaN on flat cells. `hydrology`
    adds `filled_elevation`, `flow_accumulation` (m²) and `wetness_index`; it needs the
    `hydrology` extra, and holds the whole grid in memory. A Dask-backed DEM gives a lazy result.
    """
    heights, grid = heights_in(dem)
    encoding, lattice = encoding_of(heights, grid), lattice_of(grid)
    if hydrology:
        check_feasible(grid.shape.yx)
    is_lazy = isinstance(heights.data, da.Array)
    maps: dict[str, Any] = (from_chunks if is_lazy else from_memory)(
        heights.data, encoding, lattice
    )
    if hydrology:
        maps |= (lazy_drainage if is_lazy else drainage)(maps["elevation"], lattice)
    return xr.Dataset(
        {name: (("y", "x"), values, describe(name)) for name, values in maps.items()},
        heights.coords,
        provenance("terrain_attributes", hydrology=hydrology),
    )
