"""Secrets in URLs, queries and forms."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from trailsift.snapshot.privacy.fields import find_in_field
from trailsift.snapshot.privacy.keys import KeyKind, Keys, letters_of
from trailsift.snapshot.privacy.looks import is_random, is_words
from trailsift.snapshot.privacy.spans import MARKER, PERCENT, Find, SecretSpan, decoded, within

_NAME = r"[\w.%\[\]$:+@-]{1,200}+"
_FORM = re.compile(rf"(?:{_NAME}=[^&\r\n]*+&)++{_NAME}(?:=[^&\s]*+)?&?\s*")
_PARAMETER = re.compile(r"(?<![^?&#;])([^=&#?;]++)=((?:[^&#;]|;(?![\w-]{1,40}=))*+)")
_FORM_FIELD = re.compile(r"(?<![^&])(?:amp;)?([^=&]++)=([^&\r\n]*+)")
_PATH_PARAMETER = re.compile(r"(?<=[/&])([^=/;&]++)=([^/;&]*+)|(?<=;)([^=/;&]++)=([^;&]*+)")
_SEGMENTS = re.compile(r"(?<=/)([^/]{1,40}+)/(?=([^/;.]{16,}+)(?:/|$))")
_ONE_USE_LINK = re.compile("(?i)reset|magic[_-]?link")
_SIGNATURES = ("sig", "signature", "hmac")
_SESSIONS = ("sid", "sessionid", "session", "sessid", "ticket", "auth")
_OAUTH = re.compile(
    r"(?i)(?<![^?&#])(?:state|session_state|grant_type|redirect_uri|client_id|iss|scope)="
    r"|^[^?#=]*(?:callback|oauth|oidc|/auth|redirect|/sso|log-?in|sign-?in|verify|reset)"
)

TRIGGER = (
    r"(?:^|[?&#;]|%3f|%26)(?:key|code|oobcode|sid|sess(?:ion)?_?(?:id)?|ticket)(?:=|%3d|%25)"
    r"|/(?:reset|magic)[^/]*/[^/]{16}|%(?:25)*(?:[46][1-9a-f]|[57][0-9a])"
)


class Parameter(NamedTuple):
    name: str
    # As it is written, and where.
    value: str
    start: int
    kind: KeyKind | None


def is_form(text: str) -> bool:
    return "&" in text and _FORM.fullmatch(text) is not None


def _kind(name: str, value: str, whole: str, keys: Keys) -> KeyKind | None:
    """In a URL some names are secret that are not elsewhere."""
    kind, letters = keys.kind(name), letters_of(name)
    if kind not in (None, KeyKind.DOUBTFUL) or keys.is_allowed(name):
        return kind
    is_hidden = value == MARKER
    if letters in _SIGNATURES or letters.endswith("signature") or letters == "oobcode":
        return KeyKind.TOKEN
    if name.lower() == "key":
        is_name = is_words(value) and (not value.isupper() or "_" in value)
        return None if len(value) < 4 or is_name or re.fullmatch(r"[0-9]{1,9}|.*/.*\.\w{2,4}", value) else KeyKind.TOKEN
    if name == "code":
        is_grant = len(value) >= 4 and len(whole) < 20_000 and not (is_words(value) and value.islower())
        return KeyKind.TOKEN if is_hidden or is_random(value, 20) or (is_grant and _OAUTH.search(whole)) else None
    return KeyKind.TOKEN if letters in _SESSIONS and (is_hidden or is_random(value, 12)) else kind


def parameters(url: str, keys: Keys, *, has_path: bool = True) -> Iterator[Parameter]:
    """Those of the path, the query and the fragment. Without `has_path` it is a query or a form."""
    query = min((at for at in (url.find("?"), url.find("#")) if at >= 0), default=len(url)) if has_path else 0
    pattern = _PARAMETER if has_path else _FORM_FIELD
    for found in (*_PATH_PARAMETER.finditer(url, 0, query), *pattern.finditer(url, query)):
        last = found.lastindex or 2
        name, value = decoded(found[last - 1], PERCENT), found[last]
        yield Parameter(name, value, found.start(last), _kind(name, decoded(value, PERCENT), url, keys))


def find_in_url(url: str, keys: Keys, find_in_text: Find, *, has_path: bool = True) -> Iterator[SecretSpan]:
    for _, value, start, kind in parameters(url, keys, has_path=has_path):
        if kind:
            for span in within(value, start, PERCENT, lambda text: find_in_field(text, kind, keys)):  # noqa: B023
                # A plus may have been meant as one.
                yield span._replace(values=(*span.values, *(each.replace(" ", "+") for each in span.values)))
        # A value may be a URL, or JSON, with secrets of its own.
        if kind in (None, KeyKind.DOUBTFUL):
            yield from within(value, start, PERCENT, find_in_text)
    for found in _SEGMENTS.finditer(url.partition("?")[0]) if has_path else ():
        is_named = keys.kind(found[1]) in (KeyKind.PASSWORD, KeyKind.TOKEN) or _ONE_USE_LINK.match(found[1])
        if is_named and is_random(found[2]):
            yield SecretSpan(*found.span(2), (found[2],))
