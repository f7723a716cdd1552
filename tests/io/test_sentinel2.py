import shutil

import dask
import numpy as np
import pandas as pd
import pytest
from builders import CRS, NORTH, WEST, cube, write_tif
from hypothesis import given
from hypothesis import strategies as st
from optical_scenes import BANDS, SIZE, landscape, numbers, write_bands, write_safe
from rasterio.crs import CRS as RasterioCRS

import geosm
from geosm.io import cubes


def assert_matches(s2, truth, step=0, bands=BANDS):
    for band in bands:
        np.testing.assert_allclose(s2[band][step], truth[band], atol=1e-4, err_msg=band)


@pytest.mark.parametrize(("baseline", "day"), [("0214", "20200615"), ("0510", "20200615")])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_safe_product_gives_masked_reflectance(tmp_path, baseline, day, zipped):
    land = landscape()
    source = write_safe(tmp_path, land, day, baseline)
    if zipped:
        shutil.make_archive(source, "zip", tmp_path, source.name)
        shutil.rmtree(source)
    s2 = geosm.open_sentinel2(tmp_path)
    assert list(s2) == list(BANDS)
    assert s2.time.values == np.datetime64("2020-06-15T10:15:59")
    assert s2.rio.resolution() == (10, -10)
    assert all(array.dtype == "f4" and array.units == "1" for array in s2.values())
    assert_matches(s2, land.masked)


def test_a_renamed_safe_folder_still_knows_its_baseline_and_cloud(tmp_path):
    land = landscape()
    write_safe(tmp_path, land, "20200615", "0500", cloud=35).rename(tmp_path / "june")
    write_safe(tmp_path, land, "20200715", "0214", cloud=5).rename(tmp_path / "july")
    s2 = geosm.open_sentinel2(tmp_path)
    assert_matches(s2, land.masked, 0)
    assert_matches(s2, land.masked, 1)
    assert geosm.open_sentinel2(tmp_path, max_cloud=20).time.dt.month.values.tolist() == [7]
    with pytest.raises(geosm.RecordError, match=r"clearest has 5\.0 %"):
        geosm.open_sentinel2(tmp_path, max_cloud=1)


@pytest.mark.parametrize(
    "names",
    [
        ["B2", "B3", "B4", "B8", "B11", "B12", "SCL"],
        ["b02", "b03", "b04", "b08", "b11", "b12", "scl"],
        ["Blue", "Green", "Red", "NIR", "SWIR1", "SWIR2", "SCL"],
        ["blue", "green", "red", "nir", "swir16", "swir22", "scl"],
        [
            f"20200615T101559_20200615T102140_T32TNR_{b}"
            for b in ["B2", "B3", "B4", "B8", "B11", "B12", "SCL"]
        ],
    ],
)
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_a_stack_is_read_by_its_band_names(tmp_path, names, interleave):
    land = landscape()
    write_tif(tmp_path / "s2_2020-06-15.tif", land.stack(), names, pixel=10, interleave=interleave)
    assert_matches(geosm.open_sentinel2(tmp_path), land.masked)


@pytest.mark.parametrize(
    "names", [None, [f"Band {n}" for n in range(1, 8)], [f"b{n}" for n in range(1, 8)]]
)
def test_bands_that_are_only_counted_need_their_order(tmp_path, names):
    land = landscape()
    write_tif(tmp_path / "s2_2020-06-15.tif", land.stack(), names, pixel=10)
    with pytest.raises(geosm.InputError, match="--bands"):
        geosm.open_sentinel2(tmp_path)
    assert_matches(geosm.open_sentinel2(tmp_path, bands="B2,B3,B4,B8,B11,B12,SCL"), land.masked)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_a_cube_with_a_baseline_for_each_date(tmp_path, suffix):
    land = landscape()
    stored = np.stack([land.stack(offset) for offset in (0, 1000, 1000, 0)], axis=1)
    names = ["B02", "B03", "B04", "B08", "B11", "B12", "SCL"]
    series = cube(pixel=10, **dict(zip(names, stored, strict=True)))
    series.coords["s2:processing_baseline"] = "time", [2.12, 5.0, 4.0, 3.0]
    series.coords["eo:cloud_cover"] = "time", [0.0, 80, 10, 20]
    path = tmp_path / f"series{suffix}"
    series.to_netcdf(path) if suffix == ".nc" else series.to_zarr(path, consolidated=False)
    s2 = geosm.open_sentinel2(path)
    for step in range(4):
        assert_matches(s2, land.masked, step)
    assert geosm.open_sentinel2(path, max_cloud=20).sizes["time"] == 3


def test_each_band_keeps_its_own_scale(tmp_path):
    land = landscape()
    stored = np.stack([land.truth["red"] * 1e4, land.truth["nir"] * 2e4]).round().astype("u2")
    write_tif(tmp_path / "2020-06-15.tif", stored, ["B4", "B8"], scales=[1e-4, 5e-5], pixel=10)
    assert_matches(geosm.open_sentinel2(tmp_path, mask=None), land.truth, bands=["red", "nir"])


@pytest.mark.parametrize("factor", [1, 10_000])
def test_floats_are_read_scaled_or_not(tmp_path, factor):
    land = landscape()
    stored = np.stack([land.truth[band] * factor for band in BANDS]).astype("f4")
    write_tif(tmp_path / "2023-06-15.tif", stored, list(BANDS), pixel=10, nodata=np.nan)
    assert_matches(geosm.open_sentinel2(tmp_path, mask="none"), land.truth)


@pytest.mark.parametrize("odd", [1e-4, 1e4])
def test_one_file_on_another_scale_is_named_and_not_mapped(tmp_path, odd):
    red = landscape().truth["red"].astype("f4") * (1e4 if odd < 1 else 1)
    for day in range(1, 10):
        write_tif(
            tmp_path / f"2020-06-0{day}.tif", red * np.float32(odd if day == 2 else 1), ["B4"]
        )
    with pytest.raises(geosm.UnitsError, match="2020-06-02"):
        geosm.open_sentinel2(tmp_path, mask=None).compute()


def test_fill_and_saturation_are_missing_before_the_offset_goes(tmp_path):
    stored = numbers(landscape().truth["red"], 1000)
    stored[0, :2] = 0, 65535
    write_tif(tmp_path / "2023-06-15_B04.tif", stored, tags={"PROCESSING_BASELINE": "05.09"})
    red = geosm.open_sentinel2(tmp_path, mask=None).red[0].values
    assert np.isnan(red).sum() == np.isnan(red[0, :2]).sum() == 2


class TestOffset:
    def series(self, folder, offsets, land=None, **options):
        land = land or landscape()
        for day, offset in offsets.items():
            write_bands(folder, land, f"T32TNR_{day}T101559", offset, **options)
        return land

    def test_a_series_across_2022_without_baselines_has_no_step(self, tmp_path):
        land = self.series(tmp_path, {"20210615": 0, "20220110": 0, "20220615": 1000})
        s2 = geosm.open_sentinel2(tmp_path)
        for step in range(3):
            assert_matches(s2, land.masked, step)

    def test_harmonised_exports_are_left_alone(self, tmp_path):
        land = self.series(tmp_path, {"20230615": 0})
        assert_matches(geosm.open_sentinel2(tmp_path), land.masked)

    def test_a_few_clear_dates_among_hazy_ones_are_enough(self, tmp_path):
        days = [f"{day:%Y%m%d}" for day in pd.date_range("2023-01-01", periods=12, freq="5D")]
        self.series(tmp_path, dict.fromkeys(days, 1000))  # as bright as haze would make them
        land = self.series(tmp_path, {days[3]: 0})
        assert_matches(geosm.open_sentinel2(tmp_path), land.masked, 3)

    def test_a_claim_that_the_values_refute_is_dropped(self, tmp_path):
        land = self.series(tmp_path, {"20230615": 0}, tags={"PROCESSING_BASELINE": "05.09"})
        with pytest.warns(geosm.GeosmWarning, match="taken as removed"):
            assert_matches(geosm.open_sentinel2(tmp_path), land.masked)
        with pytest.warns(geosm.GeosmWarning, match="negative reflectance"):
            forced = geosm.open_sentinel2(tmp_path, offset=-0.1).blue.values
        np.testing.assert_allclose(forced[0], land.masked["blue"] - 0.1, atol=1e-4)

    @pytest.mark.parametrize("option", [-0.1, -1000, "date", "-0,1"])
    def test_a_desert_leaves_doubt_that_the_option_settles(self, tmp_path, option):
        land = self.series(tmp_path, {"20230615": 1000}, landscape(desert=True))
        with pytest.raises(geosm.UnitsError, match="--offset"):
            geosm.open_sentinel2(tmp_path)
        assert_matches(geosm.open_sentinel2(tmp_path, offset=option), land.masked)

    def test_an_old_desert_has_none(self, tmp_path):
        land = self.series(tmp_path, {"20190615": 0}, landscape(desert=True))
        assert_matches(geosm.open_sentinel2(tmp_path), land.masked)

    def test_old_scenes_that_look_reprocessed_are_not_guessed(self, tmp_path):
        self.series(tmp_path, {"20190615": 1000})
        with pytest.raises(geosm.UnitsError, match="--offset"):
            geosm.open_sentinel2(tmp_path)


class TestMask:
    @pytest.mark.parametrize(
        ("mask", "hidden"),
        [("Clouds", [8, 9, 10]), ("shadow, water", [3, 6]), (["snow", "dark"], [11, 2])],
    )
    def test_the_user_chooses_the_classes(self, tmp_path, mask, hidden):
        land = landscape()
        write_bands(tmp_path, land, "2020-06-15")
        missing = geosm.open_sentinel2(tmp_path, mask=mask).swir1[0].isnull()
        np.testing.assert_array_equal(missing, np.isin(land.scl, [0, 1, *hidden]))

    @pytest.mark.parametrize("grid", [{"resolution": 30}, {"resolution": 17}, {"like": "degrees"}])
    def test_no_cloud_leaks_into_other_grids(self, tmp_path, grid):
        write_bands(tmp_path, landscape(), "2020-06-15")
        if "like" in grid:
            grid = {"like": geosm.open_sentinel2(tmp_path).odc.geobox.to_crs("EPSG:4326")}
        s2 = geosm.open_sentinel2(tmp_path, **grid)
        assert s2.red.notnull().mean() > 0.4
        assert s2.red.max() < 0.1
        assert s2.swir2.max() < 0.16

    def test_coarser_cells_are_means_of_the_clear_pixels(self, tmp_path):
        land = landscape()
        write_bands(tmp_path, land, "2020-06-15")
        means = cube(pixel=10, **land.masked).coarsen(x=3, y=3, boundary="pad").mean()
        assert_matches(geosm.open_sentinel2(tmp_path, resolution=30), means)

    def test_a_date_without_scl_is_left_out_of_a_masked_record(self, tmp_path):
        for day in ("2020-06-15", "2020-06-20"):
            write_bands(tmp_path, landscape(), day)
        (tmp_path / "2020-06-20_SCL_20m.tif").unlink()
        with pytest.warns(geosm.GeosmWarning, match="2020-06-20 on, have no SCL"):
            assert geosm.open_sentinel2(tmp_path).sizes["time"] == 1
        assert geosm.open_sentinel2(tmp_path, mask=None).sizes["time"] == 2
        with pytest.raises(geosm.InputError, match="states no cloud cover"):
            geosm.open_sentinel2(tmp_path, max_cloud=50)

    def test_cloud_cover_is_measured_where_none_is_stated(self, tmp_path):
        land = landscape()
        write_bands(tmp_path, land, "2020-06-15")
        share = 100 * np.isin(land.scl, [8, 9, 10]).sum() / np.count_nonzero(land.scl)
        assert geosm.open_sentinel2(tmp_path, max_cloud=share + 0.01).sizes["time"] == 1
        with pytest.raises(geosm.RecordError):
            geosm.open_sentinel2(tmp_path, max_cloud=share - 0.01)


class TestDuplicates:
    def test_the_newest_processing_replaces_the_older(self, tmp_path):
        write_safe(tmp_path, landscape(seed=1), "20200615", "0214")
        write_safe(tmp_path, new := landscape(seed=2), "20200615", "0500")
        s2 = geosm.open_sentinel2(tmp_path)
        assert s2.sizes["time"] == 1
        assert_matches(s2, new.masked)

    def test_halves_of_a_tile_are_joined_each_under_its_own_mask(self, tmp_path):
        for name, rows in (("north", slice(SIZE // 2, None)), ("south", slice(SIZE // 2))):
            land = landscape()
            for values in (land.scl, *land.truth.values()):
                values[rows] = 0
            write_bands(tmp_path / name, land, "T32TNR_20200615T101559")
        assert_matches(geosm.open_sentinel2(tmp_path), landscape().masked)

    def test_overlapping_tiles_are_one_step_and_the_clear_one_counts(self, tmp_path):
        land, overcast = landscape(), landscape(seed=3)
        overcast.scl[:] = 9
        write_bands(tmp_path, land, "T32TNR_20200615T101559")
        write_bands(tmp_path, overcast, "T32TPR_20200615T101612", west=WEST + 200)
        s2 = geosm.open_sentinel2(tmp_path)
        assert s2.sizes == {"time": 1, "y": SIZE, "x": SIZE + 20}
        assert_matches(s2.isel(x=slice(SIZE)), land.masked)

    def test_level_1c_is_never_blended_with_2a(self, tmp_path):
        write_bands(tmp_path, land := landscape(), "S2A_MSIL2A_20200615T101559")
        write_tif(tmp_path / "S2A_MSIL1C_20200615T101559_B04.tif", land.stack()[0], pixel=10)
        assert_matches(geosm.open_sentinel2(tmp_path), land.masked)


def test_missing_bands_are_named(tmp_path):
    for day in ("2020-06-15", "2020-06-20"):
        write_bands(tmp_path, landscape(), day)
        (tmp_path / f"{day}_B12_20m.tif").unlink()
    with pytest.raises(geosm.InputError, match=r"no swir2 band \(B12\)"):
        geosm.open_sentinel2(tmp_path, variables="red,B12")
    (tmp_path / "2020-06-20_B08_10m.tif").unlink()
    with pytest.warns(geosm.GeosmWarning, match="2020-06-20 on, have no nir"):
        s2 = geosm.open_sentinel2(tmp_path)
    assert s2.nir.count(["y", "x"]).values.astype(bool).tolist() == [True, False]


def test_a_truncated_band_is_an_error_and_never_nodata(tmp_path):
    for day in range(1, 6):
        write_bands(tmp_path, landscape(), f"2020-06-0{day}", compress="deflate")
    s2, path = geosm.open_sentinel2(tmp_path), tmp_path / "2020-06-02_B08_10m.tif"
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(geosm.InputError, match="2020-06-02_B08"):
        s2.compute()


@pytest.mark.parametrize(
    ("name", "dtype", "message"),
    [
        ("2020-06-15_B04.tif", "u1", "8-bit"),
        ("2020-06-15-00_00_Sentinel-2_L2A_B04_(Raw).tiff", "u2", "--scale"),
        ("LC08_L2SP_190027_20200615_02_T1_SR_B4.TIF", "u2", "No Sentinel-2 band"),
    ],
)
def test_what_cannot_be_read_as_reflectance_is_refused(tmp_path, name, dtype, message):
    write_tif(tmp_path / name, np.full((20, 20), 200, dtype))
    with pytest.raises(geosm.InputError, match=message):
        geosm.open_sentinel2(tmp_path, mask=None)


@pytest.mark.parametrize(
    "option",
    [{"mask": "fog"}, {"max_cloud": 120}, {"variables": "B5"}, {"offset": "x"}, {"crs": "x"}],
)
def test_wrong_options_are_named(tmp_path, option):
    write_bands(tmp_path, landscape(), "2020-06-15")
    with pytest.raises(geosm.OptionError, match=next(iter(option))):
        geosm.open_sentinel2(tmp_path, **option)


def test_files_without_a_crs_take_the_option(tmp_path):
    write_bands(tmp_path, land := landscape(), "2020-06-15", crs=None)
    with pytest.raises(geosm.GridError, match="--crs"):
        geosm.open_sentinel2(tmp_path)
    s2 = geosm.open_sentinel2(tmp_path, crs=CRS)
    assert s2.rio.crs == RasterioCRS.from_string(CRS)
    assert_matches(s2, land.masked)


def test_opening_computes_nothing_and_one_date_reads_few(tmp_path):
    for day in pd.date_range("2020-06-01", periods=40, freq="5D"):
        write_bands(tmp_path, landscape(), f"{day:%Y%m%d}")
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        s2 = geosm.open_sentinel2(tmp_path)
    for late in sorted(tmp_path.iterdir())[-7 * 20 :]:
        late.unlink()
    assert_matches(s2, landscape().masked)


@pytest.fixture(scope="module")
def tiled(tmp_path_factory):
    folder, lands = tmp_path_factory.mktemp("tiled"), [landscape(seed) for seed in range(3)]
    for day, land in enumerate(lands, 1):
        write_bands(folder, land, f"2020-06-0{day}", tiled=True, blockxsize=16, blockysize=16)
    truth = {band: np.stack([land.masked[band] for land in lands]) for band in BANDS}
    return folder, cube(pixel=10, **truth)


@given(st.integers(0, 21), st.integers(0, 21), st.integers(2, 26), st.integers(100, 3000))
def test_any_window_in_any_chunks_equals_the_truth(tiled, top, left, side, chunk):
    folder, truth = tiled
    part = truth.isel(y=slice(top, top + side), x=slice(left, left + side))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cubes, "_WINDOW_CELLS", chunk)
        patch.setattr(cubes, "_CHUNK_PIXELS", chunk)
        s2 = geosm.open_sentinel2(folder, like=part, variables="red,swir1")
    assert s2.y[0] == NORTH - 10 * top - 5
    np.testing.assert_allclose(s2.to_dataarray(), part[list(s2)].to_dataarray(), atol=1e-4)
