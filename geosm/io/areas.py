"""Areas of interest and zones: reading outlines, and finding the pixels inside them."""

from __future__ import annotations

import re
import threading
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import rasterio.features
import shapely
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError, OptionError
from geosm.core.grid import Window, bounding_window, longitudes_near

if TYPE_CHECKING:
    import geopandas

Area = Any  # a vector file, a GeoDataFrame, a geometry in degrees, or west, south, east, north

VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".kml", ".kmz", ".fgb", ".gml")
_PROJECTION_REACH = 30  # degrees from the data; a UTM zone folds the far side of the world over
# rasterio edits the process's warning filters while it rasterises, which threads would garble.
_RASTERISING = threading.Lock()


def area_name(area: Area, otherwise: str = "the area") -> str:
    return str(area) if isinstance(area, str | Path | Sequence) else otherwise


def read_polygons(area: Area, role: str = "the area") -> geopandas.GeoDataFrame:
    """The polygons of an area with their attributes, made valid, and indexed by their row."""
    import geopandas

    name = area_name(area, role)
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
    frame = frame.reset_index(drop=True)
    if frame.crs.is_geographic:
        frame = frame.set_geometry(unwrapped(frame.geometry))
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


def unwrapped(shapes: geopandas.GeoSeries) -> geopandas.GeoSeries:
    """Shapes in degrees; if they keep near 180° on both sides, with longitudes that run past it."""
    longitudes = shapely.get_coordinates(shapes.to_numpy())[:, 0]
    near_it = (np.abs(np.abs(longitudes) - 180) < _PROJECTION_REACH).all()
    inside = (np.abs(longitudes) < 180).any()  # and not the box of the whole world
    if near_it and inside and (longitudes.min() < 0 < longitudes.max() or longitudes.min() < -180):
        return shapes.transform(lambda at: at + [360, 0] * (at[:, :1] < 0))
    return shapes


def utm_zone(west: float, south: float, east: float, north: float) -> CRS:
    """That of the centre of a box in degrees, which may run past 180°."""
    zone = int(((west + east) / 2 + 180) % 360 // 6) + 1
    return CRS(f"EPSG:{(32600 if south + north >= 0 else 32700) + zone}")


def _looks_like_numbers(text: str | Path) -> bool:
    return bool(re.fullmatch(r"[-+\d.,;\s()\[\]]+", str(text))) and not Path(text).exists()


def _read_vector_file(path: Path) -> geopandas.GeoDataFrame:
    import geopandas

    if not path.exists():
        raise InputError(f"{path} is not found. Check the path of the vector file.")
    try:
        layers = geopandas.list_layers(inner := _inside_archive(path)).dropna()
        outlines = layers[~layers["geometry_type"].str.contains("Point|Line")]["name"].tolist()
        if len(outlines) > 1:
            raise InputError(
                f"{path} has several polygon layers ({', '.join(outlines)}). "
                "Save the one that you mean as a file of its own."
            )
        frame = geopandas.read_file(inner, layer=outlines[0] if outlines else None)
    except (RuntimeError, ValueError, zipfile.BadZipFile, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} cannot be read as a vector file ({error}).") from error
    if not isinstance(frame, geopandas.GeoDataFrame):
        raise InputError(f"{path} holds no geometry. Give a GeoJSON, GeoPackage or shapefile.")
    return frame


def _inside_archive(path: Path) -> str:
    """GDAL finds a vector file only at the top of a zip, and none in a KMZ."""
    if path.suffix.lower() not in (".zip", ".kmz"):
        return str(path)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    found = [name for name in names if name.lower().endswith(VECTOR_SUFFIXES)]
    if len(found) != 1:
        raise InputError(f"{path} must hold one vector file, and has {len(found)}. Unpack it.")
    return f"/vsizip/{{{path}}}/{found[0]}"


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


def projected(polygons: geopandas.GeoDataFrame, grid: GeoBox) -> np.ndarray:
    """The shapes in the grid's CRS; empty where that does not reach."""
    shapes = polygons.geometry
    if CRS(polygons.crs) != grid.crs:
        west, south, east, north = polygons.total_bounds
        if polygons.crs.is_geographic and east - west > _PROJECTION_REACH:
            ((lon, lat),) = grid.extent.centroid.to_crs("EPSG:4326").coords
            shapes = shapes.intersection(shapely.Point(lon, lat).buffer(_PROJECTION_REACH))
        # Long edges get more points, since they bend.
        shapes = shapes.segmentize(max(east - west, north - south) / 100).to_crs(grid.crs.wkt)
    found = np.where(np.isfinite(shapes.bounds).all(axis=1), shapes.to_numpy(), shapely.Polygon())
    if grid.crs.geographic:
        return shapely.transform(found, lambda at: np.c_[longitudes_near(at[:, 0], grid), at[:, 1]])
    return found


def outline_in(polygons: geopandas.GeoDataFrame, grid: GeoBox) -> shapely.Geometry:
    return shapely.union_all(shapely.make_valid(projected(polygons, grid)))


def window_around(shape: shapely.Geometry, grid: GeoBox) -> Window:
    west, south, east, north = shape.bounds
    return bounding_window(grid, np.array([west, east]), np.array([south, north]))


def reaches(shape: shapely.Geometry | None, grid: GeoBox) -> bool:
    """No shape stands for everywhere."""
    return shape is None or not shapely.clip_by_rect(shape, *grid.boundingbox).is_empty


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
