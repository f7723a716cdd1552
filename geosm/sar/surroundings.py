"""What is known of the ground beside the radar: water, slope, land cover and frost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import xarray as xr
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.errors import InputError, warn
from geosm.core.grid import Window, cropped, padded
from geosm.core.periods import span_of
from geosm.io.layers import PolygonMap, Raster, StaticMap, open_mask, open_static
from geosm.io.weather import temperature_at
from geosm.sar.settings import Thresholds
from geosm.terrain.gradient import slope_and_aspect
from geosm.terrain.ground import lattice_of
from geosm.terrain.kernels import Lattice


@dataclass(frozen=True)
class Frost:
    """Whether each weather site was frozen at each pass, and where the sites are."""

    frozen: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, weather: xr.Dataset, times: np.ndarray, grid: GeoBox, below: float) -> Frost:
        temperatures = temperature_at(weather, times)
        unknown = int(np.isnan(temperatures).all(axis=1).sum())
        if unknown == len(times):
            raise InputError(
                f"The weather ({span_of(weather['time'].to_numpy())}) has no temperature for any "
                f"pass ({span_of(times)}). Give a series for the same period."
            )
        if unknown:
            warn(f"{unknown} of {len(times)} passes have no temperature and count as unfrozen.")
        to_grid = CRS("EPSG:4326").transformer_to_crs(grid.crs)
        positions = to_grid(weather["lon"].to_numpy(), weather["lat"].to_numpy())
        return cls(temperatures < below, np.column_stack(positions))

    def nearest_sites(self, grid: GeoBox) -> np.ndarray:
        if len(self.positions) == 1:
            return np.zeros(grid.shape.yx, np.int32)
        from scipy.spatial import KDTree

        centres = grid.affine @ np.meshgrid(
            np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5
        )
        return KDTree(self.positions).query(np.stack(centres, axis=-1))[1].astype(np.int32)


@dataclass(frozen=True)
class Surroundings:
    grid: GeoBox
    water: StaticMap | PolygonMap | None
    elevation: StaticMap | None
    cover: StaticMap | None
    frost: Frost | None
    steep_above: float
    lattice: Lattice | None

    @classmethod
    def of(
        cls,
        grid: GeoBox,
        times: np.ndarray,
        limits: Thresholds,
        water: Raster,
        dem: Raster,
        land_cover: Raster,
        weather: xr.Dataset | None,
    ) -> Surroundings:
        frost = None
        if weather is not None and "temperature" in weather:
            frost = Frost.of(weather, times, grid, limits.frozen_below)
        classes = tuple(limits.cover_classes)
        return cls(
            grid,
            None if water is None else open_mask(water, grid, "water"),
            None if dem is None else open_static(dem, grid, "elevation"),
            None if land_cover is None else open_static(land_cover, grid, "land_cover", classes),
            frost,
            limits.steep_above,
            None if dem is None else lattice_of(grid),
        )

    def read(self, window: Window) -> dict[str, np.ndarray]:
        """Those of `is_water`, `is_steep`, `is_covered` and `site` that are known."""
        maps = {}
        if self.water:
            maps["is_water"] = self.water.read(window) >= 0.5
        if self.cover:
            maps["is_covered"] = self.cover.read(window) >= 0.5
        if self.elevation and self.lattice:
            heights = self.elevation.read(padded(window, 1))
            slope, _ = slope_and_aspect(heights, self.lattice, window)
            maps["is_steep"] = slope > self.steep_above
        if self.frost:
            maps["site"] = self.frost.nearest_sites(cropped(self.grid, window))
        return maps
