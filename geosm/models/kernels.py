"""Loops of Gaussian processes and mixtures. NumPy takes the exponentials, as only its vectorise."""

import numpy as np

from geosm.core.compiling import kernel

_LOWEST = -40  # of an exponent; any less leads to denormal products, which are slow


@kernel
def exponents(
    points: np.ndarray, columns: np.ndarray, scales: np.ndarray, start: float
) -> np.ndarray:
    """start − |(point − column) × scales|², in the precision of `points`."""
    found = np.empty((len(points), columns.shape[1]), points.dtype)
    ends = np.array([start, start + _LOWEST], points.dtype)
    highest, lowest = ends[0], ends[1]
    for number in range(len(points)):
        out = found[number]
        out[:] = highest
        for axis in range(len(scales)):
            scale, own, others = scales[axis], points[number, axis], columns[axis]
            for lane in range(len(out) if scale != 0 else 0):
                gap = (others[lane] - own) * scale
                left = out[lane] - gap * gap
                out[lane] = left if left > lowest else lowest
    return found


@kernel
def subtract_squares(rows: np.ndarray, totals: np.ndarray) -> None:
    sums = np.zeros(len(totals), rows.dtype)
    for number in range(len(rows)):
        for lane in range(len(sums)):
            sums[lane] += rows[number, lane] * rows[number, lane]
    totals -= sums


@kernel
def lower_by_peaks(logs: np.ndarray) -> np.ndarray:
    """Take each column's greatest value from it, and return those."""
    peaks, lowest = logs[0].copy(), np.float32(_LOWEST)
    for number in range(len(logs)):
        for lane in range(len(peaks)):
            peaks[lane] = logs[number, lane] if logs[number, lane] > peaks[lane] else peaks[lane]
    for number in range(len(logs)):
        for lane in range(len(peaks)):
            left = logs[number, lane] - peaks[lane]
            logs[number, lane] = left if left > lowest else lowest
    return peaks
