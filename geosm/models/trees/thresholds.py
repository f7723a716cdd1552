"""Thresholds that send a number the same way before and after it is rounded to float32."""

import numpy as np

_DOWN, _UP = np.float32("-inf"), np.float32("inf")


def rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """As float32, for float32 features."""
    with np.errstate(over="ignore"):
        near = thresholds.astype(np.float32)
        return np.where(near > thresholds, np.nextafter(near, _DOWN), near)


def before_rounding(thresholds: np.ndarray) -> np.ndarray:
    """The largest float64 that is at most each threshold once it is rounded to float32."""
    below = rounded_down(thresholds)
    with np.errstate(over="ignore"):
        # Rounding overflows halfway to 2¹²⁸, as if that were the next float32.
        ends = np.clip(np.array([below, np.nextafter(below, _UP)], float), -(2.0**128), 2.0**128)
        middle = ends.mean(axis=0)
        middle = np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
    return np.where(below == np.inf, np.inf, middle)
