"""The bands of any file, from its header alone."""

from pathlib import Path

from geosm.io.array_source import gridded_bands
from geosm.io.gridded import is_gridded
from geosm.io.raster_source import raster_bands
from geosm.io.sources import Band


def bands_in(path: Path) -> list[Band]:
    return gridded_bands(path) if is_gridded(path) else raster_bands(path)
