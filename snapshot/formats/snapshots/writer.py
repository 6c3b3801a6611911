"""Writes a stored session as one of Trailblaze's snapshots, with the marks by which its runner refuses what is gone."""

import gzip
from collections.abc import Callable, Iterator, Sequence

import msgspec

from trailsift.snapshot import limits
from trailsift.snapshot.formats.snapshots.reader import FORMAT
from trailsift.snapshot.formats.stored import StoredSession
from trailsift.snapshot.formats.trailblaze.rebuilding import event_payload
from trailsift.snapshot.jsonio import JsonObject, JsonView
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import DROPPED, HEAVY_LOG_KEYS

INDEX = "index.json"
# For a collection and its rows, each record's `kind`, `summary` and `detail`, as a survey would see them.
Describe = Callable[[str, Sequence[Row]], Sequence[JsonView]]
_NOT_IN_SUMMARY = ("build", "tags", "stackTrace", "resultFile", "resultLine")
# By collection, the columns that go in as they are, and those that hold JSON.
_COLUMNS = {
    "trailblaze_logs": ("type index", ""),
    "tools": ("name successful duration_ms error device_name log_index", "args"),
    "objectives": ("step prompt status recorded_tools start_ms end_ms explanation", ""),
    "network": (
        "id method url host path query status source end_ms duration_ms device_name trail_phase response_line "
        "response_file body_files",
        "request_headers response_headers",
    ),
    "analytics": ("stream name source event_index", "properties"),
    "events": ("stream", "derived_from"),
    "screen_text": ("text source capture_id screenshot step_index visible bounds", ""),
    "device_log": ("text", ""),
    "trace": ("name category ts duration_us", "args"),
}


def has_snapshot(summary: Row) -> bool:
    """Trailblaze's runner takes every snapshot for one of its own sessions, with all of its logs."""
    return "trailblaze_logs" in summary["captured"]


def _camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))


def _present(fields: JsonView) -> JsonObject:
    return {_camel(name): value for name, value in fields.items() if value is not None}


def _more_of_log(session: StoredSession, row: Row) -> JsonObject:
    heavy = [key for key, (column, _) in HEAVY_LOG_KEYS.items() if row[f"{column}_ref"] is not None]
    return {"log": msgspec.Raw(row["fields"]), "dropped_keys": heavy or None}


def _more_of_request(session: StoredSession, row: Row) -> JsonObject:
    ref, length = row["request_body_ref"], None
    if ref is not None:
        # A store that dropped a body knows only that it was over the limit.
        length = limits.REQUEST_BODY_CHARACTERS + 1 if ref == DROPPED else len(session.payload("bodies", ref))
    return {
        "ok": 200 <= (row["status"] or 0) < 400,
        "failed": bool(row["aborted"]) or row["status"] is None,
        "start_ms": row["time_ms"] or 0,
        "request_body": row["request_text"],
        "request_body_length": length,
        "had_response_body": row["response_body_ref"] is not None or None,
    }


def _more_of_event(session: StoredSession, row: Row) -> JsonObject:
    return {"data": msgspec.Raw(event_payload(row) or "null")} if row["data_ref"] is None else {"data_dropped": True}


_MORE = {"trailblaze_logs": _more_of_log, "network": _more_of_request, "events": _more_of_event}


def _records(session: StoredSession, name: str, rows: Sequence[Row], describe: Describe) -> Iterator[JsonObject]:
    plain, of_json = map(str.split, _COLUMNS[name])
    for row, described in zip(rows, describe(name, rows), strict=True):
        yield _present(
            {
                **described,
                **{column: row.get(column) for column in ("file", "line", "time_ms", "clock", *plain)},
                **{column: row[column] and msgspec.Raw(row[column]) for column in of_json},
                **(_MORE[name](session, row) if name in _MORE else {}),
            }
        )


def snapshot_of(session: StoredSession, summary: JsonView, describe: Describe) -> tuple[bytes, JsonObject]:
    """The file's content, and its summary for the index. `summary` is the one that surveys see."""
    own = {name: value for name, value in summary.items() if name not in _NOT_IN_SUMMARY}
    stored = session.tables
    tables = stored | {
        "analytics": [row | {"event_index": at} for at, row in enumerate(stored["events"]) if row["name"] is not None],
        "device_log": [
            row | {"text": text} for row, text in zip(stored["device_log"], session.device_lines(), strict=True)
        ],
    }
    document: JsonObject = {"format": FORMAT, "summary": own}
    for name in _COLUMNS:
        document[_camel(name.removeprefix("trailblaze_"))] = [*_records(session, name, tables[name], describe)]
    document["trailsift"] = {
        "tags": msgspec.Raw(session.summary["tags"]),
        "gaps": msgspec.Raw(session.summary["gaps"]),
        "problems": stored["problems"],
        "captured": session.summary["captured"],
    }
    return gzip.compress(msgspec.json.encode(document), 6, mtime=0), own


def index_of(listed: Sequence[tuple[str, int, JsonView]]) -> bytes:
    """Takes each snapshot's file name, size and summary."""
    sessions = [{"file": file, "bytes": size, "summary": summary} for file, size, summary in listed]
    return msgspec.json.encode({"format": FORMAT, "sessions": sessions})
