"""The part of `pack` that runs in a worker: a run of sessions in, shard files out."""

from trailsift.snapshot.discovery import Unreadable
from trailsift.snapshot.pack_task import Packed, PackTask, TaskResult
from trailsift.snapshot.readers.session import read_session
from trailsift.snapshot.shard_builder import StoredShardBuilder, tagged
from trailsift.snapshot.workers import rare_collections


@rare_collections()
def pack_run(task: PackTask) -> TaskResult:
    options, result = task.options, TaskResult()
    builder = StoredShardBuilder(options.storage, options.redaction, options.level)

    def finish_shard() -> None:
        if builder.sessions:
            result.shards.append(builder.finish())
            result.redacted_values += builder.redacted_values

    for item in task.items:
        records = read_session(item.source)
        if isinstance(records, Unreadable):
            result.unreadable.append(records)
            continue
        tags = {**item.tags, **options.facts.tags_for(records.id)}
        if options.filter and not options.filter.matches(tagged(records.summary, tags)):
            result.filtered += 1
            continue
        # A shard holds an id only once. Which copy counts is settled when all the results are in.
        if builder.is_full or any(entry.id == records.id for entry in builder.sessions):
            finish_shard()
            builder = StoredShardBuilder(options.storage, options.redaction, options.level)
        entry = builder.add(records, tags, item.kept | options.parts(failed=records.summary["failed"]))
        result.packed.append(Packed(item.source, entry, sum(records.files.sizes.values()), len(records.problems.rows)))
    finish_shard()
    return result
