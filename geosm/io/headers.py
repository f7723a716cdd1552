"""The bands of any file, from its header alone."""

from pathlib import Path

from odc.geo import CRS

from geosm.io.array_source import gridded_bands
from geosm.io.gridded import is_gridded
from geosm.io.raster_source import raster_bands
from geosm.io.sources import Band


def bands_in(path: Path, crs: CRS | None = None) -> list[Band]:
    return (gridded_bands if is_gridded(path) else raster_bands)(path, crs)
