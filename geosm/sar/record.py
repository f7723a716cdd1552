"""A window's backscatter record, reduced as it is read: VV whole, angles packed, VH counted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from geosm.core.cells import CellMeans, to_decibels
from geosm.core.grid import Window, shape_of, whole
from geosm.io.encoding import ANGLE, DECIBELS, LIMITS, Encoding
from geosm.io.reader import Reader
from geosm.sar import kernels
from geosm.sar.plan import Plan


@dataclass
class Record:
    """Some or all of the dates of one window."""

    dates: np.ndarray
    vv: np.ndarray
    angles: np.ndarray | None
    vh_counts: np.ndarray  # values dark enough for water, fill values among those, and all values
    pixels: np.ndarray  # the most that made up each cell
    owns_vv: bool

    @classmethod
    def empty(
        cls, plan: Plan, dates: np.ndarray, shape: tuple[int, int], vv: np.ndarray | None = None
    ) -> Record:
        return cls(
            dates,
            np.full((len(dates), *shape), np.nan, np.float32) if vv is None else vv,
            np.zeros((len(dates), *shape), np.int16) if plan.has_angles else None,
            np.zeros((3, *shape), np.int16),
            np.ones(shape, np.float32),
            owns_vv=vv is None,
        )

    def add(
        self,
        plan: Plan,
        sites: np.ndarray | None,
        variable: str,
        rows: slice,
        at: Window,
        values: np.ndarray,
    ) -> None:
        """Take (date, y, x) values for `rows` of this record's dates."""
        if variable == "vv":
            self.vv[rows, at[0], at[1]] = values
            return
        values = values.astype(np.float32, copy=False)
        if variable == "angle" and self.angles is not None:
            kernels.pack_angles(values, self.angles[rows, at[0], at[1]])
        elif variable == "vh":
            if (frost := plan.surroundings.frost) and sites is not None:  # frozen soil is dark too
                frozen = frost.frozen[self.dates[rows]][:, sites[at]]
                values = np.where(frozen, np.float32(np.nan), values)
            dark, fill = np.float32(plan.limits.water_vh), np.float32(LIMITS[DECIBELS][0])
            kernels.count_below(values, dark, fill, self.vh_counts[:, at[0], at[1]])


def record_from_files(
    reader: Reader, plan: Plan, window: Window, maps: Mapping[str, np.ndarray], batches: slice
) -> Record:
    dates = np.unique([layer.step for batch in reader.batches[batches] for layer in batch])
    record, rows = Record.empty(plan, dates, shape_of(window)), {d: n for n, d in enumerate(dates)}
    for step, variable, at, values, pixel_counts in reader.frames(window, batches):
        row = slice(rows[step], rows[step] + 1)
        record.add(plan, maps.get("site"), variable, row, at, values[None])
        if variable == "vv" and plan.factor > 1 and pixel_counts is not None:
            np.maximum(record.pixels, pixel_counts, out=record.pixels)
    return record


def record_from_arrays(
    arrays: Mapping[str, np.ndarray], plan: Plan, window: Window, maps: Mapping[str, np.ndarray]
) -> Record:
    """From the (date, y, x) pixels under `window`, which are never changed."""
    dates, shape, sites = np.arange(len(arrays["vv"])), shape_of(window), maps.get("site")
    if plan.factor == 1:
        record = Record.empty(plan, dates, shape, arrays["vv"])
        for variable in set(arrays) - {"vv"}:
            record.add(plan, sites, variable, slice(None), whole(shape), arrays[variable])
        return record
    record = Record.empty(plan, dates, shape)
    for variable, pixels in arrays.items():
        encoding = Encoding(ANGLE if variable == "angle" else DECIBELS)
        for date in dates:
            values = np.array(pixels[date], np.float32, order="C")
            cells = CellMeans(shape, plan.factor).add(encoding.decode(values, variable, True))
            values = to_decibels(cells.finish()) if encoding.is_backscatter else cells.finish()
            record.add(plan, sites, variable, slice(date, date + 1), whole(shape), values[None])
            if variable == "vv":
                np.maximum(record.pixels, cells.counts, out=record.pixels)
    return record
