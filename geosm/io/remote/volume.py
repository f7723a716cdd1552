"""Saying how much a cube will download, before it does."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from odc.geo.geobox import GeoBox
from rich.filesize import decimal

from geosm.core.errors import warn
from geosm.core.grid import overlap, padded, whole
from geosm.core.progress import announce
from geosm.io.remote.source import CachedSource
from geosm.io.resampling import place_of
from geosm.io.scenes import Scene


def announce_downloads(name: str, scenes: Sequence[Scene], pixels: GeoBox) -> dict[str, int]:
    """Prints the uncompressed size of the tiles to fetch, and returns it as an attribute."""
    missing = total = 0
    cache = None
    for scene in scenes:
        if isinstance(source := scene.band.source, CachedSource):
            cache, place = source.cache, place_of(pixels, source.grid)
            window = place.window if place.repeat else padded(place.window, 1)
            if reached := overlap(window, whole(source.grid)):
                to_come, size = source.bytes_to_fetch(scene.band.key, reached)
                missing, total = missing + to_come, total + size
    if cache is None:
        return {}
    amount = f"up to {decimal(missing)} to fetch" if missing else "nothing to fetch"
    announce(f"{name}: {amount}; {decimal(total - missing)} already in {cache.root.parent}.")
    existing = next(folder for folder in (cache.root, *cache.root.parents) if folder.exists())
    if missing > (free := shutil.disk_usage(existing).free):
        warn(
            f"The cache's disk has only {decimal(free)} free. Choose another with cache (--cache), "
            "or a smaller area or period."
        )
    return {"download_bytes": missing}
