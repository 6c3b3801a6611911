"""Turns sessions into a shard: the steps that every shard takes, and Arrow tables in memory with nothing dropped."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import msgspec
import pyarrow as pa

from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.ci import tagged
from trailsift.snapshot.columns import Records, Repeats, Same
from trailsift.snapshot.formats.records import Bundle, SessionRecords
from trailsift.snapshot.keep import lists_files
from trailsift.snapshot.limits import REDACTED_LOG_BYTES, SESSION_BYTES, SHARD_BYTES
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.rows import ProblemRow, Row
from trailsift.snapshot.schema import DROPPED, PARTS, SHARD_TABLES, Table
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.shard import ArrowRowGroup, MemoryShard, ParquetRowGroup
from trailsift.snapshot.tables.table_builder import TableBuilder

if TYPE_CHECKING:
    from trailsift.snapshot.privacy.sweep import Sweep, SweptRows

# Smaller than a stored shard: each reuses the pages of the last, which saves more than its extra queries cost.
MEMORY_SHARD_BYTES = 36 << 20
_HEAVY_COLUMNS = {
    name: {column.name: column.part for column in table.stored if column.part} for name, table in SHARD_TABLES.items()
}


def problems_of(records: SessionRecords) -> list[ProblemRow]:
    return sorted(records.problems.rows, key=lambda row: (row["file"], row["line"] or 0))


def gaps_of(records: SessionRecords) -> str:
    return msgspec.json.encode(sorted(records.problems.gaps, key=lambda gap: gap.reason)).decode()


class ShardBuilder(ABC):
    """With `redaction`, row groups are held back until all the tables of their sessions have been seen.

    `given` are values that are secret in every session.
    """

    def __init__(self, redaction: Redaction | None, given: Sequence[str] = ()) -> None:
        # The sessions and bundles that it holds. It can hold each only once.
        self.ids: set[str] = set()
        self._redaction = redaction
        self._sweep: Sweep | None = None
        self._held: list[tuple[Table, ArrowTable]] = []
        if redaction:
            from trailsift.snapshot.privacy import sweep

            self._sweep = sweep.Sweep(redaction, given)
        self._tables = {name: TableBuilder(table, partial(self._offer, table)) for name, table in SHARD_TABLES.items()}

    @property
    def weight(self) -> int:
        summaries = self._tables["sessions"].rows + self._tables["skipped"].rows
        return sum(table.bytes for table in self._tables.values()) + summaries * SESSION_BYTES

    @property
    def is_full(self) -> bool:
        return self.weight >= SHARD_BYTES

    @abstractmethod
    def _take(self, table: Table, row_group: ArrowTable) -> None: ...

    @abstractmethod
    def _refs(self, records: SessionRecords, column: str, part: str, values: list[Any]) -> list[int | None]:
        """What to store for the cells of a heavy column."""

    def _offer(self, table: Table, row_group: ArrowTable) -> None:
        if self._sweep and table.name != "screenshots":
            self._held.append((table, row_group))
        else:
            self._take(table, row_group)

    def _owners(self, table: Table, count: int) -> Sequence[Collection[str]] | None:
        """For the next rows of a table of payloads, the sessions that use each."""
        return None

    def _flush(self) -> None:
        for table in self._tables.values():
            table.flush()
        if self._sweep:
            from trailsift.snapshot.privacy import sweep

            groups: list[SweptRows] = [
                sweep.SweptRows(each, rows, self._owners(each, len(rows))) for each, rows in self._held
            ]
            self._held = []
            self._sweep.redact(groups)
            while groups:
                self._take(groups[0].table, groups.pop(0).rows)

    def _line_columns(self, lines: Array) -> dict[str, Array]:
        return {"rest": lines}

    def _add_bundle(self, bundle: Bundle, tags: Mapping[str, str]) -> Row:
        """Returns the columns that all its members share."""
        self.ids.add(bundle.id)
        shared = {
            **bundle.tag_columns(tags),
            "kept": [],
            "redacted": self._redaction is not None,
            "fingerprint": bundle.fingerprint,
            "detail": bundle.detail,
        }
        for name, columns in bundle.tables.items():
            if name in ("sessions", "skipped"):
                columns = bundle.sessions() if name == "sessions" else columns
                columns = {"metadata": Same("{}"), **columns, **{key: Same(value) for key, value in shared.items()}}
            self._tables[name].add_bundle(bundle.ids(name), columns)
        return shared

    def _add(self, records: SessionRecords, tags: Mapping[str, str], kept: Collection[str]) -> Row:
        if self._sweep:
            self._sweep.learn(records.id, records.secrets())
        for name, rows in records.tables.items():
            self._add_table(records, name, rows)
        self._add_device_log(records)
        self._tables["problems"].add_rows(records.id, cast(list[Row], problems_of(records)))
        return self._add_summary(records, tags, kept, records.fingerprint())

    def _add_table(self, records: SessionRecords, name: str, rows: Records) -> None:
        self._replace_heavy_values(records, name, rows)
        table = self._tables[name]
        table.add_rows(records.id, rows) if isinstance(rows, list) else table.add_columns(records.id, rows)

    def _add_device_log(self, records: SessionRecords) -> None:
        held = 0
        for file, numbers, lines in records.device_log():
            # What the rest of so long a log tells comes too late for the rows before it.
            if self._sweep and (held := held + lines.nbytes) > REDACTED_LOG_BYTES:
                self._flush()
                held = 0
            columns = {"line": numbers, "file": Repeats([file], [len(lines)]), **self._line_columns(lines)}
            self._tables["device_log"].add_columns(records.id, columns)

    def _add_summary(
        self, records: SessionRecords, tags: Mapping[str, str], kept: Collection[str], fingerprint: str | None
    ) -> Row:
        self.ids.add(records.id)
        row = tagged(records.summary, tags)
        row.update(
            gaps=gaps_of(records),
            kept=sorted(kept),
            redacted=self._redaction is not None,
            fingerprint=fingerprint,
            detail=records.detail,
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


class MemoryShardBuilder(ShardBuilder):
    """Heavy keys and body files stay on disk until they are asked for, and are redacted then."""

    def __init__(self, redaction: Redaction | None = None) -> None:
        super().__init__(redaction)
        self._has_parts = True
        self.shard = MemoryShard()
        self._held_bytes = self._payload_bytes = 0

    @property
    def weight(self) -> int:
        return super().weight + self._payload_bytes

    @property
    def is_full(self) -> bool:
        return self.weight >= MEMORY_SHARD_BYTES

    def add(self, found: SessionRecords | Bundle, tags: Mapping[str, str], *, has_parts: bool = True) -> None:
        if isinstance(found, Bundle):
            self.shard.paths.update(dict.fromkeys(found.ids("sessions"), found.path))
            self._add_bundle(found, tags)
            return
        self._has_parts, self.shard.paths[found.id] = has_parts, found.files.path
        kept = found.keepable(PARTS) if has_parts else ()
        if lists_files(kept):
            self.shard.files[found.id] = found.files
        self._add(found, tags, kept)

    def _refs(self, records: SessionRecords, column: str, part: str, values: list[Any]) -> list[int | None]:
        if not self._has_parts:
            return [None if value is None else DROPPED for value in values]
        first = len(self.shard.payloads)
        if sweep := self._sweep:
            sweep.witness(records.id, [value for value in values if type(value) is str])
            self.shard.payloads += [partial(_hidden, sweep, records.id, value) for value in values]
        else:
            self.shard.payloads += values
        self._payload_bytes += sum([len(value) for value in values if type(value) is str])
        return [value if value is None or value == DROPPED else at for at, value in enumerate(values, first)]

    def _take(self, table: Table, row_group: ArrowTable) -> None:
        groups = self.shard.groups.setdefault(table.name, [])
        self._held_bytes += row_group.get_total_buffer_size()
        if self._held_bytes <= SHARD_BYTES:
            groups.append(ArrowRowGroup(row_group))
            return
        # One session can be larger than a shard should be. The excess is held compressed.
        sink = pa.BufferOutputStream()
        with parquet.new_writer(table, sink, level=1) as writer:
            writer.write_table(row_group)
        groups.append(ParquetRowGroup(table, parquet.open_file(table, sink.getvalue().to_pybytes()), 0))

    def finish(self) -> MemoryShard:
        self._flush()
        self.shard.redact = partial(_hidden, self._sweep) if self._sweep else None
        return self.shard


def _hidden(sweep: "Sweep", session_id: str, payload: str | Callable[[], str]) -> str:
    return sweep.redaction.hide(payload() if callable(payload) else payload, secrets=sweep.secrets_of([session_id]))
