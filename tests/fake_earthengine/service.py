"""The service's HTTP side, with its limits, as a `requests` adapter. No socket is ever opened."""

import io
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import ee
import google.auth
import googleapiclient.http
import numpy as np
import pytest
import requests
from affine import Affine
from loopback import loopback_only

from fake_earthengine.datasets import add_sentinel1
from fake_earthengine.images import Grid, Refusal, inside
from fake_earthengine.interpreter import evaluate
from geosm.core import background

PROJECT = "simulated-project"
SECRETS = REFRESH_TOKEN, ACCESS_TOKEN = "1//simulated-refresh", "ya29.simulated-access"

_DOCUMENTS = Path(ee.__file__).parent / "tests"
_MOST_BYTES, _LONGEST_SIDE, _MOST_BANDS, _MOST_AT_ONCE = 48 << 20, 32768, 1024, 40
_MOST_IN_PAGE, _MOST_PAYLOAD = 5000, 10 << 20


class Sent(NamedTuple):
    project: str
    grid: Grid
    bands: int
    size: int


class Service(requests.adapters.BaseAdapter):
    """`trouble(method)` may raise before each call; `memory` is the values that one can hold."""

    def __init__(self, assets):
        self.assets = assets
        self.projects = {PROJECT: None, "second-project": None}  # or why it is refused
        self.trouble = lambda method: None
        self.memory = np.inf
        self.latency = 0.0
        self.calls, self.refusals, self.sent, self.listed, self.payloads = [], [], [], [], []
        self.active = self.most_active = 0
        self._counting = threading.Lock()

    def send(self, request, **options):
        response = requests.Response()
        response.request, response.url, response.status_code = request, request.url, 200
        with self._counting:
            self.active += 1
            self.most_active = max(self.most_active, active := self.active)
        try:
            if active > _MOST_AT_ONCE:
                raise Refusal("Too many concurrent requests.", 429)
            content = self._answer(request)
        except Refusal as refusal:
            self.refusals.append(refusal.status)
            response.status_code = refusal.status
            content = {"error": {"code": refusal.status, "message": str(refusal)}}
        finally:
            with self._counting:
                self.active -= 1
        as_bytes = content if isinstance(content, bytes) else json.dumps(content).encode()
        response.raw = io.BytesIO(as_bytes)
        return response

    def close(self):
        pass

    def _answer(self, request):
        method = re.split("[/:]", request.path_url.partition("?")[0])[-1]
        self.calls.append(method)
        self.trouble(method)
        if method == "token":
            return {"access_token": ACCESS_TOKEN, "expires_in": 3600}
        if method == "rest":
            return (_DOCUMENTS / "cloud_api_discovery_document.json").read_bytes()
        if request.headers.get("authorization") != f"Bearer {ACCESS_TOKEN}":
            raise Refusal("Request had invalid authentication credentials.", 401)
        project = re.search("/projects/([^/]+)/", request.path_url)[1]
        denied = f"Caller does not have required permission to use project {project}."
        if why := self.projects.get(project, denied):
            raise Refusal(why, 403)
        if method == "algorithms":
            return (_DOCUMENTS / "algorithms.json").read_bytes()
        self.payloads.append(len(request.body))
        if len(request.body) > _MOST_PAYLOAD:
            raise Refusal(f"Request payload size exceeds the limit: {_MOST_PAYLOAD} bytes.")
        body = json.loads(request.body)
        result = evaluate(body["expression"], self.assets)
        handlers = {"computeFeatures": self._page, "computePixels": self._pixels}
        return handlers[method](result, body, project)

    def _page(self, features, body, project):
        start = int(body.get("pageToken", 0))
        stop = start + body.get("pageSize", 1000)
        if len(page := features[start:stop]) > _MOST_IN_PAGE:
            raise Refusal("Collection query aborted after accumulating over 5000 elements.")
        self.listed += page
        # Google's JSON leaves out whatever is empty.
        reply = {"features": page, "nextPageToken": str(stop) * (stop < len(features))}
        return {"type": "FeatureCollection"} | {key: v for key, v in reply.items() if v}

    def _pixels(self, image, body, project):
        assert body["fileFormat"] == "NPY"
        asked = body["grid"]
        order = ("scaleX", "shearX", "translateX", "shearY", "scaleY", "translateY")
        shape = asked["dimensions"]["height"], asked["dimensions"]["width"]
        grid = Grid(asked["crsCode"], Affine(*map(asked["affineTransform"].get, order)), shape)
        fields = np.dtype([(band.name, band.dtype) for band in image.bands])
        size = shape[0] * shape[1] * (fields.itemsize + len(fields))
        for what, amount, most in (
            ("Pixel grid dimensions", max(shape), _LONGEST_SIDE),
            ("Number of bands", len(fields), _MOST_BANDS),
            ("Total request size", size, _MOST_BYTES),
        ):
            if amount > most:
                raise Refusal(f"{what} ({amount}) must be less than or equal to {most}.")
        if shape[0] * shape[1] * len(fields) > self.memory:
            raise Refusal("User memory limit exceeded.")
        time.sleep(self.latency)
        records, covered = np.zeros(shape, fields), inside(image.footprint, grid)
        for band in image.bands:
            values, mask = band.pixels(grid)
            records[band.name] = np.where(covered & (mask > 0), values, 0)  # no mask is sent
        self.sent.append(Sent(project, grid, len(fields), records.nbytes))
        np.save(file := io.BytesIO(), records)
        return file.getvalue()


def install(service, folder, patch):
    """Puts `service` behind the client, which finds its stored credentials in `folder`."""

    def no_default_credentials(*_, **__):
        raise google.auth.exceptions.DefaultCredentialsError

    loopback_only(patch)
    patch.setattr(requests.Session, "get_adapter", lambda *_, **__: service)
    patch.setattr(google.auth, "default", no_default_credentials)
    patch.setattr(ee.deprecation, "_FetchDataCatalogStac", dict)
    patch.setattr(ee.oauth, "get_appdefault_project", lambda: None)
    patch.setattr(ee.oauth, "get_credentials_path", lambda: str(Path(folder) / "credentials"))
    patch.setattr(googleapiclient.http, "random", SimpleNamespace(random=lambda: 1e-4))  # back-off
    return service


def sign_in(folder, project=PROJECT):
    """As `earthengine authenticate` and `earthengine set_project` do."""
    stored = {"refresh_token": REFRESH_TOKEN, "project": project}
    (Path(folder) / "credentials").write_text(json.dumps(stored))


def running(folder, patch):
    """For a fixture: an empty service, with credentials stored and no session yet."""
    sign_in(folder)
    # Downloads can outlive a failed read, and must end while the fake is still in place.
    with ThreadPoolExecutor(background.DOWNLOADS_AT_ONCE) as pool:
        patch.setattr(background, "_POOL", pool)
        yield install(Service({}), folder, patch)
    ee.Reset()


def install_in_worker(folder, times, dask_worker):
    dask_worker.earthengine = install(Service({}), folder, pytest.MonkeyPatch())
    add_sentinel1(dask_worker.earthengine.assets, times)


def sent_by_worker(dask_worker):
    return [request.project for request in dask_worker.earthengine.sent]
