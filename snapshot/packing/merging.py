"""Stores as the input of `pack`. Their sessions are copied as they are stored, with their survey results."""

from collections.abc import Sequence

import msgspec

from trailsift.snapshot.errors import StoreError, UsageError
from trailsift.snapshot.inputs.storage import random_name
from trailsift.snapshot.keep import covers
from trailsift.snapshot.packing.ledger import Ledger
from trailsift.snapshot.packing.task import PackOptions
from trailsift.snapshot.parallel.workers import job_count, map_in_order
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.commits import SessionEntry
from trailsift.snapshot.store.rewrite_task import Piece, plan_rewrites, run_rewrite
from trailsift.snapshot.store.state import LiveShard, StoreState
from trailsift.snapshot.store.verification import check_files


def open_inputs(locations: Sequence[str], options: PackOptions, ledger: Ledger) -> list[StoreState]:
    """The stores that can be copied. One with a bad file is unreadable as a whole, and the others go on."""
    states = []
    for location in locations:
        try:
            state = StoreState(location)
            if state.storage.location == options.storage.location:
                ledger.result.notes.append(f"{location} is the store being written, so it is not read as an input.")
                continue
            _check_redaction(state, options)
            if bad := check_files(state, lambda shard: not _has_all(ledger.state, shard)).bad_files:
                raise StoreError(f"{bad[0].path} is {bad[0].fault}; run `trailsift verify {location}`")
            states.append(state)
        except StoreError as error:
            ledger.result.unreadable.append(Unreadable(location, str(error)))
    return states


def _has_all(state: StoreState, shard: LiveShard) -> bool:
    return all(
        (mine := state.sessions.get(copy.id)) and mine.fingerprint == copy.fingerprint and mine.kept == copy.kept
        for copy in shard.entries
    )


def _check_redaction(state: StoreState, options: PackOptions) -> None:
    """Only a session's own files tell all its secrets, such as which fields were password fields."""
    rules = {copy.redaction for copy in state.sessions.values()}
    if options.redaction is not None and None in rules:
        raise UsageError(
            f"{state.storage.location} was packed with --no-redact, and a store is copied as it is. "
            "Give --no-redact here too, or pack the session directories."
        )
    if options.redaction not in (None, STANDARD) and rules - {options.redaction}:
        raise UsageError(
            f"{state.storage.location} was redacted by other rules, and a store is copied as it is. "
            "Leave out --redact-key and --allow-key, or pack the session directories."
        )


def pack_stores(
    states: Sequence[StoreState], options: PackOptions, ledger: Ledger, jobs: int | None, cluster: str | None
) -> None:
    homes = {session_id: shard for shard in ledger.state.live_shards() for session_id in shard.session_ids}
    pieces: dict[str, Piece] = {}
    # The id and fingerprint of each session that the store will have from them.
    taken: set[tuple[str, str]] = set()
    for shard in (shard for state in states for shard in state.live_shards()):
        wanted = shard.matching(options.filter, options.facts) if options.filter else shard.session_ids
        ledger.result.filtered += len(shard.session_ids) - len(wanted)
        for copy in (copy for copy in shard.entries if copy.id in wanted):
            if chosen := _choose(copy, shard.storage.location, options, ledger):
                entry, is_own = chosen
                home = homes[copy.id] if is_own else shard
                pieces.setdefault(home.entry.id, Piece(home, [])).entries.append(entry)
            taken.add((copy.id, copy.fingerprint))
    counting = [Piece(shard, kept) for shard, entries in pieces.values() if (kept := [e for e in entries if e.version])]
    tasks = plan_rewrites(options.storage, counting)
    workers = job_count(jobs, sum(len(piece.entries) for piece in counting))
    ledger.commit.shards += map_in_order(run_rewrite, tasks, workers, cluster)
    ledger.result.input_bytes += sum(round(piece.shard.entry.bytes * piece.share) for piece in counting)
    if any(state.results for state in states):
        _copy_results(states, taken, ledger)


def _choose(copy: SessionEntry, path: str, options: PackOptions, ledger: Ledger) -> tuple[SessionEntry, bool] | None:
    """The entry to write for a session, if any, and whether it is the store's own copy, with more tags."""
    if copy.fingerprint in ledger.state.pruned_fingerprints:
        ledger.result.pruned += 1
        return None
    earlier, best = ledger.state.sessions.get(copy.id), copy
    tags = options.tags_for(copy.id, earlier, copy)
    if earlier and (earlier.fingerprint == copy.fingerprint or (copy.from_snapshot and not earlier.from_snapshot)):
        is_as_full = earlier.fingerprint == copy.fingerprint and covers(copy.kept, earlier.kept)
        if not is_as_full or (covers(earlier.kept, copy.kept) and not options.repack):
            # Where the two disagree on a tag, the store's own value stands, so that merging again changes nothing.
            best, tags = earlier, options.tags_for(copy.id, copy, earlier)
    elif earlier and not covers(copy.kept, earlier.kept):
        message = f"session {copy.id} differs from the store's copy, which keeps more; pack its directory instead"
        ledger.result.unreadable.append(Unreadable(path, message))
        return None
    if not covers(best.kept, (*copy.kept, *options.parts(failed=copy.failed))):
        ledger.notes["Parts are missing from {} of another store. Only session directories can supply them."] += 1
    if best is earlier and tags == best.tags:
        ledger.unchanged(best, path)
        return None
    entry = msgspec.structs.replace(best, tags=tags, token=random_name()[:8], version=0)
    return (entry, best is earlier) if ledger.accept(entry, path) else None


def _copy_results(states: Sequence[StoreState], taken: set[tuple[str, str]], ledger: Ledger) -> None:
    from trailsift.snapshot.store.rewrite_results import CurrentResults

    state = ledger.state
    new = [copy for shard in ledger.commit.shards for copy in shard.sessions if copy.version]
    fingerprints = {copy.id: copy.fingerprint for copy in (*state.sessions.values(), *new)}
    theirs = [(each.storage, entry) for each in states for entry in each.results.values()]
    own = [(state.storage, entry) for entry in state.results.values()]
    current = CurrentResults([*own, *theirs], taken & fingerprints.items())
    current.leave_out(own)
    ledger.commit.results = current.copy(theirs, state.storage)
