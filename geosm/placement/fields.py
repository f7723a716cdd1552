"""Two ways from a few sensors' readings to every cell."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

import numpy as np
from scipy.optimize import nnls

from geosm.models.gp import GaussianProcess, Kernel, likeliest_length
from geosm.placement.cells import Cells, mean_of

LEVEL, DEVIATIONS = 0.9, 1.6449
LEARNING_CELLS = 4000
_PAIRED_CELLS = 400
_FEATURE_LENGTHS, _EXTENT_SHARES = (0.5, 1, 2), (0.03, 0.08, 0.2, 0.5, 1.2)
_PRIOR_SENSORS = 5  # what the usual variance counts for, beside one date's readings
_LEAST_NOISE = 0.1  # of the residual variance
_FEWEST_DATES = 3  # in each half of a cell's history


class Field(Protocol):
    def placed(self, cells: Cells) -> Placed: ...

    def given(self, sensors: Cells, readings: np.ndarray) -> Surface:
        """`sensors` carry their history, and `readings` are (sensors, dates)."""


@dataclass(frozen=True, eq=False)
class Placed:
    """Cells as a field sees them."""

    points: np.ndarray
    means: np.ndarray
    noise: np.ndarray


@dataclass(frozen=True, eq=False)
class Surface:
    """A field once the sensors are read. Results are (cells, dates), and NaN without a reading."""

    process: GaussianProcess
    levels: np.ndarray  # for each date
    scales: np.ndarray  # of the variance, likewise

    def mean(self, cells: Placed) -> np.ndarray:
        return self._raised(self.process.mean(cells.points), cells)

    def predict(self, cells: Placed) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation."""
        mean, variance = self.process.predict(cells.points)
        deviation = np.sqrt((variance.T + cells.noise[:, None]) * self.scales)
        return self._raised(mean, cells), deviation + 0 * self.levels

    def _raised(self, mean: np.ndarray, cells: Placed) -> np.ndarray:
        return mean.T + (cells.means[:, None] + self.levels).astype(mean.dtype)


@dataclass(frozen=True, eq=False)
class PublishedField:
    """One squared exponential on the landscape, without noise, fitted to the sensors' means."""

    def placed(self, cells: Cells) -> Placed:
        nothing = np.zeros(len(cells), np.float32)
        return Placed(cells.features, nothing, nothing)

    def given(self, sensors: Cells, readings: np.ndarray) -> Surface:
        means = mean_of(sensors.series, 1)
        known = ~np.isnan(means)
        length = likeliest_length(sensors.features[known], means[known]) if known.any() else 1
        kernel = Kernel(np.ones(1), np.full((1, sensors.features.shape[1]), length))
        anomalies = readings - (levels := mean_of(readings, 0))
        process = GaussianProcess(kernel, sensors.features, 0, anomalies.T)
        return Surface(process, levels, mean_of(anomalies**2, 0))


@dataclass(frozen=True, eq=False)
class SharedField:
    """A cell is its usual offset, plus its own share of the catchment's swing, plus a residual.

    The residual is smooth in the landscape and on the map, with a noise of the cell's own. A cell's
    offset, share and noise come from its history, trusted only as far as the history's first half
    foretells its second over all cells. All dates share the kernel.
    """

    level: float
    swings: np.ndarray  # of the catchment's mean, at each date of the history
    trust: np.ndarray  # in offsets, shares and noise
    spreads: np.ndarray  # the variances of true offsets and shares
    residual: float
    kernel: Kernel
    scale: float = 1.0

    @classmethod
    def of_landscape(cls, cells: Cells) -> SharedField:
        """With no moisture to learn from, landscape and distance are taken to matter alike."""
        kernel = _kernel(cells, (0.35, 0.35), 1, 0.5, 1)
        return cls(0, np.empty(0), np.zeros(3), np.zeros(2), 1, kernel)

    @classmethod
    def fitted(cls, cells: Cells, uses_history: bool = True) -> SharedField:
        areal = mean_of(cells.series, 0)
        for _ in range(3):  # so that a date is not wetter for lacking its dry cells
            offsets = np.nan_to_num(mean_of(cells.series - areal, 1))
            areal = mean_of(cells.series - (offsets - offsets.mean())[:, None], 0)
        level = float(mean_of(areal))
        swings, apart = areal - level, cells.series - areal
        halves = np.array_split(np.arange(len(swings)), 2)
        trust, spreads = np.zeros(3), np.zeros(2)
        residuals = apart.copy()
        if uses_history and len(halves[1]) >= _FEWEST_DATES:
            lines = [_lines(apart[:, half], swings[half]) for half in halves]
            for term in range(2):
                trust[term], spreads[term] = _agreement(lines[0][term], lines[1][term])
            for half, (offsets, shares) in zip(halves, lines[::-1], strict=True):
                foretold = np.nan_to_num([trust[0] * offsets, trust[1] * shares])
                residuals[:, half] -= foretold[0][:, None] + np.outer(foretold[1], swings[half])
            noises = (_log_variances(residuals[:, half]) for half in halves)
            trust[2] = _agreement(*noises)[0]
        residual = float(mean_of(residuals**2)) or 1e-12
        swing = float(mean_of(swings**2)) + residual
        kernel = _fitted_kernel(cells[:_PAIRED_CELLS], residuals[:_PAIRED_CELLS], residual, swing)
        # A whole history is twice as long as the halves that were compared.
        return cls(level, swings, 2 * trust / (1 + trust), spreads, residual, kernel)

    def placed(self, cells: Cells) -> Placed:
        offsets = shares = noises = np.full(len(cells), np.nan)
        if self.trust.any() and cells.series.shape[1]:
            apart = cells.series - np.float32(self.level + self.swings)
            offsets, shares = _lines(apart, self.swings)
            offsets, shares = self.trust[0] * offsets, self.trust[1] * shares
            fitted = offsets[:, None] + np.outer(shares, self.swings)
            noises = self.trust[2] * (_log_variances(apart - fitted) - np.log(self.residual))
        own = self.residual * np.exp(np.nan_to_num(noises))
        noise = np.maximum(own - self.kernel.variances.sum(), _LEAST_NOISE * self.residual)
        noise += np.isnan(offsets) * (self.spreads @ [1, self.kernel.shared])
        points = np.column_stack([cells.features, cells.metres, 1 + np.nan_to_num(shares)])
        return Placed(points, self.level + np.nan_to_num(offsets), noise)

    def given(self, sensors: Cells, readings: np.ndarray) -> Surface:
        own = self.placed(sensors)
        process = GaussianProcess(self.kernel, own.points, own.noise, (readings.T - own.means))
        # On a date when the sensors stray further than usual, so do the cells.
        read = (~np.isnan(readings)).sum(axis=0)
        unrest = (_PRIOR_SENSORS + process.misfits) / (_PRIOR_SENSORS + read)
        return Surface(process, 0 * mean_of(readings, 0), self.scale**2 * unrest)

    def scaled_to(self, errors: np.ndarray, deviations: np.ndarray) -> SharedField:
        """With deviations such that the interval holds `LEVEL` of these errors."""
        ratios = np.abs(errors / deviations)
        if not (ratios := ratios[np.isfinite(ratios)]).size:
            return self
        return replace(self, scale=self.scale * float(np.quantile(ratios, LEVEL)) / DEVIATIONS)


def _lines(apart: np.ndarray, swings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's offset from the catchment's mean, and how much more than it the cell swings."""
    known = ~np.isnan(apart)
    values, swings = np.where(known, apart, 0), np.nan_to_num(swings)
    counts, sums, squares = (known @ np.column_stack([swings**0, swings, swings**2])).T
    counts = np.where(counts >= _FEWEST_DATES, counts, np.nan)
    level, usual = values.sum(axis=1) / counts, sums / counts
    # A cell that was seen in one season only says little of its swing.
    spread = squares - sums * usual + 2 * swings.var() + 1e-30
    shares = (values @ swings - level * sums) / spread
    return level - shares * usual, shares


def _log_variances(residuals: np.ndarray) -> np.ndarray:
    enough = (~np.isnan(residuals)).sum(axis=1) >= _FEWEST_DATES
    return np.log(np.where(enough, mean_of(residuals**2, 1), np.nan) + 1e-30)


def _agreement(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """How much of one estimate shows again in the other, and the variance that they share."""
    if (both := ~np.isnan(first + second)).sum() < _FEWEST_DATES:
        return 0, 0
    (one, shared), (_, other) = np.cov(first[both], second[both])
    return (2 * shared / (one + other), shared) if shared > 0 else (0, 0)


def _kernel(cells: Cells, variances: object, length: float, share: float, swing: float) -> Kernel:
    features = cells.features.shape[1]
    lengths = np.full((2, features + cells.metres.shape[1] + 1), np.inf)
    lengths[0, :features] = length * np.sqrt(features) / 2
    lengths[1, features:-1] = share * (np.sqrt(cells.metres.var(axis=0).sum()) or 1)
    return Kernel(np.array(variances, float), lengths, swing)


def _fitted_kernel(cells: Cells, residuals: np.ndarray, variance: float, swing: float) -> Kernel:
    """The one that best follows the residuals' covariance between pairs of cells."""
    known, values = (~np.isnan(residuals)).astype(float), np.nan_to_num(residuals)
    counts = known @ known.T
    pairs = np.nonzero(np.triu(counts, 1))
    if len(pairs[0]) < _FEWEST_DATES:
        return _kernel(cells, (0, 0), 1, 1, swing)
    observed = (values @ values.T)[pairs] / counts[pairs] / variance
    points = np.column_stack([cells.features, cells.metres, np.zeros(len(cells))])

    def shape(variances: tuple[int, int], length: float, share: float) -> np.ndarray:
        found = _kernel(cells, variances, length, share, 0).between(points, points)[pairs]
        return found - found.mean()  # the residuals have lost each date's mean

    by_landscape = {length: shape((1, 0), length, 1) for length in _FEATURE_LENGTHS}
    by_distance = {share: shape((0, 1), 1, share) for share in _EXTENT_SHARES}
    fits = {
        (length, share): nnls(np.column_stack([by_landscape[length], by_distance[share]]), observed)
        for length, share in product(by_landscape, by_distance)
    }
    best = min(fits, key=lambda lengths: fits[lengths][1])
    parts = fits[best][0] / max(1, fits[best][0].sum() / (1 - _LEAST_NOISE))
    return _kernel(cells, variance * parts, *best, swing)
