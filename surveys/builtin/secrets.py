"""Secrets that travel in URLs, where proxies and access logs keep them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote_plus

from trailsift.snapshot.privacy.redaction import MARKER, STANDARD
from trailsift.surveys import Batch, Finding, Label, Request, Session, survey
from trailsift.surveys.builtin.common import CITED, endpoint_of, grouped, labels_by

# A store hides the values and keeps the names, so this survey goes by names alone.
_MAY_HOLD_A_SECRET = re.compile(
    "token|secret|pass|key|jwt|credential|otp|pin|ssn|cvv|authorization|cookie|@", re.IGNORECASE
)
_HIDDEN_PARAMETER = re.compile(rf"(?<=[?&;])([^=&?;]+)={re.escape(MARKER)}")
# Paging cursors and the parts of a signed URL are named like secrets, and are meant to be in URLs.
_HARMLESS = re.compile("page|next|cursor|continuation|sync|^x-(amz|goog)-", re.IGNORECASE)


@dataclass(frozen=True)
class SecretInUrl:
    endpoint: str
    # The parameters' names, and `user:password` for credentials before the host.
    names: list[str]
    count: int


@survey(warning=True)
def secrets_in_urls(session: Session) -> Iterator[Finding[SecretInUrl]]:
    """Passwords, tokens and keys that were sent as part of a URL."""
    leaks = session.network.filter(url=_MAY_HOLD_A_SECRET, where=_secret_names)
    for endpoint, requests in grouped(leaks, endpoint_of).items():
        names = sorted({name for request in requests for name in _secret_names(request)})
        yield Finding(
            f"{endpoint} was sent {', '.join(names)} in its URL",
            evidence=requests[:CITED],
            data=SecretInUrl(endpoint, names, len(requests)),
        )


def _secret_names(request: Request) -> list[str]:
    # A fragment never leaves the device.
    url = request.detail["url"].partition("#")[0]
    hidden = map(unquote_plus, _HIDDEN_PARAMETER.findall(url))
    names = [name for name in hidden if STANDARD.is_secret(name) and not _HARMLESS.search(name)]
    return [*names, "user:password"] if f"://{MARKER}@" in url else names


@secrets_in_urls.label
def by_leaking_endpoint(batch: Batch[SecretInUrl]) -> Iterator[Label]:
    return labels_by(batch, "secret-in-url", lambda data: data.endpoint)
