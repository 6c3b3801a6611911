"""Trailblaze's files, as far as a stored session's rows give them back."""

from collections.abc import Iterator, Sequence

import msgspec

from trailsift.snapshot.formats.stored import StoredSession
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import CI_FILES, DROPPED, HEAVY_LOG_KEYS, PROPERTIES_HOLE

# Whoever reads the folder as a session of Trailblaze's own knows this file.
_LOSS_MARKER = "capture-incomplete.txt"


def rebuilt_files(session: StoredSession, missing: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Its logs, CI files, device logs and event streams. Records stay on the lines that they are cited by."""
    if session.summary["format"] != "trailblaze":
        return
    yield _LOSS_MARKER, "\n".join(["Rebuilt by trailsift from a store that did not keep all.", *missing, ""]).encode()
    yield from (
        (name, session.summary[column].encode()) for name, column in CI_FILES.items() if session.summary[column]
    )
    yield from ((row["file"], _log(session, row)) for row in session.tables["trailblaze_logs"])
    events = [row for row in session.tables["events"] if row["derived_from"] is None]
    yield from _by_line(session.tables["device_log"], session.device_lines())
    yield from _by_line(events, [_event(session, row) for row in events])


def dropped_keys(log: Row) -> list[str]:
    return [key for key, (column, _) in HEAVY_LOG_KEYS.items() if log[f"{column}_ref"] == DROPPED]


def event_payload(event: Row) -> str | None:
    """As JSON, unless it is a heavy value."""
    envelope: str | None = event["envelope"]
    return envelope and envelope.replace(PROPERTIES_HOLE, event["properties"] or "")


def _log(session: StoredSession, row: Row) -> bytes:
    fields = msgspec.json.decode(row["fields"], type=dict[str, msgspec.Raw])
    for key, (column, part) in HEAVY_LOG_KEYS.items():
        if (ref := row[f"{column}_ref"]) not in (None, DROPPED):
            fields[key] = msgspec.Raw(session.payload(part, ref))
    marks = {"droppedKeys": keys} if (keys := dropped_keys(row)) else {}
    return msgspec.json.format(msgspec.json.encode({**fields, **marks}))


def _event(session: StoredSession, row: Row) -> str:
    line = {
        name: row[column] for name, column in (("timeMs", "time_ms"), ("clock", "clock")) if row[column] is not None
    }
    if row["data_ref"] == DROPPED:
        line["dataDropped"] = True
    else:
        payload = event_payload(row) if row["data_ref"] is None else session.payload("bodies", row["data_ref"])
        line["data"] = msgspec.Raw(payload or "null")
    return msgspec.json.encode(line).decode()


def _by_line(rows: Sequence[Row], texts: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    files: dict[str, dict[int, str]] = {}
    for row, text in zip(rows, texts, strict=True):
        lines = files.setdefault(row["file"].removesuffix(".gz"), {})
        lines[row["line"] or len(lines) + 1] = text
    for name, lines in files.items():
        yield name, "".join(f"{lines.get(number, '')}\n" for number in range(1, max(lines) + 1)).encode()
