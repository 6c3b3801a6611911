"""The records of the nine collections."""

from functools import partial
from typing import Any, Generic, cast
from weakref import WeakKeyDictionary

from typing_extensions import TypeVar

from trailsift.snapshot import log_lines, log_times
from trailsift.snapshot.formats.runner_logs import prompt_of
from trailsift.snapshot.graphql import operation_of
from trailsift.snapshot.jsonio import dumps, loads, members, text
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.schema import HEAVY_LOG_KEYS, PROPERTIES_HOLE
from trailsift.snapshot.text import cut
from trailsift.surveys.records.evidence import present, redact
from trailsift.surveys.records.log_fields import LogFields, Unread
from trailsift.surveys.records.record import Record, column, json_column, once
from trailsift.surveys.records.routes import route_of
from trailsift.surveys.records.source import RecordSource

Payload = TypeVar("Payload", default=dict[str, Any], covariant=True)
_ARGUMENTS_SHOWN = 4
_HEAVY_REFS = [(key, f"{name}_ref") for key, (name, _) in HEAVY_LOG_KEYS.items()]
_zone_shifts: WeakKeyDictionary[RecordSource, dict[str, int]] = WeakKeyDictionary()


class LogRecord(Record, Generic[Payload]):
    """One of the runner's own logs."""

    kind = "log"
    type: str = column("type")
    index: int = column("index")
    duration_ms: int | None = column("duration_ms")

    @once
    def log(self) -> Payload:
        """The log as Trailblaze wrote it. In a store, reading a key that was dropped raises DroppedDataError."""
        fields = loads(self._cell("fields"))
        # Through this record they would form a cycle, which would hold the whole shard until it was collected.
        twin = type(self)(self._source, self._rows, self._at)
        heavy = {key: Unread(partial(LogRecord._heavy_value, twin, key)) for key in self._heavy_keys}
        return LogFields(fields, **heavy) if heavy else fields  # type: ignore[return-value]

    @property
    def _heavy_keys(self) -> list[str]:
        """The view trees and LLM payloads that the log had, dropped or not."""
        return [key for key, ref in _HEAVY_REFS if self._rows[ref][self._at] is not None]

    def _heavy_json(self, key: str) -> str | None:
        """A heavy key as JSON text, which is cheaper than its value to compare or to cache by."""
        name, part = HEAVY_LOG_KEYS[key]
        return self._heavy(f"{name}_ref", part, f"{key} in {self.file}")

    def _heavy_value(self, key: str) -> Any:
        return loads(self._heavy_json(key) or "null")

    def _json(self) -> str:
        fields: str = self._cell("fields")
        return fields[:-1] + "".join(f',"{key}":{self._heavy_json(key)}' for key in self._heavy_keys) + "}"

    @property
    def summary(self) -> str:
        log = cast(dict[str, Any], self.log)
        if self.type == "TrailblazeToolLog":
            return f"{text(log.get('toolName')) or ''} {_verdict(log.get('successful') is True)}"
        if self.type in ("ObjectiveStartLog", "ObjectiveCompleteLog"):
            return f"step {'started' if self.type == 'ObjectiveStartLog' else 'ended'}: {redact(prompt_of(log))}"
        if self.type == "TrailblazeSessionStatusChangeLog":
            return f"session {(text(members(log.get('sessionStatus')).get('class')) or '').rpartition('.')[2]}"
        return self.type


def heavy_json(log: LogRecord[Any], key: str) -> str | None:
    return log._heavy_json(key)  # noqa: SLF001


def _verdict(successful: bool) -> str:
    return "succeeded" if successful else "failed"


class ToolCall(Record):
    kind = "tool"
    name: str = column("name")
    args: dict[str, Any] = json_column("args")
    successful: bool = column("successful")
    duration_ms: int = column("duration_ms")
    error: str | None = column("error")
    device_name: str | None = column("device_name")

    @once
    def log(self) -> dict[str, Any]:
        """The call's whole log."""
        index = self._cell("log_index")
        logs = (
            LogRecord(self._source, rows, at) for rows, run in self._source.every_row("trailblaze_logs") for at in run
        )
        return next(log for log in logs if log.index == index).log

    @once
    def _shown_args(self) -> dict[str, Any]:
        return cast(dict[str, Any], loads(redact(self._cell("args"))))

    @property
    def summary(self) -> str:
        shown = [
            f"{key}={dumps(cut(value, 40) if isinstance(value, str) else value)}"
            for key, value in list(self._shown_args.items())[:_ARGUMENTS_SHOWN]
        ]
        more = ["…"] if len(self._shown_args) > _ARGUMENTS_SHOWN else []
        return f"{self.name}({', '.join(shown + more)}) {_verdict(self.successful)}"

    @property
    def detail(self) -> dict[str, Any]:
        return present(name=self.name, args=self._shown_args, successful=self.successful, durationMs=self.duration_ms)


class Objective(Record):
    """A step of the test. It cites its completion log, or its start log if it never ended."""

    kind = "objective"
    # Each try at a step has its own `step`. `step_number` is what people read, and a healed step keeps it.
    step: int = column("step")
    step_number: int = column("step_number")
    prompt: str = column("prompt")
    status: str = column("status")
    start_ms: int | None = column("start_ms")
    end_ms: int | None = column("end_ms")
    explanation: str | None = column("explanation")

    @property
    def recorded_tools(self) -> list[str]:
        return list(self._cell("recorded_tools"))

    @property
    def _ended(self) -> bool:
        return bool(self.file != self._cell("start_log"))

    @property
    def summary(self) -> str:
        return f"step {self.step_number}{f' {self.status}' if self._ended else ''}: {redact(self.prompt)}"

    @property
    def detail(self) -> dict[str, Any]:
        return present(
            step=self.step,
            prompt=redact(self.prompt),
            status=self.status,
            explanation=self.explanation and redact(self.explanation),
            startLog=self._cell("start_log") if self._ended else None,
        )


class Request(Record):
    """An HTTP exchange: a request and its response."""

    kind = "network"
    id: str = column("id")
    method: str = column("method")
    url: str = column("url")
    host: str = column("host")
    path: str = column("path")
    query: str | None = column("query")
    status: int | None = column("status")
    end_ms: int | None = column("end_ms")
    duration_ms: int | None = column("duration_ms")
    source: str = column("source")
    device_name: str | None = column("device_name")
    trail_phase: str | None = column("trail_phase")
    request_headers: dict[str, str] | None = json_column("request_headers")
    response_headers: dict[str, str] | None = json_column("response_headers")
    response_line: int | None = column("response_line")
    response_file: str | None = column("response_file")

    @property
    def start_ms(self) -> int:
        return self.time_ms or 0

    @property
    def route(self) -> str:
        """The path with ids and secrets taken out, as in `/v2/orders/{id}`."""
        return route_of(redact(self.path))

    @property
    def operation(self) -> str | None:
        """The GraphQL operation that the query string or a short request body names."""
        name = operation_of(self.query, self._cell("request_text"))
        return name and redact(name)

    @property
    def ok(self) -> bool:
        return (status := self.status) is not None and 200 <= status < 400

    @property
    def failed(self) -> bool:
        """Transport failed, or the session ended with no response. A 500 is neither `ok` nor `failed`."""
        return bool(self._cell("aborted")) or (self.status is None and self._source.final)

    @property
    def body_files(self) -> list[str]:
        return list(self._cell("body_files") or ())

    @property
    def request_body(self) -> str | None:
        short: str | None = self._cell("request_text")
        return short if short is not None else self._heavy("request_body_ref", "bodies", "request_body")

    @property
    def response_body(self) -> str | None:
        return self._heavy("response_body_ref", "bodies", "response_body")

    @property
    def _shown_url(self) -> str:
        # What is hidden in the path must not show in the URL.
        return redact(STANDARD.url(self.url))

    @property
    def summary(self) -> str:
        answer = "failed" if self.failed else "in flight" if self.status is None else self.status
        return f"{self.method} {redact(self.path) or self._shown_url} → {answer}"

    @property
    def detail(self) -> dict[str, Any]:
        at = [f"{self.file}:{self.line}"]
        if (
            self.response_line is not None
            and (place := f"{self.response_file or self.file}:{self.response_line}") != at[0]
        ):
            at.append(place)
        url = self._shown_url
        return present(
            method=self.method, url=url, status=self.status, durationMs=self.duration_ms, at=at + self.body_files
        )


class _StreamRow(Record):
    stream: str = column("stream")

    def _json(self) -> str:
        envelope: str | None = self._cell("envelope")
        if envelope is None:
            return self._heavy("data_ref", "bodies", f"The payload at {self.file}:{self.line}") or "null"
        return envelope.replace(PROPERTIES_HOLE, self._cell("properties")) if "\t" in envelope else envelope


class Event(_StreamRow):
    """A row of an event stream."""

    kind = "event"
    # For a derived row, the `file` and `line` of the records it came from.
    derived_from: list[dict[str, Any]] | None = json_column("derived_from")

    @once
    def data(self) -> Any:
        return loads(self._json())

    @property
    def derived(self) -> bool:
        return self._cell("derived_from") is not None

    @property
    def summary(self) -> str:
        return f"{self.stream} event"


class AnalyticsEvent(_StreamRow):
    kind = "analytics"
    name: str = column("name")
    source: str | None = column("source")
    properties: dict[str, Any] = json_column("properties")

    @once
    def raw(self) -> Any:
        """The payload as captured."""
        return loads(self._json())

    @property
    def summary(self) -> str:
        return f"{redact(self.source)}: {redact(self.name)}" if self.source else redact(self.name)

    @property
    def detail(self) -> dict[str, Any]:
        return present(name=redact(self.name), source=self.source and redact(self.source))


class ScreenText(Record):
    """A string on a captured screen."""

    kind = "screen-text"
    text: str = column("text")
    source: str = column("source")
    capture_id: str = column("capture_id")
    screenshot: str | None = column("screenshot")
    step_index: int = column("step_index")
    visible: bool = column("visible")

    @property
    def bounds(self) -> list[int] | None:
        """Left, top, right and bottom."""
        return None if (sides := self._cell("bounds")) is None else list(sides)

    @property
    def summary(self) -> str:
        return f'saw "{cut(redact(self.text), 80)}"'

    @property
    def detail(self) -> dict[str, Any]:
        return {"text": redact(self.text), "captureId": self.capture_id}

    def _identity(self) -> tuple[Any, ...]:
        return *super()._identity(), self.text, self.source


class DeviceLogLine(Record):
    """One line. Where its layout does not give a field, that is None, and `message` is the whole `text`."""

    kind = "device-log"
    clock = None
    text: str = column("text")

    @once
    def _fields(self) -> log_lines.Fields:
        level, tag = self._cell("logged_level"), self._cell("logged_tag")
        is_stated = level is not None or tag is not None
        return log_lines.Fields(level, tag, None, self.text) if is_stated else log_lines.fields_of(self.text)

    @property
    def level(self) -> log_lines.Level | None:
        return self._fields.level

    @property
    def tag(self) -> str | None:
        """Logcat's tag, or on iOS the name of the process."""
        return self._fields.tag

    @property
    def pid(self) -> int | None:
        return self._fields.pid

    @property
    def message(self) -> str:
        return self._fields.message

    @property
    def time_ms(self) -> int | None:  # type: ignore[override]
        stated: int | None = self._cell("logged_ms")
        if stated is not None or self._cell("logged_level") is not None or self._cell("logged_tag") is not None:
            return stated
        time, lacks_zone = log_times.time_of(self.text, self._source.summary.started_at_ms)
        return time + zone_shift(self._source, self.file) if lacks_zone and time is not None else time

    @property
    def summary(self) -> str:
        return cut(redact(self.text), 160)


def zone_shift(source: RecordSource, file: str) -> int:
    """What to add to the stamps of one file that name no time zone."""
    shifts = _zone_shifts.setdefault(source, {})
    if file not in shifts:
        start, end = source.summary.started_at_ms, source.summary.ended_at_ms
        lines = ((rows, at) for rows, run in source.every_row("device_log", backwards=True) for at in reversed(run))
        times = (log_times.time_of(rows["text"][at], start) for rows, at in lines if rows["file"][at] == file)
        last = next((time for time, lacks_zone in times if lacks_zone), None)
        shifts[file] = 0 if last is None else log_times.zone_shift(last, start, end)
    return shifts[file]


class Span(Record):
    """A span of `trace.json`. Its `line` is its position there, from 0."""

    kind = "trace"
    name: str = column("name")
    category: str = column("category")
    ts: int = column("ts")
    duration_us: int = column("duration_us")
    args: dict[str, Any] = json_column("args")

    @property
    def summary(self) -> str:
        return f"{redact(self.category)}: {redact(self.name)}"
