"""What geosm understood of a source, in words."""

from __future__ import annotations

import numpy as np
import xarray as xr

from geosm.core.grid import bounds_in_degrees, grid_of, pixel_metres
from geosm.core.periods import calendar_months, span_of
from geosm.core.tracks import track_name

_LISTED_FILES = 5


def overview(cube: xr.Dataset) -> str:
    skipped = cube.attrs["skipped"].splitlines()
    if len(skipped) > _LISTED_FILES:
        skipped[_LISTED_FILES:] = [f"and {len(skipped) - _LISTED_FILES} more"]
    sections = {
        "Source": [cube.attrs["source"]],
        "Files": [f"{cube.attrs['files']} ({cube.attrs['products']})"],
    }
    if "time" in cube.dims:
        times = cube["time"].to_numpy()
        months = len(set(calendar_months(times)))
        sections["Dates"] = [f"{len(times)}, {span_of(times)}, in {months} calendar months"]
    if "track" in cube.coords:
        tracks = cube["track"].to_numpy()
        sections["Tracks"] = [_track_line(one, times[tracks == one]) for one in np.unique(tracks)]
    sections |= {
        "Bands": [_band_line(array) for array in cube.values()],
        "Masked": [cube.attrs["masked"]] if "masked" in cube.attrs else [],
        "Grid": [grid_line(cube), bounds_in_degrees(grid_of(cube))],
        "Not read": skipped,
    }
    return "\n".join(
        f"{'' if index else title:<10}{line}"
        for title, lines in sections.items()
        for index, line in enumerate(lines)
    )


def grid_line(cube: xr.Dataset) -> str:
    grid = grid_of(cube)
    height, width = pixel_metres(grid)
    crs = f"EPSG:{grid.crs.epsg}" if grid.crs.epsg else grid.crs.proj.name
    return f"{grid.width} x {grid.height} pixels of {width:.4g} x {height:.4g} m, {crs}"


def _band_line(array: xr.DataArray) -> str:
    units = "" if array.units == "1" else f" in {array.units}"
    stored = f", stored as {array.stored_as}" if "stored_as" in array.attrs else ""
    return f"{array.name}{units}{stored}"


def _track_line(track: int, times: np.ndarray) -> str:
    name = track_name(track)
    label = name if name == str(track) else f"{track} ({name})"
    return f"{label}: {len(times)} passes, {span_of(times)}"
