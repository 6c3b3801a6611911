"""A session as a survey sees it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.files import inside
from trailsift.snapshot.problems import Gap
from trailsift.surveys.query import types
from trailsift.surveys.query.queries import Query, query_for
from trailsift.surveys.records import kinds
from trailsift.surveys.records.evidence import Evidence, redact, redact_json
from trailsift.surveys.records.plain_data import plain
from trailsift.surveys.records.record import Record, once
from trailsift.surveys.records.source import RecordSource, Rows
from trailsift.surveys.records.summary import Summary
from trailsift.surveys.session import blind_spots
from trailsift.surveys.session.collection import collection, logs
from trailsift.surveys.session.hidden import why_hidden
from trailsift.surveys.session.phases import Phase, Phases, Scope, parse_scope


class _Signatures:
    """Each collection's query fields and type of record. These are never called."""

    @staticmethod
    def network(
        query: Callable[[kinds.Request], object] | types.NetworkQuery | None = None,
        /,
        **fields: Unpack[types.NetworkQuery],
    ) -> kinds.Request:
        raise NotImplementedError

    @staticmethod
    def analytics(
        query: Callable[[kinds.AnalyticsEvent], object] | types.AnalyticsQuery | None = None,
        /,
        **fields: Unpack[types.AnalyticsQuery],
    ) -> kinds.AnalyticsEvent:
        raise NotImplementedError

    @staticmethod
    def events(
        query: Callable[[kinds.Event], object] | types.EventQuery | None = None,
        /,
        **fields: Unpack[types.EventQuery],
    ) -> kinds.Event:
        raise NotImplementedError

    @staticmethod
    def tools(
        query: Callable[[kinds.ToolCall], object] | types.ToolQuery | None = None,
        /,
        **fields: Unpack[types.ToolQuery],
    ) -> kinds.ToolCall:
        raise NotImplementedError

    @staticmethod
    def objectives(
        query: Callable[[kinds.Objective], object] | types.ObjectiveQuery | None = None,
        /,
        **fields: Unpack[types.ObjectiveQuery],
    ) -> kinds.Objective:
        raise NotImplementedError

    @staticmethod
    def trailblaze_logs(
        query: Callable[[kinds.LogRecord[Any]], object] | types.LogQuery | None = None,
        /,
        **fields: Unpack[types.LogQuery],
    ) -> kinds.LogRecord:
        raise NotImplementedError

    @staticmethod
    def screen_text(
        query: Callable[[kinds.ScreenText], object] | types.ScreenTextQuery | None = None,
        /,
        **fields: Unpack[types.ScreenTextQuery],
    ) -> kinds.ScreenText:
        raise NotImplementedError

    @staticmethod
    def device_log(
        query: Callable[[kinds.DeviceLogLine], object] | types.DeviceLogQuery | None = None,
        /,
        **fields: Unpack[types.DeviceLogQuery],
    ) -> kinds.DeviceLogLine:
        raise NotImplementedError

    @staticmethod
    def trace(
        query: Callable[[kinds.Span], object] | types.TraceQuery | None = None,
        /,
        **fields: Unpack[types.TraceQuery],
    ) -> kinds.Span:
        raise NotImplementedError


class DerivedStream(NamedTuple):
    rows: Rows
    length: int
    # Why it may lack rows: it failed, or read something incomplete.
    doubts: list[str]
    # A query for each capture that it was worked out from.
    asked: Mapping[str, Query] = {}


class Shared:
    """What every survey of one session has in common."""

    def __init__(self, source: RecordSource) -> None:
        self.source = source
        self.derived: dict[str, DerivedStream] = {}
        self.hides_stored_derived_rows = False

    @once
    def phases(self) -> Phases:
        return Phases(self.source)

    @once
    def losses_under_phases(self) -> list[str]:
        return blind_spots.losses_under_phases(self.source)


class Session:
    """One attempt of one test. Its collections are empty where nothing was captured."""

    network = collection(_Signatures.network)
    analytics = collection(_Signatures.analytics)
    events = collection(_Signatures.events)
    tools = collection(_Signatures.tools)
    objectives = collection(_Signatures.objectives)
    trailblaze_logs = logs(_Signatures.trailblaze_logs)
    screen_text = collection(_Signatures.screen_text)
    device_log = collection(_Signatures.device_log)
    trace = collection(_Signatures.trace)

    def __init__(self, shared: Shared, phases: frozenset[str] | None = None) -> None:
        self._shared = shared
        self._source = shared.source
        self._phases = phases
        # Why what was read from this session may be incomplete, in the order it came up.
        self._doubts: dict[str, None] = {}
        # A query for each capture that was read.
        self._asked: dict[str, Query] = {}
        self._searched: dict[Query, None] = {}
        # What one of the engine's own surveys passes to the run beside its findings.
        self._aside: bytes | None = None
        self.id: str = shared.source.id
        # False while the session is still being written.
        self.final: bool = shared.source.final

    @property
    def summary(self) -> Summary:
        return self._source.summary

    @property
    def dir(self) -> Path | None:
        """The session's directory. None if it is read from a zip or a store, so prefer `read_text`."""
        return None if (directory := self._source.directory) is None else Path(directory)

    def stream(self, name: str) -> list[kinds.Event]:
        """The rows of the event stream with exactly this name."""
        return list(self._run(query_for("events", {"stream": name})))

    def scoped(self, scope: Scope) -> "Session":
        """The same run, showing only these phases."""
        view = Session(self._shared, parse_scope(scope))
        view._doubts, view._asked = self._doubts, self._asked
        view._searched = self._searched
        return view

    def phase_of(self, record: Record) -> Phase | None:
        """The run phase in which a record began, or None if that cannot be told."""
        return self._shared.phases.of(record)

    @property
    def trail_start_ms(self) -> float | None:
        """When the trail's own steps began: infinity if its setup failed, None if the run cannot be split."""
        return self._shared.phases.start_ms

    @property
    def gaps(self) -> list[Gap]:
        """What is known to be missing from the captures: the first sign of each kind in each capture."""
        return list(self._source.gaps)

    def has_file(self, path: str) -> bool:
        return self._name_of(path) in self._source.file_names()

    def read_bytes(self, path: str) -> bytes | None:
        """A file of the session, or None if there is no such file."""
        return self._source.read_file(self._name_of(path))

    def read_text(self, path: str) -> str | None:
        return None if (data := self.read_bytes(path)) is None else data.decode("utf-8-sig", "replace")

    def read_json(self, path: str) -> Any:
        """A JSON file of the session. None if it is missing, or malformed, which makes the survey inconclusive."""
        try:
            return None if (text := self.read_text(path)) is None else jsonio.parse(text)[0]
        except jsonio.BadJson as error:
            self._doubt([f"{path}: {error}"])
            return None

    def evidence(
        self,
        summary: str,
        file: str | os.PathLike[str],
        *,
        line: int | None = None,
        time_ms: int | None = None,
        detail: dict[str, Any] | None = None,
    ) -> Evidence:
        """Evidence that no collection holds, such as something read from a file. It is redacted like any other."""
        detail = detail and redact_json(plain(detail))
        return Evidence("custom", redact(str(summary)), self._name_of(file), line, time_ms, detail)

    def _name_of(self, path: str | os.PathLike[str]) -> str:
        path, directory = os.fspath(path), self._source.directory
        name = inside(os.path.relpath(path, directory) if directory and os.path.isabs(path) else path)
        if name is None:
            raise UsageError(f"{path} is outside session {self.id}. Give a path relative to the session.")
        return name

    def _doubt(self, reasons: Iterable[str]) -> None:
        self._doubts.update(dict.fromkeys(reasons))

    def _note_reading(self, query: Query) -> None:
        self._asked[query.capture] = query
        self._searched[query] = None
        if self._source.gaps_in(query.collection) or query.capture == "events/crash":
            self._doubt(blind_spots.losses(self._source, query))

    def _captures_asked(self) -> dict[str, Query]:
        """A derived stream stands for the captures that it was worked out from."""
        asked: dict[str, Query] = {}
        for capture, query in self._asked.items():
            derived = self._derived_streams(query)
            for stream in derived:
                asked |= stream.asked
            if not derived or (capture == "events" and self._source.captured_streams):
                asked[capture] = query
        return asked

    def _run(self, query: Query, backwards: bool = False) -> Iterator[Any]:
        source = self._source
        self._note_reading(query)
        if self._phases is not None:
            self._doubt(self._shared.losses_under_phases)
        has_derived = query.collection == "events" and (self._shared.derived or self._shared.hides_stored_derived_rows)
        if self._phases is None and not has_derived:
            return query.run(source, backwards)
        found = query.candidates(source, backwards)
        if has_derived:
            found = self._with_derived(query, found, backwards)
        if self._phases is not None:
            wanted, place = {*self._phases, None}, self._shared.phases.of
            found = (record for record in found if place(record) in wanted)
        return query.keep(found)

    def _derived_streams(self, query: Query) -> list[DerivedStream]:
        derived = self._shared.derived if query.collection == "events" else {}
        return [stream for name, stream in derived.items() if blind_spots.reads_stream(query, name)]

    def _with_derived(self, query: Query, stored: Iterator[kinds.Event], backwards: bool) -> Iterator[kinds.Event]:
        shared = self._shared
        # Rows that an earlier run left on disk give way to fresh ones.
        events = [
            event
            for event in stored
            if not (event.derived and (shared.hides_stored_derived_rows or event.stream in shared.derived))
        ][:: -1 if backwards else 1]
        for stream in self._derived_streams(query):
            self._doubt(stream.doubts)
            events += [kinds.Event(self._source, stream.rows, at) for at in range(stream.length)]
        events.sort(key=lambda event: event.time_ms or 0)
        return reversed(events) if backwards else iter(events)

    def _doubts_about_absence(self, query: Query) -> list[str]:
        derived = self._derived_streams(query)
        reasons = [doubt for stream in derived for doubt in stream.doubts]
        reasons += [*blind_spots.gaps_under(self._source, query), *why_hidden(self._source, [query])]
        return reasons if derived else [*reasons, *blind_spots.never_captured(self._source, query)]

    def __repr__(self) -> str:
        return f"<session {self.id}>"
