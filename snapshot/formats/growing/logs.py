"""The runner's logs so far. Surveys cannot see them, but the summary, the clocks and the run's phases rest on them."""

import os
from contextlib import suppress

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.growing.files import GrowingFiles
from trailsift.snapshot.formats.trailblaze.clocks import CLOCK_FILE, Clocks
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.formats.trailblaze.logs import read_logs
from trailsift.snapshot.formats.trailblaze.objectives import objective_rows
from trailsift.snapshot.formats.trailblaze.summary import summary_row
from trailsift.snapshot.inputs.files import HeldFiles
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row
from trailsift.snapshot.step_numbers import with_step_numbers

_TYPES_KEPT = ("TrailblazeSessionStatusChangeLog", "TrailblazeToolLog", "ObjectiveStartLog", "ObjectiveCompleteLog")
_CLOCK_FILE_BYTES = 4 << 20


class RunLogs:
    def __init__(self) -> None:
        self._done: set[str] = set()
        # The size at which a log did not parse. It is probably half written, and is tried again when it grows.
        self._failed_at: dict[str, int] = {}
        self._kept: dict[str, bytes] = {}
        self._interpret()

    @property
    def any_seen(self) -> bool:
        return bool(self._done or self._failed_at)

    def refresh(self, files: GrowingFiles) -> None:
        """Reads the logs that are new."""
        kept = len(self._kept)
        for name in filter(LOG_FILE.fullmatch, files.sizes.keys() - self._done):
            with suppress(OSError, UnreadableError):
                if self._failed_at.get(name) != os.path.getsize(files.path_of(name)):
                    self._take(name, files.read(name))
        if len(self._kept) > kept:
            self._interpret()

    def _take(self, name: str, content: bytes) -> None:
        self._failed_at[name] = len(content)
        for log in read_logs(HeldFiles("", {name: content}), Problems())[0]:
            self._done.add(name)
            del self._failed_at[name]
            if log.type in _TYPES_KEPT:
                self._kept[name] = jsonio.dumps(log.fields).encode()

    def _interpret(self) -> None:
        # One new log can change the order and the clock offset of all the others.
        logs, self._offsets = read_logs(HeldFiles("", self._kept), Problems())
        self.summary: Row = summary_row(logs, None, None)
        self.objectives = with_step_numbers(objective_rows(logs))

    def clocks(self, files: GrowingFiles) -> tuple[Clocks, object]:
        """The clocks as they are known now, and a value that changes whenever they do."""
        measured = None
        with suppress(KeyError, UnreadableError):
            measured = jsonio.parse_or_none(files.read(files.by_lower_case[CLOCK_FILE], _CLOCK_FILE_BYTES))
        return Clocks(self._offsets, measured), (self._offsets.by_device, measured)
