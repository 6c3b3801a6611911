"""What else some tests did: their runs that passed, and their other failures."""

from collections.abc import Collection

from trailsift.engine.explain.diagnosis import Diagnosis, Occurrence, Recurrence
from trailsift.engine.history.builds import BuildKey, key_of, latest
from trailsift.engine.insights.failures import MOST_SESSIONS
from trailsift.engine.insights.histories import UNKNOWN, of_builds
from trailsift.engine.insights.runs import grouped
from trailsift.engine.sql import Database
from trailsift.snapshot.rows import Row

MOST_PASSING = 20
# With fewer than this on its own device, the test's runs on other devices help to tell what varies anyway.
_ENOUGH_PASSING = 10
_RUNS = """
SELECT session_id, test, target, device, build, branch, "commit", result, started_at_ms FROM _runs
WHERE result IN ('passed', 'failed') ORDER BY started_at_ms, session_id
"""


class RunsBefore:
    """Read once for all the runs that are to be explained."""

    def __init__(self, database: Database, tests: Collection[str], builds: Collection[BuildKey]) -> None:
        every = database.ordered_builds
        self._positions = {key_of(build): at for at, build in enumerate(every)}
        self.builds = latest(every, MOST_SESSIONS)
        if not {*builds} <= {*map(key_of, self.builds)}:
            around = latest(every[: max(self._positions[build] for build in builds) + 1], MOST_SESSIONS)
            self.builds = [each for each in every if key_of(each) in {*builds, *map(key_of, around)}]
        self.is_whole = len(self.builds) == len(every)
        self.database = database if self.is_whole else of_builds(database, self.builds)
        theirs = self.database.of_tests(tests)
        runs = sorted(theirs.rows(_RUNS) if tests else [], key=self._position)
        self._runs = grouped(runs, lambda run: (run["test"], run["target"]))
        failures = theirs.rows("SELECT session_id, failure_group FROM failures") if tests else []
        self._groups = {row["session_id"]: row["failure_group"] for row in failures}

    def _position(self, run: Row) -> int:
        return self._positions[run["build"], run["branch"]]

    def passing(self, run: Diagnosis) -> list[Row]:
        """The nearest that passed: on its own device before any other, and up to its build before any later."""
        own = self._positions[run.build, run.branch]

        def distance(other: Row) -> tuple[bool, bool, int]:
            return other["device"] != run.device, self._position(other) > own, abs(self._position(other) - own)

        passed = [each for each in reversed(self._runs.get((run.test, run.target), [])) if each["result"] == "passed"]
        nearest = sorted(passed, key=distance)[:MOST_PASSING]
        return nearest[: max(_ENOUGH_PASSING, sum(each["device"] == run.device for each in nearest))]

    def has_other_devices(self, run: Diagnosis) -> bool:
        return any(each["device"] != run.device for each in self._runs.get((run.test, run.target), []))

    def recurrence(self, run: Diagnosis, other_tests: int) -> Recurrence | None:
        runs, own = self._runs.get((run.test, run.target), []), self._positions[run.build, run.branch]
        alike = [at for at, each in enumerate(runs) if self._groups.get(each["session_id"]) == run.failure_group]
        if not alike:
            return None
        this = next(at for at in alike if runs[at]["session_id"] == run.session)
        passes = [at for at, each in enumerate(runs) if each["result"] == "passed" and each["device"] == run.device]
        before = [at for at in passes if at < alike[0]]
        return Recurrence(
            builds=len(self.builds),
            earlier=sum(self._position(runs[at]) < own for at in alike),
            later=sum(self._position(runs[at]) > own for at in alike),
            first=_occurrence(runs[alike[0]]),
            last_pass=_occurrence(runs[before[-1]]) if before else None,
            passes_since=sum(alike[0] < at < this for at in passes),
            devices=sorted({runs[at]["device"] or UNKNOWN for at in alike}),
            other_tests=other_tests,
        )


def _occurrence(run: Row) -> Occurrence:
    return Occurrence(run["session_id"], run["build"], run["branch"], run["commit"])
