"""HTTP exchanges whose rows are still arriving, joined as they will be once the session has finished."""

from bisect import insort
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import unfinished_error
from trailsift.snapshot.formats.growing.tables import ByColumn, GrowingTable
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.trailblaze.clocks import Clocks
from trailsift.snapshot.formats.trailblaze.events import ColumnLists
from trailsift.snapshot.formats.trailblaze.in_app import in_app_id, with_event
from trailsift.snapshot.formats.trailblaze.network import Exchanges, capture_order
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row

BODY_IN_FILE = "A body that the capture put in a separate file"
_PLACE = ("file", "line", "time_ms", "clock", "stream")


def body_in_file() -> str:
    """Stands for a body that the capture put in a file of its own, which may not be whole yet."""
    raise unfinished_error(BODY_IN_FILE)


def _event_order(event: tuple[Any, Row]) -> tuple[Any, ...]:
    place = event[1]
    return place["time_ms"] or 0, place["file"], place["line"]


class Requests(GrowingTable):
    """A finished session applies in-app events after the whole capture, whichever was written first.

    So the two are kept apart, and an exchange that both describe is joined anew when either has more to say.
    """

    def __init__(
        self, files: SessionFiles, problems: Problems, clocks: Clocks, earlier: Mapping[str, Container[str]]
    ) -> None:
        super().__init__()
        self.rows: list[Row] = []
        # The first request that the capture tagged with each run phase.
        self.first_of_phase: dict[str, int] = {}
        self._columns = ByColumn(self.rows)
        self._captured = Exchanges(files, problems, clocks, read_blob=lambda message: (body_in_file, None))
        self._clocks = clocks
        # For each file, the ids that were begun before the window.
        self._earlier = earlier
        self._in_app: dict[str, list[tuple[Any, Row]]] = {}
        self._in_app_only: dict[str, int] = {}
        # For each file in its order, where its exchanges are.
        self._positions: dict[str, dict[str, int]] = {}

    def __getitem__(self, column: str, /) -> Sequence[Any]:
        return self._columns[column]

    def cells(self, column: str, positions: Iterable[int]) -> list[Any]:
        rows = self.rows
        return [rows[at].get(column) for at in positions]

    def add_block(self, file: CaptureFile, block: bytes, first_line: int) -> None:
        self._take(file.name, self._captured.add_block(file, block, first_line))

    def add_events(self, events: ColumnLists) -> None:
        for at, text in enumerate(events["data_ref"]):
            payload, place = jsonio.loads(text), {name: events[name][at] if name in events else None for name in _PLACE}
            self._take(events["file"][at], self._captured.add_event(payload, place))
            if (key := in_app_id(payload)) is not None:
                insort(self._in_app.setdefault(key, []), (payload, place), key=_event_order)
                self._join(key)

    def _take(self, file: str, started: dict[str, bool]) -> None:
        """Shows what the capture has just said of some exchanges, unless they were begun before the window."""
        if started and file not in self._positions:
            names = sorted([*self._positions, file], key=capture_order)
            self._positions = {name: self._positions.get(name, {}) for name in names}
        for key, is_new in started.items():
            if is_new or key in self._positions[file] or key not in self._earlier.get(file, ()):
                exchange = self._captured.by_file[file][key]
                self._put(self._positions[file], key, exchange, (0, *capture_order(file), exchange["line"]))
                if key in self._in_app:
                    self._join(key)

    def _applied(self, captured: Row | None, events: Iterable[tuple[Any, Row]]) -> Row | None:
        exchange = captured and dict(captured)
        for payload, place in events:
            exchange = with_event(exchange, payload, place, self._clocks)
        return exchange

    def _join(self, key: str) -> None:
        events = self._in_app[key]
        files = [name for name, positions in self._positions.items() if key in positions]
        for name in files:
            # Where two devices use one id, the events go to the first.
            exchange = self._applied(self._captured.by_file[name][key], events if name == files[0] else ())
            self._put(self._positions[name], key, exchange or {}, self.order[self._positions[name][key]])
        if files:
            if (at := self._in_app_only.pop(key, None)) is not None:
                self.replaced.add(at)
                self.changes.append(at)
        elif (exchange := self._applied(None, events)) and not any(key in ids for ids in self._earlier.values()):
            self._put(self._in_app_only, key, exchange, (1, *_event_order((None, exchange))))

    def _put(self, positions: dict[str, int], key: str, exchange: Row, order: tuple[Any, ...]) -> None:
        at = positions.setdefault(key, len(self.rows))
        if at == len(self.rows):
            self.rows.append(exchange)
            self.order.append(order)
        else:
            self.rows[at], self.order[at] = exchange, order
        self.changes.append(at)
        if phase := exchange.get("trail_phase"):
            self.first_of_phase.setdefault(phase, at)
