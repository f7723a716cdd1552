"""Stored rasters: what each band says of itself, and how a window of it is read."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import rasterio
import xarray as xr
from affine import Affine
from dask.base import tokenize
from odc.geo import CRS
from odc.geo.geobox import GeoBox
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geosm.core.errors import GridError, InputError
from geosm.core.grid import Window, grid_from_axes, shape_of
from geosm.io.gridded import crs_of, is_gridded, open_gridded
from geosm.io.naming import is_track_name, squeezed, time_in_tags
from geosm.io.paths import stamp
from geosm.io.snap import snap_band_tags

_GDAL_CACHE_BYTES = 32 << 20  # each tile is decoded once, so a cache would only hold memory
_NETCDF_LOCK = threading.Lock()  # the NetCDF library is not safe under threads


class Source(Protocol):
    """Bands on one grid."""

    @property
    def name(self) -> str: ...

    @property
    def grid(self) -> GeoBox: ...

    @property
    def tile(self) -> tuple[int, int]: ...

    def pack(self, band: Any) -> Hashable:
        """Bands of one pack are compressed together, so they are best read together."""

    def read(self, bands: Sequence[Any], window: Window) -> np.ndarray:
        """Stored numbers, as a new float32 array of (band, y, x)."""

    def identity(self) -> Hashable:
        """Changes whenever the pixels may have."""


@dataclass(frozen=True)
class Band:
    """One stored layer, with its metadata. Tag names are lower case without punctuation."""

    source: Source
    key: Any
    name: str
    dtype: np.dtype
    tags: Mapping[str, str]
    scale: float | None = None
    offset: float = 0.0
    nodata: tuple[float, ...] = ()
    time: datetime | None = None


def gdal_settings() -> rasterio.Env:
    """Listing a folder of thousands of scenes on every open would dominate the reading."""
    return rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE", GDAL_CACHEMAX=_GDAL_CACHE_BYTES)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (RasterioError, OSError, RuntimeError, ValueError) as error:
        if not Path(name).exists():
            raise InputError(
                f"{name} is not found. On a cluster, every worker must see the input files "
                "under the same paths."
            ) from error
        raise InputError(
            f"{name} cannot be read; it may be truncated or damaged "
            f"({error.__cause__ or error}). Download it again, or move it away."
        ) from error


@dataclass(frozen=True, eq=False)
class RasterFile:
    name: str
    driver: str
    stated_grid: GeoBox | None
    tile: tuple[int, int]
    interleaved: bool
    has_mask: bool

    @property
    def grid(self) -> GeoBox:
        if self.stated_grid is None:
            raise GridError(
                f"{self.name} has no CRS or no map grid, so its place on the ground is unknown. "
                "Assign its CRS (rio edit-info --crs); raw GRD scenes need terrain correction."
            )
        return self.stated_grid

    def pack(self, band: int) -> Hashable:
        return 0 if self.interleaved else band

    def read(
        self, bands: Sequence[int], window: Window, out: np.ndarray | None = None
    ) -> np.ndarray:
        values = np.empty((len(bands), *shape_of(window)), np.float32) if out is None else out
        spans = tuple((span.start, span.stop) for span in window)
        # The grid is known already, and parsing it again would take most of the time to open.
        options = {"GEOREF_SOURCES": "NONE"} if self.driver == "GTiff" else {}
        with _reading(self.name), _UnplacedDataset(self.name, [self.driver], **options) as file:
            file.read(list(bands), out=values, window=spans)
            if self.has_mask:
                values[:, file.read_masks(1, window=spans) == 0] = np.nan
        return values

    def identity(self) -> Hashable:
        return self.name, stamp(Path(self.name))


class _UnplacedDataset(rasterio.DatasetReader):
    """A file opened for its pixels alone, which therefore does not warn of a missing grid."""

    def read_transform(self) -> list[float]:
        return [0.0, 1.0, 0.0, 0.0, 0.0, -1.0]


@dataclass(frozen=True, eq=False)
class StoredArray:
    """A NetCDF or Zarr variable, or the user's own array; bands are its leading positions."""

    name: str
    grid: GeoBox
    array: xr.Variable
    chunk: tuple[int, ...]
    is_file: bool

    @property
    def tile(self) -> tuple[int, int]:
        return self.chunk[-2], self.chunk[-1]

    def pack(self, band: tuple[int, ...]) -> Hashable:
        return tuple(at // size for at, size in zip(band, self.chunk, strict=False))

    def read(self, bands: Sequence[tuple[int, ...]], window: Window) -> np.ndarray:
        first, last = np.min(bands, axis=0), np.max(bands, axis=0)
        box = [slice(low, high + 1) for low, high in zip(first, last, strict=True)]
        locked = self.is_file and not Path(self.name).is_dir()
        with _reading(self.name) if self.is_file else nullcontext():  # noqa: SIM117
            with _NETCDF_LOCK if locked else nullcontext():
                stored = self.array[(*box, *window)].compute(scheduler="sync").to_numpy()
        stored = stored.view(_true_type(self.array))
        values = np.empty((len(bands), *shape_of(window)), np.float32)
        for index, band in enumerate(bands):
            values[index] = stored[tuple(band - first)]
        return values

    def identity(self) -> Hashable:
        if self.is_file:
            return self.name, self.array.attrs.get("geosm_variable"), stamp(Path(self.name))
        return tokenize(self.array.data)


def _true_type(array: xr.Variable) -> np.dtype:
    unsigned = str(array.attrs.get("_Unsigned")).lower() == "true" and array.dtype.kind == "i"
    return np.dtype(f"u{array.dtype.itemsize}") if unsigned else array.dtype


def bands_in(path: Path) -> list[Band]:
    """Every band of a file, from its header alone."""
    if is_gridded(path):
        with _NETCDF_LOCK:
            dataset = open_gridded(path, decode=False)
        return bands_of(dataset, str(path), is_file=True)
    with _reading(str(path)), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with rasterio.open(path) as file:
            return _raster_bands(file, path)


@lru_cache(maxsize=1024)
def _shared_grid(shape: tuple[int, int], transform: Affine, wkt: str) -> GeoBox:
    return GeoBox(shape, transform, CRS(wkt))


def _raster_bands(file: rasterio.DatasetReader, path: Path) -> list[Band]:
    placed = file.crs and not file.transform.is_identity
    source = RasterFile(
        name=str(path),
        driver=file.driver,
        stated_grid=_shared_grid(file.shape, file.transform, file.crs.wkt) if placed else None,
        tile=file.block_shapes[0],
        interleaved=file.interleaving == Interleaving.pixel,
        has_mask=MaskFlags.per_dataset in file.mask_flag_enums[0],
    )
    file_tags = _squeezed_tags(file.tags())
    snap_tags = {} if any(file.descriptions) or file.driver != "GTiff" else snap_band_tags(path)
    bands = []
    for index, name, dtype, unit, scale, offset, nodata, colour in zip(
        *(file.indexes, file.descriptions, file.dtypes, file.units),
        *(file.scales, file.offsets, file.nodatavals, file.colorinterp),
        strict=True,
    ):
        if colour == ColorInterp.alpha or dtype.startswith("complex"):
            continue
        own_tags = _squeezed_tags(file.tags(index))
        tags = file_tags | snap_tags.get(index, {}) | own_tags
        tags |= {"units": unit} if unit else {}
        name = name or tags.get("bandname") or tags.get("longname") or ""
        scale = scale if scale != 1 else _number(tags.get("scalefactor"))
        offset = offset or _number(tags.get("addoffset")) or 0.0
        fills = () if nodata is None else (nodata,)
        time = time_in_tags(own_tags) if file.count > 1 else None
        bands.append(Band(source, index, name, np.dtype(dtype), tags, scale, offset, fills, time))
    return bands


def bands_of(dataset: xr.Dataset, name: str, is_file: bool = False) -> list[Band]:
    """Every map in a Dataset, one band per date and per label of any other dimension."""
    arrays = [array for array in dataset.data_vars.values() if {"y", "x"} <= set(array.dims)]
    if not arrays:
        return []
    grid = grid_from_axes(dataset, crs_of(dataset), name)
    if "time" in dataset.dims and dataset["time"].dtype.kind not in "MUO":
        raise InputError(f"{name} has no dates: its time axis holds plain numbers with no units.")
    track_names = [str(key) for key in dataset.variables if is_track_name(key)]
    file_tags = _squeezed_tags(dataset.attrs)
    bands = []
    for array in arrays:
        array = array.transpose(..., "y", "x")
        preferred = array.encoding.get("preferred_chunks") or {}
        stored = dict(zip(dataset[array.name].dims, preferred.values(), strict=False))
        rows_of_one_map: dict[Hashable, int] = {"x": array.sizes["x"]}
        chunk = tuple((stored or rows_of_one_map).get(dim, 1) for dim in array.dims)
        variable = array.variable.copy(deep=False)
        variable.attrs["geosm_variable"] = array.name
        source = StoredArray(name, grid, variable, chunk, is_file)
        tags = file_tags | _squeezed_tags(array.attrs)
        leading = array.dims[:-2]
        labels = {
            key: dataset[key].variable.set_dims({dim: array.sizes[dim] for dim in leading}).values
            for key in {*leading, *track_names, "time"}
            if key in dataset.variables and set(dataset[key].dims) <= set(leading)
        }
        scale, offset = (_number(array.attrs.get(key)) for key in ("scale_factor", "add_offset"))
        dtype, fills = _true_type(variable), _fill_values(variable)
        for at in np.ndindex(array.shape[:-2]):
            words = [str(labels[dim][at]) for dim in leading if dim != "time" and dim in labels]
            own_tags = {squeezed(key): str(values[at]) for key, values in labels.items()}
            dated = "time" in labels and labels["time"].dtype.kind == "M"
            time = labels["time"][at].astype("M8[s]").item() if dated else None
            label = " ".join(words or [str(array.name)])
            bands.append(
                Band(source, at, label, dtype, tags | own_tags, scale, offset or 0.0, fills, time)
            )
    return bands


def _fill_values(array: xr.Variable) -> tuple[float, ...]:
    stated = (_number(array.attrs.get(key)) for key in ("_FillValue", "missing_value", "nodata"))
    wrap = 2 ** (8 * array.dtype.itemsize) if _true_type(array) != array.dtype else 0
    return tuple({fill + wrap * (fill < 0) for fill in stated if fill is not None})


def _squeezed_tags(tags: Mapping[Any, Any]) -> dict[str, str]:
    return {squeezed(name): str(value) for name, value in tags.items()}


def _number(value: object) -> float | None:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
