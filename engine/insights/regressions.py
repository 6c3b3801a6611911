"""What `diff` takes from history: which pairs were flaky, which failures are excused, and what cannot be judged."""

from dataclasses import replace

from trailsift.engine.history.builds import key_of, recent
from trailsift.engine.insights.excuses import Excuse, Excuses, default_base, failed_attempts, history_before
from trailsift.engine.insights.histories import Outages, Pair, of_builds, read_histories, without
from trailsift.engine.insights.sides import Selection
from trailsift.engine.settings.model import Settings
from trailsift.engine.sql import Database
from trailsift.engine.sql.threads import side_by_side
from trailsift.engine.sql.unsure import unsure_sessions
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.store.commits import BuildSpan


class BeforeHead:
    """What came before the head, for some tests. Flakiness and excuses rest on one reading of it.

    Args:
        is_named: Whether the user named the base. If not, the history behind an excuse is the gate's own.
    """

    def __init__(
        self, database: Database, base: Selection, head: Selection, tests: set[str], settings: Settings, is_named: bool
    ) -> None:
        self._head, self._tests, self._issues = head, tests, settings.decided.known
        if is_named:
            (self._excusing, self._excusing_builds), self._name = _up_to(database, base, head), base.name
        else:
            against = default_base(settings, database.ordered_builds, head.builds[0])
            self._excusing, self._excusing_builds = history_before(database, head.builds[0], against)
            self._name = (against or "the base").removeprefix("branch=")
        # Another branch's failures do not make a test flaky, and nor do the head's own.
        every, branches = database.ordered_builds, {build.branch for build in base.builds}
        earlier = every[: [*map(key_of, every)].index(key_of(head.builds[0]))]
        self._builds = recent([build for build in earlier if build.branch in branches])
        both = [*self._builds, *self._excusing_builds]
        self._outages = Outages(database, both if tests else [])
        self._runs = of_builds(database, both).of_tests(tests).remembering()
        if self._excusing.contents == of_builds(database, self._excusing_builds).contents:
            self._excusing = of_builds(self._runs, self._excusing_builds)

    def flaky(self) -> set[Pair]:
        if not (self._tests and self._builds):
            return set()
        builds = without(self._builds, self._outages.read())
        found = read_histories(self._runs, builds, self._tests, lambda its: [e.pair for e in its if e.is_flaky])
        return {pair for pairs in found for pair in pairs}

    def excuses(self) -> dict[Pair, Excuse | None]:
        """For the pairs that end the head failed."""
        failed = {pair: each for pair, each in self._head.tallies.items() if each.verdict == "failed"}
        if not (tests := {pair.test for pair in failed}):
            return {}
        with side_by_side() as pool:
            reading = pool.submit(failed_attempts, self._head.database.of_tests(tests))
            excuses = Excuses(self._excusing, self._excusing_builds, self._name, tests, self._issues, self._outages)
            attempts = reading.result()
        return {pair: excuses.of_attempts(attempts[each.session_id])[1] for pair, each in failed.items()}


def _up_to(database: Database, base: Selection, head: Selection) -> tuple[Database, list[BuildSpan]]:
    """The base's branches as far as its last build. Where the sides divide a build, only the base's own runs."""
    own, every = {*map(key_of, head.builds)}, database.ordered_builds
    if own.intersection(map(key_of, base.builds)):
        return base.database, base.builds
    last, branches = [*map(key_of, every)].index(key_of(base.builds[-1])), {each.branch for each in base.builds}
    builds = recent([each for each in every[: last + 1] if each.branch in branches and key_of(each) not in own])
    return of_builds(database, builds), builds


def find_unsure(database: Database, filter: SessionFilter | None, *sides: Selection) -> list[str]:
    names = [str(build.build) for side in sides for build in side.builds]
    unsure = unsure_sessions(database, replace(filter or SessionFilter(), build=names, outcome=()))
    return [f"Cannot judge {each.path}: {each.message}." for each in unsure]
