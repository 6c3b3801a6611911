"""Reads one attempt into the rows of every table."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple

from trailsift.snapshot.columns import MEMBER, Records
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Note, Reading
from trailsift.snapshot.formats.playwright.artifacts import ReportKind
from trailsift.snapshot.formats.playwright.attempts import (
    NO_PROJECT,
    SKIPPED,
    Attempt,
    Output,
    conclude,
    expected_status,
    without_colours,
)
from trailsift.snapshot.formats.playwright.calls import objective_rows, tool_rows
from trailsift.snapshot.formats.playwright.events import OtherVersion
from trailsift.snapshot.formats.playwright.files import ERROR_CONTEXT, AttemptFiles
from trailsift.snapshot.formats.playwright.network import network_rows
from trailsift.snapshot.formats.playwright.passwords import Typing
from trailsift.snapshot.formats.playwright.places import AttemptPlaces
from trailsift.snapshot.formats.playwright.reports import in_full
from trailsift.snapshot.formats.playwright.screens import failure_screen
from trailsift.snapshot.formats.playwright.trace import Trace
from trailsift.snapshot.formats.records import Bundle, SessionRecords
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.keep import IMAGE
from trailsift.snapshot.problems import Problems, Unreadable
from trailsift.snapshot.rows import Row

_NO_TRACE = (
    "this attempt has no trace; Playwright's trace: 'on-first-retry' leaves out the attempt that failed first, "
    "'retain-on-failure' keeps it, and 'on' keeps passes too"
)
_NO_SNAPSHOTS = "its trace was recorded without snapshots; set snapshots: true"
_LOST_TRACE = "its trace is not among the inputs; pack the report together with its test-results or data folder"
_CAPTURED_BY_REPORT = {
    ReportKind.JSON: ["objectives"],
    ReportKind.HTML: ["objectives", "tools"],
    ReportKind.BLOB: ["objectives", "tools"],
}
# Above every kind of report: a copy with a trace replaces one without.
_TRACE_DETAIL = 10


class _Traced(NamedTuple):
    files: AttemptFiles
    problems: Problems
    trace: Trace | None = None
    network: Sequence[Row] = ()


def read_attempt(source: AttemptPlaces) -> Iterator[Reading]:
    attempt = copy(source.attempt)
    if attempt.outcome == SKIPPED:
        yield _skip(source, attempt)
        return
    lack = _LOST_TRACE if any(each.name == "trace" for each in attempt.attachments) else None
    try:
        traced = _best_copy(source)
    except UnreadableError as error:
        if source.report is None and not source.is_of_pytest:
            raise
        traced, lack = None, f"its trace cannot be read: {error}"
        if isinstance(error, OtherVersion):
            yield Unreadable(source.traces[0][0].path, str(error))
    if traced and traced.trace:
        _complete(attempt, traced.trace, source)
    elif lack:
        yield Note("The trace of {} is missing or damaged. What it held is unknown, as `problems` says.", "session")
    if attempt.outcome == SKIPPED:
        yield _skip(source, attempt)
    else:
        yield PlaywrightRecords(
            source, attempt, traced or _Traced(source.files(), Problems()), None if traced else lack
        )


def _best_copy(source: AttemptPlaces) -> _Traced | None:
    """The first copy of the trace that is whole, else the first that can be opened."""
    best, failure = None, None
    for each in source.traces:
        try:
            files, problems = source.files(each), Problems()
            if not any(name.endswith(".trace") for name in files.sizes):
                raise UnreadableError("it holds no .trace file")
            traced = _Traced(files, problems, Trace(files, problems), network_rows(files, problems))
        except UnreadableError as error:
            failure = failure or error
            continue
        if all(gap.kind == "body_unread" for gap in problems.gaps):
            return traced
        best = best or traced
    if failure and not best:
        raise failure
    return best


def _complete(attempt: Attempt, trace: Trace, source: AttemptPlaces) -> None:
    """Fills in what no report has said."""
    if attempt.duration_ms is None and attempt.start_ms and trace.last_ms:
        attempt.duration_ms = max(trace.last_ms - attempt.start_ms, 0)
    is_inferred = (
        source.report and source.report.kind == ReportKind.JUNIT and attempt.outcome == "FAILED" and not attempt.reason
    )
    if trace.has_runner and (source.report is None or is_inferred):
        attempt.metadata = trace.annotations | attempt.metadata
        expected = expected_status(attempt.metadata)
        is_timeout = any(without_colours(error or "").startswith("Test timeout of") for error in trace.errors)
        status = (
            "timedOut" if is_timeout else "failed" if trace.errors else "skipped" if expected == "skipped" else "passed"
        )
        # The error may have been in the part that is lost.
        conclude(attempt, status if trace.errors or trace.is_whole else None, expected, trace.errors)
    elif attempt.outcome == "FAILED" and not attempt.reason:
        attempt.reason = next((step.error for step in reversed(trace.steps) if step.error), None)


def _identity(attempt: Attempt, source: AttemptPlaces) -> Row:
    """The columns that sessions and skips share."""
    return {
        "test_key": attempt.key,
        "title": attempt.titles[-1] if attempt.titles else None,
        "platform": "web",
        "device": attempt.project or (None if source.is_of_pytest else NO_PROJECT),
        "metadata": dumps(attempt.metadata),
    }


def _skip(source: AttemptPlaces, attempt: Attempt) -> Bundle:
    """Each is a bundle of its own, since shards and a merged report would group them differently."""
    row = {**_identity(attempt, source), "trail_path": attempt.file or None, "reason": attempt.reason}
    row |= {"recorded_at_ms": attempt.start_ms, MEMBER: 0}
    tables = {"skipped": {name: [value] for name, value in row.items()}}
    return Bundle(source.id, source.skip_fingerprint, source.path, 0, 1, tables, source.run_tags)


class PlaywrightRecords(SessionRecords):
    def __init__(self, source: AttemptPlaces, attempt: Attempt, traced: _Traced, lack: str | None) -> None:
        files, problems, trace, network = traced
        self._source, self._files, self.tags = source, files, source.run_tags
        kind = source.report.kind if source.report else None
        self.detail = (kind or int(source.is_of_pytest)) + (_TRACE_DETAIL if trace else 0)
        steps, output = (trace.steps, trace.output) if trace else ([], [])
        if not (trace and trace.has_runner):
            told = in_full(source.report, source.position) if source.report else attempt
            steps = [copy(step) for step in told.steps if step.kind == "step" or not trace] + steps
            output = [*output, *told.output]
        self._typing = (
            Typing(trace.screens.in_password_fields | trace.credentials, trace.screens.in_other_fields)
            if trace
            else Typing((), ())
        )
        self._typing.leave_out_of(steps)
        summary = self._summary(attempt, trace)
        tables: dict[str, Records] = {
            "objectives": objective_rows(steps, has_failed=attempt.outcome in ("FAILED", "TIMEOUT")),
            "tools": tool_rows(steps),
            "network": list(network),
            "device_log": _log_rows(output),
            "screen_text": trace.screens.rows() if trace else self._failure_screen(summary["ended_at_ms"]),
        }
        if trace:
            # Requests are recorded along with snapshots.
            has_snapshots = bool(trace.screens) or not trace.has_used_a_page
            captured = ["objectives", "tools", "device_log", *["screen_text"] * bool(trace.screens)]
            captured += ["network"] * (has_snapshots or bool(network))
            summary["capture_advice"] = None if has_snapshots else _NO_SNAPSHOTS
        else:
            partial = [name for name in ("device_log", "screen_text") if tables[name]]
            captured = [*_CAPTURED_BY_REPORT.get(kind or ReportKind.JUNIT, ()), *partial]
            summary["capture_advice"] = advice = lack or _NO_TRACE
            _note_what_a_trace_would_have(problems, partial, advice, is_lost=bool(lack))
        super().__init__(files, summary, captured, tables, problems)

    def _summary(self, attempt: Attempt, trace: Trace | None) -> Row:
        start, duration = attempt.start_ms, attempt.duration_ms
        identity = _identity(attempt, self._source)
        return identity | {
            "session_id": self._source.id,
            "format": "playwright",
            "test_file": attempt.file or None,
            "device_classifiers": list(dict.fromkeys(filter(None, (identity["device"], trace and trace.browser)))),
            "outcome": attempt.outcome,
            "failure_reason": self._typing.left_out_of(attempt.reason),
            "started_at_ms": start,
            "ended_at_ms": None
            if start is None or (duration is None and attempt.outcome == "UNKNOWN")
            else start + max(duration or 0, 0),
            "duration_ms": duration,
            "stated_attempt": attempt.retry + 1,
            "retry_of": self._source.earlier and self._source.earlier.id,
            "driver": "pytest" if self._source.is_of_pytest else "playwright",
        }

    def _failure_screen(self, time_ms: int | None) -> list[Row]:
        if (context := self._source.attachments.get(ERROR_CONTEXT)) is None:
            return []
        image = next((name for name in self._files.sizes if "screenshot" in name and IMAGE.search(name)), None)
        try:
            return failure_screen(context.read().decode(errors="replace"), ERROR_CONTEXT, time_ms, image)
        except UnreadableError:
            return []

    def secrets(self) -> Iterable[str]:
        return self._typing.passwords

    def fingerprint(self) -> str:
        return self._source.fingerprint(self._files)


def _note_what_a_trace_would_have(problems: Problems, partial: list[str], advice: str, *, is_lost: bool) -> None:
    if is_lost:
        problems.lost("unreadable", "trace.zip", None, advice, "network")
    known = {
        "device_log": "the test's output is known, but not the browser's console",
        "screen_text": "only the screen at the failure is known",
    }
    for name in partial:
        problems.note_gap("not_captured", "trace.zip", None, f"{known[name]} ({advice})", name)


def _log_rows(output: Iterable[Output]) -> list[Row]:
    """A row for each line. A stream's text comes in pieces, which may end in the middle of one."""
    rows: list[Row] = []
    unended: dict[str, Row] = {}
    for said in output:
        *lines, rest = without_colours(said.text).replace("\r\n", "\n").split("\n")
        for line in [*lines, rest] if rest or (said.level and not lines) else lines:
            if row := unended.pop(said.tag, None):
                row["rest"] += line
                continue
            row = {"file": said.file, "line": said.line, "rest": line, "logged_ms": said.time_ms}
            rows.append(row := {**row, "logged_level": said.level, "logged_tag": said.tag})
        if rest and said.level is None and row:
            unended[said.tag] = row
    return rows
