"""Canopy height from rasters, services or GEDI footprints, as one lazy map."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr

from geosm.core.errors import OptionError
from geosm.core.grid import coords_of, metres_from
from geosm.core.periods import Period
from geosm.core.variables import describe, provenance
from geosm.io.areas import Area
from geosm.io.catalog import Catalog, CatalogPaths
from geosm.io.gedi.files import footprint_files, is_plain_geojson, sift_files
from geosm.io.gedi.gridding import NEIGHBOURS, grid_footprints
from geosm.io.gedi.pixels import QUALITY_BANDS, bands_among, sift_pixels
from geosm.io.gedi.points import Points
from geosm.io.gedi.region import canvas_around, canvas_for
from geosm.io.gedi.shots import Sieve
from geosm.io.heights import open_heights
from geosm.io.paths import Paths
from geosm.io.remote.finding import entry_of, is_remote, source_name
from geosm.io.target import Like

_PERCENTILE, _SENSITIVITY = 98, 0.9


def open_canopy(
    source: Paths | pd.DataFrame,
    aoi: Area = None,
    time: Period = None,
    resolution: float | str | None = None,
    like: Like | None = None,
    *,
    percentile: int = _PERCENTILE,
    sensitivity: float = _SENSITIVITY,
    crs: str | None = None,
    units: str | None = None,
    scale: float | None = None,
    nodata: float | None = None,
    band: str | int | None = None,
    catalog: CatalogPaths = None,
    collection: str | None = None,
    project: str | None = None,
    cache: str | Path | None = None,
) -> xr.Dataset:
    """Open `canopy_height` in metres, from height rasters or from GEDI L2A footprints.

    Footprints are read and filtered now, and gridded lazily to full cover, with each cell's
    `footprint_distance` in metres.

    Parameters
    ----------
    source
        Rasters, GEDI granules, or tables or vector files of shots: a path, folder, glob or list.
        Or a data frame of shots, or a service such as "earthengine".
    aoi
        A vector file, a GeoDataFrame, or west, south, east, north in degrees: clips and masks.
    time
        The period of the shots to use, such as "2020" or "2019-05/2022-09".
    resolution
        Cell size in metres. The default is a raster's own grid, and 30 for footprints.
    like
        A cube or GeoBox whose grid to use.
    percentile
        Which of GEDI's relative heights stands for the canopy, from 50 to 100.
    sensitivity
        The lowest beam sensitivity to keep.
    crs, band
        The CRS of files that lack one, and the band or column that holds the heights.
    units, scale, nodata, catalog
        What a raster's numbers mean, where it does not say.
    collection, project, cache
        A service's product, the Earth Engine project, and the folder for fetched pixels.
    """
    source = list(source) if isinstance(source, Iterator) else source  # as from Path.glob
    if percentile not in range(50, 101):
        raise OptionError(f"percentile must be a whole number, 50 to 100, and was {percentile!r}.")
    percentile = int(percentile)
    known, is_frame = Catalog("canopy", catalog), isinstance(source, pd.DataFrame)
    remote = not is_frame and is_remote(source, known) and not is_plain_geojson(source)
    name = "the data frame" if is_frame else source_name(source, known)
    paths = [] if is_frame or remote else footprint_files(source, percentile, band)
    if is_frame or paths:
        _refuse(f"the footprints of {name}", units=units, scale=scale, nodata=nodata)
    else:
        chosen = f"rh{percentile}" if percentile != _PERCENTILE else None
        if remote:
            _refuse(name, percentile=chosen, sensitivity=sensitivity != _SENSITIVITY or None)
        named = [] if remote else bands_among(source, (f"rh{percentile}",))
        open_band = partial(
            open_heights, "canopy", source, time=time, crs=crs, catalog=catalog,
            collection=collection, project=project, cache=cache,
        )  # fmt: skip
        open_height = partial(
            open_band,
            units=units,
            scale=scale,
            nodata=nodata,
            band=band or next(iter(named), chosen),
        )
        if not ((entry := entry_of(source, known, collection)) and entry.sparse):
            raster = open_height(aoi, resolution, like)
            if not raster.attrs.get("sparse"):
                return raster.assign_attrs(provenance("open_canopy"))

    metres = metres_from(resolution)
    canvas = canvas_for(aoi, metres, like)
    region = None if canvas is None else canvas.surroundings()
    sieve = Sieve(region, None if remote else time, sensitivity)  # a service chooses by time itself
    attrs: dict = {"source": name, "products": "gedi-l2a", "files": 0, "skipped": ""}
    if is_frame:
        Points(source, name).sift(sieve, percentile, band, crs)
    elif paths:
        skipped = sift_files(source, paths, sieve, percentile, band, crs)
        attrs |= {"files": len(paths) - len(skipped), "skipped": "\n".join(p.name for p in skipped)}
    else:
        raster = open_height(region)
        attrs = {key: raster.attrs[key] for key in attrs}
        fields = {"height": raster["canopy_height"]}
        for flag in [] if remote else bands_among(source, QUALITY_BANDS):
            fields[flag] = open_band(like=raster, band=flag, units="m")["canopy_height"]
        sift_pixels(fields, sieve, name)
    footprints = sieve.footprints(name)
    grid, area = canvas or canvas_around(footprints.lon, footprints.lat, metres)
    arrays = grid_footprints(footprints, grid, area)
    attrs |= {"footprints": len(footprints.height), "dropped": json.dumps(+sieve.dropped)}
    attrs |= provenance(
        "open_canopy",
        gridding=f"inverse-distance weighting of the {NEIGHBOURS} nearest footprints",
        percentile=percentile,
        sensitivity=sensitivity,
        time=time,
    )
    return xr.Dataset(
        {key: (("y", "x"), array, describe(key)) for key, array in arrays.items()},
        coords_of(grid, like),
        attrs,
    )


def _refuse(what: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None:
            raise OptionError(f"{option} (--{option}) does not apply to {what}. Leave it out.")
