"""Which copy of each session counts. Only the shards whose range of ids could hold a rival are looked into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.members import SessionIds, all_members
from trailsift.snapshot.store.commits import Commit, ShardEntry, TombstoneFile
from trailsift.snapshot.store.entries import SessionEntry, Tombstone, read_list


class StoredCopies(NamedTuple):
    """What a store has under one id."""

    # Every copy, and the members of each that count, both with the id of its shard and best first.
    copies: Sequence[tuple[str, SessionEntry]] = ()
    counting: Sequence[tuple[str, SessionEntry]] = ()
    # Each raised to the version of any copy that it removed, so that those which that copy beat stay beaten.
    tombstones: Sequence[Tombstone] = ()
    was_raised: bool = False

    @property
    def best(self) -> SessionEntry | None:
        return self.counting[0][1] if self.counting else None

    @property
    def mask(self) -> int:
        return sum(copy.mask for _, copy in self.counting)

    @property
    def whole(self) -> int:
        """Every member that the session or bundle has, stored or not."""
        sizes = [*(copy.size for _, copy in self.copies), *(each.size for each in self.tombstones)]
        return all_members(max(sizes, default=0))

    @property
    def highest_version(self) -> int:
        versions = [*(copy.version for _, copy in self.copies), *(each.version for each in self.tombstones)]
        return max(versions, default=0)

    def pruned(self, fingerprint: str) -> int:
        """The members that were pruned with this content."""
        mask = 0
        for tombstone in self.tombstones:
            mask |= tombstone.mask if tombstone.fingerprint == fingerprint else 0
        return mask


@dataclass(eq=False)
class _Holder:
    """A shard or some tombstones. Those that one commit names have nothing left to settle among them."""

    ids: tuple[str, str]
    content: ShardEntry | TombstoneFile | list[Tombstone]
    commits: set[str] = field(default_factory=set)


class Copies:
    def __init__(self, storage: Storage, commits: Mapping[str, Commit], retired: Mapping[str, int]) -> None:
        self._storage = storage
        self._holders: dict[str, _Holder] = {}
        for name, commit in commits.items():
            named: list[ShardEntry | TombstoneFile] = [*commit.shards, *commit.tombstone_files]
            for each in (each for each in named if each.id not in retired):
                inline = each.sessions if isinstance(each, ShardEntry) else ()
                self._holders.setdefault(each.id, _Holder(_range(inline) if inline else each.ids, each))
                self._holders[each.id].commits.add(name)
            if commit.tombstones:
                self._holders[name] = _Holder(_range(commit.tombstones), commit.tombstones, {name})
        self._unread = set(self._holders.values())
        self._entries: dict[str, list[SessionEntry]] = {}
        self._copies: dict[str, list[tuple[ShardEntry, SessionEntry]]] = {}
        self._tombstones: dict[str, list[Tombstone]] = {}

    def id_range(self, shard: ShardEntry) -> tuple[str, str]:
        return self._holders[shard.id].ids

    def standings(self, ids: Iterable[str]) -> dict[str, StoredCopies]:
        unique = dict.fromkeys(ids)
        if self._unread:
            wanted = SessionIds(unique)
            self._read([holder for holder in self._unread if wanted.any_between(*holder.ids)])
        return {each: self._standing(each) for each in unique}

    def counting_in(self, shards: Sequence[ShardEntry]) -> dict[str, list[SessionEntry]]:
        """The copies that count, for each of the shards in which not all do."""
        doubted = [each for each in shards if each.format == 1 or each.has_spares or each.id in self._contested]
        self._read([self._holders[shard.id] for shard in doubted])
        standings = self.standings(copy.id for shard in doubted for copy in self._entries[shard.id])
        partial = {}
        for shard in doubted:
            stored = self._entries[shard.id]
            won = (won for copy in stored for won in standings[copy.id].counting)
            counting = [copy for home, copy in won if home == shard.id]
            if shard.has_spares or counting != stored:
                partial[shard.id] = counting
        return partial

    def raised_tombstones(self) -> list[Tombstone]:
        """Those that must be written again before the copies that they removed are deleted."""
        standings = (self._standing(each) for each in self._tombstones.keys() & self._copies.keys())
        return [tombstone for each in standings if each.was_raised for tombstone in each.tombstones]

    def was_ever_stored(self, session_ids: Iterable[str]) -> set[str]:
        wanted = {each: each.rpartition("-") for each in session_ids}
        standings = self.standings([*wanted, *(bundle for bundle, _, _ in wanted.values())])

        def is_member(bundle: str, number: str) -> bool:
            masks = [standings[bundle].mask, *(each.mask for each in standings[bundle].tombstones)]
            return number.isdecimal() and len(number) < 6 and any(mask >> int(number) & 1 for mask in masks)

        return {
            each
            for each, (bundle, _, number) in wanted.items()
            if standings[each].copies or standings[each].tombstones or is_member(bundle, number)
        }

    @cached_property
    def _contested(self) -> set[str]:
        contested: set[str] = set()
        open_ranges: list[tuple[str, _Holder]] = []
        for name, holder in sorted(self._holders.items(), key=lambda named: named[1].ids):
            open_ranges = [each for each in open_ranges if each[1].ids[1] >= holder.ids[0]]
            if rivals := [other for other, rival in open_ranges if rival.commits.isdisjoint(holder.commits)]:
                contested.update(rivals, [name])
            open_ranges.append((name, holder))
        return contested

    def _read(self, holders: Sequence[_Holder]) -> None:
        unread = [holder for holder in holders if holder in self._unread]
        for holder, items in zip(unread, self._storage.each(self._items_of, unread), strict=True):
            if isinstance(shard := holder.content, ShardEntry):
                self._entries[shard.id] = items
                for copy in (copy for copy in items if copy.version):
                    self._copies.setdefault(copy.id, []).append((shard, copy))
            else:
                for tombstone in items:
                    self._tombstones.setdefault(tombstone.id, []).append(tombstone)
        self._unread.difference_update(unread)

    def _items_of(self, holder: _Holder) -> list[Any]:
        content = holder.content
        if isinstance(content, TombstoneFile):
            return read_list(self._storage, content.file_name, content.file, Tombstone)
        return content.read_entries(self._storage) if isinstance(content, ShardEntry) else content

    def _standing(self, entry_id: str) -> StoredCopies:
        """A copy that has lost never wins again, even if the winner is pruned. That is what makes clean-up safe."""
        found, tombstones = self._copies.get(entry_id, []), list(self._tombstones.get(entry_id, ()))
        ranked = sorted(found, key=lambda each: (each[1].rank, each[0].generation, each[0].id), reverse=True)
        counting, taken, was_raised = [], 0, False
        for shard, copy in ranked:
            won, taken = copy.mask & ~taken, taken | copy.mask
            left = won
            for at, tombstone in enumerate(tombstones):
                if won & tombstone.mask and copy.version <= tombstone.version:
                    left &= ~tombstone.mask
                elif won & tombstone.mask and copy.fingerprint == tombstone.fingerprint:
                    left &= ~tombstone.mask
                    tombstones[at], was_raised = msgspec.structs.replace(tombstone, version=copy.version), True
            if left:
                counting.append((shard.id, copy.only(left)))
        return StoredCopies([(shard.id, copy) for shard, copy in ranked], counting, tombstones, was_raised)


def _range(items: Sequence[SessionEntry | Tombstone]) -> tuple[str, str]:
    ids = [each.id for each in items]
    return min(ids), max(ids)
