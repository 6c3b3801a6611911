"""Which of a store's files no longer count, and when they may go."""

import re
from typing import NamedTuple

from trailsift.snapshot.inputs.storage import COMMITS, Listed
from trailsift.snapshot.schema import PART_TABLES, SHARD_TABLES
from trailsift.snapshot.store.commits import ABANDONED_AFTER_MS, RESULTS
from trailsift.snapshot.store.state import StoreState

# Only what trailsift itself writes is ever deleted.
_DATA_FILE = re.compile(r"\w+/([0-9a-f]{20})\.parquet")
_TEMPORARY_FILE = re.compile(r"\w+/[0-9a-f-]+\.(parquet|json)\.[0-9a-f]{20}\.tmp")


class Leftovers(NamedTuple):
    # Files of shards and results that a commit has retired, by their id.
    retired: dict[str, list[Listed]]
    # Files of a writer that is still running, or that never finished.
    uncommitted: list[Listed]

    def expired(self, state: StoreState, grace_ms: int, now_ms: int) -> list[Listed]:
        # A file's age is judged as of when the commits were read, since a later one may name it.
        return [
            *(file for id, files in self.retired.items() if now_ms - state.retired[id] >= grace_ms for file in files),
            *(file for file in self.uncommitted if state.opened_at_ms - file.modified_ms >= ABANDONED_AFTER_MS),
        ]


def list_files(state: StoreState) -> list[Listed]:
    folders = (COMMITS, RESULTS, *SHARD_TABLES, *PART_TABLES)
    return [file for files in state.storage.each(state.storage.files, folders) for file in files]


def find_leftovers(state: StoreState, files: list[Listed]) -> Leftovers:
    leftovers = Leftovers({}, [])
    for file in files:
        owner = found[1] if (found := _DATA_FILE.fullmatch(file.name)) else ""
        if owner in state.retired:
            leftovers.retired.setdefault(owner, []).append(file)
        elif (
            owner not in state.shards and owner not in state.results and (owner or _TEMPORARY_FILE.fullmatch(file.name))
        ):
            leftovers.uncommitted.append(file)
    return leftovers
