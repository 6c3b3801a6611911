"""Which tests go back and forth on a device, which are simply broken, and which were and are now fixed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import field

from trailsift.engine.history.builds import main_branch, recent
from trailsift.engine.history.flakiness import JudgedRun, RunSeries
from trailsift.engine.insights.answer import Answer, Part, Sessions, opened
from trailsift.engine.insights.histories import (
    UNKNOWN,
    BranchHistory,
    Outage,
    any_outcome,
    of_builds,
    read_histories,
    read_outages,
    set_aside,
    without,
)
from trailsift.engine.insights.runs import grouped, left_out
from trailsift.engine.insights.statistics import wilson_floor
from trailsift.engine.settings.team import Team, links
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.store.commits import BuildSpan
from trailsift.snapshot.text import plural

PASSED, FAILED, RESCUED, UNFINISHED = "·", "✗", "↻", "?"
_MARKS = {"passed": PASSED, "failed": FAILED, "passed_on_retry": RESCUED, "unfinished": UNFINISHED}
# The most that a test's other devices weigh in a pair's score, in runs.
_BORROWED_RUNS = 10
# A pair no longer runs if it has missed this many builds, and three times as many as it ever missed before.
_MISSED_BUILDS = 10
_TESTS = """
SELECT test, count(*) AS pairs, sum(judged) AS judged, sum(runs) AS runs, bool_or(troubled) AS troubled FROM (
    SELECT test, count_if(result NOT IN ('cancelled', 'skipped')) AS judged, count(*) AS runs,
        bool_or(troubled) AS troubled
    FROM _runs GROUP BY test, target, device
) GROUP BY test, judged > 0
"""
_Standing = Literal["flaky", "broken", "fixed"]


class PairHistory(Part):
    """One test, `trail`, on one device and one branch.

    Attributes:
        note: The verdict in a line.
        strip: A mark for each of `builds`: `·` passed, `✗` failed, `↻` passed on retry, `?` never ended.
        failures: Runs that failed or never ended.
        flips: Changes between passing and failing, outside steady streaks.
        rescued: Failures that a retry in the same build put right.
        score: What flaky pairs are ranked by: a cautious estimate of how often a run differs from the one before.
        since: The build that a broken pair has failed since, or that a fixed one did.
        sessions: Oldest first.
        example: The session of the latest failure, or for a broken or fixed pair the first of its streak.
        fixed_in: The build in which a fixed pair passed again.
        last_run: If the pair no longer runs, its last build.
    """

    trail: str
    device: str
    note: str
    strip: str
    builds: list[str]
    runs: int
    failures: int
    flips: int
    rescued: int
    score: float
    since: str | None
    sessions: list[str]
    example: str
    target: str | None = None
    branch: str | None = None
    fixed_in: str | None = None
    last_run: str | None = None
    owners: list[str] = field(default_factory=list)
    known_issues: list[str] = field(default_factory=list)


class Flakiness(Answer, kw_only=True):
    """The `flaky` pairs, worst first, the `broken` ones, longest first, and the `fixed` ones, latest first.

    Attributes:
        pairs: How many pairs ran in the `builds` that were judged.
        outages: Builds that were set aside.
    """

    runs: int
    builds: int
    pairs: int
    flaky: list[PairHistory]
    broken: list[PairHistory]
    fixed: list[PairHistory] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)


def find_flaky(
    sessions: Sessions, filter: SessionFilter | None = None, *, owners: Iterable[str] = (), settings: Input = "."
) -> Flakiness:
    """Ranks the pairs of test and device that go back and forth, and lists the broken and the fixed ones apart.

    It reads the recent builds, unless the filter names builds or a time to start from. `owners` and `settings` are
    as for `gate_build`.
    """
    notes: list[str] = []
    with opened(sessions, any_outcome(filter, notes)) as database:
        notes += database.notes
        database = (team := Team(settings)).owned(database, owners)
        every = database.ordered_builds
        read = every if filter and (filter.build or filter.after is not None) else recent(every)
        if len(read) < len(every):
            notes.append(f"Read the latest {len(read):,} of {len(every):,} builds. Use --after to go further back.")
        outages = read_outages(of_builds(database, read))
        builds = without(read, outages)
        tests = of_builds(database, builds).rows(_TESTS)
        named = [row for row in tests if row["test"] is not None and row["judged"]]
        describer = _Describer(builds, is_cut_short=len(read) < len(every))
        troubled = [row["test"] for row in named if row["troubled"]]
        judged_runs = of_builds(database, builds)
        with side_by_side() as pool:
            finding_owners = pool.submit(team.owners.of_tests, judged_runs.fork(), troubled)
            found = [each for its in read_histories(database, builds, troubled, describer.of_test) for each in its]
            known = team.known_failures(judged_runs, {pair.trail for _, _, pair in found})
            owned = finding_owners.result()
    for _, _, pair in found:
        pair.owners = owned.get(pair.trail, [])
        pair.known_issues = links(known, test=pair.trail, device=None if pair.device == UNKNOWN else pair.device)
    judged, runs = sum(row["judged"] for row in tests), sum(row["judged"] for row in named)
    notes += [*set_aside(outages), *left_out(sum(row["runs"] for row in tests) - judged, judged - runs)]
    if describer.unseen:
        notes.append(f"Counted {plural(describer.unseen, 'failed attempt')} known only from their retries.")
    ranked = sorted(found, key=lambda each: (each[2].last_run is not None, each[1], each[2].trail, each[2].device))
    flaky, broken, fixed = ([pair for its, _, pair in ranked if its == each] for each in ("flaky", "broken", "fixed"))
    return Flakiness(
        runs=runs + describer.unseen,
        builds=len(builds),
        pairs=sum(row["pairs"] for row in named),
        flaky=flaky,
        broken=broken,
        fixed=fixed,
        outages=outages,
        notes=notes,
        unreadable=database.unreadable,
    )


def _standing(each: BranchHistory) -> _Standing | None:
    if each.history.broken_streak:
        return "broken"
    return "flaky" if each.is_flaky else "fixed" if each.history.fixed_streak else None


class _Describer:
    def __init__(self, builds: Sequence[BuildSpan], is_cut_short: bool) -> None:
        self.unseen = 0
        self._names = [build.build or UNKNOWN for build in builds]
        self._main = main_branch(builds)
        self._is_cut_short = is_cut_short
        # For each build, how many of its branch came after it.
        of_branches = grouped(range(len(builds)), lambda at: builds[at].branch).values()
        self._later = {at: later for its in of_branches for later, at in enumerate(reversed(its))}

    def of_test(self, histories: list[BranchHistory]) -> list[tuple[_Standing, tuple[bool, float], PairHistory]]:
        """Each with what it is ranked by. A pair is listed once for each standing, on the branch that shows it best."""
        self.unseen += sum(trial.session_id is None for each in histories for trial in each.history.trials)
        listed = []
        for (_, standing), alike in grouped(histories, lambda each: (each.pair, _standing(each))).items():
            if standing:
                best = max(alike, key=lambda each: (each.branch == self._main, len(each.history.trials)))
                siblings = [
                    other.history
                    for other in histories
                    if other is not best and (other.pair.target, other.branch) == (best.pair.target, best.branch)
                ]
                pair = self._described(best, standing, siblings)
                streak = best.history.broken_streak or best.history.fixed_streak
                rank = (
                    -pair.score
                    if standing == "flaky"
                    else streak[0].build
                    if standing == "broken"
                    else -streak[-1].build
                )
                listed.append((standing, (standing != "flaky" and best.branch != self._main, float(rank)), pair))
        return listed

    def _described(self, found: BranchHistory, standing: _Standing, siblings: list[RunSeries]) -> PairHistory:
        history, trials = found.history, found.history.trials
        streak = {"flaky": [], "broken": history.broken_streak, "fixed": history.fixed_streak}[standing]
        verdicts = {trial.build: trial.verdict for trial in trials}
        failures = [trial for trial in trials if trial.failed]
        stored = (trial.session_id for trial in (*streak, *reversed(failures), *reversed(trials)))
        pair = PairHistory(
            trail=found.pair.test,
            device=found.pair.device or UNKNOWN,
            note="",
            strip="".join(_MARKS[verdict] for verdict in verdicts.values()),
            builds=[self._names[at] for at in verdicts],
            runs=len(trials),
            failures=len(failures),
            flips=history.flips,
            rescued=history.rescued,
            score=0.0 if streak else round(_score(history, siblings), 4),
            since=self._names[streak[0].build] if streak else None,
            sessions=[trial.session_id for trial in trials if trial.session_id is not None],
            example=next(each for each in stored if each is not None),
            target=found.pair.target,
            branch=found.branch,
            last_run=self._names[trials[-1].build] if self._has_stopped([*verdicts]) else None,
        )
        if standing == "fixed":
            pair.fixed_in = self._names[next(at for at in verdicts if at > streak[-1].build)]
        pair.note = ", ".join(self._clauses(pair, streak, trials))
        return pair

    def _clauses(self, pair: PairHistory, streak: Sequence[JudgedRun], trials: Sequence[JudgedRun]) -> Iterator[str]:
        if not streak:
            yield f"failed {pair.failures} of {pair.runs} runs"
            yield from [f"{pair.rescued} passed on retry"] if pair.rescued else ()
        else:
            may_be_older = self._is_cut_short and streak[0] is trials[0]
            yield f"broken since {pair.since}{' or earlier' * may_be_older}"
            yield from ["never passed"] if pair.failures == pair.runs and not may_be_older else ()
            yield from [f"fixed in {pair.fixed_in}"] if pair.fixed_in else ()
        yield from [f"last run in {pair.last_run}"] if pair.last_run else ()

    def _has_stopped(self, builds: Sequence[int]) -> bool:
        later = [self._later[at] for at in builds]
        longest_gap = max((one - two for one, two in pairwise(later)), default=1)
        return later[-1] >= max(_MISSED_BUILDS, 3 * longest_gap)


def _score(history: RunSeries, siblings: list[RunSeries]) -> float:
    """A short history is mostly luck, so the test's other devices have a say until the pair's own runs outweigh it."""
    chances = sum(other.chances for other in siblings)
    borrowed = min(_BORROWED_RUNS, chances)
    borrowed_flips = borrowed * sum(other.flips for other in siblings) / chances if chances else 0
    tries = history.chances + borrowed
    return wilson_floor(history.flips + borrowed_flips, tries) if tries else 0.0
