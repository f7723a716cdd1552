import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pytest
import shapely
from builders import cube
from dask.task_spec import Task
from hypothesis import given
from hypothesis import strategies as st

import geosm
from geosm.core.background import DOWNLOADS_AT_ONCE, in_background
from geosm.core.executor import Executor
from geosm.core.grid import cropped, grid_of, whole
from geosm.io.decoding import Layer
from geosm.io.encoding import Encoding
from geosm.io.reader import Reader
from geosm.io.remote.cache import Cache
from geosm.io.remote.query import Query
from geosm.io.remote.source import CachedSource

PIXELS = np.random.default_rng(0).integers(1, 9000, (2, 70, 90), "u2")
GRID = grid_of(cube(z=PIXELS[0]))


@dataclass(eq=False)
class Counting:
    name, grid, tile, longest_run = "service", GRID, (16, 16), 4
    sent: Counter = field(default_factory=Counter)
    runs: list = field(default_factory=list)

    def pack(self, band):
        return 0

    def key(self, band):
        return f"band {band}"

    def value_bytes(self, band):
        return 2

    def download(self, bands, run):
        corners = [range(span.start, span.stop, 16) for span in run]
        self.runs.append((list(bands), *map(list, corners)))
        self.sent.update(product(bands, *corners))
        time.sleep(0.001)  # lets other threads ask for the same tile
        return [PIXELS[band][run] for band in bands]


def reader_of(remote, folder=None, outline=None):
    source = CachedSource.of(remote, Query(Cache(folder), outline))
    return Reader(tuple(Layer(source, band, "z", band, Encoding()) for band in (0, 1)), 2, GRID)


spans = st.lists(st.integers(0, 70), min_size=2, max_size=2, unique=True).map(
    lambda at: slice(*sorted(at))
)


@given(st.lists(st.tuples(spans, spans), min_size=1, max_size=4))
def test_overlapping_windows_on_many_threads_fetch_each_tile_once(tmp_path_factory, windows):
    reader = reader_of(remote := Counting(), tmp_path_factory.mktemp("cache"))
    with ThreadPoolExecutor(4) as pool:
        for window, block in zip(windows * 2, pool.map(reader.read, windows * 2), strict=True):
            np.testing.assert_array_equal(block["z"], PIXELS[:, *window])
    assert set(remote.sent.values()) == {1}


def test_neighbours_come_together_around_what_is_cached_meanwhile():
    source = reader_of(remote := Counting()).layers[0].source
    row = slice(64, 70)
    jobs = source.downloads([0, 1], (row, slice(0, 90)))
    source.downloads([0], (row, slice(20, 21)))[0]()
    for job in jobs:
        job()
    expected = [([0], [16]), ([0, 1], [0]), ([1], [16]), ([0, 1], [32, 48]), ([0, 1], [64, 80])]
    assert remote.runs == [(bands, [64], lefts) for bands, lefts in expected]
    for _ in ("from memory", "from the disk"):
        block = reader_of(remote).read((row, slice(0, 90)))
        np.testing.assert_array_equal(block["z"], PIXELS[:, row])
    assert len(remote.runs) == len(expected)


def test_runs_that_share_locks_do_not_deadlock(monkeypatch):
    cache, inside = Cache(), []
    monkeypatch.setattr("geosm.io.remote.cache._digest", lambda key: f"00{key}")

    def hold(keys):
        with cache.locked(keys):
            inside.append(keys)
            time.sleep(0.001)
            return inside.pop() == keys and not inside

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(hold, ["abca", "cba", "bb", "cb"] * 10))


@pytest.mark.parametrize("damage", [lambda old: old[:-5], lambda old: b"", lambda old: old[::-1]])
def test_a_damaged_tile_is_fetched_again(own_cache, damage):
    reader = reader_of(remote := Counting())
    reader.read(whole(GRID))
    tile = next(own_cache.rglob("*_16x16"))
    tile.write_bytes(damage(tile.read_bytes()))
    remote.sent.clear()
    np.testing.assert_array_equal(reader.read(whole(GRID))["z"], PIXELS)
    assert remote.sent.total() == 1


def test_only_tiles_in_the_area_are_counted_and_fetched():
    corners = (cropped(GRID, (span, span)) for span in (slice(5, 10), slice(53, 58)))
    outline = shapely.union_all([corner.extent.to_crs("EPSG:4326").geom for corner in corners])
    reader = reader_of(remote := Counting(), outline=outline)
    source, size = reader.layers[0].source, 2 * 2 * 16 * 16 * 2
    assert source.bytes_to_fetch([0, 1], whole(GRID)) == (size, size)
    reader.read(whole(GRID))
    assert set(remote.sent) == {(band, at, at) for band in (0, 1) for at in (0, 48)}
    assert source.bytes_to_fetch([0, 1], whole(GRID)) == (0, size)


def test_a_run_stops_at_tiles_outside_the_area():
    ends = (cropped(GRID, (slice(5, 10), span)) for span in (slice(5, 25), slice(53, 58)))
    outline = shapely.union_all([end.extent.to_crs("EPSG:4326").geom for end in ends])
    reader_of(remote := Counting(), outline=outline).read(whole(GRID))
    assert sorted(lefts for _, _, lefts in remote.runs) == [[0, 16], [48]]


def test_a_cache_that_cannot_be_written_says_so(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(geosm.OutputError, match="--cache"):
        reader_of(Counting(), tmp_path / "file").read(whole(GRID))


def test_a_failure_elsewhere_stops_a_long_download():
    started, done = threading.Event(), []

    def job():
        started.set()
        time.sleep(0.01)
        done.append(1)

    def download():
        with in_background([[job] * 500 * DOWNLOADS_AT_ONCE]) as arrivals:
            list(arrivals)

    def fail():
        started.wait(30)
        raise geosm.ServiceError("refused")

    with pytest.raises(geosm.ServiceError):
        Executor(2).run({}, [Task("a", download), Task("b", fail)], lambda *_: None)
    assert len(done) < 500 * DOWNLOADS_AT_ONCE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "2020"}, "--aoi"),
        ({"aoi": (9, 45, 9.1, 45.1)}, "--time"),
        ({"aoi": (9, 45, 9.1, 45.1), "time": "2020", "collection": "none"}, "s1-grd"),
    ],
)
def test_a_service_is_not_asked_without_area_period_and_product(options, message):
    with pytest.raises(geosm.OptionError, match=message):
        geosm.open_sentinel1("Earth-Engine", **options)
