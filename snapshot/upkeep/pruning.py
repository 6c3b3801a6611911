"""`prune`: commits tombstones, and then compacts."""

import os
from datetime import timedelta

import msgspec

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.parallel.workers import Progress, job_count
from trailsift.snapshot.store.cleanup import discarding_on_failure, list_files
from trailsift.snapshot.store.commits import Commit, TombstoneFile, write_commit
from trailsift.snapshot.store.entries import SessionEntry, Tombstone
from trailsift.snapshot.store.state import StoreState
from trailsift.snapshot.upkeep.compaction import CompactResult, compact_state, grace_in_ms, refuse_if_half_copied


class PruneResult(msgspec.Struct, rename="camel"):
    """What a prune removed, or would remove."""

    schema_version: int = 1
    dry_run: bool = False
    session_ids: list[str] = []
    skipped_trails: int = 0
    remaining: int = 0
    compaction: CompactResult = msgspec.field(default_factory=CompactResult)


def prune(
    store: Input,
    filter: SessionFilter,
    *,
    grace: str | timedelta = "1h",
    dry_run: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> PruneResult:
    """Removes the sessions and skipped tests that match, with their stored findings, and compacts the store.

    `pack` will skip them from then on. For example: `prune("store", SessionFilter(before="90d"))`.
    """
    if not filter:
        raise UsageError("Say what to prune: by age with --before 90d, by id with --session ID, or by another filter.")
    grace_ms = grace_in_ms(grace)
    job_count(jobs, 0)
    state = StoreState(os.fspath(store))
    named = set(filter.session_ids or ())
    if unknown := sorted(named - state.copies.was_ever_stored(named) - {key[0] for key in state.skips}):
        raise UsageError(f"{state.storage.location} has no session {', '.join(unknown)}. Nothing was pruned.")
    refuse_if_half_copied(state, list_files(state.storage))
    entries = _matching(state, filter)
    skips = [skip for skip in state.skips.values() if filter.matches(skip.as_session())]
    commit, tombstones = Commit.new(), _tombstones(state, entries)
    commit.tombstones = [Tombstone(skip.session_id, skip.fingerprint, 0) for skip in skips]
    if dry_run and (tombstones or skips):
        commit.tombstones += tombstones
        state.add(commit)
    elif tombstones or skips:
        with discarding_on_failure(state.storage):
            commit.tombstone_files = [TombstoneFile.write(state.storage, tombstones)] if tombstones else []
            write_commit(state.storage, commit)
        state = StoreState(state.storage.location)
    return PruneResult(
        dry_run=dry_run,
        session_ids=sorted(each for entry in entries for each in entry.session_ids),
        skipped_trails=len(skips) + sum(entry.mask.bit_count() - entry.session_count for entry in entries),
        remaining=state.session_count,
        compaction=compact_state(state, grace_ms, dry_run, jobs, progress),
    )


def _matching(state: StoreState, filter: SessionFilter) -> list[SessionEntry]:
    from trailsift.snapshot.store.shard import StoredShard

    shards = (StoredShard(shard).matching(filter) for shard in state.live_shards(filter))
    return [entry for shard in shards if shard for entry in shard.entries]


def _tombstones(state: StoreState, entries: list[SessionEntry]) -> list[Tombstone]:
    standings = state.copies.standings(entry.id for entry in entries)
    return [
        Tombstone(entry.id, fingerprint, standings[entry.id].highest_version, f"{entry.mask:x}", entry.size)
        for entry in entries
        # Earlier copies too, or packing an old download would bring the session back.
        for fingerprint in sorted({copy.fingerprint for _, copy in standings[entry.id].copies})
    ]
