"""Packs what the formats found: passes over what the store has, and settles what the workers send back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Identity, Note, Source
from trailsift.snapshot.keep import covers
from trailsift.snapshot.packing.ledger import Ledger
from trailsift.snapshot.packing.task import NewShard, Packed, PackItem, PackOptions, PackTask, TaskResult
from trailsift.snapshot.parallel.workers import Progress, even_runs, job_count, map_in_order
from trailsift.snapshot.privacy.environment import values_of
from trailsift.snapshot.privacy.redaction import STANDARD, Redaction
from trailsift.snapshot.store.copies import StoredCopies
from trailsift.snapshot.store.entries import SessionEntry, Tombstone

# Sources are looked up in the store this many at a time, since each holds a listing of its files meanwhile.
_LOOKED_UP_TOGETHER = 256


class SourcePacker:
    def __init__(
        self, options: PackOptions, ledger: Ledger, on_packed: Callable[[str, Source, Sequence[str]], None] | None
    ) -> None:
        self.shards: list[NewShard] = []
        self.tombstones: list[Tombstone] = []
        self._options = options
        self._on_packed = on_packed
        self._ledger = ledger

    def pack(self, sources: Sequence[Source], jobs: int | None, cluster: str | None, progress: Progress | None) -> None:
        items = list(self._needed(sources) if self._ledger.state.commits else map(PackItem, sources))
        # Only reading a changed session tells which one it replaces. If that had more kept, it is packed again.
        while items:
            workers = job_count(jobs, sum(item.source.weight for item in items))
            items = self._pack_items(items, workers, cluster, progress)

    def _needed(self, sources: Sequence[Source]) -> Iterator[PackItem]:
        for start in range(0, len(sources), _LOOKED_UP_TOGETHER):
            together = sources[start : start + _LOOKED_UP_TOGETHER]
            for source in together:
                source.take_stored_id(self._fingerprints)
            known = [(source, _identities(source)) for source in together]
            standings = self._ledger.standings(each.id for _, identities in known for each in identities)
            for source, identities in known:
                if item := self._triage(source, [(each, standings[each.id]) for each in identities]):
                    yield item

    def _fingerprints(self, ids: Iterable[str]) -> dict[str, str]:
        return {each: found.best.fingerprint for each, found in self._ledger.standings(ids).items() if found.best}

    def _triage(self, source: Source, known: list[tuple[Identity, StoredCopies]]) -> PackItem | None:
        """What to pack for a source, or None if the store has all of it already."""
        item = PackItem(source, {each.id: standing.best for each, standing in known if standing.best})
        if not known or not all(self._is_stored(source, *each) for each in known):
            return item
        ledger = self._ledger
        for identity, standing in known:
            gone = _pruned(identity, standing)
            ledger.result.pruned += standing.best.sessions_among(gone) if standing.best else gone.bit_count()
            for _, copy in standing.counting if gone != standing.whole else ():
                if ledger.unchanged(copy, source.path) and copy.redaction is None and self._options.redaction:
                    ledger.note("The store has {} unredacted, as first packed. --repack redacts them.", copy)
        return None

    def _is_stored(self, source: Source, identity: Identity, standing: StoredCopies) -> bool:
        missing, best = standing.whole & ~_pruned(identity, standing), standing.best
        if not missing or best is None:
            return not missing
        is_same = (identity.stamp and identity.stamp == best.stamp) or identity.has_fingerprint(best.fingerprint)
        if not is_same or missing & ~standing.mask or self._options.repack:
            return False
        return not self._options.wants_more_than(best, source)

    def _pack_items(
        self, items: list[PackItem], jobs: int, cluster: str | None, progress: Progress | None
    ) -> list[PackItem]:
        """Writes shards for the items, and returns those that must be packed again."""
        by_rules: dict[Redaction | None, list[PackItem]] = {}
        for item in items:
            by_rules.setdefault(self._redaction_for(item.source, *item.earlier.values()), []).append(item)
        tasks = [
            PackTask(self._options, run, rules, values_of(rules.redact_env) if rules else ())
            for rules, alike in by_rules.items()
            for run in even_runs(alike, jobs, weigh=lambda item: item.source.weight)
        ]
        done, again = 0, list[PackItem]()
        if progress:
            progress(0, len(items))
        with closing(map_in_order(_run_task, tasks, jobs, cluster)) as outcomes:
            for task, outcome in zip(tasks, outcomes, strict=True):
                again += self._take(task, outcome)
                done += len(task.items)
                if progress:
                    progress(done, len(items))
        return again

    def _take(self, task: PackTask, outcome: TaskResult) -> list[PackItem]:
        ledger, again = self._ledger, dict[tuple[int, Redaction | None], PackItem]()
        self.shards += outcome.shards
        for said in outcome.said:
            ledger.notes.append(said) if isinstance(said, Note) else ledger.result.unreadable.append(said)
        ledger.result.filtered += outcome.filtered
        ledger.result.redacted_values += outcome.redacted_values
        standings = self._ledger.standings(packed.entry.id for packed in outcome.packed)
        for packed in outcome.packed:
            item = task.items[packed.item]
            if earlier := self._settle(packed, item, standings[packed.entry.id]):
                key = packed.item, self._redaction_for(item.source, earlier)
                again.setdefault(key, PackItem(item.source, {}, is_again=True)).earlier[earlier.id] = earlier
        return list(again.values())

    def _redaction_for(self, source: Source, *earlier: SessionEntry) -> Redaction | None:
        rules = self._options.redaction_after(earlier[0] if earlier else None)
        return rules or (STANDARD if source.was_redacted else None)

    def _settle(self, packed: Packed, item: PackItem, standing: StoredCopies) -> SessionEntry | None:
        """Returns the store's copy if the new one must be packed again to inherit from it."""
        entry, source, ledger, earlier = packed.entry, item.source, self._ledger, standing.best
        if not ledger.without_pruned(entry, standing) or ledger.passes_over(entry, source.path, earlier):
            return None
        if earlier and packed.is_secondhand and not self._gains_by(entry, earlier, standing):
            if ledger.unchanged(earlier.only(entry.mask) if earlier.mask & entry.mask else entry, source.path):
                ledger.note("The store keeps its own copy of {}, to which the exported one adds nothing.", entry)
            return None
        if earlier and not item.is_again and not self._inherits_all(entry, source, earlier):
            return earlier
        if earlier and not self._options.repack and _is_same(entry, earlier) and not entry.mask & ~standing.mask:
            for copy in (copy for _, copy in standing.counting if copy.mask & entry.mask):
                ledger.unchanged(copy.only(entry.mask), source.path)
        elif ledger.accept(entry, source.path, standing):
            self._count(packed, source)
        return None

    def _gains_by(self, entry: SessionEntry, earlier: SessionEntry, standing: StoredCopies) -> bool:
        """Whether a copy that came out of a store has all that the store's own has, and more."""
        if entry.mask & ~standing.mask:
            return True
        if not covers(entry.kept, earlier.kept) or (entry.redaction and not earlier.redaction):
            return False
        if entry.fingerprint != earlier.fingerprint:
            return entry.detail > earlier.detail or entry.finished > earlier.finished or entry.records > earlier.records
        return self._options.repack or not covers(earlier.kept, entry.kept) or entry.tags != earlier.tags

    def _count(self, packed: Packed, source: Source) -> None:
        entry, ledger = packed.entry, self._ledger
        if self._on_packed and source.has_parts and not entry.size:
            self._on_packed(entry.id, source, packed.secrets)
        ledger.result.input_bytes += packed.input_bytes
        ledger.result.problems += packed.problems
        ledger.dropped.update(packed.unlisted)
        if (entry.size or not source.has_parts) and entry.session_count and self._options.parts(failed=entry.failed):
            ledger.note("Nothing more was kept of {} whose format has no heavy parts.", entry)
        if packed.untagged_id and ledger.state.commits:
            untagged = self._ledger.standings([packed.untagged_id])[packed.untagged_id]
            if untagged.best and (mask := untagged.mask & entry.mask):
                self.tombstones.append(Tombstone(packed.untagged_id, entry.fingerprint, 0, f"{mask:x}", entry.size))
                ledger.result.replaced += entry.sessions_among(mask)

    def _inherits_all(self, entry: SessionEntry, source: Source, earlier: SessionEntry) -> bool:
        return (
            covers(entry.kept, earlier.kept)
            and earlier.tags.keys() <= entry.tags.keys()
            and entry.redaction == self._redaction_for(source, earlier)
        )


def _identities(source: Source) -> Sequence[Identity]:
    try:
        return source.identities()
    except UnreadableError:
        # Reading it will say why.
        return ()


def _pruned(identity: Identity, standing: StoredCopies) -> int:
    fingerprints = {each.fingerprint for each in standing.tombstones}
    return next((standing.pruned(each) for each in fingerprints if identity.has_fingerprint(each)), 0)


def _is_same(entry: SessionEntry, other: SessionEntry) -> bool:
    """Reading can show that there was nothing to add, as when a zip is damaged in the same way as before."""
    return all(getattr(entry, name) == getattr(other, name) for name in ("fingerprint", "kept", "tags", "redaction"))


def _run_task(task: PackTask) -> TaskResult:
    """Only a worker loads PyArrow."""
    from trailsift.snapshot.packing.worker import pack_run

    return pack_run(task)
