"""Pixels of one grid on another.

Positions are projected at nodes fixed to the target grid, so that a pixel's value does not depend
on the window that it is read in, as it would with GDAL's approximate transformer.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from odc.geo.geobox import GeoBox

from geosm.core.grid import (
    Window,
    footprint,
    longitudes_near,
    overlap,
    pixel_side,
    placement,
    refined,
    relative,
    shape_of,
    whole,
)
from geosm.io import kernels
from geosm.io.kernels import NODE_SPACING

_FINER_BY = 1.2  # a source this much finer than the target is sampled more than once per pixel


@dataclass(frozen=True, eq=False)
class Place:
    """How a source's grid lies on a target: `window` of the target holds it.

    Each source pixel is `repeat`² target pixels, or, with `repeat` 0, it must be resampled.
    """

    source: GeoBox
    target: GeoBox
    window: Window
    repeat: int
    samples: int = 1

    def mover(self, window: Window) -> Repeater | Resampler:
        """For a window of the target that lies within `self.window`."""
        if self.repeat:
            return Repeater(relative(window, self.window), self.repeat)
        return Resampler(self.source, self.target, window, self.samples)


@lru_cache(maxsize=4096)
def place_of(source: GeoBox, target: GeoBox, may_repeat: bool = False) -> Place:
    repeat = max(1, round(source.affine.a / (target.affine.a or math.inf))) if may_repeat else 1
    if window := placement(refined(source, repeat), target):
        return Place(source, target, window, repeat)
    samples = samples_per_pixel(pixel_side(target), pixel_side(source))
    return Place(source, target, footprint(source, target), 0, samples)


class Repeater:
    """Fills a window of finer pixels from the `needed` coarse ones."""

    def __init__(self, window: Window, repeat: int) -> None:
        self._window, self._repeat = window, repeat
        rows, columns = (slice(span.start // repeat, -(-span.stop // repeat)) for span in window)
        self.needed = rows, columns

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if self._repeat == 1:
            return values
        out = np.empty(shape_of(self._window), np.float32)
        top, left = (span.start % self._repeat for span in self._window)
        kernels.repeat(values, self._repeat, top, left, out)
        return out


class Resampler:
    """Fills `window` of `target` from the `needed` window of `source`, if there is one."""

    def __init__(self, source: GeoBox, target: GeoBox, window: Window, samples: int) -> None:
        self._window, self._samples = window, samples
        rows, columns = (
            np.arange(span.start // NODE_SPACING, span.stop // NODE_SPACING + 2) * NODE_SPACING
            for span in window
        )
        x, y = target.affine @ np.meshgrid(columns, rows)
        if source.crs != target.crs:
            x, y = target.crs.transformer_to_crs(source.crs)(x, y)
        x = longitudes_near(x, source) if source.crs.geographic else x
        nodes = np.stack((~source.affine @ (x, y))[::-1])
        self.needed: Window | None = None
        if np.isfinite(nodes).all():
            down, across = (
                slice(math.floor(at.min()) - 1, math.ceil(at.max()) + 1) for at in nodes
            )
            self.needed = overlap((down, across), whole(source))
        if self.needed:
            self._nodes = nodes - np.array([span.start for span in self.needed])[:, None, None]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        out = np.empty(shape_of(self._window), np.float32)
        top, left = (span.start % NODE_SPACING for span in self._window)
        kernels.resample(values, self._nodes, top, left, self._samples, out)
        return out


def samples_per_pixel(target_side: float, source_side: float) -> int:
    """How many samples across a target pixel leave no source pixel out."""
    ratio = target_side / source_side
    return 1 if ratio < _FINER_BY else math.ceil(ratio - 0.01)
