"""The layers as standardised features."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from geosm.placement.cells import Cells
from geosm.placement.landscape import ASPECT_PARTS


@dataclass(frozen=True, eq=False)
class Scaling:
    """Constant layers are left out. If all are, position stands in for them.

    With `in_degrees`, aspect is one number from 0 to 360, as in the paper.
    """

    layers: list[str]
    in_degrees: bool
    names: list[str]
    means: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, cells: Cells, layers: list[str], in_degrees: bool) -> Scaling:
        columns = _columns(cells, layers, in_degrees)
        varied = [name for name, v in columns.items() if v.std() > 1e-6 * abs(v.mean())]
        names = [name for name in varied if name not in _AXES] or list(_AXES)
        means, spreads = (np.array([f(columns[name]) for name in names]) for f in (np.mean, np.std))
        if (parts := np.isin(names, ASPECT_PARTS)).any():  # together they weigh as one layer
            spreads[parts] = np.linalg.norm(spreads[parts])
        return cls(layers, in_degrees, names, means, np.where(spreads > 0, spreads, 1))

    def __call__(self, cells: Cells) -> Cells:
        """A value that an existing sensor's cell lacks counts as average."""
        columns = _columns(cells, self.layers, self.in_degrees)
        values = (
            np.column_stack([columns[name] for name in self.names]) - self.means
        ) / self.spreads
        return replace(cells, features=np.nan_to_num(values).astype(np.float32))


_AXES = ("grid row", "grid column")


def layer_values(cells: Cells, layers: list[str]) -> dict[str, np.ndarray]:
    """As people know them, with aspect in degrees."""
    values = dict(zip(layers, cells.features.T.astype(float), strict=True))
    if set(ASPECT_PARTS) <= set(values):
        values["aspect"] = np.degrees(np.arctan2(*map(values.pop, ASPECT_PARTS))) % 360
    return values


def _columns(cells: Cells, layers: list[str], in_degrees: bool) -> dict[str, np.ndarray]:
    plain = dict(zip(layers, cells.features.T.astype(float), strict=True))
    return (layer_values(cells, layers) if in_degrees else plain) | dict(
        zip(_AXES, cells.pixels.T, strict=True)
    )
