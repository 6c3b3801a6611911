"""`pack`: decides which sessions need packing, has workers write their shards, and commits them in one step."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.ci import Skip
from trailsift.snapshot.commits import Commit, SessionEntry, ShardEntry, write_commit
from trailsift.snapshot.discovery import Batch, Input, Source, Unreadable, discover
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.files import SessionFiles
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.keep import covers, parse_parts
from trailsift.snapshot.pack_task import Packed, PackItem, PackOptions, PackTask, run_task
from trailsift.snapshot.redaction import STANDARD, Redaction
from trailsift.snapshot.storage import open_storage
from trailsift.snapshot.store import StoreState
from trailsift.snapshot.text import plural
from trailsift.snapshot.workers import Progress, even_runs, job_count, map_in_order


class PackResult(msgspec.Struct, rename="camel"):
    """What a pack did. Every session it found is in one of the first five counts, or in `unreadable`."""

    schema_version: int = 1
    packed: int = 0
    unchanged: int = 0
    duplicates: int = 0
    pruned: int = 0
    filtered: int = 0
    unreadable: list[Unreadable] = []
    # How many of those packed took the place of an earlier copy.
    replaced: int = 0
    skipped_trails: int = 0
    problems: int = 0
    # Cells, by `<table>.<column>`.
    dropped: dict[str, int] = {}
    redacted_values: int = 0
    input_bytes: int = 0
    stored_bytes: int = 0
    notes: list[str] = []


def pack(
    inputs: Input | Iterable[Input],
    out: Input,
    *,
    keep: str | Iterable[str] = (),
    keep_failed: str | Iterable[str] = (),
    tags: Mapping[str, str] | None = None,
    redact: bool = True,
    redact_keys: Iterable[str] = (),
    allow_keys: Iterable[str] = (),
    filter: SessionFilter | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> PackResult:
    """Adds the sessions in `inputs` to the store at `out`, which is created if need be.

    Args:
        keep: Heavy parts to keep: `trees`, `bodies`, `llm`, `screenshots`, `files`, `files:GLOB` or `all`.
        keep_failed: The same, for failed sessions only.
        tags: Facts to record with each session, such as `{"branch": "main"}`.
        redact_keys: More keys whose values are secret.
        allow_keys: Keys that look secret but are not, such as `page_token`.
        jobs: How many processes to use. All cores by default.
        progress: Called with the number of sessions done, and the total.
    """
    if filter and filter.where:
        raise UsageError("pack() cannot judge a SQL condition. Query the ids first, and pass them as session_ids.")
    redaction = Redaction.of(redact_keys, allow_keys)
    if redaction != STANDARD and not redact:
        raise UsageError("--redact-key and --allow-key adjust redaction, which --no-redact turns off. Choose one.")
    options = PackOptions(open_storage(os.fspath(out)), parse_parts(keep), parse_parts(keep_failed), filter=filter)
    options.redaction = redaction if redact else None
    with discover(inputs) as batch:
        batch.facts.given = {name: jsonio.whole_characters(str(value)) for name, value in (tags or {}).items()}
        return pack_batch(batch, options, jobs, progress)


def pack_batch(batch: Batch, options: PackOptions, jobs: int | None, progress: Progress | None = None) -> PackResult:
    job_count(jobs, 0)
    options.storage.create()
    options.facts = batch.facts
    run = _Run(options, jobs, progress)
    run.result.unreadable += batch.unreadable
    run.result.notes += batch.notes
    items = [item for source in batch.sources if (item := run.triage(source))]
    # Only reading a changed session tells which one it replaces. If that had more kept, it is packed again.
    while items:
        items = run.pack(items)
    run.commit(batch.skips)
    return run.result


class _Run:
    def __init__(self, options: PackOptions, jobs: int | None, progress: Progress | None) -> None:
        self.result = PackResult()
        self._options = options
        self._jobs = jobs
        self._progress = progress
        self._state = state = StoreState(options.storage.location)
        self._by_stamp = {entry.stamp: entry for entry in state.sessions.values() if entry.stamp}
        self._by_fingerprint = {entry.fingerprint: entry for entry in state.sessions.values()}
        known = self._by_fingerprint.keys() | state.pruned_fingerprints
        self._layouts = {fingerprint[: len(fingerprint) // 2] for fingerprint in known}
        # The first fingerprint and path met for each id in this run.
        self._claims: dict[str, tuple[str, str]] = {}
        self._shards: list[ShardEntry] = []
        self._still_unredacted = 0

    def triage(self, source: Source) -> PackItem | None:
        """What to pack for a source, or None if the store has it already."""
        if not self._layouts:
            return PackItem(source)
        try:
            fingerprints = self._known_fingerprints(source.open())
        except UnreadableError:
            return PackItem(source)
        if self._state.pruned_fingerprints.intersection(fingerprints):
            self.result.pruned += 1
            return None
        earlier = next((self._by_fingerprint[each] for each in fingerprints if each in self._by_fingerprint), None)
        if earlier is None:
            return PackItem(source)
        if self._wants_more_than(earlier):
            return PackItem(source, frozenset(earlier.kept), earlier.tags)
        if self._claim(earlier, source):
            self.result.unchanged += 1
            self._still_unredacted += earlier.redaction is None and self._options.redaction is not None
        return None

    def _known_fingerprints(self, files: SessionFiles) -> list[str]:
        """The fingerprints that the files may have in the store. Their content is read only as a last resort."""
        if files.layout not in self._layouts:
            return []
        if entry := self._by_stamp.get(files.stamp()):
            return [entry.fingerprint]
        return [files.fingerprint(), files.fingerprint(with_name=True)]

    def _wants_more_than(self, entry: SessionEntry) -> bool:
        options = self._options
        return (
            not covers(entry.kept, options.parts(failed=entry.failed))
            or not options.facts.tags_for(entry.id).items() <= entry.tags.items()
            or options.redaction not in (STANDARD, entry.redaction)
        )

    def _claim(self, entry: SessionEntry, source: Source) -> bool:
        """Whether this is the first session of its id in the run. A later one is a duplicate or a conflict."""
        if entry.id not in self._claims:
            self._claims[entry.id] = entry.fingerprint, source.path
            return True
        fingerprint, first_path = self._claims[entry.id]
        if fingerprint == entry.fingerprint:
            self.result.duplicates += 1
        else:
            self.result.unreadable.append(Unreadable.conflict(entry.id, source.path, first_path))
        return False

    def pack(self, items: list[PackItem]) -> list[PackItem]:
        """Writes shards for the items, and returns those that must be packed again."""
        jobs, done, again = job_count(self._jobs, len(items)), 0, []
        tasks = [PackTask(self._options, run) for run in even_runs(items, jobs)]
        if self._progress:
            self._progress(0, len(items))
        for task, outcome in zip(tasks, map_in_order(run_task, tasks, jobs), strict=True):
            self._shards += outcome.shards
            self.result.unreadable += outcome.unreadable
            self.result.filtered += outcome.filtered
            self.result.redacted_values += outcome.redacted_values
            again += [item for packed in outcome.packed if (item := self._settle(packed))]
            done += len(task.items)
            if self._progress:
                self._progress(done, len(items))
        return again

    def _settle(self, packed: Packed) -> PackItem | None:
        entry, earlier = packed.entry, self._state.sessions.get(packed.entry.id)
        if earlier and not (covers(entry.kept, earlier.kept) and earlier.tags.keys() <= entry.tags.keys()):
            return PackItem(packed.source, frozenset(earlier.kept), earlier.tags)
        if self._claim(entry, packed.source):
            entry.version = self._state.highest_versions.get(entry.id, 0) + 1
            self.result.packed += 1
            self.result.replaced += earlier is not None
            self.result.input_bytes += packed.input_bytes
            self.result.problems += packed.problems
        return None

    def commit(self, skips: list[Skip]) -> None:
        commit = Commit.new()
        commit.shards = [shard for shard in self._shards if any(entry.version for entry in shard.sessions)]
        prepared = {skip.key: self._prepared(skip) for skip in skips}
        commit.skipped = [skip for key, skip in prepared.items() if self._state.skips.get(key) != skip]
        if commit.shards or commit.skipped:
            self.result.stored_bytes = write_commit(self._options.storage, commit)
        self.result.stored_bytes += sum(file.bytes for shard in commit.shards for file in shard.files.values())
        self.result.skipped_trails = len(prepared)
        if self._still_unredacted:
            self.result.notes.append(
                f"{plural(self._still_unredacted, 'unchanged session')} stay unredacted, as first packed. "
                "Pack into a new store to redact them."
            )

    def _prepared(self, skip: Skip) -> Skip:
        earlier = self._state.skips.get(skip.key, skip)
        skip = skip.tagged({**earlier.tags, **self._options.facts.tags_for(skip.session_id)})
        if redaction := self._options.redaction:
            skip.title, skip.reason = (each and redaction.text(each) for each in (skip.title, skip.reason))
            skip.metadata = jsonio.loads(redaction.json(jsonio.dumps(skip.metadata)))
        return skip
