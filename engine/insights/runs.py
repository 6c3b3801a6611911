"""Sessions as runs of a trail on a device, in the order of their builds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from trailsift.engine.sql import Database
from trailsift.snapshot.text import plural

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Pair = tuple[str, str]

_RUNS = """
SELECT session_id, coalesce(test_key, title) AS trail, coalesce(device, 'unknown') AS device, platform,
    coalesce(build, 'unknown') AS build, app_version, ci_agent_name, failed, outcome = 'PASSED' AS passed,
    started_at_ms, ended_at_ms, tags
FROM sessions
ORDER BY min(started_at_ms) OVER (PARTITION BY build), build, started_at_ms, session_id
"""


class Run(NamedTuple):
    session_id: str
    trail: str | None
    device: str
    platform: str | None
    build: str
    app_version: str | None
    ci_agent_name: str | None
    failed: bool
    passed: bool
    started_at_ms: int | None
    ended_at_ms: int | None
    tags: str

    @property
    def pair(self) -> Pair:
        return self.trail or "", self.device


def read_runs(database: Database) -> list[Run]:
    """Every session. Builds are in the order that they began, and a build's runs in the order that they started."""
    return [Run(**row) for row in database.rows(_RUNS)]


def with_verdicts(runs: Sequence[Run], notes: list[str]) -> list[Run]:
    """The runs of a named trail that passed or failed. The others are counted in `notes`."""
    decided = [run for run in runs if run.failed or run.passed]
    named = [run for run in decided if run.trail is not None]
    if undecided := len(runs) - len(decided):
        notes.append(f"Left out {plural(undecided, 'run')} that neither passed nor failed.")
    if unnamed := len(decided) - len(named):
        notes.append(f"Left out {plural(unnamed, 'run')} with no trail id, test key or title.")
    return named


def without_repeated_failures(runs: Iterable[Run]) -> list[Run]:
    """Drops each retry that failed again, since it repeats its first attempt rather than adding evidence."""
    kept = []
    latest: dict[tuple[Pair, str], bool] = {}
    for run in runs:
        if not (run.failed and latest.get((run.pair, run.build))):
            kept.append(run)
        latest[run.pair, run.build] = run.failed
    return kept


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_pair(runs: Iterable[Run]) -> dict[Pair, list[Run]]:
    return grouped(runs, lambda run: run.pair)
