"""Readings at the places and times of a cube."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError, OptionError
from geosm.core.grid import bounds_in_degrees, degrees_text
from geosm.core.periods import span_of
from geosm.core.variables import FROZEN_AT
from geosm.io.points import pixel_positions
from geosm.io.stations import read_stations

TOLERANCE = "3h"
_DAY = 86_400
_SECONDS_PER_DEGREE = _DAY / 360
_SPAN = 1 << 36  # seconds: more than any record lasts


@dataclass(frozen=True)
class Network:
    """`sites` has a row for each station. The readings are sorted by station and time."""

    sites: pd.DataFrame
    longitude: np.ndarray
    latitude: np.ndarray
    station: np.ndarray
    seconds: np.ndarray
    moisture: np.ndarray  # NaN where the soil was frozen

    @classmethod
    def of(cls, stations: Any, keep_frozen: bool) -> Network:
        readings = read_stations(stations)
        codes, _ = pd.factorize(readings["station"])
        first = readings.iloc[np.flatnonzero(np.diff(codes, prepend=-1))]
        points = first.geometry.to_numpy()
        longitude, latitude = shapely.get_x(points), shapely.get_y(points)
        if np.isnan(longitude).all():
            raise InputError(
                "The stations have no coordinates. Give a file of their names, latitudes and "
                "longitudes with locations (--locations)."
            )
        moisture = readings["moisture"].to_numpy()
        if "temperature" in readings and not keep_frozen:
            moisture = np.where(readings["temperature"].to_numpy() <= FROZEN_AT, np.nan, moisture)
        varying = ["time", "moisture", "temperature", "geometry"]
        sites = pd.DataFrame(first.drop(columns=varying, errors="ignore")).reset_index(drop=True)
        sites.attrs = {}
        seconds = _seconds(readings["time"].to_numpy())
        return cls(sites, longitude, latitude, codes, seconds, moisture)

    def on(self, grid: GeoBox, name: str) -> np.ndarray:
        """Which stations lie on the grid; an error if none does."""
        inside = pixel_positions(grid, self.longitude, self.latitude)[2]
        swapped = ~inside & pixel_positions(grid, self.latitude, self.longitude)[2]
        if swapped.any():
            raise GridError(
                f"Latitude and longitude are swapped for {self.named(swapped)}: only the other "
                f"way round would that lie on {name} ({bounds_in_degrees(grid)}). Swap them."
            )
        if not inside.any():
            west, east = np.nanquantile(self.longitude, [0, 1])
            south, north = np.nanquantile(self.latitude, [0, 1])
            raise GridError(
                f"No station lies on {name}. It covers {bounds_in_degrees(grid)}, and the stations "
                f"{degrees_text(west, south, east, north)}. Check their signs and crs (--crs)."
            )
        return inside

    @property
    def span(self) -> str:
        return span_of(self.seconds.astype("M8[s]"))

    def named(self, chosen: np.ndarray) -> str:
        names = list(self.sites["station"][chosen])
        return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)

    def readings_at(self, cube: xr.Dataset, hours: float) -> tuple[np.ndarray, np.ndarray]:
        """Moisture as (time, station), and where there was a reading at all, frozen or not.

        Readings and maps without a clock time stand for the station's own solar day.
        """
        wanted = _seconds(cube["time"].to_numpy())[:, None]
        station, seconds, moisture = self.station, self.seconds, self.moisture
        daily = np.bincount(station, seconds % _DAY) == 0
        ahead = np.nan_to_num(self.longitude * _SECONDS_PER_DEGREE).astype(np.int64)
        if (wanted % _DAY).any():
            wanted = np.where(daily, (wanted + ahead) // _DAY * _DAY, wanted)
        else:
            period = "M8[M]" if _is_monthly(cube) else "M8[D]"
            wanted = _seconds(wanted.astype("M8[s]").astype(period))
            local = (seconds + np.where(daily, 0, ahead)[station]).astype("M8[s]")
            means = pd.Series(moisture).groupby([station, _seconds(local.astype(period))]).mean()
            station, seconds = (means.index.get_level_values(at).to_numpy() for at in (0, 1))
            moisture = means.to_numpy()
        # Stations follow each other on one axis, too far apart to be confused.
        known = station * _SPAN + seconds
        asked = np.ascontiguousarray((np.arange(len(daily)) * _SPAN + wanted).T)
        nearest = np.searchsorted((known[1:] + known[:-1]) // 2, asked)
        found = np.abs(known[nearest] - asked) <= hours * 3600
        return np.where(found, moisture[nearest], np.nan).T, found.T


def hours_from(tolerance: Any) -> float:
    """From hours as a number, text such as "30min" or "2 days", or a timedelta."""
    try:
        text = str(tolerance).strip().lower().replace(",", ".")
        spelt = f"{text}h" if text[-1].isdigit() and ":" not in text else text
        hours = pd.Timedelta(re.sub("d$", "D", spelt)).total_seconds() / 3600
    except (ValueError, IndexError):
        hours = np.nan
    if not 0 <= hours <= 24 * 366:
        raise OptionError(
            f"tolerance (--tolerance) must be a time such as 30min, 3h or 2d, not {tolerance!r}."
        )
    return float(hours)


def _seconds(times: np.ndarray) -> np.ndarray:
    return times.astype("M8[s]").astype(np.int64)


def _is_monthly(cube: xr.Dataset) -> bool:
    """As geosm says of its own composites, or as `resample` and others' tools date theirs."""
    made = " ".join(str(holder.attrs.get("parameters")) for holder in (cube, *cube.values()))
    times = cube.indexes["time"]
    at_ends = times.is_month_start.all() or times.is_month_end.all()
    return '"composite": "monthly"' in made or (len(times) > 2 and at_ends)
