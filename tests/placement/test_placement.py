import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import ttest_rel
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import geosm
from geosm.cli import main
from geosm.models.gp import likeliest_length
from geosm.models.mixture import MixtureFitter
from geosm.placement import survey


@pytest.fixture(scope="module")
def design(dem, moisture):
    return geosm.place_sensors(dem, moisture, [5, 8, 12], seasons={"summer": "5-9"})


def xy(points):
    return shapely.get_coordinates(points.geometry)


def at(layer, points):
    x, y = map(xr.DataArray, xy(points).T)
    return layer.sel(x=x, y=y, method="nearest")


def test_it_beats_its_rivals_on_a_simulated_catchment(design):
    found = design.comparison
    assert found["rmse"] < 0.7 * found["random_published_rmse"]
    assert found["rmse"] < min(
        found["sensor_mean_rmse"], found["published_rmse"], found["random_rmse"]
    )
    assert len(design.random) == 200
    assert design.scores["coverage"].between(0.85, 0.95).all()
    assert "never saw" in repr(design)
    assert set(design.seasons["summer"].variance.index.month) == {5, 6, 7, 8, 9}


def test_the_maps_and_scores_are_those_of_the_sites(design, moisture, dem):
    later, maps = moisture[-24:], design.maps.compute()
    others = xr.ones_like(maps["prediction"], bool)
    for x, y in xy(design.sites):
        others.loc[y, x] = False
    own = design.scores.loc[design.count]
    plain = (later - at(later, design.sites).mean("dim_0")).where(others)
    assert own["sensor_mean_rmse"] == pytest.approx(np.sqrt((plain**2).mean()).item(), rel=1e-4)
    errors = (maps["prediction"] - later.mean("time")).where(others)
    assert own["period_rmse"] == pytest.approx(np.sqrt((errors**2).mean()).item(), rel=1e-3)
    np.testing.assert_array_equal(at(maps["cluster"], design.sites), design.sites["cluster"])
    np.testing.assert_array_equal(at(dem["elevation"], design.sites), design.sites["elevation"])
    np.testing.assert_allclose(
        xy(design.sites.to_crs(4326)), design.sites[["longitude", "latitude"]]
    )
    assert ((maps["cluster"] == 0) == moisture[0].isnull()).all()


def test_the_later_dates_play_no_part_in_the_design(design, dem, moisture):
    changed = moisture.copy()
    changed[-24:] = (100 * np.random.default_rng(1).random(changed[-24:].shape)) + 0 * changed[-24:]
    other = geosm.place_sensors(dem, changed, [5, 8, 12])
    pd.testing.assert_frame_equal(other.networks, design.networks)
    assert other.count == design.count
    assert "within noise" in repr(other)


def test_the_published_method_step_by_step(dem, moisture):
    found = geosm.place_sensors(dem, moisture, [6, 9], method="published")
    terrain = geosm.terrain_attributes(dem).fillna(0).assign(mean=moisture.mean("time"))
    cells = terrain.to_dataframe().dropna(subset="mean")
    layers = cells[["elevation", "slope", "aspect"]].astype(float)
    features, residuals = ((layers - layers.mean()) / layers.std(ddof=0)).to_numpy(), {}
    for count, sites in found.networks.groupby("count"):
        rows = cells.index.get_indexer(list(map(tuple, xy(sites)[:, ::-1])))
        values = cells["mean"].to_numpy(float)
        kernel = RBF(likeliest_length(features[rows], values[rows]))
        peer = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(
            features[rows], values[rows]
        )
        mean, deviation = peer.predict(features, return_std=True)
        residuals[count] = np.where(np.isin(range(len(mean)), rows), np.nan, mean - values)
        assert found.scores.loc[count, "period_rmse"] == pytest.approx(
            np.sqrt(np.nanmean(residuals[count] ** 2)), rel=1e-3
        )
        if count == found.count:
            maps = found.maps.to_dataframe().dropna()
            np.testing.assert_allclose(maps["prediction"], mean, atol=1e-3)
            np.testing.assert_allclose(maps["uncertainty"], deviation, atol=1e-2)
    assert found.count == found.scores["period_rmse"].idxmin()
    expected = ttest_rel(residuals[6], residuals[9], nan_policy="omit").pvalue
    assert np.log(found.significance["p_cells"][0] + 1e-300) == pytest.approx(
        np.log(expected + 1e-300), rel=0.01
    )


def test_the_published_sites_are_nearest_the_components(dem):
    x = np.random.default_rng(0).normal(size=(48 * 54, 2)) * 0.2 + np.resize(
        [[0, 0], [3, 0], [0, 3]], (48 * 54, 2)
    )
    layers = dem.drop_vars("elevation").assign(
        {n: (("y", "x"), x[:, k].reshape(48, 54)) for k, n in enumerate("ab")}
    )
    sites = geosm.place_sensors(layers, counts=3, method="published").sites
    z = (x - x.mean(0)) / x.std(0)
    nearest = x[cdist(MixtureFitter(z, 5).fit(3).means, z).argmin(axis=1)]
    np.testing.assert_allclose(np.sort(sites["a"]), np.sort(nearest[:, 0]), atol=1e-6)


@settings(max_examples=5)
@given(chunks=st.tuples(st.integers(20, 60), st.integers(15, 48), st.integers(15, 54)))
def test_the_same_sites_whatever_the_chunks(dem, moisture, chunks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "_MOST_CELLS", 400)
        whole = geosm.place_sensors(dem, moisture, 6, max_slope=40)
        patch.setattr(
            survey,
            "plan_windows",
            lambda *_: survey.Windows((0, chunks[1] - 1, 48), (0, chunks[2] - 1, 54)),
        )
        cut = geosm.place_sensors(
            dem.chunk(y=20),
            moisture.chunk(dict(zip(moisture.dims, chunks, strict=True))),
            6,
            max_slope=40,
        )
        maps = cut.maps.compute()
    pd.testing.assert_frame_equal(cut.sites, whole.sites)
    xr.testing.assert_allclose(maps, whole.maps, atol=1e-3)


@settings(max_examples=8)
@given(
    seed=st.integers(0, 99),
    method=st.sampled_from(["default", "published"]),
    spacing=st.sampled_from([0, 200, 330]),
    listed=st.booleans(),
)
def test_constraints_always_hold(dem, simulated, seed, method, spacing, listed):
    rng, (west, south, east, north) = np.random.default_rng(seed), simulated.grid.boundingbox

    def places(count):
        return geopandas.GeoSeries.from_xy(
            rng.uniform(west, east, count), rng.uniform(south, north, count), crs=32632
        )

    allowed, excluded, old, candidates = (
        simulated.outline,
        places(3).buffer(130),
        places(2),
        places(400),
    )
    options = {
        "allowed": allowed,
        "excluded": excluded,
        "existing": old.to_crs(4326),
        "max_slope": 30,
    }
    options |= {"candidates": candidates} if listed else {}
    found = geosm.place_sensors(
        dem, counts=7, method=method, min_spacing=spacing, seed=seed, **options
    )
    sites, alternates = found.sites, found.alternates
    np.testing.assert_allclose(xy(sites[sites["existing"]]), xy(old), atol=1e-3)
    new = pd.concat([sites[~sites["existing"]], alternates])
    assert len(sites) == 7
    assert new.within(allowed.geometry[0]).all() and not new.intersects(excluded.union_all()).any()
    assert at(geosm.terrain_attributes(dem)["slope"], new).max() <= 30
    assert pdist(xy(sites))[1:].min() >= max(spacing, 1)
    for label, point in zip(alternates["instead_of"], xy(alternates), strict=True):
        assert cdist([point], xy(sites[sites["site"] != label])).min() >= spacing
    assert not listed or cdist(xy(new), xy(candidates)).min(axis=1).max() < 1e-3


def test_the_landscape_alone_gives_a_site_to_each_cluster(dem):
    with pytest.warns(geosm.GeosmWarning, match="same everywhere: canopy_height"):
        found = geosm.place_sensors(dem.assign(canopy_height=0 * dem["elevation"] + 7), counts=6)
    assert sorted(found.sites["cluster"]) == [1, 2, 3, 4, 5, 6]
    assert at(found.maps["uncertainty"], found.sites).max() < found.maps["uncertainty"].mean()
    with pytest.warns(geosm.GeosmWarning, match="elevation, slope"):
        flat = geosm.place_sensors(0 * dem, counts=4)
    assert pdist(xy(flat.sites)).min() > 400


def test_one_map_is_scored_but_said_to_hold_nothing_out(dem, moisture):
    found = geosm.place_sensors(dem, moisture.mean("time").rename("wetness"), [5, 9])
    assert "too few are given" in repr(found)
    assert found.comparison["rmse"] < found.comparison["sensor_mean_rmse"]


def test_refusals(dem, moisture, simulated):
    box = geopandas.GeoSeries([shapely.box(480_000, 5_399_940, 480_060, 5_400_000)], crs=32632)
    off = pd.DataFrame({"site": ["Far"], "lat": [8.7], "lon": [48.7]})
    for message, arguments, options in (
        ("5 sensors cannot be placed: only 4 places", (dem, moisture, 5), {"allowed": box}),
        ("room was found for [2-4]", (dem, None, 9), {"min_spacing": 1400}),
        ("does not overlap", (dem.assign_coords(x=dem["x"] + 9e4), moisture), {}),
        ("No cell has all", (dem, moisture * np.nan), {}),
        ("No cell inside aoi", (dem, moisture), {"aoi": box.translate(9e3)}),
        ("Give one number", (dem,), {}),
        ("from 2 to 200", (dem, moisture, "many"), {}),
        ("Far of existing lies off", (dem, moisture), {"existing": off}),
        ("months of late", (dem, moisture[:9], 5), {"seasons": {"late": "11"}}),
    ):
        with pytest.raises(geosm.GeosmError, match=message):
            geosm.place_sensors(*arguments, **options)
    assert geosm.place_sensors(dem, moisture, allowed=box).count == 4


@pytest.mark.parametrize("history", [False, True])
def test_readings_become_maps_whose_intervals_hold(dem, moisture, simulated, history):
    readings = simulated.stations(15)
    readings = readings[np.random.default_rng(0).random(len(readings)) < 0.8]
    maps = geosm.map_readings(
        readings, dem, moisture[:30] if history else None, time="2021-07/2021-09"
    )
    truth = simulated.truth["moisture"].sel(time=slice("2021-07", "2021-09"))
    truth["time"] = truth["time"].dt.floor("D")
    errors = (maps["moisture"] - truth).compute()
    assert maps.sizes["time"] == 92
    flat = truth.mean(["y", "x"]) - truth
    assert np.sqrt((errors**2).mean()) < (1 if history else 1.05) * np.sqrt((flat**2).mean())
    assert (abs(errors) <= 1.645 * maps["uncertainty"]).sum() > 0.85 * errors.count()


def test_the_commands(simulated, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    simulated.write("in")
    simulated.stations(1)[:1].assign(station="=<old>").to_csv("old.csv", sep=";", decimal=",")
    main(["retrieve", "in/s1", "-o", "out"])
    main(
        [
            "place",
            "out",
            "in/dem.tif",
            "--counts",
            "5-7",
            "--season",
            "wet=10-3",
            "--existing",
            "old.csv",
            "--min-spacing",
            "200",
            "-o",
            "plan",
        ]
    )
    main(
        [
            "interpolate",
            "out",
            "--dem",
            "in/dem.tif",
            "--stations",
            "in/stations.csv",
            "--time",
            "2021-06-02",
            "-o",
            "daily",
        ]
    )
    assert "1 existing" in capsys.readouterr().out
    table, sites = (
        pd.read_csv("plan/sites.csv"),
        geopandas.read_file("plan/sites.gpkg", layer="sites"),
    )
    waypoints = geopandas.read_file("plan/sites.gpx", layer="waypoints")
    assert table["name"][0] == "'=<old>" and waypoints["desc"][0] == "existing sensor; =<old>"
    np.testing.assert_allclose(xy(waypoints), table[["longitude", "latitude"]], atol=1e-6)
    assert len(table) == 4 * len(sites) - 3
    maps = geosm.open_maps("plan")
    np.testing.assert_array_equal(at(maps["cluster"], sites), sites["cluster"])
    assert {"prediction_wet", "uncertainty"} <= set(maps)
    assert 0.05 < geosm.open_maps("daily")["moisture"].mean() < 0.45


def test_real_catchments(real_data, tmp_path):
    myanmar, sitter = (
        real_data / "raster" / name for name in ("myanmar-s1-dem", "sitter-catchment-dem")
    )
    main(["retrieve", str(myanmar), "-o", str(tmp_path / "maps")])
    main(["place", str(tmp_path / "maps"), str(myanmar / "dem.tif"), "-o", str(tmp_path / "plan")])
    assert pd.read_csv(tmp_path / "plan/scores.csv")["count"].tolist() == list(range(5, 21))
    sites = geosm.place_sensors(sitter / "dem.tif", counts=10, aoi=sitter / "outline.shp").sites
    assert sites.within(geopandas.read_file(sitter / "outline.shp").geometry[0]).all()
    assert np.ptp(sites["elevation"]) > 600
