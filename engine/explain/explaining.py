"""`explain_session`: puts together all that bears on one run's failure."""

from collections.abc import Collection, Iterable
from functools import cache

from trailsift.engine.explain.comparison import Contrast
from trailsift.engine.explain.departures import find_departures
from trailsift.engine.explain.diagnosis import Diagnosis
from trailsift.engine.explain.past import RunsBefore
from trailsift.engine.explain.screen import last_screen
from trailsift.engine.explain.unknown import unknowns
from trailsift.engine.history.builds import BuildKey
from trailsift.engine.history.failures import OUTAGE_PAIRS
from trailsift.engine.insights.answer import Citation, Sessions, Share, opened
from trailsift.engine.insights.histories import Outage, any_outcome, read_outages
from trailsift.engine.insights.runs import read_runs
from trailsift.engine.insights.steps import Failure
from trailsift.engine.insights.timeline import one_session
from trailsift.engine.insights.traits import patterns_of
from trailsift.engine.insights.why import Association, Explanation, explain_failures, own_messages
from trailsift.engine.settings.model import FailureRow
from trailsift.engine.settings.team import Team
from trailsift.engine.sql import Database
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.rows import RowView

_SESSIONS = "SELECT session_id, test, test_file, metadata, platform, stack_trace, build, branch FROM sessions"
_ATTEMPTS = """
SELECT session_id, test, target, device, build, branch, "commit", result, attempt, verdict, chain FROM _attempts
ORDER BY attempt
"""
# One statement, since most of what `failures` costs for a few builds is its planning.
_FAILURES = f"""
SELECT {", ".join(Failure._fields)}, count(DISTINCT test) OVER (PARTITION BY build, branch, failure_group) AS tests,
    count(*) OVER (PARTITION BY build, branch, masked_cause) AS with_cause
FROM failures QUALIFY list_contains($ids, session_id)
"""
_FAILED_CALL = """
SELECT session_id, file, line, error FROM tools WHERE session_id = ? AND NOT successful AND error = ?
ORDER BY log_index DESC, line DESC LIMIT 1
"""


def explain_session(
    sessions: Sessions, session: str, filter: SessionFilter | None = None, *, settings: Input = "."
) -> Diagnosis:
    """Explains one failure, even a test's first.

    Args:
        session: Its id, or a part of it that no other id has.
        filter: Chooses the runs to find it among and to compare it with.
        settings: `trailsift.toml`, or the folder from which to look for it, for known issues and owners.
    """
    notes: list[str] = []
    with opened(sessions, any_outcome(filter, notes), keep=["bodies"]) as database:
        [diagnosis] = explain_sessions(database, [one_session(database, session)[0]], settings=settings)
    diagnosis.notes += notes
    return diagnosis


def explain_sessions(
    sessions: Sessions, session_ids: Iterable[str], *, settings: Input = ".", associations: bool = True
) -> list[Diagnosis]:
    """Explains several runs, given their whole ids, and reads their tests' histories only once.

    Args:
        associations: Whether to ask `why`, which reads up to a thousand runs of each test.
    """
    if not (ids := list(session_ids)):
        return []
    team = Team(settings)
    with opened(sessions, keep=["bodies"]) as database:
        explainer = Explainer(database, ids, team, associations)
        return [explainer.explain(each) for each in ids]


class Explainer:
    """Reads once what these runs have in common. Several threads may then use it, each for tests of its own."""

    def __init__(self, database: Database, ids: Collection[str], team: Team, asks_why: bool = True) -> None:
        self._database, self._team, self._asks_why = database, team, asks_why
        chosen = database.only(ids)
        self._sessions = {row["session_id"]: row for row in chosen.rows(_SESSIONS)}
        for absent in sorted({*ids} - self._sessions.keys()):
            raise UsageError(f"No session has the id {absent!r}.")
        self._attempts = {row["session_id"]: row for row in chosen.rows(_ATTEMPTS)}
        builds = {(row["build"], row["branch"]) for row in self._sessions.values()}
        failures = database.of_builds(builds).rows(_FAILURES, {"ids": [*ids]})
        self._failures = {row["session_id"]: row for row in failures}
        self._past = RunsBefore(database, {row["test"] for row in self._sessions.values()} - {None}, builds)
        self._outage, self.why = cache(self._read_outage), cache(self._ask_why)

    def explain(self, session_id: str, *, compare: bool = True) -> Diagnosis:
        """Without `compare` it tells only of the failure and its history, which costs next to nothing."""
        session, attempt = self._sessions[session_id], self._attempts[session_id]
        run = Diagnosis(
            session=session_id,
            **{name: value for name, value in attempt.items() if name not in ("session_id", "chain")},
            owners=self._team.owners.of(session["test"], session["test_file"], session["metadata"])
            if session["test"]
            else [],
            stack_trace=session["stack_trace"],
            notes=list(self._database.notes),
            unreadable=self._database.unreadable,
        )
        if run.result in ("passed", "skipped"):
            chain = (each for each in self._attempts.values() if each["chain"] == attempt["chain"])
            failed = [each["session_id"] for each in chain if each["result"] in ("failed", "unfinished")]
            run.failed_attempt = failed[-1] if failed else None
            return run
        row = self._failures.get(session_id)
        failure = self._add_failure(run, row) if row else None
        if compare:
            self._add_comparison(run, failure, session["platform"])
        return run

    def _add_failure(self, run: Diagnosis, row: RowView) -> Failure:
        failure = Failure(*(row[name] for name in Failure._fields))
        run.cause, run.crash, run.evidence = failure.cause, failure.crash, failure.evidence
        run.failure_group = failure.failure_group
        outage = self._outage((run.build, run.branch)) if 2 * row["with_cause"] > OUTAGE_PAIRS else None
        if outage and outage.cause == failure.masked_cause:
            run.outage = Share(outage.failed_pairs, outage.pairs)
        run.recurrence = self._past.recurrence(run, max(0, row["tests"] - 1))
        if not self._past.is_whole:
            run.notes.append(f"Read {len(self._past.builds):,} of the {len(self._database.ordered_builds):,} builds.")
        facts = FailureRow(
            test=run.test,
            device=run.device,
            failure_group=row["failure_group"],
            cause=row["cause"],
            message=row["message"],
        )
        current = (each for each in self._team.settings.decided.known if not each.has_expired)
        run.known_issues = [*dict.fromkeys(each.link for each in current if each.covers(facts))]
        return failure

    def _read_outage(self, build: BuildKey) -> Outage | None:
        return next(iter(read_outages(self._database.of_builds([build]))), None)

    def _ask_why(self, test: str) -> Explanation:
        return explain_failures(self._past.database.fork(), test)

    def _add_comparison(self, run: Diagnosis, failure: Failure | None, platform: str | None) -> None:
        passing = self._past.passing(run)
        run.passing_runs = [each["session_id"] for each in passing]
        builds = {(run.build, run.branch), *((each["build"], each["branch"]) for each in passing)}
        database = self._database.of_builds(builds).only([run.session, *run.passing_runs])
        runs = {each.session_id: each for each in read_runs(database)}
        step, until_ms = (failure.step, failure.time_ms) if failure else (None, None)
        comparison = Contrast(database, runs[run.session], [runs[each] for each in run.passing_runs], step, until_ms)
        if not (comparison.others or comparison.steps):
            run.passing_runs = []
        run.step = comparison.failing_step
        run.screen, on_screen = last_screen(comparison)
        recurs = run.recurrence and (run.recurrence.earlier or run.recurrence.later)
        # Bare results from one device give `why` next to nothing to compare, at the cost of a long history.
        has_candidates = comparison.own or comparison.others or self._past.has_other_devices(run)
        if self._asks_why and run.test and passing and recurs and has_candidates:
            found = self.why(run.test).associations
            run.associations = [each for each in found if _is_true_of(each, comparison, platform)]
        associated = {(each.kind, each.name) for each in run.associations if not each.lacks}
        echoes = own_messages(database, [failure]) if failure else []
        run.departures, run.varying = find_departures(comparison, associated, echoes, on_screen)
        run.failed_call = _failed_call(database, failure) if failure else None
        run.unknown = list(unknowns(comparison))


def _failed_call(database: Database, failure: Failure) -> Citation | None:
    if not (error := failure.tool_error):
        return None
    if not failure.crash and (error in failure.message or len(patterns_of(database, [error, failure.message])) == 1):
        return None
    return next((Citation(*row.values()) for row in database.rows(_FAILED_CALL, [failure.session_id, error])), None)


def _is_true_of(association: Association, comparison: Contrast, platform: str | None) -> bool:
    """A test may fail in several ways, and what goes with one says nothing of another."""
    run, step = comparison.run, comparison.step
    if association.step is not None and not (step and step.name == association.step):
        return False
    setup = {"platform": platform, "device": run.device, "ciAgent": run.ci_agent_name, "appVersion": run.app_version}
    if association.within not in (None, f"platform {platform}", f"device {run.device}"):
        return False
    if association.kind in setup:
        # Versions have no order of their own, so "and later" is sure only if no failing run came before.
        spans_all = association.name.endswith(" and later") and association.failing.count == association.failing.of
        return spans_all or setup[association.kind] == association.name.removesuffix(" and later")
    has = any((each.kind, each.trait) == (association.kind, association.name) for each in comparison.own)
    return has != association.lacks
