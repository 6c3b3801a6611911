"""A store's files, each checked against the size and checksum that its commit gives."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from zlib_ng.zlib_ng import crc32

from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.inputs.blocks import BlockFile
from trailsift.snapshot.inputs.storage import Storage

BLOCK_BYTES = 64 << 10


_ADVICE = "restore it from a copy, or run `trailsift verify` to see what is affected."


class BadFileError(StoreError):
    """A committed file is missing or damaged."""

    def __init__(self, message: str, fault: str = "damaged") -> None:
        super().__init__(message)
        self.fault = fault


class Saved(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class FileEntry(Saved):
    bytes: int
    crc32: int
    # The CRC-32 of each block, if there are several.
    blocks: tuple[int, ...] = ()


def write_file(storage: Storage, name: str, data: bytes) -> FileEntry:
    storage.write(name, data)
    return FileEntry(len(data), crc32(data), _block_checksums(data) if len(data) > BLOCK_BYTES else ())


def _block_checksums(data: bytes) -> tuple[int, ...]:
    view = memoryview(data)
    return tuple(crc32(view[start : start + BLOCK_BYTES]) for start in range(0, len(data), BLOCK_BYTES))


def read_file(storage: Storage, name: str, entry: FileEntry) -> bytes:
    """A committed file, checked against its commit: a missing or damaged one is an error, never fewer rows."""
    with _committed(storage, name):
        data = storage.read(name)
    if len(data) != entry.bytes or crc32(data) != entry.crc32:
        raise _damaged(storage, name)
    return data


def fault_in(storage: Storage, name: str, entry: FileEntry) -> str | None:
    try:
        read_file(storage, name, entry)
    except BadFileError as error:
        return error.fault
    return None


def open_file(storage: Storage, name: str, entry: FileEntry) -> BlockFile:
    """The same, for a reader that wants only parts of it. Each block is checked as it is fetched."""
    if not entry.blocks:
        return BlockFile(entry.bytes, entry.bytes, lambda start, length: read_file(storage, name, entry))

    def fetch(start: int, length: int) -> bytes:
        with _committed(storage, name):
            data = storage.read_range(name, start, length)
        expected = entry.blocks[start // BLOCK_BYTES : math.ceil((start + length) / BLOCK_BYTES)]
        if len(data) != length or _block_checksums(data) != expected:
            raise _damaged(storage, name)
        return data

    return BlockFile(entry.bytes, BLOCK_BYTES, fetch)


@contextmanager
def _committed(storage: Storage, name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise BadFileError(
            f"{storage.path(name)} is missing. If the store was compacted or pruned while it was being read, try "
            f"again. If not, {_ADVICE}",
            "missing",
        ) from None


def _damaged(storage: Storage, name: str) -> StoreError:
    return BadFileError(f"{storage.path(name)} is damaged: it does not match its commit. To mend it, {_ADVICE}")
