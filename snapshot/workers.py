"""Runs a function over shards of work, in this process or on all cores, and gives the results in order."""

import gc
import math
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from trailsift.snapshot.errors import TrailsiftError, UsageError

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


def even_runs(items: Sequence[Item], jobs: int) -> list[Sequence[Item]]:
    """The items in runs of at most a shard's length, so many that no worker is left idle at the end."""
    count = min(len(items), jobs * math.ceil(len(items) / (jobs * SHARD_SESSIONS)))
    return [items[len(items) * run // count : len(items) * (run + 1) // count] for run in range(count)]


@contextmanager
def rare_collections() -> Iterator[None]:
    """Reading makes millions of small objects and no cycles, so looking for cycles that often is wasted."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _start_worker() -> None:
    # Ctrl-C reaches the whole process group. The parent alone answers it, by stopping the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a survey prints must not end up among the results.
    os.dup2(2, 1)


def map_in_order(function: Callable[[Item], Result], tasks: Sequence[Item], jobs: int) -> Iterator[Result]:
    """At most two tasks for each worker are under way, so results never pile up."""
    if jobs == 1 or len(tasks) < 2:
        yield from map(function, tasks)
        return
    from loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(min(jobs, len(tasks)), timeout=60, initializer=_start_worker)
    under_way: deque[Any] = deque()
    try:
        for task in tasks:
            under_way.append(pool.submit(function, task))
            if len(under_way) >= 2 * jobs:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    except BrokenProcessPool as error:
        raise TrailsiftError(
            "A worker process died, so the run was stopped. It may have run out of memory, or a survey may have "
            f"crashed it. Try fewer --jobs, or --jobs 1 to see where it happens. ({' '.join(str(error).split()[-12:])})"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
