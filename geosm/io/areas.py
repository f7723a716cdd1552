"""Areas of interest and zones: reading outlines, and finding the pixels inside them."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import rasterio.features
import shapely
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError, OptionError
from geosm.core.grid import Window, bounding_window

if TYPE_CHECKING:
    import geopandas

Area = Any  # a vector file, a GeoDataFrame, a geometry in degrees, or west, south, east, north

VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".kml", ".fgb", ".gml")
# rasterio edits the process's warning filters while it rasterises, which threads would garble.
_RASTERISING = threading.Lock()


def area_name(area: Area) -> str:
    return str(area) if isinstance(area, str | Path | Sequence) else "the area"


def read_polygons(area: Area) -> geopandas.GeoDataFrame:
    """The polygons of an area with their attributes, made valid."""
    import geopandas

    name = area_name(area)
    if isinstance(area, str | Path) and not _looks_like_numbers(area):
        frame = _read_vector_file(Path(area).expanduser())
    elif isinstance(area, geopandas.GeoDataFrame):
        frame = area
    elif isinstance(area, geopandas.GeoSeries):
        frame = geopandas.GeoDataFrame(geometry=area)
    else:
        outline = area if isinstance(area, shapely.Geometry) else _box(area)
        frame = geopandas.GeoDataFrame(geometry=[outline], crs="EPSG:4326")
    if frame.crs is None:
        raise GridError(f"{name} has no CRS. Set one; a shapefile keeps it in its .prj file.")
    shapes = frame.geometry.force_2d().make_valid().map(_polygons_of, na_action="ignore")
    frame = frame.set_geometry(geopandas.GeoSeries(shapes, crs=frame.crs))
    frame = frame[~(frame.geometry.isna() | frame.geometry.is_empty)]
    if frame.empty:
        raise InputError(f"{name} holds no polygons. Give an outline, not points or lines.")
    _, south, _, north = frame.total_bounds
    if frame.crs.is_geographic and max(abs(south), abs(north)) > 90:
        raise GridError(
            f"{name} is labelled as degrees but reaches latitude {north:g}. Set its true CRS."
        )
    return frame


def _looks_like_numbers(text: str | Path) -> bool:
    return bool(re.fullmatch(r"[-+\d.,;\s()\[\]]+", str(text))) and not Path(text).exists()


def _read_vector_file(path: Path) -> geopandas.GeoDataFrame:
    import geopandas

    if not path.exists():
        raise InputError(f"{path} is not found. Give a vector file, or west,south,east,north.")
    try:
        layers = geopandas.list_layers(path).dropna()
        outlines = layers[~layers["geometry_type"].str.contains("Point|Line")]["name"].tolist()
        if len(outlines) > 1:
            raise InputError(
                f"{path} has several polygon layers ({', '.join(outlines)}). "
                "Save the one that you mean as a file of its own."
            )
        frame = geopandas.read_file(path, layer=outlines[0] if outlines else None)
    except (RuntimeError, ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} cannot be read as a vector file ({error}).") from error
    if not isinstance(frame, geopandas.GeoDataFrame):
        raise InputError(f"{path} holds no geometry. Give a GeoJSON, GeoPackage or shapefile.")
    return frame


def _box(bounds: Area) -> shapely.Polygon:
    numbers = re.findall(r"[-+]?[\d.]+", bounds) if isinstance(bounds, str) else bounds
    try:
        west, south, east, north = map(float, numbers)
    except (TypeError, ValueError):
        west = south = east = north = np.nan
    if not (-180 <= west < east <= 360 and -90 <= south < north <= 90):
        raise OptionError(
            f"An area is a vector file or west,south,east,north in degrees, and was {bounds!r}."
        )
    return shapely.box(west, south, east, north)


def _polygons_of(shape: shapely.Geometry) -> shapely.Geometry:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"])


def projected(polygons: geopandas.GeoDataFrame, crs: CRS) -> np.ndarray:
    """The shapes in another CRS; long edges get more points, since they bend."""
    west, south, east, north = polygons.total_bounds
    shapes = polygons.geometry
    if CRS(polygons.crs) != crs:
        shapes = shapes.segmentize(max(east - west, north - south) / 100).to_crs(crs.wkt)
    return shapes.to_numpy()


def outline_in(polygons: geopandas.GeoDataFrame, crs: CRS) -> shapely.Geometry:
    """All polygons as one; empty if they lie where the CRS does not reach."""
    shapes = projected(polygons, crs)
    reached = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    return shapely.union_all(shapely.make_valid(shapes[reached]))


def window_around(shape: shapely.Geometry, grid: GeoBox) -> Window:
    west, south, east, north = shape.bounds
    return bounding_window(grid, np.array([west, east]), np.array([south, north]))


def pixels_inside(shape: shapely.Geometry, grid: GeoBox, touched: bool = False) -> np.ndarray:
    """The pixels whose centres lie in `shape`, or with `touched` all that it reaches."""
    margin = abs(grid.affine.a) + abs(grid.affine.e)
    near = shapely.clip_by_rect(shape, *grid.boundingbox.buffered(margin))
    if near.is_empty:
        return np.zeros(grid.shape.yx, bool)
    with _RASTERISING:
        burnt = rasterio.features.rasterize(
            [near], grid.shape.yx, transform=grid.affine, all_touched=touched, dtype="uint8"
        )
    return burnt.view(bool)
