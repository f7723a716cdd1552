"""NetCDF and Zarr, with dimensions renamed to time, y and x."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
import pyproj
import xarray as xr
from odc.geo import CRS

from geosm.core.errors import InputError, unreadable

NETCDF_SUFFIXES = (".nc", ".nc4", ".netcdf", ".cdf")
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")
_AXIS_NAMES = {
    "time": ("time", "t", "timestamp", "valid_time", "date", "datetime"),
    "y": ("y", "lat", "latitude", "northing"),
    "x": ("x", "lon", "long", "longitude", "easting"),
}


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / marker).exists() for marker in _ZARR_MARKERS)


def is_gridded(path: str | Path) -> bool:
    return Path(path).suffix.lower() in NETCDF_SUFFIXES or is_zarr(Path(path))


def open_gridded(path: str | Path, decode: bool = True) -> xr.Dataset:
    """Open a file lazily. With `decode=False` values stay as stored; times are always decoded."""
    path = Path(path)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Failed to open Zarr store with consolidated")
            dataset = xr.open_dataset(
                path.absolute(),
                engine="zarr" if is_zarr(path) else "netcdf4",
                mask_and_scale=decode,
                decode_timedelta=False,
                cache=False,
            )
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise unreadable(path, error) from error
    _refuse_short_classic_file(path, dataset)
    return standardise(dataset)


def _refuse_short_classic_file(path: Path, dataset: xr.Dataset) -> None:
    # The NetCDF library reads zeros past the end of a classic file, and reports nothing.
    if path.is_dir():
        return
    with path.open("rb") as file:
        if file.read(3) != b"CDF":
            return
    needed = sum(
        variable.size * np.dtype(variable.encoding.get("dtype", variable.dtype)).itemsize
        for variable in dataset.variables.values()
        if variable.dtype.kind not in "OSU"
    )
    if path.stat().st_size < needed:
        raise InputError(
            f"{path} is truncated: its variables need {needed:,} bytes and it has "
            f"{path.stat().st_size:,}. Download it again, or move it away."
        )


def standardise(dataset: xr.Dataset) -> xr.Dataset:
    """Rename the time, y and x dimensions, whatever the producer called them."""
    for axis, aliases in _AXIS_NAMES.items():
        if axis in dataset.dims:
            continue
        found = [name for name in dataset.dims if str(name).lower() in aliases]
        if axis == "time" and not found:
            found = [name for name in dataset.dims if dataset[name].dtype.kind == "M"]
        if not found:
            continue
        if axis in dataset.variables and dataset[axis].dims == (found[0],):
            dataset = dataset.swap_dims({found[0]: axis})
            continue
        dataset = dataset.drop_vars(axis, errors="ignore").rename({found[0]: axis})
        if str(found[0]).lower().startswith("lon") and axis in dataset.coords:
            dataset[axis].attrs.setdefault("standard_name", "longitude")
    return dataset


def crs_of(dataset: xr.Dataset) -> CRS | None:
    """The CRS from a CF grid mapping, a `crs` or `epsg` attribute, or longitude coordinates."""
    for variable in dataset.variables.values():
        if {"crs_wkt", "spatial_ref", "grid_mapping_name"} & set(variable.attrs):
            try:
                return CRS(pyproj.CRS.from_cf(variable.attrs))
            except (pyproj.exceptions.CRSError, KeyError):
                continue
    scalars = {name: coord.to_numpy() for name, coord in dataset.coords.items() if not coord.ndim}
    for attrs in (dataset.attrs, scalars, *(array.attrs for array in dataset.data_vars.values())):
        for name in ("crs", "epsg", "proj:epsg", "proj:code"):
            try:
                return CRS(pyproj.CRS(str(attrs[name]).removeprefix("+init=")))
            except (pyproj.exceptions.CRSError, KeyError):
                continue
    if "x" in dataset.coords:
        labels = dataset["x"].attrs
        if labels.get("standard_name") == "longitude" or "degree" in str(labels.get("units")):
            return CRS("EPSG:4326")
    return None
