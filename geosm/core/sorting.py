"""Percentiles along time for many cells at once.

A sorting network makes the same comparisons whatever the values, so each one is a minimum and a
maximum over a row of cells, which vectorises. Missing values are sorted last, as +inf.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from geosm.core.compiling import kernel

_LANES = 128  # cells sorted together: all their dates stay in the nearest caches


@lru_cache(maxsize=128)
def _network(size: int) -> np.ndarray:
    """Batcher's odd-even merge sort as (lower, upper) rows, depth first for the cache's sake."""
    pairs: list[tuple[int, int]] = []

    def merge(first: list[int], second: list[int]) -> list[int]:
        if not first or not second:
            return first + second
        if len(first) == len(second) == 1:
            pairs.append((first[0], second[0]))
            return first + second
        evens, odds = merge(first[::2], second[::2]), merge(first[1::2], second[1::2])
        woven = [row for pair in zip(evens, odds, strict=False) for row in pair]
        woven += evens[len(odds) :]
        pairs.extend((woven[at], woven[at + 1]) for at in range(1, len(woven) - 1, 2))
        return woven

    def sort(rows: list[int]) -> list[int]:
        half = len(rows) // 2
        return merge(sort(rows[:half]), sort(rows[half:])) if half else rows

    # The merges leave rank r in row ranked[r]; renaming the rows puts it in row r.
    ranked = sort(list(range(size)))
    return np.argsort(ranked).astype(np.uint32)[np.array(pairs, np.intp).reshape(-1, 2)]


def percentiles(series: np.ndarray, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Two `numpy.nanpercentile`s of (dates, cells), as (2, cells), and the count of values."""
    found = np.empty((2, series.shape[1]), np.float32)
    counts = np.empty(series.shape[1], np.int32)
    _percentiles(series, _network(len(series)), np.array([low, high]) / 100, found, counts)
    return found, counts


def group_medians(series: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """`numpy.nanmedian` of the dates between each pair of edges."""
    medians = np.empty((len(edges) - 1, series.shape[1]), np.float32)
    _group_medians(series, edges, *_networks(tuple(np.diff(edges).tolist())), medians)
    return medians


@lru_cache(maxsize=8)
def _networks(sizes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    networks = [_network(size) for size in sizes]
    return np.concatenate(networks), np.cumsum([0, *map(len, networks)])


@kernel
def _sort_lanes(
    series: np.ndarray, start: int, network: np.ndarray, lanes: np.ndarray, counts: np.ndarray
) -> None:
    width = min(_LANES, series.shape[1] - start)
    for lane in range(_LANES):
        counts[lane] = 0
    for date in range(series.shape[0]):
        values, row = series[date, start:], lanes[date]
        for lane in range(width):
            value = values[lane]
            valid = value == value
            row[lane] = value if valid else np.float32(np.inf)
            counts[lane] += np.int32(valid)
    for step in range(network.shape[0]):
        lower, upper = lanes[network[step, 0]], lanes[network[step, 1]]
        for lane in range(_LANES):
            first, second = lower[lane], upper[lane]
            lower[lane] = first if first < second else second
            upper[lane] = first if first > second else second


@kernel
def _aligned_lanes(rows: int) -> np.ndarray:
    """Rows that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(rows * _LANES + 16, np.float32)
    skip = np.int64((64 - memory.ctypes.data % 64) % 64) // 4
    return memory[skip : skip + rows * _LANES].reshape(rows, _LANES)


@kernel
def _percentiles(
    series: np.ndarray,
    network: np.ndarray,
    quantiles: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> None:
    lanes, lane_counts = _aligned_lanes(series.shape[0]), np.empty(_LANES, np.int32)
    for start in range(0, series.shape[1], _LANES):
        _sort_lanes(series, start, network, lanes, lane_counts)
        for lane in range(min(_LANES, series.shape[1] - start)):
            count = counts[start + lane] = lane_counts[lane]
            for index in range(quantiles.size):
                rank = quantiles[index] * max(count - 1, 0)
                below = int(rank)
                lower, upper = lanes[below, lane], lanes[min(below + 1, max(count - 1, 0)), lane]
                # With no values both are +inf, whose difference is the NaN that is wanted.
                found[index, start + lane] = lower + (upper - lower) * (rank - below)


@kernel
def _group_medians(
    series: np.ndarray,
    edges: np.ndarray,
    networks: np.ndarray,
    network_edges: np.ndarray,
    medians: np.ndarray,
) -> None:
    lanes, counts = _aligned_lanes(series.shape[0]), np.empty(_LANES, np.int32)
    zero, half = np.float32(0), np.float32(0.5)
    for group in range(edges.size - 1):
        dates = series[edges[group] : edges[group + 1]]
        network = networks[network_edges[group] : network_edges[group + 1]]
        for start in range(0, series.shape[1], _LANES):
            _sort_lanes(dates, start, network, lanes, counts)
            width, out = min(_LANES, series.shape[1] - start), medians[group, start:]
            for lane in range(width):
                out[lane] = zero if counts[lane] else np.float32(np.nan)
            for rank in range(dates.shape[0] // 2 + 1):
                row, middle = lanes[rank], np.int32(2 * rank + 1)
                for lane in range(width):
                    # 0 for the one middle value, 1 for either of two.
                    off_middle = abs(np.int32(counts[lane] - middle))
                    value = row[lane]
                    share = value if off_middle == 0 else value * half
                    out[lane] += share if off_middle <= 1 else zero
