"""The tests of significance. Every p-value here is one-sided."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from math import atan, comb, cos, pi, prod, sin, sqrt
from typing import NamedTuple

# The chance that a command makes any false claim, over all the candidates it tests.
ALPHA = 0.05


class Margins(NamedTuple):
    """The totals of one stratum's two-by-two table."""

    runs: int
    failing: int
    having: int


@lru_cache(maxsize=4096)
def _hypergeometric(margins: Margins) -> list[float]:
    """The chance of each count, from 0, of runs that both fail and have the trait, were the two unrelated."""
    runs, failing, having = margins
    ways = comb(runs, having)
    return [comb(failing, both) * comb(runs - failing, having - both) / ways for both in range(min(margins) + 1)]


def exact_p(strata: Sequence[Margins], both: int) -> float:
    """The exact Cochran-Mantel-Haenszel test, which for one stratum is Fisher's.

    It gives the chance that `both` or more of the failing runs have the trait if, within each stratum, outcomes
    were dealt at random.
    """
    # Only totals that fall short of the greatest by this much or less matter, so the sum is built from the top.
    slack = sum(map(min, strata)) - both
    short_by = [1.0]
    for margins in strata:
        chances = _hypergeometric(margins)[::-1]
        combined = [0.0] * min(slack + 1, len(short_by) + len(chances) - 1)
        for before, chance_before in enumerate(short_by):
            for here, chance in enumerate(chances[: len(combined) - before]):
                combined[before + here] += chance_before * chance
        short_by = combined
    return min(1.0, sum(short_by))


def least_p(strata: Sequence[Margins]) -> float:
    """The smallest value that `exact_p` can take with these totals."""
    return prod(
        comb(max(failing, having), min(failing, having)) / comb(runs, min(failing, having))
        for runs, failing, having in strata
    )


def is_above_chance(strata: Sequence[Margins], both: int) -> bool:
    """Whether the count is a standard deviation above its mean. One that is not needs no exact test."""
    mean = sum(failing * having / runs for runs, failing, having in strata if runs)
    variance = sum(
        failing * having * (runs - failing) * (runs - having) / (runs * runs * (runs - 1))
        for runs, failing, having in strata
        if runs > 1
    )
    return both > mean + sqrt(variance)


def tarone_factor(least_ps: Sequence[float]) -> int:
    """Bonferroni's multiplier, counting only the tests whose totals allow significance (Tarone's correction)."""
    ordered, factor = sorted(least_ps), 1
    while bisect_right(ordered, ALPHA / factor) > factor:
        factor += 1
    return factor


def wilson_floor(hits: float, tries: float) -> float:
    """The lower end of Wilson's 95% interval for a rate."""
    z = 1.96
    return (hits + z * z / 2 - z * sqrt(hits * (tries - hits) / tries + z * z / 4)) / (tries + z * z)


def student_p(t: float, freedom: int) -> float:
    """The upper tail of Student's t, by its finite series for whole degrees of freedom."""
    angle = atan(t / sqrt(freedom))
    odd = freedom % 2
    term, series = cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = (angle + sin(angle) * series) * 2 / pi if odd else sin(angle) * series
    return max(0.0, (1 - inside) / 2)
