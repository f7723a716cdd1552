import json
import zipfile

import geopandas
import h5py
import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from builders import CRS, NORTH, WEST, cube, write_tif

from geosm.core.errors import GeosmWarning, GridError, InputError, OptionError
from geosm.io.canopy import open_canopy

TO_DEGREES = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform
LIKE = cube(height=np.zeros((30, 40)))
JUNE_2020 = (pd.Timestamp("2020-06-15") - pd.Timestamp("2018")).total_seconds()


def shots(count=80, seed=0, **columns):
    """Simulated good shots over LIKE."""
    rng = np.random.default_rng(seed)
    lon, lat = TO_DEGREES(WEST + rng.uniform(0, 1200, count), NORTH - rng.uniform(0, 900, count))
    good = {"quality_flag": 1, "degrade_flag": 0, "sensitivity": 0.96, "delta_time": JUNE_2020}
    place = {"lon_lowestmode": lon, "lat_lowestmode": lat}
    return pd.DataFrame(place | {"rh98": rng.uniform(3, 30, count).round(2)} | good | columns)


def profiles(frame):
    return frame["rh98"].to_numpy()[:, None] * np.arange(101) / 98


def write_granule(path, frame, product="GEDI_L2A"):
    with h5py.File(path, "w") as file:
        file.attrs["short_name"] = product
        file.create_group("METADATA")
        file.create_group("BEAM0010")
        half = len(frame) // 2
        for beam, part in (("BEAM0000", frame[:half]), ("BEAM1011", frame[half:])):
            for name in part:
                values = profiles(part) if name == "rh98" else part[name].to_numpy()
                file[f"{beam}/{name.removesuffix('98')}"] = values
    return path


def located(frame):
    points = geopandas.points_from_xy(frame["lon_lowestmode"], frame["lat_lowestmode"], crs=4326)
    return geopandas.GeoDataFrame(frame.iloc[:, 2:], geometry=points)


def with_bad_shots():
    frame = shots()
    frame.loc[0, "quality_flag"] = 0
    frame.loc[1:2, "degrade_flag"] = 30
    frame.loc[3:5, "sensitivity"] = [0.89, 1.4, -9999]
    frame.loc[6:7, "rh98"] = [800, -9999]
    frame.loc[8, "delta_time"] -= 366 * 86_400
    return frame


def as_subsetter(frame, folder):
    frame = frame.rename(columns={"rh98": "rh_98"})
    both = located(frame).assign(
        Latitude=frame["lat_lowestmode"], Longitude=frame["lon_lowestmode"]
    )
    both.to_file(folder / "gedi.json", driver="GeoJSON")
    return folder


def as_earth_engine(frame, folder):
    geo = [json.dumps(point.__geo_interface__) for point in located(frame).geometry]
    frame.iloc[:, 2:].assign(**{".geo": geo}).to_csv(folder / "export.csv")
    return folder / "*.csv"


def as_german_csv(frame, folder):
    frame = frame.rename(
        columns={"rh98": "RH[98]", "lon_lowestmode": "LON", "lat_lowestmode": "Lat"}
    )
    text = frame.to_csv(sep=";", decimal=",", index=False)
    (folder / "shots.txt").write_text(f"GEDI shots\n{text}")
    return folder / "shots.txt"


def as_workbook(frame, folder):
    centimetres = frame.assign(rh98=frame["rh98"] * 100).rename(columns={"rh98": "rh98 (cm)"})
    centimetres.to_excel(folder / "shots.xlsx", index=False)
    return [folder / "shots.xlsx"]


def as_geopackage(frame, folder):
    located(frame).to_crs(CRS).to_file(folder / "gedi_subset.gpkg")
    return folder.glob("*.gpkg")


def as_zipped_shapefile(frame, folder):
    located(frame).rename(columns=lambda name: name[:10]).to_file(folder / "shots.shp.zip")
    return folder / "shots.shp.zip"


def as_gedidb(frame, folder):
    time = pd.Timestamp("2018") + pd.to_timedelta(frame["delta_time"], "s")
    names = {"lon_lowestmode": "longitude", "lat_lowestmode": "latitude", "rh98": "rh_p98"}
    return frame.drop(columns="delta_time").rename(columns=names).set_index(time.rename("time"))


def as_profiles(frame, folder):
    return frame.drop(columns="rh98").assign(rh=list(profiles(frame)))


def as_granule(frame, folder):
    return write_granule(folder / "a.h5", frame)


def as_zipped_version_3(frame, folder):
    path = as_granule(frame.rename(columns={"quality_flag": "l2a_quality_flag_rel3"}), folder)
    with zipfile.ZipFile(folder / "order.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "order/a.h5")
    return folder / "order.zip"


@pytest.mark.parametrize("form", [made for name, made in globals().items() if name[:3] == "as_"])
def test_every_form_gives_the_map_of_its_good_shots(form, tmp_path):
    found = open_canopy(form(with_bad_shots(), tmp_path), time="2020", like=LIKE)
    xr.testing.assert_allclose(found, open_canopy(shots()[9:], like=LIKE), atol=1e-3)
    assert found.attrs["footprints"] == 71
    assert json.loads(found.attrs["dropped"]) == {
        "outside the period": 1,
        "quality_flag not 1": 1,
        "degrade_flag not 0": 2,
        "sensitivity not 0.9 to 1": 3,
        "height not -1 to 120 m": 2,
    }


def test_percentile_sensitivity_band_and_crs(tmp_path):
    frame = shots()
    expected = open_canopy(frame, like=LIKE)["canopy_height"]
    median = open_canopy(as_granule(frame, tmp_path), like=LIKE, percentile=50)
    np.testing.assert_allclose(median["canopy_height"], expected * 50 / 98, rtol=1e-5)
    points = located(frame).to_crs(CRS).geometry
    own = pd.DataFrame({"X": points.x, "Y": points.y, "Top": frame["rh98"]})
    found = open_canopy(own, like=LIKE, band="top", crs=CRS)
    np.testing.assert_allclose(found["canopy_height"], expected, rtol=1e-5)
    frame.loc[:9, "sensitivity"] = 0.99
    assert open_canopy(frame, sensitivity=0.98).attrs["footprints"] == 10


def test_a_folder_counts_repeats_once_and_lists_other_files(tmp_path):
    frame = shots()
    write_granule(tmp_path / "a.h5", frame[:50])
    frame[30:].to_csv(tmp_path / "b.csv")
    write_granule(tmp_path / "cover.h5", frame, "GEDI_L2B")
    located(frame).dissolve().convex_hull.to_file(tmp_path / "basin.geojson")
    found = open_canopy(tmp_path, like=LIKE)
    xr.testing.assert_allclose(found, open_canopy(frame, like=LIKE))
    assert json.loads(found.attrs["dropped"]) == {"repeated": 20}
    assert (found.attrs["files"], found.attrs["skipped"]) == (2, "basin.geojson\ncover.h5")
    write_tif(tmp_path / "chm.tif", np.ones((4, 4), "f4"))
    with pytest.raises(InputError, match=r"both rasters \(chm.tif\) and GEDI footprints \(a.h5\)"):
        open_canopy(tmp_path)


def test_only_heights_near_the_area_are_read(tmp_path, monkeypatch):
    track = shots(2000, lon_lowestmode=9.005, lat_lowestmode=np.linspace(35, 50, 2000))
    path, read, sizes = as_granule(track, tmp_path), h5py.Dataset.__getitem__, []

    def counted(dataset, at):
        values = read(dataset, at)
        sizes.extend([values.size] if dataset.name.endswith("rh") else [])
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counted)
    assert 12 <= open_canopy(path, like=LIKE).attrs["footprints"] == sum(sizes) <= 14
    with pytest.raises(GridError, match=r"at most 10°.*--aoi"):
        open_canopy(path)


def test_shots_outside_the_area_shape_its_edge():
    entire = open_canopy(shots(), like=LIKE)
    aoi = (*TO_DEGREES(WEST + 300, NORTH - 600), *TO_DEGREES(WEST + 600, NORTH - 300))
    part = open_canopy(shots(), aoi, like=LIKE)
    assert part["canopy_height"].count() == 100
    xr.testing.assert_equal(part, entire.where(part.notnull()))


@pytest.mark.parametrize("aoi", [None, (179.995, -17.01, 180.005, -17)])
def test_across_the_date_line(aoi):
    lon = (np.linspace(179.99, 180.01, 80) + 180) % 360 - 180
    found = open_canopy(shots(lon_lowestmode=lon, lat_lowestmode=-17.005, rh98=12), aoi)
    assert found.attrs["footprints"] == 80 and found.sizes["x"] < 80
    assert found["canopy_height"].mean().compute() == pytest.approx(12)


def test_an_area_far_from_the_shots_is_warned_of():
    with pytest.warns(GeosmWarning, match="over 3 km from any GEDI footprint"):
        open_canopy(shots(), (9, 45.1, 9.2, 45.2))


@pytest.mark.parametrize(
    ("frame", "options", "error", "message"),
    [
        (shots(), {"aoi": (45.14, 9, 45.16, 9.02)}, GridError, "look swapped"),
        (shots(lon_lowestmode=40, lat_lowestmode=-120), {}, GridError, "look swapped"),
        (
            shots(),
            {"aoi": (20, 9, 20.1, 9.1)},
            GridError,
            "outside the area: 80.*covers longitude 9",
        ),
        (shots(lon_lowestmode=5e5, lat_lowestmode=5e6), {}, GridError, "--crs"),
        (shots(quality_flag=0), {}, InputError, "quality_flag not 1: 80"),
        (shots(), {"time": "2022"}, InputError, "period: 80.*2020-06-15"),
        (shots().drop(columns="delta_time"), {"time": "2020"}, InputError, "no dates"),
        (shots(), {"percentile": 95}, InputError, "no column 'rh95'.*rh98.*--band"),
        (shots().iloc[:, 1:], {}, InputError, "no longitude and latitude"),
        (shots(rh98="tall"), {}, InputError, "must hold numbers"),
        (shots()[:0], {}, InputError, "holds none"),
        (shots(), {"aoi": (5, 40, 13, 50), "resolution": 5}, GridError, "limit"),
        (shots(), {"aoi": (5, 40, 6, 41), "like": LIKE}, GridError, "outside the grid"),
        (shots(), {"like": LIKE, "resolution": 60}, OptionError, "either like or resolution"),
        (shots(), {"percentile": 0.98}, OptionError, "50 to 100"),
        (shots(), {"sensitivity": 95}, OptionError, "0 to 1"),
        (shots(), {"scale": 0.1}, OptionError, "does not apply"),
    ],
)
def test_refusals(frame, options, error, message):
    with pytest.raises(error, match=message):
        open_canopy(frame, **options)


def test_bad_granules(tmp_path):
    for level in ("L1B", "L2B", "L4A"):
        with pytest.raises(InputError, match=f"is GEDI {level}.*GEDI02_A"):
            open_canopy(write_granule(tmp_path / "a.h5", shots(), f"GEDI_{level}"))
    with pytest.raises(InputError, match="lacks rh"):
        open_canopy(as_granule(shots().drop(columns="rh98"), tmp_path))
    with pytest.warns(GeosmWarning, match="no quality_flag"):
        open_canopy(as_granule(shots().drop(columns="quality_flag"), tmp_path))
    for path in (as_zipped_version_3(shots(), tmp_path), tmp_path / "a.h5"):
        path.write_bytes(path.read_bytes()[:-500])
        with pytest.raises(InputError, match="truncated"):
            open_canopy(path)


def test_real_granule(real_data, tmp_path):
    folder = real_data / "raster/gedi-l2a"
    found = open_canopy(folder).compute()
    assert (found.attrs["footprints"], found.rio.crs.to_epsg()) == (301, 32723)
    with zipfile.ZipFile(next(folder.glob("*.zip"))) as archive:
        path = archive.extract(archive.namelist()[0], tmp_path)
    with h5py.File(path) as file:
        lon, lat, rh = (
            np.concatenate([file[beam][name] for beam in file if beam != "METADATA"])
            for name in ("lon_lowestmode", "lat_lowestmode", "rh")
        )
    x, y = pyproj.Transformer.from_crs(4326, 32723, always_xy=True).transform(lon, lat)
    there = found.sel(x=xr.DataArray(x), y=xr.DataArray(y), method="nearest")
    assert there["footprint_distance"].max() < 15 * 2**0.5
    assert np.corrcoef(there["canopy_height"], rh[:, 98])[0, 1] > 0.95
    assert 2.88 <= found["canopy_height"].min() < found["canopy_height"].max() <= 10.9
    assert open_canopy(path, time="2019-04-18").attrs["footprints"] == 301
