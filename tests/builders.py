"""Small cubes and files with known values."""

import numpy as np
import pandas as pd
import rasterio
import rioxarray  # noqa: F401
import xarray as xr
from affine import Affine

WEST, NORTH, CRS = 500_000, 5_000_000, "EPSG:32632"


def passes(count, start="2020-01-03 05:30", every=12):
    return pd.date_range(start, periods=count, freq=f"{every}D").as_unit("ns")


def cube(times=None, pixel=30, track=None, **arrays):
    """A plain Dataset as a user would build it."""
    shape = next(iter(arrays.values())).shape
    coords = {
        "y": NORTH - pixel * (np.arange(shape[-2]) + 0.5),
        "x": WEST + pixel * (np.arange(shape[-1]) + 0.5),
    }
    if len(shape) == 3:
        coords["time"] = passes(shape[0]) if times is None else times
    if track is not None:
        coords["track"] = ("time", track)
    units = {"vv": "dB", "vh": "dB", "angle": "degree"}
    variables = {
        name: (("time", "y", "x")[-values.ndim :], values, {"units": units.get(name, "%")})
        for name, values in arrays.items()
    }
    place = Affine(pixel, 0, WEST, 0, -pixel, NORTH)
    return xr.Dataset(variables, coords).rio.write_crs(CRS).rio.write_transform(place)


def backscatter(dates=36, shape=(12, 20), seed=0, speckle=0.4):
    """dB that rise and fall together, as rain makes them."""
    rng = np.random.default_rng(seed)
    rain = rng.uniform(-14, -8, (dates, 1, 1))
    return (rain + rng.normal(0, 0.5, shape) + rng.normal(0, speckle, (dates, *shape))).astype("f4")


def power(decibels):
    return 10 ** (decibels / 10)


def write_tif(path, values, names=None, *, west=WEST, north=NORTH, pixel=30, tags=None, **profile):
    values = np.asarray(values)
    values = values[None] if values.ndim == 2 else values
    scales, units = profile.pop("scales", None), profile.pop("units", None)
    profile = {"crs": CRS, "transform": Affine(pixel, 0, west, 0, -pixel, north)} | profile
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    with rasterio.open(
        path,
        "w",
        profile.pop("driver", "GTiff"),
        width,
        height,
        count,
        dtype=values.dtype,
        **profile,
    ) as file:
        file.write(values)
        file.update_tags(**tags or {})
        for attribute, given in (("descriptions", names), ("scales", scales), ("units", units)):
            if given:
                setattr(file, attribute, given)
    return path


def write_scenes(folder, s1, **profile):
    """One file per date, with a named band per variable."""
    for _, scene in s1.groupby("time"):
        scene = scene.squeeze("time")
        path = folder / f"S1_{pd.Timestamp(scene.time.values):%Y%m%dT%H%M%S}.tif"
        write_tif(path, scene.to_dataarray().values, [name.upper() for name in scene], **profile)
    return folder


def contents(folder):
    """Every visible file's bytes."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".geosm" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
