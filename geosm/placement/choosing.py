"""Networks as positions among the candidates, of which the first are the existing sensors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geosm.core.errors import OptionError
from geosm.models.gp import GaussianProcess
from geosm.models.mixture import Mixture
from geosm.placement.cells import Cells
from geosm.placement.fields import SharedField

_POOL, _TARGETS, _EXCHANGES = 1500, 500, 2
_RANDOM_TRIES = 20


@dataclass(frozen=True, eq=False)
class Room:
    """The candidates, and the least distance between a new sensor and any other.

    A new sensor has a cell to itself, since a map gives all in one cell the same reading. Stations
    have their own readings, and may share one.
    """

    candidates: Cells
    existing: int
    spacing: float
    are_stations: bool

    @cached_property
    def _places(self) -> np.ndarray:
        pixels = self.candidates.pixels
        return (pixels if self.are_stations else np.floor(pixels)) @ [1, 1j]

    def clear_of(self, sites: list[int], among: int | None = None) -> np.ndarray:
        metres, places = self.candidates.metres[:among], self._places[:among]
        clear = np.ones(len(metres), bool)
        clear[: self.existing] = False
        for site in sites:
            clear &= places != self._places[site]
            if self.spacing:
                gaps = metres - self.candidates.metres[site]
                clear &= np.einsum("ij,ij->i", gaps, gaps) >= self.spacing**2
        return clear

    def filled(self, count: int, merit: Callable[[list[int]], np.ndarray]) -> list[int] | None:
        """One best site after another, among the candidates that `merit` rates."""
        sites = list(range(self.existing))
        while len(sites) < count:
            rated = merit(sites)
            if len(sites) == self.existing:
                clear = self.clear_of(sites, len(rated))
            else:
                clear &= self.clear_of(sites[-1:], len(rated))
            if not clear.any():
                return None
            sites.append(int(np.where(clear, rated, -np.inf).argmax()))
        return sites

    def packed(self, count: int) -> list[int]:
        """As many as fit, up to `count`, when sweeps from each side take the first free place."""
        best: list[int] = []
        for turn in np.linspace(0.001, 2 * np.pi, 8, endpoint=False):
            along = self.candidates.pixels @ [np.cos(turn), np.sin(turn)]
            sites = list(range(self.existing))
            clear = self.clear_of(sites)
            while len(sites) < count and clear.any():
                sites.append(int(np.where(clear, along, -np.inf).argmax()))
                clear &= self.clear_of(sites[-1:])
            if len(best := max(best, sites, key=len)) == count:
                break
        return best

    def check(self, count: int) -> None:
        if (fits := len(self.packed(count))) < count:
            new = len(np.setdiff1d(self._places[self.existing :], self._places[: self.existing]))
            why = f"at min_spacing (--min-spacing) {self.spacing:g} m, room was found for {fits}"
            if new + self.existing < count:
                why = f"only {new:,} places are allowed"
                why += " (one to a cell, by its centre or a candidate)" * (not self.are_stations)
            raise OptionError(
                f"{count} sensors cannot be placed: {why}. Ask for fewer with counts (--counts), "
                "or ease the constraints."
            )

    def at_centres(self, features: np.ndarray, mixture: Mixture) -> list[int]:
        """The paper's rule. Each existing sensor stands for the component that is nearest to it."""
        means = list(mixture.means[np.argsort(-mixture.weights, kind="stable")].astype(np.float32))
        for sensor in features[: self.existing]:
            means.pop(int(np.square(means - sensor).sum(axis=1).argmin()))
        lengths, count = np.einsum("ij,ij->i", features, features), len(mixture.means)
        nearness = 2 * np.reshape(means, (-1, features.shape[1])) @ features.T - lengths
        found = self.filled(count, lambda sites: nearness[len(sites) - self.existing])
        return found or self.packed(count)

    def at_random(self, count: int, rng: np.random.Generator) -> list[int] | None:
        some = min(len(self.candidates), self.existing + _POOL)
        for _ in range(_RANDOM_TRIES):
            if found := self.filled(count, lambda _: rng.random(some)):
                return found
        return None


class LeastVariance:
    """Sites that leave the least variance of prediction over the catchment, under a field."""

    def __init__(self, room: Room, field: SharedField, cells: Cells) -> None:
        self._room, self._kernel = room, field.kernel
        self._field, self._pool = field, field.placed(room.candidates[: room.existing + _POOL])
        self._targets = field.placed(cells[:_TARGETS]).points
        self._prior = field.kernel.between(self._targets, self._pool.points)
        self._products = self._prior.T @ self._prior
        # A sensor that is often missing is worth that much less.
        series = room.candidates.series[: len(self._pool.noise)]
        self._presence = 1 - np.isnan(series).sum(axis=1) / max(series.shape[1], 1)

    def network(self, count: int, mixture: Mixture | None) -> list[int]:
        """Greedy, then each site is exchanged for a better; with clusters, one to each."""
        room, size = self._room, len(self._presence)
        labels = mixture.labels(room.candidates.features[:size]) if mixture else np.arange(size)

        def merit(sites: list[int]) -> np.ndarray:
            gains = self._gains(sites)
            is_taken = np.isin(labels, labels[[site for site in sites if site < size]])
            return gains - 2 * gains.max() * is_taken

        sites = room.filled(count, merit) or room.packed(count)
        for place in [*range(room.existing, count)] * _EXCHANGES:
            others = sites[:place] + sites[place + 1 :]
            if (clear := room.clear_of(others, size)).any():
                sites[place] = int(np.flatnonzero(clear)[merit(others)[clear].argmax()])
        return sites

    def _gains(self, sites: list[int]) -> np.ndarray:
        """The variance that a further sensor at each candidate would remove from the targets."""
        pool, removed = self._pool, self._products.diagonal()
        variance = self._kernel.at(pool.points) + pool.noise
        if sites:
            own = self._field.placed(self._room.candidates[sites])
            process = GaussianProcess(
                self._kernel, own.points, own.noise, np.empty((0, len(sites)))
            )
            at_pool, at_targets = (process.whitened(p) for p in (pool.points, self._targets))
            crossed = at_targets @ self._prior
            removed = removed + (at_pool * (at_targets @ at_targets.T @ at_pool - 2 * crossed)).sum(
                0
            )
            variance = variance - (at_pool**2).sum(axis=0)
        return self._presence * removed / variance
