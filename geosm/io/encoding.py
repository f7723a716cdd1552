"""From stored numbers to physical values, with NaN for whatever is missing."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from geosm.core.cells import to_decibels, to_power
from geosm.core.errors import UnitsError
from geosm.io import kernels

DECIBELS, POWER, AMPLITUDE, ANGLE, PLAIN = "dB", "power", "amplitude", "angle", "plain"

# Beyond these lie fill values that a file failed to declare, and power of zero or less.
LIMITS = {
    DECIBELS: (-90, 45),
    POWER: (10**-9, 10**4.5),
    AMPLITUDE: (10**-4.5, 10**2.25),
    ANGLE: (0, 120),
    PLAIN: (-1e30, 1e30),
}
_UNIT_WORDS = {
    DECIBELS: r"db|decibels?",
    AMPLITUDE: r"amp|amplitude",
    POWER: r"power|pwr|linear|lin|intensity|natural|m2.?m-?2",
}
_TELLING_COUNT = 400  # so many values of the wrong sign are no accident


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
    classes: tuple[int, ...] | None = None

    @property
    def is_backscatter(self) -> bool:
        return self.kind in (DECIBELS, POWER, AMPLITUDE)

    def decode(self, values: np.ndarray, name: str, as_power: bool = False) -> np.ndarray:
        """Decode float32 in place. Backscatter comes as dB, or as power for averaging."""
        valid, negative, like_decibels = self.scale_in_place(values)
        if self.kind == DECIBELS and not negative and looks_linear(values, valid):
            raise _other_units(name, "dB, but has no negative values")
        if self.kind in (POWER, AMPLITUDE) and like_decibels > max(valid, _TELLING_COUNT):
            raise _other_units(name, f"{self.kind}, but most of its values are negative")
        if self.classes is not None:
            chosen = np.isin(values, self.classes) if self.classes else values != 0
            np.copyto(values, chosen, where=~np.isnan(values))
        if self.kind == AMPLITUDE:
            np.square(values, out=values)
        if self.kind == DECIBELS:
            return to_power(values, values) if as_power else values
        return to_decibels(values) if self.is_backscatter and not as_power else values

    def scale_in_place(self, values: np.ndarray) -> tuple[int, int, int]:
        fills = (*self.nodata, np.nan, np.nan, np.nan)[:3]
        with np.errstate(over="ignore"):
            numbers = np.array([self.scale, self.offset, *fills, *LIMITS[self.kind]], np.float32)
        return kernels.scale_and_mask(values.reshape(-1), *numbers)

    def __str__(self) -> str:
        steps = [f"× {self.scale:.6g}"] * (self.scale != 1)
        steps += [f"{self.offset:+g}"] * (self.offset != 0)
        return " ".join(["degrees" if self.kind == ANGLE else self.kind, *steps])


def looks_linear(positive_values: np.ndarray, count: int) -> bool:
    """A town may be all above 0 dB, but not mostly between 0 and 1."""
    return count >= _TELLING_COUNT and 2 * int(np.count_nonzero(positive_values < 1)) > count


def _other_units(name: str, finding: str) -> UnitsError:
    return UnitsError(
        f"{name} was read as {finding}. Its units differ from its label or from the files "
        "beside it: convert it, move it away, or state units (--units dB, power or amplitude)."
    )
