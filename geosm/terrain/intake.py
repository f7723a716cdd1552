"""A user's DEM: which of its arrays holds the heights, and how their numbers become metres."""

from __future__ import annotations

import xarray as xr
from odc.geo.geobox import GeoBox

from geosm.core.errors import InputError, UnitsError
from geosm.core.grid import coords_of, grid_of, north_up
from geosm.core.lengths import implied_metres, metres_per
from geosm.core.variables import conform
from geosm.io.encoding import Encoding
from geosm.io.gridded import crs_of, standardise
from geosm.io.sources import as_number

_USUAL_FILLS = (-9999.0, -32768.0)  # no heights, whether declared or not


def heights_in(dem: xr.Dataset | xr.DataArray) -> tuple[xr.DataArray, GeoBox]:
    """The one map of heights, north up, and its grid."""
    if not isinstance(dem, xr.Dataset | xr.DataArray):
        raise InputError(
            f"dem must be an xarray Dataset or DataArray, and is a {type(dem).__name__}. "
            "Open files with geosm.open_dem."
        )
    dataset = standardise(
        dem.to_dataset(name="elevation") if isinstance(dem, xr.DataArray) else dem
    )
    maps = [name for name, array in dataset.data_vars.items() if array.ndim >= 2]
    names = [name for name in maps if str(name).lower() == "elevation"] or maps
    if len(names) != 1:
        raise InputError(
            f"dem must hold one map, or one named elevation, and has {maps or 'none'}. "
            "Pass the heights alone, as a DataArray along y and x."
        )
    heights = dataset[names[0]]
    if heights.rio.crs is None and (crs := crs_of(dataset)):
        heights = heights.rio.write_crs(crs.wkt)
    grid = grid_of(heights, "The DEM")
    others = {dim: size for dim, size in heights.sizes.items() if dim not in ("y", "x")}
    if any(size != 1 for size in others.values()):
        raise InputError(
            f"dem must be one map of heights, and has the further dimensions {others}. "
            f"Choose one, as in dem.isel({max(others, key=lambda dim: others[dim])}=0)."
        )
    if heights.dtype.kind not in "iuf":
        raise InputError(f"dem must hold heights as numbers, and holds {heights.dtype}.")
    if _conforms(heights, grid):
        return heights, grid
    heights, grid = conform(heights.squeeze(list(others)), "The DEM"), north_up(grid)
    coords = coords_of(grid, like=heights)
    return xr.DataArray(heights.data, coords, ("y", "x"), attrs=heights.attrs), grid


def _conforms(heights: xr.DataArray, grid: GeoBox) -> bool:
    """Whether its coordinates can stay; making new ones takes longer than a small DEM's slopes."""
    if heights.dims != ("y", "x") or set(heights.coords) != {"y", "x", "spatial_ref"}:
        return False
    stated = heights.coords.variables["spatial_ref"].attrs
    numbers = tuple(map(as_number, str(stated.get("GeoTransform", "")).split()))
    is_current = numbers in ((), grid.affine.to_gdal())  # slicing leaves the old transform behind
    return "crs_wkt" in stated and is_current and north_up(grid) is grid


def encoding_of(heights: xr.DataArray, grid: GeoBox) -> Encoding:
    """Whatever xarray has decoded, it has also taken out of the attributes."""
    keys = ("scale_factor", "add_offset", "_FillValue", "missing_value", "nodata")
    scale, offset, *stated = (as_number(heights.attrs.get(key)) for key in keys)
    fills = [fill for fill in stated if fill is not None and fill == fill]
    unit = _metres_per_unit(str(heights.attrs.get("units") or "").strip(), grid)
    return Encoding(
        scale=(scale or 1) * unit,
        offset=(offset or 0) * unit,
        nodata=tuple(dict.fromkeys([*fills, *_USUAL_FILLS])),
    )


def _metres_per_unit(units: str, grid: GeoBox) -> float:
    advice = "State them, as in dem.attrs['units'] = 'm' or 'ft' (on the variable of a Dataset)."
    if units.lower() not in ("", "1", "unknown", "none"):
        if metres := metres_per(units):
            return metres
        raise UnitsError(f"The DEM's heights must be a length, and are in {units!r}. {advice}")
    if metres := implied_metres(grid.crs):
        return metres
    raise UnitsError(
        f"The DEM's grid counts in {grid.crs.proj.axis_info[0].unit_name} and its heights have no "
        f"units, so they may be either that or metres. {advice}"
    )
