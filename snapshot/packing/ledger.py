"""The account of one `pack`: which copy of each session counts, and what became of every other input."""

from collections import Counter

import msgspec

from trailsift.snapshot.keep import covers
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.commits import Commit, SessionEntry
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


class Ledger:
    def __init__(self, state: StoreState) -> None:
        self.state = state
        self.commit = Commit.new()
        self.result = PackResult()
        self.dropped: Counter[str] = Counter()
        # How many sessions each note is about. A note has `{}` where their number goes.
        self.notes: Counter[str] = Counter()
        # The copy that counts for each id met in this run, and where it was met.
        self._claims: dict[str, tuple[SessionEntry, str]] = {}

    def unchanged(self, earlier: SessionEntry, path: str) -> bool:
        """Notes that the store has this session already. False if this run has met its id before."""
        if is_first := self._claim(earlier, path):
            self.result.unchanged += 1
        return is_first

    def accept(self, entry: SessionEntry, path: str) -> bool:
        """Gives a new copy its version, unless this run has met its id before."""
        first, _ = self._claims.get(entry.id, (None, ""))
        if first and first.fingerprint == entry.fingerprint and _keeps_more(entry, first):
            self._withdraw(first)
        if not self._claim(entry, path):
            return False
        entry.version = self.state.highest_versions.get(entry.id, 0) + 1
        self.result.packed += 1
        self.result.replaced += entry.id in self.state.sessions
        return True

    def _withdraw(self, first: SessionEntry) -> None:
        del self._claims[first.id]
        self.result.duplicates += 1
        if first is self.state.sessions.get(first.id):
            self.result.unchanged -= 1
        else:
            first.version = 0
            self.result.packed -= 1
            self.result.replaced -= first.id in self.state.sessions

    def _claim(self, entry: SessionEntry, path: str) -> bool:
        if entry.id not in self._claims:
            self._claims[entry.id] = entry, path
            return True
        first, first_path = self._claims[entry.id]
        if first.fingerprint == entry.fingerprint or (entry.from_snapshot and not first.from_snapshot):
            self.result.duplicates += 1
        else:
            self.result.unreadable.append(Unreadable.conflict(entry.id, path, first_path))
        return False


def _keeps_more(entry: SessionEntry, other: SessionEntry) -> bool:
    return covers(entry.kept, other.kept) and not covers(other.kept, entry.kept)
