"""Files read in blocks of whole lines, and NDJSON with its physical line numbers."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any

import msgspec

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Kind, Problems
from trailsift.snapshot.text import size


def without_bom(data: bytes) -> bytes:
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise UnreadableError("it was saved as UTF-16; save it as UTF-8")
    return data.removeprefix(BOM_UTF8)


def json_document(data: bytes) -> Any:
    return jsonio.parse(without_bom(data))[0]


def split_lines(block: bytes) -> list[bytes]:
    """The lines with their newlines. This is three times as fast as `bytes.split`."""
    return BytesIO(block).readlines()


def decode_all(lines: list[bytes], decode: Callable[[bytes], Any], *, check_depth: bool = True) -> list[Any] | None:
    """The value of every line, or None if any needs a closer look."""
    suspect = check_depth and max(map(len, lines), default=0) > jsonio.SHALLOW_BYTES
    crowded = filter(jsonio.may_be_too_deep, lines if suspect else ())
    try:
        return None if any(map(jsonio.too_deep, map(jsonio.loads, crowded))) else list(map(decode, lines))
    except jsonio.REFUSED:
        return None


def _compact_object(data: bytes) -> tuple[str | None, str | None]:
    value, mended = jsonio.parse(data)
    if type(value) is dict:
        return jsonio.dumps(value), mended
    return None, None if value is None else "it is not a JSON object, and was left out"


# Most requests have the headers of some recent one, and most spans the arguments.
_REMEMBERED_BYTES = 4096
_remembered_object = lru_cache(maxsize=1024)(_compact_object)


class CaptureFile:
    """One file of a capture, which knows what is in doubt when part of it cannot be read."""

    def __init__(self, name: str, problems: Problems, capture: str, stream: str | None = None) -> None:
        self.name = name
        self.problems = problems
        self._capture = capture
        self._stream = stream

    def lost(self, line: int | None, message: str, kind: Kind = "unreadable") -> None:
        self.problems.lost(kind, self.name, line, message, self._capture, self._stream)

    def mended(self, line: int | None, message: str) -> None:
        self.problems.note("repaired", self.name, line, message)

    def whole(self, line: int | None, field: str, value: Any) -> int | None:
        """A numeric field as an integer, with a note if it is a number that no column can hold."""
        number = jsonio.whole(value)
        if number is None and type(value) in (int, float):
            self.mended(line, f"{field} is out of range and was left out")
        return number

    def document(self, files: SessionFiles) -> Any:
        """The file as one JSON value, or None if it cannot be read."""
        try:
            value, mended = jsonio.parse(without_bom(files.read(self.name)))
        except (UnreadableError, jsonio.BadJson) as error:
            self.lost(None, str(error))
            return None
        if mended:
            self.mended(None, mended)
        return value

    def blocks(self, files: SessionFiles) -> Iterator[tuple[int, bytes]]:
        """Runs of lines, each with the number of its first line. Only the last may lack its final newline."""
        line, pending, too_long, previous = 1, b"", False, b""
        try:
            for position, chunk in enumerate(files.chunks(self.name)):
                line, previous = line + previous.count(b"\n"), b""
                chunk = chunk if position else without_bom(chunk)
                line_end = chunk.find(b"\n")
                if not too_long and len(pending) + (len(chunk) if line_end < 0 else line_end) > limits.LINE_BYTES:
                    self.lost(line, f"the line is longer than the limit of {size(limits.LINE_BYTES)}")
                    pending, too_long = b"", True
                if line_end < 0:
                    pending += b"" if too_long else chunk
                    continue
                if too_long:
                    line, chunk, too_long = line + 1, chunk[line_end + 1 :], False
                end = chunk.rfind(b"\n") + 1
                previous, pending = pending + chunk[:end], chunk[end:]
                if previous:
                    yield line, previous
        except UnreadableError as error:
            self.lost(None, str(error))
            return
        if pending:
            yield line + previous.count(b"\n"), pending

    def rows(self, block: bytes, first_line: int, shape: Any = None) -> tuple[Sequence[int], list[Any]]:
        """The JSON values of a block and their line numbers. `shape` is a msgspec Decoder of a Struct to fill.

        A Struct takes its free-form fields as Raw, for `json_object`, which checks their depth.
        """
        lines = split_lines(block)
        decode = shape.decode if shape else jsonio.loads
        if (values := decode_all(lines, decode, check_depth=not shape)) is not None:
            return range(first_line, first_line + len(lines)), values
        numbers, values = [], []
        for number, raw in enumerate(lines, first_line):
            if raw.isspace():
                continue
            try:
                values += decode_all([raw], decode, check_depth=not shape) or [self._second_try(raw, number, shape)]
                numbers.append(number)
            except jsonio.BadJson as error:
                if b"}\r{" in raw:
                    self.lost(number, "its lines end in a bare CR; save it with LF or CRLF")
                elif raw.endswith(b"\n") or jsonio.parse_or_none(raw) is not None:
                    self.lost(number, str(error))
                else:
                    self.lost(number, "the last line is cut off", "cut_off")
        return numbers, values

    def _second_try(self, raw: bytes, line: int, shape: Any) -> Any:
        value, mended = jsonio.parse(raw.rstrip())
        value = self.fill(shape.type, value, line) if shape else value
        if mended:
            self.mended(line, mended)
        return value

    def json_object(self, line: int, field: str, raw: msgspec.Raw) -> str | None:
        """A free-form field as compact JSON, if it is an object."""
        data = bytes(raw)
        try:
            text, mended = (_remembered_object if len(data) <= _REMEMBERED_BYTES else _compact_object)(data)
        except jsonio.BadJson as error:
            self.lost(line, f"{field} was left out: {error}")
            return None
        if mended:
            self.mended(line, f"{field}: {mended}")
        return text

    def fill(self, shape: Any, value: Any, line: int | None) -> Any:
        """A Struct from a JSON object, without the fields that are of the wrong type."""
        if not isinstance(value, dict):
            raise jsonio.BadJson("it is not a JSON object")
        try:
            return _filled(shape, value)
        except msgspec.ValidationError:
            usable: dict[str, Any] = {}
        for key, member in value.items():
            member = int(member) if type(member) is float else member
            try:
                _filled(shape, {key: member})
                usable[key] = member
            except msgspec.ValidationError:
                self.mended(line, f"{key} is of the wrong type or out of range, and was left out")
        return _filled(shape, usable)


def _filled(shape: Any, members: dict[str, Any]) -> Any:
    # `msgspec.convert` cannot make a Raw.
    return msgspec.json.decode(jsonio.encode(members), type=shape)
