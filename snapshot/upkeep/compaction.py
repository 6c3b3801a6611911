"""`compact`. It only adds a commit, and then deletes what that commit has made needless."""

import os
from collections.abc import Iterable
from datetime import timedelta

import msgspec
from msgspec.structs import astuple

from trailsift.snapshot.errors import StoreError, UsageError
from trailsift.snapshot.filters import duration_ms
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.inputs.storage import Listed
from trailsift.snapshot.limits import SHARD_BYTES
from trailsift.snapshot.parallel.workers import Progress, job_count
from trailsift.snapshot.privacy.environment import values_of
from trailsift.snapshot.privacy.redaction import STANDARD, Redaction
from trailsift.snapshot.store.checked import fault_in
from trailsift.snapshot.store.cleanup import discarding_on_failure, find_leftovers, list_files, unexplained_files
from trailsift.snapshot.store.commits import (
    ABANDONED_AFTER_MS,
    FORMAT,
    Commit,
    Retired,
    TombstoneFile,
    commit_id,
    now_ms,
    write_commit,
)
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.rewrite_task import ShardShare, plan_rewrites
from trailsift.snapshot.store.rewrite_workers import rewrite_all
from trailsift.snapshot.store.state import LiveShard, StoreState
from trailsift.snapshot.text import plural
from trailsift.snapshot.upkeep.redacting import Redacting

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
    # Sessions to which today's redaction rules were applied.
    redacted: int = 0


def compact(
    store: Input,
    *,
    grace: str | timedelta = "1h",
    dry_run: bool = False,
    force: bool = False,
    redact: bool = False,
    redact_env: Iterable[str] = (),
    jobs: int | None = None,
    progress: Progress | None = None,
) -> CompactResult:
    """Merges small shards and commits, and clears out replaced sessions and abandoned files. No answer changes.

    Args:
        grace: How long the files it replaces stay, for readers that opened the store earlier. Such as `1h`, or `0`.
        force: Goes on in a store that looks half copied: what its lost commits and lists of entries held is
            given up, and its files are deleted.
        redact: Applies today's redaction rules to sessions that had older ones, or none. That does change answers.
        redact_env: With `redact`, environment variables whose values to hide in every session.
    """
    variables = Redaction.of((), (), redact_env).redact_env
    if variables and not redact:
        raise UsageError("--redact-env needs --redact here.")
    redacting = Redacting(variables, values_of(variables)) if redact else None
    grace_ms, state = grace_in_ms(grace), StoreState(os.fspath(store), may_lack_commits=force)
    if force and (lost := _with_unreadable_lists(state)):
        commit = Commit.new()
        commit.retired = [Retired(id, now_ms()) for id in lost]
        if dry_run:
            state.add(commit)
        else:
            write_commit(state.storage, commit)
            state = StoreState(state.storage.location, may_lack_commits=True)
    return compact_state(state, grace_ms, dry_run, jobs, progress, force, redacting)


def _with_unreadable_lists(state: StoreState) -> list[str]:
    """The shards and tombstone files that cannot say which sessions they hold, and so cannot be pruned or mended."""
    lists = [(each.id, each.entries_name, each.entries) for each in state.shards.values() if each.entries]
    lists += [(each.id, each.file_name, each.file) for each in state.tombstone_files.values()]
    return [id for id, name, file in lists if fault_in(state.storage, name, file)]


def grace_in_ms(grace: str | timedelta) -> int:
    if isinstance(grace, timedelta):
        return grace // timedelta(milliseconds=1)
    if (length := 0 if str(grace) == "0" else duration_ms(str(grace))) is None:
        raise UsageError(f"{grace!r} is not a length of time. Write it like 30m, 1h or 2d, or 0 for none.")
    return length


def refuse_if_half_copied(state: StoreState, files: list[Listed]) -> None:
    if unexplained := unexplained_files(state, files):
        location = state.storage.location
        raise StoreError(
            f"No commit or writer accounts for {plural(len(unexplained), 'file')} of {location}, such as "
            f"{unexplained[0].name}. The store may be half copied, so it was left as it is. Finish the copy, or run "
            f"`trailsift compact {location} --force` to delete them."
        )


def compact_state(
    state: StoreState,
    grace_ms: int,
    dry_run: bool,
    jobs: int | None,
    progress: Progress | None,
    force: bool = False,
    redacting: Redacting | None = None,
) -> CompactResult:
    job_count(jobs, 0)
    storage, files = state.storage, list_files(state.storage)
    if not force:
        refuse_if_half_copied(state, files)
    unexplained = unexplained_files(state, files) if force else []
    with discarding_on_failure(storage):
        result = _merge(state, files, dry_run, jobs, progress, redacting)
    leftovers = find_leftovers(state, files)
    expired, marks = [*leftovers.expired(state, grace_ms, now_ms()), *unexplained], leftovers.expired_marks(state)
    for group in () if dry_run else (expired, marks):
        storage.each(storage.delete, [file.name for file in group])
    result.deleted_files, result.deleted_bytes = len(expired) - len(leftovers.receipts), _size(expired)
    waiting = (leftovers.uncommitted, unexplained, *leftovers.retired.values())
    result.waiting_bytes = sum(map(_size, waiting)) - _size(expired)
    return result


def _merge(
    state: StoreState,
    files: list[Listed],
    dry_run: bool,
    jobs: int | None,
    progress: Progress | None,
    redacting: Redacting | None,
) -> CompactResult:
    """Writes one commit in place of all, and gives it to `state`."""
    storage, live = state.storage, state.live_shards()
    old_commits = list(state.commits)
    pieces = [piece for shard in live for piece in _pieces(shard, redacting)]
    redacted = [entry for piece in pieces if piece.redaction for entry in piece.entries]
    split = {piece.shard for piece in pieces if piece.redaction}
    tasks = [
        task
        for task in plan_rewrites(storage, pieces)
        if len(task.pieces) > 1 or task.pieces[0].shard in split or _must_be_rewritten(task.pieces[0].shard)
    ]
    rewritten = {piece.shard.entry.id for task in tasks for piece in task.pieces}
    staying = {shard.entry.id for shard in live} - rewritten
    result = CompactResult(dry_run=dry_run, shards_before=len(state.shards), shards_after=len(staying) + len(tasks))
    stored = sum(shard.session_count for shard in state.shards.values())
    result.copies_cleared = stored - sum(shard.session_count for shard in live)
    # Dated from when the store was read, so that the writer's deadline also bounds how stale its copy of the rest is.
    commit = Commit(FORMAT, state.opened_at_ms, merged=True, skipped=list(state.skips.values()))
    result.redacted = sum(entry.session_count for entry in redacted)
    if redacting:
        commit.skipped = redacting.skips(commit.skipped)
    commit.shards = [shard for shard in state.shards.values() if shard.id in staying]
    if not dry_run:
        commit.shards += rewrite_all(tasks, jobs, progress=progress)
        _keep_tombstones(state, commit)
    commit.shards.sort(key=lambda shard: shard.first_ms)
    merged_results = _merge_results(state, commit, dry_run, _unfit_results(state, redacted, redacting))
    result.results_files_merged = len(merged_results)
    retiring = [*(state.shards.keys() - staying), *merged_results]
    old_ids = set(map(commit_id, old_commits))
    has_new_skips = commit.skipped != list(state.skips.values())
    if retiring or has_new_skips or len(old_commits) > 1 or state.lost_commits or old_ids - state.receipts:
        marks = (Retired(id, now_ms()) for id in (*retiring, *old_ids, *state.lost_commits))
        commit.retired = [*_still_retired(state, files), *marks]
        result.commits_merged = len(old_commits)
        if not dry_run:
            write_commit(storage, commit)
            storage.each(storage.delete, old_commits)
        state.add(commit)
    return result


def _keep_tombstones(state: StoreState, commit: Commit) -> None:
    inline = [tombstone for each in state.commits.values() for tombstone in each.tombstones]
    commit.tombstones = list({astuple(each): each for each in inline}.values())
    commit.tombstone_files = list(state.tombstone_files.values())
    if raised := state.copies.raised_tombstones():
        commit.tombstone_files.append(TombstoneFile.write(state.storage, raised))


def _size(files: Iterable[Listed]) -> int:
    return sum(file.bytes for file in files)


def _must_be_rewritten(shard: LiveShard) -> bool:
    return not shard.is_whole or shard.entry.format < FORMAT


def _is_worth_merging(shard: LiveShard) -> bool:
    return _must_be_rewritten(shard) or shard.entry.weight <= SHARD_BYTES / 2


def _pieces(shard: LiveShard, redacting: Redacting | None) -> list[ShardShare]:
    if redacting and any(map(redacting.concerns, shard.entries)):
        return redacting.pieces(shard)
    return [ShardShare(shard, shard.entries)] if _is_worth_merging(shard) else []


def _unfit_results(state: StoreState, redacted: list[SessionEntry], redacting: Redacting | None) -> set[str]:
    """The sessions whose survey results go. They quote what is being hidden, and a survey can find them again."""
    if not (redacting and state.results):
        return set()
    from trailsift.snapshot.store.rewrite_results import sessions_with_secrets

    files = [(state.storage, entry) for entry in state.results.values()]
    ids = {each for entry in redacted for each in entry.session_ids}
    return ids | sessions_with_secrets(files, STANDARD, redacting.given)


def _merge_results(state: StoreState, commit: Commit, dry_run: bool, unfit: set[str]) -> list[str]:
    """Gives the commit its files of results, and returns the ids of those that were merged into new ones."""
    if not state.results:
        return []
    from trailsift.snapshot.store.rewrite_results import CurrentResults

    files = [(state.storage, entry) for entry in state.results.values()]
    current = CurrentResults(files, {each for each in state.fingerprints().items() if each[0] not in unfit})
    stale = {file[1].id for file in files if not current.all_count(file)}
    small = {entry.id for entry in state.results.values() if entry.file.bytes < _SMALL_RESULTS_BYTES}
    merged = stale | small if stale or len(small) > 1 else set()
    commit.results = [entry for entry in state.results.values() if entry.id not in merged]
    if merged and not dry_run:
        commit.results += current.copy([file for file in files if file[1].id in merged], state.storage)
    return sorted(merged)


def _still_retired(state: StoreState, files: list[Listed]) -> list[Retired]:
    """A mark is forgotten once the files are gone, and no commit, written or still to come, can name them."""
    commits, leftovers = state.commits.values(), find_leftovers(state, files)
    needed = {
        *leftovers.retired,
        *leftovers.receipts,
        *(shard.id for commit in commits for shard in commit.shards),
        *(results.id for commit in commits for results in commit.results),
    }
    return [
        Retired(id, at_ms)
        for id, at_ms in state.retired.items()
        if id in needed or state.opened_at_ms - at_ms < ABANDONED_AFTER_MS
    ]
