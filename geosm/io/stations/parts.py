"""What every kind of source is read with, and read into."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import SupportsInt

import pandas as pd

from geosm.io.stations.depths import Layer

SENSOR_COLUMNS = ["station", "top", "bottom", "lon", "lat", "unnamed", "moisture", "temperature"]


@dataclass(frozen=True)
class Options:
    depth: Layer | None
    divisor: float | None  # of moisture, to m3/m3
    zone: tzinfo | None
    day_first: bool | None
    crs: object
    station: str | None
    time: str | None
    moisture: str | None
    temperature: str | None
    missing: list[str]
    flags: list[str] | None


@dataclass
class Log:
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def drop(self, reason: str, count: SupportsInt) -> None:
        self.dropped += Counter({reason: int(count)})

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def left_out(self, why: str, stations: Iterable[str]) -> None:
        self.note(f"Stations that {why} are left out: {some(stations)}.")


@dataclass(frozen=True)
class Part:
    """One file's readings. A sensor is a station at one depth.

    `sensors` has SENSOR_COLUMNS and then any facts; `unnamed` marks a station that is named after
    its file, and `moisture` and `temperature` name the columns that were read.

    `readings` has `sensor` (a row of `sensors`), `time`, `moisture`, `problem` (why the reading
    is of no use, as a place in `PROBLEMS`) and perhaps `temperature`.
    """

    sensors: pd.DataFrame
    readings: pd.DataFrame
    varying: frozenset[str] = frozenset()  # the columns that are no facts of a station


PROBLEMS = ("", "no time", "daylight-saving change", "quality flag")
NO_TIME, CLOCK_CHANGE, FLAGGED = 1, 2, 3


def some(names: Iterable[object], most: int = 5) -> str:
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + rest


def option(name: str) -> str:
    column = name in ("station", "time", "moisture", "temperature")
    return f"{name}= (--{name}{'-column' if column else ''})"
