"""Compiles a query into atoms: SQL tests that pass at least every record that the matcher would accept or refuse."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from trailsift.engine.scan.literals import required_literals
from trailsift.engine.scan.pieces import FOLDED
from trailsift.engine.scan.selectors import among, compared, holding, joined, on_column
from trailsift.snapshot import stamps
from trailsift.snapshot.jsonio import LARGEST, dumps, whole_characters
from trailsift.snapshot.log_lines import SPELLINGS
from trailsift.snapshot.privacy.redaction import QUOTED_MARKER
from trailsift.snapshot.schema import HEAVY_LOG_KEYS
from trailsift.snapshot.sqltext import literal
from trailsift.surveys.query.matching import NumberComparison, OneOf, has_function, is_number
from trailsift.surveys.query.queries import COLLECTIONS, Query

_ASCII_RUNS = re.compile("[\x01-\x7f]+")
_NOT_BRACES = re.compile("[^{}]+")
# More than these cost more to look for than they save.
_LITERALS_USED = 2
_ALTERNATIVES_USED = 200
_ATOMS_USED = 16


class Atom(NamedTuple):
    columns: tuple[str, ...]
    # What a match needs. None if SQL cannot tell.
    test: str | None
    # Holds for rows that the matcher must see whatever follows, because their value is elsewhere or may be refused.
    unknown: str | None = None
    # Text that the first column holds on every row that passes `test`, or None.
    needle: str | None = None


class _Text(NamedTuple):
    """Where a field's text is stored."""

    columns: tuple[str, ...]
    # Rows with one of these set keep some of the text elsewhere.
    refs: tuple[str, ...] = ()


_PAYLOAD = _Text(("envelope", "properties"), ("data_ref",))
_STORED_ELSEWHERE = {
    ("network", "request_body"): _Text(("request_text",), ("request_body_ref",)),
    ("network", "response_body"): _Text((), ("response_body_ref",)),
    ("analytics", "contains"): _PAYLOAD,
    ("events", "contains"): _PAYLOAD,
    ("events", "data"): _PAYLOAD,
    ("trailblaze_logs", "contains"): _Text(("fields",), tuple(f"{name}_ref" for name, _ in HEAVY_LOG_KEYS.values())),
    ("device_log", "text"): _Text(("rest",)),
    ("device_log", "message"): _Text(("rest",)),
    ("objectives", "recorded_tool"): _Text(("recorded_tools",)),
}


class _Function(Exception):
    """An author's function must see every record that reaches it, so nothing after it may narrow."""


def atoms_of(query: Query) -> list[Atom]:
    """In the order that the matcher tests the fields."""
    atoms: list[Atom] = []
    try:
        for name, expected in query.fields:
            for atom in _field_atoms(query.collection, name, expected):
                atoms.append(atom)
    except _Function:
        pass
    return atoms[:_ATOMS_USED]


def condition_of(atoms: list[Atom], skipped: frozenset[str | None] = frozenset()) -> str | None:
    """The SQL for the atoms, leaving out the tests in `skipped`. None if it would pass every row."""
    condition = None
    for atom in reversed(atoms):
        if atom.test and atom.test not in skipped:
            both = joined(f"{atom.test} AND {condition}", [atom.test, condition], every=True) if condition else None
            condition = both or atom.test
        if atom.unknown and condition:
            condition = _any([atom.unknown, condition])
    return condition


def _field_atoms(collection: str, name: str, expected: Any) -> Iterator[Atom]:
    rule = COLLECTIONS[collection].fields[name].rule
    text = _STORED_ELSEWHERE.get((collection, name)) or _Text((name,))
    elsewhere = list(map(is_set, text.refs))
    columns = text.columns + text.refs
    if rule in ("subset", "value", "headers"):
        unknown = _any([*elsewhere, _holds(text, QUOTED_MARKER)])
        yield Atom(columns, None, unknown)
        for test, needle in _header_tests(text, expected) if rule == "headers" else _json_tests(text, expected, ()):
            yield Atom(columns, test, needle=needle if len(columns) == 1 else None)
    elif rule == "sql" or has_function(expected):
        raise _Function
    elif collection == "device_log" and name in ("level", "tag", "pid"):
        stated = () if name == "pid" else (f"logged_{name}",)
        yield Atom(("rest", *stated), _line_head_test(name, expected), is_set(stated[0]) if stated else None)
    elif rule in ("number", "status"):
        yield Atom(("status", "aborted") if rule == "status" else columns, _number_test(name, expected))
    elif rule == "flag":
        yield Atom(columns, _compared(name, "=", expected))
    elif rule == "any_text":
        yield Atom(columns, f"list_contains({columns[0]}, {literal(expected)})" if _is_plain(expected) else None)
    else:
        exact = expected if rule == "text" and _is_plain(expected) else None
        yield Atom(columns, _text_test(text, expected, rule == "text"), _any(elsewhere) if elsewhere else None, exact)


def _line_head_test(name: str, expected: Any) -> str | None:
    """These fields are not stored, but each is spelt out in the line."""
    if isinstance(expected, OneOf):
        return _any([_line_head_test(name, option) for option in expected.options])
    if name == "tag":
        return _text_test(_Text(("rest",)), expected, whole=False)
    if name == "pid":
        return f"contains(rest, '{expected}')" if type(expected) is int else None
    spellings = next((each for level, each in SPELLINGS.items() if level == expected), None)
    return f"regexp_matches(rest, '(?i)(^|[ <[])({'|'.join(spellings)})([] />]|$)')" if spellings else None


def _is_plain(expected: Any) -> bool:
    return isinstance(expected, str) and whole_characters(expected) == expected


def _any(tests: list[Any]) -> str | None:
    if None in tests or len(tests) > _ALTERNATIVES_USED:
        return None
    return joined(f"({' OR '.join(tests) or 'false'})", tests, every=False)


def _all(tests: list[Any]) -> str | None:
    known = [test for test in tests if test]
    return joined(f"({' AND '.join(known)})", known, every=True) if known else None


def is_set(column: str) -> str:
    return on_column(f"{column} IS NOT NULL", column, "is_valid")


def _compared(column: str, operator: str, value: str | int) -> str:
    return compared(
        f"{column} {operator} {literal(value) if isinstance(value, str) else value}", column, operator, value
    )


def _status_test(word: str) -> str | None:
    if word == "failed":
        return _any([_compared("aborted", "=", True), on_column("status IS NULL", "status", "is_null")])
    if word == "error":
        return _compared("status", ">=", 400)
    return _all([_compared("status", ">=", 200), _compared("status", "<", 400)])


def _number_test(column: str, expected: Any) -> str | None:
    if isinstance(expected, OneOf):
        return _any([_number_test(column, option) for option in expected.options])
    if isinstance(expected, str):
        return _status_test(expected)
    number = expected.number if isinstance(expected, NumberComparison) else expected
    if not is_number(number) or not abs(number) <= LARGEST:
        return None
    if not isinstance(expected, NumberComparison):
        return _compared(column, "=", int(number))
    # The columns hold whole numbers, so this rounding changes no answer.
    return _compared(column, expected.operator, (math.floor if expected.operator in (">", "<=") else math.ceil)(number))


def _text_test(text: _Text, expected: Any, whole: bool) -> str | None:
    if isinstance(expected, OneOf):
        if whole and expected.options and all(map(_is_plain, expected.options)):
            sql = f"{text.columns[0]} IN ({', '.join(map(literal, expected.options))})"
            return among(sql, text.columns[0], list(map(str, expected.options)))
        return _any([_text_test(text, option, whole) for option in expected.options])
    if isinstance(expected, re.Pattern):
        any_case = bool(expected.flags & re.IGNORECASE)
        choices = required_literals(expected)[:_LITERALS_USED]
        return _all([_any([_occurs(text, each, any_case) for each in choice]) for choice in choices])
    if whole:
        return _compared(text.columns[0], "=", expected) if _is_plain(expected) else None
    return _occurs(text, max(_ASCII_RUNS.findall(expected.lower()), key=len, default=""), any_case=True)


def _occurs(text: _Text, needle: str, any_case: bool) -> str | None:
    if text.columns == ("rest",):
        # Its start may lie in the line's time stamp, which is stored apart.
        needle = needle.lstrip(stamps.ALPHABET)
    elif text is _PAYLOAD:
        # A payload is stored in two parts, which meet at a brace.
        needle = max(_NOT_BRACES.findall(needle), key=len, default="")
    if not needle:
        return None
    if not any_case:
        return _holds(text, needle)
    return _holds(_Text(tuple(FOLDED + column for column in text.columns)), needle.lower())


def _holds(text: _Text, needle: str) -> str | None:
    return _any([holding(f"contains({column}, {literal(needle)})", column, needle) for column in text.columns])


_JsonTest = tuple[str | None, str | None]


def _json_tests(text: _Text, expected: Any, path: tuple[str | None, ...]) -> Iterator[_JsonTest]:
    """JSON is stored compact and re-encoded, so a member is found as text. None in `path` stands for a list."""
    if isinstance(expected, Mapping):
        for key, member in expected.items():
            if _is_plain(key):
                yield from _json_tests(text, member, (*path, key))
            elif has_function(member):
                raise _Function
        return
    if has_function(expected):
        raise _Function
    key = f"{dumps(path[-1])}:" if path and path[-1] is not None else ""
    if isinstance(expected, OneOf):
        yield _any([_all([test for test, _ in _json_tests(text, each, path)]) for each in expected.options]), None
    elif isinstance(expected, list | tuple):
        for item in expected:
            yield from _json_tests(text, item, (*path, None))
    elif _is_plain(expected) or expected is None or isinstance(expected, bool):
        yield _holds(text, key + dumps(expected)), key + dumps(expected)
    elif key:
        # A whole number may be written with a fraction of zero, but below this size never with an exponent.
        is_whole = is_number(expected) and 0 < abs(expected) < 1e15 and expected == int(expected)
        needle = key + (str(int(expected)) if is_whole else "")
        yield _holds(text, needle), needle
        if isinstance(expected, NumberComparison) and None not in path and text is not _PAYLOAD:
            yield _json_comparison(text.columns[0], [str(each) for each in path], expected), None


def _json_comparison(column: str, keys: list[str], expected: NumberComparison) -> str | None:
    if not abs(expected.number) <= LARGEST or not all(key.isidentifier() for key in keys):
        return None
    number = f"try(json_extract_string({column}, {literal('/' + '/'.join(keys))})::DOUBLE)"
    # Rounding to a double can make unequal numbers equal, so equal ones pass.
    return f"coalesce({number} {expected.operator[0]}= '{float(expected.number)}'::DOUBLE, true)"


def _header_tests(text: _Text, expected: Any) -> Iterator[_JsonTest]:
    if callable(expected):
        raise _Function
    for name, value in expected.items():
        if has_function(value):
            raise _Function
        if name.isascii():
            yield _occurs(text, f"{dumps(name)}:", any_case=True), None
