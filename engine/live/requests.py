"""HTTP exchanges whose rows are still arriving, joined as they will be once the session has finished."""

from bisect import insort
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from trailsift.engine.live.errors import unfinished_error
from trailsift.engine.live.tables import ByColumn, Row, Table
from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.trailblaze.clocks import Clocks
from trailsift.snapshot.formats.trailblaze.events import Columns
from trailsift.snapshot.formats.trailblaze.network import Exchanges, network_files
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems

BODY_IN_FILE = "A body that the capture put in a separate file"
_PLACE = ("file", "line", "time_ms", "clock", "stream")


def body_in_file() -> str:
    """Stands for a body that the capture put in a file of its own, which may not be whole yet."""
    raise unfinished_error(BODY_IN_FILE)


class NetworkFile(CaptureFile):
    """Notes which exchanges the latest block was about, and whether it started them."""

    started: dict[str, bool]

    def rows(self, block: bytes, first_line: int, shape: Any = None) -> tuple[Sequence[int], list[Any]]:
        lines, rows = super().rows(block, first_line, shape)
        started = self.started = {}
        for line, row in zip(lines, rows, strict=True):
            key = row.id if type(row.id) is str else f"line-{line}"
            started[key] = started.get(key) or row.phase == "REQUEST_START"
        return lines, rows


class _Captured(Exchanges):
    """The exchanges of the network capture alone."""

    def of(self, file: str) -> dict[str, Row]:
        return self._by_file.get(file, {})

    def _body(self, exchange: Row, ref: Any, file: CaptureFile, line: int) -> Any:
        if type(ref.inline_text) is str:
            return ref.inline_text
        return body_in_file if type(ref.blob_path) is str else None


class _Replay(Exchanges):
    """Applies in-app events to one exchange at a time."""

    def key_of(self, payload: Any, place: Row) -> str | None:
        self._key: str | None = None
        self.applied(None, [(payload, place)])
        return self._key

    def applied(self, exchange: Row | None, events: Iterable[tuple[Any, Row]]) -> Row | None:
        self.rows = [dict(exchange)] if exchange else []
        self._by_file.clear()
        for payload, place in events:
            self.add_in_app(payload, place)
        return self._find_only()

    def _find(self, key: str) -> Row | None:
        self._key = key
        return self._find_only()

    def _find_only(self) -> Row | None:
        return self.rows[0] if self.rows else None


def _event_order(event: tuple[Any, Row]) -> tuple[Any, ...]:
    place = event[1]
    return place["time_ms"] or 0, place["file"], place["line"]


class Requests(Table):
    """A finished session applies in-app events after the whole capture, whichever was written first.

    So the two are kept apart, and an exchange that both describe is joined anew when either has more to say.
    """

    def __init__(self, files: SessionFiles, clocks: Clocks, earlier: Mapping[str, Container[str]]) -> None:
        super().__init__()
        self.rows: list[Row] = []
        # The first request that the capture tagged with each run phase.
        self.first_of_phase: dict[str, int] = {}
        self._columns = ByColumn(self.rows)
        self._captured = _Captured(files, Problems(), clocks)
        self._replay = _Replay(files, Problems(), clocks)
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

    def add_block(self, file: NetworkFile, block: bytes, first_line: int) -> None:
        if file.name not in self._positions:
            self._positions = {
                name: self._positions.get(name, {}) for name in network_files([*self._positions, file.name])
            }
        self._captured.add_block(file, block, first_line)
        exchanges, positions = self._captured.of(file.name), self._positions[file.name]
        earlier = self._earlier.get(file.name, ())
        for key, started in file.started.items():
            if started or key in positions or key not in earlier:
                exchange = exchanges[key]
                self._put(positions, key, exchange, (0, exchange.get("device_name") or "", exchange["line"]))
                if key in self._in_app:
                    self._join(key)

    def add_in_app(self, events: Columns) -> None:
        for at, text in enumerate(events["data_ref"]):
            payload, place = jsonio.loads(text), {name: events[name][at] if name in events else None for name in _PLACE}
            if (key := self._replay.key_of(payload, place)) is not None:
                insort(self._in_app.setdefault(key, []), (payload, place), key=_event_order)
                self._join(key)

    def _join(self, key: str) -> None:
        events = self._in_app[key]
        files = [name for name, positions in self._positions.items() if key in positions]
        for name in files:
            # Where two devices use one id, the events go to the first.
            exchange = self._replay.applied(self._captured.of(name)[key], events if name == files[0] else ())
            self._put(self._positions[name], key, exchange or {}, self.order[self._positions[name][key]])
        if files:
            if (at := self._in_app_only.pop(key, None)) is not None:
                self.replaced.add(at)
                self.changes.append(at)
        elif (exchange := self._replay.applied(None, events)) and not any(key in ids for ids in self._earlier.values()):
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
