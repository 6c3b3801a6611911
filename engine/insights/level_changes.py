"""Where the level of a series changed, by more than its noise explains.

A stretch is searched for the split, or the episode, that stands out most by rank. That search is repeated on shuffles
of the stretch, which pays for having looked everywhere and assumes nothing of the noise's shape. Shuffling does assume
that neighbours are unrelated and alike in spread, so each change must then also pass a t-test that does not.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from math import inf, sqrt
from operator import mul, sub
from random import Random
from statistics import NormalDist, fmean
from typing import NamedTuple

# Fewer values than this cannot stand out from their own shuffles.
LEAST_VALUES = 10
_LEAST_SIDE = 3
_SHUFFLES = 299
# A search that so many shuffles match has found nothing. This makes the level of the test 2%.
_MATCHES = 6
_LEAST_T = 5.0
_MOST_CORRELATION = 0.9
# A position stays a candidate while it is no more than e^3, or 20, times less likely than the best.
_LOG_ODDS = 3.0


class LevelChange(NamedTuple):
    """`at` is the first position of the new level, which may really be any from `earliest` to `latest`."""

    at: int
    earliest: int
    latest: int
    shift: float


class _Level(NamedTuple):
    mean: float
    low: float
    high: float
    # Of the values drawn in to `low` and `high`.
    residuals: list[float]
    variance: float


def level_changes(values: Sequence[float], trim: float) -> list[LevelChange]:
    """`trim` is the share of a level's values, at either end, that is taken for outliers."""
    cuts = sorted(_cuts(values, 0, len(values)))
    while cuts:
        for index in range(len(cuts)):
            cuts[index] = _placed(values, [0, *cuts, len(values)][index : index + 3], trim).at
        strengths = _strengths([_level(values[start:end], trim) for start, end in pairwise([0, *cuts, len(values)])])
        if min(strengths) >= _LEAST_T:
            break
        del cuts[strengths.index(min(strengths))]
    edges = [0, *cuts, len(values)]
    return [_placed(values, edges[index : index + 3], trim, stays=True) for index in range(len(cuts))]


def _cuts(values: Sequence[float], start: int, end: int) -> Iterator[int]:
    if end - start < LEAST_VALUES or len(set(values[start:end])) == 1:
        return
    scores, search = _normal_scores(values[start:end]), _Search(end - start)
    found, cuts = search.best(scores)
    # Seeded, so that one history always gets one answer.
    random, matches = Random(0), 0
    for _ in range(_SHUFFLES):
        random.shuffle(scores)
        matches += search.greatest(scores) >= found - 1e-9
        if matches >= _MATCHES:
            return
    yield from (start + cut for cut in cuts)
    for first, last in pairwise([0, *cuts, end - start]):
        yield from _cuts(values, start + first, start + last)


def _normal_scores(values: Sequence[float]) -> list[float]:
    """Each value's rank as a normal quantile, about a mean of 0. Equal values share a score."""
    scores, rank, quantile = [0.0] * len(values), 0, NormalDist().inv_cdf
    for _, equal in groupby(sorted(range(len(values)), key=values.__getitem__), values.__getitem__):
        places = list(equal)
        for place in places:
            scores[place] = quantile((rank + (len(places) + 1) / 2) / (len(values) + 1))
        rank += len(places)
    mean = fmean(scores)
    return [score - mean for score in scores]


class _Search:
    """Tries every split, and episodes of growing lengths at every position, since a slowdown may have been fixed."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._split_weights = [self._weight(length) for length in range(count + 1)]
        self._lengths: list[int] = []
        length = 5
        while length <= count * 2 // 3 and count >= 2 * LEAST_VALUES:
            self._lengths.append(length)
            length = length * 3 // 2

    def _weight(self, length: int) -> float:
        rest = self._count - length
        return 1 / sqrt(length * rest) if min(length, rest) >= _LEAST_SIDE else 0.0

    def _sizes(self, scores: Sequence[float]) -> Iterator[tuple[int, float, list[float]]]:
        """For splits, given as length 0, and for each length of episode: a weight, and each position's size."""
        sums = list(accumulate(scores, initial=0.0))
        yield 0, 1.0, list(map(abs, map(mul, sums, self._split_weights)))
        for length in self._lengths:
            # There are many more episodes than splits, and they would otherwise drown them out.
            yield length, 0.9 * self._weight(length), list(map(abs, map(sub, sums[length:], sums)))

    def greatest(self, scores: Sequence[float]) -> float:
        return max(weight * max(sizes) for _, weight, sizes in self._sizes(scores))

    def best(self, scores: Sequence[float]) -> tuple[float, list[int]]:
        length, weight, sizes = max(self._sizes(scores), key=lambda each: each[1] * max(each[2]))
        at = sizes.index(max(sizes))
        cuts = [cut for cut in sorted({at, at + length}) if _LEAST_SIDE <= cut <= self._count - _LEAST_SIDE]
        return weight * sizes[at], cuts


def _level(values: Sequence[float], trim: float) -> _Level:
    """Yuen's trimmed mean, and the variance that goes with it."""
    ordered, outliers = sorted(values), round(len(values) * trim)
    inner = ordered[outliers : len(ordered) - outliers]
    drawn_in = [min(max(value, inner[0]), inner[-1]) for value in values]
    centre = fmean(drawn_in)
    residuals = [value - centre for value in drawn_in]
    variance = sum(map(mul, residuals, residuals)) * len(values) / (len(inner) * (len(inner) - 1))
    return _Level(fmean(inner), inner[0], inner[-1], residuals, variance)


def _strengths(levels: Sequence[_Level]) -> list[float]:
    """Each change's t, allowing for noise that lingers from one value to the next."""
    residuals = [each for level in levels for each in level.residuals]
    squares = sum(map(mul, residuals, residuals))
    seen = sum(map(mul, residuals, residuals[1:])) / squares if squares else 0.0
    # Every level that was fitted has hidden some of the correlation.
    correlation = min(max(seen + (1 + 3 * max(seen, 0)) * len(levels) / len(residuals), 0), _MOST_CORRELATION)
    strengths = []
    for one, two in pairwise(levels):
        sizes = len(one.residuals), len(two.residuals)
        # A short level may be calm by luck, so the greater of its own variance and the shared one counts.
        shared = (one.variance * sizes[0] + two.variance * sizes[1]) / sum(sizes)
        variance = max(one.variance, shared) / sizes[0] + max(two.variance, shared) / sizes[1]
        error = sqrt(variance * (1 + correlation) / (1 - correlation))
        strengths.append(abs(two.mean - one.mean) / error if error else inf if two.mean != one.mean else 0.0)
    return strengths


def _placed(values: Sequence[float], edges: Sequence[int], trim: float, *, stays: bool = False) -> LevelChange:
    """Ranks say that there is a change. The values, with outliers drawn in, say better where."""
    start, cut, end = edges
    one, two = _level(values[start:cut], trim), _level(values[cut:end], trim)
    low, high = min(one.low, two.low), max(one.high, two.high)
    shift, middle = two.mean - one.mean, (one.mean + two.mean) / 2
    gains = (shift * (middle - min(max(value, low), high)) for value in values[start:end])
    fits = dict(enumerate(accumulate(gains, initial=0.0), start))
    if not stays:
        cut = max(range(start + _LEAST_SIDE, end - _LEAST_SIDE + 1), key=fits.__getitem__)
    floor = fits[cut] - _LOG_ODDS * max(one.variance, two.variance)
    likely = [at for at in range(start + 1, end) if fits[at] >= floor]
    return LevelChange(cut, likely[0], likely[-1], shift)
