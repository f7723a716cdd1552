"""The landscape as users give it, in files or cubes, as named layers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geosm.core.errors import InputError, OptionError, UnitsError, warn
from geosm.core.grid import grid_of
from geosm.core.variables import same_units
from geosm.features.sources import Sources
from geosm.io.areas import Area, read_polygons, unwrapped
from geosm.io.canopy import open_canopy
from geosm.io.gridded import standardise
from geosm.io.heights import open_dem
from geosm.io.inspection import layers_named
from geosm.io.map_reading import holds_maps, open_maps
from geosm.optical.indices import without_nodata
from geosm.terrain.attributes import terrain_attributes

ASPECT_PARTS = ("eastness", "northness")
MOISTURE_NAMES = ("saturation", "moisture", "swi")
_TERRAIN, _OTHER_MAPS = ("elevation", "slope", "aspect"), ("canopy_height", "wetness_index")
_SPELLINGS = {name: name for name in _TERRAIN} | dict.fromkeys(("dem", "dtm", "dsm"), "elevation")
_NO_LANDSCAPE = re.compile(
    r"noise|dry|wet|(date_)?flags|observations|angle_slope|track_.*|saturation(_.*)?|moisture|swi"
    r"|footprint_distance|filled_elevation|flow_accumulation"
)
_SITE_COLUMNS = {"site", "name", "existing", "cluster", "count", "distance", "geometry"}
_MARGIN = 0.002  # degrees: slopes depend on the ground beyond an outline


def landscape_files(
    sources: Sequence[Any],
    moisture: xr.DataArray | None,
    aoi: Area = None,
    dem: Sequence[str] = (),
    canopy: Sequence[str] = (),
    **service: Any,
) -> list[xr.Dataset]:
    """A source is a folder of maps, canopy height if its name says so, or else elevation."""
    folders, heights, trees = list(filter(holds_maps, sources)), list(dem), list(canopy)
    for source in (str(source) for source in sources if source not in folders):
        (trees if layers_named([source], service) == ["canopy"] else heights).append(source)
    cubes = []
    for folder in folders:
        wanted = _OTHER_MAPS + _TERRAIN * (not heights)
        if names := [n for n in wanted if Path(folder, f"{n}.tif").expanduser().is_file()]:
            cubes.append(open_maps(folder, sorted(names)))
    if heights:
        cubes.insert(0, open_dem(heights, _surroundings(moisture, aoi), **service))
        unread = cubes[0].attrs["skipped"].splitlines()
        if unread := [name for name in heights if Path(name).name in unread]:
            warn(f"Left out, as no part of the DEM: {', '.join(unread)}. Add it as a named layer.")
    if trees:
        like = next(iter(cubes), None) if moisture is None else moisture
        cubes.append(open_canopy(trees, like=like, **service))
    return cubes


def _surroundings(moisture: xr.DataArray | None, aoi: Area) -> Area:
    """A DEM may be far larger than the catchment, or a service's."""
    area = aoi if moisture is None else grid_of(moisture).extent.to_crs("EPSG:4326").geom
    if area is None:
        return None
    outline = unwrapped(read_polygons(area, "aoi").geometry.to_crs(4326))
    return outline.union_all().envelope.buffer(_MARGIN)


def only_maps(cube: xr.Dataset) -> xr.Dataset:
    """On x and y, and with the CRS as a coordinate, which in a NetCDF file it is not."""
    return standardise(cube).set_coords([name for name in cube if not cube[name].ndim])


def layers_of(landscape: Any, moisture: xr.DataArray | None, aoi: Area) -> dict[str, xr.DataArray]:
    """With slope, and with aspect as its `ASPECT_PARTS`."""
    listed = landscape if isinstance(landscape, list | tuple) else [landscape]
    files = [one for one in listed if isinstance(one, str | PathLike)]
    cubes = landscape_files(files, moisture, aoi) + [
        only_maps(one) if isinstance(one, xr.Dataset) else one
        for one in listed
        if not isinstance(one, str | PathLike)
    ]
    layers = _static(Sources.of(cubes).homes if cubes else {})
    if "elevation" in layers and "slope" not in layers:
        terrain = terrain_attributes(layers.pop("elevation"))
        layers = {name: terrain[name] for name in _TERRAIN} | layers
    if not layers:
        raise InputError(
            "The landscape holds no map. Give a DEM (--dem dem.tif), the maps of geosm terrain, or "
            "a cube of (y, x) layers."
        )
    layers = {n: without_nodata(a).astype(np.float32, copy=False) for n, a in layers.items()}
    if "aspect" in layers:  # 359° lies beside 1°; flats face nowhere, and some tools give them -1
        aspect = layers.pop("aspect")
        turn: Any = np.radians(aspect.where(aspect != -1))
        layers |= {"eastness": np.sin(turn).fillna(0), "northness": np.cos(turn).fillna(0)}
    return layers


def _static(homes: dict[str, xr.Dataset]) -> dict[str, xr.DataArray]:
    layers: dict[str, xr.DataArray] = {}
    for name, cube in homes.items():
        if (layer := cube[name]).ndim < 2 or _NO_LANDSCAPE.fullmatch(name):
            continue
        if layer.ndim > 2 and len(layer) > 1:
            warn(f"Left out, as it changes with time: {name}. Give one map, such as its mean.")
            continue
        usual = _SPELLINGS.get(name.lower(), name)
        name = name if usual in homes or usual in layers else usual
        units = str(layer.attrs.get("units") or "degree")
        if name in ("slope", "aspect") and not same_units(units, "degree"):
            raise UnitsError(f"{name} must be in degrees, not {units}. Convert it, or drop it.")
        if name in _SITE_COLUMNS:
            raise OptionError(f"The table of sites has its own {name}. Rename the layer.")
        layers[name] = layer.isel(time=0, drop=True, missing_dims="ignore")
    return layers
