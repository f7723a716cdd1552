"""Every route through the method gives what plain NumPy gives."""

import numpy as np
import pytest
import reference
import xarray as xr
from builders import backscatter, cube, passes, write_scenes, write_tif
from hypothesis import given
from hypothesis import strategies as st

import geosm
from geosm.core import windows
from geosm.io.cubes import reader_behind
from geosm.sar import blockwise, method


@st.composite
def records(draw):
    dates = 2 * draw(st.integers(21, 40))
    shape = draw(st.integers(1, 14)), draw(st.integers(1, 110))
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    vv = backscatter(dates, shape, rng.integers(100))
    vv[rng.random(vv.shape) < draw(st.sampled_from([0, 0.1, 0.6]))] = np.nan
    vv[:, rng.random(shape) < 0.1] = np.nan
    vv[rng.integers(dates)] = np.nan
    tracks, arrays = np.arange(dates) % 2 + 1, {"vv": vv}
    if draw(st.booleans()):
        arrays["vh"] = vv - rng.uniform(6, 16, shape).astype("f4")
    if draw(st.booleans()):
        angles = np.where(tracks == 1, 33, 43)[:, None, None] + rng.uniform(-1, 1, vv.shape)
        arrays["angle"] = angles.astype("f4")
        vv -= 0.15 * (arrays["angle"] - 40)
    return cube(passes(dates, every=6), track=tracks if draw(st.booleans()) else None, **arrays)


def uneven(length):
    cuts = st.sets(st.integers(1, max(length - 1, 1)), max_size=3)
    return cuts.map(lambda at: tuple(np.diff(sorted({0, length, *at})).tolist()))


def assert_close(found, expected):
    assert list(found) == list(expected)
    xr.testing.assert_allclose(found.compute(), expected, atol=0.02)


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(windows, "PREFERRED_BYTES", 20_000)
    monkeypatch.setattr(method, "STRIP_VALUES", 4_000)


@given(records(), st.sampled_from([1, 2, 3]), st.sampled_from([None, "monthly"]))
def test_the_method_matches_numpy(s1, factor, composite):
    found = geosm.change_detection(s1, composite, 30 * factor, keep_masked=True)
    expected = reference.saturation(
        s1["vv"].values,
        s1["time"].values,
        factor,
        s1["angle"].values if "angle" in s1 else None,
        s1["track"].values if "track" in s1.coords else None,
        monthly=bool(composite),
    )
    for name, values, tolerance in zip(
        ("saturation", "dry", "wet"), expected, (0.05, 0.003, 0.003), strict=True
    ):
        np.testing.assert_allclose(found[name], values, atol=tolerance)


@given(records(), st.sampled_from([30, 90]), st.sampled_from([None, "monthly"]), st.data())
def test_uneven_chunks_change_nothing(tiny_blocks, s1, resolution, composite, data):
    chunks = {dim: data.draw(uneven(size)) for dim, size in s1.sizes.items()}
    untouched = s1.copy(deep=True)
    options = {"swi_days": 10, "seasons": {"wet": "1-4"}, "date_flags": True}
    expected = geosm.change_detection(s1, composite, resolution, **options)
    assert_close(
        geosm.change_detection(s1.chunk(chunks), composite, resolution, **options), expected
    )
    xr.testing.assert_identical(s1, untouched)


@pytest.mark.parametrize("resolution", ["native", 90, 120])
@pytest.mark.parametrize("layout", ["tiled", "striped", "stack", "slices"])
@pytest.mark.parametrize("reads", [1, 400])
def test_reading_from_files_changes_nothing(
    tiny_blocks, monkeypatch, tmp_path, layout, resolution, reads
):
    monkeypatch.setattr(blockwise, "_WANTED_READS", reads)
    simulated = geosm.simulate.catchment((50, 150), 44)
    s1 = cube(simulated.times, **{name: array.values for name, array in simulated.s1.items()})
    tiles = {"tiled": layout != "striped", "blockxsize": 16, "blockysize": 16}
    if layout == "stack":
        names = [f"{time:%Y%m%dT%H%M}_{name}" for name in s1 for time in simulated.times]
        write_tif(tmp_path / "stack.tif", np.concatenate([s1[name] for name in s1]), names, **tiles)
    else:
        write_scenes(tmp_path, s1, **tiles)
    if layout == "slices":
        for time, values in zip(simulated.times[::3], s1["vv"].values[1::3], strict=False):
            name = f"S1_{time:%Y%m%dT%H%M}59_VV.tif"
            write_tif(tmp_path / name, values[:20], north=4_998_800)
    opened = geosm.open_sentinel1(tmp_path, (9.002, 45.138, 9.05, 45.153))
    assert reader_behind(opened, list(opened))
    lazy = geosm.change_detection(opened, None, resolution)
    assert lazy["dry"].data.npartitions > 1
    assert_close(lazy, geosm.change_detection(opened.compute(), None, resolution))


def test_a_changed_cube_is_not_read_from_its_files(tmp_path):
    s1 = geosm.open_sentinel1(write_scenes(tmp_path, cube(vv=backscatter())))
    dry = geosm.change_detection(s1)["dry"]
    s1["vv"] = s1["vv"] + 1
    np.testing.assert_allclose(geosm.change_detection(s1)["dry"], dry + 1, atol=1e-4)
    s1 = geosm.open_sentinel1(tmp_path)
    s1["vv"][:, :3] = np.nan
    assert geosm.change_detection(s1)["dry"][0].isnull().all()
