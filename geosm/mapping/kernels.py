"""Sums over an area, for every date."""

from __future__ import annotations

import numpy as np

from geosm.core.compiling import kernel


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
