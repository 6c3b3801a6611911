"""How a query refuses from inside DuckDB, and how DuckDB's errors become ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from trailsift.snapshot.errors import DroppedDataError, StoreError, TrailsiftError, UsageError, dropped_error
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.store.duck_files import CheckedFiles

_REFUSAL = re.compile(r"\x1fdropped (\w+)\.(\w+) (\w+) (.*)\x1f", re.DOTALL)
_STORE_FILE = re.compile(r"[0-9a-f]{20}\.parquet")


def refusal_sql(table: str, column: str, part: str) -> str:
    """An expression that stops the query, naming the row's session."""
    return f"error(chr(31) || {literal(f'dropped {table}.{column} {part} ')} || session_id || chr(31))"


def refusal(table: str, column: str, part: str, session_id: str, way_past: str) -> DroppedDataError:
    error = dropped_error(f"{table}.{column}", session_id, part)
    return DroppedDataError(f"{error} To leave such rows out, add {way_past}.", error.field, session_id)


@contextmanager
def our_errors(files: CheckedFiles | None = None) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise (files and files.failure(error)) or _translated(error) from None
    except RuntimeError as error:
        # What DuckDB makes of Ctrl-C.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
    except OSError as error:
        # An error met while streaming comes through Arrow, as text.
        if _REFUSAL.search(str(error)) or _STORE_FILE.search(str(error)):
            raise (files and files.failure(error)) or _translated(error) from None
        raise


def _translated(error: Exception) -> TrailsiftError:
    message = str(error).rstrip("\n ")
    if found := _REFUSAL.search(message):
        table, column, part, session_id = found.groups()
        # Where the list of a session's files is missing, so is their text.
        return refusal(table, column, part, session_id, f"WHERE NOT {'text' if column == 'file' else column}_dropped")
    if isinstance(error, duckdb.IOException | OSError) and _STORE_FILE.search(message):
        return StoreError(f"{message}\nThe store changed while it was open. Open it again, or run `trailsift verify`.")
    if isinstance(error, duckdb.InterruptException):
        return TrailsiftError("The query was stopped.")
    if isinstance(error, duckdb.OutOfMemoryException | duckdb.InternalException | duckdb.FatalException):
        return TrailsiftError(message)
    return UsageError(message)
