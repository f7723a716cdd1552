"""A gridded dataset as a source of weather, cut to the cells around an area."""

import re

import numpy as np
import pandas as pd
import xarray as xr
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError
from geosm.io.gridded import crs_of
from geosm.io.weather.source import Source

_REACH_METRES, _METRES_PER_DEGREE = 50_000, 111_000
_MAX_VALUES = 2**28


def from_grid(dataset: xr.Dataset, label: str, near: GeoBox | None) -> Source:
    if "time" not in dataset.indexes or dataset["time"].dtype.kind != "M" or not dataset.time.size:
        raise InputError(
            f"{label} needs a time dimension of dates in the standard calendar; it has "
            f"{dict(dataset.sizes)}. Export the weather with its dates."
        )
    x, y, crs = _positions(dataset)
    inside = xr.DataArray(True)
    if near is not None and crs is not None and near.crs is not None:
        window, inside = _around(near, x, y, crs, label)
        dataset = dataset.isel(window)
        x, y = (axis.isel(window, missing_dims="ignore") for axis in (x, y))
    elif near is not None and max(dataset.sizes.get(dim, 1) for dim in "xy") > 1:
        raise GridError(f"{label} has no CRS or no coordinates. Set them with rio.write_crs.")
    cells = [dim for dim in ("y", "x", "site", "station") if dim in dataset.dims]
    sizes = {dim: dataset.sizes[dim] for dim in (*cells, *x.dims, *y.dims)}
    if dataset.sizes["time"] * np.prod([*sizes.values()], dtype=float) > _MAX_VALUES:
        raise InputError(
            f"{label} has over {_MAX_VALUES:,} values per variable to read. Cut it to the area "
            "and dates that you need."
        )

    def by_site(array: xr.DataArray) -> np.ndarray:
        return array.variable.set_dims(sizes).to_numpy().ravel()

    keep = by_site(inside)
    lon, lat = by_site(x)[keep].astype(float), by_site(y)[keep].astype(float)
    if crs is None:
        lon = lat = np.full(len(lon), np.nan)
    else:
        lon, lat = crs.transformer_to_crs(CRS("EPSG:4326"))(lon, lat)
    stamps = dataset["time"].to_numpy().astype("datetime64[ns]")
    times = np.unique(stamps[~np.isnat(stamps)])

    def load(name: str) -> np.ndarray:
        array = dataset[name]
        for dim in set(array.dims) - {"time", *sizes}:
            array = _top_layer(array, str(dim), label)
        stored = array.variable.set_dims({"time": len(stamps), **sizes}).to_numpy()
        values = stored.reshape(len(stamps), -1)[:, keep].astype(float)
        values[np.isin(values, (-9999, -999, array.attrs.get("_FillValue", np.nan)))] = np.nan
        if np.array_equal(stamps, times):
            return values
        return pd.DataFrame(values).groupby(stamps).mean().to_numpy(copy=True)

    def place(name: str, step: int) -> str:
        return f"{label}, {name!r} at {pd.Timestamp(times[step])}"

    units = {
        str(name): str(array.attrs.get("units", "")) or None
        for name, array in dataset.data_vars.items()
        if "time" in array.dims and array.dtype.kind in "fiu"
    }
    return Source(label, times, np.where(lon > 180, lon - 360, lon), lat, units, load, place)


def _top_layer(array: xr.DataArray, dim: str, label: str) -> xr.DataArray:
    if dim == "expver":  # ERA5's final and preliminary values, which complement each other
        return array.mean(dim, keep_attrs=True)
    if array.sizes[dim] == 1 or re.search("depth|soil|height", dim.casefold()):
        return array.isel({dim: int(np.abs(array[dim].to_numpy()).argmin())})
    raise InputError(
        f"{label}: {array.name!r} has {array.sizes[dim]} values along {dim!r} for each time and "
        "place. Select one of them first."
    )


def _positions(dataset: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray, CRS | None]:
    """Cell centres: the axes of a regular grid, else longitudes and latitudes of any shape."""
    static = {
        str(n).lower(): dataset[n] for n in dataset.variables if "time" not in dataset[n].dims
    }
    crs = crs_of(dataset)
    if crs is not None and {"x", "y"} <= set(static):
        return static["x"], static["y"], crs
    for lon, lat in (("lon", "lat"), ("longitude", "latitude"), ("x", "y")):
        if (
            {lon, lat} <= set(static)
            and abs(static[lon]).max() <= 360
            and abs(static[lat]).max() <= 90
        ):
            return static[lon], static[lat], CRS("EPSG:4326")
    return xr.DataArray(np.nan), xr.DataArray(np.nan), None


def _around(
    near: GeoBox, x: xr.DataArray, y: xr.DataArray, crs: CRS, label: str
) -> tuple[dict, xr.DataArray]:
    """Indexes of the window around `near`, and which cells of that window to keep."""
    box = near.extent.to_crs(crs).boundingbox
    reach = _REACH_METRES / (_METRES_PER_DEGREE if crs.geographic else 1)
    is_regular = x.dims == ("x",) and y.dims == ("y",)
    window, inside = {}, xr.DataArray(True)
    for axis, (low, high) in ((x, box.range_x), (y, box.range_y)):
        offset = xr.DataArray(axis.to_numpy() - (low + high) / 2, dims=axis.dims)
        if crs.geographic and axis is x:
            offset = (offset + 180) % 360 - 180
        distance = (abs(offset) - (high - low) / 2).clip(min=0)
        limit = reach
        if is_regular and axis.size > 1:
            spacing = float(np.median(np.abs(np.diff(axis))))
            limit = max(spacing, min(float(distance.min()), reach))
        inside = inside & (distance <= limit)
    if not inside.any():
        raise GridError(
            f"{label} covers x {x.min():g} to {x.max():g}, y {y.min():g} to {y.max():g}, but the "
            f"area is at x {box.left:g} to {box.right:g}, y {box.bottom:g} to {box.top:g}. "
            "Give weather for this area."
        )
    for dim in inside.dims:
        window[dim] = np.flatnonzero(inside.any([other for other in inside.dims if other != dim]))
    return window, inside.isel(window)
