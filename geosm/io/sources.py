"""What every stored raster offers: bands that describe themselves, and windows of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.errors import RasterioError

from geosm.core.errors import InputError, unreadable
from geosm.core.grid import Window, shape_of
from geosm.io.naming import squeezed
from geosm.io.paths import archive_of

# Fills a (band, y, x) array with the numbers stored in these bands and this window.
Fill = Callable[[Sequence[Any], Window, np.ndarray], None]


class Source(Protocol):
    """Bands on one grid."""

    @property
    def name(self) -> str: ...

    @property
    def grid(self) -> GeoBox: ...

    @property
    def tile(self) -> tuple[int, int]: ...

    def pack(self, band: Any) -> Hashable:
        """Bands of one pack are compressed together, so they are best read together."""

    def opened(self) -> AbstractContextManager[Fill]: ...

    def identity(self) -> Hashable:
        """Changes whenever the pixels may have."""


@dataclass(frozen=True)
class Band:
    """One stored layer, with its metadata. Tag names are lower case without punctuation."""

    source: Source
    key: Any
    name: str
    dtype: np.dtype
    tags: Mapping[str, str]
    scale: float | None = None
    offset: float = 0.0
    nodata: tuple[float, ...] = ()
    time: datetime | None = None


class OneOpenSource(ExitStack):
    """Reads from any source, keeping only the latest open so that its buffers are reused."""

    _source: Source | None = None

    def read(
        self, source: Source, bands: Sequence[Any], window: Window, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Without `out`, float32 values that the next read of the same source overwrites."""
        with reading(source.name):
            if source is not self._source:
                self.close()
                self._source, self._fill = source, self.enter_context(source.opened())
                self._buffer = np.empty(0, np.float32)
            if out is None:
                shape = (len(bands), *shape_of(window))
                if self._buffer.size < math.prod(shape):
                    self._buffer = np.empty(math.prod(shape), np.float32)
                out = self._buffer[: math.prod(shape)].reshape(shape)
            self._fill(bands, window, out)
        return out


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (RasterioError, OSError, RuntimeError, ValueError) as error:
        if not Path(name).is_absolute():  # the user's own array, whose errors are not a file's
            raise
        # GDAL's own errors cannot be pickled, and would turn this one into a bare Exception.
        cause, error.__cause__, error.__context__ = str(error.__cause__ or error), None, None
        if not (archive_of(Path(name)) or Path(name)).exists():
            raise InputError(
                f"{name} is not found. On a cluster, every worker must see the input files "
                "under the same paths."
            ) from error
        raise unreadable(name, cause) from error


def squeezed_tags(tags: Mapping[Any, Any]) -> dict[str, str]:
    return {squeezed(name): str(value) for name, value in tags.items()}


def as_number(value: object) -> float | None:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
