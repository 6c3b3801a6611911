"""A made-up session, written as the files that Trailblaze would leave."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urljoin, urlsplit

from trailsift.engine.demo.recorder import compact, iso
from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.inputs.files import inside
from trailsift.snapshot.times import epoch_ms
from trailsift.surveys.records.evidence import present

_PACKAGE = "xyz.block.trailblaze"
_GAP_MS = 100
_ENDINGS = {"PASSED": "Succeeded", "FAILED": "Failed", "CANCELLED": "Cancelled", "TIMEOUT": "TimeoutReached"}
_RESULTS = {"complete": "Success.ObjectiveComplete", "failed": "Failure.ObjectiveFailed"}
_PHASE_FLAGS = {"deviceSetup": "isSetup", "trailhead": "isTrailhead", "teardown": "isTeardown"}


def _check(what: str, value: str, valid: Sequence[str]) -> None:
    if value not in valid:
        raise unknown_name(what, str(value), list(valid))


def _as_ms(time: datetime | str | int) -> int:
    found = time if isinstance(time, int) else epoch_ms(time.isoformat() if isinstance(time, datetime) else time)
    if found is None:
        raise UsageError(
            f"started_at={time!r} is not a time. Give a datetime, '2026-03-01T09:30' or epoch milliseconds."
        )
    return found


def _body(body: Any) -> dict[str, Any] | None:
    if body is None:
        return None
    text = body if isinstance(body, str) else compact(body)
    return {"sizeBytes": len(text.encode()), "inlineText": text}


class SessionBuilder:
    """Each method adds to the session and returns the builder.

    A record happens 100 ms after the one before it has ended, or `at` that many milliseconds from the start.
    `started_at` is a datetime, an ISO-8601 time or epoch milliseconds, in UTC if it has no zone.
    """

    # When a built session starts unless it is told otherwise, in epoch milliseconds.
    START_MS = 1_790_000_000_000

    def __init__(
        self,
        id: str | None = None,
        *,
        platform: str | None = "android",
        app_id: str | None = "com.example.app",
        app_version: str | None = None,
        target: str | None = None,
        trail_id: str | None = None,
        title: str | None = None,
        metadata: Mapping[str, str] | None = None,
        outcome: Literal["PASSED", "FAILED", "CANCELLED", "TIMEOUT", "UNKNOWN"] = "PASSED",
        failure_reason: str | None = None,
        started_at: datetime | str | int | None = None,
        build: str | int | None = None,
    ) -> None:
        _check("outcome", outcome, [*_ENDINGS, "UNKNOWN"])
        self.id = id
        self._start_ms = self.START_MS if started_at is None else _as_ms(started_at)
        self._outcome = outcome
        self._failure_reason = failure_reason
        self._now = 0
        self._requests = 0
        self._logs: list[dict[str, Any]] = []
        self._spans: list[dict[str, Any]] = []
        self._files: dict[str, bytearray] = {}
        started = present(
            trailConfig=present(id=trail_id, title=title, target=target, metadata=metadata and dict(metadata)),
            trailblazeDeviceInfo=present(classifiers=[platform] if platform else [], platform=platform),
            targetAppInfo=present(appId=app_id, versionName=app_version),
        )
        self._logs.append(self._status("Started", self._start_ms, started))
        if build is not None:
            # The one place where a session's own files can name its build.
            self.file("host_ci_context.json", {"ci_job_id": str(build)})

    def request(
        self,
        method: str,
        url: str,
        status: int | Literal["failed"] | None = 200,
        *,
        request_body: Any = None,
        response_body: Any = None,
        request_headers: Mapping[str, str] | None = None,
        response_headers: Mapping[str, str] | None = None,
        trail_phase: str | None = None,
        duration_ms: int = 50,
        at: int | None = None,
    ) -> Self:
        """An HTTP exchange. A bare path is on `api.example.com`, and a body is text or any JSON value.

        `status` is a code, "failed" for a transport failure, or None if no response ever came.
        """
        if isinstance(status, str):
            _check("status", status, ["failed"])
        self._requests += 1
        start, url = self._take(at, duration_ms), urljoin("https://api.example.com", url) if url[:1] == "/" else url
        shared = {"id": f"r{self._requests}", "method": method, "url": url, "urlPath": urlsplit(url).path}
        sent = present(requestHeaders=request_headers, requestBodyRef=_body(request_body), trailPhase=trail_phase)
        self._row("network.ndjson", {**shared, "phase": "REQUEST_START", "timestampMs": start, **sent})
        ended = {**shared, "timestampMs": start + duration_ms, "durationMs": duration_ms}
        if status == "failed":
            self._row("network.ndjson", {**ended, "phase": "FAILED"})
        elif status is not None:
            answer = present(statusCode=status, responseHeaders=response_headers, responseBodyRef=_body(response_body))
            self._row("network.ndjson", {**ended, "phase": "RESPONSE_END", **answer})
        return self

    def analytics(
        self,
        name: str,
        properties: Mapping[str, Any] | None = None,
        *,
        source: str | None = None,
        stream: str = "analytics",
        at: int | None = None,
    ) -> Self:
        return self.event(stream, present(name=name, source=source, properties=properties), at=at)

    def event(self, stream: str, data: Any, *, clock: Literal["device"] | None = None, at: int | None = None) -> Self:
        """A row of `events/<stream>.ndjson`."""
        return self._row(f"events/{stream}.ndjson", {**present(timeMs=self._take(at), clock=clock), "data": data})

    def tool(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *,
        error: str | None = None,
        device_name: str | None = None,
        duration_ms: int = 50,
        at: int | None = None,
    ) -> Self:
        """A tool call, which failed if it has an `error`."""
        fields = present(
            toolName=name,
            trailblazeTool={"toolName": name, "raw": dict(args or {})},
            successful=error is None,
            exceptionMessage=error,
            deviceName=device_name,
            durationMs=duration_ms,
        )
        return self.log("TrailblazeToolLog", fields, at=at)

    def step(
        self,
        prompt: str,
        status: Literal["complete", "failed", "unknown"] = "complete",
        *,
        explanation: str | None = None,
        recorded_tools: Sequence[str] = (),
        phase: Literal["deviceSetup", "trailhead", "trail", "teardown"] = "trail",
        duration_ms: int = 50,
        at: int | None = None,
    ) -> Self:
        """A step of the trail. To put a record inside it, give both a time."""
        _check("step status", status, [*_RESULTS, "unknown"])
        _check("run phase", phase, [*_PHASE_FLAGS, "trail"])
        step: dict[str, Any] = {"class": f"{_PACKAGE}.yaml.DirectionStep", "step": prompt}
        if phase != "trail":
            step[_PHASE_FLAGS[phase]] = True
        if recorded_tools:
            step["recording"] = {"tools": [{"name": name} for name in recorded_tools]}
        start = self._take(at, duration_ms) - self._start_ms
        self.log("ObjectiveStartLog", {"promptStep": step}, at=start)
        if status == "unknown":
            return self
        result = {"class": f"{_PACKAGE}.agent.model.AgentTaskStatus.{_RESULTS[status]}"}
        ended = {"promptStep": step, "objectiveResult": result | present(llmExplanation=explanation)}
        return self.log("ObjectiveCompleteLog", ended, at=start + duration_ms)

    def screen(
        self, *texts: str | Mapping[str, Any], tree: Mapping[str, Any] | None = None, at: int | None = None
    ) -> Self:
        """A captured screen. A text may be a dict such as `{"text": "Pay", "visible": False}`."""
        fields = present(
            action={"class": f"{_PACKAGE}.api.AgentDriverAction.WaitForSettle"},
            captureId=f"capture-{len(self._logs)}",
            visibleStrings=[{"text": text} if isinstance(text, str) else text for text in texts],
            trailblazeNodeTree=tree,
        )
        return self.log("MaestroDriverLog", fields, at=at)

    def log(self, type: str, fields: Mapping[str, Any] | None = None, *, at: int | None = None) -> Self:
        """Any log of the runner's, with its fields as Trailblaze names them."""
        duration_ms = (fields or {}).get("durationMs")
        self._logs.append(self._log(type, self._take(at, duration_ms if isinstance(duration_ms, int) else 0), fields))
        return self

    def device_log(self, *lines: str) -> Self:
        return self._append("device.log", "".join(f"{line}\n" for line in lines))

    def span(
        self,
        name: str,
        category: str = "",
        args: Mapping[str, Any] | None = None,
        *,
        duration_ms: int = 50,
        at: int | None = None,
    ) -> Self:
        times = {"ts": self._take(at, duration_ms) * 1000, "dur": duration_ms * 1000}
        self._spans.append({"name": name, "cat": category, "ph": "X", **times, "args": dict(args or {})})
        return self

    def lost_data(self, stream: str | None = None, reason: str = "") -> Self:
        """The marker that a capture leaves when it loses data, for one stream or for all."""
        return self.file(f"capture-incomplete.{stream}.txt" if stream else "capture-incomplete.txt", reason)

    def file(self, path: str, content: Any) -> Self:
        """Adds to any file: text, bytes or a JSON value. An empty `network.ndjson` is a capture that saw nothing."""
        return self._append(path, content if isinstance(content, str | bytes) else compact(content))

    def write(self, folder: str | os.PathLike[str], id: str | None = None) -> Path:
        """Writes the session as a new directory in the folder, and returns that directory."""
        id = id or self.id or "session"
        if inside(id) != id or "/" in id:
            raise UsageError(f"{id!r} cannot name a session's directory. Use letters, digits and '_'.")
        directory = Path(folder, id)
        if directory.exists():
            raise UsageError(f"{directory} exists already. Give each session an id of its own.")
        logs, files = list(self._logs), dict(self._files)
        if self._outcome != "UNKNOWN":
            end = present(durationMs=self._now + _GAP_MS, exceptionMessage=self._failure_reason)
            logs.append(self._status(f"Ended.{_ENDINGS[self._outcome]}", self._start_ms + end["durationMs"], end))
        for number, log in enumerate(logs, 1):
            name = f"{number:03}_{log['class'].rpartition('.')[2]}.json"
            files[name] = bytearray(compact({**log, "session": id}).encode())
        if self._spans:
            files["trace.json"] = bytearray(compact(self._spans).encode())
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(content)
        return directory

    def _take(self, at: int | None, duration_ms: int = 0) -> int:
        """The epoch time at which a record begins."""
        start = self._now + _GAP_MS if at is None else at
        self._now = max(self._now, start + duration_ms)
        return self._start_ms + start

    def _log(self, type: str, time_ms: int, fields: Mapping[str, Any] | None) -> dict[str, Any]:
        return {"class": f"{_PACKAGE}.logs.client.TrailblazeLog.{type}", "timestamp": iso(time_ms), **(fields or {})}

    def _status(self, variant: str, time_ms: int, fields: Mapping[str, Any]) -> dict[str, Any]:
        status = {"class": f"{_PACKAGE}.logs.model.SessionStatus.{variant}", **fields}
        return self._log("TrailblazeSessionStatusChangeLog", time_ms, {"sessionStatus": status})

    def _row(self, path: str, row: Mapping[str, Any]) -> Self:
        return self._append(path, f"{compact(row)}\n")

    def _append(self, path: str, content: str | bytes) -> Self:
        if (name := inside(path)) is None:
            raise UsageError(f"{path} is outside the session. Give a path relative to it.")
        self._files.setdefault(name, bytearray()).extend(content.encode() if isinstance(content, str) else content)
        return self
