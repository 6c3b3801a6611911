"""Commits: the JSON files that say what a store holds. Readers see only what commits name."""

import time
from typing import Annotated

import msgspec
from zlib_ng.zlib_ng import crc32

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.redaction import Redaction
from trailsift.snapshot.storage import COMMITS, Storage, random_name

FORMAT = 1
RESULTS = "results"
# Names in a commit become paths, so they are held to a plain alphabet.
Name = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9_]+\Z")]


class _Saved(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class FileEntry(_Saved):
    bytes: int
    crc32: int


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

    def file_name(self, table: str) -> str:
        return f"{table}/{self.id}.parquet"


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


class Commit(_Saved):
    schema_version: int
    created_at_ms: int
    shards: list[ShardEntry] = []
    skipped: list[Skip] = []
    results: list[ResultsEntry] = []
    tombstones: list[Tombstone] = []

    @classmethod
    def new(cls) -> "Commit":
        return cls(FORMAT, time.time_ns() // 1_000_000)


class _Header(_Saved):
    schema_version: int


def write_commit(storage: Storage, commit: Commit) -> int:
    """Makes the commit's files visible, in one step, and returns its size."""
    data = msgspec.json.encode(commit)
    storage.write(f"{COMMITS}/{commit.created_at_ms}-{random_name()}.json", data)
    return len(data)


def read_commits(storage: Storage) -> dict[str, Commit]:
    names = [f"{COMMITS}/{name}" for name in storage.list(COMMITS) if name.endswith(".json") and name[0] != "."]
    return {name: _read_commit(storage, name) for name in names}


def _read_commit(storage: Storage, name: str) -> Commit:
    data = storage.read(name)
    try:
        if (found := msgspec.json.decode(data, type=_Header).schema_version) > FORMAT:
            raise StoreError(
                f"{storage.path(name)} has store format {found}, and this trailsift reads up to format {FORMAT}. "
                "Upgrade trailsift."
            )
        return msgspec.json.decode(data, type=Commit)
    except ValueError as error:
        raise StoreError(f"{storage.path(name)} is damaged ({error}). Restore it from a copy.") from None


def write_file(storage: Storage, name: str, data: bytes) -> FileEntry:
    storage.write(name, data)
    return FileEntry(len(data), crc32(data))


def read_file(storage: Storage, name: str, entry: FileEntry) -> bytes:
    """A committed file, checked against its commit: a missing or damaged one is an error, never fewer rows."""
    advice = "Restore it from a copy, or run `trailsift verify` to see what is affected."
    try:
        data = storage.read(name)
    except FileNotFoundError:
        raise StoreError(f"{storage.path(name)} is missing. {advice}") from None
    if len(data) != entry.bytes or crc32(data) != entry.crc32:
        raise StoreError(f"{storage.path(name)} is damaged: it does not match its commit. {advice}")
    return data
