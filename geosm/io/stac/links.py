"""Links: where they may lead, and keeping the credentials in them out of sight."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit
from urllib.request import url2pathname

from geosm.core.errors import InputError

_WEB = re.compile(r"https?://", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z][a-z\d+.-]+:", re.IGNORECASE)  # one letter is a Windows drive
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]+| Headers: .*", re.DOTALL)
_SHORTEST_SECRET = 8
_TALKATIVE = ("rasterio", "urllib3", "pystac", "pystac_client")


def is_web(href: str) -> bool:
    return bool(_WEB.match(href))


def is_remote(href: str) -> bool:
    return is_web(href) or href.startswith("s3://")


def is_signed(href: str) -> bool:
    return bool(re.search(r"[?&](sig|(x-amz-|x-goog-)?signature)=", href, re.IGNORECASE))


def resolved(href: str, base: str, local: bool) -> str:
    """A URL or an absolute path. Only a `local` document may lead to the user's own files."""
    if is_remote(href):
        return href
    scheme = _SCHEME.match(href)
    if not scheme and is_remote(base) and not (local and Path(href).is_absolute()):
        # urljoin treats schemes that it does not know as having no folders.
        kind, _, rest = base.partition(":")
        return kind + urljoin(f"http:{rest}", href).removeprefix("http")
    if local and (not scheme or scheme[0].lower() == "file:"):
        path = url2pathname(urlsplit(href).path) if scheme else href
        # GDAL takes /vsi... for archives and services.
        if not (path := os.path.abspath(Path(base).parent / path)).startswith("/vsi"):  # noqa: PTH100
            return path
    raise InputError(
        f"{public(base) or 'An item'} links to {redacted(href)}, which geosm does not open. Links "
        "must be http(s) or s3 URLs, or, in a catalog on this machine, plain paths."
    )


def with_credentials(url: str, source: str) -> str:
    """The login and query of the URL that the user gave serve its own server, and no other."""
    if not is_web(source):
        return url
    given, target = urlsplit(source), urlsplit(url)
    if (target.scheme, _host(target.netloc)) != (given.scheme, _host(given.netloc)):
        return url
    if is_signed(url):  # a signature covers the whole query
        return url
    own = {name for name, _ in parse_qsl(target.query)}
    lacking = [pair for pair in given.query.split("&") if pair.partition("=")[0] not in own]
    query = "&".join(filter(None, [target.query, *lacking]))
    return target._replace(netloc=given.netloc, query=query).geturl()


def public(href: str) -> str:
    """Without login and query."""
    if not is_remote(href):
        return href
    scheme, _, rest = re.split(r"[?#]", href)[0].partition("://")
    netloc, slash, path = rest.partition("/")
    return f"{scheme}://{_host(netloc)}{slash}{path}"


def _host(netloc: str) -> str:
    return netloc.rpartition("@")[2]


def redacted(text: object, url: str = "") -> str:
    """A message without logins, queries and headers, or what it repeats of the query of `url`."""
    text = _SECRETS.sub("", str(text))
    for _, value in parse_qsl(url.partition("?")[2]):
        if len(value) >= _SHORTEST_SECRET:
            text = unquote(text).replace(value, "...")
    return text


def redact_logs() -> None:
    """These libraries log whole URLs. A filter serves only its own logger, so each gets one."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in _TALKATIVE:
            logging.getLogger(name).addFilter(_redact)


def _redact(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if (clean := redacted(message)) != message:
        record.msg, record.args, record.exc_info = clean, None, None
    return True
