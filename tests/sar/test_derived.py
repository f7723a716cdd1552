import numpy as np
import pytest
import xarray as xr
from builders import backscatter, cube, passes, write_tif

import geosm


@pytest.fixture(params=["memory", "chunked"])
def maps(request):
    values = 10 * (backscatter() + 16)
    values[np.random.default_rng(0).random(values.shape) < 0.2] = np.nan
    made = cube(passes(50).delete(range(10, 24)), saturation=values)
    return made.chunk(time=7, x=9) if request.param == "chunked" else made


def test_seasons(maps):
    found = geosm.seasonal_statistics(maps, {"wet": "May-Aug", "dry": [10, 11, 12, 1, 2, 3]})
    dry = maps["saturation"].sel(time=~maps["time"].dt.month.isin(range(4, 10)))
    assert len(found) == 4
    xr.testing.assert_allclose(found["saturation_dry_mean"], dry.mean("time"), atol=1e-3)
    xr.testing.assert_allclose(found["saturation_dry_std"], dry.std("time"), atol=1e-3)
    with pytest.raises(geosm.RecordError, match="months of late"):
        geosm.seasonal_statistics(maps.isel(time=slice(5)), {"late": "12"})


def test_soil_water_index_follows_the_recursive_filter(maps):
    series = maps["saturation"][:, 3, 4].to_series().dropna()
    gain, expected = 1.0, [series.iloc[0]]
    for days, value in zip(series.index.diff().days[1:], series.iloc[1:], strict=True):
        gain /= gain + np.exp(-days / 20)
        expected.append(expected[-1] + gain * (value - expected[-1]))
    found = geosm.soil_water_index(maps, 20)[:, 3, 4].to_series().dropna()
    assert found.index.equals(series.index)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_volumetric_moisture_from_a_number_and_a_raster(maps, tmp_path):
    porosity = np.linspace(0.3, 0.5, 240, dtype="f4").reshape(12, 20)
    found = geosm.volumetric_moisture(maps, 0.05, write_tif(tmp_path / "porosity.tif", porosity))
    np.testing.assert_allclose(
        found, 0.05 + (porosity - 0.05) * maps["saturation"] / 100, atol=1e-6
    )
    assert found.attrs["units"] == "m3/m3"


def test_water_contents_in_per_cent_or_swapped_are_refused(maps, tmp_path):
    per_cent = write_tif(tmp_path / "porosity.tif", np.full((12, 20), 45, "u1"))
    for ends in ((5, 45), (0.4, 0.1), (0.05, per_cent)):
        with pytest.raises(geosm.UnitsError, match="m³/m³"):
            geosm.volumetric_moisture(maps, *ends).compute()
