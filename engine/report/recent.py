"""A long history is cut to its most recent builds, each of them whole."""

from itertools import accumulate
from typing import NamedTuple

from trailsift.engine.history.builds import key_of
from trailsift.engine.sql import Database

MOST_RUNS = 50_000


class Recent(NamedTuple):
    database: Database
    older_builds: int = 0
    older_runs: int = 0


def most_recent(database: Database) -> Recent:
    """As many builds as have `MOST_RUNS` between them, and always the last."""
    if database.session_count <= MOST_RUNS:
        return Recent(database)
    builds = database.ordered_builds[::-1]
    count = max(1, sum(total <= MOST_RUNS for total in accumulate(build.sessions for build in builds)))
    older = builds[count:]
    return Recent(database.of_builds([*map(key_of, builds[:count])]), len(older), sum(each.sessions for each in older))
