"""Checks on the arrays of a stored model, which come from a user's file."""

import numpy as np


def check(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(what)


def check_array(array: object, dtype: type, *shape: int | None, finite: bool = True) -> None:
    """A size of None may be any."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype or array.ndim != len(shape):
        raise ValueError("an array has the wrong type")
    sizes = zip(shape, array.shape, strict=True)
    check(all(wanted in (None, size) for wanted, size in sizes), "an array has the wrong size")
    check(not finite or np.isfinite(array).all(), "an array holds numbers that are not finite")
