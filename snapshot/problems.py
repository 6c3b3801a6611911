"""What could not be read in a session, and which records that leaves in doubt."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from trailsift.snapshot.rows import ProblemRow

Kind = Literal["unreadable", "cut_off", "repaired", "body_unread", "loss_marker", "not_captured"]
# Past this many in one file, the rest are counted in one row.
LISTED_PER_FILE = 1000


class Gap(msgspec.Struct, frozen=True, omit_defaults=True):
    """A reason why finding nothing proves nothing."""

    kind: Kind
    reason: str
    # `logs`, `network`, `bodies`, `events`, `screen_text`, `device_log`, `trace`, or `streams` for network and events.
    # `summary` means that the outcome, build, platform or test key may be wrong.
    capture: str
    # For `events`, the stream, if only one is in doubt.
    stream: str | None = None
    # Where it first shows.
    file: str = ""
    line: int | None = None


# Reads `sessions.gaps`.
decode_gaps = msgspec.json.Decoder(list[Gap]).decode


class Problems:
    def __init__(self) -> None:
        self.rows: list[ProblemRow] = []
        self._gaps: dict[tuple[Kind, str, str | None], Gap] = {}
        self._counts: dict[str, int] = {}
        self._overflow: dict[str, ProblemRow] = {}

    @classmethod
    def of(cls, rows: Iterable[ProblemRow], gaps: Iterable[Gap]) -> "Problems":
        """Those that an earlier reading found."""
        problems = cls()
        problems.rows += rows
        problems._gaps = {(gap.kind, gap.capture, gap.stream): gap for gap in gaps}
        return problems

    @property
    def gaps(self) -> list[Gap]:
        return list(self._gaps.values())

    @contextmanager
    def concerning(self, *tables: str) -> Iterator[None]:
        """What is noted within matters only to readers of these tables. Of nested uses, the innermost counts."""
        first = len(self.rows)
        try:
            yield
        finally:
            for row in self.rows[first:]:
                row.setdefault("concerns", list(tables))

    def note(self, kind: Kind, file: str, line: int | None, message: str) -> None:
        """Something is wrong, but no record is lost."""
        count = self._counts[file] = self._counts.get(file, 0) + 1
        row: ProblemRow = {"file": file, "line": line, "kind": kind, "message": message}
        if count <= LISTED_PER_FILE:
            self.rows.append(row)
            return
        if file not in self._overflow:
            self._overflow[file] = row
            self.rows.append(row)
        self._overflow[file]["message"] = f"{count - LISTED_PER_FILE:,} more problems from this line on"

    def lost(
        self, kind: Kind, file: str, line: int | None, message: str, capture: str, stream: str | None = None
    ) -> None:
        """Records are, or may be, missing."""
        self.note(kind, file, line, message)
        self.note_gap(kind, file, line, message, capture, stream)

    def note_gap(
        self, kind: Kind, file: str, line: int | None, message: str, capture: str, stream: str | None = None
    ) -> None:
        """A problem that is already noted may have cost a capture some records."""
        place = file if line is None else f"{file}:{line}"
        self._gaps.setdefault((kind, capture, stream), Gap(kind, f"{place}: {message}", capture, stream, file, line))


class Unreadable(msgspec.Struct, omit_defaults=True, rename="camel"):
    """An input that could not be read as a session."""

    path: str
    message: str
    conflicts_with: str | None = None

    @classmethod
    def conflict(cls, session_id: str, path: str, first_path: str) -> "Unreadable":
        return cls(path, f"session {session_id} is also at {first_path}, with other content", first_path)
