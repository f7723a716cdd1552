"""The rows that a model learns from."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geosm.core import encodings
from geosm.core.errors import InputError, OptionError, UnitsError, warn
from geosm.core.tally import counted, kept_rows
from geosm.core.variables import FROZEN_AT, same_units
from geosm.io.recipes import Recipe
from geosm.io.stations.names import not_volumetric, parse_name
from geosm.io.stations.values import GAP_CODES, evident_divisor, in_celsius
from geosm.models import roles
from geosm.models.columns import Columns
from geosm.models.features import Feature, matrix, owners
from geosm.models.groups import groups_of, labels_in

_MOST_CATEGORIES = 64
_FEWEST_ROWS = 10
_COPY = 0.99  # a correlation that no satellite reaches


@dataclass(frozen=True)
class Examples:
    """`groups` numbers what is held out together, and `rows` describes each row for reports."""

    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    stations: np.ndarray  # several may share a group
    features: list[Feature]
    target: Feature
    held_out: str  # "stations", "blocks of time", ...
    rows: pd.DataFrame
    dropped: dict[str, int]
    notes: list[str]
    recipe: Recipe | None


def examples_in(
    columns: Columns,
    target: str | None,
    features: str | Iterable[str] | None,
    group: str | bool | None,
    folds: int,
    temperature: str | bool | None,
) -> Examples:
    notes: list[str] = []
    target, group = roles.target_column(columns, target), roles.group_column(columns, group)
    warmth = roles.temperature_column(columns, temperature, notes)
    names = roles.feature_names(columns, features, target, {group, warmth})
    described = [_described(columns, name) for name in names]
    x, labels = matrix(columns, described), labels_in(columns, group)
    y, units, impossible = _target(columns, target, labels)
    lacking = {f"no {target}": np.isnan(y), f"impossible {target}": impossible}
    lacking[f"no {group}"] = pd.isna(labels)
    if warmth:
        lacking["frozen"] = _frozen(columns, warmth, temperature, notes)
    first_inputs = np.searchsorted(owners(described), range(len(names)))
    for name, at in zip(names, first_inputs, strict=True):
        lacking[f"no {name}"] = ~np.isfinite(x[:, at])
    kept, dropped = kept_rows(lacking, len(y))
    x, y, used = x[kept], y[kept], np.flatnonzero(kept)
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0 or not np.ptp(x, axis=0).any():
        raise InputError(
            f"{columns.name} has {len(y)} usable rows (dropped: {counted(dropped)}). Training "
            f"needs at least {_FEWEST_ROWS}, with different values of {target} and of a feature."
        )
    if features is None and not columns.recipe:
        _warn_of_copies(names, x[:, first_inputs], y, target)
    places, stations, titles, held_out = groups_of(columns, group, labels[kept], used, folds, notes)
    rows = pd.DataFrame({"group": titles}, used)
    with suppress(InputError):  # dates only serve the scores by month
        rows["time"] = columns.times[kept]
    with suppress(InputError):
        rows["month"] = pd.Series(columns.calendar["month"]).round().astype("Int64")
    described = [
        feature if feature.categories else _ranged(feature, x[:, at])
        for feature, at in zip(described, first_inputs, strict=True)
    ]
    goal = _ranged(Feature(name=target, units=units), y)
    return Examples(
        x, y, places, stations, described, goal, held_out, rows, dropped, notes, columns.recipe
    )


def _target(
    columns: Columns, name: str, labels: np.ndarray
) -> tuple[np.ndarray, str | None, np.ndarray]:
    """Values, units, and which values are impossible. Only moisture has known limits."""
    y, units = columns.numbers(name), columns.units(name)
    is_moisture = parse_name(name).kind == "moisture" and not not_volumetric(columns.table, name)
    if not is_moisture or (units and not any(same_units(units, u) for u in ("%", "m3/m3", "1"))):
        return y, units, np.zeros(len(y), bool)
    y = np.where(np.isin(y, GAP_CODES), np.nan, y)
    sample = pd.Series(y, labels)[y > 0]
    by_station = sample.groupby(level=0).agg(["median", "max", "size"]).query("size > 2")
    small, large = by_station["max"] <= 0.75, by_station["median"] > 2
    if small.any() and large.any():
        raise UnitsError(
            f"{columns.name}: {name} looks like m3/m3 for {small.idxmax()}, and like percent for "
            f"{large.idxmax()}. Convert it to one unit."
        )
    is_anomaly = (y < 0).sum() > 0.25 * len(sample)
    if is_anomaly or not (full := evident_divisor(sample)):
        return y, units, np.zeros(len(y), bool)
    return y, units or ("%" if full > 1 else "m3/m3"), (y < 0) | (y > full)


def _frozen(columns: Columns, name: str, asked: object, notes: list[str]) -> np.ndarray:
    celsius, scale = in_celsius(columns.table, name, columns.numbers(name), str(asked))
    if not (scale or np.isnan(columns.numbers(name)).all()):
        notes.append(
            f"Frozen rows are kept, as the unit of {name} is in doubt. State it as in "
            f"temperature='{name} (F)'."
        )
    return celsius <= FROZEN_AT


def _warn_of_copies(names: list[str], x: np.ndarray, y: np.ndarray, target: str) -> None:
    with np.errstate(invalid="ignore", divide="ignore"):
        r = (y - y.mean()) @ (x - x.mean(axis=0)) / (len(y) * y.std() * x.std(axis=0))
    if copies := [name for name, copy in zip(names, np.abs(r) > _COPY, strict=True) if copy]:
        warn(
            f"{', '.join(copies)} may be {target} under another name, which would make the scores "
            "meaningless. Choose the features with features (--features)."
        )


def _described(columns: Columns, name: str) -> Feature:
    if name not in columns.names:
        return Feature(name=name.lower() if name.lower() in encodings.CALENDAR else name)
    if not columns.is_text(name):
        return Feature(name=name, units=columns.units(name))
    if columns.is_time(name):
        raise OptionError(f"{name} holds dates. Use the features month_sin and month_cos for it.")
    categories = sorted({text.casefold() for text in columns.labels(name)[1]} - {""})
    if len(categories) > _MOST_CATEGORIES:
        raise UnitsError(
            f"{name} holds {len(categories):,} different texts, such as {categories[0]!r}. A "
            f"feature holds numbers, or at most {_MOST_CATEGORIES} categories."
        )
    return Feature(name=name, categories=tuple(categories))


def _ranged(feature: Feature, values: np.ndarray) -> Feature:
    return feature.model_copy(update={"low": float(values.min()), "high": float(values.max())})
