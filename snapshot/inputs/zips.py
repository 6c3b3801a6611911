"""Zips, which are read in place."""

import calendar
import os
import stat
import struct
import tempfile
import weakref
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from zlib_ng import zlib_ng

from trailsift.snapshot import limits
from trailsift.snapshot.errors import StoreError, UnreadableError
from trailsift.snapshot.inputs.files import CHUNK_BYTES, SessionFiles, inside
from trailsift.snapshot.inputs.folders import File, Folder
from trailsift.snapshot.inputs.input_file import ZipLocation, check_whole
from trailsift.snapshot.inputs.paths import archive_stem
from trailsift.snapshot.text import size

_DEFLATE64 = 9
_ENCRYPTED = 1
_LINK = "it is a link, and links in zips are not followed"


class Zip:
    """An open zip, with its files listed by plain name."""

    def __init__(self, file: IO[bytes]) -> None:
        weakref.finalize(self, file.close)
        with _naming_damage("it is not a whole zip; it may have been cut off, so download it again"):
            self._zip = zipfile.ZipFile(file)
            # zipfile looks for the end of a zip near the end of the file, and in a cut one may find an inner zip's.
            if min([self._zip.start_dir, *(entry.header_offset for entry in self._zip.infolist())]):
                file.seek(0)
                if file.read(4) == b"PK\3\4":
                    raise EOFError("the only list of files in it is that of a zip inside it")
        self.entries: dict[str, zipfile.ZipInfo] = {}
        self.escaping: list[str] = []
        for entry in self._zip.infolist():
            if entry.filename.endswith(("/", "\\")):
                continue
            if (name := inside(entry.filename)) is None:
                self.escaping.append(entry.filename)
            else:
                self.entries[name] = entry
        self.names = sorted(self.entries)
        self.unpacked_bytes = sum(entry.file_size for entry in self.entries.values())

    def under(self, prefix: str) -> list[str]:
        """The names that start with a folder's name and its slash."""
        if not prefix:
            return self.names
        return self.names[bisect_left(self.names, prefix) : bisect_left(self.names, prefix[:-1] + "0")]

    def chunks(self, name: str) -> Iterator[bytes]:
        entry = self.entries[name]
        check_entry(entry)
        check_expansion(entry.file_size, entry.compress_size)
        with _naming_damage("its zip entry is damaged"):
            if data := self._inflated_at_once(entry):
                yield data
                return
            with self._zip.open(entry) as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk

    def _inflated_at_once(self, entry: zipfile.ZipInfo) -> bytes | None:
        """A small, sound entry, by zlib-ng. Any other is left to zipfile, which names what is wrong with it.

        zlib-ng inflates in half the time, which is a tenth of a whole `pack` of zips. zipfile has no call for an
        entry's raw bytes, but gives them for one that is described as stored, and still checks its header.
        """
        if entry.compress_type != zipfile.ZIP_DEFLATED or max(entry.file_size, entry.compress_size) > CHUNK_BYTES:
            return None
        stored = zipfile.ZipInfo(entry.orig_filename)
        stored.header_offset, stored.flag_bits = entry.header_offset, entry.flag_bits
        stored.file_size = stored.compress_size = entry.compress_size
        with self._zip.open(stored) as file, suppress(zlib_ng.error):  # type: ignore[arg-type]
            data = zlib_ng.decompressobj(-zlib.MAX_WBITS).decompress(file.read(), entry.file_size + 1)
            return data if len(data) == entry.file_size and zlib_ng.crc32(data) == entry.CRC else None
        return None


def _is_link(entry: zipfile.ZipInfo) -> bool:
    return stat.S_ISLNK(entry.external_attr >> 16)


def check_entry(entry: zipfile.ZipInfo) -> None:
    if entry.flag_bits & _ENCRYPTED:
        raise UnreadableError("the zip is encrypted; unpack it with its password first")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = "Deflate64" if entry.compress_type == _DEFLATE64 else f"compression method {entry.compress_type}"
        raise UnreadableError(f"the zip uses {method}; unpack it first, or zip it again with plain Deflate")


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(limits.EXPANSION_ALLOWANCE_BYTES, packed * limits.EXPANSION_RATIO):
        raise UnreadableError(
            f"it expands from {size(packed)} to {size(unpacked)}, over the limit of {limits.EXPANSION_RATIO} times; "
            "if you trust it, unpack it first"
        )


@contextmanager
def _naming_damage(cause: str) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        NotImplementedError,
        struct.error,
        OverflowError,
    ) as error:
        raise UnreadableError(f"{cause} ({error})") from None
    except StoreError as error:
        raise UnreadableError(str(error)) from None
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror or error})") from None


@lru_cache(maxsize=2 * limits.ARCHIVE_NESTING)
def open_zip(location: ZipLocation, process: int) -> Zip:
    """`process` is the caller's id: processes must not share a file position."""
    if not location.nested:
        with _naming_damage("it cannot be opened"):
            return Zip(location.file.open())
    outer = open_zip(location._replace(nested=location.nested[:-1]), process)
    copy = tempfile.SpooledTemporaryFile(16 * limits.MB)  # noqa: SIM115 (it lives as long as the Zip)
    with _naming_damage("it cannot be unpacked"):
        copy.writelines(outer.chunks(location.nested[-1]))
    return Zip(copy)


class ZipFiles(SessionFiles):
    def __init__(self, folder: "ZipFolder") -> None:
        super().__init__(folder.name if folder.prefix else archive_stem(folder.name), folder.path)
        self._zip, self._prefix = folder.zip, folder.prefix
        for full_name in self._zip.under(folder.prefix):
            name, entry = full_name.removeprefix(folder.prefix), self._zip.entries[full_name]
            check_entry(entry)
            if _is_link(entry):
                self.refused[name] = _LINK
            elif not name.startswith("__MACOSX/"):
                self.sizes[name] = entry.file_size
                self._checksums[name] = entry.CRC

    def raw_chunks(self, name: str) -> Iterator[bytes]:
        try:
            yield from self._zip.chunks(self._prefix + name)
        except UnreadableError:
            # The fingerprint must differ from that of a sound copy, or packing one would be skipped.
            self._checksums[name] = -1
            raise


@dataclass(frozen=True)
class ZipFolder(Folder):
    home: ZipLocation
    # The folder's name and a slash, or nothing for the zip's root.
    prefix: str = ""

    @property
    def zip(self) -> Zip:
        return open_zip(self.home, os.getpid())

    def names(self) -> list[str]:
        return sorted({name[len(self.prefix) :].partition("/")[0] for name in self.zip.under(self.prefix)})

    def child(self, name: str) -> Folder | File:
        path, entry = f"{self.path}/{name}", self.prefix + name
        return (
            ZipEntry(path, self.home, entry) if entry in self.zip.entries else ZipFolder(path, self.home, f"{entry}/")
        )

    def session_files(self) -> SessionFiles:
        return ZipFiles(self)


@dataclass(frozen=True)
class ZipEntry(File):
    home: ZipLocation
    entry: str

    @property
    def size(self) -> int:
        return open_zip(self.home, os.getpid()).entries[self.entry].file_size

    @property
    def modified_ms(self) -> int:
        """A zip's times have no zone, and are taken as UTC."""
        year, month, *rest = open_zip(self.home, os.getpid()).entries[self.entry].date_time
        return calendar.timegm((year, min(max(month, 1), 12), *rest)) * 1000

    def read(self) -> bytes:
        check_whole(self.size)
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        archive = open_zip(self.home, os.getpid())
        if _is_link(archive.entries[self.entry]):
            raise UnreadableError(_LINK)
        return archive.chunks(self.entry)

    def head(self, length: int) -> bytes:
        return next(self.chunks(), b"")[:length]

    def as_zip(self) -> ZipLocation:
        return self.home._replace(nested=(*self.home.nested, self.entry))
