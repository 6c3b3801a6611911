"""What it means for a value to match. This is the one definition: SQL only narrows what it is shown."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.privacy.redaction import MARKER

Test = Callable[[Any], Any]
# A test of a JSON value. Its second argument says whether the value's session was redacted.
ValueTest = Callable[[Any, bool], Any]
MISSING: Any = object()
_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class RedactedValue(Exception):
    """A literal met a value that was redacted whole. It holds the keys that lead there."""


@dataclass(frozen=True)
class NumberComparison:
    operator: str
    number: float

    def __post_init__(self) -> None:
        if not is_number(self.number) or self.number != self.number:
            raise UsageError(f"A comparison takes a number, not {self.number!r}.")

    def holds(self, value: Any) -> bool:
        return is_number(value) and _OPERATORS[self.operator](value, self.number)

    def __repr__(self) -> str:
        return f"{_OPERATORS[self.operator].__name__}({self.number})"


@dataclass(frozen=True)
class OneOf:
    options: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"one_of({', '.join(map(repr, self.options))})"


def gt(number: float) -> NumberComparison:
    """Matches a number greater than this one."""
    return NumberComparison(">", number)


def ge(number: float) -> NumberComparison:
    """Matches a number greater than or equal to this one, as in `status=ge(500)`."""
    return NumberComparison(">=", number)


def lt(number: float) -> NumberComparison:
    """Matches a number less than this one."""
    return NumberComparison("<", number)


def le(number: float) -> NumberComparison:
    """Matches a number less than or equal to this one."""
    return NumberComparison("<=", number)


def one_of(*options: Any) -> OneOf:
    """Matches what any of the options would, as in `path=one_of("/cart", re.compile("^/orders/"))`."""
    return OneOf(options)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def has_function(expected: Any) -> bool:
    """Whether what a query expects of a field calls any of the author's code."""
    if isinstance(expected, Mapping):
        return any(map(has_function, expected.values()))
    if isinstance(expected, OneOf | list | tuple):
        return any(map(has_function, expected.options if isinstance(expected, OneOf) else expected))
    return callable(expected)


def _any_test(tests: list[Test]) -> Test:
    return lambda value: any(test(value) for test in tests)


def _refuse(expected: Any, accepted: str) -> UsageError:
    hint = " For any of several values, write one_of(...)." if isinstance(expected, list | tuple | set) else ""
    return UsageError(f"takes {accepted}, not {expected!r}.{hint}")


def text_test(expected: Any) -> Test:
    """The whole value equals a string, has a match of a regex, or passes a function."""
    if isinstance(expected, str):
        return lambda value: value == expected
    if isinstance(expected, re.Pattern) and isinstance(expected.pattern, str):
        search = expected.search
        return lambda value: value is not None and search(value)
    if isinstance(expected, OneOf):
        if all(isinstance(option, str) for option in expected.options):
            return frozenset(expected.options).__contains__
        return _any_test([text_test(option) for option in expected.options])
    if callable(expected):
        return lambda value: value is not None and expected(value)
    raise _refuse(expected, "a string, a compiled regex or a function")


def contains_test(expected: Any) -> Test:
    """Like `text_test`, but a string is looked for anywhere in the value, in any case."""
    if isinstance(expected, str):
        needle = expected.lower()
        return lambda value: value is not None and needle in value.lower()
    if isinstance(expected, OneOf):
        return _any_test([contains_test(option) for option in expected.options])
    return text_test(expected)


def number_test(expected: Any) -> Test:
    if is_number(expected):
        return lambda value: value == expected
    if isinstance(expected, NumberComparison):
        return expected.holds
    if isinstance(expected, OneOf):
        return _any_test([number_test(option) for option in expected.options])
    if isinstance(expected, re.Pattern):
        return lambda value: value is not None and expected.search(str(value))
    if callable(expected):
        return expected  # type: ignore[no-any-return]
    raise _refuse(expected, "a number, a comparison such as ge(500), or a function")


def flag_test(expected: Any) -> Test:
    if isinstance(expected, bool):
        return lambda value: value is expected
    if callable(expected):
        return lambda value: expected(value)
    raise _refuse(expected, "True or False")


def value_test(expected: Any, path: str = "") -> ValueTest:
    """Objects match by the keys given and lists by the items given, at any depth. Anything else must be equal."""
    if isinstance(expected, re.Pattern):
        return lambda value, _: value is not MISSING and value is not None and expected.search(string_form(value))
    if isinstance(expected, OneOf):
        options = [value_test(option, path) for option in expected.options]
        return lambda value, redacted: any(test(value, redacted) for test in options)
    if callable(expected):
        return lambda value, _: expected(None if value is MISSING else value)
    test = _literal_test(expected, path)
    # Booleans and nulls are never redacted, so a marker is known not to be one.
    if expected is None or isinstance(expected, bool) or expected == MARKER:
        return test

    def unless_redacted(value: Any, redacted: bool) -> Any:
        if redacted and value == MARKER:
            raise RedactedValue(path)
        return test(value, redacted)

    return unless_redacted


def _literal_test(expected: Any, path: str) -> ValueTest:
    if isinstance(expected, str):
        return lambda value, _: value == expected
    if expected is None or isinstance(expected, bool):
        return lambda value, _: value is expected
    if is_number(expected):
        return lambda value, _: value == expected and not isinstance(value, bool)
    if isinstance(expected, NumberComparison):
        return lambda value, _: expected.holds(value)
    if isinstance(expected, Mapping) and all(isinstance(key, str) for key in expected):
        members = [(key, value_test(member, f"{path}.{key}")) for key, member in expected.items()]
        return lambda value, redacted: (
            isinstance(value, dict) and all(test(value.get(key, MISSING), redacted) for key, test in members)
        )
    if isinstance(expected, list | tuple):
        items = [value_test(item, path) for item in expected]
        return lambda value, redacted: (
            isinstance(value, list) and all(any(test(item, redacted) for item in value) for test in items)
        )
    raise _refuse(expected, "JSON values, regexes, comparisons and functions")


def subset_test(expected: Any) -> ValueTest:
    if not (isinstance(expected, Mapping | OneOf) or callable(expected)):
        raise _refuse(expected, "a dict of the keys to match")
    return value_test(expected)


def headers_test(expected: Any) -> ValueTest:
    """Names match in any case, and values as text. A request with no captured headers matches nothing."""
    if callable(expected):
        return lambda headers, _: headers is not None and expected(headers)
    if not isinstance(expected, Mapping):
        raise _refuse(expected, "a dict of header names and values")
    tests = [(name.lower(), text_test(value), _has_literal(value)) for name, value in expected.items()]

    def matches(headers: dict[str, Any] | None, redacted: bool) -> bool:
        if headers is None:
            return False
        for name, test, is_literal in tests:
            values = [string_form(value) for key, value in headers.items() if key.lower() == name and value is not None]
            if redacted and is_literal and MARKER in values:
                raise RedactedValue(f".{name}")
            if not any(map(test, values)):
                return False
        return True

    return matches


def _has_literal(expected: Any) -> bool:
    if isinstance(expected, OneOf):
        return any(map(_has_literal, expected.options))
    return isinstance(expected, str) and expected != MARKER


def string_form(value: Any) -> str:
    """A JSON value as JavaScript would print it, which is what Trailblaze's regexes are written against."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join("" if item is None else string_form(item) for item in value)
    if isinstance(value, dict):
        return "[object Object]"
    return dumps(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else value)
