"""The files of one session, wherever they are, and its fingerprint."""

import errno
import hashlib
import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from zlib_ng.zlib_ng import crc32

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.text import over_limit

CHUNK_BYTES = 1 << 20
DERIVED_MANIFEST = "events/derived.json"
OUTSIDE = "it is a link that leads out of the session"
_LINE_FILES = (".ndjson", ".log", ".txt")
_OPENING_BYTES = 16
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
# Files that tools and file managers add after the run. They are no part of what was captured.
_ADDED_LATER = re.compile(
    r"surveys\.json(\.lock.*|\..*\.tmp)?|events/derived\.json(\.lock.*)?|events/[^/]*\.tmp"
    r"|report-events-[0-9a-f]{16}\.js(\.\d+\.tmp)?|trace\.json\.raw|\.trailsift[^/]*(/.*)?"
    r"|(.*/)?(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)"
)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).hexdigest()


def inside(path: str) -> str | None:
    """A path relative to the session in its plain form, or None if it leads out."""
    plain = posixpath.normpath(path.replace("\\", "/"))
    return None if plain.startswith(("/", "../")) or plain == ".." or plain[1:3] == ":/" else plain


class SessionFiles(ABC):
    """Only listed names can be read, and only what lies inside the session is listed."""

    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self.path = path
        self.sizes: dict[str, int] = {}
        # Entries that were left out of the listing, and why.
        self.refused: dict[str, str] = {}
        # A read error that may pass, such as a denied permission. What was read without that file must not be stored.
        self.failure: str | None = None
        self._checksums: dict[str, int] = {}
        self._openings: dict[str, bytes] = {}

    @abstractmethod
    def raw_chunks(self, name: str) -> Iterator[bytes]:
        """What each kind of place supplies. Readers call `chunks`, which also notes the checksum."""

    def chunks(self, name: str) -> Iterator[bytes]:
        checksum, known = 0, name in self._checksums
        for chunk in self.raw_chunks(name):
            self._openings.setdefault(name, chunk[:_OPENING_BYTES])
            if not known:
                checksum = crc32(chunk, checksum)
            yield chunk
        self._checksums.setdefault(name, checksum)

    def read(self, name: str, limit: int = limits.WHOLE_FILE_BYTES) -> bytes:
        if self.sizes[name] > limit:
            raise UnreadableError(f"it is {over_limit(self.sizes[name], limit)}")
        return self._whole(name)

    def _whole(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def read_text(self, name: str) -> str:
        return self.read(name).decode("utf-8-sig", "replace")

    @cached_property
    def by_lower_case(self) -> dict[str, str]:
        return {name.lower(): name for name in sorted(self.sizes)}

    @cached_property
    def derived_streams(self) -> frozenset[str]:
        """Streams that were computed after the run. Without their list they would pass for captured ones."""
        if DERIVED_MANIFEST not in self.sizes and DERIVED_MANIFEST not in self.refused:
            return frozenset()
        listed = 0 < self.sizes.get(DERIVED_MANIFEST, 0) <= 1 << 20
        manifest = jsonio.members(jsonio.parse_or_none(self.read(DERIVED_MANIFEST)) if listed else None)
        if manifest.get("format") != 1 or not isinstance(manifest.get("streams"), dict):
            raise UnreadableError(
                f"{DERIVED_MANIFEST} is not a format 1 list of at most 1 MiB, so derived streams cannot be told from "
                "captured ones. Derive them again, or delete it together with the streams it listed."
            )
        return frozenset(manifest["streams"])

    @cached_property
    def captured(self) -> list[str]:
        """The files that count as the session's content, in name order."""
        derived = {f"events/{stream}.ndjson" for stream in self.derived_streams}
        return [name for name in sorted(self.sizes) if name not in derived and not _ADDED_LATER.fullmatch(name)]

    @cached_property
    def layout(self) -> str:
        """The first half of the fingerprint: names and sizes, which are known without reading anything."""
        return digest("".join([f"{name}\0{self.sizes[name]}\0" for name in self.captured]))

    def fingerprint(self, *, with_name: bool = False) -> str:
        """A hash of the content. `with_name` is for a session that has no id but its folder's name."""
        checksums = [self._checksum(name) for name in self.captured]
        return self.layout + digest(f"{checksums}{self.name if with_name else ''}")

    def _checksum(self, name: str) -> int:
        try:
            if name not in self._checksums:
                for _ in self.chunks(name):
                    pass
        except UnreadableError:
            return -1
        return self._checksums[name]

    def opening(self) -> str:
        """A hash of how its files of lines begin. It stays when one is cut short, but not when it is rewritten."""
        names = [name for name in self.captured if name.lower().endswith(_LINE_FILES)]
        for name in (name for name in names if name not in self._openings):
            with suppress(UnreadableError):
                next(self.chunks(name), None)
        return digest(str([self._openings.get(name) for name in names]))[:8]

    def stamp(self) -> str:
        """Changes whenever a file is touched, so an equal stamp spares reading the content. Empty if there is none."""
        return ""


class DirectoryFiles(SessionFiles):
    def __init__(self, directory: str, path: str | None = None) -> None:
        super().__init__(jsonio.whole_characters(os.path.basename(directory)), path or directory)
        self.directory = directory
        self._entries: dict[str, os.DirEntry[str]] = {}
        try:
            self._list(directory, "")
        except OSError as error:
            raise UnreadableError(f"it cannot be listed ({error.strerror})") from None

    def _list(self, folder: str, prefix: str) -> None:
        with os.scandir(folder) as found:
            entries = list(found)
        for entry in entries:
            name = prefix + jsonio.whole_characters(entry.name)
            try:
                if entry.is_symlink() and not self._contains(entry.path):
                    self.refused[name] = OUTSIDE
                elif entry.is_file():
                    self.sizes[name] = entry.stat().st_size
                    self._entries[name] = entry
                elif entry.is_dir(follow_symlinks=False):
                    self._list(entry.path, f"{name}/")
                else:
                    self.refused[name] = "it is not a regular file"
            except OSError as error:
                self.refused[name] = f"it cannot be listed ({error.strerror})"
                self._failed(name, error)

    def _failed(self, name: str, error: OSError) -> None:
        if error.errno != errno.ELOOP and not _ADDED_LATER.fullmatch(name):
            self.failure = self.failure or f"{name} cannot be read ({error.strerror})"

    def _contains(self, link: str) -> bool:
        return os.path.realpath(link).startswith(os.path.realpath(self.directory) + os.sep)

    def raw_chunks(self, name: str) -> Iterator[bytes]:
        # Reading stops at the listed size, so that the fingerprint of a growing session describes what was read.
        left = self.sizes[name]
        try:
            with open(self._entries[name].path, "rb", buffering=0) as file:
                while left and (chunk := file.read(min(left, CHUNK_BYTES))):
                    left -= len(chunk)
                    yield chunk
        except OSError as error:
            self._failed(name, error)
            raise UnreadableError(f"it cannot be read ({error.strerror})") from None

    def _whole(self, name: str) -> bytes:
        # Most files are small, so a file object and two generators would cost more than the read itself.
        try:
            descriptor = os.open(self._entries[name].path, _READ_FLAGS)
            try:
                data = os.read(descriptor, self.sizes[name])
            finally:
                os.close(descriptor)
        except OSError:
            return super()._whole(name)
        if len(data) < self.sizes[name]:
            return super()._whole(name)
        self._checksums.setdefault(name, crc32(data))
        return data

    def stamp(self) -> str:
        stats = [self._entries[name].stat() for name in self.captured]
        return digest(f"{self.name}{self.layout}{[(stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]}")


class HeldFiles(SessionFiles):
    """Files that are in memory."""

    def __init__(self, path: str, contents: Mapping[str, bytes]) -> None:
        super().__init__("", path)
        self._contents = contents
        self.sizes = {name: len(data) for name, data in contents.items()}

    def raw_chunks(self, name: str) -> Iterator[bytes]:
        yield self._contents[name]
