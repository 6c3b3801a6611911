"""A long history is cut to its most recent builds, each of them whole."""

from collections import Counter
from typing import NamedTuple

from trailsift.engine.sql import Database
from trailsift.engine.sql.opening import filtered
from trailsift.snapshot.filters import SessionFilter

MOST_RUNS = 50_000
_BUILDS = "SELECT build, count(*) AS sessions, max(started_at_ms) AS last_ms FROM sessions GROUP BY build"


class Recent(NamedTuple):
    database: Database
    # Those that it covers, newest first. Empty if it covers everything.
    builds: list[str] = []  # noqa: RUF012 (never changed)
    older_builds: int = 0
    older_runs: int = 0


def _spans(database: Database) -> list[tuple[str | None, int, int | None]]:
    """The commits tell without reading a session, unless a filter or a newer copy takes some away."""
    contents = database.contents
    if (spans := database.builds()) is None or contents.conditions or not all(e.is_whole for e in contents.shards):
        return [(row["build"], row["sessions"], row["last_ms"]) for row in database.rows(_BUILDS)]
    return [(span.build, span.sessions, span.last_ms) for span in spans]


def most_recent(database: Database) -> Recent:
    """As many builds as have `MOST_RUNS` between them, and always the last."""
    if database.session_count <= MOST_RUNS:
        return Recent(database)
    runs: Counter[str | None] = Counter()
    for build, sessions, _ in sorted(_spans(database), key=lambda span: (span[2] or 0, span[0] or ""), reverse=True):
        runs[build] += sessions
    builds: list[str] = []
    covered = 0
    for build, sessions in runs.items():
        if covered and covered + sessions > MOST_RUNS:
            break
        if build is not None:
            builds.append(build)
            covered += sessions
    if not builds or covered == runs.total():
        return Recent(database)
    older_builds = sum(bool(sessions) for build, sessions in runs.items() if build not in builds)
    return Recent(filtered(database, SessionFilter(build=builds)), builds, older_builds, runs.total() - covered)
