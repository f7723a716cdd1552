"""A study's outcome as what people use: sites with alternates, tables and maps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from geosm.core.grid import coords_of
from geosm.core.periods import span_of
from geosm.core.variables import provenance
from geosm.placement.cells import mean_of
from geosm.placement.constraints import Constraints
from geosm.placement.design import Design
from geosm.placement.ground import MOISTURE, UNDATED, Ground
from geosm.placement.painting import Painter
from geosm.placement.scaling import layer_values
from geosm.placement.study import Study

if TYPE_CHECKING:
    import geopandas

METHOD = "place_sensors"
_ALTERNATES, _NEIGHBOURS, _DRAWN_CELLS = 3, 40, 5000


@dataclass(frozen=True, eq=False)
class Brief:
    """`names` follow the candidates, and `cells` counts those of the catchment."""

    ground: Ground
    constraints: Constraints
    names: np.ndarray
    times: np.ndarray
    units: str
    cells: int
    draws: int


def drafted(study: Study, brief: Brief) -> Design:
    sites = _sites(study, brief, study.count)
    every = pd.concat({n: _sites(study, brief, n) for n in study.networks}, names=["count", None])
    design = Design(
        sites=sites,
        alternates=_alternates(study, brief, sites),
        networks=every.reset_index("count").reset_index(drop=True),
        scores=study.scores,
        maps=_maps(study, brief),
        landscape=pd.DataFrame(
            layer_values(study.setting.landscape[:_DRAWN_CELLS], brief.ground.names)
        ),
        cells=brief.cells,
        method="published" if study.published else "default",
        units=brief.units,
    )
    if not len(study.dates):
        return design
    comparison, random = study.compared(brief.draws)
    return replace(
        design,
        comparison=pd.Series(comparison),
        random=random,
        significance=study.significance(),
        left_out=study.left_out().set_axis(sites["site"]),
        variance=pd.Series(
            study.variance_by_date(),
            pd.Index(brief.times[study.dates], name="time"),
            name="variance",
        ),
        scored_on=f"{len(study.later)} dates, {span_of(brief.times[study.later])}"
        if study.is_split
        else None,
    )


def _points(
    study: Study, brief: Brief, chosen: list[int], count: int, **columns: object
) -> geopandas.GeoDataFrame:
    import geopandas

    own = study.setting.room.candidates[chosen]
    longitude, latitude = brief.ground.degrees(own.pixels)
    columns |= {
        "name": brief.names[chosen],
        "latitude": latitude,
        "longitude": np.where(longitude > 180, longitude - 360, longitude),
        "cluster": study.mixtures[count].labels(study.candidates.features[chosen]) + 1,
    }
    shapes = geopandas.points_from_xy(*brief.ground.coordinates(own.pixels))
    frame = pd.DataFrame(layer_values(own, brief.ground.names) | columns)
    frame = frame[[*columns, *(name for name in frame if name not in columns)]]
    frame = frame if brief.names.astype(bool).any() else frame.drop(columns="name")
    return geopandas.GeoDataFrame(frame, geometry=shapes, crs=brief.ground.grid.crs.proj)


def _sites(study: Study, brief: Brief, count: int) -> geopandas.GeoDataFrame:
    chosen = study.networks[count]
    labels = [f"S{number:02d}" for number in range(1, count + 1)]
    is_old = np.less(chosen, study.setting.room.existing)
    return _points(study, brief, chosen, count, site=labels, existing=is_old)


def _alternates(study: Study, brief: Brief, sites: pd.DataFrame) -> geopandas.GeoDataFrame:
    """Of the nearest places that could stand in for a site, those most like it."""
    room, network = study.setting.room, study.networks[study.count]
    cells, rows, chosen = study.candidates, [], []
    for place, site in list(enumerate(network))[room.existing :]:
        free = room.clear_of(network[:place] + network[place + 1 :])
        distances = np.linalg.norm(cells.metres - cells.metres[site], axis=1)
        near = np.flatnonzero(free & (distances > 0))
        near = near[np.argsort(distances[near], kind="stable")[:_NEIGHBOURS]]
        unlike = np.linalg.norm(cells.features[near] - cells.features[site], axis=1)
        ranks = np.arange(len(near)) + unlike.argsort(kind="stable").argsort()
        for letter, other in zip(
            "abc", near[np.argsort(ranks, kind="stable")[:_ALTERNATES]], strict=False
        ):
            label = sites["site"][place]
            rows.append((label + letter, label, round(distances[other], 1)))
            chosen.append(int(other))
    columns = pd.DataFrame(rows, columns=["site", "instead_of", "distance"])
    return _points(study, brief, chosen, study.count, **columns)


def _maps(study: Study, brief: Brief) -> xr.Dataset:
    sensors, ground, field = study.sensors(study.count), brief.ground, study.field
    history, readings = study.dates, np.arange(len(sensors), dtype=float)[:, None]
    if len(study.dates):
        field = study.calibrated(study.count).field
        history = study.dates if study.published else study.earlier
        readings = mean_of(sensors.series[:, study.mapped_dates], 1)[:, None]
    surface = field.given(sensors.on(history), readings)
    if not len(study.dates):
        surface = replace(surface, scales=np.ones(1))
    if MOISTURE not in ground.cube:  # only stations have a history
        history = history[:0]
    mixture = study.mixtures[study.count]
    painter = Painter(
        ground.bare, brief.constraints, study.scaling, mixture, field, surface, history
    )
    arrays = painter.arrays(ground)
    units = brief.units or "1"
    layers: dict[str, tuple] = {
        "cluster": (
            arrays["cluster"],
            {"units": "1", "long_name": "Landscape cluster", "nodata": 0},
        )
    }
    if len(study.dates):
        times = brief.times[study.mapped_dates]
        what = "The map" if times[-1] == UNDATED else f"Mean of {span_of(times)}"
        meaning = f"{what}, predicted from the sensors"
        layers["prediction"] = arrays["prediction"][0], {"units": units, "long_name": meaning}
        spread = {"units": units, "long_name": "Standard deviation of a prediction"}
    else:
        spread = {
            "units": "1",
            "long_name": "Assumed deviation of a prediction, in those of the landscape",
        }
    layers["uncertainty"] = arrays["uncertainty"][0], spread
    return xr.Dataset(
        {name: (("y", "x"), *layer) for name, layer in layers.items()},
        coords_of(ground.grid, ground.cube),
        provenance(METHOD, published=study.published, count=study.count, seed=study.setting.seed),
    )
