"""Opens any inputs as a database, limited to the sessions of a filter."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import msgspec

from trailsift.engine.history.builds import needs_placing, placed
from trailsift.engine.history.tables import ATTEMPT
from trailsift.engine.sql import duck
from trailsift.engine.sql.contents import Contents, merge_stores
from trailsift.engine.sql.database import Database
from trailsift.engine.sql.failures import our_errors
from trailsift.engine.sql.statements import split
from trailsift.engine.sql.tables import COMPUTED, sources_of
from trailsift.engine.sql.unsure import unsure_sessions
from trailsift.engine.sql.views import stored_rows
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter, condition_sql, why_none_passes
from trailsift.snapshot.formats.discovery import discover
from trailsift.snapshot.formats.format import Discovered
from trailsift.snapshot.inputs.locations import open_storage
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.inputs.storage import random_name
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.schema import SESSION_FILES, SESSIONS, SKIPPED
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.store.duck_files import CheckedFiles
from trailsift.snapshot.store.state import StoreState, may_hold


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
        # A store among the inputs may lie in an archive that is unpacked only until this ends.
        batch = stack.enter_context(discover(inputs))
        stores = {location: StoreState(location) for location in batch.stores}
        if batch.sources or batch.skips:
            parts = {*keep, *(parts_read(query) if query else ())}
            if filter and filter.where:
                with _explaining_where():
                    parts |= parts_read(_where_sql(filter.where))
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="trailsift-"))
            early = _early_filter(filter, query, batch)
            batch = _pack(batch, scratch, frozenset(parts), redact, early, jobs, progress)
            stores = {"a directory or archive among the inputs": StoreState(scratch), **stores}
        # Only now, because workers start sooner from a process that has no threads.
        database = stack.enter_context(database_of(stores, filter))
        database.unreadable[:0] = batch.unreadable
        database.notes += batch.notes
        passing = filtered(database, filter)
        for each in unsure_sessions(passing, filter, only_left_out=True) if filter else ():
            passing.notes.append(f"The filters left out {each.path}, but {each.message}.")
        if filter and not passing.session_count:
            with database_of(stores) as everything:
                passing.notes.append(_why_none_passes(everything, filter))
        yield passing


@contextmanager
def database_of(stores: Mapping[str, StoreState], filter: SessionFilter | None = None) -> Iterator[Database]:
    """The tables of some stores, given by name. With none, every table is empty. `filter` is only a hint."""
    # It is made only if a query outgrows memory, or a sandbox exports one. DuckDB would use the working directory.
    spill = os.path.join(tempfile.gettempdir(), f"trailsift-{random_name()}")
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, spill, ignore_errors=True)
        connection = stack.enter_context(duck.connect())
        connection.execute(f"SET temp_directory = {literal(spill)}; SET GLOBAL TimeZone = 'UTC'")
        # A store's files never change, and one answer reads them several times.
        connection.execute("SET GLOBAL parquet_metadata_cache = true")
        files = CheckedFiles(connection, [state.storage for state in stores.values()])
        yield _with_placed_skips(Database(connection, *merge_stores(stores, files, filter)))


def _with_placed_skips(database: Database) -> Database:
    contents = database.contents
    if any(map(needs_placing, contents.skips)):
        builds = database.showing(replace(contents, shards=contents.unfiltered.shards(None))).ordered_builds
        skips = [placed(skip, builds) for skip in contents.skips]
        database.contents = replace(contents, skips=skips, unfiltered=replace(contents.unfiltered, skips=skips))
    return database


def _early_filter(filter: SessionFilter | None, query: str, batch: Discovered) -> SessionFilter | None:
    """What may be left out while packing. History is judged by whole builds, and a skip is placed among them all."""
    if not filter or any(map(needs_placing, batch.skips)):
        return None
    if query and not any(map(_reads_history, [query, *([_where_sql(filter.where)] if filter.where else [])])):
        return filter
    return SessionFilter(build=filter.build)


class OpenStore:
    """A store that stays open for as long as this lives. It is what a `Store` is to a function that is given one."""

    def __init__(self, path: Input, filter: SessionFilter | None = None) -> None:
        self.location = require_store(os.fspath(path))
        self._filter = filter
        self._open()

    def _open(self) -> None:
        stack = ExitStack()
        opened = stack.enter_context(open_database(self.location, self._filter))
        # Lazy frames hold this database and may outlive the store, so clean-up waits for it.
        self._database = opened.showing(opened.contents)
        weakref.finalize(self._database, stack.close)


def database_in(store: OpenStore) -> Database:
    return store._database  # noqa: SLF001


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
    """The same tables with only what passes. Shards whose commit shows that they hold none of it are never opened."""
    if not filter:
        return database
    contents = database.contents
    contents = replace(contents, shards=[shard for shard in contents.shards if may_hold(shard.entry, filter)])
    if filter.outcome or filter.app_id or filter.target or filter.trail or filter.tag or filter.after or filter.before:
        contents = replace(contents, splits_pairs=True)
    if filter.session_ids is not None:
        skips = [skip for skip in contents.skips if skip.session_id in filter.session_ids]
        contents = replace(contents.only(filter.session_ids), skips=skips)
    if condition := condition_sql(filter):
        skips = [skip for skip in contents.skips if filter.matches(skip.as_session())]
        contents = _narrowed(database, replace(contents, skips=skips, conditions=(*contents.conditions, condition)))
    database = database.showing(contents)
    if filter.where:
        with _explaining_where():
            if len(split(database.connection, sql := _where_sql(filter.where))) > 1:
                raise UsageError("This has several statements.")
            database = database.only([row["session_id"] for row in database.rows(sql)])
    return database


def _narrowed(database: Database, contents: Contents) -> Contents:
    """Drops the shards in which nothing passes, and the conditions if everything in the others does."""
    rows = " UNION ALL ".join(f"SELECT shard FROM ({stored_rows(table, contents)})" for table in (SESSIONS, SKIPPED))
    counted = database.plain_rows(f"SELECT shard, count(*) AS passing FROM ({rows}) GROUP BY ALL ORDER BY shard")
    shards = [(contents.shards[row["shard"]], row["passing"]) for row in counted]
    all_pass = all(shard.is_whole and shard.session_count + shard.entry.skips == count for shard, count in shards)
    return replace(contents, shards=[shard for shard, _ in shards], conditions=() if all_pass else contents.conditions)


def why_no_session(inputs: Iterable[Input], filter: SessionFilter) -> str:
    with open_database(inputs) as database:
        return _why_none_passes(database, filter)


def _why_none_passes(database: Database, filter: SessionFilter) -> str:
    sessions = stored_rows(SESSIONS, database.contents, with_names=True)

    def values_if_none_passes(alone: SessionFilter, column: str) -> list[str] | None:
        if database.plain_rows(f"SELECT 1 FROM ({sessions}) WHERE {condition_sql(alone)} LIMIT 1"):
            return None
        return [row["value"] for row in database.plain_rows(f"SELECT DISTINCT {column} AS value FROM ({sessions})")]

    return why_none_passes(filter if database.session_count else SessionFilter(), values_if_none_passes)


@contextmanager
def _explaining_where() -> Iterator[None]:
    try:
        with our_errors():
            yield
    except UsageError as error:
        raise UsageError(f"--where takes one SQL condition on the sessions table. {error}") from None


def _where_sql(condition: str) -> str:
    return f"SELECT session_id FROM sessions WHERE (\n{condition}\n)"


def _reads_history(sql: str) -> bool:
    with our_errors(), duck.connect(threads=1) as connection:
        return any(
            table in COMPUTED or ATTEMPT.name in statement.heavy_columns_read(table)
            for statement in split(connection, sql)
            for table in statement.tables
        )


def parts_read(sql: str) -> set[str]:
    """The heavy parts that a store must keep for the SQL not to refuse."""
    parts: set[str] = set()
    with our_errors(), duck.connect(threads=1) as connection:
        for statement in split(connection, sql):
            for table in statement.tables:
                read = [column for column in table.columns if column.name in statement.heavy_columns_read(table)]
                parts.update(str(source.part) for column in read for source in sources_of(table, column))
            if SESSION_FILES in statement.tables:
                # A pattern that no file has: the files are listed, and none is kept.
                parts.add("files:/")
    return parts


def _pack(
    batch: Discovered,
    scratch: str,
    parts: frozenset[str],
    redact: bool,
    filter: SessionFilter | None,
    jobs: int | None,
    progress: Progress | None,
) -> Discovered:
    """Packs the batch's directories and archives, and returns it with what turned out unreadable."""
    from trailsift.snapshot.packing.packer import pack_batch
    from trailsift.snapshot.packing.task import PackOptions
    from trailsift.snapshot.privacy.redaction import STANDARD

    options = PackOptions(open_storage(scratch), parts, filter=replace(filter, where=None) if filter else None, level=1)
    options.redaction = STANDARD if redact else None
    result = pack_batch(msgspec.structs.replace(batch, stores=[]), options, jobs, progress)
    return msgspec.structs.replace(batch, unreadable=result.unreadable, notes=result.notes)
