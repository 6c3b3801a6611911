"""The history of a selection, worked out once into tables that several queries then read."""

import threading
import weakref
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import duckdb

from trailsift.engine.history import tables as history
from trailsift.engine.sql.contents import Contents
from trailsift.engine.sql.definitions import typed_sql, with_cause_sql, worked_out_sql
from trailsift.engine.sql.threads import interruptibly
from trailsift.snapshot.inputs.storage import random_name
from trailsift.snapshot.schema import Table

# A row of these depends on no other test or build, so a part of the table is the table of that part.
REMEMBERED = (history.RUNS, history.ATTEMPTS, history.FAILURES)


class Memory:
    """For any thread. A table is made when it is first read, and lasts as long as this does."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, contents: Contents) -> None:
        self._contents = contents
        self._schema = f"_memory_{random_name()}"
        self._locks = {table.name: threading.Lock() for table in REMEMBERED}
        self._made: set[str] = set()
        self._connection = connection.cursor()
        self._connection.execute(f"CREATE SCHEMA {self._schema}")
        weakref.finalize(self, _forget, self._connection, self._schema).atexit = False

    def name_of(self, table: Table) -> str:
        name = f"{self._schema}.{table.name}"
        with self._locks[table.name]:
            if name not in self._made:
                runs = None if table is history.RUNS else f"FROM {self.name_of(history.RUNS)}"
                sql = f"CREATE TABLE {name} AS {worked_out_sql(table, self._contents, runs)}"
                with self._connection.cursor() as connection:
                    interruptibly(connection, lambda: connection.execute(sql))
                self._made.add(name)
        return name


def _forget(connection: duckdb.DuckDBPyConnection, schema: str) -> None:
    # The database may have been closed first.
    with suppress(duckdb.ConnectionException):
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


class Recalled(NamedTuple):
    """The rows of a memory that pass some conditions on `test`, `build` and `branch`."""

    memory: Memory
    conditions: tuple[str, ...] = ()

    def where(self, condition: str) -> "Recalled":
        return Recalled(self.memory, (*self.conditions, condition))

    def view_sql(self, table: Table, read: Collection[str]) -> str:
        rows = f"FROM {self.memory.name_of(table)} WHERE {' AND '.join(self.conditions) or 'true'}"
        return typed_sql(table, with_cause_sql(rows, read) if table is history.FAILURES else rows)
