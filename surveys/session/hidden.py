"""Whether a search missed a record only because part of it was redacted.

Anything might be behind a marker, so that alone raises no doubt. It takes a search that runs into the marker from the
text beside it, or that is for something shaped like a secret.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import Any

from trailsift.snapshot.errors import DroppedDataError
from trailsift.snapshot.privacy.spans import MARKER
from trailsift.snapshot.text import place_of
from trailsift.surveys.query.matching import OneOf, contains_test, string_form, text_test
from trailsift.surveys.query.queries import COLLECTIONS, Query, SessionSource, query_for

_HAS_MARKER = re.compile(re.escape(MARKER))
_NEVER_REDACTED = ("method", "stream", "type", "status", "device_name")
_TOKEN = "Zq7x" * 10
_PREFIXES = ("eyJ", "Bearer ", "Basic ", "sk_live_", "sk-", "ghp_", "xoxb-", "AKIA", "AIza")
# What a marker may stand for.
_STAND_INS = (
    *(prefix + _TOKEN for prefix in _PREFIXES),
    f"eyJ{_TOKEN}.eyJ{_TOKEN}.{_TOKEN}",
    *("AKIA" + "Q7" * 8, "9f" * 20, _TOKEN, "secretword", "user:secret", "482913", "4821", "4242" * 4, "4242 " * 4),
)
_SECRET_LIKE = re.compile(r"(?=\S*[0-9])(?=\S*[A-Za-z])[^\s/=:]{7,}|[0-9][0-9 -]{11,}")
_SYNTAX = re.compile(r"\\[a-zA-Z]|\[[^\]]*\]|\{[0-9,]*\}|\(\?[a-zA-Z:=!<]*|[.*+?^$|()]")
_SHORTEST_OVERLAP = 4


def why_hidden(source: SessionSource, queries: Iterable[Query]) -> list[str]:
    """For each query that might have matched more in the session's own files, where."""
    reasons = []
    for query in queries if source.redacted else ():
        with suppress(DroppedDataError):
            if record := _hidden_match(source, query):
                reasons.append(f"{query} may match what was redacted in {place_of(record.file, record.line)}")
    return reasons


def _hidden_match(source: SessionSource, query: Query) -> Any:
    fields, wider = COLLECTIONS[query.collection].fields, {}
    searches: list[tuple[str, str, Any]] = []
    for name, expected in query.fields:
        rule = fields[name].rule
        if callable(expected):
            continue
        if rule in ("text", "contains") and name not in _NEVER_REDACTED:
            wider[name] = OneOf((expected, _HAS_MARKER))
            searches.append((name, rule, expected))
        elif rule in ("subset", "value", "headers") and _has_search(expected, rule):
            searches.append((name, rule, expected))
        else:
            wider[name] = expected
    for record in query_for(query.collection, wider).run(source) if searches else ():
        cells = ((fields[name].read or attrgetter(name))(record) for name, _, _ in searches)
        verdicts = [_verdict(expected, cell, rule) for (_, rule, expected), cell in zip(searches, cells, strict=True)]
        if _all(verdicts) is None:
            return record
    return None


def _has_search(expected: Any, rule: str) -> bool:
    """A literal that meets a whole marker raises an error of its own, but a cookie list is redacted only in part."""
    if isinstance(expected, Mapping):
        return any(
            (rule == "headers" and "cookie" in key.lower()) or _has_search(each, rule) for key, each in expected.items()
        )
    options = expected.options if isinstance(expected, OneOf) else ()
    return isinstance(expected, re.Pattern) or any(_has_search(each, rule) for each in options)


def _all(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def _verdict(expected: Any, cell: Any, rule: str) -> bool | None:
    """Whether the cell matches, or None if it does not but might have."""
    if isinstance(expected, OneOf):
        verdicts = [_verdict(option, cell, rule) for option in expected.options]
        return True if True in verdicts else None if None in verdicts else False
    is_member = rule not in ("text", "contains")
    if isinstance(expected, Mapping):
        if not isinstance(cell, dict):
            return None if cell == MARKER else False
        fold = str.lower if rule == "headers" else str
        members = {fold(key): value for key, value in cell.items()}
        return _all([_verdict(each, members.get(fold(key)), rule) for key, each in expected.items()])
    if not isinstance(expected, str | re.Pattern):
        return True
    if cell is None:
        return False
    text = string_form(cell)
    if (contains_test if rule == "contains" else text_test)(expected)(text):
        return True
    if MARKER not in text:
        return False
    return None if (is_member and text == MARKER) or _might_match(expected, text, rule == "contains") else False


@lru_cache(maxsize=256)
def _might_match(expected: str | re.Pattern[str], text: str, is_substring: bool) -> bool:
    if isinstance(expected, re.Pattern):
        literals = [each.replace("\\", "") for each in _SYNTAX.split(expected.pattern.replace(r"\.", "\0"))]
        fills = [*_STAND_INS, *filter(_SECRET_LIKE.fullmatch, literals)]
        if any(expected.search(text.replace(MARKER, fill)) for fill in fills):
            return True
        return any(_runs_into_a_marker(each.replace("\0", ".").lower(), text.lower()) for each in literals)
    if not is_substring:
        shown = text.split(MARKER)
        fits = expected.startswith(shown[0]) and expected.endswith(shown[-1]) and all(map(expected.__contains__, shown))
        return fits and (text != MARKER or _is_secret_like(expected))
    return _is_secret_like(expected) or _runs_into_a_marker(expected.lower(), text.lower())


def _is_secret_like(needle: str) -> bool:
    return bool(_SECRET_LIKE.fullmatch(needle)) or needle.startswith((*_PREFIXES, "Bearer"))


def _runs_into_a_marker(needle: str, text: str) -> bool:
    """Its start is what stands before a marker, or its end what stands after one, and the rest is one word."""
    pieces = text.split(MARKER)
    for before, after in pairwise(pieces):
        for cut in range(1, len(needle)):
            start, rest = needle[:cut], needle[cut:]
            if cut >= _SHORTEST_OVERLAP and before.endswith(start):
                hidden, space, beyond = rest.removeprefix("bearer ").partition(" ")
                if hidden and (not space or f" {beyond}" in after):
                    return True
            if len(rest) >= _SHORTEST_OVERLAP and after.startswith(rest) and _SECRET_LIKE.fullmatch(start):
                return True
    return False
