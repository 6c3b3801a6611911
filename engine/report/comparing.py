"""What lets Compare tell noise from a difference: the route of a request, and the mask of each field."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from trailsift.engine.report.run_shapes import Masks
from trailsift.snapshot import jsonio
from trailsift.snapshot.graphql import operation_of
from trailsift.snapshot.sqltext import literal
from trailsift.surveys.records.routes import route_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Masking is slow, and reads only so far into a text. What is longer stays unmasked, so any change in it is marked.
_LONGEST_DOCUMENT = 20_000
_LONGEST_FIELD = 2000


def request_key(method: str | None, path: str | None, query: str | None, body: str | None) -> str:
    return " ".join(filter(None, (method, path and route_of(path), operation_of(query, body))))


@cache
def _connection() -> "DuckDBPyConnection":
    from trailsift.engine.sql import duck
    from trailsift.engine.sql.masking import mask_sql

    connection = duck.connect(threads=1)
    connection.execute(f"PREPARE masks AS SELECT text, {mask_sql('text')} FROM (SELECT unnest(?::VARCHAR[]) AS text)")
    return connection


def _fields(name: str, value: object) -> Iterator[str]:
    """Each text and number as `model/fields.js` writes it. The name is what tells a status code from a count."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(name, item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield f"{name}: {int(value) if isinstance(value, float) and value.is_integer() else value}"


def masks_of(documents: Iterable[str | None], queries: Iterable[str | None]) -> Masks:
    """A document is a payload or a body, which need not be JSON."""
    fields: set[str] = set()
    for document in set(documents):
        if document and len(document) <= _LONGEST_DOCUMENT:
            parsed = jsonio.parse_or_none(document)
            fields.update(_fields("", document if parsed is None else parsed))
    for query in set(queries):
        fields.update(f"{name}: {value}" for name, value in parse_qsl(query or ""))
    masks: Masks = {}
    if listed := ", ".join(literal(each) for each in fields if len(each) <= _LONGEST_FIELD and "\0" not in each):
        for text, masked in sorted(_connection().execute(f"EXECUTE masks([{listed}])").fetchall()):
            masks.setdefault(masked, []).append(text)
    return masks
