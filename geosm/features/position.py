"""Where pixels lie on the sphere, for a table's rows and for a map alike.

Projecting every pixel would cost more than the model. So pixels about a kilometre apart are
projected, and the rest interpolated, which errs by less than float32 can show.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.encodings import POSITION, on_sphere
from geosm.core.grid import Window, pixel_side, shape_of

_METRES_APART = 1000


@dataclass(frozen=True)
class Positions:
    grid: GeoBox
    step: int

    @classmethod
    def of(cls, grid: GeoBox) -> Positions:
        return cls(grid, max(1, int(_METRES_APART / pixel_side(grid))))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
        (down, south), (across, east) = self._split(rows), self._split(columns)
        nodes = self._nodes(down + np.array([0, 1])[:, None, None], across + np.array([[0], [1]]))
        top, bottom = _between(nodes[:, :, 0], nodes[:, :, 1], east).swapaxes(0, 1)
        return dict(zip(POSITION, _between(top, bottom, south).astype(np.float32), strict=True))

    def within(self, window: Window) -> dict[str, np.ndarray]:
        (down, south), (across, east) = (self._split(np.r_[span]) for span in window)
        nodes = self._nodes(*np.ogrid[down[0] : down[-1] + 2, across[0] : across[-1] + 2])
        lines = _between(nodes[..., across - across[0]], nodes[..., across - across[0] + 1], east)
        found = np.empty((len(POSITION), *shape_of(window)), np.float32)
        starts = np.searchsorted(down, range(down[0], down[-1] + 2))
        for line, rows in enumerate(map(slice, starts, starts[1:])):
            found[:, rows] = _between(
                lines[:, line, None], lines[:, line + 1, None], south[rows, None]
            )
        return dict(zip(POSITION, found, strict=True))

    def _split(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return pixels // self.step, pixels % self.step / self.step

    def _nodes(self, down: np.ndarray, across: np.ndarray) -> np.ndarray:
        rows, columns = np.broadcast_arrays(down * self.step + 0.5, across * self.step + 0.5)
        to_degrees = self.grid.crs.transformer_to_crs(CRS("EPSG:4326"))
        return on_sphere(*to_degrees(*self.grid.affine @ (columns, rows)))


def _between(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    return start + (end - start) * share
