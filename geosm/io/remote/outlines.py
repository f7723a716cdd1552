"""Areas and footprints in degrees, on both sides of the antimeridian."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import shapely
import shapely.affinity
import shapely.geometry

_MOST_VERTICES = 200
_WORLD = shapely.box(-180, -90, 180, 90)


def footprint(geometry: Mapping[str, Any] | None) -> shapely.Geometry:
    """Where an item may have pixels."""
    if not geometry:
        return _WORLD
    shape = shapely.geometry.shape(geometry)
    # Drawn across the antimeridian without a cut, it would lie on the wrong side of the world.
    if any(part.bounds[2] - part.bounds[0] > 180 for part in shapely.get_parts(shape)):
        return shapely.box(-180, shape.bounds[1], 180, shape.bounds[3])
    return on_one_map(shapely.make_valid(shape))


def on_one_map(outline: shapely.Geometry) -> shapely.Geometry:
    """Cut at the antimeridian, with every longitude between -180 and 180."""
    west, _, east, _ = outline.bounds
    if west >= -180 and east <= 180:
        return outline
    turns = [shapely.affinity.translate(outline, degrees) for degrees in (-360, 0, 360)]
    return _polygons(shapely.union_all(turns) & _WORLD)


def search_outline(outline: shapely.Geometry) -> dict[str, Any]:
    """GeoJSON that covers the outline with few vertices, as servers limit a request's size."""
    west, south, east, north = outline.bounds
    shape, tolerance = outline, max(north - south, min(east - west, 10)) / 500
    while shapely.get_num_coordinates(shape) > _MOST_VERTICES:
        grown = shape.simplify(tolerance).buffer(3 * tolerance, quad_segs=1)
        shape, tolerance = grown.simplify(tolerance), 2 * tolerance
    shape = _polygons(on_one_map(shape) & _WORLD)
    parts = [shapely.geometry.polygon.orient(part) for part in shape.geoms]
    return (parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)).__geo_interface__


def _polygons(shape: shapely.Geometry) -> shapely.MultiPolygon:
    return shapely.MultiPolygon([part for part in shapely.get_parts(shape) if part.area])
