"""The part of `pack` that runs in a worker: a run of sessions in, shard files out."""

from trailsift.snapshot.ci import tagged
from trailsift.snapshot.formats.snapshots.reader import read_snapshot
from trailsift.snapshot.formats.snapshots.source import SnapshotSource
from trailsift.snapshot.formats.trailblaze.session import read_session
from trailsift.snapshot.inputs.files import IMAGE, SessionFiles
from trailsift.snapshot.keep import lists_files
from trailsift.snapshot.packing.task import Packed, PackTask, TaskResult
from trailsift.snapshot.parallel.workers import rare_collections
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.shard_builder import StoredShardBuilder


@rare_collections()
def pack_run(task: PackTask) -> TaskResult:
    options, result = task.options, TaskResult()
    builder = StoredShardBuilder(options.storage, task.redaction, options.level)

    def finish_shard() -> None:
        if builder.sessions:
            result.shards.append(builder.finish())
            result.redacted_values += builder.redacted_values

    for item in task.items:
        source = item.source
        is_snapshot = isinstance(source, SnapshotSource)
        records = read_snapshot(source) if isinstance(source, SnapshotSource) else read_session(source)
        if isinstance(records, Unreadable):
            result.unreadable.append(records)
            continue
        tags = options.tags_for(records.id, item.earlier)
        if options.filter and not options.filter.matches(tagged(records.summary, tags)):
            result.filtered += 1
            continue
        # A shard holds an id only once. Which copy counts is settled when all the results are in.
        if builder.is_full or any(entry.id == records.id for entry in builder.sessions):
            finish_shard()
            builder = StoredShardBuilder(options.storage, task.redaction, options.level)
        kept = options.parts(failed=records.summary["failed"]).union(item.earlier.kept if item.earlier else ())
        entry = builder.add(records, tags, () if is_snapshot else kept)
        entry.from_snapshot = is_snapshot
        unlisted = {} if is_snapshot or lists_files(kept) else _file_counts(records.files)
        result.packed.append(
            Packed(item, entry, sum(records.files.sizes.values()), len(records.problems.rows), unlisted)
        )
    finish_shard()
    return result


def _file_counts(files: SessionFiles) -> dict[str, int]:
    images = sum(1 for name in files.sizes if not name.endswith(".json") and IMAGE.search(name))
    return {"screenshots": images, "files": len(files.sizes) - images}
