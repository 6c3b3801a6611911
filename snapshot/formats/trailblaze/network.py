"""HTTP exchanges, joined from the rows of the network capture."""

import re
from collections.abc import Iterable, Mapping
from functools import partial

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.exchanges import Body, set_request_body, url_parts
from trailsift.snapshot.formats.lines import USUAL_TIMES, CaptureFile, without_twins
from trailsift.snapshot.formats.trailblaze.bodies import BlobReader, BodyRef, Message, blob_in, body_of
from trailsift.snapshot.formats.trailblaze.clocks import Clocks, sanitised
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.jsonio import Json, Whole
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row, RowView

NETWORK_FILE = re.compile(r"network(?:\.([^/]+))?\.ndjson(?:\.gz)?", re.IGNORECASE)
# A row of `network`.
Exchange = Row
_PHASES = ("REQUEST_START", "RESPONSE_END", "FAILED")


class PhaseRow(msgspec.Struct, rename="camel", gc=False):
    id: Json = None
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
    request_body_ref: BodyRef | None = None
    response_body_ref: BodyRef | None = None


_ROW = msgspec.json.Decoder(PhaseRow)


def network_files(sizes: Mapping[str, int]) -> list[str]:
    """The capture's files: the shared one first, then each device's."""
    return sorted(without_twins(filter(NETWORK_FILE.fullmatch, sizes), sizes), key=capture_order)


def capture_order(file: str) -> tuple[bool, str]:
    """Files in the session's root come before those under `events/`."""
    root = NETWORK_FILE.fullmatch(file)
    return (False, root[1] or "") if root else (True, file)


def new_exchange(key: str, row: PhaseRow, file: str, line: int, stream: str, clocks: Clocks) -> Exchange:
    url = row.url or ""
    host, path, query = url_parts(url, row.url_path or "")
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
        exchange.update(clock="device", clock_shift_ms=clocks.shift(stream, row.timestamp_ms))
    return exchange


class Exchanges:
    """Joins rows into exchanges, in the order their ids first appear. It can be fed a block at a time.

    Whatever adds rows returns the ids that they had, each with whether its request was started in them.
    """

    def __init__(
        self, files: SessionFiles, problems: Problems, clocks: Clocks, read_blob: BlobReader | None = None
    ) -> None:
        self.rows: list[Exchange] = []
        # Each device numbers its own exchanges.
        self.by_file: dict[str, dict[str, Exchange]] = {}
        self._files = files
        self._problems = problems
        self._clocks = clocks
        self._read_blob = read_blob or partial(blob_in, files)

    def find(self, key: str) -> Exchange | None:
        return next((by_id[key] for by_id in self.by_file.values() if key in by_id), None)

    def read_files(self) -> None:
        for name in network_files(self._files.sizes):
            file = CaptureFile(name, self._problems, "network")
            for first_line, block in file.blocks(self._files):
                self.add_block(file, block, first_line)

    def add_block(self, file: CaptureFile, block: bytes, first_line: int) -> dict[str, bool]:
        device = NETWORK_FILE.fullmatch(file.name)[1]  # type: ignore[index]
        stream = f"network.{sanitised(device)}" if device else "network"
        return self._add(file, zip(*file.rows(block, first_line, _ROW), strict=True), stream, device)

    def add_event(self, payload: Json, place: RowView) -> dict[str, bool]:
        """A browser in a run on several devices writes the capture's rows to a stream. Other events are passed over."""
        phase = jsonio.text(jsonio.members(payload).get("phase"))
        if phase is None or phase.upper() not in _PHASES or "id" not in payload:
            return {}
        file, stream = CaptureFile(place["file"], self._problems, "network"), place["stream"]
        row = file.fill(PhaseRow, {"clock": place["clock"], **payload, "timestampMs": place["time_ms"]}, place["line"])
        device = stream[len("network.") :] if stream.lower().startswith("network.") else None
        return self._add(file, [(place["line"], row)], stream, device)

    def _add(
        self, file: CaptureFile, rows: Iterable[tuple[int, PhaseRow]], stream: str, device: str | None
    ) -> dict[str, bool]:
        by_id, started = self.by_file.setdefault(file.name, {}), dict[str, bool]()
        earliest, latest = USUAL_TIMES
        for line, row in rows:
            key = row.id if type(row.id) is str else f"line-{line}"
            exchange, phase = by_id.get(key), row.phase if row.phase in _PHASES else (row.phase or "").upper()
            if row.timestamp_ms and not earliest < row.timestamp_ms < latest:
                row.timestamp_ms = file.time(line, row.timestamp_ms)
            if exchange is None:
                exchange = by_id[key] = new_exchange(key, row, file.name, line, stream, self._clocks)
                self.rows.append(exchange)
                if device:
                    exchange["device_name"] = device
            elif phase == "REQUEST_START":
                again = new_exchange(key, row, file.name, exchange["line"], stream, self._clocks)
                exchange.update(clock=None, clock_shift_ms=None)
                exchange.update(again, source=exchange["source"], aborted=exchange["aborted"])
            if phase == "REQUEST_START":
                started[key] = True
                if row.request_headers:
                    exchange["request_headers"] = file.json_object(line, "requestHeaders", row.request_headers)
                if row.request_body_ref is not None:
                    message = Message(row.request_body_ref, exchange.get("request_headers"), file, line)
                    set_request_body(exchange, self._body(exchange, message))
                continue
            started.setdefault(key, False)
            if phase == "RESPONSE_END":
                exchange["status"] = row.status_code
                exchange["duration_ms"] = row.duration_ms
                exchange["end_ms"] = row.timestamp_ms
                exchange["response_line"] = line
                if row.response_headers:
                    exchange["response_headers"] = file.json_object(line, "responseHeaders", row.response_headers)
                if row.response_body_ref is not None:
                    message = Message(row.response_body_ref, exchange.get("response_headers"), file, line)
                    exchange["response_body_ref"] = self._body(exchange, message)
            elif phase == "FAILED":
                exchange.update(aborted=True, end_ms=row.timestamp_ms, response_line=line)
            else:
                file.lost(line, "its phase is not REQUEST_START, RESPONSE_END or FAILED")
        return started

    def _body(self, exchange: Exchange, message: Message) -> Body | None:
        body, name = body_of(message, self._read_blob)
        if name:
            exchange.setdefault("body_files", []).append(name)
        return body
