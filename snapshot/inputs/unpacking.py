"""Tar archives and compressed files, which cannot be read in place and are unpacked into a folder."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

import zstandard

from trailsift.snapshot import limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.inputs.files import CHUNK_BYTES, inside
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.inputs.paths import HEAD_BYTES, archive_stem, is_tar

_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "tar": lambda stream: stream,
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda stream: zstandard.ZstdDecompressor(max_window_size=limits.ZSTD_WINDOW_BYTES).stream_reader(
        stream, read_across_frames=True
    ),
}
_DAMAGE = (tarfile.TarError, zstandard.ZstdError, lzma.LZMAError, zlib.error, gzip.BadGzipFile, EOFError)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._chunks, b""))
        taken, self._left = self._left[: len(buffer)], self._left[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)


def unpack(file: File, kind: str, into: str, count: Callable[[int], None]) -> list[str] | None:
    """Returns the names of a tar's entries that were left out, or None if it was one compressed file.

    Args:
        count: Told of every byte that is unpacked, and raises if they are too many.
    """

    def unpacked() -> Iterator[bytes]:
        with _DECOMPRESSORS[kind](io.BufferedReader(_Chunks(file.chunks()))) as stream:
            for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
                count(len(chunk))
                yield chunk

    try:
        content = io.BufferedReader(_Chunks(unpacked()))
        if is_tar(content.peek(HEAD_BYTES)) or ".tar" in file.name.lower() or kind == "tar":
            return _unpack_tar(content, into, count)
        with open(target := os.path.join(into, archive_stem(file.name).strip(".") or "file"), "wb") as out:
            shutil.copyfileobj(content, out)
        os.utime(target, (file.modified_ms / 1000,) * 2)
    except (*_DAMAGE, OSError) as error:
        # bz2 reports damage as an OSError with no number.
        if isinstance(error, OSError) and error.errno:
            raise UnreadableError(f"it cannot be unpacked into the temporary folder ({error.strerror})") from None
        raise UnreadableError(f"it is not a whole {kind} file; it may have been cut off ({error})") from None
    return None


def _unpack_tar(content: IO[bytes], into: str, count: Callable[[int], None]) -> list[str]:
    left_out = []
    with tarfile.open(fileobj=content, mode="r|") as tar:
        for entry in tar:
            name = inside(entry.name)
            source = inside(entry.linkname) if entry.islnk() else name
            if name is None or source is None or not (entry.isfile() or entry.islnk()):
                left_out += [] if entry.isdir() else [entry.name]
                continue
            target = os.path.join(into, name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if entry.islnk():
                os.link(os.path.join(into, source), target)
                continue
            # The holes of a sparse file are not in the stream.
            count(entry.size if entry.issparse() else 0)
            with open(target, "wb") as out:
                shutil.copyfileobj(tar.extractfile(entry), out)  # type: ignore[arg-type]
            with suppress(OverflowError, ValueError):
                os.utime(target, (entry.mtime,) * 2)
        # tarfile takes a damaged header, or the end of the file, for the end of the archive. Only blanks may follow.
        # Reading to the end also has the decompressor test its checksum.
        blanks = [not any(rest) for rest in iter(partial(tar.fileobj.read, CHUNK_BYTES), b"")]
    if not blanks or not all(blanks):
        raise EOFError("more follows its last sound entry" if blanks else "it has no end mark")
    return left_out
