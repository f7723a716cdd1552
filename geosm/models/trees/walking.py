"""Trees laid out for walking, whose cost follows their depth."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from geosm.models.trees import kernels
from geosm.models.trees.thresholds import before_rounding, rounded_down

if TYPE_CHECKING:
    from geosm.models.trees.form import Trees


class Walked:
    """A node is 64 bits: its threshold's key, its left child in the tree, and 8 × its feature.

    The right child follows the left. A leaf is its own left child, under a key that none exceeds.
    With `missing`, each feature has a twin in which NaN goes right. Float64 is walked as ranks.
    """

    def __init__(self, trees: Trees, missing: bool, dtype: np.dtype) -> None:
        self._missing, self._ladders = missing, list[np.ndarray]()
        thresholds = rounded_down(trees.threshold)
        # Libraries that round their inputs have put every threshold where rounding changes.
        if dtype != np.float32 and (before_rounding(thresholds) != trees.threshold).any():
            for own in (trees.feature == feature for feature in range(trees.inputs)):
                ladder, thresholds[own] = np.unique(trees.threshold[own], return_inverse=True)
                self._ladders.append(ladder)
        features = 8 * (trees.feature + trees.inputs * (missing & ~trees.missing_left))
        self._shift = int(features.max(initial=0)).bit_length()
        starts = trees.split_starts
        self._starts = 2 * starts[:-1] + np.arange(len(trees.roots))
        self._nodes, self._values = kernels.in_pairs(
            trees.roots, trees.children, starts, thresholds, features, self._shift, trees.leaves
        )

    def add_to(self, total: np.ndarray, x: np.ndarray) -> None:
        if self._ladders:
            ranks = [np.searchsorted(*pair) for pair in zip(self._ladders, x, strict=True)]
            x = np.where(np.isnan(x), np.nan, ranks)
        with np.errstate(over="ignore"):
            x = x.astype(np.float32, copy=False)
        kernels.walk(x, self._missing, self._starts, self._nodes, self._shift, self._values, total)
