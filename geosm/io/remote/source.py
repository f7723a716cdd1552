"""A service's pixels as a source: downloaded once, and kept tile by tile in the cache."""

from __future__ import annotations

import math
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import shapely
import shapely.affinity
from cachetools import LRUCache, cached
from odc.geo.geobox import GeoBox

from geosm.core.grid import Window, hull, overlap, relative, shape_of, whole
from geosm.io.areas import outline_in, read_polygons
from geosm.io.remote.cache import Cache
from geosm.io.remote.query import Query
from geosm.io.sources import Fill

_RESAMPLING_REACH = 3  # pixels


class Remote(Protocol):
    """Bands on one grid that a service sends. It is pickled, so it holds no secret."""

    @property
    def name(self) -> str:
        """Shown to users. With a band's `repr`, it tells these pixels from all others."""

    @property
    def grid(self) -> GeoBox: ...

    @property
    def tile(self) -> tuple[int, int]: ...

    @property
    def longest_run(self) -> int:
        """How many tiles that lie side by side one download may hold."""

    def pack(self, band: Any) -> Hashable:
        """Bands of one pack are asked for together."""

    def key(self, band: Any) -> str:
        """Names the band's pixels for good; the cache adds the grid and the tile's place."""

    def value_bytes(self, band: Any) -> int: ...

    def download(self, bands: Sequence[Any], run: Window) -> Iterable[np.ndarray]:
        """The stored numbers of each band of one pack, in order; or a `GeosmError`."""


@dataclass(frozen=True, eq=False)
class CachedSource:
    """Tiles that are not `wanted` lie outside the area, and are never downloaded."""

    remote: Remote
    cache: Cache
    wanted: np.ndarray | None

    @classmethod
    def of(cls, remote: Remote, query: Query) -> CachedSource:
        if query.outline is None:
            return cls(remote, query.cache, None)
        return cls(remote, query.cache, _tiles_touching(query.outline, remote.grid, remote.tile))

    @property
    def name(self) -> str:
        return self.remote.name

    @property
    def grid(self) -> GeoBox:
        return self.remote.grid

    @property
    def tile(self) -> tuple[int, int]:
        return self.remote.tile

    @property
    def region(self) -> Window:
        """The window that holds the wanted tiles."""
        if self.wanted is None or not self.wanted.any():
            return whole(self.grid)
        rows, columns = (
            slice(int(at.min()) * tile, min(int(at.max() + 1) * tile, size))
            for at, tile, size in zip(
                self.wanted.nonzero(), self.tile, self.grid.shape, strict=True
            )
        )
        return rows, columns

    def pack(self, band: Any) -> Hashable:
        return self.remote.pack(band)

    def identity(self) -> Hashable:
        return self.name, self.wanted is None or self.wanted.tobytes()

    def opened(self) -> AbstractContextManager[Fill]:
        return nullcontext(self._fill)

    def bytes_to_fetch(self, bands: Sequence[Any], window: Window) -> tuple[int, int]:
        """Uncompressed: what is still to come, and the whole."""
        sizes = {name: math.prod(shape_of(tile)) for name, tile in self._tiles(window).items()}
        pixels, there, total = sum(sizes.values()), 0, 0
        for band in bands:
            folder, width = self._folder(band), self.remote.value_bytes(band)
            names = os.listdir(folder) if folder.is_dir() else ()  # noqa: PTH208
            there += width * sum(sizes.get(name, 0) for name in names)
            total += width * pixels
        return total - there, total

    def downloads(self, bands: Sequence[Any], window: Window) -> list[Callable[[], None]]:
        """Jobs that bring what the cache lacks, and may run side by side."""
        tiles = self._tiles(window)
        return [
            partial(self._download, folders, run)
            for folders in self._folders_by_pack(bands)
            for _, run in self._lacking(folders, tiles)
        ]

    def _download(self, folders: dict[Any, Path], tiles: dict[str, Window]) -> None:
        pack = self.pack(next(iter(folders)))
        with self.cache.locked(f"{self.name} {pack} {name}" for name in tiles):
            for bands, run in self._lacking(folders, tiles):  # others may have brought some
                window = hull(list(run.values()))
                for band, pixels in zip(bands, self.remote.download(bands, window), strict=True):
                    for name, tile in run.items():
                        self.cache.put(folders[band] / name, pixels[relative(tile, window)])

    def _lacking(
        self, folders: dict[Any, Path], tiles: dict[str, Window]
    ) -> list[tuple[list[Any], dict[str, Window]]]:
        """Runs of neighbours in a row of tiles, each with the bands that all its tiles lack."""
        runs: list[tuple[list[Any], dict[str, Window]]] = []
        follows = None
        for name, (rows, columns) in tiles.items():
            if bands := [band for band in folders if not (folders[band] / name).exists()]:
                joins = follows == (bands, rows, columns.start)
                if not joins or len(runs[-1][1]) == self.remote.longest_run:
                    runs.append((bands, {}))
                runs[-1][1][name] = rows, columns
                follows = bands, rows, columns.stop
        return runs

    def _fill(self, bands: Sequence[Any], window: Window, out: np.ndarray) -> None:
        if self.wanted is not None:
            out[:] = np.nan
        tiles = self._tiles(window)
        for band, values in zip(bands, out, strict=True):
            folder = self._folder(band)
            for name, tile in tiles.items():
                while (pixels := self.cache.get(folder / name)) is None:
                    self._download({band: folder}, {name: tile})
                part = overlap(tile, window) or tile
                values[relative(part, window)] = pixels.reshape(shape_of(tile))[
                    relative(part, tile)
                ]

    def _folders_by_pack(self, bands: Sequence[Any]) -> Iterable[dict[Any, Path]]:
        packs: dict[Hashable, dict[Any, Path]] = defaultdict(dict)
        for band in bands:
            packs[self.pack(band)][band] = self._folder(band)
        return packs.values()

    def _folder(self, band: Any) -> Path:
        pixel = self.grid.affine.a, self.grid.affine.e
        return self.cache.path(f"{self.remote.key(band)} {self.grid.crs} {pixel}")

    def _tiles(self, window: Window) -> dict[str, Window]:
        """Named by their place on the ground, so that another area's grid finds them too."""
        spans = (
            range(span.start // size, -(-span.stop // size))
            for span, size in zip(window, self.tile, strict=True)
        )
        (height, width), tiles = self.tile, {}
        for row, column in product(*spans):
            if self.wanted is None or self.wanted[row, column]:
                top, left = row * height, column * width
                full = slice(top, top + height), slice(left, left + width)
                tile = overlap(full, whole(self.grid)) or full
                x, y = self.grid.affine @ (left, top)
                tiles[f"{x:.11g}_{y:.11g}_{'x'.join(map(str, shape_of(tile)))}"] = tile
        return tiles


@lru_cache(maxsize=256)  # every date of a Sentinel-2 tile has the same grid
def _tiles_touching(outline: shapely.Geometry, grid: GeoBox, tile: tuple[int, int]) -> np.ndarray:
    to_pixels = (~grid.affine).to_shapely()
    shape = shapely.affinity.affine_transform(_outline_in(outline, grid), to_pixels)
    tops, lefts = np.ogrid[: grid.height : tile[0], : grid.width : tile[1]]
    reach = _RESAMPLING_REACH
    shapely.prepare(shape)
    return shapely.intersects(
        shape,
        shapely.box(lefts - reach, tops - reach, lefts + tile[1] + reach, tops + tile[0] + reach),
    )


@cached(LRUCache(16), key=lambda outline, grid: (outline, grid.crs), lock=threading.Lock())
def _outline_in(outline: shapely.Geometry, grid: GeoBox) -> shapely.Geometry:
    return outline_in(read_polygons(outline), grid)
