"""Finding what the assets hold while opening few of them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from geosm.core.background import DOWNLOADS_AT_ONCE, in_background
from geosm.core.errors import InputError
from geosm.core.grid import on_earth
from geosm.io.catalog import Product
from geosm.io.raster_source import gdal_settings
from geosm.io.remote.cache import Cache
from geosm.io.remote.query import Query
from geosm.io.remote.source import CachedSource
from geosm.io.sources import Band, Source
from geosm.io.stac.addresses import Address
from geosm.io.stac.files import BandKey, Header, RemoteFile, local_header, remote_header
from geosm.io.stac.items import StatedBand
from geosm.io.stac.links import is_remote

_DECODING_TAG = re.compile(r"baseline|addoffset|quantification")


@dataclass(frozen=True, eq=False)
class Asset:
    """A file as its item describes it."""

    address: Address
    collection: str
    product: Product
    path: Path
    time: datetime | None
    track: int
    direction: int
    tags: Mapping[str, str]
    bands: tuple[StatedBand, ...]


def bands_of(assets: Sequence[Asset], query: Query) -> dict[Asset, list[Band]]:
    headers = _remote_headers([a for a in assets if is_remote(a.address.href)], query.cache)
    with gdal_settings():  # nothing would check a file on disk later, so each is opened
        headers |= {a: local_header(a.address.href) for a in assets if a not in headers}
    return {asset: _bands(asset, headers[asset], query) for asset in assets}


def _remote_headers(assets: list[Asset], cache: Cache) -> dict[Asset, Header]:
    """One asset of a kind stands for the rest, if its item told all that its header does."""
    if len(assets) <= DOWNLOADS_AT_ONCE:
        return _probed(assets, cache)
    kinds = defaultdict(list)
    for asset in assets:
        kinds[asset.collection, *((band.key, band.number) for band in asset.bands)].append(asset)
    headers = _probed([alike[0] for alike in kinds.values()], cache)
    for first, *others in kinds.values():
        if _agrees(first, header := headers[first]):
            units_only = {
                number: replace(band, tags={k: v for k, v in band.tags.items() if k == "units"})
                for number, band in header.bands.items()
            }
            model = Header(header.file, units_only, borrowed=True)
            headers |= {asset: model for asset in others if _says_as_much(asset, first)}
    return headers | _probed([asset for asset in assets if asset not in headers], cache)


def _probed(assets: list[Asset], cache: Cache) -> dict[Asset, Header]:
    headers = {}

    def probe(asset: Asset) -> None:
        address = asset.address
        plain = cache.remembered(f"stac header {address.digest}", partial(remote_header, address))
        headers[asset] = Header.of(plain, address.name)

    with in_background([[partial(probe, asset) for asset in assets]]) as arrivals:
        next(arrivals)
    return headers


def _agrees(asset: Asset, header: Header) -> bool:
    for stated in asset.bands:
        band = header.bands.get(stated.number)
        if band is None or not header.lies_on(stated.grid):
            return False
        if (band.scale and stated.scale is None) or (band.offset and stated.offset is None):
            return False
        decoded = stated.offset is not None or "processingbaseline" in asset.tags
        if not decoded and any(map(_DECODING_TAG.search, band.tags)):
            return False
    return True


def _says_as_much(asset: Asset, model: Asset) -> bool:
    return set(model.tags) <= set(asset.tags) and all(
        own is not None or other is None
        for bands in zip(asset.bands, model.bands, strict=True)
        for own, other in zip(*bands, strict=True)
    )


def _bands(asset: Asset, header: Header, query: Query) -> list[Band]:
    address, stated_grid = asset.address, asset.bands[0].grid
    if lacking := [band for band in asset.bands if band.number not in header.bands]:
        raise InputError(
            f"{address.name} has {len(header.bands)} band(s), but its item puts "
            f"{lacking[0].variable} in band {lacking[0].number}. Mend the item, or leave it out."
        )
    source: Source = header.file
    if remote := is_remote(address.href):
        # The item's own numbers where they hold, so that tiles are named alike probed or not.
        own = not (header.borrowed or header.lies_on(stated_grid))
        grid = header.file.grid if own else on_earth(stated_grid, address.name)
        source = CachedSource.of(RemoteFile(address, grid, header, asset.bands), query)
    bands = []
    for stated in asset.bands:
        band = header.bands[stated.number]
        key = BandKey(address.digest, stated.number) if remote else stated.number
        tags = {**band.tags, **asset.tags} | ({"units": stated.units} if stated.units else {})
        bands.append(Band(source, key, stated.variable, band.dtype, tags, *header.meaning(stated)))
    return bands
