import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import xarray as xr
from builders import CRS, NORTH, WEST, write_tif

from geosm.core.errors import GeosmError
from geosm.io.canopy import open_canopy

TO_DEGREES = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform


def test_a_height_raster_keeps_its_grid_and_gaps(tmp_path):
    heights = np.random.default_rng(0).uniform(0, 30, (20, 30)).astype("f4")
    heights[:3] = np.nan
    write_tif(tmp_path / "chm.tif", heights)
    (tmp_path / "probes.csv").write_text("lon,lat,RH2m\n9,45,80\n")
    found = open_canopy(tmp_path)
    assert list(found) == ["canopy_height"] and found["canopy_height"].chunks
    np.testing.assert_array_equal(found["canopy_height"], heights)


@pytest.mark.parametrize("percentile", [98, 95])
def test_a_raster_of_footprints_is_gridded_like_their_table(tmp_path, percentile):
    rng = np.random.default_rng(0)
    bands = rng.uniform(2, 30, (2, 600, 600)).astype("f4")
    bands[:, rng.random((600, 600)) > 0.005] = np.nan
    path = write_tif(tmp_path / "export.tif", bands, ["rh95", "rh98"], pixel=25, tiled=True)
    rows, columns = np.nonzero(np.isfinite(bands[0]))
    lon, lat = TO_DEGREES(WEST + 25 * (columns + 0.5), NORTH - 25 * (rows + 0.5))
    rh95, rh98 = bands[:, rows, columns]
    table = pd.DataFrame({"lon": lon, "lat": lat, "rh95": rh95, "rh98": rh98})
    for aoi in (None, (9.08, 45.07, 9.1, 45.09)):
        found = open_canopy(path, aoi, percentile=percentile)
        xr.testing.assert_allclose(found, open_canopy(table, aoi, percentile=percentile))
        assert found.rio.resolution() == (30, -30)
        assert found["canopy_height"].notnull().mean() > 0.9


def test_real_lidar_beside_its_terrain_model(real_data):
    folder = real_data / "raster/canopy-lidar-nz"
    found = open_canopy(folder)
    with rasterio.open(folder / "CHM.tif") as file:
        np.testing.assert_array_equal(found["canopy_height"], file.read(1))
    assert found.attrs["skipped"] == "DTM.tif"


def test_real_ascii_grid_without_a_crs(real_data):
    path = real_data / "raster/spafhy-catchment-dem-canopy/hc.dat"
    with pytest.raises(GeosmError, match="crs"):
        open_canopy(path)
    stored = np.loadtxt(path, skiprows=6)
    found = open_canopy(path, crs="EPSG:3067")["canopy_height"]
    np.testing.assert_allclose(found, np.where(stored == -9999, np.nan, stored), rtol=1e-6)


def test_an_export_filled_with_zeros_is_filtered_by_its_quality_bands(tmp_path):
    bands = np.zeros((4, 40, 40), "f4")
    bands[:, ::4, ::4] = np.reshape([12, 1, 0, 0.95], (4, 1, 1))
    bands[:, 4, 4], bands[:, 8, 4], bands[:, 4, 8] = (70, 0, 0, 1), (70, 1, 3, 1), (70, 1, 0, 0.5)
    names = ["rh98", "quality_flag", "degrade_flag", "sensitivity"]
    found = open_canopy(write_tif(tmp_path / "export.tif", bands, names, pixel=25))
    assert found.attrs["footprints"] == 97
    np.testing.assert_allclose(found["canopy_height"], 12, rtol=1e-6)
