import dask
import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from affine import Affine
from builders import CRS, NORTH, WEST, backscatter, cube, passes, power, write_tif

import geosm
from geosm import Flag


def detect(s1, **options):
    return geosm.change_detection(s1, resolution="native", **options)


def flagged(result, flag):
    return (result["flags"].values & int(flag)) > 0


def uniform(series, shape=(2, 3)):
    return np.broadcast_to(np.float32(series)[:, None, None], (len(series), *shape)).copy()


def test_an_even_spread_is_scaled_onto_itself():
    truth = np.random.default_rng(0).permutation(np.linspace(0, 100, 41))
    result = detect(cube(vv=uniform(-15 + truth / 10)))
    np.testing.assert_allclose(result["saturation"][:, 0, 0], truth, atol=1e-3)
    np.testing.assert_allclose([result["dry"][0, 0], result["wet"][0, 0]], [-15, -5], atol=1e-4)
    assert not result["flags"].any()
    assert all("units" in array.attrs for array in result.values())


def test_it_is_lazy():
    s1 = cube(vv=backscatter()).chunk(time=1)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        result = geosm.change_detection(
            s1, swi_days=5, seasons={"a": [1]}, residual=0, saturated=0.4
        )
    assert all(array.chunks for array in result.values())


@pytest.mark.parametrize(("pixel", "cell"), [(10, 90), (20, 80), (30, 90), (100, 100), (500, 500)])
def test_default_cells_are_about_90_m(pixel, cell):
    assert geosm.change_detection(cube(pixel=pixel, vv=backscatter())).rio.resolution()[0] == cell


def test_cells_in_degrees_are_sized_in_metres():
    s1 = cube(vv=backscatter())
    s1 = s1.assign_coords(x=np.arange(20) * 0.00009, y=5 - np.arange(12) * 0.00009)
    assert geosm.change_detection(s1.rio.write_crs(4326)).sizes["x"] == 3


def test_order_and_direction_of_axes_do_not_matter():
    s1 = cube(vv=backscatter())
    turned = s1.isel(y=slice(None, None, -1), time=slice(None, None, -1)).transpose(
        "x", "time", "y"
    )
    xr.testing.assert_allclose(detect(turned.astype("f8")), detect(s1))


def test_months_without_data_are_left_out():
    s1 = cube(vv=backscatter())
    months = detect(s1.sel(time=s1["time"].dt.month != 6), composite="monthly")["time"]
    assert (months.dt.day == 1).all() and 6 not in months.dt.month and months.size == 13


def test_angles_are_brought_to_40_degrees():
    rng = np.random.default_rng(0)
    level, angle = np.repeat(rng.uniform(-14, -8, 30), 2), np.tile([32.0, 45.0], 30)
    times = passes(60, "2020-01-01", every=7)
    result = detect(cube(times, vv=uniform(level - 0.2 * (angle - 40)), angle=uniform(angle)))
    np.testing.assert_allclose(result["angle_slope"], -0.2, atol=1e-4)
    np.testing.assert_allclose(
        result["dry"], detect(cube(times, vv=uniform(level)))["dry"], atol=1e-3
    )


def test_one_geometry_fits_no_slope():
    vv = backscatter()
    angle = np.random.default_rng(0).normal(36, 0.05, vv.shape).astype("f4")
    assert not detect(cube(vv=vv, angle=angle))["angle_slope"].any()


def test_an_offset_is_taken_over_the_period_that_tracks_share():
    # The second track flies only in a wet spell, which is no offset.
    times = passes(60).union(passes(15, "2020-01-09 17:00"))
    evening, wet = times.hour == 17, times < "2020-07-20"
    result = detect(cube(times, vv=uniform(-13 + 4 * wet + 1.5 * evening)))
    np.testing.assert_allclose(result["track_offset_11700"], 1.5, atol=1e-4)


def test_tracks_that_never_overlap_are_compared_by_season():
    times = passes(61).union(passes(8, "2023-06-03 17:00"))
    summer = times.month.isin([6, 7, 8])
    result = detect(cube(times, vv=uniform(-9 - 4 * summer + 1.5 * (times.hour == 17))))
    np.testing.assert_allclose(result["track_offset_11700"], 1.5, atol=1e-4)


@pytest.mark.parametrize("composite", [None, "monthly"])
@pytest.mark.parametrize("resolution", ["native", 90])
@pytest.mark.parametrize(
    ("dates", "looks", "pixel"), [(24, 4.4, 30), (60, 4.4, 10), (178, 1, 30), (60, 50, 20)]
)
def test_a_constant_scene_with_speckle_is_flagged(composite, resolution, dates, looks, pixel):
    speckle = np.random.default_rng(1).gamma(looks, 1 / looks, (dates, 100, 100))
    s1 = cube(pixel=pixel, vv=np.float32(10 * np.log10(0.15 * speckle)))
    result = geosm.change_detection(s1, composite, resolution)
    low = flagged(result, Flag.LOW_SENSITIVITY)
    assert low.mean() >= 0.95
    assert np.isnan(result["saturation"].values[:, low]).all()


def test_a_scene_that_never_changes_has_no_saturation():
    result = detect(cube(vv=uniform([-10] * 36)))
    assert flagged(result, Flag.LOW_SENSITIVITY).all() and result["saturation"].isnull().all()


@pytest.mark.parametrize("composite", [None, "monthly"])
def test_noise_is_the_error_that_speckle_causes(composite):
    noisy, clean = (
        detect(
            cube(passes(150, every=6), vv=backscatter(150, speckle=speckle)), composite=composite
        )
        for speckle in (0.5, 0)
    )
    in_decibels = [r["dry"] + r["saturation"] / 100 * (r["wet"] - r["dry"]) for r in (noisy, clean)]
    actual = (100 * (in_decibels[0] - in_decibels[1]) / (noisy["wet"] - noisy["dry"])).std()
    assert 0.7 < noisy["noise"].mean() / actual < 1.15
    assert not flagged(noisy, Flag.LOW_SENSITIVITY).any()


def test_water_by_either_polarisation_or_by_the_users_mask():
    vv = backscatter()
    vh = vv - 7
    vh[:, 0], vv[:, 1] = -27, vv[:, 1] - 9
    s1 = cube(vv=vv, vh=vh)
    assert flagged(detect(s1), Flag.WATER).all(axis=1).tolist() == [True, True] + [False] * 10
    assert detect(s1)["saturation"][:, :2].isnull().all()
    assert detect(s1, keep_masked=True)["saturation"].notnull().all()
    last_row = np.arange(12)[:, None].repeat(20, axis=1) == 11
    pond = geopandas.GeoSeries([shapely.box(WEST, NORTH - 360, WEST + 600, NORTH - 330)], crs=CRS)
    for mask in (cube(water=last_row)["water"], pond):
        np.testing.assert_array_equal(flagged(detect(s1, water=mask), Flag.WATER), last_row)


def test_few_dates_are_flagged_but_no_dates_are_not():
    vv = backscatter(60)
    vv[:, 0], vv[9:, 1], vv[12:, 2], vv[5, 3] = np.nan, np.nan, np.nan, -np.inf
    result = detect(cube(vv=vv))
    assert result["flags"][:4, 0].values.tolist() == [0, Flag.FEW_DATES, Flag.FEW_DATES, 0]
    assert result["observations"][:5, 0].values.tolist() == [0, 9, 12, 59, 60]


def test_frost_is_left_out_before_references_are_fitted():
    s1 = cube(vv=backscatter(60))
    frozen = s1["time"].dt.month < 3
    days = pd.date_range("2020", "2022")
    weather = xr.Dataset(
        {"temperature": ("time", np.where(days.month < 3, -5.0, 8), {"units": "degC"})},
        {"time": days},
    )
    winter = s1.where(~frozen, -19)
    result, thawed = detect(winter, weather=weather, date_flags=True), detect(s1.sel(time=~frozen))
    xr.testing.assert_allclose(result["saturation"].dropna("time"), thawed["saturation"])
    assert flagged(result, Flag.FROZEN).all()
    np.testing.assert_array_equal(result["date_flags"][:, 0, 0] & int(Flag.FROZEN) > 0, frozen)
    kept = detect(winter, weather=weather, keep_masked=True)
    assert (kept["saturation"].sel(time=frozen) == 0).all()
    xr.testing.assert_allclose(kept["dry"], thawed["dry"])
    with pytest.raises(geosm.InputError, match="no temperature for any pass"):
        detect(s1, weather=weather.assign_coords(time=days - pd.Timedelta(days=3000)))


def test_gridded_weather_freezes_only_its_own_ground():
    days = pd.date_range("2020", "2022")
    kelvin = np.full((len(days), 2, 2), 280, "f4")
    kelvin[days.month == 1, :, 0] = 265
    weather = cube(days, pixel=300, t2m=kelvin)
    weather["t2m"].attrs["units"] = "K"
    frozen = flagged(detect(cube(vv=backscatter()), weather=weather), Flag.FROZEN)
    assert frozen[:, :10].all() and not frozen[:, 10:].any()


def test_floods_are_flagged_and_kept():
    vv = backscatter(60)
    vv[:4, 0] = -22
    result = detect(cube(vv=vv))
    assert (
        flagged(result, Flag.OUT_OF_RANGE)[0].all()
        and not flagged(result, Flag.OUT_OF_RANGE)[1:].any()
    )
    assert (result["saturation"][:4, 0] == 0).all()


@pytest.mark.parametrize(("degrees", "steep"), [(16, False), (18, True)])
def test_steep_ground_from_a_dem_in_degrees(tmp_path, degrees, steep):
    metres_east = np.arange(90) * 0.0001 * 78_630  # a degree of longitude at this latitude
    plane = np.tile(np.float32(metres_east * np.tan(np.radians(degrees))), (90, 1))
    place = Affine(0.0001, 0, 8.9995, 0, -0.0001, 45.155)
    dem = write_tif(tmp_path / "dem.tif", plane, crs="EPSG:4326", transform=place)
    result = detect(cube(vv=backscatter()).chunk(y=5), dem=dem).compute()
    assert (flagged(result, Flag.STEEP) == steep).all()
    assert result["saturation"].notnull().all()


def test_land_cover_flags_by_its_share_of_the_cell(tmp_path):
    classes = np.full((36, 60), 40, "u1")
    classes[:, :5], classes[:, 6] = 10, 50
    cover = write_tif(tmp_path / "cover.tif", classes, pixel=10, nodata=0)
    found = flagged(detect(cube(vv=backscatter()), land_cover=cover), Flag.FOREST_OR_BUILT)
    assert found[:, :2].all() and not found[:, 2:].any()


def test_a_track_too_short_for_an_offset_is_masked():
    times = passes(40).union(passes(3, "2020-03-09 17:00"))
    s1 = cube(times, vv=backscatter(43))
    with pytest.warns(geosm.GeosmWarning, match="Track 17:00 UTC has too few passes"):
        result = detect(s1)
    np.testing.assert_array_equal(result["saturation"].isnull().all(["y", "x"]), times.hour == 17)


def test_a_cell_that_the_longest_track_misses_still_has_values():
    vv, evening = backscatter(61), np.arange(61) % 2 == 1
    vv[~evening, 0] = np.nan
    result = detect(cube(passes(61, every=6), vv=vv, track=evening + 1))
    assert result["saturation"][evening, 0].notnull().all()


def test_times_that_are_no_overpasses_are_one_series():
    times = pd.date_range("2020-01-01", "2021-06-01", periods=36, tz="Europe/Berlin")
    result = detect(cube(times, vv=backscatter()))
    assert not result["track"].any() and result["saturation"].notnull().all()


def test_a_bright_town_is_not_taken_for_linear_values():
    for level in (11.5, 18):
        assert detect(cube(vv=backscatter() + level))["saturation"].notnull().all()


def test_nodata_in_a_water_mask_is_land():
    river = np.where(np.arange(20) == 4, np.float32(1), np.nan) * np.ones((12, 1), "f4")
    result = geosm.change_detection(cube(vv=backscatter()), water=cube(water=river))
    assert not flagged(result, Flag.WATER).any()


def test_results_keep_the_coordinates_of_the_input():
    s1 = cube(vv=backscatter())
    s1 = s1.assign_coords(x=np.linspace(9.1, 9.6, 20), y=np.linspace(45.7, 45.1, 12))
    s1 = s1.rio.write_crs(4326)
    assert (detect(s1)["saturation"] - s1["vv"]).shape == s1["vv"].shape


def test_short_records_are_refused():
    with pytest.raises(geosm.RecordError, match=r"6 calendar months.*allow_short_record"):
        detect(cube(vv=backscatter(15)))
    assert detect(cube(vv=backscatter(15)), allow_short_record=True)["saturation"].notnull().all()
    with pytest.raises(geosm.RecordError, match="too few dates: 5"):
        detect(cube(vv=backscatter(5)), allow_short_record=True)


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (
            lambda s1: s1.assign(vv=s1.vv.assign_attrs(units="m2/m2")),
            geosm.UnitsError,
            "must be in dB",
        ),
        (lambda s1: s1.assign(vv=power(s1.vv)), geosm.UnitsError, "read as dB"),
        (lambda s1: s1.assign(vv=power(s1.vv) - 0.03), geosm.UnitsError, "read as dB"),
        (lambda s1: s1.assign(vv=(s1.vv * 100).astype("i2")), geosm.UnitsError, "read as dB"),
        (lambda s1: s1.rename(vv="hh"), geosm.InputError, "needs a variable vv"),
        (lambda s1: s1.drop_vars("spatial_ref"), geosm.GridError, "no CRS"),
        (lambda s1: s1.isel(time=[0, *range(36)]), geosm.InputError, "more than once"),
        (lambda s1: s1.isel(x=[0, 1, 5]), geosm.GridError, "unevenly spaced"),
        (lambda s1: s1.assign_coords(time=np.arange(36)), geosm.InputError, "needs a date"),
    ],
)
def test_bad_cubes(spoil, error, message):
    with pytest.raises(error, match=message):
        detect(spoil(cube(vv=backscatter())))
