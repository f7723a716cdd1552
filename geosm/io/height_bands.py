"""Choosing the tiles of one map of heights among files, and settling their units."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from geosm.core.errors import InputError, OptionError, UnitsError, warn
from geosm.core.grid import pixel_side, placement
from geosm.core.lengths import implied_metres, metres_per
from geosm.io.catalog import Catalog
from geosm.io.encoding import CANOPY, ELEVATION, Encoding
from geosm.io.naming import squeezed
from geosm.io.remote.source import CachedSource
from geosm.io.samples import Samples
from geosm.io.scenes import Files, Scene, band_names
from geosm.io.sources import OneOpenSource

_BY_FOLDER, _UNNAMED = 10, 20  # ranks, after those of the catalog's patterns
_SAME_GROUND = 0.5  # of the smaller tile; neighbours overlap by less
_SAME_SIZE = 0.05
_MOST_FOOTPRINT_COVER = 0.5
_OTHER_MAP = re.compile(
    r"(?<![a-z])(nd[vwm]i|evi|savi|land.?(use|cover)|lulc|worldcover|soil|ortho|flow.?acc[a-z]*"
    r"|[a-z]*dem|d[st]m|srtm[a-z]*)(?![a-z])|\d{6}.*_(b[01]\d|b8a|scl)(?![a-z\d])",
    re.IGNORECASE,
)
_UNIT_AT_END = re.compile(r"(?<=[a-z\d][-_ .])(ft|feet|[cd]m)$", re.IGNORECASE)
_PADDING, _CLIFF = (0, -99), 50  # m


def height_tiles(files: Files, catalog: Catalog, band: str | int | None) -> list[Scene]:
    """The best-named kind of map, with any unnamed tiles that continue it."""
    (variable,) = catalog.fallback.bands
    found = [
        replace(scene, variable=variable)
        for scenes in files.values()
        if scenes and (scene := _band_of(scenes, catalog, band, alone=len(files) == 1))
    ]
    if not found:
        path = max(files, key=lambda path: len(files[path]))
        raise InputError(
            f"No {catalog.title} is found in {path}: it has {band_names(files[path])}. Name the "
            "file itself, and its band with band (--band), by name or number."
        )
    best = min(scene.rank for scene in found)
    tiles = [scene for scene in found if scene.rank == best]
    lattice = tiles[0].band.source.grid
    unsure = (s for s in found if s.rank > max(best, _BY_FOLDER - 1) and _is_placed(s))
    tiles += [scene for scene in unsure if placement(scene.band.source.grid, lattice)]
    return _one_per_ground(tiles, catalog)


def _is_placed(scene: Scene) -> bool:
    try:
        return scene.band.source.grid is not None
    except InputError:
        return False


def _band_of(
    scenes: list[Scene], catalog: Catalog, band: str | int | None, alone: bool
) -> Scene | None:
    if band is not None:
        text = squeezed(band)
        chosen = (s for n, s in enumerate(scenes, 1) if text in (str(n), squeezed(s.band.name)))
        return next(chosen, None)
    product, (_, stem, folder, *_) = scenes[0].product, [*scenes[0].names, ""]

    def rank_in(name: str) -> int | None:
        return min(catalog.variables_in(name, product).values(), default=None)

    if len(scenes) == 1:
        if product is not catalog.fallback:
            return scenes[0]
        names = (stem, scenes[0].band.name)
        rank = next((rank for rank in map(rank_in, names) if rank is not None), None)
        if not alone and any(catalog.ignores(name, product) for name in names):
            return None
        if rank is None and (catalog.ignores(stem, product) or _OTHER_MAP.search(stem)):
            if not alone:
                return None
            warn(
                f"{scenes[0].path} is read as {catalog.title}, though its name suggests another "
                "layer. If that is right, give band=1 (--band 1)."
            )
        weak = _UNNAMED if rank_in(folder) is None else _BY_FOLDER
        return replace(scenes[0], rank=weak if rank is None else rank)
    named = [replace(s, rank=rank) for s in scenes if (rank := rank_in(s.band.name)) is not None]
    best = [scene for scene in named if scene.rank == min(other.rank for other in named)]
    # Ground that is repeated along a time axis is the same ground; a canopy is not.
    repeated = catalog.fallback.sensor == "dem" and len({scene.band.name for scene in best}) == 1
    if len(best) > 1 and not repeated:
        raise InputError(
            f"{best[0].path} has several maps of {catalog.title}: {band_names(best)}. Choose one "
            "with band (--band), by name or number."
        )
    return best[0] if best else None


def _one_per_ground(tiles: list[Scene], catalog: Catalog) -> list[Scene]:
    """'dem' wins over 'dem_filled'; a blend of two different maps would have steps in it."""
    crs = tiles[0].band.source.grid.crs
    extents = np.array([tile.band.source.grid.extent.to_crs(crs).geom for tile in tiles])
    firsts, seconds = shapely.STRtree(extents).query(extents)
    shared = shapely.area(shapely.intersection(extents[firsts], extents[seconds]))
    areas = shapely.area(extents)
    same = (shared > _SAME_GROUND * np.minimum(areas[firsts], areas[seconds])) & (firsts != seconds)
    rivals = [(tiles[a], tiles[b]) for a, b in zip(firsts[same], seconds[same], strict=True)]
    beaten = {
        b.path for a, b in rivals if a.rank < b.rank or (a.rank == b.rank and a.words < b.words)
    }
    for first, second in rivals:
        if not {first.path, second.path} & beaten and _kind(first) != _kind(second):
            raise InputError(
                f"{first.path} and {second.path} both look like {catalog.title} of the same "
                "ground. Name one of them, or one kind with a glob."
            )
    return [tile for tile in tiles if tile.path not in beaten]


def _kind(tile: Scene) -> tuple:
    years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", tile.path.stem)
    return tile.words, years, round(math.log(pixel_side(tile.band.source.grid)) / _SAME_SIZE)


def is_sparse(tile: Scene) -> bool:
    """Whether its pixels are single footprints: maps made from them take GEDI's band names too."""
    if not tile.product.sparse or tile.product.provider:
        return tile.product.sparse
    with OneOpenSource() as opened:
        windows = Samples([tile], opened).windows(tile, tile.band.nodata)
        return all(np.isfinite(values).mean() < _MOST_FOOTPRINT_COVER for values in windows)


def height_encodings(
    tiles: Sequence[Scene], units: str | None, scale: float | None, nodata: float | None
) -> list[Encoding]:
    if units is not None and metres_per(units) is None:
        raise OptionError(f"units must be m, cm, ft or another length, and was {units!r}.")
    encodings = []
    for tile in tiles:
        band, product = tile.band, tile.product
        metres = metres_per(units or "") or _metres_stated(tile)
        stored = scale or band.scale or next(iter(product.scale), 1.0)
        offset = band.offset or product.offset or 0.0
        # A fill in feet or centimetres can look like a height once it is scaled.
        fills = (nodata, *band.nodata, product.nodata, -9999.0, -32768.0)
        known = tuple(dict.fromkeys(f for f in fills if f is not None and not math.isnan(f)))
        kind = ELEVATION if tile.variable == "elevation" else CANOPY
        encodings.append(
            Encoding(kind, stored * metres, offset * metres, known, valid_up_to=product.valid_up_to)
        )
    return encodings


def warn_if_padded(tile: Scene) -> None:
    """A DEM clipped without a nodata value ends in cliffs, where a coast would slope."""
    source = tile.band.source
    if tile.band.nodata or isinstance(source, CachedSource):
        return
    rows = [source.grid.height * quarter // 4 for quarter in (1, 2, 3)]
    with OneOpenSource() as opened:
        windows = ((slice(row, row + 1), slice(0, source.grid.width)) for row in rows)
        lines = np.concatenate([opened.read(source, [tile.band.key], w)[0].copy() for w in windows])
    for fill in _PADDING:
        steps = np.abs(np.diff(lines))[np.diff(lines == fill)]
        if steps.size and steps.min() > _CLIFF:
            warn(
                f"{tile.path} drops sheer to {fill} and declares no nodata. If {fill} marks "
                f"missing ground, give nodata={fill} (--nodata {fill})."
            )


def _metres_stated(tile: Scene) -> float:
    tags = tile.band.tags
    for unit in (tags.get("units"), tags.get("unit"), tile.product.units):
        if metres := metres_per(str(unit)):
            return metres
    if named := _UNIT_AT_END.search(tile.path.stem):
        raise UnitsError(
            f"{tile.path} states no units, and its name ends in {named[0]!r}, which may be its "
            f"heights' or its pixels'. Give units (--units {named[0]} or --units m)."
        )
    if (metres := implied_metres(tile.band.source.grid.crs)) is None:
        raise UnitsError(
            f"{tile.path} has a grid in feet, and does not say whether its heights are too. "
            "Give units (--units ft or --units m)."
        )
    return metres
