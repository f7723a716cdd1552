"""Rasters whose few valid pixels are single footprints."""

from __future__ import annotations

from collections.abc import Mapping

import dask
import numpy as np
import xarray as xr
from odc.geo import CRS

from geosm.core.grid import grid_of
from geosm.io.gedi.region import DEGREES
from geosm.io.gedi.shots import Sieve
from geosm.io.headers import bands_in
from geosm.io.heights import HEIGHT_SUFFIXES
from geosm.io.naming import squeezed
from geosm.io.paths import Paths, find_rasters

QUALITY_BANDS = ("quality_flag", "degrade_flag", "sensitivity")


def bands_among(source: Paths, names: tuple[str, ...]) -> list[str]:
    """Those that the first GeoTIFF has; the tiles of an export are alike."""
    paths = find_rasters(source, HEIGHT_SUFFIXES)
    first = next((path for path in paths if path.suffix.lower() in (".tif", ".tiff")), None)
    found = {squeezed(band.name) for band in bands_in(first)} if first else set()
    return [name for name in names if squeezed(name) in found]


def sift_pixels(fields: Mapping[str, xr.DataArray], sieve: Sieve, name: str) -> None:
    """Read block by block, so that only the footprints are ever held. The height comes first."""
    grid, chunks = grid_of(fields["height"]), fields["height"].data.chunks
    blocks = np.stack([field.data.rechunk(chunks).to_delayed() for field in fields.values()], -1)
    tops, lefts = (np.cumsum((0, *lengths)) for lengths in chunks)
    found = dask.compute(
        *(
            dask.delayed(_footprints)(tops[down], lefts[across], *blocks[down, across])
            for down, across in np.ndindex(blocks.shape[:2])
        )
    )
    rows, columns, *values = map(np.concatenate, zip(*found, strict=True))
    lon, lat = grid.crs.transformer_to_crs(CRS(DEGREES))(*grid.affine @ (columns + 0.5, rows + 0.5))
    read = dict(zip(fields, values, strict=True))
    sieve.add(name, lon, lat, lambda field, at: read[field][at] if field in read else None)


def _footprints(top: int, left: int, *blocks: np.ndarray) -> tuple[np.ndarray, ...]:
    rows, columns = np.nonzero(blocks[0] > 0)  # exports may fill with zero, which no shot measures
    return rows + top, columns + left, *(block[rows, columns] for block in blocks)
