import json

import dask
import dask.array as da
import numpy as np
import pyproj
import pytest
import rioxarray
import xarray as xr
from builders import cube, write_tif
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate

from geosm.core.errors import GridError, InputError, UnitsError
from geosm.core.grid import grid_of
from geosm.terrain.attributes import terrain_attributes

GEOD = pyproj.Geod(ellps="WGS84")
HORN = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 8
INNER = np.s_[1:-1, 1:-1]


def dem(values, **attrs):
    return cube(elevation=np.asarray(values)).elevation.drop_attrs(deep=False).assign_attrs(attrs)


def placed(values, x, y, crs, **attrs):
    return xr.DataArray(values, {"y": y, "x": x}, ("y", "x"), attrs=attrs).rio.write_crs(crs)


def plane(slope, aspect, east, north):
    facing = np.radians(aspect)
    return 500 - np.tan(np.radians(slope)) * (east * np.sin(facing) + north * np.cos(facing))


def utm_plane(slope, aspect, width=30, height=30):
    x, y = width * np.arange(11.0), -height * np.arange(9.0)
    return placed(plane(slope, aspect, *np.meshgrid(x, y)), x + 5e5, y + 5e6, 32632)


def rough(shape, seed=0):
    return np.random.default_rng(seed).normal(500, 20, shape).astype("f4")


def turn(first, second):
    return np.abs((np.asarray(first, float) - second + 180) % 360 - 180)


def horn(heights, width, height):
    east, south = correlate(heights, HORN) / width, correlate(heights, HORN.T) / height
    return np.degrees(np.arctan(np.hypot(east, south))), np.degrees(np.arctan2(-east, south))


@given(st.floats(2, 85), st.floats(0, 360), st.integers(10, 90), st.integers(10, 90))
def test_a_plane_is_exact_up_to_its_edges_and_holes(slope, aspect, width, height):
    ground = utm_plane(slope, aspect, width, height).clip(-9000)
    ground[3:5, 4] = ground[0, 0] = np.nan
    result = terrain_attributes(ground)
    valid = ground.notnull().values
    np.testing.assert_allclose(result.slope.values[valid], slope, atol=2e-3)
    assert turn(result.aspect.values[valid], aspect).max() < 0.01
    assert (result.to_dataarray().notnull() == valid).all()
    assert result.aspect.min() >= 0 and result.aspect.max() < 360


def test_rough_ground_matches_horn_in_double_precision():
    heights = rough((700, 800))  # several strips
    slope, aspect = horn(heights.astype(float), 30, 30)
    result = terrain_attributes(dem(heights))
    assert np.abs(result.slope.values - slope)[INNER].max() < 1e-4
    assert turn(result.aspect, aspect)[INNER].max() < 1e-4
    xr.testing.assert_identical(result, terrain_attributes(dem(heights).chunk(333)).compute())


def test_flat_ground_has_no_aspect():
    result = terrain_attributes(dem(np.full((4, 5), 7, "i2")))
    assert (result.slope == 0).all() and result.aspect.isnull().all()


def test_the_result_keeps_the_data_contract():
    ground = dem(rough((6, 7))).rename("height").to_dataset()
    result = terrain_attributes(ground)
    assert {name: (a.dims, a.dtype, a.units) for name, a in result.items()} == {
        name: (("y", "x"), "f4", units)
        for name, units in (("elevation", "m"), ("slope", "degree"), ("aspect", "degree"))
    }
    assert result.slope.rio.crs == ground.rio.crs and grid_of(result) == grid_of(ground)
    assert result.method == "terrain_attributes"
    assert json.loads(result.parameters) == {"hydrology": False}
    np.testing.assert_array_equal(result.elevation, ground.height)


def test_a_thinned_dem_gets_its_own_spacing_and_transform():
    result = terrain_attributes(dem(np.tile(30.0 * np.arange(8), (8, 1)))[::2, ::2])
    np.testing.assert_allclose(result.slope, 45, atol=1e-4)
    assert result.rio.transform().a == 60


@pytest.mark.parametrize("chunks", [None, 4])
@pytest.mark.parametrize("flipped", ["y", "x", "yx"])
def test_the_order_of_rows_and_columns_does_not_matter(flipped, chunks):
    ground = dem(rough((6, 7)))
    other = ground.isel(dict.fromkeys(flipped, slice(None, None, -1))).transpose("x", "y")
    result = terrain_attributes(other.chunk(chunks) if chunks else other)
    xr.testing.assert_equal(
        result.drop_vars("spatial_ref"), terrain_attributes(ground).drop_vars("spatial_ref")
    )
    assert result.rio.transform() == ground.rio.transform() and result.rio.crs == ground.rio.crs


@pytest.mark.parametrize(
    ("crs", "lon", "lat", "pixel"),
    [
        ("EPSG:4326", 10, 65, 0.001),
        ("EPSG:4326", 180, -40, 0.001),
        ("EPSG:3857", 10, 60, 100),
        ("EPSG:6933", 100, 50, 100),  # equal-area, so square pixels are oblong on the ground
        ("ESRI:54008", 100, 50, 100),  # sinusoidal, so columns lean
        ("EPSG:3413", 100, 80, 100),  # polar, so north is not up
        ("EPSG:3035", -8, 39, 100),
        ("EPSG:2053", 29, -26, 100),  # counts west and south
    ],
)
def test_a_plane_on_the_ground_is_found_in_any_crs(crs, lon, lat, pixel):
    to_map = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    x, y = (centre + pixel * np.arange(-4, 5) for centre in to_map.transform(lon, lat))
    lons, lats = to_map.transform(*np.meshgrid(x, y), direction="INVERSE")
    bearing, _, metres = GEOD.inv(np.full_like(lons, lon), np.full_like(lats, lat), lons, lats)
    east, north = metres * np.sin(np.radians(bearing)), metres * np.cos(np.radians(bearing))
    result = terrain_attributes(placed(plane(20, 120, east, north), x, y, crs))
    np.testing.assert_allclose(result.slope, 20, atol=0.02)
    assert turn(result.aspect, 120).max() < 0.05


@pytest.mark.parametrize("crs", [4326, 3857])
def test_every_row_has_its_own_spacing(crs):
    to_map = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    (left, right), (top, bottom) = to_map.transform([0, 0.04], [75, 5])
    x, y = np.linspace(left, right, 5), np.linspace(top, bottom, 1500)
    lat = to_map.transform(0 * y, y, direction="INVERSE")[1]
    result = terrain_attributes(placed(np.tile(100.0 * np.arange(5), (1500, 1)), x, y, crs))
    widths = GEOD.inv(0 * lat, lat, 0 * lat + 0.01, lat)[2]
    np.testing.assert_allclose(result.slope[:, 2], np.degrees(np.arctan(100 / widths)), rtol=1e-4)
    assert (result.aspect == 270).all()


@pytest.mark.parametrize(
    ("crs", "right", "top"), [(4326, 180, 90), ("ESRI:54009", 18e6, 9e6), (3031, 3e6, 3e6)]
)
def test_grids_may_reach_a_pole_or_leave_the_globe(crs, right, top):
    x, y = np.linspace(-right, right, 41), np.linspace(top, -top, 21)
    assert (terrain_attributes(placed(rough((21, 41)), x, y, crs)).slope < 1).all()


def in_feet(heights, crs=2263, **attrs):
    x, y = 100 * np.arange(6.0), -100 * np.arange(5.0)
    return placed(heights * np.tile(x, (5, 1)), x + 1e6, y + 2e5, crs, **attrs)


@pytest.mark.parametrize(
    ("units", "metres"),
    [
        *((word, 1200 / 3937) for word in ("US survey foot", "us-ft", "ftUS", "Foot_US")),
        *((word, 0.3048) for word in ("ft", "Feet", "international foot")),
        *((word, 1) for word in ("m", "Meters", "m a.s.l.", "metres above sea level")),
        ("cm", 0.01),
    ],
)
def test_heights_and_grids_in_other_units(units, metres):
    result = terrain_attributes(in_feet(1200 / 3937 / metres, units=units))
    np.testing.assert_allclose(result.slope, 45, atol=1e-4)
    np.testing.assert_allclose(result.elevation.max(), 500 * 1200 / 3937, rtol=3e-7)


def test_a_vertical_crs_gives_the_units():
    np.testing.assert_allclose(terrain_attributes(in_feet(1, "EPSG:2263+6360")).slope, 45, 1e-5)


def test_doubtful_units_are_refused():
    with pytest.raises(UnitsError, match=r"US survey foot.*attrs\['units'\]"):
        terrain_attributes(in_feet(1))
    with pytest.raises(UnitsError, match="'dB'"):
        terrain_attributes(dem(rough((3, 3)), units="dB"))


@pytest.mark.parametrize("options", [{}, {"masked": True}, {"mask_and_scale": True}, {"chunks": 3}])
def test_a_file_as_rioxarray_opens_it(tmp_path, options):
    stored = np.tile(1000 - 300 * np.arange(4), (5, 1)).astype("u2")
    stored[2, 2] = 65535
    path = write_tif(tmp_path / "dem.tif", stored, nodata=65535, scales=[0.1])
    result = terrain_attributes(rioxarray.open_rasterio(path, **options))
    np.testing.assert_allclose(result.slope, np.where(stored == 65535, np.nan, 45), atol=1e-4)
    np.testing.assert_allclose(result.elevation[0], [100, 70, 40, 10], 1e-6)


@pytest.mark.parametrize("fill", [-9999, -32768, np.finfo("f4").min, np.finfo("f8").min, np.inf])
def test_undeclared_fill_values_are_missing(fill):
    ground = utm_plane(10, 90)
    ground[4, 4] = fill
    slope = terrain_attributes(ground).slope.values
    assert np.isnan(slope[4, 4]) and np.nanmax(slope) < 10.001


def test_latitude_and_longitude_axes_need_no_crs():
    ground = placed(rough((4, 5)), np.arange(5) / 100, 50 - np.arange(4) / 100, 4326)
    bare = ground.drop_vars("spatial_ref").drop_encoding().rename(x="lon", y="lat")
    np.testing.assert_array_equal(terrain_attributes(bare).slope, terrain_attributes(ground).slope)


@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=4),
    st.lists(st.integers(1, 20), min_size=1, max_size=4),
    st.sampled_from([(32632, 30), (4326, 0.05), ("ESRI:54008", 4000)]),
    st.sampled_from(["i2", "f4"]),
)
def test_chunked_equals_unchunked(rows, columns, place, dtype):
    (crs, pixel), rows, columns = place, (2, *rows), (*columns, 0, 2)
    heights = rough((sum(rows), sum(columns))).astype(dtype)
    heights[heights > 530] = -1
    x, y = pixel * (900 + np.arange(sum(columns))), pixel * (900 - np.arange(sum(rows)))
    ground = placed(heights, x, y, crs, nodata=-1)
    lazy = terrain_attributes(ground.copy(data=da.from_array(heights, (rows, columns))))
    xr.testing.assert_identical(lazy.compute(), terrain_attributes(ground))


def test_nothing_is_read_until_asked_and_then_only_once():
    reads = []

    def read(block):
        reads.append(block.shape)
        return block

    ground = dem(rough((12, 12))).chunk(3)
    result = terrain_attributes(ground.copy(data=ground.data.map_blocks(read, meta=ground.data)))
    assert not reads and result.slope.chunks == ground.chunks
    result.slope[:3, :3].compute()
    assert len(reads) == 4
    dask.compute(result)
    assert len(reads) == 4 + 16


def test_bad_input_says_what_to_do():
    ground = dem(rough((4, 5)))
    for bad, error, advice in (
        ("dem.tif", InputError, "open_dem"),
        (xr.Dataset({"a": ground, "b": ground}), InputError, r"\['a', 'b'\]"),
        (ground.expand_dims(band=3), InputError, r"isel\(band=0\)"),
        (ground > 500, InputError, "numbers"),
        (ground.drop_vars("spatial_ref").drop_encoding(), GridError, "write_crs"),
        (ground.rio.write_crs(4326), GridError, "true CRS"),
    ):
        with pytest.raises(error, match=advice):
            terrain_attributes(bad)


@pytest.mark.filterwarnings("ignore:angle from rectified")
def test_a_swiss_dem_matches_richdem(real_data):
    richdem = pytest.importorskip("richdem")
    ground = rioxarray.open_rasterio(real_data / "raster/sitter-catchment-dem/dem.tif")
    result = terrain_attributes(ground)
    theirs = richdem.rdarray(ground.values[0], no_data=-9999, geotransform=(0, 25, 0, 0, 0, -25))
    slope, aspect = (
        np.asarray(richdem.TerrainAttribute(theirs, name))[INNER]
        for name in ("slope_degrees", "aspect")
    )
    assert np.abs(result.slope.values[INNER] - slope).max() < 0.001
    assert turn(result.aspect.values[INNER], aspect)[slope > 0].max() < 0.001
    np.testing.assert_array_equal(result.aspect.isnull()[INNER], slope == 0)


def test_srtm_in_degrees_gives_metric_slopes(real_data):
    ground = rioxarray.open_rasterio(real_data / "raster/dem-srtm-zion/srtm.tif", chunks=200)
    lat, step = np.radians(ground.y.values)[:, None], np.radians(1 / 1200)
    across = GEOD.a / np.sqrt(1 - GEOD.es * np.sin(lat) ** 2)
    along = across**3 * (1 - GEOD.es) / GEOD.a**2
    slope, aspect = horn(ground.values[0].astype(float), across * np.cos(lat) * step, along * step)
    result = terrain_attributes(ground).compute()
    assert np.abs(result.slope.values - slope)[INNER].max() < 0.001
    assert turn(result.aspect, aspect)[INNER][slope[INNER] > 0].max() < 0.001
    assert 10 < result.slope.median() < 20
