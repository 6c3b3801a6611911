"""What a store records of each copy of a session or a bundle, and of each one that was pruned."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
import zstandard

from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.members import all_members, member_ids, members_in
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.store.checked import FileEntry, Saved, read_file, write_file

ENTRIES = "entries"
TOMBSTONES = "tombstones"


class SessionEntry(Saved):
    """One copy of a session, or of a bundle."""

    id: str
    fingerprint: str
    # Highest seen plus one. 0 marks a copy that never counts, such as a second one from the same run.
    version: int
    finished: bool
    # Breaks ties between racing packs, the same way for every reader.
    token: str
    stamp: str = ""
    kept: tuple[str, ...] = ()
    tags: dict[str, str] = {}
    failed: bool = False
    # None if it was not redacted.
    redaction: Redaction | None = None
    # How format 1 said that `detail` is 0.
    from_snapshot: bool = False
    detail: int = 1
    # By these a damaged or early copy is told from a whole one. Format 1 did not record them.
    ended_at_ms: int | None = None
    files: int = 0
    records: int = 0
    problems: int = 0
    opening: str = ""
    # For a bundle: its size, and as hexadecimal masks the members that this copy has, if not all, and the skips.
    size: int = 0
    members: str = ""
    skips: str = ""

    def __post_init__(self) -> None:
        if self.from_snapshot:
            self.detail = 0

    @property
    def rank(self) -> tuple[int, bool, int, int, int, tuple[int, int], str]:
        rules = (self.redaction.version, len(self.redaction.redact_env)) if self.redaction else (1, 0)
        return self.version, self.finished, self.detail, len(self.kept), self.records, rules, self.token

    @property
    def mask(self) -> int:
        return int(self.members, 16) if self.members else all_members(self.size)

    def only(self, mask: int) -> "SessionEntry":
        """The copy with only these of its members, of which there must be one."""
        own = self.mask
        return self if not own & ~mask else msgspec.structs.replace(self, members=f"{own & mask:x}")

    def sessions_among(self, mask: int) -> int:
        return (mask & ~int(self.skips or "0", 16)).bit_count()

    @property
    def session_count(self) -> int:
        return self.sessions_among(self.mask)

    @property
    def session_ids(self) -> list[str]:
        return self._ids(self.mask & ~int(self.skips or "0", 16))

    @property
    def row_ids(self) -> list[str]:
        """The ids of its sessions and its skips."""
        return self._ids(self.mask)

    @property
    def last_id(self) -> str:
        return member_ids(self.id, self.size, [self.size - 1])[0]

    def _ids(self, mask: int) -> list[str]:
        return member_ids(self.id, self.size, members_in(mask)) if self.size else [self.id]


class Tombstone(Saved):
    """Removes a session, or members of a bundle, from every copy up to this version or with this content."""

    id: str
    fingerprint: str
    version: int
    members: str = "1"
    size: int = 0

    @property
    def mask(self) -> int:
        return int(self.members, 16)


_Listed = TypeVar("_Listed", SessionEntry, Tombstone)


def write_list(storage: Storage, name: str, items: Sequence[_Listed]) -> FileEntry:
    """Not Parquet, since loading PyArrow would take longer than all else in a pack that finds nothing new."""
    return write_file(storage, name, zstandard.compress(msgspec.json.encode(items)))


def read_list(storage: Storage, name: str, file: FileEntry, kind: type[_Listed]) -> list[_Listed]:
    data = zstandard.decompress(read_file(storage, name, file))
    return msgspec.json.decode(data, type=list[kind])  # type: ignore[valid-type]
