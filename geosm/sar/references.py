"""Dry and wet references from an earlier run, applied to new scenes."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from odc.geo.geobox import GeoBox

from geosm.core import grid as grids
from geosm.core.errors import GridError, InputError, OptionError
from geosm.core.tracks import match_tracks, track_name
from geosm.core.variables import conform
from geosm.io.map_reading import open_maps

METHOD = "change_detection"
_NEEDED = ("dry", "wet", "noise", "flags")


@dataclass(frozen=True)
class References:
    maps: xr.Dataset
    parameters: dict[str, Any]
    name: str

    @classmethod
    def of(cls, source: References | xr.Dataset | str | Path) -> References:
        if isinstance(source, References):
            return source
        name = "references" if isinstance(source, xr.Dataset) else str(source)
        maps = conform(source, name) if isinstance(source, xr.Dataset) else open_maps(source)
        described = maps["dry"].attrs | maps.attrs if "dry" in maps else {}
        if described.get("method") != METHOD:
            raise InputError(f"{name} holds no dry and wet references from change detection.")
        parameters = json.loads(described["parameters"])
        names = [*_NEEDED, *parameters["corrections"]]
        if missing := [variable for variable in names if variable not in maps]:
            raise InputError(f"{name} lacks {', '.join(missing)}. Keep all maps of a run together.")
        return cls(maps[names], parameters, name)

    @property
    def grid(self) -> GeoBox:
        return grids.grid_of(self.maps)

    @property
    def pixels(self) -> GeoBox:
        """The grid to open new scenes on."""
        return grids.refined(self.grid, self.parameters["pixels_per_cell"])

    def check_composite(self, composite: str | None) -> None:
        if (fitted := self.parameters["composite"]) != composite:
            advice = "Add" if fitted else "Leave out"
            raise OptionError(
                f"{self.name} was fitted on {'monthly medians' if fitted else 'single passes'}, "
                f"whose range differs. {advice} composite='monthly' (--composite monthly)."
            )

    def align(self, cube: xr.Dataset) -> tuple[xr.Dataset, int]:
        """The cube cut or padded to these cells, and the pixels to a cell's side."""
        grid = grids.grid_of(cube)
        factor = max(1, round(abs(self.grid.affine.a / grid.affine.a)))
        pixels = grids.refined(self.grid, factor)
        place = grids.placement(grid, pixels)
        shared = place and grids.overlap(place, grids.whole(pixels))
        if not place or not shared:
            raise GridError(
                f"The scenes do not lie on the grid of {self.name}. "
                "Open them with open_sentinel1(..., like=references)."
            )
        if place == shared and grids.placement(
            grids.coarsened(grid, factor), self.grid
        ) == grids.whole(self.grid):
            return cube, factor
        rows, columns = grids.relative(shared, place)
        widths = {
            axis: (span.start, size - span.stop)
            for axis, span, size in zip("yx", shared, pixels.shape.yx, strict=True)
        }
        cube = cube.isel(y=rows, x=columns).drop_vars(["y", "x"]).pad(widths)
        return cube.assign_coords(grids.coords_of(pixels)), factor

    def tracks_of(self, times: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        known = {int(track): clock for track, clock in self.parameters["tracks"].items()}
        matched = match_tracks(times, tracks, known)
        if (strangers := np.flatnonzero(matched < 0)).size:
            first = strangers[0]
            raise InputError(
                f"The pass of {times[first].astype('M8[s]')} is on track "
                f"{track_name(tracks[first])}, and {self.name} knows only "
                f"{', '.join(map(track_name, known))}. Choose passes with tracks (--tracks), "
                "or fit new references."
            )
        return matched
