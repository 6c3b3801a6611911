"""What was typed into password fields, which only a session's view trees tell."""

import re
from collections.abc import Iterator

from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.jsonio import Json, JsonObject

_FLAG = re.compile(rb'assword"\s*:\s*true')


def may_hold_a_password_field(data: bytes) -> bool:
    # Python's backward search is twice as fast over indented JSON as its forward one.
    return data.rfind(b"SecureTextField") >= 0 or (data.rfind(b'assword"') >= 0 and _FLAG.search(data) is not None)


def passwords_in(data: bytes) -> list[str]:
    """In the JSON of a tree, or of a whole log."""
    if not may_hold_a_password_field(data):
        return []
    from trailsift.snapshot.privacy.fields import typed_secrets

    nodes = _objects(_parsed(data.decode("utf-8-sig", "replace")))
    return [node[field] for node in nodes for field in typed_secrets(node)]


def hides_its_passwords(name: str, text: str) -> bool:
    """Whether a file is a log with a password field that cannot be found, because it is not JSON."""
    return bool(LOG_FILE.fullmatch(name)) and may_hold_a_password_field(text.encode()) and _parsed(text) is None


def _parsed(text: str) -> Json:
    # The fast parser first, as a tree may nest deeper than the limit for other JSON.
    try:
        return jsonio.loads(text)
    except jsonio.REFUSED:
        return jsonio.parse_or_none(text)


def _objects(document: Json) -> Iterator[JsonObject]:
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value
