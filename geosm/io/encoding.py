"""From stored numbers to physical values, with NaN for whatever is missing."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geosm.core.cells import to_decibels, to_power
from geosm.core.errors import UnitsError, warn
from geosm.io import kernels

DECIBELS, POWER, AMPLITUDE, ANGLE, PLAIN = "dB", "power", "amplitude", "angle", "plain"
REFLECTANCE, ELEVATION, CANOPY = "reflectance", "elevation", "canopy height"

# Beyond these lie fill values that a file failed to declare, and power of zero or less.
LIMITS = {
    DECIBELS: (-90, 45),
    POWER: (10**-9, 10**4.5),
    AMPLITUDE: (10**-4.5, 10**2.25),
    ANGLE: (0, 120),
    PLAIN: (-1e30, 1e30),
    REFLECTANCE: (-0.3, 3.2),
    ELEVATION: (-500, 9000),
    CANOPY: (-10, 130),
}
_UNIT_WORDS = {
    DECIBELS: r"db|decibels?",
    AMPLITUDE: r"amp|amplitude",
    POWER: r"power|pwr|linear|lin|intensity|natural|m2.?m-?2",
}
# Ranges in which few real values lie, but most values in other units do.
_FOREIGN = {
    DECIBELS: (-4500, -100, 0, 30_000),
    POWER: (-90, -2, 30, 30_000),
    AMPLITUDE: (-90, -2, 6, 30_000),
    REFLECTANCE: (1e-9, 9e-5, 10, 30_000),
    ELEVATION: (0, 0, 9000, 1e8),
    CANOPY: (0, 0, 130, 1e6),
}
_TELLING_COUNT = 9
_TELLING_SAMPLE = 250
_IMPOSSIBLE_REFLECTANCE = -0.03
_TOWN_DB = (1, 20)  # a town without negative values has its median here; power has not


def unit_kind(text: str) -> str | None:
    """dB, power or amplitude, where a unit or a name has a word for one."""
    for kind, words in _UNIT_WORDS.items():
        if re.search(rf"(?<![a-z0-9])({words})(?![a-z0-9])", text, re.IGNORECASE):
            return kind
    return None


@dataclass(frozen=True)
class Encoding:
    kind: str = PLAIN
    scale: float = 1.0
    offset: float = 0.0
    nodata: tuple[float, ...] = ()
    # Turns a layer into 1 or 0, so that averaging gives a share: these classes, or () for any.
    classes: tuple[float, ...] | None = None
    valid_up_to: float | None = None  # beyond it lie a product's codes, as for water

    @property
    def is_backscatter(self) -> bool:
        return self.kind in (DECIBELS, POWER, AMPLITUDE)

    def decode(self, values: np.ndarray, name: str, as_power: bool = False) -> np.ndarray:
        """Decode float32 in place. Backscatter comes as dB, or as power for averaging."""
        if self.kind == DECIBELS and 0 not in self.nodata and self.nodata and not self.offset:
            kernels.blank_zero_patches(values)
        self._scale_and_check(values, name)
        if self.kind == REFLECTANCE and self.offset < 0:
            _warn_if_negative(values, name)
        if self.classes:
            kernels.mark_classes(values.reshape(-1), np.array(self.classes, np.float32))
        elif self.classes is not None:  # in a mask, nodata is as good as 0
            np.copyto(values, np.abs(values) > 0)
        if self.kind == AMPLITUDE:
            np.square(values, out=values)
        if self.kind == DECIBELS:
            return to_power(values, values) if as_power else values
        return to_decibels(values) if self.is_backscatter and not as_power else values

    def _scale_and_check(self, values: np.ndarray, name: str) -> None:
        native, foreign = kernels.scale_and_mask(values.reshape(-1), *self._numbers)
        if foreign < _TELLING_COUNT or foreign <= native:
            return
        if self.kind == DECIBELS:
            left = values[~np.isnan(values)]
            if 10 * native > foreign or (left.size and _TOWN_DB[0] < np.median(left) < _TOWN_DB[1]):
                return
        raise UnitsError(
            f"{name} is read as {self.kind}, and most of its values cannot be. Its units differ "
            "from its label or from the files beside it: convert it, move it away, or state its "
            "units and scale (--units, --scale)."
        )

    @cached_property
    def _numbers(self) -> tuple[Any, ...]:
        fills = (*self.nodata, np.nan, np.nan, np.nan)[:3]
        with np.errstate(over="ignore"):
            lowest, highest = LIMITS[self.kind]
            ranges = (
                fills,
                (lowest, self.valid_up_to or highest),
                _FOREIGN.get(self.kind, (0, 0, 0, 0)),
            )
            return (
                np.float32(self.scale),
                np.float32(self.offset),
                *(np.array(r, "f4") for r in ranges),
            )

    def __str__(self) -> str:
        steps = [f"× {self.scale:.6g}"] * (self.scale != 1)
        steps += [f"{self.offset:+g}"] * (self.offset != 0)
        return " ".join(["degrees" if self.kind == ANGLE else self.kind, *steps])


def _warn_if_negative(reflectance: np.ndarray, name: str) -> None:
    sample = reflectance.reshape(-1)[:: reflectance.size // 1000 + 1]
    if np.count_nonzero(sample < _IMPOSSIBLE_REFLECTANCE) > max(_TELLING_SAMPLE, sample.size // 2):
        warn(
            f"Much of {name} has negative reflectance, so its offset may have been removed twice. "
            "If so, give offset=0 (--offset 0)."
        )
