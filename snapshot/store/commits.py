"""Commits: the JSON files that say what a store holds. Readers see only what commits name."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated

import msgspec
from zlib_ng.zlib_ng import crc32

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.inputs.storage import (
    COMMIT_NAME,
    COMMITS,
    RECEIPT_NAME,
    RECEIPTS,
    NotPublishedError,
    Storage,
    random_name,
)
from trailsift.snapshot.store.checked import FileEntry, Saved
from trailsift.snapshot.store.entries import ENTRIES, TOMBSTONES, SessionEntry, Tombstone, read_list, write_list

FORMAT = 2
RESULTS = "results"
HOUR_MS = 3_600_000
# A file that no commit names is abandoned after a day, so no writer may commit one that is half as old.
ABANDONED_AFTER_MS = 24 * HOUR_MS
WRITER_DEADLINE_MS = ABANDONED_AFTER_MS // 2
_LISTINGS = 20
# Names in a commit become paths, so they are held to a plain alphabet.
Name = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9_]+\Z")]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class BuildSpan(Saved):
    """The runs and skips of one build and branch in a shard. Filters pass over a shard by these."""

    build: str | None = None
    branch: str | None = None
    # When the first and the last of them started.
    first_ms: int | None = None
    last_ms: int | None = None
    sessions: int = 0


def merged_spans(spans: Iterable[BuildSpan]) -> list[BuildSpan]:
    merged: dict[tuple[str | None, str | None], BuildSpan] = {}
    for span in spans:
        whole = merged.setdefault((span.build, span.branch), BuildSpan(span.build, span.branch))
        whole.sessions += span.sessions
        if span.first_ms is not None and span.last_ms is not None:
            whole.first_ms = span.first_ms if whole.first_ms is None else min(whole.first_ms, span.first_ms)
            whole.last_ms = span.last_ms if whole.last_ms is None else max(whole.last_ms, span.last_ms)
    return list(merged.values())


class ShardEntry(Saved):
    id: Name
    # By table. A table without rows has no file.
    files: dict[Name, FileEntry]
    # Its size in memory, which bounds how many shards are worked on as one.
    weight: int
    # How many cells were dropped, by `<table>.<column>`.
    dropped: dict[str, int] = {}
    # Higher than that of the shards it was rewritten from, so that it wins their sessions.
    generation: int = 0
    # The format that wrote it, which says what columns its files have.
    format: int = 1
    # Format 1 lists the sessions here. Later ones have them in the file `entries`, and the fields below.
    sessions: list[SessionEntry] = []
    entries: FileEntry | None = None
    ids: tuple[str, str] = ("", "")
    builds: list[BuildSpan] = []
    skips: int = 0
    # Whether it has rows of a copy that never counted.
    has_spares: bool = False
    # Whether some of its sessions may be of another build than they seem, as their summary could not be read.
    has_unsure: bool = False
    # Whether some of its sessions were first packed in format 1, and so lack what later columns hold.
    has_old_rows: bool = True

    def file_name(self, table: str) -> str:
        return f"{table}/{self.id}.parquet"

    @property
    def entries_name(self) -> str:
        return f"{ENTRIES}/{self.id}.zst"

    @property
    def all_files(self) -> dict[str, FileEntry]:
        tables = {self.file_name(table): file for table, file in self.files.items()}
        return tables | ({self.entries_name: self.entries} if self.entries else {})

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.all_files.values())

    @property
    def session_count(self) -> int:
        return len(self.sessions) or sum(span.sessions for span in self.builds)

    @property
    def first_ms(self) -> int:
        return min((span.first_ms or 0 for span in self.builds), default=0)

    def read_entries(self, storage: Storage) -> list[SessionEntry]:
        if self.entries is None:
            return self.sessions
        return read_list(storage, self.entries_name, self.entries, SessionEntry)

    def seal(self, storage: Storage, entries: Sequence[SessionEntry]) -> "ShardEntry":
        """Writes the entries of a new shard, once it is settled which of its copies count."""
        counting = [entry for entry in entries if entry.version]
        self.format = FORMAT
        self.entries = write_list(storage, self.entries_name, counting)
        self.ids = min(entry.id for entry in counting), max(entry.last_id for entry in counting)
        self.has_spares = sum(entry.mask.bit_count() for entry in counting) < self.session_count + self.skips
        return self


class TombstoneFile(Saved):
    id: Name
    file: FileEntry
    ids: tuple[str, str]

    @classmethod
    def write(cls, storage: Storage, tombstones: Sequence[Tombstone]) -> "TombstoneFile":
        name, ids = storage.new_name(), [each.id for each in tombstones]
        return cls(name, write_list(storage, f"{TOMBSTONES}/{name}.zst", tombstones), (min(ids), max(ids)))

    @property
    def file_name(self) -> str:
        return f"{TOMBSTONES}/{self.id}.zst"


class ResultsEntry(Saved):
    """A file of stored survey results."""

    id: Name
    file: FileEntry

    @property
    def file_name(self) -> str:
        return f"{RESULTS}/{self.id}.parquet"


class Retired(Saved):
    """A shard, other file or commit that no longer counts. Its files stay for a while, for those still reading them."""

    id: Name
    at_ms: int


class Commit(Saved):
    schema_version: int
    created_at_ms: int
    shards: list[ShardEntry] = []
    skipped: list[Skip] = []
    results: list[ResultsEntry] = []
    # Those of `skipped`, and in format 1 those of sessions too.
    tombstones: list[Tombstone] = []
    tombstone_files: list[TombstoneFile] = []
    retired: list[Retired] = []
    # Holds all that the commits before it held, and they are being deleted.
    merged: bool = False

    @classmethod
    def new(cls) -> "Commit":
        """Call it before writing the commit's files: the writer's deadline runs from now."""
        return cls(FORMAT, now_ms())


class _Header(Saved):
    schema_version: int


def write_commit(storage: Storage, commit: Commit) -> int:
    """Makes the commit's files visible, in one step, and returns its size."""
    if now_ms() - commit.created_at_ms > WRITER_DEADLINE_MS:
        raise NotPublishedError(
            f"This run began over {WRITER_DEADLINE_MS // HOUR_MS} hours ago, and clean-up may take its files for "
            "abandoned, so they were not committed. Run it again, on less at a time."
        )
    data, name = msgspec.json.encode(commit), random_name()
    storage.commit(f"{COMMITS}/{now_ms()}-{name}-{crc32(data):08x}.json", data)
    # A second trace of the commit, by which readers can tell if it is ever lost.
    storage.write(receipt_of(name), b"")
    storage.stop_writing()
    return len(data)


def commit_id(name: str) -> str:
    return name.removesuffix(".json").split("-")[1]


def receipt_of(commit_id: str) -> str:
    return f"{RECEIPTS}/{commit_id}.txt"


def read_receipts(storage: Storage) -> set[str]:
    """The ids of commits that were written. Read them before the commits, since each is written after its own."""
    return {found[1] for found in map(RECEIPT_NAME.fullmatch, storage.names(RECEIPTS) or ()) if found}


def commit_names(storage: Storage) -> list[str]:
    return [f"{COMMITS}/{name}" for name in storage.names(COMMITS) or () if COMMIT_NAME.fullmatch(name)]


def read_commits(storage: Storage) -> dict[str, Commit]:
    """All commits, by name.

    Compaction writes a merged commit and deletes those it merged, and a listing made meanwhile may show neither.
    So the folder is listed until a listing shows no sign of one.
    """
    commits: dict[str, Commit] = {}
    for attempt in range(_LISTINGS):
        names = commit_names(storage)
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
