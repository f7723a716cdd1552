"""geosm.predict beside each library, on simulated cubes of 22 features.

python benchmarks/prediction.py SCRATCH [scale] [libraries] [noise] [compilers] [files] [workers]

geosm's times include importing the model and gathering its features. Peers get a ready matrix, of
as many rows as they manage in a few seconds. For AVX2 alone, set NUMBA_CPU_NAME=haswell and
NUMBA_CPU_FEATURES=+avx2,+fma,+bmi,+bmi2.
"""

import pickle
import shutil
import time
import warnings
from functools import cache, partial

from timing import THREADS, fresh, header, main, measured, race, row  # sets the threads, so first

# isort: split
import dask
import numpy as np
import pandas as pd
import rasterio
import rioxarray
import tree_peers
import xarray as xr
from affine import Affine
from catboost import CatBoostRegressor
from distributed import Client, LocalCluster
from lightgbm import LGBMRegressor
from scipy.ndimage import zoom
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBRegressor

import geosm
from geosm.core.encodings import month_features
from geosm.optical.formulas import compute_indices

warnings.filterwarnings("ignore", "X does not have valid feature names")
SIDE, DATES = 1000, 4
SPECTRA = {
    "blue": (0.09, 0.03),
    "green": (0.12, 0.06),
    "red": (0.16, 0.03),
    "nir": (0.24, 0.45),
    "swir1": (0.32, 0.18),
    "swir2": (0.26, 0.08),
}
LIGHTGBM = partial(LGBMRegressor, learning_rate=0.02, min_child_samples=5, verbose=-1)
MODELS = {
    "LightGBM, 500 × 31 leaves": partial(LIGHTGBM, n_estimators=500),
    "LightGBM, 500 × 255": partial(LIGHTGBM, n_estimators=500, num_leaves=255),
    "LightGBM, 5,000 × 256": partial(
        LIGHTGBM, n_estimators=5000, num_leaves=256, learning_rate=0.002
    ),
    "XGBoost, 500 of depth 6": partial(XGBRegressor, n_estimators=500, learning_rate=0.05),
    "CatBoost, 500 of depth 6": partial(
        CatBoostRegressor, 500, verbose=0, allow_writing_files=False
    ),
    "Random forest, 300 of full depth": partial(
        RandomForestRegressor, 300, max_features=0.33, n_jobs=THREADS
    ),
}
SMALL, LARGE, *_ = MODELS


def scene(side, month, seed):
    """Fields, hills and rain at their own scales, with speckle on the radar."""
    ground, rng = np.random.default_rng(0), np.random.default_rng([seed, month])

    def patches(random, pixels, order):
        coarse = random.standard_normal((side // pixels + 2,) * 2, np.float32)
        return zoom(coarse, pixels, order=order)[:side, :side]

    def noise(spread):
        return spread * rng.standard_normal((side, side), np.float32)

    hills, y, x = patches(ground, 120, 1), *np.mgrid[:side, :side].astype("f4") / side
    cover = (0.5 - 0.2 * float(np.cos(month / 1.9)) + 0.15 * patches(ground, 15, 0)).clip(0, 1)
    moisture = (0.26 - 0.03 * hills + 0.05 * patches(rng, 200, 1) + noise(0.015)).clip(0.02, 0.6)
    vv = -17 + 22 * moisture * (1 - 0.8 * cover) + 4 * cover + noise(1)
    bands = {
        name: (soil * (1.3 - moisture) * (1 - cover) + leaves * cover) * (1 + noise(0.03))
        for name, (soil, leaves) in SPECTRA.items()
    }
    layers = {"vv": vv, "vh": vv - 8 + 3 * cover + noise(1), "angle": 33 + 8 * x + 2 * (month % 2)}
    layers |= bands | compute_indices(bands) | {"elevation": 600 + 90 * hills}
    layers |= {"gx": 0.66 + 0.004 * y, "gy": 0.1 + 0.004 * x, "gz": 0.74 - 0.003 * y}
    months = month_features(np.array(float(month)))
    layers |= {name: np.full_like(vv, months[name]) for name in ("month_sin", "month_cos")}
    return layers, moisture


@cache
def table():
    rows = []
    for month in range(1, 13):
        layers, moisture = scene(SIDE, month, 1)
        some = np.random.default_rng(month).integers(moisture.size, size=1700)
        columns = {name: values.ravel()[some] for name, values in layers.items()}
        rows.append(
            pd.DataFrame(columns).assign(moisture=moisture.ravel()[some], station=some // 25_000)
        )
    return pd.concat(rows).sample(frac=1, random_state=0)


@cache
def fitted(scratch, name):
    path = scratch / f"model-{''.join(filter(str.isalnum, name))}.pickle"
    if not path.exists():
        rows = table()[:5000] if name == "stack" or "forest" in name else table()
        x, y = rows.drop(columns=["moisture", "station"]), rows["moisture"]
        model = geosm.train(rows, features=list(x)) if name == "stack" else MODELS[name]().fit(x, y)
        path.write_bytes(pickle.dumps(model))
    return pickle.loads(path.read_bytes())


@cache
def cube(white=False):
    scenes = [scene(SIDE, month, 2)[0] for month in range(3, 3 + 2 * DATES, 2)]
    layers = {name: np.stack([one[name] for one in scenes]) for name in scenes[0]}
    for values in layers.values() if white else ():
        np.random.default_rng(int(values[0, 9, 9] * 1e6) % 2**31).shuffle(values.reshape(-1))
    centres = 30 * (np.arange(SIDE) + 0.5)
    times = pd.date_range("2021-03-01 05:40", periods=DATES, freq="2MS")
    coords = {"time": times, "y": 5.3e6 - centres, "x": 5e5 + centres}
    found = xr.Dataset({name: (tuple(coords), values) for name, values in layers.items()}, coords)
    return found.rio.write_crs(32632).rio.write_transform()


def matrix(layers, rows, order="C"):
    """Whole rows of pixels from each date."""
    height = max(1, rows // DATES // SIDE)
    return np.stack([v.to_numpy()[:, :height].ravel() for v in layers.values()], 1).copy(order)


def own_predict(model):
    if isinstance(model, XGBRegressor):
        return partial(model.get_booster().inplace_predict, validate_features=False)
    if isinstance(model, LGBMRegressor):
        return partial(model.booster_.predict, num_threads=THREADS)
    if isinstance(model, CatBoostRegressor):
        return partial(model.predict, thread_count=THREADS)
    return model.predict


def versus(name, model, peer, layers, order="C", agreeing=1.0):
    pixels, few = layers["vv"].size, matrix(layers, 4000, order)
    geosm.predict(model, corner := layers.isel(y=slice(1)))  # loads the kernels
    start = time.perf_counter()
    found = geosm.predict(model, corner)["moisture"]
    ready = time.perf_counter() - start
    assert np.mean(np.abs(found.values.ravel() - np.ravel(peer(few))) <= 1e-3) >= agreeing
    (pace,) = race(partial(peer, few), repeats=1)
    x = matrix(layers, min(pixels, int(2 / pace * len(few))), order)
    ours, theirs = race(partial(geosm.predict, model, layers), partial(peer, x), repeats=2)
    ours, theirs = ours / pixels * 1e6, theirs / len(x) * 1e6
    row(name, ready, f"{ours:.3f}", f"{theirs:.3g}", f"{theirs / ours:.1f}")


def _libraries(scratch, title, layers):
    header(title, "Ready (s)", "geosm (µs a pixel)", "Its library", "Times faster")
    for name in MODELS:
        model = fitted(scratch, name)
        versus(name, model, own_predict(model), layers, "F" if "Cat" in name else "C")
    peer = own_predict(fitted(scratch, SMALL))
    versus(
        "The default stack, beside LightGBM 500 × 31",
        fitted(scratch, "stack"),
        peer,
        layers,
        agreeing=0,
    )


def libraries(scratch):
    _libraries(scratch, "Realistic cubes", cube())


def noise(scratch):
    _libraries(scratch, "White noise", cube(white=True))


def compilers(scratch):
    header("Beside compiled trees", "Ready (s)", "geosm (µs a pixel)", "Peer", "Times faster")
    for name in (SMALL, LARGE):
        model = fitted(scratch, name)
        for build in (tree_peers.onnx_runtime, tree_peers.lleaves, tree_peers.tl2cgen):
            start = time.perf_counter()
            try:
                peer = build(model.booster_, scratch)
            except (ImportError, RuntimeError) as error:
                row(f"{name}; {build.__name__} does not build", repr(error)[:80])
                continue
            title = f"{name}; {build.__name__}, built in {time.perf_counter() - start:.0f} s"
            versus(title, model, peer, cube(), agreeing=0.99)  # these round the thresholds


def source_files(scratch, side):
    """One date of radar and reflectance, and a DEM, from which geosm builds all 22 features."""
    if (folder := scratch / f"layers-{side}").exists():
        return folder
    (draft := fresh(scratch)).mkdir()
    layers, repeats = scene(SIDE, 6, 2)[0], side // SIDE
    profile = {
        "tiled": True,
        "blockxsize": 512,
        "blockysize": 512,
        "compress": "deflate",
        "zlevel": 1,
    }
    profile |= {
        "crs": "EPSG:32632",
        "transform": Affine(30, 0, 5e5, 0, -30, 5.3e6),
        "dtype": "float32",
    }
    names = {f"S1_20210604T054000_{name}": name for name in ("vv", "vh", "angle")}
    names |= {f"S2_20210604T103000_{name}": name for name in SPECTRA} | {"dem": "elevation"}
    names |= {
        f"other/{name}": name for name in layers if name not in names.values() and side <= 2000
    }
    for stem, name in names.items():
        (path := draft / f"{stem}.tif").parent.mkdir(exist_ok=True)
        with rasterio.open(path, "w", "GTiff", side, side, 1, **profile) as file:
            file.write(np.tile(layers[name], (repeats, repeats)), 1)
    return draft.rename(folder)


def opened(folder):
    s2 = geosm.open_sentinel2(str(folder / "S2*"), mask=None)
    return [geosm.open_sentinel1(str(folder / "S1*")), s2, geosm.open_dem(folder / "dem.tif")]


def with_sklearn_raster(model, folder, out):
    from sklearn_raster import FeatureArrayEstimator

    paths = [
        next(
            p
            for p in folder.rglob("*.tif")
            if p.stem.replace("dem", "elevation").split("00_")[-1] == name
        )
        for name in model.feature_names_in_
    ]
    layers = [
        rioxarray.open_rasterio(path, chunks={"y": 512, "x": 512}, lock=False) for path in paths
    ]
    stack = xr.concat(layers, "band").assign_coords(band=model.feature_names_in_).chunk(band=-1)
    few = table()[:20]
    peer = FeatureArrayEstimator(LIGHTGBM(n_estimators=1)).fit(
        few[stack["band"].values], few["moisture"]
    )
    peer.wrapped_estimator = model  # it would fit its own again
    found = peer.predict(stack).astype("f4").rio.write_crs(32632)
    found.compute().rio.to_raster(f"{out}.tif", driver="COG", compress="deflate", level=1)


def files(scratch):
    header(
        "Files to GeoTIFFs, LightGBM 500 × 255", "geosm (s)", "sklearn-raster (s)", "Times faster"
    )
    model, folder = fitted(scratch, LARGE), source_files(scratch, 1000)
    ours, theirs = race(
        lambda: geosm.write_maps(geosm.predict(model, opened(folder)), fresh(scratch)),
        lambda: with_sklearn_raster(model.set_params(n_jobs=1), folder, fresh(scratch)),
        repeats=2,
    )
    row("1,000 × 1,000", ours, theirs, f"{theirs / ours:.1f}")


def workers(scratch):
    header("Workers", "One (s)", "Two (s)", "Ratio")
    model = fitted(scratch, LARGE)

    def on_threads(count):
        with dask.config.set(num_workers=count):
            geosm.predict(model, cube())

    one, two = race(partial(on_threads, 1), partial(on_threads, 2))
    row("Threads, in memory", one, two, one / two)
    maps = geosm.predict(model, opened(source_files(scratch, 3000)))
    one, two = race(
        *(partial(lambda n: geosm.write_maps(maps, fresh(scratch), workers=n), n) for n in (1, 2)),
        repeats=2,
    )
    row("Threads, 3,000 × 3,000 files to GeoTIFFs", one, two, one / two)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    seconds = []
    for count in (1, 2):
        with LocalCluster(n_workers=count, **options) as cluster, Client(cluster):
            seconds += race(lambda: geosm.write_maps(maps, fresh(scratch)), repeats=2)
    row("Worker processes, the same files", *seconds, seconds[0] / seconds[1])
    shutil.rmtree(scratch / "out")


def scale(scratch):
    header("Command line, the default stack", "Seconds", "Microseconds a pixel", "Peak GB")
    model = fitted(scratch, "stack").save(scratch / "stack.geosm")
    for side in (1000, 3000, 10_000):
        folder = source_files(scratch, side)
        sources = "--s1", folder / "S1*", "--s2", folder / "S2*", "--dem", folder / "dem.tif"
        seconds, peak = measured(
            "-m",
            "geosm",
            "predict",
            model,
            *sources,
            "--reading",
            "s2.mask=none",
            "-o",
            fresh(scratch),
        )
        row(f"{side:,} × {side:,}", seconds, seconds / side**2 * 1e6, peak)
        shutil.rmtree(scratch / "out")


if __name__ == "__main__":
    main(__doc__, libraries, noise, compilers, files, workers, scale)
