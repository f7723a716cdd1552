"""Tables with a row for each variable, as databases export them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geosm.io.tables.names import split_unit
from geosm.io.tables.table import Table

_MOST_VARIABLES = 200


def spread(table: Table) -> Table:
    """Columns `variable`, `value` and perhaps `unit` as a column for each variable and unit."""
    variable = table.find("variable", "parameter", "variable name", "element", "quantity")
    value = table.find("value", "data value", "wert", "messwert")
    if not (variable and value):
        return table
    naming = [variable, *filter(None, [table.find("unit", "units", "einheit")])]
    kind, examples = table.groups(naming)
    if len(examples) > _MOST_VARIABLES:
        raise table.error(
            variable,
            examples[_MOST_VARIABLES],
            f"is one of over {_MOST_VARIABLES} variables. Keep only those that you need.",
        )
    others = [column for column in table.columns if column not in (*naming, value)]
    occasion, _ = table.groups(others)
    repeat = pd.Series(kind).groupby([occasion, kind]).cumcount().to_numpy()
    row = pd.factorize(occasion * len(table) + repeat)[0]
    cells = table.cells[others].iloc[np.unique(row, return_index=True)[1]].copy()
    values, units = table.text(value), dict(table.units)
    labels = zip(*map(table.take(examples).text, naming), strict=True)
    for n, (name, *unit) in enumerate(labels):
        name = f"{name} #{n + 1}" if name in cells else name
        column = np.full(len(cells), "", object)
        column[row[kind == n]] = values[kind == n]
        cells[name] = pd.Series(column, cells.index, object)
        if stated := "".join(unit) or split_unit(name)[1]:
            units[name] = stated
    return replace(table, cells=cells, units=units)
