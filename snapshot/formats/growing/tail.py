"""Follows a file that another process appends to."""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO
from zlib import crc32

import msgspec

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import CaptureFile, without_bom
from trailsift.snapshot.text import size

_BLOCK_BYTES = 1 << 20
_BACKWARD_BYTES = 64 << 10
_ENDING_BYTES = 1024


class Position(msgspec.Struct, rename="camel", frozen=True):
    """A place in a file."""

    offset: int = 0
    line: int = 1
    # Whether that line had been begun, which puts it before the position.
    mid_line: bool = False
    # A checksum of the bytes just before, which tells a file that grew from one that was rewritten.
    ending: int = 0


def _ending(file: BinaryIO, offset: int) -> int:
    """Leaves the file at `offset`."""
    return crc32(file.read(offset - file.seek(max(offset - _ENDING_BYTES, 0))))


def position_at(path: str, offset: int) -> Position:
    line, last = 1, b"\n"
    with open(path, "rb") as file:
        while chunk := file.read(min(_BLOCK_BYTES, offset - file.tell())):
            line, last = line + chunk.count(b"\n"), chunk[-1:]
        file.seek(0)
        only_bom = offset == 3 and not file.read(3).decode("utf-8-sig", "replace")
        return Position(offset, line, last != b"\n" and not only_bom, _ending(file, offset))


class Tail:
    """Hands out each whole line after a position once."""

    def __init__(self, file: CaptureFile, path: str, start: Position) -> None:
        self.file = file
        # Why the file can be followed no further.
        self.broken: str | None = None
        self._path = path
        self._offset, self._line, self._ending = start.offset, start.line, start.ending
        self._skipping = start.mid_line
        self._pending = bytearray()
        self._stamp: tuple[int, int, int] | None = None

    @property
    def unfinished_line(self) -> int | None:
        return self._line if self._pending.strip() else None

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """The runs of lines that were ended since the last call, each with the number of its first line."""
        if self.broken:
            return
        try:
            found = os.stat(self._path)
            if (stamp := (found.st_size, found.st_mtime_ns, found.st_ino)) != self._stamp:
                self._stamp = stamp
                yield from self._read_up_to(found.st_size)
        except OSError as error:
            self.broken = f"{self.file.name}: it cannot be read ({error.strerror})"
        except UnreadableError as error:
            self.broken = f"{self.file.name}: {error}"

    def _read_up_to(self, end: int) -> Iterator[tuple[int, bytes]]:
        with open(self._path, "rb") as file:
            if end < self._offset or _ending(file, self._offset) != self._ending:
                raise UnreadableError("it was cut short or rewritten")
            while chunk := file.read(min(_BLOCK_BYTES, end - self._offset)):
                self._offset += len(chunk)
                if block := self._ended_by(chunk):
                    first_line, self._line = self._line, self._line + block.count(b"\n")
                    yield first_line, without_bom(block) if first_line == 1 else block
            self._ending = _ending(file, self._offset)

    def _ended_by(self, chunk: bytes) -> bytes:
        line_end = chunk.find(b"\n")
        if not self._skipping and len(self._pending) + (len(chunk) if line_end < 0 else line_end) > limits.LINE_BYTES:
            self.file.lost(self._line, f"the line is longer than the limit of {size(limits.LINE_BYTES)}")
            self._pending, self._skipping = bytearray(), True
        if line_end < 0:
            self._pending += b"" if self._skipping else chunk
            return b""
        if self._skipping:
            self._line, self._skipping, chunk = self._line + 1, False, chunk[line_end + 1 :]
        end = chunk.rfind(b"\n") + 1
        block, self._pending = bytes(self._pending) + chunk[:end], bytearray(chunk[end:])
        return block


class _Identified(msgspec.Struct, gc=False):
    id: Any = None


_ids_of = msgspec.json.Decoder(_Identified).decode_lines


class EarlierIds:
    """The request ids before a position. It reads backwards on demand, since a request in flight is near the end."""

    def __init__(self, path: str, position: Position) -> None:
        self._path = path
        self._unread = position.offset
        self._ids: set[str] = set()
        self._mid_line = position.mid_line
        # The end of a line whose start has not been reached.
        self._rest = b""

    def __contains__(self, key: object) -> bool:
        while key not in self._ids and self._unread:
            self._read_back()
        return key in self._ids

    def _read_back(self) -> None:
        end, self._unread = self._unread, max(self._unread - max(_BACKWARD_BYTES, len(self._rest)), 0)
        with open(self._path, "rb") as file:
            file.seek(self._unread)
            block = file.read(end - self._unread) + (file.readline(limits.LINE_BYTES) if self._mid_line else self._rest)
        self._mid_line = False
        if self._unread:
            self._rest, _, block = block.partition(b"\n")
        try:
            ids = [row.id for row in _ids_of(block)]
        except jsonio.REFUSED:
            ids = [jsonio.members(jsonio.parse_or_none(line)).get("id") for line in block.split(b"\n")]
        self._ids.update(key for key in ids if type(key) is str)
