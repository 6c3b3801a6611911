"""What `pack` sends to its workers and gets back. Nothing here loads PyArrow."""

from collections.abc import Sequence

import msgspec

from trailsift.snapshot.ci import Facts
from trailsift.snapshot.commits import SessionEntry, ShardEntry
from trailsift.snapshot.discovery import Source, Unreadable
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.redaction import Redaction
from trailsift.snapshot.storage import Storage


class PackOptions(msgspec.Struct):
    storage: Storage
    keep: frozenset[str] = frozenset()
    keep_failed: frozenset[str] = frozenset()
    facts: Facts = msgspec.field(default_factory=Facts)
    redaction: Redaction | None = None
    filter: SessionFilter | None = None
    level: int = 9

    def parts(self, *, failed: bool) -> frozenset[str]:
        return self.keep | self.keep_failed if failed else self.keep


class PackItem(msgspec.Struct):
    """A session to pack, with what an earlier copy of it already had."""

    source: Source
    kept: frozenset[str] = frozenset()
    tags: dict[str, str] = {}


class PackTask(msgspec.Struct):
    options: PackOptions
    items: Sequence[PackItem]


class Packed(msgspec.Struct):
    source: Source
    # The same object as in its shard's entry.
    entry: SessionEntry
    input_bytes: int
    problems: int


class TaskResult(msgspec.Struct):
    shards: list[ShardEntry] = []
    packed: list[Packed] = []
    unreadable: list[Unreadable] = []
    filtered: int = 0
    redacted_values: int = 0


def run_task(task: PackTask) -> TaskResult:
    from trailsift.snapshot.pack_worker import pack_run

    return pack_run(task)
