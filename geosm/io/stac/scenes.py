"""STAC items as scenes for the one reader."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, groupby
from pathlib import Path

import shapely

from geosm.core.errors import InputError
from geosm.io import naming
from geosm.io.catalog import Catalog, Product
from geosm.io.remote.outlines import footprint, on_one_map
from geosm.io.remote.query import Query
from geosm.io.scenes import Scene
from geosm.io.sources import as_number
from geosm.io.stac.addresses import Address
from geosm.io.stac.api import check_count, choose_collection
from geosm.io.stac.documents import is_stac, items_in, public_name
from geosm.io.stac.items import Item, stated_bands
from geosm.io.stac.links import is_web, public, redacted, resolved, with_credentials
from geosm.io.stac.probing import Asset, bands_of

__all__ = ["is_stac", "public_name", "stac_scenes"]


def stac_scenes(
    source: object, entry: Product | None, collection: str | None, catalog: Catalog, query: Query
) -> list[Scene]:
    """The bands that a provider's `entry` finds, or else `source`, in order of time."""
    assets = stated_assets(source, entry, collection, catalog, query)
    return [
        Scene(
            band,
            asset.product,
            {},
            asset.path,
            stated.variable,
            stated.rank,
            time=asset.time,
            track=asset.track,
            direction=asset.direction,
        )
        for asset, bands in bands_of(assets, query).items()
        for stated, band in zip(asset.bands, bands, strict=True)
    ]


def stated_assets(
    source: object, entry: Product | None, collection: str | None, catalog: Catalog, query: Query
) -> list[Asset]:
    """What the items say, before any asset is opened."""
    sensor = catalog.fallback.sensor
    if entry is not None:
        if entry.stac is None or not entry.collection:
            raise InputError(
                f"The catalog entry '{entry.name}' needs 'collection' and 'stac: url'."
            )
        source, collection = entry.stac.url, entry.collection
    query = replace(query, start=None, end=None) if sensor == "dem" else query
    query = query if sensor == "sentinel-2" else replace(query, max_cloud=None)
    area = None if query.outline is None else on_one_map(query.outline)
    shapely.prepare(area)
    found: dict[tuple[str, str], list[Asset]] = {}
    unused: dict[str, None] = {}
    for count, item in enumerate(items_in(source, collection, query)):
        try:
            if _is_wanted(item, query, area, catalog):
                assets = list(_assets(item, entry, catalog))
                found[item.collection, item.id] = assets
                unused |= {} if assets else dict.fromkeys(item.assets)
        except (LookupError, TypeError, ValueError, AttributeError, shapely.GEOSException) as error:
            problem = redacted(repr(error))
            raise InputError(f"The STAC item {item.id} is malformed ({problem}).") from None
        check_count(len(found) if item.local else count)
    collections = {name for (name, _), assets in found.items() if assets and name}
    if len(collections) > 1 and not collection:
        raise choose_collection(public_name(source), list(collections), None)
    if unused and not any(found.values()):
        raise InputError(
            f"No {sensor} band is found among the assets of {public_name(source)}: "
            f"{', '.join(list(unused)[:30])}. They must be GeoTIFF or JPEG 2000 files; name them "
            "under 'assets' in a catalog entry (--catalog)."
        )
    return sorted(chain(*found.values()), key=lambda asset: (str(asset.time), asset.path))


def _is_wanted(item: Item, query: Query, area: shapely.Geometry | None, catalog: Catalog) -> bool:
    properties, times, sensor = item.properties, item.times, catalog.fallback.sensor
    if item.collection in catalog.other_collections:
        return False  # a DEM's lone asset would pass for canopy
    if sensor.startswith("sentinel") and not times:
        raise ValueError("it has no datetime")
    if times and (
        max(times) < (query.start or datetime.min) or min(times) > (query.end or datetime.max)
    ):
        return False
    clouds = as_number(properties.get("eo:cloud_cover"))
    if query.max_cloud is not None and clouds is not None and clouds > query.max_cloud:
        return False
    if sensor == "sentinel-1" and (
        str(properties.get("sar:instrument_mode") or "IW").upper() != "IW"
        or "VV" not in str(properties.get("sar:polarizations") or "VV").upper()
    ):
        return False
    if sensor == "sentinel-2" and "landsat" in str(properties.get("platform")).lower():
        return False  # whose bands have the same common names
    return area is None or area.intersects(footprint(item.fields.get("geometry")))


def _assets(item: Item, entry: Product | None, catalog: Catalog) -> Iterator[Asset]:
    known = [entry] if entry else _entries_for(item, catalog)
    product = known[0] if known else catalog.fallback
    from_signer = any(
        _signs(one) and _is_from(item, one) for one in ([entry] if entry else catalog.products)
    )
    track = int(as_number(item.properties.get("sat:relative_orbit")) or 0)
    if catalog.fallback.sensor == "sentinel-1":
        track = track or naming.track_in_name(item.id, catalog.fallback.orbit_offsets)
    direction = naming.direction_in(str(item.properties.get("sat:orbit_state")))
    time = next((at.replace(microsecond=0) for at in item.times), None)
    bands = sorted(stated_bands(item, product, catalog), key=lambda band: (band.key, band.number))
    for key, stated in groupby(bands, lambda band: band.key):
        href = _href(item, key, product)
        href = href if from_signer else with_credentials(href, item.given)
        # A signature of the user's own, on a copy in their own storage, is left as it is.
        sign = is_web(href) and (from_signer or ("?" not in href and any(map(_signs, known))))
        facts = {**item.properties, **item.assets[key]}
        version = str(facts.get("file:checksum") or facts.get("updated"))
        address = Address.of(href, f"{item.collection}/{item.id}/{key}", version, sign)
        path = Path(item.id) / key.replace("/", "_")
        yield Asset(
            address,
            item.collection,
            product,
            path,
            time,
            track,
            direction,
            item.tags,
            tuple(stated),
        )


def _href(item: Item, key: str, product: Product) -> str:
    href = item.assets[key]["href"]
    for old, new in product.stac.rewrite.items() if product.stac else ():
        href = new + href.removeprefix(old) if href.startswith(old) else href
    return resolved(href, item.base, item.local)


def _entries_for(item: Item, catalog: Catalog) -> list[Product]:
    """Providers share collection ids, so an entry must also know the item's assets."""
    known = [
        product
        for product in catalog.products
        if product.collection == item.collection
        and not product.earthengine
        and (not product.assets or set(product.assets.values()) & set(item.assets))
    ]
    return sorted(known, key=lambda one: bool(one.provider) and not _is_from(item, one))


def _signs(entry: Product) -> bool:
    return bool(entry.stac and entry.stac.sign)


def _is_from(item: Item, entry: Product) -> bool:
    hrefs = [item.given, item.base, *(link.get("href") for link in item.fields.get("links") or [])]
    return entry.stac is not None and any(
        f"{public(href)}/".startswith(public(entry.stac.url).rstrip("/") + "/")
        for href in filter(None, hrefs)
    )
