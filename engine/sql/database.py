"""A DuckDB connection whose views show some sessions. Views are made when a statement first mentions them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar, cast

import duckdb

from trailsift.engine.history.builds import BuildKey, in_order, key_of
from trailsift.engine.sql.contents import Contents, is_among, is_of_builds
from trailsift.engine.sql.definitions import view_sql
from trailsift.engine.sql.error_places import placing_errors
from trailsift.engine.sql.failures import our_errors
from trailsift.engine.sql.macros import Macro
from trailsift.engine.sql.memory import REMEMBERED, Memory, Recalled
from trailsift.engine.sql.statements import Statement, split
from trailsift.engine.sql.tables import TABLES, costly_columns
from trailsift.engine.sql.threads import interruptibly
from trailsift.engine.sql.views import guarded_columns, stored_rows
from trailsift.snapshot.errors import unknown_name
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import SESSIONS, Table
from trailsift.snapshot.store.commits import BuildSpan, merged_spans
from trailsift.snapshot.store.state import LiveShard

Parameters = Sequence[Any] | Mapping[str, Any]
Notify = Callable[[str], None]
_Value = TypeVar("_Value")
# The names of the columns, and the rows.
_Fetched = tuple[list[str], list[tuple[Any, ...]]]


class Database:
    """The tables of some sessions. For use by one thread at a time: `fork` gives another thread its own.

    Attributes:
        unreadable: The inputs that could not be read, and so are in no table.
        notes: What was passed over on purpose among the inputs.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        contents: Contents,
        unreadable: Iterable[Unreadable] = (),
        notes: Iterable[str] = (),
        recalled: Recalled | None = None,
    ) -> None:
        self.connection = connection
        self.contents = contents
        self.unreadable = list(unreadable)
        self.notes = list(notes)
        # For each view, the heavy columns it can read, those it leaves out, and whether DuckDB can list its columns.
        self._views: dict[str, tuple[frozenset[str], frozenset[str], bool]] = {}
        self._macros: set[str] = set()
        # Tables that a user's own view or macro may read later, under another name.
        self._pinned: set[Table] = set()
        self._recalled = recalled

    @cached_property
    def session_ids(self) -> frozenset[str]:
        """This costs a Python object for each session. Most questions need only `session_count`, or SQL."""
        if self.contents.conditions:
            return frozenset(row["session_id"] for row in self._own_rows("session_id"))
        return frozenset(each for shard in self.contents.shards for each in shard.session_ids)

    @cached_property
    def session_count(self) -> int:
        if self.contents.conditions:
            return int(self._own_rows("count(*) AS sessions")[0]["sessions"])
        return sum(shard.session_count for shard in self.contents.shards)

    def _own_rows(self, columns: str) -> list[Row]:
        """Asks the stored rows, since a user may have replaced the view."""
        return self.plain_rows(f"SELECT {columns} FROM ({stored_rows(SESSIONS, self.contents)})")

    def plain_rows(self, sql: str) -> list[Row]:
        """For SQL of trailsift's own that needs no view or macro."""

        def work() -> list[Row]:
            with our_errors(self.contents.files):
                return _as_dicts(*_fetched(self.connection.execute(sql)))

        return interruptibly(self.connection, work)

    def live_shards(self) -> list[LiveShard]:
        """The shards, each with exactly the sessions that the tables show."""
        return (self.contents.only(self.session_ids) if self.contents.conditions else self.contents).shards

    def builds(self) -> list[BuildSpan] | None:
        """At least every build and branch that the tables show, from the commits alone. None if those do not say."""
        if any(shard.entry.format == 1 for shard in self.contents.shards):
            return None
        return merged_spans(span for shard in self.contents.shards for span in shard.entry.builds)

    @cached_property
    def ordered_builds(self) -> list[BuildSpan]:
        """Exactly the builds that have a selected session, in the order that they began. Commits tell most of it."""
        contents = self.contents
        told = [bool(each.is_whole and each.entry.builds and contents.has_whole_builds) for each in contents.shards]
        spans = [span for shard in compress(contents.shards, told) for span in shard.entry.builds]
        spans = [span for span in spans if contents.builds is None or key_of(span) in contents.builds]
        if others := [shard for shard, is_told in zip(contents.shards, told, strict=True) if not is_told]:
            rows = self.plain_rows(
                "SELECT build, branch, min(started_at_ms) AS first_ms, max(started_at_ms) AS last_ms, count(*) AS "
                f"sessions FROM ({stored_rows(SESSIONS, replace(contents, shards=others))}) GROUP BY build, branch"
            )
            spans += (BuildSpan(**row) for row in rows)
        return in_order(merged_spans(span for span in spans if span.sessions))

    def of_builds(self, builds: Collection[BuildKey]) -> "Database":
        """The same tables with only these builds' rows. It costs what they hold, and not what the store does."""
        return self._part(self.contents.of_builds(builds), is_of_builds(builds))

    def of_tests(self, tests: Collection[str]) -> "Database":
        return self._part(self.contents.of_tests(tests), is_among("test", tests))

    def fork(self) -> "Database":
        """The same tables, for another thread."""
        return self._part(self.contents, "true")

    def _part(self, contents: Contents, condition: str) -> "Database":
        return self.showing(contents, self._recalled and self._recalled.where(condition))

    def remembering(self) -> "Database":
        """The same tables. If the sessions are few, their attempts and failures are worked out only once.

        That goes for what `of_builds`, `of_tests` and `fork` make of it, too.
        """
        if self.contents.are_few and not self._recalled:
            return self.showing(self.contents, Recalled(Memory(self.connection, self.contents)))
        return self.fork()

    def only(self, session_ids: Collection[str]) -> "Database":
        """The same tables with only these sessions' rows, on a connection of its own."""
        return self.showing(self.contents.only(session_ids))

    def showing(self, contents: Contents, recalled: Recalled | None = None) -> "Database":
        return Database(self.connection.cursor(), contents, self.unreadable, self.notes, recalled)

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        """The last statement's rows. JSON columns come as text."""
        return _as_dicts(*self._fetch(sql, parameters))

    def rows_as(self, shape: type[_Value], sql: str) -> list[_Value]:
        """For rows that are handed on. `shape` is a TypedDict, and the query must give its keys."""
        rows = self.rows(sql)
        assert not rows or rows[0].keys() >= shape.__annotations__.keys(), f"{shape.__name__} does not fit {sql}"
        return cast(list[_Value], rows)

    def tuples(self, sql: str) -> list[tuple[Any, ...]]:
        return self._fetch(sql, ())[1]

    def _fetch(self, sql: str, parameters: Parameters) -> _Fetched:
        """Binding is most of a small query's cost. A view, a relation and its rows each take one, and this only one."""

        def work() -> _Fetched:
            with our_errors(self.contents.files):
                first, *others = statements = split(self.connection, sql)
                if others or not first.is_select or first.lists_tables or self._unasked(first):
                    return _fetched(self._run_all(statements, parameters, None))
                self._prepare(first, is_listed=False)
                with _explaining_missing_table(first):
                    return _fetched(self.connection.execute(first.text, parameters or None))

        return interruptibly(self.connection, work)

    def read(
        self,
        sql: str,
        take: Callable[[duckdb.DuckDBPyRelation | None], _Value],
        parameters: Parameters = (),
        notify: Notify | None = None,
    ) -> _Value:
        """Runs the statements, and returns what `take` makes of the last one's rows, if it has any.

        Args:
            notify: Told which guarded columns a `*` left out.
        """

        def work() -> _Value:
            with placing_errors(sql), our_errors(self.contents.files):
                return take(self._run_all(split(self.connection, sql), parameters, notify))

        return interruptibly(self.connection, work)

    def _run_all(self, statements: Sequence[Statement], parameters: Parameters, notify: Notify | None) -> Any:
        for statement in statements[:-1]:
            if (unused := self._run(statement, (), None)) is not None:
                unused.fetchall()
        return self._run(statements[-1], parameters, notify)

    def _run(self, statement: Statement, parameters: Parameters, notify: Notify | None) -> Any:
        def bind() -> Any:
            try:
                return self.connection.sql(statement.text, params=parameters or None)
            except (duckdb.BinderException, duckdb.CatalogException):
                # Only this way does DuckDB say where the error is.
                if statement.is_select:
                    self.connection.execute(statement.text, parameters or None)
                raise

        self._prepare(statement)
        with _explaining_missing_table(statement):
            result = bind()
        if not statement.is_select and (result is None or result.columns in (["Count"], ["Success"])):
            return None
        if not (unasked := self._unasked(statement)) or _is_describe(statement):
            return result
        all_columns = Counter(result.columns)
        self._prepare(statement, unasked)
        if not (left_out := list(all_columns - Counter((result := bind()).columns))):
            self._prepare(statement)
            return bind()
        if notify:
            notify(f"* leaves out {', '.join(left_out)}, which the store dropped for some or all rows.")
        return result

    def _unasked(self, statement: Statement) -> dict[str, frozenset[str]]:
        """By table, the guarded columns that only a `*` may bring into the result."""
        unasked = {
            table.name: names
            for table in statement.tables
            if (names := frozenset(each.name for each in guarded_columns(table, self.contents)) - statement.names)
        }
        return unasked if unasked and statement.has_outermost_star else {}

    def _prepare(
        self, statement: Statement, left_out: Mapping[str, frozenset[str]] = {}, *, is_listed: bool = True
    ) -> None:
        if not statement.is_select and "create" in statement.names and statement.names & {"view", "macro", "function"}:
            self._pinned.update(statement.tables)
        for table in {*statement.tables, *self._pinned}:
            read = costly_columns(table) if table in self._pinned else statement.heavy_columns_read(table)
            self._define(table, read, left_out.get(table.name, frozenset()), is_listed)
        self._define_macros(statement.macros)

    def _define_macros(self, macros: Iterable[Macro]) -> None:
        for macro in macros:
            if macro.name not in self._macros:
                self.connection.execute(f"CREATE TEMP MACRO {macro.signature} AS {macro.sql}")
                self._macros.add(macro.name)

    def _define(self, table: Table, read: frozenset[str], left_out: frozenset[str], is_listed: bool) -> None:
        if self._views.get(table.name) not in ((read, left_out, True), (read, left_out, is_listed)):
            if self._recalled and table in REMEMBERED:
                select = self._recalled.view_sql(table, read)
            else:
                select = view_sql(table, self.contents, read - left_out, left_out)
            options = "" if is_listed else "WITH (defer_binding)"
            self.connection.execute(f"CREATE OR REPLACE TEMP VIEW {table.name} {options} AS {select}")
            self._views[table.name] = read, left_out, is_listed


def _fetched(result: duckdb.DuckDBPyRelation | duckdb.DuckDBPyConnection | None) -> _Fetched:
    return ([], []) if result is None else ([each[0] for each in result.description or ()], result.fetchall())


def _as_dicts(columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _is_describe(statement: Statement) -> bool:
    return any(node.get("show_type") == "DESCRIBE" for node in statement.nodes)


@contextmanager
def _explaining_missing_table(statement: Statement) -> Iterator[None]:
    """DuckDB would suggest only the views made so far."""
    try:
        yield
    except duckdb.CatalogException as error:
        message = str(error).replace('"', "")
        for node in statement.nodes:
            name = node.get("table_name")
            if node.get("type") == "BASE_TABLE" and f"Table with name {name} does not exist" in message:
                raise unknown_name("table", str(name), list(TABLES)) from None
        raise
