"""Weather that has been read, as temperature at given times and rain per day."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from geosm.core.errors import InputError, RecordError
from geosm.io.weather.source import DAY, HOUR, option_for, usual_step


def temperature_at(weather: xr.Dataset, times: ArrayLike) -> np.ndarray:
    """°C as (time, site): the day's value, or the nearest reading within 3 hours; else NaN."""
    values, known = _series(weather, "temperature")
    wanted = np.asarray(times, dtype="datetime64[ns]")
    step = usual_step(known)
    if step >= DAY:
        known, wanted = known.astype("datetime64[D]"), wanted.astype("datetime64[D]")
    reach = 0 if step >= DAY else max(3, step / HOUR / 2)
    hours = (wanted - known[0]) / HOUR
    result = np.full((len(wanted), values.shape[1]), np.nan, np.float32)
    for site, series in enumerate(values.T):
        if len(valid := np.flatnonzero(~np.isnan(series))):
            read = (known[valid] - known[0]) / HOUR
            nearest = np.searchsorted((read[1:] + read[:-1]) / 2, hours)
            close = np.abs(read[nearest] - hours) <= reach
            result[close, site] = series[valid[nearest[close]]]
    return result


def daily_rain(weather: xr.Dataset) -> pd.Series:
    """mm per UTC day, averaged over the sites; NaN on days without a reading."""
    values, times = _series(weather, "rain")
    if weather["rain"].attrs.get("time_marks") == "end":
        times = times - np.timedelta64(1, "s")
    per_step = pd.DataFrame(values, pd.DatetimeIndex(times, name="time"), dtype=float).mean(axis=1)
    return per_step.resample("D").sum(min_count=1).rename("rain")


def _series(weather: xr.Dataset, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name not in weather:
        raise InputError(f"The weather has no {name}. Name its column with {option_for(name)}.")
    times = weather["time"].to_numpy()
    if usual_step(times) >= 28 * DAY and len(times) > 2:
        raise RecordError(
            f"The {name} has one value in {usual_step(times) / DAY:.0f} days or more, which says "
            "nothing of a single day. Give daily or hourly weather."
        )
    return weather[name].transpose("time", "site").to_numpy(), times
