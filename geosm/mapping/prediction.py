"""Maps of soil moisture from a trained model."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from dask.base import tokenize
from dask.task_spec import DataNode, Task
from threadpoolctl import threadpool_limits

from geosm.core import encodings
from geosm.core.blocks import Block, eager_arrays, gathered, lazy_arrays
from geosm.core.errors import GridError, InputError, warn
from geosm.core.grid import Window, coords_of, pixel_side, whole
from geosm.core.periods import in_any_period
from geosm.core.variables import describe, provenance, same_units
from geosm.features.pixels import PixelLayers
from geosm.features.position import Positions
from geosm.features.request import Request
from geosm.io.areas import Area, outline_in, read_polygons
from geosm.io.layers import Raster
from geosm.io.weather import read_weather
from geosm.mapping.applying import Application, Calibration
from geosm.models.adopting import Adopted
from geosm.models.evaluation import LEVEL
from geosm.models.features import owners
from geosm.models.model import Model
from geosm.optical.dates import as_times
from geosm.sar.settings import Thresholds
from geosm.sar.surroundings import Surroundings

METHOD = "predict"
_MARGIN = 0.05  # of a feature's training range
_OTHER_SCALE = 1.5


def predict(
    model: Any,
    cubes: Any,
    time: Any = None,
    *,
    features: str | Iterable[str] | None = None,
    constants: Mapping[str, float | str] | None = None,
    aoi: Area = None,
    weather: Any = None,
    water: Raster = None,
    level: float = LEVEL,
    allow_missing: bool = False,
) -> xr.Dataset:
    """`moisture` for each date, lazy if a cube is. A pixel that lacks a feature is NaN.

    geosm's own models add the interval, `moisture_lower` and `moisture_upper`, and `outside`: 0
    within what the model was trained on, and elsewhere the number of the feature farthest out.

    Parameters
    ----------
    model
        A result of `train` or its file, or any fitted regressor in the style of scikit-learn.
    cubes
        Datasets or folders of maps on one grid. Their variables match features by name.
    time
        A period, or a list of dates. By default every pass.
    features
        The names of a regressor's inputs, in order, if it was fitted without any.
    constants
        Features that are the same everywhere, such as {"sand": 0.3}.
    aoi
        Only pixels inside it are computed.
    weather, water
        Mask frozen passes and open water, as in `change_detection`.
    level
        The share of values that the interval should hold.
    allow_missing
        Hand NaN and infinities to a regressor that has its own rule for them.
    """
    adopted = Adopted.of(model, features, allow_missing)
    own = adopted.model
    request = Request.of(cubes, adopted.features, own.recipe if own else None, constants or {})
    times, labels = _dates(request, time)
    layers = PixelLayers.of(request.sources, request.variables, times, request.gaps)
    _check_scale(own, pixel_side(layers.grid))
    numbers = request.numbers(times) | layers.series
    kinds = [request.sources.homes[name][name].dtype for name in (*layers.maps, *layers.series)]
    weather = None if weather is None else read_weather(weather, near=layers.grid)
    application = Application(
        predictor=adopted.predictor,
        inputs=request.inputs,
        indices=request.indices,
        numbers=numbers,
        has_inputs=layers.in_every_cube,
        positions=Positions.of(layers.grid),
        area=None if aoi is None else outline_in(read_polygons(aoi), layers.grid),
        surroundings=Surroundings.of(layers.grid, times, Thresholds(), water, None, None, weather),
        calibration=_calibration(own, level) if own else None,
        dtype=np.result_type(np.float32, *({} if own else set(kinds))),
        allow_missing=allow_missing,
        measured=[
            at for at, n in enumerate(request.inputs) if n in (*layers.maps, *request.indices)
        ],
    )
    if not application.reaches(whole(layers.grid)):
        raise GridError("aoi (--aoi) lies outside the cubes. Check its coordinates and CRS.")
    arrays = (
        _computed(application, layers) if layers.steps is None else _lazily(application, layers)
    )
    attrs = _attributes(own, level)
    maps = xr.Dataset(
        {name: (("time", "y", "x"), array, attrs[name]) for name, array in arrays.items()},
        {"time": times, **labels, **coords_of(layers.grid, request.sources.cubes[0])},
        provenance(METHOD, model=adopted.name, features=request.names, constants=constants or {}),
    )
    return maps.isel(time=0, drop=True) if np.isnat(times[0]) else maps


def _dates(request: Request, time: Any) -> tuple[np.ndarray, dict]:
    """The maps' times, or one NaT for a map without a date; and what else labels them."""
    lead = request.sources.lead
    if lead is None or (request.takes_any_date and _are_days(time)):
        if time is not None:
            return np.unique(as_times(time, "time (--time)")), {}
        if set(request.names) & set(encodings.CALENDAR) - {*request.constants, *request.variables}:
            raise InputError("The model uses the month, and no cube has dates. Give time (--time).")
        return np.array(["NaT"], "M8[ns]"), {}
    dated = lead.coords.to_dataset().isel(time=in_any_period(lead["time"].to_numpy(), time))
    return dated["time"].to_numpy(), {"track": dated["track"].variable} if "track" in dated else {}


def _are_days(time: Any) -> bool:
    listed = np.ravel(time) if isinstance(time, str | list | np.ndarray | pd.Index) else ()
    return len(listed) > 0 and all(
        re.fullmatch(r"\d{4}-\d\d-\d\d([T ][0:.]+)?", str(t)) for t in listed
    )


def _check_scale(model: Model | None, metres: float) -> None:
    if model and model.recipe:
        sampled = max(model.recipe.resolution, 2 * model.recipe.buffer)
        if metres * _OTHER_SCALE < model.recipe.resolution or metres > _OTHER_SCALE * sampled:
            warn(
                f"The model learnt from pixels of {model.recipe.resolution:.0f} m, and these are "
                f"{metres:.0f} m, with other speckle. Its scores and interval may not hold."
            )


def _calibration(model: Model, level: float) -> Calibration:
    features = model.facts.features
    lows, highs = np.array([(one.low, one.high) for one in features])[owners(features)].T
    margins = np.maximum(_MARGIN * (highs - lows), 1e-6 * np.abs(highs) + 1e-30)
    half_width = model.half_width(level)
    return Calibration(
        model.facts.bounds, half_width, lows - margins, highs + margins, owners(features)
    )


def _computed(application: Application, layers: PixelLayers) -> Block:
    dates = range(len(application.has_inputs))

    def compute(window: Window) -> Block:
        maps = {name: array[(..., *window)] for name, array in layers.maps.items()}
        return application.block(window, dates, maps)

    with threadpool_limits(1):
        return eager_arrays(application.outputs(len(dates)), layers.windows, compute)


def _lazily(application: Application, layers: PixelLayers) -> dict[str, Any]:
    names = {name: array.name for name, array in layers.maps.items()}
    area = application.area and application.area.wkb
    token = tokenize(names, replace(application, area=area))
    shared = DataNode(f"model-{token}", application)
    runs = [range(*ends) for ends in pairwise(np.cumsum([0, *layers.steps]).tolist())]  # type: ignore[misc]

    def tasks_for(key: tuple, window: Window) -> list[Task]:
        if not application.reaches(window):
            return []
        blocks = {name: (a.name, *key[-a.ndim :]) for name, a in layers.maps.items()}
        return [Task(key, Application.block, shared.ref(), window, runs[key[1]], gathered(blocks))]

    return lazy_arrays(
        f"predict-{token}",
        application.outputs(1),
        layers.windows,
        tasks_for,
        {shared.key: shared},
        layers.maps.values(),
        layers.steps,
    )


def _attributes(model: Model | None, level: float) -> dict[str, dict[str, Any]]:
    moisture = describe("moisture")
    if model is None:
        return {"moisture": moisture}
    target = model.facts.target
    if not same_units(
        units := target.units or ("m3/m3" if model.facts.bounds[1] == 1 else "unknown"), "m3/m3"
    ):
        moisture = {"units": units, "long_name": target.name}
    interval = f"end of the {100 * level:g} % interval"
    return {
        "moisture": moisture,
        "moisture_lower": moisture | {"long_name": f"Lower {interval}"},
        "moisture_upper": moisture | {"long_name": f"Upper {interval}"},
        "outside": describe("outside") | {"features": model.features},
    }
