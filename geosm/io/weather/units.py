"""Stored values as °C and mm, from the units that are stated or evident."""

import re

import numpy as np

from geosm.core.errors import UnitsError
from geosm.io.tables.names import key, split_unit, tidy, words
from geosm.io.weather.names import tags_of
from geosm.io.weather.source import DAY, Source, usual_step

_TEMPERATURE_UNIT = re.compile(
    r"(?:deg(?:rees?)?|grad(?:en|os)?|o)?(c|f|k)(?:elsius|ahrenheit|elvin)?"
)
_MILLIMETRES = {"cm": 10, "m": 1000, "in": 25.4, "inch": 25.4, "inches": 25.4}
_SECONDS = {"s": 1, "sec": 1, "h": 3600, "hr": 3600, "hour": 3600, "d": 86_400, "day": 86_400}
RAIN_UNIT = re.compile(
    rf"(mm|millimet(?:er|re)s?|kgm2|lm2|{'|'.join(_MILLIMETRES)})(?:per)?({'|'.join(_SECONDS)})?1?"
)


def unit_of(source: Source, name: str) -> tuple[str, float]:
    """A unit's letters and its scale: '0.1 °C' is ('c', 0.1). The name may end in the unit."""
    stated = tidy(source.units[name] or "").casefold()
    if re.search(r"^(min|max|mean|avg|soil|tot|sum)", stated) or (
        re.fullmatch(r"[\d.,-]+ ?c?m", stated) and "temperature" in tags_of(name)
    ):
        stated = ""  # the brackets hold a statistic or a depth
    if not stated and len(parts := words(name)) > 1:
        endings = r"mm|in|inch|inches" if "temperature" not in tags_of(name) else _TEMPERATURE_UNIT
        stated = parts[-1] if re.fullmatch(endings, parts[-1]) else ""
    scale = re.match(r"(?:in )?(0[.,]0?1|1/10|tenths(?: of)?)\b", stated)
    factor = 1 if scale is None else 0.01 if scale[1].endswith("01") else 0.1
    return re.sub(r"[^a-z0-9]", "", stated[scale.end() if scale else 0 :]), factor


def _units_error(source: Source, name: str, quantity: str, problem: str) -> UnitsError:
    choices = "C, F, K or 0.1 C" if quantity == "temperature" else "mm, in, m, mm/h or 0.1 mm"
    return UnitsError(
        f"{source.label}: {name!r} {problem}. State its unit ({choices}) in brackets, in the "
        f"header or as in --{quantity}-column '{split_unit(name)[0]} ({choices.split(',')[0]})'."
    )


def _check_range(
    source: Source, name: str, stored: np.ndarray, wrong: np.ndarray, unit: str
) -> None:
    if wrong.any():
        step, site = np.argwhere(wrong)[0]
        raise UnitsError(
            f"{source.place(name, step)}: {stored[step, site]:g} is not possible in {unit}. "
            "Correct the value or the unit, or remove the value if it marks a gap."
        )


def to_celsius(source: Source, name: str) -> tuple[np.ndarray, bool]:
    """The values in °C, and whether they were stored in plain metric units."""
    stored = source.load(name)
    if np.isnan(stored).all():
        return stored, True
    unit, factor = unit_of(source, name)
    if unit and not (stated := _TEMPERATURE_UNIT.fullmatch(unit)):
        raise _units_error(source, name, "temperature", f"is in {source.units[name]!r}")
    values = stored * factor
    scale = stated[1] if unit and stated else _evident_scale(values, source.times)
    if scale is None:
        span = f"{np.nanmin(stored):g} to {np.nanmax(stored):g}"
        raise _units_error(source, name, "temperature", f"has no unit, and {span} fits several")
    celsius = {"c": values, "k": values - 273.15, "f": (values - 32) / 1.8}[scale]
    shown = {"c": "°C", "k": "kelvin", "f": "°F"}[scale]
    _check_range(source, name, stored, (celsius < -95) | (celsius > 80), shown)
    return celsius, scale != "f" and factor == 1


def _evident_scale(values: np.ndarray, times: np.ndarray) -> str | None:
    low, middle, high = np.nanpercentile(values, [1, 50, 99])
    read = times[~np.isnan(values).all(axis=1)]
    has_summer = read[-1] - read[0] >= 240 * DAY
    # Whole numbers may be tenths of a degree, as NOAA and ECA&D store them.
    maybe_tenths = not np.nansum(values % 1)
    if low > 180 and high < 345:
        return None if maybe_tenths else "k"
    if low > -60 and 60 < high < 125:
        return "f" if middle > 35 and (has_summer or not maybe_tenths) else None
    if low > -90 and (high <= 48 if has_summer else high <= 32 and middle <= 20):
        return "c"
    return None


def to_millimetres(
    source: Source, name: str, stored: np.ndarray, plain_units: bool
) -> tuple[np.ndarray, dict[str, str]]:
    unit, factor = unit_of(source, name)
    era5 = re.fullmatch(r"tp|totalprecipitation(sum|hourly)?", key(split_unit(name)[0]))
    if not unit:
        most = np.nanmax(stored)
        unit = "m" if era5 and most < 0.5 else "mm"
        if unit == "mm" and (not plain_units or 0 < most < 0.01):
            raise _units_error(source, name, "rain", "has no unit, and may not be in mm")
    parsed = RAIN_UNIT.fullmatch(unit)
    if parsed is None:
        raise _units_error(source, name, "rain", f"is in {source.units[name]!r}")
    step = usual_step(source.times)
    values = stored * factor * _MILLIMETRES.get(parsed[1], 1)
    if parsed[2]:
        values *= min(step, DAY) / np.timedelta64(_SECONDS[parsed[2]], "s")
    # Slightly negative amounts are rounding in packed files, or KNMI's code for a trace.
    wrong = (values < -0.5) | (values > 2000 * max(1, step / DAY))
    _check_range(source, name, stored, wrong, source.units[name] or unit)
    attrs = {"source": name}
    if era5 and step < DAY:
        values = _undo_accumulation(values, source.times)
        attrs["time_marks"] = "end"
    return values.clip(min=0), attrs


def _undo_accumulation(rain: np.ndarray, times: np.ndarray) -> np.ndarray:
    """ERA5-Land counts from midnight, ERA5 from the last hour, and their metadata are alike."""
    days = (times - np.timedelta64(1, "s")).astype("datetime64[D]")
    same_day = np.r_[False, days[1:] == days[:-1]]
    rise = np.diff(rain, axis=0, prepend=np.nan)
    if (rise[same_day] < -0.01).any():
        return rain
    # The first step of a day stands as it is, unless hours before it are missing.
    first = times - days <= usual_step(times)
    return np.where(same_day[:, None], rise, np.where(first[:, None], rain, np.nan))
