"""Hides what was typed into password fields. No key names it as a secret, so the redaction rules cannot find it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.privacy.redaction import MARKER
from trailsift.snapshot.trees import TYPED_FIELDS, is_password

# Text shorter than this, such as the first digit of a PIN, is hidden only in its own field.
_SHORTEST_ELSEWHERE = 4
_FLAG = re.compile(rb'assword"\s*:\s*true')
# What a field shows in place of a secret: a mask, or its prompt, which iOS reports as the value of an empty field.
_NO_SECRET = re.compile(r"[•●·∙*\s]*|Password|Passcode|PIN|(?:[A-Za-z]+ )+(?i:password|passcode|pin)")
_TREE_KEYS = ("nodeId", "driverDetail", "children")


def may_hold_a_password_field(data: bytes) -> bool:
    return b"SecureTextField" in data or (b'assword"' in data and _FLAG.search(data) is not None)


class Passwords:
    """The passwords in one session's trees. They are looked for when the first text is to be hidden."""

    def __init__(self, files: SessionFiles) -> None:
        self._files = files

    @cached_property
    def _typed(self) -> frozenset[str]:
        typed: set[str] = set()
        for name in filter(LOG_FILE.fullmatch, self._files.sizes):
            # A log that cannot be read is listed in `problems` already, and none of it is kept.
            with suppress(UnreadableError):
                if may_hold_a_password_field(data := self._files.read(name)):
                    for node in _objects(_parsed(data.decode("utf-8-sig", "replace"))):
                        typed.update(node[field] for field in _secret_fields(node))
        return frozenset(typed)

    @cached_property
    def _long(self) -> list[str]:
        """Longest first, so that a password is not hidden piecemeal by its own half-typed beginning."""
        return sorted((each for each in self._typed if len(each) >= _SHORTEST_ELSEWHERE), key=lambda t: (-len(t), t))

    @cached_property
    def _spellings(self) -> list[str]:
        """Each password as it is, in JSON, and in JSON inside JSON."""
        once = [dumps(each)[1:-1] for each in self._long for dumps in (jsonio.dumps, json.dumps)]
        return list(dict.fromkeys([*(jsonio.dumps(each)[1:-1] for each in once), *once, *self._long]))

    @cached_property
    def _in_prose(self) -> re.Pattern[str]:
        words = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?:(?<![^\W_])|(?<=\\[nrt]))(?:{words})(?![^\W_])")

    def hide(self, text: str) -> str:
        """Any text. JSON stays JSON, and so does each line of it. Text without a password stays as it was written."""
        if not self._typed or not self._may_show_one(text):
            return text
        if (document := _parsed(text)) is not None:
            hidden = self._hidden(document)
            return text if hidden == document else jsonio.dumps(hidden)
        if "\n" in text:
            return "\n".join(map(self.hide, text.split("\n")))
        return self._in_prose.sub(MARKER, text)

    def _may_show_one(self, text: str) -> bool:
        return (
            any(each in text for each in self._spellings)
            or "\\u" in text
            or "\\/" in text
            or may_hold_a_password_field(text.encode())
        )

    def _hidden(self, document: Any) -> Any:
        """A copy of the document. In a tree only whole values go, so that ids and labels still match waypoints."""
        copy = [document]
        pending: list[tuple[Any, Any, bool]] = [(copy, 0, False)]
        while pending:
            parent, key, in_tree = pending.pop()
            value = parent[key]
            if isinstance(value, str):
                whole = MARKER if value in self._long else value
                parent[key] = whole if in_tree else self._in_prose.sub(MARKER, value)
            elif isinstance(value, list):
                parent[key] = items = list(value)
                pending += [(items, at, in_tree) for at in range(len(items))]
            elif isinstance(value, dict):
                parent[key] = members = value | dict.fromkeys(_secret_fields(value), MARKER)
                in_tree = in_tree or any(name in members for name in _TREE_KEYS)
                pending += [(members, name, in_tree) for name in members]
        return copy[0]


def _parsed(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[", '"')):
        return None
    # The fast parser first, as a tree may nest deeper than the limit for other JSON.
    try:
        return jsonio.loads(text)
    except jsonio.REFUSED:
        return jsonio.parse_or_none(text)


def is_readable(log: str) -> bool:
    """Whether the password fields of a log can be found, if it has any."""
    return not may_hold_a_password_field(log.encode()) or _parsed(log) is not None


def _objects(document: Any) -> Iterator[dict[str, Any]]:
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _secret_fields(node: dict[str, Any]) -> list[str]:
    if not is_password(node) or node.get("isShowingHintText") is True:
        return []
    return [
        field
        for field in TYPED_FIELDS
        if isinstance(value := node.get(field), str)
        and value != node.get("hintText")
        and not _NO_SECRET.fullmatch(value)
    ]
