"""A table's text cells, converted to text, numbers or times on request."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from geosm.core.errors import InputError
from geosm.io.tables import dates
from geosm.io.tables.frames import as_text
from geosm.io.tables.layout import DATE, kind_of
from geosm.io.tables.names import key, split_unit
from geosm.io.tables.numbers import MISSING_CODES, CellError, is_missing, parse_numbers
from geosm.io.tables.writing import unguard

_DATE_NAMES = (
    "datetime timestamp validtime datetimeutc timeutc time date datum fecha fechahora messdatum "
    "zeitstempel yyyymmdd aaaammjj aaaammjjhh utcdate lstdate systemtimestart timestampstart "
    "day tag jour dia dag"
)
_CLOCK_NAMES = (
    "time timeutc utctime lsttime localtime timelocal hhmm hour hr hh uhrzeit zeit stunde heure "
    "hora tijd uur"
)
_PART_NAMES = {
    "year": "year yr yyyy jahr annee ano jaar",
    "month": "month mo mon monat mois mes maand mm",
    "day": "day dy dd tag jour dia dag",
    "day of year": "doy dayofyear yday jday julianday",
    "minute": "minute minutes mn",
}
SAMPLE_ROWS = 200


class LocalTimes(NamedTuple):
    seconds: np.ndarray  # since 1970 on the writer's clock; NaN for a missing date
    lead: np.ndarray  # that clock's seconds ahead of UTC; NaN if not stated
    columns: list[str]  # where they were read


@dataclass(frozen=True)
class Table:
    """Text cells under their column names, converted on request."""

    path: Path | str  # or what to call a DataFrame
    cells: pd.DataFrame  # the index is the line in the file; only a DataFrame's may be typed
    units: Mapping[str, str]  # from brackets in the name, a units row or the cells
    notes: list[str]  # the lines above the header
    decimal: str | None  # the decimal mark, if the table shows just one

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return self.cells.columns.tolist()

    def take(self, rows: np.ndarray) -> "Table":
        return replace(self, cells=self.cells.iloc[rows])

    @cached_property
    def _keys(self) -> dict[str, tuple[str, str]]:
        return {name: (key(name), key(split_unit(name)[0])) for name in self.columns}

    def find(self, *aliases: str) -> str | None:
        """The column for the first alias that has one, whatever its case, spacing or unit."""
        for alias, wanted in zip(aliases, map(key, aliases), strict=True):
            if alias in self._keys:
                return alias
            found = [name for name, spellings in self._keys.items() if wanted in spellings]
            if any(not self.cells[name].equals(self.cells[found[0]]) for name in found[1:]):
                raise InputError(
                    f"{self.path}: {alias!r} could be any of the columns {listed(found)}. "
                    "Give the full name, or rename the others."
                )
            if found:
                return found[0]
        return None

    def require(self, *aliases: str, option: str | None = None) -> str:
        """As `find`, but a missing column is an error, which offers `option` as the cure."""
        if (name := self.find(*aliases)) is None:
            cure = f"Name the column with {option}." if option else "Rename the right one."
            raise InputError(
                f"{self.path} has no column {aliases[0]!r}; it has {listed(self.columns)}. {cure}"
            )
        return name

    def text(self, column: str) -> np.ndarray:
        """Strings without padding; an empty cell is ''."""
        codes, distinct = self.labels(column)
        return distinct[codes]

    def labels(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """`text` as codes, and the strings that they index."""
        codes, distinct = pd.factorize(self._cells(column))
        texts = (unguard(" ".join(normalize("NFC", cell).split())) for cell in distinct)
        return codes, np.array(list(texts), object)

    def groups(self, columns: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """A number that rows alike in `columns` share, and the first row with each number."""
        group = np.zeros(len(self), np.intp)
        for column in columns:
            codes, distinct = pd.factorize(self.cells[column].to_numpy())  # -1 for NaN
            group = pd.factorize(group * (len(distinct) + 1) + codes)[0]
        return group, np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1))

    def numbers(
        self, column: str, *, codes: bool = True, meanings: Mapping[str, float] | None = None
    ) -> np.ndarray:
        """Float64 with NaN for missing values.

        `codes=False` keeps -99 and its kin, as coordinates need. `meanings` gives the values of
        lower-case words, such as {"trace": 0}.
        """
        if self.cells[column].dtype.kind in "fiub":
            values = self.cells[column].to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            with self._locating(column):
                values = parse_numbers(
                    self._cells(column), self.decimal, self.units.get(column), meanings or {}
                )
        return np.where(np.isin(values, MISSING_CODES), np.nan, values) if codes else values

    def times(
        self, column: str | None = None, *, day_first: bool | None = None, utc: bool = True
    ) -> np.ndarray:
        """Naive UTC datetime64[ns] with NaT for missing dates; `utc=False` ignores offsets.

        Without `column`, the dates are looked for, in one column or spread over several.
        """
        seconds, lead, _ = self.local_times(column, day_first=day_first)
        return dates.to_times(seconds - utc * np.nan_to_num(lead))

    def local_times(
        self, column: str | None = None, *, day_first: bool | None = None
    ) -> LocalTimes:
        """As `times`, but as they were written, with their time zones apart."""
        column = column or self._date_column()
        used = [column] if column else [self._part(part) for part in _PART_NAMES]
        if column is None:
            seconds, lead = self._dates_from_parts(), np.full(len(self), np.nan)
        elif self.cells[column].dtype.kind == "M":
            seconds, lead = dates.from_stamps(pd.DatetimeIndex(self.cells[column]))
        else:
            with self._locating(column):
                seconds, lead = dates.parse_times(self._cells(column), day_first)
        clock = (
            None
            if (seconds / 86_400 > np.floor(seconds / 86_400)).any()
            else self._clock_column(column)
        )
        if clock is not None:
            since_midnight, lead = self._clock(clock)
            seconds = seconds + since_midnight
            used += [clock, self._part("minute")]
        named = " ".join(f"{name} {self.units.get(name, '')}" for name in (column, clock) if name)
        lead = np.where(np.isnan(lead), dates.zone_in(named), lead)
        return LocalTimes(seconds, lead, [name for name in used if name])

    def error(self, column: str, row: int, problem: str) -> InputError:
        """An error about the cell at position `row`, naming its file, line and value."""
        cell = self._cells(column)[row].strip()[:60]
        place = f"{self.cells.index.name or 'line'} {self.cells.index[row]}"
        return InputError(f"{self.path}, {place}, column {column!r}: {cell!r} {problem}")

    def _cells(self, column: str) -> np.ndarray:
        cells = self.cells[column]
        return cells.to_numpy() if cells.dtype == object else as_text(cells)

    def _sample(self, column: str) -> list[str]:
        cells = as_text(self.cells[column].head(SAMPLE_ROWS))
        return [cell for cell in cells if not is_missing(cell)]

    @contextmanager
    def _locating(self, column: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            row = int((self._cells(column) == error.cell).argmax())
            raise self.error(column, row, error.problem) from None

    def _date_column(self) -> str | None:
        for alias in _DATE_NAMES.split():
            if (name := self.find(alias)) and any(map(dates.is_date, self._sample(name))):
                return name
        if self._part("year") and (self._part("month") or self._part("day of year")):
            return None
        for name in self.columns:
            sample = self._sample(name)
            if 2 * sum(kind_of(c) == DATE and dates.is_date(c) for c in sample) > len(sample):
                return name
        return self.require("date", "datum", "fecha", "datetime", "timestamp", "time")

    def _part(self, part: str) -> str | None:
        return self.find(*_PART_NAMES[part].split())

    def _whole_numbers(self, column: str, what: str, low: int, high: int) -> np.ndarray:
        values = self.numbers(column)
        if (wrong := (values < low) | (values > high) | (values % 1 > 0)).any():
            problem = f"is not a {what}. Write a whole number from {low} to {high}."
            raise self.error(column, int(wrong.argmax()), problem)
        return values

    def _dates_from_parts(self) -> np.ndarray:
        year, month, day = (self._part(part) for part in ("year", "month", "day"))
        if not (month and day) and self._part("day of year"):
            month, day = None, self._part("day of year")
        months = (self._whole_numbers(str(year), "year", 1700, 2200) - 1970) * 12
        if month:
            months += self._whole_numbers(month, "month", 1, 12) - 1
        start = months.astype("datetime64[M]")
        days = start.astype("datetime64[D]")
        if day:
            days = days + (self._whole_numbers(day, "day", 1, 366) - 1).astype("timedelta64[D]")
            if (late := days >= start + np.timedelta64(1 if month else 12, "M")).any():
                period = "month" if month else "year"
                raise self.error(day, int(late.argmax()), f"is past its {period}. Correct it.")
        return (days - np.datetime64(0, "s")) / np.timedelta64(1, "s")

    def _clock_column(self, date_column: str | None) -> str | None:
        found = (self.find(alias) for alias in _CLOCK_NAMES.split())
        return next(
            (
                name
                for name in found
                if name and name != date_column and not any(map(dates.is_date, self._sample(name)))
            ),
            None,
        )

    def _clock(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        if any(map(dates.is_clock, self._sample(column))):
            with self._locating(column):
                seconds, lead = dates.parse_clocks(self._cells(column))
            return np.nan_to_num(seconds), lead
        values = np.nan_to_num(self.numbers(column))
        if values.max() < 1:  # a spreadsheet's fraction of a day
            seconds = np.round(values * 86_400)
        elif values.max() <= 24:
            seconds = values * 3600
        else:
            seconds = np.where(values % 100 < 60, values // 100 * 3600 + values % 100 * 60, -1)
        if (wrong := (seconds < 0) | (seconds > 86_400)).any():
            raise self.error(
                column, int(wrong.argmax()), "is not a time of day. Write it as 17:30."
            )
        if minute := self._part("minute"):
            seconds += 60 * np.nan_to_num(self._whole_numbers(minute, "minute", 0, 59))
        return seconds, np.full(len(self), np.nan)


def listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:40])) + (", ..." if len(names) > 40 else "")
