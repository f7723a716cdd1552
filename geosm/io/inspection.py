"""Opening whichever layers a source holds, to say what geosm makes of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import xarray as xr

from geosm.core.errors import InputError, OptionError
from geosm.core.options import take
from geosm.io.canopy import open_canopy
from geosm.io.catalog import Catalog, CatalogPaths
from geosm.io.gedi.files import FOOTPRINT_SUFFIXES, is_plain_geojson
from geosm.io.headers import bands_in
from geosm.io.heights import HEIGHT_SUFFIXES, open_dem
from geosm.io.naming import squeezed
from geosm.io.overview import overview
from geosm.io.paths import find_rasters
from geosm.io.raster_source import gdal_settings
from geosm.io.remote.finding import is_remote, provider_of
from geosm.io.sentinel1 import open_sentinel1
from geosm.io.sentinel2 import SCENE_SUFFIXES, open_sentinel2

LOADERS: dict[str, Callable[..., xr.Dataset]] = {
    "sentinel-1": open_sentinel1,
    "sentinel-2": open_sentinel2,
    "dem": open_dem,
    "canopy": open_canopy,
}
_SPELLINGS = {squeezed(name): name for name in LOADERS} | {"s1": "sentinel-1", "s2": "sentinel-2"}
_MOST_LOOKED_AT = 400  # files


def inspect_source(source: list[str], layer: str | None, **options: Any) -> str:
    if layer is not None and squeezed(layer) not in _SPELLINGS:
        raise OptionError(f"--layer takes {', '.join(LOADERS)}, and was {layer!r}.")
    named = [_SPELLINGS[squeezed(layer)]] if layer else layers_named(source, options)
    layers = named or ["sentinel-1"]
    cubes, faults = {}, {}
    for name in layers:
        try:
            cubes[name] = LOADERS[name](source, **take(dict(options), LOADERS[name]))
        except InputError as fault:
            faults[name] = fault
    if not cubes and not named:
        raise InputError(
            f"{faults[layers[0]]} If this is no Sentinel-1, give --layer sentinel-2, dem or canopy."
        )
    if not cubes:
        raise faults[layers[0]]
    # A file that another layer reads is not left out.
    skipped = [dict.fromkeys(cube.attrs["skipped"].splitlines()) for cube in cubes.values()]
    unread = "\n".join(name for name in skipped[0] if all(name in names for names in skipped))
    reports = {name: f"{'Error':<10}{fault}" for name, fault in faults.items()}
    for count, (name, cube) in enumerate(cubes.items(), start=1):
        reports[name] = overview(cube.assign_attrs(skipped=unread if count == len(cubes) else ""))
    return "\n\n".join(f"{'Layer':<10}{name}\n{reports[name]}" for name in layers)


def layers_named(source: list[str], options: dict[str, Any]) -> list[str]:
    """Those whose variables the files, their bands or `bands` mention, or a service's first."""
    entries: CatalogPaths = options.get("catalog")
    catalogs = {layer: Catalog(layer, entries) for layer in LOADERS}
    if is_remote(source, catalogs["sentinel-1"]) and not is_plain_geojson(source):
        provider, wanted = provider_of(source, catalogs["sentinel-1"]), options.get("collection")
        return [
            layer
            for layer, known in catalogs.items()
            for entry in known.products
            if (entry.provider == provider if provider else wanted)
            and (not wanted or squeezed(wanted) in map(squeezed, (entry.name, entry.collection)))
        ][:1]
    paths = find_rasters(source, SCENE_SUFFIXES + HEIGHT_SUFFIXES + FOOTPRINT_SUFFIXES)
    if not (paths := [path for path in paths if path.suffix.lower() not in FOOTPRINT_SUFFIXES]):
        return ["canopy"]
    names = {path.stem for path in paths} | set(options.get("bands", "").split(","))
    with gdal_settings():
        some = paths[:: -(-len(paths) // _MOST_LOOKED_AT)]
        names |= {band.name for path in some for band in bands_in(path)}
    return [
        layer
        for layer, known in catalogs.items()
        if any(known.variables_in(name, known.fallback) for name in names)
    ]
