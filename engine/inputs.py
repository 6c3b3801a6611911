"""Any input as shards: divided into lots that a worker can be sent, and opened there."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from trailsift.snapshot.ci import Facts, tagged
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.discovery import Source
from trailsift.snapshot.formats.trailblaze.session import read_session
from trailsift.snapshot.parallel.workers import SHARD_BYTES, SHARD_SESSIONS, even_runs
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.store.state import LiveShard
from trailsift.snapshot.tables.shard import Shard
from trailsift.snapshot.tables.shard_builder import MemoryShardBuilder

# About what one shard in memory holds. Short lots keep every core busy to the end.
_SOURCES_PER_LOT = 54


class Lot(NamedTuple):
    """About a shard's worth of sessions: directories and zips, or shards of one store."""

    sources: Sequence[Source] = ()
    shards: Sequence[LiveShard] = ()

    @property
    def stored_ids(self) -> set[str]:
        return {session_id for shard in self.shards for session_id in shard.session_ids}

    @property
    def session_count(self) -> int:
        return len(self.sources) + sum(len(shard.session_ids) for shard in self.shards)


def divide(sources: Sequence[Source], shards: Iterable[LiveShard], jobs: int) -> list[Lot]:
    """Small shards go together, so that a store of many small packs costs little more than one of a large pack."""
    runs: list[list[LiveShard]] = []
    sessions = weight = 0
    for shard in shards:
        sessions, weight = sessions + len(shard.entry.sessions), weight + shard.entry.weight
        if not runs or sessions > SHARD_SESSIONS or weight > SHARD_BYTES or runs[-1][0].storage is not shard.storage:
            runs.append([])
            sessions, weight = len(shard.entry.sessions), shard.entry.weight
        runs[-1].append(shard)
    return [
        *(Lot(sources=run) for run in even_runs(sources, jobs, _SOURCES_PER_LOT)),
        *(Lot(shards=run) for run in runs),
    ]


def open_lot(
    lot: Lot,
    facts: Facts,
    filter: SessionFilter | None,
    on_unreadable: Callable[[Unreadable], None],
    on_filtered: Callable[[str, str], None],
) -> Iterator[list[Shard]]:
    """The lot's shards, in groups that fit in memory together. Only directories and zips are filtered here."""
    if lot.shards:
        yield [StoredShard(shard) for shard in lot.shards]
        return
    builder = MemoryShardBuilder()
    for source in lot.sources:
        records = read_session(source)
        if isinstance(records, Unreadable):
            on_unreadable(records)
            continue
        tags = facts.tags_for(records.id)
        if filter and not filter.matches(tagged(records.summary, tags)):
            on_filtered(records.id, source.path)
            continue
        if builder.is_full or records.id in builder.shard.files:
            yield [builder.finish()]
            builder = MemoryShardBuilder()
        builder.add(records, tags)
    yield [builder.finish()]


def name_of(source: Source) -> str:
    """What a session is called before it is read, which is nearly always its id."""
    return os.path.basename(source.path).removesuffix(".zip")
