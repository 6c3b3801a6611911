"""Opens any inputs as a database, limited to the sessions of a filter."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import duckdb
import msgspec

from trailsift.engine import duck
from trailsift.engine.sql.contents import merge_stores
from trailsift.engine.sql.database import Database
from trailsift.engine.sql.failures import our_errors
from trailsift.engine.sql.statements import split
from trailsift.engine.sql.tables import heavy_columns, sources_of
from trailsift.snapshot import jsonio
from trailsift.snapshot.ci import Skip
from trailsift.snapshot.discovery import Batch, Input, discover
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import FILTER_COLUMNS, SessionFilter
from trailsift.snapshot.schema import SESSION_FILES
from trailsift.snapshot.storage import open_storage
from trailsift.snapshot.store import StoreState
from trailsift.snapshot.workers import Progress


@contextmanager
def open_database(
    inputs: Input | Iterable[Input],
    filter: SessionFilter | None = None,
    *,
    query: str = "",
    keep: Iterable[str] = (),
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Database]:
    """The tables of the sessions in `inputs` that pass `filter`, until the block ends.

    Directories and archives are packed into a temporary store, unredacted.

    Args:
        query: The SQL that will be run, so that the temporary store keeps the heavy parts it reads.
        keep: More parts for it to keep.
    """
    with ExitStack() as stack:
        connection = stack.enter_context(duck.connect())
        with discover(inputs) as batch:
            states = [StoreState(location) for location in batch.stores]
            if batch.sources or batch.skips:
                from tempfile import TemporaryDirectory

                with our_errors():
                    texts = [query, _where_sql(filter.where) if filter and filter.where else ""]
                    parts = {*keep, *(part for text in texts if text for part in _parts_read(connection, text))}
                scratch = stack.enter_context(TemporaryDirectory(prefix="trailsift-"))
                batch = _pack(batch, scratch, frozenset(parts), filter, jobs, progress)
                states.insert(0, StoreState(scratch))
        contents, conflicts = merge_stores(states)
        database = Database(connection, contents, [*batch.unreadable, *conflicts], batch.notes)
        yield filtered(database, filter)


def resolve_where(inputs: Input | Iterable[Input], filter: SessionFilter) -> SessionFilter:
    """The filter with its SQL condition turned into the ids of the sessions that pass."""
    if not filter.where:
        return filter
    with open_database(inputs, filter) as database:
        return replace(filter, where=None, session_ids=database.session_ids)


def filtered(database: Database, filter: SessionFilter | None) -> Database:
    if not filter:
        return database
    contents = database.contents
    if replace(filter, where=None):
        rows = database.rows(f"SELECT {', '.join(FILTER_COLUMNS)} FROM sessions")
        skips = [skip for skip in contents.skips if filter.matches(_as_session(skip))]
        database = database.showing(contents.only([row["session_id"] for row in rows if filter.matches(row)], skips))
    if filter.where:
        try:
            with our_errors():
                if len(split(database.connection, sql := _where_sql(filter.where))) > 1:
                    raise UsageError("It has several statements.")
            database = database.only([row["session_id"] for row in database.rows(sql)])
        except UsageError as error:
            raise UsageError(f"--where takes one SQL condition on the sessions table. {error}") from None
    return database


def _where_sql(condition: str) -> str:
    return f"SELECT session_id FROM sessions WHERE (\n{condition}\n)"


def _as_session(skip: Skip) -> dict[str, object]:
    return {
        **dict.fromkeys(FILTER_COLUMNS),
        **msgspec.structs.asdict(skip),
        "outcome": "SKIPPED",
        "device_classifiers": (skip.device or "").split("-"),
        "started_at_ms": skip.recorded_at_ms,
        "tags": jsonio.dumps(skip.tags),
    }


def _parts_read(connection: duckdb.DuckDBPyConnection, sql: str) -> Iterator[str]:
    for statement in split(connection, sql):
        for table in statement.tables:
            read = statement.heavy_columns_read(table)
            for column in heavy_columns(table):
                if column.name in read:
                    yield from (str(source.part) for source in sources_of(table, column))
            if table is SESSION_FILES and table.name in statement.names:
                # A pattern that no file has: the files are listed, and none is kept.
                yield "files:/"


def _pack(
    batch: Batch,
    scratch: str,
    parts: frozenset[str],
    filter: SessionFilter | None,
    jobs: int | None,
    progress: Progress | None,
) -> Batch:
    """Packs the batch's directories and archives, and returns it with what turned out unreadable."""
    from trailsift.snapshot.pack_task import PackOptions
    from trailsift.snapshot.packer import pack_batch

    options = PackOptions(open_storage(scratch), parts, filter=replace(filter, where=None) if filter else None, level=1)
    result = pack_batch(msgspec.structs.replace(batch, stores=[]), options, jobs, progress)
    return msgspec.structs.replace(batch, unreadable=result.unreadable, notes=result.notes)
