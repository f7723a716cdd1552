import shutil
from collections import Counter

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from builders import CRS, NORTH, WEST, backscatter, contents, cube, write_scenes
from matplotlib.image import imread

import geosm
from geosm.core import windows
from geosm.io.sources import OneOpenSource


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    geosm.simulate.catchment(90, 64).write(folder)
    return folder


def test_tables_agree_with_the_maps(inputs, tmp_path):
    result = geosm.retrieve(
        inputs / "s1",
        tmp_path,
        aoi=inputs / "outline.geojson",
        weather=inputs / "weather.csv",
        residual=0.05,
        saturated=0.45,
    )
    maps, table = geosm.open_maps(tmp_path).compute(), pd.read_csv(tmp_path / "catchment.csv")
    covered = int((maps["observations"] > 0).sum())
    assert 0.5 < covered / maps["dry"].size < 0.85
    for name in ("saturation", "moisture"):
        np.testing.assert_allclose(table[f"mean_{name}"], maps[name].mean(["y", "x"]), atol=1e-3)
    valid = maps["saturation"].count(["y", "x"]) / covered
    np.testing.assert_allclose(table["valid_fraction"], valid, atol=1e-4)
    assert valid.min() == 0 and valid.max() > 0.85  # frozen passes, and the rest
    flags = pd.read_csv(tmp_path / "flags.csv", index_col="flag")["cells"]
    assert flags["water"] == int((maps["flags"] & 1).sum()) > 0
    assert "water or very dark ground" in str(result)
    assert imread(tmp_path / "quicklook.png").std() > 0.1


def test_zones_may_nest_be_tiny_or_lie_outside(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "PREFERRED_BYTES", 20_000)
    s1 = cube(vv=backscatter(shape=(30, 60))).chunk(y=7, x=16)
    boxes = [(0, 0, 1800, 900), (300, 150, 1500, 600), (32, 32, 38, 38), (9000, 0, 9900, 900)]
    zones = geopandas.GeoDataFrame(
        {"Name": ["all", "=inner()", "plot", "elsewhere"]},
        geometry=[shapely.box(WEST + w, NORTH - s, WEST + e, NORTH - n) for w, n, e, s in boxes],
        crs=CRS,
    )
    result = geosm.retrieve(s1, tmp_path, resolution="native", zones=zones.to_crs(4326))
    values, means = (
        result.maps["saturation"].values,
        result.zones.set_index("zone")["mean_saturation"],
    )
    np.testing.assert_allclose(means["all"], np.nanmean(values, axis=(1, 2)), atol=1e-3)
    np.testing.assert_allclose(
        means["=inner()"], np.nanmean(values[:, 5:20, 10:50], axis=(1, 2)), atol=1e-3
    )
    np.testing.assert_allclose(means["plot"], values[:, 1, 1], atol=1e-3)
    assert means["elsewhere"].isna().all()
    assert not pd.read_csv(tmp_path / "zones.csv")["zone"].str.startswith("=").any()


def test_time_selects_maps_and_not_references(inputs, tmp_path):
    full = geosm.retrieve(inputs / "s1", tmp_path / "full", swi_days=10).maps
    part = geosm.retrieve(
        inputs / "s1", tmp_path / "part", swi_days=10, time="2021-06/2021-07"
    ).maps
    assert part.sizes["time"] == 11
    xr.testing.assert_identical(part, full.sel(time=slice("2021-06", "2021-07")))


def test_stored_references_map_one_new_scene(inputs, tmp_path):
    aoi = inputs / "outline.geojson"
    full = geosm.retrieve(inputs / "s1", tmp_path / "full", aoi=aoi).maps
    scene = sorted((inputs / "s1").iterdir())[21]
    new = geosm.retrieve(scene, tmp_path / "new", aoi=aoi, references=tmp_path / "full").maps
    xr.testing.assert_allclose(new["saturation"], full["saturation"][[21]], atol=1e-3)
    for references in (tmp_path / "full", full):
        with pytest.raises(geosm.OutputError, match="holds the references"):
            geosm.retrieve(scene, tmp_path / "full", references=references)


def test_every_pixel_is_read_once(inputs, tmp_path, monkeypatch):
    s1, pixels, read = geosm.open_sentinel1(inputs / "s1"), Counter(), OneOpenSource.read

    def counting(self, source, bands, window, out=None):
        values = read(self, source, bands, window, out)
        pixels[source.name] += values.size
        return values

    monkeypatch.setattr(OneOpenSource, "read", counting)
    geosm.retrieve(
        s1, tmp_path, swi_days=10, seasons={"dry": "6-8"}, zones=inputs / "zones.geojson"
    )
    assert list(pixels.values()) == [3 * 90 * 90] * 64


def test_an_output_inside_the_source_is_not_read_back(inputs, tmp_path):
    shutil.copytree(inputs / "s1", tmp_path, dirs_exist_ok=True)
    geosm.retrieve(tmp_path, tmp_path / "maps")
    before = contents(tmp_path / "maps")
    assert not geosm.retrieve(tmp_path, tmp_path / "maps").skipped
    assert contents(tmp_path / "maps") == before


def test_an_area_over_nodata_is_refused_and_part_cover_is_said(tmp_path):
    vv = backscatter(shape=(40, 40))
    vv[:, :, 20:] = np.nan
    scenes = write_scenes(tmp_path / "s1", cube(vv=vv))
    with pytest.raises(geosm.GridError, match="nothing but nodata"):
        geosm.retrieve(scenes, tmp_path / "out", aoi=(9.009, 45.145, 9.014, 45.152))
    assert not (tmp_path / "out").exists()
    with pytest.warns(geosm.GeosmWarning, match=r"cover only 5\d %"):
        geosm.retrieve(scenes, tmp_path / "out", aoi=(9.001, 45.145, 9.014, 45.152))


def test_a_mistyped_option_is_refused(inputs, tmp_path):
    with pytest.raises(geosm.OptionError, match="compsite"):
        geosm.retrieve(inputs / "s1", tmp_path, compsite="monthly")
    with pytest.raises(geosm.OptionError, match="tracks applies to files"):
        geosm.retrieve(cube(vv=backscatter()), tmp_path, tracks=[37])
