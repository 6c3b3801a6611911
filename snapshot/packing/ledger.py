"""The account of one `pack`: which copy of each session counts, and what became of every other input."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from trailsift.snapshot.formats.format import Note
from trailsift.snapshot.keep import covers
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.checked import BadFileError
from trailsift.snapshot.store.commits import Commit
from trailsift.snapshot.store.copies import StoredCopies
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.state import StoreState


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
    # Values and files, by the part that would keep them.
    dropped: dict[str, int] = {}
    redacted_values: int = 0
    input_bytes: int = 0
    stored_bytes: int = 0
    notes: list[str] = []
    # Those of the sessions that were packed, in the order that they began.
    builds: list[str] = []


@dataclass(slots=True)
class _Claim:
    """The copy that counts for an id met in this run, and where it was met."""

    entry: SessionEntry
    path: str
    mask: int
    is_new: bool
    replaced: int = 0


class Ledger:
    def __init__(self, state: StoreState) -> None:
        self.state = state
        self.commit = Commit.new()
        self.result = PackResult()
        self.dropped: Counter[str] = Counter()
        self.notes: list[Note] = []
        self._claims: dict[str, _Claim] = {}

    def standings(self, ids: Iterable[str]) -> dict[str, StoredCopies]:
        """What the store has under these ids. A compaction that deletes files meanwhile must not fail a pack."""
        wanted = list(ids)
        while True:
            try:
                return self.state.copies.standings(wanted)
            except BadFileError:
                earlier, self.state = self.state, StoreState(self.state.storage.location)
                if earlier.commits.keys() == self.state.commits.keys():
                    raise

    def note(self, text: str, entry: SessionEntry) -> None:
        self.notes.append(Note(text, "session", entry.session_count))

    def fingerprint_of(self, entry_id: str) -> str | None:
        """Of the copy that counts, among those met in this run."""
        return claim.entry.fingerprint if (claim := self._claims.get(entry_id)) else None

    def without_pruned(self, entry: SessionEntry, standing: StoredCopies) -> bool:
        """Takes out of a copy what was pruned earlier. False if nothing is left."""
        gone = entry.mask & standing.pruned(entry.fingerprint)
        self.result.pruned += entry.sessions_among(gone)
        if gone == entry.mask:
            return False
        entry.members = entry.only(~gone).members
        return True

    def unchanged(self, earlier: SessionEntry, path: str) -> bool:
        """Notes that the store has this already. False if this run has met it before."""
        mask = self._claim(_Claim(earlier, path, earlier.mask, is_new=False))
        self.result.unchanged += earlier.sessions_among(mask)
        return bool(mask)

    def accept(self, entry: SessionEntry, path: str, standing: StoredCopies) -> bool:
        """Gives a new copy its version, unless this run has met it before."""
        if (first := self._claims.get(entry.id)) and _is_better(entry, first.entry):
            self._withdraw(first)
        claim = _Claim(entry, path, entry.mask, is_new=True)
        if not (mask := self._claim(claim)):
            return False
        entry.members, entry.version = entry.only(mask).members, standing.highest_version + 1
        claim.replaced = entry.sessions_among(mask & standing.mask)
        self.result.packed += entry.session_count
        self.result.replaced += claim.replaced
        return True

    def passes_over(self, entry: SessionEntry, path: str, earlier: SessionEntry | None) -> bool:
        """Whether the store's copy stays, since this other one holds less."""
        if earlier is None or earlier.fingerprint == entry.fingerprint or not (lack := _lack(entry, earlier)):
            return False
        if not _is_part_of(entry, earlier):
            message = (
                f"session {entry.id} differs from the store's copy, and {lack}. To replace that copy all the same, "
                f"prune it first"
            )
            self.result.unreadable.append(Unreadable(path, message))
        elif self.unchanged(earlier, path) and entry.detail == earlier.detail:
            self.note("The store keeps its own copy of {}, which is more complete than the one given.", entry)
        return True

    def _withdraw(self, first: _Claim) -> None:
        del self._claims[first.entry.id]
        count = first.entry.sessions_among(first.mask)
        self.result.duplicates += count
        self.result.skipped_trails -= first.mask.bit_count() - count
        if first.is_new:
            first.entry.version = 0
            self.result.packed -= count
            self.result.replaced -= first.replaced
        else:
            self.result.unchanged -= count

    def _claim(self, claim: _Claim) -> int:
        """The members that this run has not met before."""
        entry, first = claim.entry, self._claims.setdefault(claim.entry.id, claim)
        mask = claim.mask
        if first is not claim:
            if first.entry.fingerprint != entry.fingerprint and not _is_lesser(entry, first.entry):
                self.result.unreadable.append(Unreadable.conflict(entry.id, claim.path, first.path))
                return 0
            self.result.duplicates += entry.sessions_among(mask & first.mask)
            mask &= ~first.mask
            first.mask |= mask
        self.result.skipped_trails += mask.bit_count() - entry.sessions_among(mask)
        return mask


def _lack(entry: SessionEntry, other: SessionEntry) -> str | None:
    """In what way a copy holds less than another, if it does."""
    if other.finished and not entry.finished:
        return "never ends"
    if entry.detail != other.detail:
        return "has less detail" if entry.detail < other.detail else None
    # Format 1 counted nothing.
    if not (entry.files and other.files):
        return None
    # A log that begins otherwise was rewritten, not cut, and may well be shorter.
    if entry.files < other.files or (entry.records < other.records and entry.opening == other.opening):
        return f"has fewer {'files' if entry.files < other.files else 'records'}"
    has_grown = entry.files > other.files or entry.records > other.records
    return "has more that cannot be read" if entry.problems > other.problems and not has_grown else None


def _is_part_of(entry: SessionEntry, other: SessionEntry) -> bool:
    """Whether a copy that holds less shows no sign of holding anything else."""
    if entry.detail != other.detail:
        return entry.detail < other.detail
    if not (entry.files and other.files):
        return not entry.finished
    return (
        entry.ended_at_ms in (None, other.ended_at_ms) and entry.files <= other.files and entry.records <= other.records
    )


def _is_lesser(entry: SessionEntry, other: SessionEntry) -> bool:
    return _lack(entry, other) is not None and _is_part_of(entry, other)


def _is_better(entry: SessionEntry, other: SessionEntry) -> bool:
    if entry.fingerprint != other.fingerprint:
        return _is_lesser(other, entry)
    return covers(entry.kept, other.kept) and not covers(other.kept, entry.kept)
