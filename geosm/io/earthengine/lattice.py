"""The grid that Earth Engine is asked for: whole tiles of a lattice that is fixed to the ground."""

from __future__ import annotations

import math
from typing import NamedTuple

import shapely
from affine import Affine
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core import grid as grids
from geosm.core.errors import GridError
from geosm.io.areas import outline_in, read_polygons, utm_zone, window_around
from geosm.io.remote.query import Query
from geosm.io.resampling import samples_per_pixel

_WIDEST_DEGREES = 30  # one UTM zone cannot hold more
_CLEARLY_COARSER = 2
_MOST_SAMPLES = 32  # across a cell; larger cells are finished by the reader
_MARGIN = 3  # cells, for the reader's resampling
# A tile's side in cells, and in the pixels that the service averages for it. A series comes in
# small tiles, since a field pays for the whole tile on every date.
_SERIES_TILE, _STATIC_TILE = (192, 576), (512, 2048)


class Lattice(NamedTuple):
    """Each cell of `grid` is the mean of `samples`² pixels, and `tile`² cells make a tile."""

    grid: GeoBox
    tile: int
    samples: int


def _refuse_too_wide(outline: shapely.Geometry) -> None:
    west, south, east, north = outline.bounds
    if max(east - west, north - south) > _WIDEST_DEGREES:
        raise GridError(
            f"The area spans {grids.degrees_text(west, south, east, north)}, and the limit for "
            f"Earth Engine is {_WIDEST_DEGREES}° a side. Give a smaller aoi (--aoi)."
        )


def choose_lattice(
    outline: shapely.Geometry, query: Query, pixel: float, *, averages: bool, series: bool
) -> Lattice:
    """The dataset's pixel size or, if it `averages`, the coarser cells that the query wants."""
    _refuse_too_wide(outline)
    crs, wanted, corner = utm_zone(*outline.bounds), query.metres, (0.0, 0.0)
    if query.like is not None:
        like = grids.north_up(query.like)
        wanted = grids.pixel_side(like)
        if _is_utm(like.crs) and math.isclose(like.affine.a, -like.affine.e):
            crs = CRS(f"EPSG:{like.crs.epsg}")  # one spelling, since it names the cached tiles
            wanted, corner = like.affine.a, like.affine @ (0, 0)
        else:  # the service may not know this CRS, so the reader resamples, from finer cells
            wanted /= 2
    cell, samples = pixel, 1
    if averages and wanted and wanted >= _CLEARLY_COARSER * pixel:
        cell = wanted / math.ceil(samples_per_pixel(wanted, pixel) / _MOST_SAMPLES)
        samples = samples_per_pixel(cell, pixel)
    left, top = (_phase(at, cell) if samples > 1 else 0.0 for at in corner)
    origin = GeoBox((1, 1), Affine(cell, 0, left, 0, -cell, top), crs)
    most_cells, most_pixels = _SERIES_TILE if series else _STATIC_TILE
    tile = min(most_cells, most_pixels // samples)
    around = window_around(outline_in(read_polygons(outline), origin), origin)
    rows, columns = (
        slice(span.start // tile * tile, -(-span.stop // tile) * tile)
        for span in grids.padded(around, _MARGIN)
    )
    return Lattice(grids.cropped(origin, (rows, columns)), tile, samples)


def _phase(coordinate: float, cell: float) -> float:
    """The same number for every grid on one lattice, whatever its rounding."""
    return round(coordinate / cell % 1, 6) % 1 * cell


def _is_utm(crs: CRS) -> bool:
    hemisphere, zone = divmod(crs.epsg or 0, 100)
    return hemisphere in (326, 327) and 1 <= zone <= 60
