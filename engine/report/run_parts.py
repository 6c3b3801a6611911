"""The parts of a run's page, each made only when it is asked for. `assets/sources/session.js` makes the same."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from trailsift.engine.report.comparing import masked, request_key
from trailsift.engine.report.session_rows import SessionRows
from trailsift.engine.report.timeline import Timeline, read_timeline
from trailsift.snapshot import jsonio, stamps
from trailsift.snapshot.captures import captured_in
from trailsift.snapshot.errors import DroppedDataError, UnreadableError
from trailsift.snapshot.keep import IMAGE
from trailsift.snapshot.schema import DROPPED, HEAVY_LOG_KEYS, PROPERTIES_HOLE
from trailsift.snapshot.store.shard import StoredShard

MOST_LOG_LINES = 50_000
VIDEO = re.compile(r".*\.(webm|mp4)", re.IGNORECASE)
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
_PLACE = ("file", "line", "time_ms", "clock", "clock_shift_ms")


def _place(file: str, line: int | None, time_ms: int | None, clock: str | None, shift: int | None) -> dict[str, Any]:
    if clock is None:
        return {"file": file, "line": line, "timeMs": time_ms}
    if time_ms is None or shift is None:
        return {"file": file, "line": line, "timeMs": time_ms, "clock": clock}
    return {"file": file, "line": line, "timeMs": time_ms + shift}


def _raw(document: str | None) -> Raw | None:
    return None if document is None else Raw(document.encode())


def _is_tree(tree: Any) -> bool:
    """A generic root without children is a placeholder for "no tree"."""
    return bool(jsonio.members(tree).get("driverDetail") or jsonio.items(jsonio.members(tree).get("children")))


class RunParts:
    """`cited` has the `(file, line)` of device log lines that findings cite, which are kept however long it is."""

    def __init__(
        self, session: SessionRows, cited: Collection[tuple[str, int]] = (), most_log_lines: int = MOST_LOG_LINES
    ) -> None:
        self._session = session
        self._cited = cited
        self._most_log_lines = most_log_lines

    def part(self, name: str) -> Any:
        return PARTS[name](self)

    @cached_property
    def timeline(self) -> Timeline:
        def read_text(name: str) -> str:
            return self._session.shard.redacted(
                self._session.id, (self.file(name) or b"").decode("utf-8-sig", "replace")
            )

        return read_timeline(self._session, read_text, self._file_names)

    @cached_property
    def states(self) -> dict[str, str]:
        """Whether each part is `kept`, was `dropped` by the store, or is `none` because the run never had it."""
        summary = self._session.summary
        # A derived stream has rows, though nothing captured it.
        captured = {*captured_in(summary), *["events"] * bool(len(self._session.array("events", "line")))}
        return {
            **{part: "kept" if kind in captured else "none" for part, kind in _CAPTURE_OF.items()},
            "screenshots": "kept" if "screenshots" in summary["kept"] else "dropped",
            "trees": self._state_of(_TREES),
            "llm": self._state_of(_TRANSCRIPT),
        }

    def _refs(self, key: str) -> list[int | None]:
        return list(self._session.array("trailblaze_logs", f"{HEAVY_LOG_KEYS[key][0]}_ref").to_pylist())

    def _state_of(self, keys: tuple[str, ...]) -> str:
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

    def _steps(self) -> dict[str, Any]:
        problems = self._session.rows("problems", "file", "line", "message")
        return {
            "timeline": self.timeline,
            "hasMedia": bool(self.media_files),
            "videos": self.videos,
            "parts": self.states,
            "problems": [{"file": file, "line": line, "message": message} for file, line, message in problems],
        }

    def _requests(self) -> list[dict[str, Any]]:
        rows = self._session.rows("network", "method", "url", "status", "duration_ms", "aborted", *_PLACE)
        keys = starmap(request_key, self._session.rows("network", "method", "path", "query", "request_text"))
        return [
            _place(*place)
            | {"key": key}
            | {"method": method, "url": url, "status": status, "durationMs": took, "failed": aborted or status is None}
            for key, (method, url, status, took, aborted, *place) in zip(keys, rows, strict=True)
        ]

    def _bodies(self) -> list[dict[str, Any]]:
        names = ("request_headers", "request_text", "request_body_ref", "response_headers", "response_body_ref")
        return [
            {
                "requestHeaders": _raw(sent_headers),
                "requestBody": short if sent is None else self._payload("bodies", sent),
                "requestBodyDropped": sent == DROPPED,
                "responseHeaders": _raw(received_headers),
                "responseBody": self._payload("bodies", received),
                "responseBodyDropped": received == DROPPED,
            }
            for sent_headers, short, sent, received_headers, received in self._session.rows("network", *names)
        ]

    def _events(self) -> list[dict[str, Any]]:
        events = []
        rows = self._session.rows("events", "stream", "name", "envelope", "properties", "data_ref", *_PLACE)
        for stream, name, envelope, properties, ref, *place in rows:
            event = _place(*place) | {"stream": stream, "name": name}
            if ref == DROPPED:
                event["dropped"] = True
            elif ref is None:
                event["data"] = _raw(envelope and envelope.replace(PROPERTIES_HOLE, properties or ""))
            else:
                event["data"] = _raw(self._payload("bodies", ref))
            events.append(event)
        texts = [bytes(event.get("data") or b"").decode() for event in events]
        keys = masked(texts)
        return [event | {"key": keys[text]} for event, text in zip(events, texts, strict=True)]

    def _device_log(self) -> dict[str, Any]:
        names = ("file", "line", "layout", "stamp", "rest")
        log = pa.table({name: self._session.array("device_log", name) for name in names})
        start = max(0, len(log) - self._most_log_lines)
        earlier = log.slice(0, start)
        cited_lines = pa.array([line for _, line in self._cited], pa.int64())
        shown = pa.concat_tables([earlier.filter(pc.is_in(earlier["line"], cited_lines)), log.slice(start)])
        file, line, layout, stamp, rest = (column.combine_chunks() for column in shown.columns)
        texts = stamps.join(layout, stamp, rest).to_pylist()
        return {"total": len(log), "lines": list(zip(file.to_pylist(), line.to_pylist(), texts, strict=True))}

    def _screen_text(self) -> list[dict[str, Any]]:
        screens: dict[tuple[Any, ...], list[str]] = {}
        for words, visible, *place in self._session.rows("screen_text", "text", "visible", *_PLACE):
            if visible is not False:
                screens.setdefault(tuple(place), []).append(words)
        return [_place(*place) | {"texts": texts} for place, texts in screens.items()]

    def _log_files(self) -> list[str]:
        return list(self._session.array("trailblaze_logs", "file").to_pylist())

    def _trees(self) -> dict[str, Any]:
        """Each distinct tree once, and for each log the position of its own."""
        positions: dict[str, int] = {}
        by_file = {}
        for file, *refs in zip(self._log_files(), *map(self._refs, _TREES), strict=True):
            for tree in filter(None, (self._payload("trees", ref) for ref in refs)):
                if tree in positions or _is_tree(jsonio.loads(tree)):
                    by_file[file] = positions.setdefault(tree, len(positions))
                    break
        return {"trees": list(map(_raw, positions)), "byFile": by_file}

    def _llm(self) -> dict[str, Any]:
        return {
            file: {key: _raw(self._payload("llm", ref)) for key, ref in zip(_TRANSCRIPT, refs, strict=True)}
            for file, *refs in zip(self._log_files(), *map(self._refs, _TRANSCRIPT), strict=True)
            if refs != [None, None]
        }


PARTS: dict[str, Callable[[RunParts], Any]] = {
    "steps": RunParts._steps,
    "requests": RunParts._requests,
    "events": RunParts._events,
    "bodies": RunParts._bodies,
    "screenText": RunParts._screen_text,
    "deviceLog": RunParts._device_log,
    "trees": RunParts._trees,
    "llm": RunParts._llm,
}
