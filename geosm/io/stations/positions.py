"""Coordinates as people write them, in degrees of longitude and latitude."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyproj
import shapely

from geosm.core.errors import GridError, InputError
from geosm.io.stations.parts import option
from geosm.io.tables import Table
from geosm.io.tables.names import tidy
from geosm.io.tables.numbers import MISSING_CODES, is_missing

SHAPE_X, SHAPE_Y = "geometry x", "geometry y"  # the columns that stand for a frame's geometry
SAME_PLACE_METRES = 30
_ENDINGS = ("", "dd", "deg", "degrees", "wgs84", "m", "e", "n", "utm")
_PAIRS = (
    (
        "longitude lon long lng decimallongitude gpslon longitud lange laenge langengrad geolaenge",
        "latitude lat decimallatitude gpslat latitud breite breitengrad geobreite",
    ),
    (
        "easting east utme utmx utmeasting rechtswert",
        "northing north utmn utmy utmnorthing hochwert",
    ),
    ("x xcoord coordx pointx", "y ycoord coordy pointy"),
)
_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([NSEW]?) ?([-−+]?){_PART}(?:[°OD: ]+{_PART}(?:['\u2032\u2019M: ]+{_PART})?)?"
    r"""[°O'"\u2032\u2019\u201d ]*?([NSEW]?)"""
)


def position_columns(table: Table) -> list[str]:
    """x and y, one column of shapes, or none."""
    if SHAPE_X in table.columns:
        return [SHAPE_X, SHAPE_Y]
    for pair in _PAIRS:
        x, y = (_find(table, names) for names in pair)
        if x and y:
            return [x, y]
    return [name for name in [table.find("geometry", "wkt", "geom", ".geo")] if name]


def _find(table: Table, names: str) -> str | None:
    return table.find(*(name + ending for name in names.split() for ending in _ENDINGS))


def with_noted_position(table: Table) -> Table:
    """A logger's file may give its position above the header, as 'Latitude: 52.52'."""
    cells = {}
    for name, known in (("longitude", "lon|long|longitude"), ("latitude", "lat|latitude")):
        pattern = rf"(?im)^(?:{known})(?: ?\([^)]*\))?[ :=,;\t]+(\S.*)$"
        if noted := re.search(pattern, "\n".join(table.notes)):
            cells[name] = pd.Series(noted[1], table.cells.index, object)
    if len(cells) < 2 or position_columns(table):
        return table
    return replace(table, cells=table.cells.assign(**cells))


def centres(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    west, south, east, north = shapely.bounds(shapes).T
    return (west + east) / 2, (south + north) / 2


def positions(table: Table, crs: object) -> tuple[np.ndarray, np.ndarray]:
    """Each row's longitude and latitude; NaN where it has none."""
    columns = position_columns(table)
    if not columns:
        return np.full(len(table), np.nan), np.full(len(table), np.nan)
    if len(columns) == 1:
        shapes = table.text(columns[0])
        parse = shapely.from_geojson if max(shapes).startswith("{") else shapely.from_wkt
        x, y = centres(parse(shapes, on_invalid="ignore"))
    else:
        x, y = _angles(table, columns[0], "EW"), _angles(table, columns[1], "NS")
    gap = np.isnan(x + y) | ((x == 0) & (y == 0)) | (np.isin(x, MISSING_CODES) & (x == y))
    x, y = np.where(gap, np.nan, x), np.where(gap, np.nan, y)
    named = " and ".join(map(repr, columns)) if columns[0] != SHAPE_X else "the geometry"
    in_degrees = columns[0] == _find(table, _PAIRS[0][0])
    large = bool((np.maximum(abs(x), abs(y)) > 360).any())
    system = pyproj.CRS(crs) if crs is not None else None
    if system and not system.is_geographic and (large or not in_degrees):
        x, y = pyproj.Transformer.from_crs(system, 4326, always_xy=True).transform(x, y)
        if np.isinf(x).any() or _far_outside(x, y, system):
            raise GridError(
                f"{table.path}: the positions in {named} lie far outside the area of "
                f"{system.name}. Check {option('crs')}, and that x and y are not swapped."
            )
        return x, y
    # Metres within a plot are small numbers too, but have few decimals.
    unsure = (
        not (in_degrees or system or gap.all()) and len(columns) == 2 and SHAPE_X not in columns
    )
    if large or (unsure and not np.nansum(abs(x - x.round(2)))):
        row = int(np.nanargmax(abs(x) + abs(y)))
        raise GridError(
            f"{table.path}: ({x[row]:.10g}, {y[row]:.10g}) in {named} does not look like degrees. "
            f"Give the coordinate system with {option('crs')}, as 'EPSG:32632'."
        )
    if (beyond := abs(y) > 90).any():
        row = int(beyond.argmax())
        cure = "They look swapped; exchange them." if abs(x[row]) <= 90 else "Correct it."
        raise GridError(
            f"{table.path}: {named} give latitude {y[row]:g} and longitude {x[row]:g}, but "
            f"latitudes end at 90. {cure}"
        )
    if system and system.is_geographic:
        x, y = pyproj.Transformer.from_crs(system, 4326, always_xy=True).transform(x, y)
    return np.where(abs(x) > 180, (x - 360 * np.sign(x)).round(10), x), y


def _far_outside(lon: np.ndarray, lat: np.ndarray, system: pyproj.CRS) -> bool:
    if (area := system.area_of_use) is None:
        return False
    width = (area.east - area.west) % 360 or 360
    aside = (lon - area.west + 10) % 360 > width + 20
    return bool((aside | (lat < area.south - 10) | (lat > area.north + 10)).any())


def _angles(table: Table, column: str, letters: str) -> np.ndarray:
    codes, texts = table.labels(column)
    if not any(text.endswith(tuple("NSEW")) for text in texts):  # S could pass for a unit
        with suppress(InputError):
            values = table.numbers(column, codes=False)
            values = (
                -abs(values) if table.units.get(column, "").strip("°º ") in ("W", "S") else values
            )
            return np.where(np.isin(values, MISSING_CODES) & (values < -360), np.nan, values)
    degrees = np.full(len(texts), np.nan)
    for code, text in enumerate(texts):
        if is_missing(text):
            continue
        angle = _ANGLE.fullmatch(tidy(text).upper())
        parts = [float((n or "0").replace(",", ".")) for n in angle.group(3, 4, 5)] if angle else []
        letter = angle[1] + angle[6] if angle else ""
        if not angle or max(parts[1:]) > 60 or letter not in ("", *letters):
            problem = (
                "belongs to the other coordinate. Latitude and longitude look swapped."
                if len(letter) == 1 and letter not in letters
                else "is not a coordinate. Write it as -97.57101, W97.57101 or 97°34'15.6\"W."
            )
            raise table.error(column, int((codes == code).argmax()), problem)
        sign = -1 if letter in ("S", "W") or angle[2] in ("-", "−") else 1
        degrees[code] = sign * (parts[0] + parts[1] / 60 + parts[2] / 3600)
    return degrees[codes]


def one_place_each(places: pd.DataFrame, source: object) -> pd.DataFrame:
    """`lon` and `lat` by `station`. Fixes that differ by a GPS's error are one place."""
    grouped = places.groupby("station")[["lon", "lat"]]
    middle = grouped.transform("median")
    east = (places["lon"] - middle["lon"]) * np.cos(np.radians(middle["lat"]))
    metres = 111_200 * np.hypot(east, places["lat"] - middle["lat"])
    if metres.max() > SAME_PLACE_METRES:
        raise InputError(
            f"{source}: station {places['station'].iloc[metres.argmax()]!r} has positions up to "
            f"{metres.max():,.0f} m from their middle. Give each place its own name, name the "
            f"column that tells them apart with {option('station')}, or list one position for each "
            f"station in {option('locations')}."
        )
    return grouped.median()
