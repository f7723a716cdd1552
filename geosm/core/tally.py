"""Counting the rows that are left out, by reason."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np


def kept_rows(
    reasons: Mapping[str, np.ndarray], shape: int | tuple[int, ...]
) -> tuple[np.ndarray, dict[str, int]]:
    """Where no reason holds, and how many rows each reason was the first to drop."""
    kept, dropped = np.ones(shape, bool), {}
    for reason, holds in reasons.items():
        if count := int(np.count_nonzero(kept & holds)):
            dropped[reason] = count
            kept &= ~holds
    return kept, dropped


def counted(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items()) or "none"
