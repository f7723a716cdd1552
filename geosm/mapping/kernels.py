"""Loops over the pixels of a block."""

from __future__ import annotations

import numpy as np

from geosm.core.compiling import kernel

_CACHED_PIXELS = 1024


@kernel
def sum_inside(series: np.ndarray, top: int, left: int, inside: np.ndarray) -> np.ndarray:
    """The sum and count, per date, of the values under a mask that starts at (top, left)."""
    height, width = inside.shape
    totals = np.zeros((2, series.shape[0]))
    # Columns are summed apart, which vectorises and keeps float32 sums short.
    sums, counts = np.zeros(width, np.float32), np.zeros(width, np.int32)
    for date in range(series.shape[0]):
        for row in range(height):
            values, wanted = series[date, top + row, left:], inside[row]
            for column in range(width):
                value = values[column]
                valid = wanted[column] & (value == value)
                sums[column] += value if valid else np.float32(0)
                counts[column] += np.int32(valid)
        total = count = 0.0
        for column in range(width):
            total += sums[column]
            count += counts[column]
            sums[column] = counts[column] = 0
        totals[0, date], totals[1, date] = total, count
    return totals


@kernel
def screen(
    x: np.ndarray, lows: np.ndarray, highs: np.ndarray, finite: np.ndarray, outside: np.ndarray
) -> None:
    """For (features, pixels): which pixels have all, and the one farthest out of range, from 1."""
    for start in range(0, x.shape[1], _CACHED_PIXELS):
        at = slice(start, start + _CACHED_PIXELS)
        farthest, which = np.zeros(_CACHED_PIXELS, x.dtype), np.zeros(_CACHED_PIXELS, np.int32)
        gaps = np.zeros(_CACHED_PIXELS, x.dtype)
        for feature in range(len(x)):
            values, low, high = x[feature, at], lows[feature], highs[feature]
            per_range, number = np.float32(1) / (high - low), np.int32(feature + 1)
            for pixel in range(len(values)):
                value, known = values[pixel], farthest[pixel]
                excess = max(low - value, value - high) * per_range
                which[pixel] = number if excess > known else which[pixel]
                farthest[pixel] = excess if excess > known else known
                gaps[pixel] += value - value
        for pixel in range(len(finite[at])):
            finite[start + pixel], outside[start + pixel] = gaps[pixel] == 0, which[pixel]


@kernel
def columns_at(x: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    found = np.empty((len(x), len(chosen)), x.dtype)
    for feature in range(len(x)):
        values, out = x[feature], found[feature]
        for place in range(len(chosen)):
            out[place] = values[np.uint64(chosen[place])]
    return found
