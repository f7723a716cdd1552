"""Users' own Datasets, names and models."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import rioxarray
import shapely
import xarray as xr
import xgboost
from dask.base import tokenize
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.svm import SVR

import geosm
from geosm.cli import main
from geosm.mapping import quicklook

SHAPE = (12, 15)
QUIET = {"n_estimators": 8, "n_jobs": 1}


def frame_of(*names):
    values = np.random.default_rng(0).random((np.prod(SHAPE), len(names)))
    return pd.DataFrame(values, columns=names), values @ np.arange(1, len(names) + 1)


def cube_of(frame):
    axes = {"y": 50 + 0.001 * np.arange(SHAPE[0]), "x": 8 + 0.001 * np.arange(SHAPE[1])}
    layers = {name: (("y", "x"), frame[name].to_numpy().reshape(SHAPE)) for name in frame}
    return xr.Dataset(layers, axes).rio.write_crs(4326).transpose("x", "y")


def mapped(model, cube, **options):
    return geosm.predict(model, cube, **options)["moisture"].sortby("y").to_numpy().ravel()


@pytest.mark.parametrize(
    "names",
    [
        ("sand (5 cm)", "sand (30 cm)"),
        ("VV-VH ratio", "VV/VH ratio"),
        ("clay 0.5", "clay 05"),
        ("month", "gx", "moisture", "saturation", "ndvi", "red", "nir"),
    ],
)
def test_names_that_look_alike_keep_their_own_layers(names):
    frame, y = frame_of(*names)
    model = lightgbm.LGBMRegressor(verbose=-1, **QUIET).fit(frame, y)  # it rewrites spaces
    cube = cube_of(frame[list(names)[::-1]].rename(columns={"ndvi": "NDVI"}))
    np.testing.assert_allclose(mapped(model, cube), model.predict(frame), atol=1e-5)


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (["sand (30 cm)"], ["sand (5 cm)"], "lack sand"),
        (["VV-VH"], ["VV/VH"], "lack VV-VH"),
        (["Sand", "SAND"], ["sand"], "would both be sand"),
        (["sand"], ["Sand", "SAND"], "could be Sand or SAND"),
        (["Height (m)"], ["height (cm)"], "learnt Height .* in m, and it is given in cm"),
    ],
)
def test_a_name_is_not_guessed(fitted, given, message):
    with pytest.raises(geosm.InputError, match=message):
        geosm.predict(LinearRegression().fit(*frame_of(*fitted)), cube_of(frame_of(*given)[0]))


def test_a_series_keeps_its_precision_and_one_pass_its_date():
    frame, y = frame_of("VV", "seconds")
    frame["seconds"] = 1.6e9 + 10 * frame["seconds"]
    model, day = LinearRegression().fit(frame, y), np.datetime64("2021-05-01", "ns")
    cube = cube_of(frame[["VV"]].astype("f4")).assign_coords(time=day).assign(seconds=1.6e9 + 7)
    assert geosm.predict(model, cube)["time"] == day
    expected = model.predict(frame.assign(seconds=1.6e9 + 7))
    np.testing.assert_allclose(mapped(model, cube), expected, atol=1e-5)


def test_a_sparse_step_keeps_its_meaning():
    frame, y = frame_of("a", "b")
    bins = KBinsDiscretizer(strategy="uniform")
    model = make_pipeline(bins, xgboost.XGBRegressor(**QUIET)).fit(frame, y)
    np.testing.assert_allclose(mapped(model, cube_of(frame)), model.predict(frame), atol=1e-5)


def test_classes_reach_their_library_or_are_refused():
    frame, y = frame_of("a", "cover")
    frame["cover"] = 10 + 10 * (4 * frame["cover"]).astype(int)
    cube, labelled = cube_of(frame), frame.astype({"cover": "category"})
    cat = catboost.CatBoostRegressor(8, verbose=False, allow_writing_files=False, thread_count=1)
    cat.fit(frame, y, cat_features=["cover"])
    np.testing.assert_allclose(mapped(cat, cube), cat.predict(frame), atol=1e-5)
    linear = xgboost.train({"booster": "gblinear"}, rows := xgboost.DMatrix(frame, y), 3)
    np.testing.assert_allclose(mapped(linear, cube), linear.predict(rows), atol=1e-5)
    ordered = frame.astype({"cover": pd.CategoricalDtype([10, 20, 30, 40], ordered=True)})
    for model in (
        lightgbm.LGBMRegressor(verbose=-1, **QUIET).fit(labelled, y).booster_,
        lightgbm.LGBMRegressor(verbose=-1, **QUIET).fit(ordered, y),
        xgboost.XGBRegressor(enable_categorical=True, **QUIET).fit(labelled, y),
    ):
        with pytest.raises(geosm.InputError, match="pandas categories"):
            geosm.predict(model, cube)
    with pytest.raises(geosm.OptionError, match="classifier"):
        geosm.predict(catboost.CatBoostClassifier(), cube)


def test_nan_is_no_guess_for_a_model_without_a_rule():
    frame, y = frame_of("a", "b")
    model = GradientBoostingRegressor(n_estimators=3).fit(frame, y)
    with pytest.raises(geosm.InputError, match="NaN"):
        geosm.predict(model, cube_of(frame), allow_missing=True)


def test_lazy_maps_keep_the_model_as_it_was():
    frame, y = frame_of("a", "b")
    model, cube = SVR().fit(frame, y), cube_of(frame).chunk(x=7)
    expected, maps = model.predict(frame), geosm.predict(model, cube)
    assert tokenize(maps) != tokenize(geosm.predict(model, cube))  # so a run is never resumed
    model.fit(frame, -y)
    np.testing.assert_allclose(maps["moisture"].sortby("y").values.ravel(), expected, atol=1e-5)


@pytest.fixture(scope="module")
def simulated():
    return geosm.simulate.catchment((40, 50), 12)


def test_features_come_from_where_the_table_took_them(simulated):
    s1, stations = simulated.s1, simulated.stations(5)
    own = s1.assign(gx=s1["vh"].isel(time=0, drop=True))
    read, computed = (
        geosm.train(geosm.sample(cube, stations, "vv,gx"), model="ridge") for cube in (own, s1)
    )
    xr.testing.assert_equal(geosm.predict(computed, own), geosm.predict(computed, s1))
    with pytest.raises(geosm.InputError, match="lack gx"):
        geosm.predict(read, s1)
    with pytest.raises(geosm.UnitsError, match="must be in dB"):
        geosm.predict(computed, s1.assign(vv=(10 ** (s1["vv"] / 10)).drop_attrs(deep=False)))


def command(*words):
    main(list(map(str, words)))


def test_an_outline_leaves_slopes_and_drainage_as_they_are(simulated, tmp_path):
    simulated.write(tmp_path)
    sources, model = (tmp_path / "s1", tmp_path / "dem.tif"), tmp_path / "model.geosm"
    terrain = geosm.terrain_attributes(geosm.open_dem(sources[1]), hydrology=True)
    cubes = [simulated.s1, terrain]
    table = geosm.sample(cubes, simulated.stations(6), "vv,slope,wetness_index")
    expected = geosm.predict(trained := geosm.train(table, model="ridge"), cubes)["moisture"]
    west, south, _, _ = simulated.grid.boundingbox
    circle = shapely.Point(west + 700, south + 600).buffer(300)
    simulated.outline.set_geometry([circle], crs=32632).to_file(aoi := tmp_path / "aoi.geojson")
    command("predict", trained.save(model), *sources, "--aoi", aoi, "-o", tmp_path / "out")
    found = geosm.open_maps(tmp_path / "out")["moisture"].compute()
    assert found.count() == geosm.predict(trained, cubes, aoi=aoi)["moisture"].count()
    assert abs(found - expected).max() < 1e-4


def test_the_bands_of_one_raster_are_enough(simulated, tmp_path, capsys):
    bands = dict(
        zip(("DEM", "TWI"), np.random.default_rng(0).random((2, 40, 50), "f4"), strict=True)
    )
    simulated.write_raster(path := tmp_path / "stack.tif", bands)
    table = pd.DataFrame({name: values.ravel() for name, values in bands.items()})
    table = table.assign(
        moisture=0.1 + table["DEM"] / 5 + table["TWI"] / 9, station=table.index % 5
    )
    model = geosm.train(table, model="ridge")
    words = ["predict", model.save(tmp_path / "m.geosm"), "-o", tmp_path / "out"]
    words += ["--layer", f"DEM={path}", "--layer", f"TWI={path}"]
    command(*words)
    found = geosm.open_maps(tmp_path / "out")["moisture"]
    np.testing.assert_allclose(found.values.ravel(), model.predict(table), atol=1e-6)
    stack = geosm.predict(model, rioxarray.open_rasterio(path))["moisture"]
    np.testing.assert_array_equal(stack, found)
    simulated.outline.to_file(zones := tmp_path / "zones.geojson")
    with pytest.raises(SystemExit):
        command(*words, "--zones", zones)
    assert "--time" in capsys.readouterr().err
    command(*words[:-2], "--constant", "twi=50", "--time", "2021-05-01")
    assert "most by TWI 100 %." in capsys.readouterr().out


def test_the_quicklook_does_not_call_a_gap_inside_the_range(simulated, tmp_path, monkeypatch):
    s1 = simulated.s1.isel(time=[0, 1]).copy(deep=True)
    s1["vv"][0], s1["vv"][1], s1["vv"][1, :5] = -41, -40, np.nan
    geosm.write_maps(s1, tmp_path / "s1")
    vv = np.linspace(-15, -5, 100)
    table = pd.DataFrame({"vv": vv, "moisture": 0.45 + vv / 200, "station": np.arange(100) % 5})
    model = geosm.train(table, features="vv", model="ridge").save(tmp_path / "m.geosm")
    drawn, draw = [], quicklook._draw_classes
    monkeypatch.setattr(quicklook, "_draw_classes", lambda *a: (drawn.append(a[1]), draw(*a)))
    command("predict", model, tmp_path / "s1", "-o", tmp_path / "out")
    assert (drawn[0].numbers == 1).all()
