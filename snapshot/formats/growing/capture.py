"""The records of one window of a growing session, brought up to date by reading only what was appended."""

from collections.abc import Callable, Mapping
from itertools import compress
from typing import Protocol

from trailsift.snapshot import limits
from trailsift.snapshot.formats.growing.files import GrowingFiles
from trailsift.snapshot.formats.growing.requests import Requests
from trailsift.snapshot.formats.growing.tables import Events
from trailsift.snapshot.formats.growing.tail import EarlierIds, Position, Tail
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.trailblaze.clocks import Clocks
from trailsift.snapshot.formats.trailblaze.events import ColumnLists, event_columns
from trailsift.snapshot.formats.trailblaze.loss import note_capture_notices
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.text import size

RECORDS_HELD = 500_000
BYTES_HELD = 400 * limits.MB


class OverLimit(Exception):
    """The window holds too much. The message names the limit."""


class WantedRecords(Protocol):
    """Which records are worth holding."""

    @property
    def network(self) -> bool: ...

    def loads(self, stream: str) -> bool: ...

    def names_kept(self, stream: str) -> Callable[[str | None], object] | None:
        """A test of an analytics event's name, if no row of the stream that fails it can matter."""


class GrowingSession:
    """`starts` has where the window begins in each file, or is None for the whole session."""

    def __init__(
        self, files: GrowingFiles, wanted: WantedRecords, starts: Mapping[str, Position] | None, clocks: Clocks
    ) -> None:
        self.starts = starts
        self.problems = Problems()
        self.events = Events()
        # The `trailhead` stream, which says where the run's phases are whatever the window.
        self.trailhead = Events()
        # The time of each stream's earliest row.
        self.earliest: dict[str, int] = {}
        self._wanted = wanted
        self._clocks = clocks
        self._starts = starts or {}
        # A browser's capture is a stream named for its device.
        traffic = [name for name, stream in files.captures.items() if (stream or "network.").startswith("network.")]
        marked = [name for name in traffic if name in self._starts]
        earlier = {name: EarlierIds(files.path_of(name), self._starts[name]) for name in marked}
        self.requests = Requests(files, self.problems, clocks, earlier)
        self._gone = [f"{name}: it was there at the mark and is gone" for name in self._starts.keys() - files.captures]
        self._known: set[str] = set()
        self._tails: list[tuple[Tail, str | None]] = []
        self._whole_tails: list[tuple[Tail, str]] = []
        self._records = self._bytes = 0

    @property
    def broken(self) -> list[str]:
        """Why some files can be followed no further."""
        return sorted({*self._gone, *(tail.broken for tail, _ in (*self._tails, *self._whole_tails) if tail.broken)})

    @property
    def unfinished_lines(self) -> list[str]:
        return [f"{tail.file.name}:{tail.unfinished_line}" for tail, _ in self._tails if tail.unfinished_line]

    def read(self, files: GrowingFiles) -> bool:
        """Takes in the new lines, and says whether there were any."""
        for name, stream in files.captures.items():
            if name not in self._known:
                self._known.add(name)
                self._follow(name, stream, files.path_of(name))
        grew = False
        for tail, stream in self._whole_tails:
            for first_line, block in tail.blocks():
                grew, columns = True, event_columns(tail.file, stream, block, first_line, self._clocks)
                self._hold(len(columns["line"]), len(block))
                note_capture_notices(columns, self.problems)
                if stream == "trailhead":
                    self.trailhead.add(columns)
        for tail, stream in self._tails:
            for first_line, block in tail.blocks():
                grew = True
                if stream is not None:
                    self._add_events(
                        stream, event_columns(tail.file, stream, block, first_line, self._clocks), len(block)
                    )
                else:
                    self._hold(block.count(b"\n"), len(block))
                    self.requests.add_block(tail.file, block, first_line)
        return grew

    def _follow(self, name: str, stream: str | None, path: str) -> None:
        start = self._starts.get(name, Position())
        if stream is None:
            if self._wanted.network:
                self._tails.append((Tail(CaptureFile(name, self.problems, "network"), path, start), None))
            return
        if self._wanted.loads(stream):
            self._tails.append((Tail(CaptureFile(name, self.problems, "events", stream), path, start), stream))
        if stream == "trailhead" or "capture-notices" in stream.lower():
            self._whole_tails.append((Tail(CaptureFile(name, Problems(), "events", stream), path, Position()), stream))

    def _add_events(self, stream: str, columns: ColumnLists, byte_count: int) -> None:
        if not columns["line"]:
            return
        earliest = min(time or 0 for time in columns["time_ms"])
        self.earliest[stream] = min(earliest, self.earliest.get(stream, earliest))
        if is_kept := self._wanted.names_kept(stream):
            names = set(filter(is_kept, set(columns["name"])))
            kept = [name in names for name in columns["name"]]
            columns = {column: list(compress(cells, kept)) for column, cells in columns.items()}
            byte_count = sum(
                len(text) for name in ("envelope", "properties", "data_ref") for text in columns.get(name, ())
            )
        self._hold(len(columns["line"]), byte_count)
        self.events.add(columns)
        if "data_ref" in columns and self._wanted.network:
            self.requests.add_events(columns)

    def _hold(self, records: int, byte_count: int) -> None:
        self._records += records
        self._bytes += byte_count
        if self._records > RECORDS_HELD:
            raise OverLimit(f"{RECORDS_HELD:,} records")
        if self._bytes > BYTES_HELD:
            raise OverLimit(f"{size(BYTES_HELD)} of records")
