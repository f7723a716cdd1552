"""Footprints as a lazy map, by inverse-distance weighting in true metres."""

from __future__ import annotations

from dataclasses import dataclass

import dask.array as da
import numpy as np
import shapely
from dask.base import tokenize
from dask.task_spec import DataNode, Task, TaskRef
from odc.geo.geobox import GeoBox
from pyproj import Transformer
from scipy.spatial import KDTree

from geosm.core import grid as grids
from geosm.core.blocks import Block, Output, lazy_arrays
from geosm.core.errors import warn
from geosm.core.grid import Window
from geosm.core.windows import Tiling, plan_windows
from geosm.io.areas import pixels_inside
from geosm.io.gedi import kernels
from geosm.io.gedi.region import DEGREES, lonlat_of
from geosm.io.gedi.shots import Footprints

NEIGHBOURS = 12
SOFTENING = 25.0  # m, a footprint's width: a shot on a cell's centre does not silence the others
_OUTPUTS = {"canopy_height": Output(), "footprint_distance": Output()}
_PATCH = 32  # samples a side that share one search of the tree
_NODE_SPACING = 500  # m between exactly projected samples; those between are within centimetres
_SAMPLE_SPACING, _MOST_SAMPLES = 100, 15  # m, and samples to the side of a coarse cell
_FAR, _FAR_SHARE = 3000, 0.2
_TO_GEOCENTRIC = Transformer.from_crs(DEGREES, "EPSG:4978", always_xy=True)


@dataclass(frozen=True)
class Surface:
    """All that a task needs."""

    tree: KDTree
    heights: np.ndarray
    grid: GeoBox
    area: shapely.Geometry | None
    factor: int  # odd, so that one of a cell's samples lies on its centre
    step: int  # samples between nodes

    def read(self, window: Window) -> Block:
        inside = self.inside(grids.cropped(self.grid, window))
        height, distance = np.empty((2, *inside.shape), np.float32)
        factor, middle = self.factor, self.factor // 2
        for top in range(0, len(inside), _PATCH):
            rows = slice(top, min(top + _PATCH, len(inside)))
            strip = slice(window[0].start + top, window[0].start + rows.stop), window[1]
            wanted = inside[rows].repeat(factor, 0).repeat(factor, 1)
            samples = self._sample(grids.scaled(strip, factor), wanted)
            height[rows] = sum(
                samples[0, down::factor, across::factor]
                for down, across in np.ndindex(factor, factor)
            ) / np.float32(factor**2)
            distance[rows] = samples[1, middle::factor, middle::factor]
        height[~inside] = distance[~inside] = np.nan
        return dict(zip(_OUTPUTS, (height, distance), strict=True))

    def inside(self, grid: GeoBox) -> np.ndarray:
        return np.ones(grid.shape.yx, bool) if self.area is None else pixels_inside(self.area, grid)

    def _sample(self, window: Window, wanted: np.ndarray) -> np.ndarray:
        # Nodes are counted from the grid's corner, so no value depends on the window.
        rows, columns = (np.arange(span.start, span.stop) for span in window)
        down, across = (
            np.arange(at[0] // self.step, at[-1] // self.step + 2) * self.step
            for at in (rows, columns)
        )
        nodes = geocentric(
            *lonlat_of(self.grid, (down + 0.5) / self.factor, (across + 0.5) / self.factor)
        )
        out = np.full((2, *wanted.shape), np.nan, np.float32)
        k = min(NEIGHBOURS, self.tree.n)
        for top in range(0, len(rows), _PATCH):
            strip = slice(top, top + _PATCH)
            cells = kernels.between_nodes(
                nodes, self.step, rows[strip] - down[0], columns - across[0]
            )
            lefts = np.unique(np.flatnonzero(wanted[strip].any(axis=0)) // _PATCH) * _PATCH
            balls = kernels.balls_around(cells, lefts, _PATCH)
            kth = self.tree.query(balls[:, :3], [k])[0][:, 0]
            for left, ball, distance in zip(lefts, balls, kth, strict=True):
                reach = kernels.search_radius(distance, ball[3])
                near = np.sort(self.tree.query_ball_point(ball[:3], reach))
                shots = np.empty((4, len(near)))
                shots[:3], shots[3] = self.tree.data[near].T, self.heights[near]
                patch = slice(left, left + _PATCH)
                kernels.weigh_nearest(cells[:, :, patch], shots, k, SOFTENING, out[:, strip, patch])
        return out


def geocentric(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Straight lines between these are ground distances, to 1 m in 100 km."""
    return np.array(_TO_GEOCENTRIC.transform(lon, lat, np.zeros_like(lon)))


def grid_footprints(
    footprints: Footprints, grid: GeoBox, area: shapely.Geometry | None
) -> dict[str, da.Array]:
    side = grids.pixel_side(grid)
    factor = min(2 * int(side / _SAMPLE_SPACING / 2) + 1, _MOST_SAMPLES)
    tree = KDTree(geocentric(footprints.lon, footprints.lat).T, balanced_tree=False)
    step = max(1, int(_NODE_SPACING * factor / side))
    surface = Surface(tree, footprints.height, grid, area, factor, step)
    _warn_of_gaps(surface)
    token = tokenize(tuple(footprints), tuple(grid.affine), grid.shape.yx, grid.crs.wkt, area)
    shared = f"footprints-{token}"

    def tasks_for(key: tuple, window: Window) -> list[Task]:
        if area is not None and not area.intersects(grids.cropped(grid, window).extent.geom):
            return []
        return [Task(key, Surface.read, TaskRef(shared), window)]

    windows = plan_windows(grid.shape.yx, Tiling(256, 256), 16 * factor**2)
    node = {shared: DataNode(shared, surface)}
    return lazy_arrays(f"gridded-{token}", _OUTPUTS, windows, tasks_for, node)


def _warn_of_gaps(surface: Surface) -> None:
    coarse = grids.coarsened(surface.grid, -(-max(surface.grid.shape) // 128))
    lon, lat = lonlat_of(coarse, np.arange(coarse.height) + 0.5, np.arange(coarse.width) + 0.5)
    inside = surface.inside(coarse)
    distances, _ = surface.tree.query(geocentric(lon[inside], lat[inside]).T)
    if (far := distances > _FAR).sum() > _FAR_SHARE * far.size:
        warn(
            f"{far.mean():.0%} of the area is over {_FAR / 1000:g} km from any GEDI footprint, and "
            f"some {distances.max() / 1000:.0f} km, so its canopy height is a guess. Add more "
            "orbits, or mask by footprint_distance."
        )
