"""Choosing the grid that a set of sources is read onto."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import shapely
import xarray as xr
from affine import Affine
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core import grid as grids
from geosm.core.errors import GridError, OptionError
from geosm.io.areas import Area, area_name, outline_in, pixels_inside, read_polygons, window_around
from geosm.io.headers import bands_in
from geosm.io.paths import find_rasters
from geosm.io.resampling import samples_per_pixel
from geosm.io.sources import Source

Like: TypeAlias = xr.Dataset | xr.DataArray | GeoBox | str | Path

LONGEST_SIDE = 250_000  # pixels: 2,500 km at 10 m


class Target(NamedTuple):
    """Where to read: `factor`² of `pixels` make a cell."""

    pixels: GeoBox
    factor: int
    area: shapely.Geometry | None
    missed: set[GeoBox]

    def reaches(self, source: Source) -> bool:
        return source.grid not in self.missed


def choose_target(
    sources: Sequence[Source],
    aoi: Area = None,
    resolution: float | str | None = None,
    like: Like | None = None,
    finest: bool = False,
) -> Target:
    """The sources' commonest pixels, or with `finest` the commonest of their smallest."""
    metres = grids.metres_from(resolution)
    if like is not None and metres is not None:
        raise OptionError("Give either like or resolution: like already fixes the cell size.")
    polygons = None if aoi is None else read_polygons(aoi)
    template = None if like is None else grid_like(like)
    uses = Counter(source.grid for source in sources)
    everywhere = list(uses)
    if polygons is not None:
        outlines = {
            crs: outline_in(polygons, grid) for crs, grid in {g.crs: g for g in uses}.items()
        }
        uses = Counter({g: n for g, n in uses.items() if outlines[g.crs].intersects(g.extent.geom)})
        if not uses:
            west, south, east, north = polygons.to_crs("EPSG:4326").total_bounds
            where = f"{area_name(aoi)} ({grids.degrees_text(west, south, east, north)})"
            raise _apart(where, everywhere, sources[0])

    if template is not None:
        uses = Counter({g: n for g, n in uses.items() if _meet(g, template)})
        if not uses:
            raise _apart(
                f"The grid to match ({grids.bounds_in_degrees(template)})", everywhere, sources[0]
            )
        cells, side = template, grids.pixel_side(_commonest(uses, finest))
        factor = samples_per_pixel(grids.pixel_side(cells), side)
        pixels = grids.refined(cells, factor)
    else:
        pixels, factor = _own_pixels(_commonest(uses, finest), metres)
        window = grids.hull([grids.footprint(grid, pixels) for grid in uses])
        if polygons is not None:
            around = window_around(outline_in(polygons, pixels), pixels)
            window = grids.overlap(window, around) or around
        pixels = grids.cropped(pixels, window)
    if max(pixels.shape) > LONGEST_SIDE:
        raise GridError(
            f"The files span {pixels.width:,} × {pixels.height:,} pixels, and the limit is "
            f"{LONGEST_SIDE:,} a side. They may show different places: give an aoi (--aoi)."
        )
    area = None if polygons is None else outline_in(polygons, pixels)
    if area is not None and math.prod(pixels.shape) < 1e6 and not pixels_inside(area, pixels).any():
        raise GridError(f"{area_name(aoi)} holds no pixel's centre. Give a larger area.")
    return Target(pixels, factor, area, set(everywhere) - set(uses))


def grid_like(like: Like) -> GeoBox:
    if not isinstance(like, str | Path):
        return grids.north_up(grids.grid_of(like, "like"))
    if not (bands := bands_in(find_rasters(like)[0])):
        raise GridError(f"{like} has no map whose grid could be used.")
    return grids.north_up(bands[0].source.grid)


def _meet(first: GeoBox, second: GeoBox) -> bool:
    return grids.overlap(grids.footprint(first, second), grids.whole(second)) is not None


def by_lattice(every: Iterable[GeoBox]) -> dict[GeoBox, list[GeoBox]]:
    """Grids whose pixels coincide, under the first of them."""
    found: dict[GeoBox, list[GeoBox]] = {}
    for grid in every:
        known = (other for other in list(found)[:16] if grids.placement(grid, other))
        found.setdefault(next(known, grid), []).append(grid)
    return found


def _commonest(uses: Counter[GeoBox], finest: bool) -> GeoBox:
    """A grid whose pixels most files share, so that the fewest are resampled."""
    lattices = {first: sum(uses[g] for g in alike) for first, alike in by_lattice(uses).items()}
    if finest:
        sides = {lattice: grids.pixel_side(lattice) for lattice in lattices}
        least = min(sides.values())
        lattices = {g: n for g, n in lattices.items() if samples_per_pixel(sides[g], least) == 1}
    kinds: Counter[tuple[CRS, float]] = Counter()
    for lattice, count in lattices.items():
        kinds[lattice.crs, lattice.affine.a] += count
    best = max(lattices, key=lambda grid: (kinds[grid.crs, grid.affine.a], lattices[grid]))
    return grids.north_up(best)


def _own_pixels(source: GeoBox, metres: float | None) -> tuple[GeoBox, int]:
    """Any stretch of the pixel lattice to read onto, and the pixels to a cell's side."""
    if metres is None:
        return source, 1
    height, width = grids.pixel_metres(source)
    factor = samples_per_pixel(metres, math.sqrt(height * width))
    if width == source.affine.a:  # the CRS counts true metres
        crs, corner = source.crs, source.affine @ (0, 0)
    else:
        crs = CRS.utm(source.extent.centroid.to_crs("EPSG:4326"))
        corner = np.round(np.array(source.extent.centroid.to_crs(crs).coords[0]) / metres) * metres
    step = metres / factor
    return GeoBox((1, 1), Affine(step, 0, corner[0], 0, -step, corner[1]), crs), factor


def _apart(what: str, data: list[GeoBox], example: Source) -> GridError:
    return GridError(
        f"{what} lies outside the data: {example.name} covers "
        + grids.bounds_in_degrees(example.grid)
        + (", and no other file reaches it either" if len(data) > 1 else "")
        + ". Check its CRS, and that longitude comes before latitude."
    )
