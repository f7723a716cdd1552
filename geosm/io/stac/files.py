"""The header and the tiles of an asset, through GDAL."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import rasterio
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError

from geosm.core.errors import ServiceError
from geosm.core.grid import Window, same_grid
from geosm.io.raster_source import RasterFile, _raster_bands, _shared_grid, _UnplacedDataset
from geosm.io.sources import Band, reading
from geosm.io.stac.addresses import Address
from geosm.io.stac.items import StatedBand
from geosm.io.stac.links import is_web, redact_logs, redacted

Result = TypeVar("Result")

_DRIVERS = ["GTiff", "JP2OpenJPEG"]  # others, such as VRT, can point at the user's own files
_FEWEST_ROWS = 256
_RUN_PIXELS, _RUN_TILES = 1 << 20, 4  # each tile holds a lock, which is an open file
_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_MULTIRANGE": "SERIAL",  # ranges that are asked for together are never retried
    "GDAL_NUM_THREADS": "1",  # GDAL's own threads would not have these settings
}
_DEFAULTS = {
    "GDAL_HTTP_MAX_RETRY": "4",
    "GDAL_HTTP_RETRY_DELAY": "1",
    "GDAL_HTTP_CONNECTTIMEOUT": "15",
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "100",
    "GDAL_INGESTED_BYTES_AT_OPEN": "32768",  # holds the tile index of a Sentinel-1 scene
    "CPL_VSIL_CURL_CACHE_SIZE": str(64 << 20),  # lets headers outlast the tiles in flight
}
_GDAL_ERRORS = (RasterioError, CPLE_BaseError)


class _Dataset(rasterio.DatasetReader):
    """Its bands all have names, so SNAP's tag is not looked for on this machine's disk."""

    @property
    def descriptions(self) -> tuple[str, ...]:
        return tuple(f"band {index}" for index in self.indexes)


class _TileDataset(_UnplacedDataset):
    """Never looks for a mask unasked, since rasterio holds the GIL for that.

    GDAL may then wait for the same bytes as another thread, which needs the GIL to log a retry,
    and both would hang. So whatever does look for a mask holds the file's `_gate`.
    """

    @property
    def mask_flag_enums(self) -> tuple[list[MaskFlags], ...]:
        return ([MaskFlags.all_valid],) * self.count


class Header(NamedTuple):
    file: RasterFile
    bands: dict[int, Band]
    borrowed: bool = False  # from the same asset of another item

    @classmethod
    def of(cls, plain: Any, name: str) -> Header:
        (shape, place, crs), (driver, tile, *layout), bands = plain
        grid = _shared_grid(tuple(shape), Affine(*place), crs)
        file = RasterFile(name, driver, grid, tuple(tile), *layout)
        return cls(
            file,
            {
                number: Band(file, number, "", np.dtype(kind), tags, scale, offset, tuple(nodata))
                for number, kind, tags, scale, offset, nodata in bands
            },
        )

    def meaning(self, stated: StatedBand) -> tuple[float | None, float, tuple[float, ...]]:
        """Scale, offset and nodata: the item's word, else the file's. Both fills are missing."""
        band = self.bands[stated.number]
        fills = {*band.nodata, np.nan if stated.nodata is None else stated.nodata}
        scale = band.scale if stated.scale in (None, 1) else stated.scale
        offset = band.offset if stated.offset is None else stated.offset
        return scale, offset, tuple(sorted(fill for fill in fills if not np.isnan(fill)))

    def lies_on(self, grid: GeoBox | None) -> bool:
        return grid is not None and same_grid(self.file.grid, grid)


def local_header(path: str) -> Header:
    with reading(path):
        return Header.of(_plain_header(path), path)


def remote_header(address: Address) -> Any:
    """As plain data, which the cache can keep; asked for once in a process."""
    with _gate(address.digest):
        return _remote_header(address)


@lru_cache(maxsize=4096)
def _gate(digest: str) -> threading.Lock:
    return threading.Lock()


@lru_cache(maxsize=4096)
def _remote_header(address: Address) -> Any:
    return _fetched(address, _plain_header)


def _plain_header(path: str) -> Any:
    with _Dataset(path, _DRIVERS) as opened:
        bands = _raster_bands(opened, Path())
    file: Any = bands[0].source if bands else None
    if (grid := file and file.stated_grid) is None:  # also true of a header that broke off
        raise RasterioError("it is no geocoded map: it lacks a CRS, a grid or real numbers")
    return (
        (grid.shape.yx, grid.affine[:6], str(grid.crs)),
        (file.driver, file.tile, file.interleaved, file.has_mask),
        [(b.key, b.dtype.name, b.tags, b.scale, b.offset, b.nodata) for b in bands],
    )


class BandKey(NamedTuple):
    digest: str
    number: int


@dataclass(frozen=True, eq=False)
class RemoteFile:
    """The header that is `assumed` may be borrowed, so a download checks it."""

    address: Address
    grid: GeoBox
    assumed: Header
    stated: tuple[StatedBand, ...]

    @property
    def name(self) -> str:
        return self.address.name

    @property
    def tile(self) -> tuple[int, int]:
        (rows, columns), model = self.assumed.file.tile, self.assumed.file.grid
        if columns != model.width:
            return rows, columns
        return rows * -(-_FEWEST_ROWS // rows), self.grid.width

    @property
    def longest_run(self) -> int:
        """Neighbours in a row follow each other in a COG, so GDAL asks for them in one range."""
        return min(_RUN_TILES, -(-_RUN_PIXELS // math.prod(self.tile)))

    def pack(self, band: BandKey) -> Hashable:
        return self.assumed.file.pack(band.number)

    def key(self, band: BandKey) -> str:
        return f"stac {band.digest} {band.number}"

    def value_bytes(self, band: BandKey) -> int:
        return self.assumed.bands[band.number].dtype.itemsize

    def download(self, bands: Sequence[BandKey], run: Window) -> np.ndarray:
        own = _checked_header(self)
        spans = tuple((span.start, span.stop) for span in run)

        def read(path: str) -> np.ndarray:
            options = {"GEOREF_SOURCES": "NONE"} if own.file.driver == "GTiff" else {}
            with _TileDataset(path, [own.file.driver], **options) as file:
                pixels = file.read([band.number for band in bands], window=spans)
                if own.file.has_mask:
                    return np.where(file.read_masks(1, window=spans), pixels, np.float32("nan"))
                return pixels

        with _gate(self.address.digest) if own.file.has_mask else nullcontext():
            return _fetched(self.address, read)


@lru_cache(maxsize=256)
def _checked_header(file: RemoteFile) -> Header:
    own = Header.of(remote_header(file.address), file.name)
    if not own.lies_on(file.grid):
        problem = "grid that its item states"
    elif any(
        band.number not in own.bands or own.meaning(band) != file.assumed.meaning(band)
        for band in file.stated
    ):
        problem = "bands, scale, offset and nodata of the other items"
    else:
        return own
    raise ServiceError(
        f"{file.name} does not have the {problem}. Leave that item out, or pass the items "
        "without their proj:transform, so that every file's own header is read."
    )


def _fetched(address: Address, read: Callable[[str], Result]) -> Result:
    """GDAL retries a busy server; the second try here is for a broken answer or a refused token."""
    _redact_logs_once()
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in os.environ}
    for _ in range(2):
        url = address.url()
        # The fragment is never sent. It parts versions in GDAL's memory, and makes the base name
        # that GDAL's messages quote, which could else be the end of a signature.
        path = f"/vsicurl/{url}#{address.digest}/asset" if is_web(url) else f"/vsis3/{url[5:]}"
        with rasterio.Env(**_SETTINGS, **defaults):
            try:
                return read(path)
            except _GDAL_ERRORS as error:
                problem = redacted(error.__cause__ or error, url)
            _forget(path)
        address.refused(url)
    keys = "" if is_web(url) else " and your AWS_* settings, AWS_S3_ENDPOINT among them"
    raise ServiceError(  # outside the handler, as GDAL's errors quote the signed URL
        f"{address.name} cannot be read ({problem}). Check that it is a GeoTIFF or JPEG 2000 "
        f"file that you may read{keys}, or try again: what has been fetched is kept."
    )


def _forget(path: str) -> None:
    """GDAL remembers a refusal or a short answer for good, until it closes the file uncached."""
    with rasterio.Env(CPL_VSIL_CURL_NON_CACHED="/vsi"), suppress(*_GDAL_ERRORS):
        _UnplacedDataset(path, _DRIVERS).close()


_redact_logs_once = lru_cache(redact_logs)
