"""Copies sessions from stored shards into a new one. Compaction and the merging of stores both come to this."""

import hashlib
from collections import Counter
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot import jsonio
from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.ci import tagged
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import DROPPED, PART_TABLES, SESSIONS, SHARD_TABLES, SKIPPED, Table
from trailsift.snapshot.store.checked import write_file
from trailsift.snapshot.store.commits import BuildSpan, ShardEntry, merged_spans
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.rewrite_task import RewriteTask, ShardShare
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.shard import RowGroup
from trailsift.snapshot.tables.table_builder import ROW_GROUP_BYTES


class TableFile:
    """A Parquet file in memory, written from batches of any size."""

    def __init__(self, table: Table, group_bytes: int = ROW_GROUP_BYTES) -> None:
        self.rows = 0
        self._group_bytes = group_bytes
        self._sink = pa.BufferOutputStream()
        self._writer = parquet.new_writer(table, self._sink)
        self._schema = parquet.encoded_schema(table)
        self._pending: list[ArrowTable] = []
        self._pending_bytes = 0

    def add(self, rows: ArrowTable) -> None:
        if len(rows):
            columns = [_without_unused_values(parquet.one_array(column)) for column in rows.columns]
            self._pending.append(pa.Table.from_arrays(columns, schema=self._schema))
            self._pending_bytes += self._pending[-1].nbytes
            self.rows += len(rows)
        if self._pending_bytes >= self._group_bytes:
            self._flush()

    def _flush(self) -> None:
        if self._pending:
            group = pa.concat_tables(self._pending).combine_chunks()
            self._writer.write_table(group, row_group_size=len(group))
        self._pending, self._pending_bytes = [], 0

    def finish(self) -> bytes:
        self._flush()
        self._writer.close()
        return bytes(self._sink.getvalue().to_pybytes())


def _without_unused_values(array: Array) -> Array:
    """A dictionary is written whole, so the strings of a pruned session would stay in the file."""
    if not isinstance(array, pa.DictionaryArray):
        return array
    used = array.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, array.dictionary.take(used.dictionary))


class _Rewriter:
    def __init__(self) -> None:
        self.files = {name: TableFile(table) for name, table in SHARD_TABLES.items()}
        self.files |= {part: TableFile(table, parquet.PAGE_BYTES) for part, table in PART_TABLES.items()}
        self.dropped: Counter[str] = Counter()
        self.spans: list[BuildSpan] = []
        self._payload_rows: dict[tuple[str, bytes], int] = {}

    def add(self, piece: ShardShare) -> None:
        ids = pa.array([each for entry in piece.entries for each in entry.row_ids], pa.string())
        shard = _opened(piece, ids)
        moved = {part: self._copy_payloads(shard, part, ids) for part in PART_TABLES}
        for name, table in SHARD_TABLES.items():
            for group in shard.row_groups(name):
                rows = group.table().filter(_belongs(group, ids))
                for column in (column for column in table.stored if column.part):
                    refs = rows.column(column.name)
                    was_dropped = pc.equal(refs, pa.scalar(DROPPED, pa.int32()))
                    self.dropped[f"{name}.{column.name.removesuffix('_ref')}"] += pc.sum(was_dropped).as_py() or 0
                    old, new = moved[str(column.part)]
                    position = rows.schema.get_field_index(column.name)
                    rows = rows.set_column(position, column.name, new.take(pc.index_in(refs, old)))
                if table in (SESSIONS, SKIPPED):
                    rows = _retagged(rows, piece)
                    self.spans += _spans_in(rows, table)
                self.files[name].add(rows)

    def _copy_payloads(self, shard: StoredShard, part: str, ids: Array) -> tuple[Array, Array]:
        """Copies the payloads that the sessions use, each once, and returns their old refs and their new ones."""
        used: set[int] = set()
        for name, table in SHARD_TABLES.items() if shard.row_groups(part) else ():
            columns = [column.name for column in table.stored if column.part == part]
            for group in shard.row_groups(name) if columns else ():
                wanted = _belongs(group, ids)
                for column in columns:
                    used.update(cast(list[int], group.column(column).filter(wanted).drop_null().unique().to_pylist()))
        moved, start, file = {DROPPED: DROPPED}, 0, self.files[part]
        for group in shard.row_groups(part):
            refs = [ref for ref in range(start, start + group.length) if ref in used]
            if refs:
                rows, fresh = group.table(), list[int]()
                contents = parquet.one_array(rows.column(0))
                for ref in refs:
                    key = part, hashlib.sha256(contents[ref - start].as_buffer()).digest()
                    if key not in self._payload_rows:
                        self._payload_rows[key] = file.rows + len(fresh)
                        fresh.append(ref - start)
                    moved[ref] = self._payload_rows[key]
                file.add(rows.take(pa.array(fresh, pa.int32())))
            start += group.length
        return pa.array(list(moved), pa.int32()), pa.array(list(moved.values()), pa.int32())


def _opened(piece: ShardShare, ids: Array) -> StoredShard:
    if piece.redaction is None:
        return StoredShard(piece.shard)
    from trailsift.snapshot.store.rewrite_redacted import RedactedShard

    return RedactedShard(piece.shard, ids, piece.redaction, piece.given)


def _belongs(group: RowGroup, ids: Array) -> Array:
    return cast(Array, pc.is_in(group.column("session_id"), ids))


def _retagged(rows: ArrowTable, piece: ShardShare) -> ArrowTable:
    before = {entry.id: entry.tags for entry in piece.shard.entries}
    changed = {each: entry for entry in piece.entries if entry.tags != before[entry.id] for each in entry.row_ids}
    if not changed:
        return rows

    def retag(row: Row, entry: SessionEntry) -> Row:
        row = tagged(row, entry.tags)
        return {**row, "tags": entry.redaction.json(row["tags"])} if entry.redaction else row

    sessions = [
        retag(row, changed[row["session_id"]]) if row["session_id"] in changed else row for row in parquet.rows_of(rows)
    ]
    return pa.Table.from_pylist(sessions, rows.schema)


def _spans_in(rows: ArrowTable, table: Table) -> list[BuildSpan]:
    time = "started_at_ms" if table is SESSIONS else "recorded_at_ms"
    builds, tags, times = (parquet.values_of(rows[name]) for name in ("build", "tags", time))
    branches = {each: jsonio.loads(each).get("branch") for each in set(tags)}
    return merged_spans(
        BuildSpan(build, branches[own], at, at, int(table is SESSIONS))
        for build, own, at in zip(builds, tags, times, strict=True)
    )


def rewrite(task: RewriteTask) -> ShardEntry:
    """Writes the new shard's files. Nothing reads them until a commit names them."""
    rewriter = _Rewriter()
    for piece in task.pieces:
        rewriter.add(piece)
    entry = ShardEntry(
        id=task.storage.new_name(),
        files={},
        weight=sum(piece.weight for piece in task.pieces),
        dropped={column: count for column, count in sorted(rewriter.dropped.items()) if count},
        generation=1 + max(piece.shard.entry.generation for piece in task.pieces),
        builds=merged_spans(rewriter.spans),
        skips=rewriter.files["skipped"].rows,
        has_unsure=any(piece.shard.entry.has_unsure for piece in task.pieces),
        has_old_rows=any(piece.shard.entry.has_old_rows for piece in task.pieces),
    )
    for name, file in rewriter.files.items():
        data = file.finish()
        if file.rows:
            entry.files[name] = write_file(task.storage, entry.file_name(name), data)
    return entry.seal(task.storage, [entry for piece in task.pieces for entry in piece.entries])
