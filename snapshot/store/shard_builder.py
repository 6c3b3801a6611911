"""Turns sessions into the Parquet files of a shard."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from trailsift.snapshot import stamps
from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.captures import CAPTURES
from trailsift.snapshot.formats.records import Bundle, SessionRecords
from trailsift.snapshot.inputs.storage import Storage, random_name
from trailsift.snapshot.members import mask_of
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.schema import PART_TABLES, Table
from trailsift.snapshot.store.checked import write_file
from trailsift.snapshot.store.commits import BuildSpan, ShardEntry, merged_spans
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.payloads import Payloads
from trailsift.snapshot.tables.shard_builder import ShardBuilder
from trailsift.snapshot.tables.table_builder import TableBuilder
from trailsift.snapshot.unsure import why_unsure


class StoredShardBuilder(ShardBuilder):
    """Heavy values are dropped, or kept once each in the files of their part."""

    def __init__(
        self, storage: Storage, redaction: Redaction | None, level: int = parquet.ZSTD_LEVEL, given: Sequence[str] = ()
    ) -> None:
        super().__init__(redaction, given)
        self.entries: list[SessionEntry] = []
        self._has_unsure = False
        self._spans: list[BuildSpan] = []
        self._storage = storage
        self._level = level
        self._writers: dict[str, tuple[Any, Any]] = {}
        for part, table in PART_TABLES.items():
            self._tables[part] = TableBuilder(table, partial(self._offer, table), parquet.PAGE_BYTES)
        self._payloads = Payloads(self._tables, self._sweep)

    @property
    def redacted_values(self) -> int:
        return self._sweep.redacted_values if self._sweep else 0

    def secrets_of(self, session_id: str) -> list[str]:
        """Complete once the shard is finished."""
        return list(self._sweep.secrets_of([session_id]).values) if self._sweep else []

    def add(self, found: SessionRecords | Bundle, tags: Mapping[str, str], kept: Collection[str]) -> SessionEntry:
        """The entry has version 0, and so does not count, until the pack accepts it."""
        entry = self._bundle_entry(found, tags) if isinstance(found, Bundle) else self._session_entry(found, tags, kept)
        entry.tags, entry.redaction, entry.detail = dict(tags), self._redaction, found.detail
        self.entries.append(entry)
        return entry

    def _session_entry(self, records: SessionRecords, tags: Mapping[str, str], kept: Collection[str]) -> SessionEntry:
        self._payloads.start(records, kept)
        before = self._record_count()
        row = self._add(records, tags, kept)
        self._spans.append(BuildSpan(row["build"], row["branch"], row["started_at_ms"], row["started_at_ms"], 1))
        self._has_unsure |= why_unsure(records.problems.gaps) is not None
        return SessionEntry(
            id=records.id,
            fingerprint=row["fingerprint"],
            version=0,
            finished=row["ended_at_ms"] is not None,
            token=random_name()[:8],
            stamp=records.files.stamp(),
            kept=tuple(row["kept"]),
            failed=row["failed"],
            ended_at_ms=row["ended_at_ms"],
            files=sum(records.files.sizes[name] > 0 for name in records.files.captured),
            opening=records.files.opening(),
            records=self._record_count() - before,
            problems=len(records.problems.gaps) + sum(each["kind"] == "unreadable" for each in records.problems.rows),
        )

    def _record_count(self) -> int:
        return sum(self._tables[capture.table.stored_in].rows for capture in CAPTURES.values())

    def _bundle_entry(self, bundle: Bundle, tags: Mapping[str, str]) -> SessionEntry:
        shared, runs, skips = self._add_bundle(bundle, tags), bundle.members("sessions"), bundle.members("skipped")
        self._spans.append(BuildSpan(shared["build"], shared["branch"], *bundle.times(), len(runs)))
        entry = SessionEntry(bundle.id, bundle.fingerprint, 0, True, random_name()[:8], size=bundle.size)
        entry.skips = f"{mask_of(skips):x}" if skips else ""
        return entry if len(runs) + len(skips) == bundle.size else entry.only(mask_of(runs + skips))

    def _line_columns(self, lines: Array) -> dict[str, Array]:
        return stamps.split(lines)

    def _refs(self, records: SessionRecords, column: str, part: str, values: list[Any]) -> list[int | None]:
        return self._payloads.refs(column, part, values)

    def _owners(self, table: Table, count: int) -> Sequence[Collection[str]] | None:
        return self._payloads.take_owners(table.name, count) if table.name in PART_TABLES else None

    def _take(self, table: Table, row_group: ArrowTable) -> None:
        if table.name not in self._writers:
            sink = pa.BufferOutputStream()
            self._writers[table.name] = sink, parquet.new_writer(table, sink, self._level)
        self._writers[table.name][1].write_table(row_group, row_group_size=len(row_group))

    def finish(self) -> ShardEntry:
        """Writes the shard's files. Nothing reads them until it is sealed and a commit names it."""
        self._flush()
        dropped = {column: count for column, count in sorted(self._payloads.dropped.items()) if count}
        entry = ShardEntry(self._storage.new_name(), {}, self.weight, dropped, has_old_rows=False)
        entry.has_unsure = self._has_unsure
        entry.builds, entry.skips = merged_spans(self._spans), self._tables["skipped"].rows
        for name, (sink, writer) in self._writers.items():
            writer.close()
            entry.files[name] = write_file(self._storage, entry.file_name(name), sink.getvalue().to_pybytes())
        return entry
