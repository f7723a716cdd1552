"""The true size, shape and bearing of a grid's cells, whatever its CRS counts in."""

from __future__ import annotations

import math

import numpy as np
import pyproj
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError
from geosm.terrain.kernels import Lattice

_ELLIPSOID = pyproj.Geod(ellps="WGS84")
_NODE_METRES = 20_000  # interpolating over this distance errs by about a millionth
_MOST_SPANS = 256
_PROBE_METRES = 10
_TRUE_SCALE = 0.01
_TRUE_NORTH = math.cos(math.radians(5))


def lattice_of(grid: GeoBox) -> Lattice:
    """A projection's own lengths and north are kept where nearly true, as other tools keep them."""
    unit = grid.crs.proj.axis_info[0].unit_conversion_factor
    unit *= _ELLIPSOID.a if grid.crs.geographic else 1  # that factor gives radians
    width, height = abs(grid.affine.a) * unit, abs(grid.affine.e) * unit
    rows, columns = _spread(grid.height, height), _spread(grid.width, width)
    nodes = _measure(grid, rows, columns, _PROBE_METRES / height, _PROBE_METRES / width)
    stated = np.array([width, height, 0, 1, 0])[:, None, None]
    errors = np.abs(nodes - stated).max(axis=(1, 2))[:3] / (width, height, height)
    if grid.crs.geographic or errors.max() > _TRUE_SCALE:
        return Lattice(rows, columns, nodes, False)
    is_uniform = bool(nodes[3].min() >= _TRUE_NORTH)
    kept = slice(None if is_uniform else 3)
    nodes[kept] = stated[kept]
    return Lattice(rows, columns, nodes, is_uniform)


def _spread(cells: int, metres: float) -> np.ndarray:
    last = max(cells - 1, 1)
    spans = min(math.ceil(last * metres / _NODE_METRES), last, _MOST_SPANS)
    return np.arange(spans + 1) * last // spans


def _measure(
    grid: GeoBox, rows: np.ndarray, columns: np.ndarray, down: float, across: float
) -> np.ndarray:
    """From two short steps at each node, which go inwards since a grid may end at a pole."""
    column, row = np.meshgrid(columns + 0.5, rows + 0.5)
    dx, dy = (
        np.where(column < grid.width / 2, across, -across),
        np.where(row < grid.height / 2, down, -down),
    )
    x, y = grid.affine @ (np.stack([column, column + dx, column]), np.stack([row, row, row + dy]))
    lon, lat = grid.crs.transformer_to_crs(CRS("EPSG:4326"))(x, y)
    bearings, _, metres = _ELLIPSOID.inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])
    steps = np.stack([dx, dy])
    along_row, along_column = np.radians(bearings) + np.pi * (steps < 0)
    width, side = metres / np.abs(steps)
    corner = along_column - along_row
    # Rounding removes what the steps' own curvature adds, so that due north stays 0°.
    upright, skew, sine, cosine = np.round(
        [np.sin(corner), np.cos(corner), np.sin(along_row), np.cos(along_row)], 5
    )
    return _without_gaps(np.stack([width, side * upright, side * skew, sine, cosine]))


def _without_gaps(nodes: np.ndarray) -> np.ndarray:
    """Nodes off the globe, as in the corners of a world map, copy the nearest one on it."""
    missing = ~(np.isfinite(nodes).all(axis=0) & (nodes[0] > 0))
    if not missing.any():
        return nodes
    if missing.all():
        raise GridError("The DEM's coordinates are no place on Earth. Assign its true CRS.")
    from scipy.ndimage import distance_transform_edt

    rows, columns = distance_transform_edt(missing, return_distances=False, return_indices=True)
    return np.ascontiguousarray(nodes[:, rows, columns])
