"""Files as people name and sort them: different layers are never blended."""

import zipfile

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from builders import CRS, NORTH, WEST, backscatter, cube, power, write_scenes, write_tif

import geosm

HYP3 = "S1A_IW_2020010{day}T161201_DVP_RTC30_G_"
BROWSER = "2020-01-0{day}-00_00_2020-01-0{day}-23_59_Sentinel-1_IW_VV+VH_"
PYROSAR = "S1A__IW___A_2020010{day}T173017_VV_"


def write(folder, levels, days=(3, 9)):
    for day in days:
        for name, level in levels.items():
            write_tif(folder / f"{name.format(day=day)}.tif", np.full((5, 6), power(level), "f4"))
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("VV/2020-01-0{day}", "VH/2020-01-0{day}"),
        ("S1_2020010{day}_VVlin", "S1_2020010{day}_VHlin"),
        ("S1AVV_2020010{day}", "S1AVH_2020010{day}"),
        ("2020/01/0{day}/VV", "2020/01/0{day}/VH"),
        ("S1_2020_00{day}_VV", "S1_2020_00{day}_VH"),
        (BROWSER + "VV_(Raw)", BROWSER + "VH_(Raw)"),
    ],
)
def test_polarisations_are_found(tmp_path, names):
    s1 = geosm.open_sentinel1(write(tmp_path, dict(zip(names, (-10, -18), strict=True))))
    assert s1["time"].dt.day.values.tolist() == [3, 9]
    np.testing.assert_allclose([s1["vv"].mean(), s1["vh"].mean()], [-10, -18], atol=1e-4)


@pytest.mark.parametrize(
    ("wanted", "other"),
    [
        (PYROSAR + "gamma0-rtc", PYROSAR + "sigma0-elp"),
        (PYROSAR + "gamma0-rtc", PYROSAR + "gammaSigmaRatio"),
        (HYP3 + "gpuned_FD6A_VV", HYP3 + "spuned_AD6A_VV"),
        ("S1_2020010{day}_VV", "S1_2020010{day}_VV_anomaly"),
        ("s1a-nrb-2020010{day}-vv-g-lin", "s1a-nrb-2020010{day}-np-vv"),
    ],
)
def test_one_of_two_layers_is_read_and_the_other_listed(tmp_path, wanted, other):
    s1 = geosm.open_sentinel1(write(tmp_path, {wanted: -10, other: -14}))
    np.testing.assert_allclose(s1["vv"], -10, atol=1e-4)
    assert other.format(day=3) in s1.attrs["skipped"]


def test_a_footprint_band_is_not_backscatter(tmp_path):
    values = power(backscatter()[0])
    write_tif(tmp_path / f"{BROWSER.format(day=3)}VV_(Raw).tiff", [values, np.ones_like(values)])
    np.testing.assert_allclose(geosm.open_sentinel1(tmp_path)["vv"][0], backscatter()[0], atol=1e-4)


def test_equal_rivals_are_refused(tmp_path):
    write(tmp_path, {"S1_2020010{day}_VV_lee": -10, "S1_2020010{day}_VV_raw": -10})
    with pytest.raises(geosm.InputError, match=r"VV_lee.*VV_raw.*same ground"):
        geosm.open_sentinel1(tmp_path)


def test_a_change_of_calibration_is_refused(tmp_path):
    write(tmp_path, {HYP3 + "gpuned_FD6A_VV": -10}, days=[3])
    write(tmp_path, {HYP3 + "spuned_AD6A_VV": -12}, days=[9])
    with pytest.raises(geosm.InputError, match="calibrated differently"):
        geosm.open_sentinel1(tmp_path)


def test_directions_by_one_letter(tmp_path):
    s1 = geosm.open_sentinel1(write(tmp_path, {"2020010{day}_A_VV": -8, "2020010{day}_D_VV": -12}))
    np.testing.assert_allclose(s1["vv"][:, 0, 0], [-8, -12, -8, -12], atol=1e-4)


@pytest.mark.parametrize("tiles", [("01_01", "02_01"), ("0001", "0102")])
def test_tile_numbers_are_no_times(tmp_path, tiles):
    for shift, tile in enumerate(tiles):
        path = tmp_path / f"S1_20200103_{tile}.tif"
        write_tif(path, np.full((5, 6), -10, "f4"), ["VV"], west=WEST + 180 * shift)
    assert geosm.open_sentinel1(tmp_path)["vv"].shape == (1, 5, 12)


def test_dates_follow_the_order_of_the_files(tmp_path):
    files = [
        write_tif(tmp_path / f"img{n}.tif", np.full((5, 6), -n, "f4"), ["VV"]) for n in range(1, 13)
    ]
    dates = [f"2020-{month:02d}-01" for month in range(1, 13)]
    for source, first in ((tmp_path, [-1, -2]), (files[::-1], [-12, -11])):
        assert geosm.open_sentinel1(source, dates=dates)["vv"][:2, 0, 0].values.tolist() == first


def test_a_scene_that_lost_its_band_names_is_not_dropped(tmp_path):
    write_tif(tmp_path / "basin_20200103.tif", backscatter(2), ["VV", "VH"])
    write_tif(tmp_path / "basin_20200109.tif", backscatter(2))
    with pytest.raises(geosm.InputError, match="basin_20200109"):
        geosm.open_sentinel1(tmp_path)


def test_a_zero_border_is_fill_and_a_lone_zero_is_not(tmp_path):
    stored = np.full((20, 20), -1000, "i2")
    stored[:, :2] = stored[9, 9] = 0
    write_tif(tmp_path / "S1_20200103_VV.tif", stored, nodata=-9999, scales=[0.01])
    vv = geosm.open_sentinel1(tmp_path)["vv"][0].values
    assert np.isnan(vv[:, :2]).all() and vv[9, 9] == 0


@pytest.mark.parametrize("odd", [power, lambda db: db * 100])
def test_one_odd_file_is_caught_in_a_small_field(tmp_path, odd):
    values = backscatter(8, (40, 40))
    values[2] = odd(values[2])
    field = geopandas.GeoSeries([shapely.box(WEST, NORTH - 120, WEST + 120, NORTH)], crs=CRS)
    with pytest.raises(geosm.UnitsError, match="S1_20200127"):
        geosm.open_sentinel1(write_scenes(tmp_path, cube(vv=values)), field).compute()


def test_a_name_that_says_decibels_is_not_overruled(tmp_path):
    with pytest.raises(geosm.UnitsError, match="in dB cannot be"):
        geosm.open_sentinel1(write(tmp_path, {"2020010{day}_VV_decibel": -10}))


def test_a_catalog_entry_that_fits_nothing(tmp_path):
    (entry := tmp_path / "lab.yaml").write_text("file: 'lab_*.tif'\nunits: amplitude\n")
    with pytest.raises(geosm.InputError, match="fits no file"):
        geosm.open_sentinel1(write(tmp_path, {"lab_2020010{day}_VV": -10}), catalog=entry)


def test_a_truncated_snap_band(tmp_path):
    path = tmp_path / "20200103.data" / "Sigma0_VV.img"
    write_tif(path, power(backscatter()[0]), driver="ENVI")
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(geosm.InputError, match=r"Sigma0_VV\.img is truncated"):
        geosm.open_sentinel1(tmp_path)


def test_metres_labelled_as_degrees(tmp_path):
    write_tif(tmp_path / "S1_20200103_VV.tif", backscatter()[0], crs="EPSG:4326")
    with pytest.raises(geosm.GridError, match="no place on Earth"):
        geosm.open_sentinel1(tmp_path)


def test_longitudes_past_180(tmp_path):
    place = Affine(0.001, 0, 179.99, 0, -0.001, -17)
    write_tif(
        tmp_path / "20200103_VV.tif", np.full((20, 20), -10, "f4"), crs="EPSG:4326", transform=place
    )
    assert geosm.open_sentinel1(tmp_path, resolution=90)["vv"].notnull().mean() > 0.85
    assert geosm.open_sentinel1(tmp_path, (-179.998, -17.01, -179.992, -17))["vv"].shape == (
        1,
        10,
        6,
    )


def test_zipped_and_worldwide_areas(tmp_path):
    scenes = write(tmp_path / "s1", {"2020010{day}_VV": -10})
    assert geosm.open_sentinel1(scenes, (-180, -90, 180, 90))["vv"].count() == 60
    field = geopandas.GeoSeries([shapely.box(WEST, NORTH - 60, WEST + 90, NORTH)], crs=CRS)
    field.to_file(tmp_path / "field.shp")
    field.to_crs(4326).to_file(tmp_path / "doc.kml", driver="KML")
    for name, pattern in (("basin.zip", "field.*"), ("basin.kmz", "doc.kml")):
        parts = list(tmp_path.glob(pattern))
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for part in parts:
                archive.write(part, f"inner/{part.name}")
        assert geosm.open_sentinel1(scenes, tmp_path / name)["vv"].count() == 12
