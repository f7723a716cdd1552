"""Slices, tracks, mixed grids and areas of interest."""

import dask
import geopandas
import numpy as np
import pyproj
import pytest
import reference
import shapely
from affine import Affine
from builders import CRS, NORTH, WEST, backscatter, cube, power, write_scenes, write_tif
from odc.geo.geobox import GeoBox

import geosm
from geosm.core.grid import grid_of, whole
from geosm.io.cubes import reader_behind

VV = backscatter(3, (30, 36))


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path / "s1", cube(vv=VV))


def test_opening_computes_nothing(scenes):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        assert geosm.open_sentinel1(scenes)["vv"].chunks[0] == (3,)


def test_slices_of_a_pass_are_one_step_and_overlap_in_power(tmp_path):
    write_tif(tmp_path / "S1_20200101T235950_VV.tif", np.full((4, 5), -10, "f4"))
    write_tif(tmp_path / "S1_20200102T000015_VV.tif", np.full((4, 5), -20, "f4"), north=NORTH - 90)
    write_tif(tmp_path / "S1_20200102T113000_VV.tif", np.full((4, 5), -12, "f4"))
    s1 = geosm.open_sentinel1(tmp_path)
    assert s1["time"].values.astype("M8[s]").astype(str).tolist() == [
        "2020-01-01T23:59:50",
        "2020-01-02T11:30:00",
    ]
    np.testing.assert_allclose(s1["vv"][0, :, 0], [-10] * 3 + [-12.596] + [-20] * 3, atol=1e-3)
    np.testing.assert_allclose(s1["vv"][1, :, 0], [-12] * 4 + [np.nan] * 3)


def test_two_directions_on_one_day_stay_apart(tmp_path):
    for folder, level in (("ascending", -10), ("descending", -13)):
        write_tif(tmp_path / folder / "2020-01-01_VV.tif", np.full((4, 5), level, "f4"))
    s1 = geosm.open_sentinel1(tmp_path)
    assert s1["vv"][:, 0, 0].values.tolist() == [-10, -13]
    assert len(set(s1["track"].values)) == 2


def test_a_coarser_resolution_averages_power(scenes):
    found = geosm.open_sentinel1(scenes, resolution=120)
    np.testing.assert_allclose(found["vv"], reference.coarsen_decibels(VV, 4), atol=1e-4)
    assert found.rio.resolution() == (120, -120)


def test_any_resolution_is_met_and_keeps_the_mean_power(scenes):
    found = geosm.open_sentinel1(scenes, resolution=100)
    assert found.rio.resolution() == (100, -100)
    np.testing.assert_allclose(
        power(found["vv"]).mean(["y", "x"]), power(VV).mean((1, 2)), rtol=0.01
    )


def ramp(x, y):
    return -12 + (x - WEST) / 1000 + (y - NORTH) / 2000


def write_ramp(path, crs, transform, shape):
    x, y = transform @ np.meshgrid(np.arange(shape[1]) + 0.5, np.arange(shape[0]) + 0.5)
    values = ramp(*pyproj.Transformer.from_crs(crs, CRS, always_xy=True).transform(x, y))
    write_tif(path, values.astype("f4"), crs=crs, transform=transform)


def test_other_grids_land_in_the_right_place(tmp_path):
    common = Affine(30, 0, WEST, 0, -30, NORTH)
    east, north = pyproj.Transformer.from_crs(CRS, "EPSG:32631").transform(WEST, NORTH)
    grids = [
        (CRS, common, (80, 80)),
        (CRS, common, (80, 80)),
        (CRS, common @ Affine.translation(0.4, -0.3), (80, 80)),
        (CRS, common @ Affine.scale(1 / 3), (240, 240)),
        (CRS, common @ Affine.translation(0, 80) @ Affine.scale(1, -1), (80, 80)),
        ("EPSG:32631", Affine(30, 0, east, 0, -30, north), (80, 80)),
        ("EPSG:4326", Affine(0.0003, 0, 9, 0, -0.0003, 45.1535), (80, 100)),
    ]
    for day, grid in enumerate(grids, start=1):
        write_ramp(tmp_path / f"S1_2020010{day}_VV.tif", *grid)
    s1 = geosm.open_sentinel1(tmp_path)
    assert s1.rio.crs == CRS
    error = abs(s1["vv"] - ramp(s1["x"], s1["y"])).compute()
    assert (error.count(["y", "x"]) > 6000).all()
    assert error.median(["y", "x"]).max() < 0.001
    assert error.max() < 0.03

    reader = reader_behind(s1, ["vv"])
    window = slice(13, 50), slice(41, 70)
    np.testing.assert_allclose(
        reader.read(window)["vv"], reader.read(whole(reader.grid))["vv"][:, 13:50, 41:70], atol=1e-5
    )


def test_degrees_stay_unless_metres_are_asked_for(tmp_path):
    transform = Affine(0.0003, 0, 9, 0, -0.0003, 45.1535)
    write_ramp(tmp_path / "S1_20200101_VV.tif", "EPSG:4326", transform, (60, 60))
    assert geosm.open_sentinel1(tmp_path).rio.crs == "EPSG:4326"
    s1 = geosm.open_sentinel1(tmp_path, resolution=90)
    assert (s1.rio.crs, s1.rio.resolution()) == (CRS, (90, -90))
    assert abs(s1["vv"] - ramp(s1["x"], s1["y"])).compute().median() < 0.002


def test_like_reuses_the_other_grid_exactly(scenes):
    grid = GeoBox((9, 7), Affine(0.001, 0, 9.001, 0, -0.001, 45.153), "EPSG:4326")
    template = geosm.open_sentinel1(scenes, like=grid)
    again = geosm.open_sentinel1(scenes, like=template)
    assert (template["vv"] - again["vv"]).shape == (3, 9, 7)
    assert again["x"].equals(template["x"]) and again["y"].equals(template["y"])


@pytest.mark.parametrize("form", ["frame", "degrees", "gpkg", "shp", "geojson"])
def test_an_outline_clips_and_masks(scenes, tmp_path, form):
    corners = [(WEST + 150, NORTH - 90), (WEST + 750, NORTH - 90), (WEST + 150, NORTH - 680)]
    aoi = frame = geopandas.GeoDataFrame(geometry=[shapely.Polygon(corners)], crs=CRS)
    if form == "degrees":
        aoi = frame.to_crs("EPSG:4326")
    elif form != "frame":
        frame.to_file(aoi := tmp_path / f"basin.{form}")
    vv = geosm.open_sentinel1(scenes, aoi)["vv"].compute()
    assert vv.shape == (3, 20, 20)
    inside = shapely.contains_xy(frame.geometry[0], *np.meshgrid(vv["x"], vv["y"]))
    np.testing.assert_array_equal(vv, np.where(inside, VV[:, 3:23, 5:25], np.nan))


def test_a_box_in_degrees(scenes):
    box = (9.002, 45.148, 9.008, 45.152)
    found = geosm.open_sentinel1(scenes, box)
    np.testing.assert_allclose(found.rio.transform_bounds("EPSG:4326"), box, atol=0.0004)
    assert grid_of(geosm.open_sentinel1(scenes, "9.002, 45.148, 9.008, 45.152")) == grid_of(found)


def test_passes_that_miss_the_area_are_left_out(scenes):
    write_tif(scenes / "S1_20210101_VV.tif", VV[0], west=WEST + 90_000)
    assert geosm.open_sentinel1(scenes).sizes["time"] == 4
    assert geosm.open_sentinel1(scenes, (9, 45.1, 9.1, 45.2)).sizes["time"] == 3


def test_time_and_tracks_select(scenes):
    write_tif(scenes / "S1_20200105T170000_track15_VV.tif", VV[0])
    assert geosm.open_sentinel1(scenes, time="2020-01-05/2020-01-15").sizes["time"] == 2
    assert geosm.open_sentinel1(scenes, tracks=[15]).sizes["time"] == 1
    with pytest.raises(geosm.OptionError, match="no track 16"):
        geosm.open_sentinel1(scenes, tracks=[16])
