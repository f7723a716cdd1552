"""Probe readings from any source as one GeoDataFrame."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from geosm.core.grid import crs_from
from geosm.io.stations.assembly import assemble, in_order
from geosm.io.stations.depths import Layer, wanted_layer
from geosm.io.stations.ismn import from_ismn, is_ismn
from geosm.io.stations.locations import Locations
from geosm.io.stations.parts import Log, Options, Part
from geosm.io.stations.sources import find_files, open_table
from geosm.io.stations.tabular import from_table
from geosm.io.stations.times import wanted_zone
from geosm.io.stations.values import wanted_divisor

if TYPE_CHECKING:
    import geopandas

File = str | PathLike[str]
_OWN_UNITS = {"time": "UTC", "moisture": "m3/m3", "depth": "m", "temperature": "C"}


def read_stations(
    source: File | Sequence[File] | pd.DataFrame,
    locations: File | pd.DataFrame | None = None,
    *,
    depth: float | str | None = None,
    units: str | None = None,
    timezone: str | dt.tzinfo | None = None,
    day_first: bool | None = None,
    crs: object = None,
    station: str | None = None,
    time: str | None = None,
    moisture: str | None = None,
    temperature: str | None = None,
    missing: float | str | Iterable[float | str] | None = None,
    flags: str | Iterable[str] | None = None,
) -> geopandas.GeoDataFrame:
    """Probe readings in EPSG:4326, with one row for each station and time.

    The columns are `station`, `time` (UTC), `moisture` (m3/m3), `depth` (m), `geometry`, soil
    `temperature` (°C) where there is one, and whatever else is constant within each station.
    `attrs` holds the `source`, `notes` on what was chosen, and the readings `dropped`, by reason.

    `source` is a table, a vector file, a list, folder or glob of them, a DataFrame or an ISMN
    download. `locations` gives the positions if it has none. `depth` is 0.05, "5 cm" or "0-10 cm";
    `units` is "m3/m3" or "percent"; `timezone` is "Europe/Berlin" or "UTC+1". `station`, `time`,
    `moisture` and `temperature` name columns. `missing` adds codes for gaps, and `flags` keeps
    quality flags other than G. docs/stations.md has the rules.
    """
    own = isinstance(source, pd.DataFrame) and _is_own(source)
    if own and locations is None and depth is None and _is_intact(source):
        return source
    system = crs_from(crs)
    options = Options(
        depth=wanted_layer(depth),
        divisor=wanted_divisor(units),
        zone=wanted_zone(timezone),
        day_first=day_first,
        crs=system.proj if system else None,
        station=station,
        time=time,
        moisture=moisture,
        temperature=temperature,
        missing=_listed(missing),
        flags=_listed(flags) or None,
    )
    places = None if locations is None else Locations(locations, options)
    log, layer = Log(), options.depth
    if isinstance(source, pd.DataFrame):
        name = source.attrs["source"] if own else "The DataFrame"
        table, system = open_table(source, name, options.crs)
        if own:  # the options that described its file no longer apply
            table = replace(table, units=_OWN_UNITS)
            options = replace(options, station="station", time="time", moisture="moisture")
            options = replace(options, temperature=None, divisor=1, missing=[], flags=None)
            log.dropped = Counter(source.attrs["dropped"])
            if layer is None and source["depth"].notna().all():
                layer = Layer(source["depth"].min(), source["depth"].max())
        parts = [from_table(table, system, "station", places, options, Log() if own else log)]
        if own:
            log.notes = [note for note in source.attrs["notes"] if "no positions" not in note]
    else:
        first, *others = source if isinstance(source, list | tuple) and source else [source]
        name = f"{first} and {len(others)} more" if others else str(first)
        parts = _from_files(find_files(source, locations), name, places, options, log)
    frame = assemble(parts, places, layer, name, log)
    frame.attrs = {"source": name, "dropped": dict(log.dropped), "notes": log.notes}
    return frame


def _from_files(
    files: list[Path], name: str, places: Locations | None, options: Options, log: Log
) -> list[Part]:
    archives = list(filter(is_ismn, files))
    parts = [from_ismn(archives, name, options, log)] if archives else []
    tables = [file for file in files if not is_ismn(file)]
    by_folder = len(tables) > 1 and len({file.name for file in tables}) == 1
    for file in tables:
        table, crs = open_table(file, name, options.crs)
        station = file.parent.name if by_folder else file.stem
        parts.append(from_table(table, crs, station, places, options, log))
    return parts


def _listed(values: object) -> list[str]:
    values = re.split("[,;]", values) if isinstance(values, str) else values
    items = values if isinstance(values, Iterable) else [values]
    return [text for item in items if item is not None and (text := str(item).strip())]


def _is_own(frame: pd.DataFrame) -> bool:
    columns = {"station", "time", "moisture", "depth"}
    return {"source", "dropped", "notes"} <= set(frame.attrs) and columns <= set(frame.columns)


def _is_intact(frame: pd.DataFrame) -> bool:
    """Whether a result is still what `read_stations` promises; `attrs` outlive many changes."""
    return (
        len(frame) > 0
        and getattr(frame, "active_geometry_name", None) == "geometry"
        and frame.crs == "EPSG:4326"
        and frame["time"].dtype == "datetime64[ns]"
        and frame["moisture"].dtype == np.float64
        and pd.api.types.is_string_dtype(frame["station"])
        and bool(frame["moisture"].between(0, 1).all())
        and in_order(np.asarray(frame["station"]), frame["time"].to_numpy())
    )
