"""Where sensors may and may not stand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from geosm.core.errors import OptionError, warn
from geosm.core.grid import Window, bounds_in_degrees, cropped, shape_of
from geosm.io.areas import Area, outline_in, pixels_inside, read_polygons
from geosm.placement.ground import Ground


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
            None if area is None else outline_in(read_polygons(area, role), ground.grid)
            for area, role in zip(areas, ("aoi", "allowed", "excluded"), strict=True)
        )
        if excluded is not None and not excluded.intersects(ground.grid.extent.geom):
            warn(f"excluded lies off the layers ({bounds_in_degrees(ground.grid)}). Check its CRS.")
        return cls(ground.grid, catchment, allowed, excluded, max_slope, min_spacing or 0)

    def inside(self, window: Window) -> np.ndarray:
        return self._covered(self.catchment, window, True)

    def likely(self, window: Window, slope: np.ndarray | None) -> np.ndarray:
        """By rasters, which is quick, and may err at a border."""
        allowed = self._covered(self.allowed, window, True)
        return allowed & ~self._covered(self.excluded, window, False) & self._gentle(slope)

    def permit(self, x: np.ndarray, y: np.ndarray, slope: np.ndarray | None) -> np.ndarray:
        permitted = _holds(self.catchment, x, y) & _holds(self.allowed, x, y) & self._gentle(slope)
        if self.excluded is None:
            return permitted
        shapely.prepare(self.excluded)
        return permitted & ~shapely.intersects_xy(self.excluded, x, y)

    def in_catchment(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _holds(self.catchment, x, y)

    def _gentle(self, slope: np.ndarray | None) -> Any:
        return self.max_slope is None or slope is None or slope <= self.max_slope

    def _covered(self, shape: shapely.Geometry | None, window: Window, default: bool) -> np.ndarray:
        if shape is None:
            return np.full(shape_of(window), default)
        return pixels_inside(shape, cropped(self.grid, window))


def _holds(shape: shapely.Geometry | None, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    shapely.prepare(shape)
    return np.ones(len(x), bool) if shape is None else shapely.contains_xy(shape, x, y)
