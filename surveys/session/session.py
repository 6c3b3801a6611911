"""A session as a survey sees it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.files import inside
from trailsift.snapshot.problems import Gap
from trailsift.surveys.query import types
from trailsift.surveys.query.queries import query_for
from trailsift.surveys.records import kinds
from trailsift.surveys.records.evidence import Evidence, redact, redact_json
from trailsift.surveys.records.plain_data import plain
from trailsift.surveys.records.record import Record
from trailsift.surveys.records.summary import Summary
from trailsift.surveys.session.collection import collection, logs
from trailsift.surveys.session.phases import Phase, Scope, parse_scope
from trailsift.surveys.session.reader import SessionReader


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

    def __init__(self, reader: SessionReader) -> None:
        self._reader = reader
        self._source = reader.source
        self.id: str = reader.source.id
        # False while the session is still being written.
        self.final: bool = reader.source.final

    @property
    def summary(self) -> Summary:
        return self._source.summary

    @property
    def dir(self) -> Path | None:
        """The session's directory. None if it is read from a zip or a store, so prefer `read_text`."""
        return None if (directory := self._source.directory) is None else Path(directory)

    def stream(self, name: str) -> list[kinds.Event]:
        """The rows of the event stream with exactly this name."""
        return list(self._reader.matches(query_for("events", {"stream": name})))

    def scoped(self, scope: Scope) -> "Session":
        """The same run, showing only these phases."""
        return Session(self._reader.scoped(parse_scope(scope)))

    def phase_of(self, record: Record) -> Phase | None:
        """The run phase in which a record began, or None if that cannot be told."""
        return self._reader.shared.phases.of(record)

    @property
    def trail_start_ms(self) -> float | None:
        """When the trail's own steps began: infinity if its setup failed, None if the run cannot be split."""
        return self._reader.shared.phases.start_ms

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
            self._reader.note_inconclusive([f"{path}: {error}"])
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

    def __repr__(self) -> str:
        return f"<session {self.id}>"


def reader_of(session: Session) -> SessionReader:
    return session._reader  # noqa: SLF001
