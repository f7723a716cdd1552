"""The table of spectral indices, and their computation on plain arrays."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from geosm.core.errors import InputError, OptionError, UnitsError
from geosm.core.variables import OPTICAL_BANDS
from geosm.optical import kernels
from geosm.optical.threads import run_jobs

Names = str | Iterable[str] | None

_STRIP_PIXELS = 1 << 21
_HUGE_PAGE = 2 << 20


@dataclass(frozen=True)
class Index:
    """(first − second) / (first + second + soil) × (1 + soil) − halved / 2, or first / second."""

    long_name: str
    first: str
    second: str
    soil: float = 0
    halved: str | None = None
    ratio: bool = False
    default: bool = True

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.first, self.second, self.halved)))

    @property
    def formula(self) -> str:
        a, b = self.first, self.second
        if self.ratio:
            return f"{a} / {b}"
        if not self.soil:
            return f"({a} - {b}) / ({a} + {b})"
        adjusted = f"{1 + self.soil} * ({a} - {b}) / ({a} + {b} + {self.soil})"
        return f"{adjusted} - {self.halved} / 2" if self.halved else adjusted

    @property
    def terms(self) -> tuple[float, ...]:
        """For the kernel. The limits are those that only negative reflectance can pass."""
        limits = (0, math.inf) if self.ratio else (-math.inf, math.inf) if self.soil else (-1, 1)
        weight = 0.5 if self.halved else 0
        return (not self.ratio, self.soil, 1 + self.soil, weight, *limits)


INDICES = {
    "ndvi": Index("Normalised difference vegetation index", "nir", "red"),
    "gndvi": Index("Green normalised difference vegetation index", "nir", "green"),
    "mndwi": Index("Modified normalised difference water index", "green", "swir1"),
    "nbri": Index("Normalised burn ratio index, with SWIR1", "nir", "swir1"),
    "rvi": Index("Ratio vegetation index, red over near infrared", "red", "nir", ratio=True),
    "satvi": Index("Soil-adjusted total vegetation index", "swir1", "red", 0.5, halved="swir2"),
    "savi": Index("Soil-adjusted vegetation index", "nir", "red", 0.5),
    "ndmi": Index("Normalised difference moisture index", "nir", "swir1", default=False),
    "nbr": Index("Normalised burn ratio", "nir", "swir2", default=False),
    "ndwi": Index("Normalised difference water index (McFeeters)", "green", "nir", default=False),
}


def index_names(indices: Names = None) -> list[str]:
    """Keys of `INDICES`, from a list or text such as "NDVI, savi" or "all"."""
    if indices is None:
        return [name for name, index in INDICES.items() if index.default]
    listed = (
        indices if isinstance(indices, Iterable) and not isinstance(indices, str) else [indices]
    )
    words = re.findall(r"[^\s,;+]+", " ".join(map(str, listed)).lower())
    unknown = [word for word in words if word not in (*INDICES, "all")]
    if unknown or not words:
        raise OptionError(
            f"indices (--indices) names {', '.join(unknown) or 'nothing'}, which is no known "
            f"index. Choose from {', '.join(INDICES)}, or all."
        )
    return list(INDICES if "all" in words else dict.fromkeys(words))


def bands_for(indices: Names = None) -> list[str]:
    """The bands that these indices need, by wavelength."""
    needed = {band for name in index_names(indices) for band in INDICES[name].bands}
    return [band for band in OPTICAL_BANDS if band in needed]


def index_help() -> str:
    """One line for each index."""
    return "\n".join(
        f"{name}{' (default)' * index.default}: {index.long_name}, {index.formula}"
        for name, index in INDICES.items()
    )


def check_bands(bands: Mapping[Any, Any], names: Iterable[str]) -> None:
    """Refuse what can be refused without reading a pixel."""
    for name in names:
        for band in INDICES[name].bands:
            if band not in bands:
                raise InputError(
                    f"{name} needs the band {band} ({OPTICAL_BANDS[band]}), and the data hold "
                    f"{', '.join(map(str, bands)) or 'none'}. Load that band or rename it to "
                    f"{band}, or leave {name} out of indices (--indices)."
                )
            if bands[band].dtype.kind not in "iuf":
                raise InputError(f"{band} must hold numbers, and holds {bands[band].dtype}.")
            if INDICES[name].soil and bands[band].dtype.kind != "f":
                raise _not_reflectance(name, f"{band} holds integers")


def _not_reflectance(name: str, finding: str) -> UnitsError:
    return UnitsError(
        f"{name} adds a constant to the bands, so it needs reflectance from 0 to 1, and {finding}. "
        "Load the scenes with open_sentinel2, or mask nodata, remove any offset and divide digital "
        f"numbers by 10,000; or leave {name} out of indices (--indices)."
    )


def compute_indices(
    bands: Mapping[Any, Any], indices: Names = None, *, workers: int | None = 1
) -> dict[str, np.ndarray]:
    """Indices as float32 arrays, from a data frame or a mapping of band names to arrays.

    `workers` is a number of threads, or None for all.
    """
    names = index_names(indices)
    used = bands_for(names)
    given: dict = {band: _unmasked(bands[band]) if band in used else None for band in bands}
    check_bands(given, names)
    arrays = np.broadcast_arrays(*(given[band] for band in used))
    results = [_aligned_empty(arrays[0].shape) for _ in names]
    chosen = [INDICES[name] for name in names]
    terms = np.array([index.terms for index in chosen], np.float32)
    choices = np.array([[used.index(index.bands[at]) for at in (0, 1, -1)] for index in chosen])

    def fill(strip: tuple) -> None:
        inputs = _padded([_flat(array[strip]) for array in arrays], len(OPTICAL_BANDS))
        outs = _padded([result[strip].reshape(-1) for result in results], len(INDICES))
        if (row := kernels.quotients(inputs, choices, terms, outs)) >= 0:
            raise _not_reflectance(names[row], f"its bands hold values over {kernels.BRIGHTEST}")

    run_jobs([partial(fill, strip) for strip in _strips(arrays[0].shape)], workers)
    return dict(zip(names, results, strict=True))


def _unmasked(band: Any) -> np.ndarray:
    return np.where(band.mask, np.nan, band.data) if np.ma.isMaskedArray(band) else np.asarray(band)


def _aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """On a huge page's edge if large, since the small pages at its ends are slow to fault in."""
    size = math.prod(shape)
    if size < _STRIP_PIXELS // 2:
        return np.empty(shape, np.float32)
    memory = np.empty(size + _HUGE_PAGE // 4, np.float32)
    return memory[-memory.ctypes.data % _HUGE_PAGE // 4 :][:size].reshape(shape)


def _padded(arrays: list[np.ndarray], length: int) -> tuple[np.ndarray, ...]:
    """A kernel is compiled anew for each length of tuple."""
    return (*arrays, *arrays[:1] * (length - len(arrays)))


def _flat(strip: np.ndarray) -> np.ndarray:
    flat = np.ascontiguousarray(strip, np.float32).reshape(-1)
    flat.setflags(write=False)  # or the kernel is compiled for each mix of writable and not
    return flat


def _strips(shape: tuple[int, ...]) -> Iterator[tuple]:
    """Indexers that cut an array into contiguous parts of at most `_STRIP_PIXELS`."""
    if math.prod(shape) <= _STRIP_PIXELS:
        yield (...,)
    elif step := _STRIP_PIXELS // math.prod(shape[1:]):
        yield from ((slice(at, at + step),) for at in range(0, shape[0], step))
    else:
        yield from ((at, *strip) for at in range(shape[0]) for strip in _strips(shape[1:]))
