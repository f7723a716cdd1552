"""How geosm speaks to Earth Engine: sessions, listing, limits and failures."""

import pickle
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import ee
import httplib2
import numpy as np
import pandas as pd
import pytest
import requests
import shapely
from builders import passes
from fake_earthengine import datasets as simulated
from fake_earthengine.datasets import area
from fake_earthengine.images import Refusal
from fake_earthengine.service import PROJECT, SECRETS, running, sign_in
from google.oauth2.credentials import Credentials
from hypothesis import given
from hypothesis import strategies as st

from geosm.core import grid as grids
from geosm.core.errors import GridError, InputError, OptionError, ServiceError
from geosm.io.catalog import Catalog
from geosm.io.earthengine.lattice import choose_lattice
from geosm.io.earthengine.scenes import earthengine_scenes
from geosm.io.earthengine.session import MOST_REQUESTS
from geosm.io.remote.cache import Cache
from geosm.io.remote.query import Query
from geosm.io.target import choose_target


@pytest.fixture(autouse=True)
def service(tmp_path, monkeypatch):
    yield from running(tmp_path, monkeypatch)


@pytest.fixture
def truth(service):
    return simulated.add_sentinel1(service.assets, passes(6))


def entry_of(sensor="sentinel-1"):
    return next(one for one in Catalog(sensor).products if one.provider == "earthengine")


def find(entry=None, outline=None, start=datetime(2000, 1, 1), end=datetime(2030, 1, 1), **more):
    query = Query(Cache(), outline or area(), start, end, **more)
    return earthengine_scenes(entry or entry_of(), query)


def jobs_of(scenes):
    source = scenes[0].band.source
    return source.downloads([scene.band.key for scene in scenes], grids.whole(source.grid))


def fetch_vv(scenes):
    """Downloads everything, and returns VV where the simulated images lie."""
    for job in jobs_of(scenes):
        job()
    source, keys = scenes[0].band.source, [s.band.key for s in scenes if s.variable == "vv"]
    left, top = map(round, ~source.grid.affine @ (simulated.WEST, simulated.NORTH))
    out = np.empty((len(keys), simulated.SIDE, simulated.SIDE), "f4")
    with source.opened() as fill:
        fill(keys, (slice(top, top + simulated.SIDE), slice(left, left + simulated.SIDE)), out)
    return out


def failing(error, methods=("computePixels",), times=np.inf):
    raised = []

    def trouble(method):
        if method in methods and len(raised) < times:
            raised.append(method)
            raise error

    return trouble


def test_scenes_describe_each_pass_once(service, truth):
    scenes = find()
    assert [scene.variable for scene in scenes] == ["vv", "vh", "angle"] * 6
    assert [scene.time for scene in scenes[::3]] == list(passes(6))
    assert [(s.track, s.direction) for s in scenes[:6:3]] == [(15, 1), (168, 2)]
    assert scenes[0].path.as_posix() == f"{simulated.S1}/S1A_IW_GRDH_1SDV_20200103T053025/VV"
    assert not service.sent
    assert all(row["geometry"] is None for row in service.listed)
    assert "platform_number" not in str(service.listed)


def test_both_ends_of_the_period_count(truth):
    first, last = (moment.to_pydatetime() for moment in passes(6)[[1, 3]])
    assert sorted({scene.time for scene in find(start=first, end=last)}) == list(passes(6)[1:4])


def test_listing_pages_past_five_thousand_images(service, truth):
    template = service.assets[simulated.S1][0]
    service.assets[simulated.S1] = []
    for number, time in enumerate(pd.date_range("2015", periods=5200, freq="12h")):
        facts = template.properties | {"system:time_start": time.value // 10**6}
        copy = type(template)(template.bands, template.footprint, facts)
        simulated.add(service.assets, simulated.S1, f"image{number}", copy)
    assert len({scene.time for scene in find()}) == 5200
    assert service.calls.count("computeFeatures") == 6


def test_a_detailed_outline_is_simplified_without_losing_an_image(service, truth):
    turn = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    radius = 0.05 + 0.001 * np.sin(300 * turn)
    ring = np.c_[radius * np.cos(turn), radius * np.sin(turn)]
    west, south, _, north = area(bottom=30).bounds
    # Only the tip of one wave reaches the upper slices.
    outline = shapely.Polygon(
        ring + np.array([west + 1e-4 - ring[:, 0].max(), (south + north) / 2])
    )
    assert len(find(outline=outline)) == 18
    assert service.payloads[0] < 30_000


def test_an_area_too_wide_for_one_zone_is_refused_at_once(service):
    with pytest.raises(GridError, match=r"30° a side.*--aoi"):
        find(outline=shapely.box(-20, 30, 40, 50))
    assert not service.calls


def test_a_field_downloads_little_and_many_dates_share_a_request(service):
    truth = simulated.add_sentinel1(service.assets, passes(40), sliced=False)
    np.testing.assert_array_equal(fetch_vv(find()), truth)
    assert [sent.bands for sent in service.sent] == [96, 24]
    on_four_tiles = jobs_of(find(outline=area(-50, -80, 50, 20)))
    assert len(on_four_tiles) == 2 * 3  # the fourth is in the cache
    assert 4 * service.sent[0].grid.shape[0] ** 2 * 10**2 < 15e6


def test_a_pack_of_the_widest_entry_fits_the_limits(service):
    for time in passes(33):
        simulated.add_granule(service.assets, time, simulated.reflectances(0), np.full((45, 45), 4))
    entry = entry_of("sentinel-2")
    as_floats = entry.earthengine.model_copy(update={"dtype": "float32"})
    jobs_of(find(entry.model_copy(update={"earthengine": as_floats})))[0]()
    assert (service.sent[0].bands, service.refusals) == (32 * 7, [])


def test_cells_of_90_m_download_81_times_less(truth):
    def total_bytes(metres):
        scenes = find(outline=shapely.box(8, 44.5, 10, 46), metres=metres)
        source = scenes[0].band.source
        return source.bytes_to_fetch([scenes[0].band.key], grids.whole(source.grid))[1]

    assert 75 < total_bytes(None) / total_bytes(90) <= 81


@given(
    longitude=st.floats(-180, 179.9),
    latitude=st.floats(-79, 83),
    metres=st.sampled_from([20, 25, 90, 100, 333.3, 1000, 5000]),
    shift=st.floats(0, 1),
)
def test_averaged_cells_need_no_resampling(longitude, latitude, metres, shift):
    outline = shapely.box(longitude, latitude, longitude + 0.1, latitude + 0.1)

    def source(**wanted):
        query = Query(Cache(), outline, **wanted)
        lattice = choose_lattice(outline, query, 10, averages=True, series=True)
        assert lattice.tile * lattice.samples <= 576
        assert grids.pixel_side(lattice.grid) / lattice.samples < 10.11  # no pixel is skipped
        return type("Source", (), {"grid": lattice.grid})

    own = source(metres=metres)
    target = choose_target([own], outline, metres)
    assert grids.placement(own.grid, target.pixels)
    like = grids.coarsened(target.pixels, target.factor).translate_pix(shift, shift)
    matched = source(like=like)
    assert grids.placement(matched.grid, choose_target([matched], like=like).pixels)


def test_the_cache_tells_processing_apart(service, truth):
    fetch_vv(find())
    assert not jobs_of(find(start=datetime(2020, 1, 10), outline=area(10, 10, 60, 60)))
    stricter = entry_of().earthengine.model_copy(update={"keep_above": {"VV": -10}})
    masked = fetch_vv(find(entry_of().model_copy(update={"earthengine": stricter})))
    np.testing.assert_array_equal(masked, np.where(truth > -10, truth, -32768))


@pytest.mark.parametrize(("memory", "rows"), [(192 * 192 * 4, 192), (192 * 192, 48)])
def test_a_request_that_runs_out_of_memory_is_split(service, truth, memory, rows):
    service.memory = memory
    np.testing.assert_array_equal(fetch_vv(find()), truth)
    assert {(sent.bands, sent.grid.shape[0]) for sent in service.sent} == {(3, rows)}


def test_later_tiles_are_spared_the_refusal(service, truth):
    service.memory = 192 * 192 * 9
    fetch_vv(find(outline=area(-50, -80, 50, 20)))
    assert (service.refusals, len(service.sent)) == ([400], 4 * 2)


@pytest.mark.parametrize(
    "error",
    [Refusal("Unavailable", 503), Refusal("Too many requests", 429), requests.ConnectionError()],
)
def test_passing_trouble_is_retried(service, truth, error):
    service.trouble = failing(error, times=7)
    np.testing.assert_array_equal(fetch_vv(find()), truth)


def test_a_request_past_48_mb_is_split(service, truth):
    bands = [scene.band for scene in find()]
    pixels = bands[0].source.remote.download([band.key for band in bands], grids.whole((760, 760)))
    np.testing.assert_array_equal(np.stack(pixels[::3])[:, 30:120, 6:96], truth)
    assert (service.refusals, [sent.bands for sent in service.sent]) == ([400], [9, 9])


def many_tiles(service, count):
    simulated.add(service.assets, "tiles", "one", simulated.dem_tile("elevation", 32500, 32640))
    source = find(entry_of("dem").model_copy(update={"collection": "tiles/one"}))[0].band
    windows = [(slice(row, row + 1), slice(0, 1)) for row in range(count)]
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda window: source.source.remote.download([source.key], window), windows))


def test_many_threads_stay_within_the_quota(service):
    service.latency = 0.4
    many_tiles(service, 60)
    assert 1 < service.most_active <= MOST_REQUESTS
    assert (len(service.sent), service.refusals) == (60, [])


def test_other_processes_count_towards_the_quota(service):
    (locks := Cache().root / "locks").mkdir(parents=True)
    hold = (
        "import locket, sys; held = [locket.lock_file(path) for path in sys.argv[1:]]; "
        "[lock.acquire() for lock in held]; print(flush=True); sys.stdin.read()"
    )
    all_but_two = [locks / f"earthengine-{place}" for place in range(2, MOST_REQUESTS)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, *all_but_two], **pipes) as other:
        other.stdout.readline()
        service.latency = 0.2
        many_tiles(service, 6)
    assert len(service.sent) == 6
    assert service.most_active <= 2


def test_a_transport_that_threads_cannot_share_gets_one_request_at_a_time(service):
    class Transport(httplib2.Http):
        request = ee._cloud_api_utils._Http(requests.Session()).request

    ee.Initialize(http_transport=Transport())
    service.latency = 0.02
    many_tiles(service, 6)
    assert (len(service.sent), service.most_active) == (6, 1)


def test_threads_initialise_once(service, truth):
    jobs = jobs_of(find(outline=area(-50, -80, 50, 20), project="second-project"))
    ee.Reset()
    service.calls.clear()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: pickle.loads(pickle.dumps(job))(), jobs))
    assert service.calls.count("algorithms") == 1
    assert [sent.project for sent in service.sent] == ["second-project"] * 4


def test_the_users_own_session_is_kept_and_only_its_project_travels(service, truth, tmp_path):
    (tmp_path / "credentials").unlink()
    ee.Initialize(Credentials(SECRETS[1]), project="second-project")
    scenes = find()
    assert service.calls.count("algorithms") == 1
    with pytest.raises(OptionError, match=r"already initialised.*second-project.*--project"):
        find(project=PROJECT)
    assert not any(secret.encode() in pickle.dumps(scenes) for secret in SECRETS)
    ee.Reset()
    sign_in(tmp_path)
    fetch_vv(scenes)
    assert service.sent[0].project == "second-project"


def test_geosms_own_session_follows_the_project(service, truth):
    find()
    fetch_vv(find(project="second-project"))
    assert service.sent[0].project == "second-project"


def test_a_project_is_read_as_the_console_writes_it(service, truth):
    fetch_vv(find(project=" projects/Second-Project"))
    assert service.sent[0].project == "second-project"
    with pytest.raises(OptionError, match=r"--project.*id or number"):
        find(project="My Project")


def test_a_refused_project_does_not_spoil_the_next_attempt(truth):
    with pytest.raises(ServiceError, match=r"denies.*'someone-elses'.*--project"):
        find(project="someone-elses")
    assert not ee.data.is_initialized()
    np.testing.assert_array_equal(fetch_vv(find()), truth)


def test_missing_credentials(tmp_path):
    (tmp_path / "credentials").unlink()
    with pytest.raises(ServiceError, match="Run: earthengine authenticate"):
        find()


def test_missing_project(tmp_path):
    sign_in(tmp_path, project=None)
    with pytest.raises(ServiceError, match=r"--project.*earthengine set_project"):
        find()


_DISABLED = "Google Earth Engine API has not been used in project x before or it is disabled."
_LEAKY = f"Max retries exceeded with url: /v1/x?key={SECRETS[1]}"


@pytest.mark.parametrize(
    ("method", "error", "advice"),
    [
        ("token", Refusal("invalid_grant"), "earthengine authenticate"),
        ("token", requests.ConnectionError(_LEAKY), "Check the network"),
        ("rest", Refusal("Backend error", 500), "keeps failing"),
        ("algorithms", Refusal(_DISABLED, 403), "Enable the Earth Engine API"),
        ("algorithms", Refusal("Project x is not registered to use it.", 403), "register the"),
        ("computeFeatures", Refusal("Permission denied.", 403), "Ask its owner"),
        ("computePixels", Refusal("Invalid credentials.", 401), "earthengine authenticate"),
        ("computePixels", Refusal("Too many concurrent requests.", 429), "quota.*run again later"),
        ("computePixels", Refusal("The service is unavailable.", 503), "keeps failing"),
        ("computePixels", Refusal("Computation timed out."), "too large"),
        ("computePixels", Refusal("Image.gt: {odd} input."), r"refuses.*\{odd\}"),
        ("computePixels", requests.ConnectionError(_LEAKY), "Check the network"),
        ("computePixels", requests.ReadTimeout(_LEAKY), "Check the network"),
    ],
)
def test_failures_say_what_to_do_and_are_never_cached(service, truth, method, error, advice):
    service.trouble = failing(error, [method])
    with pytest.raises(ServiceError, match=advice) as raised:
        fetch_vv(find())
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy)) == (raised.type, str(raised.value))
    assert raised.value.__context__ is None
    told = "".join(traceback.format_exception(raised.value))
    assert not any(secret in told for secret in SECRETS)
    service.trouble = lambda method: None
    np.testing.assert_array_equal(fetch_vv(find()), truth)


def test_an_unknown_dataset_is_named():
    with pytest.raises(ServiceError, match=r"'COPERNICUS/S1_GRD' not found.*--collection"):
        find()


def test_a_missing_band_is_named(service):
    simulated.add_slice(service.assets, "2020-01-01", np.full((90, 90), -9, "f4"), name="HH")
    with pytest.raises(InputError, match="has the band VV"):
        find()


def test_an_incomplete_entry_names_the_keys_it_needs():
    with pytest.raises(InputError, match=r"'s1-grd' needs.*'pixel'"):
        find(entry_of().model_copy(update={"earthengine": None}))
