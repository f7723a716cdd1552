"""The jobs behind `geosm place` and `geosm interpolate`: files in, files and a summary out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from geosm.core.errors import OptionError
from geosm.core.grid import coords_of, grid_of
from geosm.core.options import take
from geosm.core.periods import span_of
from geosm.io.canopy import open_canopy
from geosm.io.cubes import arrays_of
from geosm.io.heights import open_dem
from geosm.io.layers import open_static
from geosm.io.map_reading import holds_maps, open_maps
from geosm.io.map_writing import write_maps
from geosm.io.stations import read_stations
from geosm.mapping.wording import files_written
from geosm.placement.ground import moisture_series
from geosm.placement.interpolation import map_readings
from geosm.placement.planning import place_sensors

_MARGIN_CELLS = 2


def opened_layers(
    sources: Sequence[str],
    dem: Sequence[str],
    canopy: Sequence[str],
    layers: Mapping[str, str],
    **service: Any,
) -> tuple[list[xr.Dataset], xr.DataArray | None]:
    """The landscape, and any moisture. A source is a folder of maps, or else elevation."""
    folders = list(filter(holds_maps, sources))
    heights = [*dem, *(source for source in sources if source not in folders)]
    dated = [
        folder
        for folder in folders
        if any(Path(folder, n).expanduser().is_dir() for n in ("saturation", "moisture"))
    ]
    moisture = moisture_series(dated[0]) if dated else None
    landscape = []
    for folder in folders:
        stems = [path.stem for path in Path(folder).expanduser().glob("*.tif")]
        if names := [
            n
            for n in stems
            if n in ("canopy_height", "wetness_index")
            or (n in ("elevation", "slope", "aspect") and not heights)
        ]:
            landscape.append(open_maps(folder, names))
    around = service.pop("aoi", None)
    if moisture is not None:  # a DEM may be far larger than the maps, or a service's
        around = grid_of(moisture).pad(_MARGIN_CELLS).extent.to_crs("EPSG:4326").geom
    if heights:
        landscape.insert(0, open_dem(heights, around, **service))
    if not landscape:
        raise OptionError(
            "Placing sensors needs a landscape. Add a DEM (--dem dem.tif), or write its maps "
            "beside the moisture with geosm terrain."
        )
    like = landscape[0] if moisture is None else moisture
    if canopy:
        landscape.append(open_canopy(list(canopy), like=like, **service))
    for name, path in layers.items():
        values = arrays_of(open_static(path, grid_of(like), name).reader)["values"][0]
        landscape.append(xr.Dataset({name: (("y", "x"), values)}, coords_of(grid_of(like), like)))
    return landscape, moisture


def place_to_folder(landscape: Any, moisture: Any, folder: Path, **options: Any) -> str:
    writing = take(dict(options), write_maps)
    design = place_sensors(landscape, moisture, **options)
    files = design.write(folder, **writing)
    return f"{design!r}\n{files_written(files[0].parent, files)}"


def interpolate_to_folder(
    stations: Any,
    reading: dict[str, Any],
    landscape: Any,
    moisture: Any,
    folder: Path,
    **options: Any,
) -> str:
    maps = map_readings(
        read_stations(stations, **reading), landscape, moisture, **take(dict(options), map_readings)
    )
    files = write_maps(maps, folder, **take(options, write_maps))
    root = Path(folder).expanduser().absolute()
    return (
        f"{maps.sizes['time']:,} daily maps, {span_of(maps['time'].to_numpy())}. The other sensors "
        f"predict each one with an RMSE of {maps.left_out_rmse:.3f} m3/m3.\n"
        + files_written(root, files)
    )
