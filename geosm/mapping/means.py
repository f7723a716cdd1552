"""The mean and valid fraction by date, for the catchment and for each zone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from dask.base import tokenize

from geosm.core.blocks import Block
from geosm.core.grid import Window, whole
from geosm.io.staging import Stage
from geosm.mapping.kernels import sum_inside
from geosm.mapping.zones import Zones

_CATCHMENT = -1


def date_columns(maps: xr.Dataset) -> pd.DataFrame:
    dates = pd.DataFrame({"date": np.datetime_as_string(maps["time"].to_numpy(), "D")})
    if "track" in maps.coords:
        dates["time_utc"] = maps.indexes["time"].strftime("%H:%M:%S")
        dates["track"] = maps["track"].to_numpy()
    return dates


@dataclass(frozen=True)
class AreaMeans:
    """The valid fraction is that of the first variable, among the cells that count."""

    variables: Sequence[str]
    dates: pd.DataFrame  # the columns that label each step
    zones: Zones | None

    @property
    def token(self) -> str:
        return tokenize(self.variables, self.zones and [shape.wkb for shape in self.zones.shapes])

    def measure(self, block: Block, window: Window, counted: np.ndarray) -> Block:
        areas = [(_CATCHMENT, whole(counted.shape), counted)] if counted.any() else []
        if self.zones and areas:
            areas += [(n, at, inside & counted[at]) for n, at, inside in self.zones.masks(window)]
        steps = len(block[self.variables[0]])
        totals = np.zeros((len(areas), len(self.variables), 2, steps))
        for index, name in enumerate(self.variables if areas else ()):
            series = np.ascontiguousarray(block[name], np.float32)
            for row, (_, (rows, columns), inside) in enumerate(areas):
                inside = np.ascontiguousarray(inside)
                totals[row, index] = sum_inside(series, rows.start, columns.start, inside)
        return {
            "areas": np.array([number for number, _, _ in areas], np.intp),
            "area cells": np.array([inside.sum() for _, _, inside in areas], np.int64),
            "area totals": totals,
        }

    def tables(self, stage: Stage) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        names, steps = self.zones.names if self.zones else [], len(self.dates)
        totals = np.zeros((len(names) + 1, len(self.variables), 2, steps))
        cells = np.zeros((len(names) + 1, steps))
        for position, dates, _ in stage:
            note = stage.notes[position]
            totals[note["areas"], :, :, dates] += note["area totals"]
            cells[note["areas"], dates] += note["area cells"][:, None]
        with np.errstate(invalid="ignore"):
            means = totals[:, :, 0] / totals[:, :, 1]
        columns = {f"mean_{name}": means[:, at].round(4) for at, name in enumerate(self.variables)}
        columns["valid_fraction"] = (totals[:, 0, 1] / np.maximum(cells, 1)).round(4)
        catchment = self.dates.assign(**{name: data[_CATCHMENT] for name, data in columns.items()})
        if not self.zones:
            return catchment, None
        zones = self.dates.iloc[np.tile(np.arange(steps), len(names))].reset_index(drop=True)
        zones.insert(0, "zone", np.repeat(np.array(names, object), steps))
        if len(set(names)) < len(names):
            zones.insert(1, "polygon", np.repeat(self.zones.rows, steps))
        return catchment, zones.assign(
            **{name: data[:-1].ravel() for name, data in columns.items()}
        )
