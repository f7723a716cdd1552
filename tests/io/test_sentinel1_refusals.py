"""Bad input names its file and cause, and never becomes a map."""

import numpy as np
import pytest
from builders import WEST, backscatter, cube, power, write_scenes, write_tif

import geosm

VV = backscatter(12, (40, 40))


def test_no_files(tmp_path):
    with pytest.raises(geosm.InputError, match="holds no GeoTIFF"):
        geosm.open_sentinel1(tmp_path)
    with pytest.raises(geosm.InputError, match=r"Nothing is found at .*typo"):
        geosm.open_sentinel1(tmp_path / "typo")


def test_no_date(tmp_path):
    write_tif(tmp_path / "a" / "b" / "scene_VV.tif", VV[0])
    with pytest.raises(geosm.InputError, match=r"scene_VV\.tif has no date"):
        geosm.open_sentinel1(tmp_path)


def test_ambiguous_dates_take_an_option(tmp_path):
    write_tif(tmp_path / "VV_01-02-2020.tif", VV[0])
    with pytest.raises(geosm.InputError, match=r"01-02-2020.*--day-first"):
        geosm.open_sentinel1(tmp_path)
    assert geosm.open_sentinel1(tmp_path, day_first=True)["time"].dt.month == 2


@pytest.mark.parametrize("count", [2, 12])
def test_an_undated_stack_takes_dates(tmp_path, count):
    write_tif(tmp_path / "2019-01-01_2019-12-31.tif", VV[:count], [f"VV_{n}" for n in range(count)])
    with pytest.raises(geosm.InputError, match=f"{count} VV bands and no date for each"):
        geosm.open_sentinel1(tmp_path)
    dates = [f"2019-{month:02d}-01" for month in range(1, count + 1)]
    np.testing.assert_array_equal(geosm.open_sentinel1(tmp_path, dates=dates)["vv"], VV[:count])


def test_unnamed_bands_take_their_order(tmp_path):
    write_tif(tmp_path / "S1_20200101.tif", [VV[0] - 7, VV[0]])
    with pytest.raises(geosm.InputError, match=r"S1_20200101\.tif.*--bands"):
        geosm.open_sentinel1(tmp_path)
    np.testing.assert_array_equal(geosm.open_sentinel1(tmp_path, bands="vh,vv")["vv"][0], VV[0])


def test_a_series_without_polarisation_is_read_as_vv_with_a_warning(tmp_path):
    write_tif(tmp_path / "2020-01-01.tif", VV[0])
    write_tif(tmp_path / "srtm.tif", VV[0] + 500)
    with pytest.warns(geosm.GeosmWarning, match="read as VV"):
        np.testing.assert_array_equal(geosm.open_sentinel1(tmp_path)["vv"], VV[:1])


@pytest.mark.parametrize(
    ("encode", "advice", "option"),
    [
        (lambda db: power(db) ** 0.5, "--units", {"units": "amplitude"}),
        (lambda db: np.int16(np.rint(db * 100)), "--scale 0.01", {"scale": 0.01}),
        (lambda db: np.uint16(power(db) * 1e5), "--scale", {"scale": 1e-5, "units": "power"}),
    ],
)
def test_doubtful_units_name_the_option(tmp_path, encode, advice, option):
    write_scenes(tmp_path, cube(vv=encode(VV)))
    with pytest.raises(geosm.UnitsError, match=rf"S1_2020.*{advice}"):
        geosm.open_sentinel1(tmp_path)
    np.testing.assert_allclose(geosm.open_sentinel1(tmp_path, **option)["vv"], VV, atol=0.01)


def test_a_wrong_option_is_caught_by_the_values(tmp_path):
    write_scenes(tmp_path, cube(vv=power(VV)))
    with pytest.raises(geosm.UnitsError, match="in dB cannot be"):
        geosm.open_sentinel1(tmp_path, units="dB")


def test_half_the_record_in_other_units_is_read_rightly(tmp_path):
    write_scenes(tmp_path, cube(vv=np.concatenate([VV[:5], power(VV[5:])])))
    np.testing.assert_allclose(geosm.open_sentinel1(tmp_path)["vv"], VV, atol=1e-4)


@pytest.mark.parametrize(("usual", "odd"), [(np.asarray, power), (power, np.asarray)])
def test_one_file_in_other_units_is_named(tmp_path, usual, odd):
    values = usual(VV).copy()
    values[2] = odd(VV[2])
    write_scenes(tmp_path, cube(vv=values))
    with pytest.raises(geosm.UnitsError, match="S1_20200127"):
        geosm.open_sentinel1(tmp_path).compute()


def test_no_crs(tmp_path):
    write_scenes(tmp_path, cube(vv=VV))
    write_tif(tmp_path / "S1_20210101_VV.tif", VV[0], crs=None)
    with pytest.raises(geosm.GridError, match=r"S1_20210101_VV\.tif has no CRS"):
        geosm.open_sentinel1(tmp_path)


def test_netcdf_without_a_crs(tmp_path):
    cube(vv=VV).drop_vars("spatial_ref").drop_encoding().to_netcdf(tmp_path / "s1.nc")
    with pytest.raises(geosm.GridError, match=r"s1\.nc has no CRS"):
        geosm.open_sentinel1(tmp_path)


def test_an_area_outside_the_data(tmp_path):
    write_scenes(tmp_path, cube(vv=VV))
    with pytest.raises(geosm.GridError, match=r"outside the data.*S1_2020.*longitude 9\.0000"):
        geosm.open_sentinel1(tmp_path, (45.1, 9.0, 45.2, 9.1))


def test_scenes_of_distant_places(tmp_path):
    write_scenes(tmp_path, cube(vv=VV))
    write_tif(tmp_path / "S1_20210101_VV.tif", VV[0], west=WEST, north=-4_000_000)
    with pytest.raises(geosm.GridError, match="different places"):
        geosm.open_sentinel1(tmp_path)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
@pytest.mark.parametrize("driver", ["GTiff", "COG"])
def test_a_truncated_geotiff(tmp_path, share, driver):
    scenes = write_scenes(tmp_path / "s1", cube(vv=backscatter(30, (40, 40))), driver=driver)
    broken = sorted(scenes.iterdir())[3]
    broken.write_bytes(broken.read_bytes()[: int(broken.stat().st_size * share)])
    with pytest.raises(geosm.InputError, match=rf"{broken.name}.*truncated"):
        geosm.retrieve(scenes, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_truncated_netcdf(tmp_path, form):
    cube(vv=VV).to_netcdf(path := tmp_path / "s1.nc", format=form)
    path.write_bytes(path.read_bytes()[:40_000])
    with pytest.raises(geosm.InputError, match=r"s1\.nc.*truncated"):
        geosm.open_sentinel1(path).compute()
