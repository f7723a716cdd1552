"""Opening whichever layers a source holds, to say what geosm makes of them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from geosm.core.errors import InputError, OptionError
from geosm.core.options import take
from geosm.io.canopy import open_canopy
from geosm.io.catalog import Catalog, CatalogPaths
from geosm.io.headers import bands_in
from geosm.io.heights import HEIGHT_SUFFIXES, open_dem
from geosm.io.naming import squeezed
from geosm.io.overview import overview
from geosm.io.paths import find_rasters
from geosm.io.raster_source import gdal_settings
from geosm.io.remote.finding import is_remote
from geosm.io.sentinel1 import open_sentinel1
from geosm.io.sentinel2 import SCENE_SUFFIXES, open_sentinel2

_LOADERS: dict[str, Callable[..., xr.Dataset]] = {
    "sentinel-1": open_sentinel1,
    "sentinel-2": open_sentinel2,
    "dem": open_dem,
    "canopy": open_canopy,
}
_SPELLINGS = {squeezed(name): name for name in _LOADERS} | {"s1": "sentinel-1", "s2": "sentinel-2"}
_MOST_LOOKED_AT = 400  # files


def inspect_source(source: list[str], layer: str | None, **options: Any) -> str:
    if layer is not None and squeezed(layer) not in _SPELLINGS:
        raise OptionError(f"--layer takes {', '.join(_LOADERS)}, and was {layer!r}.")
    layers = [_SPELLINGS[squeezed(layer)]] if layer else _layers_named(source, options)
    reports, faults = [], []
    for name in layers:
        try:
            report = overview(_LOADERS[name](source, **take(dict(options), _LOADERS[name])))
        except InputError as fault:
            faults.append(fault)
            report = f"{'Error':<10}{fault}"
        reports.append(f"{'Layer':<10}{name}\n{report}")
    if len(faults) == len(layers):
        raise faults[0]
    return "\n\n".join(reports)


def _layers_named(source: list[str], options: dict[str, Any]) -> list[str]:
    """Those whose variables the files, their bands or `bands` mention; or else Sentinel-1."""
    entries: CatalogPaths = options.get("catalog")
    catalogs = {layer: Catalog(layer, entries) for layer in _LOADERS}
    if is_remote(source, catalogs["sentinel-1"]):
        return ["sentinel-1"]
    paths = find_rasters(source, SCENE_SUFFIXES + HEIGHT_SUFFIXES)
    if any(Path(entry).suffix.lower() in (".h5", ".csv", ".xlsx") for entry in source):
        return ["canopy"]
    names = {path.stem for path in paths} | set(options.get("bands", "").split(","))
    with gdal_settings():
        some = paths[:: -(-len(paths) // _MOST_LOOKED_AT)]
        names |= {band.name for path in some for band in bands_in(path)}
    named = [
        layer
        for layer, known in catalogs.items()
        if any(known.variables_in(name, known.fallback) for name in names)
    ]
    return named or ["sentinel-1"]
