"""What a store holds now: its commits, folded in a way that does not depend on their order."""

from collections.abc import Iterator
from typing import NamedTuple

from trailsift.snapshot.commits import SessionEntry, ShardEntry, Tombstone, read_commits
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.storage import Storage, is_store


class LiveShard(NamedTuple):
    """A shard and the sessions whose current copy it holds. It can be sent to a worker."""

    storage: Storage
    entry: ShardEntry
    session_ids: frozenset[str]

    @property
    def is_whole(self) -> bool:
        return len(self.session_ids) == len(self.entry.sessions)


class StoreState:
    def __init__(self, location: str) -> None:
        if not is_store(location):
            raise UsageError(f"{location} is not a store. Make one with `trailsift pack INPUT... --out {location}`.")
        self.storage = Storage(location)
        self.commits = read_commits(self.storage)
        commits = self.commits.values()
        self.shards = {shard.id: shard for commit in commits for shard in commit.shards}
        self.results = {results.id: results for commit in commits for results in commit.results}
        self.tombstones: list[Tombstone] = [tombstone for commit in commits for tombstone in commit.tombstones]
        self.pruned_fingerprints = {tombstone.fingerprint for tombstone in self.tombstones}
        self.skips = {skip.key: skip for commit in commits for skip in commit.skipped}
        self.highest_versions: dict[str, int] = {}
        for tombstone in self.tombstones:
            self.highest_versions[tombstone.id] = max(tombstone.version, self.highest_versions.get(tombstone.id, 0))
        pruned_versions = dict(self.highest_versions)
        self.sessions: dict[str, SessionEntry] = {}
        self._homes: dict[str, str] = {}
        for shard_id in sorted(self.shards):
            for copy in self.shards[shard_id].sessions:
                self.highest_versions[copy.id] = max(copy.version, self.highest_versions.get(copy.id, 0))
                if copy.version <= pruned_versions.get(copy.id, 0) or copy.fingerprint in self.pruned_fingerprints:
                    continue
                if copy.id not in self.sessions or copy.rank > self.sessions[copy.id].rank:
                    self.sessions[copy.id], self._homes[copy.id] = copy, shard_id

    def live_shards(self) -> Iterator[LiveShard]:
        for shard in self.shards.values():
            if ids := frozenset(copy.id for copy in shard.sessions if self._homes.get(copy.id) == shard.id):
                yield LiveShard(self.storage, shard, ids)
