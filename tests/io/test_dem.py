import zipfile

import numpy as np
import pytest
import shapely
from affine import Affine
from builders import NORTH, WEST, cube, write_tif
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox

import geosm

HILLS = (500 + 40 * np.sin(np.arange(40) / 5) * np.cos(np.arange(30) / 4)[:, None]).astype("f4")


def write_tiles(folder, heights, row, column, overlap=0, **profile):
    for top, bottom in ((0, row + overlap), (row, None)):
        for left, right in ((0, column + overlap), (column, None)):
            place = {"west": WEST + 30 * left, "north": NORTH - 30 * top}
            path = folder / f"tile_{top}_{left}.tif"
            write_tif(path, heights[top:bottom, left:right], **place, **profile)
    return folder


@given(
    st.integers(5, 25),
    st.integers(5, 35),
    st.integers(0, 1),
    st.sampled_from([None, 12, 70, "degrees"]),
)
def test_tiles_give_exactly_what_one_file_gives(tmp_path_factory, row, column, overlap, grid):
    folder = tmp_path_factory.mktemp("parts")
    whole = write_tif(folder / "whole.tif", HILLS)
    options = (
        {"like": cube(z=HILLS).odc.geobox.to_crs("EPSG:4326")}
        if grid == "degrees"
        else {"resolution": grid}
    )
    joined = geosm.open_dem(write_tiles(folder / "tiles", HILLS, row, column, overlap), **options)
    np.testing.assert_allclose(joined.elevation, geosm.open_dem(whole, **options).elevation, 1e-6)


def test_a_real_zero_is_kept_apart_from_what_no_tile_covers(tmp_path):
    write_tiles(tmp_path, np.zeros((30, 40), "i2"), 10, 10)
    (tmp_path / "tile_0_0.tif").unlink()
    heights = geosm.open_dem(tmp_path).elevation.values
    assert np.isnan(heights[:10, :10]).all()
    assert (heights == 0).sum() == heights.size - 100


def test_a_tile_padded_with_zeros_does_not_halve_its_neighbour(tmp_path):
    padded = HILLS[:, :25].copy()
    padded[:, 20:] = 0
    write_tif(tmp_path / "dem_1.tif", padded)
    write_tif(tmp_path / "dem_2.tif", HILLS[:, 18:], west=WEST + 30 * 18)
    np.testing.assert_array_equal(geosm.open_dem(tmp_path).elevation, HILLS)


@pytest.mark.parametrize("fill", [-9999, -32768, -32767, -3.4028235e38, 32767])
def test_undeclared_fills_are_missing(tmp_path, fill):
    holed = HILLS.copy()
    holed[:20] = fill
    heights = geosm.open_dem(write_tif(tmp_path / "dem.tif", holed)).elevation.values
    np.testing.assert_array_equal(heights, np.where(holed == HILLS, HILLS, np.nan))


def test_a_south_up_file_comes_north_up(tmp_path):
    upside_down = Affine(30, 0, WEST, 0, 30, NORTH - 30 * len(HILLS))
    dem = geosm.open_dem(write_tif(tmp_path / "dem.tif", HILLS[::-1], transform=upside_down))
    np.testing.assert_allclose(dem.elevation, HILLS, 1e-6)


def test_heights_in_feet_become_metres(tmp_path):
    feet, place = HILLS / 0.3048, {"west": 1_000_000, "north": 200_000}
    labelled = write_tif(tmp_path / "a.tif", feet, units=["ft"])
    compound = write_tif(tmp_path / "b.tif", feet, crs="EPSG:2263+6360", **place)
    silent = write_tif(tmp_path / "c.tif", feet, crs="EPSG:2263", **place)
    with pytest.raises(geosm.UnitsError, match="--units ft"):
        geosm.open_dem(silent)
    for dem in (*map(geosm.open_dem, (labelled, compound)), geosm.open_dem(silent, units="Feet")):
        assert dem.elevation.units == "m"
        np.testing.assert_allclose(dem.elevation, HILLS, 1e-5)


def test_unscaled_numbers_are_not_passed_off_as_a_gap(tmp_path):
    path = write_tif(tmp_path / "dem.tif", (HILLS * 100).astype("i4"))
    with pytest.raises(geosm.UnitsError, match="--units"):
        geosm.open_dem(path).compute()
    np.testing.assert_allclose(geosm.open_dem(path, units="cm").elevation, HILLS, atol=0.011)


def test_a_dem_without_a_crs_names_the_option(tmp_path):
    path = write_tif(tmp_path / "dem.asc", HILLS, crs=None, driver="AAIGrid")
    with pytest.raises(geosm.GridError, match="--crs"):
        geosm.open_dem(tmp_path)
    assert geosm.open_dem(path, crs="epsg:32632").rio.crs.to_epsg() == 32632


def test_zipped_srtm_tiles_are_joined_without_their_side_layers(tmp_path):
    for east in (6, 7):
        heights = np.tile(np.arange(1201) + 1200 * (east - 6), (1201, 1)).astype(">i2")
        with zipfile.ZipFile(tmp_path / f"N45E00{east}.SRTMGL3.hgt.zip", "w") as archive:
            archive.writestr(f"N45E00{east}.hgt", heights.tobytes())
            archive.writestr(f"N45E00{east}.num", b"x")
    dem = geosm.open_dem(tmp_path, aoi=(6.9898, 45.5, 7.0102, 45.51))
    np.testing.assert_allclose(dem.elevation.max("y"), (dem.x - 6) * 1200, atol=1e-6)


@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        ("DTM.tif", ["DSM.tif", "CHM.tif"]),
        ("dem.tif", ["dem_filled.tif", "slope.tif", "landcover.tif", "S1_20200615_VV.tif"]),
        ("Copernicus_DSM_10_N45_00_E009_00_DEM.tif", ["Copernicus_DSM_10_N45_00_E009_00_WBM.tif"]),
        ("dem/north.tif", ["soil/clay.tif"]),
    ],
)
def test_the_dem_is_found_among_other_layers(tmp_path, wanted, others):
    write_tif(tmp_path / wanted, HILLS)
    for name in others:
        write_tif(tmp_path / name, HILLS + 7)
    dem = geosm.open_dem(tmp_path)
    np.testing.assert_array_equal(dem.elevation, HILLS)
    assert len(dem.attrs["skipped"].splitlines()) == len(others)


@pytest.mark.parametrize(
    ("first", "second", "pixel"),
    [
        ("srtm.tif", "nasadem.tif", 30),
        ("dem_30m.tif", "dem_90m.tif", 90),
        ("dem_2010.tif", "dem_2020.tif", 30),
    ],
)
def test_two_maps_of_one_ground_are_never_blended(tmp_path, first, second, pixel):
    write_tif(tmp_path / first, HILLS)
    write_tif(tmp_path / second, HILLS + 7, pixel=pixel)
    with pytest.raises(geosm.InputError, match="same ground"):
        geosm.open_dem(tmp_path)


def test_a_band_is_chosen_by_name_or_number(tmp_path):
    path = write_tif(tmp_path / "layers.tif", np.stack([HILLS + 7, HILLS]), ["a", "Z"])
    with pytest.raises(geosm.InputError, match="--band"):
        geosm.open_dem(path)
    for band in ("z", 2):
        np.testing.assert_array_equal(geosm.open_dem(path, band=band).elevation, HILLS)


def test_like_lends_its_coordinates_so_arithmetic_drops_nothing(tmp_path):
    path = write_tif(tmp_path / "dem.tif", HILLS)
    other = cube(z=HILLS).rio.reproject("EPSG:4326")
    other = other.assign_coords(x=np.nextafter(other.x, 180))
    assert (geosm.open_dem(path, like=other).elevation - other.z).shape == other.z.shape


def test_geosms_own_terrain_maps_open_again(tmp_path):
    geosm.write_maps(geosm.terrain_attributes(cube(z=HILLS).z.assign_attrs(units="m")), tmp_path)
    np.testing.assert_array_equal(geosm.open_dem(tmp_path).elevation, HILLS)


def test_an_outline_split_at_the_antimeridian_keeps_both_halves(tmp_path):
    fiji = GeoBox.from_bbox((179.98, -17.02, 180.02, -16.98), 4326, shape=HILLS.shape)
    fiji = fiji.to_crs("EPSG:32760")
    path = write_tif(
        tmp_path / "dem.tif", np.ones(fiji.shape, "f4"), crs=fiji.crs.wkt, transform=fiji.affine
    )
    halves = shapely.box(179.99, -17.01, 180, -16.99) | shapely.box(-180, -17.01, -179.99, -16.99)
    whole = geosm.open_dem(path, aoi=(179.99, -17.01, 180.01, -16.99))
    assert geosm.open_dem(path, aoi=halves).equals(whole)
