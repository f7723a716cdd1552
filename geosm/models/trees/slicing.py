"""Trees laid out for the kernels on bits, whose cost follows the number of splits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from geosm.models.trees import kernels, slice_kernels
from geosm.models.trees.slice_kernels import PIECE, WORDS
from geosm.models.trees.thresholds import rounded_down
from geosm.models.trees.vectors import PERMUTES

if TYPE_CHECKING:
    from geosm.models.trees.form import Trees

_MOST_CONDITIONS = 40_000  # 64 bytes each, which must stay near the processor
_SPARE = 128  # a permutation reads this far, whatever its table's size
# Measured cycles for each row.
_PER_SPLIT, _PER_LEVEL, _PER_PIECE, _PER_WALKED_STEP = 0.012, 0.5, 0.4, 3.5


@dataclass(frozen=True, eq=False)
class Sliced:
    """A tree of over 256 leaves is a sum of pieces, each of which adds the rise over its leaves."""

    searches: np.ndarray  # feature, whether NaN goes left, levels, start in heaps, first condition
    heaps: np.ndarray
    splits: np.ndarray  # k, lo, hi, condition
    pieces: np.ndarray  # start and stop in splits, first leaf, boundaries (0 if symmetric)
    values: np.ndarray  # (pieces, codes)
    sizes: tuple[int, int]
    base: float

    @classmethod
    def of(cls, trees: Trees, missing: bool, always: bool = False) -> Sliced | None:
        """None if walking is quicker. Without `missing`, NaN may go either way."""
        found = _conditions(trees, missing)
        if found is None:
            return None
        searches, heaps, condition, slots = found
        starts = trees.split_starts
        counts, first_leaves = np.diff(starts), starts[:-1] + np.arange(len(trees.roots))
        tree = np.repeat(np.arange(len(counts)), counts)
        ranges, depth = kernels.leaf_ranges(trees.children)
        ranges -= first_leaves[tree, None]
        leftmost = starts[tree] + depth
        levels = np.frexp(counts)[1]
        strays = np.bincount(
            tree, (condition != condition[leftmost]) | (depth >= levels[tree]), len(counts)
        )
        symmetric = (strays == 0) & (counts == (1 << levels) - 1) & (counts <= PIECE)
        kept = np.flatnonzero(~symmetric[tree] | (leftmost == np.arange(len(tree))))
        piece_counts = -(-counts // PIECE)
        work = (len(kept) + slots) * _PER_SPLIT + searches[:, 2].sum() * _PER_LEVEL
        steps = (
            np.bincount(tree, depth + 2) / np.maximum(counts[: tree.max(initial=-1) + 1], 1)
        ).sum()
        if work + piece_counts.sum() * _PER_PIECE > steps * _PER_WALKED_STEP and not always:
            return None
        # Level by level, so that a split seldom waits for the one before it.
        kept = kept[np.lexsort((np.where(symmetric[tree], -depth, depth)[kept], tree[kept]))]
        splits = (WORDS * np.column_stack([ranges[kept], condition[kept]])).astype(np.int32)
        edges = np.searchsorted(tree[kept], np.arange(len(counts) + 1))
        owner, first_pieces = (
            np.repeat(np.arange(len(counts)), piece_counts),
            np.cumsum(piece_counts) - piece_counts,
        )
        first = PIECE * (np.arange(len(owner)) - first_pieces[owner])
        boundaries = np.where(symmetric[owner], 0, np.minimum(counts[owner] - first, PIECE))
        pieces = np.column_stack(
            [edges[owner + (first > 0)], edges[owner + 1], WORDS * first, boundaries]
        )
        # Each split is the boundary before one leaf, other than a tree's first.
        piece, before = np.divmod(np.arange(len(tree)) - starts[tree], PIECE)
        origin, rank = first_leaves[tree] + PIECE * piece, before + 1
        values = np.zeros((len(owner), 1 << int(np.clip(levels.max(initial=0), 5, 8))), np.float32)
        codes = np.where(symmetric[tree], rank, rank ^ (rank >> 1))
        values[first_pieces[tree] + piece, codes] = (
            trees.leaves[origin + rank] - trees.leaves[origin]
        )
        sizes = WORDS * slots, WORDS * (int(counts.max(initial=0)) + 10)
        return cls(searches, heaps, splits, pieces, values, sizes, trees.leaves[first_leaves].sum())

    @cached_property
    def _single_heaps(self) -> np.ndarray:
        return rounded_down(self.heaps)

    @cached_property
    def _tables(self) -> np.ndarray:
        content = self.values.view(np.uint8).reshape(*self.values.shape, 4)
        content = content.transpose(0, 2, 1) if PERMUTES else content
        memory = np.zeros(content.size + _SPARE + 64, np.uint8)
        tables = memory[-memory.ctypes.data % 64 :][: content.size + _SPARE]
        tables[: content.size] = content.ravel()
        return tables

    def add_to(self, total: np.ndarray, x: np.ndarray) -> None:
        heaps = self._single_heaps if x.dtype == np.float32 else self.heaps
        bits = self.values.shape[1].bit_length() - 1
        program = self.searches, heaps, self.splits, self.pieces, self._tables, bits, self.sizes
        total += self.base
        slice_kernels.run(x, len(total), *program, total)


def _conditions(trees: Trees, missing: bool) -> tuple | None:
    """The searches and their heaps, each split's slot among the conditions, and the slots."""
    kinds = 2 * trees.feature + (trees.missing_left & missing)
    order = np.argsort(kinds, kind="stable")
    condition, searches, heaps, slots, start = np.empty(len(kinds), int), [], [], 0, 0
    for splits in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else ():
        distinct = np.unique(trees.threshold[splits])
        levels = len(distinct).bit_length()
        searches.append((*divmod(kinds[splits[0]], 2), levels, start, WORDS * slots))
        condition[splits] = slots + 1 + np.searchsorted(distinct, trees.threshold[splits])
        padded = np.concatenate([distinct, np.full((1 << levels) - len(distinct), np.inf)])
        steps = 1 << np.arange(levels)[::-1]
        heaps += [[np.inf], *(padded[step - 1 : -1 : 2 * step] for step in steps)]
        slots, start = slots + len(padded) + 1, start + len(padded)
        if slots > _MOST_CONDITIONS:
            return None
    joined = np.concatenate([*heaps, np.full(_SPARE, np.inf)])
    return np.array(searches, int).reshape(-1, 5), joined, condition, slots
