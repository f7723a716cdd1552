"""Finding the images of a dataset that meet a query."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from geosm.core.errors import InputError
from geosm.io.catalog import Product
from geosm.io.earthengine.entry import EarthEngineEntry
from geosm.io.earthengine.failures import explained
from geosm.io.earthengine.session import client
from geosm.io.remote.outlines import search_outline
from geosm.io.remote.query import Query

_PAGE = 1000
_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_FACTS = ("track", "direction", "cloud", "baseline", "produced")


class Image(NamedTuple):
    """`bands` are those of the entry's that it has; `facts` use the entry's keys as names."""

    id: str
    time: datetime | None
    bands: frozenset[str]
    facts: dict[str, Any]


def list_images(entry: Product, settings: EarthEngineEntry, query: Query) -> list[Image]:
    """Those that have the entry's first band, and the bands that mask it."""
    needed = {next(iter(entry.assets.values())), *settings.keep_above, *settings.keep_equal}
    bands = sorted({*entry.assets.values(), *needed})
    table = explained(partial(_table, str(entry.collection), settings, query, bands), query.project)
    found = [
        Image(
            str(entry.collection) + ("" if settings.image else f"/{row['index']}"),
            None if row.get("time") is None else _EPOCH + row["time"] * _MILLISECOND,
            frozenset(row["bands"]),
            {fact: row[fact] for fact in _FACTS if row.get(fact) is not None},
        )
        for row in _rows(table, query.project)
    ]
    usable = [image for image in found if needed <= image.bands]
    if found and not usable:
        raise InputError(
            f"No image of {entry.collection} {query} has the band "
            f"{min(needed - found[0].bands)}. Choose another collection (--collection), or "
            f"correct the band names in the catalog entry '{entry.name}'."
        )
    return usable


def _table(dataset: str, settings: EarthEngineEntry, query: Query, bands: list[str]) -> Any:
    """One row for each image, without its footprint and its many other properties."""
    ee = client()
    images = ee.ImageCollection([ee.Image(dataset)] if settings.image else dataset)
    shape = search_outline(query.outline)
    parts = [shape["coordinates"]] if shape["type"] == "Polygon" else shape["coordinates"]
    images = images.filterBounds(ee.Geometry.MultiPolygon(parts, None, False))
    if query.start or query.end:
        first, last = query.start or _EPOCH, query.end or datetime(2200, 1, 1)
        start, stop = ((moment - _EPOCH) // _MILLISECOND for moment in (first, last))
        images = images.filterDate(start, stop + 1)  # the service leaves the end out
    for name, value in settings.where.items():
        images = images.filter(ee.Filter.eq(name, value))
    if settings.cloud and query.max_cloud is not None:
        images = images.filter(ee.Filter.lte(settings.cloud, query.max_cloud))
    properties = {"index": "system:index", "time": "system:time_start"}
    properties |= {fact: name for fact in _FACTS if (name := getattr(settings, fact))}

    def row(image: Any) -> Any:
        present = image.bandNames().filter(ee.Filter.inList("item", bands))
        values = {column: image.get(name) for column, name in properties.items()}
        return ee.Feature(None, {"bands": present, **values})

    return ee.FeatureCollection(images.map(row))


def _rows(table: Any, project: str | None) -> Iterator[dict[str, Any]]:
    request = {"expression": table, "pageSize": _PAGE}
    while True:
        page = explained(partial(client().data.computeFeatures, request), project)
        yield from (feature["properties"] for feature in page.get("features", ()))
        if not page.get("nextPageToken"):
            return
        request["pageToken"] = page["nextPageToken"]
