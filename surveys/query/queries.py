"""Queries as data: each collection's fields, in the order they are tested, and the test that a query makes of them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter, methodcaller
from types import FunctionType
from typing import Any, Literal, NamedTuple, Protocol

from trailsift.snapshot.errors import UsageError, dropped_error, redacted_error, unknown_name
from trailsift.snapshot.formats.runner_logs import TYPE_ALIASES
from trailsift.snapshot.log_lines import SPELLINGS, level_of
from trailsift.snapshot.problems import Gap
from trailsift.surveys.query import matching
from trailsift.surveys.query.matching import OneOf, Test
from trailsift.surveys.records import kinds
from trailsift.surveys.records.record import Record, cell, source_of
from trailsift.surveys.records.source import SQL_VERDICT, RecordSource, Rows

Rule = Literal["text", "contains", "number", "flag", "subset", "value", "headers", "status", "any_text", "sql", "where"]
_QUERIES_HELD = 4096


class Field(NamedTuple):
    rule: Rule
    # Reads the value from a record. The default is the attribute of the field's name.
    read: Callable[[Any], Any] | None = None


class CollectionKind(NamedTuple):
    record: type[Record]
    fields: dict[str, Field]


def _kind(record: type[Record], **fields: Rule | Field) -> CollectionKind:
    declared = {name: field if isinstance(field, Field) else Field(field) for name, field in fields.items()}
    return CollectionKind(record, {**declared, "sql": Field("sql"), "where": Field("where")})


_JSON_TEXT = Field("contains", methodcaller("_json"))
COLLECTIONS = {
    "network": _kind(
        kinds.Request,
        **dict.fromkeys(("method", "url", "host", "path", "query"), Field("text")),
        status="status",
        duration_ms="number",
        request_body="contains",
        response_body="contains",
        request_headers="headers",
        response_headers="headers",
    ),
    "analytics": _kind(
        kinds.AnalyticsEvent, name="text", source="text", stream="text", properties="subset", contains=_JSON_TEXT
    ),
    "events": _kind(kinds.Event, stream="text", data="value", contains=_JSON_TEXT),
    "tools": _kind(
        kinds.ToolCall, name="text", successful="flag", args="subset", device_name="text", duration_ms="number"
    ),
    "objectives": _kind(
        kinds.Objective,
        prompt="contains",
        status="text",
        recorded_tool=Field("any_text", attrgetter("recorded_tools")),
    ),
    "trailblaze_logs": _kind(kinds.LogRecord, type="text", duration_ms="number", contains=_JSON_TEXT),
    "screen_text": _kind(kinds.ScreenText, text="contains", source="text", capture_id="text", visible="flag"),
    "device_log": _kind(
        kinds.DeviceLogLine,
        text="contains",
        level=Field("text", attrgetter("level")),
        tag=Field("text", attrgetter("tag")),
        pid=Field("number", attrgetter("pid")),
        message=Field("contains", attrgetter("message")),
    ),
    "trace": _kind(kinds.Span, name="text", category="text", args="subset", duration_us="number"),
}
STATUS_WORDS: dict[str, Test] = {
    "ok": attrgetter("ok"),
    "error": lambda request: (request.status or 0) >= 400,
    "failed": attrgetter("failed"),
}
_OBJECTIVE_STATUSES = ["complete", "failed", "unknown"]


class SessionSource(RecordSource, Protocol):
    """All that a session needs from wherever its records are. The engine supplies it."""

    @property
    def gaps(self) -> Sequence[Gap]:
        """Every gap. Finding them all may take reading every capture."""

    def gaps_in(self, collection: str) -> Sequence[Gap]:
        """At least the gaps that reading this collection brings to light."""

    @property
    def directory(self) -> str | None: ...

    @property
    def captured_streams(self) -> Sequence[str]: ...

    @property
    def captured(self) -> Collection[str]:
        """The kinds of capture that ran. See `snapshot.captures`. Of a collection, ask `gaps_in` first."""

    @property
    def capture_advice(self) -> str | None: ...

    def candidates(self, query: "Query", backwards: bool = False) -> Iterable[tuple[Rows, Sequence[int]]]:
        """Positions of at least every record that matches the query or would refuse it, each run in order.

        `backwards` asks for the last run first.
        """

    def file_names(self) -> Sequence[str]: ...

    def read_file(self, name: str) -> bytes | None: ...


class Query:
    """The conditions on one collection. Get one from `query_for`."""

    def __init__(self, collection: str, given: Mapping[str, Any], within: "Query | None" = None) -> None:
        self.collection = collection
        self.record, fields = COLLECTIONS[collection]
        for name in given:
            if name not in fields:
                raise unknown_name(f"{collection} query field", name, list(fields))
        own = [(name, _normalised(collection, name, given[name])) for name in fields if name in given]
        # Each field's name and what is expected of it, in the order they are tested.
        self.fields: list[tuple[str, Any]] = [*(within.fields if within else ()), *own]
        streams = [each for name, each in self.fields if name == "stream" and type(each) is str]
        # The capture that it reads, or the one stream of it that it names.
        self.capture = "/".join([collection, *streams[:1]])
        # A test of the record for each of the fields.
        self.tests = [self._test(name, fields[name], expected) for name, expected in self.fields]
        self._column_tests: list[tuple[str, Test]] = []
        self._later_tests = self.tests
        for name, expected in self.fields:
            if name == "sql":
                # A refusal passes here, to be raised by the test of the record.
                self._column_tests.append((SQL_VERDICT + expected, bool))
            if (test := _column_test(name, fields[name], expected)) is None:
                break
            self._column_tests.append((name, test))
            self._later_tests = self._later_tests[1:]
        # Whatever each kind of source wants to remember about how to narrow this query.
        self.plans: dict[type, Any] = {}

    def where(self, function: Any) -> "Query":
        """With a function of the record as its last test. That cannot be narrowed, so the plans stay the same."""
        test = [self._test("where", Field("where"), function)]
        query = Query.__new__(Query)
        fields = [*self.fields, ("where", function)]
        vars(query).update(vars(self), fields=fields, tests=self.tests + test, _later_tests=self._later_tests + test)
        return query

    def _test(self, name: str, field: Field, expected: Any) -> Test:
        try:
            return _field_test(name, field, expected)
        except UsageError as error:
            raise UsageError(f"The {self.collection} query field {name!r} {error}") from None

    def run(self, source: SessionSource, backwards: bool = False) -> Iterator[Any]:
        """The matches. A record is built only once it is reached, and has passed the tests of plain columns."""
        for rows, run in source.candidates(self, backwards):
            positions: Iterable[int] = reversed(run) if backwards else run
            for column, test in self._column_tests:
                positions = _passing(rows, column, test, positions)
            found = map(partial(self.record, source, rows), positions)
            for test in self._later_tests:
                found = filter(test, found)  # type: ignore[assignment]
            yield from found

    def candidates(self, source: SessionSource, backwards: bool = False) -> Iterator[Any]:
        """Records that may match."""
        return chain.from_iterable(
            map(partial(self.record, source, rows), reversed(positions) if backwards else positions)
            for rows, positions in source.candidates(self, backwards)
        )

    def keep(self, found: Iterator[Any]) -> Iterator[Any]:
        for test in self.tests:
            found = filter(test, found)
        return found

    def __str__(self) -> str:
        return f"{self.collection}({', '.join(f'{name}={_shown(expected)}' for name, expected in self.fields)})"


def _shown(expected: Any) -> str:
    if isinstance(expected, Mapping):
        return "{" + ", ".join(f"{key!r}: {_shown(value)}" for key, value in expected.items()) + "}"
    return f"<{getattr(expected, '__name__', 'function').strip('<>')}>" if callable(expected) else repr(expected)


def _normalised(collection: str, name: str, expected: Any) -> Any:
    """Puts literals in the form that records hold, and copies what the caller could change later."""
    if isinstance(expected, OneOf) or (
        name in ("method", "type", "level") and isinstance(expected, list | tuple | set)
    ):
        options = expected.options if isinstance(expected, OneOf) else expected
        return OneOf(tuple(_normalised(collection, name, option) for option in options))
    if not isinstance(expected, str) and isinstance(expected, Mapping):
        return {key: _normalised(collection, "", value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [_normalised(collection, "", item) for item in expected]
    if not isinstance(expected, str):
        return expected
    if (collection, name) == ("objectives", "status") and expected not in _OBJECTIVE_STATUSES:
        raise unknown_name("objective status", expected, _OBJECTIVE_STATUSES)
    if name == "level":
        if (level := level_of(expected)) is None:
            raise unknown_name("log level", expected, list(SPELLINGS))
        return level
    if name == "method":
        return expected.upper()
    return TYPE_ALIASES.get(expected, expected) if name == "type" else expected


_PLAIN_RULES = {
    "text": matching.text_test,
    "contains": matching.contains_test,
    "number": matching.number_test,
    "flag": matching.flag_test,
}
_JSON_RULES = {"subset": matching.subset_test, "value": matching.value_test, "headers": matching.headers_test}


def _column_test(name: str, field: Field, expected: Any) -> Test | None:
    """The field's test of a stored column, or None if it needs the record."""
    if field.rule == "status" and not isinstance(expected, str | OneOf):
        return matching.number_test(expected)
    is_stored = field.read is None and name not in ("request_body", "response_body")
    return _PLAIN_RULES[field.rule](expected) if is_stored and field.rule in _PLAIN_RULES else None


def _passing(rows: Rows, column: str, test: Test, positions: Iterable[int]) -> Iterator[int]:
    values = None
    for at in positions:
        if values is None:
            values = rows[column]
        if test(values[at]):
            yield at


def _field_test(name: str, field: Field, expected: Any) -> Test:
    read = field.read or attrgetter(name)
    if field.rule in _PLAIN_RULES:
        test = _PLAIN_RULES[field.rule](expected)
        return lambda record: test(read(record))
    if field.rule in _JSON_RULES:
        return partial(_test_json, name, read, _JSON_RULES[field.rule](expected))
    if field.rule == "any_text":
        test = matching.text_test(expected)
        return lambda record: any(map(test, read(record)))
    if field.rule == "status":
        return _status_test(expected)
    if field.rule == "sql" and isinstance(expected, str):
        return partial(_test_sql, SQL_VERDICT + expected)
    if field.rule == "where" and callable(expected):
        return partial(_test_with, expected)
    raise UsageError(f"takes {'a SQL condition' if field.rule == 'sql' else 'a function'}, not {expected!r}.")


def _test_with(function: Test, record: Record) -> Any:
    try:
        return function(record)
    except StopIteration as error:
        # Left alone, it would end the search as if nothing more matched.
        raise RuntimeError("A query's function raised StopIteration.") from error


def _test_json(name: str, read: Callable[[Any], Any], test: matching.ValueTest, record: Record) -> Any:
    try:
        return test(read(record), source_of(record).redacted)
    except matching.RedactedValue as keys:
        raise redacted_error(f"{name}{keys}", source_of(record).id) from None


def _test_sql(column: str, record: Record) -> bool:
    verdict = cell(record, column)
    if isinstance(verdict, str):
        name, _, part = verdict.partition(":")
        raise dropped_error(name, source_of(record).id, part)
    return bool(verdict)


def _status_test(expected: Any) -> Test:
    if isinstance(expected, OneOf):
        tests = [_status_test(option) for option in expected.options]
        return lambda request: any(test(request) for test in tests)
    if isinstance(expected, str):
        if expected not in STATUS_WORDS:
            raise UsageError(f"takes a number, a comparison, 'ok', 'error' or 'failed', not {expected!r}.")
        return STATUS_WORDS[expected]
    test = matching.number_test(expected)
    return lambda request: test(request.status)


def frozen(value: Any) -> Any:
    """A hashable twin of a query's value that tells 1 from True. Raises TypeError for what should not be cached."""
    kind = type(value)
    if kind is str:
        return value
    if kind is dict:
        return dict, *[(key, item if type(item) is str else frozen(item)) for key, item in value.items()]
    if kind is list or kind is tuple:
        return kind, *map(frozen, value)
    if kind is OneOf:
        return OneOf, *map(frozen, value.options)
    if kind is FunctionType and not (value.__closure__ or value.__defaults__ or value.__kwdefaults__):
        # It holds nothing of its own, so the one made for the first session serves for all. That keeps both ids taken.
        return FunctionType, id(value.__code__), id(value.__globals__)
    if callable(value):
        raise TypeError("what a function holds is new in every call, and would keep its session alive")
    return kind, value


_queries: dict[Any, Query] = {}


def query_for(collection: str, given: Mapping[str, Any], within: Query | None = None) -> Query:
    """A query, compiled once for all the sessions that ask it."""
    if "where" in given:
        others = {name: value for name, value in given.items() if name != "where"}
        return query_for(collection, others, within).where(given["where"])
    try:
        key = collection, within, frozen(given)
        query = _queries.get(key)
    except TypeError:
        return Query(collection, given, within)
    if query is None:
        if len(_queries) >= _QUERIES_HELD:
            _queries.clear()
        query = _queries[key] = Query(collection, given, within)
    return query
