"""Facts of a station, such as its soil: the columns that stay the same within its rows."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from geosm.core.errors import InputError
from geosm.io.stations.parts import SENSOR_COLUMNS
from geosm.io.tables import Table
from geosm.io.tables.names import key, split_unit, tidy
from geosm.io.tables.numbers import is_missing

_RESERVED = {*SENSOR_COLUMNS, "time", "depth", "geometry"}


def facts_of(
    table: Table, used: Iterable[str | None], group: np.ndarray, first: np.ndarray
) -> tuple[pd.DataFrame, frozenset[str]]:
    """By group, the columns that only repeat a group's first cell; and the names of the others."""
    heads, used = table.take(first), set(used)
    facts, varying = {}, set()
    for column in table.columns:
        if column in used or key(split_unit(column)[0]) in _RESERVED:
            continue
        cells = table.cells[column]
        if all(_repeats(cells[:end], first[group[:end]]) for end in (1000, len(group))):
            facts[column] = _values(heads, column)
        else:
            varying.add(column)
    return pd.DataFrame(facts, index=range(len(first))), frozenset(varying)


def _repeats(column: pd.Series, first: np.ndarray) -> bool:
    cells = column.to_numpy(object, na_value="") if column.dtype.kind in "bM" else column.to_numpy()
    differs = (cells != cells[first]) & ~pd.isna(cells)
    return all(
        is_missing(str(cell)) or (isinstance(cell, str) and _plain(cell) == _plain(head))
        for cell, head in zip(cells[differs], cells[first[differs]], strict=True)
    )


@lru_cache(maxsize=1024)
def _plain(cell: str) -> str:
    return tidy(cell).casefold().rstrip(".")


def _values(table: Table, column: str) -> np.ndarray:
    if table.cells[column].dtype.kind != "M":
        try:
            return table.numbers(column)
        except InputError:
            pass
    return np.array([None if is_missing(text) else text for text in table.text(column)], object)


def per_station(facts: pd.DataFrame, station: pd.Series) -> pd.DataFrame:
    """The columns that have values, and at most one for each station."""
    grouped = facts.groupby(station.to_numpy())
    return grouped.first().loc[:, [grouped[name].nunique().max() == 1 for name in facts]]
