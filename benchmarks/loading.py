"""Loading simulated COGs from STAC items: geosm beside odc-stac.

Both search or walk the catalog, and end with the same float32 arrays in memory: masked reflectance
at 10 m, or dB. odc-stac has no cache, so it downloads in the cold and the warm rows alike.
"""

import json
import shutil
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

from timing import fresh, header, main, race, row  # isort: skip (sets the threads)

import numpy as np
import odc.stac
import pandas as pd
import pystac
import pystac_client
import rasterio
from affine import Affine

import geosm

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stac_server import asset_for, item_for, serving, write_catalog

SIZES = {"small": (4, 512), "large": (6, 2048)}  # dates, and pixels a side
LATENCY = 0.03
OPTICAL = {"blue": 10, "green": 10, "red": 10, "nir": 10, "swir1": 20, "swir2": 20, "scl": 20}
CLEAR = [2, 4, 5, 6, 7]


def simulated_items(scratch, sensor, dates, side):
    folder = scratch / f"{sensor}-{dates}x{side}"
    if (listing := folder / "simulated.json").exists():
        return folder, json.loads(listing.read_text())
    folder.mkdir(exist_ok=True)
    rng, items = np.random.default_rng(0), []
    for moment in pd.date_range("2023-01-03 10:30", periods=dates, freq="12D"):
        assets = {}
        for band, pixel in (OPTICAL if sensor == "s2" else {"vv": 10, "vh": 10}).items():
            shape = (side * 10 // pixel,) * 2
            if sensor == "s1":
                values = rng.gamma(4.4, 0.02 if band == "vv" else 0.004, shape).astype("f4")
                meaning = {"nodata": -32768, "unit": "power"}
            elif band == "scl":
                classes = rng.choice([4, 4, 5, 9], [size // 32 for size in shape]).astype("u1")
                values, meaning = classes.repeat(32, 0).repeat(32, 1), {"nodata": 0}
            else:
                values = rng.integers(1300, 2300, shape, "u2")
                meaning = {"nodata": 0, "scale": 0.0001, "offset": -0.1}
            path = folder / f"{moment:%Y%m%d}_{band}.tif"
            place = Affine(pixel, 0, 500_000, 0, -pixel, 5_000_000)
            profile = {"compress": "deflate", "level": 1, "overviews": "none", "blocksize": 512}
            profile |= {"crs": "EPSG:32632", "transform": place, "nodata": meaning["nodata"]}
            with rasterio.open(path, "w", "COG", *shape, 1, dtype=values.dtype, **profile) as file:
                file.write(values, 1)
            meaning["data_type"] = values.dtype.name
            assets[band] = asset_for(path, **{"raster:bands": [meaning]})
        items.append(item_for(f"{moment:%Y%m%d}", sensor, moment, assets))
    listing.write_text(json.dumps(items))
    return folder, items


def with_geosm(sensor, source, cache):
    load = geosm.open_sentinel2 if sensor == "s2" else geosm.open_sentinel1
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        return load(source, cache=cache).compute()


def with_odc(sensor, source, chunk):
    if str(source).startswith("http"):
        items = pystac_client.Client.open(source).search(collections=[sensor]).items()
    else:
        items = pystac.Catalog.from_file(source).get_items(recursive=True)
    chunks = {"time": 1, "y": chunk, "x": chunk}
    cube = odc.stac.load(list(items), chunks=chunks, resampling="nearest")
    if sensor == "s1":
        return (10 * np.log10(cube.where(cube > 0))).compute()
    stored = cube.drop_vars("scl")
    reflectance = stored.astype("f4") * np.float32(0.0001) - np.float32(0.1)
    return reflectance.where((stored != 0) & cube["scl"].isin(CLEAR)).compute()


def _table(scratch, sensor):
    odc.stac.configure_rio(cloud_defaults=True)
    header("Input", "Source", "geosm, s", "odc-stac, s", "Its chunk", "Speed-up")
    with serving(scratch) as server:

        def unseen(folder, items):
            """Under a new URL, or GDAL would answer from its memory."""
            (alias := scratch / f"alias-{time.time_ns()}").mkdir()
            for path in folder.glob("*.tif"):
                (alias / path.name).hardlink_to(path)
            return server.publish(alias, items)

        for size, (dates, side) in SIZES.items():
            folder, items = simulated_items(scratch, sensor, dates, side)
            catalog, warm = write_catalog(folder, items), fresh(scratch)
            url, name = partial(unseen, folder, items), f"{size}: {dates} × {side}²"
            server.set(latency=0, page=100)
            ours = with_geosm(sensor, known := url(), warm)
            for band, values in with_odc(sensor, catalog, side).items():
                np.testing.assert_allclose(ours[band][0], values[0], atol=1e-4)
            del ours, values
            chunks = sorted({min(side, 1024), side})
            seconds = race(
                partial(with_geosm, sensor, catalog, warm),
                *(partial(with_odc, sensor, catalog, chunk) for chunk in chunks),
                repeats=2,
            )
            _row(name, "local", seconds[0], seconds[1:], chunks)
            for latency in (0, LATENCY):
                server.set(latency=latency, log=[])
                cold, again, *peer = race(
                    lambda url=url: with_geosm(sensor, url(), fresh(scratch)),
                    partial(with_geosm, sensor, known, warm),
                    *(lambda url=url, c=chunk: with_odc(sensor, url(), c) for chunk in chunks),
                    repeats=2,
                )
                _row(name, f"loopback + {1000 * latency:.0f} ms, cold", cold, peer, chunks)
                _row(name, f"loopback + {1000 * latency:.0f} ms, warm", again, peer, chunks)
    for used in (*scratch.glob("alias-*"), scratch / "out"):
        shutil.rmtree(used)


def _row(name, source, ours, peer, chunks):
    best, chunk = min(zip(peer, chunks, strict=True))
    row(name, source, ours, best, chunk, best / ours)


def sentinel2(scratch):
    _table(scratch, "s2")


def sentinel1(scratch):
    _table(scratch, "s1")


if __name__ == "__main__":
    main(__doc__, sentinel2, sentinel1)
