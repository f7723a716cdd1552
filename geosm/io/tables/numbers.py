"""Cells as numbers: decimal commas, thousands separators and missing-value codes."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from geosm.io.tables.names import is_unit, tidy

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "nd", "n.d.", "missing", "nodata"}
    | {"no data", "-", "--", "---", "–", "—", ".", "?", "#n/a", "#nv", "#div/0!", "<na>"}
)
MISSING_CODES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -32768, -32767)

NUMBER = re.compile(r"[-+−]?(\d{1,3}([ ,.']\d{3})+([.,]\d*)?|\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_SPELLING = str.maketrans({"−": "-", "–": "-", "'": None, "\u2019": None, " ": None})
# 1,234 is a thousand in Boston and about one in Bonn.
_EITHER = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}\{mark}\d{{3}}") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[-+]?\d*\{mark}\d+([eE][-+]?\d+)?") for mark in ".,"}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d+)?")
    for mark, other in (".,", ",.")
}


class CellError(ValueError):
    """A cell's text and what is wrong with it; the table adds the file and the line."""

    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(cell, problem)
        self.cell, self.problem = cell, problem


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING_WORDS


@lru_cache(maxsize=8192)
def unit_beside(cell: str) -> str | None:
    """The 'mm' of '3.5 mm'."""
    cell = tidy(cell)
    number = NUMBER.match(cell)
    unit = cell[number.end() :].strip() if number else ""
    return unit if is_unit(unit) and unit[0] not in "-([" else None


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells use in a way that can only be decimal."""
    return {
        mark
        for cell in cells
        for mark in ".,"
        if mark in cell and _DECIMAL[mark].fullmatch(cell) and not _EITHER[mark].fullmatch(cell)
    }


def parse_numbers(
    cells: np.ndarray, decimal: str | None, unit: str | None, meanings: Mapping[str, float]
) -> np.ndarray:
    """Float64 values of text cells. `decimal` is the mark that the rest of the table uses."""
    if decimal != "," and not _repeat(cells) and (values := _plain(cells)) is not None:
        return values
    codes, distinct = pd.factorize(cells)
    if decimal != "," and (values := _plain(distinct)) is not None:
        return values[codes]
    spelt = [_respell(cell, unit, meanings) for cell in distinct]
    for mark in ".,":
        spelt = _settle_thousands(spelt, distinct, mark, decimal)
    values = np.empty(len(spelt))
    for index, text in enumerate(spelt):
        try:
            values[index] = float(text.replace(",", "."))
        except ValueError:
            values[index] = np.inf
    if (unreadable := np.isinf(values)).any():
        raise CellError(
            distinct[unreadable.argmax()],
            "is not a number. Correct it, or empty the cell if the value is missing.",
        )
    return values[codes]


def _repeat(cells: np.ndarray) -> bool:
    """A logger's few digits recur, and then it pays to parse each distinct cell once."""
    return len(pd.unique(cells[:20_000])) < 10_000


def _plain(cells: np.ndarray) -> np.ndarray | None:
    try:
        values = np.where(cells == "", "nan", cells).astype(np.float64)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _respell(cell: str, unit: str | None, meanings: Mapping[str, float]) -> str:
    text = cell.strip() if cell.isascii() else tidy(cell)
    word = text.casefold()
    if word in meanings:
        return f"{meanings[word]:.17e}"
    if word in MISSING_WORDS:
        return "nan"
    if unit and text != unit:
        text = text.removesuffix(unit).rstrip()
    # '3 4' is two numbers, whereas '3 400' is one.
    return text if " " in text and not NUMBER.fullmatch(text) else text.translate(_SPELLING)


def _settle_thousands(
    spelt: list[str], cells: np.ndarray, mark: str, decimal: str | None
) -> list[str]:
    """Drop `mark` where it separates thousands; refuse where it might."""
    grouped = [i for i, text in enumerate(spelt) if mark in text and _GROUPED[mark].fullmatch(text)]
    if not grouped:
        return spelt
    doubtful = [i for i in grouped if _EITHER[mark].fullmatch(spelt[i])]
    marks = decimal_marks(spelt)
    if len(doubtful) == len(grouped) or mark in marks:
        usual = marks or {decimal or "."}
        if doubtful and usual != {mark}:
            cell = cells[doubtful[0]].strip()
            raise CellError(
                cells[doubtful[0]],
                f"could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}. Save the table "
                "with one decimal mark throughout and no thousands separators.",
            )
        grouped = sorted(set(grouped) - set(doubtful))
    for index in grouped:
        spelt[index] = spelt[index].replace(mark, "")
    return spelt
