import datetime

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from builders import cube, passes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, PchipInterpolator

from geosm.core.errors import GeosmWarning, InputError, OptionError
from geosm.io.map_reading import open_maps
from geosm.io.map_writing import write_maps
from geosm.optical import gaps, series
from geosm.optical.gaps import fill_gaps, fill_series

START, HOUR = np.datetime64("2020-01-01T00:30", "ns"), np.timedelta64(1, "h")
REFERENCES = {
    "pchip": PchipInterpolator,
    "cubic": CubicSpline,
    "linear": lambda x, y: lambda at: np.interp(at, x, y),
}
METHODS = pytest.mark.parametrize("method", REFERENCES)


def reference(values, hours, wanted, method, max_gap):
    """One pixel, run by run between the long gaps."""
    seen = np.isfinite(values)
    x, y, out = hours[seen], values[seen].astype("f8"), np.full(len(wanted), np.nan)
    breaks = np.flatnonzero(np.diff(x) > 24 * (max_gap or np.inf)) + 1
    for run_x, run_y in zip(np.split(x, breaks), np.split(y, breaks), strict=True):
        if len(run_x):
            inside = (wanted >= run_x[0]) & (wanted <= run_x[-1])
            curve = REFERENCES[method](run_x, run_y) if len(run_x) > 1 else None
            out[inside] = curve(wanted[inside]) if curve else run_y[0]
    return out


@st.composite
def records(draw, pixels):
    """Uneven times, pixels from always to never seen, and values that often repeat."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    hours = 6 * np.cumsum(rng.integers(1, 40, draw(st.integers(1, 30))))
    values = rng.normal(size=(len(hours), pixels)).round(draw(st.sampled_from([0, 6])))
    values[rng.random(values.shape) < rng.uniform(-0.1, draw(st.floats(0, 1.2)), pixels)] = np.nan
    wanted = rng.integers(-50, hours[-1] + 50, draw(st.integers(1, 40)))
    wanted = np.sort(np.r_[wanted, hours])[draw(st.integers(0, len(hours))) :]
    return values.astype(draw(st.sampled_from(["f4", "f8"]))), hours, wanted


def cloudy(dates=30, shape=(3, 4), every=5):
    rng = np.random.default_rng(0)
    values = rng.random((dates, *shape), "f4")
    values[1:-1][rng.random((dates - 2, *shape)) < 0.4] = np.nan
    return cube(passes(dates, "2020-01-03 10:30", every), ndvi=values)


def point(**observations):
    times = pd.to_datetime([key[1:] for key in observations], format="%m%d_%H%M")
    times += pd.DateOffset(years=120)
    return xr.DataArray(np.float32(list(observations.values())), {"time": times})


@METHODS
@settings(max_examples=25)
@given(records(135), st.sampled_from([None, 3, 10, 25]))
def test_each_pixel_matches_scipy(method, record, max_gap):
    values, hours, wanted = record
    times, dates = START + hours * HOUR, START + wanted * HOUR
    filled = fill_series(values, times, dates, method=method, max_gap=max_gap)
    expected = np.stack([reference(pixel, hours, wanted, method, max_gap) for pixel in values.T], 1)
    precision = 1e-6 if values.dtype == "f4" else 1e-8
    np.testing.assert_allclose(filled, expected, rtol=precision, atol=precision)
    own = fill_series(values, times, method=method, max_gap=max_gap)
    np.testing.assert_array_equal(own[np.isfinite(values)], values[np.isfinite(values)])


@METHODS
@given(records(12), st.sampled_from([None, 2, 10]), st.sets(st.integers(1, 29)), st.integers(3, 90))
def test_chunked_equals_unchunked(method, record, max_gap, cuts, budget):
    values, hours, wanted = record
    whole = cube(START + hours * HOUR, ndvi=values.reshape(-1, 3, 4))
    edges = [0, *sorted(cut for cut in cuts if cut < len(hours)), len(hours)]
    whole = whole.assign(wide=-whole.ndvi.astype("f8"), other=whole.ndvi + 1)
    lazy = whole.chunk(time=tuple(np.diff(edges).tolist()), x=(3, 1))
    lazy["other"] = lazy.other.chunk(x=4)
    options = {"dates": START + wanted * HOUR, "method": method, "max_gap": max_gap}
    expected = fill_gaps(whole, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gaps, "_CHUNK_VALUES", 2 * budget)
        patch.setattr(series, "_SLAB_VALUES", budget)
        xr.testing.assert_identical(fill_gaps(lazy, **options).compute(scheduler="sync"), expected)


def test_pchip_keeps_the_range_that_the_spline_leaves():
    steps = point(d0101_1030=0.1, d0106_1030=0.1, d0111_1030=0.9, d0301_1030=0.9)
    assert fill_gaps(steps, "daily").max() == np.float32(0.9)
    assert fill_gaps(steps, "daily", method="Cubic").max() > 1


def test_daily_holds_every_scene_on_its_day():
    s2 = cloudy()
    daily = fill_gaps(s2, "Daily")
    assert list(daily.time.values) == list(pd.date_range("2020-01-03", periods=146))
    assert daily.ndvi.notnull().all()
    np.testing.assert_array_equal(daily.ndvi[::5].where(s2.ndvi.notnull().data), s2.ndvi)
    one = fill_gaps(s2, "2020-01-03").ndvi
    np.testing.assert_array_equal(one, s2.ndvi[:1])


def test_scenes_of_one_day_are_averaged_and_clock_times_are_exact():
    twice = point(d0101_1020=np.nan, d0101_1030=1, d0103_1020=2, d0103_1030=4)
    assert fill_gaps(twice, "daily").values.tolist() == [1, 2, 3]
    radar = point(d0101_0530=0, d0102_1025=0, d0104_1700=0)
    for dates in (radar, radar.time, radar.to_dataset(name="vv")):
        filled = fill_gaps(twice, dates, method="linear")
        np.testing.assert_array_equal(filled, [np.nan, 1.5, np.nan])
        np.testing.assert_array_equal(filled.time, radar.time)


def test_a_gap_at_the_limit_is_filled_despite_drift():
    ends = point(d0101_1020=0, d0106_1030=np.inf, d0111_1040=2)
    assert fill_gaps(ends, max_gap=10)[1] == 1
    np.testing.assert_array_equal(fill_gaps(ends, max_gap=9), [0, np.nan, 2])


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        *[(step, ["01-03", "01-17", "01-31"]) for step in ("14D", "14 days", "2w", 14, "336h")],
        (pd.Timedelta(days=30), ["01-03", "02-02"]),
        ("monthly", ["02-01"]),
        ("2020-01-20, 20200105", ["01-05", "01-20"]),
        ([datetime.date(2020, 1, 9), "2020-01-09"], ["01-09"]),
        (pd.DatetimeIndex(["2020-01-09 02:00+02:00"]), ["01-09"]),
    ],
)
def test_dates_as_users_write_them(dates, expected):
    times = fill_gaps(cloudy(7), dates).time.to_numpy()
    assert list(times) == [np.datetime64(f"2020-{day}") for day in expected]


def test_other_variables_and_labels():
    s2 = cloudy().assign(height=(("y", "x"), np.ones((3, 4)))).assign_attrs(method="earlier")
    s2 = s2.assign(scl=s2.ndvi.isnull().astype("u1")).assign_coords(cloud=("time", np.arange(30)))
    xr.testing.assert_equal(fill_gaps(s2).drop_vars("ndvi"), s2.drop_vars("ndvi"))
    with pytest.warns(GeosmWarning, match="scl left out"):
        daily = fill_gaps(s2, "daily")
    xr.testing.assert_identical(daily.height, s2.height)
    assert (list(daily), daily.method) == (["ndvi", "height"], "earlier")
    assert daily.ndvi.attrs == s2.ndvi.attrs
    assert "cloud" not in daily.coords


def test_any_order_of_axes_and_times():
    ndvi = cloudy().ndvi
    expected = fill_gaps(ndvi, "3D")
    turned = ndvi.isel(time=slice(None, None, -1)).transpose("x", "time", "y")
    for given_as in (turned, turned.chunk(time=4)):
        xr.testing.assert_identical(fill_gaps(given_as, "3D"), expected.transpose("x", "time", "y"))
    xr.testing.assert_identical(fill_gaps(ndvi[:, 0, 0].chunk(time=7), "3D"), expected[:, 0, 0])
    backwards = fill_series(ndvi[::-1], ndvi.time[::-1], expected.time.dt.date[::-1])
    np.testing.assert_array_equal(backwards, expected[::-1])


def test_a_lazy_day_needs_only_the_chunks_near_it():
    def needs(years):
        values = da.ones((73 * years, 1024, 2048), dtype="f4", chunks=(4, 1024, 1024))
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
            s2 = cube(passes(len(values), every=5), ndvi=values, savi=-values)
            daily = fill_gaps(s2, "daily").ndvi.data
        assert np.prod(daily.chunksize) <= 1 << 22
        return len(daily.dask.cull({(daily.name, 30, 0, 0)}))

    assert needs(2) == needs(20) < 20


def test_daily_maps_are_written(tmp_path):
    s2 = cloudy(4)
    write_maps(fill_gaps(s2.chunk(time=1, x=2), "daily"), tmp_path)
    np.testing.assert_array_equal(open_maps(tmp_path).ndvi, fill_gaps(s2, "daily").ndvi)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "nearest"},
        *({"max_gap": gap} for gap in (-1, np.nan, "long", np.timedelta64(5, "h"))),
        *({"dates": dates} for dates in ("often", "0D", "2020", "01/02/2020", [], [1, 2], [None])),
        {"dates": pd.Timedelta(seconds=1)},
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        fill_gaps(cloudy(), **options)


def test_bad_input():
    s2 = cloudy()
    for bad in (s2.isel(time=0), s2.drop_vars("time"), s2.notnull(), s2.ndvi.data):
        with pytest.raises(InputError):
            fill_gaps(bad)
    with pytest.raises(InputError, match="a row for each"):
        fill_series(s2.ndvi[1:], s2.time)
