"""Pixels of one grid on another.

Positions are projected at nodes fixed to the target grid, so that a pixel's value does not depend
on the window that it is read in, as it would with GDAL's approximate transformer.
"""

from __future__ import annotations

import math

import numpy as np
from odc.geo.geobox import GeoBox

from geosm.core.grid import Window, longitudes_near, overlap, shape_of, whole
from geosm.io import kernels
from geosm.io.kernels import NODE_SPACING

_FINER_BY = 1.2  # a source this much finer than the target is sampled more than once per pixel


class Resampler:
    """Fills `window` of `target` from the `needed` window of `source`, if there is one."""

    def __init__(self, source: GeoBox, target: GeoBox, window: Window) -> None:
        self._window = window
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

    def __call__(self, values: np.ndarray, samples: int) -> np.ndarray:
        out = np.empty(shape_of(self._window), np.float32)
        top, left = (span.start % NODE_SPACING for span in self._window)
        kernels.resample(values, self._nodes, top, left, samples, out)
        return out


def samples_per_pixel(target_side: float, source_side: float) -> int:
    """How many samples across a target pixel leave no source pixel out."""
    ratio = target_side / source_side
    return 1 if ratio < _FINER_BY else math.ceil(ratio - 0.01)
