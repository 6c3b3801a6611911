"""What a trail's failing runs have that its passing runs lack, and the reverse."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec import field

from trailsift.engine.insights import statistics
from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, Share, opened
from trailsift.engine.insights.candidates import (
    Candidate,
    Timing,
    Verdict,
    margins_of,
    run_set,
    run_sets,
    setup_candidates,
    significant,
)
from trailsift.engine.insights.captures import read_captures
from trailsift.engine.insights.runs import Run, grouped, read_runs, with_verdicts, without_repeated_failures
from trailsift.engine.insights.steps import Failure, Step, read_failures, read_step_starts
from trailsift.engine.insights.traits import Kind, Trait, Window, patterns_of, read_traits
from trailsift.engine.sql import Database
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.text import plural

MOST_RUNS = 1000
MOST_STEPS = 8
# A shorter line of a failure message, such as "Error", could be part of anything.
_OWN_MESSAGE_LENGTH = 12
# A failed run misses something only if this share of the passing runs that have it had it before the failing step.
_USUALLY = 0.9
_CAPTURE_NAMES = {"network": "Requests", "device_log": "Device logs", "screen_text": "Screen strings"}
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
    """

    failing: Share
    passing: Share
    p: float
    step: str | None
    builds: tuple[str, str] | None
    alike: list[Difference]


class Explanation(Answer, kw_only=True):
    """The `associations` between a trail's failures and what its runs hold, clearest first.

    Attributes:
        conclusion: `tooFewRuns` if not even a perfect split of these runs would have been told from chance.
        failing_steps: How many of the failing runs failed at each step.
        candidates: How many differences were looked for.
    """

    trail: str
    conclusion: Literal["associations", "noDifference", "tooFewRuns", "noFailingRuns", "noPassingRuns"]
    failing: int
    passing: int
    failing_steps: dict[str, int] = field(default_factory=dict)
    candidates: int = 0
    associations: list[Association] = field(default_factory=list)


class _Cohort(NamedTuple):
    """Failing runs that are compared with the passing ones: all of them, or those that failed at one step."""

    step: Step | None
    positions: list[int]


def explain_failures(sessions: Sessions, trail: str, filter: SessionFilter | None = None) -> Explanation:
    """Finds what goes with a trail's failures: requests, events, screen strings, log lines, versions and devices.

    Args:
        trail: The trail's id, test key or title, or a part of one that no other trail has.
    """
    with opened(sessions, filter) as everything:
        name, session_ids = _find_trail(everything, trail)
        notes = list(everything.notes)
        runs = _comparable(read_runs(everything.only(session_ids)), notes)
        failing = sum(run.failed for run in runs)
        explanation = Explanation(
            trail=name,
            conclusion="noPassingRuns" if failing else "noFailingRuns",
            failing=failing,
            passing=len(runs) - failing,
            notes=notes,
            unreadable=everything.unreadable,
        )
        if explanation.failing and explanation.passing:
            _compare(everything.only([run.session_id for run in runs]), runs, explanation)
        return explanation


def _find_trail(database: Database, wanted: str) -> tuple[str, list[str]]:
    sql = """SELECT coalesce(test_key, title) AS trail, list(session_id) AS ids,
        list_distinct(list(trail_id) || list(title) || [trail]) AS names
        FROM sessions WHERE trail IS NOT NULL GROUP BY trail ORDER BY trail"""
    trails = database.rows(sql)
    matches = (
        [each for each in trails if each["trail"] == wanted]
        or [each for each in trails if wanted in each["names"]]
        or [each for each in trails if any(wanted.lower() in name.lower() for name in each["names"])]
    )
    if len(matches) == 1:
        return matches[0]["trail"], matches[0]["ids"]
    if matches:
        listed = ", ".join(each["trail"] for each in matches[:10]) + (", …" if len(matches) > 10 else "")
        raise UsageError(f"{wanted!r} fits {len(matches)} trails. Name one of them: {listed}")
    from difflib import get_close_matches

    near = get_close_matches(wanted, [each["trail"] for each in trails], n=1)
    hint = (
        f"Did you mean {near[0]!r}?" if near else "Check the filters, or see `trailsift failures` for trails that fail."
    )
    raise UsageError(f"No selected session is a run of the trail {wanted!r}. {hint}")


def _comparable(all_runs: list[Run], notes: list[str]) -> list[Run]:
    decided = with_verdicts(all_runs, notes)
    runs = without_repeated_failures(decided)
    if repeats := len(decided) - len(runs):
        notes.append(f"Left out {plural(repeats, 'run')} that only repeated a failure in the same build.")
    if len(runs) > MOST_RUNS:
        notes.append(f"Compared the latest {MOST_RUNS:,} of {len(runs):,} runs. Use --before for earlier ones.")
    return runs[-MOST_RUNS:]


def _compare(database: Database, runs: list[Run], explanation: Explanation) -> None:
    failures = read_failures(database, runs)
    failed = run_set(at for at, run in enumerate(runs) if run.failed)
    passed = run_set(range(len(runs))) & ~failed
    cohorts = _cohorts(runs, failures)
    compared = [run_set(cohort.positions) | passed for cohort in cohorts]
    captured = {
        capture: run_set(at for at, run in enumerate(runs) if run.session_id in session_ids)
        for capture, session_ids in read_captures(database).items()
    }
    devices = run_sets(runs, lambda run: run.device)
    strata = tuple(devices.values())
    own_messages = _own_messages(database, failures)
    candidates = [
        candidate
        for trait in read_traits(database, runs, list(_windows(runs, cohorts, failures, read_step_starts(database))))
        if not any(message in trait.name for message in own_messages)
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
    steps = grouped((failure.step.name for failure in failures.values() if failure.step), str)
    explanation.failing_steps = {name: len(steps[name]) for name in sorted(steps, key=lambda s: (-len(steps[s]), s))}
    for capture, label in _CAPTURE_NAMES.items():
        if missing := len(runs) - captured.get(capture, 0).bit_count():
            explanation.notes.append(f"{label} were not captured whole in {missing:,} of {plural(len(runs), 'run')}.")
    if hopeless := [str(device) for device, members in devices.items() if not members & passed]:
        explanation.notes.append(
            f"No run passed on {', '.join(hopeless)}, so its failures have no like to compare with."
        )


def _cohorts(runs: Sequence[Run], failures: Mapping[str, Failure]) -> list[_Cohort]:
    """One cause may strike at any step, and one trail may fail at each step for a different cause."""
    failing = [at for at, run in enumerate(runs) if run.failed]
    by_step = grouped(failing, lambda at: failures[runs[at].session_id].step)
    some = [_Cohort(step, members) for step, members in by_step.items() if step and 1 < len(members) < len(failing)]
    return [_Cohort(None, failing), *sorted(some, key=lambda cohort: -len(cohort.positions))[:MOST_STEPS]]


def _windows(
    runs: Sequence[Run],
    cohorts: Sequence[_Cohort],
    failures: Mapping[str, Failure],
    step_starts: Mapping[tuple[str, Step], int | None],
) -> Iterator[Window]:
    for number, cohort in enumerate(cohorts):
        steps = set()
        for at in cohort.positions:
            failure = failures[runs[at].session_id]
            steps.add(failure.step)
            yield Window(number, at, failure.time_ms, failure.step_start_ms)
        for at, run in enumerate(runs):
            if run.passed:
                starts = [step_starts.get((run.session_id, step)) if step else None for step in steps]
                known = [start for start in starts if start is not None]
                # Unless every failure can be placed in this run, nothing in it is known to have been within reach.
                yield Window(number, at, None, min(known) if len(known) == len(starts) else None)


def _own_messages(database: Database, failures: Mapping[str, Failure]) -> list[str]:
    texts = {text for failure in failures.values() for text in (failure.evidence.text, failure.tool_error) if text}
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


def _ranked(verdicts: list[Verdict]) -> list[list[Verdict]]:
    """Clearest first, each difference once, and those that are true of the same runs together, earliest first."""

    def rank(verdict: Verdict) -> tuple[float, bool, float, int, str, int]:
        each = verdict.candidate
        return verdict.pooled_p, each.lacks, -each.lead_ms, get_args(Kind).index(each.kind), each.name, each.cohort

    best: dict[tuple[Kind, str, bool], Verdict] = {}
    explained = dict.fromkeys(_FAMILIES.values(), 0)
    for verdict in sorted(verdicts, key=rank):
        each = verdict.candidate
        if family := _FAMILIES.get(each.kind):
            if explained[family] & each.holds:
                continue
            explained[family] |= each.holds
        best.setdefault((each.kind, each.name, each.lacks), verdict)
    rows: list[list[Verdict]] = []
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


def _association(alike: list[Verdict], runs: Sequence[Run], failed: int, cohorts: Sequence[_Cohort]) -> Association:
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
