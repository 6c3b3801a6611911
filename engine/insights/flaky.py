"""Which trail-and-device pairs go back and forth, and which are simply broken."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from trailsift.engine.insights.answer import Answer, Part, Sessions, opened
from trailsift.engine.insights.runs import Run, by_pair, grouped, read_runs, with_verdicts, without_repeated_failures
from trailsift.engine.insights.statistics import wilson_floor
from trailsift.engine.sql import Database
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.outcomes import FAILED_OUTCOMES, normalised_outcome
from trailsift.snapshot.text import plural

PASSED, FAILED, RESCUED = "·", "✗", "↻"
# A streak of failures is steady if the pair's other failures would produce it by chance less often than this.
_STEADY_CHANCE = 0.01
# The most that a trail's other devices weigh in a pair's score, in runs.
_BORROWED_RUNS = 10
_REPLACED_ATTEMPTS = """
SELECT session_id, unnest(ci_result ->> '$.replaced_session_ids[*]') AS replaced,
    unnest(ci_result ->> '$.replaced_outcomes[*]') AS outcome
FROM sessions WHERE ci_result IS NOT NULL
"""


class PairHistory(Part):
    """One trail on one device.

    Attributes:
        note: The verdict in a line.
        strip: A mark for each of `builds`: `·` passed, `✗` failed, `↻` failed and then passed.
        flips: Changes between passing and failing, outside steady streaks.
        rescued: Failures that a retry in the same build put right.
        score: What flaky pairs are ranked by: a cautious estimate of how often a run differs from the one before.
        since: The build that a broken pair has failed since.
        sessions: Oldest first.
        example: The session of the latest failure, or for a broken pair the first of its streak.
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


class Flakiness(Answer, kw_only=True):
    """The `flaky` pairs, worst first, and the `broken` ones, longest first, among `pairs` in all."""

    runs: int
    builds: int
    pairs: int
    flaky: list[PairHistory]
    broken: list[PairHistory]


class History:
    """A pair's runs, with its steady streaks of failure told apart from its chance ones."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        trials = without_repeated_failures(runs)
        stretches = [list(stretch) for _, stretch in groupby(trials, lambda run: run.failed)]
        streaks = [stretch for stretch in stretches if stretch[0].failed]
        # Other streaks count once each, or one long outage would make the next look like chance.
        rate = min(1.0, (len(streaks) - 1) / (sum(run.passed for run in trials) + 1))

        def is_steady(stretch: list[Run]) -> bool:
            # An earlier streak could have begun anywhere, but the current one has only one place to be.
            places = 1 if stretch is stretches[-1] else len(trials)
            return stretch[0].failed and len(stretch) > 1 and places * rate ** len(stretch) <= _STEADY_CHANCE

        self.broken_streak = stretches[-1] if is_steady(stretches[-1]) else []
        unsteady = [run for stretch in stretches if not is_steady(stretch) for run in stretch]
        changes = [(one, two) for one, two in pairwise(unsteady) if one.failed != two.failed]
        self.flips = len(changes)
        self.chances = max(0, len(unsteady) - 1)
        self.rescued = sum(one.failed and one.build == two.build for one, two in changes)
        episodes = sum(not is_steady(streak) for streak in streaks)
        self.is_flaky = not self.broken_streak and (episodes > 1 or self.rescued > 0)


def find_flaky(sessions: Sessions, filter: SessionFilter | None = None) -> Flakiness:
    """Ranks the trail-and-device pairs that go back and forth, and lists the steadily failing ones apart."""
    with opened(sessions, filter) as database:
        notes = list(database.notes)
        runs = _with_replaced_attempts(database, with_verdicts(read_runs(database), notes), notes)
    histories = [History(each) for each in by_pair(runs).values()]
    described = [
        _describe(history, [other for other in siblings if other is not history], database.session_ids)
        for siblings in grouped(histories, lambda history: history.runs[0].trail).values()
        for history in siblings
        if history.is_flaky or history.broken_streak
    ]
    order = {build: position for position, build in enumerate(dict.fromkeys(run.build for run in runs))}
    flaky = [pair for pair in described if pair.since is None]
    broken = [pair for pair in described if pair.since is not None]
    return Flakiness(
        runs=len(runs),
        builds=len(order),
        pairs=len(histories),
        flaky=sorted(flaky, key=lambda pair: (-pair.score, pair.trail, pair.device)),
        broken=sorted(broken, key=lambda pair: (order[pair.since or ""], pair.trail, pair.device)),
        notes=notes,
        unreadable=database.unreadable,
    )


def _with_replaced_attempts(database: Database, runs: list[Run], notes: list[str]) -> list[Run]:
    """Adds the failed attempts that CI's result rows name, for when only a test's last attempt was uploaded."""
    known = set(database.session_ids)
    attempts = grouped(database.rows(_REPLACED_ATTEMPTS), lambda row: row["session_id"])
    complete = []
    for run in runs:
        for attempt in attempts.get(run.session_id, ()):
            if attempt["replaced"] not in known and normalised_outcome(attempt["outcome"] or "") in FAILED_OUTCOMES:
                known.add(attempt["replaced"])
                complete.append(run._replace(session_id=attempt["replaced"], failed=True, passed=False))
        complete.append(run)
    if added := len(complete) - len(runs):
        notes.append(f"Counted {plural(added, 'failed attempt')} known only from CI's result rows.")
    return complete


def _describe(history: History, siblings: list[History], present: frozenset[str]) -> PairHistory:
    runs, streak = history.runs, history.broken_streak
    builds = grouped(runs, lambda run: run.build)
    failures = [run for run in runs if run.failed]
    if streak:
        note = f"broken since {streak[0].build}" + ("" if len(failures) < len(runs) else ", never passed")
    else:
        note = f"failed {len(failures)} of {len(runs)} runs"
        note += f", {history.rescued} passed on retry" if history.rescued else ""
    examples = [run.session_id for run in (*streak, *reversed(failures), *reversed(runs))]
    trail, device = runs[0].pair
    return PairHistory(
        trail=trail,
        device=device,
        note=note,
        strip="".join(map(_mark, builds.values())),
        builds=list(builds),
        runs=len(runs),
        failures=len(failures),
        flips=history.flips,
        rescued=history.rescued,
        score=0.0 if streak else round(_score(history, siblings), 4),
        since=streak[0].build if streak else None,
        sessions=[run.session_id for run in runs if run.session_id in present],
        example=next(session for session in examples if session in present),
    )


def _mark(attempts: list[Run]) -> str:
    return FAILED if attempts[-1].failed else RESCUED if any(run.failed for run in attempts) else PASSED


def _score(history: History, siblings: list[History]) -> float:
    """A short history is mostly luck, so the trail's other devices have a say until the pair's own runs outweigh it."""
    chances = sum(other.chances for other in siblings)
    borrowed = min(_BORROWED_RUNS, chances)
    borrowed_flips = borrowed * sum(other.flips for other in siblings) / chances if chances else 0
    return wilson_floor(history.flips + borrowed_flips, history.chances + borrowed)
