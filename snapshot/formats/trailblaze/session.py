"""Reads one session: its summary at once, and each table either then or when it is first asked for."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import ClassVar

from trailsift.snapshot import jsonio
from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.captures import FROM_RUNNER_LOGS, is_in_app_network, kinds_in_streams
from trailsift.snapshot.columns import Records
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import without_bom
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.formats.trailblaze import loss
from trailsift.snapshot.formats.trailblaze.ci_files import Reported
from trailsift.snapshot.formats.trailblaze.clocks import CLOCK_FILE, Clocks, LogOffsets
from trailsift.snapshot.formats.trailblaze.device_log import device_log_blocks, device_log_files
from trailsift.snapshot.formats.trailblaze.events import (
    Block,
    in_app_events,
    merged,
    read_events,
    skimmed_streams,
    stream_files,
    streams_by_first_event,
)
from trailsift.snapshot.formats.trailblaze.in_app import add_streams
from trailsift.snapshot.formats.trailblaze.llm_calls import llm_call_rows
from trailsift.snapshot.formats.trailblaze.logs import (
    Log,
    in_order,
    log_files,
    log_rows,
    note_missing_logs,
    note_mixed_runs,
    parse_logs,
)
from trailsift.snapshot.formats.trailblaze.network import Exchanges, network_files
from trailsift.snapshot.formats.trailblaze.objectives import objective_rows
from trailsift.snapshot.formats.trailblaze.passwords import hides_its_passwords
from trailsift.snapshot.formats.trailblaze.screen_text import LoggedScreens
from trailsift.snapshot.formats.trailblaze.summary import summary_row
from trailsift.snapshot.formats.trailblaze.tools import tool_rows
from trailsift.snapshot.formats.trailblaze.trace import trace_columns
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.jsonio import Json
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row

_SIDE_FILE_BYTES = 4 << 20
# Most of a log is view trees and prompts, which stay on disk.
_LOG_SHARE_HELD = 1 / 8


class TrailblazeRecords(SessionRecords):
    """Whatever the order in which its tables are read, they and their problems come out the same.

    A problem that is found while the summary is read concerns every table. Any other is found within
    `problems.concerning`, since a survey is told only of those in the tables that it reads.
    """

    def __init__(self, files: SessionFiles, reported: Reported | None = None, *, skim: bool = False) -> None:
        self.files = files
        self.problems = problems = Problems()
        derived = files.derived_streams
        loss.note_unread_files(files, problems)
        loss.note_loss_markers(files, problems)
        summary_files, self._step_files = log_files(files)
        # Whoever skims a session seldom wants its secrets.
        self._passwords = None if skim else set[str]()
        self._summary_logs = parse_logs(files, summary_files, problems, self._passwords)
        note_mixed_runs(self._summary_logs, problems)
        note_missing_logs(files, self._summary_logs, problems)
        self._clocks = Clocks(lambda: self._ordered[1], self._side_file(CLOCK_FILE))
        streams = sorted(set(stream_files(files.sizes).values()) - derived)
        self._has_in_app = any(map(is_in_app_network, streams))
        # Only if all is as usual can the other logs change nothing in the summary.
        is_usual = len(self._summary_logs) == len(summary_files) and _tell_all(self._summary_logs)
        logs = in_order(self._summary_logs)[0] if is_usual else self._logs
        summary = summary_row(logs, self._side_file("session_result.json"), self._side_file("host_ci_context.json"))
        self._named_by_folder = summary["session_id"] is None
        summary.update(
            session_id=summary["session_id"] or files.name,
            format="trailblaze",
            event_streams=[stream for stream in self._streams_with_rows(streams, skim) if stream not in derived],
            captured_streams=streams,
        )
        self._mark = ""
        if reported and reported.overrules(summary):
            summary.update(outcome=reported.outcome, failure_reason=reported.reason)
            self._mark = reported.mark
        ran = {
            "network": network_files(files.sizes) or (self._has_in_app and self._requests),
            "device_log": device_log_files(files.sizes),
        }
        captured = [*FROM_RUNNER_LOGS, *kinds_in_streams(streams), *(kind for kind, found in ran.items() if found)]
        super().__init__(files, summary, captured, {}, problems)
        if skim:
            self.unread = {*self._READERS, "device_log"}
        else:
            self.tables = {table: self.read_table(table) for table in self._READERS}
            del self._events, self._ordered, self._clocks

    @property
    def unread_bytes(self) -> int:
        logs = sum([self.files.sizes[name] for name in self._step_files])
        texts = sum([size for name, size in self.files.sizes.items() if name.endswith((".ndjson", ".log", ".txt"))])
        return int(logs * _LOG_SHARE_HELD) + texts

    def read_table(self, table: str) -> Records:
        rows = self._READERS[table](self)
        if rows and table in ("screen_text", "trace"):
            self.mark_captured(table)
        return rows

    def secrets(self) -> set[str]:
        if self._passwords is None:
            self._passwords = set()
            parse_logs(
                self.files, [name for names in log_files(self.files) for name in names], Problems(), self._passwords
            )
        return self._passwords

    def can_redact(self, name: str, text: str) -> bool:
        return not hides_its_passwords(name, text)

    def device_log(self) -> Iterator[tuple[str, Array, Array]]:
        with self.problems.concerning("device_log"):
            yield from device_log_blocks(self.files, self.problems)

    def fingerprint(self) -> str:
        return self.files.fingerprint(with_name=self._named_by_folder) + self._mark

    @cached_property
    def _ordered(self) -> tuple[list[Log], LogOffsets]:
        with self.problems.concerning(*FROM_RUNNER_LOGS, "screen_text"):
            steps = parse_logs(self.files, self._step_files, self.problems, self._passwords)
            return in_order(self._summary_logs + steps)

    @property
    def _logs(self) -> list[Log]:
        return self._ordered[0]

    def _streams_with_rows(self, streams: list[str], skim: bool) -> list[str]:
        # A notice, or a line that is lost, can put other tables in doubt, so it must be known from the start.
        is_plain = skim and not any(map(loss.has_notices, streams))
        skimmed = skimmed_streams(self.files) if is_plain else None
        return streams_by_first_event(self._events) if skimmed is None else skimmed

    @cached_property
    def _events(self) -> list[Block]:
        with self.problems.concerning("events", *["network"] * self._has_in_app):
            events = read_events(self.files, self.problems, self._clocks)
        for block in events:
            if loss.has_notices(block.stream):
                loss.note_capture_notices(block.as_lists(), self.problems)
        return events

    @cached_property
    def _requests(self) -> list[Row]:
        in_app = in_app_events(self._events) if self._has_in_app else []
        with self.problems.concerning("network"):
            exchanges = Exchanges(self.files, self.problems, self._clocks)
            exchanges.read_files()
            add_streams(exchanges, in_app, self._clocks)
        return exchanges.rows

    def _network(self) -> Records:
        rows = self._requests
        del self._requests
        return rows

    def _event_columns(self) -> Records:
        columns = merged(self._events)
        if self.unread and not self._has_in_app:
            del self._events
        return columns

    def _screen_text(self) -> Records:
        with self.problems.concerning("screen_text"):
            return LoggedScreens(self.files, self.problems, self._logs).rows

    def _trace(self) -> Records:
        with self.problems.concerning("trace"):
            return trace_columns(self.files, self.problems, self._clocks)

    def _side_file(self, name: str) -> Json:
        """A small JSON object beside the logs. A malformed one counts as missing."""
        if (name := self.files.by_lower_case.get(name, "")) == "":
            return None
        try:
            value, mended = jsonio.parse(without_bom(self.files.read(name, _SIDE_FILE_BYTES)))
            if not isinstance(value, dict):
                raise jsonio.BadJson("it is not a JSON object")
        except (UnreadableError, jsonio.BadJson) as error:
            self.problems.note("unreadable", name, None, str(error))
            if name.lower() != CLOCK_FILE:
                self.problems.note_gap("unreadable", name, None, str(error), "summary")
            return None
        if mended:
            self.problems.note("repaired", name, None, mended)
        return value

    _READERS: ClassVar[dict[str, Callable[["TrailblazeRecords"], Records]]] = {
        "trailblaze_logs": lambda self: log_rows(self._logs, self.files),
        "tools": lambda self: tool_rows(self._logs),
        "objectives": lambda self: objective_rows(self._logs),
        "llm_calls": lambda self: llm_call_rows(self._logs),
        "network": _network,
        "events": _event_columns,
        "screen_text": _screen_text,
        "trace": _trace,
    }


def _tell_all(logs: list[Log]) -> bool:
    """Whether the run's start and end are among them, on the host's clock."""
    has_both = sum("sessionStatus" in log.fields for log in logs) >= 2
    return has_both and not any(log.fields.get("clock") == "device" for log in logs)
