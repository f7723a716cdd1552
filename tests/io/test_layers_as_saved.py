"""Simulated Sentinel-2, elevation and canopy files, named and stored as users have them."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from builders import WEST, write_tif
from optical_scenes import BANDS, landscape, write_bands, write_safe
from rasterio.enums import ColorInterp

import geosm
from geosm.cli import main

LAND = landscape()
NAMES = [*BANDS.values(), "SCL"]
SLOPE = np.tile(300 + 3 * np.arange(40, dtype="f4"), (30, 1))


def assert_ground(source, truth=LAND.masked, **options):
    s2 = geosm.open_sentinel2(source, **options)
    for band in BANDS:
        np.testing.assert_allclose(s2[band], [truth[band]], atol=1e-4, err_msg=band)


def write_stack(folder, values, names=NAMES, stem="S2_20210615"):
    return write_tif(folder / f"{stem}.tif", values, names, pixel=10)


@pytest.mark.parametrize("kind", ["f4", "f8"])
@pytest.mark.parametrize("scaled", [lambda stack: stack / 10_000, lambda stack: stack * 0.0001])
def test_scl_that_was_scaled_with_its_stack_still_masks(tmp_path, kind, scaled):
    assert_ground(write_stack(tmp_path, scaled(LAND.stack().astype(kind))))


def test_averaged_classes_do_not_empty_a_scene_in_silence(tmp_path):
    stack = LAND.stack().astype("f4")
    stack[-1] = 4.5
    with pytest.warns(geosm.GeosmWarning, match="not in whole classes"):
        geosm.open_sentinel2(write_stack(tmp_path, stack))
    assert_ground(tmp_path, LAND.truth, mask=None)


@pytest.mark.parametrize(
    "names",
    [
        [f"Band {n}: {name}" for n, name in enumerate(BANDS, start=1)],
        ["Blue", "Green", "Red", "Near infra-red", "Shortwave Infrared 1", "Shortwave Infrared 2"],
        [f"nbart_{name}" for name in ("blue", "green", "red", "nir_1", "swir_2", "swir_3")],
    ],
)
def test_band_names_in_words(tmp_path, names):
    assert_ground(write_stack(tmp_path, LAND.stack()[:6], names), LAND.truth, mask=None)


@pytest.mark.parametrize("place", ["Red_River", "blue-nile", "Green Valley"])
def test_a_colour_in_a_places_name_is_no_band(tmp_path, place):
    assert_ground(write_bands(tmp_path, LAND, f"{place}_20210615"))


def test_a_stacks_name_may_give_its_order_or_mention_a_mask(tmp_path):
    stem = "20210615_cloud_mask_" + "_".join([*BANDS, "scl"])
    assert_ground(write_stack(tmp_path, LAND.stack(), None, stem))


def test_a_picture_of_the_classes_is_no_mask(tmp_path):
    write_stack(tmp_path, LAND.stack()[:6], NAMES[:6])
    write_stack(tmp_path, np.ones((3, 48, 48), "u1"), None, "20210615_Scene_classification_map")
    with pytest.warns(geosm.GeosmWarning, match="no SCL"):
        assert_ground(tmp_path, LAND.truth)


def test_a_safe_product_opens_by_its_metadata_file(tmp_path):
    assert_ground(write_safe(tmp_path, LAND, "20230615", "0509") / "MTD_MSIL2A.xml")


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"offset": 1000}, "-0.1"), ({"scale": 10_000}, "0.0001"), ({"bands": "B4,B8"}, "has 7")],
)
def test_options_turned_round_are_refused(tmp_path, options, advice):
    with pytest.raises(geosm.OptionError, match=advice):
        geosm.open_sentinel2(
            write_stack(tmp_path, LAND.stack(1000), None), **{"bands": NAMES} | options
        )


def test_a_dataset_is_not_taken_for_stac():
    with pytest.raises(geosm.InputError, match="Expected the path"):
        geosm.open_sentinel2(xr.Dataset())


def test_a_band_of_dates_that_are_left_out_is_not_demanded(tmp_path):
    write_stack(tmp_path, LAND.stack()[2:], NAMES[2:])
    write_stack(tmp_path, LAND.stack()[:6], NAMES[:6], "S2_20210715")
    with pytest.warns(geosm.GeosmWarning, match="left out"):
        assert list(geosm.open_sentinel2(tmp_path)) == ["red", "nir", "swir1", "swir2"]


def test_the_default_indices_are_those_that_the_bands_allow(tmp_path, capsys):
    path = write_stack(tmp_path, LAND.stack()[[2, 3, 6]], ["B4", "B8", "SCL"])
    command = ["indices", str(path), "-o", str(tmp_path / "out")]
    main(command)
    assert set(geosm.open_maps(tmp_path / "out")) == {"ndvi", "rvi", "savi"}
    assert "have only red, nir" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main([*command, "--index", "gndvi"])


@pytest.mark.parametrize("fill", [0, -99])
def test_a_dem_clipped_without_nodata_is_pointed_out(tmp_path, fill):
    path = write_tif(tmp_path / "dem.tif", np.where(SLOPE > 330, SLOPE, fill).astype("f4"))
    with pytest.warns(geosm.GeosmWarning, match=f"--nodata {fill}"):
        geosm.open_dem(path)
    assert geosm.open_dem(path, nodata=fill).elevation.min() == 333
    coast = write_tif(tmp_path / "coast.tif", (SLOPE - 330).clip(0))
    assert geosm.open_dem(coast).elevation.min() == 0


def test_a_crs_that_was_meant_to_reproject_is_pointed_out(tmp_path):
    path = write_tif(tmp_path / "dem.tif", SLOPE)
    geosm.open_dem(path, crs=32632)
    with pytest.warns(geosm.GeosmWarning, match="--like"):
        assert geosm.open_dem(path, crs=32633).rio.crs == "EPSG:32633"


def test_an_alpha_band_masks_floats(tmp_path):
    inside = SLOPE > 330
    path = write_tif(tmp_path / "dem.tif", np.stack([SLOPE * inside, 255 * inside], dtype="f4"))
    with rasterio.open(path, "r+") as file:
        file.colorinterp = [ColorInterp.gray, ColorInterp.alpha]
    np.testing.assert_array_equal(geosm.open_dem(path).elevation, np.where(inside, SLOPE, np.nan))


@pytest.mark.parametrize("name", ["dem.tif", "CatchmentDTM.tif", "DEMfilled.tif"])
def test_other_layers_beside_a_dem_are_not_its_tiles(tmp_path, name):
    write_tif(tmp_path / name, SLOPE)
    write_tif(tmp_path / "yield.tif", SLOPE + 7)
    for n, other in enumerate(["LandUse", "ndvi", "T32TNR_20210615_B04"], start=1):
        write_tif(tmp_path / f"{other}.tif", SLOPE + 7, west=WEST + 1200 * n)
    np.testing.assert_array_equal(geosm.open_dem(tmp_path).elevation, SLOPE)


def test_low_ground_does_not_pass_for_canopy(tmp_path):
    write_tif(tmp_path / "dsm.tif", SLOPE / 10)
    with pytest.warns(geosm.GeosmWarning, match="suggests another"):
        geosm.open_canopy(tmp_path)
    write_tif(tmp_path / "dtm.tif", SLOPE / 11)
    with pytest.raises(geosm.InputError, match="No canopy height"):
        geosm.open_canopy(tmp_path)


def test_a_unit_that_ends_a_name_is_asked_about(tmp_path):
    with pytest.raises(geosm.UnitsError, match="--units ft"):
        geosm.open_dem(write_tif(tmp_path / "dem_ft.tif", SLOPE))
    for name in ("dem_3ft.tif", "Ft_Collins_dem.tif"):
        assert geosm.open_dem(write_tif(tmp_path / name, SLOPE)).elevation.min() == 300


def test_glads_codes_are_no_heights(tmp_path):
    write_tif(tmp_path / "Forest_height_2019_NAM.tif", np.array([[0, 31, 101, 103]] * 2, "u1"))
    np.testing.assert_array_equal(
        geosm.open_canopy(tmp_path).canopy_height[0], [0, 31, np.nan, np.nan]
    )


def test_a_catalog_key_may_be_left_blank(tmp_path):
    (tmp_path / "lab.yaml").write_text("sensor: dem\ndescription:\nscale:\nunits: dm\n")
    dem = geosm.open_dem(write_tif(tmp_path / "a.tif", SLOPE * 10), catalog=tmp_path / "lab.yaml")
    np.testing.assert_allclose(dem.elevation, SLOPE, 1e-6)


def shots(heights):
    return pd.DataFrame({"lon": 9 + np.arange(4) / 1000, "lat": 45.0, "rh98": heights})


@pytest.mark.parametrize("name", ["shots.geojson", "shots.json"])
def test_geojson_footprints_are_not_taken_for_stac(tmp_path, capsys, name):
    table = shots([5.0, 9, 20, 31])
    points = geopandas.points_from_xy(table.lon, table.lat, crs=4326)
    geopandas.GeoDataFrame(table[["rh98"]], geometry=points).to_file(tmp_path / name, "GeoJSON")
    for source in (tmp_path / name, str(tmp_path / f"*{name}")):
        assert geosm.open_canopy(source).equals(geosm.open_canopy(table))
    for source in (tmp_path / name, tmp_path):
        main(["inspect", str(source)])
        assert "footprint_distance" in capsys.readouterr().out


def test_footprints_in_centimetres_do_not_leave_only_the_lowest():
    with pytest.raises(geosm.UnitsError, match=r"\(cm\)"):
        geosm.open_canopy(shots([110, 900, 2000, 3100]))


def test_parquet_is_refused_by_name(tmp_path):
    (tmp_path / "shots.parquet").write_bytes(b"PAR1")
    with pytest.raises(geosm.InputError, match="data frame"):
        geosm.open_canopy(tmp_path / "shots.parquet")


def test_inspect_lists_only_files_that_no_layer_reads(tmp_path, capsys):
    for name in ("dem", "chm", "yield"):
        write_tif(tmp_path / f"{name}.tif", SLOPE / 10)
    main(["inspect", str(tmp_path)])
    said = capsys.readouterr().out
    assert said.count(".tif") == 1 and "Not read  yield.tif" in said


def test_inspect_names_the_option_where_no_layer_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["inspect", str(write_stack(tmp_path, LAND.stack(), None))])
    assert "--layer sentinel-2" in capsys.readouterr().err
