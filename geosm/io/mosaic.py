"""Tiles of one map, joined before they are resampled, which leaves no seam between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
from odc.geo.geobox import GeoBox

from geosm.core.grid import Window, cropped, footprint, hull, placement
from geosm.io.decoding import Layer
from geosm.io.encoding import ELEVATION, PLAIN, Encoding
from geosm.io.reader import Reader
from geosm.io.sources import Fill
from geosm.io.target import Target, by_lattice


@dataclass(frozen=True, eq=False)
class _Mosaic:
    """A reader of one map, as a source."""

    reader: Reader

    @property
    def name(self) -> str:
        return self.reader.layers[0].source.name

    @property
    def grid(self) -> GeoBox:
        return self.reader.grid

    @property
    def tile(self) -> tuple[int, int]:
        return self.reader.tiling.height, self.reader.tiling.width

    def pack(self, band: None) -> Hashable:
        return 0

    def opened(self) -> AbstractContextManager[Fill]:
        return nullcontext(self._fill)

    def _fill(self, bands: Sequence[None], window: Window, out: np.ndarray) -> None:
        (out[:],) = self.reader.read(window).values()

    def identity(self) -> Hashable:
        return self.reader.token


def static_reader(layers: Sequence[Layer], target: Target) -> Reader:
    """A reader of layers that are all tiles of one variable."""
    on_grid = defaultdict(list)
    for layer in layers:
        on_grid[layer.source.grid].append(layer)
    joined = []
    for lattice, alike in by_lattice(on_grid).items():
        tiles = [layer for grid in alike for layer in on_grid[grid]]
        if len(tiles) > 1 and not placement(lattice, target.pixels):
            around = cropped(lattice, hull([footprint(grid, lattice) for grid in alike]))
            kind = ELEVATION if tiles[0].encoding.kind == ELEVATION else PLAIN
            source = _Mosaic(Reader(tuple(tiles), 1, around))
            tiles = [Layer(source, None, tiles[0].variable, 0, Encoding(kind))]
        joined += tiles
    return Reader(tuple(joined), 1, target.pixels, target.factor, target.area)
