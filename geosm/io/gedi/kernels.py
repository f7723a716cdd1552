"""Nearest-neighbour weighting of footprints. Positions are geocentric, with x, y, z first."""

import numpy as np

from geosm.core.compiling import kernel

_TILE = 8
_LANES = _TILE * _TILE
_ROUNDING = 1e-3  # m


@kernel
def between_nodes(nodes: np.ndarray, step: int, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Positions of these rows and columns, from those of every `step`th."""
    cells = np.empty((3, len(rows), len(cols)))
    left, across = cols // step, cols % step / step
    for axis in range(3):
        for i, row in enumerate(rows):
            above, below = nodes[axis, row // step], nodes[axis, row // step + 1]
            line = above + (below - above) * (row % step / step)
            for j in range(len(cols)):
                cells[axis, i, j] = line[left[j]] + (line[left[j] + 1] - line[left[j]]) * across[j]
    return cells


@kernel
def _ball(cells: np.ndarray) -> tuple[float, float, float, float]:
    """The centre and radius of a ball around these cells."""
    x, y, z = (
        (cells[0, 0, 0] + cells[0, -1, -1]) / 2,
        (cells[1, 0, 0] + cells[1, -1, -1]) / 2,
        (cells[2, 0, 0] + cells[2, -1, -1]) / 2,
    )
    most = 0.0
    for i in range(cells.shape[1]):
        for j in range(cells.shape[2]):
            dx, dy, dz = cells[0, i, j] - x, cells[1, i, j] - y, cells[2, i, j] - z
            most = max(most, dx * dx + dy * dy + dz * dz)
    return x, y, z, np.sqrt(most) + _ROUNDING


@kernel
def balls_around(cells: np.ndarray, lefts: np.ndarray, width: int) -> np.ndarray:
    """Rows of x, y, z and radius, for the patches that start at these columns."""
    balls = np.empty((len(lefts), 4))
    for n, left in enumerate(lefts):
        balls[n, 0], balls[n, 1], balls[n, 2], balls[n, 3] = _ball(cells[:, :, left : left + width])
    return balls


@kernel
def _squares(points: np.ndarray, x: float, y: float, z: float, out: np.ndarray) -> None:
    for n in range(len(out)):
        dx, dy, dz = points[0, n] - x, points[1, n] - y, points[2, n] - z
        out[n] = dx * dx + dy * dy + dz * dz


@kernel
def _kth_smallest(values: np.ndarray, k: int) -> float:
    least = np.full(k, np.inf)
    for value in values:
        if value < least[-1]:
            at = k - 1
            while at and least[at - 1] > value:
                least[at] = least[at - 1]
                at -= 1
            least[at] = value
    return least[-1]


@kernel
def _weigh_tile(
    lanes: np.ndarray, shots: np.ndarray, near: np.ndarray, k: int, softening: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each step treats all cells of a tile alike and without branches, so it vectorises."""
    least = np.full((k, _LANES), np.inf, np.float32)
    square, carried = np.empty(_LANES), np.empty(_LANES, np.float32)
    for n in near:
        _squares(lanes, shots[0, n], shots[1, n], shots[2, n], carried)
        for rank in range(k):
            for lane in range(_LANES):
                held, new = least[rank, lane], carried[lane]
                least[rank, lane] = new if new < held else held
                carried[lane] = held if new < held else new
    total, weights = np.zeros(_LANES), np.zeros(_LANES)
    for n in near:
        _squares(lanes, shots[0, n], shots[1, n], shots[2, n], square)
        height = shots[3, n]
        for lane in range(_LANES):
            counts = np.float32(square[lane]) <= least[k - 1, lane]
            weight = counts / (square[lane] + softening * softening)
            total[lane] += weight * height
            weights[lane] += weight
    return total / weights, np.sqrt(least[0])


@kernel
def weigh_nearest(
    cells: np.ndarray, shots: np.ndarray, k: int, softening: float, out: np.ndarray
) -> None:
    """Fill `out` with each cell's weighted height and its distance to the nearest shot.

    `shots` (x, y, z, height) must include the `k` nearest to every cell. Ties all count.
    """
    lanes, square = np.zeros((3, _LANES)), np.empty(shots.shape[1])
    for top in range(0, cells.shape[1], _TILE):
        for left in range(0, cells.shape[2], _TILE):
            tile = cells[:, top : top + _TILE, left : left + _TILE]
            _, tall, wide = tile.shape
            x, y, z, radius = _ball(tile)
            _squares(shots, x, y, z, square)
            reach = search_radius(np.sqrt(_kth_smallest(square, k)), radius)
            for axis in range(3):
                for i in range(tall):
                    for j in range(wide):
                        lanes[axis, i * _TILE + j] = tile[axis, i, j]
            near = np.flatnonzero(square <= reach * reach)
            height, distance = _weigh_tile(lanes, shots, near, k, softening)
            for i in range(tall):
                for j in range(wide):
                    out[0, top + i, left + j] = height[i * _TILE + j]
                    out[1, top + i, left + j] = distance[i * _TILE + j]


@kernel
def search_radius(kth_from_centre: float, radius: float) -> float:
    """How far from a ball's centre the k nearest to any cell in it can lie."""
    return (kth_from_centre + 2 * radius) * (1 + 1e-6)  # ties are judged in float32
