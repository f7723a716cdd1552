"""What a STAC item says of itself and its assets. Nothing here opens a file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any, NamedTuple

from affine import Affine
from odc.geo.geobox import GeoBox

from geosm.io.catalog import Catalog, Product
from geosm.io.raster_source import _shared_grid
from geosm.io.sources import as_number

Json = Mapping[str, Any]

_NO_DATA_ROLES = {"thumbnail", "overview", "visual", "metadata", "graphic"}
_PICTURE = re.compile(r"thumb|preview|visual|quicklook|browse", re.IGNORECASE)
_PLAIN_KEY = re.compile(r"data|image|raster|cog|(geo)?tiff?|asset|.*\.tiff?", re.IGNORECASE)
_TAGS = {
    "s2:processing_baseline": "processingbaseline",
    "eo:cloud_cover": "cloudcover",
    "earthsearch:boa_offset_applied": "boaoffsetapplied",
}


@dataclass(frozen=True)
class Item:
    """Relative links count from `base`, and may lead to files if the item is `local`.

    `given` is the URL that the user gave for it, with any login or query.
    """

    fields: Json = field(repr=False)
    base: str = field(repr=False)
    local: bool
    given: str = field(default="", repr=False)

    @property
    def id(self) -> str:
        return str(self.fields["id"])

    @property
    def collection(self) -> str:
        return str(self.fields.get("collection") or "")

    @property
    def properties(self) -> Json:
        return self.fields["properties"]

    @property
    def assets(self) -> Json:
        return self.fields["assets"]

    @property
    def times(self) -> list[datetime]:
        """The nominal time first, then the start and end, as far as they are given."""
        texts = map(self.properties.get, ("datetime", "start_datetime", "end_datetime"))
        times = [datetime.fromisoformat(text.upper()) for text in texts if text]
        return [at.astimezone(UTC).replace(tzinfo=None) if at.tzinfo else at for at in times]

    @property
    def tags(self) -> dict[str, str]:
        stated = {tag: self.properties.get(name) for name, tag in _TAGS.items()}
        version = str(self.properties.get("processing:version"))
        if re.fullmatch(r"\d\d\.\d\d", version):  # as the Copernicus Data Space names the baseline
            stated["processingbaseline"] = stated["processingbaseline"] or version
        return {tag: str(value) for tag, value in stated.items() if value is not None}


class StatedBand(NamedTuple):
    """One variable of an item, as its metadata has it; None wherever that is silent."""

    variable: str
    rank: int
    key: str
    number: int
    grid: GeoBox | None
    scale: float | None
    offset: float | None
    nodata: float | None
    units: str | None


def stated_bands(item: Item, product: Product, catalog: Catalog) -> list[StatedBand]:
    """The best band for each variable: of equals a GeoTIFF before JPEG 2000, then the finest."""
    rasters = {key: asset for key, asset in item.assets.items() if _is_raster(key, asset)}
    if product.assets:
        rasters = {key: item.assets[key] for key in product.assets.values() if key in item.assets}
    offers: dict[str, list[tuple[tuple, str, int, Json]]] = {}
    for key, asset in rasters.items():
        bands = _bands(asset, item.properties if len(rasters) == 1 else {})
        for number, band in enumerate(bands, start=1):
            names = [band.get(name) for name in ("name", "common_name", "eo:common_name")]
            if len(bands) == 1:
                names[1:1] = [key, " ".join(asset.get("sar:polarizations") or [])]
            found = _variables(names, product, catalog)
            if listed := [name for name in product.assets if product.assets[name] == key]:
                found = {name: 0 for name in listed if len(bands) == 1 or name in found}
            elif not found and len(rasters) == len(bands) == 1 == len(catalog.fallback.bands):
                found = dict.fromkeys(
                    catalog.fallback.bands if _PLAIN_KEY.fullmatch(key) else (), 0
                )
            for variable, rank in found.items():
                merit = rank, _is_jpeg2000(asset), _coarseness(key, asset)
                offers.setdefault(variable, []).append((merit, key, number, band))
    return list(_best(item, offers))


def _best(
    item: Item, offers: dict[str, list[tuple[tuple, str, int, Json]]]
) -> Iterator[StatedBand]:
    for variable, rivals in offers.items():
        (rank, *_), key, number, band = min(rivals, key=lambda offer: offer[0])
        facts = {**item.properties, **item.assets[key], **band}
        scale, offset = (
            facts.get(name, facts.get(f"raster:{name}")) for name in ("scale", "offset")
        )
        numbers = as_number(scale), as_number(offset), as_number(facts.get("nodata"))
        grid = _grid(item.assets[key], item.properties)
        yield StatedBand(variable, rank, key, number, grid, *numbers, facts.get("unit"))


def _variables(names: list[Any], product: Product, catalog: Catalog) -> dict[str, int]:
    """By the first name that settles it: 'VV_angle' is an angle, and 'VV_VH' a ratio."""
    for name in map(str, filter(None, names)):
        found = catalog.variables_in(name, product)
        if "angle" in found:
            return {"angle": found["angle"]}
        if found or catalog.ignores(name, product):
            return found if len(found) == 1 else {}
    return {}


def _bands(asset: Json, properties: Json) -> list[Json]:
    """STAC 1.1 has one list, and 1.0 one for each extension."""
    for holder in (asset, properties):
        lists = [holder.get(name) or [] for name in ("eo:bands", "raster:bands", "bands")]
        if any(lists):
            return [eo | raster | own for eo, raster, own in zip_longest(*lists, fillvalue={})]
    return [{}]


def _is_raster(key: str, asset: Json) -> bool:
    roles = set(asset.get("roles") or ())
    if _PICTURE.search(key) or (roles & _NO_DATA_ROLES and "data" not in roles):
        return False
    return bool(re.search(r"image/.*(tiff|jp2)|\.(tiff?|jp2)$", _format(asset)))


def _is_jpeg2000(asset: Json) -> bool:
    return "jp2" in _format(asset)[-12:]


def _format(asset: Json) -> str:
    """Its media type, or where that says nothing its path."""
    kind = (asset.get("type") or "").lower()
    return kind if kind.startswith("image/") else asset.get("href", "").partition("?")[0].lower()


def _coarseness(key: str, asset: Json) -> float:
    in_key = re.search(r"(\d+)m$", key)
    pixel = (asset.get("proj:transform") or [0])[0]
    return float(pixel or asset.get("gsd") or (in_key[1] if in_key else "inf"))


def _grid(asset: Json, properties: Json) -> GeoBox | None:
    shape, transform = (asset.get(n) or properties.get(n) for n in ("proj:shape", "proj:transform"))
    codes = (
        holder.get("proj:code")
        or (holder.get("proj:epsg") and f"EPSG:{holder['proj:epsg']}")
        or holder.get("proj:wkt2")
        for holder in (asset, properties)
    )
    if not (shape and transform and (crs := next(filter(None, codes), None))):
        return None
    try:
        place = Affine(*map(float, transform[:6]))
        return None if place.is_degenerate else _shared_grid(tuple(map(int, shape)), place, crs)
    except (RuntimeError, TypeError, ValueError):  # then the file must speak for itself
        return None
