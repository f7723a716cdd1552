"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Serial and free of the GIL, since Dask supplies the threads; 0/0 gives NaN."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
