"""Nested cross-validation: nothing that predicts a fold has seen it, not even its interval."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from geosm.models.fitting import Fits, Job, Learner, Split
from geosm.models.stacking import Assembly

Settings = Mapping[int | None, Learner]  # a learner as tuned without each fold, and with all

LEVELS = np.linspace(0, 1, 201)
LEVEL = 0.9


@dataclass(frozen=True)
class Nest:
    """One design on one split."""

    members: Sequence[Settings]
    combiner: str
    split: Split
    bounds: tuple[float, float]

    def assembly(self, outer: int | None) -> Assembly:
        learners = [settings[outer] for settings in self.members]
        return Assembly(learners, self.combiner, self.split, outer)

    def on_other_rows(self, split: Split) -> Nest:
        """Folds that the tuning did not follow, so all take the final settings."""
        final = [dict.fromkeys(settings, settings[None]) for settings in self.members]
        return replace(self, members=final, split=split)

    def jobs(self, whole: bool = False) -> list[Job]:
        """For `predictions`; with `whole`, for the intervals and the final model too."""
        outers = [*self.split.numbers, *[None] * whole]
        return [job for outer in outers for job in self.assembly(outer).jobs(inner=whole)]

    def predictions(self, fits: Fits) -> np.ndarray:
        predicted = np.empty(len(self.split.y))
        for outer in self.split.numbers:
            assembly = self.assembly(outer)
            parts = assembly.outer_predictions(fits)
            predicted[~assembly.rows] = assembly.weights(fits).predict(parts)
        return predicted.clip(*self.bounds)

    def half_widths(self, fits: Fits) -> np.ndarray:
        """Of each row's interval at `LEVEL`, from the errors inside the other folds."""
        widths = np.empty(len(self.split.y))
        for outer in self.split.numbers:
            assembly = self.assembly(outer)
            inner = assembly.weights(fits).predict(assembly.inner_predictions(fits))
            errors = self.error_quantiles(inner.clip(*self.bounds), assembly.rows)
            widths[~assembly.rows] = np.interp(LEVEL, LEVELS, errors)
        return widths

    def error_quantiles(self, predicted: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Absolute errors at `LEVELS`. Groups count alike, as a new one may be like any."""
        errors = np.abs(predicted - self.split.y[rows])
        groups = np.arange(len(errors)) if self.split.groups is None else self.split.groups[rows]
        weights = 1 / np.bincount(groups)[groups]
        levels = np.minimum(LEVELS * (1 + 1 / len(errors)), 1)
        return np.quantile(errors, levels, method="inverted_cdf", weights=weights)

    def seconds(self, fits: Fits) -> float:
        """Of the fits that the final model needs, one after another."""
        return sum(fits.done[job].seconds for job in self.assembly(None).jobs())


def training_means(split: Split) -> np.ndarray:
    """The baseline: for each row, the mean of the other folds."""
    sums, counts = np.bincount(split.folds, split.y), np.bincount(split.folds)
    return ((sums.sum() - sums) / (counts.sum() - counts))[split.folds]
