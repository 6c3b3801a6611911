"""Which stored sessions are to go into which new shard. Nothing here loads PyArrow."""

from collections.abc import Iterable
from typing import NamedTuple

from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.parallel.workers import SHARD_BYTES, SHARD_SESSIONS
from trailsift.snapshot.store.commits import SessionEntry, ShardEntry
from trailsift.snapshot.store.state import LiveShard


class Piece(NamedTuple):
    """Some sessions of a shard, with the entries they are to have."""

    shard: LiveShard
    entries: list[SessionEntry]

    @property
    def share(self) -> float:
        return len(self.entries) / len(self.shard.entry.sessions)

    @property
    def weight(self) -> int:
        return round(self.shard.entry.weight * self.share)


class RewriteTask(NamedTuple):
    storage: Storage
    pieces: list[Piece]


def plan_rewrites(storage: Storage, pieces: Iterable[Piece]) -> list[RewriteTask]:
    """Neighbours go together, as many as fit in a shard, so that a shard stays a stretch of time."""
    tasks: list[RewriteTask] = []
    sessions = weight = 0
    for piece in pieces:
        sessions, weight = sessions + len(piece.entries), weight + piece.weight
        if not tasks or sessions > SHARD_SESSIONS or weight > SHARD_BYTES:
            tasks.append(RewriteTask(storage, []))
            sessions, weight = len(piece.entries), piece.weight
        tasks[-1].pieces.append(piece)
    return tasks


def run_rewrite(task: RewriteTask) -> ShardEntry:
    from trailsift.snapshot.store.rewrite import rewrite

    return rewrite(task)
