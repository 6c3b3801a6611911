"""What surveys see of a stored session's summary and records, which a snapshot spells out."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import cast

import msgspec

from trailsift.snapshot.formats.stored import StoredSession
from trailsift.snapshot.jsonio import JsonObject
from trailsift.snapshot.rows import Row, SessionRow
from trailsift.snapshot.step_numbers import with_step_numbers
from trailsift.surveys.query.queries import COLLECTIONS
from trailsift.surveys.records.source import RecordSource
from trailsift.surveys.records.summary import summary_of


def summary_document(session: StoredSession) -> JsonObject:
    return dict(msgspec.to_builtins(summary_of(cast(SessionRow, session.summary), session.id)))


def describe(session: StoredSession, collection: str, rows: Sequence[Row]) -> list[JsonObject]:
    # Describing a record runs no query, so this is all that it asks of its source.
    source = cast(RecordSource, SimpleNamespace(id=session.id, final=True))
    rows = with_step_numbers(rows) if collection == "objectives" else rows
    columns = {name: [row[name] for row in rows] for name in rows[0]} if rows else {}
    made = (COLLECTIONS[collection].record(source, columns, at) for at in range(len(rows)))
    return [{"kind": each.kind, "summary": each.summary, "detail": each.detail} for each in made]
