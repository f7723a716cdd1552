"""What weather tables and grids have in common: named values over time and site."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(24, "h")


@dataclass(frozen=True)
class Source:
    """What tables and grids have in common."""

    label: str
    times: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    units: dict[str, str | None]  # by the name of each column or variable
    load: Callable[[str], np.ndarray]  # (time, site), as stored
    place: Callable[[str, int], str]  # where a name's value for a time step is, for messages


def usual_step(times: np.ndarray) -> np.timedelta64:
    """The usual interval, despite gaps. Daily readings may come at slightly different hours."""
    gaps = np.sort(np.diff(times))
    step = gaps[len(gaps) // 4] if len(gaps) else DAY
    return max(step, DAY) if step >= 18 * HOUR else step


def option_for(name: str) -> str:
    return f"{name}= (--{name}-column)"


def listed(source: Source) -> str:
    return ", ".join(map(repr, list(source.units)[:60]))
