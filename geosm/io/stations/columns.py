"""Which columns of a table hold moisture, for which station or depth, and which temperature."""

import re
from typing import NamedTuple

import numpy as np

from geosm.core.errors import InputError
from geosm.io.stations.depths import NEAR, UNKNOWN, Layer, evident_unit
from geosm.io.stations.locations import Locations
from geosm.io.stations.names import Name, not_volumetric, parse_name
from geosm.io.stations.parts import Options, option, some
from geosm.io.tables import Table
from geosm.io.tables.names import split_unit
from geosm.io.tables.table import listed

_UNIT_WORDS = {"c", "f", "k"}


class Channel(NamedTuple):
    """A column of moisture, and what its name says."""

    column: str
    layer: tuple[float, float]
    station: str | None = None


def _layers(names: list[Name], wanted: Layer | None) -> list[tuple[float, float]]:
    """A bare number is a depth if it is a usual one; 1, 2, 3 count ports or replicates."""
    bare = [name for name in names if name.layer and not name.has_unit]
    numbers = {end for name in bare if name.layer for end in name.layer[:2]}
    unit = evident_unit(numbers) if numbers != {0} else None
    if unit == 0.01 and any(number % 2.5 for number in numbers):
        unit = None
    if unit is None and wanted and len(bare) > 1 and min(numbers) > 1:
        unit = wanted.unit
    if any(set(name.rest) - _UNIT_WORDS for name in bare):
        unit = None
    layers = [name.layer or UNKNOWN for name in names]
    return [
        (layer if name.has_unit else layer._replace(unit=unit or np.nan)).metres()
        for name, layer in zip(names, layers, strict=True)
    ]


def find_channels(
    table: Table, free: list[str], is_long: bool, locations: Locations | None, options: Options
) -> list[Channel]:
    """`free` are the columns with no other role; a table `is_long` if one names the stations."""
    if options.moisture:
        name = parse_name(table.require(options.moisture, option=option("moisture")))
        return [Channel(name.column, _layers([name], options.depth)[0])]
    names = [parse_name(column) for column in free]
    wet = [name for name in names if name.kind == "moisture"]
    wet = [name for name in wet if not not_volumetric(table, name.column)] or wet
    if locations and not is_long and (channels := _by_station(wet, names, locations)):
        return channels
    wet = wet or [name for name in names if name.has_unit and not name.rest and not name.kind]
    if not wet and is_long:
        wet = [name for name in names if name.column.casefold() == "value"] or [
            name for name in names if name.layer and not name.rest and not name.kind
        ]
    if not wet:
        return _unlisted_stations(table, names, is_long or locations is not None, options)
    wet = [name for name in wet if not name.rest] or wet
    layers = _layers(wet, options.depth)
    # Replicates at one depth differ by a letter or a number at most.
    replicates = len({tuple(w for w in name.rest if len(w) > 1) for name in wet}) == 1
    if len(wet) > 1 and (np.isnan(layers).any() or not replicates):
        raise InputError(
            f"{table.path}: moisture could be in any of {some((name.column for name in wet), 10)}. "
            f"Name one with {option('moisture')}. If they are depths, add these to the names, as "
            f"'VWC 5 cm'; if they are stations, list them in {option('locations')}."
        )
    return [Channel(name.column, layer) for name, layer in zip(wet, layers, strict=True)]


def _by_station(wet: list[Name], names: list[Name], locations: Locations) -> list[Channel]:
    """Columns such as 'A1_vwc' or, failing those, 'A1'. The locations may lack some stations."""
    labels = [" ".join(name.label) for name in wet]
    found = locations.names_within(labels)
    if any(found) and (all(found) or np.isnan(_layers(wet, None)).any() or wet[0].rest):
        return _with_stations(wet, labels, found)
    labels = [
        " ".join(name.rest) if name.has_unit and not name.kind else split_unit(name.column)[0]
        for name in names
    ]
    found = locations.names_of(labels)
    return _with_stations(names, labels, found) if sum(map(bool, found)) > bool(wet) else []


def _with_stations(names: list[Name], labels: list[str], found: list[str | None]) -> list[Channel]:
    shapes = {_shape(label) for label, one in zip(labels, found, strict=True) if one}
    return [
        Channel(
            name.column, _layers([name], None)[0] if name.has_unit else UNKNOWN[:2], one or label
        )
        for name, label, one in zip(names, labels, found, strict=True)
        if one or (label and _shape(label) in shapes)
    ]


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name.casefold()) if len(name) > 1 else "0"


def _unlisted_stations(
    table: Table, names: list[Name], hopeless: bool, options: Options
) -> list[Channel]:
    """Without locations, only names such as S1, S2, or `units`, show a column per station."""
    columns = [name.column for name in names]
    labels = [split_unit(column)[0] for column in columns]
    headless = "column 1" in table.columns and "column 2" in table.columns
    alike = len(set(map(_shape, labels))) == 1 and len(labels) > 1
    if labels and not (hopeless or headless) and (alike or options.divisor):
        return [Channel(c, UNKNOWN[:2], label) for c, label in zip(columns, labels, strict=True)]
    unusable = [(c, what) for c in columns if (what := not_volumetric(table, c))]
    hint = (
        "It has no header row; a logger's raw counts must first be calibrated to m3/m3."
        if headless
        else f"{unusable[0][0]!r} is {unusable[0][1]}, and must first be converted to m3/m3."
        if unusable
        else f"For a column per station, list the stations in {option('locations')}."
    )
    raise InputError(
        f"{table.path} has no column of volumetric moisture; it has {listed(table.columns)}. "
        f"Name the column with {option('moisture')}. {hint}"
    )


def find_temperatures(
    table: Table, free: list[str], channels: list[Channel], options: Options
) -> list[str | None]:
    """For each channel, the column of soil temperature at its depth and station."""
    if options.temperature:
        asked = options.temperature
        column = table.find(asked) or table.require(
            split_unit(asked)[0], option=option("temperature")
        )
        return [column] * len(channels)
    names = [name for name in map(parse_name, free) if "temperature" in (name.kind or "")]
    names.sort(key=lambda name: (name.kind, len(name.column)))  # 'soil' first, then the plainest
    plain = [name for name in names if set(name.rest) <= _UNIT_WORDS]
    layers = _layers(plain, options.depth)
    middles = {name.column: sum(layer) / 2 for name, layer in zip(plain, layers, strict=True)}
    # 'TS_1' goes with 'SWC_1', and 'A1_temp_5cm' with 'A1_vwc_5cm'.
    twins = {_tag(name): name.column for name in reversed(names)}

    def best(channel: Channel) -> str | None:
        twin = twins.get(_tag(parse_name(channel.column)))
        if channel.station:
            return twin
        away = {name: abs(middle - sum(channel.layer) / 2) for name, middle in middles.items()}
        near = sorted((name for name in away if away[name] <= NEAR), key=away.__getitem__)
        lone = [name.column for name in plain if name.layer is None and len(channels) == 1]
        return next(filter(None, [*near, twin, *lone]), None)

    return [best(channel) for channel in channels]


def _tag(name: Name) -> tuple:
    label = [word for word in name.label if word not in _UNIT_WORDS] or name.label
    return (*label, name.layer.metres() if name.layer and name.has_unit else None)
