"""The one reader for tables as people save or type them, and the one writer."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from geosm.core.errors import InputError, OutputError
from geosm.io import table_dates as dates
from geosm.io.table_files import Sheet, read_sheet, too_many_cells
from geosm.io.table_layout import DATE, SPACES, WORD, kind_of
from geosm.io.table_names import key, split_unit, tidy
from geosm.io.table_numbers import (
    MISSING_CODES,
    CellError,
    decimal_marks,
    is_missing,
    parse_numbers,
    unit_beside,
)

_DATE_NAMES = (
    "datetime timestamp validtime datetimeutc timeutc time date datum fecha fechahora messdatum "
    "zeitstempel yyyymmdd aaaammjj aaaammjjhh utcdate lstdate systemtimestart day tag jour dia dag"
)
_CLOCK_NAMES = "time timeutc utctime hhmm hour hr hh uhrzeit zeit stunde heure hora tijd uur"
_PART_NAMES = {
    "year": "year yr yyyy jahr annee ano jaar",
    "month": "month mo mon monat mois mes maand mm",
    "day": "day dy dd tag jour dia dag",
    "day of year": "doy dayofyear yday jday julianday",
    "minute": "minute minutes mn",
}
_SUMMARY = re.compile(r"(grand )?totals?|sum(me)?|gesamt|totaal|mean|average|mittel(wert)?|moyenne")
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Table:
    """Text cells under their column names, converted on request."""

    path: Path
    cells: pd.DataFrame  # the index is the line in the file
    units: Mapping[str, str]  # from brackets in the name, a units row or the cells
    notes: list[str]  # the lines above the header
    decimal: str | None  # the decimal mark, if the table shows just one

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, *aliases: str) -> str | None:
        """The column for the first alias that has one, whatever its case, spacing or unit."""
        keys = {name: (key(name), key(split_unit(name)[0])) for name in self.columns}
        for alias in aliases:
            if alias in keys:
                return alias
            found = [name for name, spellings in keys.items() if key(alias) in spellings]
            if any(not self.cells[name].equals(self.cells[found[0]]) for name in found[1:]):
                raise InputError(
                    f"{self.path}: {alias!r} could be any of the columns {_listed(found)}. "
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
                f"{self.path} has no column {aliases[0]!r}; it has {_listed(self.columns)}. {cure}"
            )
        return name

    def text(self, column: str) -> np.ndarray:
        """Strings without padding; an empty cell is ''."""
        codes, distinct = pd.factorize(self._cells(column))
        return np.array([_unguard(" ".join(cell.split())) for cell in distinct], object)[codes]

    def numbers(
        self, column: str, *, codes: bool = True, meanings: Mapping[str, float] | None = None
    ) -> np.ndarray:
        """Float64 with NaN for missing values.

        `codes=False` keeps -99 and its kin, as coordinates need. `meanings` gives the values of
        lower-case words, such as {"trace": 0}.
        """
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
        column = column or self._date_column()
        if column is None:
            seconds, lead = self._dates_from_parts(), np.full(len(self), np.nan)
        else:
            with self._locating(column):
                seconds, lead = dates.parse_times(self._cells(column), day_first)
        clock = None if np.nansum(seconds % 86_400) else self._clock_column(column)
        if clock is not None:
            since_midnight, lead = self._clock(clock)
            seconds = seconds + since_midnight
        named = " ".join(f"{name} {self.units.get(name, '')}" for name in (column, clock) if name)
        return dates.to_times(seconds - utc * np.nan_to_num(lead, nan=dates.zone_in(named)))

    def error(self, column: str, row: int, problem: str) -> InputError:
        """An error about the cell at position `row`, naming its file, line and value."""
        cell = self._cells(column)[row].strip()[:60]
        return InputError(
            f"{self.path}, line {self.cells.index[row]}, column {column!r}: {cell!r} {problem}"
        )

    def _cells(self, column: str) -> np.ndarray:
        return self.cells[column].to_numpy()

    def _sample(self, column: str) -> list[str]:
        return [cell for cell in self._cells(column)[:_SAMPLE_ROWS] if not is_missing(cell)]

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


def read_table(path: str | PathLike[str]) -> Table:
    """Read a CSV, TSV, TXT or XLSX table. docs/tables.md lists the forms it may take."""
    path = Path(path).expanduser()
    sheet = read_sheet(path)
    body = _data_rows(sheet)
    if body.empty:
        raise InputError(f"{path} has no rows of data. Check that it was saved in full.")
    _check_widths(path, sheet, body)

    header = dict(enumerate(map(_unguard, map(tidy, sheet.names))))
    kept = [n for n in body.columns if header.get(n) or (body[n].to_numpy() != "").any()]
    names = _numbered([header.get(n) or f"column {n + 1}" for n in kept])
    sample = body[kept].head(_SAMPLE_ROWS).to_numpy()
    below = dict(enumerate(tidy(unit).strip("()[]- ") for unit in sheet.units))
    units = {
        name: unit
        for n, name, cells in zip(kept, names, sample.T, strict=True)
        if (unit := below.get(n) or split_unit(name)[1] or _unit_in_cells(cells))
    }
    decimal = _decimal_mark({cell.strip() for cell in sample.flat}, sheet.separator)
    return Table(path, body[kept].set_axis(names, axis=1), units, sheet.notes, decimal)


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> Path:
    """Write a UTF-8 CSV in which no text turns into a formula. Only a named index is written."""
    path = Path(path).expanduser()
    frame = frame.reset_index() if any(frame.index.names) else frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            frame.isetitem(position, frame.iloc[:, position].astype(object).map(_guard))
    text = frame.rename(columns=_guard).to_csv(index=False, lineterminator="\n")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Excel needs the byte-order mark to show accents.
        path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written ({error.strerror}). Close it if it is open in a "
            "spreadsheet, or choose another place."
        ) from error
    return path


def _guard(value: object) -> object:
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_START)
    return f"'{value}" if risky else value


def _unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and text[1:].startswith(_FORMULA_START) else text


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:40])) + (", ..." if len(names) > 40 else "")


def _numbered(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return unique


def _data_rows(sheet: Sheet) -> pd.DataFrame:
    """The body without empty rows, repeats of the header, and totals or notes at the end."""
    body = sheet.body
    keep = np.ones(len(body), dtype=bool)
    for unwanted in ([""] * body.shape[1], sheet.names, sheet.units):
        rows = np.arange(len(body) if unwanted else 0)
        for n, text in zip(body.columns, unwanted, strict=False):
            cells = body[n].to_numpy()[rows]
            rows = rows[np.array([cell.strip() for cell in cells], object) == text.strip()]
        keep[rows] = False
    body = body[keep]

    def is_footer(row: int) -> bool:
        filled = {n: cell for n, cell in enumerate(body.iloc[row]) if cell.strip()}
        if any(kind_of(cell) == DATE for cell in filled.values()):
            return False
        lone_note = len(filled) == 1 and sum(body.iloc[0] != "") > 1
        return any(
            (
                _SUMMARY.fullmatch(cell.casefold().strip(": "))
                and not _SUMMARY.fullmatch(body.iat[0, n].casefold())
            )
            or (lone_note and kind_of(cell) == WORD)
            for n, cell in filled.items()
        )

    end = len(body)
    while end > max(1, len(body) - 20) and is_footer(end - 1):
        end -= 1
    return body.iloc[:end]


def _check_widths(path: Path, sheet: Sheet, body: pd.DataFrame) -> None:
    """A cell too many, or too few between spaces, would shift values into the wrong column."""
    width = len(sheet.names) or body.shape[1] - 1
    extra = (body.iloc[:, width:].to_numpy() != "").any(axis=1)
    if extra.any():
        raise too_many_cells(path, body.index[extra.argmax()])
    if sheet.separator == SPACES and (short := body[width - 1].to_numpy() == "").any():
        raise InputError(
            f"{path}, line {body.index[short.argmax()]}: the row has fewer cells than the {width} "
            "columns. Where spaces separate cells, write NA for a missing value and put quotes "
            "around names that hold spaces."
        )


def _unit_in_cells(cells: np.ndarray) -> str | None:
    units = {unit_beside(cell) for cell in cells} - {None}
    return units.pop() if len(units) == 1 else None


def _decimal_mark(cells: set[str], separator: str | None) -> str | None:
    if separator is None:
        return None  # a workbook's true numbers have no mark of the user's choosing
    marks = decimal_marks(cells)
    if not marks and separator == ";" and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells):
        return ","
    return marks.pop() if len(marks) == 1 else None
