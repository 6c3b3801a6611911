"""`verify`: checks every file of a store against its commit."""

import os
from collections.abc import Iterable

import msgspec

from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.store.checked import BadFileError, FileEntry, fault_in
from trailsift.snapshot.store.cleanup import find_leftovers, list_files, unexplained_files
from trailsift.snapshot.store.state import LiveShard, StoreState


class BadFile(msgspec.Struct, rename="camel"):
    path: str
    # `missing`, `damaged`, or `unexplained` for one whose commit seems lost.
    fault: str
    # The sessions that have rows in it. Empty for a file of survey results, and where that cannot be told.
    session_ids: list[str]


class VerifyResult(msgspec.Struct, rename="camel"):
    """The store is sound if `bad_files` is empty."""

    schema_version: int = 1
    sessions: int = 0
    commits: int = 0
    files: int = 0
    bytes: int = 0
    bad_files: list[BadFile] = []
    # Files that no commit names: a running writer's, an interrupted one's, or those of a commit that was lost.
    uncommitted_files: int = 0


def verify(store: Input, *, progress: Progress | None = None) -> VerifyResult:
    """Reads every file that counts, and lists those that are missing or damaged. A damaged or lost commit raises."""
    state = StoreState(os.fspath(store))
    files = list_files(state.storage)
    try:
        shards = state.live_shards()
    except BadFileError:
        # Which copies count cannot be settled, and checking them all will show why.
        shards = [LiveShard(state.storage, shard) for shard in state.shards.values()]
    result = check_files(state, shards, progress)
    result.sessions = sum(shard.session_count for shard in shards)
    leftovers, unexplained = find_leftovers(state, files), unexplained_files(state, files)
    result.uncommitted_files = len(leftovers.uncommitted) + len(leftovers.marks) + len(unexplained)
    result.bad_files += [BadFile(state.storage.path(file.name), "unexplained", []) for file in unexplained]
    return result


def check_files(state: StoreState, shards: Iterable[LiveShard], progress: Progress | None = None) -> VerifyResult:
    result = VerifyResult(commits=len(state.commits))
    groups: list[tuple[dict[str, FileEntry], LiveShard | None]] = [(shard.entry.all_files, shard) for shard in shards]
    groups += [({each.file_name: each.file}, None) for each in state.results.values()]
    groups += [({each.file_name: each.file}, None) for each in state.tombstone_files.values()]

    for done, (files, shard) in enumerate(groups, 1):
        faults = state.storage.each(lambda file: fault_in(state.storage, *file), files.items())
        for name, fault in zip(files, faults, strict=True):
            if fault:
                result.bad_files.append(BadFile(state.storage.path(name), fault, _sessions_of(shard)))
        result.files += len(files)
        result.bytes += sum(file.bytes for file in files.values())
        if progress:
            progress(done, len(groups))
    return result


def _sessions_of(shard: LiveShard | None) -> list[str]:
    try:
        return sorted(shard.session_ids) if shard else []
    except BadFileError:
        return []
