"""Which features a table gets, and where each comes from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import numpy as np

from geosm.core import encodings
from geosm.core.errors import InputError
from geosm.core.options import names_in
from geosm.core.variables import OPTICAL_BANDS
from geosm.features.sources import Sources
from geosm.io.recipes import Ingredient
from geosm.optical.formulas import INDICES, bands_for, compute_indices, index_names
from geosm.optical.series import fill_series

# What describes a retrieval or a map, not the ground.
_NOT_BY_DEFAULT = re.compile(
    r"noise|dry|wet|(date_)?flags|observations|angle_slope|track_.*|footprint_distance|aspect"
    r"|filled_elevation|moisture.*|saturation_.*|outside|scl"
)
_ENCODINGS = ("gx", "gy", "gz", "month_sin", "month_cos")


def offered(sources: Sources, constants: Mapping[str, str | None]) -> dict[str, Ingredient]:
    """All that can be built. `constants` are the stations' own columns, with their units."""
    found = {name: sources.ingredient(name) for name in sources.homes}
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
    spellings = {code.lower(): band for band, code in OPTICAL_BANDS.items()}
    spellings |= {name.lower(): name for name in offers}
    names = [
        name if name in offers else spellings.get(name.lower(), name) for name in names_in(features)
    ]
    if missing := [name for name in names if name not in offers]:
        raise InputError(
            f"The inputs lack {', '.join(missing)}. They give {', '.join(offers)}. Add a cube "
            "that holds each missing feature, under that name."
        )
    return {name: offers[name] for name in names}


def variables_for(features: Mapping[str, Ingredient]) -> list[str]:
    """Those that must be read from the cubes."""
    indices = [name for name, one in features.items() if one.origin == "index"]
    read = [n for n, one in features.items() if one.origin in ("pass", "filled", "static")]
    return list(dict.fromkeys(read + (bands_for(indices) if indices else [])))


def filled_at(
    values: np.ndarray, times: np.ndarray, wanted: np.ndarray, method: str, max_gap: float | None
) -> np.ndarray:
    """Each time takes the value of its UTC day, so a scene of that day is used as it is."""
    return fill_series(values, times, wanted.astype("M8[D]"), method=method, max_gap=max_gap)


def indices_of(values: Mapping[str, np.ndarray], features: Mapping[str, Ingredient]) -> dict:
    """From bands that are already averaged and filled."""
    names = [name for name, one in features.items() if one.origin == "index"]
    return compute_indices(values, names) if names else {}
