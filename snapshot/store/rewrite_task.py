"""Which stored sessions are to go into which new shard. Nothing here loads PyArrow."""

from collections.abc import Iterable
from typing import NamedTuple

from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.limits import SHARD_BYTES
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.state import LiveShard


class ShardShare(NamedTuple):
    """Some sessions of a shard, with the entries they are to have."""

    shard: LiveShard
    entries: list[SessionEntry]
    # The rules to apply to them on the way, and values to hide besides.
    redaction: Redaction | None = None
    given: tuple[str, ...] = ()

    @property
    def share(self) -> float:
        stored = self.shard.entry
        return sum(entry.mask.bit_count() for entry in self.entries) / (stored.session_count + stored.skips)

    @property
    def weight(self) -> int:
        return round(self.shard.entry.weight * self.share)


class RewriteTask(NamedTuple):
    storage: Storage
    pieces: list[ShardShare]


def plan_rewrites(storage: Storage, pieces: Iterable[ShardShare]) -> list[RewriteTask]:
    """Neighbours in time go together, as many as fit in a shard, so that a shard stays a stretch of time."""
    tasks: list[RewriteTask] = []
    weight = 0
    for piece in sorted(pieces, key=lambda piece: piece.shard.entry.first_ms):
        weight += piece.weight
        if not tasks or weight > SHARD_BYTES:
            tasks.append(RewriteTask(storage, []))
            weight = piece.weight
        tasks[-1].pieces.append(piece)
    return tasks
