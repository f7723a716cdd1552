"""The sensors of all files as one series for each station."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from geosm.core.errors import InputError
from geosm.io.stations.depths import SURFACE, Layer, choose, described
from geosm.io.stations.facts import per_station
from geosm.io.stations.locations import Locations
from geosm.io.stations.names import station_key
from geosm.io.stations.parts import PROBLEMS, SENSOR_COLUMNS, Log, Part, option, some
from geosm.io.stations.positions import one_place_each

if TYPE_CHECKING:
    import geopandas

_REASONS = (*PROBLEMS, "missing value", "impossible value", "other depth", "no location")
_MISSING, _IMPOSSIBLE, _OTHER_DEPTH, _NOWHERE = range(len(PROBLEMS), len(_REASONS))


def assemble(
    parts: list[Part], locations: Locations | None, depth: Layer | None, source: str, log: Log
) -> geopandas.GeoDataFrame:
    sensors, readings = _joined(parts)
    sensor, moisture = readings["sensor"].to_numpy(), readings["moisture"].to_numpy()
    reason = readings["problem"].to_numpy(np.int8, copy=True)
    reason[(reason == 0) & ((moisture < 0) | (moisture > 1))] = _IMPOSSIBLE
    reason[np.isnan(moisture)] = _MISSING
    usable = np.bincount(sensor[reason == 0], minlength=len(sensors)) > 0
    if not usable.any():
        counts = ", ".join(f"{n} {_REASONS[r]}" for r, n in enumerate(np.bincount(reason)) if n)
        raise InputError(
            f"{source} has no usable moisture ({counts}). Check {option('moisture')}, "
            f"{option('missing')} and {option('flags')}."
        )
    verdict = np.zeros(len(sensors), np.int8)
    sensors = sensors[sensors["station"].isin(sensors["station"][usable])]
    sensors = _located(sensors, locations, source, log)
    if sensors["lon"].notna().any():
        verdict[sensors.index[sensors["lon"].isna()]] = _NOWHERE
        if len(lost := sensors["station"][sensors["lon"].isna()].unique()):
            log.left_out("have no location", lost)
        sensors = sensors.dropna(subset="lon")
    chosen = _at_depth(sensors[usable[sensors.index]], depth, source, log)
    layers = [s.set_index(["station", "top", "bottom"]).index for s in (sensors, chosen)]
    verdict[sensors.index[~layers[0].isin(layers[1])]] = _OTHER_DEPTH
    reason = np.where(verdict[sensor] > 0, verdict[sensor], reason)
    for name, count in zip(_REASONS[1:], np.bincount(reason)[1:], strict=False):
        log.drop(name, count)

    stations = _stations(chosen, depth)
    number = np.zeros(len(verdict), np.intp)
    number[chosen.index] = stations.index.get_indexer(chosen["station"])
    readings = readings.drop(columns="problem").assign(sensor=number[sensor])
    readings = readings if not reason.any() else readings[reason == 0]
    unnamed = chosen.groupby("station")["unnamed"].any().to_numpy(bool)
    return _frame(_one_per_time(readings, unnamed, source, log), stations)


def _joined(parts: list[Part]) -> tuple[pd.DataFrame, pd.DataFrame]:
    starts = np.cumsum([0, *(len(part.sensors) for part in parts)])
    readings = [
        part.readings.assign(sensor=part.readings["sensor"] + start)
        for part, start in zip(parts, starts, strict=False)
    ]
    sensors = pd.concat([part.sensors for part in parts], ignore_index=True)
    varying = [name for part in parts for name in part.varying]
    keys = sensors["station"].map(station_key)
    sensors["station"] = sensors["station"].groupby(keys).transform("first")
    return sensors.drop(columns=varying, errors="ignore"), pd.concat(readings, ignore_index=True)


def _located(
    sensors: pd.DataFrame, locations: Locations | None, source: str, log: Log
) -> pd.DataFrame:
    if locations is None:
        places = one_place_each(sensors, source)
    else:
        places = locations.of(list(sensors["station"].unique()), sensors["unnamed"].all())
    places = places.loc[sensors["station"]].set_axis(sensors.index)
    if places["lon"].isna().all():
        log.note("The stations have no positions; pass locations to give them.")
    merged = sensors.drop(columns=["lon", "lat"]).combine_first(places)
    return merged[list(dict.fromkeys([*sensors, *places]))]


def _at_depth(sensors: pd.DataFrame, depth: Layer | None, source: str, log: Log) -> pd.DataFrame:
    chosen = sensors[choose(sensors, depth, source)]
    for name in ("moisture", "temperature"):
        if columns := list(filter(None, chosen[name].unique())):
            log.note(f"Soil {name} is from {some(columns)}.")
    known = chosen.dropna(subset="top")
    if len(known):
        deep = depth is None and (known["top"] + known["bottom"]).min() / 2 > SURFACE
        log.note(f"The depth is {described(known)}{'; no sensor is shallower' * bool(deep)}.")
    if len(known) < len(chosen):
        taken = "; it is taken to be the one asked for" if depth else ""
        log.note(f"The depth is not stated{' for some stations' * bool(len(known))}{taken}.")
    if left := set(sensors["station"]) - set(chosen["station"]):
        log.left_out("have no sensor at that depth", sorted(left))
    return chosen


def _stations(sensors: pd.DataFrame, depth: Layer | None) -> pd.DataFrame:
    """`depth`, `geometry` and facts, by station in sorted order."""
    first = sensors.groupby("station")[["top", "bottom", "lon", "lat"]].first().astype(float)
    middle = ((first["top"] + first["bottom"]) / 2).fillna(
        np.mean(depth.metres()) if depth else np.nan
    )
    points = np.where(first["lon"].isna(), None, shapely.points(first["lon"], first["lat"]))
    facts = per_station(sensors.drop(columns=SENSOR_COLUMNS), sensors["station"])
    return pd.DataFrame({"depth": middle.round(6), "geometry": points}).join(facts.infer_objects())


def in_order(station: np.ndarray, time: np.ndarray) -> bool:
    """Whether rows are sorted by station and time, with no time twice."""
    same = station[1:] == station[:-1]
    changes = np.flatnonzero(~same)
    return bool(
        (time[1:] > time[:-1])[same].all() and (station[changes] < station[changes + 1]).all()
    )


def _one_per_time(
    readings: pd.DataFrame, unnamed: np.ndarray, source: str, log: Log
) -> pd.DataFrame:
    station, time = readings["sensor"].to_numpy(), readings["time"].to_numpy()
    if in_order(station, time):
        return readings
    steps, times = pd.factorize(time, sort=True)
    slot = station * len(times) + steps
    order = np.argsort(slot, kind="stable")
    readings, slot = readings.iloc[order], slot[order]
    repeated = np.diff(slot, prepend=-1) == 0
    if not repeated.any():
        return readings
    shared = repeated | np.roll(repeated, -1)
    rivals = readings[shared].groupby(slot[shared])
    differs = (readings["moisture"][shared] != rivals["moisture"].transform("first")).to_numpy()
    mixed = differs & unnamed[readings["sensor"][shared]]
    if mixed.sum() > 0.1 * unnamed[station].sum():
        raise InputError(
            f"{source} has different readings for {readings['time'][shared][mixed].iloc[0]} and "
            f"many other times, and nothing that tells stations apart. Name their column with "
            f"{option('station')}, or add one."
        )
    log.drop("duplicate", repeated.sum() - differs.sum())
    log.drop("averaged with another", differs.sum())
    if differs.any():
        log.note("Different readings of one station, depth and time are averaged.")
    values = [name for name in ("moisture", "temperature") if name in readings]
    readings = readings[~repeated].copy()
    readings.loc[shared[~repeated], values] = rivals[values].mean().to_numpy()
    return readings


def _frame(readings: pd.DataFrame, stations: pd.DataFrame) -> geopandas.GeoDataFrame:
    import geopandas

    # Each station's point is built once, and its rows refer to it.
    stations = geopandas.GeoDataFrame(
        stations.rename_axis("station").reset_index(), crs="EPSG:4326"
    )
    frame = stations.take(readings["sensor"].to_numpy()).reset_index(drop=True)
    frame.insert(1, "time", readings["time"].to_numpy())
    frame.insert(2, "moisture", readings["moisture"].to_numpy())
    if "temperature" in readings and readings["temperature"].notna().any():
        frame.insert(5, "temperature", readings["temperature"].to_numpy())
    return frame
