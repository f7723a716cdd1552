"""Averaging pixels into cells, piece by piece, and the change between dB and power."""

from __future__ import annotations

import math

import numpy as np

from geosm.core.compiling import kernel

_NEPERS_PER_DB = np.float32(math.log(10) / 10)


def to_power(decibels: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    power = np.multiply(decibels, _NEPERS_PER_DB, out=out, dtype=np.float32)
    with np.errstate(over="ignore"):
        return np.exp(power, out=power)


def to_decibels(power: np.ndarray) -> np.ndarray:
    """In place."""
    np.log10(power, out=power)
    return np.multiply(power, np.float32(10), out=power)


class CellMeans:
    """Means over `factor` × `factor` pixels. Pieces need not end where cells do."""

    def __init__(self, shape: tuple[int, int], factor: int) -> None:
        self.factor = factor
        self.sums = np.zeros(shape, np.float32)
        self.counts = np.zeros(shape, np.float32)

    def add(self, pixels: np.ndarray, top: int = 0, left: int = 0) -> CellMeans:
        pixels = np.ascontiguousarray(pixels, np.float32)
        _add_pixels(pixels, top, left, self.factor, self.sums, self.counts)
        return self

    def finish(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.divide(self.sums, self.counts, out=self.sums)


@kernel
def _add_pixels(
    pixels: np.ndarray, top: int, left: int, factor: int, sums: np.ndarray, counts: np.ndarray
) -> None:
    height, width = pixels.shape
    first_cell, lead = divmod(left, factor)
    cells = (lead + width + factor - 1) // factor
    # Rows are added down first, which vectorises; the sum across runs once per row of cells.
    sums_down = np.zeros(cells * factor, np.float32)
    counts_down = np.zeros(cells * factor, np.float32)
    sums_under, counts_under = sums_down[lead:], counts_down[lead:]
    zero, one = np.float32(0), np.float32(1)
    for row in range(height):
        line = pixels[row]
        for column in range(width):
            value = line[column]
            valid = value == value
            sums_under[column] += value if valid else zero
            counts_under[column] += one if valid else zero
        if (top + row + 1) % factor == 0 or row == height - 1:
            cell_row = (top + row) // factor
            _add_across(sums_down, factor, sums[cell_row, first_cell : first_cell + cells])
            _add_across(counts_down, factor, counts[cell_row, first_cell : first_cell + cells])


@kernel
def _add_across(line: np.ndarray, factor: int, cells: np.ndarray) -> None:
    """Add each run of `factor` values to its cell, and clear the line."""
    if factor == 3:  # 30 m to 90 m: a constant stride vectorises
        for cell in range(cells.size):
            cells[cell] += line[3 * cell] + line[3 * cell + 1] + line[3 * cell + 2]
    else:
        for cell in range(cells.size):
            total = np.float32(0)
            for at in range(np.uint64(cell * factor), np.uint64((cell + 1) * factor)):
                total += line[at]
            cells[cell] += total
    for at in range(line.size):
        line[at] = 0
