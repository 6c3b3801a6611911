"""What a database shows: one copy of each session of some stores, and the files that hold them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.members import SessionIds
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.schema import Column
from trailsift.snapshot.store.commits import ResultsEntry
from trailsift.snapshot.store.duck_files import CheckedFiles
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.state import LiveShard, StoreState


@dataclass(frozen=True)
class Contents:
    shards: list[LiveShard]
    skips: list[Skip]
    results: list[tuple[Storage, ResultsEntry]]
    files: CheckedFiles
    # What a session or a skip must also satisfy, in SQL. It may leave out some of what `shards` hold.
    conditions: tuple[str, ...] = ()

    def only(self, session_ids: Iterable[str]) -> "Contents":
        wanted = SessionIds(session_ids)
        return replace(self, shards=[left for shard in self.shards if (left := shard.only(wanted))], skips=[])

    def has_dropped(self, table: str, column: Column) -> bool:
        """Whether a cell of the column may have been dropped from one of these sessions."""
        key = f"{table}.{column.ref_name.removesuffix('_ref')}"
        return any(shard.entry.dropped.get(key) for shard in self.shards)

    def paths(self, shards: Iterable[LiveShard], table: str) -> list[str]:
        return [self.files.path(each.storage, each.entry.file_name(table), each.entry.files[table]) for each in shards]


def merge_stores(
    stores: Mapping[str, StoreState], files: CheckedFiles, filter: SessionFilter | None = None
) -> tuple[Contents, list[Unreadable]]:
    """The stores, by name, as one. Shards in which nothing can pass the filter may be left out."""
    states, conflicts = stores.values(), list[Unreadable]()
    shards = next(iter(states)).live_shards(filter) if len(stores) == 1 else _each_once(stores, conflicts)
    skips = {key: skip for state in states for key, skip in state.skips.items()}
    results = {entry.id: (state.storage, entry) for state in states for entry in state.results.values()}
    return Contents(shards, list(skips.values()), list(results.values()), files), conflicts


def _each_once(stores: Mapping[str, StoreState], conflicts: list[Unreadable]) -> list[LiveShard]:
    """A session in several stores counts once, as its fullest copy. One that differs is a conflict."""
    shards = [(name, shard) for name, state in stores.items() for shard in state.live_shards()]
    copies = [(copy, at) for at, (_, shard) in enumerate(shards) for copy in shard.entries]
    firsts: dict[str, tuple[SessionEntry, int]] = {}
    for copy, at in sorted(copies, key=lambda each: -each[0].detail):
        first, home = firsts.setdefault(copy.id, (copy, at))
        if copy.fingerprint != first.fingerprint and copy.detail == first.detail:
            conflicts.append(Unreadable.conflict(copy.id, shards[at][0], shards[home][0]))
    taken: dict[str, int] = {}
    masks: dict[tuple[str, int], int] = {}
    for copy, at in sorted(copies, key=lambda each: -len(each[0].kept)):
        if copy.fingerprint == firsts[copy.id][0].fingerprint:
            masks[copy.id, at] = copy.mask & ~taken.get(copy.id, 0)
            taken[copy.id] = taken.get(copy.id, 0) | copy.mask
    chosen = (
        shard.choosing([copy.only(mask) for copy in shard.entries if (mask := masks.get((copy.id, at)))])
        for at, (_, shard) in enumerate(shards)
    )
    return [shard for shard in chosen if shard]
