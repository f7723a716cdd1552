"""Handing a job's options to the functions that it calls."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any


def take(options: dict[str, Any], function: Callable[..., object]) -> dict[str, Any]:
    """Remove and return the options that `function` has a parameter for."""
    names = inspect.signature(function).parameters
    return {name: options.pop(name) for name in names if name in options}
