"""Commits: the JSON files that say what a store holds. Readers see only what commits name."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import msgspec
from zlib_ng.zlib_ng import crc32

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.inputs.blocks import BlockFile
from trailsift.snapshot.inputs.storage import COMMIT_NAME, COMMITS, Storage, random_name
from trailsift.snapshot.privacy.redaction import Redaction

FORMAT = 1
RESULTS = "results"
BLOCK_BYTES = 64 << 10
HOUR_MS = 3_600_000
# A file that no commit names is abandoned after a day, so no writer may commit one that is half as old.
ABANDONED_AFTER_MS = 24 * HOUR_MS
WRITER_DEADLINE_MS = ABANDONED_AFTER_MS // 2
_LISTINGS = 20
_ADVICE = "restore it from a copy, or run `trailsift verify` to see what is affected."
# Names in a commit become paths, so they are held to a plain alphabet.
Name = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9_]+\Z")]


class BadFileError(StoreError):
    """A committed file is missing or damaged."""

    def __init__(self, message: str, fault: str = "damaged") -> None:
        super().__init__(message)
        self.fault = fault


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class _Saved(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class FileEntry(_Saved):
    bytes: int
    crc32: int
    # The CRC-32 of each block, if there are several.
    blocks: tuple[int, ...] = ()


class SessionEntry(_Saved):
    """One copy of a session."""

    id: str
    fingerprint: str
    # Highest seen plus one. 0 marks a copy that never counts, such as a second one from the same run.
    version: int
    finished: bool
    # Breaks ties between racing packs, the same way for every reader.
    token: str
    stamp: str = ""
    kept: tuple[str, ...] = ()
    tags: dict[str, str] = {}
    failed: bool = False
    # None if it was not redacted.
    redaction: Redaction | None = None
    # Read from a Trailblaze snapshot, not from the session's files.
    from_snapshot: bool = False

    @property
    def rank(self) -> tuple[int, bool, int, str]:
        return self.version, self.finished, len(self.kept), self.token


class ShardEntry(_Saved):
    id: Name
    # By table. A table without rows has no file.
    files: dict[Name, FileEntry]
    sessions: list[SessionEntry]
    # Its size in memory, which bounds how many shards are worked on as one.
    weight: int
    # How many cells were dropped, by `<table>.<column>`.
    dropped: dict[str, int] = {}
    # Higher than that of the shards it was rewritten from, so that it wins their sessions.
    generation: int = 0

    def file_name(self, table: str) -> str:
        return f"{table}/{self.id}.parquet"

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.files.values())


class ResultsEntry(_Saved):
    """A file of stored survey results."""

    id: Name
    file: FileEntry

    @property
    def file_name(self) -> str:
        return f"{RESULTS}/{self.id}.parquet"


class Tombstone(_Saved):
    """Removes a session: every copy up to this version, and every copy with this content."""

    id: str
    fingerprint: str
    version: int


class Retired(_Saved):
    """A shard or file of results that no longer counts. Its files stay for a while, for those still reading them."""

    id: Name
    at_ms: int


class Commit(_Saved):
    schema_version: int
    created_at_ms: int
    shards: list[ShardEntry] = []
    skipped: list[Skip] = []
    results: list[ResultsEntry] = []
    tombstones: list[Tombstone] = []
    retired: list[Retired] = []
    # Holds all that the commits before it held, and they are being deleted.
    merged: bool = False

    @classmethod
    def new(cls) -> "Commit":
        """Call it before writing the commit's files: the writer's deadline runs from now."""
        return cls(FORMAT, now_ms())


class _Header(_Saved):
    schema_version: int


def write_commit(storage: Storage, commit: Commit) -> int:
    """Makes the commit's files visible, in one step, and returns its size."""
    if now_ms() - commit.created_at_ms > WRITER_DEADLINE_MS:
        raise StoreError(
            f"This run began over {WRITER_DEADLINE_MS // HOUR_MS} hours ago, and clean-up may take its files for "
            "abandoned, so they were not committed. Run it again, on less at a time."
        )
    data = msgspec.json.encode(commit)
    storage.publish(f"{COMMITS}/{now_ms()}-{random_name()}-{crc32(data):08x}.json", data)
    return len(data)


def read_commits(storage: Storage) -> dict[str, Commit]:
    """All commits, by name.

    Compaction writes a merged commit and deletes those it merged, and a listing made meanwhile may show neither.
    So the folder is listed until a listing shows no sign of one.
    """
    commits: dict[str, Commit] = {}
    for attempt in range(_LISTINGS):
        names = [f"{COMMITS}/{name}" for name in storage.names(COMMITS) or () if COMMIT_NAME.fullmatch(name)]
        new = [name for name in names if name not in commits]
        found = dict(zip(new, storage.each(partial(_read_commit, storage), new), strict=True))
        vanished = commits.keys() - names
        commits = {name: commit for name in names if (commit := commits.get(name) or found[name])}
        if attempt and not vanished and all(commit and not commit.merged for commit in found.values()):
            return commits
    lost = [storage.path(name) for name, commit in found.items() if commit is None]
    raise StoreError(f"{lost[0] if lost else storage.path(COMMITS)} keeps changing or cannot be read. Try again.")


def _read_commit(storage: Storage, name: str) -> Commit | None:
    try:
        data = storage.read(name)
    except FileNotFoundError:
        return None
    try:
        commit = msgspec.json.decode(data, type=Commit)
        found = commit.schema_version
    except (ValueError, RecursionError) as error:
        if (found := _format_of(data)) <= FORMAT:
            raise StoreError(f"{storage.path(name)} is damaged ({error}). Restore it from a copy.") from None
    if found > FORMAT:
        raise StoreError(
            f"{storage.path(name)} has store format {found}, and this trailsift reads up to format {FORMAT}. "
            "Upgrade trailsift."
        )
    checksum = name.removesuffix(".json").split("-")[2:]
    if checksum and checksum != [f"{crc32(data):08x}"]:
        raise StoreError(f"{storage.path(name)} is damaged (it does not match its name). Restore it from a copy.")
    return commit


def _format_of(data: bytes) -> int:
    try:
        return msgspec.json.decode(data, type=_Header).schema_version
    except (ValueError, RecursionError):
        return FORMAT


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
