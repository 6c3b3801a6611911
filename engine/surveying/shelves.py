"""Where entries are kept: in each directory's `surveys.json`, or in a store's files of results."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
import pyarrow as pa

from trailsift.engine.surveying.entries import Entry, outdated_by
from trailsift.snapshot import jsonio, parquet
from trailsift.snapshot.commits import Commit, FileEntry, ResultsEntry, now_ms, open_file, write_commit, write_file
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.results import RESULTS
from trailsift.snapshot.storage import Storage, random_name, write_whole
from trailsift.snapshot.store import StoreState

RESULTS_FILE = "surveys.json"
_LOCK_STALE_S = 30
_LOCK_WAIT_S = 60


class Place(NamedTuple):
    """A session, as far as its stored results are concerned."""

    session_id: str
    fingerprint: str
    directory: str | None


class Shelf(Protocol):
    def read(self, place: Place) -> dict[str, Any]:
        """The session's entries by survey. They may be anything until their seal is checked."""

    def write(self, place: Place, entries: Mapping[str, Entry]) -> None:
        """Raises OSError or StoreError if this one session cannot be written."""

    def finish(self) -> None: ...


class DirectoryShelf:
    def read(self, place: Place) -> dict[str, Any]:
        path = Path(place.directory or "", RESULTS_FILE)
        if place.directory is None or path.is_symlink() or not path.is_file():
            return {}
        with suppress(OSError):
            document = jsonio.members(jsonio.parse_or_none(path.read_bytes()))
            return jsonio.members(document.get("surveys")) if document.get("format") == 1 else {}
        return {}

    def write(self, place: Place, entries: Mapping[str, Entry]) -> None:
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

    def finish(self) -> None:
        pass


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
    file: FileEntry
    position: int


def index_results(state: StoreState) -> dict[str, list[ResultsGroup]]:
    """Where each session's rows are, so that a worker reads only the results of its own sessions."""

    def groups_in(results: ResultsEntry) -> list[tuple[ResultsGroup, list[str]]]:
        file = parquet.open_file(RESULTS, open_file(state.storage, results.file_name, results.file))
        ids = (file.read_row_group(at, ["session_id"], use_threads=False) for at in range(file.num_row_groups))
        return [
            (ResultsGroup(results.file_name, results.file, at), parquet.decoded(each.column(0).unique()).to_pylist())
            for at, each in enumerate(ids)
        ]

    index: dict[str, list[ResultsGroup]] = {}
    for groups in state.storage.each(groups_in, state.results.values()):
        for group, session_ids in groups:
            for session_id in session_ids:
                index.setdefault(session_id, []).append(group)
    return index


def groups_of(index: Mapping[str, list[ResultsGroup]], session_ids: Iterable[str]) -> list[ResultsGroup]:
    groups = (group for session_id in session_ids for group in index.get(session_id, ()))
    return list({(group.file_name, group.position): group for group in groups}.values())


class StoreShelf:
    """The results of some of a store's sessions. What is written appears in one commit, at `finish`."""

    def __init__(self, storage: Storage, groups: Iterable[ResultsGroup], session_ids: Collection[str]) -> None:
        self._storage = storage
        self._commit = Commit.new()
        self._pending: list[dict[str, Any]] = []
        self._latest: dict[str, dict[str, dict[str, Any]]] = {}
        for group in groups:
            file = parquet.open_file(RESULTS, open_file(storage, group.file_name, group.file))
            for row in file.read_row_group(group.position, use_threads=False).to_pylist():
                if row["session_id"] in session_ids:
                    rows = self._latest.setdefault(row["session_id"], {})
                    rows[row["survey"]] = max(row, rows.get(row["survey"], row), key=_recency)

    def read(self, place: Place) -> dict[str, Any]:
        rows = self._latest.get(place.session_id, {}).items()
        return {name: jsonio.loads(row["entry"]) for name, row in rows if row["fingerprint"] == place.fingerprint}

    def write(self, place: Place, entries: Mapping[str, Entry]) -> None:
        stored = self.read(place)
        # Rows are never deleted here. One without labels or seal takes the place of an outdated one.
        blanked = {name: {**stored[name], "labels": [], "seal": ""} for name in outdated_by(entries, stored)}
        for name, entry in {**blanked, **entries}.items():
            earlier = self._latest.get(place.session_id, {}).get(name)
            written_at_ms = max(now_ms(), earlier["written_at_ms"] + 1 if earlier else 0)
            cells = place.session_id, place.fingerprint, name, written_at_ms, jsonio.dumps(entry)
            self._pending.append(dict(zip((column.name for column in RESULTS.columns), cells, strict=True)))

    def finish(self) -> None:
        if self._pending:
            self._commit.results = [_write_rows(self._storage, self._pending)]
            write_commit(self._storage, self._commit)


def _recency(row: dict[str, Any]) -> tuple[int, str]:
    return row["written_at_ms"], row["entry"]


def _write_rows(storage: Storage, rows: Sequence[dict[str, Any]]) -> ResultsEntry:
    sink = pa.BufferOutputStream()
    with parquet.new_writer(RESULTS, sink) as writer:
        writer.write_table(pa.Table.from_pylist(rows, parquet.encoded_schema(RESULTS)))
    results = ResultsEntry(random_name(), FileEntry(0, 0))
    results.file = write_file(storage, results.file_name, sink.getvalue().to_pybytes())
    return results
