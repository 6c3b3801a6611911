"""What stored runs really called, which includes calls that no trail file shows."""

from collections.abc import Collection, Mapping, Sequence

from trailsift.engine.sql import open_database
from trailsift.engine.sql.opening import require_store
from trailsift.engine.usages.document import Observed, ObservedTrail, SearchedStore, Sighting
from trailsift.engine.usages.trail import Trail
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.rows import Row

# A row for each tool, and one for each of its trails.
_CALLS = """
SELECT name, grouping(trail) = 1 AS is_total, trail,
    count(*) AS calls, count(*) FILTER (NOT successful) AS failed_calls, count(DISTINCT session_id) AS runs,
    list_sort(list_distinct(list(device))) AS devices,
    list_sort(list_distinct(list(session_id))) AS sessions,
    list_distinct(list({'id': trail_id, 'title': title})) AS identities,
    max_by({'session': session_id, 'file': file, 'time_ms': time_ms}, (coalesce(time_ms, 0), session_id, log_index))
        AS last_seen
FROM tools JOIN (SELECT session_id, device, trail_id, title, coalesce(test_key, title) AS trail FROM sessions)
    USING (session_id)
WHERE name IN (SELECT unnest(?::VARCHAR[]))
GROUP BY GROUPING SETS ((name), (name, trail))
ORDER BY runs DESC, trail
"""
_INCOMPLETE = """
SELECT session_id FROM _captures WHERE list_contains(gaps ->> '$[*].capture', 'logs') ORDER BY session_id
"""


def observe(
    store: str, filter: SessionFilter | None, calling_trails: Mapping[str, Collection[Trail]]
) -> tuple[SearchedStore, dict[str, Observed]]:
    """What the store's runs did with each tool. `calling_trails` has, by tool, the trail files that call it."""
    location = require_store(store)
    with open_database(location, filter) as database:
        # A name from the command line can hold bytes that no stored name has.
        names = [name.encode(errors="replace").decode() for name in calling_trails]
        rows = database.rows(_CALLS, [names])
        incomplete = [row["session_id"] for row in database.rows(_INCOMPLETE)]
        searched = SearchedStore(location=location, sessions=database.session_count, incomplete_sessions=incomplete)
    by_tool: dict[str, list[Row]] = {name: [] for name in calling_trails}
    for row in rows:
        by_tool[row["name"]].append(row)
    return searched, {name: _observed(by_tool[name], trails) for name, trails in calling_trails.items()}


def _observed(rows: Sequence[Row], calling: Collection[Trail]) -> Observed:
    if not rows:
        return Observed(runs=0, calls=0, failed_calls=0, failure_rate=None, devices=[], last_seen=None, trails=[])
    ids, titles = {trail.id for trail in calling}, {trail.title for trail in calling}
    trails = [
        ObservedTrail(
            **_counts(row),
            trail=row["trail"],
            sessions=row["sessions"],
            in_trail_file=_is_among(row["identities"], ids, titles),
        )
        for row in rows
        if not row["is_total"]
    ]
    return Observed(**_counts(next(row for row in rows if row["is_total"])), trails=trails)


def _counts(row: Row) -> Row:
    return {
        **{name: row[name] for name in ("runs", "calls", "failed_calls", "devices")},
        "failure_rate": row["failed_calls"] / row["calls"],
        "last_seen": Sighting(**row["last_seen"]),
    }


def _is_among(
    identities: list[dict[str, str | None]], ids: Collection[str | None], titles: Collection[str | None]
) -> bool | None:
    """Whether the runs are of one of some trails. A run records its trail's id and title, if it had them."""
    verdicts = [run["id"] in ids if run["id"] else run["title"] in titles for run in identities if any(run.values())]
    return any(verdicts) if verdicts else None
