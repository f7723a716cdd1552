"""Sensor placement: its speed beside scikit-learn, and its quality over seeds and time splits.

python benchmarks/placement.py SCRATCH [speed] [scale] [quality]

The real sets for `quality` are in the folder that GEOSM_TEST_DATA names.
"""

import os
import shutil
import warnings
from itertools import product
from pathlib import Path

from timing import fresh, header, main, measured, race, row  # sets the threads, so first

# isort: split
import numpy as np
import pandas as pd
import rioxarray
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import geosm
from geosm.models.gp import GaussianProcess, Kernel

COUNTS = range(5, 21)


def landscape(simulated):
    land, ground = simulated.land, simulated.truth.drop_dims("time")
    trees = 25 * land.vegetation + np.random.default_rng(0).gamma(2, 1, land.lake.shape)
    terrain = geosm.terrain_attributes(ground.assign(elevation=(("y", "x"), land.elevation)))
    return terrain.assign(canopy_height=(("y", "x"), trees.astype("f4")))


def sklearn_sweep(layers, mean):
    """The paper's procedure: each count's log-likelihood and RMSE."""
    cells = layers.fillna(0).assign(mean=mean).to_dataframe().dropna()
    x = cells[["elevation", "slope", "aspect", "canopy_height"]].to_numpy(float)
    x, y, found = (x - x.mean(0)) / x.std(0), cells["mean"].to_numpy(float), []
    for count in COUNTS:
        mixture = GaussianMixture(count, random_state=0).fit(x)
        sites = [((x - centre) ** 2).sum(1).argmin() for centre in mixture.means_]
        process = GaussianProcessRegressor(RBF(), normalize_y=True).fit(x[sites], y[sites])
        predicted, _ = process.predict(x, return_std=True)
        found.append((mixture.bic(x), np.sqrt(np.mean((predicted - y) ** 2))))
    return np.array(found)


def speed(_):
    warnings.simplefilter("ignore")
    simulated = geosm.simulate.catchment(293, 20)
    layers, series = landscape(simulated), simulated.truth["saturation"]
    mean, found = series.mean("time"), {}
    header("84,000 cells, 4 features", "geosm (s)", "scikit-learn (s)", "Times faster", "Agreement")
    (theirs,) = race(lambda: found.update(peer=sklearn_sweep(layers, mean)), repeats=1)
    for name, moisture, method in (
        ("published, on the mean map", mean, "published"),
        ("default, on 20 dates", series, "default"),
    ):
        (ours,) = race(
            lambda m=moisture, how=method: found.update(
                own=geosm.place_sensors(layers, m, method=how)
            )
        )
        gains = (found["peer"][:, 0] - found["own"].scores["bic"]) / 2 / found["own"].cells
        agreement = (
            f"log-likelihood {gains.mean():+.3f} a cell ({gains.min():+.3f} to {gains.max():+.3f})"
        )
        row(
            f"Sweep: {name}",
            ours,
            theirs,
            f"{theirs / ours:.1f}",
            agreement * (method == "published"),
        )
    x = np.random.default_rng(0).normal(size=(84_000, 4))
    sites, values = x[:20], np.sin(x[:20]).sum(1)
    for noise in (0.1, 1e-10):
        peer = GaussianProcessRegressor(RBF(1.5), alpha=noise, optimizer=None).fit(sites, values)
        own = GaussianProcess(Kernel(np.ones(1), np.full((1, 4), 1.5)), sites, noise, values[None])
        with threadpool_limits(1):
            ours, theirs = race(
                lambda own=own: own.predict(x),
                lambda peer=peer: peer.predict(x, return_std=True),
                repeats=9,
            )
        (means, variances), (expected, deviation) = own.predict(x), peer.predict(x, return_std=True)
        worst = max(np.abs(means - expected).max(), np.abs(np.sqrt(variances) - deviation).max())
        row(
            f"GP mean and deviation, noise {noise:g}",
            f"{ours:.4f}",
            f"{theirs:.4f}",
            f"{theirs / ours:.1f}",
            f"{worst / np.ptp(expected):.0e} of the range",
        )


def scale(scratch):
    header("Command line, 12 dates", "Seconds", "Peak GB")
    for side in (1000, 3163):
        if not (folder := scratch / f"catchment-{side}").exists():
            simulated = geosm.simulate.catchment(side, 12)
            geosm.write_maps(
                landscape(simulated).assign(saturation=simulated.truth["saturation"]), folder
            )
        row(
            f"{side**2 / 1e6:.0f} million cells",
            *measured("-m", "geosm", "place", folder, "-o", fresh(scratch)),
        )
        shutil.rmtree(scratch / "out")


def _sets():
    for name in ("true moisture", "retrieved at 90 m"):
        for seed in (2, 3):
            simulated = geosm.simulate.catchment(150, 80, seed=seed)
            maps = (
                simulated.truth
                if "true" in name
                else geosm.change_detection(simulated.s1, weather=simulated.weather)
            )
            yield f"Simulated, {name}", landscape(simulated)[["elevation", "slope", "aspect"]], maps
    if data := os.environ.get("GEOSM_TEST_DATA"):
        myanmar, farm = Path(data, "raster/myanmar-s1-dem"), Path(data, "tables/cookfarm")
        maps = geosm.change_detection(geosm.open_sentinel1(myanmar / "s1")).compute()
        yield from [("Myanmar", geosm.open_dem(myanmar / "dem.tif").compute(), maps)] * 2
        stack = rioxarray.open_rasterio(farm / "predictors_2012-03-25.tif", masked=True)
        layers = [
            stack[at].drop_vars("band").drop_attrs(deep=False).rename(name)
            for at, name in enumerate(("elevation", "wetness_index"))
        ]
        yield from [
            ("Cook Farm", layers, geosm.read_stations(farm / "readings.csv", crs=26911))
        ] * 2


def quality(_):
    runs = []
    for number, (name, layers, moisture) in enumerate(_sets()):
        for seed, (count, held_out) in enumerate(product((6, 12), (0.3, 0.4, 0.5))):
            design = geosm.place_sensors(
                layers, moisture, count, held_out=held_out, seed=6 * number + seed
            )
            runs.append(
                {"set": name, "coverage": design.scores["coverage"].item(), **design.comparison}
            )
    rivals = ["sensor_mean_rmse", "published_rmse", "random_published_rmse"]
    header(
        "12 runs each",
        "RMSE",
        "Gain on the sensors' mean (worst run)",
        "On the published method",
        "On random sites with its GP",
        "Random networks beaten",
        "In 90 % intervals",
        "True mean's RMSE",
    )
    for name, found in pd.DataFrame(runs).groupby("set", sort=False):
        gains = 100 * (1 - found[rivals].rdiv(found["rmse"], axis=0))
        plain, *others = (f"{gain:.1f} %" for gain in gains.mean())
        shares = (f"{100 * found[column].mean():.0f} %" for column in ("random_beaten", "coverage"))
        row(
            name,
            f"{found['rmse'].mean():.3g}",
            f"{plain} ({gains.iloc[:, 0].min():.1f} %)",
            *others,
            *shares,
            f"{found['areal_mean_rmse'].mean():.3g}",
        )


if __name__ == "__main__":
    main(__doc__, speed, scale, quality)
