"""Loops over (dates, cells) in dB. Cells run innermost and without branches, so they vectorise."""

from __future__ import annotations

import numpy as np

from geosm.core.compiling import kernel

ANGLE_STEPS = 200  # angles are held as int16 steps per degree, with 0 for missing

_ZERO, _ONE, _NAN = np.float32(0), np.float32(1), np.float32(np.nan)
_DEGREES_PER_STEP = np.float32(1 / ANGLE_STEPS)


# The next two take (date, y, x) views, so that a window of a larger array need not be copied.
# `ascontiguousarray` only tells the compiler that a row is contiguous, which outputs' rows must be.


@kernel
def pack_angles(degrees: np.ndarray, steps: np.ndarray) -> None:
    for date in range(degrees.shape[0]):
        for y in range(degrees.shape[1]):
            row, out = np.ascontiguousarray(degrees[date, y]), np.ascontiguousarray(steps[date, y])
            for x in range(row.size):
                known = (row[x] > _ZERO) & (row[x] < np.float32(120))
                rounded = row[x] * np.float32(ANGLE_STEPS) + np.float32(0.5)
                out[x] = np.int16(rounded if known else _ZERO)


@kernel
def count_below(
    values: np.ndarray, upper: np.float32, lower: np.float32, counts: np.ndarray
) -> None:
    """Add to `counts` (3, y, x) how many values are under `upper`, under `lower`, and there."""
    for date in range(values.shape[0]):
        for y in range(values.shape[1]):
            row, seen = np.ascontiguousarray(values[date, y]), np.ascontiguousarray(counts[2, y])
            under_upper = np.ascontiguousarray(counts[0, y])
            under_lower = np.ascontiguousarray(counts[1, y])
            for x in range(row.size):
                value = row[x]
                under_upper[x] += np.int16(value < upper)
                under_lower[x] += np.int16(value < lower)
                seen[x] += np.int16(value == value)


@kernel
def count_passes(series: np.ndarray, month_bits: np.ndarray) -> np.ndarray:
    """Per cell, the number of values, and a bit for each calendar month that has one."""
    found = np.zeros((2, series.shape[1]), np.int32)
    counts, months = found[0], found[1]
    for date in range(series.shape[0]):
        row, bit = series[date], month_bits[date]
        for cell in range(row.size):
            valid = row[cell] == row[cell]
            counts[cell] += np.int32(valid)
            months[cell] |= bit if valid else np.int32(0)
    return found


@kernel
def jitter(series: np.ndarray, dates: np.ndarray, lag: int, out: np.ndarray) -> None:
    """Add the absolute changes between successive values on `dates` to out[0], and count them.

    With a lag, the values are each cell's difference from the cell that far after it.
    """
    cells = series.shape[1] - lag
    latest = np.full(max(cells, 0), _NAN, np.float32)
    sums, counts = out[0], out[1]
    weight = _ONE if lag else _ZERO
    for date in dates:
        here, there = series[date], series[date, lag:]
        for cell in range(cells):
            value, before = here[cell] - weight * there[cell], latest[cell]
            change = abs(value - before)
            valid = change == change
            sums[cell] += change if valid else _ZERO
            counts[cell] += _ONE if valid else _ZERO
            latest[cell] = value if value == value else before


@kernel
def angle_moments(
    series: np.ndarray, angles: np.ndarray, dates: np.ndarray, reference: np.float32
) -> np.ndarray:
    """Sums of 1, a, a², σ and aσ over `dates`, where a is the angle less the reference."""
    cells = series.shape[1]
    count, sum_a, sum_aa = (
        np.zeros(cells, np.float32),
        np.zeros(cells, np.float32),
        np.zeros(cells, np.float32),
    )
    sum_s, sum_as = np.zeros(cells, np.float32), np.zeros(cells, np.float32)
    for date in dates:
        row, steps = series[date], angles[date]
        for cell in range(cells):
            value, step = row[cell], steps[cell]
            valid = (value == value) & (step != 0)
            angle = np.float32(step) * _DEGREES_PER_STEP - reference if valid else _ZERO
            value = value if valid else _ZERO
            count[cell] += _ONE if valid else _ZERO
            sum_a[cell] += angle
            sum_aa[cell] += angle * angle
            sum_s[cell] += value
            sum_as[cell] += angle * value
    return np.stack((count, sum_a, sum_aa, sum_s, sum_as))


@kernel
def remove_angle(
    series: np.ndarray,
    angles: np.ndarray,
    dates: np.ndarray,
    slope: np.ndarray,
    usual_angle: np.ndarray,
    reference: np.float32,
) -> None:
    for date in dates:
        row, steps = series[date], angles[date]
        for cell in range(row.size):
            step, usual = steps[cell], usual_angle[cell]
            angle = np.float32(step) * _DEGREES_PER_STEP if step != 0 else usual
            row[cell] -= slope[cell] * (angle - reference)


@kernel
def sum_dates(series: np.ndarray, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, counts = np.zeros(series.shape[1], np.float32), np.zeros(series.shape[1], np.float32)
    for date in dates:
        row = series[date]
        for cell in range(row.size):
            value = row[cell]
            sums[cell] += value if value == value else _ZERO
            counts[cell] += _ONE if value == value else _ZERO
    return sums, counts


@kernel
def subtract_on_dates(series: np.ndarray, dates: np.ndarray, offset: np.ndarray) -> None:
    for date in dates:
        row = series[date]
        for cell in range(row.size):
            row[cell] -= offset[cell]


@kernel
def scale_to_saturation(
    series: np.ndarray, dry: np.ndarray, gain: np.ndarray, keep: np.ndarray, margin: np.float32
) -> np.ndarray:
    """Scale and clip in place, times `keep` (1 or NaN). Count the values, and those far out."""
    packed = np.zeros(series.shape[1], np.int32)
    full = np.float32(100)
    for date in range(series.shape[0]):
        row = series[date]
        for cell in range(row.size):
            value = (row[cell] - dry[cell]) * gain[cell]
            far = (value < -margin) | (value > full + margin)
            packed[cell] += np.int32(value == value) + (np.int32(far) << 16)
            value = _ZERO if value < _ZERO else value
            row[cell] = (full if value > full else value) * keep[cell]
    return np.stack((packed & 0xFFFF, packed >> 16))


@kernel
def exponential_filter(
    series: np.ndarray, days: np.ndarray, memory: float, out: np.ndarray
) -> None:
    """The exponentially weighted mean of all values so far; NaN where the value is missing."""
    weighted, weights = np.zeros(series.shape[1]), np.zeros(series.shape[1])
    for date in range(series.shape[0]):
        decay = np.exp((days[max(date - 1, 0)] - days[date]) / memory)
        row, filtered = series[date], out[date]
        for cell in range(row.size):
            value = row[cell]
            valid = value == value
            weighted[cell] = weighted[cell] * decay + (value if valid else _ZERO)
            weights[cell] = weights[cell] * decay + (_ONE if valid else _ZERO)
            filtered[cell] = weighted[cell] / weights[cell] if valid else np.nan


@kernel
def mean_and_deviation(series: np.ndarray, dates: np.ndarray, out: np.ndarray) -> None:
    sums, counts = sum_dates(series, dates)
    means, squares = sums / counts, np.zeros(series.shape[1], np.float32)
    for date in dates:
        row = series[date]
        for cell in range(row.size):
            anomaly = row[cell] - means[cell]
            squares[cell] += anomaly * anomaly if anomaly == anomaly else _ZERO
    for cell in range(means.size):
        out[0, cell], out[1, cell] = means[cell], np.sqrt(squares[cell] / counts[cell])
