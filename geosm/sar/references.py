"""Dry and wet references from an earlier run, applied to new scenes."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from odc.geo.geobox import GeoBox

from geosm.core import grid as grids
from geosm.core.errors import GridError, InputError, OptionError, warn
from geosm.core.tracks import match_tracks, track_name
from geosm.core.variables import conform
from geosm.io.map_reading import open_maps

DEFAULT_METRES = 90
METHOD = "change_detection"
_NEEDED = ("dry", "wet", "noise", "flags")


def _static_maps(folder: str | Path) -> xr.Dataset:
    wanted = re.compile(rf"{'|'.join(_NEEDED)}|angle_slope|track_(angle|offset)_-?\d+")
    names = [file.stem for file in Path(folder).glob("*.tif") if wanted.fullmatch(file.stem)]
    return open_maps(folder, names or None)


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
        maps = conform(source, name) if isinstance(source, xr.Dataset) else _static_maps(source)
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

    @property
    def arrays(self) -> dict[str, Any]:
        """In the types of a fresh result, which masking with `where` would have changed."""
        typed = self.maps.astype(np.float32).assign(flags=self.maps["flags"].fillna(0).astype("u1"))
        return {str(name): array.data for name, array in typed.items()}

    def check_use(self, composite: str | None, resolution: float | str | None, frost: bool) -> None:
        metres, own = grids.metres_from(resolution), grids.pixel_side(self.grid)
        if (
            metres
            and metres != DEFAULT_METRES
            and abs(metres - own) > grids.pixel_side(self.pixels) / 2
        ):
            raise OptionError(f"{self.name} has cells of {own:.0f} m. Leave resolution out.")
        if "frost" in self.parameters["masks"] and not frost:
            warn(f"{self.name} was fitted with frost masked. With no weather, frost reads as dry.")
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
        if place == shared and grids.same_grid(grids.coarsened(grid, factor), self.grid):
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
