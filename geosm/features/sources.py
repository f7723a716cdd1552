"""Cubes as the sources of features: which variables they offer, and how each reaches a date."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from geosm.core.errors import InputError, UnitsError
from geosm.core.periods import in_period
from geosm.core.variables import OPTICAL_BANDS, conform, same_units
from geosm.io.encoding import DECIBELS, unit_kind
from geosm.io.map_reading import open_maps
from geosm.io.recipes import Ingredient, Origin
from geosm.optical.formulas import INDICES
from geosm.sar.detection import change_detection

_BY_PASS = ("vv", "vh", "angle", "saturation", "swi")  # change with each rain, so are never filled
_SAME_PASS = np.timedelta64(20, "m")


@dataclass(frozen=True)
class Sources:
    """The `lead` cube sets the dates. `homes` gives each variable's cube."""

    cubes: list[xr.Dataset]
    homes: dict[str, xr.Dataset]
    lead: xr.Dataset | None

    @classmethod
    def of(cls, cubes: Any) -> Sources:
        if isinstance(cubes, Mapping) and not isinstance(cubes, xr.Dataset):
            cubes = [c.rename(n) if isinstance(c, xr.DataArray) else c for n, c in cubes.items()]
        listed = list(cubes) if isinstance(cubes, list | tuple) else [cubes]
        opened = [_cube(cube, f"Cube {n + 1}") for n, cube in enumerate(listed)]
        homes: dict[str, xr.Dataset] = {}
        for cube in opened:
            for name in map(str, cube):
                if name in homes and not _same_layer(homes[name][name], cube[name]):
                    raise InputError(
                        f"Two cubes hold {name}. Drop one with .drop_vars({name!r}), or rename it."
                    )
                homes.setdefault(name, cube)
        if not homes:
            raise InputError("The cubes hold no variable. Give Datasets as geosm's loaders return.")
        return cls(opened, homes, _lead(homes))

    def using(self, variables: Mapping[str, Ingredient]) -> Sources:
        """Only the cubes of these set the dates and the grid, unless there are none."""
        homes = {name: self.homes[name] for name in variables}
        by_pass = {name: homes[name] for name, one in variables.items() if one.origin == "pass"}
        lead = _lead(by_pass or homes)
        return Sources([*homes.values(), *self.cubes], homes, self.lead if lead is None else lead)

    def with_saturation(self, period: tuple[str, str] | None = None) -> Sources:
        """Adds change detection on the radar's own pixels, with references from `period`."""
        if "vv" not in self.homes or "saturation" in self.homes:
            raise InputError("saturation is computed from Sentinel-1: give vv, and no such maps.")
        s1, options = self.homes["vv"], dict[str, Any](resolution="native", keep_masked=True)
        if period and not (fitted := in_period(s1["time"].to_numpy(), period)).all():
            options["references"] = change_detection(s1.isel(time=fitted), **options)
        return Sources.of([*self.cubes, change_detection(s1, **options)[["saturation"]]])

    def ingredient(self, name: str, fills_optical: bool) -> Ingredient:
        """A series on other dates is filled; on the lead's own, only an optical one may be."""
        cube = self.homes[name]
        layer = cube[name]
        origin: Origin = "filled"
        if "time" not in layer.dims:
            origin = "static"
        elif name.lower() in _BY_PASS or layer.dtype.kind != "f":  # no class lies between two
            origin = "pass"
        elif self.lead is not None and np.array_equal(cube["time"], self.lead["time"]):
            origin = "filled" if fills_optical and name in (*OPTICAL_BANDS, *INDICES) else "pass"
        stated, made = cube.attrs | layer.attrs, None
        if name in ("saturation", "swi") and "parameters" in stated:
            made = {"method": stated.get("method")} | json.loads(stated["parameters"])
        return Ingredient(origin=origin, units=layer.attrs.get("units"), made=made)

    def grouped(self, names: Iterable[str]) -> list[xr.Dataset]:
        """These variables, in as few cubes as hold them."""
        groups: dict[int, list[str]] = {}
        for name in names:
            groups.setdefault(id(self.homes[name]), []).append(name)
        return [self.homes[group[0]][group] for group in groups.values()]


def _lead(homes: Mapping[str, xr.Dataset]) -> xr.Dataset | None:
    dated = [name for name, cube in homes.items() if "time" in cube[name].dims]
    dated.sort(key=lambda name: (name.lower() not in _BY_PASS, "x" not in homes[name][name].dims))
    return homes[dated[0]] if dated else None


def steps_at(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The step of the same pass for each wanted time, or -1."""
    middles = times[:-1] + (times[1:] - times[:-1]) // 2
    nearest = np.searchsorted(middles, wanted)
    return np.where(np.abs(times[nearest] - wanted) <= _SAME_PASS, nearest, -1)


def _cube(cube: Any, name: str) -> xr.Dataset:
    if isinstance(cube, str | PathLike):
        name, cube = str(cube), open_maps(cube)  # type: ignore[arg-type]
    if isinstance(cube, xr.DataArray) and "band" in cube.dims:
        cube = _by_band(cube)
    if isinstance(cube, xr.DataArray):
        if cube.name is None:
            raise InputError(f"{name} has no name. Give it its feature's with .rename('sand').")
        cube = cube.to_dataset()
    if not isinstance(cube, xr.Dataset):
        raise InputError(f"{name} must be an xarray Dataset, and is a {type(cube).__name__}.")
    if "time" in cube.coords and "time" not in cube.dims:
        is_pass = any(str(key).lower() in _BY_PASS for key in cube)
        cube = cube.expand_dims("time") if is_pass else cube.drop_vars("time")
    cube = conform(cube.squeeze([d for d in cube.dims if d == "band" and cube.sizes[d] == 1]), name)
    maps = [str(key) for key, layer in cube.items() if layer.dims[-2:] == ("y", "x")]
    flat = [str(key) for key, layer in cube.items() if layer.dims in ((), ("time",))]
    flat = [key for key in flat if cube[key].dtype.kind in "iuf" and key != cube.rio.grid_mapping]
    for key in maps:
        layer = cube[key]
        if set(layer.dims) - {"time", "y", "x"} or layer.dtype.kind not in "biuf":
            raise InputError(
                f"{key} must hold numbers as (time, y, x) or (y, x), not {layer.dims}."
            )
        units = layer.attrs.get("units")
        if key in ("vv", "vh") and units and unit_kind(str(units)) != DECIBELS:
            raise UnitsError(f"{key} must be in dB, and is in {units!r}. Use 10 * log10(power).")
    return cube[maps + flat].assign_coords(x=cube["x"], y=cube["y"])


def _by_band(stack: xr.DataArray) -> xr.Dataset | xr.DataArray:
    """rioxarray lists the names of several bands as their `long_name`."""
    if not isinstance(names := stack.attrs.get("long_name"), tuple) or len(names) != len(
        stack["band"]
    ):
        return stack
    return xr.Dataset(
        {name: stack.isel(band=at, drop=True) for at, name in enumerate(names) if name}
    )


def check_decibels(layer: xr.DataArray, values: np.ndarray) -> None:
    unlabelled = str(layer.name).lower() in ("vv", "vh") and "units" not in layer.attrs
    if unlabelled and (values > 0).any() and not (values < 0).any():
        raise UnitsError(
            f"{layer.name} must be in dB, and has no unit and no negative value. Use "
            "10 * log10(power), or if it is in dB, set attrs['units'] = 'dB'."
        )


def _same_layer(first: xr.DataArray, second: xr.DataArray) -> bool:
    """As a DEM's elevation and that of its terrain attributes."""
    units = (str(layer.attrs.get("units")) for layer in (first, second))
    return first.name == "elevation" and first.shape == second.shape and same_units(*units)
