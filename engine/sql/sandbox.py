"""Queries from someone who may read the store's tables and nothing else."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import msgspec
from duckdb import DuckDBPyRelation

from trailsift.engine.sql.database import Database, Notify
from trailsift.engine.sql.error_places import placing_errors
from trailsift.engine.sql.export import FileFormat, first_rows, is_numeric, write_rows
from trailsift.engine.sql.failures import our_errors
from trailsift.engine.sql.statements import Statement, split
from trailsift.engine.sql.threads import INTERRUPT_SECONDS
from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.snapshot.text import size

_Value = TypeVar("_Value")
_TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")
_SCHEMAS = (None, "", "main", "information_schema")
_CELL_LENGTH = 100_000
_SECONDS = 30
_FILE_BYTES = 200_000_000
_ELSEWHERE = "Use trailsift sql for it."


class SandboxRows(msgspec.Struct, rename="camel"):
    columns: list[str]
    # Every value as text, or None.
    rows: list[tuple[str | None, ...]]
    numeric: list[bool]
    # Whether rows beyond the limit were left out.
    more: bool
    notes: list[str]
    elapsed_ms: int
    # A longer value has this many of its characters, and then an ellipsis.
    cell_length: int = _CELL_LENGTH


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
            # DuckDB keeps the right to write where it spills, so an export needs no other.
            [(self._spill,)] = database.connection.execute("SELECT current_setting('temp_directory')").fetchall()

    def run(
        self,
        sql: str,
        *,
        max_rows: int = 1000,
        seconds: float = _SECONDS,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> SandboxRows:
        started, notes = time.monotonic(), list[str]()

        def answer(result: DuckDBPyRelation) -> SandboxRows:
            rows, more = first_rows(result, max_rows, _CELL_LENGTH)
            elapsed_ms = round((time.monotonic() - started) * 1000)
            return SandboxRows(result.columns, rows, list(map(is_numeric, result.types)), more, notes, elapsed_ms)

        return self._read(sql, answer, seconds, is_cancelled, notify=notes.append)

    def export(
        self,
        sql: str,
        format: FileFormat,
        *,
        max_bytes: int = _FILE_BYTES,
        seconds: float = _SECONDS,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> bytes:
        """Every row with no value cut, as `trailsift sql` writes them."""
        os.makedirs(self._spill, mode=0o700, exist_ok=True)
        with TemporaryDirectory(dir=self._spill) as scratch:
            path = Path(scratch, "rows")

            def why_too_large() -> str | None:
                with suppress(FileNotFoundError):
                    if path.stat().st_size > max_bytes:
                        return f"The result is over the limit of {size(max_bytes)}. {_ELSEWHERE}"
                return None

            self._read(sql, lambda result: write_rows(result, format, str(path)), seconds, is_cancelled, why_too_large)
            if reason := why_too_large():
                raise UsageError(reason)
            return path.read_bytes()

    def _read(
        self,
        sql: str,
        take: Callable[[DuckDBPyRelation], _Value],
        seconds: float,
        is_cancelled: Callable[[], bool],
        why_else_stop: Callable[[], str | None] = lambda: None,
        notify: Notify | None = None,
    ) -> _Value:
        deadline, done = time.monotonic() + seconds, threading.Event()
        database = self._database.showing(self._database.contents)
        stopped: str | None = None

        def why_stop() -> str | None:
            if time.monotonic() > deadline:
                return f"The query ran past the limit of {seconds:g} s. {_ELSEWHERE}"
            return "The query was cancelled." if is_cancelled() else why_else_stop()

        def watch() -> None:
            nonlocal stopped
            while not done.wait(INTERRUPT_SECONDS):
                if stopped := stopped or why_stop():
                    database.connection.interrupt()

        def take_rows(result: DuckDBPyRelation | None) -> _Value:
            assert result is not None
            return take(result)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            with placing_errors(sql), our_errors():
                _check(split(database.connection, sql))
            return database.read(sql, take_rows, notify=notify)
        except TrailsiftError:
            if stopped:
                raise UsageError(stopped) from None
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
