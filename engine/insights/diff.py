"""What changed between two builds, app versions, tags or periods."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

from msgspec import field

from trailsift.engine.history.tables import Verdict
from trailsift.engine.insights import statistics
from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, Share, opened
from trailsift.engine.insights.excuses import Excuse
from trailsift.engine.insights.failures import FailureGroup, assign, read_groups
from trailsift.engine.insights.histories import UNKNOWN, Pair, any_outcome, of_builds
from trailsift.engine.insights.novelties import Novelty, find_novelties
from trailsift.engine.insights.regressions import BeforeHead, find_unsure
from trailsift.engine.insights.runs import left_out, read_runs
from trailsift.engine.insights.sides import PairTally, Selection, pick_sides
from trailsift.engine.insights.slower import Slowdown, find_slowdowns
from trailsift.engine.insights.statistics import ALPHA, Margins
from trailsift.engine.insights.steps import Failure, read_failures
from trailsift.engine.settings.team import Team, links
from trailsift.engine.sql import Database
from trailsift.engine.sql.threads import side_by_side
from trailsift.engine.sql.views import rows_sql
from trailsift.snapshot import schema
from trailsift.snapshot.errors import unknown_name
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.schema import Column

Gate = Literal["newly-failing", "regression", "new-failure-group", "slower", "appeared", "vanished", "not-run"]
_RUN_COLUMNS = [
    *(Column(name, "VARCHAR", "") for name in ("session_id", "trail", "target", "device")),
    Column("is_head", "BOOLEAN", ""),
]


class Side(Part):
    name: str
    runs: int
    failed: int


class PairChange(Part):
    """One test, `trail`, on one device.

    Attributes:
        base: How many of its runs there failed or never ended, and likewise `head`.
        was_flaky: Whether it was flaky before the head, on the base's branches.
        step: Where `example`, its last failure, failed, and `cause` says why.
        base_verdict: That of its last build there, and likewise `head_verdict`.
        base_builds: In how many of its builds there it failed or never ended, and likewise `head_builds`.
        p: If that rate changed by more than chance explains, the chance of so great a change by luck.
        excuse: Why the gate would not block on its last failure.
    """

    trail: str
    device: str
    base: Share
    head: Share
    was_flaky: bool
    step: str | None
    example: Citation
    target: str | None = None
    cause: str | None = None
    failure_group: str | None = None
    base_verdict: Verdict | None = None
    head_verdict: Verdict | None = None
    base_builds: Share = field(default_factory=lambda: Share(0, 0))
    head_builds: Share = field(default_factory=lambda: Share(0, 0))
    p: float | None = None
    excuse: Excuse | None = None
    owners: list[str] = field(default_factory=list)
    known_issues: list[str] = field(default_factory=list)

    @property
    def is_excused(self) -> bool:
        return self.excuse is not None and self.p is None


class Comparison(Answer, kw_only=True):
    """How the head differs from the base.

    Attributes:
        newly_failing: Pairs that end the head failing and did not end the base so, or that fail more often than
            chance explains. The clearest regression comes first.
        fixed: The reverse.
        still_failing: Other pairs that end both sides failing.
        not_run: Pairs that the base ran and the head did not.
        new_failure_groups: Ways in which head runs failed and no base run did.
        not_compared: For `appeared` and `vanished`, the captures and surveys that the other side lacks.
        unsure: Runs that may be of either side, and whose outcome or build could not be read.
    """

    base: Side
    head: Side
    newly_failing: list[PairChange]
    fixed: list[PairChange]
    still_failing: list[PairChange]
    not_run: list[PairChange]
    new_failure_groups: list[FailureGroup]
    slower: list[Slowdown]
    appeared: list[Novelty]
    vanished: list[Novelty]
    not_compared: dict[str, list[str]] = field(default_factory=dict)
    unsure: list[str] = field(default_factory=list)

    def tripped(self, gates: Iterable[str]) -> dict[str, int]:
        """Those of the gates that found something, each with its count."""
        found: dict[str, Sequence[object]] = {
            "newly-failing": self.newly_failing,
            "regression": [pair for pair in (*self.newly_failing, *self.still_failing) if not pair.is_excused],
            "new-failure-group": self.new_failure_groups,
            "slower": self.slower,
            "appeared": self.appeared,
            "vanished": self.vanished,
            "not-run": self.not_run,
        }
        return {gate: len(found[gate]) for gate in checked_gates(gates) if found[gate]}

    def undecided(self, gates: Iterable[str]) -> list[str]:
        """Those of the gates that could not look at everything, and so cannot be said to have found nothing."""
        return [gate for gate in checked_gates(gates) if self.unsure or self.not_compared.get(gate)]


def checked_gates(gates: Iterable[str]) -> list[str]:
    names = [
        name.strip().lower()
        for written in ([gates] if isinstance(gates, str) else gates)
        for name in written.split(",")
    ]
    for name in names:
        if name not in get_args(Gate):
            raise unknown_name("gate", name, list(get_args(Gate)))
    return names


def compare_runs(
    sessions: Sessions,
    base: str | None = None,
    head: str | None = None,
    filter: SessionFilter | None = None,
    *,
    owners: Iterable[str] = (),
    settings: Input = ".",
) -> Comparison:
    """Compares two sets of runs, each a build, an app version, a tag (`NAME=VALUE`) or a period (`FROM..TO`).

    Args:
        base: By default the build before the head.
        head: By default the latest build.
        owners: As for `gate_build`, as is `settings`.
    """
    notes: list[str] = []
    with opened(sessions, any_outcome(filter, notes)) as database:
        notes += database.notes
        database = (team := Team(settings)).owned(database, owners)
        before, after = pick_sides(database, base, head, notes)
        notes += left_out(before.undecided + after.undecided, before.unnamed + after.unnamed)
        answer = Comparison(
            base=_totals(before),
            head=_totals(after),
            newly_failing=[],
            fixed=[],
            still_failing=[],
            not_run=[],
            new_failure_groups=[],
            slower=[],
            appeared=[],
            vanished=[],
            notes=notes,
            unreadable=database.unreadable,
        )
        _compare_pairs(database, before, after, bool(base), team, answer)
        _compare_records(database, before, after, answer)
        answer.unsure = find_unsure(database, filter, before, after)
        answer.notes += answer.unsure
    return answer


def _totals(side: Selection) -> Side:
    tallies = side.tallies.values()
    return Side(side.name, sum(each.runs for each in tallies), sum(each.failed_runs for each in tallies))


def _compare_pairs(
    database: Database, base: Selection, head: Selection, is_base_named: bool, team: Team, answer: Comparison
) -> None:
    before, after = base.tallies, head.tallies
    rises, falls = _rate_changes(before, after), _rate_changes(after, before)
    ended_failing = {pair for side in (before, after) for pair, tally in side.items() if tally.ends_failing}
    changed = sorted(ended_failing | rises.keys() | falls.keys() | (before.keys() - after.keys()), key=_by_name)
    tests = {pair.test for pair in changed}
    past = BeforeHead(database, base, head, tests, team.settings, is_base_named)
    with side_by_side() as pool:
        excusing, finding_flaky = pool.submit(past.excuses), pool.submit(past.flaky)
        failures = _Failures(base, head)
        runs = of_builds(database, [*head.builds, *(base.builds if is_base_named else ())])
        owned, known = team.owners.of_tests(runs, tests), team.known_failures(runs, tests)
        if failures.new_groups:
            assign(failures.new_groups, team.owners.of_tests(head.database), team.known_failures(head.database))
        flaky, excuses = finding_flaky.result(), excusing.result()
    for pair in changed:
        old, new = before.get(pair), after.get(pair)
        change = _change(pair, old, new, pair in flaky, failures.by_session)
        change.excuse, change.owners = excuses.get(pair), owned.get(pair.test, [])
        change.known_issues = links(known, test=pair.test, device=pair.device, failure_group=change.failure_group)
        # Over several builds, which way a flaky pair happened to end says nothing. Its rate does.
        trend = _rate(new) - _rate(old) if change.was_flaky and old and new and new.builds > 1 else None
        if new is None:
            answer.not_run.append(change)
        elif pair in rises or (new.ends_failing and not (old and old.ends_failing) and (trend is None or trend > 0)):
            change.p = rises.get(pair)
            answer.newly_failing.append(change)
        elif old and old.ends_failing and new.ends_failing:
            answer.still_failing.append(change)
        elif not new.ends_failing and (pair in falls or trend is None or trend < 0):
            change.p = falls.get(pair)
            answer.fixed.append(change)
    answer.fixed.sort(key=lambda each: (each.was_flaky and each.p is None, each.p or 1, _rise(each)))
    answer.new_failure_groups = failures.new_groups
    answer.newly_failing.sort(key=lambda each: (each.is_excused, each.p or 1, -_rise(each)))


class _Failures:
    """Of both sides."""

    def __init__(self, base: Selection, head: Selection) -> None:
        self.by_session: dict[str, Failure] = {}
        self.new_groups: list[FailureGroup] = []
        cited = [[tally.failure for tally in side.tallies.values() if tally.failure] for side in (base, head)]
        if not any(cited):
            return
        before, after = base.database.fork(), head.database.fork()
        self.by_session = read_failures(before, cited[0]) | read_failures(after, cited[1])
        known = {group for (group,) in before.tuples("SELECT DISTINCT failure_group FROM failures")}
        if any(group not in known for (group,) in after.tuples("SELECT DISTINCT failure_group FROM failures")):
            self.new_groups = [group for group in read_groups(after) if group.id not in known]


def _by_name(pair: Pair) -> tuple[str, str, str]:
    return pair.test, pair.device or "", pair.target or ""


def _rate(tally: PairTally | None) -> float:
    return tally.failing_builds / tally.builds if tally else 0


def _rise(change: PairChange) -> float:
    base, head = (side.count / side.of if side.of else 0 for side in (change.base_builds, change.head_builds))
    return head - base


def _rate_changes(lower: Mapping[Pair, PairTally], higher: Mapping[Pair, PairTally]) -> dict[Pair, float]:
    """The pairs that fail in a greater share of builds than chance explains, by Fisher's test, each with its p."""
    margins = {
        pair: [Margins(one.builds + two.builds, one.failing_builds + two.failing_builds, two.builds)]
        for pair, two in higher.items()
        if (one := lower.get(pair)) and one.failing_builds + two.failing_builds
    }
    factor = statistics.tarone_factor([statistics.least_p(each) for each in margins.values()])
    chances = {
        pair: statistics.exact_p(each, higher[pair].failing_builds) * factor
        for pair, each in margins.items()
        if statistics.is_above_chance(each, higher[pair].failing_builds)
    }
    return {pair: float(f"{p:.3g}") for pair, p in chances.items() if p <= ALPHA}


def _change(
    pair: Pair, base: PairTally | None, head: PairTally | None, was_flaky: bool, failures: Mapping[str, Failure]
) -> PairChange:
    latest_first = [tally for tally in (head, base) if tally]
    cited = next((tally.failure for tally in latest_first if tally.failure), latest_first[0].session_id)
    failure = failures.get(cited)
    runs = [Share(each.failed_runs, each.runs) if each else Share(0, 0) for each in (base, head)]
    builds = [Share(each.failing_builds, each.builds) if each else Share(0, 0) for each in (base, head)]
    return PairChange(
        trail=pair.test,
        device=pair.device or UNKNOWN,
        base=runs[0],
        head=runs[1],
        was_flaky=was_flaky,
        step=failure.masked_step if failure else None,
        example=failure.evidence if failure else Citation(cited),
        target=pair.target,
        cause=failure.cause if failure else None,
        failure_group=failure.failure_group if failure else None,
        base_verdict=base.verdict if base else None,
        head_verdict=head.verdict if head else None,
        base_builds=builds[0],
        head_builds=builds[1],
    )


def _compare_records(everything: Database, base: Selection, head: Selection, answer: Comparison) -> None:
    contents = of_builds(everything, [*base.builds, *head.builds]).contents
    if not (contents.results or contents.has_rows(schema.OBJECTIVES, schema.NETWORK, schema.EVENTS)):
        return
    base_runs, head_runs = (
        [run for run in read_runs(side.database) if run.test is not None and (run.failed or run.passed)]
        for side in (base, head)
    )
    database = everything.showing(contents.only(run.session_id for run in (*base_runs, *head_runs)))
    sides = ((False, base_runs), (True, head_runs))
    rows = ({**run._asdict(), "trail": run.test, "is_head": is_head} for is_head, its in sides for run in its)
    runs_sql = rows_sql(_RUN_COLUMNS, ({each.name: row[each.name] for each in _RUN_COLUMNS} for row in rows))
    answer.slower = find_slowdowns(database, runs_sql, answer.notes)
    answer.appeared, answer.vanished, answer.not_compared = find_novelties(
        database, runs_sql, base_runs, head_runs, answer.notes
    )
