"""What only a finished session has, and which surveys touch it without saying so, found by reading their source."""

import ast
import inspect
import linecache
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from trailsift.engine.handlers.selection import own_streams
from trailsift.engine.live.needs import rule_queries
from trailsift.snapshot.errors import needs_finished_session
from trailsift.surveys.define.definition import Survey, definition_of
from trailsift.surveys.define.naming import origin_of
from trailsift.surveys.define.rules import explain_finding, match_finding
from trailsift.surveys.define.streams import EventStream, derivation_of
from trailsift.surveys.query.queries import COLLECTIONS

LIVE_COLLECTIONS = ("network", "analytics", "events")
FINISHED_SUMMARY_FIELDS = frozenset(
    (
        "outcome",
        "failed",
        "failure_reason",
        "started_at_ms",
        "ended_at_ms",
        "duration_ms",
        "ci",
        "build",
        "has_device_log",
    )
)
_COLLECTIONS = COLLECTIONS.keys() - LIVE_COLLECTIONS
_FINISHED = {
    "session": {*_COLLECTIONS, "has_file", "read_bytes", "read_text", "read_json"},
    "session.summary": FINISHED_SUMMARY_FIELDS,
}
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class _Use(NamedTuple):
    file: str
    line: int
    what: str


def finished_only_problems(survey: Survey[Any]) -> list[str]:
    """Each place where a survey that may be asked mid-run would raise, with its file, line and fix.

    It follows the session into the functions that it is passed to, but not through containers or attributes.
    """
    definition = definition_of(survey)
    if survey.requires_finished_session or definition.handler is None:
        return []
    scan = _Scan(own_streams(survey))
    if definition.rule:
        uses = list(_rule_uses(survey))
        for stream in scan.streams.values():
            uses += scan.stream(stream)
    else:
        uses = scan.function(definition.handler, {0: "session"})
    return [
        f"{file}:{line}: survey {survey.name}: {needs_finished_session(what)}" for file, line, what in sorted(set(uses))
    ]


def finished_collections(survey: Survey[Any]) -> list[str]:
    """Those that a rule asks about."""
    return sorted({query.collection for query in rule_queries(survey)} & _COLLECTIONS)


def _tree(file: str, namespace: dict[str, Any]) -> ast.Module:
    linecache.checkcache(file)
    try:
        return ast.parse("".join(linecache.getlines(file, namespace)))
    except SyntaxError:
        return ast.Module([], [])


def _keys(node: ast.AST) -> Iterator[tuple[str, int]]:
    """The keywords and dict keys within an expression that name a finished-only collection, with their lines."""
    entries: list[tuple[object, ast.AST, ast.AST]] = [(None, child, child) for child in ast.iter_child_nodes(node)]
    if isinstance(node, ast.keyword):
        entries = [(node.arg, node, node.value)]
    elif isinstance(node, ast.Dict):
        entries = [
            (getattr(key, "value", None), key or value, value)
            for key, value in zip(node.keys, node.values, strict=True)
        ]
    for key, place, value in entries:
        if key in _COLLECTIONS:
            yield str(key), getattr(place, "lineno", 1)
        elif key not in (*LIVE_COLLECTIONS, "data"):
            yield from _keys(value)


def _rule_uses(survey: Survey[Any]) -> Iterator[_Use]:
    if not (collections := finished_collections(survey)):
        return
    origin = origin_of(survey)
    file, namespace = origin.file, origin.namespace
    statements = _tree(file, namespace).body

    def defines(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and namespace.get(node.id) is survey

    own = [statement for statement in statements if any(map(defines, ast.walk(statement)))]
    for collection in collections:
        lines = [line for statement in own or statements for key, line in _keys(statement) if key == collection]
        yield _Use(file, min(lines, default=own[0].lineno if own else 1), f"session.{collection}")


def _definition(function: FunctionType) -> _Function | None:
    code = function.__code__
    for node in ast.walk(_tree(code.co_filename, function.__globals__)):
        if isinstance(node, _Function) and getattr(node, "name", "<lambda>") == code.co_name:
            first = (*getattr(node, "decorator_list", ()), node)[0]
            if first.lineno == code.co_firstlineno:
                return node
    return None


class _Scan:
    def __init__(self, streams: list[EventStream]) -> None:
        self.streams = {stream.name: stream for stream in streams}
        self._seen: set[object] = set()

    def stream(self, stream: EventStream) -> list[_Use]:
        inherited = [use for dependency in stream.depends_on for use in self.stream(dependency)]
        return inherited + self.function(derivation_of(stream).derive, {0: "session"})

    def function(self, function: Any, arguments: dict[int | str, str]) -> list[_Use]:
        """`arguments` says which of them, by position or name, are a `session` or a `session.summary`."""
        if isinstance(function, partial):
            shift = len(function.args)
            return self.function(
                function.func, {at + shift if isinstance(at, int) else at: kind for at, kind in arguments.items()}
            )
        function = inspect.unwrap(function) if callable(function) else function
        if not isinstance(function, FunctionType) or (key := (function, *arguments.items())) in self._seen:
            return []
        self._seen.add(key)
        if (node := _definition(function)) is None:
            return []
        positional = dict(enumerate(each.arg for each in (*node.args.posonlyargs, *node.args.args)))
        names = {at if isinstance(at, str) else positional.get(at, ""): kind for at, kind in arguments.items()}
        return _Body(self, function, names).uses(node)


class _Body:
    """One function's code."""

    def __init__(self, scan: _Scan, function: FunctionType, names: dict[str, str]) -> None:
        self._scan = scan
        self._file = function.__code__.co_filename
        self._names = names
        self._values = dict(function.__globals__)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            # A variable that was never assigned has an empty cell.
            with suppress(ValueError):
                self._values[name] = cell.cell_contents

    def _kind(self, node: ast.AST) -> str | None:
        match node:
            case ast.Name(id=name):
                return self._names.get(name)
            case ast.Attribute(value=owner, attr="summary") if self._kind(owner) == "session":
                return "session.summary"
            case ast.Call(func=ast.Attribute(value=owner, attr="scoped")):
                return self._kind(owner)
        return None

    def _value(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute) and isinstance(owner := self._value(node.value), ModuleType):
            return getattr(owner, node.attr, None)
        return self._values.get(node.id) if isinstance(node, ast.Name) else None

    def uses(self, function: _Function) -> list[_Use]:
        nodes = sorted(ast.walk(function), key=lambda node: getattr(node, "lineno", 0))
        for node in nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.NamedExpr(ast.Name(id=name), value):
                    if kind := self._kind(value):
                        self._names[name] = kind
        read = [(self._kind(node.value), node) for node in nodes if isinstance(node, ast.Attribute)]
        if any(kind == "session" and node.attr == "final" for kind, node in read):
            return []
        found = [
            _Use(self._file, node.end_lineno or node.lineno, f"{kind}.{node.attr}")
            for kind, node in read
            if kind and node.attr in _FINISHED[kind]
        ]
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in self._scan.streams:
                found += self._scan.stream(self._scan.streams[node.value])
        return found + [use for node in nodes if isinstance(node, ast.Call) for use in self._call(node)]

    def _call(self, call: ast.Call) -> list[_Use]:
        given: dict[int | str, ast.expr] = dict(enumerate(call.args))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if not (arguments := {at: kind for at, node in given.items() if (kind := self._kind(node))}):
            return []
        called = self._value(call.func)
        if called is match_finding or called is explain_finding:
            rules = [rule for rule in map(self._value, call.args) if isinstance(rule, Survey)]
            named = [(name, call.lineno) for rule in rules for name in finished_collections(rule)]
            return [_Use(self._file, line, f"session.{name}") for name, line in (*_keys(call), *named)]
        if isinstance(call.func, ast.Attribute) and isinstance(stream := self._value(call.func.value), EventStream):
            return self._scan.stream(stream)
        uses = self._scan.function(called, arguments)
        if str(getattr(called, "__module__", "")).startswith("trailsift."):
            # The author can change the call, not trailsift's own code.
            return [use._replace(file=self._file, line=call.lineno) for use in uses]
        return uses
