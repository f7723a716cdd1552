import lightgbm
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geosm
from geosm.cli import main
from geosm.core.encodings import position_features
from geosm.features.position import Positions
from geosm.io.sources import OneOpenSource
from geosm.models.designs import make_estimator

BANDS = ["blue", "green", "red", "nir", "swir1", "swir2"]


@pytest.fixture(scope="module")
def simulated():
    return geosm.simulate.catchment((40, 50), 44)


@pytest.fixture(scope="module")
def cubes(simulated):
    rng, s1 = np.random.default_rng(0), simulated.s1
    days = pd.date_range("2020-12-20 10:30", periods=30, freq="10D")
    values = rng.uniform(0.05, 0.5, (6, 30, 40, 50)).astype("f4")
    values[:, rng.random(values.shape[1:]) < 0.3] = np.nan
    layers = {
        band: (("time", "y", "x"), v, {"units": "1"}) for band, v in zip(BANDS, values, strict=True)
    }
    ground = s1.drop_dims("time")
    dem = ground.assign(elevation=(("y", "x"), simulated.land.elevation, {"units": "m"}))
    return [s1, xr.Dataset(layers, ground.coords).assign_coords(time=days), dem]


@pytest.fixture(scope="module")
def table(simulated, cubes):
    stations = simulated.stations(8)
    stations["longitude"] += 1e-4  # off the pixels' centres
    return geosm.sample(cubes, stations, buffer=0, saturation=True, max_gap=45)


@pytest.fixture(scope="module")
def model(table):
    return geosm.train(table, folds=3)


@pytest.fixture(scope="module")
def maps(model, cubes):
    return geosm.predict(model, cubes)


def at_rows(layer, table):
    x, y = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(
        table["longitude"], table["latitude"]
    )
    where = {"x": x, "y": y, "time": table["time"].to_numpy()}
    return layer.sel({name: xr.DataArray(at) for name, at in where.items()}, method="nearest")


def test_the_map_at_a_station_is_the_prediction_from_its_row(maps, model, table):
    assert len(model.features) == 23
    expected = model.predict_interval(table)
    for name, column in (
        ("moisture",) * 2,
        ("moisture_lower", "lower"),
        ("moisture_upper", "upper"),
    ):
        np.testing.assert_allclose(at_rows(maps[name], table), expected[column], atol=1e-7)
    assert not at_rows(maps["outside"], table).any()
    assert maps["moisture"].attrs["units"] == "m3/m3"
    assert 0 <= maps["moisture_lower"].min() < maps["moisture_upper"].max() <= 1


@settings(max_examples=6)
@given(
    chunks=st.lists(
        st.none() | st.tuples(st.integers(8, 44), st.integers(17, 40), st.integers(20, 50)),
        min_size=3,
        max_size=3,
    ),
    steps=st.sets(st.integers(0, 43), min_size=1, max_size=3),
)
def test_any_chunks_and_dates_give_the_same_maps(model, cubes, maps, chunks, steps):
    given_cubes = [
        cube.chunk(
            {
                dim: size
                for dim, size in zip(("time", "y", "x"), sizes, strict=True)
                if dim in cube.dims
            }
        )
        if sizes
        else cube
        for cube, sizes in zip(cubes, chunks, strict=True)
    ]
    expected = maps.isel(time=sorted(steps))
    found = geosm.predict(model, given_cubes[::-1], list(expected.indexes["time"].floor("D")))
    assert bool(found["moisture"].chunks) == any(chunks)
    xr.testing.assert_allclose(found, expected, atol=1e-7)


def test_later_scenes_keep_the_reference_period(model, cubes, maps):
    later = cubes[0].assign_coords(time=cubes[0]["time"] + np.timedelta64(360, "D"))
    longer = xr.concat([cubes[0], later + np.float32(3)], "time", combine_attrs="override")
    found = geosm.predict(model, [longer, *cubes[1:]], "2021-06")
    np.testing.assert_allclose(found["moisture"], maps["moisture"].sel(time="2021-06"), atol=1e-5)
    with pytest.raises(geosm.RecordError, match="relative to 2021-01-03"):
        geosm.predict(model, [later, *cubes[1:]])


def test_outside_names_the_feature_farthest_out(model, cubes, maps, table):
    high = cubes[2].copy(deep=True)
    high["elevation"][:10] += 5000
    outside = geosm.predict(model, [*cubes[:2], high], "2021-06")["outside"]
    valid = maps["moisture"].sel(time="2021-06").notnull()
    assert (outside == model.features.index("elevation") + 1)[:, :10].equals(valid[:, :10])
    np.testing.assert_array_equal(outside[:, 10:], maps["outside"].sel(time="2021-06")[:, 10:])


def test_frost_and_water_are_masked(model, cubes, maps, simulated):
    lake = cubes[2]["elevation"].copy(data=simulated.land.lake.astype("u1"))
    found = geosm.predict(model, cubes, weather=simulated.weather, water=lake)
    days = maps.indexes["time"].floor("D")
    frozen = xr.DataArray(simulated.weather["temperature"][days].to_numpy() < 0, dims="time")
    assert frozen.any() and lake.any()
    expected = maps["moisture"].where(~frozen & (lake == 0))
    np.testing.assert_allclose(found["moisture"], expected, atol=1e-7)


def test_positions_are_those_of_each_pixel(simulated):
    positions, window = Positions.of(simulated.grid), (slice(3, 40), slice(20, 50))
    rows, columns = np.mgrid[window]
    place = simulated.grid.affine @ (columns + 0.5, rows + 0.5)
    exact = position_features(
        *pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(*place)
    )
    for name, values in positions.within(window).items():
        np.testing.assert_allclose(values, exact[name], 0, 6e-8)
        np.testing.assert_array_equal(
            values.ravel(), positions.at(rows.ravel(), columns.ravel())[name]
        )


class Counting:
    rows = 0

    def predict(self, x):
        self.rows += len(x)
        assert np.isfinite(x).all()
        return x[:, 0] + x[:, 1]


def test_only_pixels_inside_the_area_with_all_inputs_reach_the_model(simulated):
    s1, model = simulated.s1.isel(time=[0]).copy(deep=True), Counting()
    s1["vv"][0, 2, :4], s1["vv"][0, 3, 0] = np.nan, np.inf
    west, _, _, north = simulated.grid.boundingbox
    box = simulated.outline.set_geometry(
        [shapely.box(west, north - 300, west + 600, north)], crs=32632
    )
    found = geosm.predict(model, s1.chunk(y=10, x=10), features="vv,k", constants={"k": 2}, aoi=box)
    assert model.rows == 0
    values = found["moisture"].compute(scheduler="sync")
    assert model.rows == values.notnull().sum() == 10 * 20 - 5
    np.testing.assert_array_equal(values[0, 4:10, :20], s1["vv"][0, 4:10, :20] + 2)


@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm.LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1),
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        make_estimator("ridge+svm"),
        make_estimator("dnn", max_epochs=2),
    ],
)
def test_any_regressor_by_the_names_that_it_was_fitted_with(estimator, cubes, table):
    names = {"VH": "vh", "month_cos": "month_cos", "Elevation": "elevation", "VV": "vv"}
    frame = pd.DataFrame({given: table[own] for given, own in names.items()})
    found = geosm.predict(
        estimator.fit(frame, table["moisture"]),
        [cubes[2], cubes[0].isel(y=slice(None, None, -1))],
        "2021-03",
    )
    assert list(found) == ["moisture"]
    march = table["time"].dt.month == 3
    np.testing.assert_allclose(
        at_rows(found["moisture"], table[march]), estimator.predict(frame[march]), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_missing_values_reach_a_library_only_on_request(cubes):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((2000, 2)) < 0.3, np.nan, rng.normal(size=(2000, 2)))
    model = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1).fit(
        x, np.isnan(x[:, 0]) + np.nan_to_num(x[:, 1])
    )
    cube = cubes[2].assign(
        {name: (("y", "x"), x[:, n].reshape(40, 50)) for n, name in enumerate("ab")}
    )
    for allowed, lacking in ((False, np.isnan(x).any(axis=1)), (True, np.isnan(x).all(axis=1))):
        found = geosm.predict(model, cube, features=["a", "b"], allow_missing=allowed)["moisture"]
        assert found.dims == ("y", "x")
        np.testing.assert_allclose(
            found.values.ravel(), np.where(lacking, np.nan, model.predict(x)), atol=1e-6
        )


def test_series_categories_and_any_date(cubes, simulated):
    s2 = cubes[1].assign(rain=("time", np.arange(30.0)))
    table = geosm.sample(s2, simulated.stations(5), "ndvi,rain", buffer=0, tolerance="6h")
    table["crop"] = np.resize(["Rye", "maize"], len(table))
    model = geosm.train(table, features="ndvi,crop,rain", model="ridge")
    found = geosm.predict(model, s2, constants={"crop": "rye"})["moisture"]
    np.testing.assert_allclose(
        at_rows(found, table), model.predict(table.assign(crop="rye")), atol=1e-6
    )
    green = geosm.train(table, features="ndvi", model="ridge")
    assert geosm.predict(green, s2, ["2021-02-01", "2021-02-02"]).indexes["time"].day.tolist() == [
        1,
        2,
    ]


def test_refusals(model, cubes, table):
    s1, s2, dem = cubes
    unnamed = LinearRegression().fit(table[["vv", "vh"]].to_numpy(), table["moisture"])
    feet = dem.assign(elevation=dem["elevation"].assign_attrs(units="ft"))
    for message, arguments, options in (
        ("lack blue, green, .*elevation.*--constant", (model, s1), {}),
        ("learnt elevation in m, and it is given in ft", (model, [s1, s2, feet]), {}),
        ("grid of elevation.*like=", (model, [s1, s2, dem.assign_coords(x=dem["x"] + 15)]), {}),
        ("No date lies in 2021-06-03", (model, cubes, ["2021-06-01", "2021-06-03"][1:]), {}),
        ("without names for its 2", (unnamed, s1), {}),
        ("without names for its 2", (unnamed, s1), {"features": "vv"}),
        ("not fitted", (LinearRegression(), s1), {"features": "vv"}),
        ("classifier", (RandomForestClassifier(), s1), {}),
        ("no feature clay", (model, cubes), {"constants": {"clay": 1}}),
        ("must be a number", (model, cubes), {"constants": {"elevation": "high"}}),
        ("outside the cubes", (model, cubes), {"aoi": (8, 40, 8.1, 40.1)}),
    ):
        with pytest.raises(geosm.GeosmError, match=message):
            geosm.predict(*arguments, **options)


@pytest.fixture(scope="module")
def files(simulated, cubes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    simulated.write(folder)
    (folder / "s2").mkdir()
    for step, day in enumerate(cubes[1].indexes["time"]):
        bands = {band: cubes[1][band][step].to_numpy() for band in BANDS}
        simulated.write_raster(folder / "s2" / f"S2_{day:%Y%m%dT%H%M%S}.tif", bands)
    return folder


def test_one_date_reads_one_scene(files, table, monkeypatch):
    s1, read, seen = geosm.open_sentinel1(files / "s1"), OneOpenSource.read, set()
    model = geosm.train(table, features="vv,angle", model="ridge")
    monkeypatch.setattr(
        OneOpenSource,
        "read",
        lambda self, source, *rest: (seen.add(source.name), read(self, source, *rest))[1],
    )
    assert geosm.predict(model, s1, "2021-01-15")["moisture"].notnull().all()
    assert len(seen) == 1


@pytest.mark.xdist_group("cluster")
@pytest.mark.filterwarnings("ignore:.*cloud")
def test_the_command_on_threads_and_on_a_cluster(files, model, maps, simulated, tmp_path, capsys):
    from distributed import LocalCluster

    command = [
        "predict",
        model.save(tmp_path / "model.geosm"),
        files / "s1",
        files / "s2",
        files / "dem.tif",
    ]
    command += [
        "--time",
        "2021-05",
        "--time",
        "2021-07-02",
        "--aoi",
        files / "outline.geojson",
        "--zones",
        files / "zones.geojson",
    ]
    main(list(map(str, [*command, "-o", tmp_path / "threads"])))
    assert "outside what it was trained on" in capsys.readouterr().out
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        main(
            list(
                map(
                    str,
                    [
                        *command,
                        "-o",
                        tmp_path / "cluster",
                        "--scheduler",
                        cluster.scheduler_address,
                    ],
                )
            )
        )
    found = geosm.open_maps(tmp_path / "threads").compute()
    xr.testing.assert_identical(found, geosm.open_maps(tmp_path / "cluster"))
    assert found.sizes["time"] == 6
    expected = maps["moisture"].sel(time=found["time"], x=found["x"], y=found["y"])
    # Cropping moves the pixels between which positions are interpolated.
    assert (abs(found["moisture"] - expected) < 1e-5).sum() > 0.99 * found["moisture"].count()
    catchment, zones = (
        pd.read_csv(tmp_path / "threads" / f"{name}.csv") for name in ("catchment", "zones")
    )
    np.testing.assert_allclose(
        catchment["mean_moisture"], found["moisture"].mean(["y", "x"]), atol=1e-4
    )
    shares = (found["outside"] > 0).sum(["y", "x"]) / found["moisture"].count(["y", "x"])
    np.testing.assert_allclose(catchment["outside_fraction"], shares, atol=1e-4)
    assert zones["zone"].tolist() == ["upper"] * 6 + ["lower"] * 6
