"""A table's columns as features, whether it is a file or a DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from geosm.core import encodings
from geosm.core.errors import InputError
from geosm.io.recipes import Recipe, recipe_from, recipe_path
from geosm.io.tables import Table, read_table
from geosm.io.tables.names import key, split_unit
from geosm.io.tables.numbers import MISSING_CODES, is_missing

TIME_NAMES = ("time", "datetime", "date", "timestamp", "datum", "fecha")
LONGITUDE_NAMES, LATITUDE_NAMES = ("longitude", "lon", "lng", "long"), ("latitude", "lat")
_SAMPLE = 2000


class Columns:
    def __init__(self, table: Any, day_first: bool | None = None) -> None:
        self._file: Table | None = None
        self.recipe: Recipe | None = None
        self._day_first = day_first
        if isinstance(table, str | PathLike):
            self._file = read_table(table)
            self.name, self._frame = str(table), self._file.cells
            if (beside := recipe_path(table)).is_file():
                self.recipe = recipe_from(beside.read_bytes(), beside)
        elif isinstance(table, pd.DataFrame | Mapping):
            frame = pd.DataFrame(table)
            levels = [name for name in frame.index.names if name and name not in frame]
            self.name = "The table"
            self._frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)
            if recipe := getattr(table, "attrs", {}).get("recipe"):
                self.recipe = recipe_from(recipe, self.name)
        else:
            raise InputError(
                f"The table must be a DataFrame or a file, and is a {type(table).__name__}. "
                "Features are matched by name, so give an array columns with pandas.DataFrame."
            )
        self.names: list[str] = list(self._frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    def find(self, *aliases: str) -> str | None:
        """The first column that has one of these names, whatever its case, spacing or unit."""
        for alias in aliases:
            found = [name for name in self.names if name == alias]
            found = found or [n for n in self.names if n.casefold() == alias.casefold()]
            found = found or [n for n in self.names if _plain(n) == _plain(alias) != ""]
            if any(not self._frame[n].equals(self._frame[found[0]]) for n in found[1:]) or (
                found and self.names.count(found[0]) > 1
            ):
                raise InputError(
                    f"{self.name} has several columns that could be {alias!r}: "
                    f"{', '.join(found)}. Give the exact name, or rename the others."
                )
            if found:
                return found[0]
        return None

    def require(self, aliases: Iterable[str], option: str) -> str:
        first, *others = aliases
        if (name := self.find(first, *others)) is None:
            raise self.lacks([first], f"Name the column with {option} (--{option}).")
        return name

    def lacks(self, names: list[str], cure: str) -> InputError:
        held = ", ".join(self.names[:60]) + ", ..." * (len(self.names) > 60)
        return InputError(f"{self.name} lacks {', '.join(names)}; it has {held}. {cure}")

    def units(self, name: str) -> str | None:
        if self.recipe and name in self.recipe.features:
            return self.recipe.features[name].units
        return self._file.units.get(name) if self._file else split_unit(name)[1]

    def is_time(self, name: str) -> bool:
        return self._frame[name].dtype.kind == "M" or _plain(name) in TIME_NAMES

    def is_text(self, name: str) -> bool:
        """Words, as against numbers with a stray word among them."""
        cells = self._frame[name]
        if cells.dtype.kind != "O":
            return cells.dtype.kind not in "biuf"
        sample = cells.iloc[:: len(cells) // _SAMPLE + 1].dropna().astype(str)
        sample = sample[[not is_missing(cell) for cell in sample]]
        numbers = sample.str.fullmatch(r"\s*[-+−]?[\d.,' ]+([eE][-+]?\d+)?\s*(%|dB|[cm]?m)?\s*")
        return bool(2 * numbers.sum() < len(sample))

    def numbers(self, name: str) -> np.ndarray:
        """Float64 with NaN for anything missing or infinite."""
        codes = _plain(name) not in LONGITUDE_NAMES
        if self._file:
            values = self._file.numbers(name, codes=codes)
        else:
            try:
                values = pd.to_numeric(self._frame[name]).to_numpy(float, na_value=np.nan)
            except (ValueError, TypeError) as error:
                raise InputError(
                    f"{name} must hold numbers ({error}). Correct it, or give the table's file."
                ) from None
        missing = ~np.isfinite(values) | (codes & np.isin(values, MISSING_CODES))
        return np.where(missing, np.nan, values)

    def labels(self, name: str) -> np.ndarray:
        """Text without padding; '' where it is missing."""
        cells = self._file.text(name) if self._file else self._frame[name].to_numpy(object)
        codes, distinct = pd.factorize(cells)
        tidy = [" ".join(str(cell).split()) for cell in distinct]
        return np.array([*("" if is_missing(cell) else cell for cell in tidy), ""], object)[codes]

    def times_in(self, name: str | None) -> np.ndarray:
        if self._file:
            return self._file.times(name, day_first=self._day_first)
        cells = self._frame[name or self.require(TIME_NAMES, "time")]
        try:
            cells = cells if cells.dtype.kind == "M" else cells.astype("string")
            parsed = pd.to_datetime(cells, format="ISO8601", utc=True)
        except (ValueError, TypeError):
            raise InputError(
                f"{cells.name} must hold dates such as 2020-06-15. Parse it with "
                "pandas.to_datetime, or give the table's file."
            ) from None
        return parsed.dt.tz_convert(None).to_numpy("M8[ns]")

    @cached_property
    def times(self) -> np.ndarray:
        dated = [name for name in self.names if self._frame[name].dtype.kind == "M"]
        return self.times_in(dated[0] if dated else None)

    def feature(self, name: str) -> np.ndarray | None:
        """A column; or else a month or position encoding, made from the columns that give it."""
        if column := self.find(name):
            return self.numbers(column)
        if (name := name.lower()) in encodings.CALENDAR:
            if (month := self.find("month")) and not self.is_text(month):
                return encodings.month_features(self.numbers(month))[name]
            return encodings.calendar_features(self.times)[name]
        east, north = self.find(*LONGITUDE_NAMES), self.find(*LATITUDE_NAMES)
        if name in encodings.POSITION and east and north:
            return encodings.position_features(self.numbers(east), self.numbers(north))[name]
        return None


def _plain(name: str) -> str:
    return key(split_unit(name)[0])
