"""Reads the selected sessions out of their shards, one at a time and with every stored column."""

from collections.abc import Iterator
from itertools import groupby

from trailsift.engine.sql import Database
from trailsift.engine.sql.views import stored_rows
from trailsift.snapshot.arrow_types import ArrowTable
from trailsift.snapshot.captures import CAPTURES, captured_in
from trailsift.snapshot.formats.stored import StoredSession
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import SESSIONS, SHARD_TABLES
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.tables import parquet

_RECORD_TABLES = [name for name in SHARD_TABLES if name not in ("sessions", "skipped")]


def stored_sessions(database: Database) -> Iterator[StoredSession]:
    # Through SQL, which fills in what store format 1 did not record.
    columns = ", ".join(f'"{column.name}"' for column in SESSIONS.stored)
    for live in database.live_shards():
        shard, own = StoredShard(live), database.only(live.session_ids)
        rows = stored_rows(SESSIONS, own.contents, with_names=True)
        summaries = own.plain_rows(f"SELECT {columns} FROM ({rows}) ORDER BY session_id")
        slices = {name: _slices(shard, name, live.session_ids) for name in _RECORD_TABLES}
        entries = {each: entry for entry in live.entries for each in entry.session_ids}
        for summary in summaries:
            entry = entries[summary["session_id"]]
            tables = {name: _rows(slices[name].pop(summary["session_id"], [])) for name in _RECORD_TABLES}
            ran = {*captured_in(summary), *["trace"] * bool(tables["trace"])}
            summary.update(captured=[name for name in CAPTURES if name in ran], detail=entry.detail)
            bundle = (entry.id, entry.size) if entry.size else None
            yield StoredSession(summary, tables, shard.payload, entry.files, entry.opening, bundle)


def _slices(shard: StoredShard, table: str, wanted: frozenset[str]) -> dict[str, list[ArrowTable]]:
    """By session, its runs of rows as Arrow tables."""
    slices: dict[str, list[ArrowTable]] = {}
    for group in shard.row_groups(table):
        start, rows = 0, None
        for session_id, run in groupby(parquet.decoded(group.column("session_id")).to_pylist()):
            length = len(list(run))
            if session_id in wanted:
                rows = group.table().drop_columns("session_id") if rows is None else rows
                slices.setdefault(session_id, []).append(rows.slice(start, length))
            start += length
    return slices


def _rows(slices: list[ArrowTable]) -> list[Row]:
    return [row for each in slices for row in parquet.rows_of(each)]
