"""Grids as `GeoBox` values, and the windows that are cut from them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Hashable

import numpy as np
import odc.geo.xr
import pyproj
import rioxarray  # noqa: F401  (gives every cube its .rio accessor)
import xarray as xr
from affine import Affine
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, OptionError

Window = tuple[slice, slice]

_SAME_POSITION = 1e-3  # of a pixel


def grid_from_axes(cube: xr.Dataset | xr.DataArray, crs: CRS | None, name: str) -> GeoBox:
    """The grid whose pixel centres are the x and y coordinates."""
    if not {"x", "y"} <= set(cube.coords) or cube["x"].ndim != 1:
        raise GridError(
            f"{name} needs x and y coordinates, and has dimensions {tuple(cube.dims)}. "
            "Rename its map axes to x and y."
        )
    if crs is None:
        raise GridError(
            f"{name} has no CRS, so its place on the ground is unknown. "
            "Give a file's with crs (--crs EPSG:32631), and a cube's with .rio.write_crs."
        )
    if not cube["x"].size or not cube["y"].size:
        raise GridError(f"{name} has no pixels. Note that y runs from north to south.")
    x, y = (cube[axis].to_numpy() for axis in "xy")
    stated = _stated_transform(cube)
    if stated is None:
        if x.size == 1 or y.size == 1:
            raise GridError(f"{name} is one pixel wide, of unknown size. Use .rio.write_transform.")
        stated = Affine.identity()
    step_x = _spacing(x, name) if x.size > 1 else stated.a
    step_y = _spacing(y, name) if y.size > 1 else stated.e
    left, top = float(x[0]) - step_x / 2, float(y[0]) - step_y / 2
    grid = GeoBox((y.size, x.size), Affine(step_x, 0, left, 0, step_y, top), crs)
    # Coordinates round the transform that they came from, so that one is kept while it fits.
    exact = GeoBox(grid.shape, stated, crs)
    return on_earth(exact if same_grid(grid, exact) else grid, name)


def on_earth(grid: GeoBox, name: str) -> GeoBox:
    """The grid, unless its CRS cannot be its true one."""
    latitude = (grid.affine @ (grid.width / 2, grid.height / 2))[1]
    if not (grid.crs.projected or (grid.crs.geographic and abs(latitude) <= 90)):
        raise GridError(
            f"{name} has a CRS ({grid.crs.proj.name}) in which its coordinates are no place on "
            "Earth. Assign its true CRS."
        )
    return grid


def longitudes_near(longitudes: np.ndarray, grid: GeoBox) -> np.ndarray:
    """Counted as a grid in degrees counts them, if that runs past 180°."""
    west, _, east, _ = grid.boundingbox
    if west >= -180 and east <= 180:
        return longitudes
    return longitudes - 360 * np.round((longitudes - (west + east) / 2) / 360)


def _stated_transform(cube: xr.Dataset | xr.DataArray) -> Affine | None:
    holders = cube.variables if isinstance(cube, xr.Dataset) else cube.coords
    for holder in holders.values():
        if len(numbers := str(holder.attrs.get("GeoTransform", "")).split()) == 6:
            transform = Affine.from_gdal(*map(float, numbers))
            return None if transform.is_degenerate else transform
    return None


def _spacing(centres: np.ndarray, name: str) -> float:
    step = (float(centres[-1]) - float(centres[0])) / (centres.size - 1)
    rounding = 2 * float(np.spacing(np.abs(centres).max()))
    if step == 0 or np.abs(np.diff(centres) - step).max() > 0.01 * abs(step) + rounding:
        raise GridError(f"{name} has unevenly spaced coordinates. Resample it to a regular grid.")
    return step


def grid_of(cube: xr.Dataset | xr.DataArray | GeoBox, name: str = "The cube") -> GeoBox:
    if isinstance(cube, GeoBox):
        return cube
    if not isinstance(cube, xr.Dataset | xr.DataArray):
        raise GridError(f"{name} must be an xarray Dataset, and is a {type(cube).__name__}.")
    crs = cube.rio.crs
    return grid_from_axes(cube, CRS(crs.to_wkt()) if crs else None, name)


def coords_of(grid: GeoBox, like: object = None) -> dict[Hashable, xr.DataArray]:
    """A cube on the same grid lends its own numbers, or arithmetic between them drops pixels."""
    with warnings.catch_warnings():  # CF cannot hold all of the Swiss CRS, but the WKT does
        warnings.filterwarnings("ignore", ".*lost in conversion to CF")
        coords = odc.geo.xr.xr_coords(grid, dims=("y", "x"))
    coords["spatial_ref"].attrs["GeoTransform"] = " ".join(map(str, grid.affine.to_gdal()))
    if isinstance(like, xr.Dataset | xr.DataArray) and same_grid(north_up(grid_of(like)), grid):
        coords["x"] = coords["x"].copy(data=np.sort(like["x"].to_numpy()))
        coords["y"] = coords["y"].copy(data=np.sort(like["y"].to_numpy())[::-1])
    return coords


def north_up(grid: GeoBox) -> GeoBox:
    if grid.affine.b or grid.affine.d:
        side = math.sqrt(abs(grid.affine.determinant))
        return GeoBox.from_bbox(grid.extent.boundingbox, resolution=side)
    grid = grid.flipy() if grid.affine.e > 0 else grid
    return grid.flipx() if grid.affine.a < 0 else grid


def pixel_metres(grid: GeoBox) -> tuple[float, float]:
    """Height and width on the ground of the central pixel, whatever the CRS counts in."""
    row, column = grid.height / 2, grid.width / 2
    corners = [grid.affine @ at for at in ((column, row), (column, row + 1), (column + 1, row))]
    lon, lat = grid.crs.transformer_to_crs(CRS("EPSG:4326"))(*np.transpose(corners))
    _, _, metres = pyproj.Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])
    # A projection's own metres are kept where they are true, so 30 m stays 30 m.
    stated = (abs(grid.affine.e), abs(grid.affine.a))
    if np.allclose(metres, stated, rtol=0.03):
        return stated
    return float(metres[0]), float(metres[1])


def pixel_side(grid: GeoBox) -> float:
    """The side in metres of a square with the pixel's area."""
    return math.sqrt(math.prod(pixel_metres(grid)))


def bounds_in_degrees(grid: GeoBox) -> str:
    return degrees_text(*grid.extent.to_crs("EPSG:4326").boundingbox)


def degrees_text(west: float, south: float, east: float, north: float) -> str:
    return f"longitude {west:.4f} to {east:.4f}, latitude {south:.4f} to {north:.4f}"


def metres_from(resolution: float | str | None) -> float | None:
    """A `resolution` argument as metres, or None for the source's own."""
    text = str(resolution).strip().lower()
    if text in ("none", "native"):
        return None
    try:
        metres = float(text.removesuffix("m"))
    except ValueError:
        metres = math.nan
    if not 1 <= metres <= 100_000:
        raise OptionError(
            f"resolution must be 1 to 100,000 metres or 'native', and was {resolution!r}."
        )
    return metres


def crs_from(crs: object) -> CRS | None:
    """A `crs` argument: "EPSG:32632", 32632, WKT or a CRS."""
    try:
        return None if crs is None else CRS(pyproj.CRS(crs))
    except pyproj.exceptions.CRSError as error:
        raise OptionError(f"crs {crs!r} is not known. Write it as EPSG:32632.") from error


def coarsened(grid: GeoBox, factor: int) -> GeoBox:
    """Cells of `factor` × `factor` pixels from the top left; the last ones may be part-filled."""
    shape = (-(-grid.height // factor), -(-grid.width // factor))
    return GeoBox(shape, grid.affine @ Affine.scale(factor), grid.crs)


def refined(grid: GeoBox, factor: int) -> GeoBox:
    shape = (grid.height * factor, grid.width * factor)
    return GeoBox(shape, grid.affine @ Affine.scale(1 / factor), grid.crs)


def cropped(grid: GeoBox, window: Window) -> GeoBox:
    """The grid of a window, which may reach beyond `grid`."""
    shift = Affine.translation(window[1].start, window[0].start)
    return GeoBox(shape_of(window), grid.affine @ shift, grid.crs)


def placement(inner: GeoBox, outer: GeoBox) -> Window | None:
    """Where `inner` lies in `outer`, or None unless their pixels coincide."""
    if inner.crs != outer.crs:
        return None
    to_outer = ~outer.affine @ inner.affine
    left, top = round(to_outer.c), round(to_outer.f)
    for column, row in ((0, 0), (inner.width, 0), (0, inner.height)):
        if math.dist(to_outer @ (column, row), (left + column, top + row)) > _SAME_POSITION:
            return None
    return slice(top, top + inner.height), slice(left, left + inner.width)


def same_grid(first: GeoBox, second: GeoBox) -> bool:
    """Equal but for rounding."""
    return placement(first, second) == whole(second)


def footprint(inner: GeoBox, outer: GeoBox) -> Window:
    """The window of `outer` that holds all of `inner`; it may reach beyond `outer`."""
    if (exact := placement(inner, outer)) is not None:
        return exact
    along = np.linspace(0, 1, 21)
    x, y = inner.affine @ np.meshgrid(along * inner.width, along * inner.height)
    if inner.crs != outer.crs:
        x, y = inner.crs.transformer_to_crs(outer.crs)(x, y)
    on_map = np.isfinite(x) & np.isfinite(y)
    if not on_map.any():
        return slice(0, 0), slice(0, 0)
    x, y = x[on_map], y[on_map]
    return bounding_window(outer, longitudes_near(x, outer) if outer.crs.geographic else x, y)


def bounding_window(grid: GeoBox, x: np.ndarray, y: np.ndarray) -> Window:
    columns, rows = ~grid.affine @ (x, y)
    down, across = (
        slice(math.floor(at.min() + _SAME_POSITION), math.ceil(at.max() - _SAME_POSITION))
        for at in (rows, columns)
    )
    return down, across


def whole(shape: tuple[int, ...] | GeoBox) -> Window:
    height, width = shape.shape if isinstance(shape, GeoBox) else shape
    return slice(0, height), slice(0, width)


def shape_of(window: Window) -> tuple[int, int]:
    return window[0].stop - window[0].start, window[1].stop - window[1].start


def overlap(first: Window, second: Window) -> Window | None:
    top, bottom = max(first[0].start, second[0].start), min(first[0].stop, second[0].stop)
    left, right = max(first[1].start, second[1].start), min(first[1].stop, second[1].stop)
    return (slice(top, bottom), slice(left, right)) if top < bottom and left < right else None


def hull(windows: list[Window]) -> Window:
    rows, columns = (
        slice(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*windows, strict=True)
    )
    return rows, columns


def relative(window: Window, origin: Window) -> Window:
    """`window` counted from the top left of `origin`."""
    top, left = origin[0].start, origin[1].start
    rows, columns = window
    return slice(rows.start - top, rows.stop - top), slice(
        columns.start - left, columns.stop - left
    )


def scaled(window: Window, factor: int) -> Window:
    rows, columns = (slice(span.start * factor, span.stop * factor) for span in window)
    return rows, columns


def padded(window: Window, margin: int) -> Window:
    rows, columns = (slice(span.start - margin, span.stop + margin) for span in window)
    return rows, columns
