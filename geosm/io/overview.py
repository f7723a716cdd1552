"""What geosm understood of a source, in words."""

from __future__ import annotations

import numpy as np
import xarray as xr

from geosm.core.grid import bounds_in_degrees, grid_of, pixel_metres
from geosm.core.periods import calendar_months, span_of
from geosm.core.tracks import track_name

_LISTED_FILES = 5


def overview(s1: xr.Dataset) -> str:
    grid, times, tracks = grid_of(s1), s1["time"].to_numpy(), s1["track"].to_numpy()
    height, width = pixel_metres(grid)
    crs = f"EPSG:{grid.crs.epsg}" if grid.crs.epsg else grid.crs.proj.name
    skipped = s1.attrs["skipped"].splitlines()
    if len(skipped) > _LISTED_FILES:
        skipped[_LISTED_FILES:] = [f"and {len(skipped) - _LISTED_FILES} more"]
    sections = {
        "Source": [s1.attrs["source"]],
        "Files": [f"{s1.attrs['files']} ({s1.attrs['products']})"],
        "Dates": [
            f"{len(times)}, {span_of(times)}, in {len(set(calendar_months(times)))} calendar months"
        ],
        "Tracks": [_track_line(track, times[tracks == track]) for track in np.unique(tracks)],
        "Bands": [
            f"{name} in {array.units}, stored as {array.stored_as}" for name, array in s1.items()
        ],
        "Grid": [
            f"{grid.width} x {grid.height} pixels of {width:.4g} x {height:.4g} m, {crs}",
            bounds_in_degrees(grid),
        ],
        "Not read": skipped,
    }
    return "\n".join(
        f"{'' if index else title:<10}{line}"
        for title, lines in sections.items()
        for index, line in enumerate(lines)
    )


def _track_line(track: int, times: np.ndarray) -> str:
    name = track_name(track)
    label = name if name == str(track) else f"{track} ({name})"
    return f"{label}: {len(times)} passes, {span_of(times)}"
