"""Queries from someone who may read the store's tables and nothing else."""

import threading
import time
from typing import Any

import msgspec

from trailsift.engine.sql.database import Database
from trailsift.engine.sql.export import first_rows, is_numeric
from trailsift.engine.sql.failures import our_errors
from trailsift.engine.sql.statements import Statement, split
from trailsift.engine.sql.threads import INTERRUPT_SECONDS
from trailsift.snapshot.errors import TrailsiftError, UsageError

_TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")
_SCHEMAS = (None, "", "main", "information_schema")
_CELL_LENGTH = 100_000


class Answer(msgspec.Struct, rename="camel"):
    columns: list[str]
    # Every value as text, or None.
    rows: list[tuple[str | None, ...]]
    numeric: list[bool]
    # Whether rows beyond the limit were left out.
    more: bool
    notes: list[str]
    elapsed_ms: int


class Sandbox:
    """Runs single SELECT statements over a database's tables, from any thread.

    From then on no connection of that database can reach a file outside its stores, or change a setting.
    """

    def __init__(self, database: Database, memory_limit: str = "2GB") -> None:
        self._database = database
        with our_errors():
            database.connection.execute("SET allowed_directories = ?::VARCHAR[]", [database.contents.files.roots])
            database.connection.execute("SET memory_limit = ?", [memory_limit])
            database.connection.execute("SET enable_external_access = false; SET lock_configuration = true")

    def run(self, sql: str, *, max_rows: int = 1000, seconds: float = 30) -> Answer:
        started, done, notes = time.monotonic(), threading.Event(), list[str]()
        database = self._database.showing(self._database.contents)

        def interrupt_when_late() -> None:
            late = not done.wait(seconds)
            while late and not done.wait(INTERRUPT_SECONDS):
                database.connection.interrupt()

        def answer(result: Any) -> Answer:
            rows, more = first_rows(result, max_rows, _CELL_LENGTH)
            elapsed_ms = round((time.monotonic() - started) * 1000)
            return Answer(result.columns, rows, list(map(is_numeric, result.types)), more, notes, elapsed_ms)

        watcher = threading.Thread(target=interrupt_when_late, daemon=True)
        watcher.start()
        try:
            with our_errors():
                _check(split(database.connection, sql))
            return database.read(sql, answer, notify=notes.append)
        except TrailsiftError:
            if time.monotonic() - started > seconds:
                raise UsageError(f"The query ran past the limit of {seconds:g} s. Use trailsift sql for it.") from None
            raise
        finally:
            done.set()
            watcher.join()
            database.connection.close()


def _check(statements: list[Statement]) -> None:
    """Reading the store's files directly would get around its commits and refusals, so that is refused too."""
    if len(statements) > 1 or not statements[0].is_select or statements[0].tree is None:
        raise UsageError("Only a single SELECT can be run here, and a PIVOT must list its values with IN.")
    for node in statements[0].nodes:
        if node.get("type") == "TABLE_FUNCTION" and node["function"]["function_name"].lower() not in _TABLE_FUNCTIONS:
            raise UsageError(f"The only table functions here are {', '.join(_TABLE_FUNCTIONS)}.")
        if node.get("type") in ("BASE_TABLE", "SHOW_REF") and _names_a_file(node):
            raise UsageError("Only the store's tables can be read here, not files.")


def _names_a_file(node: dict[str, object]) -> bool:
    # DuckDB reads "folder/name".parquet as one file's name.
    name = "".join(str(node.get(key, "")) for key in ("catalog_name", "schema_name", "table_name"))
    return any(character in name for character in "./\\*") or node.get("schema_name") not in _SCHEMAS
