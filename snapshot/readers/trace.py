"""Timing spans, from `trace.json`."""

from typing import Any

from trailsift.snapshot.files import SessionFiles
from trailsift.snapshot.jsonio import dumps, text
from trailsift.snapshot.readers.clocks import Clocks
from trailsift.snapshot.readers.lines import CaptureFile
from trailsift.snapshot.readers.problems import Problems


def trace_rows(files: SessionFiles, problems: Problems, clocks: Clocks) -> list[dict[str, Any]]:
    if (name := files.by_lower_case.get("trace.json")) is None:
        return []
    file = CaptureFile(name, problems, "trace")
    spans = file.document(files)
    if spans is not None and not isinstance(spans, list):
        file.lost(None, "it is not a JSON array")
        return []
    rows = []
    for position, span in enumerate(spans or ()):
        if type(span) is not dict:
            file.lost(position, "it is not a JSON object")
            continue
        started, args = file.whole(position, "ts", span.get("ts")) or 0, span.get("args")
        row = {
            "file": name,
            "line": position,
            "time_ms": (started + 500) // 1000,
            "name": text(span.get("name")) or "",
            "category": text(span.get("cat")) or "",
            "ts": started,
            "duration_us": file.whole(position, "dur", span.get("dur")) or 0,
            "args": dumps(args) if args and type(args) is dict else "{}",
        }
        if span.get("clock") == "device":
            _align(row, clocks)
        rows.append(row)
    return rows


def _align(row: dict[str, Any], clocks: Clocks) -> None:
    offset = clocks.offsets.session_wide
    if offset is None or clocks.start_device_was_measured:
        row.update(clock="device", clock_shift_ms=clocks.shift("", row["time_ms"]))
    else:
        row["time_ms"] += offset
