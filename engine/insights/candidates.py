"""Possible differences between failing and passing runs, and the test that picks out the real ones."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from trailsift.engine.insights import statistics
from trailsift.engine.insights.answer import Citation
from trailsift.engine.insights.runs import Run, grouped
from trailsift.engine.insights.statistics import ALPHA, Margins
from trailsift.engine.insights.traits import Kind

Timing = Literal["beforeStep", "duringStep"]
_DAY_MS = 86_400_000


class Candidate(NamedTuple):
    """A statement about runs, such as "has this request". Sets of runs are bit masks, as in `traits`."""

    kind: Kind
    name: str
    cohort: int
    # The runs that it can be asked of, and those of them that it is true of.
    compared: int
    holds: int
    # Runs are compared only with others in the same one of these sets.
    strata: tuple[int, ...]
    lacks: bool = False
    example: Citation | None = None
    timing: Timing | None = None
    lead_ms: float = 0


class Significance(NamedTuple):
    candidate: Candidate
    # Within strata, and corrected for the other candidates.
    p: float
    # Of all the compared runs in one table: how cleanly the candidate parts them.
    pooled_p: float


def run_set(positions: Iterable[int]) -> int:
    return sum(1 << position for position in positions)


def run_sets(runs: Sequence[Run], key: Callable[[Run], Hashable]) -> dict[Hashable, int]:
    return {value: run_set(members) for value, members in grouped(range(len(runs)), lambda at: key(runs[at])).items()}


def setup_candidates(runs: Sequence[Run], cohort: int, compared: int, failed: int) -> Iterator[Candidate]:
    """Devices are compared within a build, and app versions and CI agents within a device."""
    by_device = tuple(run_sets(runs, lambda run: run.device).values())
    by_build = tuple(run_sets(runs, lambda run: run.build).values())
    if all(sum(bool(build & device) for device in by_device) == 1 for build in by_build):
        # Each device has CI jobs of its own.
        by_build = tuple(run_sets(runs, lambda run: (run.started_at_ms or 0) // _DAY_MS).values())
    facts: list[tuple[Kind, Callable[[Run], str | None], tuple[int, ...]]] = [
        ("platform", lambda run: run.platform, by_build),
        ("device", lambda run: run.device, by_build),
        ("appVersion", lambda run: run.app_version, by_device),
        ("ciAgent", lambda run: run.ci_agent_name, by_device),
    ]
    for kind, fact, strata in facts:
        sets = run_sets(runs, fact)
        known = compared & ~sets.pop(None, 0)
        named = {str(value): members for value, members in sets.items()}
        if kind == "appVersion":
            versions, members = list(named), list(named.values())
            named |= {f"{versions[at]} and later": sum(members[at:]) for at in range(1, len(versions) - 1)}
        for name, holds in named.items():
            if failing := holds & known & failed:
                example = Citation(runs[failing.bit_length() - 1].session_id)
            else:
                example = None
            yield Candidate(kind, name, cohort, known, holds & known, strata, example=example)


def margins_of(candidate: Candidate, failed: int) -> tuple[Margins, ...]:
    parts = (stratum & candidate.compared for stratum in candidate.strata)
    return tuple(
        Margins(part.bit_count(), (part & failed).bit_count(), (part & candidate.holds).bit_count()) for part in parts
    )


def significant(candidates: Iterable[Candidate], failed: int) -> tuple[list[Significance], int]:
    """The candidates that chance does not explain, and the factor that their p-values were multiplied by."""
    # Candidates that are true of the very same runs stand or fall together, so they are one test.
    tests = grouped(candidates, lambda each: (each.compared, each.holds, each.strata))
    margins = {key: margins_of(alike[0], failed) for key, alike in tests.items()}
    least = {key: statistics.least_p(strata) for key, strata in margins.items()}
    factor = statistics.tarone_factor(list(least.values()))
    verdicts: list[Significance] = []
    for key, alike in tests.items():
        compared, holds, _ = key
        both = (holds & failed).bit_count()
        if least[key] * factor > ALPHA or not statistics.is_above_chance(margins[key], both):
            continue
        if (p := statistics.exact_p(margins[key], both) * factor) <= ALPHA:
            pooled = Margins(compared.bit_count(), (compared & failed).bit_count(), holds.bit_count())
            verdicts += (Significance(candidate, p, statistics.exact_p([pooled], both)) for candidate in alike)
    return verdicts, factor
