"""Cells as times. Each distinct date and clock reading is parsed once, however often it occurs."""

import contextlib
import datetime as dt
import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from geosm.io.tables.names import tidy, words
from geosm.io.tables.numbers import CellError, is_missing

_MONTH_NAMES = (
    "january januar janvier enero januari",
    "february februar fevrier febrero februari",
    "march marz mrz mars marzo maart mrt",
    "april avril abril",
    "may mai mayo mei",
    "june juni juin junio",
    "july juli juillet julio",
    "august aout agosto augustus",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember decembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|er|of|de|at|年|月|日")
# Abbreviations that mean one thing worldwide; CST, IST and BST do not.
_ZONE_HOURS = {"cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3}
_ZONE = re.compile(r"(?:z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?")
_CLOCK = re.compile(r"(\d\d?)[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)? ?(.*)")
_CLOCK_START = re.compile(r"(?<![\d:])\d\d?[:h]\d\d")
_COMPACT = re.compile(r"((?:18|19|20)\d\d)(\d\d)(\d\d)(?:[t :]?(\d\d)(\d\d)?(\d\d)?z?|\.0)?")
_DAY = 86_400
_EXCEL_DAYS_TO_1970 = 25_569
_NOT_A_DATE = "is not a date. Write it with its year, as 2024-01-31 or 2024-01-31 17:30."


class _Date(NamedTuple):
    year: int
    first: int  # the month, unless `either_order`
    second: int
    seconds: float = 0
    either_order: bool = False


def is_date(cell: str) -> bool:
    """Whether a cell could be a date, counting serial numbers and YYYYMMDD."""
    return _read_date(_split(cell)[0]) is not None


def is_clock(cell: str) -> bool:
    return _CLOCK.fullmatch(tidy(cell).casefold()) is not None


def zone_in(name: str) -> float:
    """Seconds ahead of UTC according to a column name such as 'Time (GMT+02:00)', or NaN."""
    text = tidy(name).casefold().replace("_", " ").replace("−", "-")
    zone = re.search(r"(utc|gmt) ?[-+] ?[\d:]+|\b(ces?t|mes?z|ees?t)\b", text)
    lead = read_zone(zone[0].replace(" ", "")) if zone else None
    return lead if lead is not None else 0 if re.search("utc|gmt", text) else np.nan


def to_times(seconds: np.ndarray) -> np.ndarray:
    """Seconds since 1970 as datetime64[ns], to the millisecond; NaN becomes NaT."""
    return np.round(seconds * 1000).astype("datetime64[ms]").astype("datetime64[ns]")


def from_stamps(stamps: pd.DatetimeIndex) -> tuple[np.ndarray, np.ndarray]:
    """As `parse_times`, for dates that pandas has parsed."""
    epoch, second = np.datetime64(0, "s"), np.timedelta64(1, "s")
    local = (stamps.tz_localize(None).to_numpy() - epoch) / second
    if stamps.tz is None:
        return local, np.full(len(local), np.nan)
    return local, np.round(local - (stamps.tz_convert(None).to_numpy() - epoch) / second)


def parse_times(cells: np.ndarray, day_first: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since 1970 on the writer's clock, and its lead on UTC (NaN if not stated)."""
    codes, distinct = pd.factorize(cells)
    if (plain := _plain_iso(distinct)) is not None:
        return plain[codes], np.full(len(cells), np.nan)
    dates, clocks = np.array([_split(cell) for cell in distinct], dtype=object).T
    try:
        parts = dates
        midnight = _parse_dates(dates, day_first)
        parts = clocks
        seconds, lead = parse_clocks(clocks)
    except CellError as error:
        raise CellError(distinct[(parts == error.cell).argmax()], error.problem) from None
    return (midnight + np.nan_to_num(seconds))[codes], lead[codes]


def parse_clocks(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since midnight, and the clock's lead on UTC (NaN if not stated)."""
    codes, distinct = pd.factorize(cells)
    seconds, lead = np.array([_read_clock(cell) for cell in distinct]).T
    return seconds[codes], lead[codes]


def _plain_iso(cells: np.ndarray) -> np.ndarray | None:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d[T \d:.]*", cells[0]) or min(map(len, cells)) < 10:
        return None
    with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(cells, format="ISO8601")
        if isinstance(times, pd.DatetimeIndex) and times.tz is None:
            return times.as_unit("ns").to_numpy().astype("datetime64[ms]").astype(np.int64) / 1000
    return None


def _split(cell: str) -> tuple[str, str]:
    text = (cell.strip() if cell.isascii() else tidy(cell)).casefold()
    clock = _CLOCK_START.search(text)
    if clock is None or clock.start() == 0:
        return text, ""
    return text[: clock.start()].removesuffix("t").rstrip(" ,_-"), text[clock.start() :]


def read_zone(text: str) -> float | None:
    if text in _ZONE_HOURS:
        return _ZONE_HOURS[text] * 3600
    if (zone := _ZONE.fullmatch(text)) is None:
        return None
    sign, hours, minutes = zone.groups("0")
    return (int(hours) * 3600 + int(minutes) * 60) * (-1 if sign == "-" else 1)


def _read_clock(cell: str) -> tuple[float, float]:
    if is_missing(cell):
        return np.nan, np.nan
    if clock := _CLOCK.fullmatch(tidy(cell).casefold()):
        hour, minute, second = int(clock[1]), int(clock[2]), (clock[3] or "0").replace(",", ".")
        if clock[4] and hour <= 12:
            hour = hour % 12 + 12 * (clock[4] == "p")
        seconds = hour * 3600 + minute * 60 + float(second)
        lead = read_zone(clock[5]) if clock[5] else np.nan
        if lead is not None and minute < 60 and float(second) < 61 and seconds <= _DAY:
            return seconds, lead
    raise CellError(cell, "has no readable time of day. Write it as 17:30 or 17:30+01:00.")


def _read_date(text: str) -> _Date | None:
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second = map(int, compact.groups("0"))
        valid = month <= 12 and day <= 31 and hour <= 24 and minute < 60
        return _Date(year, month, day, hour * 3600 + minute * 60 + second) if valid else None
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)?", text):
        days = float(text.replace(",", ".")) - _EXCEL_DAYS_TO_1970
        return _Date(1970, 1, 1, round(days * _DAY))
    if re.fullmatch(r"1[0-7]\d{8}(\d{3})?", text):  # Unix seconds or milliseconds
        return _Date(1970, 1, 1, int(text) / (1000 if len(text) == 13 else 1))
    if re.fullmatch(r"(19|20)\d\d[-/](0\d|1[012])", text):
        return _Date(int(text[:4]), int(text[5:]), 1)

    parts = [part for part in words(text) if not _FILLER.fullmatch(part)]
    digits = [part for part in parts if part.isdecimal()]
    if len(parts) != 3 or len(digits) < 2:
        return None
    year_first = len(digits[0]) == 4
    year_text = digits.pop(0 if year_first else -1)
    if len(year_text) not in (2, 4) or any(len(part) > 2 for part in digits):
        return None
    if len(digits) == 2:
        return _Date(int(year_text), int(digits[0]), int(digits[1]), 0, not year_first)
    named = _MONTHS.get(next(part for part in parts if not part.isdecimal()))
    return _Date(int(year_text), named, int(digits[0])) if named else None


def _parse_dates(cells: np.ndarray, day_first: bool | None) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    dates = {}
    for text in distinct:
        if not is_missing(text):
            if (date := _read_date(text)) is None:
                raise CellError(text, _NOT_A_DATE)
            dates[text] = date
    unordered = {text: date for text, date in dates.items() if date.either_order}
    if day_first is None:
        day_first = _is_day_first(unordered)

    seconds = dict.fromkeys(distinct, np.nan)
    for text, (year, month, day, clock, either_order) in dates.items():
        if either_order and day_first:
            month, day = day, month
        if year < 100:
            year += 2000 if year < 69 else 1900
        try:
            midnight = dt.datetime(year if 1700 < year < 2200 else 0, month, day, tzinfo=dt.UTC)
        except ValueError:
            order = "day" if day_first else "month"
            problem = (
                f"is not a date when read {order} first. Write all dates in one order, and check "
                "day_first (--day-first)."
            )
            raise CellError(text, problem if either_order else _NOT_A_DATE) from None
        seconds[text] = midnight.timestamp() + clock
    return np.array(list(seconds.values()))[codes]


def _is_day_first(dates: dict[str, _Date]) -> bool:
    short_years = {text: date for text, date in dates.items() if date.year <= 31}
    if len({d.year for d in short_years.values()}) > len(
        {(d.first, d.second) for d in short_years.values()}
    ):
        raise CellError(
            next(iter(short_years)),
            "may start or end with its year. Write years with four digits; if the year comes "
            "last, pass day_first=True (--day-first) or day_first=False (--no-day-first).",
        )
    for date in dates.values():
        if max(date.first, date.second) > 12:
            return date.first > 12
    for text, date in dates.items():
        # Nobody writes the month first with full stops.
        if date.first != date.second and "." not in text:
            raise CellError(
                text,
                "could have the day or the month first, and no date in the column settles it. "
                "Pass day_first=True (--day-first) or day_first=False (--no-day-first).",
            )
    return True
