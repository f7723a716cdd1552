"""Some cells of a catchment, as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Cells:
    """Every array has a row for each cell."""

    pixels: np.ndarray  # row and column, as fractions: a centre ends in .5
    features: np.ndarray
    metres: np.ndarray
    series: np.ndarray  # (cells, dates)

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, chosen: Any) -> Cells:
        return Cells(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def on(self, dates: Any) -> Cells:
        return replace(self, series=self.series[:, dates])

    def rescaled(self, scale: float, offset: float) -> Cells:
        return replace(self, series=self.series * np.float32(scale) + np.float32(offset))

    def __add__(self, other: Cells) -> Cells:
        pairs = ((getattr(self, one.name), getattr(other, one.name)) for one in fields(self))
        return Cells(*map(np.concatenate, pairs))


def mean_of(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Without the missing values; NaN where all are."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(axis, float) / known.sum(axis)
