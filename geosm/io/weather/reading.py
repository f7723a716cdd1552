"""The best temperature and rain that a source has, as one dataset."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from odc.geo.geobox import GeoBox

from geosm.core.errors import InputError
from geosm.io.gridded import is_gridded, open_gridded, standardise
from geosm.io.tables import read_table
from geosm.io.tables.names import key, split_unit
from geosm.io.weather.grids import from_grid
from geosm.io.weather.names import chosen, named, ranked, tags_of
from geosm.io.weather.source import Source, listed, option_for
from geosm.io.weather.tables import from_table
from geosm.io.weather.units import RAIN_UNIT, to_celsius, to_millimetres, unit_of

_UNITS = {"temperature": "degC", "rain": "mm"}


def read_weather(
    source: str | PathLike[str] | xr.Dataset | pd.DataFrame | pd.Series,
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
    if isinstance(source, pd.DataFrame | pd.Series):
        source = _from_frame(pd.DataFrame(source))
    if isinstance(source, xr.Dataset):
        if _is_weather(source):
            return source
        return _weather(from_grid(standardise(source), "The weather", near), temperature, rain)
    path = Path(source).expanduser()
    if not (path.exists() and is_gridded(path)):
        return _weather(from_table(read_table(path), day_first, rain), temperature, rain)
    with open_gridded(path) as dataset:
        if _is_weather(dataset):
            return dataset.load()
        return _weather(from_grid(dataset, str(path), near), temperature, rain)


def _from_frame(frame: pd.DataFrame) -> xr.Dataset:
    if len(dated := frame.select_dtypes(["datetime", "datetimetz"]).columns):
        frame = frame.set_index(dated[0])
    if not isinstance(frame.index, pd.DatetimeIndex):
        raise InputError("A weather DataFrame needs an index or a column of parsed dates.")
    times = frame.index.tz_convert(None) if frame.index.tz else frame.index
    return (
        frame.select_dtypes("number").set_axis(times.rename("time")).rename(columns=str).to_xarray()
    )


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
        and bool((np.diff(dataset["time"]) > np.timedelta64(0, "s")).all())
    )


def _weather(source: Source, temperature: str | None, rain: str | None) -> xr.Dataset:
    found = {}
    values, label, plain_units = _temperature(source, temperature)
    if label:
        found["temperature"] = values, {"source": label}
    for name in [chosen(source, rain, "rain")] if rain else _rain_names(source):
        if not np.isnan(values := source.load(name)).all():
            found["rain"] = to_millimetres(source, name, values, plain_units)
            break

    for name, option in (("temperature", temperature), ("rain", rain)):
        if option and name not in found:
            raise InputError(f"{source.label}: {option!r} has no values here. Choose another.")
    if not found:
        raise InputError(
            f"{source.label} has no temperature or rain values under a known name; it has "
            f"{listed(source)}. Name one with {option_for('temperature')} or {option_for('rain')}."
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


def _temperature(source: Source, option: str | None) -> tuple[np.ndarray, str, bool]:
    """°C, the names used ('' if none has values), and whether their units were plain metric."""
    choices = [[chosen(source, option, "temperature")]] if option else ranked(source)
    result = np.full((len(source.times), len(source.lon)), np.nan)
    labels: list[str] = []
    plain_units = True
    for names in choices:
        is_soil = "soil" in tags_of(names[0])
        if is_soil and labels:
            continue
        converted = [to_celsius(source, name) for name in names]
        values = np.mean([celsius for celsius, _ in converted], axis=0)
        if (gaps := np.isnan(result) & ~np.isnan(values)).any():
            result[gaps] = values[gaps]
            labels.append(names[0] if len(names) == 1 else f"mean of {names[0]} and {names[1]}")
            plain_units &= all(plain for _, plain in converted)
        # Soil probes often start later than the rest of a station; the air fills their gaps.
        if not np.isnan(result).any() or not (is_soil or np.isnan(values).all()):
            break
    return result, ", gaps from ".join(labels), plain_units


def _rain_names(source: Source) -> list[str]:
    """P is often pressure, and KNMI's RH is rain, so these count only with a unit of rain."""
    doubtful = [name for name in source.units if key(split_unit(name)[0]) in ("p", "rh")]
    plain = [name for name in named(source, "rain") if name not in doubtful]
    return plain + [name for name in doubtful if RAIN_UNIT.fullmatch(unit_of(source, name)[0])]
