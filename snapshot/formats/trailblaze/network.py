"""HTTP exchanges, joined from the rows of the network capture and the app's own streams."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

import msgspec

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.trailblaze.clocks import Clocks, sanitised
from trailsift.snapshot.inputs.files import SessionFiles, inside
from trailsift.snapshot.jsonio import Whole, dumps, members, text, whole
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.text import size

NETWORK_FILE = re.compile(r"network(?:\.([^/]+))?\.ndjson", re.IGNORECASE)
Body = str | Callable[[], str]
_URL = re.compile(r"(?:([a-zA-Z][a-zA-Z0-9+.-]*)://(?:[^/?#]*@)?([^/?#]*))?([^?#]*)(?:\?([^#]*))?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class _BodyRef(msgspec.Struct, rename="camel", gc=False):
    inline_text: Any = None
    blob_path: Any = None


class _Row(msgspec.Struct, rename="camel", gc=False):
    id: Any = None
    phase: str | None = None
    timestamp_ms: Whole | None = None
    method: str | None = None
    url: str | None = None
    url_path: str | None = None
    source: str | None = None
    clock: str | None = None
    trail_phase: str | None = None
    status_code: Whole | None = None
    duration_ms: Whole | None = None
    request_headers: msgspec.Raw = jsonio.ABSENT
    response_headers: msgspec.Raw = jsonio.ABSENT
    request_body_ref: _BodyRef | None = None
    response_body_ref: _BodyRef | None = None


_ROW = msgspec.json.Decoder(_Row)


@lru_cache(maxsize=1024)
def _url_parts(url: str, url_path: str) -> tuple[str, str, str | None]:
    scheme, authority, path, query = _URL.match(url).groups()  # type: ignore[union-attr]
    host = authority.lower().removesuffix(_DEFAULT_PORTS.get(scheme.lower(), "")) if scheme else ""
    own_path, _, own_query = url_path.partition("?")
    return host, own_path or path or ("/" if scheme else ""), own_query or query or None


def network_files(names: Iterable[str]) -> list[str]:
    """The capture's files: the shared one first, then each device's."""
    found = [match for name in names if (match := NETWORK_FILE.fullmatch(name))]
    return [match[0] for match in sorted(found, key=lambda match: match[1] or "")]


class Exchanges:
    """Joins rows into exchanges, in the order their ids first appear. It can be fed a block at a time."""

    def __init__(self, files: SessionFiles, problems: Problems, clocks: Clocks) -> None:
        self.rows: list[dict[str, Any]] = []
        self._files = files
        self._problems = problems
        self._clocks = clocks
        # Each device numbers its own exchanges.
        self._by_file: dict[str, dict[str, dict[str, Any]]] = {}

    def read_files(self) -> None:
        for name in network_files(self._files.sizes):
            file = CaptureFile(name, self._problems, "network")
            for first_line, block in file.blocks(self._files):
                self.add_block(file, block, first_line)

    def add_block(self, file: CaptureFile, block: bytes, first_line: int) -> None:
        by_id = self._by_file.setdefault(file.name, {})
        device = NETWORK_FILE.fullmatch(file.name)[1]  # type: ignore[index]
        stream = f"network.{sanitised(device)}" if device else "network"
        for line, row in zip(*file.rows(block, first_line, _ROW), strict=True):
            key = row.id if type(row.id) is str else f"line-{line}"
            exchange, phase = by_id.get(key), row.phase
            if exchange is None:
                exchange = by_id[key] = self._exchange(key, row, file.name, line, stream)
                self.rows.append(exchange)
                if device:
                    exchange["device_name"] = device
            elif phase == "REQUEST_START":
                started = self._exchange(key, row, file.name, exchange["line"], stream)
                exchange.update(clock=None, clock_shift_ms=None)
                exchange.update(started, source=exchange["source"], aborted=exchange["aborted"])
            if phase == "REQUEST_START":
                if row.request_headers:
                    exchange["request_headers"] = file.json_object(line, "requestHeaders", row.request_headers)
                if row.request_body_ref is not None:
                    _set_request_body(exchange, self._body(exchange, row.request_body_ref, file, line))
            elif phase == "RESPONSE_END":
                exchange["status"] = row.status_code
                exchange["duration_ms"] = row.duration_ms
                exchange["end_ms"] = row.timestamp_ms
                exchange["response_line"] = line
                if row.response_headers:
                    exchange["response_headers"] = file.json_object(line, "responseHeaders", row.response_headers)
                if row.response_body_ref is not None:
                    exchange["response_body_ref"] = self._body(exchange, row.response_body_ref, file, line)
            elif phase == "FAILED":
                exchange.update(aborted=True, end_ms=row.timestamp_ms, response_line=line)
            else:
                file.lost(line, "its phase is not REQUEST_START, RESPONSE_END or FAILED")

    def _exchange(self, key: str, row: _Row, file: str, line: int, stream: str) -> dict[str, Any]:
        url = row.url or ""
        host, path, query = _url_parts(url, row.url_path or "")
        exchange = {
            "id": key,
            "file": file,
            "line": line,
            "time_ms": row.timestamp_ms,
            "source": row.source or "",
            "method": (row.method or "").upper(),
            "url": url,
            "host": host,
            "path": path,
            "query": query,
            "aborted": False,
        }
        if row.trail_phase:
            exchange["trail_phase"] = row.trail_phase
        if row.clock == "device":
            exchange.update(clock="device", clock_shift_ms=self._clocks.shift(stream, row.timestamp_ms))
        return exchange

    def _body(self, exchange: dict[str, Any], ref: _BodyRef, file: CaptureFile, line: int) -> Body | None:
        if type(ref.inline_text) is str:
            return ref.inline_text
        if type(ref.blob_path) is not str:
            return None
        name = inside(ref.blob_path)
        if name is None or name not in self._files.sizes:
            self._unread(file.name, line, "its body's file is missing or outside the session")
            return None
        exchange.setdefault("body_files", []).append(name)
        if self._files.sizes[name] > limits.BODY_BYTES:
            self._unread(file.name, line, f"{name} is over {size(limits.BODY_BYTES)}")
            return None
        load = partial(_blob_text, self._files, name)
        try:
            # Only its length in characters tells whether a request body is heavy.
            return load() if self._files.sizes[name] <= 4 * limits.REQUEST_BODY_CHARACTERS else load
        except UnreadableError as error:
            self._unread(name, None, str(error))
            return None

    def _unread(self, file: str, line: int | None, message: str) -> None:
        self._problems.lost("body_unread", file, line, message, "bodies")

    def add_in_app(self, payload: Any, place: dict[str, Any]) -> None:
        """Applies one event of an in-app stream, which fills only what is still unset. `place` locates the event."""
        payload = members(payload)
        if request := _unwrapped(payload.get("request")):
            if (key := text(request.get("id"))) is not None:
                self._in_app_request(self._find(key) or self._begin_in_app(key, request, place), request)
        elif response := _unwrapped(payload.get("finalizedResponse")) or _unwrapped(payload.get("response")):
            key = text(response.get("requestID"), response.get("requestId"), response.get("id"))
            if key is not None and (exchange := self._find(key)):
                self._in_app_response(exchange, response, place)

    def _find(self, key: str) -> dict[str, Any] | None:
        return next((by_id[key] for by_id in self._by_file.values() if key in by_id), None)

    def _begin_in_app(self, key: str, request: dict[str, Any], place: dict[str, Any]) -> dict[str, Any]:
        method, url = text(request.get("httpMethod"), request.get("method")), text(request.get("url"))
        row = _Row(method=method, url=url, timestamp_ms=place["time_ms"], clock=place["clock"], source="IN_APP")
        exchange = self._exchange(key, row, place["file"], place["line"], place["stream"])
        self._by_file.setdefault(place["file"], {})[key] = exchange
        self.rows.append(exchange)
        return exchange

    def _in_app_request(self, exchange: dict[str, Any], request: dict[str, Any]) -> None:
        _fill(exchange, request_headers=_headers(request))
        if exchange.get("request_text") is None and exchange.get("request_body_ref") is None:
            body = text(request.get("humanReadableBody"), request.get("rawBody"), request.get("body"))
            _set_request_body(exchange, body)

    def _in_app_response(self, exchange: dict[str, Any], response: dict[str, Any], place: dict[str, Any]) -> None:
        if exchange.get("response_line") is None:
            exchange.update(response_line=place["line"], response_file=place["file"])
        _fill(
            exchange,
            status=whole(response.get("statusCode")),
            end_ms=place["time_ms"],
            response_headers=_headers(response),
            response_body_ref=text(response.get("humanReadableBody"), response.get("body")),
        )


def _set_request_body(exchange: dict[str, Any], body: Body | None) -> None:
    light = isinstance(body, str) and len(body) <= limits.REQUEST_BODY_CHARACTERS
    exchange["request_text"], exchange["request_body_ref"] = (body, None) if light else (None, body)


def _blob_text(files: SessionFiles, name: str) -> str:
    return files.read(name).decode("utf-8", "replace")


def _unwrapped(value: Any) -> dict[str, Any]:
    # Swift writes an enum's payload under `_0`.
    return members(members(value).get("_0")) or members(value)


def _headers(message: dict[str, Any]) -> str | None:
    return dumps(message["headers"]) if isinstance(message.get("headers"), dict) else None


def _fill(exchange: dict[str, Any], **values: Any) -> None:
    for column, value in values.items():
        if exchange.get(column) is None:
            exchange[column] = value
