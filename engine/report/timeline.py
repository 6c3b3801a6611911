"""What a run did, from the tables that every format fills, with whatever its runner's own logs add."""

from collections.abc import Callable, Container, Iterator

import msgspec

from trailsift.engine.report.session_rows import Placed, Row, SessionRows
from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.narration import Moment, Narration, RunnerLog
from trailsift.snapshot.formats.runner_logs import narrate
from trailsift.snapshot.step_numbers import step_numbers

_PHASES = {"deviceSetup": "Setup"}
_FROM_TABLES = (
    *("kind", "name", "args", "failed", "error", "duration_ms", "device_name"),
    *("model", "input_tokens", "output_tokens", "cached_tokens", "cost"),
)


class Step(msgspec.Struct, rename="camel", omit_defaults=True):
    """A row of `objectives`. `file` and `line` are what evidence cites, and `start_file` is where it began."""

    number: int
    prompt: str
    status: str
    phase: str | None
    file: str
    line: int | None
    start_file: str | None
    time_ms: int | None
    end_ms: int | None
    explanation: str | None

    @property
    def title(self) -> str:
        return f"Step {self.number}{f' · {self.phase}' if self.phase else ''}: {self.prompt}"


class Timeline(msgspec.Struct, rename="camel"):
    steps: list[Step]
    # In order of time. One that has none takes that of the one before it.
    moments: list[Moment]
    facts: list[tuple[str, str]]
    stack_trace: str | None
    documents: list[tuple[str, str, object]]


class _Objective(Placed):
    prompt: str | None
    status: str
    phase: str | None
    start_log: str | None
    start_ms: int | None
    end_ms: int | None
    explanation: str | None


class _Tool(Placed):
    name: str | None
    args: str | None
    successful: bool
    duration_ms: int | None
    error: str | None
    device_name: str | None


class _LlmCall(Placed):
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cost_usd: float | None
    duration_ms: int | None


class _ScreenString(Placed):
    screenshot: str | None


class _Log(Row):
    file: str
    type: str
    time_ms: int | None
    fields: str


def _steps(session: SessionRows) -> Iterator[Step]:
    rows = session.rows("objectives", _Objective)
    for number, row in zip(step_numbers((session.id, row.prompt, row.status) for row in rows), rows, strict=True):
        phase = row.phase and _PHASES.get(row.phase, row.phase[0].upper() + row.phase[1:])
        times = row.on_host(row.start_ms), row.on_host(row.end_ms)
        yield Step(
            number, row.prompt or "", row.status, phase, row.file, row.line, row.start_log, *times, row.explanation
        )


def _calls(session: SessionRows) -> Iterator[Moment]:
    for tool in session.rows("tools", _Tool):
        yield Moment(
            "tool",
            tool.file,
            tool.line,
            tool.on_host(tool.time_ms),
            name=tool.name or "",
            args=jsonio.loads(tool.args or "{}"),
            failed=not tool.successful,
            error=tool.error,
            duration_ms=tool.duration_ms,
            device_name=tool.device_name,
        )
    for call in session.rows("llm_calls", _LlmCall):
        yield Moment(
            "llm",
            call.file,
            call.line,
            call.on_host(call.time_ms),
            name="LLM call",
            duration_ms=call.duration_ms,
            model=call.model,
            input_tokens=call.input_tokens,
            output_tokens=call.output_tokens,
            cached_tokens=call.cache_read_tokens,
            cost=call.cost_usd,
        )


def _overlay(told: Moment, call: Moment) -> None:
    """A table's facts count before those of the log that it was made from."""
    for name in _FROM_TABLES:
        if (value := getattr(call, name)) is not None:
            setattr(told, name, value)


def _frames(session: SessionRows) -> Iterator[Moment]:
    for row in {(each.file, each.line): each for each in session.rows("screen_text", _ScreenString)}.values():
        if image := row.screenshot:
            yield Moment("frame", row.file, row.line, row.on_host(row.time_ms), "Screen", screenshot=image, image=image)


def _narration(session: SessionRows, read_text: Callable[[str], str], names: Container[str]) -> Narration:
    rows = session.rows("trailblaze_logs", _Log)
    logs = [RunnerLog(row.file, row.type, row.time_ms, jsonio.loads(row.fields)) for row in rows]
    return narrate(logs, read_text, names) if logs else Narration()


def read_timeline(session: SessionRows, read_text: Callable[[str], str], names: Container[str]) -> Timeline:
    """`read_text` gives one of the session's files, whose `names` these are, or nothing if that is not to be had."""
    narration = _narration(session, read_text, names)
    moments = list(narration.moments)
    narrated = {moment.file: moment for moment in moments}
    for call in _calls(session):
        if told := narrated.get(call.file):
            _overlay(told, call)
        else:
            moments.append(call)
    if not any(moment.screenshot for moment in moments):
        # Beside a runner's logs, a frame needs a picture. A store that lists no files may have dropped it.
        moments += (frame for frame in _frames(session) if not (narrated and names) or frame.image in names)
    known = next((each.time_ms for each in moments if each.time_ms is not None), session.summary.started_at_ms or 0)
    for moment in moments:
        moment.time_ms = known = known if moment.time_ms is None else moment.time_ms
    moments.sort(key=lambda moment: moment.time_ms or 0)
    return Timeline(
        list(_steps(session)), moments, list(narration.facts), narration.stack_trace, list(narration.documents)
    )
