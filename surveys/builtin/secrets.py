"""Secrets that travel in URLs, where proxies and access logs keep them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote_plus

from trailsift.snapshot.privacy.redaction import MARKER, STANDARD
from trailsift.surveys import Batch, Finding, Label, Request, Session, survey
from trailsift.surveys.builtin.common import CITED, endpoint_of, grouped, labels_by

_PARAMETER = re.compile("(?<=[&;/])([^=&;/]+)=([^&;]*)")
# Paging cursors are named like secrets, and are meant to be in URLs. Of a signed URL, the signature is the secret.
_HARMLESS = re.compile("page|next|cursor|continuation|sync|^x-(amz|goog)-credential", re.IGNORECASE)


@dataclass(frozen=True)
class SecretInUrl:
    endpoint: str
    # The parameters' names, and `user:password` for credentials before the host.
    names: list[str]
    count: int


@survey(warning=True)
def secrets_in_urls(session: Session) -> Iterator[Finding[SecretInUrl]]:
    """Passwords, tokens and keys that were sent as part of a URL."""
    leaks = session.network.filter(url=_holds_a_secret, where=_secret_names)
    for endpoint, requests in grouped(leaks, endpoint_of).items():
        names = sorted({name for request in requests for name in _secret_names(request)})
        yield Finding(
            f"{endpoint} was sent {', '.join(names)} in its URL",
            evidence=requests[:CITED],
            data=SecretInUrl(endpoint, names, len(requests)),
        )


@lru_cache(maxsize=4096)
def _holds_a_secret(url: str) -> bool:
    return MARKER in STANDARD.url(url)


def _secret_names(request: Request) -> list[str]:
    """A store hides the values and keeps their places, so this goes by where the markers are."""
    # A fragment never leaves the device.
    url = request.detail["url"].partition("#")[0]
    if MARKER not in url:
        return []
    address, _, query = url.partition("?")
    hidden = [name for name, value in _PARAMETER.findall(f"{address}&{query}") if MARKER in value]
    names = [name for name in map(unquote_plus, hidden) if not _HARMLESS.search(name)]
    if re.search(rf"/[^/=@]*{re.escape(MARKER)}(?!@)", address):
        names.append("a token")
    return [*names, "user:password"] if f"://{MARKER}@" in address else names


@secrets_in_urls.label
def by_leaking_endpoint(batch: Batch[SecretInUrl]) -> Iterator[Label]:
    return labels_by(batch, "secret-in-url", lambda data: data.endpoint)
