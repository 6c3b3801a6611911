"""Collections: a session's records of one kind, and the verbs that query them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, Literal, NoReturn, ParamSpec, TypeVar, overload

from trailsift.snapshot.errors import UsageError
from trailsift.surveys.query.queries import COLLECTIONS, Query, query_for
from trailsift.surveys.records import log_types
from trailsift.surveys.records.kinds import LogRecord
from trailsift.surveys.session.reader import SessionReader

Item = TypeVar("Item")
Fields = ParamSpec("Fields")


class Collection(Generic[Item, Fields]):
    """Every verb takes query fields as keywords, a function of the record, a dict of fields, or nothing."""

    def __init__(self, reader: SessionReader, name: str, within: Query | None = None) -> None:
        self._reader = reader
        self._name = name
        self._within = within

    def _run(self, args: tuple[Any, ...], fields: dict[str, Any], backwards: bool = False) -> Iterator[Item]:
        if args:
            given = {"where": args[0]} if callable(args[0]) else {} if args[0] is None else args[0]
            if len(args) > 1 or not isinstance(given, Mapping) or not fields.keys().isdisjoint(given):
                raise UsageError(
                    f"A query of {self._name} takes fields as keywords, and at most one function or dict. "
                    f"Its fields are {', '.join(COLLECTIONS[self._name].fields)}."
                )
            fields = {**given, **fields}
        return self._reader.matches(query_for(self._name, fields, self._within), backwards)

    def find(self, *args: Fields.args, **fields: Fields.kwargs) -> Item | None:
        """The first match, or None."""
        return next(self._run(args, fields), None)

    def find_last(self, *args: Fields.args, **fields: Fields.kwargs) -> Item | None:
        """The last match, or None."""
        return next(self._run(args, fields, backwards=True), None)

    def filter(self, *args: Fields.args, **fields: Fields.kwargs) -> list[Item]:
        """Every match, in order."""
        return list(self._run(args, fields))

    def has(self, *args: Fields.args, **fields: Fields.kwargs) -> bool:
        return next(self._run(args, fields), None) is not None

    def count(self, *args: Fields.args, **fields: Fields.kwargs) -> int:
        return sum(1 for _ in self._run(args, fields))

    def all(self, *args: Fields.args, **fields: Fields.kwargs) -> list[Item]:
        """Every record."""
        return list(self._run(args, fields))

    def __iter__(self) -> Iterator[Item]:
        return self._run((), {})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, position: object) -> NoReturn:
        raise TypeError(f"session.{self._name} is not a list. Use .find(), .find_last() or .all()[n].")

    def __bool__(self) -> bool:
        return next(iter(self), None) is not None

    def __repr__(self) -> str:
        return f"<{self._name} of session {self._reader.source.id}>"


class Logs(Collection[LogRecord, Fields]):
    @overload
    def of_type(
        self, name: Literal["TrailblazeSessionStatusChangeLog"], /
    ) -> Collection[LogRecord[log_types.StatusLog], Fields]: ...
    @overload
    def of_type(self, name: Literal["TrailblazeToolLog"], /) -> Collection[LogRecord[log_types.ToolLog], Fields]: ...
    @overload
    def of_type(
        self, name: Literal["TrailblazeLlmRequestLog"], /
    ) -> Collection[LogRecord[log_types.LlmRequestLog], Fields]: ...
    @overload
    def of_type(
        self, name: Literal["SelfHealInvokedLog"], /
    ) -> Collection[LogRecord[log_types.SelfHealLog], Fields]: ...
    @overload
    def of_type(
        self, name: Literal["TrailblazeSnapshotLog"], /
    ) -> Collection[LogRecord[log_types.SnapshotLog], Fields]: ...
    @overload
    def of_type(
        self, name: Literal["MaestroDriverLog", "AgentDriverLog"], /
    ) -> Collection[LogRecord[log_types.DriverLog], Fields]: ...
    @overload
    def of_type(
        self, *names: Literal["ObjectiveStartLog", "ObjectiveCompleteLog"]
    ) -> Collection[LogRecord[log_types.ObjectiveLog], Fields]: ...
    @overload
    def of_type(self, *names: str) -> Collection[LogRecord[Any], Fields]: ...
    def of_type(self, *names: str) -> Collection[Any, Fields]:
        """Only the logs of these types."""
        return Collection(self._reader, self._name, query_for(self._name, {"type": list(names)}))


class _OnSession(Generic[Item]):
    """Makes a collection at each use. One kept on its session would form a cycle, and collecting those is slow."""

    def __init__(self, kind: Callable[[SessionReader, str], Item], name: str) -> None:
        self._kind = kind
        self._name = name

    def __get__(self, session: Any, owner: type | None = None) -> Item:
        if session is None:
            return self  # type: ignore[return-value]
        return self._kind(session._reader, self._name)  # noqa: SLF001


def collection(fields: Callable[Fields, Item]) -> _OnSession[Collection[Item, Fields]]:
    """Makes a collection from a function that has its name, its query fields and its type of record."""
    return _OnSession(Collection, fields.__name__)


def logs(fields: Callable[Fields, LogRecord]) -> _OnSession[Logs[Fields]]:
    return _OnSession(Logs, fields.__name__)
