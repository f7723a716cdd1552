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


@kernel
def walk(
    x: np.ndarray,
    roots: np.ndarray,
    splits: np.ndarray,
    leaves: np.ndarray,
    missing: bool,
    total: np.ndarray,
) -> None:
    """Rows take each step together and without a branch, so that their waits for memory overlap.

    Those still on their way are listed as row × 2³² + split.
    """
    flat, stride = x.reshape(-1), np.uint64(x.shape[1])
    ahead, behind = np.empty(_CACHED_ROWS, np.uint64), np.empty(_CACHED_ROWS, np.uint64)
    ends, half = np.empty(_CACHED_ROWS, np.int32), np.uint64(32)
    for top in range(0, len(total), _CACHED_ROWS):
        values, sums = flat[top:], total[top : top + _CACHED_ROWS]
        for root in roots:
            for at in range(len(sums)):
                behind[at], ends[at] = np.uint64(at) << half | np.uint32(root), root
            walking = np.uint64(len(sums) if root >= 0 else 0)
            while walking:
                going = np.uint64(0)
                for entry in behind[:walking]:
                    row, split = entry >> half, splits[np.uint32(entry)]
                    value = values[split.feature * stride + row]
                    right = value > split.threshold
                    if missing:
                        right |= (value != value) & split.missing_right
                    ends[row] = child = split.to[np.uint64(right)]
                    ahead[going] = row << half | np.uint32(child)
                    going += np.uint64(child >= 0)
                ahead, behind, walking = behind, ahead, going
            for at in range(len(sums)):
                sums[at] += leaves[np.uint32(~ends[at])]
