"""What excuses a failure: the base has shown it to be flaky or broken, or the team knows of it."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from trailsift.engine.history.builds import BuildKey, key_of, main_branch, recent
from trailsift.engine.history.flakiness import JudgedRun, RunSeries
from trailsift.engine.history.tables import Verdict
from trailsift.engine.insights.answer import Part
from trailsift.engine.insights.histories import Outage, Outages, of_builds
from trailsift.engine.insights.runs import grouped
from trailsift.engine.settings.model import FailureRow, KnownIssue, Settings
from trailsift.engine.sql import Database
from trailsift.engine.sql.opening import filtered
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot.filters import SessionFilter, parse_tags
from trailsift.snapshot.store.commits import BuildSpan
from trailsift.snapshot.text import plural

_ATTEMPTS = """
SELECT deciding_id, session_id, failure.test, failure.target, failure.device, failure_group, cause, message,
    step_number, prompt, file, line
FROM failures failure JOIN (SELECT session_id, deciding_id, attempt FROM _attempts) USING (session_id)
ORDER BY session_id = deciding_id DESC, attempt, session_id
"""
_BASE = """
SELECT attempt.test, attempt.target, attempt.device, attempt.build, attempt.branch, any_value(verdict) AS verdict,
    any_value("commit") AS "commit", list_distinct(list(failure_group)) AS groups,
    bool_or(result = 'passed') AS has_passed,
    any_value(masked_cause) FILTER (session_id = deciding_id) AS deciding_cause
FROM _attempts attempt LEFT JOIN (SELECT session_id, failure_group, masked_cause FROM failures) USING (session_id)
WHERE verdict IN ('passed', 'passed_on_retry', 'failed') GROUP BY ALL
"""


class FailedAttempt(FailureRow):
    session_id: str
    # The run that decides its pair and build.
    deciding_id: str
    target: str | None
    step_number: int | None
    prompt: str | None
    file: str | None
    line: int | None


class Excuse(Part):
    """Why a failure is not the head's doing.

    Attributes:
        kind: `flaky` on the base, already `broken` there, or a `known` issue.
        text: The reason in a line.
        failed_builds: For a flaky failure, the base's builds in which the test failed this way, among `builds`.
        since: For a broken test, the base's build since which it has failed this way.
    """

    kind: Literal["flaky", "broken", "known"]
    text: str
    failed_builds: int | None = None
    builds: int | None = None
    since: str | None = None
    link: str | None = None


class _Seen(NamedTuple):
    """A pair in one build of the base."""

    test: str
    target: str | None
    device: str | None
    build: str | None
    branch: str | None
    verdict: Verdict
    commit: str | None
    # Of all its failed runs.
    groups: list[str]
    has_passed: bool
    deciding_cause: str | None

    @property
    def build_key(self) -> BuildKey:
        return self.build, self.branch


class Excuses:
    """`base` shows the runs of `builds`, which are in order. Only the history of `tests` is read."""

    def __init__(
        self,
        base: Database,
        builds: Sequence[BuildSpan],
        name: str,
        tests: Collection[str],
        issues: Sequence[KnownIssue],
        known_outages: Outages | None = None,
    ) -> None:
        self._name = name
        self._issues = issues
        order = {key_of(build): at for at, build in enumerate(builds)}
        seen: list[_Seen] = []
        found: list[Outage] = []
        if tests and builds:
            with side_by_side() as pool:
                reading = pool.submit((known_outages or Outages(base, builds)).read)
                seen = [_Seen(*row) for row in base.of_tests(tests).remembering().tuples(_BASE)]
                found = reading.result()
        # A verdict that is an outage's doing says nothing of the test.
        failing = {each.build_key for each in seen if each.groups}
        self._outages = outages = {each.key: each.cause for each in found if each.key in failing}
        told = (
            each for each in seen if each.deciding_cause is None or each.deciding_cause != outages.get(each.build_key)
        )
        self._by_test: Mapping[tuple[str | None, str | None], list[_Seen]] = grouped(
            sorted(told, key=lambda each: order.get(each.build_key, -1)), lambda each: (each.test, each.target)
        )

    def of_attempts(self, failures: Sequence[FailedAttempt]) -> tuple[FailedAttempt, Excuse | None]:
        """The attempt that decides, and its excuse. Each needs one, or a flake in a retry would hide a new failure."""
        excused = [(failure, self._of(failure)) for failure in failures]
        return next((each for each in excused if each[1] is None), excused[0])

    def _of(self, failure: FailedAttempt) -> Excuse | None:
        history = self._by_test.get((failure["test"], failure["target"]), [])
        return self._broken(failure, history) or self._flaky(failure, history) or self._known(failure, history)

    def remarks(self, failure: FailedAttempt) -> list[str]:
        """What comes close to excusing it."""
        history = self._by_test.get((failure["test"], failure["target"]), [])
        alike = [each for each in history if failure["failure_group"] in each.groups]
        expired = (issue for issue in self._issues if issue.has_expired and issue.covers(failure))
        remarks = [f"Its known issue expired on {issue.expires}: {issue.link}" for issue in expired]
        if alike:
            times = plural(len({each.build for each in alike}), "build")
            is_elsewhere = all(each.device != failure["device"] for each in alike)
            but = "only on other devices, and was not flaky there" if is_elsewhere else "was not flaky"
            remarks.append(f"It failed this way on {self._name} in {times}, last in {alike[-1].build}, but {but}.")
        elif others := self._evidence(history):
            times = plural(len({each.build for each in others}), "build")
            remarks.append(f"It failed on {self._name} in {times}, but never this way.")
        elif not history:
            remarks.append(f"This test has not run recently on {self._name}.")
        return remarks

    def _evidence(self, history: Sequence[_Seen]) -> list[_Seen]:
        return [each for each in history if each.groups and each.build_key not in self._outages]

    def _broken(self, failure: FailedAttempt, history: Sequence[_Seen]) -> Excuse | None:
        own = [each for each in history if each.device == failure["device"]]
        group = failure["failure_group"]
        streak = list(takewhile(lambda each: each.verdict == "failed" and group in each.groups, reversed(own)))
        if not streak:
            return None
        return Excuse("broken", f"already broken on {self._name}, since {streak[-1].build}", since=streak[-1].build)

    def _flaky(self, failure: FailedAttempt, history: Sequence[_Seen]) -> Excuse | None:
        group = failure["failure_group"]
        calm = [each for each in history if each.build_key not in self._outages]
        # Builds that failed only in other ways say nothing of this failure.
        told = [each for each in calm if group in each.groups or each.has_passed]
        pairs = grouped(told, lambda each: (each.device, each.branch)).values()
        if not any(
            RunSeries(_trials(pair, group)).is_flaky(e.commit for e in pair if e.commit and e.has_passed)
            for pair in pairs
        ):
            return None
        failed = len({each.build_key for each in calm if group in each.groups})
        builds = len({each.build_key for each in calm})
        text = f"flaky on {self._name}: failed this way in {failed:,} of {plural(builds, 'build')}"
        return Excuse("flaky", text, failed, builds)

    def _known(self, failure: FailedAttempt, history: Sequence[_Seen]) -> Excuse | None:
        seen = {group for each in self._evidence(history) for group in each.groups}
        for issue in self._issues:
            # An entry that names only the test is about what the base has shown of it, if it has shown anything.
            is_another = not (issue.group or issue.message) and seen and failure["failure_group"] not in seen
            if not issue.has_expired and issue.covers(failure) and not is_another:
                return Excuse("known", f"known issue: {issue.link}", link=issue.link)
        return None


def _trials(pair: Sequence[_Seen], group: str) -> list[JudgedRun]:
    return [
        JudgedRun(None, at, failed, each.commit, each.verdict)
        for at, each in enumerate(pair)
        for failed, happened in ((True, group in each.groups), (False, each.has_passed))
        if happened
    ]


def failed_attempts(database: Database) -> dict[str, list[FailedAttempt]]:
    """Rows of `failures`, by the run that decides their pair and build. That one comes first, if it failed."""
    return grouped(database.rows_as(FailedAttempt, _ATTEMPTS), lambda row: row["deciding_id"])


def default_base(settings: Settings, builds: Sequence[BuildSpan], head: BuildSpan | None) -> str | None:
    """The tag of the team's base, else that of the main branch, if there are branches."""
    present = {each.branch for each in builds}
    # A pull request with many pushes must not be taken for the main branch, so the usual names come first.
    usual = next((name for name in ("main", "master") if name in present), None)
    branch = usual or main_branch(each for each in builds if head is None or key_of(each) != key_of(head))
    return settings.decided.against or (branch and f"branch={branch}")


def history_before(database: Database, head: BuildSpan, against: str | None) -> tuple[Database, list[BuildSpan]]:
    """The runs with that tag that began before the head, in recent builds, and those builds."""
    name, value = parse_tags([against])[0] if against else ("branch", None)
    if name != "branch":
        database = filtered(database, SessionFilter(tag=str(against)))
    began = head.first_ms or 0
    of_base = (each for each in database.ordered_builds if name != "branch" or each.branch == value)
    history = recent([each for each in of_base if key_of(each) != key_of(head) and (each.first_ms or 0) < began])
    base = of_builds(database, history)
    if any((each.last_ms or 0) >= began for each in history):
        base = filtered(base, SessionFilter(before=began))
    return base, history
