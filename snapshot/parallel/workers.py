"""Runs a function over shards of work, in this process, on all cores or on a cluster, with results in order."""

import gc
import math
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import TypeVar

from trailsift.snapshot.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]

# The most work in one task, counted in sessions that have all their captures.
TASK_SESSIONS = 160
# Starting a worker costs about as much as reading this many sessions.
_SESSIONS_PER_START = 24


def job_count(jobs: int | None, sessions: float) -> int:
    """How many processes to use: as many as were asked for, else as many as the cores and the work justify."""
    if jobs is not None:
        if jobs < 1:
            raise UsageError(f"--jobs must be at least 1, not {jobs}.")
        return jobs
    if sessions < 2 * _SESSIONS_PER_START:
        return 1
    from loky import cpu_count

    return min(int(cpu_count()), int(sessions // _SESSIONS_PER_START))


def even_runs(
    items: Sequence[Item], jobs: int, longest: int = TASK_SESSIONS, weigh: Callable[[Item], float] = lambda item: 1
) -> list[Sequence[Item]]:
    """The items in runs of at most about that weight, so many that no worker is left idle at the end."""
    if not items:
        return []
    ends = list(accumulate(map(weigh, items)))
    count = jobs * max(1, math.ceil(ends[-1] / (jobs * longest)))
    cuts = sorted({0, *(bisect_right(ends, ends[-1] * run / count) for run in range(1, count)), len(items)})
    return [items[start:end] for start, end in pairwise(cuts)]


@contextmanager
def rare_collections() -> Iterator[None]:
    """Reading makes millions of small objects and few cycles, so looking for cycles that often is wasted."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        # One stray cycle can hold a whole shard.
        gc.collect(1)


def map_in_order(
    function: Callable[[Item], Result], tasks: Sequence[Item], jobs: int, cluster: str | None = None
) -> Generator[Result, None, None]:
    """At most two tasks for each worker are under way, so results never pile up.

    Tasks travel by cloudpickle and results by pickle. Workers start soonest while this process has no other thread.
    """
    if cluster is not None and tasks:
        from trailsift.snapshot.parallel.cluster import map_on_cluster

        return map_on_cluster(function, tasks, cluster)
    if jobs == 1 or len(tasks) < 2:
        return (function(task) for task in tasks)
    from trailsift.snapshot.parallel.pool import map_on_processes

    return map_on_processes(function, tasks, min(jobs, len(tasks)))
