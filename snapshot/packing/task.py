"""What `pack` sends to its workers and gets back. Nothing here loads PyArrow."""

from collections.abc import Sequence

import msgspec

from trailsift.snapshot.ci import Facts
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.format import Note, Source
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.keep import covers
from trailsift.snapshot.privacy.environment import values_of
from trailsift.snapshot.privacy.redaction import STANDARD, Redaction
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.commits import ShardEntry
from trailsift.snapshot.store.entries import SessionEntry


class PackOptions(msgspec.Struct):
    storage: Storage
    keep: frozenset[str] = frozenset()
    keep_failed: frozenset[str] = frozenset()
    facts: Facts = msgspec.field(default_factory=Facts)
    redaction: Redaction | None = None
    filter: SessionFilter | None = None
    level: int = 9
    repack: bool = False

    def parts(self, *, failed: bool) -> frozenset[str]:
        return self.keep | self.keep_failed if failed else self.keep

    def tags_for(self, session_id: str, *earlier: SessionEntry | None) -> dict[str, str]:
        inherited = {name: value for copy in earlier if copy for name, value in copy.tags.items()}
        return inherited | self.facts.tags_for(session_id)

    def redaction_after(self, earlier: SessionEntry | None) -> Redaction | None:
        """A session keeps its own rules until others are asked for."""
        if earlier and self.redaction == STANDARD:
            return (earlier.redaction or STANDARD).today()
        return self.redaction

    def wants_more_than(self, entry: SessionEntry, source: Source) -> bool:
        return (
            (source.has_parts and not entry.size and not covers(entry.kept, self.parts(failed=entry.failed)))
            or self._adds_tags(entry, self.tags_for(entry.id, entry) | source.tags)
            or self.redaction not in (STANDARD, entry.redaction)
            or (entry.redaction is not None and entry.redaction.is_outdated)
        )

    def _adds_tags(self, entry: SessionEntry, tags: dict[str, str]) -> bool:
        if tags == entry.tags or entry.redaction is None:
            return tags != entry.tags
        return bool(entry.redaction.data(tags, values_of(entry.redaction.redact_env)) != entry.tags)


class PackItem(msgspec.Struct):
    """A source to pack, and by id the copies that it takes the place of, where that is known."""

    source: Source
    earlier: dict[str, SessionEntry] = {}
    # Whether it was read before, so that only those ids are wanted.
    is_again: bool = False


class PackTask(msgspec.Struct):
    options: PackOptions
    items: Sequence[PackItem]
    redaction: Redaction | None
    # The values of its variables, which a worker on another machine could not look up.
    given: tuple[str, ...] = ()


class Packed(msgspec.Struct):
    # Its position among the task's items.
    item: int
    # The same object as in its shard's list.
    entry: SessionEntry
    input_bytes: int
    problems: int
    # Screenshots and other files of which the store has not even a list, by part.
    unlisted: dict[str, int] = {}
    untagged_id: str | None = None
    is_secondhand: bool = False
    secrets: list[str] = []


class NewShard(msgspec.Struct):
    """A shard whose tables are written, and which is sealed once it is known which of its copies count."""

    shard: ShardEntry
    entries: list[SessionEntry]


class TaskResult(msgspec.Struct):
    shards: list[NewShard] = []
    packed: list[Packed] = []
    said: list[Unreadable | Note] = []
    filtered: int = 0
    redacted_values: int = 0
