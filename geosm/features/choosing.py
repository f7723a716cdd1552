"""Which features a table gets, and where each comes from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from geosm.core import encodings
from geosm.core.options import names_in
from geosm.features.sources import Sources, steps_at
from geosm.features.spelling import spelt_as
from geosm.io.recipes import Ingredient
from geosm.optical.formulas import INDICES, bands_for, compute_indices, index_names
from geosm.optical.series import MAX_GAP, fill_series

# What describes a retrieval or a map, not the ground.
_NOT_BY_DEFAULT = re.compile(
    r"noise|dry|wet|(date_)?flags|observations|angle_slope|track_.*|footprint_distance|aspect"
    r"|filled_elevation|moisture.*|saturation_.*|outside|scl"
)
_ENCODINGS = ("gx", "gy", "gz", "month_sin", "month_cos")


class Gaps(NamedTuple):
    method: str = "pchip"
    max_gap: float | None = MAX_GAP


def offered(
    sources: Sources, constants: Mapping[str, str | None], fills_optical: bool = True
) -> dict[str, Ingredient]:
    """All that can be built. `constants` are the stations' own columns, with their units."""
    found = {name: sources.ingredient(name, fills_optical) for name in sources.homes}
    for name, index in INDICES.items():
        if set(index.bands) <= set(sources.homes):
            found.setdefault(name, Ingredient(origin="index", units="1"))
    for name, units in constants.items():
        found.setdefault(name, Ingredient(origin="station", units=units))
    for name in encodings.POSITION:
        found.setdefault(name, Ingredient(origin="position", units="1"))
    for name in encodings.CALENDAR:
        found.setdefault(name, Ingredient(origin="calendar", units="1"))
    return found


def chosen(
    offers: dict[str, Ingredient], features: str | Iterable[str] | None
) -> dict[str, Ingredient]:
    """By default the cubes' measurements, the paper's indices, position and month."""
    if features is None:
        names = [
            name
            for name, offer in offers.items()
            if not _NOT_BY_DEFAULT.fullmatch(name)
            and offer.origin not in ("station", "position", "calendar")
            and (offer.origin != "index" or name in index_names())
        ]
        return {name: offers[name] for name in (*names, *_ENCODINGS)}
    cure = "Add a cube that holds each under that name (--layer NAME=FILE)."
    return {name: offers[name] for name in spelt_as(offers, names_in(features), cure)}


def variables_for(features: Mapping[str, Ingredient]) -> list[str]:
    """Those that must be read from the cubes."""
    indices = [name for name, one in features.items() if one.origin == "index"]
    read = [n for n, one in features.items() if one.origin in ("pass", "filled", "static")]
    return list(dict.fromkeys(read + (bands_for(indices) if indices else [])))


def at_dates(
    values: np.ndarray, cube: xr.Dataset, ingredient: Ingredient, wanted: np.ndarray, gaps: Gaps
) -> np.ndarray:
    """Values along a cube's times, at others. Filling is by UTC day, so a day's scene is kept."""
    if ingredient.origin == "static":
        return values
    times = cube["time"].to_numpy()
    if ingredient.origin == "filled":
        return fill_series(values, times, wanted.astype("M8[D]"), **gaps._asdict())
    steps = steps_at(times, wanted)
    return np.where(steps < 0, np.float32("nan"), values[steps].T).T


def indices_of(values: Mapping[str, np.ndarray], features: Mapping[str, Ingredient]) -> dict:
    """From bands that are already averaged and filled."""
    names = [name for name, one in features.items() if one.origin == "index"]
    return compute_indices(values, names) if names else {}
