"""A model on one block. Its features meet only here, a strip of pixels at a time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from geosm.core.blocks import Block, Output
from geosm.core.encodings import POSITION
from geosm.core.grid import Window, cropped, shape_of
from geosm.features.position import Positions
from geosm.io.areas import pixels_inside, reaches
from geosm.mapping import kernels
from geosm.models.predictors import Predictor
from geosm.optical.formulas import bands_for, compute_indices
from geosm.sar.surroundings import Surroundings

_STRIP_VALUES = 22 << 15


@dataclass(frozen=True)
class Calibration:
    """What geosm knows of its own models. `lows`, `highs` and `owners` follow the inputs."""

    bounds: tuple[float | None, float | None]
    half_width: float
    lows: np.ndarray
    highs: np.ndarray
    owners: np.ndarray


@dataclass(frozen=True, eq=False)
class Application:
    """Each of `inputs` is a map, one of `indices`, a position, or a number for each date."""

    predictor: Predictor
    inputs: tuple[str, ...]
    indices: tuple[str, ...]
    numbers: Mapping[str, np.ndarray]
    has_inputs: np.ndarray  # for each date
    positions: Positions
    area: shapely.Geometry | None
    surroundings: Surroundings
    calibration: Calibration | None
    dtype: np.dtype
    allow_missing: bool
    measured: list[int]  # the inputs that come from maps, of which a pixel needs at least one

    def outputs(self, dates: int) -> dict[str, Output]:
        names = ["moisture", *["moisture_lower", "moisture_upper"] * bool(self.calibration)]
        outputs = dict.fromkeys(names, Output(np.float32, (dates,)))
        if self.calibration:
            kind = np.min_scalar_type(len(self.inputs)).type
            outputs["outside"] = Output(kind, (dates,))
        return outputs

    def reaches(self, window: Window) -> bool:
        return reaches(self.area, cropped(self.positions.grid, window))

    def block(self, window: Window, dates: range, maps: Mapping[str, np.ndarray]) -> Block:
        height, width = shape_of(window)
        block = {
            name: np.array(output.blank((height, width)))
            for name, output in self.outputs(len(dates)).items()
        }
        wanted = np.broadcast_to(True, (height, width))
        if self.area is not None:
            wanted = pixels_inside(self.area, cropped(self.positions.grid, window))
        known, frost = self.surroundings.read(window), self.surroundings.frost
        wanted = wanted & ~known["is_water"] if "is_water" in known else wanted
        if set(POSITION) & set(self.inputs) - {*maps, *self.numbers} and wanted.any():
            maps = self.positions.within(window) | dict(maps)
        rows = max(1, _STRIP_VALUES // (len(self.inputs) * width))
        memory = np.empty(len(self.inputs) * min(rows, height) * width, self.dtype)
        for strip in (slice(top, top + rows) for top in range(0, height, rows)):
            if not len(across := np.flatnonzero(wanted[strip].any(axis=0))):
                continue
            at = strip, slice(across[0], across[-1] + 1)
            x = memory[: len(self.inputs) * wanted[at].size].reshape(-1, *wanted[at].shape)
            for step, date in enumerate(dates):
                thawed = (
                    wanted[at] & ~frost.frozen[date, known["site"][at]] if frost else wanted[at]
                )
                if self.has_inputs[date] and thawed.any():
                    layers = {n: (a[step] if a.ndim == 3 else a)[at] for n, a in maps.items()}
                    self._assemble(x, layers, date)
                    self._predict(x, thawed, {n: out[step][at] for n, out in block.items()})
        if calibration := self.calibration:
            values, half = block["moisture"], np.float32(calibration.half_width)
            np.clip(values, calibration.bounds[0], calibration.bounds[1], values)
            for name, shift in (("moisture_lower", -half), ("moisture_upper", half)):
                np.add(values, shift, block[name])
                np.clip(block[name], calibration.bounds[0], calibration.bounds[1], block[name])
        return block

    def _assemble(self, x: np.ndarray, layers: dict[str, np.ndarray], date: int) -> None:
        if self.indices:
            bands = {n: layers[n] if n in layers else self.numbers[n][date] for n in self._bands}
            layers |= compute_indices(bands, self.indices)
        with np.errstate(over="ignore"):
            for row, name in zip(x, self.inputs, strict=True):
                row[...] = self.numbers[name][date] if name in self.numbers else layers[name]

    def _predict(self, x: np.ndarray, wanted: np.ndarray, out: Block) -> None:
        x, valid, outside = (
            x.reshape(len(x), -1),
            np.empty(wanted.size, bool),
            np.empty(wanted.size, np.int32),
        )
        kernels.screen(x, *self._ranges, valid, outside)
        if self.allow_missing:
            valid = ~np.isnan(x[self.measured or slice(None)]).all(axis=0)
        valid = valid.reshape(wanted.shape) & wanted
        if valid.all():
            out["moisture"][...] = self.predictor.predict(x.T).reshape(valid.shape)
        elif len(chosen := np.flatnonzero(valid)):
            out["moisture"][valid] = self.predictor.predict(kernels.columns_at(x, chosen).T)
        if self.calibration:
            outside = outside.reshape(valid.shape) * valid
            has_categories = self.calibration.owners[-1] < len(self.inputs) - 1
            out["outside"][...] = (
                np.r_[0, self.calibration.owners + 1][outside] if has_categories else outside
            )

    @cached_property
    def _bands(self) -> list[str]:
        return bands_for(self.indices)

    @cached_property
    def _ranges(self) -> tuple[np.ndarray, np.ndarray]:
        known, count = self.calibration, len(self.inputs)
        ends = (known.lows, known.highs) if known else (np.zeros(count), np.ones(count))
        return ends[0].astype(self.dtype), ends[1].astype(self.dtype)
