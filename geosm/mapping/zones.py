"""Polygons to report on, each by itself: they may nest or overlap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError, OptionError
from geosm.core.grid import Window, cropped, overlap, relative, whole
from geosm.io.areas import Area, area_name, pixels_inside, projected, read_polygons, window_around

MOST_ZONES = 200_000
_NAME_FIELDS = ("name", "zone", "label", "id", "code")
_SMALL_CELLS = 50


@dataclass(frozen=True)
class Zones:
    names: list[str]
    rows: np.ndarray  # in the file, from 1
    shapes: np.ndarray
    grid: GeoBox

    @classmethod
    def of(cls, source: Area, grid: GeoBox, field: str | None = None) -> Zones:
        polygons = read_polygons(source, "zones")
        if len(polygons) > MOST_ZONES:
            raise InputError(
                f"{area_name(source, 'zones')} has over {MOST_ZONES:,} polygons, the limit."
            )
        shapes = projected(polygons, grid)
        if not shapely.intersects(shapes, grid.extent.geom).any():
            raise GridError(f"Every zone in {area_name(source, 'zones')} lies outside the maps.")
        attributes = polygons.drop(columns=polygons.geometry.name)
        columns = {str(column).lower(): attributes[column] for column in attributes}
        if field is not None and field.lower() not in columns:
            raise OptionError(
                f"{area_name(source, 'zones')} has no field {field}; it has {list(attributes)}."
            )
        likely = [name for name in _NAME_FIELDS if name in columns]
        likely += [name for name in columns if "name" in name]
        likely += [
            name
            for name, values in columns.items()
            if values.is_unique and values.dtype.kind != "f"
        ]
        chosen = field.lower() if field else next(iter(likely), None)
        labels = (
            columns[chosen].convert_dtypes().astype("string").fillna("")
            if chosen
            else [""] * len(shapes)
        )
        rows = polygons.index.to_numpy() + 1
        return cls(
            [label or str(row) for row, label in zip(rows, labels, strict=True)], rows, shapes, grid
        )

    @cached_property
    def _boxes(self) -> np.ndarray:
        return shapely.box(*shapely.bounds(self.shapes).T)

    def masks(self, window: Window) -> Iterator[tuple[int, Window, np.ndarray]]:
        """For each zone in the window: its number, the part that it reaches, and its cells."""
        here = shapely.box(*cropped(self.grid, window).boundingbox)
        for number in np.flatnonzero(shapely.intersects(self._boxes, here)):
            shape = self.shapes[number]
            around = window_around(shape, self.grid)
            if part := overlap(around, window):
                inside = self._small(shape, around, part)
                if inside is None:
                    inside = pixels_inside(shape, cropped(self.grid, part))
                yield int(number), relative(part, window), inside

    def _small(self, shape: shapely.Geometry, around: Window, part: Window) -> np.ndarray | None:
        """A field that holds no cell's centre gets the cells that it touches."""
        if shape.area > _SMALL_CELLS * abs(self.grid.affine.determinant):
            return None
        around = overlap(around, whole(self.grid)) or part
        inside = pixels_inside(shape, cropped(self.grid, around))
        if not inside.any():
            inside = pixels_inside(shape, cropped(self.grid, around), touched=True)
        return inside[relative(part, around)]
