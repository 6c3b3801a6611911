"""Reads what the history model says of some builds: their outages, and each pair's history on each branch."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from trailsift.engine.history.builds import BuildKey, key_of
from trailsift.engine.history.flakiness import JudgedRun, RunSeries, flaky_among
from trailsift.engine.insights.answer import Citation, Part
from trailsift.engine.sql import Database
from trailsift.engine.sql.definitions import possible_outages_sql
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.store.commits import BuildSpan
from trailsift.snapshot.text import cut, plural

_Value = TypeVar("_Value")
UNKNOWN = "unknown"
_BATCH_VERDICTS = 100_000
_OUTAGES_NAMED = 3
_TRIALS = """
SELECT test, target, device, branch, build, session_id, result <> 'passed', "commit", verdict, unseen_failures
FROM _attempts WHERE result IN ('passed', 'failed', 'unfinished')
ORDER BY test, target, device, branch, started_at_ms, attempt, session_id
"""


class Pair(NamedTuple):
    test: str
    target: str | None
    device: str | None


class BranchHistory(NamedTuple):
    pair: Pair
    branch: str | None
    history: RunSeries
    is_flaky: bool


class Outage(Part):
    """A build in which `failed_pairs` of `pairs` failed with one `cause`, which is masked."""

    build: str | None
    branch: str | None
    cause: str
    failed_pairs: int
    pairs: int
    example: Citation

    @property
    def key(self) -> BuildKey:
        return self.build, self.branch

    def __str__(self) -> str:
        return f'{self.build} ({self.failed_pairs:,} of {self.pairs:,} failed with "{cut(self.cause, 80)}")'


def read_outages(database: Database) -> list[Outage]:
    """Oldest first."""
    if not (suspects := database.plain_rows(possible_outages_sql(database.contents))):
        return []
    sql = "SELECT build, branch, masked_cause, failed_pairs, pairs, session_id FROM outages ORDER BY started_at_ms, 1"
    rows = (list(row.values()) for row in database.of_builds([(e["build"], e["branch"]) for e in suspects]).rows(sql))
    return [Outage(build, branch, cause, failed, of, Citation(one)) for build, branch, cause, failed, of, one in rows]


class Outages:
    """Those of some builds, read once, by the first thread that asks."""

    def __init__(self, database: Database, builds: Sequence[BuildSpan]) -> None:
        self._database = of_builds(database, builds)
        self._lock = threading.Lock()
        self._found: list[Outage] | None = None if builds else []

    def read(self) -> list[Outage]:
        with self._lock:
            if self._found is None:
                self._found = read_outages(self._database)
            return self._found


def set_aside(outages: Sequence[Outage]) -> list[str]:
    """The note that names them, if there are any."""
    named = ", ".join(map(str, outages[-_OUTAGES_NAMED:]))
    more = f" and {len(outages) - _OUTAGES_NAMED:,} earlier" if len(outages) > _OUTAGES_NAMED else ""
    return [f"Set aside {plural(len(outages), 'build')} with an outage: {named}{more}."] if outages else []


def without(builds: Sequence[BuildSpan], outages: Sequence[Outage]) -> list[BuildSpan]:
    keys = {outage.key for outage in outages}
    return [build for build in builds if key_of(build) not in keys]


def of_builds(database: Database, builds: Sequence[BuildSpan]) -> Database:
    return database.of_builds([*map(key_of, builds)])


def any_outcome(filter: SessionFilter | None, notes: list[str]) -> SessionFilter | None:
    """Without its passes, every test that ever failed would look broken."""
    if not (filter and filter.outcome):
        return filter
    notes.append("--outcome was not applied: this answer rests on the runs that passed as well as those that failed.")
    return replace(filter, outcome=())


def read_histories(
    database: Database,
    builds: Sequence[BuildSpan],
    tests: Collection[str],
    take: Callable[[list[BranchHistory]], _Value],
) -> list[_Value]:
    """What `take` makes of each test's histories in these builds. The tests are read a batch at a time."""
    if not builds:
        return []
    positions = {key_of(build): at for at, build in enumerate(builds)}

    def trials(rows: Iterator[tuple[Any, ...]]) -> Iterator[JudgedRun]:
        for _, _, _, branch, build, session_id, failed, commit, verdict, unseen in rows:
            at = positions[build, branch]
            if unseen:
                yield from [JudgedRun(None, at, True, commit, verdict)] * unseen
            yield JudgedRun(session_id, at, failed, commit, verdict)

    def of_test(rows: Iterator[tuple[Any, ...]]) -> Iterator[BranchHistory]:
        for pair, of_pair in groupby(rows, lambda row: row[:3]):
            histories = {
                branch: RunSeries(sorted(trials(of_branch), key=lambda trial: trial.build))
                for branch, of_branch in groupby(of_pair, lambda row: row[3])
            }
            for (branch, history), is_flaky in zip(histories.items(), flaky_among([*histories.values()]), strict=True):
                yield BranchHistory(Pair(*pair), branch, history, is_flaky)

    chosen, names, size = of_builds(database, builds), sorted(tests), _BATCH_VERDICTS // len(builds) + 1
    taken = []
    for start in range(0, len(names), size):
        rows = chosen.of_tests(names[start : start + size]).tuples(_TRIALS)
        taken += [take(list(of_test(its))) for _, its in groupby(rows, lambda row: row[0])]
    return taken
