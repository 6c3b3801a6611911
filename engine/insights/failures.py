"""Failed runs, in the groups that the history model puts them in."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import field

from trailsift.engine.history.builds import latest
from trailsift.engine.history.failures import cause_of_failure
from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, opened
from trailsift.engine.insights.histories import of_builds
from trailsift.engine.settings.model import FailureRow
from trailsift.engine.settings.team import Team, links, owners_of
from trailsift.engine.sql import Database
from trailsift.engine.sql.causes import cause_sql
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.text import plural

MOST_SESSIONS = 2_000_000
_TOTALS = "SELECT count(*) AS runs, count(*) FILTER (result = 'unfinished') AS unfinished FROM _runs"
_GROUPS = f"""
WITH failed AS MATERIALIZED (
    SELECT failure_group, masked_step, masked_cause, session_id, test, coalesce(device, 'unknown') AS device,
        coalesce(build, 'unknown') AS build, started_at_ms, file, line, crash, message
    FROM failures
),
groups AS (
    SELECT failure_group, histogram(test) AS tests, histogram(device) AS devices,
        list(session_id ORDER BY coalesce(started_at_ms, 0), session_id) AS ids
    FROM failed GROUP BY failure_group
)
SELECT groups.failure_group, tests, devices, ids, masked_step, masked_cause, build, started_at_ms, file, line,
    coalesce(crash, message) AS said, {cause_of_failure(cause_sql)} AS cause, first_build, first_ms
FROM groups JOIN failed ON session_id = ids[-1]
JOIN (SELECT session_id AS first_id, build AS first_build, started_at_ms AS first_ms FROM failed) ON first_id = ids[1]
"""


class GroupSighting(Part):
    session: str
    build: str
    time_ms: int | None


class FailureGroup(Part):
    """Runs that failed alike.

    Attributes:
        step: The failing step's masked prompt, or None if the runs failed outside any step.
        message: The masked cause.
        trails: The tests, most affected first, as are `devices`.
        example: The latest run's crash, failing tool call, step or result, with its whole message.
        sessions: Oldest first.
        id: It depends on `step` and `message` alone, and is `failure_group` in SQL.
        cause: The latest run's, unmasked.
    """

    step: str | None
    message: str
    count: int
    trails: list[str]
    devices: list[str]
    first: GroupSighting
    last: GroupSighting
    example: Citation
    sessions: list[str]
    id: str = ""
    cause: str = ""
    owners: list[str] = field(default_factory=list)
    known_issues: list[str] = field(default_factory=list)


class FailureGroups(Answer, kw_only=True):
    """The `groups`, largest first, of the `failed` runs among `runs`. Those that never ended are `unfinished`."""

    runs: int
    failed: int
    groups: list[FailureGroup]
    unfinished: int = 0


def group_failures(
    sessions: Sessions, filter: SessionFilter | None = None, *, owners: Iterable[str] = (), settings: Input = "."
) -> FailureGroups:
    """Groups failed runs by failing step and cause, with what varies masked.

    `owners` and `settings` are as for `gate_build`.
    """
    with opened(sessions, filter) as database:
        database = (team := Team(settings)).owned(database, owners)
        notes, read = list(database.notes), database
        if database.session_count > MOST_SESSIONS and not (filter and (filter.build or filter.after is not None)):
            every = database.ordered_builds
            read = of_builds(database, kept := latest(every, MOST_SESSIONS))
            notes.append(f"Read the latest {len(kept):,} of {len(every):,} builds. Use --after to go further back.")
        with side_by_side() as pool:
            grouping = pool.submit(read_groups, read.fork())
            [totals] = read.rows(_TOTALS)
            owned, known = team.owners.of_tests(read), team.known_failures(read)
            groups = grouping.result()
        assign(groups, owned, known)
    if totals["unfinished"]:
        notes.append(f"{plural(totals['unfinished'], 'run')} never ended, and so gave no cause.")
    failed = sum(group.count for group in groups)
    return FailureGroups(**totals, failed=failed, groups=groups, notes=notes, unreadable=database.unreadable)


def assign(
    groups: Sequence[FailureGroup], owned: Mapping[str, list[str]], known: Sequence[tuple[str, FailureRow]]
) -> None:
    """Gives each group the owners of its tests, and its known issues."""
    for group in groups:
        group.owners = owners_of(owned, group.trails)
        group.known_issues = links(known, failure_group=group.id)


def read_groups(database: Database) -> list[FailureGroup]:
    groups = [
        FailureGroup(
            step=row["masked_step"],
            message=row["masked_cause"],
            count=len(row["ids"]),
            trails=_by_frequency(row["tests"] or {}),
            devices=_by_frequency(row["devices"]),
            first=GroupSighting(row["ids"][0], row["first_build"], row["first_ms"]),
            last=GroupSighting(row["ids"][-1], row["build"], row["started_at_ms"]),
            example=Citation(row["ids"][-1], row["file"], row["line"], row["said"]),
            sessions=row["ids"],
            id=row["failure_group"],
            cause=row["cause"],
        )
        for row in database.rows(_GROUPS)
    ]
    return sorted(groups, key=lambda group: (-group.count, -(group.last.time_ms or 0), group.last.session))


def _by_frequency(counts: dict[str, int]) -> list[str]:
    return sorted(counts, key=lambda name: (-counts[name], name))
