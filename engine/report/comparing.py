"""What Compare takes a request or an event to be: its route or its masked content, as the insights have them."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from trailsift.snapshot.graphql import operation_of
from trailsift.snapshot.sqltext import literal
from trailsift.surveys.records.routes import route_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def request_key(method: str | None, path: str | None, query: str | None, body: str | None) -> str:
    return " ".join(filter(None, (method, path and route_of(path), operation_of(query, body))))


@cache
def _connection() -> "DuckDBPyConnection":
    from trailsift.engine.sql import duck
    from trailsift.engine.sql.masking import mask_sql

    connection = duck.connect(threads=1)
    connection.execute(f"PREPARE masks AS SELECT text, {mask_sql('text')} FROM (SELECT unnest(?::VARCHAR[]) AS text)")
    return connection


def masked(texts: Iterable[str]) -> dict[str, str]:
    listed = ", ".join(map(literal, set(texts)))
    return dict(_connection().execute(f"EXECUTE masks([{listed}])").fetchall()) if listed else {}
