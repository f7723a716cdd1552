"""Gaussian mixtures with full covariances. Both steps of EM are one matrix product.

A component's log density is linear in a row's quadratic terms, and so are its moments.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geosm.models import kernels

_TOLERANCE, _MOST_STEPS, _LEAST_VARIANCE = 1e-3, 100, 1e-6  # as in scikit-learn
_NARROW = 1e-3  # a variance below which float32 is too coarse
_FIRST_ROWS, _START_ROWS, _START_STEPS = 12_000, 4000, 20
_CACHED_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    log_likelihood: float = np.nan  # for each of the rows that it was fitted to

    def bic(self, rows: int) -> float:
        count, features = self.means.shape
        parameters = count * (features + 1) * (features + 2) // 2 - 1
        return parameters * np.log(rows) - 2 * rows * self.log_likelihood

    def labels(self, x: np.ndarray) -> np.ndarray:
        labels, step = np.empty(len(x), np.int16), _CACHED_VALUES // len(self.weights)
        for top in range(0, len(x), step):
            terms = quadratic_terms(x[top : top + step])
            labels[top : top + step] = (terms.T @ self.coefficients.T).argmax(axis=1)
        return labels

    @cached_property
    def coefficients(self) -> np.ndarray:
        """Of the quadratic terms, in each component's weighted log density."""
        features, precisions = self.means.shape[1], np.linalg.inv(self.covariances)
        slopes = np.einsum("kij,kj->ki", precisions, self.means)
        scale = features * np.log(2 * np.pi) + np.linalg.slogdet(self.covariances)[1]
        constants = np.log(self.weights) - (scale + (slopes * self.means).sum(axis=1)) / 2
        first, second = np.triu_indices(features)
        squares = -precisions[:, first, second] / (1 + (first == second))
        return np.column_stack([constants, slopes, squares])


def quadratic_terms(x: np.ndarray) -> np.ndarray:
    """1, each feature and each product of two, as (terms, rows)."""
    columns = np.vstack([np.ones(len(x)), x.T])
    first, second = np.triu_indices(len(columns))
    return columns[first] * columns[second]


class MixtureFitter:
    """Fits mixtures of any size to the same standardised rows, from any number of threads."""

    def __init__(self, x: np.ndarray, seed: int) -> None:
        self._seed, self._features = seed, x.shape[1]
        self._x = x[np.random.default_rng(seed).permutation(len(x))].astype(float)
        self._terms = quadratic_terms(self._x)
        self._single_terms = self._terms.astype(np.float32)

    def fit(self, count: int) -> Mixture:
        """From k-means, then on some rows, which leaves few steps for all of them."""
        some = self._x[: max(_START_ROWS, 50 * count)]
        nearest = _k_means(some, count, np.random.default_rng([self._seed, count]))
        mixture = self._from(np.eye(count)[nearest].T @ self._terms[:, : len(some)].T)
        for rows in sorted({min(max(_FIRST_ROWS, len(some)), len(self._x)), len(self._x)}):
            before = -np.inf
            for _ in range(_MOST_STEPS):
                moments, likelihood = self._moments(mixture, rows)
                mixture = self._from(moments)
                if abs(likelihood - before) < _TOLERANCE:
                    break
                before = likelihood
        likelihood = self._moments(mixture, len(self._x))[1]
        return Mixture(mixture.weights, mixture.means, mixture.covariances, likelihood)

    def _moments(self, mixture: Mixture, rows: int) -> tuple[np.ndarray, float]:
        is_narrow = np.linalg.eigvalsh(mixture.covariances).min() < _NARROW
        terms = (self._terms if is_narrow else self._single_terms)[:, :rows]
        coefficients = mixture.coefficients.astype(terms.dtype)
        moments, likelihood = np.zeros(coefficients.shape), 0.0
        step = _CACHED_VALUES // len(coefficients)
        for block in (terms[:, top : top + step] for top in range(0, rows, step)):
            shares = coefficients @ block
            peaks = kernels.lower_by_peaks(shares)
            totals = np.exp(shares, out=shares).sum(axis=0)
            shares *= 1 / totals
            moments += shares @ block.T
            likelihood += (peaks + np.log(totals)).sum(dtype=float)
        return moments, likelihood / rows

    def _from(self, moments: np.ndarray) -> Mixture:
        features, sizes = self._features, moments[:, 0] + 1e-14
        means = moments[:, 1 : features + 1] / sizes[:, None]
        products = np.empty((len(sizes), features, features))
        first, second = np.triu_indices(features)
        squares = moments[:, features + 1 :] / sizes[:, None]
        products[:, first, second] = products[:, second, first] = squares
        spreads, axes = np.linalg.eigh(products - means[:, :, None] * means[:, None])
        covariances = axes * (spreads.clip(0) + _LEAST_VARIANCE)[:, None] @ axes.swapaxes(1, 2)
        return Mixture(sizes / sizes.sum(), means, covariances)


def _k_means(x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's cluster, from a greedy k-means++ start."""
    lengths = (x**2).sum(axis=1)

    def distances(centres: np.ndarray) -> np.ndarray:
        return ((centres**2).sum(axis=1)[:, None] - 2 * centres @ x.T + lengths).clip(0)

    centres = x[rng.integers(len(x), size=count)]
    gaps = distances(centres[:1])[0]
    for number in range(1, count):
        tried = x[np.searchsorted(np.cumsum(gaps), rng.random(4) * gaps.sum()).clip(0, len(x) - 1)]
        best = (left := np.minimum(gaps, distances(tried))).sum(axis=1).argmin()
        centres[number], gaps = tried[best], left[best]
    for _ in range(_START_STEPS):
        nearest = (x @ (2 * centres.T) - (centres**2).sum(axis=1)).argmax(axis=1)
        sizes = np.bincount(nearest, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(nearest, column, count) for column in x.T])
        centres = np.where(sizes > 0, sums / sizes.clip(1), centres)
    return nearest
