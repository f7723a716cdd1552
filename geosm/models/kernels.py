"""Loops over the nodes of trees."""

import numpy as np

from geosm.core.compiling import kernel

_CACHED_ROWS = 2048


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
def walk(
    x: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    leaves: np.ndarray,
    total: np.ndarray,
) -> None:
    for top in range(0, len(x), _CACHED_ROWS):
        for root in roots:
            for row in range(top, min(top + _CACHED_ROWS, len(x))):
                node = root
                while node >= 0:
                    value = x[row, feature[node]]
                    left = (value <= threshold[node]) | (np.isnan(value) & missing_left[node])
                    node = children[node, 0 if left else 1]
                total[row] += leaves[~node]
