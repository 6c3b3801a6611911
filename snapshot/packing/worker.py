"""The part of `pack` that runs in a worker: a run of sources in, shard files out."""

from trailsift.snapshot.formats.format import Note, read_source
from trailsift.snapshot.formats.records import Bundle, SessionRecords
from trailsift.snapshot.formats.selecting import passing, tags_of
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.keep import IMAGE, lists_files
from trailsift.snapshot.packing.task import NewShard, Packed, PackItem, PackTask, TaskResult
from trailsift.snapshot.parallel.workers import rare_collections
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.shard_builder import StoredShardBuilder


@rare_collections()
def pack_run(task: PackTask) -> TaskResult:
    worker = _Worker(task)
    for position, item in enumerate(task.items):
        for found in read_source(item.source):
            if isinstance(found, Unreadable | Note):
                # A source that is read again has had its say.
                worker.result.said += [] if item.is_again else [found]
            elif not item.is_again or found.id in item.earlier:
                worker.add(found, item, position)
    worker.finish_shard()
    return worker.result


class _Worker:
    def __init__(self, task: PackTask) -> None:
        self.result = TaskResult()
        self._task = task
        # How many of the packed sessions are in finished shards.
        self._finished = 0
        self._options = task.options
        self._builder = self._new_builder()

    def _new_builder(self) -> StoredShardBuilder:
        return StoredShardBuilder(self._options.storage, self._task.redaction, self._options.level, self._task.given)

    def finish_shard(self) -> None:
        if self._builder.entries:
            self.result.shards.append(NewShard(self._builder.finish(), self._builder.entries))
            self.result.redacted_values += self._builder.redacted_values
            for packed in self.result.packed[self._finished :]:
                packed.secrets = self._builder.secrets_of(packed.entry.id)
            self._finished = len(self.result.packed)

    def _without_secrets(self, tags: dict[str, str]) -> dict[str, str]:
        """Tags are in a store's entries and commits too, where no sweep of its tables reaches."""
        return self._task.redaction.data(tags, self._task.given) if self._task.redaction else tags

    def add(self, whole: SessionRecords | Bundle, item: PackItem, position: int) -> None:
        options, source, earlier = self._options, item.source, item.earlier.get(whole.id)
        tags = tags_of(whole, source, options.facts, earlier.tags if earlier else {})
        found, left_out = passing(whole, options.filter, tags)
        tags = self._without_secrets(tags)
        self.result.filtered += 0 if item.is_again else len(left_out)
        if found is None:
            return
        # Which of two copies counts is settled when all the results are in.
        if self._builder.is_full or found.id in self._builder.ids:
            self.finish_shard()
            self._builder = self._new_builder()
        if isinstance(found, Bundle):
            entry = self._builder.add(found, tags, ())
            packed = Packed(position, entry, found.input_bytes, len(found.members("problems")))
            packed.untagged_id = found.untagged_id
        else:
            kept = options.parts(failed=found.summary["failed"]).union(earlier.kept if earlier else ())
            kept = frozenset(found.keepable(kept))
            entry = self._builder.add(found, tags, kept if source.has_parts else ())
            entry.files = found.file_count
            packed = Packed(position, entry, sum(found.files.sizes.values()), len(found.problems.rows))
            packed.unlisted = _file_counts(found.files) if source.has_parts and not lists_files(kept) else {}
            if failure := found.files.failure:
                self.result.said.append(Unreadable(source.path, f"{failure}, so it was not packed. Try again"))
                return
        packed.is_secondhand = found.is_secondhand
        self.result.packed.append(packed)


def _file_counts(files: SessionFiles) -> dict[str, int]:
    images = sum(1 for name in files.sizes if not name.endswith(".json") and IMAGE.search(name))
    return {"screenshots": images, "files": len(files.sizes) - images}
