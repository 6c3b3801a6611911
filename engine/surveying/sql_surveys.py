"""SQL surveys. The query runs once over the batch. Each session then turns its own rows into findings."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from trailsift.engine.handlers.finding import Targets, applies, describe
from trailsift.engine.handlers.selection import Selected
from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import DroppedDataError, UsageError
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import PARTS
from trailsift.snapshot.sqltext import words_in
from trailsift.surveys import Finding, Record, Session, Summary
from trailsift.surveys.query.queries import COLLECTIONS, query_for
from trailsift.surveys.records.plain_data import plain
from trailsift.surveys.records.source import RecordSource
from trailsift.surveys.session import blind_spots
from trailsift.surveys.session.reader import SessionReader

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from trailsift.engine.sql import Database

_REQUIRED = ("session_id", "summary", "file")
# The collection whose records stand for a table's rows. Several can cite one place, and the most telling comes first.
_COLLECTION_OF = {
    **{name: name for name in ("network", "analytics", "events", "tools", "objectives", "device_log", "trace")},
    "screen_text": "screen_text",
    "trailblaze_logs": "trailblaze_logs",
    "llm_calls": "trailblaze_logs",
}


class SqlRows(NamedTuple):
    """What a SQL survey's query gave for one session."""

    rows: Sequence[Row] = ()
    error: str | None = None


def parts_read(selected: Sequence[Selected]) -> set[str]:
    """The heavy parts that the queries read. One that does not parse reads none, and fails when it is run."""
    from trailsift.engine.sql import opening

    parts: set[str] = set()
    for each in selected:
        with suppress(UsageError):
            parts |= opening.parts_read(str(each.definition.sql))
    return parts


def captures_read(sql: str) -> list[str]:
    """The collections whose tables the query selects from. A column or a string that is named like one is not."""
    import duckdb

    from trailsift.engine.sql import duck
    from trailsift.engine.sql.statements import split

    tables: set[str] = set()
    with suppress(UsageError, duckdb.Error), duck.connect(threads=1) as connection:
        for statement in split(connection, sql):
            tables.update(node["table_name"].lower() for node in statement.nodes if node.get("type") == "BASE_TABLE")
            tables.update(table for macro in statement.macros for table in macro.tables)
    return [collection for table, collection in _COLLECTION_OF.items() if table in tables]


def check_query(sql: str) -> None:
    """Raises UsageError if the query cannot run, even on no sessions."""
    from trailsift.engine.sql.opening import database_of

    with database_of({}) as database:
        database.read(sql, _rows)


def run_queries(database: "Database", selected: Sequence[Selected], targets: Targets) -> dict[str, dict[str, SqlRows]]:
    """The rows by session, then by survey. A session that has no rows is left out."""
    sessions = database.rows("SELECT session_id, platform, app_id, target, kept FROM sessions")
    sql_rows: dict[str, dict[str, SqlRows]] = {}
    for each in selected:
        kept = {row["session_id"]: row["kept"] for row in sessions if applies(each.survey, _scope_of(row), targets)}
        for session_id, given in _run(database, str(each.definition.sql), kept).items():
            sql_rows.setdefault(session_id, {})[each.name] = given
    return sql_rows


def _scope_of(row: Row) -> Summary:
    blank: dict[str, Any] = dict.fromkeys(Summary.__struct_fields__)
    return Summary(**blank | {name: row[name] for name in ("platform", "app_id", "target")})


def _run(database: "Database", sql: str, kept: dict[str, list[str]]) -> dict[str, SqlRows]:
    """Sessions that refuse are set aside, and the query is asked again of those that keep what it reads."""
    sql_rows: dict[str, SqlRows] = {}
    while kept:
        try:
            return sql_rows | _by_session(database.only(kept).read(sql, _rows), kept)
        except UsageError as error:
            return sql_rows | dict.fromkeys(kept, SqlRows(error=describe(error)))
        except DroppedDataError as error:
            part, refusing = next(part for part in PARTS if f"--keep {part}" in str(error)), str(error.session_id)
            lacking = [each for each, parts in kept.items() if part not in parts or each == refusing]
            for each in lacking or kept:
                sql_rows[each] = SqlRows(error=describe(error).replace(f" session {refusing} ", f" session {each} "))
            kept = {each: parts for each, parts in kept.items() if each not in sql_rows}
    return sql_rows


def _by_session(rows: list[Row], session_ids: Container[str]) -> dict[str, SqlRows]:
    by_session: dict[str, list[Row]] = {}
    for row in rows:
        if not isinstance(session_id := row.pop("session_id"), str) or session_id not in session_ids:
            raise UsageError(f"The query gave the session_id {session_id!r}, which is not in the batch.")
        by_session.setdefault(session_id, []).append(row)
    return {session_id: SqlRows(own) for session_id, own in by_session.items()}


def _rows(result: "DuckDBPyRelation | None") -> list[Row]:
    columns = _checked_columns([] if result is None else result.columns)
    assert result is not None
    readers = [_reader(str(kind)) for kind in result.types]
    rows = [
        {
            name: read(value) if read and value is not None else value
            for name, read, value in zip(columns, readers, row, strict=True)
        }
        for row in result.fetchall()
    ]
    # SQL promises no order, and a report does.
    return sorted(plain(rows), key=_order)


def _checked_columns(given: Sequence[str]) -> list[str]:
    columns = [name.lower() if name.lower() in (*_REQUIRED, "line") else name for name in given]
    if missing := [name for name in _REQUIRED if name not in columns]:
        raise UsageError(f"A SQL survey's query must give {', '.join(_REQUIRED)}. It lacks {', '.join(missing)}.")
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise UsageError(f"The query gives more than one column called {repeated[0]}. Rename the others with AS.")
    return columns


def _reader(column_type: str) -> Callable[[Any], Any] | None:
    if column_type == "JSON":
        return jsonio.loads
    return _with_floats if "DECIMAL" in column_type else None


def _with_floats(value: Any) -> Any:
    """A decimal would be written as text."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_floats(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


def _order(row: Row) -> tuple[str, int, str]:
    return str(row["file"]), jsonio.whole(row.get("line")) or 0, jsonio.dumps(row)


def findings_from(reader: SessionReader, sql: str, read: Sequence[str], rows: Sequence[Row]) -> Iterator[Finding[Any]]:
    """Cites the record at each row's place, so that evidence, run phases and lost data count as for a handler."""
    session, words = Session(reader), words_in(sql)
    collections = list(dict.fromkeys(collection for table, collection in _COLLECTION_OF.items() if table in words))
    for collection in read:
        reader.note_reading(query_for(collection, {}))
    # It may also reach a table in a way that only running it would show, as through `query_table`.
    for collection in (each for each in collections if each not in read):
        reader.note_inconclusive(blind_spots.losses(reader.source, query_for(collection, {})))
    records = _records_at(
        reader.source, collections, {(str(row["file"]), jsonio.whole(row.get("line"))) for row in rows}
    )
    for row in rows:
        if not isinstance(row["file"], str):
            raise UsageError(f"The row {row['summary']!r} has no file to cite.")
        if (line := jsonio.whole(row.get("line"))) is None and row.get("line") is not None:
            raise UsageError(f"A row's line is a number, not {row['line']!r}.")
        record = records.get((row["file"], line))
        if record is None or reader.phases is None or session.phase_of(record) in (None, *reader.phases):
            data = {name: value for name, value in row.items() if name not in ("summary", "file", "line")}
            yield Finding(row["summary"], [record or session.evidence(row["summary"], row["file"], line=line)], data)


_Place = tuple[str, int | None]


def _records_at(source: RecordSource, collections: list[str], places: set[_Place]) -> dict[_Place, Record]:
    found: dict[_Place, Record] = {}
    for collection in collections:
        if len(found) == len(places):
            break
        for rows, positions in source.every_row(collection):
            files, lines = rows["file"], rows["line"]
            for at in positions:
                if (place := (files[at], lines[at])) in places and place not in found:
                    found[place] = COLLECTIONS[collection].record(source, rows, at)
    return found
