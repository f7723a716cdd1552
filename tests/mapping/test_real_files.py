"""Real Sentinel-1 files, against the figures that NumPy gave for them."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from rio_cogeo import cog_validate

import geosm
from geosm.cli import main

MYANMAR = "raster/myanmar-s1-dem"
TWO_TRACKS = "raster/worldcereal-s1-s2-dem/00002806639B424A"
ONE_TRACK = "raster/worldcereal-s1-s2-dem/0000280849BAC91C"
UNMASKED = "--resolution native --keep-masked"


def retrieve(source, folder, options=""):
    main(["retrieve", str(source), "-o", str(folder), *options.split()])
    return geosm.open_maps(folder).compute()


@pytest.mark.parametrize(("name", "dates"), [(MYANMAR, 85), (TWO_TRACKS, 159), (ONE_TRACK, 80)])
def test_no_options_are_needed(real_data, tmp_path, name, dates):
    maps = retrieve(real_data / name, tmp_path)
    assert maps.sizes["time"] == dates
    assert maps["saturation"].notnull().mean() > 0.9
    assert (maps["flags"] & 1).mean() <= 0.02
    assert all(cog_validate(path, strict=True, quiet=True)[0] for path in tmp_path.rglob("*.tif"))


def test_myanmar_seasons(real_data, tmp_path):
    maps = retrieve(real_data / MYANMAR, tmp_path, f"{UNMASKED} --composite monthly")["saturation"]
    month = maps["time"].dt.month
    assert maps.sizes["time"] == 50
    assert maps[month.isin(range(6, 11))].mean() == pytest.approx(71.9, abs=0.5)
    assert maps[month <= 4].mean() == pytest.approx(27.4, abs=0.5)


def test_myanmar_in_one_dry_season(real_data, tmp_path):
    full = retrieve(real_data / MYANMAR, tmp_path / "full")
    part = retrieve(real_data / MYANMAR, tmp_path / "part", "--time 2018-01/2018-04")
    assert part.sizes["time"] == 10
    xr.testing.assert_identical(part, full.sel(time=slice("2018-01", "2018-04")))


@pytest.mark.parametrize(("name", "expected"), [(TWO_TRACKS, 0.50), (ONE_TRACK, 0.49)])
def test_flanders_follows_rain(real_data, tmp_path, name, expected):
    maps = retrieve(real_data / name, tmp_path, UNMASKED)["saturation"]
    with xr.open_dataset(next((real_data / name).glob("AgERA5*"))) as weather:
        rain = weather["precipitation_flux"].squeeze().to_series().ewm(halflife=3).mean()
    found = np.corrcoef(maps.mean(["y", "x"]), rain[maps.indexes["time"].floor("D")])[0, 1]
    assert found == pytest.approx(expected, abs=0.03)


def test_flanders_tracks_agree(real_data, tmp_path):
    first, second = (
        retrieve(real_data / TWO_TRACKS, tmp_path, UNMASKED)["saturation"]
        .groupby("track")
        .mean("time")
    )
    assert abs(first - second).median() < 2


def test_flanders_frost_from_netcdf_weather(real_data, tmp_path):
    weather = next((real_data / TWO_TRACKS).glob("AgERA5*"))
    table = geosm.retrieve(real_data / TWO_TRACKS, tmp_path, weather=weather).catchment
    with xr.open_dataset(weather) as stored:
        kelvin = stored["temperature_mean"].squeeze().to_series()[table["date"]]
    assert (kelvin < 273.15).any()
    np.testing.assert_array_equal(table["valid_fraction"] == 0, kelvin < 273.15)


@pytest.mark.parametrize("resolution", [90, "native"])
def test_opera_is_short_and_its_sea_is_water(real_data, resolution):
    folder = real_data / "raster/opera-rtc-s1"
    s1 = geosm.open_sentinel1(folder)
    assert s1.sizes["time"] == 21
    with pytest.raises(geosm.RecordError, match="too short a record"):
        geosm.change_detection(s1)
    maps = geosm.change_detection(s1, resolution=resolution, allow_short_record=True)
    water = (maps["flags"] & 1).where(maps["observations"] > 0).compute()
    assert not maps["flags"].where(maps["observations"] == 0, 0).any()
    for path in (folder / "2021-11-19").glob("*_VV.tif"):
        with rasterio.open(path) as burst:
            share = water.rio.clip_box(*burst.bounds).mean()
        assert share >= 0.95 if "292318" in path.name else share <= 0.02


def test_openeo_digital_numbers(real_data):
    path = real_data / "raster/openeo-s1-s2/cdse_sentinel1_grd.nc"
    with xr.open_dataset(path) as stored:
        expected = 20 * np.log10(stored["S1-SIGMA0-VV"].astype(float)) - 83
    np.testing.assert_allclose(geosm.open_sentinel1(path)["vv"], expected, atol=1e-3)


def test_an_undated_earth_engine_stack_is_refused(real_data):
    with pytest.raises(geosm.InputError, match="12 VV bands and no date for each"):
        geosm.open_sentinel1(real_data / "raster/gee-togo-stack")
