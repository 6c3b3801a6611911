"""What rows of `network` have in common, whichever format they come from."""

import re
from collections.abc import Callable
from functools import lru_cache

from trailsift.snapshot import limits
from trailsift.snapshot.rows import Row

Body = str | Callable[[], str]
_URL = re.compile(r"(?:([a-zA-Z][a-zA-Z0-9+.-]*)://(?:[^/?#]*@)?([^/?#]*))?([^?#]*)(?:\?([^#]*))?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@lru_cache(maxsize=1024)
def url_parts(url: str, url_path: str) -> tuple[str, str, str | None]:
    scheme, authority, path, query = _URL.match(url).groups()  # type: ignore[union-attr]
    host = authority.lower().removesuffix(_DEFAULT_PORTS.get(scheme.lower(), "")) if scheme else ""
    own_path, _, own_query = url_path.partition("?")
    return host, own_path or path or ("/" if scheme else ""), own_query or query or None


def set_request_body(exchange: Row, body: Body | None) -> None:
    light = isinstance(body, str) and len(body) <= limits.REQUEST_BODY_CHARACTERS
    exchange["request_text"], exchange["request_body_ref"] = (body, None) if light else (None, body)
