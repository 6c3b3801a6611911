"""What a run did, from the tables that every format fills, with whatever its runner's own logs add."""

from collections.abc import Callable, Container, Iterator
from typing import Any

import msgspec

from trailsift.engine.report.session_rows import SessionRows
from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.narration import Moment, Narration, RunnerLog
from trailsift.snapshot.formats.runner_logs import narrate
from trailsift.snapshot.step_numbers import step_numbers

_PLACE = ("file", "line", "time_ms", "clock_shift_ms")
_PHASES = {"deviceSetup": "Setup"}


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
    documents: list[tuple[str, str, Any]]


def _on_host(time_ms: int | None, shift: int | None) -> int | None:
    return time_ms and time_ms + (shift or 0)


def _steps(session: SessionRows) -> Iterator[Step]:
    names = ("prompt", "status", "phase", "file", "line", "start_log", "start_ms", "end_ms", "clock_shift_ms")
    numbers = step_numbers(session.rows("objectives", "session_id", "prompt", "status"))
    for number, row in zip(numbers, session.rows("objectives", *names, "explanation"), strict=True):
        prompt, status, phase, file, line, start_file, start, end, shift, explanation = row
        phase = phase and _PHASES.get(phase, phase[0].upper() + phase[1:])
        start, end = _on_host(start, shift), _on_host(end, shift)
        yield Step(number, prompt or "", status, phase, file, line, start_file, start, end, explanation)


def _calls(session: SessionRows) -> Iterator[tuple[Moment, dict[str, Any]]]:
    """Each row of `tools` and `llm_calls`: a moment at its place, and the fields that the row decides."""
    names = ("name", "args", "successful", "duration_ms", "error", "device_name")
    for file, line, time_ms, shift, name, args, successful, took, error, device in session.rows(
        "tools", *_PLACE, *names
    ):
        fields = {"name": name or "", "args": jsonio.loads(args or "{}"), "failed": not successful, "error": error}
        yield (
            Moment("tool", file, line, _on_host(time_ms, shift)),
            fields | {"duration_ms": took, "device_name": device},
        )
    columns = {"cache_read_tokens": "cached_tokens", "cost_usd": "cost"}
    columns |= {name: name for name in ("model", "input_tokens", "output_tokens", "duration_ms")}
    for file, line, time_ms, shift, *values in session.rows("llm_calls", *_PLACE, *columns):
        fields = dict(zip(columns.values(), values, strict=True))
        yield Moment("llm", file, line, _on_host(time_ms, shift)), fields | {"name": "LLM call"}


def _frames(session: SessionRows) -> Iterator[Moment]:
    for file, line, time_ms, shift, image in dict.fromkeys(session.rows("screen_text", *_PLACE, "screenshot")):
        if image:
            yield Moment("frame", file, line, _on_host(time_ms, shift), "Screen", screenshot=image, image=image)


def _narration(session: SessionRows, read_text: Callable[[str], str], names: Container[str]) -> Narration:
    rows = session.rows("trailblaze_logs", "file", "type", "time_ms", "fields")
    logs = [RunnerLog(file, type, time_ms, jsonio.loads(fields)) for file, type, time_ms, fields in rows]
    return narrate(logs, read_text, names) if logs else Narration()


def read_timeline(session: SessionRows, read_text: Callable[[str], str], names: Container[str]) -> Timeline:
    """`read_text` gives one of the session's files, whose `names` these are, or nothing if that is not to be had."""
    narration = _narration(session, read_text, names)
    moments = list(narration.moments)
    narrated = {moment.file: moment for moment in moments}
    for call, fields in _calls(session):
        if (moment := narrated.get(call.file, call)) is call:
            moments.append(call)
        moment.kind = call.kind
        for name, value in fields.items():
            if value is not None:
                setattr(moment, name, value)
    if not narrated:
        moments += _frames(session)
    known = next((each.time_ms for each in moments if each.time_ms is not None), session.summary["started_at_ms"] or 0)
    for moment in moments:
        moment.time_ms = known = known if moment.time_ms is None else moment.time_ms
    moments.sort(key=lambda moment: moment.time_ms or 0)
    return Timeline(
        list(_steps(session)), moments, list(narration.facts), narration.stack_trace, list(narration.documents)
    )
