"""`pack`: decides which sessions need packing, has workers write their shards, and commits them in one step."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import StoreError, UnreadableError, UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.discovery import Batch, Source, discover
from trailsift.snapshot.formats.snapshots.source import SnapshotSource
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.inputs.storage import open_storage
from trailsift.snapshot.keep import covers, parse_parts
from trailsift.snapshot.packing.ledger import Ledger, PackResult
from trailsift.snapshot.packing.merging import open_inputs, pack_stores
from trailsift.snapshot.packing.task import Packed, PackItem, PackOptions, PackTask, run_task
from trailsift.snapshot.parallel.workers import Progress, even_runs, job_count, map_in_order
from trailsift.snapshot.privacy.redaction import STANDARD, Redaction
from trailsift.snapshot.schema import PARTS, SHARD_TABLES
from trailsift.snapshot.store.commits import SessionEntry, write_commit
from trailsift.snapshot.store.state import StoreState
from trailsift.snapshot.text import plural

__all__ = ["PackResult", "pack", "pack_batch"]

_PART_OF_COLUMN = {
    f"{name}.{column.name}": column.part for name, table in SHARD_TABLES.items() for column in table.columns
}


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
    repack: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> PackResult:
    """Adds the sessions in `inputs` to the store at `out`, which is created if need be.

    An input that cannot be read raises nothing: it is listed in the result's `unreadable`.

    Args:
        keep: Heavy parts to keep: `trees`, `bodies`, `llm`, `screenshots`, `files`, `files:GLOB` or `all`.
        keep_failed: The same, for failed sessions only.
        tags: Facts to record with each session, such as `{"branch": "main"}`.
        redact_keys: More keys whose values are secret.
        allow_keys: Keys that look secret but are not, such as `page_token`.
        repack: Packs unchanged sessions too, which mends a store that has a damaged file.
        jobs: How many processes to use. All cores by default.
        cluster: The address of a Dask scheduler, whose workers see the same inputs and store.
        progress: Called with the number of sessions done, and the total.
    """
    if filter and filter.where:
        raise UsageError("pack() cannot judge a SQL condition. Query the ids first, and pass them as session_ids.")
    redaction = Redaction.of(redact_keys, allow_keys)
    if redaction != STANDARD and not redact:
        raise UsageError("--redact-key and --allow-key adjust redaction, which --no-redact turns off. Choose one.")
    options = PackOptions(open_storage(os.fspath(out)), parse_parts(keep), parse_parts(keep_failed), filter=filter)
    options.redaction, options.repack = redaction if redact else None, repack
    with discover(inputs, snapshots=True) as batch:
        whole = jsonio.whole_characters
        batch.facts.given = {whole(name): whole(str(value)) for name, value in (tags or {}).items()}
        return pack_batch(batch, options, jobs, progress, cluster)


def pack_batch(
    batch: Batch,
    options: PackOptions,
    jobs: int | None,
    progress: Progress | None = None,
    cluster: str | None = None,
    on_packed: Callable[[str, Source], None] | None = None,
) -> PackResult:
    """`on_packed` is told the id and source of each session that was packed from its own files."""
    job_count(jobs, 0)
    options.storage.create()
    options.facts = batch.facts
    ledger = Ledger(StoreState(options.storage.location))
    ledger.result.unreadable += batch.unreadable
    ledger.result.notes += batch.notes
    stores = open_inputs(batch.stores, options, ledger)
    packer = _SourcePacker(options, ledger, on_packed)
    # A snapshot holds less than a session's files, so it comes second.
    for sources in (batch.sources, batch.snapshots):
        items = [item for source in sources if (item := packer.triage(source))]
        # Only reading a changed session tells which one it replaces. If that had more kept, it is packed again.
        while items:
            items = packer.pack(items, job_count(jobs, len(items)), cluster, progress)
    if stores:
        pack_stores(stores, options, ledger, jobs, cluster)
    _add_skips([*batch.skips, *(skip for store in stores for skip in store.skips.values())], options, ledger)
    return _commit(ledger)


class _SourcePacker:
    def __init__(self, options: PackOptions, ledger: Ledger, on_packed: Callable[[str, Source], None] | None) -> None:
        self._options = options
        self._on_packed = on_packed
        self._ledger = ledger
        self._state = state = ledger.state
        self._by_stamp = {entry.stamp: entry for entry in state.sessions.values() if entry.stamp}
        self._by_fingerprint = {entry.fingerprint: entry for entry in state.sessions.values()}
        known = self._by_fingerprint.keys() | state.pruned_fingerprints
        self._layouts = {fingerprint[: len(fingerprint) // 2] for fingerprint in known}

    def triage(self, source: Source) -> PackItem | None:
        """What to pack for a source, or None if the store has it already."""
        if not self._layouts:
            return PackItem(source)
        try:
            fingerprints = self._known_fingerprints(source.open())
        except UnreadableError:
            return PackItem(source)
        if self._state.pruned_fingerprints.intersection(fingerprints):
            self._ledger.result.pruned += 1
            return None
        earlier = next((self._by_fingerprint[each] for each in fingerprints if each in self._by_fingerprint), None)
        if earlier is None or self._options.repack or self._options.wants_more_than(earlier):
            return PackItem(source, earlier)
        if self._ledger.unchanged(earlier, source.path) and earlier.redaction is None and self._options.redaction:
            self._ledger.notes["The store has {} unredacted, as first packed. --repack redacts them."] += 1
        return None

    def _known_fingerprints(self, files: SessionFiles) -> list[str]:
        """The fingerprints that the files may have in the store. Their content is read only as a last resort."""
        if files.layout not in self._layouts:
            return []
        if entry := self._by_stamp.get(files.stamp()):
            return [entry.fingerprint]
        return [files.fingerprint(), files.fingerprint(with_name=True)]

    def pack(self, items: list[PackItem], jobs: int, cluster: str | None, progress: Progress | None) -> list[PackItem]:
        """Writes shards for the items, and returns those that must be packed again."""
        by_rules: dict[Redaction | None, list[PackItem]] = {}
        for item in items:
            by_rules.setdefault(self._redaction_for(item), []).append(item)
        tasks = [
            PackTask(self._options, run, rules) for rules, alike in by_rules.items() for run in even_runs(alike, jobs)
        ]
        result, done, again = self._ledger.result, 0, list[PackItem]()
        if progress:
            progress(0, len(items))
        for task, outcome in zip(tasks, map_in_order(run_task, tasks, jobs, cluster), strict=True):
            self._ledger.commit.shards += outcome.shards
            result.unreadable += outcome.unreadable
            result.filtered += outcome.filtered
            result.redacted_values += outcome.redacted_values
            again += filter(None, map(self._settle, outcome.packed))
            done += len(task.items)
            if progress:
                progress(done, len(items))
        return again

    def _redaction_for(self, item: PackItem) -> Redaction | None:
        rules = self._options.redaction_after(item.earlier)
        # Trailblaze has redacted a snapshot. Doing it again turns its marks into ours, which queries refuse.
        return rules or (STANDARD if isinstance(item.source, SnapshotSource) else None)

    def _settle(self, packed: Packed) -> PackItem | None:
        entry, source, ledger = packed.entry, packed.item.source, self._ledger
        earlier = self._state.sessions.get(entry.id)
        if entry.fingerprint in self._state.pruned_fingerprints:
            ledger.result.pruned += 1
        elif earlier and entry.from_snapshot and not earlier.from_snapshot:
            ledger.unchanged(earlier, source.path)
        elif earlier and packed.item.earlier is None and not self._inherits_all(packed, earlier):
            return PackItem(source, earlier)
        elif earlier and not self._options.repack and _is_same(entry, earlier):
            ledger.unchanged(earlier, source.path)
        elif ledger.accept(entry, source.path):
            if self._on_packed and not entry.from_snapshot:
                self._on_packed(entry.id, source)
            ledger.result.input_bytes += packed.input_bytes
            ledger.result.problems += packed.problems
            ledger.dropped.update(packed.unlisted)
            if entry.from_snapshot and self._options.parts(failed=entry.failed):
                ledger.notes["Nothing more was kept of {} from snapshots, which have no heavy parts."] += 1
        return None

    def _inherits_all(self, packed: Packed, earlier: SessionEntry) -> bool:
        entry = packed.entry
        return (
            covers(entry.kept, earlier.kept)
            and earlier.tags.keys() <= entry.tags.keys()
            and entry.redaction == self._redaction_for(PackItem(packed.item.source, earlier))
        )


def _is_same(entry: SessionEntry, other: SessionEntry) -> bool:
    """Reading can show that there was nothing to add, as when a zip is damaged in the same way as before."""
    return all(getattr(entry, name) == getattr(other, name) for name in ("fingerprint", "kept", "tags", "redaction"))


def _add_skips(skips: Iterable[Skip], options: PackOptions, ledger: Ledger) -> None:
    state, wanted = ledger.state, {}
    for skip in skips:
        earlier = state.skips.get(skip.key)
        tags = {**skip.tags, **(earlier.tags if earlier else {}), **options.facts.tags_for(skip.session_id)}
        skip = skip.tagged(tags)
        if skip.fingerprint in state.pruned_fingerprints or (
            options.filter and not options.filter.matches(skip.as_session())
        ):
            continue
        if redaction := options.redaction:
            skip.title, skip.reason = (each and redaction.text(each) for each in (skip.title, skip.reason))
            skip.metadata = jsonio.loads(redaction.json(jsonio.dumps(skip.metadata)))
        skip.version = earlier.version if earlier else 0
        wanted[skip.key] = None if skip == earlier else msgspec.structs.replace(skip, version=skip.version + 1)
    ledger.commit.skipped = [skip for skip in wanted.values() if skip]
    ledger.result.skipped_trails = len(wanted)


def _commit(ledger: Ledger) -> PackResult:
    commit, result = ledger.commit, ledger.result
    needless = [shard for shard in commit.shards if not any(entry.version for entry in shard.sessions)]
    commit.shards = [shard for shard in commit.shards if any(entry.version for entry in shard.sessions)]
    storage = ledger.state.storage
    if commit.shards or commit.skipped or commit.results:
        result.stored_bytes = write_commit(storage, commit)
    # A writer may have no right to delete. Clean-up removes what is left.
    with suppress(StoreError):
        storage.each(storage.delete, [shard.file_name(table) for shard in needless for table in shard.files])
    result.stored_bytes += sum(shard.bytes for shard in commit.shards) + sum(each.file.bytes for each in commit.results)
    for shard in commit.shards:
        for column, count in shard.dropped.items():
            ledger.dropped[str(_PART_OF_COLUMN[column])] += count
    result.dropped = {part: ledger.dropped[part] for part in PARTS if ledger.dropped[part]}
    result.notes += [note.format(plural(count, "session")) for note, count in ledger.notes.items()]
    return result
