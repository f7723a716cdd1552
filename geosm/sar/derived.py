"""What follows from saturation maps: seasons, volumetric moisture and the soil water index."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geosm.core.errors import InputError, OptionError, RecordError, UnitsError
from geosm.core.grid import Window, grid_of, whole
from geosm.core.periods import calendar_months, months_from, span_of
from geosm.core.variables import conform, describe
from geosm.io.layers import Raster, StaticMap, open_static
from geosm.sar import kernels

Maps = xr.Dataset | xr.DataArray


def seasonal_statistics(maps: Maps, seasons: Mapping[str, str | Iterable[int]]) -> xr.Dataset:
    """Mean and standard deviation of saturation over each season's months, as {"wet": "5-8"}."""
    saturation = _saturation(maps)
    times, statistics = saturation["time"].to_numpy(), {}
    if not isinstance(seasons, Mapping):
        raise OptionError(
            f"seasons must name its months, as {{'wet': '5-8'}}, and was {seasons!r}."
        )
    for season, months in seasons.items():
        if not re.fullmatch(r"\w+", season):
            raise OptionError(f"A season's name holds letters, digits and _, and was {season!r}.")
        chosen = months_from(months)
        dates = np.flatnonzero(np.isin(calendar_months(times), chosen))
        if not dates.size:
            raise RecordError(f"No map of {span_of(times)} lies in the months of {season}.")
        both = _along_time("mean_and_deviation", saturation, 2, dates)
        for index, (suffix, words) in enumerate((("mean", "Mean"), ("std", "Standard deviation"))):
            attrs = {"units": "%", "long_name": f"{words} of saturation in months {chosen}"}
            statistics[f"saturation_{season}_{suffix}"] = (("y", "x"), both[index], attrs)
    return xr.Dataset(statistics, saturation.isel(time=0, drop=True).coords, _origin(maps))


def soil_water_index(maps: Maps, days: float = 10) -> xr.DataArray:
    """The mean of saturation so far, weighted by exp(−age / days): a proxy for deeper soil."""
    if not days > 0:
        raise OptionError(f"The soil water index needs a positive number of days, not {days}.")
    saturation = _saturation(maps)
    elapsed = (saturation["time"] - saturation["time"][0]).to_numpy() / np.timedelta64(1, "D")
    index = _along_time("exponential_filter", saturation, len(elapsed), elapsed, float(days))
    attrs = describe("swi") | {"days": days} | _origin(maps)
    return xr.DataArray(index, saturation.coords, saturation.dims, "swi", attrs)


def volumetric_moisture(
    maps: Maps, residual: float | Raster, saturated: float | Raster
) -> xr.DataArray:
    """residual + (saturated − residual) × saturation / 100, in m³/m³."""
    if residual is None or saturated is None:
        raise OptionError("Volumetric moisture needs both residual and saturated water content.")
    saturation = _saturation(maps)
    grid = grid_of(saturation)
    given = {"residual": residual, "saturated": saturated}
    ends = [
        float(end) if isinstance(end, Real) else open_static(end, grid, name)
        for name, end in given.items()
    ]
    _check_contents(*(end if isinstance(end, float) else np.nan for end in ends))
    values: Any = saturation.data
    if isinstance(values, da.Array):
        values = values.map_blocks(_block_moisture, ends, meta=np.empty((0, 0, 0), np.float32))
    else:
        values = _moisture(values, ends, whole(grid))
    attrs = describe("moisture") | _origin(maps)
    attrs |= {name: end if isinstance(end, Real) else "raster" for name, end in given.items()}
    return xr.DataArray(values, saturation.coords, saturation.dims, "moisture", attrs)


def _block_moisture(block: np.ndarray, ends: list, block_info: Any = None) -> np.ndarray:
    rows, columns = block_info[0]["array-location"][1:]
    return _moisture(block, ends, (slice(*rows), slice(*columns)))


def _moisture(saturation: np.ndarray, ends: list[float | StaticMap], window: Window) -> np.ndarray:
    low, high = (np.float32(end) if isinstance(end, float) else end.read(window) for end in ends)
    _check_contents(low, high)
    moisture = np.multiply(saturation, (high - low) / np.float32(100), dtype=np.float32)
    return np.add(moisture, low, out=moisture)


def _check_contents(residual: Any, saturated: Any) -> None:
    if np.any((residual < 0) | (residual > saturated) | (residual > 1) | (saturated > 1)):
        raise UnitsError(
            "Water contents must be in m³/m³, with 0 ≤ residual ≤ saturated ≤ 1. "
            "Divide per cent by 100, and check which is which."
        )


def _origin(maps: Maps) -> dict[str, str]:
    """The method carries over, so that a rerun of it also replaces what followed from it."""
    return {"method": maps.attrs["method"]} if "method" in maps.attrs else {}


def _saturation(maps: Maps) -> xr.DataArray:
    saturation = maps.get("saturation") if isinstance(maps, xr.Dataset) else maps
    if saturation is None or "time" not in saturation.dims:
        raise InputError("Expected a series of saturation maps, as from change_detection.")
    return conform(saturation, "saturation")


def _along_time(kernel: str, saturation: xr.DataArray, layers: int, *arguments: object) -> Any:
    """Apply a kernel of (dates, cells) that fills `layers` rows, block by block.

    It goes by name, because a pickled kernel would be compiled anew on every worker.
    """
    if not isinstance(saturation.data, da.Array):
        return _on_block(saturation.data, kernel, layers, arguments)
    series = saturation.data
    if len(series.chunks[0]) > 1:
        series = series.rechunk({0: -1, 1: "auto"})
    chunks, meta = ((layers,), *series.chunks[1:]), np.empty((0, 0, 0), np.float32)
    return series.map_blocks(_on_block, kernel, layers, arguments, chunks=chunks, meta=meta)


def _on_block(block: np.ndarray, kernel: str, layers: int, arguments: tuple) -> np.ndarray:
    out = np.empty((layers, *block.shape[1:]), np.float32)
    series = np.ascontiguousarray(block, np.float32).reshape(len(block), -1)
    getattr(kernels, kernel)(series, *arguments, out.reshape(layers, -1))
    return out
