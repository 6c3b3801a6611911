"""DuckDB connections that never reach for the network, and Arrow data handed to them cheaply."""

from typing import Any

import duckdb

from trailsift.snapshot.arrow_types import ArrowTable


def connect(*, threads: int | None = None) -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        # Otherwise a misspelt table name could resolve to a Python variable.
        "python_enable_replacements": False,
    }
    return duckdb.connect(config=settings if threads is None else {**settings, "threads": threads})


class ArrowStream:
    """An Arrow table for `register`. Given the table itself, DuckDB would import `pyarrow.dataset`, which is slow."""

    def __init__(self, table: ArrowTable) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)  # type: ignore[no-untyped-call]
