"""`pack`: decides which sessions need packing, has workers write their shards, and commits them in one step."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import StoreError, UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.discovery import discover
from trailsift.snapshot.formats.format import Discovered, Source, counted
from trailsift.snapshot.inputs.locations import open_storage
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.keep import parse_parts
from trailsift.snapshot.packing.ledger import Ledger, PackResult
from trailsift.snapshot.packing.merging import open_inputs, pack_stores
from trailsift.snapshot.packing.sources import SourcePacker
from trailsift.snapshot.packing.task import PackOptions
from trailsift.snapshot.parallel.workers import Progress, job_count
from trailsift.snapshot.privacy.environment import values_of
from trailsift.snapshot.privacy.redaction import STANDARD, Redaction
from trailsift.snapshot.schema import PARTS, SHARD_TABLES
from trailsift.snapshot.store.cleanup import discarding_on_failure
from trailsift.snapshot.store.commits import TombstoneFile, merged_spans, write_commit
from trailsift.snapshot.store.state import StoreState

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
    tags_from: str | None = None,
    redact: bool = True,
    redact_keys: Iterable[str] = (),
    allow_keys: Iterable[str] = (),
    redact_env: Iterable[str] = (),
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
        tags_from: Takes more from the leading folders of each path below the input, as in `{branch}/{build}`.
        redact_keys: More keys whose values are secret.
        allow_keys: Keys that look secret but are not, such as `page_token`.
        redact_env: Environment variables whose values are secret wherever they appear. Only their names are stored.
        repack: Packs unchanged sessions too, which mends a store that has a damaged file.
        jobs: How many processes to use. All cores by default.
        cluster: The address of a Dask scheduler, whose workers see the same inputs and store.
        progress: Called with the number of sessions done, and the total.
    """
    if filter and filter.where:
        raise UsageError("pack() cannot judge a SQL condition. Query the ids first, and pass them as session_ids.")
    redaction = Redaction.of(redact_keys, allow_keys, redact_env)
    if redaction != STANDARD and not redact:
        raise UsageError(
            "--redact-key, --redact-env and --allow-key adjust redaction, which --no-redact turns off. Choose one."
        )
    values_of(redaction.redact_env)
    options = PackOptions(open_storage(os.fspath(out)), parse_parts(keep), parse_parts(keep_failed), filter=filter)
    options.redaction, options.repack = redaction if redact else None, repack
    with discover(inputs, tags=tags, tags_from=tags_from) as batch:
        return pack_batch(batch, options, jobs, progress, cluster)


def pack_batch(
    batch: Discovered,
    options: PackOptions,
    jobs: int | None,
    progress: Progress | None = None,
    cluster: str | None = None,
    on_packed: Callable[[str, Source, Sequence[str]], None] | None = None,
) -> PackResult:
    """`on_packed` is told the id, source and secret values of each session that was packed from its own files."""
    job_count(jobs, 0)
    options.storage.create()
    options.facts = batch.facts
    ledger = Ledger(StoreState(options.storage.location))
    ledger.result.unreadable += batch.unreadable
    ledger.result.notes += batch.notes
    stores = open_inputs(batch.stores, options, ledger)
    with discarding_on_failure(options.storage, has_stragglers=cluster is not None):
        packer = SourcePacker(options, ledger, on_packed)
        packer.pack(batch.sources, jobs, cluster, progress)
        if stores:
            pack_stores(stores, options, ledger, jobs, cluster)
        _add_skips([*batch.skips, *(skip for store in stores for skip in store.skips.values())], options, ledger)
        return _commit(packer, options.storage, ledger)


def _add_skips(skips: Iterable[Skip], options: PackOptions, ledger: Ledger) -> None:
    state, wanted = ledger.state, {}
    for skip in skips:
        earlier = state.skips.get(skip.key)
        tags = {**skip.tags, **(earlier.tags if earlier else {}), **options.facts.tags_for(skip.session_id)}
        skip = skip.tagged(tags)
        if skip.fingerprint in state.pruned_skips or (options.filter and not options.filter.matches(skip.as_session())):
            continue
        if redaction := options.redaction:
            skip = redaction.skip(skip, values_of(redaction.redact_env))
        skip.version = earlier.version if earlier else 0
        wanted[skip.key] = None if skip == earlier else msgspec.structs.replace(skip, version=skip.version + 1)
    ledger.commit.skipped = [skip for skip in wanted.values() if skip]
    ledger.result.skipped_trails += len(wanted)


def _commit(packer: SourcePacker, storage: Storage, ledger: Ledger) -> PackResult:
    commit, result = ledger.commit, ledger.result
    counting = [new for new in packer.shards if any(entry.version for entry in new.entries)]
    commit.shards += storage.each(lambda new: new.shard.seal(storage, new.entries), counting)
    if packer.tombstones:
        commit.tombstone_files.append(TombstoneFile.write(storage, packer.tombstones))
    needless = [name for new in packer.shards if new.shard.entries is None for name in new.shard.all_files]
    try:
        storage.each(storage.delete, needless)
    except StoreError:
        # A writer may have no right to delete. Clean-up removes what is left.
        storage.has_leftovers = True
    if commit.shards or commit.skipped or commit.results:
        result.stored_bytes = write_commit(storage, commit)
    elif needless:
        storage.stop_writing()
    result.stored_bytes += sum(shard.bytes for shard in commit.shards) + sum(each.file.bytes for each in commit.results)
    for shard in commit.shards:
        for column, count in shard.dropped.items():
            ledger.dropped[str(_PART_OF_COLUMN[column])] += count
    result.dropped = {part: ledger.dropped[part] for part in PARTS if ledger.dropped[part]}
    result.notes += counted(ledger.notes)
    spans = merged_spans(span for shard in commit.shards for span in shard.builds if span.sessions)
    result.builds = [span.build for span in sorted(spans, key=lambda span: span.first_ms or 0) if span.build]
    return result
