"""Event streams: every row under `events/`, merged in time order."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, cast

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import is_analytics, is_in_app_network
from trailsift.snapshot.columns import ORDER, Columns, JsonLines, Repeats
from trailsift.snapshot.formats.lines import USUAL_TIMES, CaptureFile, decode_all, split_lines, without_twins
from trailsift.snapshot.formats.trailblaze.analytics import analytics_columns
from trailsift.snapshot.formats.trailblaze.clocks import Clocks
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.jsonio import Json
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row

ColumnLists = dict[str, list[Any]]
_UsualTime = Annotated[int, msgspec.Meta(gt=USUAL_TIMES[0], lt=USUAL_TIMES[1])]
# macOS keeps a file's attributes in a twin whose name starts with `._`.
_STREAM_FILE = re.compile(r"events/(?!\._)([^/]+?)(?:\.json)?\.ndjson(?:\.gz)?", re.IGNORECASE)


class _Envelope(msgspec.Struct, rename="camel", gc=False):
    time_ms: _UsualTime
    data: Json
    clock: Json = None
    clock_stream: Json = None
    sources: Json = msgspec.field(default=None, name="from")


class _Time(msgspec.Struct, rename="camel", gc=False):
    time_ms: _UsualTime


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_TIME = msgspec.json.Decoder(_Time)


def stream_files(sizes: Mapping[str, int]) -> dict[str, str]:
    """Each stream's name by its file, in name order."""
    streams = {found[0]: found[1] for found in map(_STREAM_FILE.fullmatch, sizes) if found}
    return {name: streams[name] for name in sorted(without_twins(streams, sizes))}


class Block(NamedTuple):
    """Consecutive rows of one stream. Columns that would be all NULL are left out."""

    file: str
    stream: str
    columns: Columns

    @property
    def length(self) -> int:
        return len(self.columns["line"])

    def as_lists(self) -> ColumnLists:
        shared = {"file": [self.file] * self.length, "stream": [self.stream] * self.length}
        return shared | {name: list(values) for name, values in self.columns.items()}


def read_events(files: SessionFiles, problems: Problems, clocks: Clocks) -> list[Block]:
    blocks = []
    for name, stream in stream_files(files.sizes).items():
        file = CaptureFile(name, problems, "events", stream)
        for first_line, block in file.blocks(files):
            blocks.append(_read_block(file, stream, block, first_line, clocks, stream in files.derived_streams))
    return [block for block in blocks if block.length]


def event_columns(file: CaptureFile, stream: str, block: bytes, first_line: int, clocks: Clocks) -> ColumnLists:
    """The columns of the `events` table for a block of a captured stream."""
    return _read_block(file, stream, block, first_line, clocks, derived=False).as_lists()


def _read_block(file: CaptureFile, stream: str, block: bytes, first_line: int, clocks: Clocks, derived: bool) -> Block:
    rows = decode_all(split_lines(block), _ENVELOPE.decode)
    lines: Sequence[int] = range(first_line, first_line + len(rows or ()))
    if rows is None:
        lines, values = file.rows(block, first_line)
        rows = [_envelope(file, line, value) for line, value in zip(lines, values, strict=True)]
    payloads = [row.data for row in rows]
    columns: Columns = {"line": lines, "time_ms": [row.time_ms for row in rows]}
    if "device" in [row.clock for row in rows if row.clock]:
        columns["clock"] = ["device" if row.clock == "device" else None for row in rows]
        columns["clock_shift_ms"] = [
            clocks.shift(jsonio.text(row.clock_stream) or stream, row.time_ms) if row.clock == "device" else None
            for row in rows
        ]
    if derived:
        columns["derived_from"] = [jsonio.dumps(jsonio.items(row.sources)) for row in rows]
    heavy = is_in_app_network(stream) and not derived
    if is_analytics(stream) and not derived:
        columns |= analytics_columns(payloads, cut_out=not heavy)
    encoded = JsonLines(jsonio.encode_lines(payloads))
    return Block(file.name, stream, columns | ({"data_ref": list(encoded)} if heavy else {"envelope": encoded}))


def _envelope(file: CaptureFile, line: int, value: Json) -> _Envelope:
    """Any other row: one with no envelope, or with its time missing or in another form."""
    row = jsonio.members(value)
    times = [time for time in (row.get("timeMs"), row.get("timestampMs")) if time is not None]
    time = min(times, key=lambda each: type(each) not in (int, float), default=None)
    return _Envelope(
        cast(int, file.time(line, time)),
        row.get("data", value),
        row.get("clock"),
        row.get("clockStream"),
        row.get("from"),
    )


def merged(blocks: list[Block]) -> Columns:
    """The blocks as one set of columns, to be put in ORDER of time."""
    if not blocks:
        return {}
    lengths = [block.length for block in blocks]
    columns: Columns = {}
    for name, sample in {name: values for block in blocks for name, values in block.columns.items()}.items():
        parts = [(block.columns.get(name), block.length) for block in blocks]
        if isinstance(sample, JsonLines):
            columns[name] = JsonLines(b"".join([part.encoded if part else b"\n" * length for part, length in parts]))
        else:
            columns[name] = []
            for part, length in parts:
                columns[name] += part or [None] * length
    return columns | {
        "file": Repeats([block.file for block in blocks], lengths),
        "stream": Repeats([block.stream for block in blocks], lengths),
        ORDER: sorted(range(sum(lengths)), key=_sort_keys(columns["time_ms"]).__getitem__),
    }


def _sort_keys(times: list[Any]) -> list[int]:
    """No time sorts as 0."""
    return times if all(times) else [time or 0 for time in times]


def streams_by_first_event(blocks: list[Block]) -> list[str]:
    ordered = sorted(blocks, key=lambda block: min(_sort_keys(block.columns["time_ms"])))
    return list(dict.fromkeys(block.stream for block in ordered))


def skimmed_streams(files: SessionFiles) -> list[str] | None:
    """As `streams_by_first_event`, without building any payload. None if some line needs a closer look."""
    problems, firsts = Problems(), []
    for name, stream in stream_files(files.sizes).items():
        for _, block in CaptureFile(name, problems, "events", stream).blocks(files):
            if (rows := decode_all(split_lines(block), _TIME.decode)) is None:
                return None
            firsts.append((min([row.time_ms for row in rows]), stream))
    firsts.sort(key=lambda first: first[0])
    return None if problems.rows else list(dict.fromkeys(stream for _, stream in firsts))


def in_app_events(blocks: list[Block]) -> list[Row]:
    """The rows of the app's own network streams, in time order."""
    tables = [block.as_lists() for block in blocks if "data_ref" in block.columns]
    rows = [dict(zip(table, cells, strict=True)) for table in tables for cells in zip(*table.values(), strict=True)]
    return sorted(rows, key=lambda row: row["time_ms"] or 0)
