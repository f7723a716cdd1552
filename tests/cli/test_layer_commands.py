import numpy as np
import pytest
from builders import backscatter, cube, write_scenes, write_tif
from optical_scenes import landscape, write_bands

import geosm
from geosm.cli import main

RAMP = np.tile(100 + 3.0 * np.arange(16, dtype="f4"), (16, 1))  # rises 1 in 10 to the east


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scenes(tmp_path / "in" / "s1", cube(vv=backscatter(shape=(16, 16))))
    for seed, day in enumerate(("20200601T101559", "20200611T101559")):
        write_bands(tmp_path / "in" / "s2", landscape(seed), day)
    write_tif(tmp_path / "in" / "dem.tif", RAMP)
    write_tif(tmp_path / "in" / "chm.tif", RAMP / 10)


def run(line):
    main(line.split())


def ndvi_of(land):
    red, nir = land.masked["red"], land.masked["nir"]
    return (nir - red) / (nir + red)


def test_inspect_reports_every_layer_in_a_folder(capsys):
    run("inspect in")
    said = capsys.readouterr().out
    layers = [line.split()[1] for line in said.splitlines() if line.startswith("Layer")]
    assert layers == ["sentinel-1", "sentinel-2", "dem", "canopy"]
    assert "cloud, shadow, snow" in said and "Error" not in said
    run("inspect in --layer S2 --offset 0 --time 2020-06-01")
    assert "Dates     1, 2020-06-01" in capsys.readouterr().out


def test_indices_writes_the_seven_by_default(capsys):
    run("indices in -o out")
    maps = geosm.open_maps("out")
    assert set(maps) == {"ndvi", "gndvi", "mndwi", "nbri", "rvi", "satvi", "savi"}
    np.testing.assert_allclose(maps.ndvi[1], ndvi_of(landscape(1)), atol=1e-5)
    assert "Wrote to" in capsys.readouterr().out


def test_indices_fills_daily():
    run("indices in -o out --index NDVI --index nbr --fill daily --method linear")
    maps = geosm.open_maps("out")
    assert set(maps) == {"ndvi", "nbr"} and maps.sizes["time"] == 11
    halfway = (ndvi_of(landscape(0)) + ndvi_of(landscape(1))) / 2
    np.testing.assert_allclose(maps.ndvi[5], halfway, atol=0.01)


def test_all_commands_fill_one_folder_on_one_grid():
    run("terrain in -o out --hydrology")
    run("canopy in -o out --like out")
    run("indices in -o out --like out --index ndvi")
    maps = geosm.open_maps("out")
    assert {"slope", "wetness_index", "canopy_height", "ndvi"} <= set(maps)
    np.testing.assert_allclose(maps.slope, np.degrees(np.arctan(0.1)), atol=1e-3)
    np.testing.assert_allclose(maps.aspect, 270, atol=1e-3)
    np.testing.assert_array_equal(maps.canopy_height, RAMP / 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("indices in -o out --index evi", "evi"),
        ("indices in -o out --max-gap 10", "--fill"),
        ("indices in/s1 -o out", "No Sentinel-2 band"),
        ("terrain in/s1 -o out", "No elevation"),
        ("terrain in -o out --units furlongs", "units"),
        ("retrieve in -o out --offset date", "offset"),
        ("retrieve earth-search -o out", "planetary-computer"),
        ("inspect in --layer soil", "--layer"),
    ],
)
def test_mistakes_get_one_line_and_no_folder(tmp_path, capsys, arguments, message):
    with pytest.raises(SystemExit):
        run(arguments)
    said = capsys.readouterr().err
    assert said.startswith("Error: ") and message in said
    assert not (tmp_path / "out").exists()
