"""Derived event streams: rows computed from a session, which surveys then read like captured ones."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.jsonio import dumps
from trailsift.surveys.define.naming import Named
from trailsift.surveys.query.matching import is_number
from trailsift.surveys.records.kinds import Event
from trailsift.surveys.records.plain_data import plain
from trailsift.surveys.records.record import Record, cell
from trailsift.surveys.records.source import SQL_VERDICT
from trailsift.surveys.session.phases import Scope, parse_scope
from trailsift.surveys.session.reader import DerivedStream, SessionReader, Shared
from trailsift.surveys.session.session import Session, reader_of

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*", re.IGNORECASE)
_RESERVED = re.compile(
    r"\.json\Z|\A(crash|memory|trailhead)(\.|\Z)|(\A|\.)network(\.|\Z)|visible-strings|capture-notices", re.IGNORECASE
)


@dataclass(frozen=True)
class StreamRow:
    """A row of a derived stream. By default it is on the device's clock if all its `sources` are."""

    time_ms: float
    data: Any
    sources: Record | Iterable[Record] = ()
    clock: Literal["host", "device"] | None = None


Derive = Callable[[Session], Iterable[StreamRow] | None]


class Derivation(NamedTuple):
    """What the engine needs to work a stream out."""

    derive: Derive
    phases: frozenset[str] | None


class _DerivedRows(defaultdict[str, list[Any]]):
    def __missing__(self, column: str) -> list[Any]:
        if column.startswith(SQL_VERDICT):
            raise UsageError("A SQL condition cannot see a derived stream. Use `data` or `where`, or name a `stream`.")
        return super().__missing__(column)


class EventStream(Named):
    """Make one with `event_stream`."""

    def __init__(self, name: str, derive: Derive, depends_on: Iterable["EventStream"], scope: Scope) -> None:
        if not _NAME.fullmatch(name) or _RESERVED.search(name):
            raise UsageError(
                f"{name!r} cannot name a derived stream. Use letters, digits, '.', '_' and '-', and no name that "
                "Trailblaze's own captures use."
            )
        super().__init__(name, name)
        self.depends_on = list(depends_on)
        if not callable(derive) or not all(isinstance(each, EventStream) for each in self.depends_on):
            raise UsageError(f"Stream {name} needs a function of (session), and depends_on takes a list of streams.")
        self._derivation = Derivation(derive, parse_scope(scope))

    def of(self, session: Session) -> list[Event]:
        """This stream's rows in a session."""
        shared = reader_of(session).shared
        if self.name not in shared.derived:
            for dependency in self.depends_on:
                dependency.of(session)
            derive_into(self, shared)
        return session.stream(self.name)


def derivation_of(stream: EventStream) -> Derivation:
    return stream._derivation  # noqa: SLF001


def derive_into(stream: EventStream, shared: Shared) -> None:
    """Works the rows out from what was captured and from the streams it depends on."""
    seen = Shared(shared.source)
    seen.hides_stored_derived_rows = True
    seen.derived = {each.name: shared.derived[each.name] for each in stream.depends_on}
    derive, phases = derivation_of(stream)
    reader = SessionReader(seen, phases)
    given = list(derive(Session(reader)) or ())
    for row in given:
        if not isinstance(row, StreamRow) or not is_number(row.time_ms) or not math.isfinite(row.time_ms):
            raise UsageError(f"A stream yields StreamRow(time_ms, data) with a finite time, not {row!r}.")
    rows = _DerivedRows(list)
    for line, row in enumerate(sorted(given, key=lambda row: row.time_ms), 1):
        for column, value in _cells(stream.name, row, line).items():
            rows[column].append(value)
    shared.derived[stream.name] = DerivedStream(rows, len(given), list(reader.inconclusive), reader.captures_asked())


def fail_in(stream: EventStream, shared: Shared) -> None:
    """Leaves the stream without rows, and whatever reads it inconclusive."""
    shared.derived[stream.name] = DerivedStream({}, 0, [f"the derived stream {stream.name} failed"])


def _cells(name: str, row: StreamRow, line: int) -> dict[str, Any]:
    sources = [row.sources] if isinstance(row.sources, Record) else list(row.sources)
    stamped = [source for source in sources if source.clock == "device"]
    on_device = row.clock == "device" or (row.clock is None and sources and len(stamped) == len(sources))
    places = [{"file": each.file} | ({} if each.line is None else {"line": each.line}) for each in sources]
    return {
        "file": f"events/{name}.ndjson",
        "line": line,
        "stream": name,
        "time_ms": math.floor(row.time_ms + 0.5),
        "clock": "device" if on_device else None,
        "clock_shift_ms": cell(stamped[0], "clock_shift_ms") if stamped else None,
        "envelope": dumps(plain(row.data)),
        "derived_from": dumps(places),
    }


def event_stream(
    name: str, *, depends_on: Iterable[EventStream] = (), scope: Scope = "all"
) -> Callable[[Derive], EventStream]:
    """Makes a derived stream of a function of `(session)` that yields `StreamRow`s, the same ones every time."""
    if not isinstance(name, str):
        raise UsageError('event_stream takes the stream\'s name: write @event_stream("checkout-steps").')
    return lambda derive: EventStream(name, derive, depends_on, scope)
