"""Images as Earth Engine documents them: computed on demand, on the grid that is asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyproj
import shapely
from affine import Affine


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


class Projection(NamedTuple):
    crs: str
    affine: Affine


class Grid(NamedTuple):
    crs: str
    affine: Affine
    shape: tuple[int, int]


NO_PROJECTION = Projection("EPSG:4326", Affine.identity())  # of mosaics and constants


@dataclass(frozen=True)
class Band:
    """`pixels(grid)` gives values, and a mask from 0 to 1."""

    name: str
    dtype: str
    projection: Projection
    pixels: Callable


@dataclass(frozen=True)
class Image:
    """`footprint` is in degrees, and None for everywhere."""

    bands: tuple[Band, ...]
    footprint: shapely.Geometry | None = None
    properties: dict = field(default_factory=dict)

    @property
    def names(self):
        return [band.name for band in self.bands]

    def with_bands(self, bands):
        return replace(self, bands=tuple(bands))


@cache
def transformer(source, target):
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


@lru_cache(maxsize=16)
def centres(grid, projection):
    """The rows and columns, in `projection`, of the centres of the grid's pixels."""
    rows, columns = np.ogrid[: grid.shape[0], : grid.shape[1]]
    x = grid.affine.c + grid.affine.a * (columns + 0.5)
    y = grid.affine.f + grid.affine.e * (rows + 0.5)
    if grid.crs != projection.crs:
        x, y = transformer(grid.crs, projection.crs).transform(*np.broadcast_arrays(x, y))
    to = projection.affine
    return (y - to.f) / to.e, (x - to.c) / to.a


def inside(footprint, grid):
    if footprint is None:
        return np.ones(grid.shape, bool)
    latitudes, longitudes = centres(grid, NO_PROJECTION)
    return shapely.intersects_xy(footprint, longitudes, latitudes)


def stored_band(name, values, projection):
    """Read by nearest neighbour. Masked pixels hold 0."""
    valid = np.pad(~np.ma.getmaskarray(values), 1).astype("f4")
    padded = np.pad(np.ma.filled(values, 0), 1).astype("f4")

    def pixels(grid):
        at = tuple(
            np.clip(np.floor(places) + 1, 0, size - 1).astype(int)
            for places, size in zip(centres(grid, projection), padded.shape, strict=True)
        )
        return padded[at], valid[at]

    return Band(name, values.dtype.name, projection, pixels)


def constant(value):
    def pixels(grid):
        return np.full(grid.shape, value, "f4"), np.ones(grid.shape, "f4")

    return Image((Band("constant", f"constant<{value}>", NO_PROJECTION, pixels),))


def _around(band, grid):
    """The band on its own pixels around the grid, and where the grid's centres lie in them."""
    rows, columns = centres(grid, band.projection)
    top, left = (int(np.floor(places.min())) - 1 for places in (rows, columns))
    shape = (int(rows.max() - top) + 3, int(columns.max() - left) + 3)
    own = Grid(band.projection.crs, band.projection.affine @ Affine.translation(left, top), shape)
    return *band.pixels(own), rows - top, columns - left


def reprojected(band, projection):
    """Computed in `projection`, and taken from there by nearest neighbour."""
    fixed = replace(band, projection=projection)

    def pixels(grid):
        values, mask, rows, columns = _around(fixed, grid)
        at = rows.astype(int), columns.astype(int)
        return values[at], mask[at]

    return replace(fixed, pixels=pixels)


def interpolated(band):
    """Bilinear. Masked neighbours have no weight, and leave the mask below 1."""

    def pixels(grid):
        values, mask, rows, columns = _around(band, grid)
        (top, down), (left, across) = (
            np.divmod(np.round(at - 0.5, 6), 1) for at in (rows, columns)
        )
        total, weight = np.zeros(grid.shape), np.zeros(grid.shape)
        for row, row_share in ((top, 1 - down), (top + 1, down)):
            for column, share in ((left, 1 - across), (left + 1, across)):
                at = row.astype(int), column.astype(int)
                total += row_share * share * mask[at] * values[at]
                weight += row_share * share * mask[at]
        return total / np.where(weight > 0, weight, 1), weight

    return replace(band, pixels=pixels)


def averaged(band, most_pixels):
    """The mean of the band's own pixels in each pixel asked for, weighted by their masks."""
    if band.projection == NO_PROJECTION:
        raise Refusal("Image.reduceResolution: The input does not have a valid default projection.")

    def pixels(grid):
        within = ~band.projection.affine @ grid.affine
        side, corner = round(within.a), np.array([within.c, within.f])
        nested = np.allclose([within.a, within.e, *corner], [side, side, *corner.round()], 0, 1e-4)
        assert nested and grid.crs == band.projection.crs, "only nested grids are simulated"
        if (need := (side + 1) ** 2) > most_pixels:
            raise Refusal(f"Too many input pixels per output pixel. Need {need}.")
        height, width = grid.shape
        fine = Grid(grid.crs, grid.affine @ Affine.scale(1 / side), (height * side, width * side))
        values, mask = band.pixels(fine)
        total, weight = (
            part.reshape(height, side, -1).sum(1).reshape(height, width, side).sum(2)
            for part in (np.where(mask > 0, values * mask, 0), mask)
        )
        return total / np.where(weight > 0, weight, 1), weight / side**2

    return replace(band, dtype="float64", pixels=pixels)


def mosaic(images):
    """The last image with an unmasked pixel wins."""
    for image in images:
        kinds = [[(band.name, band.dtype) for band in one.bands] for one in (images[0], image)]
        if kinds[0] != kinds[1]:
            raise Refusal(f"Expected a homogeneous image collection, but found {kinds}.")

    def merged(bands):
        def pixels(grid):
            values, mask = bands[0].pixels(grid)
            for band in bands[1:]:
                above, its_mask = band.pixels(grid)
                values, mask = np.where(its_mask > 0, above, values), np.maximum(mask, its_mask)
            return values, mask

        return replace(bands[0], projection=NO_PROJECTION, pixels=pixels)

    return Image(tuple(map(merged, zip(*(image.bands for image in images), strict=True))))
