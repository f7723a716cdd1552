"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def inlined(function: Function) -> Function:
    """A part of a kernel, which passes no arrays and counts no references at run time."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def kernel(function: Function) -> Function:
    """Serial and free of the GIL, since Dask supplies the threads; 0/0 gives NaN."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
