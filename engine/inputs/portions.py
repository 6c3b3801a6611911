"""Any input as shards: divided into portions that a worker can be sent, and opened there."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from trailsift.snapshot.ci import Facts
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.format import Note, Source, read_source
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.formats.selecting import passing, tags_of
from trailsift.snapshot.limits import SHARD_BYTES
from trailsift.snapshot.members import SessionIds
from trailsift.snapshot.parallel.workers import TASK_SESSIONS, even_runs
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.store.state import LiveShard, StoreState
from trailsift.snapshot.tables.lazy_shard import LazyShardBuilder
from trailsift.snapshot.tables.shard import Shard

# About what one shard in memory holds. Short portions keep every core busy to the end.
_SOURCES_PER_PORTION = 54


class Portion(NamedTuple):
    """About a shard's worth of sessions: what the formats found, or shards of one store."""

    sources: Sequence[Source] = ()
    shards: Sequence[LiveShard] = ()

    @property
    def stored_ids(self) -> set[str]:
        return set().union(*map(_ids_in, self.shards))

    @property
    def session_count(self) -> int:
        """A source counts as one, since how many it holds is not known until it is read."""
        return len(self.sources) + sum(shard.session_count for shard in self.shards)


class StoredSessions:
    """The shards of some stores in which a session may pass a filter. Nothing is read of the others."""

    def __init__(self, locations: Sequence[str], filter: SessionFilter | None) -> None:
        self.states = [StoreState(location) for location in locations]
        self.shards = [shard for state in self.states for shard in state.live_shards(filter)]
        if filter and filter.session_ids is not None:
            ids = SessionIds(filter.session_ids)
            self.shards = [chosen for shard in self.shards if (chosen := shard.only(ids))]
        # Sessions of which another store keeps more. SQL chooses the same way.
        self.poorer: list[str] = []
        self._filter, self._reached = filter, self.shards
        if len(self.states) > 1:
            self.shards = list(self._fullest_copies())

    def _fullest_copies(self) -> Iterator[LiveShard]:
        most_kept: Counter[tuple[str, str]] = Counter()
        for copy in (copy for shard in self.shards for copy in shard.entries):
            key = copy.id, copy.fingerprint
            most_kept[key] = max(most_kept[key], len(copy.kept))
        for shard in self.shards:
            poorer = {copy.id for copy in shard.entries if len(copy.kept) < most_kept[copy.id, copy.fingerprint]}
            self.poorer += poorer
            if fullest := shard.choosing([copy for copy in shard.entries if copy.id not in poorer]):
                yield fullest

    def passed_over(self) -> Iterator[str]:
        """The ids of the sessions that the filter ruled out unread. This reads each shard's list of sessions."""
        reached = {(shard.storage.location, shard.entry.id): shard for shard in self._reached}
        for shard in (shard for state in self.states if self._filter for shard in state.live_shards()):
            chosen = reached.get((shard.storage.location, shard.entry.id))
            if chosen is None or chosen.session_count < shard.session_count:
                yield from _ids_in(shard) - (_ids_in(chosen) if chosen else set())


def _ids_in(shard: LiveShard) -> set[str]:
    """`LiveShard.session_ids` would stay in memory with the shard."""
    return {session_id for entry in shard.entries for session_id in entry.session_ids}


def fingerprint_in(sources: Sequence[Source], session_id: str, path: str) -> str:
    """The fingerprint of a session that was skimmed without it. If it can no longer be read, one that none shares."""
    readings = (found for source in sources if source.path == path for found in read_source(source, skim=True))
    same = (found for found in readings if isinstance(found, SessionRecords) and found.id == session_id)
    return next((found.fingerprint() for found in same), path)


def divide(sources: Sequence[Source], shards: Iterable[LiveShard], jobs: int) -> list[Portion]:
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
        *(Portion(sources=run) for run in even_runs(sources, jobs, _SOURCES_PER_PORTION, lambda source: source.weight)),
        *(Portion(shards=run) for run in runs),
    ]


def open_portion(
    portion: Portion,
    facts: Facts,
    filter: SessionFilter | None,
    on_said: Callable[[Unreadable | Note], None],
    on_filtered: Callable[[str, str], None],
) -> Iterator[list[Shard]]:
    """The portion's shards, in groups that fit in memory together. Only sources are filtered here."""
    if portion.shards:
        yield [StoredShard(shard) for shard in portion.shards]
    for redaction, sources in groupby(portion.sources, lambda source: STANDARD if source.was_redacted else None):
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
