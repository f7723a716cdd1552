"""Loops over the nodes of trees."""

import numpy as np

from geosm.core.compiling import inlined, kernel

_TILE_VALUES = 1 << 20  # so many that fetching a tree from memory costs little for each row
_HIGHEST = np.uint64(0xFFFF_FFFF << 32)


@kernel
def in_preorder(starts: np.ndarray, links: np.ndarray) -> tuple:
    """Roots and children as `Trees` numbers them, and which nodes the splits and leaves were."""
    children = np.empty((len(links), 2), np.int32)
    splits, leaves = np.empty(len(links), np.int64), np.empty(len(links), np.int64)
    roots = np.empty(len(starts), np.int32)
    split_count = leaf_count = 0
    for tree, start in enumerate(starts):
        waiting = [(start, -1, 0)]
        while waiting:
            node, parent, side = waiting.pop()
            if links[node, 0] < 0:
                leaves[leaf_count], number = node, ~leaf_count
                leaf_count += 1
            else:
                splits[split_count], number = node, split_count
                split_count += 1
                waiting.append((links[node, 1], number, 1))
                waiting.append((links[node, 0], number, 0))
            if parent < 0:
                roots[tree] = number
            else:
                children[parent, side] = number
    return roots, children[:split_count].copy(), splits[:split_count], leaves[:leaf_count]


@kernel
def is_preorder(roots: np.ndarray, children: np.ndarray) -> bool:
    split = leaf = 0
    for root in roots:
        waiting = [root]
        while waiting:
            node = waiting.pop()
            if node == ~leaf:
                leaf += 1
            elif node == split and split < len(children):
                split += 1
                waiting.append(children[node, 1])
                waiting.append(children[node, 0])
            else:
                return False
    return split == len(children)


@kernel
def leaf_ranges(children: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each split: its right side's first leaf, its own, and the one after it; and its depth."""
    ranges, depth = np.empty((len(children), 3), np.int64), np.zeros(len(children), np.int64)
    for split in range(len(children) - 1, -1, -1):
        left, right = children[split, 0], children[split, 1]
        ranges[split, 0] = ~right if right < 0 else ranges[right, 1]
        ranges[split, 1] = ~left if left < 0 else ranges[left, 1]
        ranges[split, 2] = ~right + 1 if right < 0 else ranges[right, 2]
    for split in range(len(children)):
        for child in children[split]:
            if child >= 0:
                depth[child] = depth[split] + 1
    return ranges, depth


@inlined
def _key(value: float) -> np.uint64:
    """In its upper half, an integer that sorts as the float32 does."""
    bits = np.int64(np.float32(value + np.float32(0)).view(np.int32))  # the sum turns -0 into 0
    return np.uint64(bits ^ (bits >> 31 | 1 << 31)) << np.uint64(32)


@kernel
def in_pairs(
    roots: np.ndarray,
    children: np.ndarray,
    starts: np.ndarray,
    thresholds: np.ndarray,
    features: np.ndarray,
    shift: int,
    leaves: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of `Walked`, and the value of each that is a leaf."""
    nodes = np.empty(2 * len(children) + len(roots), np.uint64)
    values, links = np.zeros(len(nodes)), children.reshape(-1)
    for tree, root in enumerate(roots):
        first = starts[tree]
        for place in range(2 * (starts[tree + 1] - first) + 1):
            at, node = 2 * first + tree + place, links[2 * first + place - 1] if place else root
            if node < 0:
                nodes[at], values[at] = _HIGHEST | np.uint64(place << shift), leaves[~node]
            else:
                left = 2 * (node - first) + 1
                nodes[at] = _key(thresholds[node]) | np.uint64(left << shift | features[node])
    return nodes, values


@inlined
def _step(
    nodes: np.ndarray, at: np.uint64, keys: np.ndarray, row: np.uint64, shift: np.uint64
) -> np.uint64:
    node = nodes[at]
    feature = node & ((np.uint64(1) << shift) - np.uint64(1))
    return ((node & ~_HIGHEST) >> shift) + np.uint64(keys[feature + row] > node)


@kernel
def walk(
    x: np.ndarray,
    missing: bool,
    starts: np.ndarray,
    all_nodes: np.ndarray,
    feature_bits: int,
    all_values: np.ndarray,
    total: np.ndarray,
) -> None:
    """Eight rows step together and without a branch, so that their waits for memory overlap."""
    inputs, shift = len(x), np.uint64(feature_bits)
    rows = 8 * (min(len(total), _TILE_VALUES // inputs) // 8 + 1)
    tile = np.zeros((rows // 8, inputs * (1 + missing), 8), np.uint64)
    sums, flat = np.empty((len(tile), 8)), tile.reshape(-1)
    for top in range(0, len(total), rows):
        count = min(rows, len(total) - top)
        for feature in range(inputs):
            for row, value in enumerate(x[feature, top : top + count]):
                key, is_number = _key(value), value == value
                tile[row >> 3, feature, row & 7] = key if is_number else np.uint64(0)
                if missing:
                    tile[row >> 3, inputs + feature, row & 7] = key if is_number else _HIGHEST
        sums[:] = 0
        for start in starts:
            nodes, values = all_nodes[start:], all_values[start:]
            for group in range((count + 7) // 8):
                keys = flat[group * tile.shape[1] * 8 :]
                a = b = c = d = e = f = g = h = np.uint64(0)
                before, now = np.uint64(1), np.uint64(0)
                while now != before:
                    a = _step(nodes, a, keys, np.uint64(0), shift)
                    b = _step(nodes, b, keys, np.uint64(1), shift)
                    c = _step(nodes, c, keys, np.uint64(2), shift)
                    d = _step(nodes, d, keys, np.uint64(3), shift)
                    e = _step(nodes, e, keys, np.uint64(4), shift)
                    f = _step(nodes, f, keys, np.uint64(5), shift)
                    g = _step(nodes, g, keys, np.uint64(6), shift)
                    h = _step(nodes, h, keys, np.uint64(7), shift)
                    before, now = now, a + b + c + d + e + f + g + h
                for row, leaf in enumerate((a, b, c, d, e, f, g, h)):
                    sums[group, row] += values[leaf]
        total[top : top + count] += sums.reshape(-1)[:count]
