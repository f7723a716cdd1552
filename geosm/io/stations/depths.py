"""Depths as people write them, and the choice of one for each station."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from geosm.core.errors import InputError, OptionError, UnitsError
from geosm.core.lengths import metres_per
from geosm.io.tables import Table
from geosm.io.tables.names import tidy, words
from geosm.io.tables.numbers import MISSING_CODES, is_missing

USUAL = 0.05
SURFACE = 0.105  # takes in 4 inches
NEAR = 0.0251  # depths this close count as one: a point at 5 cm, and the middle of 0-5 cm
_INCH = 0.0254
_NUMBER = r"(\d+(?:[.,]\d+)?|\.\d+)"
_UNIT = r"""(?:[cm]?m|(?:centi|milli)?met(?:er|re)s?|in(?:ch(?:es)?)?|ft|")(?![a-z\d/³^])"""
LAYER = re.compile(
    rf"{_NUMBER}(?:[ _]?(?P<early>{_UNIT})?[ _]?(?:[-–_]|to|bis|a|à)[ _]?-?{_NUMBER}"
    rf"(?(early)(?=[ _]?{_UNIT})))?[ _]?({_UNIT})?",  # '0cm-5cm' is a range, and '5cm_2' is not
    re.IGNORECASE,
)
_NAMES = (
    "depth sensordepth probedepth soildepth measurementdepth sampledepth depthrange tiefe "
    "messtiefe profondeur profundidad profundidade diepte layer"
)
_TOPS = "depthfrom depthtop topdepth upperdepth depthupper fromdepth mindepth depthmin top"
_BOTTOMS = "depthto depthbottom bottomdepth lowerdepth depthlower todepth maxdepth depthmax bottom"


class Layer(NamedTuple):
    """A point has `top == bottom`. `unit` is in metres, and NaN where it is not stated."""

    top: float
    bottom: float
    unit: float = 1.0

    def metres(self) -> tuple[float, float]:
        return round(self.top * self.unit, 6), round(self.bottom * self.unit, 6)


UNKNOWN = Layer(np.nan, np.nan)


def _length(unit: str | None) -> float:
    if re.fullmatch(r'in(ch(es)?)?|"', unit or "", re.IGNORECASE):
        return _INCH
    return metres_per(unit or "") or np.nan


def layer_from(match: re.Match[str]) -> Layer:
    first, first_unit, second, unit = match.groups()
    ends = sorted(float(number.replace(",", ".")) for number in (first, second or first))
    return Layer(ends[0], ends[1], _length(unit or first_unit))


def _written(text: str) -> Layer | None:
    match = LAYER.fullmatch(tidy(text).lstrip("-−–+ "))
    return layer_from(match) if match else None


def wanted_layer(depth: float | str | None) -> Layer | None:
    if depth is None:
        return None
    layer = _written(str(depth))
    if layer is None or (np.isnan(layer.unit) and layer.bottom > 2):
        raise OptionError(
            f"depth is in metres or has a unit, as 0.05, '5 cm' or '0-10 cm', and was {depth!r}."
        )
    return layer._replace(unit=1.0) if np.isnan(layer.unit) else layer


def evident_unit(numbers: set[float]) -> float | None:
    """Metres or centimetres; None for what may be inches, millimetres or the count of a layer."""
    numbers = numbers - {0}
    if not numbers or (min(numbers) < 1 and max(numbers) <= 3):
        return 1.0
    inches = numbers <= {2, 4, 8, 12, 20, 40} and min(numbers) < 10
    counted = numbers == set(range(1, len(numbers) + 1))
    return None if inches or counted or not 2 < max(numbers) <= 300 else 0.01


def _column(table: Table, names: str) -> str | None:
    endings = ("", "cm", "m", "mm", "in", "inch", "inches")
    return table.find(*(name + ending for name in names.split() for ending in endings))


def depth_columns(table: Table) -> list[str]:
    top, bottom = _column(table, _TOPS), _column(table, _BOTTOMS)
    column = _column(table, _NAMES)
    return [top, bottom] if top and bottom else [name for name in [column or bottom or top] if name]


def layers_in(table: Table, wanted: Layer | None) -> np.ndarray:
    """Each row's top and bottom in metres. The unit of `wanted` settles a doubt."""
    columns = depth_columns(table)
    if not columns:
        return np.full((len(table), 2), np.nan)
    layers = np.array([_cells(table, column) for column in columns])
    bare = np.isnan(layers[..., 2])
    numbers = set(layers[bare, :2].flat)
    unit = evident_unit(numbers) or (wanted.unit if wanted else None)
    if unit is None:
        raise UnitsError(
            f"{table.path}: the depths in {columns[0]!r} ({min(numbers):g} to {max(numbers):g}) "
            f"have no unit. Put it in the header, as '{columns[0]} (cm)', or choose a depth in "
            f"that unit, as depth='{min(numbers):g} in' (--depth)."
        )
    metres = layers[..., :2] * np.where(bare, unit, layers[..., 2])[..., None]
    return np.c_[np.fmin.reduce(metres[..., 0]), np.fmax.reduce(metres[..., 1])].round(6)


def _cells(table: Table, column: str) -> np.ndarray:
    stated = _length(table.units.get(column) or "".join(words(column)[1:][-1:]))
    codes, texts = table.labels(column)
    layers = []
    for code, text in enumerate(texts):
        gap = is_missing(text) or text.removesuffix(".0") in map(str, MISSING_CODES)
        if (layer := UNKNOWN if gap else _written(text)) is None:
            problem = "is not a depth. Write it as 5 cm or 0-10 cm."
            raise table.error(column, int((codes == code).argmax()), problem)
        layers.append(layer._replace(unit=stated) if np.isnan(layer.unit) else layer)
    return np.array(layers)[codes]


def described(sensors: pd.DataFrame) -> str:
    layers = sorted(set(zip(sensors["top"], sensors["bottom"], strict=True)))
    ends = ["-".join(f"{100 * end:g}" for end in sorted(set(layer))) for layer in layers]
    return ", ".join(ends[:12]) + (", ..." if len(ends) > 12 else "") + " cm"


def choose(sensors: pd.DataFrame, wanted: Layer | None, source: str) -> np.ndarray:
    """Which sensors are at their station's best depth. Some stations may have none."""
    top, bottom = sensors["top"], sensors["bottom"]
    middle = (top + bottom) / 2
    if wanted is None:
        aim = USUAL
        fits = middle <= (SURFACE if middle.min() <= SURFACE else middle.min() + NEAR)
    else:
        low, high = wanted.metres()
        aim = (low + high) / 2
        within = (top >= 0.98 * low) & (bottom <= 1.02 * high)
        fits = within if high > low else (middle - aim).abs() <= NEAR
    if not (fits | middle.isna()).any():
        raise InputError(
            f"{source} has no moisture at the depth asked for; it has {described(sensors)}. "
            "Give one of these to depth= (--depth)."
        )
    # Of two layers that are equally near, the shallower and then the thinner wins.
    rank = (middle - aim).abs().round(6) + 1e-7 * middle + 1e-9 * (bottom - top)
    rank = rank.where(fits).mask(middle.isna(), np.inf)
    return (rank == rank.groupby(sensors["station"]).transform("min")).to_numpy()
