"""Temperature and rain from a table or a gridded file, as series in °C and mm."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError, RecordError, UnitsError
from geosm.io.gridded import crs_of, is_gridded, open_gridded, standardise
from geosm.io.table_names import key, split_unit, tidy, words
from geosm.io.tables import Table, read_table

_HOUR, _DAY = np.timedelta64(1, "h"), np.timedelta64(24, "h")
_UNITS = {"temperature": "degC", "rain": "mm"}
_REACH_METRES, _METRES_PER_DEGREE = 50_000, 111_000
_MAX_VALUES = 2**28
_SHALLOW_CM = 15
_LARGE_CODES = (99.99, 999, 999.9, 9999, 9999.9, 99999)
_TRACE = dict.fromkeys(("t", "tr", "trace", "ip", "<0.1", "<0,1"), 0.0)
_STATION_NAMES = (
    "station stationid stationsid stationname stn staid site siteid location locationid name "
    "wbanno numposte indicativo estacion latitude lat longitude lon"
)

# A name is understood only if all its words are, which keeps out dew points, anomalies and flags.
_VOCABULARY = {
    "temperature": "temperature temperatures temperatur temperatura temperatuur temp airt t ta tt "
    "tas tair tg tm tmk tavg tave tmean tmed tmoy tmp tu",
    "temperature min": "tmin tn tnk tasmin tmmn mint",
    "temperature max": "tmax tx txk tasmax tmmx maxt",
    "temperature soil": "tsoil stl tsl soilt",
    "rain": "rain rainfall precipitation precipitations precip prec prcp ppt pr p tp rr rsk "
    "prectot prectotcorr niederschlag niederschlagshohe regen pluie precipitacion lluvia neerslag",
    "min": "minimum minimale minima min mn low tiefst",
    "max": "maximum maximale maxima max mx high hochst",
    "soil": "soil ground boden erdboden bodem sol suelo",
    "": "mean average avg ave mittel mittlere moyenne moy media gemiddelde air luft lucht aire "
    "daily hourly day hr tages etmaal diaria journaliere total tot sum summe som cumul amount "
    "flux rate calc corrected depth level layer outdoor outside ambient at to of de du del la l "
    "h m cm mm in inch inches c f k deg degrees celsius fahrenheit kelvin degc degf",
}
_TAGS = {word: set(tags.split()) for tags, known in _VOCABULARY.items() for word in known.split()}
_LONG_WORD = "|".join(sorted((word for word in _TAGS if len(word) > 2), key=len, reverse=True))
_COMPOUND_PART = re.compile(f"(?:{_LONG_WORD})(?=(?:{_LONG_WORD})*$)")

_TEMPERATURE_UNIT = re.compile(
    r"(?:deg(?:rees?)?|grad(?:en|os)?|o)?(c|f|k)(?:elsius|ahrenheit|elvin)?"
)
_MILLIMETRES = {"cm": 10, "m": 1000, "in": 25.4, "inch": 25.4, "inches": 25.4}
_SECONDS = {"s": 1, "sec": 1, "h": 3600, "hr": 3600, "hour": 3600, "d": 86_400, "day": 86_400}
_RAIN_UNIT = re.compile(
    rf"(mm|millimet(?:er|re)s?|kgm2|lm2|{'|'.join(_MILLIMETRES)})(?:per)?({'|'.join(_SECONDS)})?1?"
)


@dataclass(frozen=True)
class _Source:
    """What tables and grids have in common."""

    label: str
    times: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    units: dict[str, str | None]  # by the name of each column or variable
    load: Callable[[str], np.ndarray]  # (time, site), as stored
    place: Callable[[str, int], str]  # where a name's value for a time step is, for messages


def read_weather(
    source: str | PathLike[str] | xr.Dataset,
    *,
    near: GeoBox | None = None,
    temperature: str | None = None,
    rain: str | None = None,
    day_first: bool | None = None,
) -> xr.Dataset:
    """`temperature` (°C) and `rain` (mm per time step), or one of them, over (time, site).

    The options `temperature` and `rain` name a column or variable, and may state its unit in
    brackets, as in "TAVG (F)". Of a grid, only the cells around `near` are read.
    """
    if isinstance(source, xr.Dataset):
        if _is_weather(source):
            return source
        return _weather(_from_grid(standardise(source), "The weather", near), temperature, rain)
    path = Path(source).expanduser()
    if not (path.exists() and is_gridded(path)):
        return _weather(_from_table(read_table(path), day_first, rain), temperature, rain)
    with open_gridded(path) as dataset:
        if _is_weather(dataset):
            return dataset.load()
        return _weather(_from_grid(dataset, str(path), near), temperature, rain)


def temperature_at(weather: xr.Dataset, times: ArrayLike) -> np.ndarray:
    """°C as (time, site): the day's value, or the nearest reading within 3 hours; else NaN."""
    values, known = _series(weather, "temperature")
    wanted = np.asarray(times, dtype="datetime64[ns]")
    step = _step(known)
    if step >= _DAY:
        known, wanted = known.astype("datetime64[D]"), wanted.astype("datetime64[D]")
    reach = 0 if step >= _DAY else max(3, step / _HOUR / 2)
    hours = (wanted - known[0]) / _HOUR
    result = np.full((len(wanted), values.shape[1]), np.nan, np.float32)
    for site, series in enumerate(values.T):
        if len(valid := np.flatnonzero(~np.isnan(series))):
            read = (known[valid] - known[0]) / _HOUR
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
        raise InputError(f"The weather has no {name}. Name its column with {_option(name)}.")
    times = weather["time"].to_numpy()
    if _step(times) >= 28 * _DAY and len(times) > 2:
        raise RecordError(
            f"The {name} has one value in {_step(times) / _DAY:.0f} days or more, which says "
            "nothing of a single day. Give daily or hourly weather."
        )
    return weather[name].transpose("time", "site").to_numpy(), times


def _step(times: np.ndarray) -> np.timedelta64:
    """The usual interval, despite gaps. Daily readings may come at slightly different hours."""
    gaps = np.sort(np.diff(times))
    step = gaps[len(gaps) // 4] if len(gaps) else _DAY
    return max(step, _DAY) if step >= 18 * _HOUR else step


def _option(name: str) -> str:
    return f"{name}= (--{name}-column)"


def _is_weather(dataset: xr.Dataset) -> bool:
    return (
        {"time", "lon", "lat"} <= set(dataset.coords)
        and len(dataset.data_vars) > 0
        and all(
            array.dims == ("time", "site")
            and "source" in array.attrs
            and array.attrs.get("units") == _UNITS.get(str(name), "")
            for name, array in dataset.data_vars.items()
        )
        and bool((np.diff(dataset["time"]) > np.timedelta64(0)).all())
    )


def _weather(source: _Source, temperature: str | None, rain: str | None) -> xr.Dataset:
    found = {}
    values, label, plain_units = _temperature(source, temperature)
    if label:
        found["temperature"] = values, {"source": label}
    for name in [_chosen(source, rain, "rain")] if rain else _rain_names(source):
        if not np.isnan(values := source.load(name)).all():
            found["rain"] = _millimetres(source, name, values, plain_units)
            break

    for name, option in (("temperature", temperature), ("rain", rain)):
        if option and name not in found:
            raise InputError(f"{source.label}: {option!r} has no values here. Choose another.")
    if not found:
        raise InputError(
            f"{source.label} has no temperature or rain values under a known name; it has "
            f"{_listed(source)}. Name one with {_option('temperature')} or {_option('rain')}."
        )
    used = ~np.all([np.isnan(values).all(axis=0) for values, _ in found.values()], axis=0)
    return xr.Dataset(
        {
            name: (("time", "site"), values[:, used].astype("f4"), {"units": _UNITS[name], **attrs})
            for name, (values, attrs) in found.items()
        },
        {
            "time": source.times,
            "lon": ("site", source.lon[used]),
            "lat": ("site", source.lat[used]),
        },
    )


def _temperature(source: _Source, option: str | None) -> tuple[np.ndarray, str, bool]:
    """°C, the names used ('' if none has values), and whether their units were plain metric."""
    choices = [[_chosen(source, option, "temperature")]] if option else _ranked(source)
    result = np.full((len(source.times), len(source.lon)), np.nan)
    labels: list[str] = []
    plain_units = True
    for names in choices:
        is_soil = "soil" in _tags(names[0])
        if is_soil and labels:
            continue
        converted = [_celsius(source, name) for name in names]
        values = np.mean([celsius for celsius, _ in converted], axis=0)
        if (gaps := np.isnan(result) & ~np.isnan(values)).any():
            result[gaps] = values[gaps]
            labels.append(names[0] if len(names) == 1 else f"mean of {names[0]} and {names[1]}")
            plain_units &= all(plain for _, plain in converted)
        # Soil probes often start later than the rest of a station; the air fills their gaps.
        if not np.isnan(result).any() or not (is_soil or np.isnan(values).all()):
            break
    return result, ", gaps from ".join(labels), plain_units


def _listed(source: _Source) -> str:
    return ", ".join(map(repr, list(source.units)[:60]))


# Names


def _chosen(source: _Source, option: str, quantity: str) -> str:
    """The name that an option means. A unit in the option overrides the file's."""
    base, unit = split_unit(option)
    for name in sorted(source.units, key=lambda name: name != option):
        if key(name) == key(option):
            return name
    found = [name for name in source.units if key(base) in (key(name), key(split_unit(name)[0]))]
    if len(found) != 1:
        raise InputError(
            f"{source.label} has {'several' if found else 'nothing'} named {option!r}; it has "
            f"{_listed(source)}. Give one of these to {_option(quantity)}."
        )
    source.units[found[0]] = unit or source.units[found[0]]
    return found[0]


def _tags(name: str) -> set[str]:
    base, bracket = split_unit(name)
    # Brackets usually hold a unit, but may tell what is measured: 'Temperature (min)'.
    telling = re.findall(r"\b(?:min|max|soil|dew)", (bracket or "").casefold())
    tags: set[str] = set()
    for word in words(base) + telling:
        parts = [word] if word in _TAGS else _COMPOUND_PART.findall(word)
        if "".join(parts) != word and not word.isdecimal():
            return set()
        tags.update(*(_TAGS[part] for part in parts))
    return tags


def _soil_depth(name: str) -> float:
    """Centimetres to the bottom of the layer; 0 if the name does not say."""
    text = name.casefold()
    if level := re.search(r"(?:stl|level|layer)[ _]?(\d)", text):
        return 7 if level[1] == "1" else np.inf
    depths = re.findall(r"(\d+(?:[.,]\d+)?)[ _]?(mm|cm|in|m\b)?", text)
    scale = {"mm": 0.1, "in": 2.54, "m": 100}
    return max((float(n.replace(",", ".")) * scale.get(unit, 1) for n, unit in depths), default=0)


def _named(source: _Source, *tags: str) -> list[str]:
    return sorted((name for name in source.units if _tags(name) == set(tags)), key=key)


def _ranked(source: _Source) -> list[list[str]]:
    """The best names for temperature first. A pair is to be averaged."""
    soil = sorted(_named(source, "temperature", "soil"), key=_soil_depth)
    shallow = [name for name in soil if _soil_depth(name) <= _SHALLOW_CM]
    lows, highs = (_named(source, "temperature", end) for end in ("min", "max"))
    # A bare T is as often a time as a temperature.
    air = sorted(_named(source, "temperature"), key=lambda name: key(name) == "t")
    pair = [[lows[0], highs[0]]] if lows and highs else []
    return [[name] for name in shallow + air] + pair + [[name] for name in lows]


def _rain_names(source: _Source) -> list[str]:
    """P is often pressure, and KNMI's RH is rain, so these count only with a unit of rain."""
    doubtful = [name for name in source.units if key(split_unit(name)[0]) in ("p", "rh")]
    plain = [name for name in _named(source, "rain") if name not in doubtful]
    return plain + [name for name in doubtful if _RAIN_UNIT.fullmatch(_unit(source, name)[0])]


# Units


def _unit(source: _Source, name: str) -> tuple[str, float]:
    """A unit's letters and its scale: '0.1 °C' is ('c', 0.1). The name may end in the unit."""
    stated = tidy(source.units[name] or "").casefold()
    if re.search(r"^(min|max|mean|avg|soil|tot|sum)", stated) or (
        re.fullmatch(r"[\d.,-]+ ?c?m", stated) and "temperature" in _tags(name)
    ):
        stated = ""  # the brackets hold a statistic or a depth
    if not stated and len(parts := words(name)) > 1:
        endings = r"mm|in|inch|inches" if "temperature" not in _tags(name) else _TEMPERATURE_UNIT
        stated = parts[-1] if re.fullmatch(endings, parts[-1]) else ""
    scale = re.match(r"(?:in )?(0[.,]0?1|1/10|tenths(?: of)?)\b", stated)
    factor = 1 if scale is None else 0.01 if scale[1].endswith("01") else 0.1
    return re.sub(r"[^a-z0-9]", "", stated[scale.end() if scale else 0 :]), factor


def _units_error(source: _Source, name: str, quantity: str, problem: str) -> UnitsError:
    choices = "C, F, K or 0.1 C" if quantity == "temperature" else "mm, in, m, mm/h or 0.1 mm"
    return UnitsError(
        f"{source.label}: {name!r} {problem}. State its unit ({choices}) in brackets, in the "
        f"header or as in --{quantity}-column '{split_unit(name)[0]} ({choices.split(',')[0]})'."
    )


def _check_range(
    source: _Source, name: str, stored: np.ndarray, wrong: np.ndarray, unit: str
) -> None:
    if wrong.any():
        step, site = np.argwhere(wrong)[0]
        raise UnitsError(
            f"{source.place(name, step)}: {stored[step, site]:g} is not possible in {unit}. "
            "Correct the value or the unit, or remove the value if it marks a gap."
        )


def _celsius(source: _Source, name: str) -> tuple[np.ndarray, bool]:
    """The values in °C, and whether they were stored in plain metric units."""
    stored = source.load(name)
    if np.isnan(stored).all():
        return stored, True
    unit, factor = _unit(source, name)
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
    has_summer = read[-1] - read[0] >= 240 * _DAY
    # Whole numbers may be tenths of a degree, as NOAA and ECA&D store them.
    maybe_tenths = not np.nansum(values % 1)
    if low > 180 and high < 345:
        return None if maybe_tenths else "k"
    if low > -60 and 60 < high < 125:
        return "f" if middle > 35 and (has_summer or not maybe_tenths) else None
    if low > -90 and (high <= 48 if has_summer else high <= 32 and middle <= 20):
        return "c"
    return None


def _millimetres(
    source: _Source, name: str, stored: np.ndarray, plain_units: bool
) -> tuple[np.ndarray, dict[str, str]]:
    unit, factor = _unit(source, name)
    era5 = re.fullmatch(r"tp|totalprecipitation(sum|hourly)?", key(split_unit(name)[0]))
    if not unit:
        most = np.nanmax(stored)
        unit = "m" if era5 and most < 0.5 else "mm"
        if unit == "mm" and (not plain_units or 0 < most < 0.01):
            raise _units_error(source, name, "rain", "has no unit, and may not be in mm")
    parsed = _RAIN_UNIT.fullmatch(unit)
    if parsed is None:
        raise _units_error(source, name, "rain", f"is in {source.units[name]!r}")
    step = _step(source.times)
    values = stored * factor * _MILLIMETRES.get(parsed[1], 1)
    if parsed[2]:
        values *= min(step, _DAY) / np.timedelta64(_SECONDS[parsed[2]], "s")
    # Slightly negative amounts are rounding in packed files, or KNMI's code for a trace.
    wrong = (values < -0.5) | (values > 2000 * max(1, step / _DAY))
    _check_range(source, name, stored, wrong, source.units[name] or unit)
    attrs = {"source": name}
    if era5 and step < _DAY:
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
    first = times - days <= _step(times)
    return np.where(same_day[:, None], rise, np.where(first[:, None], rain, np.nan))


# Tables


def _from_table(table: Table, day_first: bool | None, rain: str | None) -> _Source:
    stamps = _table_times(table, day_first)
    dated = ~np.isnat(stamps)
    times, steps = np.unique(stamps[dated], return_inverse=True)
    station_names = _STATION_NAMES.split() if len(times) < dated.sum() else []
    stations = [table.text(name)[dated] for name in table.columns if key(name) in station_names]

    def load(name: str) -> np.ndarray:
        is_rain = "rain" in _tags(name) or key(split_unit(rain or "")[0]) == key(name)
        values = table.numbers(name, meanings=_TRACE if is_rain else None)
        values[np.isin(values, _LARGE_CODES)] = np.nan
        if (undated := ~dated & ~np.isnan(values)).any():
            raise table.error(name, int(undated.argmax()), "has no date. Add it or remove the row.")
        readings = pd.Series(values[dated])
        if len(times) < len(readings):
            clash = (readings - readings.groupby([steps, *stations]).transform("first")).abs() > 0
            # Local clocks repeat an hour each autumn.
            if clash.any() and (_step(times) >= _DAY or clash.mean() > 0.005):
                raise table.error(
                    name,
                    np.flatnonzero(dated)[clash.argmax()],
                    f"differs from an earlier row for {pd.Timestamp(times[steps[clash.argmax()]])}."
                    " Keep one row per time, or add a 'station' or 'time' column.",
                )
        return readings.groupby(steps).mean().to_numpy(copy=True)[:, None]

    def place(name: str, step: int) -> str:
        line = table.cells.index[(stamps == times[step]).argmax()]
        return f"{table.path}, line {line}, column {name!r}"

    units = {name: table.units.get(name) or _unit_in_notes(table, name) for name in table.columns}
    nowhere = np.full(1, np.nan)
    return _Source(str(table.path), times, nowhere, nowhere, units, load, place)


def _table_times(table: Table, day_first: bool | None) -> np.ndarray:
    local = table.times(day_first=day_first, utc=False)
    if np.isnat(local).all():
        raise InputError(f"{table.path} has no dates. Give each row its date, as 2024-01-31.")
    if not (local > local.astype("datetime64[D]")).any():
        return local  # a day's value belongs to its date, whatever the zone
    notes = "\n".join(table.notes)
    lead = 0.0
    if open_meteo := re.search(r"utc_offset_seconds.*\n(?:[^,;\t]*[,;\t]){3}(-?\d+)", notes):
        lead = float(open_meteo[1])
    elif power := re.search(r"in LST\s.*?longitude\s+(-?[\d.]+)", notes, re.I | re.S):
        lead = round(float(power[1]) / 15) * 3600
    return table.times(day_first=day_first) - np.timedelta64(int(lead), "s")


def _unit_in_notes(table: Table, name: str) -> str | None:
    """KNMI, ECA&D and NASA POWER explain each column on a line above the header."""
    for note in table.notes:
        if re.match(rf"([\d-]+ +)?{re.escape(name)}( *[:=]|\s\s)", note):
            if tenths := re.search(r"in 0\.1 ?(mm|graden Celsius|degrees Celsius|\S*C\b)", note):
                return "0.1 mm" if tenths[1] == "mm" else "0.1 C"
            if bracket := re.search(r"\(([CFK]|mm[/\w]*)\)\W*$", note):
                return bracket[1]
    return None


# Grids


def _from_grid(dataset: xr.Dataset, label: str, near: GeoBox | None) -> _Source:
    if "time" not in dataset.indexes or dataset["time"].dtype.kind != "M" or not dataset.time.size:
        raise InputError(
            f"{label} needs a time dimension of dates in the standard calendar; it has "
            f"{dict(dataset.sizes)}. Export the weather with its dates."
        )
    x, y, crs = _positions(dataset)
    inside = xr.DataArray(True)
    if near is not None and crs is not None and near.crs is not None:
        window, inside = _around(near, x, y, crs, label)
        dataset = dataset.isel(window)
        x, y = (axis.isel(window, missing_dims="ignore") for axis in (x, y))
    elif near is not None and max(dataset.sizes.get(dim, 1) for dim in "xy") > 1:
        raise GridError(f"{label} has no CRS or no coordinates. Set them with rio.write_crs.")
    cells = [dim for dim in ("y", "x", "site", "station") if dim in dataset.dims]
    sizes = {dim: dataset.sizes[dim] for dim in (*cells, *x.dims, *y.dims)}
    if dataset.sizes["time"] * np.prod([*sizes.values()], dtype=float) > _MAX_VALUES:
        raise InputError(
            f"{label} has over {_MAX_VALUES:,} values per variable to read. Cut it to the area "
            "and dates that you need."
        )

    def by_site(array: xr.DataArray) -> np.ndarray:
        return array.variable.set_dims(sizes).to_numpy().ravel()

    keep = by_site(inside)
    lon, lat = by_site(x)[keep].astype(float), by_site(y)[keep].astype(float)
    if crs is None:
        lon = lat = np.full(len(lon), np.nan)
    else:
        lon, lat = crs.transformer_to_crs(CRS("EPSG:4326"))(lon, lat)
    stamps = dataset["time"].to_numpy().astype("datetime64[ns]")
    times = np.unique(stamps[~np.isnat(stamps)])

    def load(name: str) -> np.ndarray:
        array = dataset[name]
        for dim in set(array.dims) - {"time", *sizes}:
            array = _top_layer(array, str(dim), label)
        stored = array.variable.set_dims({"time": len(stamps), **sizes}).to_numpy()
        values = stored.reshape(len(stamps), -1)[:, keep].astype(float)
        values[np.isin(values, (-9999, -999, array.attrs.get("_FillValue", np.nan)))] = np.nan
        if np.array_equal(stamps, times):
            return values
        return pd.DataFrame(values).groupby(stamps).mean().to_numpy(copy=True)

    def place(name: str, step: int) -> str:
        return f"{label}, {name!r} at {pd.Timestamp(times[step])}"

    units = {
        str(name): str(array.attrs.get("units", "")) or None
        for name, array in dataset.data_vars.items()
        if "time" in array.dims and array.dtype.kind in "fiu"
    }
    return _Source(label, times, np.where(lon > 180, lon - 360, lon), lat, units, load, place)


def _top_layer(array: xr.DataArray, dim: str, label: str) -> xr.DataArray:
    if dim == "expver":  # ERA5's final and preliminary values, which complement each other
        return array.mean(dim, keep_attrs=True)
    if array.sizes[dim] == 1 or re.search("depth|soil|height", dim.casefold()):
        return array.isel({dim: int(np.abs(array[dim].to_numpy()).argmin())})
    raise InputError(
        f"{label}: {array.name!r} has {array.sizes[dim]} values along {dim!r} for each time and "
        "place. Select one of them first."
    )


def _positions(dataset: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray, CRS | None]:
    """Cell centres: the axes of a regular grid, else longitudes and latitudes of any shape."""
    static = {
        str(n).lower(): dataset[n] for n in dataset.variables if "time" not in dataset[n].dims
    }
    crs = crs_of(dataset)
    if crs is not None and {"x", "y"} <= set(static):
        return static["x"], static["y"], crs
    for lon, lat in (("lon", "lat"), ("longitude", "latitude"), ("x", "y")):
        if (
            {lon, lat} <= set(static)
            and abs(static[lon]).max() <= 360
            and abs(static[lat]).max() <= 90
        ):
            return static[lon], static[lat], CRS("EPSG:4326")
    return xr.DataArray(np.nan), xr.DataArray(np.nan), None


def _around(
    near: GeoBox, x: xr.DataArray, y: xr.DataArray, crs: CRS, label: str
) -> tuple[dict, xr.DataArray]:
    """Indexes of the window around `near`, and which cells of that window to keep."""
    box = near.extent.to_crs(crs).boundingbox
    reach = _REACH_METRES / (_METRES_PER_DEGREE if crs.geographic else 1)
    is_regular = x.dims == ("x",) and y.dims == ("y",)
    window, inside = {}, xr.DataArray(True)
    for axis, (low, high) in ((x, box.range_x), (y, box.range_y)):
        offset = xr.DataArray(axis.to_numpy() - (low + high) / 2, dims=axis.dims)
        if crs.geographic and axis is x:
            offset = (offset + 180) % 360 - 180
        distance = (abs(offset) - (high - low) / 2).clip(min=0)
        limit = reach
        if is_regular and axis.size > 1:
            spacing = float(np.median(np.abs(np.diff(axis))))
            limit = max(spacing, min(float(distance.min()), reach))
        inside = inside & (distance <= limit)
    if not inside.any():
        raise GridError(
            f"{label} covers x {x.min():g} to {x.max():g}, y {y.min():g} to {y.max():g}, but the "
            f"area is at x {box.left:g} to {box.right:g}, y {box.bottom:g} to {box.top:g}. "
            "Give weather for this area."
        )
    for dim in inside.dims:
        window[dim] = np.flatnonzero(inside.any([other for other in inside.dims if other != dim]))
    return window, inside.isel(window)
