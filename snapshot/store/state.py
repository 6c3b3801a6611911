"""What a store holds now: its commits, folded in a way that does not depend on their order."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec

from trailsift.snapshot.ci import Facts, Skip, tagged
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.storage import Storage, open_storage
from trailsift.snapshot.store.commits import Commit, SessionEntry, ShardEntry, Tombstone, now_ms, read_commits


class LiveShard(NamedTuple):
    """A shard and the sessions whose current copy it holds. It can be sent to a worker."""

    storage: Storage
    entry: ShardEntry
    session_ids: frozenset[str]

    @property
    def is_whole(self) -> bool:
        return len(self.session_ids) == len(self.entry.sessions)

    @property
    def entries(self) -> list[SessionEntry]:
        return [copy for copy in self.entry.sessions if copy.id in self.session_ids]

    def matching(self, filter: SessionFilter, facts: Facts | None = None) -> frozenset[str]:
        """The sessions that pass, once they have the tags of `facts`. A filter of ids alone reads no file."""
        if filter.where:
            raise UsageError("A SQL condition cannot be judged here. Query the ids, and pass them as session_ids.")
        ids = self.session_ids if filter.session_ids is None else self.session_ids.intersection(filter.session_ids)
        if not ids or not replace(filter, session_ids=None):
            return ids
        from trailsift.snapshot.store.shard import StoredShard

        rows = StoredShard(self).sessions
        if facts:
            tags = {copy.id: copy.tags | facts.tags_for(copy.id) for copy in self.entries}
            rows = [tagged(row, tags[row["session_id"]]) for row in rows]
        return frozenset(row["session_id"] for row in rows if filter.matches(row))


class StoreState:
    def __init__(self, location: str) -> None:
        self.storage = open_storage(location)
        self.opened_at_ms = now_ms()
        self.commits = read_commits(self.storage)
        if not self.commits and not self.storage.is_store():
            raise UsageError(f"{location} is not a store. Make one with `trailsift pack INPUT... --out {location}`.")
        self._fold()

    def add(self, commit: Commit) -> None:
        """Shows the store as it will be with one more commit."""
        self.commits[f"pending {len(self.commits)}"] = commit
        self._fold()

    def _fold(self) -> None:
        commits = self.commits.values()
        # When each retired shard or file of results was first found not to count.
        self.retired: dict[str, int] = {}
        for retired in (retired for commit in commits for retired in commit.retired):
            self.retired[retired.id] = min(retired.at_ms, self.retired.get(retired.id, retired.at_ms))
        self.shards = {each.id: each for commit in commits for each in commit.shards if each.id not in self.retired}
        self.results = {each.id: each for commit in commits for each in commit.results if each.id not in self.retired}
        self._fold_sessions(tombstone for commit in commits for tombstone in commit.tombstones)
        self.skips: dict[tuple[str, int | None], Skip] = {}
        for skip in (skip for commit in commits for skip in commit.skipped):
            other = self.skips.get(skip.key)
            if skip.fingerprint not in self.pruned_fingerprints and (other is None or _rank(skip) > _rank(other)):
                self.skips[skip.key] = skip

    def _fold_sessions(self, tombstones: Iterable[Tombstone]) -> None:
        """A copy that has lost never wins again, even if the winner is pruned. That is what makes clean-up safe."""
        self.sessions: dict[str, SessionEntry] = {}
        self._homes: dict[str, str] = {}
        for shard in sorted(self.shards.values(), key=lambda shard: (shard.generation, shard.id)):
            for copy in shard.sessions:
                other = self.sessions.get(copy.id)
                if copy.version and (other is None or copy.rank >= other.rank):
                    self.sessions[copy.id], self._homes[copy.id] = copy, shard.id
        self.highest_versions = {copy.id: copy.version for copy in self.sessions.values()}
        pruned: dict[tuple[str, str], int] = {}
        for tombstone in tombstones:
            key = tombstone.id, tombstone.fingerprint
            pruned[key] = max(tombstone.version, pruned.get(key, 0))
        self.pruned_fingerprints = {fingerprint for _, fingerprint in pruned}
        self.tombstones: list[Tombstone] = []
        for (session_id, fingerprint), version in sorted(pruned.items()):
            winner = self.sessions.get(session_id)
            if winner and (winner.version <= version or winner.fingerprint == fingerprint):
                version = max(version, winner.version)
                del self.sessions[session_id], self._homes[session_id]
            self.tombstones.append(Tombstone(session_id, fingerprint, version))
            self.highest_versions[session_id] = max(version, self.highest_versions.get(session_id, 0))

    def live_shards(self) -> Iterator[LiveShard]:
        for shard in self.shards.values():
            if ids := frozenset(copy.id for copy in shard.sessions if self._homes.get(copy.id) == shard.id):
                yield LiveShard(self.storage, shard, ids)


def _rank(skip: Skip) -> tuple[int, bytes]:
    return skip.version, msgspec.json.encode(skip)
