"""A second file that says where the stations are."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from geosm.core.errors import InputError
from geosm.io.stations.depths import depth_columns, layers_in
from geosm.io.stations.facts import facts_of, per_station
from geosm.io.stations.names import STATIONS, loose_key, station_key
from geosm.io.stations.parts import Options, option, some
from geosm.io.stations.positions import one_place_each, position_columns, positions
from geosm.io.stations.sources import open_table
from geosm.io.tables.names import key
from geosm.io.tables.table import listed


class Locations:
    def __init__(self, source: object, options: Options) -> None:
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise InputError(
                f"Expected locations as a path or DataFrame, and got a {type(source).__name__}."
            )
        table, crs = open_table(source, "The locations", options.crs, spatial=True)
        self._table, self._options = table, options
        self._lon, self._lat = positions(table, crs)
        if np.isnan(self._lon).all():
            raise InputError(
                f"{table.path} has no positions; it has {listed(table.columns)}. Give it columns "
                f"named longitude and latitude, or easting and northing with {option('crs')}."
            )
        known = [key(options.station or "station"), *STATIONS.split()]
        named = sorted(
            (c for c in table.columns if key(c) in known), key=lambda c: known.index(key(c))
        )
        # Another column of numbers, such as elevation, could match numbered stations by chance.
        others = [
            column
            for column in table.columns
            if column not in named + position_columns(table)
            and (
                (column == table.columns[0] and not named) or max(table.text(column))[:1].isalpha()
            )
        ]
        self._names = {column: table.text(column) for column in named + others}

    def names_of(self, labels: Sequence[str]) -> list[str | None]:
        return self._best(lambda names: _matches(labels, names), len(labels))[1]

    def names_within(self, labels: Sequence[str]) -> list[str | None]:
        """The station that each label, such as a file's or a column's name, is or mentions."""

        def within(names: np.ndarray) -> list[str | None]:
            keys = {f" {loose_key(name)} ": name for name in names if name}
            found = []
            for label, name in zip(labels, _matches(labels, names), strict=True):
                text = f" {loose_key(label)} "
                inside = [] if name else sorted((k for k in keys if k in text), key=len)
                sole = inside and all(other in inside[-1] for other in inside)
                found.append(keys[inside[-1]] if sole else name)
            return found

        return self._best(within, len(labels))[1]

    def _best(
        self, find: Callable[[np.ndarray], list[str | None]], count: int
    ) -> tuple[str | None, list[str | None]]:
        found = {column: find(names) for column, names in self._names.items()}
        best = max(found, key=lambda column: len(set(found[column]) - {None}), default=None)
        return best, found[best] if best else [None] * count

    def of(self, stations: Sequence[str], unnamed: bool) -> pd.DataFrame:
        """`lon`, `lat`, `top`, `bottom` and facts, by station; NaN for one that is not listed."""
        table = self._table
        column, found = self._best(lambda names: _matches(stations, names), len(stations))
        names = self._names[column] if column else np.full(len(table), "only", object)
        if unnamed and len(stations) == len(table) == 1:
            found = list(names)
        if all(name is None for name in found):
            has = f"has {some(dict.fromkeys(names))}" if column else "has no column of names"
            raise InputError(
                f"{table.path} lists none of the stations {some(stations)}; it {has}. Use the same "
                f"names in both, or name their column with {option('station')}."
            )
        listed_as = pd.Series(list(map(station_key, names)))
        wanted = [None if name is None else station_key(name) for name in found]
        places = pd.DataFrame({"station": names, "lon": self._lon, "lat": self._lat})
        places["station"] = places.groupby(listed_as)["station"].transform("first")
        places = one_place_each(places[listed_as.isin(wanted)], table.path)
        # Here 'soil depth' is that of the profile rather than of a sensor.
        depths = [
            name for name in depth_columns(table) if not key(name).startswith(("soil", "max"))
        ]
        rows = np.arange(len(table))
        facts, _ = facts_of(table, [column, *position_columns(table), *depths], rows, rows)
        with suppress(InputError):  # such as a list of all the depths at a station
            if depths:
                facts[["top", "bottom"]] = layers_in(table, self._options.depth)
        facts = per_station(facts, listed_as)
        facts = facts.reindex(columns=facts.columns.union(["top", "bottom"], sort=False))
        return places.rename(index=station_key).join(facts).reindex(wanted).set_axis(stations)


def _matches(stations: Sequence[str], names: np.ndarray) -> list[str | None]:
    """Each station's spelling among `names`. A loose match counts only if it is the only one."""
    exact = {station_key(name): name for name in names if name}
    counts = Counter(map(loose_key, exact))
    claims = Counter(map(loose_key, stations))
    loose = {loose_key(k): name for k, name in exact.items() if counts[loose_key(k)] == 1}
    return [
        exact.get(station_key(station))
        or (loose.get(loose_key(station)) if claims[loose_key(station)] == 1 else None)
        for station in stations
    ]
