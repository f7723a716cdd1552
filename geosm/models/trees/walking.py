"""Trees laid out for walking, whose cost follows their depth."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from geosm.models.trees import kernels
from geosm.models.trees.thresholds import rounded_down

if TYPE_CHECKING:
    from geosm.models.trees.form import Trees


class Walked:
    """Each split is one record, so that a step reads one line of the cache."""

    def __init__(self, trees: Trees, missing: bool, dtype: np.dtype) -> None:
        fields = [("threshold", dtype), ("feature", "u2"), ("missing_right", "?"), ("to", "i4", 2)]
        self._splits = np.empty(len(trees.feature), np.dtype(fields, align=True))
        single = dtype == np.float32
        self._splits["threshold"] = rounded_down(trees.threshold) if single else trees.threshold
        self._splits["feature"], self._splits["to"] = trees.feature, trees.children
        self._splits["missing_right"] = ~trees.missing_left
        self._roots, self._leaves, self._missing = trees.roots, trees.leaves, missing

    def add_to(self, total: np.ndarray, x: np.ndarray) -> None:
        kernels.walk(x, self._roots, self._splits, self._leaves, self._missing, total)
