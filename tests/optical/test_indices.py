import json
import pickle
from collections import Counter

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from builders import cube
from hypothesis import given
from hypothesis import strategies as st

from geosm.core.errors import InputError, OptionError, UnitsError
from geosm.io.map_writing import write_maps
from geosm.optical import kernels
from geosm.optical.indices import (
    INDICES,
    bands_for,
    compute_indices,
    index_help,
    spectral_indices,
)

LEAF = {"blue": 0.04, "green": 0.1, "red": 0.05, "nir": 0.45, "swir1": 0.2, "swir2": 0.15}
OF_LEAF = {
    "ndvi": 0.8,
    "gndvi": 7 / 11,
    "mndwi": -1 / 3,
    "nbri": 5 / 13,
    "rvi": 1 / 9,
    "satvi": 0.225,
    "savi": 0.6,
    "ndmi": 5 / 13,
    "nbr": 0.5,
    "ndwi": -7 / 11,
}


def scenes(shape=(4, 6, 9), seed=0):
    rng = np.random.default_rng(seed)
    cloud = np.where(rng.random(shape) < 0.2, np.nan, 1)
    return cube(**{band: (rng.uniform(0.01, 0.9, shape) * cloud).astype("f4") for band in LEAF})


def flat(dtype="f4", **bands):
    return cube(**{band: np.full((2, 3), value, dtype) for band, value in bands.items()})


def test_known_values_and_labels():
    s2 = flat(**LEAF)
    result = spectral_indices(s2, "all")
    assert {name: float(result[name][0, 0]) for name in result} == pytest.approx(OF_LEAF, abs=1e-6)
    for name, index in result.items():
        assert (index.dtype, index.dims, index.units) == (np.float32, ("y", "x"), "1")
        assert f"{index.long_name}, {index.formula}" in index_help()
        assert index.rio.crs == s2.rio.crs
        assert name in json.loads(result.parameters)["indices"]
    assert result.method == "spectral_indices"
    assert list(spectral_indices(s2)) == list(OF_LEAF)[:7]


@given(st.tuples(*[st.integers(1, 9)] * 3), st.tuples(*[st.integers(1, 9)] * 3), st.integers(0, 99))
def test_stated_formulas_hold_chunked_or_not(shape, chunks, seed):
    s2 = scenes(shape, seed)
    result = spectral_indices(s2, "all")
    bands = {band: s2[band].to_numpy().astype("f8") for band in s2}
    for index in result.values():
        np.testing.assert_allclose(index, eval(index.formula, bands), rtol=1e-6, atol=1e-6)
    lazy = s2.chunk(dict(zip(("time", "y", "x"), chunks, strict=True)))
    xr.testing.assert_identical(spectral_indices(lazy, "all").compute(), result)


@pytest.mark.parametrize("shape", [(3, 700, 1100), (900, 10, 11), (2, 2_100_000)])
def test_strips_cover_large_and_strided_arrays(shape):
    rng = np.random.default_rng(0)
    s2 = cube(nir=rng.random(shape) + 0.1, red=rng.random(shape[::-1], "f4").T)
    expected = (s2.nir - s2.red) / (s2.nir + s2.red)
    np.testing.assert_allclose(spectral_indices(s2, "ndvi").ndvi, expected, atol=1e-6)


def test_bands_may_differ_in_chunks_backing_and_axes():
    s2 = scenes()
    s2["swir2"] = s2.swir2[0].drop_vars("time")
    mixed = s2.assign(nir=s2.nir.chunk(x=4), swir1=s2.swir1.chunk(x=5, time=1), red=s2.red.T)
    xr.testing.assert_allclose(spectral_indices(mixed).compute(), spectral_indices(s2))


@pytest.mark.parametrize("asked", ["NDVI, savi", " ndvi;SAVI ", ["Ndvi", "savi", "ndvi"]])
def test_names_as_users_write_them(asked):
    assert list(spectral_indices(flat(B04=0.1, NIR=0.3), asked)) == ["ndvi", "savi"]
    assert bands_for(asked) == ["red", "nir"]


def test_lazy_and_frugal(monkeypatch, tmp_path):
    reads, calls, quotient = [], [], kernels.quotients

    def read(band):
        return lambda block: reads.append(band) or block

    monkeypatch.setattr(
        kernels, "quotients", lambda *args: calls.append(len(args[1])) or quotient(*args)
    )
    s2 = scenes().chunk(time=2)
    for band in s2:
        s2[band].data = s2[band].data.map_blocks(
            read(band), name=band, meta=np.empty((0, 0, 0), "f4")
        )
    result = spectral_indices(s2)
    assert isinstance(result.ndvi.data, da.Array)
    assert not reads
    result.ndvi.compute()
    assert (Counter(reads), calls) == ({"red": 2, "nir": 2}, [1, 1])
    reads.clear()
    result.compute()
    assert Counter(reads) == dict.fromkeys(["green", "red", "nir", "swir1", "swir2"], 2)
    assert calls[2:] == [7, 7]
    reads.clear()
    write_maps(result.savi, tmp_path)
    assert Counter(reads) == {"red": 2, "nir": 2}
    xr.testing.assert_equal(pickle.loads(pickle.dumps(spectral_indices(scenes().chunk()))), result)


def test_integers_are_cast_and_declared_nodata_is_missing():
    s2 = flat("u2", nir=1, red=2)
    s2.red[0, 0] = 65535
    s2.red.attrs["_FillValue"] = 65535
    ndvi = spectral_indices(s2, "ndvi").ndvi
    assert np.isnan(ndvi[0, 0])
    np.testing.assert_allclose(ndvi[1], -1 / 3)


@pytest.mark.parametrize(
    ("nir", "red", "ndvi", "rvi"),
    [
        (0, 0, np.nan, np.nan),
        (0, 0.1, -1, np.nan),
        (0.1, -0.1, np.nan, 0),
        (0.0031, -0.003, 1, 0),
        (-0.002, 0.01, -1, np.nan),
        (-0.001, -0.003, np.nan, np.nan),
        (1e-44, 1, -1, np.nan),
        (np.inf, np.inf, np.nan, np.nan),
    ],
)
def test_dark_pixels(nir, red, ndvi, rvi):
    result = compute_indices({"nir": nir, "red": red}, "ndvi rvi")
    np.testing.assert_array_equal([result["ndvi"], result["rvi"]], [ndvi, rvi])


def test_tables_and_masked_arrays():
    table = pd.DataFrame([LEAF] * 2).assign(station=["a", "b"])
    assert compute_indices(table)["satvi"] == pytest.approx([0.225] * 2)
    masked = {"nir": np.ma.masked_equal([3, 9], 9), "red": [1, 1]}
    np.testing.assert_array_equal(compute_indices(masked, "ndvi")["ndvi"], [0.5, np.nan])


def test_crs_in_a_coordinate_of_another_name_is_kept():
    s2 = scenes().drop_vars("spatial_ref").rio.write_crs(32632, "crs")
    assert spectral_indices(s2).ndvi.rio.crs == 32632


@pytest.mark.parametrize("name", [name for name, index in INDICES.items() if index.soil])
def test_digital_numbers_are_refused(name):
    numbers = {band: value * 10_000 for band, value in LEAF.items()}
    with pytest.raises(UnitsError, match="integers"):
        spectral_indices(flat("u2", **numbers).chunk(), name)
    with pytest.raises(UnitsError, match="10,000"):
        spectral_indices(flat(**numbers), name)
    with pytest.raises(UnitsError, match="10,000"):
        spectral_indices(flat(**numbers).chunk(), name).compute()


def test_refusals():
    with pytest.raises(InputError, match=r"gndvi needs the band green \(B3\).*--indices"):
        spectral_indices(flat(nir=0.3, red=0.1))
    with pytest.raises(InputError, match="to_dataset"):
        spectral_indices(scenes().to_dataarray("band"))
    for asked in ("ndvi, evi", [], 3):
        with pytest.raises(OptionError, match="Choose from ndvi"):
            spectral_indices(scenes(), asked)


def test_real_ndvi_matches_roptram(real_data):
    folder = real_data / "raster/s2-lachish-optram"
    with rasterio.open(folder / "BOA/BOA_2023-03-01_T36RXV.tif") as file:
        ndvi = compute_indices({"red": file.read(4), "nir": file.read(8)}, "ndvi")["ndvi"]
    with rasterio.open(folder / "NDVI/NDVI_2023-03-01_T36RXV.tif") as file:
        assert np.nanmedian(abs(ndvi - file.read(1))) < 0.002
