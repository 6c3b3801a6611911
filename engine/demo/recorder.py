"""Writes what happens in an invented run as the files of a Trailblaze session."""

import json
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from trailsift.engine.demo.trails import Device
from trailsift.snapshot.jsonio import Json, JsonObject

_INLINE_BODY_BYTES = 4096

compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


@lru_cache(maxsize=256)
def _second(epoch_seconds: int) -> str:
    return datetime.fromtimestamp(epoch_seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def iso(time_ms: int) -> str:
    return f"{_second(time_ms // 1000)}.{time_ms % 1000:03}Z"


class Recorder:
    """One session directory. Logs are written at once, and the streams on `close`, in time order."""

    def __init__(self, directory: Path, device: Device, pid: int) -> None:
        self.session_id = directory.name
        self._directory = directory
        self._device = device
        self._pid = pid
        self._log_count = 0
        self._request_count = 0
        self._lines: dict[str, list[tuple[int, str]]] = {}
        self._spans: list[JsonObject] = []
        self._crash: tuple[int, str] | None = None
        (directory / "events").mkdir(parents=True, exist_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with open(f"{self._directory}/{name}", "wb", buffering=0) as file:
            file.write(content)

    def log(self, log_type: str, time_ms: int, **fields: Json) -> None:
        self._log_count += 1
        log = {
            "class": f"xyz.block.trailblaze.logs.client.TrailblazeLog.{log_type}",
            **fields,
            "session": self.session_id,
            "timestamp": iso(time_ms),
        }
        name = "AgentDriverLog" if log_type == "MaestroDriverLog" else log_type
        self.write(f"{self._log_count:03}_{name}.json", compact(log).encode())

    def event(self, stream: str, time_ms: int, data: JsonObject) -> None:
        self._add(f"events/{stream}.ndjson", time_ms, compact({"timeMs": time_ms, "data": data}))

    def exchange(
        self,
        time_ms: int,
        duration_ms: int,
        method: str,
        host: str,
        target: str,
        status: int,
        *,
        headers: dict[str, str],
        request: object,
        response: object,
    ) -> None:
        self._request_count += 1
        request_id = f"r{self._request_count}"
        shared = {
            "id": request_id,
            "sessionId": self.session_id,
            "method": method,
            "url": f"https://{host}{target}",
            "urlPath": target if self._device.platform == "android" else target.partition("?")[0],
            "source": self._device.platform.upper(),
        }
        start: JsonObject = {**shared, "timestampMs": time_ms, "phase": "REQUEST_START", "requestHeaders": headers}
        if request is not None:
            start["requestBodyRef"] = self._body(f"req_{request_id}", request)
        end = {
            **shared,
            "timestampMs": time_ms + duration_ms,
            "phase": "RESPONSE_END",
            "statusCode": status,
            "durationMs": duration_ms,
            "responseHeaders": {"Content-Type": "application/json"},
            "responseBodyRef": self._body(f"res_{request_id}", response),
        }
        self._add("network.ndjson", time_ms, compact(start))
        self._add("network.ndjson", time_ms + duration_ms, compact(end))

    def device_line(self, time_ms: int, level: str, tag: str, message: str) -> str:
        if self._device.platform == "android":
            line = f"{time_ms // 1000}.{time_ms % 1000:03}  {self._pid}  {self._pid} {level} {tag}: {message}"
        else:
            stamp = iso(time_ms)[:-1].replace("T", " ")
            line = f"{stamp} {level}  Crema[{self._pid}:1f4a] [{self._device.app_id}:{tag}] {message}"
        self._add("device.log", time_ms, line)
        return line

    def crash(self, time_ms: int, stack: list[str]) -> None:
        self._crash = time_ms, self.device_line(time_ms, "E", "AndroidRuntime", "FATAL EXCEPTION: main")
        for frame in stack:
            self.device_line(time_ms, "E", "AndroidRuntime", frame)

    def span(self, name: str, category: str, time_ms: int, duration_ms: int, **args: str) -> None:
        times = {"ts": time_ms * 1000, "dur": duration_ms * 1000}
        self._spans.append({"name": name, "cat": category, "ph": "X", **times, "pid": 1, "tid": 1, "args": args})

    def close(self) -> None:
        for lines in self._lines.values():
            lines.sort(key=lambda line: line[0])
        if self._crash:
            source = {"path": "device.log", "line": self._lines["device.log"].index(self._crash) + 1}
            row = {"kind": "fatal_exception", "platform": "android", "summary": "FATAL EXCEPTION: main"}
            self.event("crash", self._crash[0], {**row, "source": source})
        for name, lines in self._lines.items():
            self.write(name, "".join([f"{text}\n" for _, text in lines]).encode())
        self.write("trace.json", compact(self._spans).encode())

    def _add(self, name: str, time_ms: int, text: str) -> None:
        self._lines.setdefault(name, []).append((time_ms, text))

    def _body(self, name: str, body: object) -> JsonObject:
        text = compact(body)
        content = text.encode()
        reference = {"sizeBytes": len(content), "contentType": "application/json"}
        if len(content) <= _INLINE_BODY_BYTES:
            return {**reference, "inlineText": text}
        (self._directory / "bodies").mkdir(exist_ok=True)
        self.write(f"bodies/{name}.bin", content)
        return {**reference, "blobPath": f"bodies/{name}.bin"}
