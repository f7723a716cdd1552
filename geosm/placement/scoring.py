"""How well a network's readings predict the other cells."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from geosm.placement.cells import Cells, mean_of
from geosm.placement.fields import DEVIATIONS, Field, Placed

_SCORED_CELLS, _SCORED_VALUES = 4000, 300_000
_BLOCKS_ACROSS = 5


@dataclass(frozen=True, eq=False)
class Test:
    """A field that learnt from the dates `history`, on the sample of cells."""

    field: Field
    history: np.ndarray
    cells: Cells
    placed: Placed

    @classmethod
    def of(cls, field: Field, history: np.ndarray, cells: Cells, dates: int) -> Test:
        cells = (
            cells[: int(np.clip(_SCORED_VALUES // dates, 500, _SCORED_CELLS))]
            if dates > 1
            else cells
        )
        return cls(field, history, cells, field.placed(cells.on(history)))

    def errors(self, sensors: Cells, readings: np.ndarray, truth: np.ndarray) -> np.ndarray:
        surface = self.field.given(sensors.on(self.history), readings)
        return self.elsewhere(sensors, surface.mean(self.placed) - truth)

    def spread(
        self, sensors: Cells, readings: np.ndarray, truth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The errors, and the deviations that were expected of them."""
        mean, deviation = self.field.given(sensors.on(self.history), readings).predict(self.placed)
        return self.elsewhere(sensors, mean - truth), deviation

    def elsewhere(self, sensors: Cells, errors: np.ndarray) -> np.ndarray:
        """NaN in the sensors' own cells."""
        numbers = (cells.pixels.astype(int) @ [1 << 32, 1] for cells in (self.cells, sensors))
        errors[np.isin(*numbers)] = np.nan
        return errors

    def left_out(self, sensors: Cells, readings: np.ndarray) -> np.ndarray:
        """Each sensor's errors when the others predict it."""
        known, errors = sensors.on(self.history), []
        for own in np.eye(len(sensors), dtype=bool):
            surface = self.field.given(known[~own], readings[~own])
            errors.append(surface.mean(self.field.placed(known[own])) - readings[own])
        return np.concatenate(errors)


def rmse(errors: np.ndarray, axis: int | None = None) -> np.ndarray:
    return np.sqrt(mean_of(errors**2, axis))


def error_scores(errors: np.ndarray, prefix: str = "") -> dict[str, float]:
    found = {"rmse": rmse(errors), "bias": mean_of(errors), "mae": mean_of(np.abs(errors))}
    return {prefix + name: float(value) for name, value in found.items()}


def coverage(errors: np.ndarray, deviations: np.ndarray) -> float:
    return float(mean_of(0 * errors + (np.abs(errors) <= DEVIATIONS * deviations)))


def standard_error(errors: np.ndarray) -> float:
    """Of the RMSE, with dates as the independent units."""
    by_date = mean_of(errors**2, 0)
    by_date = by_date[~np.isnan(by_date)]
    return (
        float(by_date.std(ddof=1) / np.sqrt(len(by_date)) / (2 * np.sqrt(by_date.mean()) or 1))
        if len(by_date) > 1
        else 0
    )


def paired_p(differences: np.ndarray) -> float:
    """Two-sided, of a mean of 0."""
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2 or not (spread := differences.std(ddof=1)):
        return np.nan
    t = abs(differences.mean()) / spread * np.sqrt(len(differences))
    return float(2 * special.stdtr(len(differences) - 1, -t))


def significance(errors: Mapping[int, np.ndarray], pixels: np.ndarray) -> pd.DataFrame:
    """For each pair of counts: the paper's test of the cells' residuals, and one that takes the
    mean squared errors of spatial blocks, since neighbouring cells are not independent."""
    places = ((pixels - pixels.min(axis=0)) / (np.ptp(pixels, axis=0) + 1) * _BLOCKS_ACROSS).astype(
        int
    )
    blocks = (pd.DataFrame(errors) ** 2).groupby(places @ [_BLOCKS_ACROSS, 1]).mean()
    rows = [
        (
            one,
            other,
            paired_p(errors[one] - errors[other]),
            paired_p((blocks[one] - blocks[other]).to_numpy()),
        )
        for one, other in combinations(errors, 2)
    ]
    return pd.DataFrame(rows, columns=["count", "other", "p_cells", "p_blocks"])
