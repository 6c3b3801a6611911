"""Reads a Trailblaze snapshot. What Trailblaze dropped is marked as dropped, so it refuses as in any store."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated, Any, cast

import msgspec
import pyarrow as pa

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.formats.trailblaze.events import stream_files
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.formats.trailblaze.session import TrailblazeRecords
from trailsift.snapshot.inputs.files import HeldFiles
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.jsonio import Json, JsonObject
from trailsift.snapshot.problems import Gap, Problems
from trailsift.snapshot.rows import ProblemRow, Row
from trailsift.snapshot.schema import DROPPED
from trailsift.snapshot.text import size

_CONTENT = "snapshot.json.gz"
FORMAT = "trailblaze-session-snapshot/1"
Whole = Annotated[int, msgspec.Meta(ge=-jsonio.LARGEST, le=jsonio.LARGEST)]


class _Part(msgspec.Struct, rename="camel", kw_only=True):
    pass


class _Ci(_Part):
    job_id: str | None = None
    agent_name: str | None = None
    zip_filename: str | None = None


class _Summary(_Part):
    id: Annotated[str, msgspec.Meta(min_length=1)]
    outcome: str
    title: str | None = None
    trail_id: str | None = None
    test_key: str | None = None
    target: str | None = None
    platform: str | None = None
    app_id: str | None = None
    app_version: str | None = None
    driver: str | None = None
    device_classifiers: list[str] = []
    failure_reason: str | None = None
    started_at_ms: Whole | None = None
    ended_at_ms: Whole | None = None
    duration_ms: Whole | None = None
    event_streams: list[str] = []
    has_network_capture: bool = False
    has_device_log: bool = False
    metadata: dict[str, str] = {}
    ci: _Ci = msgspec.field(default_factory=_Ci)


class _Record(_Part, kw_only=True):
    file: str
    line: Whole | None = None
    time_ms: Whole | None = None
    clock: str | None = None


class _Log(_Record):
    log: JsonObject
    dropped_keys: list[str] = []


class _Event(_Record):
    data: Json = None
    data_dropped: bool = False


class _Analytics(_Record):
    name: str
    source: str | None = None
    properties: JsonObject = {}


class _Exchange(_Record):
    id: str
    method: str
    url: str
    host: str
    path: str
    source: str = ""
    query: str | None = None
    status: Whole | None = None
    end_ms: Whole | None = None
    duration_ms: Whole | None = None
    device_name: str | None = None
    trail_phase: str | None = None
    response_line: Whole | None = None
    response_file: str | None = None
    body_files: list[str] | None = None
    failed: bool = False
    request_headers: JsonObject | None = None
    response_headers: JsonObject | None = None
    request_body: str | None = None
    request_body_length: int | None = None
    had_response_body: bool = False


class _ScreenText(_Record):
    text: str
    source: str = "text"
    capture_id: str | None = None
    screenshot: str | None = None
    step_index: Whole | None = None
    visible: bool = True
    bounds: tuple[Whole, Whole, Whole, Whole] | None = None


class _DeviceLine(_Record):
    text: str


class _Span(_Record):
    name: str
    category: str
    ts: Whole
    duration_us: Whole
    args: JsonObject = {}


class _Problem(_Part):
    file: str
    line: Whole | None
    kind: str
    message: str
    concerns: list[str] | None


class _Addendum(_Part):
    """What `trailsift export` adds, since Trailblaze's own fields have no place for it."""

    tags: dict[str, str]
    gaps: list[Gap]
    problems: list[_Problem]
    captured: list[str]


class _Snapshot(_Part):
    summary: _Summary
    logs: list[_Log]
    network: list[_Exchange]
    analytics: list[_Analytics]
    events: list[_Event]
    screen_text: list[_ScreenText]
    device_log: list[_DeviceLine]
    trace: list[_Span]
    trailsift: _Addendum | None = None


class SnapshotRecords(SessionRecords):
    """Logs and events go through the usual readers, as the files they came from. The rest is taken as it stands."""

    # A session's own files replace its snapshot.
    detail = 0

    def __init__(self, file: File) -> None:
        packed = HeldFiles(file.path, {_CONTENT: file.read()})
        snapshot = _parse(packed.read(_CONTENT))
        streams: dict[str, list[_Event]] = {}
        for event in snapshot.events:
            streams.setdefault(event.file, []).append(event)
        stream_names = stream_files(dict.fromkeys(streams, 1))
        if not all(LOG_FILE.fullmatch(log.file) for log in snapshot.logs) or len(stream_names) < len(streams):
            raise UnreadableError("it names files that no session has")
        named = {(each.file, each.line): each for each in snapshot.analytics}
        files = {log.file: msgspec.json.encode(log.log | dict.fromkeys(log.dropped_keys, "")) for log in snapshot.logs}
        files |= {name: b"".join(_event_line(event, named) for event in events) for name, events in streams.items()}
        read = TrailblazeRecords(HeldFiles(file.path, files))
        tables = read.tables
        events: Any = tables["events"]
        if events:
            events["line"] = [
                streams[name][at - 1].line for name, at in zip(events["file"], events["line"], strict=True)
            ]
        tables["network"] = _columns([_exchange_row(exchange) for exchange in snapshot.network])
        joined = {name for exchange in snapshot.network for name in (exchange.file, exchange.response_file)}
        for name, stream in stream_names.items():
            if stream.startswith("network.") and name not in joined:
                message = "a snapshot leaves out a browser's requests; pack the session's own files"
                read.problems.lost("unreadable", name, None, message, "network")
        tables["screen_text"] = _columns([msgspec.structs.asdict(each) for each in snapshot.screen_text])
        spans = [msgspec.structs.asdict(span) | {"args": jsonio.dumps(span.args)} for span in snapshot.trace]
        tables["trace"] = _columns(spans)
        ran = {
            "network": snapshot.summary.has_network_capture,
            "device_log": snapshot.summary.has_device_log,
            "screen_text": snapshot.screen_text,
            "trace": snapshot.trace,
        }
        captured = {*read.summary["captured"], *ran} - {kind for kind, found in ran.items() if not found}
        problems = read.problems
        if added := snapshot.trailsift:
            self.tags, self.is_secondhand, captured = added.tags, True, {*added.captured}
            noted = cast(list[ProblemRow], [msgspec.structs.asdict(each) for each in added.problems])
            problems = Problems.of(noted, [*problems.gaps, *added.gaps])
        super().__init__(packed, read.summary | _summary_row(snapshot.summary), captured, tables, problems)
        self._device_lines = snapshot.device_log

    def device_log(self) -> Iterator[tuple[str, Array, Array]]:
        for file, group in groupby(self._device_lines, lambda line: line.file):
            lines = list(group)
            yield (
                file,
                pa.array([each.line for each in lines], pa.int64()),
                pa.array([each.text for each in lines], pa.string()),
            )


def _parse(packed: bytes) -> _Snapshot:
    most = min(limits.WHOLE_FILE_BYTES, max(limits.EXPANSION_ALLOWANCE_BYTES, len(packed) * limits.EXPANSION_RATIO))
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            data = file.read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableError(f"it is not a whole gzip file; it may have been cut off ({error})") from None
    if len(data) > most:
        raise UnreadableError(f"it expands to more than the limit of {size(most)}")
    try:
        document = jsonio.members(jsonio.parse(data)[0])
        if document.get("format") != FORMAT:
            raise UnreadableError(f"it is not a snapshot of the format {FORMAT}")
        return msgspec.convert(document, _Snapshot)
    except (jsonio.BadJson, msgspec.ValidationError) as error:
        raise UnreadableError(f"it is not a valid snapshot: {error}") from None


def _event_line(event: _Event, named: dict[tuple[str, int | None], _Analytics]) -> bytes:
    data = event.data
    if event.data_dropped:
        found = named.get((event.file, event.line))
        data = {"name": found.name, "source": found.source, "properties": found.properties} if found else {}
    return msgspec.json.encode({"timeMs": event.time_ms, "clock": event.clock, "data": data}) + b"\n"


def _exchange_row(exchange: _Exchange) -> Row:
    row = msgspec.structs.asdict(exchange)
    row["aborted"] = row.pop("failed") and exchange.response_line is not None
    row["request_text"] = row.pop("request_body")
    row["request_body_ref"] = None if row.pop("request_body_length") is None else DROPPED
    row["response_body_ref"] = DROPPED if row.pop("had_response_body") else None
    for name in ("request_headers", "response_headers"):
        row[name] = None if row[name] is None else jsonio.dumps(row[name])
    return row


def _summary_row(summary: _Summary) -> Row:
    row = msgspec.structs.asdict(summary)
    row.update({f"ci_{name}": value for name, value in msgspec.structs.asdict(row.pop("ci")).items()})
    row["session_id"] = row.pop("id")
    return row | {
        "metadata": jsonio.dumps(summary.metadata),
        "device": "-".join(summary.device_classifiers) or summary.platform,
    }


def _columns(rows: Sequence[Row]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}
