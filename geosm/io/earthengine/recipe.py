"""What Earth Engine computes before it sends: masks, mosaics and averages."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from odc.geo.geobox import GeoBox

from geosm.core.grid import refined
from geosm.io.earthengine.session import client

# No mask comes back, so masked pixels get a number that the type holds exactly.
FILLS = {"float32": -32768, "uint16": 65535}
_CASTS = {"float32": "toFloat", "uint16": "toUint16"}


class Mosaic(NamedTuple):
    """Images that make one layer, the last on top, and the bands that they all have."""

    images: tuple[str, ...]
    bands: tuple[str, ...]


@dataclass(frozen=True)
class Recipe:
    """Its `repr` is part of the cache key: raise `version` when the expressions change."""

    dtype: str
    keep_above: tuple[tuple[str, float], ...]
    keep_equal: tuple[tuple[str, float], ...]
    nodata: float | None
    same_image: bool  # all bands of a pixel come from one image
    bilinear: bool
    samples: int
    decibels: tuple[str, ...]
    version: int = 1

    def image(self, mosaic: Mosaic, bands: Sequence[str], grid: GeoBox) -> Any:
        """Some of the mosaic's bands, in one type, with a number in every pixel of `grid`."""
        ee = client()
        images = ee.ImageCollection([ee.Image(name) for name in mosaic.images])
        image = images.map(partial(self._masked, mosaic.bands)).mosaic().select(list(bands))
        if self.bilinear:
            # A mosaic has no projection of its own. With a tile's, it interpolates across joins.
            tiles = ee.Image(mosaic.images[0]).select([bands[0]]).projection()
            image = image.reproject(tiles).resample("bilinear")
        if self.samples > 1:
            image = self._averaged(image, [band for band in bands if band in self.decibels], grid)
        return self._cast(image.unmask(FILLS[self.dtype], False))

    def _masked(self, bands: Sequence[str], image: Any) -> Any:
        kept = image.select(list(bands))
        if self.nodata is not None:
            kept = kept.updateMask(kept.neq(self.nodata))
        if self.same_image:
            kept = kept.updateMask(kept.mask().reduce(client().Reducer.min()))
        for band, limit in self.keep_above:
            kept = kept.updateMask(image.select([band]).gt(limit))
        for band, value in self.keep_equal:
            kept = kept.updateMask(image.select([band]).eq(value))
        kept = self._cast(kept)  # a mosaic refuses images whose types differ
        # Tiles may differ in spacing, as the Copernicus DEM's do on either side of 50°.
        return kept.resample("bilinear") if self.bilinear else kept

    def _averaged(self, image: Any, decibels: list[str], grid: GeoBox) -> Any:
        """After the mosaic, so that a cell on the join of two slices averages both."""
        if decibels:
            power = image.select(decibels).multiply(math.log(10) / 10).exp()
            image = image.addBands(power, overwrite=True)
        pixels = list(refined(grid, self.samples).affine[:6])
        image = image.setDefaultProjection(crs_code(grid), pixels).reduceResolution(
            client().Reducer.mean(),
            maxPixels=(self.samples + 2) ** 2,  # the service also counts pixels that only touch
        )
        if decibels:
            image = image.addBands(image.select(decibels).log10().multiply(10), overwrite=True)
        return image

    def _cast(self, image: Any) -> Any:
        return getattr(image, _CASTS[self.dtype])()


def crs_code(grid: GeoBox) -> str:
    return f"EPSG:{grid.crs.epsg}"
