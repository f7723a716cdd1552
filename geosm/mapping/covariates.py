"""The jobs behind `geosm indices`, `terrain` and `canopy`: sources in, a folder of maps out."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import xarray as xr

from geosm.core.errors import OptionError, warn
from geosm.core.options import take
from geosm.core.periods import span_of
from geosm.io.canopy import open_canopy
from geosm.io.heights import open_dem
from geosm.io.map_writing import write_maps
from geosm.io.overview import grid_line
from geosm.io.sentinel2 import MissingBand, open_sentinel2
from geosm.mapping.wording import files_not_read, files_written
from geosm.optical.formulas import bands_for, index_names
from geosm.optical.gaps import fill_gaps
from geosm.optical.indices import spectral_indices
from geosm.terrain.attributes import terrain_attributes


def map_indices(
    source: Any, folder: Path, indices: str | None, fill: Any = None, **options: Any
) -> str:
    """`fill` is the `dates` of `fill_gaps`, or "scenes" for the scenes' own."""
    filling = {name: options.pop(name) for name in ("method", "max_gap") if name in options}
    if filling and fill is None:
        raise OptionError(
            "--method and --max-gap say how to fill gaps: add --fill daily or scenes."
        )
    writing = take(options, write_maps)
    try:
        s2 = open_sentinel2(source, variables=bands_for(indices), **options)
    except MissingBand as lack:
        possible = [name for name in index_names() if set(bands_for(name)) <= set(lack.there)]
        if indices or not possible:
            raise
        indices = ", ".join(possible)
        warn(f"The scenes have only {', '.join(lack.there)}, so the indices are {indices}.")
        s2 = open_sentinel2(source, variables=bands_for(indices), **options)
    maps = spectral_indices(s2, indices)
    if fill is not None:
        maps = fill_gaps(maps, None if str(fill).lower() == "scenes" else fill, **filling)
    count, scenes = maps.sizes["time"], s2.sizes["time"]
    what = f"{count} date{'s' * (count > 1)}, {span_of(maps['time'].to_numpy())}"
    what += f", filled from {scenes}" if fill is not None else ""
    return _written(f"{what}; masked: {s2.attrs['masked']}.", s2, maps, folder, writing)


def map_terrain(source: Any, folder: Path, hydrology: bool, **options: Any) -> str:
    writing = take(options, write_maps)
    dem = open_dem(source, **options)
    maps = terrain_attributes(dem, hydrology=hydrology)
    return _written(f"Elevation from {_files(dem)}.", dem, maps, folder, writing)


def map_canopy(source: Any, folder: Path, **options: Any) -> str:
    writing = take(options, write_maps)
    canopy = open_canopy(source, **options)
    what = f"Canopy height from {_files(canopy)}."
    if "footprints" in canopy.attrs:
        dropped = json.loads(canopy.attrs["dropped"])
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        what += f" {canopy.attrs['footprints']:,} footprints kept; dropped: {reasons or 'none'}."
    return _written(what, canopy, canopy, folder, writing)


def _files(cube: xr.Dataset) -> str:
    count = cube.attrs["files"]
    return f"{count} file{'s' * (count != 1)} ({cube.attrs['products']})"


def _written(what: str, read: xr.Dataset, maps: xr.Dataset, folder: Path, writing: dict) -> str:
    files = write_maps(maps, folder, **writing)
    not_read = files_not_read(read.attrs["skipped"].splitlines(), "such")
    root = Path(folder).expanduser().absolute()
    return "\n".join([what, f"{grid_line(maps)}.", *not_read, files_written(root, files)])
