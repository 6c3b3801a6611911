"""Turns sessions into the Parquet files of a shard."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from trailsift.snapshot import stamps
from trailsift.snapshot.formats.trailblaze.session import SessionRecords
from trailsift.snapshot.inputs.storage import Storage, random_name
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.schema import PART_TABLES, Table
from trailsift.snapshot.store.commits import SessionEntry, ShardEntry, write_file
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.payloads import Payloads
from trailsift.snapshot.tables.shard_builder import ShardBuilder
from trailsift.snapshot.tables.table_builder import TableBuilder


class StoredShardBuilder(ShardBuilder):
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
