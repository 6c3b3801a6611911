"""Event streams: every row under `events/`, merged in time order."""

import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, cast

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.files import SessionFiles
from trailsift.snapshot.readers.analytics import analytics_columns, is_analytics
from trailsift.snapshot.readers.clocks import Clocks
from trailsift.snapshot.readers.lines import CaptureFile, decode_all, split_lines
from trailsift.snapshot.readers.problems import Problems

Columns = dict[str, list[Any]]
# macOS keeps a file's attributes in a twin whose name starts with `._`.
_STREAM_FILE = re.compile(r"events/(?!\._)([^/]+?)(?:\.json)?\.ndjson", re.IGNORECASE)


class _Envelope(msgspec.Struct, rename="camel", gc=False):
    time_ms: jsonio.Whole
    data: Any
    clock: Any = None
    clock_stream: Any = None
    sources: Any = msgspec.field(default=None, name="from")


_ENVELOPE = msgspec.json.Decoder(_Envelope)


def stream_files(names: Iterable[str]) -> dict[str, str]:
    """Each stream's name by its file, in name order."""
    return dict(sorted((found[0], found[1]) for found in map(_STREAM_FILE.fullmatch, names) if found))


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
    rows = decode_all(split_lines(block), _ENVELOPE.decode)
    lines: Sequence[int] = range(first_line, first_line + len(rows or ()))
    if rows is None:
        lines, values = file.rows(block, first_line)
        rows = [_envelope(file, line, value) for line, value in zip(lines, values, strict=True)]
    payloads = [row.data for row in rows]
    columns: Columns = {
        "file": [file.name] * len(rows),
        "stream": [stream] * len(rows),
        "line": list(lines),
        "time_ms": [row.time_ms for row in rows],
    }
    if "device" in [row.clock for row in rows if row.clock]:
        columns["clock"] = ["device" if row.clock == "device" else None for row in rows]
        columns["clock_shift_ms"] = [
            clocks.shift(jsonio.text(row.clock_stream) or stream, row.time_ms) if row.clock == "device" else None
            for row in rows
        ]
    if derived:
        columns["derived_from"] = jsonio.dumps_each([jsonio.items(row.sources) for row in rows])
    heavy = is_in_app_network(stream) and not derived
    if is_analytics(stream) and not derived:
        columns |= analytics_columns(payloads, cut_out=not heavy)
    columns["data_ref" if heavy else "envelope"] = jsonio.dumps_each(payloads)
    return columns


def _envelope(file: CaptureFile, line: int, value: Any) -> _Envelope:
    """Any other row: one with no envelope, or with its time missing or in another form."""
    row = jsonio.members(value)
    time = row["timeMs"] if type(row.get("timeMs")) in (int, float) else row.get("timestampMs")
    return _Envelope(
        cast(int, file.whole(line, "its time", time)),
        row.get("data", value),
        row.get("clock"),
        row.get("clockStream"),
        row.get("from"),
    )


def in_time_order(blocks: list[Columns]) -> Columns:
    """The blocks as one set of columns, sorted stably by time. No time sorts as 0."""
    merged: Columns = {name: [] for block in blocks for name in block}
    for block in blocks:
        for name, values in merged.items():
            values += block.get(name) or [None] * len(block["line"])
    times = merged.get("time_ms", [])
    times = times if all(times) else [time or 0 for time in times]
    if sorted(times) != times:
        reorder = itemgetter(*sorted(range(len(times)), key=times.__getitem__))
        for values in merged.values():
            values[:] = reorder(values)
    return merged
