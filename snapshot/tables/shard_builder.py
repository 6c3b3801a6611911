"""Turns sessions into a shard: Parquet files for a store, or Arrow tables in memory with nothing dropped."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cache, partial
from typing import Any

import msgspec
import pyarrow as pa

from trailsift.snapshot import stamps
from trailsift.snapshot.ci import tagged
from trailsift.snapshot.columns import Records, Runs
from trailsift.snapshot.formats.trailblaze.session import SessionRecords
from trailsift.snapshot.inputs.storage import Storage, random_name
from trailsift.snapshot.parallel.workers import SHARD_BYTES
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.schema import DROPPED, PART_TABLES, PARTS, SHARD_TABLES, Table
from trailsift.snapshot.store.commits import SessionEntry, ShardEntry, write_file
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.payloads import Payloads
from trailsift.snapshot.tables.shard import ArrowRowGroup, MemoryShard, ParquetRowGroup
from trailsift.snapshot.tables.table_builder import TableBuilder

# Smaller than a stored shard: each reuses the pages of the last, which saves more than its extra queries cost.
MEMORY_SHARD_BYTES = 36 << 20
_HEAVY_COLUMNS = {
    name: {column.name: column.part for column in table.stored if column.part} for name, table in SHARD_TABLES.items()
}


@cache
def _reuse_freed_memory() -> None:
    """glibc gives each large block back to the system when it is freed, so every file read would fault in new pages.
    Once it has freed one mapped block, it keeps smaller ones. This block is never touched, so it costs nothing."""
    bytes(30 << 20)


class _Builder(ABC):
    def __init__(self, redaction: Redaction | None) -> None:
        _reuse_freed_memory()
        self._redaction = redaction
        self._tables = {
            name: TableBuilder(table, redaction, partial(self._take, table)) for name, table in SHARD_TABLES.items()
        }

    @property
    def weight(self) -> int:
        return sum(table.bytes for table in self._tables.values())

    @property
    def is_full(self) -> bool:
        return self.weight >= SHARD_BYTES

    @abstractmethod
    def _take(self, table: Table, row_group: Any) -> None: ...

    @abstractmethod
    def _refs(self, records: SessionRecords, column: str, part: str, values: list[Any]) -> list[int | None]:
        """What to store for the cells of a heavy column."""

    def _line_columns(self, lines: Any) -> dict[str, Any]:
        return {"rest": lines}

    def _add(self, records: SessionRecords, tags: Mapping[str, str], kept: Collection[str]) -> dict[str, Any]:
        for name, rows in records.tables.items():
            self._replace_heavy_values(records, name, rows)
            table = self._tables[name]
            table.add_rows(records.id, rows) if isinstance(rows, list) else table.add_columns(records.id, rows)
        for file, numbers, lines in records.device_log():
            columns = {"line": numbers, "file": Runs([file], [len(lines)]), **self._line_columns(lines)}
            self._tables["device_log"].add_columns(records.id, columns)
        problems = sorted(records.problems.rows, key=lambda row: (row["file"], row["line"] or 0))
        self._tables["problems"].add_rows(records.id, problems)
        row = tagged(records.summary, tags)
        row.update(
            gaps=msgspec.json.encode(sorted(records.problems.gaps, key=lambda gap: gap.reason)).decode(),
            kept=sorted(kept),
            redacted=self._redaction is not None,
            fingerprint=records.fingerprint(),
        )
        self._tables["sessions"].add_rows(records.id, [row])
        return row

    def _replace_heavy_values(self, records: SessionRecords, table: str, rows: Records) -> None:
        heavy = _HEAVY_COLUMNS[table]
        present = set().union(*rows) if heavy and isinstance(rows, list) else rows
        for name in [name for name in heavy if name in present]:
            column, part = f"{table}.{name.removesuffix('_ref')}", heavy[name]
            if isinstance(rows, dict):
                rows[name] = self._refs(records, column, part, rows[name])
                continue
            holders = [row for row in rows if row.get(name) is not None]
            for row, ref in zip(holders, self._refs(records, column, part, [r[name] for r in holders]), strict=True):
                row[name] = ref


class MemoryShardBuilder(_Builder):
    """Heavy keys and body files stay on disk until they are asked for."""

    def __init__(self) -> None:
        super().__init__(None)
        self.shard = MemoryShard()
        self._held_bytes = self._payload_bytes = 0

    @property
    def weight(self) -> int:
        return super().weight + self._payload_bytes

    @property
    def is_full(self) -> bool:
        return self.weight >= MEMORY_SHARD_BYTES

    def add(self, records: SessionRecords, tags: Mapping[str, str]) -> None:
        self.shard.files[records.id] = records.files
        self._add(records, tags, PARTS)

    def _refs(self, records: SessionRecords, column: str, part: str, values: list[Any]) -> list[int | None]:
        first = len(self.shard.payloads)
        self.shard.payloads += values
        self._payload_bytes += sum([len(value) for value in values if type(value) is str])
        return [value if value is None or value == DROPPED else at for at, value in enumerate(values, first)]

    def _take(self, table: Table, row_group: Any) -> None:
        groups = self.shard.groups.setdefault(table.name, [])
        self._held_bytes += row_group.get_total_buffer_size()
        if self._held_bytes <= SHARD_BYTES:
            groups.append(ArrowRowGroup(row_group))
            return
        # One session can be larger than a shard should be. The excess is held compressed.
        sink = pa.BufferOutputStream()
        with parquet.new_writer(table, sink, level=1) as writer:
            writer.write_table(row_group)
        groups.append(ParquetRowGroup(parquet.open_file(table, sink.getvalue().to_pybytes()), 0))

    def finish(self) -> MemoryShard:
        for table in self._tables.values():
            table.flush()
        return self.shard


class StoredShardBuilder(_Builder):
    """Heavy values are dropped, or kept once each in the files of their part."""

    def __init__(self, storage: Storage, redaction: Redaction | None, level: int = parquet.ZSTD_LEVEL) -> None:
        super().__init__(redaction)
        self.sessions: list[SessionEntry] = []
        self._storage = storage
        self._level = level
        self._writers: dict[str, tuple[Any, Any]] = {}
        for part, table in PART_TABLES.items():
            self._tables[part] = TableBuilder(table, redaction, partial(self._take, table), parquet.PAGE_BYTES)
        self._payloads = Payloads(self._tables, redact=redaction is not None)

    @property
    def redacted_values(self) -> int:
        return sum(table.redacted_values for table in self._tables.values())

    def add(self, records: SessionRecords, tags: Mapping[str, str], kept: Collection[str]) -> SessionEntry:
        self._payloads.start(records, kept)
        row = self._add(records, tags, kept)
        entry = SessionEntry(
            id=records.id,
            fingerprint=row["fingerprint"],
            version=0,
            finished=row["ended_at_ms"] is not None,
            token=random_name()[:8],
            stamp=records.files.stamp(),
            kept=tuple(row["kept"]),
            tags=dict(tags),
            failed=row["failed"],
            redaction=self._redaction,
        )
        self.sessions.append(entry)
        return entry

    def _line_columns(self, lines: Any) -> dict[str, Any]:
        return stamps.split(lines)

    def _refs(self, records: SessionRecords, column: str, part: str, values: list[Any]) -> list[int | None]:
        return self._payloads.refs(column, part, values)

    def _take(self, table: Table, row_group: Any) -> None:
        if table.name not in self._writers:
            sink = pa.BufferOutputStream()
            self._writers[table.name] = sink, parquet.new_writer(table, sink, self._level)
        self._writers[table.name][1].write_table(row_group, row_group_size=len(row_group))

    def finish(self) -> ShardEntry:
        """Writes the shard's files. Nothing reads them until a commit names them."""
        for table in self._tables.values():
            table.flush()
        dropped = {column: count for column, count in sorted(self._payloads.dropped.items()) if count}
        entry = ShardEntry(random_name(), {}, self.sessions, self.weight, dropped)
        for name, (sink, writer) in self._writers.items():
            writer.close()
            entry.files[name] = write_file(self._storage, entry.file_name(name), sink.getvalue().to_pybytes())
        return entry
