"""`verify`: checks every file of a store against its commit."""

import os
from collections.abc import Callable

import msgspec

from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.store.cleanup import find_leftovers, list_files
from trailsift.snapshot.store.commits import BadFileError, FileEntry, read_file
from trailsift.snapshot.store.state import LiveShard, StoreState


class BadFile(msgspec.Struct, rename="camel"):
    path: str
    # `missing` or `damaged`.
    fault: str
    # The sessions that have rows in it. Empty for a file of survey results.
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
    """Reads every file that counts, and lists those that are missing or damaged. A damaged commit raises."""
    state = StoreState(os.fspath(store))
    result = check_files(state, lambda shard: True, progress)
    result.uncommitted_files = len(find_leftovers(state, list_files(state)).uncommitted)
    return result


def check_files(
    state: StoreState, is_wanted: Callable[[LiveShard], bool], progress: Progress | None = None
) -> VerifyResult:
    result = VerifyResult(sessions=len(state.sessions), commits=len(state.commits))
    lots = [
        ({shard.entry.file_name(table): file for table, file in shard.entry.files.items()}, sorted(shard.session_ids))
        for shard in filter(is_wanted, state.live_shards())
    ]
    lots += [({results.file_name: results.file}, []) for results in state.results.values()]

    def fault_in(file: tuple[str, FileEntry]) -> str | None:
        try:
            read_file(state.storage, *file)
        except BadFileError as error:
            return error.fault
        return None

    for done, (files, session_ids) in enumerate(lots, 1):
        for name, fault in zip(files, state.storage.each(fault_in, files.items()), strict=True):
            if fault:
                result.bad_files.append(BadFile(state.storage.path(name), fault, session_ids))
        result.files += len(files)
        result.bytes += sum(file.bytes for file in files.values())
        if progress:
            progress(done, len(lots))
    return result
