"""A real scheduler and two worker processes, on loopback."""

import json
import subprocess
import sys
import time

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from builders import backscatter, contents, cube, write_scenes
from distributed import Client, Future, get_task_stream

import geosm
from geosm.cli import main
from geosm.io.staging import Stage

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("workers")

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
        return subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with Client(
            scheduler_file=home / "scheduler.json", set_as_default=False, timeout=90
        ) as client:
            client.wait_for_workers(2, timeout=90)
        yield json.loads((home / "scheduler.json").read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_files_as_threads(address, tmp_path, monkeypatch):
    geosm.simulate.catchment((600, 300), 44).write(tmp_path)
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere, and know nothing of these paths
    options = "--resolution native --zones zones.geojson --weather weather.csv --dem dem.tif"
    options += " --aoi outline.geojson --swi-days 10 --composite monthly"
    main(["retrieve", "s1", "-o", "threads", *options.split()])
    with Client(address, set_as_default=False) as client, get_task_stream(client) as stream:
        main(["retrieve", "s1", "-o", "cluster", "--scheduler", address, *options.split()])
    assert len({task["worker"] for task in stream.data}) == 2
    assert contents(tmp_path / "cluster") == contents(tmp_path / "threads")


def test_an_active_client_is_used_and_netcdf_is_read_on_it(address, tmp_path):
    s1 = cube(vv=backscatter())
    s1.to_netcdf(tmp_path / "s1.nc")
    with Client(address) as client, get_task_stream(client) as stream:
        found = geosm.retrieve(tmp_path / "s1.nc", tmp_path / "out")
    assert any("detect" in str(task["key"]) for task in stream.data)
    expected = geosm.change_detection(s1)["saturation"]
    np.testing.assert_allclose(found.maps["saturation"], expected, atol=0.01)


def test_work_that_windows_share_is_done_once(address, tmp_path):
    log = tmp_path / "reads"

    def logged(block):
        with log.open("a") as file:
            file.write("read\n")
        time.sleep(0.01)
        return block

    values = backscatter(4, (40, 20))
    by_date = da.from_array(values, (1, -1, -1)).map_blocks(logged, meta=values[:0])
    maps = cube(saturation=by_date.rechunk((-1, 2, -1)))
    geosm.write_maps(maps, tmp_path / "out", scheduler=address)
    assert log.read_text().count("read") == 4
    xr.testing.assert_equal(
        geosm.open_maps(tmp_path / "out")["saturation"].drop_vars("spatial_ref"),
        cube(saturation=values)["saturation"].drop_vars("spatial_ref"),
    )


def test_a_bad_file_on_a_worker_is_named(address, tmp_path):
    scenes = write_scenes(tmp_path / "s1", cube(vv=backscatter(shape=(64, 64))))
    broken = sorted(scenes.iterdir())[5]
    s1 = geosm.open_sentinel1(scenes)
    broken.write_bytes(broken.read_bytes()[:5000])
    with pytest.raises(geosm.InputError, match=broken.name):
        geosm.retrieve(s1, tmp_path / "out", scheduler=address)


def test_an_address_that_is_none_is_refused(tmp_path):
    maps = cube(saturation=backscatter()).chunk()
    with pytest.raises(geosm.ClusterError, match="No Dask scheduler answers"):
        geosm.write_maps(maps, tmp_path / "out", scheduler="nonsense://127.0.0.1:1")


def test_cancelled_work_is_one_message(address, tmp_path, monkeypatch):
    with Client(address) as client:

        def cancel_the_rest(*_):
            client.cancel([Future(key, client) for key in list(client.futures)], force=True)

        monkeypatch.setattr(Stage, "put", cancel_the_rest)
        maps = cube(saturation=backscatter()).chunk(y=2)
        with pytest.raises(geosm.ClusterError, match="lost or cancelled"):
            geosm.write_maps(maps, tmp_path / "out")
