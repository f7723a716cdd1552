"""Loops that run on every pixel as it is read."""

from __future__ import annotations

import numpy as np

from geosm.core.compiling import kernel

NODE_SPACING = 32  # pixels between exactly projected points


@kernel
def scale_and_mask(
    values: np.ndarray,
    scale: np.float32,
    offset: np.float32,
    fill: np.float32,
    second_fill: np.float32,
    third_fill: np.float32,
    lowest: np.float32,
    highest: np.float32,
) -> tuple[int, int, int]:
    """Scale in place; count the valid values, the negative ones, and those that look like dB."""
    valid_count = negative_count = decibel_count = np.int32(0)
    for index in range(values.size):
        stored = values[index]
        value = stored * scale + offset
        given = (stored != fill) & (stored != second_fill) & (stored != third_fill)
        valid = given & (value > lowest) & (value <= highest)
        values[index] = value if valid else np.float32(np.nan)
        like_decibels = given & (value < np.float32(-2)) & (value > np.float32(-90))
        valid_count = np.int32(valid_count + valid)
        negative_count = np.int32(negative_count + (valid & (value < np.float32(0))))
        decibel_count = np.int32(decibel_count + like_decibels)
    return int(valid_count), int(negative_count), int(decibel_count)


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
