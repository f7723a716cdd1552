"""A table of station readings as a source of weather."""

import re

import numpy as np
import pandas as pd

from geosm.core.errors import InputError
from geosm.io.tables import Table
from geosm.io.tables.names import key, split_unit
from geosm.io.weather.names import tags_of
from geosm.io.weather.source import DAY, Source, usual_step

_LARGE_CODES = (99.99, 999, 999.9, 9999, 9999.9, 99999)
_TRACE = dict.fromkeys(("t", "tr", "trace", "ip", "<0.1", "<0,1"), 0.0)
_STATION_NAMES = (
    "station stationid stationsid stationname stn staid site siteid location locationid name "
    "wbanno numposte indicativo estacion latitude lat longitude lon"
)


def from_table(table: Table, day_first: bool | None, rain: str | None) -> Source:
    stamps = _table_times(table, day_first)
    dated = ~np.isnat(stamps)
    times, steps = np.unique(stamps[dated], return_inverse=True)
    station_names = _STATION_NAMES.split() if len(times) < dated.sum() else []
    stations = [table.text(name)[dated] for name in table.columns if key(name) in station_names]

    def load(name: str) -> np.ndarray:
        is_rain = "rain" in tags_of(name) or key(split_unit(rain or "")[0]) == key(name)
        values = table.numbers(name, meanings=_TRACE if is_rain else None)
        values[np.isin(values, _LARGE_CODES)] = np.nan
        if (undated := ~dated & ~np.isnan(values)).any():
            raise table.error(name, int(undated.argmax()), "has no date. Add it or remove the row.")
        readings = pd.Series(values[dated])
        if len(times) < len(readings):
            clash = (readings - readings.groupby([steps, *stations]).transform("first")).abs() > 0
            # Local clocks repeat an hour each autumn.
            if clash.any() and (usual_step(times) >= DAY or clash.mean() > 0.005):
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
    return Source(str(table.path), times, nowhere, nowhere, units, load, place)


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
