"""The landscape and the moisture on one grid, and what they are at any cell."""

from __future__ import annotations

import re
from dataclasses import dataclass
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
from geosm.features.sources import Sources
from geosm.io.cubes import arrays_of
from geosm.io.heights import open_dem
from geosm.io.layers import open_static
from geosm.io.map_reading import holds_maps, open_maps
from geosm.optical.indices import without_nodata
from geosm.terrain.attributes import terrain_attributes

MOISTURE = "moisture series"
ASPECT_PARTS = ("eastness", "northness")
_VARIABLES = ("saturation", "moisture", "swi")
_NO_LANDSCAPE = re.compile(
    r"noise|dry|wet|flags|observations|angle_slope|track_.*|saturation_.*|footprint_distance"
    r"|filled_elevation|flow_accumulation"
)


@dataclass(frozen=True, eq=False)
class Ground:
    """`cube` holds the layers in `names`, and any `MOISTURE` as (time, y, x)."""

    cube: xr.Dataset
    names: list[str]
    grid: GeoBox

    @classmethod
    def of(cls, landscape: Any, moisture: xr.DataArray | None) -> Ground:
        """On the moisture's grid, or else the first layer's."""
        layers = _layers(landscape)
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
        middle, sides = np.divide(self.grid.shape.yx, 2), grids.pixel_metres(self.grid)
        if sides == (abs(self.grid.affine.e), abs(self.grid.affine.a)):
            return (pixels - middle) * sides
        to_space = pyproj.Transformer.from_crs(4326, 4978, always_xy=True)
        longitude, latitude = self.degrees(np.vstack([middle, pixels]))
        places = np.column_stack(to_space.transform(longitude, latitude, 0 * latitude))
        return places[1:] - places[0]


def moisture_series(maps: Any) -> xr.DataArray:
    """From a folder of maps, a cube or one array. A single map is a series of one."""
    if isinstance(maps, str | PathLike):
        there = [name for name in _VARIABLES if Path(maps, name).expanduser().is_dir()]
        maps = open_maps(Path(maps), there[:1] or None)
    if isinstance(maps, xr.Dataset):
        names = [name for name in _VARIABLES if name in maps] or list(maps) * (len(maps) == 1)
        if not names:
            raise InputError(
                f"The moisture must hold {' or '.join(_VARIABLES)}, and holds "
                f"{', '.join(map(str, maps))}. Give the maps of geosm retrieve."
            )
        maps = maps[names[0]]
    maps = conform(maps, "The moisture")
    if "time" not in maps.dims:
        maps = maps.drop_vars("time", errors="ignore").expand_dims(time=np.zeros(1, "M8[ns]"))
    if maps.dims != ("time", "y", "x"):
        raise InputError(f"The moisture must be (time, y, x) or (y, x), and is {maps.dims}.")
    return maps


def _layers(landscape: Any) -> dict[str, xr.DataArray]:
    listed = landscape if isinstance(landscape, list | tuple) else [landscape]
    is_dem = [isinstance(one, str | PathLike) and not holds_maps(Path(one)) for one in listed]
    listed = [open_dem(one) if dem else one for one, dem in zip(listed, is_dem, strict=True)]
    homes = Sources.of(listed).homes
    layers = {
        name: without_nodata(cube[name]).astype(np.float32, copy=False)
        for name, cube in homes.items()
        if cube[name].dims == ("y", "x") and not _NO_LANDSCAPE.fullmatch(name)
    }
    if "elevation" in layers and "slope" not in layers:
        layers = dict(terrain_attributes(homes["elevation"][["elevation"]]).items()) | layers  # type: ignore[assignment]
    if not layers:
        raise InputError("The landscape holds no map. Give a DEM, or a cube of (y, x) layers.")
    if (
        aspect := layers.pop("aspect", None)
    ) is not None:  # 359° lies beside 1°; flat faces nowhere
        turn: Any = np.radians(aspect)
        layers |= {"eastness": np.sin(turn).fillna(0), "northness": np.cos(turn).fillna(0)}
    return layers


def _on(grid: GeoBox, layer: xr.DataArray, name: str) -> Any:
    own = grids.grid_of(layer)
    if grids.same_grid(own, grid):
        return layer.data
    if not grids.overlap(grids.footprint(own, grid), grids.whole(grid)):
        raise GridError(
            f"{name} ({grids.bounds_in_degrees(own)}) does not overlap the other layers "
            f"({grids.bounds_in_degrees(grid)}). Give layers of one catchment."
        )
    return arrays_of(open_static(layer, grid, name).reader)["values"][0]
