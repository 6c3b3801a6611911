"""A growing session as the source of a survey's records."""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from trailsift.engine.live.finished_only import FINISHED_SUMMARY_FIELDS, LIVE_COLLECTIONS
from trailsift.engine.live.narrowing import LiveNarrowing
from trailsift.engine.live.verdicts import Verdicts
from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import FROM_RUNNER_LOGS, is_in_app_network, kinds_in_streams
from trailsift.snapshot.errors import unfinished_error
from trailsift.snapshot.formats.growing.capture import GrowingSession
from trailsift.snapshot.formats.growing.files import GrowingFiles
from trailsift.snapshot.formats.growing.logs import RunLogs
from trailsift.snapshot.formats.growing.tables import GrowingTable
from trailsift.snapshot.problems import Gap
from trailsift.surveys.query.queries import Query, query_for
from trailsift.surveys.records.source import SQL_VERDICT, Rows
from trailsift.surveys.records.summary import Summary

_FROM_LOGS = ("title", "trail_id", "test_key", "target", "platform", "app_id", "app_version", "driver")


class _SummarySoFar(Summary, frozen=True):
    def __getattribute__(self, name: str) -> Any:
        value = None if name in FINISHED_SUMMARY_FIELDS else super().__getattribute__(name)
        if name in FINISHED_SUMMARY_FIELDS or (name == "app_version" and value is None):
            raise unfinished_error(f"session.summary.{name}")
        return value


def summary_so_far(files: GrowingFiles, logs: RunLogs, capture: GrowingSession | None = None) -> Summary:
    earliest = capture.earliest if capture else {}
    # A stream whose rows all came before the mark has not been read.
    marked = (capture.starts if capture else None) or {}
    before = [stream for name, stream in files.captures.items() if stream and name in marked and marked[name].offset]
    has_requests = bool(capture and capture.requests.rows) or any(map(is_in_app_network, before))
    return _SummarySoFar(
        id=logs.summary["session_id"] or jsonio.whole_characters(files.name),
        path=files.path,
        outcome="UNKNOWN",
        device_classifiers=list(logs.summary["device_classifiers"]),
        metadata=jsonio.loads(logs.summary["metadata"]),
        event_streams=list(dict.fromkeys([*before, *sorted(earliest, key=lambda stream: (earliest[stream], stream))])),
        has_network_capture=has_requests or None in files.captures.values(),
        has_device_log=False,
        **{name: logs.summary[name] for name in _FROM_LOGS},
    )


class _Rows(dict[str, Sequence[Any]]):
    """A table's columns, and a column of verdicts for each SQL condition that has been asked."""

    def __init__(self, table: GrowingTable) -> None:
        self.table = table

    def __missing__(self, column: str) -> Sequence[Any]:
        return self.setdefault(column, self.table[column])


class LiveSource:
    """The records at or after `cutoff` on the host's clock, or all that the capture holds."""

    final = False
    redacted = False
    capture_advice = None

    def __init__(self, files: GrowingFiles, logs: RunLogs, capture: GrowingSession, cutoff: float | None) -> None:
        self.cutoff = cutoff
        self.gaps: Sequence[Gap] = ()
        # Records that a query may have matched, had they a time.
        self.untimed: dict[str, None] = {}
        self._files = files
        self._logs = logs
        self._capture = capture
        self._rows = {
            name: _Rows(capture.requests if name == "network" else capture.events) for name in LIVE_COLLECTIONS
        }
        # With no cycle, the records are freed when the check is done with them, not by a collection during the next.
        this = weakref.proxy(self)
        self._narrowings = {
            name: LiveNarrowing(name, rows.table, rows, this, cutoff) for name, rows in self._rows.items()
        }
        self.update([])

    def update(self, gaps: Sequence[Gap]) -> None:
        """Catches up with a read."""
        self.gaps = gaps
        self.untimed = {}
        self.summary = summary_so_far(self._files, self._logs, self._capture)
        self.id = self.summary.id
        self.captured_streams = sorted({stream for stream in self._files.captures.values() if stream})
        has_requests = self.summary.has_network_capture
        self.captured = [*FROM_RUNNER_LOGS, *kinds_in_streams(self.captured_streams), *["network"] * has_requests]

    def gaps_in(self, collection: str) -> Sequence[Gap]:
        return self.gaps

    @property
    def directory(self) -> str:
        return self._files.path

    def every_row(self, collection: str, backwards: bool = False) -> Iterable[tuple[Rows, Sequence[int]]]:
        return self.candidates(query_for(collection, {}), backwards)

    def candidates(self, query: Query, backwards: bool = False) -> Iterable[tuple[Rows, Sequence[int]]]:
        if (rows := self._rows.get(query.collection)) is None:
            raise unfinished_error(f"session.{query.collection}")
        for name, condition in query.fields:
            if name == "sql":
                fresh = Verdicts(self.id, query.collection, condition, rows.table)
                if isinstance(verdicts := rows.setdefault(SQL_VERDICT + condition, fresh), Verdicts):
                    verdicts.update()
        positions, untimed = self._narrowings[query.collection].find(query)
        if untimed is not None:
            self.untimed[f"{rows['file'][untimed]}:{rows['line'][untimed]}"] = None
        return [(rows, positions)]

    def payload(self, part: str, ref: Any) -> str:
        return ref if isinstance(ref, str) else str(ref())

    def file_names(self) -> Sequence[str]:
        raise unfinished_error("The session's files")

    def read_file(self, name: str) -> bytes | None:
        raise unfinished_error(f"The session's file {name}")
