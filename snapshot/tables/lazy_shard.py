"""A shard in memory whose tables are read from the sessions' files when they are first asked for."""

from collections.abc import Collection, Mapping, Sequence

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import why_unreadable
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.rows import ProblemRow, Row, SessionRow
from trailsift.snapshot.tables.shard import MemoryShard, RowGroup
from trailsift.snapshot.tables.shard_builder import MemoryShardBuilder, gaps_of, problems_of

# Tables take less room in Arrow than in their files, and few runs read them all.
_UNREAD_SHARE = 1 / 2


class LazyShard(MemoryShard):
    """A table is read for all its sessions at once, so that one pass of DuckDB serves them all."""

    def __init__(self, builder: "LazyShardBuilder") -> None:
        super().__init__()
        self.skimmed: dict[str, SessionRecords] = {}
        self._builder: LazyShardBuilder | None = builder
        self._read: set[str] = set()
        # Why a session's table could not be read.
        self._failures: dict[tuple[str, str], str] = {}

    def row_groups(self, table: str) -> Sequence[RowGroup]:
        self._read_table(table)
        return super().row_groups(table)

    def _read_table(self, table: str) -> None:
        if table in self._read or self._builder is None:
            return
        self._read.add(table)
        for records in self.skimmed.values():
            if table in records.unread:
                try:
                    self._builder.add_unread(records, table)
                except Exception as error:
                    self._failures[records.id, table] = why_unreadable(error)
        self._builder.flush(table)

    def after_reading(self, row: SessionRow, table: str) -> SessionRow:
        if (records := self.skimmed.get(row["session_id"])) is None:
            return row
        self._read_table(table)
        if failure := self._failures.get((records.id, table)):
            raise UnreadableError(f"The {table} of session {records.id} cannot be read: {failure}")
        return {**row, "gaps": gaps_of(records), "captured": records.summary["captured"]}

    def fingerprint(self, row: SessionRow) -> str:
        records = self.skimmed.get(row["session_id"])
        return records.fingerprint() if records else super().fingerprint(row)

    def _problems_in(self, session_id: str, tables: Collection[str]) -> Sequence[ProblemRow]:
        if (records := self.skimmed.get(session_id)) is None:
            return super()._problems_in(session_id, tables)
        for table in tables:
            self._read_table(table)
        return problems_of(records)

    def close(self) -> None:
        self._builder = None
        self.skimmed.clear()
        self.groups.clear()
        self.payloads.clear()


class LazyShardBuilder(MemoryShardBuilder):
    """Takes sessions that were only skimmed, as well as those that were read."""

    def __init__(self, redaction: Redaction | None = None) -> None:
        super().__init__(redaction)
        self.shard = self._lazy = LazyShard(self)
        self._unread_bytes = 0

    @property
    def weight(self) -> int:
        return super().weight + int(self._unread_bytes * _UNREAD_SHARE)

    def _add(self, records: SessionRecords, tags: Mapping[str, str], kept: Collection[str]) -> Row:
        if not records.unread:
            return super()._add(records, tags, kept)
        self._lazy.skimmed[records.id] = records
        self._unread_bytes += records.unread_bytes
        for name, rows in records.tables.items():
            self._add_table(records, name, rows)
        return self._add_summary(records, tags, kept, fingerprint=None)

    def add_unread(self, records: SessionRecords, table: str) -> None:
        self._has_parts = records.id in self.shard.files
        if table == "device_log":
            self._add_device_log(records)
        else:
            self._add_table(records, table, records.read_table(table))

    def flush(self, table: str) -> None:
        self._tables[table].flush()
