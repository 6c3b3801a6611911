"""The SELECT behind each table: only the sessions that count, with computed, kept and guarded columns."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from trailsift.engine.sql.contents import Contents
from trailsift.engine.sql.failures import refusal_sql
from trailsift.engine.sql.tables import (
    EVIDENCE,
    FINDINGS,
    FLAG_ENDING,
    LABELS,
    columns_of,
    costly_columns,
    heavy_columns,
    sources_of,
)
from trailsift.snapshot import keep, log_times, schema
from trailsift.snapshot.naming import NAME_SQL, with_old_names_sql
from trailsift.snapshot.schema import DROPPED, HEAVY_LOG_KEYS, Column, Table
from trailsift.snapshot.sqltext import file_literal, identifier, literal
from trailsift.snapshot.step_numbers import with_step_numbers_sql
from trailsift.snapshot.store.results import RESULTS

# What session filters see of a skip. `ci.skip_as_session` is the same for one row.
_SKIP_AS_SESSION = (
    "'SKIPPED' AS outcome, NULL::VARCHAR AS app_id, string_split(coalesce(device, ''), '-') AS device_classifiers, "
    "recorded_at_ms AS started_at_ms, tags ->> 'branch' AS branch, "
    "trail_path AS test_file, NULL::VARCHAR AS test_method, NULL::VARCHAR AS app_version"
)
UNEXPECTED = "error('trailsift did not expect this column to be read. Name it in the query.')"


def guarded_columns(table: Table, contents: Contents) -> list[Column]:
    """The columns that refuse on some row."""
    return [column for column in heavy_columns(table) if dropped_sources(table, column, contents)]


def dropped_sources(table: Table, column: Column, contents: Contents) -> list[Column]:
    return [each for each in sources_of(table, column) if contents.has_dropped(table.stored_in, each)]


def select_sql(
    table: Table,
    contents: Contents,
    read: Collection[str],
    left_out: Collection[str] = (),
    *,
    guard: bool = True,
    rows: str | None = None,
) -> str:
    """The table's rows.

    Args:
        read: The heavy columns that the query may read. Kept payloads are joined for these alone.
        guard: If false a dropped cell is NULL, and the caller must refuse by its flag.
        rows: What to select from, in place of the stored rows.
    """
    expressions = {column.name: f"({column.sql or identifier(column.name)})::{column.type}" for column in table.columns}
    unread = costly_columns(table).difference(read)
    expressions |= {column.name: f"{UNEXPECTED}::{column.type}" for column in table.columns if column.name in unread}
    rows = rows or _rows(table, contents)
    if table is schema.DEVICE_LOG and "time_ms" in read:
        rows = log_times.with_clocks_sql(rows, stored_rows(schema.SESSIONS, contents))
    if table is schema.OBJECTIVES and "step_number" in read:
        rows = with_step_numbers_sql(rows)
    joins: dict[str, str] = {}
    for column in heavy_columns(table):
        sources = sources_of(table, column)
        value = UNEXPECTED
        if column.name in read:
            joins |= {each.name: join for each in sources if (join := _payload_join(each, contents))}
            value = _heavy_value(column, joins) if column.part else _whole_log(joins)
        if dropped := dropped_sources(table, column, contents):
            # Without the cast or the ELSE, DuckDB folds the guard away under LIKE and counts nothing.
            branches = " ".join(
                f"WHEN {each.ref_name} = {DROPPED} "
                f"THEN {refusal_sql(table.name, column.name, str(each.part)) if guard else 'NULL'}::{column.type}"
                for each in dropped
            )
            value = f"CASE {branches} ELSE ({value})::{column.type} END"
        expressions[column.name] = f"({value})::{column.type}"
        tests = " OR ".join(f"{each.ref_name} = {DROPPED}" for each in sources)
        expressions[column.name + FLAG_ENDING] = f"coalesce({tests}, false)"
    names = [column.name for column in columns_of(table) if column.name not in left_out]
    select = (
        f"SELECT {', '.join(f'{expressions[name]} AS {identifier(name)}' for name in names)} "
        f"FROM ({rows}) stored {' '.join(joins.values())} "
        f"WHERE {table.condition or 'true'}"
    )
    if table is schema.SKIPPED:
        return f"{select} UNION ALL {rows_sql(table.columns, map(msgspec.structs.asdict, contents.skips))}"
    return _with_unlisted_sessions(select, contents) if table is schema.SESSION_FILES else select


def _with_unlisted_sessions(select: str, contents: Contents) -> str:
    """Adds a row that refuses for each session whose list of files was not kept, so that it never looks empty."""
    unlisted = f"SELECT session_id FROM ({stored_rows(schema.SESSIONS, contents)}) WHERE NOT {keep.LISTS_FILES_SQL}"
    return (
        f"{select} UNION ALL BY NAME SELECT * FROM (SELECT session_id, true AS text_dropped, true AS image_dropped, "
        f"{refusal_sql('session_files', 'file', 'files')}::VARCHAR AS file "
        f"FROM ({unlisted})) WHERE file IS NOT NULL"
    )


def rows_sql(columns: Sequence[Column], rows: Iterable[Mapping[str, object]]) -> str:
    """Rows held in Python, passed as one JSON literal, which parses far faster than VALUES."""
    shape = json.dumps([{column.name: column.type for column in columns}])
    return f"SELECT unnest(from_json({literal(json.dumps(list(rows)))}, {literal(shape)}), max_depth := 2)"


def read_parquet_sql(paths: Iterable[str]) -> str:
    return f"read_parquet([{', '.join(map(file_literal, paths))}], hive_partitioning = false)"


def _scan(contents: Contents, positions: list[int], table: str, columns: str) -> str:
    """The table's files in some shards, each row with its shard's position."""
    paths = contents.paths((contents.shards[position] for position in positions), table)
    return f"SELECT {columns}, {positions}[file_index::BIGINT + 1] AS shard FROM {read_parquet_sql(paths)}"


def _rows(table: Table, contents: Contents) -> str:
    if table.stored_in != RESULTS.name:
        return stored_rows(schema.TABLES[table.stored_in], contents)
    rows = _current_results(contents)
    if table is LABELS:
        return _unfolded(rows, "entry", "labels", "item", "label_index")
    if table in (FINDINGS, EVIDENCE):
        rows = _unfolded(rows, "entry", "findings", "finding", "finding_index")
    return _unfolded(rows, "finding", "evidence", "item", "evidence_index") if table is EVIDENCE else rows


def _current_results(contents: Contents) -> str:
    """Each survey's latest result for each session, unless the session has changed since."""
    if not contents.results:
        return rows_sql(RESULTS.stored, ())
    paths = [contents.files.path(storage, entry.file_name, entry.file) for storage, entry in contents.results]
    live = f"SELECT session_id, fingerprint FROM ({stored_rows(schema.SESSIONS, contents)})"
    return (
        f"SELECT * FROM {read_parquet_sql(paths)} SEMI JOIN ({live}) USING (session_id, fingerprint) "
        "QUALIFY row_number() OVER (PARTITION BY session_id, survey ORDER BY written_at_ms DESC, entry DESC) = 1"
    )


def _unfolded(rows: str, document: str, key: str, item: str, position: str) -> str:
    """A row for each item of a list in a JSON column."""
    return (
        f"SELECT * EXCLUDE (items), unnest(items) AS {item}, unnest(range(len(items))) AS {position} "
        f"FROM (SELECT * EXCLUDE ({document}), json_extract({document}, '$.{key}[*]') AS items FROM ({rows}))"
    )


def stored_rows(table: Table, contents: Contents, *, with_names: bool = False) -> str:
    """The rows that count, with every stored column, and `shard` and `is_old` for the sessions of store format 1.

    Args:
        with_names: Whether `test_file` and `test_method` are read. Those of old sessions are then found in their logs.
    """
    rows = _counting_rows(table, contents)
    condition = " AND ".join(contents.conditions)
    if table is schema.SESSIONS:
        fallbacks = [f"coalesce({each.name}, {each.fallback}) AS {each.name}" for each in table.stored if each.fallback]
        has_old = any(shard.entry.has_old_rows for shard in contents.shards)
        replacing = f"REPLACE ({', '.join(fallbacks)})" if has_old else ""
        rows = f"SELECT * {replacing}, format IS NULL AS is_old FROM ({rows})"
        if has_old and (with_names or NAME_SQL in condition):
            old = replace(contents, shards=[shard for shard in contents.shards if shard.entry.has_old_rows])
            rows = with_old_names_sql(rows, _counting_rows(schema.TRAILBLAZE_LOGS, old))
    elif table is schema.SKIPPED:
        rows = f"SELECT *, {_SKIP_AS_SESSION} FROM ({rows})"
    elif condition:
        return f"SELECT * FROM ({rows}) SEMI JOIN ({stored_rows(schema.SESSIONS, contents)}) USING (shard, session_id)"
    return f"SELECT * FROM ({rows}) WHERE {condition}" if condition else rows


def _counting_rows(table: Table, contents: Contents) -> str:
    alike: dict[tuple[int, bool], list[int]] = {}
    for at, shard in enumerate(contents.shards):
        if table.name in shard.entry.files:
            alike.setdefault((shard.entry.format, shard.is_whole), []).append(at)
    scans = []
    for (format, is_whole), positions in alike.items():
        columns = (
            identifier(each.name) if each.since <= format else f"NULL::{each.type} AS {identifier(each.name)}"
            for each in table.stored
        )
        scan = _scan(contents, positions, table.name, ", ".join(columns))
        if not is_whole:
            ids = ({"shard": at, "session_id": each} for at in positions for each in contents.shards[at].row_ids)
            live = rows_sql([Column("shard", "INTEGER", ""), Column("session_id", "VARCHAR", "")], ids)
            scan = f"SELECT * FROM ({scan}) SEMI JOIN ({live}) USING (shard, session_id)"
        scans.append(scan)
    return " UNION ALL ".join(scans) or rows_sql([*table.stored, Column("shard", "INTEGER", "")], ())


def _payload_join(column: Column, contents: Contents) -> str | None:
    holders = [at for at, shard in enumerate(contents.shards) if column.part in shard.entry.files]
    if not holders:
        return None
    payloads, name = _scan(contents, holders, str(column.part), "content, file_row_number"), f"kept_{column.name}"
    condition = f"{name}.shard = stored.shard AND {name}.file_row_number = {column.ref_name}"
    return f"LEFT JOIN ({payloads}) {name} ON {condition}"


def _heavy_value(column: Column, joined: Collection[str]) -> str:
    inline = column.sql or "NULL"
    return f"coalesce(kept_{column.name}.content, {inline})" if column.name in joined else inline


def _whole_log(joined: Collection[str]) -> str:
    members = [f"',\"{key}\":' || kept_{name}.content" for key, (name, _) in HEAVY_LOG_KEYS.items() if name in joined]
    # `fields` always has a `class`, so a comma may follow it. `concat` skips the keys that are NULL.
    return f"concat(fields[:-2], {', '.join(members)}, '}}')" if members else "fields"
