"""Maps of a catchment from the readings of its installed sensors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from geosm.core.errors import InputError
from geosm.core.executor import Executor
from geosm.core.grid import coords_of
from geosm.core.periods import Period, in_period
from geosm.core.variables import describe, provenance, same_units
from geosm.io.areas import Area
from geosm.placement.cells import mean_of
from geosm.placement.constraints import Constraints
from geosm.placement.fields import LEARNING_CELLS, SharedField
from geosm.placement.ground import Ground, moisture_series
from geosm.placement.painting import Painter
from geosm.placement.scaling import Scaling
from geosm.placement.scoring import rmse
from geosm.placement.survey import cells_at, daily_readings, surveyed

_FEWEST_SENSORS, _MOST_SENSORS = 3, 300


def map_readings(
    stations: Any,
    landscape: Any,
    moisture: Any = None,
    *,
    aoi: Area = None,
    time: Period = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Lazy daily maps of `moisture` and its `uncertainty`, a standard deviation, in m³/m³.

    `landscape` is that of `place_sensors`. `moisture`, earlier maps of the catchment, lends its
    patterns; without it they are learnt from the sensors. The uncertainty is scaled to the errors
    with which the other sensors predict each one, whose RMSE is in `attrs["left_out_rmse"]`.
    """
    executor = Executor(workers, scheduler)
    maps = None if moisture is None else moisture_series(moisture)
    ground = Ground.of(landscape, maps, aoi)
    constraints = Constraints.of(ground, (aoi, None, None), None, None)
    points, days, readings = daily_readings(stations, ground)
    if not _FEWEST_SENSORS <= len(points) <= _MOST_SENSORS or not len(days):
        raise InputError(
            f"Mapping takes thawed readings of {_FEWEST_SENSORS} to {_MOST_SENSORS} sensors, and "
            f"{len(points)} lie on the landscape. For more, train a model with geosm train."
        )
    chosen = in_period(days, time)
    cells = surveyed(ground, constraints, 0, executor, progress).cells[:LEARNING_CELLS]
    scaling = Scaling.of(cells, ground.names, False)
    sensors = scaling(cells_at(ground, points, executor))
    shift = (1.0, 0.0)
    if maps is not None and not same_units(str(maps.attrs.get("units")), "m3/m3"):
        shift = _matched(cells.series, readings)
    with threadpool_limits(1):
        if maps is None:
            field = SharedField.fitted(replace(sensors, series=readings), uses_history=False)
        else:
            field = SharedField.fitted(scaling(cells).rescaled(*shift))
        sensors = sensors.rescaled(*shift)
        surface = field.given(sensors, readings)
        errors, variances = surface.process.left_out()
        errors = np.where(
            np.isnan(readings.T) | ((~np.isnan(readings)).sum(0) < 2)[:, None], np.nan, errors
        )
        field = field.scaled_to(errors, np.sqrt(variances * surface.scales[:, None]))
        surface = field.given(sensors, readings[:, chosen])
    history = np.arange(cells.series.shape[1])
    arrays = Painter(
        ground.bare, constraints, scaling, None, field, surface, history, shift
    ).arrays(ground)
    spread = {"units": "m3/m3", "long_name": "Standard deviation of the moisture"}
    return xr.Dataset(
        {
            "moisture": (("time", "y", "x"), arrays["prediction"].clip(0, 1), describe("moisture")),
            "uncertainty": (("time", "y", "x"), arrays["uncertainty"], spread),
        },
        {"time": days[chosen], **coords_of(ground.grid, ground.cube)},
        provenance("map_readings", sensors=len(points), history=maps is not None)
        | {"left_out_rmse": float(rmse(errors))},
    )


def _matched(history: np.ndarray, readings: np.ndarray) -> tuple[float, float]:
    """The scale and offset that give the maps' areal mean the level and swing of the sensors'."""
    maps, sensors = (mean_of(values, 0) for values in (history, readings))
    swings = float(np.nanstd(sensors)) or float(np.nanstd(readings))
    scale = swings / (float(np.nanstd(maps)) or float(np.nanstd(history)) or 1)
    return scale, float(mean_of(sensors) - scale * mean_of(maps))
