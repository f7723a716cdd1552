"""Sampling and training, on simulated stations.

python benchmarks/learning.py SCRATCH [sizes] [reading] [sampling] [stacking] [interfaces]
"""

import shutil
import time
from functools import partial

from timing import THREADS, fresh, header, main, measured, race, row  # sets the threads, so first

# isort: split
import numpy as np
import pandas as pd
from distributed import LocalCluster
from joblib import parallel_config
from sklearn.base import clone
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

import geosm
from geosm.models.stacking import Stack

TRAIN = "import sys, geosm; geosm.train(sys.argv[1])"


def simulated_table(rows, features=22):
    rng = np.random.default_rng(0)
    site = rng.integers(max(10, rows // 150), size=rows)
    x = rng.normal(size=(rows, features))
    x[:, 3:7] = rng.normal(size=(site.max() + 1, 4))[site]
    signal = x[:, 0] / (1 + np.exp(x[:, 1])) + 0.4 * x[:, 3] + 0.3 * np.sin(2 * x[:, 2])
    moisture = 0.3 + 0.05 * (signal + 0.3 * np.sin(site) + 0.4 * rng.normal(size=rows))
    names = ["vv", "ndvi", "vh", *(f"feature{n}" for n in range(3, features))]
    return pd.DataFrame(x.round(4), columns=names).assign(station=site, moisture=moisture.clip(0))


def sel_loop(s1, stations):
    """Unbuffered, and with the nearest reading of each pass."""
    tables = []
    for _, readings in stations.groupby("station"):
        point = readings.geometry.iloc[0]
        passes = s1.sel(x=point.x, y=point.y, method="nearest").compute().to_dataframe()
        near = {"direction": "nearest", "tolerance": pd.Timedelta("3h")}
        tables.append(pd.merge_asof(passes, readings[["time", "moisture"]], "time", **near))
    return pd.concat(tables)


def reading(scratch):
    header("Readings in a CSV file", "read_stations (s)", "pandas.read_csv (s)", "Ratio")
    for rows in (200_000, 2_000_000):
        site, hours = np.divmod(np.arange(rows), 20_000)
        rng, path = np.random.default_rng(0), scratch / "readings.csv"
        columns = {"site": site, "time": pd.Timestamp("2020") + pd.to_timedelta(hours, "h")}
        columns |= {"lon": 10 + site / 64, "lat": 50 + site / 64, "depth": 5}
        columns |= {"sm": rng.uniform(0.05, 0.5, rows), "temp": rng.normal(10, 5, rows)}
        pd.DataFrame(columns).round({"sm": 4, "temp": 2}).to_csv(path, index=False)
        ours, bare = race(partial(geosm.read_stations, path), partial(pd.read_csv, path), repeats=2)
        row(f"{rows:,}", ours, bare, f"{ours / bare:.1f}")


def sampling(scratch):
    header(
        "60 dates of 2,048 × 2,048", "Stations", "geosm (s)", "Loop over .sel (s)", "Times faster"
    )
    simulated, folder = geosm.simulate.catchment(2048, 60), scratch / "s1-for-sampling"
    if not folder.exists():
        (draft := fresh(scratch)).mkdir()
        for step in range(60):
            simulated.write_raster(draft / simulated.scene_name(step), simulated.scene(step))
        draft.rename(folder)
    lazy = geosm.open_sentinel1(folder)
    for name, s1, count, looped in (
        ("in memory", lazy.compute(), 1000, 1000),
        ("files; the loop timed on 10", lazy, 1000, 10),
        ("files", lazy, 10, 10),
    ):
        stations = geosm.read_stations(simulated.stations(count))
        some = stations[stations["station"].isin(stations["station"].unique()[:looped])]
        ours, theirs = race(
            lambda s1=s1, given=stations: geosm.sample(s1, given, keep_frozen=True),
            lambda s1=s1, given=some.to_crs(32632): sel_loop(s1, given),  # noqa: B008
            repeats=2,
        )
        theirs *= count / looped
        row(name, count, ours, theirs, f"{theirs / ours:.0f}")


def nested_scores(members, x, y, groups):
    """The held-out scores and the final model, through scikit-learn."""
    folds = np.empty(len(y), int)
    for fold, (_, rows) in enumerate(GroupKFold(5).split(x, groups=groups)):
        folds[rows] = fold
    for fold in range(6):
        seen = folds != fold
        inner = list(GroupKFold(4 if fold < 5 else 5).split(x[seen], groups=folds[seen]))
        with parallel_config("threading"), threadpool_limits(1):
            stack = StackingRegressor(members, Ridge(), cv=inner, n_jobs=THREADS)
            stack.fit(x[seen], y[seen]).predict(x[folds == fold % 5])


def stacking(_):
    table = simulated_table(5000).rename(columns={"vv": "a", "vh": "b", "ndvi": "c"})
    x, y = table.iloc[:, :22].to_numpy("f4"), table["moisture"].to_numpy()
    header("5,000 rows, 22 features", "geosm (s)", "Peer (s)", "Times faster")
    members = geosm.make_estimator("stack").estimators
    groups = table["station"].to_numpy()
    splits = [seen for seen, _ in GroupKFold(5).split(x, groups=groups)] + [slice(None)]

    def base_fits():
        with threadpool_limits(1):
            for seen in splits:
                for _, member in members:
                    clone(member).fit(x[seen], y[seen])

    ours, bare = race(lambda: Stack(members).fit(x, y, groups), base_fits, repeats=2)
    row("one stack beside its 18 base fits, 1 thread", ours, bare, bare / ours)
    # Single rows as groups leave one split, as the peer has.
    ours, theirs = race(
        lambda: geosm.train(table.drop(columns="station"), group=False),
        lambda: nested_scores(members, x, y, np.arange(len(y))),
        repeats=2,
    )
    row("nested scores and the final stack, beside StackingRegressor", ours, theirs, theirs / ours)


def table_file(scratch, rows):
    simulated_table(rows).to_csv(path := scratch / f"table-{rows}.csv", index=False)
    return path


def sizes(scratch):
    header("The default with all its scores, 22 features", "Seconds", "Peak GB")
    for rows in (200, 5000, 20_000, 200_000):
        row(f"{rows:,} rows", *measured("-c", TRAIN, table_file(scratch, rows)))


def interfaces(scratch):
    header(
        "The default", "Python (s)", "Command line, with figures (s)", "Two worker processes (s)"
    )
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for rows in (200, 200, 3000):
            path, seconds = table_file(scratch, rows), []
            for scheduler in (None, cluster.scheduler_address):
                start = time.perf_counter()
                geosm.train(path, scheduler=scheduler)
                seconds.append(time.perf_counter() - start)
            command, _ = measured("-m", "geosm", "train", path, "-o", fresh(scratch))
            row(f"{rows:,} rows", seconds[0], command, seconds[1])
    shutil.rmtree(scratch / "out")


if __name__ == "__main__":
    main(__doc__, sizes, reading, sampling, stacking, interfaces)
