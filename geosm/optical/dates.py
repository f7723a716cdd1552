"""The dates to fill, as users write them."""

from __future__ import annotations

import re
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geosm.core.errors import OptionError

_MOST_DATES = 200_000
_STEP_WORDS = {"daily": "1d", "weekly": "7d"}
_STEP_HOURS = {"h": 1, "hour": 1, "": 24, "d": 24, "day": 24, "w": 168, "week": 168}


def dates_from(dates: Any, times: np.ndarray) -> np.ndarray:
    """Sorted and distinct UTC times, for a record whose own sorted `times` are given."""
    if dates is None:
        return np.unique(times)
    first, last = times[[0, -1]].astype("M8[D]")
    if isinstance(dates, str) and dates.strip().lower() in ("monthly", "ms"):
        months = np.arange(first - 1, last, dtype="M8[M]") + 1
        return as_times(months, "dates (--fill)")
    step = _step(dates)
    if step is None:
        return np.unique(as_times(dates, "dates (--fill)"))
    end = times[-1] if step % np.timedelta64(1, "D") else last
    count = (end - first) // step + 1
    if count > _MOST_DATES:
        raise OptionError(
            f"dates (--fill) {dates!r} makes {count:,} steps, and the limit is {_MOST_DATES:,}. "
            "Take a longer step."
        )
    return (first + step * np.arange(count)).astype("M8[ns]")


def _step(dates: Any) -> np.timedelta64 | None:
    step = None
    if isinstance(dates, timedelta | np.timedelta64):
        step = pd.Timedelta(dates).to_timedelta64()
    elif isinstance(dates, str | Integral):
        text = str(dates).strip().lower()
        found = re.fullmatch(r"(\d{0,3}) *([a-z]*?)s?", _STEP_WORDS.get(text, text))
        if found and found[2] in _STEP_HOURS and (found[2] or text.isdigit()):
            step = np.timedelta64(int(found[1] or 1) * _STEP_HOURS[found[2]], "h")
    if step is not None and not step > np.timedelta64(0, "h"):
        raise OptionError(f"A step in dates (--fill) must be positive, and was {dates!r}.")
    return step


def as_times(dates: Any, name: str) -> np.ndarray:
    """UTC times in the order given, from a list, text, a time coordinate or a cube."""
    given = dates
    if isinstance(dates, xr.Dataset) or (
        isinstance(dates, xr.DataArray) and dates.dtype.kind in "biuf"
    ):
        dates = dates.coords.get("time", [])
    elif isinstance(dates, str):
        dates = [date.strip() for date in re.split("[,;]", dates)]
    listed = np.ravel(sorted(dates) if isinstance(dates, set) else dates)
    try:
        if not listed.size or listed.dtype.kind not in "MOU":
            raise ValueError
        if any(isinstance(date, str) and len(date) < len("20200615") for date in listed):
            raise ValueError  # a year or a month, which would pass for its first day
        parsed = pd.to_datetime(listed, format="ISO8601", utc=True).as_unit("ns")
        if parsed.hasnans:
            raise ValueError
    except (TypeError, ValueError) as error:
        shown = " ".join(repr(given).split())[:80]
        raise OptionError(
            f"{name} must hold dates such as 2020-06-15, with none missing, and was {shown}. "
            "To fill gaps, dates may also be 'daily', a step such as '5D', or a cube with a time."
        ) from error
    return parsed.tz_convert(None).to_numpy()
