"""Options as users give them, and handing a job's to the functions that it calls."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any


def names_in(names: str | Iterable[object]) -> list[str]:
    """From a list, or from text with commas."""
    listed = re.split("[,;]", names) if isinstance(names, str) else names
    return [text for name in listed if (text := str(name).strip())]


def take(options: dict[str, Any], function: Callable[..., object]) -> dict[str, Any]:
    """Remove and return the options that `function` has a parameter for."""
    names = inspect.signature(function).parameters
    return {name: options.pop(name) for name in names if name in options}
