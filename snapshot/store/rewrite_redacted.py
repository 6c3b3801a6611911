"""Stored sessions under today's redaction rules, on their way into a new shard."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.privacy.sweep import Sweep, SweptRows, rules_of
from trailsift.snapshot.schema import PART_TABLES, SESSIONS, SHARD_TABLES
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.store.state import LiveShard
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.shard import ArrowRowGroup, RowGroup


class RedactedShard(StoredShard):
    """Has the rows of the sessions in `ids` only. Payloads keep their places, so refs stay true."""

    def __init__(self, live: LiveShard, ids: Array, redaction: Redaction, given: Sequence[str]) -> None:
        super().__init__(live)
        stored = StoredShard(live)
        groups = [
            SweptRows(table, rows)
            for name, table in SHARD_TABLES.items()
            for group in stored.row_groups(name)
            if len(rows := group.table().filter(pc.is_in(group.column("session_id"), ids)))
        ]
        for part, table in PART_TABLES.items():
            if rules_of(table.columns[0]) and stored.row_groups(part):
                owners, start = _owners(groups, part), 0
                for group in stored.row_groups(part):
                    refs = range(start, start + group.length)
                    groups.append(SweptRows(table, group.table(), [owners.get(ref, ()) for ref in refs]))
                    start += group.length
        Sweep(redaction, given).redact(groups)
        self._redacted: dict[str, list[RowGroup]] = {name: [] for name in SHARD_TABLES}
        for each in groups:
            rows = _marked(each.rows) if each.table is SESSIONS else each.rows
            self._redacted.setdefault(each.table.name, []).append(ArrowRowGroup(rows))

    def row_groups(self, table: str) -> Sequence[RowGroup]:
        return self._redacted[table] if table in self._redacted else super().row_groups(table)


def _owners(groups: list[SweptRows], part: str) -> dict[int, set[str]]:
    owners: dict[int, set[str]] = {}
    for group in groups:
        for column in (column for column in group.table.stored if column.part == part):
            ids = parquet.values_of(group.rows["session_id"])
            for session_id, ref in zip(ids, parquet.values_of(group.rows[column.name]), strict=True):
                owners.setdefault(ref, set()).add(session_id)
    return owners


def _marked(sessions: ArrowTable) -> ArrowTable:
    return sessions.set_column(sessions.schema.get_field_index("redacted"), "redacted", pa.repeat(True, len(sessions)))
