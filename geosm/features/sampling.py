"""A training table: each reading beside what the satellites saw there and then."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from odc.geo import CRS
from scipy.spatial import KDTree

from geosm.core import encodings
from geosm.core.errors import InputError, RecordError, warn
from geosm.core.executor import Executor
from geosm.core.grid import grid_of, pixel_side
from geosm.core.periods import Period, first_and_last_day, in_period, span_of
from geosm.core.tally import counted, kept_rows
from geosm.features.choosing import Gaps, at_dates, chosen, indices_of, offered, variables_for
from geosm.features.position import Positions
from geosm.features.sources import Sources, check_decibels
from geosm.io.points import pixel_positions, values_at
from geosm.io.recipes import Recipe
from geosm.io.stations.matching import TOLERANCE, Network, hours_from
from geosm.io.tables.names import split_unit
from geosm.io.weather import read_weather
from geosm.optical.series import MAX_GAP, Filling
from geosm.sar.settings import Thresholds
from geosm.sar.surroundings import Frost

_RESERVED = ("station", "time", "longitude", "latitude", "depth", "moisture")


def sample(
    cubes: Any,
    stations: Any,
    features: str | Iterable[str] | None = None,
    *,
    buffer: float = 10,
    tolerance: Any = TOLERANCE,
    time: Period = None,
    saturation: bool = False,
    method: str = "pchip",
    max_gap: float | None = MAX_GAP,
    weather: Any = None,
    keep_frozen: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """A row for each station and pass that has a reading and all features.

    `attrs` holds the `recipe`, and the rows that were `dropped`, by reason.

    Parameters
    ----------
    cubes
        Datasets or folders of maps, each with its own grid and dates. The radar's dates make the
        rows, or else those of the first cube that has any.
    stations
        The result of `read_stations`, or anything that it reads.
    features
        By default the cubes' variables, the seven indices of any bands, position and month.
    buffer
        Metres around a station within which pixels are averaged; its own pixel always counts.
    tolerance
        How far from a pass its reading may be, such as "30min".
    saturation
        Add the change-detection saturation of each pixel.
    method, max_gap
        How optical and other series are filled, as in `fill_gaps`.
    weather
        Temperatures, which drop frozen passes as the stations' own do.
    """
    hours, executor = hours_from(tolerance), Executor(workers, scheduler)
    sources, network = Sources.of(cubes), Network.of(stations, keep_frozen)
    if (lead := sources.lead) is None:
        raise InputError("No cube has dates. Add Sentinel-1, or another series, to sample at.")
    passes, grid = lead["time"].to_numpy(), grid_of(lead)
    method = Filling.of(passes, passes, method, max_gap).method
    period = first_and_last_day(passes) if saturation else None
    sources = sources.with_saturation() if saturation else sources
    own = network.sites.drop(columns=["station", "depth"]).select_dtypes("number")
    offers = offered(sources, {name: split_unit(name)[1] for name in own})
    wanted = chosen(offers, features)
    if saturation:
        wanted.setdefault("saturation", offers["saturation"])
    if taken := [name for name in wanted if name in _RESERVED]:
        raise InputError(f"{taken[0]} is a column of the table itself. Rename that variable.")
    steps = in_period(passes, time)
    moisture, has_reading = (found[steps] for found in network.readings_at(lead, hours))
    lead, times = lead.coords.to_dataset().isel(time=steps), passes[steps]
    flat = [name for name in variables_for(wanted) if "x" not in sources.homes[name][name].dims]
    groups = sources.grouped(name for name in variables_for(wanted) if name not in flat)
    inside = network.on(grid, "the cube")
    for cube in groups:
        inside &= network.on(grid_of(cube), f"the grid of {', '.join(map(str, cube))}")
    if not inside.all():
        warn(f"Left out, as they lie off the grid: {network.named(~inside)}.")
    if not (used := inside & has_reading.any(axis=0)).any():
        raise RecordError(
            f"No reading lies within {hours:g} h of a pass. The passes cover {span_of(times)}, and "
            f"the readings {network.span}. Check the dates and time zone, "
            "or raise tolerance (--tolerance)."
        )
    longitude = np.where(used, network.longitude, np.nan)  # the others' blocks are not read
    values: dict[str, np.ndarray] = {name: own[name].to_numpy(np.float32) for name in own}
    place = longitude, network.latitude
    for cube in groups:
        for name, found in values_at(cube, *place, buffer, executor, progress).items():
            check_decibels(cube[name], found)
            values[name] = at_dates(found, cube, offers[name], times, Gaps(method, max_gap))
    for name in flat:
        cube = sources.homes[name]
        found = at_dates(cube[name].to_numpy(), cube, offers[name], times, Gaps(method, max_gap))
        values[name] = np.float32(found).reshape(-1, 1)
    rows, columns = (np.where(used, at, 0).astype(int) for at in pixel_positions(grid, *place)[:2])
    values = Positions.of(grid).at(rows, columns) | values
    values = encodings.calendar_features(times[:, None]) | values | indices_of(values, wanted)
    frozen = np.isnan(moisture)
    if weather is not None and not keep_frozen:
        frozen |= _frost(weather, lead, network)
    reasons = {"off the grid": ~inside, "no reading in time": ~has_reading, "frozen": frozen}
    reasons |= {f"no {name}": ~np.isfinite(values[name]) for name in wanted}
    kept, dropped = kept_rows(reasons, moisture.shape)
    if not kept.any():
        raise InputError(
            f"No row is left; dropped: {counted(dropped)}. Check the cubes' dates and masks, or "
            "choose fewer features (--features)."
        )
    site, step = kept.T.nonzero()
    cells = {
        "station": network.sites["station"].array[site],
        "time": times[step],
        "longitude": network.longitude[site],
        "latitude": network.latitude[site],
        "depth": network.sites["depth"].to_numpy()[site],
        "moisture": moisture[step, site],
        **{name: np.broadcast_to(values[name], kept.shape)[step, site] for name in wanted},
        **{name: own[name].to_numpy()[site] for name in own if name not in (*wanted, *_RESERVED)},
    }
    recipe = Recipe(
        features=wanted,
        gap_method=method,
        max_gap=max_gap,
        reference_period=period,
        buffer=buffer,
        tolerance=hours,
        resolution=pixel_side(grid),
    )
    table = pd.DataFrame(cells, copy=False)
    table.attrs = {"recipe": recipe.model_dump(mode="json"), "dropped": dropped}
    return table


def _frost(weather: Any, lead: xr.Dataset, network: Network) -> np.ndarray:
    grid = grid_of(lead)
    found = read_weather(weather, near=grid)
    frost = Frost.of(found, lead["time"].to_numpy(), grid, Thresholds.frozen_below)
    if len(frost.positions) == 1:
        return frost.frozen
    places = CRS("EPSG:4326").transformer_to_crs(grid.crs)(network.longitude, network.latitude)
    nearest = KDTree(frost.positions).query(np.nan_to_num(np.column_stack(places), posinf=0))[1]
    return frost.frozen[:, nearest]
