"""Horn's slope and aspect, and the routing of water from cell to cell."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from geosm.core.compiling import kernel

_Step: TypeAlias = np.float32

_ZERO, _ONE, _NAN = np.float32(0), np.float32(1), np.float32(np.nan)
_QUARTER, _HALF, _TURN = np.float32(90), np.float32(180), np.float32(360)
# The minimax fit of arctan(t) / t in powers of t² on 0 to 1, in degrees: within 0.00002°.
_ARCTAN = tuple(
    np.array([57.295555, -19.089445, 11.349042, -7.582145, 4.562098, -1.9253777, 0.3902862], "f4")
)

# RichDEM numbers the neighbours 1 to 8, clockwise from the west; 0 is the cell itself.
_DOWN = (0, 0, -1, -1, -1, 0, 1, 1, 1)
_ACROSS = (0, -1, -1, 0, 1, 1, 1, 0, -1)


class Lattice(NamedTuple):
    """The shape on the ground of the cells at some rows and columns of a grid.

    `nodes` is (5, rows, columns): in metres, the cell's width, its height at right angles to that,
    and how far right the cell below it lies; then the sine and cosine of its row's bearing.
    """

    rows: np.ndarray
    columns: np.ndarray
    nodes: np.ndarray
    is_uniform: bool


@kernel
def horn(
    heights: np.ndarray,
    top: int,
    left: int,
    lattice: Lattice,
    slope: np.ndarray,
    aspect: np.ndarray,
) -> None:
    """For all but the outermost cells; the first of them is row `top`, column `left` of a grid."""
    rows, count = slope.shape
    shapes = np.empty((5, count), np.float32)
    width, height, skew, sine, cosine = shapes[0], shapes[1], shapes[2], shapes[3], shapes[4]
    across, down = np.empty(count, np.float32), np.empty(count, np.float32)
    for row in range(rows):
        if row == 0 or not lattice.is_uniform:
            _cell_shapes(lattice, top + row, left, shapes)
        _rises(heights[row], heights[row + 1], heights[row + 2], across, down)
        slopes, aspects = slope[row], aspect[row]
        for at in range(count):
            rightwards = across[at] / width[at]
            downwards = (down[at] - skew[at] * rightwards) / height[at]
            across[at], down[at] = rightwards, downwards
            slopes[at] = _arctan(np.sqrt(rightwards * rightwards + downwards * downwards), _ONE)
        for at in range(count):
            east = -across[at] * sine[at] - down[at] * cosine[at]
            north = down[at] * sine[at] - across[at] * cosine[at]
            bearing = _arctan(abs(east), abs(north))
            bearing = _HALF - bearing if north < 0 else bearing
            bearing = _TURN - bearing if east < 0 else bearing
            aspects[at] = _ZERO if bearing == _TURN else bearing


@kernel
def _rises(
    above: np.ndarray, here: np.ndarray, below: np.ndarray, across: np.ndarray, down: np.ndarray
) -> None:
    for at in range(across.size):
        a, b, c = above[at], above[at + 1], above[at + 2]
        d, e, f = here[at], here[at + 1], here[at + 2]
        g, h, i = below[at], below[at + 1], below[at + 2]
        across[at] = _mean_step(b - a, c - b, e - d, f - e, h - g, i - h) if e == e else _NAN
        down[at] = _mean_step(d - a, g - d, e - b, h - e, f - c, i - f)


@kernel
def _mean_step(a: _Step, b: _Step, c: _Step, d: _Step, e: _Step, f: _Step) -> _Step:
    """Of three lines of two steps, weighted 1-2-1, leaving out steps to missing cells."""
    outer = (_known(a) + _known(b)) + (_known(e) + _known(f))
    inner = _known(c) + _known(d)
    outer_count = (_count(a) + _count(b)) + (_count(e) + _count(f))
    inner_count = _count(c) + _count(d)
    return (outer + (inner + inner)) / max(outer_count + (inner_count + inner_count), _ONE)


@kernel
def _known(step: _Step) -> _Step:
    return step if step == step else _ZERO


@kernel
def _count(step: _Step) -> _Step:
    return _ONE if step == step else _ZERO


@kernel
def _arctan(rise: np.float32, run: np.float32) -> np.float32:
    """Degrees, for lengths that are not negative; NaN for 0 / 0. Unlike libm's, it vectorises."""
    steep = rise > run
    ratio = (run if steep else rise) / (rise if steep else run)
    square = ratio * ratio
    c0, c1, c2, c3, c4, c5, c6 = _ARCTAN
    tail = c3 + square * (c4 + square * (c5 + square * c6))
    angle = ratio * (c0 + square * (c1 + square * (c2 + square * tail)))
    return _QUARTER - angle if steep else angle


@kernel
def _cell_shapes(lattice: Lattice, row: int, left: int, shapes: np.ndarray) -> None:
    """Interpolate the lattice along a row. A cell's values do not depend on where that starts."""
    rows, columns, nodes, _ = lattice
    upper = np.searchsorted(rows[1:-1], row, "right")
    share = (row - rows[upper]) / (rows[upper + 1] - rows[upper])
    for span in range(columns.size - 1):
        first, last = columns[span], columns[span + 1]
        start, stop = max(first, left), min(last + 1, left + shapes.shape[1])
        if start >= stop:
            continue
        for field in range(len(shapes)):
            over, under = nodes[field, upper], nodes[field, upper + 1]
            begin = over[span] + share * (under[span] - over[span])
            end = over[span + 1] + share * (under[span + 1] - over[span + 1])
            base, step = np.float32(begin), np.float32((end - begin) / (last - first))
            values, skipped = shapes[field, start - left : stop - left], np.int32(start - first)
            for at in range(values.size):
                values[at] = base + step * np.float32(np.int32(skipped + at))


@kernel
def cell_sides(lattice: Lattice, widths: np.ndarray, heights: np.ndarray) -> None:
    shapes = np.empty((2, widths.shape[1]), np.float32)
    for row in range(len(widths)):
        _cell_shapes(lattice, row, 0, shapes)
        for column in range(widths.shape[1]):
            widths[row, column], heights[row, column] = shapes[0, column], abs(shapes[1, column])


@kernel
def flat_ranks(surface: np.ndarray) -> np.ndarray:
    """Heights within flats, which fall towards the outlets and away from higher ground.

    After Barnes, Lehman and Mulla (2014); 0 off the flats. `surface` has a border of NaN.
    """
    stride, cells = surface.shape[1], surface.ravel()
    offsets = np.array([_DOWN[side] * stride + _ACROSS[side] for side in range(1, 9)])
    is_flat = np.zeros(cells.size, np.bool_)
    for cell in range(stride + 1, cells.size - stride - 1):
        closed = True
        for offset in offsets:
            closed &= cells[cell + offset] >= cells[cell]
        is_flat[cell] = closed
    flats = np.flatnonzero(is_flat)
    by_outlet, by_bank = np.zeros(flats.size, np.bool_), np.zeros(flats.size, np.bool_)
    for index, flat in enumerate(flats):
        for offset in offsets:
            by_outlet[index] |= cells[flat + offset] == cells[flat] and not is_flat[flat + offset]
            by_bank[index] |= cells[flat + offset] > cells[flat]
    from_outlet = _steps_from(flats[by_outlet], is_flat, offsets)
    from_bank = _steps_from(flats[by_bank], is_flat, offsets)
    for flat in flats:
        from_outlet[flat] = cells.size + 2 * from_outlet[flat] - from_bank[flat]
    return from_outlet.reshape(surface.shape)


@kernel
def _steps_from(starts: np.ndarray, is_flat: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    steps, queue = np.zeros(is_flat.size, np.int32), np.empty(is_flat.size, np.int32)
    head, tail = 0, 0
    for cell in starts:
        steps[cell], queue[tail] = 1, cell
        tail += 1
    while head < tail:
        cell = queue[head]
        head += 1
        for offset in offsets:
            if is_flat[cell + offset] and not steps[cell + offset]:
                steps[cell + offset], queue[tail] = steps[cell] + 1, cell + offset
                tail += 1
    return steps


@kernel
def flow_shares(
    surface: np.ndarray, ranks: np.ndarray, ratios: np.ndarray, shares: np.ndarray
) -> None:
    """The share of each cell's water that each lower neighbour takes (Quinn et al. 1991).

    `ratios` is width over height, without the border. The weights are Quinn's for square cells,
    and for others those that keep the mean flow on a plane running straight downhill.
    """
    for row in range(1, surface.shape[0] - 1):
        for column in range(1, surface.shape[1] - 1):
            level, rank, out = surface[row, column], ranks[row, column], shares[row, column]
            squared = np.float64(ratios[row - 1, column - 1]) ** 2
            diagonal = 0.5 / max(squared, 1.0)
            sideways, upright = 2 / squared - 2 * diagonal, 2 - 2 * diagonal
            total = 0.0
            for side in range(1, 9):
                at = (row + _DOWN[side], column + _ACROSS[side])
                drop = level - surface[at]
                if rank and drop == 0:
                    drop = rank - ranks[at] if ranks[at] else 2
                if drop > 0:
                    weight = diagonal if side % 2 == 0 else upright if _DOWN[side] else sideways
                    out[side] = drop * weight
                    total += out[side]
            for side in range(1, 9):
                out[side] /= total if total else 1.0
