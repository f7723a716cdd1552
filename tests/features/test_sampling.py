import dask.array as da
import numpy as np
import pandas as pd
import pyproj
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator

import geosm
from geosm.core.grid import shape_of
from geosm.io.sources import OneOpenSource

TO_DEGREES = pyproj.Transformer.from_crs(32632, 4326, always_xy=True)
PASSES = pd.date_range("2021-03-01 05:40", periods=6, freq="12D")


def cube(times=PASSES, side=10, size=24, seed=0, **ranges):
    rng, centres = np.random.default_rng(seed), side * (np.arange(size) + 0.5)
    dims, coords = ("y", "x"), {"y": 5_000_000 - centres, "x": 500_000 + centres}
    if times is not None:
        dims, coords = ("time", *dims), coords | {"time": times}
    shape = [len(coords[dim]) for dim in dims]
    layers = {name: (dims, rng.uniform(*ends, shape).astype("f4")) for name, ends in ranges.items()}
    return xr.Dataset(layers, coords).rio.write_crs(32632)


def probes(places, times=PASSES, **columns):
    """At metres east and south of the corner. Moisture tells each reading's place in `times`."""
    east, south = np.transpose(places)
    longitude, latitude = TO_DEGREES.transform(500_000 + east, 5_000_000 - south)
    return pd.DataFrame(
        {
            "station": np.repeat([f"P{n:03d}" for n in range(len(east))], len(times)),
            "longitude": longitude.repeat(len(times)),
            "latitude": latitude.repeat(len(times)),
            "time": np.tile(times, len(east)),
            "moisture": np.tile(0.1 + np.arange(len(times)) / 10_000, len(east)),
            **columns,
        }
    )


def reading_numbers(table):
    return ((table["moisture"] - 0.1) * 10_000).round(1).tolist()


@given(
    places=st.lists(st.tuples(*[st.integers(0, 239)] * 2), min_size=1, max_size=5),
    buffer=st.sampled_from([0, 10, 27]),
    chunks=st.none() | st.tuples(st.integers(2, 6), st.integers(5, 24), st.integers(5, 24)),
    south_up=st.booleans(),
)
def test_buffers_are_means_of_power_in_any_chunks(places, buffer, chunks, south_up):
    s1, places = cube(vv=(-20, -5), angle=(30, 45)), np.add(places, 0.37)
    given_cube = s1.isel(y=slice(None, None, -1)) if south_up else s1
    given_cube = (
        given_cube.chunk(dict(zip(s1["vv"].dims, chunks, strict=True))) if chunks else given_cube
    )
    table = geosm.sample(given_cube, probes(places), buffer=buffer)
    for (east, south), (_, rows) in zip(places, table.groupby("station"), strict=True):
        dx, dy = s1["x"] - 500_000 - east, 5_000_000 - s1["y"] - south
        near = s1.where((np.hypot(dx, dy) <= buffer) | ((abs(dx) < 5) & (abs(dy) < 5)))
        np.testing.assert_allclose(rows["angle"], near["angle"].mean(["y", "x"]), 1e-5)
        power = (10 ** (near["vv"] / 10)).mean(["y", "x"])
        np.testing.assert_allclose(rows["vv"], 10 * np.log10(power), 1e-5)


def test_each_cube_has_its_own_grid_and_dates():
    days = pd.date_range("2021-02-20 10:30", periods=9, freq="10D")
    bands = dict.fromkeys(["blue", "green", "red", "nir", "swir1", "swir2"], (0.05, 0.5))
    s1, s2 = cube(vv=(-20, -5)), cube(days, 20, 12, **bands)
    s2["nir"][3] = np.nan
    dem = cube(None, 30, 8, elevation=(0, 99))
    table = geosm.sample([s2, dem, s1], probes([(47, 111)]), buffer=0)
    assert len(table.attrs["recipe"]["features"]) == 6 + 1 + 1 + 7 + 5
    np.testing.assert_array_equal(table["time"], PASSES)
    np.testing.assert_array_equal(table["vv"], s1["vv"][:, 11, 4])
    assert (table["elevation"] == dem["elevation"][3, 1].item()).all()
    nir = s2["nir"][:, 5, 2].dropna("time")
    expected = PchipInterpolator(nir["time"].dt.dayofyear, nir)(PASSES.day_of_year)
    np.testing.assert_allclose(table["nir"], expected, 1e-6)
    np.testing.assert_allclose(
        table["ndvi"], (expected - table["red"]) / (expected + table["red"]), atol=1e-6
    )
    assert table["month_sin"][0] == 1
    np.testing.assert_allclose(table["gz"], np.sin(np.radians(table["latitude"])), 1e-6)
    np.testing.assert_allclose(np.linalg.norm(table[["gx", "gy", "gz"]], axis=1), 1, 1e-6)


def test_aspect_is_an_angle_and_classes_are_not_averaged():
    ground = cube(None, aspect=(0, 1))
    ground["aspect"][:] = np.where(np.arange(24) % 2, 350, 20)
    ground["cover"] = ground["aspect"].astype("i2")
    table = geosm.sample(
        [cube(vv=(-9, -8)), ground], probes([(99.9, 95)]), "aspect,cover", buffer=6
    )
    assert table["aspect"][0] == pytest.approx(5)
    assert table["cover"][0] == 350


def test_the_nearest_reading_within_the_tolerance():
    minutes = [[-50, 20], [-100, 400], [500, 600], [0, 1], [-10, 11], [179, 900]]
    times = PASSES.repeat(2) + pd.to_timedelta(np.ravel(minutes), "min")
    s1, readings = cube(vv=(-9, -8)), probes([(5, 5)], times)
    table = geosm.sample(s1, readings)
    assert reading_numbers(table) == [1, 2, 6, 8, 10]
    assert table.attrs["dropped"] == {"no reading in time": 1}
    assert reading_numbers(geosm.sample(s1, readings, tolerance="30min")) == [1, 6, 8]
    assert len(geosm.sample(s1, readings, tolerance="1d", time="2021-03")) == 3


def test_daily_readings_and_undated_maps_go_by_the_local_day():
    evening = cube(pd.to_datetime(["2021-06-02 23:50"]), vv=(-9, -8))  # past midnight at 9° east
    days = pd.date_range("2021-06-01", periods=4)
    assert reading_numbers(geosm.sample(evening, probes([(5, 5)], days))) == [2]
    hours = pd.date_range("2021-06-01", periods=96, freq="h")
    undated = cube(days[1:2], vv=(-9, -8))
    assert reading_numbers(geosm.sample(undated, probes([(5, 5)], hours))) == [
        np.mean(range(24, 48))
    ]


def test_power_is_not_taken_for_decibels():
    with pytest.raises(geosm.UnitsError, match="must be in dB"):
        geosm.sample(cube(vv=(0.01, 0.3)), probes([(55, 55)]))


def test_dropped_rows_are_counted_by_reason():
    s1 = cube(vv=(-9, -8))
    s1["vv"][0] = np.nan
    readings = probes([(5, 5), (50, 50), (900, 5)], soil_temperature=np.resize([5, 5, -1], 18))
    with pytest.warns(geosm.GeosmWarning, match="off the grid: P002"):
        table = geosm.sample(s1, readings.drop(index=1))
    assert table.attrs["dropped"] == {
        "off the grid": 6,
        "no reading in time": 1,
        "frozen": 4,
        "no vv": 2,
    }
    assert len(table) == 5
    weather = pd.DataFrame({"date": PASSES.floor("D"), "temperature (C)": [3, -3, 3, 3, 3, 3]})
    assert geosm.sample(s1, probes([(5, 5)]), weather=weather).attrs["dropped"] == {
        "frozen": 1,
        "no vv": 1,
    }


def test_only_the_blocks_that_hold_stations_are_computed():
    s1, seen = cube(vv=(-9, -8)).chunk(y=6, x=6), []

    def watched(block, block_id=None):
        seen.append(block_id)
        return block

    s1["vv"].data = da.map_blocks(watched, s1["vv"].data, meta=np.empty((0, 0, 0), "f4"))
    geosm.sample(s1, probes([(25, 25), (35, 35), (205, 95)]))
    assert sorted(seen) == [(0, 0, 0), (0, 1, 3)]


@pytest.mark.parametrize("resolution", [None, 90])
def test_files_are_read_by_the_tile(tmp_path, monkeypatch, resolution):
    simulated = geosm.simulate.catchment(192, 3)
    for step in range(3):
        path = tmp_path / simulated.scene_name(step)
        simulated.write_raster(path, simulated.scene(step), blockxsize=48, blockysize=48)
    s1, stations = geosm.open_sentinel1(tmp_path, resolution=resolution), simulated.stations(3)
    expected = geosm.sample(s1.compute(), stations, buffer=100)
    pixels, read = [], OneOpenSource.read

    def watched(self, source, bands, window, *out):
        pixels.append(np.prod(shape_of(window)))
        return read(self, source, bands, window, *out)

    monkeypatch.setattr(OneOpenSource, "read", watched)
    pd.testing.assert_frame_equal(geosm.sample(s1, stations, buffer=100), expected, atol=1e-5)
    assert 0 < sum(pixels) <= 3 * 3 * 48**2  # a tile for each station and date, of 16


def test_the_recipe_travels_from_the_table_to_the_model(tmp_path):
    simulated = geosm.simulate.catchment(40, 50)
    stations = simulated.stations(6).assign(sand=lambda rows: rows["latitude"] % 0.01)
    table = geosm.sample(
        simulated.s1, stations, "vv,sand", saturation=True, buffer=0, method="Cubic"
    )
    maps = geosm.change_detection(simulated.s1, resolution="native", keep_masked=True)
    np.testing.assert_array_equal(
        table["saturation"], geosm.sample(maps, stations, buffer=0)["saturation"]
    )
    geosm.write_samples(table, tmp_path / "table.csv")
    direct, by_file = (
        geosm.train(one, model="ridge") for one in (table[table["vv"] < 0], tmp_path / "table.csv")
    )
    model = geosm.load_model(by_file.save(tmp_path / "model.geosm"))
    assert model.recipe == direct.recipe
    assert model.features == ["vv", "sand", "saturation"]
    assert model.recipe.reference_period == ("2021-01-03", "2021-10-23")
    assert (model.recipe.gap_method, model.facts.features[0].units) == ("cubic", "dB")
    np.testing.assert_allclose(model.predict(table), direct.predict(table), 1e-6)
    (tmp_path / "own.csv").write_text("mine")
    with pytest.raises(geosm.OutputError, match="no sampled table"):
        geosm.write_samples(table, tmp_path / "own.csv")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: t.rename(columns={"latitude": "longitude", "longitude": "latitude"}),
            {},
            "swapped",
        ),
        (lambda t: t.assign(longitude=-t["longitude"]), {}, "No station lies on"),
        (lambda t: t.drop(columns=["latitude", "longitude"]), {}, "--locations"),
        (lambda t: t.assign(time=t["time"] + pd.Timedelta(days=999)), {}, "No reading lies"),
        (lambda t: t, {"features": "vv,ndvi,clay"}, "lack ndvi, clay"),
        (lambda t: t, {"tolerance": "soon"}, "30min"),
        (lambda t: t, {"buffer": 1e6}, "0 to 1000 metres"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(geosm.GeosmError, match=message):
        geosm.sample(cube(vv=(-9, -8)), change(probes([(5, 5)])), **options)
