"""Where an asset lies, how it is signed, and what it is known by whatever its signature."""

from __future__ import annotations

import hashlib
import re
import threading
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType
from urllib.parse import parse_qsl, urlparse

from geosm.core.errors import ServiceError
from geosm.core.extras import import_extra
from geosm.io.stac.links import is_signed, public, redact_logs, redacted

# The parameters of Azure, Amazon, CloudFront and Google signatures.
_SIGNATURE = re.compile(
    r"sig|s[tepvrsi]|s[ki]\w*|spr|srt|ses|sdd|s[au]oid|scid|x-(amz|goog)-.*"
    r"|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid"
)
_CREDENTIAL = re.compile(r".*(token|key|secret|password|auth).*")
_TOKEN_RETRIES = 5  # the client's own ten take seven minutes to fail
_SIGNING = threading.Lock()  # or every thread would ask for a token of its own


@dataclass(frozen=True)
class Address:
    """`digest` stands for the file's content, and holds no secret."""

    href: str = field(repr=False)
    digest: str
    sign: bool = False

    @classmethod
    def of(cls, href: str, asset: str, version: str, sign: bool) -> Address:
        """`asset` tells files apart where only a token in their query does."""
        pairs = parse_qsl(href.partition("?")[2], keep_blank_values=True)
        if is_signed(href):
            pairs = [pair for pair in pairs if not _SIGNATURE.fullmatch(pair[0].lower())]
            href = public(href) if sign and not pairs else href
        lasting = [pair for pair in pairs if not _CREDENTIAL.fullmatch(pair[0].lower())]
        facts = public(href), lasting, asset if pairs else "", version
        return cls(href, hashlib.sha256(repr(facts).encode()).hexdigest()[:32], sign)

    @property
    def name(self) -> str:
        return public(self.href)

    def url(self) -> str:
        """Signed now, as a token lasts less than an hour."""
        parts = urlparse(self.href)
        if not self.sign or parts.query or not parts.netloc.endswith(_signer().BLOB_STORAGE_DOMAIN):
            return self.href
        with _SIGNING:
            try:
                token = _signer().get_token(*_signer().parse_blob_url(parts), _TOKEN_RETRIES)
                return token.sign(self.href).href
            except (OSError, ValueError) as error:  # a ValueError would quote the token
                problem = (
                    redacted(error) if isinstance(error, OSError) else "its answer is no token"
                )
        raise ServiceError(
            f"The Planetary Computer gives no token for {self.name} ({problem}). Try again later; "
            "if the collection needs a key, set PC_SDK_SUBSCRIPTION_KEY."
        )

    def refused(self, url: str) -> None:
        """Drops the token in `url`, unless another thread has replaced it already."""
        if self.sign:
            with _SIGNING:
                tokens = _signer().TOKEN_CACHE
                for container in [key for key in tokens if url.endswith(tokens[key].token)]:
                    del tokens[container]


@cache
def _signer() -> ModuleType:
    signer = import_extra("planetary_computer.sas", "stac", "Reading the Planetary Computer")
    redact_logs()
    return signer
