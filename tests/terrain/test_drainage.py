import sys

import dask.array as da
import geopandas
import numpy as np
import pyproj
import pytest
import rioxarray
import xarray as xr
from builders import cube
from hypothesis import given
from hypothesis import strategies as st

from geosm.core.errors import MissingExtraError, OptionError
from geosm.terrain.attributes import terrain_attributes

richdem = pytest.importorskip("richdem")
CELL = 30 * 30


def dem(heights):
    return cube(elevation=heights).elevation.assign_attrs(units="m")


def drained(heights):
    return terrain_attributes(dem(heights), hydrology=True)


def valley(rows=20, side=10):
    """Falls to the middle of the bottom row."""
    return 100.0 - np.arange(rows)[:, None] + 3 * np.abs(np.arange(-side, side + 1))


def walled(heights):
    """With one way out, in the top left corner."""
    heights = np.pad(heights, 1, constant_values=1000)
    heights[0, 0] = -100
    return heights


@pytest.mark.parametrize(("width", "height"), [(30, 30), (10, 30), (30, 10)])
def test_a_plane_gathers_the_strip_above_each_cell(width, height):
    x, y = 5e5 + width * np.arange(41), 5e6 - height * np.arange(12)
    heights = np.tile(0.1 * (y[:, None] - y[-1]), 41)
    ground = xr.DataArray(heights, {"y": y, "x": x}).rio.write_crs(32632)
    result = terrain_attributes(ground, hydrology=True)
    length = height * np.arange(1, 13)
    np.testing.assert_allclose(result.flow_accumulation[:, 20], length * width, 1e-5)
    np.testing.assert_allclose(result.wetness_index[:, 20], np.log(length / 0.1), 1e-5)
    np.testing.assert_allclose(result.flow_accumulation[-1].sum(), 41 * 12 * width * height, 1e-5)
    np.testing.assert_array_equal(result.filled_elevation, result.elevation)


def test_oblong_cells_do_not_bend_the_flow():
    x, y = 10.0 * np.arange(300), -30.0 * np.arange(100)
    heights = 1000 - 0.1 * x + 0.1 * y[:, None]  # falls to the south-east
    heights[:, :20] = heights[:7] = np.nan
    ground = xr.DataArray(heights, {"y": y + 5e6, "x": x + 5e5}).rio.write_crs(32632)
    area = terrain_attributes(ground, hydrology=True).flow_accumulation.values
    # Far from the diagonal, the area grows with the distance from the nearer edge alone.
    per_metre_south = (area[30, 280] - area[20, 280]) / 300
    per_metre_east = (area[90, 80] - area[90, 50]) / 300
    assert per_metre_south == pytest.approx(per_metre_east, rel=0.01)


def test_a_valley_drains_through_its_mouth():
    result = drained(valley())
    assert result.flow_accumulation[-1, 10] == pytest.approx(20 * 21 * CELL, rel=1e-5)
    assert (result.wetness_index.argmax("x") == 10).all()
    assert [result[name].dtype for name in result] == ["f4"] * 6


def test_a_pit_fills_to_its_rim_and_passes_water_on():
    heights = valley()
    heights[8:11, 10] = 0
    result = drained(heights)
    np.testing.assert_array_equal(result.filled_elevation, np.where(heights, heights, 89))
    assert result.flow_accumulation[-1, 10] == pytest.approx(heights.size * CELL, rel=1e-5)


def test_a_flat_drains_down_its_middle():
    heights = np.pad(np.zeros((30, 11)), 1, constant_values=10)
    heights[-1, 6] = -1
    result = drained(heights)
    area = result.flow_accumulation.values
    assert area[-1, 6] == pytest.approx(heights.size * CELL, rel=1e-5)
    assert (area[8:-2].argmax(axis=1) == 6).all()
    np.testing.assert_allclose(area, area[:, ::-1], 1e-5)
    assert np.isfinite(result.wetness_index).all()


def test_water_leaves_at_an_outline_and_crosses_a_void():
    heights = np.pad(valley(), 3, constant_values=np.nan)
    heights[10:13, 12:15] = np.nan
    result = drained(heights)
    valid = np.isfinite(heights)
    assert result.flow_accumulation[22, 13] == pytest.approx(valid.sum() * CELL, rel=1e-5)
    np.testing.assert_array_equal(result.filled_elevation, heights)
    assert (np.isfinite(result.to_dataarray()) == valid).all()


def test_no_heights_give_no_drainage():
    assert drained(np.full((4, 5), np.nan)).to_dataarray().isnull().all()


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 30), st.integers(1, 6))
def test_no_water_is_lost_in_pits_terraces_and_voids(seed, rows, columns, levels):
    rng = np.random.default_rng(seed)
    heights = rng.integers(0, levels, (rows, columns)).astype(float)
    heights[rng.random(heights.shape) < 0.1] = np.nan
    heights[0, 0] = 0
    heights = walled(heights)
    result = drained(heights)
    assert result.flow_accumulation[0, 0] == pytest.approx(np.isfinite(heights).sum() * CELL, 1e-5)
    assert not (result.filled_elevation < result.elevation).any()


def test_areas_in_degrees_are_those_on_the_ellipsoid():
    x, y = 0.05 + np.arange(21) / 10, 69.95 - np.arange(100) / 10
    ground = xr.DataArray(valley(100), {"y": y, "x": x}).rio.write_crs(4326)
    (west, east), (south, north) = pyproj.Proj(6933)([0, 2.1], [60, 70])  # an equal-area map
    area = terrain_attributes(ground, hydrology=True).flow_accumulation[-1, 10]
    assert area == pytest.approx((east - west) * (north - south), rel=1e-4)


def test_square_cells_match_richdems_own_quinn():
    heights = valley() + np.random.default_rng(0).uniform(0, 0.5, (20, 21))
    bordered = np.pad(heights, 1, constant_values=-9999)
    theirs = richdem.rdarray(bordered, no_data=-9999, geotransform=(0, 1, 0, 0, 0, -1))
    cells = np.asarray(richdem.FlowAccumulation(theirs, "Quinn"))[1:-1, 1:-1]
    np.testing.assert_allclose(drained(heights).flow_accumulation / CELL, cells, 0.005)


def test_it_is_lazy_silent_and_the_same_in_chunks(capfd):
    ground, reads = dem(valley()), []
    counted = ground.chunk(7).data.map_blocks(lambda b: reads.append(1) or b, meta=ground.data)
    lazy = terrain_attributes(ground.copy(data=counted), hydrology=True)
    assert not reads and lazy.wetness_index.chunks == counted.chunks
    xr.testing.assert_identical(lazy.compute(), drained(valley()))
    assert len(reads) == 9
    assert tuple(capfd.readouterr()) == ("", "")


def test_too_large_a_grid_is_refused_before_any_work():
    with pytest.raises(OptionError, match=r"50,000,000 cells.*--resolution.*--aoi"):
        drained(da.zeros((8000, 8000)))


def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "richdem", None)
    with pytest.raises(MissingExtraError, match=r"geosm\[hydrology\]"):
        drained(da.zeros((5, 5)))


@pytest.mark.filterwarnings("ignore:angle from rectified")
def test_a_real_catchment_drains_to_its_gauge(real_data):
    folder = real_data / "raster/sitter-catchment-dem"
    outline = geopandas.read_file(folder / "outline.shp")
    ground = rioxarray.open_rasterio(folder / "dem.tif").rio.clip(outline.geometry)
    result = terrain_attributes(ground, hydrology=True)
    area = result.flow_accumulation
    assert area.max() == pytest.approx(outline.area.sum(), rel=0.02)
