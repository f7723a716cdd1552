"""Periods and months as users write them."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from geosm.core.errors import OptionError, RecordError

Period = str | int | slice | tuple[Any, Any] | list[Any] | None
Item = TypeVar("Item")

_MONTH_NUMBERS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr, map(str, range(13)))
    for number, name in enumerate(names)
    if number
}


def in_period(times: np.ndarray, period: Period) -> np.ndarray:
    """Which times lie in '2018', '2018-01/2018-04', '2018-06-01/' or (start, end), inclusive."""
    start, end = limits_of(period)
    chosen = np.ones(len(times), bool)
    if start is not None:
        chosen &= times >= start.to_datetime64()
    if end is not None:
        chosen &= times <= end.to_datetime64()
    if len(times) and not chosen.any():
        raise RecordError(f"No date lies in {period}: the data cover {span_of(times)}.")
    return chosen


def in_any_period(times: np.ndarray, periods: Any) -> np.ndarray:
    """As `in_period`, but a list holds dates or periods, each of which must have a time."""
    if isinstance(periods, str | int | slice | tuple | None):
        return in_period(times, periods)
    chosen = np.zeros(len(times), bool)
    for period in np.ravel(periods):
        chosen |= in_period(times, re.sub(r"[T ]00:00(:00(\.0+)?)?$", "", str(period)))
    if not chosen.any():
        raise OptionError("time (--time) lists no date.")
    return chosen


def hull_of(periods: Iterable[Period]) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    starts, ends = zip(*map(limits_of, periods), strict=True)
    return None if None in starts else min(starts), None if None in ends else max(ends)


def runs_in_time(
    timed: Iterable[tuple[datetime, Item]], gap: timedelta
) -> list[tuple[datetime, list[Item]]]:
    """Items that follow each other within `gap`, under the time of the first, in order."""
    runs: list[tuple[datetime, list[Item]]] = []
    latest = datetime.min
    for moment, item in sorted(timed, key=lambda pair: pair[0]):
        if moment - latest > gap:
            runs.append((moment, []))
        runs[-1][1].append(item)
        latest = moment
    return runs


def span_of(times: np.ndarray) -> str:
    return " to ".join(first_and_last_day(times))


def first_and_last_day(times: np.ndarray) -> tuple[str, str]:
    return f"{times.min().astype('M8[D]')}", f"{times.max().astype('M8[D]')}"


def limits_of(period: Period) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    ends: list[Any]
    if isinstance(period, slice):
        ends = [period.start, period.stop]
    elif isinstance(period, tuple | list):
        ends = list(period)
    else:
        ends = [None] if period is None else re.split(r"/|\.\.|,| to ", str(period))
    try:
        if len(ends) not in (1, 2):
            raise ValueError("expected one or two dates")
        start, end = _limit(ends[0], last=False), _limit(ends[-1], last=True)
        if start is not None and end is not None and start > end:
            raise ValueError("it ends before it starts")
    except ValueError as error:
        raise OptionError(
            f"time {period!r} is not a period ({error}). "
            "Write 2018, 2018-01/2018-04 or 2018-01-15/2018-02-15."
        ) from error
    return start, end


def _limit(value: Any, last: bool) -> pd.Timestamp | None:
    text = "" if value is None else str(value).strip()
    if not text:
        return None
    if not re.match(r"\d{4}($|-\d\d?($|-)|\d{4}($|T))", text):
        raise ValueError("dates start with the year")
    if re.fullmatch(r"\d{4}(-\d\d?){0,2}|\d{8}", text):
        return pd.Period(text).end_time if last else pd.Period(text).start_time
    moment = pd.Timestamp(text)
    return moment.tz_convert(None) if moment.tz else moment


def months_from(months: str | int | Iterable[int]) -> list[int]:
    """Month numbers from '5-8', 'Oct-Mar', '12,1,2' or the numbers themselves."""
    text = str(months) if isinstance(months, str | int) else ",".join(map(str, months))
    chosen: set[int] = set()
    for run in text.lower().split(","):
        ends = [_MONTH_NUMBERS.get(end.strip().lstrip("0"), 0) for end in re.split("[-–]", run)]
        if len(ends) > 2 or not all(ends):
            raise OptionError(f"{months!r} does not name months. Write 5-8, Oct-Mar or 12,1,2.")
        length = (ends[-1] - ends[0]) % 12 + 1
        chosen.update((ends[0] - 1 + step) % 12 + 1 for step in range(length))
    return sorted(chosen)


def calendar_months(times: np.ndarray) -> np.ndarray:
    """1 for January to 12 for December."""
    return times.astype("M8[M]").astype(np.int64) % 12 + 1
