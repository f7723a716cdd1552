"""This process's connection to Earth Engine, and its share of the request quota."""

from __future__ import annotations

import itertools
import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import locket

from geosm.core.errors import OptionError
from geosm.core.extras import import_extra
from geosm.io.earthengine.failures import explained

MOST_REQUESTS = 32  # at once; a project may have 40
_RETRIES = 7  # the client doubles its wait each time, to about two minutes in all
_DEADLINE_MS = 330_000  # the service gives up after five minutes; the client would wait for ever
_POLL_SECONDS = 0.005

_CONNECTING = threading.Lock()
_own_connection: object = None  # every ee.Initialize makes a new one


def client() -> ModuleType:
    return import_extra("ee", "earthengine", "Reading from Earth Engine")


def connect(project: str | None) -> str | None:
    """The project in use. A session that the user started is left exactly as it is."""
    global _own_connection
    ee = client()
    with _CONNECTING:
        if not ee.data.is_initialized():
            explained(lambda: _start(ee, project), project)
            _own_connection = ee.data._get_state().cloud_api_resource
        elif project and _own_connection is ee.data._get_state().cloud_api_resource:
            ee.data.setCloudApiUserProject(project)
        return _project_in_use(ee)


def connect_to(project: str | None) -> str | None:
    """As `connect`, for a project that the user named and that must be the one charged."""
    project = project and str(project).strip().lower().removeprefix("projects/")
    if project and not re.fullmatch(r"[a-z0-9.:-]+", project):
        raise OptionError(
            "project (--project) takes the id or number of a Google Cloud project, such as "
            f"ee-my-name, and was {project!r}. The Cloud console shows it beside the name."
        )
    in_use = connect(project)
    if project and in_use != project:
        raise OptionError(
            f"Earth Engine is already initialised with project {in_use!r}, and project was "
            f"{project!r}. Leave project (--project) out, or call ee.Initialize with it first."
        )
    return in_use


def _start(ee: ModuleType, project: str | None) -> None:
    try:
        ee.Initialize(url=ee.data.HIGH_VOLUME_API_BASE_URL, project=project)
        ee.data.setDeadline(_DEADLINE_MS)
        ee.data.setMaxRetries(_RETRIES)
    except BaseException:
        ee.Reset()  # a refused start still counts as initialised
        raise


def _project_in_use(ee: ModuleType) -> str | None:
    project = ee.data._get_state().cloud_api_user_project
    return None if project == ee.data.DEFAULT_CLOUD_API_USER_PROJECT else str(project)


@contextmanager
def turn(locks: Path) -> Iterator[None]:
    """Waits for one of the places that all threads and processes with this folder share."""
    import httplib2

    # The client's own transport is a requests.Session; an httplib2 one garbles threads' replies.
    shareable = not isinstance(client().data._get_state().http_transport, httplib2.Http)
    places = MOST_REQUESTS if shareable else 1
    locks.mkdir(parents=True, exist_ok=True)
    for place in itertools.count(random.randrange(places)):
        lock = locket.lock_file(locks / f"earthengine-{place % places}", timeout=0)
        try:
            lock.acquire()
            break
        except locket.LockError:
            time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()
