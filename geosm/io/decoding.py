"""Layers, and a window of them on their own grid: decoded, and hidden where their mask says."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geosm.core.grid import Window, overlap, relative, shape_of
from geosm.io import kernels
from geosm.io.encoding import Encoding
from geosm.io.remote.source import CachedSource
from geosm.io.resampling import Repeater, Resampler, place_of
from geosm.io.sources import OneOpenSource, Source

Slot = tuple[int, str]  # time step and variable


@dataclass(frozen=True)
class Layer:
    """Where `mask` does not decode to 1, the layer is missing."""

    source: Source
    band: Any
    variable: str
    step: int
    encoding: Encoding
    mask: Layer | None = None

    @property
    def slot(self) -> Slot:
        return self.step, self.variable


class Decoder:
    """Reads the layers of one piece, so that those with one mask share it."""

    def __init__(self, opened: OneOpenSource) -> None:
        self._opened = opened
        self._clear: dict[tuple, np.ndarray] = {}

    def read(
        self, layers: Sequence[Layer], window: Window, in_power: Collection[Slot]
    ) -> Iterator[np.ndarray]:
        """Layers of one source."""
        source = layers[0].source
        inside, apart = _masks_of(layers)
        clear = {mask: self._placed(mask, source, window) for mask in apart}
        stored = self._opened.read(source, [layer.band for layer in (*layers, *inside)], window)
        for mask, values in zip(inside, stored[len(layers) :], strict=True):
            clear[mask] = mask.encoding.decode(values, source.name)
        for layer, values in zip(layers, stored, strict=False):
            values = layer.encoding.decode(values, source.name, layer.slot in in_power)
            if layer.mask:
                kernels.hide_unless(values, clear[layer.mask])
            yield values

    def _placed(self, mask: Layer, source: Source, window: Window) -> np.ndarray:
        key = mask, id(source.grid), *((span.start, span.stop) for span in window)
        if key not in self._clear:
            covered, mover = _mask_mover(mask, source, window)
            clear = np.zeros(shape_of(window), np.float32)
            if covered and mover and mover.needed:
                stored = self._opened.read(mask.source, [mask.band], mover.needed)[0]
                placed = mover(mask.encoding.decode(stored, mask.source.name))
                if covered == window and placed is not stored:
                    clear = placed
                else:
                    clear[relative(covered, window)] = placed
            self._clear[key] = clear
        return self._clear[key]


def downloads_for(layers: Sequence[Layer], window: Window) -> list[Callable[[], None]]:
    """Jobs that fetch a window of one source's layers, and of their masks."""
    source = layers[0].source
    inside, apart = _masks_of(layers)
    reads = [(source, [layer.band for layer in (*layers, *inside)], window)]
    for mask in apart:
        if (mover := _mask_mover(mask, source, window)[1]) and mover.needed:
            reads.append((mask.source, [mask.band], mover.needed))
    return [
        job
        for source, bands, needed in reads
        if isinstance(source, CachedSource)
        for job in source.downloads(bands, needed)
    ]


def _masks_of(layers: Sequence[Layer]) -> tuple[list[Layer], list[Layer]]:
    """The masks in the layers' own source, which are read with them, and those in others."""
    masks = dict.fromkeys(layer.mask for layer in layers if layer.mask)
    inside = [mask for mask in masks if mask.source is layers[0].source]
    return inside, [mask for mask in masks if mask.source is not layers[0].source]


def _mask_mover(
    mask: Layer, source: Source, window: Window
) -> tuple[Window | None, Repeater | Resampler | None]:
    place = place_of(mask.source.grid, source.grid, True)
    covered = overlap(window, place.window)
    return covered, covered and place.mover(covered)
