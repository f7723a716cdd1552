"""The landscape and the moisture on one grid, and what they are at any cell."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import xarray as xr
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core import grid as grids
from geosm.core.errors import GridError, InputError
from geosm.core.variables import conform
from geosm.io.areas import Area
from geosm.io.layers import static_array
from geosm.io.map_reading import open_maps
from geosm.optical.indices import without_nodata
from geosm.placement.landscape import MOISTURE_NAMES, layers_of, only_maps

MOISTURE = "moisture series"
UNDATED = np.datetime64(0, "ns")
_SCALE_ERROR = 1e-3  # as much as UTM has


@dataclass(frozen=True, eq=False)
class Ground:
    """`cube` holds the layers in `names`, and any `MOISTURE` as (time, y, x)."""

    cube: xr.Dataset
    names: list[str]
    grid: GeoBox

    @classmethod
    def of(cls, landscape: Any, moisture: xr.DataArray | None, aoi: Area) -> Ground:
        """On the moisture's grid, or else the first layer's."""
        layers = layers_of(landscape, moisture, aoi)
        like = next(iter(layers.values())) if moisture is None else moisture
        grid = grids.grid_of(like)
        arrays = {name: (("y", "x"), _on(grid, layer, name)) for name, layer in layers.items()}
        cube = xr.Dataset(arrays, grids.coords_of(grid, like))
        if moisture is not None:
            cube[MOISTURE] = without_nodata(moisture).astype(np.float32, copy=False).variable
            cube = cube.assign_coords(time=moisture["time"].to_numpy())
        return cls(cube, list(layers), grid)

    @property
    def bare(self) -> Ground:
        """Without the data, for a task that is given its own block."""
        return Ground(xr.Dataset(), self.names, self.grid)

    def coordinates(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.grid.affine @ (pixels[:, 1], pixels[:, 0])

    def degrees(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.grid.crs.transformer_to_crs(CRS("EPSG:4326"))(*self.coordinates(pixels))

    def metres(self, pixels: np.ndarray) -> np.ndarray:
        """From the grid's centre: on the map where that is true to scale, and else in space."""
        if not self._is_to_scale:
            return self._in_space(pixels)
        sides = abs(self.grid.affine.e), abs(self.grid.affine.a)
        return (pixels - np.divide(self.grid.shape.yx, 2)) * sides

    @cached_property
    def _is_to_scale(self) -> bool:
        places = np.array([[0, 0], [0.5, 0.5], [1, 1]]) * self.grid.shape.yx
        steps = [self._in_space(places + step) - self._in_space(places) for step in np.eye(2)]
        sides = np.abs([[self.grid.affine.e], [self.grid.affine.a]])
        return bool(np.allclose(np.linalg.norm(steps, axis=2), sides, rtol=_SCALE_ERROR))

    def _in_space(self, pixels: np.ndarray) -> np.ndarray:
        middle = np.divide(self.grid.shape.yx, 2)
        to_space = pyproj.Transformer.from_crs(4326, 4978, always_xy=True)
        longitude, latitude = self.degrees(np.vstack([middle, pixels]))
        places = np.column_stack(to_space.transform(longitude, latitude, 0 * latitude))
        return places[1:] - places[0]


def moisture_series(maps: Any) -> xr.DataArray:
    """From a folder of maps, a cube or one array. A single map is a series of one."""
    if isinstance(maps, str | PathLike):
        if not (there := series_in(maps)):
            raise InputError(
                f"{maps} is no folder of moisture maps. Give the one that geosm retrieve wrote, or "
                "open your own maps with xarray."
            )
        maps = open_maps(Path(maps), there[:1])
    if isinstance(maps, xr.Dataset):
        maps = only_maps(maps)
        names = [name for name in MOISTURE_NAMES if name in maps] or list(maps) * (len(maps) == 1)
        if not names:
            raise InputError(
                f"The moisture must hold {' or '.join(MOISTURE_NAMES)}, and holds "
                f"{', '.join(map(str, maps))}. Choose one, as in maps[{next(iter(maps), '')!r}]."
            )
        maps = maps[names[0]]
    maps = conform(maps, "The moisture")
    if "time" not in maps.dims:
        maps = maps.drop_vars("time", errors="ignore").expand_dims(time=[UNDATED])
    if maps.dims != ("time", "y", "x"):
        raise InputError(f"The moisture must be (time, y, x) or (y, x), and is {maps.dims}.")
    return maps


def series_in(folder: str | PathLike[str]) -> list[str]:
    return [name for name in MOISTURE_NAMES if Path(folder, name).expanduser().is_dir()]


def _on(grid: GeoBox, layer: xr.DataArray, name: str) -> Any:
    own = grids.grid_of(layer)
    if grids.same_grid(own, grid):
        return layer.data
    if not grids.overlap(grids.footprint(own, grid), grids.whole(grid)):
        raise GridError(
            f"{name} ({grids.bounds_in_degrees(own)}) does not overlap the other layers "
            f"({grids.bounds_in_degrees(grid)}). Give layers of one catchment."
        )
    return static_array(layer, grid, name)
