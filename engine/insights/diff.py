"""What changed between two builds, app versions, tags or periods."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, Share, opened
from trailsift.engine.insights.failures import FailureGroup, groups_of
from trailsift.engine.insights.flaky import History
from trailsift.engine.insights.novelties import Novelty, find_novelties
from trailsift.engine.insights.runs import Run, by_pair, read_runs, with_verdicts
from trailsift.engine.insights.sides import pick_sides
from trailsift.engine.insights.slower import Slowdown, find_slowdowns
from trailsift.engine.insights.steps import Failure, read_failures
from trailsift.engine.sql.views import rows_sql
from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.schema import Column

Gate = Literal["newly-failing", "regression", "new-failure-group", "slower", "appeared", "vanished", "not-run"]
_RUN_COLUMNS = [
    *(Column(name, "VARCHAR", "") for name in ("session_id", "trail", "device")),
    Column("is_head", "BOOLEAN", ""),
]


class Side(Part):
    name: str
    runs: int
    failed: int


class PairChange(Part):
    """One trail on one device.

    Attributes:
        base: How many of its runs there failed, and likewise `head`.
        was_flaky: Whether its history before the head was flaky.
        step: Where `example`, its last failure, failed.
    """

    trail: str
    device: str
    base: Share
    head: Share
    was_flaky: bool
    step: str | None
    example: Citation


class Comparison(Answer, kw_only=True):
    """How the head differs from the base.

    Attributes:
        newly_failing: Pairs whose last head run failed, and whose last base run passed or which are new.
        fixed: Pairs whose last base run failed and whose last head run passed.
        still_failing: Pairs whose last run failed on both sides.
        not_run: Pairs that the base ran and the head did not.
        new_failure_groups: Ways in which head runs failed and no base run did.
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

    def tripped(self, gates: Iterable[str]) -> dict[str, int]:
        """Those of the gates that found something, each with its count."""
        found: dict[str, Sequence[object]] = {
            "newly-failing": self.newly_failing,
            "regression": [pair for pair in self.newly_failing if not pair.was_flaky],
            "new-failure-group": self.new_failure_groups,
            "slower": self.slower,
            "appeared": self.appeared,
            "vanished": self.vanished,
            "not-run": self.not_run,
        }
        return {gate: len(found[gate]) for gate in checked_gates(gates) if found[gate]}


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
    sessions: Sessions, base: str | None = None, head: str | None = None, filter: SessionFilter | None = None
) -> Comparison:
    """Compares two sets of runs, each a build, an app version, a tag (`NAME=VALUE`) or a period (`FROM..TO`).

    Args:
        base: By default the build before the head.
        head: By default the latest build.
    """
    with opened(sessions, filter) as everything:
        notes = list(everything.notes)
        runs = read_runs(everything)
        (base_name, base_runs), (head_name, head_runs) = pick_sides(runs, base, head)
        earlier = by_pair(with_verdicts(runs[: runs.index(head_runs[0])], []))
        compared = set(with_verdicts([*base_runs, *head_runs], notes))
        base_runs, head_runs = ([run for run in side if run in compared] for side in (base_runs, head_runs))
        for name, side in ((base_name, base_runs), (head_name, head_runs)):
            if not side:
                raise UsageError(f"No run of {name} has a trail id, test key or title, so there is nothing to compare.")
        database = everything.only([run.session_id for run in compared])
        failures = read_failures(database, compared)
        sides = ((False, base_runs), (True, head_runs))
        runs_sql = rows_sql(_RUN_COLUMNS, ({**run._asdict(), "is_head": side} for side, its in sides for run in its))
        slower = find_slowdowns(database, runs_sql, notes)
        appeared, vanished = find_novelties(database, runs_sql, base_runs, head_runs, notes)

    before, after = by_pair(base_runs), by_pair(head_runs)

    def changes(*verdicts: tuple[bool | None, bool | None]) -> list[PairChange]:
        return [
            _change(before.get(pair, []), after.get(pair, []), earlier.get(pair, []), failures)
            for pair in sorted({*before, *after})
            if tuple(side[pair][-1].failed if pair in side else None for side in (before, after)) in verdicts
        ]

    known = {(group.step, group.message) for group in groups_of(base_runs, failures)}
    return Comparison(
        base=Side(base_name, len(base_runs), sum(run.failed for run in base_runs)),
        head=Side(head_name, len(head_runs), sum(run.failed for run in head_runs)),
        newly_failing=sorted(changes((False, True), (None, True)), key=lambda pair: pair.was_flaky),
        fixed=changes((True, False)),
        still_failing=changes((True, True)),
        not_run=changes((True, None), (False, None)),
        new_failure_groups=[each for each in groups_of(head_runs, failures) if (each.step, each.message) not in known],
        slower=slower,
        appeared=appeared,
        vanished=vanished,
        notes=notes,
        unreadable=everything.unreadable,
    )


def _change(base: list[Run], head: list[Run], earlier: list[Run], failures: Mapping[str, Failure]) -> PairChange:
    runs = [*base, *head]
    failure = next((failures[run.session_id] for run in reversed(runs) if run.failed), None)
    return PairChange(
        *runs[0].pair,
        base=Share(sum(run.failed for run in base), len(base)),
        head=Share(sum(run.failed for run in head), len(head)),
        was_flaky=bool(earlier) and History(earlier).is_flaky,
        step=failure.step.name if failure and failure.step else None,
        example=failure.evidence if failure else Citation(runs[-1].session_id),
    )
