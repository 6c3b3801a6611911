"""One session's rows out of a shard."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.captures import FLAGS, captured_in
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Source, read_source
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.schema import SHARD_TABLES
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.store.state import LiveShard
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.shard import Shard
from trailsift.snapshot.tables.shard_builder import MemoryShardBuilder

# Where a session can be opened with all that is left of it. It can be sent to a worker.
SessionContainer = Source | LiveShard
_SESSIONS_AT_ONCE = 8
Shape = TypeVar("Shape", bound=msgspec.Struct)


class Row(msgspec.Struct, gc=False):
    """Its fields name the stored columns to read."""


class Placed(Row):
    """The columns with which every kind of record begins."""

    file: str
    line: int | None
    time_ms: int | None
    clock: str | None
    clock_shift_ms: int | None

    def on_host(self, time_ms: int | None) -> int | None:
        """One of the record's times, on the host's clock if that is known."""
        return time_ms and time_ms + (self.clock_shift_ms or 0)


class _Summary(Row):
    kept: list[str]
    started_at_ms: int | None
    ci_result: str | None
    ci_context: str | None


class OpenShard:
    """A shard whose columns are each fetched once, however many of its sessions are read."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self._columns: dict[tuple[str, int, str], Array] = {}
        self._spans: dict[str, dict[str, list[tuple[int, int, int]]]] = {}

    def _find_spans(self, table: str) -> dict[str, list[tuple[int, int, int]]]:
        """Each session's rows, as a row group's number, a start and a length."""
        spans: dict[str, list[tuple[int, int, int]]] = {}
        for number, group in enumerate(self.shard.row_groups(table)):
            ids = pc.dictionary_encode(group.column("session_id"))
            runs, start = pc.run_end_encode(ids.indices), 0
            owners = ids.dictionary.take(runs.values).to_pylist()
            for session_id, end in zip(owners, runs.run_ends.to_pylist(), strict=True):
                spans.setdefault(session_id, []).append((number, start, end - start))
                start = end
        return spans

    def column(self, table: str, name: str, session_id: str) -> Array:
        if table not in self._spans:
            self._spans[table] = self._find_spans(table)
        pieces = []
        for number, start, length in self._spans[table].get(session_id, ()):
            if (table, number, name) not in self._columns:
                self._columns[table, number, name] = self.shard.row_groups(table)[number].column(name)
            pieces.append(parquet.decoded(self._columns[table, number, name].slice(start, length)))
        return pa.concat_arrays(pieces or [pa.array([], parquet.plain_schema(SHARD_TABLES[table]).field(name).type)])


def key_of(container: SessionContainer) -> tuple[str, str]:
    """Several sources may come from one file."""
    return ("", container.entry.id) if isinstance(container, LiveShard) else (container.path, container.name)


def _in_memory(sessions: Iterable[SessionRecords], redaction: Redaction | None) -> OpenShard:
    builder = MemoryShardBuilder(redaction)
    for records in sessions:
        if records.id not in builder.ids:
            builder.add(records, {})
    return OpenShard(builder.finish())


def _records_in(source: Source) -> Iterator[SessionRecords]:
    return (records for records in read_source(source) if isinstance(records, SessionRecords))


def open_container(container: SessionContainer, redaction: Redaction | None) -> OpenShard:
    """All the sessions of a store's shard or of a source. One that can no longer be read is left out.

    A store is redacted already, as `open_sessions` sees to.
    """
    return (
        OpenShard(StoredShard(container))
        if isinstance(container, LiveShard)
        else _in_memory(_records_in(container), redaction)
    )


def open_in_turn(
    sources: Iterable[Source], wanted: Collection[str], redaction: Redaction | None
) -> Iterator[tuple[list[str], OpenShard]]:
    """The wanted sessions, a few at a time. Each source is read once, however many it holds."""
    found = (records for source in sources for records in _records_in(source) if records.id in wanted)
    while few := list(islice(found, _SESSIONS_AT_ONCE)):
        yield [records.id for records in few], _in_memory(few, redaction)


class SessionRows:
    def __init__(self, opened: OpenShard, session_id: str) -> None:
        self.id = session_id
        self.shard = opened.shard
        self._opened = opened
        # A shard may hold a hundred thousand sessions, too many to make a row of each.
        if not (summaries := self.rows("sessions", _Summary)):
            raise UnreadableError(f"Session {session_id} can no longer be read where it was.")
        self.summary = summaries[0]
        names = ("captured", "captured_streams", *FLAGS.values())
        self.captured = captured_in({name: self.array("sessions", name)[0].as_py() for name in names})

    def array(self, table: str, name: str) -> Array:
        return self._opened.column(table, name, self.id)

    def rows(self, table: str, shape: type[Shape]) -> list[Shape]:
        return list(map(shape, *(self.array(table, name).to_pylist() for name in shape.__struct_fields__)))
