"""What a database shows: one copy of each session of some stores, and the files that hold them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.schema import Column
from trailsift.snapshot.store.commits import ResultsEntry, SessionEntry
from trailsift.snapshot.store.duck_files import CheckedFiles
from trailsift.snapshot.store.state import LiveShard, StoreState


@dataclass(frozen=True)
class Contents:
    shards: list[LiveShard]
    skips: list[Skip]
    results: list[tuple[Storage, ResultsEntry]]
    files: CheckedFiles

    def sessions(self) -> Iterator[SessionEntry]:
        return (copy for shard in self.shards for copy in shard.entry.sessions if copy.id in shard.session_ids)

    def only(self, session_ids: Collection[str], skips: Iterable[Skip] = ()) -> "Contents":
        wanted = frozenset(session_ids)
        shards = [shard._replace(session_ids=ids) for shard in self.shards if (ids := shard.session_ids & wanted)]
        return replace(self, shards=shards, skips=list(skips))

    def has_dropped(self, table: str, column: Column) -> bool:
        """Whether a cell of the column may have been dropped from one of these sessions."""
        key = f"{table}.{column.ref_name.removesuffix('_ref')}"
        return any(shard.entry.dropped.get(key) for shard in self.shards)

    def paths(self, shards: Iterable[LiveShard], table: str) -> list[str]:
        return [self.files.path(each.storage, each.entry.file_name(table), each.entry.files[table]) for each in shards]


def merge_stores(stores: Mapping[str, StoreState], files: CheckedFiles) -> tuple[Contents, list[Unreadable]]:
    """The stores, by name, as one. A session in several counts once, and one that differs is a conflict."""
    homes: dict[str, str] = {}
    conflicts = []
    for name, state in stores.items():
        for session_id, copy in state.sessions.items():
            first = stores[homes.setdefault(session_id, name)].sessions[session_id]
            if copy.fingerprint != first.fingerprint:
                conflicts.append(Unreadable.conflict(session_id, name, homes[session_id]))
            elif len(copy.kept) > len(first.kept):
                homes[session_id] = name
    states = stores.values()
    shards = [
        shard._replace(session_ids=ids)
        for name, state in stores.items()
        for shard in state.live_shards()
        if (ids := frozenset(each for each in shard.session_ids if homes[each] == name))
    ]
    skips = {key: skip for state in states for key, skip in state.skips.items()}
    results = {entry.id: (state.storage, entry) for state in states for entry in state.results.values()}
    return Contents(shards, list(skips.values()), list(results.values()), files), conflicts
