"""Simulated input files for the benchmarks, written once and then reused."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import geosm

LAYOUTS = ("tiled", "striped", "many-band")


def scenes(
    scratch: Path, size: int, dates: int, layout: str = "tiled", bands=("vv", "vh", "angle")
):
    """A folder of float32 deflate GeoTIFFs, in GDAL's default 256-pixel tiles unless striped."""
    folder = scratch / f"{dates}x{size}-{layout}-{'-'.join(bands)}"
    if folder.exists():
        return folder
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    simulated = geosm.simulate.catchment(size, dates, seed=1)

    def scene(step):
        return {name: values for name, values in simulated.scene(step).items() if name in bands}

    def write(step):
        path = draft / simulated.scene_name(step)
        simulated.write_raster(path, scene(step), tiled=layout == "tiled")

    if layout == "many-band":  # as Earth Engine's toBands() exports: interleaved by pixel
        stack = {
            f"{simulated.scene_name(step).removesuffix('.tif')}_{name}": values
            for step in range(dates)
            for name, values in scene(step).items()
        }
        simulated.write_raster(draft / "stack.tif", stack, bigtiff="yes")
    else:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(write, range(dates)))
    return draft.rename(folder)
