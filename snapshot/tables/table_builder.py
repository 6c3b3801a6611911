"""Gathers one table's rows, session by session, into Arrow row groups."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_text import split_lines
from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.columns import EACH, ORDER, Columns, JsonLines, Repeats, Same
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import Column, Table
from trailsift.snapshot.tables import parquet

# Python objects are turned into Arrow in small lots, so that their memory is used again while it is still in the cache.
PENDING_ROWS = 256
PENDING_BUNDLE_ROWS = 8192
ROW_GROUP_BYTES = 16 << 20
_NULLS = Same(None)
_EMPTY = pa.scalar("", pa.string())


def _as_arrow(column: Any, kind: Any) -> Array:
    if isinstance(column, Repeats):
        distinct = {value: position for position, value in enumerate(dict.fromkeys(column.values))}
        positions = _repeated(map(distinct.__getitem__, column.values), column.counts)
        return pa.DictionaryArray.from_arrays(positions, pa.array(list(distinct), kind), safe=False)
    if isinstance(column, JsonLines):
        lines = split_lines(column.encoded)
        is_present = pc.not_equal(lines, _EMPTY)
        return pa.Array.from_buffers(kind, len(lines), [is_present.buffers()[1], *lines.buffers()[1:]])
    return column if isinstance(column, pa.Array) else pa.array(column, kind)


def _repeated(positions: Iterable[int], counts: Sequence[int]) -> Array:
    runs = b"".join([array("i", [position]) * count for position, count in zip(positions, counts, strict=True)])
    return pa.Array.from_buffers(pa.int32(), sum(counts), [None, pa.py_buffer(runs)])


class TableBuilder:
    def __init__(self, table: Table, sink: Callable[[ArrowTable], None], group_bytes: int | None = None) -> None:
        self.rows = 0
        self.bytes = 0
        self._sink = sink
        self._group_bytes = group_bytes or ROW_GROUP_BYTES
        self._columns = table.stored
        self._schema = parquet.encoded_schema(table)
        self._types = {field.name: field.type for field in parquet.plain_schema(table) if field.name != "session_id"}
        self._encoded = {column.name for column in self._columns if parquet.has_dictionary(column)}
        self._pending_rows: list[Row] = []
        self._pending = self._pending_bytes = 0
        self._pending_bundles: list[tuple[Columns, int]] = []
        # The open row group: each column's arrays with the row they start at, and each session's share of the rows.
        self._chunks: dict[str, list[tuple[int, Any]]] = {}
        self._chunk_rows = self._chunk_bytes = 0
        self._shares: Counter[str] = Counter()

    def add_rows(self, session_id: str, rows: list[Row]) -> None:
        """Either none of the rows has the key EACH, or all have."""
        if not (count := sum(len(row[EACH]) for row in rows) if rows and EACH in rows[0] else len(rows)):
            return
        if self._pending_bundles:
            self._convert()
        self._pending_rows += rows
        self._count(session_id, count)
        self._pending += count
        if len(self._pending_rows) >= PENDING_ROWS:
            self._convert()

    def add_columns(self, session_id: str, columns: Columns) -> None:
        """Columns may be Arrow arrays too. The first must have a length."""
        if not (count := len(next(iter(columns.values()), ()))):
            return
        self._convert()
        arrays = self._with_dictionaries(
            {name: _as_arrow(values, self._types[name]) for name, values in columns.items() if name != ORDER}
        )
        if ORDER in columns:
            arrays = _by_name(
                pa.StructArray.from_arrays(arrays.values(), list(arrays)).take(pa.array(columns[ORDER], pa.int32()))
            )
        self._count(session_id, count)
        self._append(arrays, count)

    def add_bundle(self, session_ids: list[str], columns: Columns) -> None:
        """Rows of many sessions, with each column a list or `Same`. Small bundles become Arrow together."""
        if not session_ids:
            return
        if self._pending_rows:
            self._convert()
        self._pending_bundles.append((columns, len(session_ids)))
        self._shares.update(session_ids)
        self.rows += len(session_ids)
        self._pending += len(session_ids)
        if self._pending >= PENDING_BUNDLE_ROWS:
            self._convert()

    def _bundle_arrays(self) -> dict[str, Array]:
        bundles, arrays = self._pending_bundles, {}
        for name in self._types.keys() & {name for columns, _ in bundles for name in columns}:
            pieces = [(columns.get(name, _NULLS), count) for columns, count in bundles]
            if any(type(values) is not Same for values, _ in pieces):
                cells: list[Any] = []
                for values, count in pieces:
                    cells += [values.value] * count if type(values) is Same else values
                arrays[name] = pa.array(cells, self._types[name])
                continue
            distinct = pa.array([values.value for values, _ in pieces], self._types[name])
            distinct = distinct.dictionary_encode() if name in self._encoded else distinct
            arrays[name] = distinct.take(_repeated(range(len(pieces)), [count for _, count in pieces]))
        return arrays

    def add_content(self, data: bytes) -> None:
        """Adds a row to a table of payloads, which may be large enough to fill a row group alone."""
        self._pending_rows.append({"content": data})
        self._pending_bytes += len(data)
        self._count("", 1)
        self._pending += 1
        if self._pending >= PENDING_ROWS or self._chunk_bytes + self._pending_bytes >= self._group_bytes:
            self._convert()

    def _count(self, session_id: str, count: int) -> None:
        self.rows += count
        self._shares[session_id] += count

    def _convert(self) -> None:
        if not self._pending:
            return
        arrays = self._bundle_arrays() if self._pending_bundles else self._row_arrays(self._pending_rows)
        count = self._pending
        self._pending_rows, self._pending_bundles, self._pending, self._pending_bytes = [], [], 0, 0
        self._append(self._with_dictionaries(arrays), count)

    def _row_arrays(self, rows: list[Row]) -> dict[str, Array]:
        present = set().union(*rows)
        fields = [(name, kind) for name, kind in self._types.items() if name in present]
        arrays = _by_name(pa.array(rows, pa.struct(fields)))
        if EACH not in present:
            return arrays
        positions = _repeated(range(len(rows)), [len(row[EACH]) for row in rows])
        shared = {name: values.take(positions) for name, values in self._with_dictionaries(arrays).items()}
        return shared | _by_name(pa.concat_arrays([row[EACH] for row in rows]))

    def _with_dictionaries(self, arrays: dict[str, Array]) -> dict[str, Array]:
        plain = [name for name in self._encoded & arrays.keys() if not isinstance(arrays[name], pa.DictionaryArray)]
        return arrays | {name: arrays[name].dictionary_encode() for name in plain}

    def _append(self, arrays: dict[str, Array], count: int) -> None:
        size = 0
        for name, values in arrays.items():
            if values.null_count < count:
                self._chunks.setdefault(name, []).append((self._chunk_rows, values))
                size += values.get_total_buffer_size()
        self._chunk_rows += count
        self._chunk_bytes += size
        self.bytes += size
        if self._chunk_bytes >= self._group_bytes:
            self.flush()

    def flush(self) -> None:
        """Hands what has been gathered to the sink as one row group."""
        self._convert()
        if self._chunk_rows:
            self._sink(pa.Table.from_arrays([self._finished(each) for each in self._columns], schema=self._schema))
        self._chunks, self._chunk_rows, self._chunk_bytes, self._shares = {}, 0, 0, Counter()

    def _finished(self, column: Column) -> Any:
        if column.name == "session_id" and column.name not in self._encoded:
            # Such a table has one row for each id.
            return pa.array(list(self._shares), pa.string())
        if column.name == "session_id":
            shares = {session_id: count for session_id, count in self._shares.items() if count}
            return _as_arrow(Repeats(list(shares), list(shares.values())), pa.string())
        kind, arrays, done = self._schema.field(column.name).type, [], 0
        for start, values in [*self._chunks.pop(column.name, ()), (self._chunk_rows, None)]:
            if start > done:
                arrays.append(pa.nulls(start - done, kind))
            if values is not None:
                arrays.append(values)
                done = start + len(values)
        if pa.types.is_string(kind):
            # Joining the pieces would copy most of the row group, and the column may never be read.
            return pa.chunked_array(arrays)
        return pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]


def _by_name(structs: Any) -> dict[str, Array]:
    return dict(zip(structs.type.names, structs.flatten(), strict=True))
