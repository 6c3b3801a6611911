"""Attempts as the columns of bundles."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from trailsift.snapshot import limits
from trailsift.snapshot.columns import MEMBER, Columns, Same
from trailsift.snapshot.formats.junit.attempts import SKIPPED, CaseAttempt
from trailsift.snapshot.formats.junit.dialects import Setting
from trailsift.snapshot.formats.junit.document import InnerElement
from trailsift.snapshot.formats.records import BUNDLE_SESSIONS
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.members import member_ids
from trailsift.snapshot.problems import Gap

# A bundle ends once it has this much output, so that it fits in a shard.
BUNDLE_OUTPUT_CHARACTERS = 8 * limits.MB
_ADVICE = "use a report with traces, since JUnit XML holds only results and the output that its runner includes"
_WITH_OUTPUT = ["device_log"]


def in_bundles(attempts: list[CaseAttempt], file_bytes: int) -> Iterator[list[CaseAttempt]]:
    """A chain of attempts stays together, unless it is too long for any bundle."""
    if len(attempts) <= BUNDLE_SESSIONS and file_bytes <= BUNDLE_OUTPUT_CHARACTERS:
        yield from [attempts] if attempts else []
        return
    start = chain = characters = 0
    for at, attempt in enumerate(attempts):
        chain = at if attempt.retries is None or at - chain == BUNDLE_SESSIONS else chain
        is_heavy = characters > BUNDLE_OUTPUT_CHARACTERS and file_bytes > BUNDLE_OUTPUT_CHARACTERS
        if chain > start and (at - start == BUNDLE_SESSIONS or (is_heavy and chain == at)):
            yield attempts[start:chain]
            start, characters = chain, 0
        characters += sum(min(len(part.text), limits.OUTPUT_CHARACTERS) for part in attempt.output or ())
    yield from [attempts[start:]] if attempts else []


def tables_of(attempts: list[CaseAttempt], bundle_id: str, file: str, is_timed_by_file: bool) -> dict[str, Columns]:
    skips = [member for member, attempt in enumerate(attempts) if attempt.outcome == SKIPPED]
    members = sorted({*range(len(attempts))} - {*skips}) if skips else list(range(len(attempts)))
    ran = [attempts[member] for member in members] if skips else attempts
    said = {"time_source": "the file's modification time"} if is_timed_by_file else {}
    tables = {}
    if ran:
        tables["sessions"] = sessions = _sessions(ran, said)
        sessions.update({MEMBER: members, "result_file": Same(file)})
        if any(map(attrgetter("retries"), ran)):
            sessions["retry_of"] = _retried(ran, members, bundle_id, len(attempts))
        if any(map(attrgetter("output"), ran)):
            tables |= _output(ran, sessions, file)
    if skips:
        tables["skipped"] = {MEMBER: skips, **_skipped([attempts[member] for member in skips], said)}
    return tables


def _column(attempts: list[CaseAttempt], name: str) -> Any:
    values = list(map(attrgetter(name), attempts))
    return Same(values[0]) if values[0] == values[-1] and values.count(values[0]) == len(values) else values


def _by_setting(settings: Any, value: Callable[[Setting], Any]) -> Any:
    if isinstance(settings, Same):
        return Same(value(settings.value))
    values = {setting: value(setting) for setting in set(settings)}
    return Same(value(settings[0])) if len({*values.values()}) == 1 else list(map(values.__getitem__, settings))


def _shared_columns(attempts: list[CaseAttempt], said: dict[str, str]) -> Columns:
    settings = _column(attempts, "setting")
    metadata = _by_setting(settings, lambda setting: setting.metadata_with(said))
    if any(map(attrgetter("metadata"), attempts)):
        metadata = [each.setting.metadata_with(said | (each.metadata or {})) for each in attempts]
    return {
        "test_key": _column(attempts, "key"),
        "title": _column(attempts, "title"),
        "metadata": metadata,
        "ci_agent_name": _by_setting(settings, attrgetter("host")),
        "driver": _by_setting(settings, attrgetter("runner")),
        **{name: _by_setting(settings, attrgetter(name)) for name in ("device", "platform", "target")},
    }


def _sessions(ran: list[CaseAttempt], said: dict[str, str]) -> Columns:
    columns = _shared_columns(ran, said)
    device = columns["device"]
    return columns | {
        "format": Same("junit"),
        "device_classifiers": (
            Same([device.value] if device.value else [])
            if isinstance(device, Same)
            else [[each] if each else [] for each in device]
        ),
        "outcome": _column(ran, "outcome"),
        "failure_reason": _column(ran, "reason"),
        "stack_trace": _column(ran, "stack_trace"),
        "started_at_ms": _column(ran, "started_ms"),
        "ended_at_ms": [(each.started_ms or 0) + (each.duration_ms or 0) for each in ran],
        "duration_ms": _column(ran, "duration_ms"),
        "test_file": _column(ran, "test_file"),
        "stated_attempt": _column(ran, "number"),
        "result_line": _column(ran, "line"),
        "capture_advice": Same(_ADVICE),
    }


def _skipped(skips: list[CaseAttempt], said: dict[str, str]) -> Columns:
    return _shared_columns(skips, said) | {
        "reason": _column(skips, "reason"),
        "trail_path": _column(skips, "test_file"),
        "recorded_at_ms": _column(skips, "started_ms"),
    }


def _retried(ran: list[CaseAttempt], members: list[int], bundle_id: str, size: int) -> list[str | None]:
    rows = [row for row, attempt in enumerate(ran) if attempt.retries is not None and row]
    retried: list[str | None] = [None] * len(ran)
    for row, session_id in zip(rows, member_ids(bundle_id, size, (members[row - 1] for row in rows)), strict=True):
        retried[row] = session_id
    return retried


def _output(ran: list[CaseAttempt], sessions: Columns, file: str) -> dict[str, Columns]:
    """The tables that output needs. What it tells of the sessions is added to their columns."""
    log: Columns = {MEMBER: [], "file": Same(file), "line": [], "rest": []}
    problems: Columns = {MEMBER: [], "file": Same(file), "line": [], "kind": Same("cut_off"), "message": []}
    sessions["captured"] = [_WITH_OUTPUT if attempt.output else [] for attempt in ran]
    sessions["gaps"] = ["[]"] * len(ran)
    for row, (member, attempt) in enumerate(zip(sessions[MEMBER], ran, strict=True)):
        for part in sorted(attempt.output or (), key=attrgetter("line")):
            pieces = _kept_pieces(part)
            for first, text in pieces:
                _add_lines(log, member, text, first, part.last_line)
            if len(pieces) > 1:
                line = min(part.line + pieces[0][1].count("\n"), part.last_line)
                message = f"{part.tag} has over {limits.OUTPUT_CHARACTERS:,} characters, so its middle was left out"
                gap = Gap("cut_off", f"{file}:{line}: {message}", "device_log", None, file, line)
                sessions["gaps"][row] = dumps([gap])
                for name, value in ((MEMBER, member), ("line", line), ("message", message)):
                    problems[name].append(value)
    return {name: table for name, table in (("device_log", log), ("problems", problems)) if table[MEMBER]}


def _kept_pieces(part: InnerElement) -> list[tuple[int, str]]:
    """Its text with the line that it starts on. Of too long a text, the start and the end."""
    text, half = part.text, limits.OUTPUT_CHARACTERS // 2
    if len(text) <= limits.OUTPUT_CHARACTERS:
        return [(part.line, text)]
    tail = text.find("\n", len(text) - half, -1) + 1 or len(text) - half
    head = text.rfind("\n", 0, half) + 1 or half
    return [(part.line, text[:head]), (part.line + text.count("\n", 0, tail), text[tail:])]


def _add_lines(log: Columns, member: int, text: str, first: int, last: int) -> None:
    if not (body := text.strip()):
        return
    start = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
    first += text.count("\n", 0, start)
    lines = (text[start : text.index(body[0], start)] + body).replace("\r\n", "\n").split("\n")
    # A newline written as `&#10;` starts no line of the file.
    numbers = range(first, min(first + len(lines), last + 1))
    log["line"] += [*numbers, *[last] * (len(lines) - len(numbers))]
    log["rest"] += lines
    log[MEMBER] += [member] * len(lines)
