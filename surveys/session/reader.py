"""The engine's side of a session: runs a survey's queries, and notes what they read and may have missed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from trailsift.surveys.query.queries import Query, SessionSource
from trailsift.surveys.records import kinds
from trailsift.surveys.records.record import once
from trailsift.surveys.records.source import Rows
from trailsift.surveys.session import blind_spots
from trailsift.surveys.session.hidden import why_hidden
from trailsift.surveys.session.phases import Phases, signs_in


class DerivedStream(NamedTuple):
    rows: Rows
    length: int
    # Why it may lack rows: it failed, or read something incomplete.
    inconclusive: list[str]
    # A query for each capture that it was worked out from.
    asked: Mapping[str, Query] = {}


class Shared:
    """What every survey of one session has in common."""

    def __init__(self, source: SessionSource) -> None:
        self.source = source
        self.derived: dict[str, DerivedStream] = {}
        self.hides_stored_derived_rows = False

    @once
    def phases(self) -> Phases:
        return Phases(signs_in(self.source))

    @once
    def losses_under_phases(self) -> list[str]:
        return blind_spots.losses_under_phases(self.source)


class SessionReader:
    """One survey's pass over one session. The survey is handed a `Session`, which asks this."""

    def __init__(self, shared: Shared, phases: frozenset[str] | None = None) -> None:
        self.shared = shared
        self.source = shared.source
        # The run phases that it shows, or None for all.
        self.phases = phases
        # Why what was read may be incomplete, in the order it came up.
        self.inconclusive: dict[str, None] = {}
        self.searched: dict[Query, None] = {}
        # What one of the engine's own surveys passes to the run beside its findings.
        self.aside: bytes | None = None
        # A query for each capture that was read.
        self._asked: dict[str, Query] = {}

    def scoped(self, phases: frozenset[str] | None) -> Self:
        """Shows other phases. What it reads and misses still counts for this pass."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), phases=phases)
        return view

    def note_inconclusive(self, reasons: Iterable[str]) -> None:
        self.inconclusive.update(dict.fromkeys(reasons))

    def note_reading(self, query: Query) -> None:
        self._asked[query.capture] = query
        self.searched[query] = None
        if self.source.gaps_in(query.collection) or query.capture == "events/crash":
            self.note_inconclusive(blind_spots.losses(self.source, query))

    def captures_asked(self) -> dict[str, Query]:
        """A derived stream stands for the captures that it was worked out from."""
        asked: dict[str, Query] = {}
        for capture, query in self._asked.items():
            derived = self._derived_streams(query)
            for stream in derived:
                asked |= stream.asked
            if not derived or (capture == "events" and self.source.captured_streams):
                asked[capture] = query
        return asked

    def matches(self, query: Query, backwards: bool = False) -> Iterator[Any]:
        source = self.source
        self.note_reading(query)
        if self.phases is not None:
            self.note_inconclusive(self.shared.losses_under_phases)
        has_derived = query.collection == "events" and (self.shared.derived or self.shared.hides_stored_derived_rows)
        if self.phases is None and not has_derived:
            return query.run(source, backwards)
        found = query.candidates(source, backwards)
        if has_derived:
            found = self._with_derived(query, found, backwards)
        if self.phases is not None:
            wanted, place = {*self.phases, None}, self.shared.phases.of
            found = (record for record in found if place(record) in wanted)
        return query.keep(found)

    def _derived_streams(self, query: Query) -> list[DerivedStream]:
        derived = self.shared.derived if query.collection == "events" else {}
        return [stream for name, stream in derived.items() if blind_spots.reads_stream(query, name)]

    def _with_derived(self, query: Query, stored: Iterator[kinds.Event], backwards: bool) -> Iterator[kinds.Event]:
        shared = self.shared
        # Rows that an earlier run left on disk give way to fresh ones.
        events = [
            event
            for event in stored
            if not (event.derived and (shared.hides_stored_derived_rows or event.stream in shared.derived))
        ][:: -1 if backwards else 1]
        for stream in self._derived_streams(query):
            self.note_inconclusive(stream.inconclusive)
            events += [kinds.Event(self.source, stream.rows, at) for at in range(stream.length)]
        events.sort(key=lambda event: event.time_ms or 0)
        return reversed(events) if backwards else iter(events)

    def why_absence_is_unsure(self, query: Query) -> list[str]:
        """Why the query's matching nothing would not prove that nothing happened."""
        derived = self._derived_streams(query)
        reasons = [reason for stream in derived for reason in stream.inconclusive]
        reasons += [*blind_spots.gaps_under(self.source, query), *why_hidden(self.source, [query])]
        return reasons if derived else [*reasons, *blind_spots.never_captured(self.source, query)]
