"""What a store holds now: its commits, folded in a way that does not depend on their order."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import StoreError, UsageError
from trailsift.snapshot.filters import SessionFilter, may_pass
from trailsift.snapshot.inputs.locations import open_storage
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.members import SessionIds
from trailsift.snapshot.store.commits import Commit, ShardEntry, commit_id, now_ms, read_commits, read_receipts
from trailsift.snapshot.store.copies import Copies
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.text import plural


@dataclass(frozen=True, eq=False)
class LiveShard:
    """A shard and the copies in it that count. It can be sent to a worker."""

    storage: Storage
    entry: ShardEntry
    # None if they all do, which is mostly known without reading which they are.
    chosen: list[SessionEntry] | None = None
    _stored: list[SessionEntry] = field(default_factory=list, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return LiveShard, (self.storage, self.entry, self.chosen)

    @property
    def is_whole(self) -> bool:
        return self.chosen is None

    @property
    def entries(self) -> list[SessionEntry]:
        # Not a `cached_property`, which in Python 3.11 would hold one lock for all shards while it waits for storage.
        if self.chosen is None and not self._stored:
            self._stored[:] = self.entry.read_entries(self.storage)
        return self._stored if self.chosen is None else self.chosen

    @property
    def session_count(self) -> int:
        return self.entry.session_count if self.chosen is None else sum(each.session_count for each in self.chosen)

    @property
    def session_ids(self) -> frozenset[str]:
        return frozenset(each for entry in self.entries for each in entry.session_ids)

    @property
    def row_ids(self) -> frozenset[str]:
        """The ids of its sessions and its skips."""
        return frozenset(each for entry in self.entries for each in entry.row_ids)

    def choosing(self, entries: list[SessionEntry]) -> "LiveShard | None":
        if entries == self.entries:
            return self
        return LiveShard(self.storage, self.entry, entries) if entries else None

    def only(self, ids: SessionIds) -> "LiveShard | None":
        if self.entry.format > 1 and not ids.any_between(*self.entry.ids):
            return None
        masks = ((entry, entry.mask & ids.mask_in(entry.id, entry.size)) for entry in self.entries)
        return self.choosing([entry.only(mask) for entry, mask in masks if mask])


def may_hold(shard: ShardEntry, filter: SessionFilter | None) -> bool:
    """False if its commit shows that nothing in the shard passes the filter."""
    spans = [] if shard.has_unsure else shard.builds
    return filter is None or not spans or any(may_pass(filter, e.build, e.branch, e.first_ms, e.last_ms) for e in spans)


class StoreState:
    """`lost_commits` are those whose receipt is there. They are an error, unless `may_lack_commits` is set."""

    def __init__(self, location: str, *, may_lack_commits: bool = False) -> None:
        self.storage = open_storage(location)
        self.opened_at_ms = now_ms()
        self.receipts = read_receipts(self.storage)
        self.commits = read_commits(self.storage)
        if not self.commits and not self.storage.is_store():
            raise UsageError(f"{location} is not a store. Make one with `trailsift pack INPUT... --out {location}`.")
        self._fold()
        self.lost_commits = sorted(self.receipts - set(map(commit_id, self.commits)) - self.retired.keys())
        if self.lost_commits and not may_lack_commits:
            raise StoreError(
                f"{self.storage.location} lacks {plural(len(self.lost_commits), 'commit')} that it had, such as "
                f"commits/*-{self.lost_commits[0]}-*.json, so it may be half copied. Finish the copy or restore the "
                f"file. To give up what it held, run `trailsift compact {location} --force`."
            )

    def add(self, commit: Commit) -> None:
        """Shows the store as it will be with one more commit."""
        self.commits[f"0-pending{len(self.commits)}"] = commit
        self._fold()

    def _fold(self) -> None:
        commits = self.commits.values()
        # When each retired shard, file or commit was first found not to count.
        self.retired: dict[str, int] = {}
        for retired in (retired for commit in commits for retired in commit.retired):
            self.retired[retired.id] = min(retired.at_ms, self.retired.get(retired.id, retired.at_ms))
        self.shards = {each.id: each for commit in commits for each in commit.shards if each.id not in self.retired}
        self.results = {each.id: each for commit in commits for each in commit.results if each.id not in self.retired}
        tombstone_files = (each for commit in commits for each in commit.tombstone_files)
        self.tombstone_files = {each.id: each for each in tombstone_files if each.id not in self.retired}
        self.copies = Copies(self.storage, self.commits, self.retired)
        self.pruned_skips = {each.fingerprint for commit in commits for each in commit.tombstones}
        self.skips: dict[tuple[str, int | None], Skip] = {}
        for skip in (skip for commit in commits for skip in commit.skipped):
            other = self.skips.get(skip.key)
            if skip.fingerprint not in self.pruned_skips and (other is None or _rank(skip) > _rank(other)):
                self.skips[skip.key] = skip

    def live_shards(self, filter: SessionFilter | None = None) -> list[LiveShard]:
        """With a filter, less the shards in which nothing can pass it. The others may still hold sessions that fail."""
        shards = [shard for shard in self.shards.values() if may_hold(shard, filter)]
        if filter and filter.session_ids is not None:
            ids = SessionIds(filter.session_ids)
            shards = [shard for shard in shards if ids.any_between(*self.copies.id_range(shard))]
        partial = self.copies.counting_in(shards)
        return [LiveShard(self.storage, each, partial.get(each.id)) for each in shards if partial.get(each.id, True)]

    @property
    def session_count(self) -> int:
        return sum(shard.session_count for shard in self.live_shards())

    def fingerprints(self) -> dict[str, str]:
        """By session id. This reads something of every session."""
        entries = (entry for shard in self.live_shards() for entry in shard.entries)
        return {session_id: entry.fingerprint for entry in entries for session_id in entry.session_ids}


def _rank(skip: Skip) -> tuple[int, bytes]:
    return skip.version, msgspec.json.encode(skip)
