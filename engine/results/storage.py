"""Where entries are kept: in each directory's `surveys.json`, or in a store's files of results."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
import pyarrow as pa

from trailsift.engine.results.entries import Entry, outdated_by
from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.inputs.storage import Storage, write_whole
from trailsift.snapshot.jsonio import JsonObject
from trailsift.snapshot.rows import Row
from trailsift.snapshot.store.checked import FileEntry, open_file, write_file
from trailsift.snapshot.store.commits import ResultsEntry, now_ms
from trailsift.snapshot.store.results import RESULTS
from trailsift.snapshot.store.state import StoreState
from trailsift.snapshot.tables import parquet

RESULTS_FILE = "surveys.json"
_LOCK_STALE_S = 30
_LOCK_WAIT_S = 60


class SessionPlace(NamedTuple):
    """A session, as far as its stored results are concerned."""

    session_id: str
    fingerprint: str
    directory: str | None


class ResultStorage(Protocol):
    def read(self, place: SessionPlace) -> JsonObject:
        """The session's entries by survey. They may be anything until their seal is checked."""

    def write(self, place: SessionPlace, entries: Mapping[str, Entry]) -> None:
        """Raises OSError or StoreError if this one session cannot be written."""

    def drafts(self, place: SessionPlace) -> JsonObject:
        """Entries that were written but do not count yet."""

    def finish(self) -> ResultsEntry | None:
        """The file that a store must commit for the writes to count."""


class DirectoryResults:
    def read(self, place: SessionPlace) -> JsonObject:
        path = Path(place.directory or "", RESULTS_FILE)
        if place.directory is None or path.is_symlink() or not path.is_file():
            return {}
        with suppress(OSError):
            document = jsonio.members(jsonio.parse_or_none(path.read_bytes()))
            return jsonio.members(document.get("surveys")) if document.get("format") == 1 else {}
        return {}

    def write(self, place: SessionPlace, entries: Mapping[str, Entry]) -> None:
        path = Path(str(place.directory), RESULTS_FILE)
        with _locked(path.with_name(f"{RESULTS_FILE}.lock")):
            stored = self.read(place)
            outdated = outdated_by(entries, stored)
            kept = {name: entry for name, entry in stored.items() if name not in outdated}
            document = msgspec.json.encode({"format": 1, "surveys": {**kept, **entries}})
            # A link could lead out of the session, and a pipe would never return.
            if path.is_symlink() or path.is_fifo():
                path.unlink()
            write_whole(path, [msgspec.json.format(document, indent=2), b"\n"])

    def drafts(self, place: SessionPlace) -> JsonObject:
        return {}

    def finish(self) -> None:
        return None


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    """Trailblaze takes the same lock."""
    deadline = time.monotonic() + _LOCK_WAIT_S
    while True:
        with suppress(FileExistsError):
            os.close(os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
            break
        with suppress(FileNotFoundError):
            if time.time() - lock.lstat().st_mtime > _LOCK_STALE_S:
                lock.unlink()
        if time.monotonic() > deadline:
            raise StoreError(f"{lock} has been held for {_LOCK_WAIT_S} s. Delete it if no survey is running.")
        time.sleep(0.02)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


class ResultsGroup(NamedTuple):
    """A row group of a file of results."""

    file_name: str
    # None for a draft: a file that an interrupted run wrote and never committed. Only its seals vouch for it.
    file: FileEntry | None
    position: int


def _open(storage: Storage, name: str, entry: FileEntry | None) -> Any:
    return parquet.open_file(RESULTS, open_file(storage, name, entry) if entry else storage.read(name))


def _unless_draft(entry: FileEntry | None) -> AbstractContextManager[None]:
    """A draft may be cleared away, or be anything at all. Its sessions are then surveyed again."""
    return suppress(*(() if entry else (OSError, KeyError, pa.ArrowException)))


class ResultsIndex:
    """Where each session's rows are, so that a worker reads only the results of its own sessions."""

    def __init__(self, state: StoreState, *, with_drafts: bool) -> None:
        self._storage = state.storage
        self._groups: dict[str, list[ResultsGroup]] = {}
        self.add(state.results.values())
        known = {f"{each}.parquet" for each in (*state.results, *state.retired)}
        names = state.storage.names(RESULTS.name) or () if with_drafts else ()
        self._index(
            [(f"{RESULTS.name}/{name}", None) for name in names if name.endswith(".parquet") and name not in known]
        )

    def add(self, results: Iterable[ResultsEntry]) -> None:
        self._index([(each.file_name, each.file) for each in results])

    def _index(self, files: list[tuple[str, FileEntry | None]]) -> None:
        for pairs in self._storage.each(self._sessions_in, files):
            for session_id, group in pairs:
                self._groups.setdefault(session_id, []).append(group)

    def _sessions_in(self, named: tuple[str, FileEntry | None]) -> list[tuple[str, ResultsGroup]]:
        pairs = []
        with _unless_draft(named[1]):
            file = _open(self._storage, *named)
            for position in range(file.num_row_groups):
                ids = file.read_row_group(position, ["session_id"], use_threads=False)["session_id"].unique()
                group = ResultsGroup(*named, position)
                pairs += [(str(session_id), group) for session_id in parquet.decoded(ids).to_pylist()]
        return pairs

    def groups_of(self, session_ids: Iterable[str]) -> list[ResultsGroup]:
        groups = (group for session_id in session_ids for group in self._groups.get(session_id, ()))
        return list({(group.file_name, group.position): group for group in groups}.values())


_Latest = dict[str, dict[str, Row]]


class StoreResults:
    """The results of some of a store's sessions."""

    def __init__(self, storage: Storage, groups: Iterable[ResultsGroup], session_ids: Collection[str]) -> None:
        self._storage = storage
        self._pending: list[Row] = []
        self._latest: _Latest = {}
        self._drafts: _Latest = {}
        for name, entry, position in groups:
            with _unless_draft(entry):
                for row in _open(storage, name, entry).read_row_group(position, use_threads=False).to_pylist():
                    if row["session_id"] in session_ids:
                        rows = (self._latest if entry else self._drafts).setdefault(row["session_id"], {})
                        rows[row["survey"]] = max(row, rows.get(row["survey"], row), key=_recency)

    def read(self, place: SessionPlace) -> JsonObject:
        return _entries(self._latest, place)

    def drafts(self, place: SessionPlace) -> JsonObject:
        return _entries(self._drafts, place)

    def write(self, place: SessionPlace, entries: Mapping[str, Entry]) -> None:
        stored = self.read(place)
        # Rows are never deleted here. One without labels or seal takes the place of an outdated one.
        blanked = {name: {**stored[name], "labels": [], "seal": ""} for name in outdated_by(entries, stored)}
        for name, entry in {**blanked, **entries}.items():
            earlier = self._latest.get(place.session_id, {}).get(name)
            written_at_ms = max(now_ms(), earlier["written_at_ms"] + 1 if earlier else 0)
            cells = place.session_id, place.fingerprint, name, written_at_ms, jsonio.dumps(entry)
            self._pending.append(dict(zip((column.name for column in RESULTS.columns), cells, strict=True)))

    def finish(self) -> ResultsEntry | None:
        return _write_rows(self._storage, self._pending) if self._pending else None


def _entries(latest: _Latest, place: SessionPlace) -> JsonObject:
    rows = latest.get(place.session_id, {}).items()
    return {name: jsonio.parse_or_none(row["entry"]) for name, row in rows if row["fingerprint"] == place.fingerprint}


def _recency(row: Row) -> tuple[int, str]:
    return row["written_at_ms"], row["entry"]


def _write_rows(storage: Storage, rows: Sequence[Row]) -> ResultsEntry:
    sink = pa.BufferOutputStream()
    with parquet.new_writer(RESULTS, sink) as writer:
        writer.write_table(pa.Table.from_pylist(rows, parquet.encoded_schema(RESULTS)))
    results = ResultsEntry(storage.new_name(), FileEntry(0, 0))
    results.file = write_file(storage, results.file_name, sink.getvalue().to_pybytes())
    return results
