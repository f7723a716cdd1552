"""The rows that a model learns from: which columns, which rows, and what is held out together."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geosm.core import encodings
from geosm.core.errors import InputError, OptionError, UnitsError
from geosm.core.options import names_in
from geosm.core.tally import counted, kept_rows
from geosm.core.variables import FROZEN_AT
from geosm.io.recipes import Recipe
from geosm.io.tables.names import words
from geosm.models.columns import LATITUDE_NAMES, LONGITUDE_NAMES, Columns
from geosm.models.features import Feature, folded, matrix, owners

MOST_FEATURES = 2000
_MOST_CATEGORIES = 64
_FEWEST_ROWS = 10
_TARGET_NAMES = [
    "moisture",
    "soilmoisture",
    "sm",
    "ssm",
    "vwc",
    "swc",
    "theta",
    "thetav",
    "watercontent",
]
_GROUP_NAMES = [
    "station",
    "stationid",
    "stationname",
    "site",
    "siteid",
    "sitename",
    "probe",
    "sensor",
    "plot",
]
_TEMPERATURE_NAMES = ["soiltemperature", "soiltemp", "tsoil", "temperature"]
_NO_FEATURES = (
    *("id", "index", "fid", "row", "unnamed0", "column1", "systemindex", "depth", "year"),
    *("x", "y", "easting", "northing", *LONGITUDE_NAMES, *LATITUDE_NAMES, *_GROUP_NAMES),
)


@dataclass(frozen=True)
class Examples:
    """`groups` numbers what is held out together, and `rows` describes each row for reports."""

    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    features: list[Feature]
    target: Feature
    held_out: str  # "stations", "blocks of time", ...
    rows: pd.DataFrame
    dropped: dict[str, int]
    recipe: Recipe | None


def examples_in(
    columns: Columns,
    target: str | None,
    features: str | Iterable[str] | None,
    group: str | bool | None,
    folds: int,
    temperature: str | bool | None,
) -> Examples:
    target = columns.require([target] if target else _TARGET_NAMES, "target")
    group = None if group is False else _group_column(columns, group)
    temperature = _temperature_column(columns, temperature)
    names = _feature_names(columns, features, target, group, temperature)
    described = [_described(columns, name) for name in names]
    x, y, labels = matrix(columns, described), columns.numbers(target), _labels(columns, group)
    lacking = {f"no {target}": np.isnan(y), f"no {group}": pd.isna(labels)}
    if temperature:
        lacking["frozen"] = _celsius(columns, temperature) <= FROZEN_AT
    first_inputs = np.searchsorted(owners(described), range(len(names)))
    for name, at in zip(names, first_inputs, strict=True):
        lacking[f"no {name}"] = ~np.isfinite(x[:, at])
    kept, dropped = kept_rows(lacking, len(y))
    if kept.sum() < _FEWEST_ROWS or np.ptp(y[kept]) == 0:
        raise InputError(
            f"{columns.name} has {kept.sum()} usable rows (dropped: {counted(dropped)}). Training "
            f"needs at least {_FEWEST_ROWS}, with different values of {target}."
        )
    x, y, labels = x[kept], y[kept], labels[kept]
    groups, labels, held_out = _groups(labels, group, folds)
    rows = pd.DataFrame({"group": labels}, np.flatnonzero(kept))
    with suppress(InputError):  # dates only serve the scores by month
        rows["time"] = columns.times[kept]
    with suppress(InputError):
        rows["month"] = pd.Series(columns.feature("month")).round().astype("Int64")
    described = [
        feature if feature.categories else _ranged(feature, x[:, at])
        for feature, at in zip(described, first_inputs, strict=True)
    ]
    units = "m3/m3" if columns.recipe and target == "moisture" else columns.units(target)
    goal = _ranged(Feature(name=target, units=units), y)
    return Examples(x, y, groups, described, goal, held_out, rows, dropped, columns.recipe)


def _group_column(columns: Columns, group: str | bool | None) -> str:
    if isinstance(group, str):
        return columns.require([group], "group")
    if name := columns.find(*_GROUP_NAMES):
        return name
    raise columns.lacks(
        ["a column of stations"],
        "Scores hold out whole stations, so name their column with group (--group); or the "
        "date's, to hold out blocks of time. If all rows are independent, give group=False "
        "(--group none).",
    )


def _temperature_column(columns: Columns, temperature: str | bool | None) -> str | None:
    if isinstance(temperature, str):
        return columns.require([temperature], "temperature")
    return None if temperature is False else columns.find(*_TEMPERATURE_NAMES)


def _celsius(columns: Columns, name: str) -> np.ndarray:
    values, units = columns.numbers(name), (columns.units(name) or "").lower()
    if units.endswith(("f", "fahrenheit")):
        return (values - 32) / 1.8
    return values - 273.15 if (values > 150).sum() > (values <= 150).sum() else values


def _feature_names(
    columns: Columns,
    features: str | Iterable[str] | None,
    target: str,
    group: str | None,
    temperature: str | None,
) -> list[str]:
    if features is None and columns.recipe:
        names = [name for name in columns.recipe.features if name in columns.names]
    elif features is None:
        names = _plausible_features(columns, target, {group, temperature})
    else:
        asked = [features] if isinstance(features, str) and features in columns.names else features
        asked = names_in(asked)
        names = list(dict.fromkeys(columns.find(name) or name for name in asked))
    if target in names:
        raise OptionError(f"{target} is the target, so it cannot be a feature too. Leave it out.")
    if not 0 < len(names) <= MOST_FEATURES:
        raise OptionError(
            f"{columns.name} gives {len(names)} features, and a model takes 1 to "
            f"{MOST_FEATURES:,}. Name them with features (--features)."
        )
    return names


def _plausible_features(columns: Columns, target: str, taken: set[str | None]) -> list[str]:
    """Numbers, but no identifiers, and nothing that is another measure of the target."""
    kin = [set(words(target)), *({name} for name in _TARGET_NAMES)]
    return [
        name
        for name in columns.names
        if name not in taken
        and name != target
        and "".join(words(name)) not in _NO_FEATURES
        and not any(relative and relative <= set(words(name)) for relative in kin)
        and not (columns.is_time(name) or columns.is_text(name))
        and not np.isnan(columns.numbers(name)).all()
    ]


def _described(columns: Columns, name: str) -> Feature:
    if name not in columns.names:
        return Feature(name=name.lower() if name.lower() in encodings.CALENDAR else name)
    if columns.is_time(name) and columns.is_text(name):
        raise OptionError(f"{name} holds dates. Use the features month_sin and month_cos for it.")
    if not columns.is_text(name):
        return Feature(name=name, units=columns.units(name))
    categories = sorted(set(folded(columns.labels(name))) - {""})
    if len(categories) > _MOST_CATEGORIES:
        raise UnitsError(
            f"{name} holds {len(categories):,} different texts, such as {categories[0]!r}. A "
            f"feature holds numbers, or at most {_MOST_CATEGORIES} categories."
        )
    return Feature(name=name, categories=tuple(categories))


def _ranged(feature: Feature, values: np.ndarray) -> Feature:
    return feature.model_copy(update={"low": float(values.min()), "high": float(values.max())})


def _labels(columns: Columns, group: str | None) -> np.ndarray:
    if group is None:
        return np.arange(len(columns))
    if columns.is_time(group):
        return columns.times_in(group)
    labels = columns.labels(group)
    return np.where(labels == "", None, labels)  # type: ignore[call-overload]


def _groups(labels: np.ndarray, name: str | None, folds: int) -> tuple[np.ndarray, np.ndarray, str]:
    """Each row's group as a number and by name, and what the groups are called."""
    if name is None:
        return np.arange(len(labels)), np.full(len(labels), "all", object), "rows"
    if labels.dtype.kind == "M":
        days, day_of = np.unique(labels.astype("M8[D]"), return_inverse=True)
        groups = day_of * min(folds, len(days)) // len(days)
        starts = days[np.unique(groups[np.unique(day_of, return_index=True)[1]], True)[1]]
        return groups, np.array([f"from {day}" for day in starts], object)[groups], "blocks of time"
    # "MB1" and "mb1" in different folds would be one station on both sides.
    _, first, groups = np.unique(folded(labels), return_index=True, return_inverse=True)
    noun = next((word for word in words(name) if word in ("site", "plot", "field")), "station")
    return groups, labels[first][groups], f"{noun}s"
