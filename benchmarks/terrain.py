"""Slope and aspect beside xarray-spatial, with equal threads, and the cost of ten times the size.

python benchmarks/terrain.py SCRATCH [scale] [peer]
"""

import shutil

from timing import fresh, header, main, measured, race, row  # sets the threads, so first

# isort: split
import dask
import numpy as np
import rasterio
import rioxarray  # noqa: F401
import xarray as xr
from affine import Affine

import geosm

PLACE = Affine(30, 0, 400_000, 0, -30, 5_200_000)
JOB = """
import sys, geosm
source, folder, hydrology = sys.argv[1:]
terrain = geosm.terrain_attributes(geosm.open_dem(source), hydrology=hydrology == "True")
geosm.write_maps(terrain, folder)
"""


def hills(rows, size):
    """Simulated ridges and closed hollows at several scales, with some roughness."""
    y, x = np.float32(rows)[:, None], np.arange(size, dtype="f4")
    heights = 1000 + np.random.default_rng(rows[0]).random((len(rows), size), "f4")
    for length in (7, 23, 71, 211):
        heights += length * np.sin(x / length + np.cos(y / (2 * length))) * np.cos(y / length)
    return heights


def dem_file(scratch, size):
    path = scratch / f"dem-{size}.tif"
    if not path.exists():
        layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
        with rasterio.open(
            path, "w", "GTiff", size, size, 1, "EPSG:32632", PLACE, "float32", **layout
        ) as file:
            for top in range(0, size, 512):
                rows = range(top, min(top + 512, size))
                file.write(hills(rows, size), 1, window=((top, rows.stop), (0, size)))
    return path


def scale(scratch):
    header("File to COGs", "Seconds", "Nanoseconds per cell", "Peak GB")
    for hydrology, sizes in ((False, (5000, 15_800)), (True, (2230, 7050))):
        for size in sizes:
            source = dem_file(scratch, size)
            seconds, peak = measured("-c", JOB, source, fresh(scratch), str(hydrology))
            name = f"{size:,} × {size:,}{', with hydrology' * hydrology}"
            row(name, seconds, f"{seconds / size**2 * 1e9:.0f}", peak)
            shutil.rmtree(scratch / "out")


def peer(_):
    import xrspatial

    header("Slope and aspect", "geosm (ms)", "xarray-spatial (ms)", "Times faster")
    for size, repeats in ((300, 50), (8000, 3)):
        centres = np.arange(size) + 0.5
        x, y = PLACE @ (centres, centres)
        dem = xr.DataArray(hills(range(size), size), {"y": y, "x": x}).rio.write_crs(32632)
        routes = (("in memory", dem, lambda *_: None), ("Dask", dem.chunk(2048), dask.compute))
        for name, heights, finish in routes:
            ours, theirs = race(
                lambda h=heights, f=finish: f(geosm.terrain_attributes(h)[["slope", "aspect"]]),
                lambda h=heights, f=finish: f(xrspatial.slope(h), xrspatial.aspect(h)),
                repeats=repeats,
            )
            row(f"{size:,} × {size:,}, {name}", ours * 1e3, theirs * 1e3, f"{theirs / ours:.1f}")


if __name__ == "__main__":
    main(__doc__, scale, peer)
