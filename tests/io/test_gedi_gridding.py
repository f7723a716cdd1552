import pickle

import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox

from geosm.core.grid import whole
from geosm.io.gedi import gridding
from geosm.io.gedi.gridding import Surface, grid_footprints
from geosm.io.gedi.shots import Footprints

GRIDS = {
    "utm": GeoBox((45, 70), Affine(30, 0, 500_000, 0, -30, 5_000_000), "EPSG:32632"),
    "degrees": GeoBox((45, 70), Affine(3e-4, 0, 9, 0, -3e-4, 50), "EPSG:4326"),
    "mercator": GeoBox((45, 70), Affine(40, 0, 1e6, 0, -40, 6.5e6), "EPSG:3857"),
    "feet": GeoBox((45, 70), Affine(100, 0, 6e6, 0, -100, 2e6), "EPSG:2227"),
    "date line": GeoBox((45, 70), Affine(3e-4, 0, 179.99, 0, -3e-4, -17), "EPSG:4326"),
}


def degrees(grid, columns, rows):
    to_degrees = pyproj.Transformer.from_crs(grid.crs.wkt, 4326, always_xy=True)
    return to_degrees.transform(*grid.affine @ (columns, rows))


def scattered(grid, count, seed=0):
    rng = np.random.default_rng(seed)
    at = (rng.uniform(-0.1, 1.1, count) * length for length in (grid.width, grid.height))
    return Footprints(*degrees(grid, *at), rng.uniform(0, 40, count).astype("f4"))


def surface_of(arrays):
    graph = arrays["canopy_height"].dask
    (node,) = (graph[key] for key in graph if str(key).startswith("footprints-"))
    return node.value


def by_geodesics(shots, grid):
    lon, lat = degrees(
        grid, *np.meshgrid(np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5)
    )
    pairs = np.broadcast_arrays(lon[..., None], lat[..., None], shots.lon, shots.lat)
    metres = pyproj.Geod(ellps="WGS84").inv(*pairs)[2]
    nearest = np.argsort(metres)[..., :12]
    weights = 1 / (np.take_along_axis(metres, nearest, -1) ** 2 + 25**2)
    return (weights * shots.height[nearest]).sum(-1) / weights.sum(-1), metres.min(-1)


@given(st.sampled_from(list(GRIDS)), st.sampled_from([1, 2, 11, 13, 60]), st.integers(0, 99))
def test_matches_a_search_of_all_geodesics(name, count, seed):
    grid = GRIDS[name][:37, :41]
    shots = scattered(grid, count, seed)
    found = grid_footprints(shots, grid, None)
    height, distance = by_geodesics(shots, grid)
    np.testing.assert_allclose(found["footprint_distance"], distance, atol=0.03)
    # Where the twelfth and thirteenth are within millimetres, either may count.
    assert (np.abs(found["canopy_height"].compute() - height) < 0.01).mean() > 0.998


@given(st.integers(0, 44), st.integers(0, 69), st.sampled_from([30, 250]), st.booleans())
def test_any_window_equals_that_part_of_the_whole(top, left, side, on_centres):
    grid = GeoBox((45, 70), Affine(side, 0, 500_000, 0, -side, 5_000_000), "EPSG:32632")
    shots = scattered(grid, 400)
    if on_centres:  # as from a raster, which makes many ties
        rows, columns = np.divmod(np.arange(400) * 7, 70)
        shots = Footprints(*degrees(grid, columns + 0.5, rows + 0.5), shots.height)
    surface = surface_of(grid_footprints(shots, grid, grid.extent.geom.centroid.buffer(25 * side)))
    window = slice(top, 45), slice(left, 70)
    entire, part = surface.read(whole(grid)), surface.read(window)
    for name in entire:
        np.testing.assert_array_equal(part[name], entire[name][window])


def test_lazy_picklable_and_equal_in_chunks(monkeypatch):
    grid = GeoBox((300, 600), GRIDS["utm"].affine, "EPSG:32632")
    area = shapely.box(500_000, 4_990_000, 509_000, 5_000_000)
    with monkeypatch.context() as patch:
        patch.delattr(gridding.kernels, "weigh_nearest")
        arrays = grid_footprints(scattered(grid, 3000), grid, area)
    assert arrays["canopy_height"].npartitions > 2
    surface = surface_of(arrays)
    assert isinstance(surface, Surface)
    for name, entire in surface.read(whole(grid)).items():
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(arrays[name])), entire)
        assert np.isfinite(entire[:, :300]).all() and np.isnan(entire[:, 300:]).all()


def test_coarse_cells_are_means_not_points():
    grid = GeoBox((4, 4), Affine(1000, 0, 500_000, 0, -1000, 5_000_000), "EPSG:32632")
    shots = scattered(grid, 20_000)
    found = grid_footprints(shots, grid, None)
    assert found["canopy_height"].compute() == pytest.approx(20, abs=1.5)
    np.testing.assert_allclose(found["footprint_distance"], by_geodesics(shots, grid)[1], atol=0.03)
