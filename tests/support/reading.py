"""Sessions written file by file, and everything a survey can see of them, as plain data."""

import json
import shutil
from types import SimpleNamespace

import msgspec

from trailsift.engine import run_surveys
from trailsift.engine.demo.recorder import iso
from trailsift.snapshot import DroppedDataError, pack
from trailsift.surveys import survey

START = 1_790_000_000_000
LOG = "xyz.block.trailblaze.logs.client.TrailblazeLog."
DROPPED = "<dropped>"
_SHARED = "kind summary file line time_ms clock host_time_ms detail"
_FIELDS = {
    "trailblaze_logs": "type index log",
    "tools": "name args successful duration_ms device_name",
    "objectives": "step prompt status recorded_tools start_ms end_ms explanation",
    "network": "id method url host path query status ok failed start_ms end_ms duration_ms source request_headers "
    "response_headers request_body response_body response_line response_file body_files trail_phase device_name",
    "analytics": "stream name source properties raw",
    "events": "stream data derived",
    "screen_text": "text source capture_id screenshot step_index visible bounds",
    "device_log": "text",
    "trace": "name category ts duration_us args",
}
COLLECTIONS = tuple(_FIELDS)


def log(kind, at=0, **fields):
    """A log whose time is `at` milliseconds after START."""
    return {"class": LOG + kind, **fields, "session": "run", **({} if at is None else {"timestamp": iso(START + at)})}


def status(variant, at=0, **fields):
    session_status = {"class": f"xyz.block.trailblaze.logs.model.SessionStatus.{variant}", **fields}
    return log("TrailblazeSessionStatusChangeLog", at, sessionStatus=session_status)


def tool(name, at=0, args=None, **fields):
    fields = {"successful": True, "durationMs": 0, **fields}
    return log("TrailblazeToolLog", at, toolName=name, trailblazeTool={"toolName": name, "raw": args or {}}, **fields)


def lines(*rows):
    """NDJSON. A row that is given as text or bytes is written as it is."""
    return b"".join(_encoded(row) + b"\n" for row in rows)


def _encoded(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)).encode()


def write_session(folder, files=None, logs=None):
    """A session of some files, by name, and of logs that get their ordinals. Without any log, it has only started."""
    if logs is None:
        logs = [status("Started")]
    named = {f"{ordinal:03}_Log.json": each for ordinal, each in enumerate(logs, 1)}
    for name, content in {**named, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_encoded(content))
    return folder


def _plain(record, name):
    try:
        value = getattr(record, name)
        return {key: value[key] for key in value} if name == "log" else value
    except DroppedDataError:
        return DROPPED


def seen_in(source):
    """The summary, records, problems and doubts of the one session in an input."""
    records = {}

    @survey
    def reads_everything(session):
        for collection, names in _FIELDS.items():
            records[collection] = [
                SimpleNamespace(**{name: _plain(record, name) for name in f"{_SHARED} {names}".split()})
                for record in getattr(session, collection)
            ]

    report = run_surveys([reads_everything], source, jobs=1)
    assert not report.unreadable
    (result,) = report.sessions
    assert not result.errors
    return SimpleNamespace(
        summary=msgspec.structs.replace(result.session, path=""),
        problems=[(problem.file, problem.line, problem.kind) for problem in result.problems],
        messages=[problem.message for problem in result.problems],
        doubts=[each.reason for each in result.inconclusive],
        fingerprint=result.inputs,
        **records,
    )


def zip_of(folder, into):
    return shutil.make_archive(into / folder.name, "zip", folder.parent, folder.name)


def seen_everywhere(folder):
    """What is seen in a session's directory, which its zip and a store that keeps everything must show too."""
    seen, scratch = seen_in(folder), folder.with_name(f"{folder.name}-forms")
    assert seen_in(zip_of(folder, scratch)) == seen
    pack(folder, scratch / "store", keep="trees,bodies,llm", redact=False, jobs=1)
    assert seen_in(scratch / "store") == seen
    return seen


def columns(records, names):
    """Some fields of each record, as tuples, or as bare values if only one is named."""
    rows = [tuple(getattr(record, name) for name in names.split()) for record in records]
    return rows if " " in names else [row[0] for row in rows]
