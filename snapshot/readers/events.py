"""Event streams: every row under `events/`, merged in time order."""

import re
from collections.abc import Iterable
from itertools import pairwise
from operator import itemgetter
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.files import SessionFiles
from trailsift.snapshot.readers.analytics import analytics_columns, is_analytics
from trailsift.snapshot.readers.clocks import Clocks
from trailsift.snapshot.readers.lines import CaptureFile
from trailsift.snapshot.readers.problems import Problems

Columns = dict[str, list[Any]]
_STREAM_FILE = re.compile(r"events/([^/]+?)(?:\.json)?\.ndjson", re.IGNORECASE)


def stream_files(names: Iterable[str]) -> dict[str, str]:
    """Each stream's name by its file, in name order."""
    return {found[0]: found[1] for found in map(_STREAM_FILE.fullmatch, sorted(names)) if found}


def is_in_app_network(stream: str) -> bool:
    return "network" in stream.lower()


def read_events(files: SessionFiles, problems: Problems, clocks: Clocks) -> Columns:
    blocks = []
    for name, stream in stream_files(files.sizes).items():
        file = CaptureFile(name, problems, "events", stream)
        for first_line, block in file.blocks(files):
            blocks.append(event_columns(file, stream, block, first_line, clocks, stream in files.derived_streams))
    return in_time_order(blocks)


def event_columns(
    file: CaptureFile, stream: str, block: bytes, first_line: int, clocks: Clocks, derived: bool = False
) -> Columns:
    """The columns of the `events` table for a block of one stream. Columns that would be all NULL are left out."""
    lines, rows = file.rows(block, first_line)
    try:
        times, payloads = [row["timeMs"] for row in rows], [row["data"] for row in rows]
    except (KeyError, TypeError):
        times = [_time_of(jsonio.members(row)) for row in rows]
        payloads = [row["data"] if type(row) is dict and "data" in row else row for row in rows]
    if rows and (set(map(type, times)) != {int} or max(times) > jsonio.LARGEST or min(times) < -jsonio.LARGEST):
        times = [file.whole(line, "its time", _time_of(jsonio.members(r))) for line, r in zip(lines, rows, strict=True)]
    count = len(rows)
    columns: Columns = {"file": [file.name] * count, "stream": [stream] * count, "line": list(lines), "time_ms": times}
    if b'"device"' in block:
        _add_clocks(columns, [jsonio.members(row) for row in rows], stream, clocks)
    if derived:
        columns["derived_from"] = jsonio.dumps_each([jsonio.items(jsonio.members(row).get("from")) for row in rows])
    heavy = is_in_app_network(stream) and not derived
    if is_analytics(stream) and not derived:
        columns |= analytics_columns(payloads, cut_out=not heavy)
    columns["data_ref" if heavy else "envelope"] = jsonio.dumps_each(payloads)
    return columns


def _time_of(row: dict[str, Any]) -> Any:
    return row["timeMs"] if type(row.get("timeMs")) in (int, float) else row.get("timestampMs")


def _add_clocks(columns: Columns, rows: list[dict[str, Any]], stream: str, clocks: Clocks) -> None:
    columns["clock"] = ["device" if row.get("clock") == "device" else None for row in rows]
    columns["clock_shift_ms"] = [
        clock and clocks.shift(jsonio.text(row.get("clockStream")) or stream, time)
        for row, clock, time in zip(rows, columns["clock"], columns["time_ms"], strict=True)
    ]


def in_time_order(blocks: list[Columns]) -> Columns:
    """The blocks as one set of columns, sorted stably by time. No time sorts as 0."""
    merged: Columns = {name: [] for block in blocks for name in block}
    for block in blocks:
        for name, values in merged.items():
            values += block.get(name) or [None] * len(block["line"])
    times = merged.get("time_ms", [])
    times = [time or 0 for time in times] if None in times else times
    if all(earlier <= later for earlier, later in pairwise(times)):
        return merged
    reorder = itemgetter(*sorted(range(len(times)), key=times.__getitem__))
    return {name: list(reorder(values)) for name, values in merged.items()}
