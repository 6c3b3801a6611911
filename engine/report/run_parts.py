"""The parts of a run's page, each made only when it is asked for. `assets/sources/session.js` makes the same."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw, json

from trailsift.engine.report.comparing import masks_of, request_key
from trailsift.engine.report.run_shapes import (
    Bodies,
    DeviceLog,
    Event,
    Excerpt,
    LogLine,
    Lost,
    Masks,
    Outline,
    Part,
    Request,
    Screen,
    Span,
    State,
    Transcript,
    Trees,
)
from trailsift.engine.report.session_rows import Placed, Row, SessionRows
from trailsift.engine.report.timeline import Timeline, read_timeline
from trailsift.snapshot import jsonio, stamps
from trailsift.snapshot.captures import CAPTURES
from trailsift.snapshot.errors import DroppedDataError, UnreadableError
from trailsift.snapshot.keep import IMAGE
from trailsift.snapshot.schema import CI_FILES, DROPPED, HEAVY_LOG_KEYS, PROPERTIES_HOLE
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.text import cut, place_of

PARTS = ("steps", "requests", "events", "bodies", "masks", "screenText", "deviceLog", "trace", "trees", "llm")
VIDEO = re.compile(r".*\.(webm|mp4)", re.IGNORECASE)
_LAST_LOG_LINES = 2000
_LINES_IN_A_PIECE = 10_000
_LINES_AROUND = 3
_FIRST_LINES = 200
_LONGEST_LINE = 2000
_TREES = ("trailblazeNodeTree", "viewHierarchy", "viewHierarchyFiltered")
_TRANSCRIPT = ("llmMessages", "llmResponse")
# The kind of capture behind each part that has one.
_CAPTURE_OF = {
    "requests": "network",
    "bodies": "network",
    "events": "events",
    "deviceLog": "device_log",
    "screenText": "screen_text",
}
# A file, and a line unless the whole of it is meant.
Place = tuple[str, int | None]


class _Exchange(Placed):
    method: str | None
    url: str | None
    path: str | None
    query: str | None
    status: int | None
    duration_ms: int | None
    aborted: bool | None
    request_text: str | None
    response_file: str | None
    response_line: int | None
    body_files: list[str] | None


class _Contents(Row):
    request_headers: str | None
    request_text: str | None
    request_body_ref: int | None
    response_headers: str | None
    response_body_ref: int | None


class _Event(Placed):
    stream: str
    name: str | None
    envelope: str | None
    properties: str | None
    data_ref: int | None


class _ScreenString(Placed):
    text: str
    visible: bool | None


class _Span(Placed):
    name: str
    category: str
    duration_us: int
    args: str | None


def _when_and_where(row: Placed) -> tuple[str, int | None, int | None, str | None]:
    is_converted = row.time_ms is not None and row.clock_shift_ms is not None
    return row.file, row.line, row.on_host(row.time_ms), None if is_converted else row.clock


def _raw(document: str | None) -> Raw | None:
    return None if document is None else Raw(document.encode())


def _is_tree(tree: object) -> bool:
    """A generic root without children is a placeholder for "no tree"."""
    return bool(jsonio.members(tree).get("driverDetail") or jsonio.items(jsonio.members(tree).get("children")))


def _log_lines(log: pa.Table) -> list[LogLine]:
    file, line, layout, stamp, rest, level, tag = (column.combine_chunks() for column in log.columns)
    stated = pc.if_else(pc.is_valid(tag), pc.fill_null(level, ""), level)
    columns = (file, line, stamps.join(layout, stamp, rest), stated)
    return list(map(LogLine, *(column.to_pylist() for column in columns)))


class RunParts:
    """The `cited` places are given however long the device log is, and also where no table holds their file."""

    def __init__(self, session: SessionRows, cited: Collection[Place] = ()) -> None:
        self._session = session
        self._cited = frozenset(cited)

    def part(self, name: str) -> Part:
        makers: dict[str, Callable[[], Part]] = {
            "steps": self._outline,
            "requests": self._requests,
            "events": lambda: self._events,
            "bodies": lambda: self._bodies,
            "masks": self._masks,
            "screenText": self._screen_text,
            "deviceLog": lambda: DeviceLog(len(self._log), _log_lines(self._log)),
            "trace": self._trace,
            "trees": self._trees,
            "llm": self._llm,
        }
        return makers[name]()

    @cached_property
    def timeline(self) -> Timeline:
        return read_timeline(self._session, self._text, self._file_names)

    @cached_property
    def states(self) -> dict[str, State]:
        # A derived stream has rows, though nothing captured it.
        captured = {*self._session.captured, *["events"] * self._has_rows("events")}
        return {
            **{part: "kept" if kind in captured else "none" for part, kind in _CAPTURE_OF.items()},
            "masks": "kept" if captured & {"network", "events"} else "none",
            "trace": "kept" if self._has_rows("trace") else "none",
            "screenshots": "kept" if "screenshots" in self._session.summary.kept else "dropped",
            "trees": self._state_of(_TREES),
            "llm": self._state_of(_TRANSCRIPT),
        }

    def _has_rows(self, table: str) -> bool:
        return bool(len(self._session.array(table, "line")))

    def _refs(self, key: str) -> list[int | None]:
        return list(self._session.array("trailblaze_logs", f"{HEAVY_LOG_KEYS[key][0]}_ref").to_pylist())

    def _state_of(self, keys: tuple[str, ...]) -> State:
        refs = {ref for key in keys for ref in self._refs(key)} - {None}
        return "none" if not refs else "dropped" if refs == {DROPPED} else "kept"

    def _payload(self, part: str, ref: int | None) -> str | None:
        if ref is None or ref == DROPPED:
            return None
        return str(self._session.shard.payload(part, ref))

    @cached_property
    def _file_names(self) -> frozenset[str]:
        with suppress(DroppedDataError):
            return frozenset(self._session.shard.file_names(self._session.id))
        return frozenset()

    def file(self, name: str) -> bytes | None:
        """None if the store dropped it, or it cannot be read."""
        with suppress(DroppedDataError, UnreadableError):
            return self._session.shard.read_file(self._session.id, name)
        return None

    def _text(self, name: str) -> str:
        return self._session.shard.redacted(self._session.id, (self.file(name) or b"").decode("utf-8-sig", "replace"))

    @cached_property
    def screenshots(self) -> dict[str, str]:
        """The file behind each screenshot that a moment names, in the order of time, for those that are here."""
        if self.states["screenshots"] != "kept":
            return {}
        names = {each.screenshot: each.image for each in self.timeline.moments if each.screenshot and each.image}
        return {reference: name for reference, name in names.items() if name in self._file_names and IMAGE.search(name)}

    @cached_property
    def videos(self) -> list[str]:
        """A store never keeps them."""
        in_store = isinstance(self._session.shard, StoredShard)
        return [] if in_store else sorted(filter(VIDEO.fullmatch, self._file_names))

    @property
    def media_files(self) -> dict[str, str]:
        return self.screenshots | {name: name for name in self.videos}

    def _outline(self) -> Outline:
        problems = self._session.rows("problems", Lost)
        excerpts = [*self._ci_files(), *self._cited_texts(problems)]
        return Outline(self.timeline, bool(self.media_files), self.videos, self.states, problems, excerpts)

    def _ci_files(self) -> Iterator[Excerpt]:
        for name, column in CI_FILES.items():
            if content := getattr(self._session.summary, column):
                yield Excerpt(name, list(enumerate(json.format(content).split("\n"), 1)), numbered=False)

    def _cited_texts(self, problems: list[Lost]) -> Iterator[Excerpt]:
        """Only what is cited goes into a page: a session's other files may hold anything."""
        places = self._cited - {(each.file, each.line) for each in problems}
        files = {file for file, _ in places if not (IMAGE.search(file) or file in CI_FILES)} & self._file_names
        for capture in CAPTURES.values() if files else ():
            files -= set(self._session.array(capture.table.stored_in, "file").unique().to_pylist())
        for file in sorted(files - {each for row in self._exchanges for each in row.body_files or ()}):
            wanted: set[int] = set()
            for line in (line for name, line in places if name == file):
                first, last = (1, _FIRST_LINES) if line is None else (line - _LINES_AROUND, line + _LINES_AROUND)
                wanted.update(range(first, last + 1))
            if (text := self._text(file)) and "\0" not in text:
                lines = enumerate(text.replace("\r\n", "\n").removesuffix("\n").split("\n"), 1)
                yield Excerpt(file, [(at, cut(each, _LONGEST_LINE)) for at, each in lines if at in wanted], True)

    @cached_property
    def _exchanges(self) -> list[_Exchange]:
        return self._session.rows("network", _Exchange)

    def _requests(self) -> list[Request]:
        return [
            Request(
                *_when_and_where(row),
                key=request_key(row.method, row.path, row.query, row.request_text),
                method=row.method,
                url=row.url,
                status=row.status,
                duration_ms=row.duration_ms,
                failed=bool(row.aborted) or row.status is None,
                also_at=[place_of(row.response_file or row.file, row.response_line)] * (row.response_line is not None)
                + (row.body_files or []),
            )
            for row in self._exchanges
        ]

    @cached_property
    def _bodies(self) -> list[Bodies]:
        return [
            Bodies(
                _raw(row.request_headers),
                row.request_text if row.request_body_ref is None else self._payload("bodies", row.request_body_ref),
                row.request_body_ref == DROPPED,
                _raw(row.response_headers),
                self._payload("bodies", row.response_body_ref),
                row.response_body_ref == DROPPED,
            )
            for row in self._session.rows("network", _Contents)
        ]

    @cached_property
    def _events(self) -> list[Event]:
        def data(row: _Event) -> str | None:
            if row.data_ref is not None:
                return self._payload("bodies", row.data_ref)
            return row.envelope and row.envelope.replace(PROPERTIES_HOLE, row.properties or "")

        return [
            Event(*_when_and_where(row), row.stream, row.name, _raw(data(row)), dropped=row.data_ref == DROPPED)
            for row in self._session.rows("events", _Event)
        ]

    def _masks(self) -> Masks:
        payloads = (bytes(event.data).decode() for event in self._events if event.data)
        bodies = (body for each in self._bodies for body in (each.request_body, each.response_body))
        return masks_of([*payloads, *bodies], (row.query for row in self._exchanges))

    @cached_property
    def _log(self) -> pa.Table:
        names = ("file", "line", "layout", "stamp", "rest", "logged_level", "logged_tag")
        return pa.table({name: self._session.array("device_log", name) for name in names})

    @property
    def earlier_log_pieces(self) -> int:
        return len(range(_LAST_LOG_LINES, len(self._log), _LINES_IN_A_PIECE))

    def log_ending(self) -> DeviceLog:
        """The last lines of the device log and the cited ones, for a page that may have no room for the rest."""
        start = max(0, len(self._log) - _LAST_LOG_LINES)
        earlier = self._log.slice(0, start)
        numbers = pa.array([line for _, line in self._cited if line is not None], pa.int64())
        near = _log_lines(earlier.filter(pc.is_in(earlier["line"], numbers)))
        cited = [each for each in near if (each.file, each.line) in self._cited]
        lines = cited + _log_lines(self._log.slice(start))
        return DeviceLog(len(self._log), lines, len(cited), self.earlier_log_pieces)

    def earlier_log(self, piece: int) -> list[LogLine]:
        end = len(self._log) - _LAST_LOG_LINES - piece * _LINES_IN_A_PIECE
        return _log_lines(self._log[max(0, end - _LINES_IN_A_PIECE) : end])

    def _screen_text(self) -> list[Screen]:
        screens: dict[Place, Screen] = {}
        for row in self._session.rows("screen_text", _ScreenString):
            if (screen := screens.get((row.file, row.line))) is None:
                screen = screens[row.file, row.line] = Screen(*_when_and_where(row), [], [])
            (screen.off_screen if row.visible is False else screen.texts).append(row.text)
        return list(screens.values())

    def _trace(self) -> list[Span]:
        return [
            Span(*_when_and_where(row), row.name, row.category, row.duration_us / 1000, _raw(row.args))
            for row in self._session.rows("trace", _Span)
        ]

    def _log_files(self) -> list[str]:
        return [str(file) for file in self._session.array("trailblaze_logs", "file").to_pylist()]

    def _trees(self) -> Trees:
        positions: dict[str, int] = {}
        by_file = {}
        for file, *refs in zip(self._log_files(), *map(self._refs, _TREES), strict=True):
            for tree in filter(None, (self._payload("trees", ref) for ref in refs)):
                if tree in positions or _is_tree(jsonio.loads(tree)):
                    by_file[file] = positions.setdefault(tree, len(positions))
                    break
        return Trees([Raw(tree.encode()) for tree in positions], by_file)

    def _llm(self) -> dict[str, Transcript]:
        return {
            file: Transcript(*(_raw(self._payload("llm", ref)) for ref in refs))
            for file, *refs in zip(self._log_files(), *map(self._refs, _TRANSCRIPT), strict=True)
            if refs != [None, None]
        }
