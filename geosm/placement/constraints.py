"""Where sensors may and may not stand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError, OptionError
from geosm.core.grid import Window, bounds_in_degrees, cropped, crs_from, shape_of
from geosm.io.areas import Area, pixels_inside, projected, read_polygons
from geosm.io.points import pixel_positions
from geosm.io.stations.names import STATIONS
from geosm.io.stations.positions import positions
from geosm.io.stations.sources import open_table
from geosm.placement.ground import Ground

MOST_POINTS = 100_000


@dataclass(frozen=True, eq=False)
class Constraints:
    """Outlines are in the grid's CRS. `catchment` limits the maps, and the rest the sites."""

    grid: GeoBox
    catchment: shapely.Geometry | None
    allowed: shapely.Geometry | None
    excluded: shapely.Geometry | None
    max_slope: float | None
    min_spacing: float

    @classmethod
    def of(
        cls, ground: Ground, areas: tuple[Area, Area, Area], max_slope: Any, min_spacing: Any
    ) -> Constraints:
        if not (0 <= (max_slope or 0) <= 90 and 0 <= (min_spacing or 0) < np.inf):
            raise OptionError("max_slope must be 0 to 90 degrees, and min_spacing at least 0 m.")
        if max_slope is not None and "slope" not in ground.names:
            raise OptionError("max_slope (--max-slope) needs elevation or slope in the landscape.")
        catchment, allowed, excluded = (
            None
            if area is None
            else shapely.union_all(projected(read_polygons(area, role), ground.grid))
            for area, role in zip(areas, ("aoi", "allowed", "excluded"), strict=True)
        )
        return cls(ground.grid, catchment, allowed, excluded, max_slope, min_spacing or 0)

    def inside(self, window: Window) -> np.ndarray:
        return self._covered(self.catchment, window, True)

    def likely(self, window: Window, slope: np.ndarray | None) -> np.ndarray:
        """By rasters, which is quick, and may err at a border."""
        likely = self._covered(self.allowed, window, True) & ~self._covered(
            self.excluded, window, False
        )
        return (
            likely
            if self.max_slope is None or slope is None
            else likely & (slope <= self.max_slope)
        )

    def permit(self, x: np.ndarray, y: np.ndarray, slope: np.ndarray | None) -> np.ndarray:
        permitted = np.ones(len(x), bool)
        for shape, wanted in ((self.catchment, True), (self.allowed, True), (self.excluded, False)):
            if shape is not None:
                shapely.prepare(shape)
                permitted &= (shapely.contains_xy if wanted else shapely.intersects_xy)(
                    shape, x, y
                ) == wanted
        return (
            permitted
            if self.max_slope is None or slope is None
            else permitted & (slope <= self.max_slope)
        )

    def _covered(self, shape: shapely.Geometry | None, window: Window, default: bool) -> np.ndarray:
        if shape is None:
            return np.full(shape_of(window), default)
        return pixels_inside(shape, cropped(self.grid, window))


def read_points(source: Any, role: str, crs: object, grid: GeoBox) -> pd.DataFrame:
    """`name`, `longitude` and `latitude` of each distinct place in a table or vector file."""
    system = crs_from(crs)
    frame = source.to_frame("geometry") if isinstance(source, pd.Series) else source
    table, own = open_table(frame, role, system.proj if system else None, spatial=True)
    longitude, latitude = positions(table, own)
    if np.isnan(longitude).any() or not len(table) > 0:
        raise InputError(
            f"{table.path} must give every row a position: longitude and latitude, or easting "
            "and northing with crs (--crs)."
        )
    column = table.find(*STATIONS.split())
    names = table.text(column) if column else np.arange(1, len(table) + 1).astype(str)
    points = pd.DataFrame({"name": names, "longitude": longitude, "latitude": latitude})
    points = points.drop_duplicates(["longitude", "latitude"], ignore_index=True)
    if len(points) > MOST_POINTS:
        raise InputError(f"{table.path} lists over {MOST_POINTS:,} places, which is the limit.")
    inside = pixel_positions(grid, points["longitude"].to_numpy(), points["latitude"].to_numpy())[2]
    if not (inside.all() if role == "existing" else inside.any()):
        raise GridError(
            f"{', '.join(points['name'][~inside][:5])} of {table.path} lies off the layers "
            f"({bounds_in_degrees(grid)}). Check that latitude and longitude are not swapped."
        )
    return points[inside].reset_index(drop=True)
