"""Stored sessions that may belong to a selection, or may have ended otherwise, since their summary was unreadable."""

from dataclasses import replace

from trailsift.engine.sql.database import Database
from trailsift.engine.sql.views import stored_rows
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.schema import SESSIONS
from trailsift.snapshot.store.commits import HOUR_MS
from trailsift.snapshot.unsure import IS_UNSURE_SQL, could_pass, why_unsure

# A run that lost its build's name could still be of that build only if it ran this close to it.
_REACH_MS = 6 * HOUR_MS


def unsure_sessions(database: Database, filter: SessionFilter, *, only_left_out: bool = False) -> list[Unreadable]:
    """Those that pass the filter or might, among all that the stores hold."""
    shards = [shard for shard in database.contents.unfiltered.shards(filter) if shard.entry.has_unsure]
    if not shards:
        return []
    everything = database.showing(replace(database.contents, shards=shards, conditions=()))
    rows = database.plain_rows(
        f"FROM ({stored_rows(SESSIONS, everything.contents)}) WHERE {IS_UNSURE_SQL} ORDER BY session_id"
    )
    spans = [each for each in database.ordered_builds if each.build in filter.build and each.first_ms and each.last_ms]

    def is_near(time_ms: int | None) -> bool:
        near = (each.first_ms - _REACH_MS <= time_ms <= each.last_ms + _REACH_MS for each in spans)  # type: ignore[operator]
        return time_ms is None or not spans or any(near)

    return [
        Unreadable(f"session {row['session_id']}", f"its outcome or build may be wrong ({why_unsure(row['gaps'])})")
        for row in rows
        if (not only_left_out if filter.matches(row) else could_pass(filter, row) and is_near(row["started_at_ms"]))
    ]
