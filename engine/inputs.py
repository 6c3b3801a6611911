"""Any input as shards: divided into lots that a worker can be sent, and opened there."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from trailsift.snapshot.ci import Facts
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.format import Note, Source, read_source
from trailsift.snapshot.formats.selecting import passing, tags_of
from trailsift.snapshot.limits import SHARD_BYTES
from trailsift.snapshot.parallel.workers import TASK_SESSIONS, even_runs
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.store.state import LiveShard
from trailsift.snapshot.tables.lazy_shard import LazyShardBuilder
from trailsift.snapshot.tables.shard import Shard

# About what one shard in memory holds. Short lots keep every core busy to the end.
_SOURCES_PER_LOT = 54


class Lot(NamedTuple):
    """About a shard's worth of sessions: what the formats found, or shards of one store."""

    sources: Sequence[Source] = ()
    shards: Sequence[LiveShard] = ()

    @property
    def stored_ids(self) -> set[str]:
        return {session_id for shard in self.shards for session_id in shard.session_ids}

    @property
    def session_count(self) -> int:
        """A source counts as one, since how many it holds is not known until it is read."""
        return len(self.sources) + sum(shard.session_count for shard in self.shards)


def divide(sources: Sequence[Source], shards: Iterable[LiveShard], jobs: int) -> list[Lot]:
    """Small shards go together, so that a store of many small packs costs little more than one of a large pack."""
    runs: list[list[LiveShard]] = []
    sessions = weight = 0
    for shard in shards:
        sessions, weight = sessions + shard.entry.session_count, weight + shard.entry.weight
        if not runs or sessions > TASK_SESSIONS or weight > SHARD_BYTES or runs[-1][0].storage is not shard.storage:
            runs.append([])
            sessions, weight = shard.entry.session_count, shard.entry.weight
        runs[-1].append(shard)
    return [
        *(Lot(sources=run) for run in even_runs(sources, jobs, _SOURCES_PER_LOT, lambda source: source.weight)),
        *(Lot(shards=run) for run in runs),
    ]


def open_lot(
    lot: Lot,
    facts: Facts,
    filter: SessionFilter | None,
    on_said: Callable[[Unreadable | Note], None],
    on_filtered: Callable[[str, str], None],
) -> Iterator[list[Shard]]:
    """The lot's shards, in groups that fit in memory together. Only sources are filtered here."""
    if lot.shards:
        yield [StoredShard(shard) for shard in lot.shards]
    for redaction, sources in groupby(lot.sources, lambda source: STANDARD if source.was_redacted else None):
        builder = LazyShardBuilder(redaction)
        for source, whole in ((each, found) for each in sources for found in read_source(each, skim=True)):
            if isinstance(whole, Unreadable | Note):
                on_said(whole)
                continue
            tags = tags_of(whole, source, facts)
            found, left_out = passing(whole, filter, tags)
            for session_id in left_out:
                on_filtered(session_id, source.path)
            if found and (builder.is_full or found.id in builder.ids):
                yield [builder.finish()]
                builder = LazyShardBuilder(redaction)
            if found:
                builder.add(found, tags, has_parts=source.has_parts)
        yield [builder.finish()]
