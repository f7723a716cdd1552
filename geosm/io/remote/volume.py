"""Saying how much a cube will download, before it does."""

from __future__ import annotations

import shutil
from collections import defaultdict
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
    bands = defaultdict(list)
    for scene in scenes:
        if isinstance(scene.band.source, CachedSource):
            bands[scene.band.source].append(scene.band.key)
    if not bands:
        return {}
    missing = total = 0
    for source, keys in bands.items():
        place = place_of(pixels, source.grid)
        window = place.window if place.repeat else padded(place.window, 1)
        if reached := overlap(window, whole(source.grid)):
            to_come, size = source.bytes_to_fetch(keys, reached)
            missing, total = missing + to_come, total + size
    cache = next(iter(bands)).cache
    amount = f"up to {decimal(missing)} to fetch" if missing else "nothing to fetch"
    announce(f"{name}: {amount}; {decimal(total - missing)} already in {cache.root.parent}.")
    existing = next(folder for folder in (cache.root, *cache.root.parents) if folder.exists())
    if missing > (free := shutil.disk_usage(existing).free):
        warn(
            f"The cache's disk has only {decimal(free)} free. Choose another with cache (--cache), "
            "or a smaller area or period."
        )
    return {"download_bytes": missing}
