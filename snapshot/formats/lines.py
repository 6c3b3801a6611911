"""Files read in blocks of whole lines, and NDJSON with its physical line numbers."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from itertools import chain
from typing import Any

import msgspec
from zlib_ng import zlib_ng

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.inputs.files import CHUNK_BYTES, SessionFiles
from trailsift.snapshot.jsonio import Json
from trailsift.snapshot.problems import Kind, Problems
from trailsift.snapshot.text import size
from trailsift.snapshot.times import epoch_ms

GZIP_MAGIC = b"\x1f\x8b"
# Times between these are epoch milliseconds. Others need `CaptureFile.time`.
USUAL_TIMES = (10**10, 10**15)
# The years 2001 to 2286 in other units: each one's name, and how many of it make a second.
_OTHER_UNITS = {"seconds": 1, "microseconds": 10**6, "nanoseconds": 10**9}
_NUMBER = re.compile(r" *-?[0-9]{1,19}(\.[0-9]+)? *")


def plain_number(value: Json) -> Json:
    """A number that was written as a string, such as "500". Any other value is left as it is."""
    if type(value) is str and (number := _NUMBER.fullmatch(value)):
        return float(value) if number[1] else int(value)
    return value


def in_ms(time: Json) -> tuple[Json, str | None]:
    """A time in epoch milliseconds if it is plainly one, and the other unit that it had, if any."""
    time = plain_number(time)
    if type(time) is str and (written := epoch_ms(time)) is not None:
        return written, None
    for unit, per_second in _OTHER_UNITS.items() if type(time) in (int, float) else ():
        if 10**9 <= time // per_second < 10**10:
            return round(time * 1000) // per_second, unit
    return time, None


def without_twins(names: Iterable[str], sizes: Mapping[str, int]) -> list[str]:
    """Of `x` and `x.gz` one is read: the plain one, unless it is empty."""
    return [
        name
        for name in names
        if (not sizes.get(name[:-3]) if name.lower().endswith(".gz") else sizes[name] or f"{name}.gz" not in sizes)
    ]


def _unpacked(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A file's content, whether or not it was gzipped."""
    first = next(chunks, b"")
    if not first.startswith(GZIP_MAGIC):
        yield from chain([first], chunks)
        return
    inflater, packed, unpacked = zlib_ng.decompressobj(31), 0, 0
    try:
        for chunk in chain([first], chunks):
            packed, is_full = packed + len(chunk), False
            while chunk or is_full:
                inflater = zlib_ng.decompressobj(31) if inflater.eof else inflater
                plain = inflater.decompress(chunk, CHUNK_BYTES)
                chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                unpacked, is_full = unpacked + len(plain), len(plain) == CHUNK_BYTES and not inflater.eof
                if unpacked > max(limits.EXPANSION_ALLOWANCE_BYTES, packed * limits.EXPANSION_RATIO):
                    raise UnreadableError(f"it unpacks to over {limits.EXPANSION_RATIO} times its size")
                yield plain
    except zlib_ng.error as error:  # type: ignore[misc]
        raise UnreadableError(f"its gzip data is damaged ({error})") from None
    if not inflater.eof:
        raise UnreadableError("its gzip data is cut off")


def without_bom(data: bytes) -> bytes:
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise UnreadableError("it was saved as UTF-16; save it as UTF-8")
    return data.removeprefix(BOM_UTF8)


def json_document(data: bytes) -> Json:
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

    def whole(self, line: int | None, field: str, value: Json) -> int | None:
        """A numeric field as an integer, with a note if it is a number that no column can hold."""
        number = jsonio.whole(value if type(value) is int else plain_number(value))
        if number is None and value is not None:
            self.left_out(line, field)
        return number

    def left_out(self, line: int | None, field: str) -> None:
        """The record is kept, but a query of that field may miss it."""
        self.lost(line, f"{field} is of the wrong type or out of range, and was left out", "repaired")

    def time(self, line: int | None, value: Json) -> int | None:
        """A time that should be in epoch milliseconds, but may be in another unit, or text."""
        time, unit = in_ms(value)
        if unit:
            self.mended(line, f"its time is in {unit}, and was converted")
        return self.whole(line, "its time", time)

    def document(self, files: SessionFiles) -> Json:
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
            for position, chunk in enumerate(_unpacked(files.chunks(self.name))):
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

    def fill(self, shape: Any, value: Json, line: int | None) -> Any:
        """A Struct from a JSON object, without the fields that are of the wrong type."""
        if not isinstance(value, dict):
            raise jsonio.BadJson("it is not a JSON object")
        try:
            return _filled(shape, value)
        except msgspec.ValidationError:
            usable: dict[str, Any] = {}
        for key, member in value.items():
            if key == "timestampMs":
                member = self.time(line, member)
            number = plain_number(member)
            for reading in (member, int(number) if type(number) is float else number):
                with suppress(msgspec.ValidationError):
                    _filled(shape, {key: reading})
                    usable[key] = reading
                    break
            else:
                self.left_out(line, key)
        return _filled(shape, usable)


def _filled(shape: Any, members: dict[str, Any]) -> Any:
    # `msgspec.convert` cannot make a Raw.
    return msgspec.json.decode(jsonio.encode(members), type=shape)
