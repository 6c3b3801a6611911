"""Sessions with the facts that `why` and `diff` compare, for the few that an answer looks into."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from trailsift.engine.history.builds import key_of
from trailsift.engine.sql import Database
from trailsift.snapshot.text import plural

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_RUNS = """
SELECT session_id, test, target, coalesce(device, 'unknown') AS device, platform, build, branch, app_version,
    ci_agent_name, failed, outcome = 'PASSED' AS passed, started_at_ms, ended_at_ms
FROM sessions ORDER BY started_at_ms, failed DESC, session_id
"""


class Run(NamedTuple):
    session_id: str
    test: str | None
    target: str | None
    device: str
    platform: str | None
    build: str | None
    branch: str | None
    app_version: str | None
    ci_agent_name: str | None
    failed: bool
    passed: bool
    started_at_ms: int | None
    ended_at_ms: int | None

    @property
    def pair(self) -> tuple[str, str | None, str]:
        return self.test or "", self.target, self.device


def read_runs(database: Database) -> list[Run]:
    """Every session. Builds are in the order that they began, and a build's runs in the order that they started."""
    positions = {key_of(build): at for at, build in enumerate(database.ordered_builds)}
    return sorted((Run(**row) for row in database.rows(_RUNS)), key=lambda run: positions[run.build, run.branch])


def left_out(undecided: int, unnamed: int) -> list[str]:
    """The notes on runs that had no say."""
    counts = {"that neither passed nor failed": undecided, "with no trail id, file, test key or title": unnamed}
    return [f"Left out {plural(count, 'run')} {which}." for which, count in counts.items() if count]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
