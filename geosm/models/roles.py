"""Which column of a table is the target, the station, the temperature or a feature."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from geosm.core.errors import OptionError
from geosm.core.options import names_in
from geosm.io.stations.names import STATIONS, mentions_moisture, parse_name, spaced
from geosm.io.stations.positions import position_columns
from geosm.io.tables.names import key, split_unit, words
from geosm.models.columns import TIME_WORDS, Columns

MOST_FEATURES = 2000
_TARGETS = ("moisture", "soil moisture", "sm", "ssm", "vwc", "swc", "theta", "theta v")
# A bare id may count rows, which would turn held-out stations into a random split.
_GROUPS = [name for name in STATIONS.split() if name not in ("name", "id", "code")]
_BOOKKEEPING = re.compile(
    r"(system )?index|row|level \d|unnamed \d.*|column 1|year|(date ?)?time|date"
    r"|((top|bottom|sensor|probe) )?depth( (c?m|from|to))?|system time start"
    r"|(.* )?(id|fid|objectid|no|nr|number|flags?|qc|qa)|x|y|lat(itude)?|lon(g|gitude)?|lng"
)
_PROBE_SIGNALS = {"permittivity", "dielectric", "gwc"}


def target_column(columns: Columns, target: object) -> str:
    if target is not None:
        return columns.require(target, "target")
    if name := columns.find(*_TARGETS):
        return name
    wet = [name for name in columns.names if parse_name(name).kind == "moisture"]
    if len(wet) != 1:
        raise columns.lacks(["one column of moisture"], "Name it with target (--target).")
    return wet[0]


def group_column(columns: Columns, group: object) -> str | None:
    if group is False:
        return None
    if group is not None and group is not True:
        return columns.require(group, "group")
    if name := columns.find(*_GROUPS):
        return name
    raise columns.lacks(
        ["a column of stations"],
        "Scores hold out whole stations, so name their column with group (--group); or the "
        "date's, to hold out blocks of time. If all rows are independent, give group=False "
        "(--group none).",
    )


def temperature_column(columns: Columns, temperature: object, notes: list[str]) -> str | None:
    """By default the shallowest soil temperature. Those that `sample` made features stay so."""
    if temperature is False:
        return None
    if temperature is not None and temperature is not True:
        return columns.require(temperature, "temperature")
    sampled = columns.recipe.features if columns.recipe else ()
    names = [parse_name(name) for name in columns.names if name not in sampled]
    names = [name for name in names if name.kind == "soil temperature" or _is_plain(name.column)]
    names = [name for name in names if not columns.is_text(name.column)]
    names.sort(
        key=lambda n: (n.kind == "temperature", n.layer.top if n.layer else 0, len(n.column))
    )
    for name in names:
        if re.search("temp|soil", key(name.column)):
            return name.column
    if names:  # an abbreviation such as TS or SST has other meanings too
        notes.append(
            f"If {names[0].column} is soil temperature, name it with temperature (--temperature) "
            "to drop frozen rows."
        )
    return None


def _is_plain(name: str) -> bool:
    return key(split_unit(name)[0]) == "temperature"


def feature_names(
    columns: Columns, features: str | Iterable[str] | None, target: str, taken: set[str | None]
) -> list[str]:
    if features is None and columns.recipe:
        names = [name for name in columns.recipe.features if name in columns.names]
        names = [name for name in names if name != target]
    elif features is None:
        taken = {target, *taken, *position_columns(columns.table)}
        names = [n for n in columns.names if n not in taken and _is_plausible(columns, n, target)]
    else:
        asked = [features] if isinstance(features, str) and features in columns.names else features
        names = list(dict.fromkeys(columns.find(name) or name for name in names_in(asked)))
    if target in names:
        raise OptionError(f"{target} is the target, so it cannot be a feature too. Leave it out.")
    if not 0 < len(names) <= MOST_FEATURES:
        raise OptionError(
            f"{columns.name} gives {len(names)} features, and a model takes 1 to "
            f"{MOST_FEATURES:,}. Name them with features (--features)."
        )
    return names


def _is_plausible(columns: Columns, name: str, target: str) -> bool:
    """Numbers, but no identifiers, and nothing that is another measure of the target."""
    base, parts = split_unit(name)[0], set(words(name))
    return not (
        _BOOKKEEPING.fullmatch(spaced(base))
        or key(base) in _GROUPS
        or re.search(r" #\d+$", name)  # a repeat, which `find` refuses if it differs
        or mentions_moisture(name)
        or parts & _PROBE_SIGNALS
        or (parts & TIME_WORDS and columns.is_time(name))
        or set(words(split_unit(target)[0])) <= parts
        or columns.is_text(name)
        or np.isnan(columns.numbers(name)).all()
    )
