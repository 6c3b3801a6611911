"""The order of builds, which of them are recent, and the build that a skipped test belongs to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import msgspec

from trailsift.snapshot.ci import Skip, build_of
from trailsift.snapshot.store.commits import HOUR_MS, BuildSpan

# A build's name and branch.
BuildKey = tuple[str | None, str | None]

RECENT_DAYS = 30
LEAST_RECENT_BUILDS = 50
MOST_RECENT_SESSIONS = 1_000_000
_BATCH_SESSIONS = 150_000
_DAY_MS = 24 * HOUR_MS
_SKIP_REACH_MS = 6 * HOUR_MS
# Not even a job that is run again after a weekend makes one build last this long.
_LONGEST_BUILD_MS = 5 * _DAY_MS


def key_of(build: BuildSpan) -> BuildKey:
    return build.build, build.branch


def in_order(builds: Iterable[BuildSpan]) -> list[BuildSpan]:
    """The builds that ran something, in the order that they began. Among equals, build 9 comes before build 10."""
    ran = (each for each in builds if each.sessions)
    return sorted(ran, key=lambda e: (e.first_ms or 0, len(e.build or ""), e.build or "", e.branch or ""))


def recent(builds: Sequence[BuildSpan]) -> list[BuildSpan]:
    """Of builds in order, those of the last 30 days in which any ran, up to a million sessions, and at least 50."""
    since = max((each.last_ms or 0 for each in builds), default=0) - RECENT_DAYS * _DAY_MS
    kept: list[BuildSpan] = []
    sessions = 0
    for build in reversed(builds):
        is_recent = (build.last_ms or 0) >= since and sessions + build.sessions <= MOST_RECENT_SESSIONS
        if is_recent or len(kept) < LEAST_RECENT_BUILDS:
            kept.append(build)
        sessions += build.sessions
    return kept[::-1]


def latest(builds: Sequence[BuildSpan], sessions: int) -> list[BuildSpan]:
    """Of builds in order, the last ones that have no more than so many sessions in all, and at least one."""
    totals = accumulate(build.sessions for build in reversed(builds))
    return list(builds[-max(1, sum(total <= sessions for total in totals)) :])


def in_batches(builds: Sequence[BuildSpan]) -> Iterator[Sequence[BuildSpan]]:
    """Verdicts cost memory by the session, so a long history is read some builds at a time."""
    start = sessions = 0
    for end, build in enumerate(builds, 1):
        sessions += build.sessions
        if sessions >= _BATCH_SESSIONS or end == len(builds):
            yield builds[start:end]
            start, sessions = end, 0


def main_branch(builds: Iterable[BuildSpan]) -> str | None:
    """The branch with the most builds."""
    return next((branch for branch, _ in Counter(each.branch for each in builds).most_common(1)), None)


def is_reused(build: BuildSpan) -> bool:
    """Whether its runs are so far apart that its number must have been given out twice."""
    return (build.last_ms or 0) - (build.first_ms or 0) > _LONGEST_BUILD_MS


def needs_placing(skip: Skip) -> bool:
    """A skip's record names no CI job, so without tags it has only a day for its build."""
    return skip.recorded_at_ms is not None and not build_of(skip.tags, None, None)


def placed(skip: Skip, builds: Sequence[BuildSpan]) -> Skip:
    """The skip in the build that was running when it was recorded, else in the nearest within six hours."""
    if not needs_placing(skip):
        return skip
    at, branch = skip.recorded_at_ms or 0, skip.tags.get("branch")

    def distance(build: BuildSpan) -> tuple[int, int]:
        first, last = build.first_ms or 0, build.last_ms or 0
        return max(0, first - at, at - last), min(abs(first - at), abs(last - at))

    nearest = min((each for each in builds if branch in (None, each.branch)), key=distance, default=None)
    if nearest is None or distance(nearest)[0] > _SKIP_REACH_MS:
        return skip
    tags = skip.tags if nearest.branch is None else {**skip.tags, "branch": nearest.branch}
    return msgspec.structs.replace(skip, build=nearest.build, tags=tags)
