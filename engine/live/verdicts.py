"""A query's `sql=` condition over a growing table: DuckDB judges each row once, and again if it changes."""

from collections.abc import Sequence
from typing import Any

from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.errors import unfinished_error
from trailsift.snapshot.formats.growing.requests import BODY_IN_FILE, body_in_file
from trailsift.snapshot.formats.growing.tables import GrowingTable
from trailsift.snapshot.schema import DROPPED, SHARD_TABLES, TABLES


class Verdicts(Sequence[bool]):
    def __init__(self, session_id: str, collection: str, condition: str, table: GrowingTable) -> None:
        self._session_id = session_id
        self._collection = collection
        self._condition = condition
        self._table = table
        self._verdicts: dict[int, bool | str] = {}
        self._seen: int | None = None

    def __getitem__(self, at: Any) -> Any:
        if isinstance(verdict := self._verdicts[at], str):
            raise unfinished_error(BODY_IN_FILE)
        return verdict

    def __len__(self) -> int:
        return len(self._verdicts)

    def update(self) -> None:
        """Even an empty table is judged once, so that a wrong condition fails before the wait and not after."""
        if self._seen == len(self._table.changes):
            return
        import pyarrow as pa

        from trailsift.engine.scan.verdicts import sql_verdicts
        from trailsift.snapshot.tables.parquet import plain_schema

        positions = list(set(self._table.changes[self._seen :]))
        schema = plain_schema(SHARD_TABLES[TABLES[self._collection].stored_in])
        payloads: list[str] = []

        def ref_to(value: Any) -> int | None:
            if value is None or value is body_in_file:
                return value and DROPPED
            payloads.append(value)
            return len(payloads) - 1

        def column(name: str) -> Array:
            cells = [self._session_id] * len(positions) if name == "session_id" else self._table.cells(name, positions)
            kind = pa.int64() if name == "step_number" else schema.field(name).type
            return pa.array(list(map(ref_to, cells)) if name.endswith("_ref") else cells, kind)

        verdicts = sql_verdicts(self._collection, self._condition, column, lambda _, ref: payloads[ref], final=False)
        self._verdicts.update(zip(positions, verdicts, strict=True))
        self._seen = len(self._table.changes)
