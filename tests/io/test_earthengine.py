"""Earth Engine datasets as cubes, against the simulated truth."""

import pickle
import subprocess
import sys
from itertools import pairwise

import ee
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from builders import passes, power
from distributed import Client, LocalCluster
from fake_earthengine import datasets as simulated
from fake_earthengine.datasets import NORTH, WEST, area
from fake_earthengine.images import Refusal
from fake_earthengine.service import SECRETS, install_in_worker, running, sent_by_worker
from odc.geo.geobox import GeoBox

import geosm
from geosm.cli import main
from geosm.core.errors import GeosmError, MissingExtraError, ServiceError
from geosm.io.canopy import open_canopy
from geosm.io.heights import open_dem
from geosm.io.sentinel1 import open_sentinel1
from geosm.io.sentinel2 import open_sentinel2

GEDI = "LARSE/GEDI/GEDI02_A_002_MONTHLY"


@pytest.fixture(autouse=True)
def service(tmp_path, monkeypatch):
    yield from running(tmp_path, monkeypatch)


@pytest.fixture
def truth(service):
    return simulated.add_sentinel1(service.assets, passes(4))


def open_s1(aoi=None, time="2020", **options):
    return open_sentinel1("earthengine", aoi or area(), time, **options)


def block_means(values, side):
    *dates, height, width = values.shape
    return np.nanmean(values.reshape(*dates, height // side, side, width // side, side), (-3, -1))


def test_sentinel1_has_each_pass_once_with_its_track_and_angle(service, truth):
    other = np.full((90, 90), -3, "f4")
    simulated.add_slice(service.assets, "2020-03-01", other, mode="EW")
    simulated.add_slice(service.assets, "2020-03-02", other, name="HH")
    s1 = open_s1()
    assert not service.sent
    s1 = s1.compute()
    np.testing.assert_array_equal(s1["vv"], truth)
    np.testing.assert_array_equal(s1["vh"], truth - 7)
    np.testing.assert_allclose(s1["angle"].mean(["x", "y"]), [31.5, 46.8] * 2, atol=1e-3)
    assert list(s1["time"].to_numpy()) == list(passes(4))
    assert s1["track"].to_numpy().tolist() == [15, 168] * 2
    assert (s1.rio.crs.to_epsg(), s1.rio.transform()[:6]) == (32632, (10, 0, WEST, 0, -10, NORTH))
    assert len(service.sent) == 1


@pytest.mark.parametrize("resolution", [None, 30])
def test_edges_empty_images_and_absent_vh_are_nan(service, resolution):
    edged = np.full((90, 60), -10, "f4")
    edged[:, 45:] = -42
    simulated.add_slice(service.assets, "2020-01-01 05:00", edged, edged - 22)
    simulated.add_slice(service.assets, "2020-01-13 05:00", edged * np.nan, edged * np.nan)
    simulated.add_slice(service.assets, "2020-01-25 05:00", edged.astype("f8"))
    s1 = open_s1(resolution=resolution).compute()
    swath = np.broadcast_to(np.where(s1["x"] < WEST + 450, 1, np.nan), s1["vv"].shape[1:])
    np.testing.assert_allclose(s1["vv"], [-10 * swath, np.nan * swath, -10 * swath], atol=1e-4)
    np.testing.assert_allclose(s1["vh"], [-32 * swath, np.nan * swath, np.nan * swath], atol=1e-4)


@pytest.mark.parametrize(("resolution", "sent"), [(90, 90), (450, 225)])
def test_coarse_cells_are_averaged_in_power_on_the_server(service, truth, resolution, sent):
    s1 = open_s1(resolution=resolution).compute()
    expected = 10 * np.log10(block_means(power(truth), resolution // 10))
    if resolution == sent:
        np.testing.assert_allclose(s1["vv"], expected, atol=1e-4)
        np.testing.assert_allclose(s1["vh"], expected - 7, atol=1e-4)
    else:  # 22.5 pixels make a cell, so one in 45 is sampled twice
        np.testing.assert_allclose(s1["vv"], expected, atol=0.03)
    np.testing.assert_allclose(s1["angle"][0], 31.5, atol=1e-3)
    assert {request.grid.affine.a for request in service.sent} == {sent}


def test_like_is_averaged_onto_its_own_cells(service, truth):
    like = GeoBox((8, 8), Affine(100, 0, WEST + 30, 0, -100, NORTH - 70), simulated.CRS)
    s1 = open_sentinel1("earthengine", time="2020", like=like)
    expected = 10 * np.log10(block_means(power(truth[:, 7:87, 3:83]), 10))
    np.testing.assert_allclose(s1["vv"], expected, atol=1e-4)
    assert {request.grid.affine.a for request in service.sent} == {100}


def test_like_in_degrees_is_resampled_from_finer_cells(service, truth):
    like = GeoBox.from_bbox(area(20, 20, 70, 70).bounds, "EPSG:4326", resolution=0.001)
    s1 = open_sentinel1("earthengine", time="2020", like=like)
    np.testing.assert_allclose(
        power(s1["vv"]).mean(["x", "y"]), power(truth).mean((1, 2)), rtol=0.03
    )
    assert s1["vv"].notnull().all()
    assert 40 < service.sent[0].grid.affine.a < 50


def test_an_area_across_the_antimeridian_gets_both_sides(service):
    at = simulated.utm(10, 818_000, 8_120_000, "EPSG:32760")
    values = np.random.default_rng(0).uniform(-15, -5, (200, 300)).astype("f4")
    halves = {
        "2020-01-01 05:00:00": shapely.box(179.9, -17.1, 180, -16.9),
        "2020-01-01 05:00:25": shapely.box(-180, -17.1, -179.9, -16.9),
    }
    for (time, footprint), columns in zip(halves.items(), (np.s_[150:], np.s_[:150]), strict=True):
        half = values.copy()
        half[:, columns] = np.nan
        simulated.add_slice(service.assets, time, half, at=at, footprint=footprint)
    vv = open_s1((179.99, -16.995, 180.006, -16.985))["vv"][0].compute()
    rows, columns = (
        ((8_120_000 - vv["y"]) // 10).astype(int),
        ((vv["x"] - 818_000) // 10).astype(int),
    )
    expected, found = values[np.ix_(rows, columns)], vv.notnull().to_numpy()
    np.testing.assert_array_equal(vv.to_numpy()[found], expected[found])
    assert found.mean() > 0.9 and columns.min() < 100 and columns.max() > 190


def at_10_m(stored):
    return np.kron(stored, np.ones((90 // len(stored),) * 2))


def test_sentinel2_is_scaled_masked_and_sent_as_integers(service):
    scl = np.full((45, 45), 4)
    scl[:10], scl[20, :5] = 9, 3
    bands = simulated.reflectances(0)
    simulated.add_granule(service.assets, "2023-06-01 10:20", bands, scl)
    simulated.add_granule(service.assets, "2023-06-06 10:20", bands, scl, cloud=70)
    s2 = open_sentinel2("earthengine", area(), "2023", max_cloud=30)
    assert (len(service.listed), service.sent) == (1, [])
    s2 = s2.compute()
    for name, stored in bands.items():
        expected = np.where(at_10_m(scl) == 4, at_10_m(stored) / 10_000, np.nan)
        np.testing.assert_allclose(s2[name], [expected], rtol=1e-6)
    assert [request.size for request in service.sent] == [7 * 192 * 192 * 2]


def test_the_newest_granule_wins_together_with_its_own_clouds(service):
    old, new = simulated.reflectances(1), simulated.reflectances(2)
    old_scl, new_scl = np.full((45, 45), 4), np.full((45, 45), 5)
    old_scl[:, :20], new_scl[:10] = 9, 8
    # At a granule's edge, the bands end in different places.
    new["red"] = np.ma.masked_where(np.indices((90, 90))[0] >= 60, new["red"])
    simulated.add_granule(service.assets, "2021-06-01 10:20:00", new, new_scl, produced=2)
    simulated.add_granule(service.assets, "2021-06-01 10:20:04", old, old_scl, produced=1)
    simulated.add_granule(
        service.assets, "2021-06-01 10:20:09", old, new_scl * 0 + 4, baseline="03.00", produced=3
    )
    s2 = open_sentinel2("earthengine", area(), "2021").compute()
    for name in old:
        upper, lower = (
            np.where(at_10_m(scl) < 8, at_10_m(np.asarray(bands[name])) / 10_000, np.nan)
            for bands, scl in ((new, new_scl), (old, old_scl))
        )
        np.testing.assert_allclose(s2[name], [np.vstack([upper[:60], lower[60:]])], rtol=1e-6)


def test_sentinel2_is_masked_before_it_is_averaged(service):
    bands, scl = simulated.reflectances(0), np.full((45, 45), 4)
    scl[::4], bands["red"][::8], bands["red"][1::8] = 9, 9000, 9000
    simulated.add_granule(service.assets, "2023-06-01 10:20", bands, scl)
    red = open_sentinel2("earthengine", area(), "2023", resolution=90)["red"]
    clear = np.where(at_10_m(scl) == 4, bands["red"] / 10_000, np.nan)
    np.testing.assert_allclose(red, [block_means(clear, 9)], rtol=1e-5)


def plane_under(cube):
    return simulated.ground(*np.meshgrid(cube["x"], cube["y"]))


@pytest.mark.parametrize(
    ("collection", "asset"), [(None, "NASA/NASADEM_HGT/001"), ("srtm", "USGS/SRTMGL1_003")]
)
def test_whole_metre_dems_are_interpolated(service, collection, asset):
    service.assets[asset] = simulated.dem_tile("elevation", 32500, 32640, "i2")
    dem = open_dem("earthengine", area(), collection=collection)
    assert (dem["elevation"].shape, service.sent) == ((30, 30), [])
    np.testing.assert_allclose(dem["elevation"], plane_under(dem), atol=0.5)  # nearest: 3.7 m


@pytest.mark.parametrize("resolution", [None, 90])
def test_dem_tiles_join_without_a_seam(service, resolution):
    for index, (west, east) in enumerate(pairwise((32500, 32555, 32561, 32570, 32640))):
        tile = simulated.dem_tile("DEM", west, east)
        simulated.add(service.assets, "COPERNICUS/DEM/GLO30_2024_1", f"tile{index}", tile)
    dem = open_dem("earthengine", area(), resolution=resolution, collection="glo30")
    np.testing.assert_allclose(dem["elevation"], plane_under(dem), atol=0.01)
    assert {request.grid.affine.a for request in service.sent} == {resolution or 30}


def test_dem_tiles_of_different_spacing_have_no_stripes(service):
    tiles = (
        simulated.dem_tile("DEM", 32500, 32560),
        simulated.dem_tile("DEM", 32560, 32640, "f4", 2400),
    )
    for index, tile in enumerate(tiles):
        simulated.add(service.assets, "COPERNICUS/DEM/GLO30_2024_1", f"tile{index}", tile)
    dem = open_dem("earthengine", area(), collection="glo30")
    error = np.abs(dem["elevation"] - plane_under(dem))
    assert error.notnull().all()
    assert (error.max("y") > 0.01).sum() <= 2  # the columns on the join


def test_canopy_height_keeps_zero_apart_from_missing(service):
    heights = np.ma.masked_equal(np.random.default_rng(0).integers(0, 40, (90, 90), "u1"), 7)
    service.assets["users/nlang/ETH_GlobalCanopyHeight_2020_10m_v1"] = simulated.image(
        {"b1": (heights, simulated.utm(10))}
    )
    canopy = open_canopy("earthengine", area())
    np.testing.assert_array_equal(canopy["canopy_height"], heights.astype("f4").filled(np.nan))


def add_gedi_month(assets, month, shots, dtype="f4"):
    layers = np.full((3, 36, 36), np.nan, dtype)
    for (row, column), values in shots.items():
        layers[:, row, column] = values
    names = ("rh98", "quality_flag", "degrade_flag")
    bands = {name: (layer, simulated.utm(25)) for name, layer in zip(names, layers, strict=True)}
    simulated.add(assets, GEDI, month, simulated.image(bands, month))


def test_gedi_keeps_good_footprints_of_the_period(service):
    add_gedi_month(service.assets, "2020-05", {(5, 5): (12, 1, 0), (9, 30): (80, 0, 0)})
    add_gedi_month(service.assets, "2020-06", {(30, 30): (24, 1, 0), (5, 5): (90, 1, 3)}, "f8")
    add_gedi_month(service.assets, "2022-06", {(20, 5): (50, 1, 0)})
    canopy = open_canopy("earthengine", area(), time="2020", resolution=100, collection="gedi")
    heights = canopy["canopy_height"].to_numpy()
    assert np.nanmin(heights) >= 12 - 1e-3 and np.nanmax(heights) <= 24 + 1e-3
    np.testing.assert_allclose(heights[[1, 7], [1, 7]], [12, 24], atol=0.5)
    assert {request.grid.affine.a for request in service.sent} == {25}


def test_a_new_dataset_is_only_an_entry(service, tmp_path):
    heights = np.full((90, 90), 2500, "i2")
    heights[:3, :3], heights[:, 3] = -1, -1
    service.assets["projects/lab/assets/lidar"] = simulated.image(
        {"z": (heights, simulated.utm(10))}
    )
    (entry := tmp_path / "lidar.yaml").write_text(
        "{sensor: dem, provider: earthengine, collection: projects/lab/assets/lidar, scale: 0.1,"
        " nodata: -1, assets: {elevation: z}, earthengine: {pixel: 10, image: true}}"
    )
    dem = open_dem("earthengine", area(), resolution=30, collection="lidar", catalog=entry)
    expected = np.full((30, 30), 250.0)
    expected[0, 0] = np.nan
    np.testing.assert_allclose(dem["elevation"], expected, rtol=1e-6)


def test_nothing_is_downloaded_twice(service, truth):
    open_s1(time="2020-01-01/2020-01-20").compute()
    np.testing.assert_array_equal(open_s1()["vv"], truth)
    ee.Reset()
    np.testing.assert_array_equal(open_s1(area(10, 10, 80, 80))["vv"], truth[:, 10:80, 10:80])
    assert [request.bands for request in service.sent] == [6, 6]


def test_an_interrupted_run_fetches_only_the_rest(service, truth):
    def fail_after_two(method):
        if method == "computePixels" and next(attempts) >= 2:
            raise Refusal("The service is unavailable.", 503)

    four_tiles, attempts = area(-50, -80, 90, 90), iter(range(1000))
    service.trouble = fail_after_two
    with pytest.raises(ServiceError, match="keeps failing"):
        open_s1(four_tiles).compute(scheduler="synchronous")
    service.trouble = lambda method: None
    np.testing.assert_array_equal(open_s1(four_tiles)["vv"].to_numpy()[:, 80:, 50:], truth)
    assert len(service.sent) == len({request.grid for request in service.sent}) == 4


def test_an_empty_search_says_what_was_asked(truth):
    with pytest.raises(GeosmError, match=r"(?s)from 2010-01-01.*until 2010-12-31"):
        open_s1(time="2010")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ee", None)
    with pytest.raises(MissingExtraError, match=r"geosm\[earthengine\]"):
        open_s1()


def test_importing_geosm_does_not_import_the_client():
    check = "import sys, geosm.io.earthengine.scenes; sys.exit('ee' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_worker_process_starts_its_own_session(service, truth, tmp_path):
    s1 = open_s1(project="second-project", cache=tmp_path / "cache")
    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        client.run(install_in_worker, tmp_path, passes(4))
        np.testing.assert_array_equal(s1["vv"], truth)
        assert list(client.run(sent_by_worker).values()) == [["second-project"]]
    assert not service.sent


def test_retrieve_is_a_complete_command(service, tmp_path, own_cache, monkeypatch, capsys):
    times = pd.date_range("2016-12-10 05:30", "2025-01-30", freq="84D")
    truth = simulated.add_sentinel1(service.assets, times, sliced=False)
    (tmp_path / "basin.geojson").write_text(shapely.to_geojson(area()))
    monkeypatch.chdir(tmp_path)
    command = "retrieve earthengine --aoi basin.geojson --time 2017/2024 -o out"
    assert not main(command.split())
    saturation = geosm.open_maps("out")["saturation"]
    asked = (times >= "2017") & (times < "2025")
    assert saturation.shape == (asked.sum(), 10, 10)
    wetness, found = truth[asked].mean((1, 2)), saturation.mean(["x", "y"])
    assert np.corrcoef(wetness, found)[0, 1] > 0.9
    assert {request.grid.affine.a for request in service.sent} == {90}
    files = [path for folder in (tmp_path / "out", own_cache) for path in folder.rglob("*")]
    left = [path.read_bytes() for path in files if path.is_file()]
    left += [str(capsys.readouterr()).encode(), pickle.dumps(open_s1())]
    assert not any(secret.encode() in content for secret in SECRETS for content in left)


def test_a_grid_read_back_from_files_finds_the_same_tiles(service, tmp_path, capsys):
    service.assets["NASA/NASADEM_HGT/001"] = simulated.dem_tile("elevation", 32500, 32640, "i2")
    dem = open_dem("earthengine", area(), 90)
    geosm.write_maps(dem, tmp_path / "out")
    for like in (dem, tmp_path / "out"):
        assert open_dem("earthengine", like=like).attrs["download_bytes"] == 0
    main(["inspect", "earthengine", "--collection", "NASADEM", "--aoi", str(area().bounds)])
    assert "Layer     dem" in capsys.readouterr().out


def test_a_sensitivity_that_the_service_cannot_apply_is_refused():
    with pytest.raises(GeosmError, match="sensitivity"):
        open_canopy("earthengine", area(), collection="gedi", sensitivity=0.98)
