"""Writing one map as a Cloud-Optimised GeoTIFF."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling

from geosm.core.errors import InputError
from geosm.core.grid import Window

COMPRESSIONS = ("deflate", "zstd")
SCALED_NODATA = -32768
_TILE = 512
_IN_MEMORY_BYTES = 128 << 20  # a larger map goes through a tiled file


@dataclass(frozen=True)
class MapFormat:
    """What the files of one variable share."""

    name: str
    shape: tuple[int, int]
    transform: Affine
    crs: str
    dtype: np.dtype
    nodata: float | None
    units: str
    compress: str
    scale: float | None = None  # set to store float values as int16


def write_cog(
    path: Path,
    pieces: Iterable[tuple[Window, np.ndarray]],
    layout: MapFormat,
    tags: Mapping[str, str],
) -> None:
    height, width = layout.shape
    dtype = np.dtype(np.int16) if layout.scale else layout.dtype
    in_memory = height * width * dtype.itemsize <= _IN_MEMORY_BYTES
    draft = path.with_suffix(".draft")
    where = {"driver": "MEM"} if in_memory else {"driver": "GTiff", "tiled": True, "bigtiff": "yes"}
    resampling = Resampling.average if layout.dtype.kind == "f" else Resampling.nearest
    halvings = ((max(height, width) - 1) // _TILE).bit_length()
    try:
        with rasterio.open(
            draft,
            "w+",
            width=width,
            height=height,
            count=1,
            dtype=dtype,
            crs=layout.crs,
            transform=layout.transform,
            nodata=SCALED_NODATA if layout.scale else layout.nodata,
            **where,
        ) as file:
            for (rows, columns), values in pieces:
                values = _to_integers(values, layout) if layout.scale else values
                spans = (rows.start, rows.stop), (columns.start, columns.stop)
                file.write(values[None], [1], window=spans)
            file.update_tags(**tags)
            file.set_band_description(1, layout.name)
            file.set_band_unit(1, layout.units)
            if layout.scale:
                file.scales = [layout.scale]
            if halvings:
                file.build_overviews([2 << level for level in range(halvings)], resampling)
            rasterio.shutil.copy(
                file,
                path,
                driver="COG",
                blocksize=_TILE,
                compress=layout.compress,
                level=1,
                predictor="yes" if layout.scale else "no",
                bigtiff="if_safer",
            )
    except CPLE_BaseError as error:
        raise OSError(f"{path.name}: {error}") from error
    finally:
        draft.unlink(missing_ok=True)


def _to_integers(values: np.ndarray, layout: MapFormat) -> np.ndarray:
    steps = np.rint(values / np.float32(layout.scale or 1))
    if (np.abs(steps) > np.iinfo(np.int16).max).any():
        raise InputError(f"{layout.name} has values too large for int16. Write it as float32.")
    np.copyto(steps, np.float32(SCALED_NODATA), where=np.isnan(steps))
    return steps.astype(np.int16)
