"""A STAC API, a token service and file storage on the loopback address, with simulated items.

It runs in a process of its own, since GDAL holds the GIL during some of its requests.

    /api/SITE/...    an API over the items in SITE/items.json
    /token/...       tokens in the Planetary Computer's manner
    /files/PATH      any file, by range
    /blob/PATH       the same, with a valid token only
    /bucket/PATH     the same, with an AWS signature only
"""

import json
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit
from urllib.request import urlopen

import shapely.geometry

SECRET = "s3cr3t"  # in every token
LARGEST_BODY = 20_000
COG = "image/tiff; application=geotiff; profile=cloud-optimized"


class _State:
    def __init__(self):
        self.log, self.tokens, self.faults = [], set(), []
        self.latency, self.page, self.lifetime, self.key = 0, 3, 2700, None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    state = _State()

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, state = urlsplit(self.path), self.state
        self.place, self.query = url.path, dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, _, rest = url.path[1:].partition("/")
        if kind == "control":
            return self.control(json.loads(self.body))
        time.sleep(state.latency)
        self.fault = next((fault for fault in state.faults if self.meets(fault)), {})
        if self.fault.get("status"):
            return self.send(self.fault["status"], f"refused {self.path}".encode())
        if state.key and self.query.get("api_key") != state.key:
            return self.send(401, f"wrong key {self.query.get('api_key')}".encode())
        if kind == "token":
            return self.token()
        if kind == "api":
            return self.api(*rest.strip("/").split("/"))
        signed = self.headers.get("Authorization", "").startswith("AWS4")
        if {"blob": self.query.get("sig") in state.tokens, "bucket": signed}.get(kind, True):
            return self.file(self.server.root / self.query.get("file", rest))
        return self.send(403, b"AuthenticationFailed")

    do_HEAD = do_POST = do_GET

    def control(self, changes):
        state = self.state
        if changes.pop("reset", False):
            state.__init__()
        if changes.pop("expire", False):
            state.tokens = set()
        log = state.log
        vars(state).update(changes)
        self.send(200, json.dumps(log).encode(), logged=False)

    def meets(self, fault):
        """A fault meets the requests that it matches: `times` of them, after the first `after`."""
        if not re.search(fault["match"], f"{self.command} {self.place} {self.headers['Range']}"):
            return False
        fault["seen"] = fault.get("seen", 0) + 1
        return 0 < fault["seen"] - fault.get("after", 0) <= fault.get("times", 1e9)

    def send(self, status, content, headers=None, logged=True, length=None):
        if logged:
            request = {"method": self.command, "path": self.place, "range": self.headers["Range"]}
            self.state.log.append(request | {"status": status, "body": self.body.decode()})
        self.send_response(status)
        for name, value in {"Content-Length": length or len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def token(self):
        signature = f"{SECRET}{secrets.token_hex(4)}/{SECRET}"  # base64 has slashes
        self.state.tokens.add(signature)
        expiry = f"{datetime.now(UTC) + timedelta(seconds=self.state.lifetime):%FT%TZ}"
        token = f"st=2020&se={expiry}&sp=rl&sv=2024-05-04&sr=c&skoid=1&sig={signature}"
        self.send(200, json.dumps({"msft:expiry": expiry, "token": token}).encode())

    def file(self, path):
        if not path.is_file():
            return self.send(404, b"BlobNotFound")
        size = path.stat().st_size
        if self.command == "HEAD":
            return self.send(200, b"", {"Accept-Ranges": "bytes"}, length=size)
        if not self.headers["Range"]:
            return self.send(200, path.read_bytes())
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if first >= size:
            return self.send(416, b"")
        with path.open("rb") as file:
            file.seek(first)
            content = file.read(last + 1 - first)
        span = {"Content-Range": f"bytes {first}-{first + len(content) - 1}/{size}"}
        self.close_connection = bool(self.fault)  # a fault without a status breaks off
        sent = content[: len(content) // 2] if self.fault else content
        return self.send(206, sent, span, length=len(content))

    def api(self, site, endpoint="", name=""):
        root = f"http://{self.headers['Host']}/api/{site}"
        items = json.loads((self.server.root / site / "items.json").read_text())
        links = [{"rel": "root", "href": root}]
        answer = {"stac_version": "1.0.0", "id": name or site, "description": site, "links": links}
        if endpoint == "search":
            if len(self.body) > LARGEST_BODY:
                return self.send(413, b"too large")
            answer = self.search(items, root)
        elif name:
            answer["type"] = "Collection"
            links.append({"rel": "items", "href": f"{root}/collections/{name}/items"})
        elif endpoint == "collections":
            names = sorted({item["collection"] for item in items})
            answer = {"collections": [{"id": name} for name in names], "links": []}
        else:
            classes = ("core", "item-search", "item-search#query")
            answer["conformsTo"] = [f"https://api.stacspec.org/v1.0.0/{name}" for name in classes]
            answer["type"] = "Catalog"
            links.append({"rel": "data", "href": f"{root}/collections"})
            links += [
                {
                    "rel": "search",
                    "href": f"{root}/search",
                    "method": m,
                    "type": "application/geo+json",
                }
                for m in ("GET", "POST")
            ]
        return self.send(200, json.dumps(answer).encode())

    def search(self, items, root):
        asked = json.loads(self.body)
        start, end = asked.get("datetime", "../..").split("/")
        area = shapely.geometry.shape(asked["intersects"]) if "intersects" in asked else None
        clouds = asked.get("query", {}).get("eo:cloud_cover", {}).get("lte", 100)
        found = [
            item | {"links": [{"rel": "root", "href": root}]}
            for item in items
            if item["collection"] in asked["collections"]
            and start <= item["properties"]["datetime"] <= end.replace("..", "9")
            and item["properties"].get("eo:cloud_cover", 0) <= clouds
            and (area is None or area.intersects(shapely.geometry.shape(item["geometry"])))
        ]
        first = asked.get("token", 0)
        stop = first + min(self.state.page, asked.get("limit", 10))
        more = {"rel": "next", "href": f"{root}/search", "method": "POST", "merge": True}
        return {
            "type": "FeatureCollection",
            "features": found[first:stop],
            "numberMatched": len(found),
            "links": [more | {"body": {"token": stop}}] * (stop < len(found)),
        }


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class Server:
    """The test's handle on the process."""

    def __init__(self, root, port):
        self.root, self.host = root, f"127.0.0.1:{port}"
        self.url = f"http://{self.host}"

    def set(self, **changes):
        """Changes the server's state, and returns the requests so far."""
        with urlopen(f"{self.url}/control", json.dumps(changes).encode()) as answer:
            return json.load(answer)

    def requests(self):
        """Those since the last call."""
        return self.set(log=[])

    def publish(self, folder, items, store="files"):
        """An API over items whose links are relative to `folder`; returns its URL."""
        items = json.loads(json.dumps(items))
        for asset in (asset for item in items for asset in item["assets"].values()):
            if ":" not in asset["href"]:
                asset["href"] = f"{self.url}/{store}/{folder.name}/{asset['href']}"
        (folder / "items.json").write_text(json.dumps(items))
        return f"{self.url}/api/{folder.name}"


@contextmanager
def serving(root):
    with subprocess.Popen([sys.executable, __file__, root], stdout=subprocess.PIPE) as process:
        try:
            yield Server(Path(root), int(process.stdout.readline()))
        finally:
            process.terminate()


def asset_for(path, **fields):
    """An asset with its file's true grid, linked by its name."""
    import rasterio

    with rasterio.open(path) as file:
        grid = {"proj:shape": list(file.shape), "proj:transform": list(file.transform)[:6]}
        grid["proj:epsg"] = file.crs.to_epsg()
    return {"href": path.name, "type": COG, "roles": ["data"], **grid, **fields}


def item_for(name, collection, moment, assets, **properties):
    from rasterio.transform import Affine, array_bounds
    from rasterio.warp import transform_bounds

    first = next(iter(assets.values()))
    bounds = array_bounds(*first["proj:shape"], Affine(*first["proj:transform"]))
    bounds = transform_bounds(first["proj:epsg"], 4326, *bounds)
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "stac_extensions": [
            f"https://stac-extensions.github.io/{extension}/v1.1.0/schema.json"
            for extension in ("projection", "raster", "eo")
        ],
        "id": name,
        "collection": collection,
        "bbox": list(bounds),
        "geometry": shapely.geometry.mapping(shapely.box(*bounds)),
        "properties": {"datetime": f"{moment:%FT%TZ}", **properties},
        "assets": assets,
        "links": [],
    }


def write_catalog(folder, items):
    """A static catalog of relative links, with a child for each collection."""
    common = {"stac_version": "1.0.0", "description": "simulated"}
    names = sorted({item["collection"] for item in items})
    for item in items:
        (folder / f"{item['id']}.json").write_text(json.dumps(item))
    (folder / "collections").mkdir(exist_ok=True)
    for name in names:
        links = [
            {"rel": "item", "href": f"../{i['id']}.json"} for i in items if i["collection"] == name
        ]
        links.append({"rel": "root", "href": "../catalog.json"})
        collection = common | {
            "type": "Collection",
            "id": name,
            "links": links,
            "license": "CC0-1.0",
        }
        collection["extent"] = {
            "spatial": {"bbox": [[-180, -90, 180, 90]]},
            "temporal": {"interval": [[None, None]]},
        }
        (folder / "collections" / f"{name}.json").write_text(json.dumps(collection))
    links = [{"rel": "child", "href": f"./collections/{name}.json"} for name in names]
    path = folder / "catalog.json"
    path.write_text(json.dumps(common | {"type": "Catalog", "id": "all", "links": links}))
    return path


if __name__ == "__main__":
    with _Listener(("127.0.0.1", 0), _Handler) as listener:
        listener.root = Path(sys.argv[1])
        print(listener.server_port, flush=True)
        listener.serve_forever()
