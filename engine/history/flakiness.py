"""Whether a pair is flaky, broken or fixed, from its recent runs on one branch."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from trailsift.engine.history.tables import Verdict

# All that came before this many builds in a row without a failure is forgotten.
EXPIRY_BUILDS = 30
# A streak of failures is steady if the pair's other failures would produce it by chance less often than this.
_STEADY_CHANCE = 0.01


class JudgedRun(NamedTuple):
    """A run that passed, or that failed or never ended."""

    # None for a failed attempt that only its retry tells of.
    session_id: str | None
    # The position of its build among the builds.
    build: int
    failed: bool
    commit: str | None
    # That of its pair and build.
    verdict: Verdict


def repeats_a_failure(trials: Sequence[tuple[object, bool]]) -> list[bool]:
    """For each build and whether its run failed: whether that only says again what the run before it did."""
    return [bool(at) and trial[1] and trial == trials[at - 1] for at, trial in enumerate(trials)]


def _unexpired(trials: Sequence[JudgedRun]) -> Sequence[JudgedRun]:
    start = clean_from = 0
    clean_builds: set[int] = set()
    failing_builds = {trial.build for trial in trials if trial.failed}
    for at, trial in enumerate(trials):
        if trial.build in failing_builds:
            clean_from, clean_builds = at + 1, set()
        else:
            clean_builds.add(trial.build)
            if len(clean_builds) >= EXPIRY_BUILDS:
                start = clean_from
    return trials[start:]


class RunSeries:
    """A pair's runs on one branch, oldest first, with its steady streaks of failure told apart from its chance ones.

    Attributes:
        trials: Those that have not expired.
        broken_streak: The steady streak that it ends in, if it does.
        fixed_streak: The last steady streak that has ended, if one has.
        flips: Changes between passing and failing outside steady streaks, out of `chances`.
        rescued: Builds in which it passed on retry after a failure.
    """

    def __init__(self, trials: Sequence[JudgedRun]) -> None:
        self.trials = _unexpired(trials)
        repeats = repeats_a_failure([(trial.build, trial.failed) for trial in self.trials])
        distinct = [trial for trial, is_repeat in zip(self.trials, repeats, strict=True) if not is_repeat]
        stretches = [list(stretch) for _, stretch in groupby(distinct, lambda trial: trial.failed)]
        streaks = [stretch for stretch in stretches if stretch[0].failed]
        # Other streaks count once each, or one long breakage would make the next look like chance.
        rate = min(1.0, (len(streaks) - 1) / (sum(not trial.failed for trial in distinct) + 1))

        def is_steady(stretch: list[JudgedRun]) -> bool:
            # An earlier streak could have begun anywhere, but the current one has only one place to be.
            places = 1 if stretch is stretches[-1] else len(distinct)
            return stretch[0].failed and len(stretch) > 1 and places * rate ** len(stretch) <= _STEADY_CHANCE

        self.broken_streak = stretches[-1] if is_steady(stretches[-1]) else []
        self.fixed_streak = next(filter(is_steady, reversed(stretches[:-1])), [])
        unsteady = [trial for stretch in stretches if not is_steady(stretch) for trial in stretch]
        self.flips = sum(one.failed != two.failed for one, two in pairwise(unsteady))
        self.chances = max(0, len(unsteady) - 1)
        self.rescued = len({each.build for each in distinct if each.failed and each.verdict == "passed_on_retry"})
        self._goes_back_and_forth = sum(not is_steady(streak) for streak in streaks) > 1
        self._passed_code: set[int | str] = {trial.build for trial in distinct if not trial.failed}

    def is_flaky(self, passed_commits: Iterable[str]) -> bool:
        """`passed_commits` are those on which the pair passed, on any branch."""
        passed_code = self._passed_code.union(passed_commits)
        disagrees = any(
            each.failed and (each.build in passed_code or each.commit in passed_code) for each in self.trials
        )
        return not self.broken_streak and (disagrees or self._goes_back_and_forth)


def flaky_among(histories: Sequence[RunSeries]) -> list[bool]:
    """For one pair's history on each branch, whether it is flaky there."""
    passed = {each.commit for history in histories for each in history.trials if each.commit and not each.failed}
    return [history.is_flaky(passed) for history in histories]
