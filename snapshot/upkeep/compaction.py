"""`compact` and `prune`. Both only add a commit, and then delete what that commit has made needless."""

import os
from collections.abc import Iterable
from datetime import timedelta

import msgspec

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter, duration_ms
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.inputs.storage import Listed
from trailsift.snapshot.parallel.workers import SHARD_BYTES, SHARD_SESSIONS, Progress, job_count, map_in_order
from trailsift.snapshot.store.cleanup import find_leftovers, list_files
from trailsift.snapshot.store.commits import (
    ABANDONED_AFTER_MS,
    FORMAT,
    Commit,
    Retired,
    Tombstone,
    now_ms,
    write_commit,
)
from trailsift.snapshot.store.rewrite_task import Piece, RewriteTask, plan_rewrites, run_rewrite
from trailsift.snapshot.store.state import LiveShard, StoreState

_SMALL_RESULTS_BYTES = 4 << 20


class CompactResult(msgspec.Struct, rename="camel"):
    """What a compaction did, or would do."""

    schema_version: int = 1
    dry_run: bool = False
    shards_before: int = 0
    shards_after: int = 0
    # Copies of sessions that were replaced or pruned, and are now in no shard that counts.
    copies_cleared: int = 0
    commits_merged: int = 0
    results_files_merged: int = 0
    deleted_files: int = 0
    deleted_bytes: int = 0
    # In files that a later run will delete, once their grace has passed.
    waiting_bytes: int = 0


class PruneResult(msgspec.Struct, rename="camel"):
    """What a prune removed, or would remove."""

    schema_version: int = 1
    dry_run: bool = False
    session_ids: list[str] = []
    skipped_trails: int = 0
    remaining: int = 0
    compaction: CompactResult = msgspec.field(default_factory=CompactResult)


def compact(
    store: Input,
    *,
    grace: str | timedelta = "1h",
    dry_run: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> CompactResult:
    """Merges small shards and commits, and clears out replaced sessions and abandoned files. No answer changes.

    Args:
        grace: How long the files it replaces stay, for readers that opened the store earlier. Such as `1h`, or `0`.
    """
    grace_ms = _grace_ms(grace)
    return _compact(StoreState(os.fspath(store)), grace_ms, dry_run, jobs, progress)


def prune(
    store: Input,
    filter: SessionFilter,
    *,
    grace: str | timedelta = "1h",
    dry_run: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> PruneResult:
    """Removes the sessions and skipped trails that match, with their stored findings, and compacts the store.

    `pack` will skip them from then on. For example: `prune("store", SessionFilter(before="90d"))`.
    """
    if not filter:
        raise UsageError("Say what to prune: by age with --before 90d, by id with --session ID, or by another filter.")
    grace_ms = _grace_ms(grace)
    job_count(jobs, 0)
    state = StoreState(os.fspath(store))
    if unknown := sorted(
        set(filter.session_ids or ()) - state.highest_versions.keys() - {key[0] for key in state.skips}
    ):
        raise UsageError(f"{state.storage.location} has no session {', '.join(unknown)}. Nothing was pruned.")
    ids = {session_id for shard in state.live_shards() for session_id in shard.matching(filter)}
    skips = [skip for skip in state.skips.values() if filter.matches(skip.as_session())]
    # Earlier copies too, or packing an old download would bring the session back.
    copies = {
        (copy.id, copy.fingerprint) for shard in state.shards.values() for copy in shard.sessions if copy.id in ids
    }
    commit = Commit.new()
    commit.tombstones = [
        *(Tombstone(id, fingerprint, state.highest_versions[id]) for id, fingerprint in sorted(copies)),
        *(Tombstone(skip.session_id, skip.fingerprint, 0) for skip in skips),
    ]
    if commit.tombstones and dry_run:
        state.add(commit)
    elif commit.tombstones:
        write_commit(state.storage, commit)
        state = StoreState(state.storage.location)
    remaining = len(state.sessions)
    return PruneResult(
        1, dry_run, sorted(ids), len(skips), remaining, _compact(state, grace_ms, dry_run, jobs, progress)
    )


def _grace_ms(grace: str | timedelta) -> int:
    if isinstance(grace, timedelta):
        return grace // timedelta(milliseconds=1)
    if (length := 0 if str(grace) == "0" else duration_ms(str(grace))) is None:
        raise UsageError(f"{grace!r} is not a length of time. Write it like 30m, 1h or 2d, or 0 for none.")
    return length


def _compact(
    state: StoreState, grace_ms: int, dry_run: bool, jobs: int | None, progress: Progress | None
) -> CompactResult:
    storage, old_commits, live = state.storage, list(state.commits), list(state.live_shards())
    tasks = [
        task
        for task in plan_rewrites(storage, (Piece(shard, shard.entries) for shard in live if _is_worth_merging(shard)))
        if len(task.pieces) > 1 or not task.pieces[0].shard.is_whole
    ]
    rewritten = {piece.shard.entry.id for task in tasks for piece in task.pieces}
    staying = {shard.entry.id for shard in live} - rewritten
    result = CompactResult(dry_run=dry_run, shards_before=len(state.shards), shards_after=len(staying) + len(tasks))
    result.copies_cleared = sum(len(shard.sessions) for shard in state.shards.values()) - len(state.sessions)
    workers = job_count(jobs, sum(len(piece.entries) for task in tasks for piece in task.pieces))
    files = list_files(state)

    # Dated from when the store was read, so that the writer's deadline also bounds how stale its copy of the rest is.
    commit = Commit(FORMAT, state.opened_at_ms, merged=True)
    commit.shards = [shard for shard in state.shards.values() if shard.id in staying]
    if not dry_run:
        _rewrite_shards(commit, tasks, workers, progress)
    merged_results = _merge_results(state, commit, dry_run)
    result.results_files_merged = len(merged_results)
    commit.skipped, commit.tombstones = list(state.skips.values()), state.tombstones
    retiring = [Retired(id, now_ms()) for id in (*(state.shards.keys() - staying), *merged_results)]
    commit.retired = [*_still_retired(state, files), *retiring]
    if retiring or len(old_commits) > 1:
        result.commits_merged = len(old_commits)
        if not dry_run:
            write_commit(storage, commit)
            storage.each(storage.delete, old_commits)
        state.add(commit)

    leftovers = find_leftovers(state, files)
    expired = leftovers.expired(state, grace_ms, now_ms())
    if not dry_run:
        storage.each(storage.delete, [file.name for file in expired])
    result.deleted_files, result.deleted_bytes = len(expired), _size(expired)
    result.waiting_bytes = sum(map(_size, (leftovers.uncommitted, *leftovers.retired.values()))) - _size(expired)
    return result


def _size(files: Iterable[Listed]) -> int:
    return sum(file.bytes for file in files)


def _is_worth_merging(shard: LiveShard) -> bool:
    return not shard.is_whole or (
        len(shard.session_ids) <= SHARD_SESSIONS / 2 and shard.entry.weight <= SHARD_BYTES / 2
    )


def _rewrite_shards(commit: Commit, tasks: list[RewriteTask], jobs: int, progress: Progress | None) -> None:
    for done, shard in enumerate(map_in_order(run_rewrite, tasks, jobs), 1):
        commit.shards.append(shard)
        if progress:
            progress(done, len(tasks))


def _merge_results(state: StoreState, commit: Commit, dry_run: bool) -> list[str]:
    """Gives the commit its files of results, and returns the ids of those that were merged into new ones."""
    if not state.results:
        return []
    from trailsift.snapshot.store.rewrite_results import CurrentResults

    files = [(state.storage, entry) for entry in state.results.values()]
    current = CurrentResults(files, {(copy.id, copy.fingerprint) for copy in state.sessions.values()})
    stale = {file[1].id for file in files if not current.all_count(file)}
    small = {entry.id for entry in state.results.values() if entry.file.bytes < _SMALL_RESULTS_BYTES}
    merged = stale | small if stale or len(small) > 1 else set()
    commit.results = [entry for entry in state.results.values() if entry.id not in merged]
    if merged and not dry_run:
        commit.results += current.copy([file for file in files if file[1].id in merged], state.storage)
    return sorted(merged)


def _still_retired(state: StoreState, files: list[Listed]) -> list[Retired]:
    """A mark is forgotten once the files are gone, and no commit, written or still to come, can name them."""
    commits = state.commits.values()
    needed = {
        *find_leftovers(state, files).retired,
        *(shard.id for commit in commits for shard in commit.shards),
        *(results.id for commit in commits for results in commit.results),
    }
    return [
        Retired(id, at_ms)
        for id, at_ms in state.retired.items()
        if id in needed or state.opened_at_ms - at_ms < ABANDONED_AFTER_MS
    ]
