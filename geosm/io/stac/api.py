"""Asking a server through pystac-client: single documents, and paged searches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from geosm.core.errors import InputError, OptionError, ServiceError
from geosm.core.extras import import_extra
from geosm.io.remote.outlines import search_outline
from geosm.io.remote.query import Query
from geosm.io.stac.items import Json
from geosm.io.stac.links import is_web, public, redact_logs, redacted, resolved, with_credentials

MOST_ITEMS = 20_000
_PAGE_SIZE = 100
_TIMEOUTS = (15, 120)  # seconds to connect, and between bytes
_RETRIES, _BACKOFF_SECONDS = 6, 0.5
_COLLECTION_PAGES = 50


class Server:
    def __init__(self, url: str) -> None:
        self._client = import_extra("pystac_client", "stac", "Reading a STAC server")
        from pystac_client.stac_api_io import StacApiIO
        from urllib3 import Retry

        redact_logs()
        self.url = url
        retry = Retry(
            _RETRIES,
            connect=2,
            backoff_factor=_BACKOFF_SECONDS,
            status_forcelist=(429, 500, 502, 503, 504),
            allowed_methods=None,  # a search is a POST, and safe to repeat
            raise_on_status=False,
        )
        self._io = StacApiIO(request_modifier=self._log_in, timeout=_TIMEOUTS, max_retries=retry)

    def _log_in(self, request: Any) -> None:
        request.url = with_credentials(request.url, self.url)

    def document(self, url: str) -> Any:
        if not is_web(url):
            raise InputError(f"{public(url)} is no http(s) URL. Give the catalog's web address.")
        return _answer(url, partial(self._io.read_json, url), self.url)

    def search(self, root: Json, base: str, collection: str | None, query: Query) -> Iterator[Json]:
        """The items that the API's landing page `root` finds; some may miss the query."""
        links = [link for link in root["links"] if link["rel"] == "search"]
        link = next((link for link in links if link.get("method") == "POST"), links[0])
        filters = any("#query" in name for name in root.get("conformsTo", []))
        clouds = filters and query.max_cloud is not None
        wanted = collection or self._collection(root, base, None)
        search = self._client.ItemSearch(
            resolved(link["href"], base, False),
            method=link.get("method", "GET"),
            stac_io=self._io,
            limit=_PAGE_SIZE,
            collections=[wanted],
            intersects=None if query.outline is None else search_outline(query.outline),
            datetime=(query.start, query.end) if query.start or query.end else None,
            query={"eo:cloud_cover": {"lte": query.max_cloud}} if clouds else None,
        )
        found = False
        for item in searched(search, self.url):
            found = True
            yield item
        if not found and (known := self._collection(root, base, wanted)) != wanted:
            yield from self.search(root, base, known, query)

    def _collection(self, root: Json, base: str, wanted: str | None) -> str:
        """The server's own spelling of `wanted`, or its only collection."""
        listing = next((link["href"] for link in root["links"] if link["rel"] == "data"), None)
        pages = self._io.get_pages(resolved(listing, base, False)) if listing else iter(())
        names = _answer(
            base,
            lambda: [c["id"] for p in islice(pages, _COLLECTION_PAGES) for c in p["collections"]],
            self.url,
        )
        if wanted and (wanted in names or not names):
            return wanted
        matches = [name for name in names if not wanted or name.lower() == wanted.lower()]
        if len(matches) != 1:
            raise choose_collection(public(base), names, wanted)
        return matches[0]


def searched(search: Any, source: str = "") -> Iterator[Json]:
    """The items of an `ItemSearch`, page by page."""
    redact_logs()
    pages = search.pages_as_dicts()
    while page := _answer(search.url, partial(next, pages, None), source):
        check_count(page.get("numberMatched") or page.get("context", {}).get("matched") or 0)
        yield from page["features"]


def check_count(count: int) -> None:
    if count > MOST_ITEMS:
        raise OptionError(
            f"The search finds over {MOST_ITEMS:,} items, which is the limit. Give a smaller aoi "
            "(--aoi) or a shorter time (--time)."
        )


def choose_collection(source: str, names: list[str], wanted: str | None) -> OptionError:
    problem = f"has no collection {wanted!r}" if wanted else "needs a collection"
    listed = ", ".join(sorted(names)) or "none that it lists"
    return OptionError(f"{source} {problem}. Choose with collection (--collection) from: {listed}.")


def _answer(url: str, ask: Callable[[], Any], source: str) -> Any:
    """Raises outside the handler, as the client's own errors quote whole URLs."""
    from pystac_client.exceptions import APIError

    status = None
    try:
        return ask()
    except APIError as error:
        status = getattr(error, "status_code", None)
        problem = " ".join(redacted(error, source or url).split())[:300]
    except (ValueError, KeyError, TypeError, AttributeError):
        problem = "its answer is no STAC JSON"
    advice = "Check the address and the connection, or try again later."
    if status in (401, 403):
        advice = "Check your credentials; to send headers, pass a pystac-client search as source."
    code = f"HTTP {status}: " if status else ""
    raise ServiceError(f"{public(url)} cannot be read ({code}{problem}). {advice}")
