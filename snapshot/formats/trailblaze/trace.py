"""Timing spans, from `trace.json`."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import CaptureFile, without_bom
from trailsift.snapshot.formats.trailblaze.clocks import Clocks
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems


class _Span(msgspec.Struct, gc=False):
    name: str | None = None
    cat: str | None = None
    ts: jsonio.Whole | None = None
    dur: jsonio.Whole | None = None
    args: msgspec.Raw = jsonio.ABSENT
    clock: str | None = None


_OPENING = re.compile(r"\s*\[\s*")
_COMMA = re.compile(r"\s*,\s*")
_decode_spans = msgspec.json.Decoder(list[_Span]).decode


def trace_columns(files: SessionFiles, problems: Problems, clocks: Clocks) -> dict[str, list[Any]]:
    if (name := files.by_lower_case.get("trace.json")) is None:
        return {}
    file = CaptureFile(name, problems, "trace")
    try:
        by_position = _spans(file, without_bom(files.read(name)))
    except (UnreadableError, jsonio.BadJson) as error:
        file.lost(None, str(error))
        return {}
    spans = list(by_position.values())
    starts = [span.ts or 0 for span in spans]
    columns: dict[str, list[Any]] = {
        "file": [name] * len(spans),
        "line": list(by_position),
        "time_ms": [(start + 500) // 1000 for start in starts],
        "name": [span.name or "" for span in spans],
        "category": [span.cat or "" for span in spans],
        "ts": starts,
        "duration_us": [span.dur or 0 for span in spans],
        "args": [(span.args and file.json_object(at, "args", span.args)) or "{}" for at, span in by_position.items()],
    }
    if on_device := [at for at, span in enumerate(spans) if span.clock == "device"]:
        _align(columns, on_device, clocks)
    return columns


def _spans(file: CaptureFile, data: bytes) -> dict[int, _Span]:
    try:
        return dict(enumerate(_decode_spans(data)))
    except jsonio.REFUSED:
        values, mended = _whole_part(file, data)
    if not isinstance(values, list):
        raise jsonio.BadJson("it is not a JSON array")
    if mended:
        file.mended(None, mended)
    spans = {}
    for position, value in enumerate(values):
        try:
            spans[position] = file.fill(_Span, value, position)
        except jsonio.BadJson as error:
            file.lost(position, str(error))
    return spans


def _whole_part(file: CaptureFile, data: bytes) -> tuple[Any, str | None]:
    """The array, or as much as was written of it: a run that dies leaves it unclosed."""
    try:
        return jsonio.parse(data)
    except jsonio.BadJson:
        text, decoder, end, count = data.decode("utf-8", "replace"), json.JSONDecoder(), 0, 0
        with suppress(ValueError, RecursionError):
            while mark := (_COMMA if count else _OPENING).match(text, end):
                end, count = decoder.raw_decode(text, mark.end())[1], count + 1
        if not count:
            raise
    whole = jsonio.parse(text[:end].encode() + b"]")
    file.lost(count, "it breaks off here, and any later spans are lost", "cut_off")
    return whole


def _align(columns: dict[str, list[Any]], on_device: list[int], clocks: Clocks) -> None:
    times, offset = columns["time_ms"], clocks.offsets.session_wide
    columns.update(clock=[None] * len(times), clock_shift_ms=[None] * len(times))
    for at in on_device:
        if offset is None or clocks.start_device_was_measured:
            columns["clock"][at], columns["clock_shift_ms"][at] = "device", clocks.shift("", times[at])
        else:
            times[at] += offset
