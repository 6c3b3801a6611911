"""Runs a function over shards of work, in this process, on all cores or on a cluster, with results in order."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from trailsift.snapshot.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]

SHARD_SESSIONS = 160
SHARD_BYTES = 128 << 20
# Starting a worker costs about as much as reading this many sessions.
_SESSIONS_PER_START = 24


def job_count(jobs: int | None, sessions: int) -> int:
    """How many processes to use: as many as were asked for, else as many as the cores and the work justify."""
    if jobs is not None:
        if jobs < 1:
            raise UsageError(f"--jobs must be at least 1, not {jobs}.")
        return jobs
    if sessions < 2 * _SESSIONS_PER_START:
        return 1
    from loky import cpu_count

    return min(int(cpu_count()), sessions // _SESSIONS_PER_START)


def even_runs(items: Sequence[Item], jobs: int, longest: int = SHARD_SESSIONS) -> list[Sequence[Item]]:
    """The items in runs of at most that length, so many that no worker is left idle at the end."""
    count = min(len(items), jobs * math.ceil(len(items) / (jobs * longest)))
    return [items[len(items) * run // count : len(items) * (run + 1) // count] for run in range(count)]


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
) -> Iterator[Result]:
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
