"""Stores as the input of `pack`. Their sessions are copied as they are stored, with their survey results."""

from collections.abc import Iterator, Sequence

import msgspec

from trailsift.snapshot.errors import StoreError, UsageError
from trailsift.snapshot.inputs.storage import random_name
from trailsift.snapshot.keep import covers
from trailsift.snapshot.packing.ledger import Ledger
from trailsift.snapshot.packing.task import PackOptions
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.copies import StoredCopies
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.rewrite_task import ShardShare, plan_rewrites
from trailsift.snapshot.store.rewrite_workers import rewrite_all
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
            if bad := check_files(
                state, [each for each in state.live_shards() if not _has_all(ledger, each)]
            ).bad_files:
                raise StoreError(f"{bad[0].path} is {bad[0].fault}; run `trailsift verify {location}`")
            states.append(state)
        except StoreError as error:
            ledger.result.unreadable.append(Unreadable(location, str(error)))
    return states


def _check_redaction(state: StoreState, options: PackOptions) -> None:
    """Only a session's own files tell all its secrets, such as which fields were password fields."""
    rules = {copy.redaction and copy.redaction.today() for shard in state.live_shards() for copy in shard.entries}
    if options.redaction is not None and None in rules:
        raise UsageError(
            f"{state.storage.location} was packed with --no-redact, and a store is copied as it is. "
            "Give --no-redact here too, or pack the original files."
        )
    if options.redaction not in (None, STANDARD) and rules - {options.redaction}:
        raise UsageError(
            f"{state.storage.location} was redacted by other rules, and a store is copied as it is. "
            "Leave out --redact-key, --redact-env and --allow-key, or pack the original files."
        )


def _has_all(ledger: Ledger, shard: LiveShard) -> bool:
    standings = ledger.standings(copy.id for copy in shard.entries)
    return all(
        (mine := standings[copy.id].best)
        and (mine.fingerprint, mine.kept) == (copy.fingerprint, copy.kept)
        and not copy.mask & ~standings[copy.id].mask
        for copy in shard.entries
    )


def pack_stores(
    states: Sequence[StoreState], options: PackOptions, ledger: Ledger, jobs: int | None, cluster: str | None
) -> None:
    pieces: dict[tuple[str, str], ShardShare] = {}
    offered: list[SessionEntry] = []
    for whole in (shard for state in states for shard in state.live_shards()):
        wanted = _passing(whole, options)
        ledger.result.filtered += whole.session_count - (wanted.session_count if wanted else 0)
        copies = wanted.entries if wanted else []
        standings = ledger.standings(copy.id for copy in copies)
        for copy in map(msgspec.structs.replace, copies):
            if ledger.without_pruned(copy, standings[copy.id]):
                offered.append(copy)
                for home, entry in _choose(copy, whole, standings[copy.id], options, ledger):
                    pieces.setdefault((home.storage.location, home.entry.id), ShardShare(home, [])).entries.append(
                        entry
                    )
    counting = [
        ShardShare(each.shard, kept) for each in pieces.values() if (kept := [e for e in each.entries if e.version])
    ]
    ledger.commit.shards += rewrite_all(plan_rewrites(options.storage, counting), jobs, cluster)
    ledger.result.input_bytes += sum(round(piece.shard.entry.bytes * piece.share) for piece in counting)
    if any(state.results for state in states):
        _copy_results(
            states, [copy for copy in offered if ledger.fingerprint_of(copy.id) == copy.fingerprint], ledger, options
        )


def _passing(shard: LiveShard, options: PackOptions) -> LiveShard | None:
    if not options.filter:
        return shard
    from trailsift.snapshot.store.shard import StoredShard

    return StoredShard(shard).matching(options.filter, options.facts)


def _choose(
    copy: SessionEntry, shard: LiveShard, standing: StoredCopies, options: PackOptions, ledger: Ledger
) -> Iterator[tuple[LiveShard, SessionEntry]]:
    """The entry to write for a copy, if any, and the shard with its rows. It may be the store's own, with more tags."""
    path, earlier, best = shard.storage.location, standing.best, copy
    if ledger.passes_over(copy, path, earlier):
        return
    tags = options.tags_for(copy.id, earlier, copy)
    if earlier and earlier.fingerprint == copy.fingerprint and not copy.mask & ~standing.mask:
        has_newer_rules = earlier.redaction and copy.redaction and copy.redaction.version > earlier.redaction.version
        is_wanted = options.repack or has_newer_rules
        if not covers(copy.kept, earlier.kept) or (covers(earlier.kept, copy.kept) and not is_wanted):
            # Where the two disagree on a tag, the store's own value stands, so that merging again changes nothing.
            best, tags = earlier, options.tags_for(copy.id, copy, earlier)
    elif earlier and not covers(copy.kept, earlier.kept):
        message = f"session {copy.id} differs from the store's copy, which keeps more; pack its directory instead"
        ledger.result.unreadable.append(Unreadable(path, message))
        return
    if best.redaction:
        tags = best.redaction.data(tags)
    if not copy.size and not covers(best.kept, (*copy.kept, *options.parts(failed=copy.failed))):
        ledger.note("Parts are missing from {} of another store. Only the original files can supply them.", copy)
    homes = [(shard, copy)]
    if best is earlier:
        own = [(ledger.state.shards[home], each) for home, each in standing.counting if each.mask & copy.mask]
        homes = [(LiveShard(ledger.state.storage, home), each.only(copy.mask)) for home, each in own]
    for home, stored in homes:
        entry = msgspec.structs.replace(stored, tags=tags, token=random_name()[:8], version=0)
        if best is earlier and tags == stored.tags:
            ledger.unchanged(stored, path)
        elif ledger.accept(entry, path, standing):
            yield home, entry


def _copy_results(
    states: Sequence[StoreState], taken: list[SessionEntry], ledger: Ledger, options: PackOptions
) -> None:
    from trailsift.snapshot.store.rewrite_results import CurrentResults

    theirs = [(each.storage, entry) for each in states for entry in each.results.values()]
    own = [(options.storage, entry) for entry in ledger.state.results.values()]
    current = CurrentResults([*own, *theirs], {(each, copy.fingerprint) for copy in taken for each in copy.session_ids})
    current.leave_out(own)
    ledger.commit.results = current.copy(theirs, options.storage)
