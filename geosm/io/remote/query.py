"""What is asked of a remote service."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import shapely
from odc.geo.geobox import GeoBox

from geosm.core.grid import degrees_text
from geosm.io.remote.cache import Cache


@dataclass(frozen=True)
class Query:
    """`outline` is in degrees, and the times are UTC and count as inside."""

    cache: Cache
    outline: shapely.Geometry | None = None
    start: datetime | None = None
    end: datetime | None = None
    max_cloud: float | None = None
    # The cells that the user wants, for a service that can average before it sends.
    metres: float | None = None
    like: GeoBox | None = None
    project: str | None = None

    def __str__(self) -> str:
        parts = [] if self.outline is None else [f"at {degrees_text(*self.outline.bounds)}"]
        parts += [f"from {self.start:%Y-%m-%d}"] if self.start else []
        parts += [f"until {self.end:%Y-%m-%d}"] if self.end else []
        parts += [] if self.max_cloud is None else [f"with at most {self.max_cloud:g} % cloud"]
        return " ".join(parts)
