"""Loops that run on every pixel as it is read."""

from __future__ import annotations

import numpy as np

from geosm.core.compiling import kernel

NODE_SPACING = 32  # pixels between exactly projected points
_USUAL_FILLS = (255, 999, 9999, 32767, 65535, 99999)


@kernel
def scale_and_mask(
    values: np.ndarray,
    scale: np.float32,
    offset: np.float32,
    fills: np.ndarray,
    limits: np.ndarray,
    foreign: np.ndarray,
) -> tuple[int, int]:
    """Scale in place. Count the valid values that look right, and those in `foreign` ranges."""
    fill, second_fill, third_fill, (lowest, highest) = fills[0], fills[1], fills[2], limits
    low, low_end, high, high_end = foreign
    native_count = foreign_count = np.int32(0)
    for index in range(values.size):
        stored = values[index]
        value = stored * scale + offset
        given = (stored != fill) & (stored != second_fill) & (stored != third_fill)
        valid = given & (value > lowest) & (value <= highest)
        values[index] = value if valid else np.float32(np.nan)
        odd = given & (((value > low) & (value < low_end)) | ((value > high) & (value < high_end)))
        for usual_fill in _USUAL_FILLS:
            odd &= abs(stored) != np.float32(usual_fill)
        native_count = np.int32(native_count + (valid & ~odd))
        foreign_count = np.int32(foreign_count + odd)
    return int(native_count), int(foreign_count)


@kernel
def blank_zero_patches(values: np.ndarray) -> None:
    """Make NaN of zeros with two more zeros around them: fill comes in patches, 0 dB alone."""
    zero = values == 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            if zero[row, column]:
                around = zero[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
                if around.sum() >= 3:
                    values[row, column] = np.nan


@kernel
def mark_classes(values: np.ndarray, classes: np.ndarray) -> None:
    """In place: 1 for these classes and 0 for others; NaN stays."""
    run = np.empty(1024, np.float32)
    for start in range(0, values.size, run.size):
        marks = values[start : start + run.size]
        for at in range(marks.size):
            run[at] = marks[at]
            marks[at] *= 0
        for wanted in classes:
            for at in range(marks.size):
                marks[at] = np.float32(1) if run[at] == wanted else marks[at]


@kernel
def hide_unless(values: np.ndarray, clear: np.ndarray) -> None:
    """`clear` is the share of each pixel that a mask lets through, or NaN where it is unknown."""
    for row in range(values.shape[0]):
        line, shares = values[row], clear[row]
        for at in range(line.size):
            line[at] = line[at] if shares[at] > np.float32(0.99) else np.float32(np.nan)


@kernel
def repeat(source: np.ndarray, times: int, top: int, left: int, out: np.ndarray) -> None:
    """Each value as `times`² pixels, of which `out` leaves out `top` rows and `left` columns."""
    widened = np.empty(source.shape[1] * times, np.float32)
    wanted = widened[left:]
    for row in range(out.shape[0]):
        if row == 0 or (top + row) % times == 0:
            line = source[(top + row) // times]
            if times == 2:  # 20 m to 10 m: a constant stride vectorises
                for at in range(line.size):
                    widened[2 * at] = widened[2 * at + 1] = line[at]
            else:
                for at in range(line.size):
                    widened[times * at : times * (at + 1)] = line[at]
        filled = out[row]
        for at in range(filled.size):
            filled[at] = wanted[at]


@kernel
def resample(
    source: np.ndarray, nodes: np.ndarray, top: int, left: int, samples: int, out: np.ndarray
) -> None:
    """Average `samples`² bilinear samples per pixel, skipping missing neighbours.

    `nodes` holds the (row, column) in `source` of every NODE_SPACING-th pixel corner, and
    `out` starts `top` and `left` pixels from the first of them.
    """
    height, width = source.shape
    for row in range(out.shape[0]):
        sums, counts = np.zeros(out.shape[1]), np.zeros(out.shape[1])
        for down in range(samples):
            position = (top + row + (down + 0.5) / samples) / NODE_SPACING
            node = int(position)
            line = nodes[:, node] + (nodes[:, node + 1] - nodes[:, node]) * (position - node)
            for sample in range(out.shape[1] * samples):
                position = (left + (sample + 0.5) / samples) / NODE_SPACING
                node = int(position)
                y = line[0, node] + (line[0, node + 1] - line[0, node]) * (position - node)
                x = line[1, node] + (line[1, node + 1] - line[1, node]) * (position - node)
                if 0 <= y < height and 0 <= x < width and not np.isnan(source[int(y), int(x)]):
                    column = sample if samples == 1 else sample // samples
                    sums[column] += _bilinear(source, y - 0.5, x - 0.5)
                    counts[column] += 1
        for column in range(out.shape[1]):
            out[row, column] = sums[column] / counts[column]


@kernel
def _bilinear(source: np.ndarray, y: float, x: float) -> float:
    top, left = int(y + 1) - 1, int(x + 1) - 1
    total = weights = 0.0
    for down in range(2):
        for across in range(2):
            row = min(max(top + down, 0), source.shape[0] - 1)
            column = min(max(left + across, 0), source.shape[1] - 1)
            value = source[row, column]
            if not np.isnan(value):
                weight = (1 - abs(y - top - down)) * (1 - abs(x - left - across))
                total += weight * value
                weights += weight
    return total / weights
