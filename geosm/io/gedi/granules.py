"""GEDI L2A granules, whole or subset."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from geosm.core.errors import InputError, unreadable, warn
from geosm.core.extras import import_extra
from geosm.io.gedi.shots import FIELDS, NotFootprints, Sieve

GRANULE_SUFFIXES = (".h5", ".hdf5", ".he5")
_NEEDED = ("lon_lowestmode", "lat_lowestmode", "rh")
_OTHER_PRODUCTS = {"rxwaveform": "L1B", "pai": "L2B", "cover": "L2B", "agbd": "L4A", "wsci": "L4C"}


def sift_granule(path: Path, name: str, sieve: Sieve, percentile: int) -> None:
    h5py = import_extra("h5py", "field", "Reading GEDI granules")
    try:
        with h5py.File(path, "r") as granule:
            for beam in _beams(granule, name):
                lon, lat = beam["lon_lowestmode"][:], beam["lat_lowestmode"][:]
                sieve.add(name, lon, lat, partial(_field, beam, percentile))
    except (OSError, KeyError, RuntimeError) as error:
        raise unreadable(name, error) from error


def _beams(granule: Any, name: str) -> list[Any]:
    """A subset may lack some beams, or keep their groups empty."""
    groups = [granule[key] for key in granule if re.fullmatch(r"BEAM[01]{4}", key)]
    beams = [group for group in groups if any(key in group for key in _NEEDED)]
    product = _product(granule, groups)
    if product not in (None, "L2A") or not (product or beams):
        raise NotFootprints(
            f"{name} is {f'GEDI {product}' if product else 'not a GEDI L2A granule'}. Canopy "
            "heights are read from L2A: download the GEDI02_A files."
        )
    for beam in beams:
        if missing := [key for key in _NEEDED if key not in beam]:
            raise InputError(
                f"{name} lacks {', '.join(missing)} in {beam.name}. Subset it again with "
                f"{', '.join((*_NEEDED, *FIELDS))}."
            )
        if beam["rh"].size and beam["rh"].shape != (len(beam["lat_lowestmode"]), 101):
            raise InputError(
                f"{name} has rh of shape {beam['rh'].shape} in {beam.name}, and 101 percentiles "
                "for each shot were expected. Download it again."
            )
    if any(not set(FIELDS["quality_flag"]) & set(beam) for beam in beams):
        warn(f"{name} has no quality_flag, so clouds may pass for canopy. Subset it with the flag.")
    return beams


def _product(granule: Any, groups: list[Any]) -> str | None:
    if stated := re.search(r"GEDI_(L\d[A-Z])", str(granule.attrs.get("short_name"))):
        return stated[1]
    return next((level for key, level in _OTHER_PRODUCTS.items() for g in groups if key in g), None)


def _field(beam: Any, percentile: int, field: str, rows: slice) -> np.ndarray | None:
    if field == "height":
        return beam["rh"][rows, percentile]
    return next((beam[key][rows] for key in FIELDS[field] if key in beam), None)
