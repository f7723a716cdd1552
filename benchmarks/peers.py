"""What geosm is measured against: xarray with flox and numbagg, and GDAL alone."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr

COG = {"driver": "COG", "compress": "deflate", "level": 1, "overview_resampling": "average"}


def xarray_change_detection(s1: xr.Dataset, monthly: bool) -> xr.Dataset:
    """Angle, track offsets, medians, references and water. It leaves out geosm's noise test."""
    vv = s1["vv"]
    if "angle" in s1:
        angle = s1["angle"] - 40
        spread = angle - angle.mean("time")
        vv = vv - angle * ((spread * vv).mean("time") / (spread**2).mean("time"))
    if len(set(s1["track"].values)) > 1:
        means = vv.groupby("track").mean()
        vv = vv.groupby("track") - (means - means.mean("track"))
    if monthly:
        vv = vv.resample(time="MS").median().dropna("time", how="all")
    low, high = vv.quantile([0.1, 0.9], "time").astype("float32").drop_vars("quantile")
    dry, wet = low - (high - low) / 8, high + (high - low) / 8
    saturation = (100 * (vv - dry) / (wet - dry)).clip(0, 100)
    if "vh" in s1:
        saturation = saturation.where((s1["vh"] < -24).mean("time") <= 0.5)
    return xr.Dataset({"saturation": saturation, "dry": dry, "wet": wet})


def rioxarray_script(source: Path, folder: Path, factor: int, threads: int) -> None:
    """Files to monthly COGs: read in parallel, hold the cube in memory, write in parallel."""
    paths = sorted(source.glob("*.tif"))

    def load(path):
        scene = rioxarray.open_rasterio(path, lock=False, cache=False).load()
        names = np.char.lower(np.atleast_1d(scene.attrs.pop("long_name")))
        scene = scene.assign_coords(band=names).to_dataset("band")
        if factor > 1:
            decibels = [name for name in names if name != "angle"]
            scene = scene.assign(np.exp(scene[decibels] * np.float32(np.log(10) / 10)))
            scene = scene.coarsen(y=factor, x=factor, boundary="trim").mean()
            scene = scene.assign(10 * np.log10(scene[decibels]))
        return scene

    with ThreadPoolExecutor(threads) as pool:
        times = pd.DatetimeIndex([re.search(r"\d{8}T\d{6}", path.name)[0] for path in paths])
        s1 = xr.concat(pool.map(load, paths), times.rename("time"), join="override")
        s1.coords["track"] = ("time", [int(path.stem[-3:]) for path in paths])
        maps = xarray_change_detection(s1, monthly=True)
        folder.mkdir(exist_ok=True)
        layers = {f"{one.time.values}"[:10]: one for one in maps["saturation"]}
        layers |= {name: maps[name] for name in ("dry", "wet")}
        list(pool.map(lambda n: layers[n].rio.to_raster(folder / f"{n}.tif", **COG), layers))


def load_outputs(folder: Path) -> list:
    """geosm's own maps in memory, for `gdal_alone` to write again."""
    outputs = []
    for path in sorted(folder.rglob("*.tif")):
        with rasterio.open(path) as file:
            outputs.append((file.read(), file.meta | {"driver": "MEM"}))
    return outputs


def gdal_alone(source: Path, outputs: list, folder: Path, threads: int) -> None:
    """Read every input once and write the same COGs, computing nothing."""

    def read(path):
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"), rasterio.open(path) as file:
            file.read()

    def write(number):
        values, meta = outputs[number]
        with rasterio.open("", "w+", **meta) as file:
            file.write(values)
            rasterio.shutil.copy(file, folder / f"{number}.tif", **COG)

    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read, sorted(source.glob("*.tif"))))
        list(pool.map(write, range(len(outputs))))
