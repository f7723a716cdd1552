"""Shots in tables, vector files and data frames, under the names that the usual tools give them."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import shapely

from geosm.core.errors import InputError, OptionError, unreadable
from geosm.io.gedi.region import DEGREES
from geosm.io.gedi.shots import EPOCH, FIELDS, NotFootprints, Sieve
from geosm.io.tables import Table, read_table
from geosm.io.tables.names import key, split_unit

VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".fgb")
_LONGITUDES = ("lon_lowestmode", "lon_lowest", "longitude", "lon", "long", "lng")
_LATITUDES = ("lat_lowestmode", "lat_lowest", "latitude", "lat")
# Shapefiles cut names to ten letters, and R's sf shortens them to seven.
_SHORTENED = {
    "quality_flag": ("quality_fl", "l2a_qualit", "qlty_fl", "quality"),
    "degrade_flag": ("degrade_fl", "dgrd_fl", "degrade"),
    "sensitivity": ("sensitivit", "snstvty"),
    "delta_time": ("delt_tm",),
}
_DATES = ("time", "absolute_time", "datetime", "date", "timestamp", "acquisition_date")
_TRUTHS = {"true": 1.0, "false": 0.0}
_METRES_IN = {"cm": 0.01, "ft": 0.3048}


class Points:
    """Rows of shots, whose columns are found whatever their case, punctuation or unit."""

    def __init__(self, source: Path | pd.DataFrame, name: str) -> None:
        self.name = name
        self._table: Table | None = None
        if not isinstance(source, Path):
            self._frame = source.reset_index(drop=any(n in source for n in source.index.names))
        elif source.suffix.lower() in VECTOR_SUFFIXES:
            self._frame = _read_vectors(source, name)
        else:
            self._table = read_table(source)
            self._frame = self._table.cells
        columns = list(self._frame.columns)[::-1]
        self._columns = {key(split_unit(str(column))[0]): column for column in columns}
        self._columns |= {key(str(column)): column for column in columns}

    def height_column(self, percentile: int, band: str | int | None) -> str:
        # Where a profile's columns count from one, each is named one too high.
        number = percentile + bool(self._find("rh101") and not self._find("rh0"))
        names = [str(band)] if band else [f"rh{number}", f"rh_p{percentile}", f"rh{percentile}_m"]
        if found := self._find(*names):
            return found
        profile = None if band or self._frame.empty else self._find("rh")
        if profile and np.shape(self._frame[profile].iloc[0]) == (101,):
            return profile
        other_heights = any(self._find(f"rh{n}", f"rh_p{n}") for n in (95, 98, 99, 100))
        raise (InputError if other_heights else NotFootprints)(
            f"{self.name} has no column {names[0]!r}; it has {self._listed()}. Choose another "
            "percentile (--percentile), or name the column of heights with band (--band)."
        )

    def sift(self, sieve: Sieve, percentile: int, band: str | int | None, crs: object) -> None:
        heights = self.height_column(percentile, band)
        sieve.add(self.name, *self._positions(crs), partial(self._field, heights, percentile))

    def _field(self, heights: str, percentile: int, field: str, rows: slice) -> np.ndarray | None:
        if field == "height":
            if np.ndim(self._frame[heights].iloc[0]):
                return np.array([rh[percentile] for rh in self._frame[heights].iloc[rows]])
            return self._numbers(heights)[rows] * _METRES_IN.get(str(split_unit(heights)[1]), 1)
        column = self._find(*FIELDS[field], *_SHORTENED[field])
        if column and self._frame[column].dtype.kind != "M":
            return self._numbers(column)[rows]
        if field == "delta_time" and (column := column or self._find(*_DATES)):
            return (self._times(column)[rows] - EPOCH) / np.timedelta64(1, "s")
        return None

    def _positions(self, crs: object) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = self._find(*_LONGITUDES), self._find(*_LATITUDES)
        if lon and lat:
            return self._numbers(lon), self._numbers(lat)
        x, y = self._find("x", "easting"), self._find("y", "northing")
        if shapes := getattr(self._frame, "active_geometry_name", None):
            at, crs = self._centres(shapes), crs or self._frame.crs
        elif shapes := self._find(".geo", "geometry", "geom", "wkt"):
            at = self._centres(shapes)
        elif x and y:
            at = self._numbers(x), self._numbers(y)
        else:
            raise InputError(
                f"{self.name} has no longitude and latitude; it has {self._listed()}. Name those "
                "columns lon_lowestmode and lat_lowestmode, or export the shots with geometry."
            )
        try:
            return pyproj.Transformer.from_crs(crs or DEGREES, DEGREES, always_xy=True).transform(
                *at
            )
        except pyproj.exceptions.ProjError as error:
            raise OptionError(f"crs {crs!r} is not known. Write it as EPSG:32631.") from error

    def _centres(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        shapes = self._frame[column].to_numpy(object, na_value=None)
        if isinstance(first := next(filter(None, shapes), None), str):
            parse = shapely.from_geojson if first.lstrip().startswith("{") else shapely.from_wkt
            shapes = parse(shapes, on_invalid="ignore")
        west, south, east, north = shapely.bounds(shapes).T
        return (west + east) / 2, (south + north) / 2

    def _numbers(self, column: str) -> np.ndarray:
        if self._table is not None:
            return self._table.numbers(column, codes=False, meanings=_TRUTHS)
        try:
            return pd.to_numeric(self._frame[column]).to_numpy(np.float64, na_value=np.nan)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.name}: {column!r} must hold numbers ({error}).") from error

    def _times(self, column: str) -> np.ndarray:
        if self._table is not None:
            return self._table.times(column)
        try:
            times = pd.to_datetime(self._frame[column], utc=True, format="ISO8601")
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.name}: {column!r} must hold dates like 2020-06-15.") from error
        return times.dt.tz_convert(None).to_numpy()

    def _find(self, *names: str) -> str | None:
        return next(
            (self._columns[key(name)] for name in names if key(name) in self._columns), None
        )

    def _listed(self) -> str:
        names = list(map(str, self._frame.columns))
        return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")


def _read_vectors(path: Path, name: str) -> pd.DataFrame:
    import geopandas

    try:
        layers = geopandas.list_layers(path)
        points = layers["name"][layers["geometry_type"].str.contains("Point", na=False)]
        return geopandas.read_file(path, layer=next(iter(points), None))
    except (RuntimeError, ValueError) as error:
        raise unreadable(name, error) from error
