"""Today's redaction rules for what a store holds already. Nothing here loads PyArrow."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory

import msgspec

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.locations import is_store, open_storage
from trailsift.snapshot.inputs.storage import random_name
from trailsift.snapshot.privacy.redaction import STANDARD, Redaction
from trailsift.snapshot.store.commits import Commit, write_commit
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.rewrite_task import ShardShare, plan_rewrites
from trailsift.snapshot.store.rewrite_workers import rewrite_all
from trailsift.snapshot.store.state import LiveShard, StoreState


class Redacting:
    """Each session keeps its own keys. `variables` are hidden in all of them, and `given` has their values."""

    def __init__(self, variables: Sequence[str] = (), given: tuple[str, ...] = ()) -> None:
        self.variables = variables
        self.given = given

    def concerns(self, entry: SessionEntry) -> bool:
        return bool(self.given) or entry.redaction is None or entry.redaction.is_outdated

    def pieces(self, shard: LiveShard) -> list[ShardShare]:
        """The shard's sessions, by the rules that are to be applied to them."""
        by_rules: dict[Redaction | None, list[SessionEntry]] = {}
        for entry in shard.entries:
            rules = (entry.redaction or STANDARD) if self.concerns(entry) else None
            by_rules.setdefault(rules, []).append(self._entry(entry, rules) if rules else entry)
        return [ShardShare(shard, entries, rules, self.given) for rules, entries in by_rules.items()]

    def _entry(self, entry: SessionEntry, rules: Redaction) -> SessionEntry:
        """Its version stays, so that it beats the copy that it was made from, and no copy that is packed meanwhile."""
        variables = tuple(sorted({*rules.redact_env, *self.variables}))
        today = msgspec.structs.replace(rules.today(), redact_env=variables)
        return msgspec.structs.replace(entry, redaction=today, tags=today.data(entry.tags, self.given))

    def skips(self, skips: Iterable[Skip]) -> list[Skip]:
        pairs = ((skip, STANDARD.skip(skip, self.given)) for skip in skips)
        return [new if new == old else msgspec.structs.replace(new, version=old.version + 1) for old, new in pairs]


def outdated_sessions(shards: Iterable[LiveShard]) -> int:
    """How many were redacted, but under older rules."""
    entries = (entry for shard in shards for entry in shard.entries)
    return sum(entry.session_count for entry in entries if entry.redaction and entry.redaction.is_outdated)


def redacted_copies(
    stores: Iterable[str], scratch: str, filter: SessionFilter | None = None, jobs: int | None = None
) -> dict[str, str]:
    """For each store that today's rules have not redacted, by its location, a redacted copy below `scratch`.

    A copy has at least the sessions that pass the filter, and no survey results.
    """
    copies = {open_storage(store).location: _redacted_copy(store, scratch, filter, jobs) for store in stores}
    return {location: copy for location, copy in copies.items() if copy}


def with_copies(paths: Iterable[str], copies: Mapping[str, str]) -> list[str]:
    return [copies.get(open_storage(path).location, path) if copies else path for path in paths]


def _redacted_copy(location: str, scratch: str, filter: SessionFilter | None, jobs: int | None) -> str | None:
    state, redacting = StoreState(location), Redacting()
    shards, skips = state.live_shards(filter and replace(filter, where=None)), list(state.skips.values())
    commit = Commit.new()
    commit.skipped = redacting.skips(skips)
    if commit.skipped == skips and not any(redacting.concerns(entry) for shard in shards for entry in shard.entries):
        return None
    return _written(commit, [piece for shard in shards for piece in redacting.pieces(shard)], scratch, jobs)


@contextmanager
def with_session_redacted(location: str, part_of_id: str) -> Iterator[list[str]]:
    """Inputs that show what `location` does, with today's rules for the sessions that have this in their id."""
    redacting, pieces = Redacting(), list[ShardShare]()
    for shard in StoreState(location).live_shards() if is_store(location) else ():
        older = filter(redacting.concerns, shard.entries)
        if chosen := [entry for entry in older if any(part_of_id in each for each in entry.session_ids)]:
            pieces += redacting.pieces(LiveShard(shard.storage, shard.entry, chosen))
    with TemporaryDirectory(prefix="trailsift-") as scratch:
        # Of two stores that have the same session, the first counts.
        yield [_written(Commit.new(), pieces, scratch, 1), location] if pieces else [location]


def _written(commit: Commit, pieces: list[ShardShare], scratch: str, jobs: int | None) -> str:
    storage = open_storage(os.path.join(scratch, f".{random_name()}"))
    storage.create()
    commit.shards = rewrite_all(plan_rewrites(storage, pieces), jobs)
    write_commit(storage, commit)
    return storage.location
