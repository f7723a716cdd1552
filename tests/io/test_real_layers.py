"""Sentinel-2 and elevation from real files, against GDAL, xarray and the publishers' own maps."""

import numpy as np
import pytest
import rasterio
import xarray as xr

import geosm

TWELVE = "B1,B2,B3,B4,B5,B6,B7,B8,B8A,B9,B11,B12"


@pytest.fixture
def rasters(real_data):
    return real_data / "raster"


def test_lachish_ndvi_matches_its_reference_maps(rasters):
    folder = rasters / "s2-lachish-optram"
    with pytest.raises(geosm.InputError, match="--bands"):
        geosm.open_sentinel2(folder)
    s2 = geosm.open_sentinel2(folder, bands=TWELVE, mask=None).compute()
    assert 0.01 < s2.blue.median() < 0.04
    ndvi = geosm.spectral_indices(s2, ["ndvi"]).ndvi
    references = sorted((folder / "NDVI").glob("*.tif"))
    assert len({path.stem.split("_")[1] for path in references}) == s2.sizes["time"]
    for path in references:
        with rasterio.open(path) as file:
            error = np.abs(ndvi.sel(time=path.stem.split("_")[1]).values - file.read(1))
        assert np.isfinite(error).sum() > 4000
        assert np.nanmedian(error) < 0.002


def test_baseline_4_loses_its_offset(rasters):
    (path,) = (rasters / "s2-baseline4-offset").glob("*.tif")
    with pytest.warns(geosm.GeosmWarning, match="no SCL"):
        s2 = geosm.open_sentinel2(path)
    with rasterio.open(path) as file:
        np.testing.assert_allclose(s2.red[0], (file.read(1) - 1000.0) / 1e4, atol=1e-6)


def test_worldcereal_joins_10_and_20_metres_under_scl(rasters):
    for folder in (rasters / "worldcereal-s1-s2-dem").glob("0000*"):
        paths = sorted(folder.glob("S2_*.nc"))
        fine, coarse = (xr.load_dataset(path, mask_and_scale=False) for path in paths)
        s2 = geosm.open_sentinel2(folder)
        clear = coarse.SCL.isin([2, 4, 5, 6, 7]).values
        swir = np.where(clear & (coarse.B11 > 0), coarse.B11 / 1e4, np.nan)
        swir, clear = (values.repeat(2, 1).repeat(2, 2) for values in (swir, clear))
        np.testing.assert_allclose(s2.swir1, swir, atol=1e-6)
        red = np.where(clear & (fine.B04 > 0), fine.B04 / 1e4, np.nan)
        np.testing.assert_allclose(s2.red, red, atol=1e-6)


def test_openeo_cubes_are_harmonised_already(rasters):
    s2 = geosm.open_sentinel2(rasters / "openeo-s1-s2" / "cdse_sentinel2_l2a.nc")
    assert list(s2) == ["red", "nir", "swir1"]
    assert 0.02 < np.nanmedian(s2.red) < 0.05
    monthly = rasters / "openeo-s1-s2" / "worldcereal_preprocessed_inputs.nc"
    stored = xr.load_dataset(monthly)["S2-L2A-B08"].transpose("t", "y", "x")
    nir = geosm.open_sentinel2(monthly, mask=None).nir
    np.testing.assert_allclose(nir, stored.where(stored < 65535) / 1e4, atol=1e-6)


def test_an_undated_earth_engine_stack_takes_dates(rasters):
    (path,) = (rasters / "gee-togo-stack").glob("*.tif")
    with pytest.raises(geosm.InputError, match="--dates"):
        geosm.open_sentinel2(path)
    s2 = geosm.open_sentinel2(path, dates=[f"2019-{m:02}-15" for m in range(1, 13)], mask=None)
    with rasterio.open(path) as file:
        stored = dict(zip(file.descriptions, file.read(), strict=True))
    np.testing.assert_allclose(s2.nir[10], stored["B8_10"] / 1e4, atol=1e-6)
    np.testing.assert_array_equal(geosm.open_dem(path).elevation, stored["elevation"])


@pytest.mark.parametrize(
    ("source", "file", "options"),
    [
        ("canopy-lidar-nz", "DTM.tif", {}),
        ("dem-srtm-zion", "srtm.tif", {}),
        ("sitter-catchment-dem", "dem.tif", {}),
        ("myanmar-s1-dem", "dem.tif", {}),
        ("worldcereal-s1-s2-dem/dem/dem_31UDS.tif", "", {}),
        ("spafhy-catchment-dem-canopy/dem.dat", "", {"crs": "EPSG:3067"}),
    ],
)
def test_dems_equal_what_gdal_reads(rasters, source, file, options):
    with rasterio.open(rasters / source / file) as stored:
        expected = stored.read(1, masked=True).astype("f4").filled(np.nan)
    np.testing.assert_array_equal(geosm.open_dem(rasters / source, **options).elevation, expected)


def test_every_layer_meets_on_one_grid(rasters):
    place = rasters / "worldcereal-s1-s2-dem" / "00002806639B424A"
    s1 = geosm.open_sentinel1(place)
    layers = geosm.open_sentinel2(place, like=s1), geosm.open_dem(place.parent / "dem", like=s1)
    for layer in layers:
        xr.align(s1, layer, join="exact", exclude="time")
    assert 5 < layers[1].elevation.mean() < 100
