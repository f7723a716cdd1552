"""Earth Engine as a `Remote`: many dates of one tile in each request."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from odc.geo.geobox import GeoBox

from geosm.core.grid import Window, cropped, shape_of
from geosm.io.earthengine.failures import TooLargeError, explained
from geosm.io.earthengine.recipe import Mosaic, Recipe, crs_code
from geosm.io.earthengine.session import client, connect, turn
from geosm.io.remote.cache import Cache

# With seven float32 bands and their mask bytes, 41 MB of the 48 that a request may have.
DATES_IN_PACK = 32
_FEWEST_ROWS = 4
_AFFINE_NAMES = ("scaleX", "shearX", "translateX", "shearY", "scaleY", "translateY")


class Layer(NamedTuple):
    mosaic: Mosaic
    band: str
    recipe: Recipe
    pack: int


@dataclass(eq=False)
class EarthEnginePixels:
    """It carries the project to workers, which find their own credentials."""

    name: str
    grid: GeoBox
    tile: tuple[int, int]
    project: str | None
    cache: Cache
    most_dates: int = DATES_IN_PACK  # lowered by a refusal, so that the next tile is spared it
    longest_run = 1  # a pack of one tile fills a request

    def pack(self, band: Layer) -> int:
        return band.pack

    def key(self, band: Layer) -> str:
        return f"earthengine {band.mosaic} {band.band} {band.recipe}"

    def value_bytes(self, band: Layer) -> int:
        return np.dtype(band.recipe.dtype).itemsize

    def download(self, bands: Sequence[Layer], tile: Window) -> list[np.ndarray]:
        connect(self.project)
        dates: dict[Mosaic, list[Layer]] = defaultdict(list)
        for layer in bands:
            dates[layer.mosaic].append(layer)
        waiting = list(dates.values())
        pixels: dict[Layer, np.ndarray] = {}
        while waiting:
            asked = waiting[: self.most_dates]
            try:
                pixels |= self._in_strips(asked, tile)
                del waiting[: len(asked)]
            except TooLargeError:
                if len(asked) == 1:
                    raise
                self.most_dates = min(self.most_dates, len(asked) // 2)
        return [pixels[layer] for layer in bands]

    def _in_strips(self, dates: list[list[Layer]], window: Window) -> dict[Layer, np.ndarray]:
        """Only a single date that is too large is cut up."""
        rows, columns = window
        try:
            return self._request(dates, window)
        except TooLargeError:
            if len(dates) > 1 or shape_of(window)[0] <= _FEWEST_ROWS:
                raise
        middle = (rows.start + rows.stop) // 2
        upper = self._in_strips(dates, (slice(rows.start, middle), columns))
        lower = self._in_strips(dates, (slice(middle, rows.stop), columns))
        return {layer: np.vstack([upper[layer], lower[layer]]) for layer in upper}

    def _request(self, dates: list[list[Layer]], window: Window) -> dict[Layer, np.ndarray]:
        ee, grid = client(), cropped(self.grid, window)
        layers = [layer for date in dates for layer in date]
        names = {layer: f"layer{number}" for number, layer in enumerate(layers)}

        def image(date: list[Layer]) -> Any:
            made = date[0].recipe.image(date[0].mosaic, [layer.band for layer in date], grid)
            return made.rename([names[layer] for layer in date])

        def compute() -> np.ndarray:
            where = {
                "crsCode": crs_code(grid),
                "dimensions": {"width": grid.width, "height": grid.height},
                "affineTransform": dict(zip(_AFFINE_NAMES, grid.affine[:6], strict=True)),
            }
            stack = ee.Image.cat(*map(image, dates))
            return ee.data.computePixels(
                {"expression": stack, "grid": where, "fileFormat": "NUMPY_NDARRAY"}
            )

        with turn(self.cache.root / "locks"):
            records = explained(compute, self.project)
        return {layer: records[name] for layer, name in names.items()}
