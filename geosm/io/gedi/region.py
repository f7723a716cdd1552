"""The grid that footprints are spread over, and the region that they are taken from."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import shapely
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core import grid as grids
from geosm.core.errors import GridError, OptionError
from geosm.io.areas import (
    Area,
    area_name,
    outline_in,
    pixels_inside,
    read_polygons,
    utm_zone,
    window_around,
)
from geosm.io.target import Like, grid_like

DEGREES = "EPSG:4326"
DEFAULT_METRES = 30
MARGIN = 5000  # m around the grid, so that its edges have footprints on both sides
MOST_CELLS = 10**9
WIDEST_SPREAD = 10  # degrees, of footprints whose own extent is to be gridded
_DEGREE = 110_500  # m, at the least


class Region(NamedTuple):
    """A box in degrees, whose east may lie past 180°."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, lon: np.ndarray, lat: np.ndarray) -> Region:
        lon = min((lon + 180) % 360 - 180, lon % 360, key=lambda at: round(float(np.ptp(at)), 6))
        return cls(float(lon.min()), float(lat.min()), float(lon.max()), float(lat.max()))

    def grown(self, metres: float) -> Region:
        up = metres / _DEGREE
        south, north = max(self.south - up, -90), min(self.north + up, 90)
        along = min(up / math.cos(math.radians(max(-south, north))), 180)
        turn = 360 if self.west - along < -180 else 0
        return Region(self.west - along + turn, south, self.east + along + turn, north)

    def holds(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        held = (lat >= self.south) & (lat <= self.north) & (np.abs(lon) <= 360)
        held[held] = (lon[held] - self.west) % 360 <= self.east - self.west
        return held

    def __str__(self) -> str:
        return grids.degrees_text(*self)


class Canvas(NamedTuple):
    grid: GeoBox
    area: shapely.Geometry | None

    def surroundings(self) -> Region:
        grid = self.grid
        if self.area is not None:
            grid = grid[grids.overlap(window_around(self.area, grid), grids.whole(grid))]
        lon, lat = lonlat_of(grid, *(np.linspace(0, length, 41) for length in grid.shape.yx))
        if not (np.abs(lat) < 90).all():
            raise GridError("The grid reaches a pole or off the Earth. Use one around your area.")
        return Region.around(lon, lat).grown(MARGIN)


def lonlat_of(grid: GeoBox, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return grid.crs.transformer_to_crs(CRS(DEGREES))(*grid.affine @ np.meshgrid(columns, rows))


def canvas_for(aoi: Area, metres: float | None, like: Like | None) -> Canvas | None:
    """None where the footprints' own extent must decide."""
    if like is not None and metres is not None:
        raise OptionError("Give either like or resolution: like already fixes the cell size.")
    grid = None if like is None else _limited(grids.north_up(grid_like(like)))
    if aoi is None:
        return None if grid is None else Canvas(grid, None)
    polygons = read_polygons(aoi)
    if grid is None:
        corners = shapely.get_coordinates(polygons.to_crs(DEGREES).geometry)
        lattice = _utm_lattice(Region.around(*corners.T), metres)
        area = outline_in(polygons, lattice)
        if area.is_empty:
            raise GridError(f"{area_name(aoi)} is too wide for one UTM zone. Give a smaller area.")
        grid = _limited(grids.cropped(lattice, window_around(area, lattice)))
    area = outline_in(polygons, grid)
    if area.is_empty or not grids.overlap(window_around(area, grid), grids.whole(grid)):
        raise GridError(
            f"{area_name(aoi)} lies outside the grid to match ({grids.bounds_in_degrees(grid)}). "
            "Check its CRS, and that longitude comes before latitude."
        )
    if math.prod(grid.shape) < 1e6 and not pixels_inside(area, grid).any():
        raise GridError(f"{area_name(aoi)} holds no pixel's centre. Give a larger area.")
    return Canvas(grid, area)


def canvas_around(lon: np.ndarray, lat: np.ndarray, metres: float | None) -> Canvas:
    lattice = _utm_lattice(compact_region(lon, lat), metres)
    x, y = CRS(DEGREES).transformer_to_crs(lattice.crs)(lon, lat)
    columns, rows = ~lattice.affine @ (x, y)
    down, across = (slice(math.floor(at.min()), math.floor(at.max()) + 1) for at in (rows, columns))
    return Canvas(_limited(grids.cropped(lattice, (down, across))), None)


def compact_region(lon: np.ndarray, lat: np.ndarray) -> Region:
    region = Region.around(lon, lat)
    if max(region.east - region.west, region.north - region.south) > WIDEST_SPREAD:
        raise GridError(
            f"The footprints span {region}, and at most {WIDEST_SPREAD}° are gridded whole. "
            "Give your area as aoi (--aoi)."
        )
    return region


def _utm_lattice(region: Region, metres: float | None) -> GeoBox:
    """One cell at the region's centre, with edges on whole multiples of its size."""
    lon, lat = (region.west + region.east) / 2, (region.south + region.north) / 2
    crs = utm_zone(*region)
    x, y = CRS(DEGREES).transformer_to_crs(crs)(lon, lat)
    return GeoBox.from_bbox((x, y, x + 1, y + 1), crs, resolution=metres or DEFAULT_METRES)


def _limited(grid: GeoBox) -> GeoBox:
    if math.prod(grid.shape) > MOST_CELLS:
        raise GridError(
            f"The grid would have {grid.width:,} × {grid.height:,} cells, and the limit for "
            f"footprints is {MOST_CELLS:,}. Give a smaller aoi (--aoi) or a coarser resolution "
            "(--resolution)."
        )
    return grid
