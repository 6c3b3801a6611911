"""Opens any inputs as a database, limited to the sessions of a filter."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

import duckdb
import msgspec

from trailsift.engine import duck
from trailsift.engine.sql.contents import CheckedFiles, merge_stores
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
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.storage import open_storage, random_name
from trailsift.snapshot.store import StoreState
from trailsift.snapshot.workers import Progress


@contextmanager
def open_database(
    inputs: Input | Iterable[Input],
    filter: SessionFilter | None = None,
    *,
    query: str = "",
    keep: Iterable[str] = (),
    redact: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Database]:
    """The tables of the sessions in `inputs` that pass `filter`, until the block ends.

    Directories and archives are packed into a temporary store, unredacted unless `redact` is set.

    Args:
        query: The SQL that will be run, so that the temporary store keeps the heavy parts it reads.
        keep: More parts for it to keep.
    """
    with ExitStack() as stack:
        scratch = _scratch_folder(stack)
        connection = stack.enter_context(duck.connect())
        # DuckDB makes this folder only if a query outgrows memory. By default it would use the working directory.
        spill = os.path.join(tempfile.gettempdir(), f"trailsift-{random_name()}")
        connection.execute(f"SET temp_directory = {literal(spill)}; SET TimeZone = 'UTC'")
        with discover(inputs) as batch:
            stores = {location: StoreState(location) for location in batch.stores}
            if batch.sources or batch.skips:
                with our_errors():
                    parts = {*keep, *(_parts_read(connection, query) if query else ())}
                if filter and filter.where:
                    parts.update(_parts_read(connection, _where_sql(connection, filter.where)))
                batch = _pack(batch, f"{scratch()}/store", frozenset(parts), redact, filter, jobs, progress)
                stores = {"a directory or archive among the inputs": StoreState(f"{scratch()}/store"), **stores}
        contents, conflicts = merge_stores(stores, CheckedFiles(scratch))
        database = Database(connection, contents, [*batch.unreadable, *conflicts], batch.notes)
        yield filtered(database, filter)


def _scratch_folder(stack: ExitStack) -> Callable[[], str]:
    """A folder that is made on first use, and removed with the stack."""
    return cache(lambda: stack.enter_context(tempfile.TemporaryDirectory(prefix="trailsift-")))


def require_store(location: str) -> str:
    """The store's full location, which stays right if the working directory changes."""
    storage = open_storage(location)
    if not storage.is_store():
        raise UsageError(f"{location} is not a store. Make one with `trailsift pack INPUT... --out STORE`.")
    return storage.location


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
        sql = _where_sql(database.connection, filter.where)
        with _explaining_where():
            database = database.only([row["session_id"] for row in database.rows(sql)])
    return database


@contextmanager
def _explaining_where() -> Iterator[None]:
    try:
        with our_errors():
            yield
    except UsageError as error:
        raise UsageError(f"--where takes one SQL condition on the sessions table. {error}") from None


def _where_sql(connection: duckdb.DuckDBPyConnection, condition: str) -> str:
    sql = f"SELECT session_id FROM sessions WHERE (\n{condition}\n)"
    with _explaining_where():
        if len(split(connection, sql)) > 1:
            raise UsageError("This has several statements.")
    return sql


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
    redact: bool,
    filter: SessionFilter | None,
    jobs: int | None,
    progress: Progress | None,
) -> Batch:
    """Packs the batch's directories and archives, and returns it with what turned out unreadable."""
    from trailsift.snapshot.pack_task import PackOptions
    from trailsift.snapshot.packer import pack_batch
    from trailsift.snapshot.redaction import STANDARD

    options = PackOptions(open_storage(scratch), parts, filter=replace(filter, where=None) if filter else None, level=1)
    options.redaction = STANDARD if redact else None
    result = pack_batch(msgspec.structs.replace(batch, stores=[]), options, jobs, progress)
    return msgspec.structs.replace(batch, unreadable=result.unreadable, notes=result.notes)
