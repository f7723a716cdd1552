"""Indices and gap filling beside plain xarray, on simulated scenes with patches of cloud.

python benchmarks/optical.py SCRATCH [scale] [indices] [gaps]
"""

import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from timing import THREADS, fresh, header, main, measured, race, row  # sets the threads, so first

# isort: split
import dask
import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import xarray as xr
from scipy.ndimage import zoom

from geosm.optical.gaps import MAX_GAP, fill_gaps
from geosm.optical.indices import bands_for, spectral_indices

# Reflectance of bare soil and of full cover.
SPECTRA = {
    "green": (0.12, 0.06),
    "red": (0.16, 0.03),
    "nir": (0.24, 0.45),
    "swir1": (0.32, 0.18),
    "swir2": (0.26, 0.08),
}
DAILY_MAPS = """
import sys, geosm
from geosm.optical.gaps import fill_gaps
from geosm.optical.indices import spectral_indices
ndvi = spectral_indices(geosm.open_sentinel2(sys.argv[1], mask=None), "ndvi")
geosm.write_maps(fill_gaps(ndvi, "daily"), sys.argv[2], compress="zstd")
"""


def scenes(dates, size, bands):
    """A scene every five days; a third of the pixels lie under clouds about 50 pixels wide."""
    rng = np.random.default_rng(0)

    def patches():
        coarse = rng.standard_normal((size // 50 + 2,) * 2, np.float32)
        return zoom(coarse, 50, order=1)[:size, :size]

    vigour, centres = 0.5 + 0.1 * patches(), 10 * (np.arange(size) + 0.5)
    skies = [patches() for _ in range(7)]
    for time in pd.date_range("2018-01-02 10:30", periods=dates, freq="5D"):
        cover = vigour * np.float32(1 - 0.8 * np.cos(time.day_of_year / 58.1))
        sky = np.roll(skies[rng.integers(7)], rng.integers(size, size=2), (0, 1))
        cover[sky > rng.normal(0.5, 1)] = np.nan
        cover += 0.02 * rng.standard_normal(cover.shape, np.float32)
        yield xr.Dataset(
            {band: (("y", "x"), mixed(cover, *SPECTRA[band])) for band in bands},
            {"y": 5e6 - centres, "x": 5e5 + centres, "time": time},
        ).rio.write_crs(32632)


def mixed(cover, soil, leaves):
    return soil + (leaves - soil) * cover


def cube(dates, size, bands):
    return xr.concat(list(scenes(dates, size, bands)), "time")


def xarray_indices(s2):
    return xr.Dataset(
        {
            "ndvi": (s2.nir - s2.red) / (s2.nir + s2.red),
            "gndvi": (s2.nir - s2.green) / (s2.nir + s2.green),
            "mndwi": (s2.green - s2.swir1) / (s2.green + s2.swir1),
            "nbri": (s2.nir - s2.swir1) / (s2.nir + s2.swir1),
            "rvi": s2.red / s2.nir,
            "satvi": (s2.swir1 - s2.red) / (s2.swir1 + s2.red + 0.5) * 1.5 - s2.swir2 / 2,
            "savi": (s2.nir - s2.red) / (s2.nir + s2.red + 0.5) * 1.5,
        }
    )


def xarray_gaps(series, dates, method):
    if dates:
        series = series.assign_coords(time=series.time.dt.floor("D"))
        series = series.reindex(time=pd.date_range(*series.time.values[[0, -1]]))
    options = {"extrapolate": False} if method == "pchip" else {}
    return series.interpolate_na("time", method, max_gap=f"{MAX_GAP}D", **options)


def versus(name, ours, theirs, repeats=3):
    ours()  # loads the kernels
    ours, theirs = race(ours, theirs, repeats=repeats)
    row(name, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}")


def finished(function, s2, finish):
    return lambda: getattr(function(s2), finish)()


def indices(scratch):
    header("Seven indices", "geosm (s)", "xarray (s)", "Times faster")
    for dates, size in ((12, 512), (32, 1536)):
        s2 = cube(dates, size, bands_for())
        lazy = s2.chunk(time=16, y=512, x=512).map(
            lambda b: b.copy(data=b.data.map_blocks(np.copy))
        )
        lazy = lazy.persist()
        for name, source, threads, finish in (
            ("in memory, 1 thread", s2, 1, "load"),  # NumPy has no more
            (f"Dask, {THREADS} threads, chunks kept", lazy, THREADS, "persist"),
            (f"Dask, {THREADS} threads, chunks joined", lazy, THREADS, "compute"),
        ):
            with dask.config.set(num_workers=threads):
                versus(
                    f"{dates} × {size} × {size}, {name}",
                    finished(spectral_indices, source, finish),
                    finished(xarray_indices, source, finish),
                )


def gaps(scratch):
    header("Gap filling, 1 thread", "geosm (s)", "interpolate_na (s)", "Times faster")
    for count, size in ((73, 40), (219, 100)):
        ndvi = spectral_indices(cube(count, size, ["red", "nir"]), "ndvi").ndvi
        for method in ("pchip", "cubic", "linear"):
            for dates in (None, "daily"):
                with dask.config.set(num_workers=1):
                    versus(
                        f"{count} × {size} × {size}, {method}, {dates or 'own dates'}",
                        partial(fill_gaps, ndvi, dates, method=method),
                        partial(xarray_gaps, ndvi, dates, method),
                        repeats=2,
                    )


def write_scenes(folder, dates, size):
    folder.mkdir()
    for scene in scenes(dates, size, ["red", "nir"]):
        path = folder / f"S2_{scene.time.dt.strftime('%Y%m%dT%H%M%S').item()}.tif"
        scene.rio.to_raster(path, tiled=True, blockxsize=512, blockysize=512)
    return folder


def scale(scratch):
    header("Files to daily NDVI maps", "Seconds", "Nanoseconds per pixel and day", "Peak GB")
    for dates, size in ((73, 512), (73, 1620), (730, 512)):
        source = scratch / f"s2-{dates}-{size}"
        if not source.exists():
            with ProcessPoolExecutor(1) as pool:  # keeps this process's peak memory low
                pool.submit(write_scenes, fresh(scratch), dates, size).result().rename(source)
        seconds, peak = measured("-c", DAILY_MAPS, source, fresh(scratch))
        row(f"{dates} × {size} × {size}", seconds, f"{seconds / dates / size**2 / 5e-9:.0f}", peak)
        shutil.rmtree(scratch / "out")


if __name__ == "__main__":
    main(__doc__, scale, indices, gaps)
