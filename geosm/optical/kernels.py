"""Loops over pixels: the one form that every index takes, and interpolation along time.

Interpolation works on `LANES` pixels at once. Each has its own gaps, so every loop visits all
scenes and selects by whether the pixel was seen; without branches, it vectorises across pixels.
A knot is a scene in which the pixel was seen. A width of NaN marks a break in its series.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from geosm.core.compiling import kernel

BRIGHTEST = 10  # no reflectance reaches this: Sentinel-2 saturates at 6.6
LINEAR, PCHIP, CUBIC = range(3)
LANES = 128
_CACHED_PIXELS = 16_384  # the bands stay in cache from one index to the next

# Fields lie at constant offsets in one array, so the compiler sees that they do not overlap.
# Of a scene: its value, the two intervals that follow it, and its row of the system of slopes.
_VALUE, _WIDTH, _SECANT, _FAR_WIDTH, _FAR_SECANT, _FIELDS = range(0, 6 * LANES, LANES)
_SLOPE, _UPPER = _FAR_WIDTH, _FAR_SECANT
_SQUARE, _CUBE = _SECANT, _UPPER
_TIME, _LAST_SLOPE, _LAST_UPPER, _COUNT, _CARRIED = range(_FIELDS, _FIELDS + 5 * LANES, LANES)


@kernel
def quotients(bands: tuple, choices: np.ndarray, terms: np.ndarray, outs: tuple) -> int:
    """Fill in an index for each row of `terms`, from the three `bands` that `choices` gives.

    Returns the row of a soil-adjusted index whose bands are no reflectance, or else -1.
    """
    for start in range(0, outs[0].size, _CACHED_PIXELS):
        at = slice(start, start + _CACHED_PIXELS)
        for row in range(len(terms)):
            a, b, c = choices[row, 0], choices[row, 1], choices[row, 2]
            if _quotient(bands[a][at], bands[b][at], bands[c][at], terms[row], outs[row][at]):
                return row
    return -1


@kernel
def _quotient(
    first: np.ndarray, second: np.ndarray, third: np.ndarray, terms: np.ndarray, out: np.ndarray
) -> bool:
    mix, soil, gain, weight, lowest, highest = terms
    too_bright = False
    for at in range(out.size):
        a, b, c = first[at], second[at], third[at]
        denominator = mix * a + b + soil
        value = (a - mix * b) / denominator * gain - weight * c
        defined = (denominator > 0) & (abs(value) < np.inf)
        value = lowest if value < lowest else highest if value > highest else value
        out[at] = value if defined else np.float32(np.nan)
        too_bright |= defined & (max(a, b, abs(c)) > np.float32(BRIGHTEST))
    return too_bright and soil > 0


@kernel
def interpolate(
    values: np.ndarray,
    times: np.ndarray,
    dates: np.ndarray,
    method: int,
    max_gap: float,
    out: np.ndarray,
    offset: int,
) -> None:
    """Fill the columns of `out` from `offset` on with (times, pixels) `values` at `dates`."""
    scenes, pixels = values.shape
    work, carried = np.empty((scenes, _FIELDS)), np.empty(_CARRIED)
    before, after = np.searchsorted(times, dates[0]), np.searchsorted(times, dates[-1], "right")
    for left in range(0, pixels, LANES):
        right = min(left + LANES, pixels)
        first, stop = 0, scenes
        if method != CUBIC:
            first = _second_knot(values, left, right, before - 1, -1, -1, carried)
            stop = _second_knot(values, left, right, after, scenes, 1, carried) + 1
        rows, moments = work[: stop - first], times[first:stop]
        for scene in range(first, stop):
            seen, row = values[scene, left:right], rows[scene - first]
            for lane in range(seen.size):
                row[lane] = seen[lane] if abs(seen[lane]) < np.inf else np.nan
            row[seen.size : LANES] = np.nan
        _find_intervals(rows, moments, max_gap, carried)
        if method != LINEAR:
            _sweep_slopes(rows, method == CUBIC, carried)
        _find_polynomials(rows, method == LINEAR, carried)
        _evaluate(rows, moments, dates, carried, out, offset + left, offset + right)


@kernel
def _second_knot(
    values: np.ndarray, left: int, right: int, start: int, stop: int, step: int, counts: np.ndarray
) -> int:
    """The farthest scene from `start` that is some pixel's first or second knot."""
    counts[:LANES] = 0
    farthest = start - step
    for scene in range(start, stop, step):
        seen, needed, wanting = values[scene, left:right], 0, 0
        for lane in range(seen.size):
            counts_now = (abs(seen[lane]) < np.inf) & (counts[lane] < 2)
            counts[lane] += counts_now
            needed += counts_now
            wanting += counts[lane] < 2
        farthest = scene if needed else farthest
        if not wanting:
            break
    return farthest


def _select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """A choice between floats that never becomes a branch, which would stop vectorisation."""
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda context, builder, _, values: builder.select(*values)


_pick: Any = intrinsic(_select)


@kernel
def _carry(carried: np.ndarray, at: int, is_knot: bool, value: float) -> None:
    carried[at] = _pick(is_knot, value, carried[at])


@kernel
def _backwards(count: int) -> np.ndarray:
    """Inside a range that counts down, LLVM's overlap check fails and the scalar loop runs."""
    return np.arange(count - 1, -1, -1)


@kernel
def _find_intervals(rows: np.ndarray, times: np.ndarray, max_gap: float, later: np.ndarray) -> None:
    """Backwards: the width and secant of the two intervals after each knot."""
    later[:] = np.nan
    for scene in _backwards(len(rows)):
        row, time = rows[scene], times[scene]
        for j in range(LANES):
            value, width = row[_VALUE + j], later[_TIME + j] - time
            width = _pick(width <= max_gap, width, np.nan)
            secant = (later[_VALUE + j] - value) / width
            row[_WIDTH + j], row[_SECANT + j] = width, secant
            row[_FAR_WIDTH + j], row[_FAR_SECANT + j] = later[_WIDTH + j], later[_SECANT + j]
            is_knot = value == value
            _carry(later, _TIME + j, is_knot, time)
            _carry(later, _VALUE + j, is_knot, value)
            _carry(later, _WIDTH + j, is_knot, width)
            _carry(later, _SECANT + j, is_knot, secant)


@kernel
def _sweep_slopes(rows: np.ndarray, spline: bool, earlier: np.ndarray) -> None:
    """Forwards: each knot's slope as `_SLOPE` less `_UPPER` times the next knot's slope."""
    earlier[:] = np.nan
    for scene in range(len(rows)):
        row = rows[scene]
        for j in range(LANES):
            h0, m0 = earlier[_WIDTH + j], earlier[_SECANT + j]
            h1, m1 = row[_WIDTH + j], row[_SECANT + j]
            is_first, is_last = h0 != h0, h1 != h1
            # An end looks inwards over two intervals, the near one and the far one.
            near, near_m = _pick(is_first, h1, h0), _pick(is_first, m1, m0)
            far = _pick(is_first, row[_FAR_WIDTH + j], earlier[_FAR_WIDTH + j])
            far_m = _pick(is_first, row[_FAR_SECANT + j], earlier[_FAR_SECANT + j])
            count = _pick(is_first, 1, earlier[_COUNT + j] + 1)
            both, is_end, upper = near + far, is_first | is_last, 0.0
            if spline:
                # One step of Thomas's algorithm, with not-a-knot ends. Three knots are a parabola.
                end = ((near + 2 * both) * far * near_m + near * near * far_m) / both
                parabola = is_last & (count == 3)
                lower = _pick(parabola, far, _pick(is_last, both, h1))
                pivot = _pick(is_end, far, 2 * (h0 + h1))
                right = _pick(parabola, 2 * far * m0, _pick(is_end, end, 3 * (h1 * m0 + h0 * m1)))
                pivot -= _pick(is_first, 0, lower * earlier[_LAST_UPPER + j])
                right -= _pick(is_first, 0, lower * earlier[_LAST_SLOPE + j])
                slope, upper = right / pivot, _pick(is_first, both, h0) / pivot
            else:
                # Fritsch and Butland's harmonic mean; at an end, a parabola's slope, limited.
                end = ((near + both) * near_m - near * far_m) / both
                end = _pick(abs(end) > 3 * abs(near_m), np.copysign(3 * near_m, end), end)
                mean = 3 * (h0 + h1) * m0 * m1 / ((2 * h1 + h0) * m1 + (h1 + 2 * h0) * m0)
                slope = _pick(is_end, _pick(end * near_m > 0, end, 0), _pick(m0 * m1 > 0, mean, 0))
            is_line = is_end & (far != far)
            slope, upper = _pick(is_line, near_m, slope), _pick(is_line, 0, upper)
            row[_SLOPE + j], row[_UPPER + j] = slope, upper
            is_knot = row[_VALUE + j] == row[_VALUE + j]
            _carry(earlier, _FAR_WIDTH + j, is_knot, h0)
            _carry(earlier, _FAR_SECANT + j, is_knot, m0)
            _carry(earlier, _WIDTH + j, is_knot, h1)
            _carry(earlier, _SECANT + j, is_knot, m1)
            _carry(earlier, _LAST_SLOPE + j, is_knot, slope)
            _carry(earlier, _LAST_UPPER + j, is_knot, upper)
            _carry(earlier, _COUNT + j, is_knot, count)


@kernel
def _find_polynomials(rows: np.ndarray, straight: bool, later: np.ndarray) -> None:
    """Backwards: the slopes, and from them the cubic that starts at each knot."""
    later[:] = np.nan
    for scene in _backwards(len(rows)):
        row = rows[scene]
        for j in range(LANES):
            width, secant = row[_WIDTH + j], row[_SECANT + j]
            if straight:
                row[_SLOPE + j], row[_SQUARE + j], row[_CUBE + j] = secant, 0.0, 0.0
                continue
            slope, upper, next_slope = row[_SLOPE + j], row[_UPPER + j], later[_SLOPE + j]
            slope = _pick(width == width, slope - upper * next_slope, slope)
            per_width = 1 / width
            bend = (slope + next_slope - 2 * secant) * per_width
            row[_SLOPE + j] = slope
            row[_SQUARE + j] = (secant - slope) * per_width - bend
            row[_CUBE + j] = bend * per_width
            _carry(later, _SLOPE + j, row[_VALUE + j] == row[_VALUE + j], slope)


@kernel
def _evaluate(
    rows: np.ndarray,
    times: np.ndarray,
    dates: np.ndarray,
    knot: np.ndarray,
    out: np.ndarray,
    left: int,
    right: int,
) -> None:
    """Forwards: each date from the cubic of the latest knot, which is NaN at a break."""
    knot[:] = np.nan
    scene = 0
    for step, date in enumerate(dates):
        while scene < len(rows) and times[scene] <= date:
            row, time = rows[scene], times[scene]
            for j in range(LANES):
                is_knot = row[_VALUE + j] == row[_VALUE + j]
                _carry(knot, _TIME + j, is_knot, time)
                _carry(knot, _VALUE + j, is_knot, row[_VALUE + j])
                _carry(knot, _SLOPE + j, is_knot, row[_SLOPE + j])
                _carry(knot, _SQUARE + j, is_knot, row[_SQUARE + j])
                _carry(knot, _CUBE + j, is_knot, row[_CUBE + j])
            scene += 1
        filled = out[step, left:right]
        for j in range(min(filled.size, LANES)):
            age, value = date - knot[_TIME + j], knot[_VALUE + j]
            change = age * (knot[_SLOPE + j] + age * (knot[_SQUARE + j] + age * knot[_CUBE + j]))
            filled[j] = _pick(age == 0, value, value + change)
