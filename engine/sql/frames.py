"""Tables as lazy Polars frames, with the same refusals as in SQL."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl
from duckdb import DuckDBPyRelation
from polars.io.plugins import register_io_source

from trailsift.engine.sql.database import Database
from trailsift.engine.sql.definitions import view_sql
from trailsift.engine.sql.export import unique_names
from trailsift.engine.sql.failures import our_errors, refusal
from trailsift.engine.sql.tables import FLAG_ENDING, TABLES, columns_of
from trailsift.engine.sql.views import dropped_sources, guarded_columns
from trailsift.snapshot.errors import unknown_name
from trailsift.snapshot.schema import Table
from trailsift.snapshot.sqltext import identifier

_BATCH_ROWS = 100_000
_TYPES: dict[str, Any] = {
    "VARCHAR": pl.String,
    "JSON": pl.String,
    "BLOB": pl.Binary,
    "BOOLEAN": pl.Boolean,
    "INTEGER": pl.Int32,
    "BIGINT": pl.Int64,
    "DOUBLE": pl.Float64,
    "TIMESTAMP": pl.Datetime("us"),
    "VARCHAR[]": pl.List(pl.String),
    "BIGINT[]": pl.List(pl.Int64),
}


def data_frame(result: DuckDBPyRelation | None) -> pl.DataFrame:
    """A relation's rows. A sum of integers, which DuckDB makes 128 bits wide, comes as Int64 if it fits."""
    if result is None:
        return pl.DataFrame()
    frame = pl.DataFrame(result.to_arrow_table().rename_columns(unique_names(result.columns)))
    for name, column_type in zip(frame.columns, result.types, strict=True):
        if column_type.id == "hugeint":
            narrow = frame[name].cast(pl.Int64, strict=False)
            frame = frame.with_columns(narrow) if narrow.null_count() == frame[name].null_count() else frame
    return frame


def lazy_frame(database: Database, name: str, columns: Sequence[str] | None) -> pl.LazyFrame:
    if name not in TABLES:
        raise unknown_name("table", name, list(TABLES))
    table = TABLES[name]
    types = {column.name: _TYPES[column.type] for column in columns_of(table)}
    guarded = {column.name: column for column in guarded_columns(table, database.contents)}
    wanted = [each for each in types if each not in guarded] if columns is None else list(dict.fromkeys(columns))
    for each in wanted:
        if each not in types:
            raise unknown_name(f"column of {name}", each, list(types))
    frame = register_io_source(partial(_batches, database, table), schema=types, explain_name=name)
    # As a step of the plan, the check comes after any filter that does not need the column, and goes if none does.
    checks = [
        pl.struct("session_id", each, each + FLAG_ENDING)
        .map_batches(partial(_refuse_dropped, database, table, each), return_dtype=types[each], is_elementwise=True)
        .alias(each)
        for each in wanted
        if each in guarded
    ]
    return frame.with_columns(checks).select(wanted)


def _batches(
    database: Database,
    table: Table,
    columns: list[str] | None,
    predicate: pl.Expr | None,
    limit: int | None,
    batch_rows: int | None,
) -> Iterator[pl.DataFrame]:
    names = [column.name for column in columns_of(table)] if columns is None else columns
    with our_errors(database.contents.files), database.connection.cursor() as connection:
        select = view_sql(table, database.contents, names, guard=False)
        rows = connection.sql(f"SELECT {', '.join(map(identifier, names)) or 'session_id'} FROM ({select})")
        for batch in (rows if limit is None else rows.limit(limit)).to_arrow_reader(_BATCH_ROWS):
            frame = pl.DataFrame(batch)
            yield frame if predicate is None else frame.filter(predicate)


def _refuse_dropped(database: Database, table: Table, name: str, cells: pl.Series) -> pl.Series:
    rows = cells.struct.unnest()
    for session_id in rows.filter(name + FLAG_ENDING)["session_id"].head(1):
        contents = database.contents.only([session_id])
        column = next(column for column in table.columns if column.name == name)
        kept = contents.shards[0].entries[0].kept
        parts = [str(source.part) for source in dropped_sources(table, column, contents)]
        part = next((part for part in parts if part not in kept), parts[0])
        raise refusal(table.name, name, part, session_id, f'.filter(~pl.col("{name}{FLAG_ENDING}"))')
    return rows[name]
