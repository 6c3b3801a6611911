"""Reads one session into the rows of every table."""

from collections.abc import Iterator
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import FROM_RUNNER_LOGS, kinds_in_streams
from trailsift.snapshot.columns import Records
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import without_bom
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.formats.trailblaze import loss
from trailsift.snapshot.formats.trailblaze.clocks import CLOCK_FILE, Clocks
from trailsift.snapshot.formats.trailblaze.device_log import device_log_blocks, device_log_files
from trailsift.snapshot.formats.trailblaze.events import (
    in_app_events,
    merged,
    read_events,
    stream_files,
    streams_by_first_event,
)
from trailsift.snapshot.formats.trailblaze.llm_calls import llm_call_rows
from trailsift.snapshot.formats.trailblaze.logs import log_rows, read_logs
from trailsift.snapshot.formats.trailblaze.network import Exchanges, network_files
from trailsift.snapshot.formats.trailblaze.objectives import objective_rows
from trailsift.snapshot.formats.trailblaze.screen_text import Screens
from trailsift.snapshot.formats.trailblaze.summary import summary_row
from trailsift.snapshot.formats.trailblaze.tools import tool_rows
from trailsift.snapshot.formats.trailblaze.trace import trace_columns
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems

_SIDE_FILE_BYTES = 4 << 20


class TrailblazeRecords(SessionRecords):
    """Everything in a session but its device log, which is read last and in blocks."""

    def __init__(self, files: SessionFiles) -> None:
        self.files = files
        self.problems = problems = Problems()
        derived = files.derived_streams
        loss.note_refused_files(files, problems)
        loss.note_loss_markers(files, problems)
        logs, offsets = read_logs(files, problems)
        clocks = Clocks(offsets, self._side_file(CLOCK_FILE))
        events = read_events(files, problems, clocks)
        for block in events:
            if loss.has_notices(block.stream):
                loss.note_capture_notices(block.as_lists(), problems)
        exchanges = Exchanges(files, problems, clocks)
        exchanges.read_files()
        for event in in_app_events(events):
            exchanges.add_in_app(jsonio.loads(event["data_ref"]), {"clock": None, **event})
        screens = Screens(files, problems, logs)
        tables: dict[str, Records] = {
            "trailblaze_logs": log_rows(logs, files),
            "tools": tool_rows(logs),
            "objectives": objective_rows(logs),
            "llm_calls": llm_call_rows(logs),
            "network": exchanges.rows,
            "events": merged(events),
            "screen_text": screens.rows,
            "trace": trace_columns(files, problems, clocks),
        }
        summary = summary_row(logs, self._side_file("session_result.json"), self._side_file("host_ci_context.json"))
        self._named_by_folder = summary["session_id"] is None
        streams = sorted(set(stream_files(files.sizes).values()) - derived)
        summary.update(
            session_id=summary["session_id"] or files.name,
            format="trailblaze",
            event_streams=[stream for stream in streams_by_first_event(events) if stream not in derived],
            captured_streams=streams,
        )
        ran = {
            "network": exchanges.rows or network_files(files.sizes),
            "device_log": device_log_files(files.sizes),
            "screen_text": screens.rows,
            "trace": tables["trace"],
        }
        captured = [*FROM_RUNNER_LOGS, *kinds_in_streams(streams), *(kind for kind, found in ran.items() if found)]
        super().__init__(files, summary, captured, tables, problems)

    def device_log(self) -> Iterator[tuple[str, Any, Any]]:
        return device_log_blocks(self.files, self.problems)

    def fingerprint(self) -> str:
        return self.files.fingerprint(with_name=self._named_by_folder)

    def _side_file(self, name: str) -> Any:
        """A small JSON object beside the logs. A malformed one counts as missing."""
        if (name := self.files.by_lower_case.get(name, "")) == "":
            return None
        try:
            value, mended = jsonio.parse(without_bom(self.files.read(name, _SIDE_FILE_BYTES)))
            if not isinstance(value, dict):
                raise jsonio.BadJson("it is not a JSON object")
        except (UnreadableError, jsonio.BadJson) as error:
            self.problems.note("unreadable", name, None, str(error))
            return None
        if mended:
            self.problems.note("repaired", name, None, mended)
        return value
