"""Has workers write the new shards. Only they load PyArrow."""

from collections.abc import Sequence
from contextlib import closing

from trailsift.snapshot.limits import SHARD_BYTES
from trailsift.snapshot.parallel.workers import TASK_SESSIONS, Progress, job_count, map_in_order
from trailsift.snapshot.store.commits import ShardEntry
from trailsift.snapshot.store.rewrite_task import RewriteTask


def rewrite_all(
    tasks: Sequence[RewriteTask], jobs: int | None, cluster: str | None = None, progress: Progress | None = None
) -> list[ShardEntry]:
    work = sum(piece.weight for task in tasks for piece in task.pieces) * TASK_SESSIONS / SHARD_BYTES
    shards = []
    with closing(map_in_order(_run, tasks, job_count(jobs, work), cluster)) as written:
        for shard in written:
            shards.append(shard)
            if progress:
                progress(len(shards), len(tasks))
    return shards


def _run(task: RewriteTask) -> ShardEntry:
    from trailsift.snapshot.store.rewrite import rewrite

    return rewrite(task)
