"""Which of a store's files no longer count, and when they may go."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.inputs.storage import COMMITS, RECEIPTS, WRITER_LENGTH, WRITERS, Listed, Storage
from trailsift.snapshot.schema import PART_TABLES, SHARD_TABLES
from trailsift.snapshot.store.commits import ABANDONED_AFTER_MS, RESULTS
from trailsift.snapshot.store.entries import ENTRIES, TOMBSTONES
from trailsift.snapshot.store.state import StoreState

# Only what trailsift itself writes is ever deleted.
_DATA_FILE = re.compile(r"\w+/([0-9a-f]{20})\.(parquet|zst)")
_RECEIPT = re.compile(rf"{RECEIPTS}/([0-9a-f]{{20}})\.txt")
_MARK = re.compile(rf"{WRITERS}/([0-9a-f]{{{WRITER_LENGTH}}})\.txt")
_TEMPORARY_FILE = re.compile(r"\w+/[0-9a-f-]+\.(parquet|zst|json|txt)\.[0-9a-f]{20}\.tmp")
_DATA_FOLDERS = (RESULTS, ENTRIES, TOMBSTONES, *SHARD_TABLES, *PART_TABLES)


class Leftovers(NamedTuple):
    # Files of shards and results that a commit has retired, by their id.
    retired: dict[str, list[Listed]]
    # Receipts of commits that were merged into another, by their id.
    receipts: dict[str, Listed]
    # Files of a writer that is still running, or that never finished, and its mark.
    uncommitted: list[Listed]
    marks: list[Listed]
    # Files that neither a commit nor a writer's mark accounts for. Their commit may have been lost.
    unexplained: list[Listed]

    def expired(self, state: StoreState, grace_ms: int, now_ms: int) -> list[Listed]:
        return [
            *(file for id, files in self.retired.items() if now_ms - state.retired[id] >= grace_ms for file in files),
            *self.receipts.values(),
            *(file for file in self.uncommitted if _is_abandoned(file, state)),
        ]

    def expired_marks(self, state: StoreState) -> list[Listed]:
        """Delete them last: each explains its writer's files for as long as there are any."""
        staying = {_writer(file) for file in self.uncommitted if not _is_abandoned(file, state)}
        return [mark for mark in self.marks if _is_abandoned(mark, state) and _writer(mark) not in staying]


def _is_abandoned(file: Listed, state: StoreState) -> bool:
    # A file's age is judged as of when the commits were read, since a later one may name it.
    return state.opened_at_ms - file.modified_ms >= ABANDONED_AFTER_MS


def _writer(file: Listed) -> str:
    return file.name.partition("/")[2][:WRITER_LENGTH]


def list_files(storage: Storage) -> list[Listed]:
    """Marks are listed last, since each is written before its files."""
    listed = storage.each(storage.files, (COMMITS, RECEIPTS, *_DATA_FOLDERS))
    return [*(file for files in listed for file in files), *storage.files(WRITERS)]


def find_leftovers(state: StoreState, files: list[Listed]) -> Leftovers:
    leftovers = Leftovers({}, {}, [], [file for file in files if _MARK.fullmatch(file.name)], [])
    writers = set(map(_writer, leftovers.marks))
    for file in files:
        owner = found[1] if (found := _DATA_FILE.fullmatch(file.name)) else ""
        if owner in state.retired:
            leftovers.retired.setdefault(owner, []).append(file)
        elif owner and not (owner in state.shards or owner in state.results or owner in state.tombstone_files):
            (leftovers.uncommitted if _writer(file) in writers else leftovers.unexplained).append(file)
        elif _TEMPORARY_FILE.fullmatch(file.name):
            leftovers.uncommitted.append(file)
        elif (receipt := _RECEIPT.fullmatch(file.name)) and receipt[1] in state.retired:
            leftovers.receipts[receipt[1]] = file
    return leftovers


def unexplained_files(state: StoreState, files: list[Listed]) -> list[Listed]:
    """Those that stay unexplained on a second look, and so are not of a writer that finished or gave up meanwhile."""
    if not (suspects := find_leftovers(state, files).unexplained):
        return []
    later = StoreState(state.storage.location, may_lack_commits=True)
    still = {file.name for file in find_leftovers(later, list_files(later.storage)).unexplained}
    return [file for file in suspects if file.name in still]


@contextmanager
def discarding_on_failure(storage: Storage, *, has_stragglers: bool = False) -> Iterator[None]:
    """A writer that fails before its commit deletes what it wrote, so that a full disk has room again.

    Args:
        has_stragglers: Workers on other machines may still be writing, so the writer's mark stays.
    """
    try:
        yield
    except BaseException:
        if not storage.may_have_committed:
            with suppress(StoreError):
                listed = storage.each(storage.files, _DATA_FOLDERS)
                own = [file.name for files in listed for file in files if _writer(file) == storage.writer]
                storage.each(storage.delete, own)
                if not has_stragglers:
                    storage.stop_writing()
        raise
