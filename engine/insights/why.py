"""What a test's failing runs have that its passing runs lack, and the reverse."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Literal, NamedTuple, get_args

from msgspec import field

from trailsift.engine.history.flakiness import repeats_a_failure
from trailsift.engine.inputs.session_ids import find_session
from trailsift.engine.insights import statistics
from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, Share, opened
from trailsift.engine.insights.candidates import (
    Candidate,
    Significance,
    Timing,
    margins_of,
    run_set,
    run_sets,
    setup_candidates,
    significant,
)
from trailsift.engine.insights.captures import missing_captures, read_captures
from trailsift.engine.insights.histories import read_outages, set_aside
from trailsift.engine.insights.runs import Run, grouped, left_out, read_runs
from trailsift.engine.insights.steps import Failure, StepKey, Steps, read_failures, read_steps
from trailsift.engine.insights.timeline import sessions_named, tests_named
from trailsift.engine.insights.traits import Kind, Trait, Window, patterns_of, read_traits
from trailsift.engine.sql import Database
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.text import plural

MOST_RUNS = 1000
MOST_STEPS = 8
_DEVICES_LOOKED_INTO = 3
# A shorter line of a failure message, such as "Error", could be part of anything.
_OWN_MESSAGE_LENGTH = 12
# A failed run misses something only if this share of the passing runs that have it had it before the failing step.
_USUALLY = 0.9
# Several of one family tend to say one thing, as a platform and its devices do.
_FAMILIES = {"platform": "device", "device": "device", "appVersion": "appVersion"}


class Difference(Part):
    """Something that failing runs have or, with `lacks`, that they are missing before the step that fails.

    Attributes:
        timing: Whether it mostly came before the failing step or during it, if that is known.
        example: A record of it: from a failing run, or with `lacks` from a passing one.
    """

    kind: Kind
    name: str
    lacks: bool
    timing: Timing | None
    example: Citation | None


class Association(Difference):
    """A difference that chance does not explain.

    Attributes:
        failing: The failing runs that it is true of, and likewise `passing`.
        p: The chance of so great a difference by luck, corrected for the number of candidates.
        step: The failing step, if it concerns only the runs that failed there.
        builds: Its first and last build, if it is true of exactly the runs of a stretch of builds. Then it cannot
            be told from anything else that changed with them.
        alike: Other differences that are true of the same runs, among those that they can be asked of.
        within: A platform or device, as `platform ios`, if it was found among that one's runs alone.
    """

    failing: Share
    passing: Share
    p: float
    step: str | None
    builds: tuple[str, str] | None
    alike: list[Difference]
    within: str | None = None


class Explanation(Answer, kw_only=True):
    """The `associations` between a test's failures and what its runs hold, clearest first.

    Attributes:
        conclusion: `tooFewRuns` if not even a perfect split of these runs would have been told from chance.
        failing_steps: How many of the failing runs failed at each step.
        causes: How many failed with each masked cause.
        candidates: How many differences were looked for.
    """

    trail: str
    conclusion: Literal["associations", "noDifference", "tooFewRuns", "noFailingRuns", "noPassingRuns"]
    failing: int
    passing: int
    failing_steps: dict[str, int] = field(default_factory=dict)
    candidates: int = 0
    associations: list[Association] = field(default_factory=list)
    causes: dict[str, int] = field(default_factory=dict)


class _Cohort(NamedTuple):
    """Failing runs that are compared with the passing ones: all of them, or those that failed at one step."""

    step: StepKey | None
    positions: list[int]


def explain_failures(sessions: Sessions, trail: str, filter: SessionFilter | None = None) -> Explanation:
    """Finds what goes with a test's failures: requests, events, screen strings, log lines, versions and devices.

    Args:
        trail: The test's name, key or title, or a part of one that no other test has. Or a run's session id.
    """
    with opened(sessions, filter) as everything:
        notes = list(everything.notes)
        name = _find_test(everything, trail, notes)
        runs = _comparable(everything.of_tests([name]), notes)
        failing = sum(run.failed for run in runs)
        explanation = Explanation(
            trail=name,
            conclusion="noPassingRuns" if failing else "noFailingRuns",
            failing=failing,
            passing=len(runs) - failing,
            notes=notes,
            unreadable=everything.unreadable,
        )
        if explanation.failing:
            database = everything.only([run.session_id for run in runs])
            failures = read_failures(database)
            explanation.failing_steps = _commonest(failure.masked_step for failure in failures.values())
            explanation.causes = _commonest(failure.masked_cause for failure in failures.values())
            if explanation.passing:
                _compare(database, runs, failures, explanation)
                _look_within_devices(database, runs, failures, explanation)
        return explanation


def _find_test(database: Database, wanted: str, notes: list[str]) -> str:
    matches = tests_named(database, wanted)
    if len(matches) == 1:
        return matches[0]
    if matches:
        listed = ", ".join(matches[:10]) + (", …" if len(matches) > 10 else "")
        raise UsageError(f"{wanted!r} fits {len(matches):,} tests. Name one of them: {listed}")
    if sessions := sessions_named(database, wanted):
        session_id = find_session(wanted, sessions)
        if (test := database.only([session_id]).rows("SELECT test FROM sessions")[0]["test"]) is None:
            raise UsageError(f"Session {session_id} names no test. Try: trailsift explain STORE {session_id}")
        notes.append(f"This is about all runs of its test. For that one run: trailsift explain STORE {session_id}")
        return str(test)
    from difflib import get_close_matches

    near = get_close_matches(wanted, tests_named(database, ""), n=1)
    hint = (
        f"Did you mean {near[0]!r}?" if near else "Check the filters, or see `trailsift failures` for tests that fail."
    )
    raise UsageError(f"No selected session is a run of the test {wanted!r}. {hint}")


def _comparable(database: Database, notes: list[str]) -> list[Run]:
    every = read_runs(database)
    decided = [run for run in every if run.failed or run.passed]
    notes += left_out(len(every) - len(decided), 0)
    failing_builds = {(run.build, run.branch) for run in decided[-2 * MOST_RUNS :] if run.failed}
    outages = read_outages(database.of_builds(failing_builds)) if failing_builds else []
    notes += set_aside(outages)
    down = {outage.key for outage in outages}
    decided = [run for run in decided if (run.build, run.branch) not in down]
    repeats = {
        run
        for its in grouped(decided, lambda run: run.pair).values()
        for run in compress(its, repeats_a_failure([((run.build, run.branch), run.failed) for run in its]))
    }
    runs = [run for run in decided if run not in repeats]
    if repeats:
        notes.append(f"Left out {plural(len(repeats), 'run')} that only repeated a failure in the same build.")
    if len(runs) > MOST_RUNS:
        notes.append(f"Compared the latest {MOST_RUNS:,} of {len(runs):,} runs. Use --before for earlier ones.")
    return runs[-MOST_RUNS:]


def _compare(database: Database, runs: list[Run], failures: Mapping[str, Failure], explanation: Explanation) -> None:
    steps = read_steps(database)
    failed = run_set(at for at, run in enumerate(runs) if run.failed)
    passed = run_set(range(len(runs))) & ~failed
    cohorts = _cohorts(runs, failures, steps)
    compared = [run_set(cohort.positions) | passed for cohort in cohorts]
    captured_by = read_captures(database)
    captured = {
        capture: run_set(at for at, run in enumerate(runs) if run.session_id in session_ids)
        for capture, session_ids in captured_by.items()
    }
    one_target = len({run.target for run in runs}) == 1
    devices = run_sets(runs, lambda run: run.device if one_target else f"{run.device} for {run.target}")
    strata = tuple(devices.values())
    echoes = own_messages(database, failures.values())
    candidates = [
        candidate
        for trait in read_traits(database, runs, list(_windows(runs, cohorts, failures, steps)))
        if not any(message in trait.name for message in echoes)
        for candidate in _trait_candidates(
            trait, compared[trait.cohort] & captured.get(trait.capture, 0), failed, strata
        )
    ]
    for cohort, members in enumerate(compared):
        candidates += setup_candidates(runs, cohort, members, failed)
    verdicts, factor = significant(candidates, failed)

    perfect = Candidate("event", "", 0, compared[0], failed, strata)
    had_a_chance = statistics.least_p(margins_of(perfect, failed)) * factor <= statistics.ALPHA
    explanation.conclusion = "associations" if verdicts else "noDifference" if had_a_chance else "tooFewRuns"
    explanation.candidates = len({(each.kind, each.name) for each in candidates})
    explanation.associations = [_association(alike, runs, failed, cohorts) for alike in _ranked(verdicts)]
    explanation.notes += missing_captures(database, runs, captured_by)
    if hopeless := [str(device) for device, members in devices.items() if not members & passed]:
        explanation.notes.append(
            f"No run passed on {', '.join(hopeless)}, so there is nothing to compare its failures with."
        )


def _look_within_devices(
    database: Database, runs: list[Run], failures: Mapping[str, Failure], explanation: Explanation
) -> None:
    """A device is where a test fails, not why. Among its runs alone there are fewer candidates to allow for."""
    found = explanation.associations
    for device in [each for each in found if _FAMILIES.get(each.kind) == "device"][:_DEVICES_LOOKED_INTO]:
        its = [run for run in runs if getattr(run, device.kind) == device.name]
        if all(run.failed for run in its):
            continue
        inner = Explanation(trail=explanation.trail, conclusion="noDifference", failing=0, passing=0)
        its_failures = {run.session_id: failures[run.session_id] for run in its if run.failed}
        _compare(database.only([run.session_id for run in its]), its, its_failures, inner)
        told = {(each.kind, each.name, each.lacks) for outer in found for each in (outer, *outer.alike)}
        further = [each for each in inner.associations if (each.kind, each.name, each.lacks) not in told]
        for each in further:
            each.within = f"{device.kind} {device.name}"
        after = found.index(device) + 1
        found[after:after] = further


def _commonest(names: Iterable[str | None]) -> dict[str, int]:
    return dict(Counter(sorted(name for name in names if name is not None)).most_common())


def _failing_step(failure: Failure, steps: Steps) -> StepKey | None:
    return steps.numbered.get((failure.session_id, failure.step))


def _cohorts(runs: Sequence[Run], failures: Mapping[str, Failure], steps: Steps) -> list[_Cohort]:
    """One cause may strike at any step, and one test may fail at each step for a different cause."""
    failing = [at for at, run in enumerate(runs) if run.failed]
    by_step = grouped(failing, lambda at: _failing_step(failures[runs[at].session_id], steps))
    some = [_Cohort(step, members) for step, members in by_step.items() if step and 1 < len(members) < len(failing)]
    return [_Cohort(None, failing), *sorted(some, key=lambda cohort: -len(cohort.positions))[:MOST_STEPS]]


def _windows(
    runs: Sequence[Run],
    cohorts: Sequence[_Cohort],
    failures: Mapping[str, Failure],
    steps: Steps,
) -> Iterator[Window]:
    for number, cohort in enumerate(cohorts):
        failing_steps = set()
        for at in cohort.positions:
            failure = failures[runs[at].session_id]
            failing_steps.add(step := _failing_step(failure, steps))
            yield Window(number, at, failure.time_ms, steps.starts[failure.session_id, step] if step else None)
        for at, run in enumerate(runs):
            if run.passed:
                starts = [steps.starts.get((run.session_id, step)) if step else None for step in failing_steps]
                known = [start for start in starts if start is not None]
                # Unless every failure can be placed in this run, nothing in it is known to have been within reach.
                yield Window(number, at, None, min(known) if len(known) == len(starts) else None)


def own_messages(database: Database, failures: Iterable[Failure]) -> list[str]:
    """The failures' messages, masked. A record that only repeats one of them explains nothing."""
    texts = {text for failure in failures for text in (failure.message, failure.tool_error) if text}
    patterns = patterns_of(database, [line for text in texts for line in text.splitlines()[:5]])
    return [pattern[:100] for pattern in patterns if len(pattern) >= _OWN_MESSAGE_LENGTH]


def _trait_candidates(trait: Trait, compared: int, failed: int, strata: tuple[int, ...]) -> Iterator[Candidate]:
    """Each direction gives the benefit of the doubt to "no difference", since a failed run stops early."""
    timing: Timing | None = None
    if trait.early_share is not None:
        timing = "beforeStep" if trait.early_share >= 0.5 else "duringStep"
    has = Candidate(trait.kind, trait.name, trait.cohort, compared, compared & trait.present, strata)
    yield has._replace(example=trait.failing_example, timing=timing, lead_ms=trait.lead_ms or 0)
    passing = compared & ~failed
    if (trait.reached & passing).bit_count() >= _USUALLY * (trait.present & passing).bit_count() > 0:
        # It is not missing from a device that never has it.
        expected = compared & sum(device for device in strata if device & compared & trait.reached)
        lacks = has._replace(compared=expected, holds=expected & ~trait.reached, lacks=True)
        yield lacks._replace(example=trait.passing_example, timing="beforeStep")


def _ranked(verdicts: list[Significance]) -> list[list[Significance]]:
    """Clearest first, each difference once, and those that are true of the same runs together, earliest first."""

    def rank(verdict: Significance) -> tuple[float, bool, float, int, str, int]:
        each = verdict.candidate
        return verdict.pooled_p, each.lacks, -each.lead_ms, get_args(Kind).index(each.kind), each.name, each.cohort

    best: dict[tuple[Kind, str, bool], Significance] = {}
    explained = dict.fromkeys(_FAMILIES.values(), 0)
    for verdict in sorted(verdicts, key=rank):
        each = verdict.candidate
        if family := _FAMILIES.get(each.kind):
            if explained[family] & each.holds:
                continue
            explained[family] |= each.holds
        best.setdefault((each.kind, each.name, each.lacks), verdict)
    rows: list[list[Significance]] = []
    for verdict in best.values():
        if row := next((row for row in rows if _echoes(verdict.candidate, row[0].candidate)), None):
            row.append(verdict)
        else:
            rows.append([verdict])
    return rows


def _echoes(candidate: Candidate, leader: Candidate) -> bool:
    """Whether it agrees with the leader on every run that it can be asked of."""
    within = candidate.cohort == leader.cohort and not candidate.compared & ~leader.compared
    return within and candidate.holds == leader.holds & candidate.compared


def _association(
    alike: list[Significance], runs: Sequence[Run], failed: int, cohorts: Sequence[_Cohort]
) -> Association:
    first, *others = (verdict.candidate for verdict in alike)
    step = cohorts[first.cohort].step
    return Association(
        *_difference(first),
        failing=Share((first.holds & failed).bit_count(), (first.compared & failed).bit_count()),
        passing=Share((first.holds & ~failed).bit_count(), (first.compared & ~failed).bit_count()),
        p=float(f"{alike[0].p:.3g}"),
        step=step.name if step else None,
        builds=_whole_builds(first, runs),
        alike=[Difference(*_difference(other)) for other in others],
    )


def _difference(candidate: Candidate) -> tuple[Kind, str, bool, Timing | None, Citation | None]:
    return candidate.kind, candidate.name, candidate.lacks, candidate.timing, candidate.example


def _whole_builds(candidate: Candidate, runs: Sequence[Run]) -> tuple[str, str] | None:
    builds = [(str(build), members) for build, members in run_sets(runs, lambda run: run.build).items()]
    having = [at for at, (_, members) in enumerate(builds) if members & candidate.holds]
    stretch = builds[having[0] : having[-1] + 1]
    if sum(members for _, members in stretch) & candidate.compared != candidate.holds:
        return None
    return stretch[0][0], stretch[-1][0]
