"""An Earth Engine dataset as scenes for the reader."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from statistics import fmean

import numpy as np

from geosm.core.errors import InputError
from geosm.core.periods import runs_in_time
from geosm.io.catalog import Product
from geosm.io.earthengine.entry import EarthEngineEntry
from geosm.io.earthengine.lattice import choose_lattice
from geosm.io.earthengine.listing import Image, list_images
from geosm.io.earthengine.pixels import DATES_IN_PACK, EarthEnginePixels, Layer
from geosm.io.earthengine.recipe import FILLS, Mosaic, Recipe
from geosm.io.earthengine.session import connect_to
from geosm.io.encoding import DECIBELS, POWER
from geosm.io.naming import direction_in
from geosm.io.passes import SAME_PASS
from geosm.io.remote.query import Query
from geosm.io.remote.source import CachedSource
from geosm.io.scenes import Scene
from geosm.io.sources import Band, as_number


def earthengine_scenes(entry: Product, query: Query) -> list[Scene]:
    """One scene for each band of each pass, or of a static dataset. No pixel is fetched yet."""
    if not (entry.collection and entry.assets and entry.earthengine):
        raise InputError(
            f"The catalog entry '{entry.name}' needs 'collection', 'assets' and 'earthengine', "
            "with at least the 'pixel' size in metres."
        )
    settings, series = entry.earthengine, entry.sensor in ("sentinel-1", "sentinel-2")
    grid, tile, samples = choose_lattice(
        query.outline, query, settings.pixel, averages=_averages(entry), series=series
    )
    query = replace(query, project=connect_to(query.project))
    if not (series or entry.sparse):
        query = replace(query, start=None, end=None)
    if not (images := list_images(entry, settings, query)):
        return []
    recipe = _recipe(entry, settings, samples, bilinear=not (series or entry.sparse))
    name = f"{entry.collection} on Earth Engine"
    remote = EarthEnginePixels(name, grid, (tile, tile), query.project, query.cache)
    source = CachedSource.of(remote, query)
    groups = _passes(images) if series else [(None, images)]
    return [
        scene
        for number, (time, group) in enumerate(groups)
        for scene in _scenes(entry, source, recipe, number // DATES_IN_PACK, time, group)
    ]


def _averages(entry: Product) -> bool:
    """Whether the service can average it rightly. Clouds are only masked after the download."""
    if entry.sensor == "sentinel-1":
        return entry.units in (DECIBELS, POWER) and not (entry.scale or entry.offset)
    return entry.sensor != "sentinel-2" and not entry.sparse


def _recipe(entry: Product, settings: EarthEngineEntry, samples: int, bilinear: bool) -> Recipe:
    backscatter = tuple(band for name, band in entry.assets.items() if name in ("vv", "vh"))
    return Recipe(
        dtype="float32" if bilinear or samples > 1 else settings.dtype,
        keep_above=tuple(settings.keep_above.items()),
        keep_equal=tuple(settings.keep_equal.items()),
        nodata=entry.nodata,
        same_image="scl" in entry.assets,
        bilinear=bilinear,
        samples=samples,
        decibels=backscatter if entry.units == DECIBELS else (),
    )


def _passes(images: list[Image]) -> list[tuple[datetime, list[Image]]]:
    timed = [(image.time, image) for image in images if image.time]
    if len(timed) < len(images):
        undated = next(image.id for image in images if not image.time)
        raise InputError(f"{undated} has no date. Set its system:time_start in Earth Engine.")
    return runs_in_time(timed, SAME_PASS)


def _scenes(
    entry: Product,
    source: CachedSource,
    recipe: Recipe,
    pack: int,
    time: datetime | None,
    images: list[Image],
) -> list[Scene]:
    images = sorted(images, key=_newness)
    assets = {
        variable: band
        for variable, band in entry.assets.items()
        if all(band in image.bands for image in images)
    }
    mosaic = Mosaic(tuple(image.id for image in images), tuple(assets.values()))
    dtype, fill, tags = np.dtype(recipe.dtype), (FILLS[recipe.dtype],), _tags(images)
    first = images[0].facts
    return [
        Scene(
            Band(
                source, Layer(mosaic, band, recipe, pack), band, dtype, tags, nodata=fill, time=time
            ),
            entry,
            {},
            Path(images[-1].id) / band,
            variable,
            time=time,
            track=int(first.get("track", 0)),
            direction=direction_in(str(first.get("direction", ""))),
        )
        for variable, band in assets.items()
    ]


def _newness(image: Image) -> tuple[float, float, datetime, str]:
    baseline, produced = (as_number(image.facts.get(key)) or 0 for key in ("baseline", "produced"))
    return baseline, produced, image.time or datetime.min, image.id


def _tags(images: list[Image]) -> dict[str, str]:
    tags = {}
    if clouds := [image.facts["cloud"] for image in images if "cloud" in image.facts]:
        tags["cloudcover"] = f"{fmean(clouds):g}"
    if "baseline" in images[-1].facts:
        tags["processingbaseline"] = str(images[-1].facts["baseline"])
    return tags
