"""A file as a `Table`: its rows of data, column names, units and decimal mark."""

import re
from collections import Counter
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from geosm.core.errors import InputError
from geosm.io.tables.files import Sheet, read_sheet, too_many_cells
from geosm.io.tables.frames import as_text
from geosm.io.tables.layout import DATE, SPACES, WORD, kind_of
from geosm.io.tables.names import split_unit, tidy
from geosm.io.tables.numbers import decimal_marks, unit_beside
from geosm.io.tables.table import SAMPLE_ROWS, Table
from geosm.io.tables.writing import unguard

_SUMMARY = re.compile(r"(grand )?totals?|sum(me)?|gesamt|totaal|mean|average|mittel(wert)?|moyenne")


def read_table(path: str | PathLike[str]) -> Table:
    """Read a CSV, TSV, TXT or XLSX table. docs/tables.md lists the forms it may take."""
    path = Path(path).expanduser()
    sheet = read_sheet(path)
    body = _data_rows(sheet)
    if body.empty:
        raise InputError(f"{path} has no rows of data. Check that it was saved in full.")
    _check_widths(path, sheet, body)

    header = dict(enumerate(map(unguard, map(tidy, sheet.names))))
    kept = [n for n in body.columns if header.get(n) or (body[n].to_numpy() != "").any()]
    names = _numbered([header.get(n) or f"column {n + 1}" for n in kept])
    sample = body[kept].head(SAMPLE_ROWS).to_numpy()
    below = dict(enumerate(tidy(unit).strip("()[]- ") for unit in sheet.units))
    units = {
        name: unit
        for n, name, cells in zip(kept, names, sample.T, strict=True)
        if (unit := below.get(n) or split_unit(name)[1] or _unit_in_cells(cells))
    }
    decimal = _decimal_mark({cell.strip() for cell in sample.flat}, sheet.separator)
    return Table(path, body[kept].set_axis(names, axis=1), units, sheet.notes, decimal)


def table_from_frame(frame: pd.DataFrame, name: str) -> Table:
    """A DataFrame as a `Table`. An index of dates, or one with a name, counts as columns."""
    if frame.empty:
        raise InputError(f"{name} has no rows of data.")
    if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.reset_index(allow_duplicates=True)
    levels = (map(str, c if isinstance(c, tuple) else [c]) for c in frame.columns)
    names = _numbered([tidy(" ".join(level)) for level in levels])
    cells = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(len(frame), name="row"))
    for column in cells.columns[[dtype.kind not in "fiubM" for dtype in cells.dtypes]]:
        cells[column] = pd.Series(as_text(cells[column]), cells.index, object)
    units = {column: unit for column in names if (unit := split_unit(column)[1])}
    sample = {cell for column in names for cell in as_text(cells[column].head(SAMPLE_ROWS))}
    return Table(name, cells, units, [], _decimal_mark(sample, ","))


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
            codes, distinct = pd.factorize(body[n].to_numpy()[rows])
            rows = rows[np.array([cell.strip() == text.strip() for cell in distinct], bool)[codes]]
        keep[rows] = False
    body = body if keep.all() else body[keep]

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
