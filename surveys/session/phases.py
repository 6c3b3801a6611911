"""Run phases: where a run's setup ends, its trail starts and its teardown begins."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple, cast, get_args

from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.formats.runner_logs import flagged_phase
from trailsift.snapshot.jsonio import members
from trailsift.surveys.query.queries import SessionSource, query_for
from trailsift.surveys.records.kinds import DeviceLogLine, Event, LogRecord, Objective, Request
from trailsift.surveys.records.record import Record, cell

Phase = Literal["deviceSetup", "trailhead", "trail", "teardown"]
Scope = Phase | Literal["all"] | Iterable[Phase]
PHASES: tuple[Phase, ...] = get_args(Phase)
_STEP_LOGS = ("ObjectiveStartLog", "ObjectiveCompleteLog")


def parse_scope(scope: Scope) -> frozenset[str] | None:
    """The phases to show, or None for the whole run."""
    if scope == "all":
        return None
    names = list(scope) if isinstance(scope, Iterable) and not isinstance(scope, str) else [scope]
    if not names or "all" in names:
        raise UsageError(f"A scope is 'all', one phase, or a list of phases, not {scope!r}.")
    for name in names:
        if name not in PHASES:
            raise unknown_name("run phase", str(name), list(PHASES))
    return frozenset(names)


def scope_name(phases: frozenset[str] | None) -> str:
    return "all" if phases is None else "+".join(phase for phase in PHASES if phase in phases)


class ClockTime(NamedTuple):
    ms: float
    # "device" for a device time that could not be converted. It compares only with others like it.
    clock: str | None = None


_NEVER = ClockTime(math.inf)


class _OtherClock(Exception):
    pass


def moment_of(record: Record, ms: int | None) -> ClockTime | None:
    """A time on the record's clock, converted to the host's where that is possible."""
    if ms is None:
        return None
    host, own = record.host_time_ms, record.time_ms
    return ClockTime(ms, record.clock) if host is None or own is None else ClockTime(ms + host - own)


def began(record: Record) -> ClockTime | None:
    return moment_of(record, record.start_ms if isinstance(record, Objective) else record.time_ms)


def _before(one: ClockTime, other: ClockTime) -> bool:
    if one.clock != other.clock and other is not _NEVER:
        raise _OtherClock
    return one.ms < other.ms


class PhaseSigns(NamedTuple):
    """The records that show where a run's phases are."""

    steps: list[Objective]
    # The rows of the `trailhead` stream.
    rows: list[Event]
    # Those that the capture tagged with a phase.
    requests: list[Request]
    # Whether the run stopped short, so that a trail which has not begun never will.
    has_stopped: bool


def signs_in(source: SessionSource) -> PhaseSigns:
    return PhaseSigns(
        # A session that is still being written shows no steps.
        list(query_for("objectives", {}).run(source)) if source.final else [],
        list(query_for("events", {"stream": "trailhead"}).run(source)),
        [each for each in query_for("network", {}).run(source) if each.trail_phase],
        source.final and source.summary.outcome in ("FAILED", "CANCELLED", "TIMEOUT"),
    )


def trailhead_start_ms(signs: PhaseSigns) -> float | None:
    """The first sign that a trailhead began, if there is one."""
    records = [
        *(row for row in signs.rows if members(row.data).get("type") == "trailheadStart"),
        *(each for each in (*signs.steps, *signs.requests) if _own_phase(each) == "trailhead"),
    ]
    return next((moment.ms for moment in map(began, records) if moment), None)


class Phases:
    def __init__(self, signs: PhaseSigns) -> None:
        steps, rows, requests, has_stopped = signs
        setups, trailheads, teardowns = (
            [step for step in steps if cell(step, "phase") == phase]
            for phase in ("deviceSetup", "trailhead", "teardown")
        )

        def row_of(kind: str) -> ClockTime | None:
            return next((began(row) for row in rows if members(row.data).get("type") == kind), None)

        def first_success(candidates: list[Objective]) -> ClockTime | None:
            return next((moment_of(step, step.end_ms) for step in candidates if step.status == "complete"), None)

        self._had_trailhead = bool(trailheads or rows or any(each.trail_phase == "trailhead" for each in requests))
        self._start = (
            row_of("trailStart")
            or first_success(trailheads)
            or next((began(request) for request in requests if request.trail_phase == "trail"), None)
            or (None if self._had_trailhead else first_success(setups))
        )
        set_up = self._had_trailhead or setups
        if not self._start and set_up and has_stopped:
            self._start = _NEVER
        ends = [moment_of(step, step.end_ms) for step in setups]
        self._setup_end = next(filter(None, ends), _NEVER) if setups else None
        self._end = row_of("trailEnd") or next(map(began, teardowns), None)
        self._trailheads = [(began(step), moment_of(step, step.end_ms) or _NEVER) for step in trailheads]

    @property
    def start_ms(self) -> float | None:
        return None if self._start is None else self._start.ms

    def of(self, record: Record) -> Phase | None:
        if self._start is None:
            return _own_phase(record)
        # A device log's clock may be seconds off the runner's, which is too rough to hide a line by.
        moment = None if isinstance(record, DeviceLogLine) else began(record)
        try:
            return _own_phase(record) or self._by_time(moment, self._start)
        except _OtherClock:
            return None

    def _by_time(self, moment: ClockTime | None, start: ClockTime) -> Phase | None:
        if self._setup_end is _NEVER:
            return "deviceSetup"
        if moment is None:
            return "trailhead" if start is _NEVER and self._setup_end is None else None
        if self._setup_end and _before(moment, self._setup_end):
            return "deviceSetup"
        if self._end and not _before(moment, self._end):
            return "teardown"
        if start is _NEVER:
            return "trailhead" if self._had_trailhead else "deviceSetup"
        in_trailhead = _before(moment, start) or any(
            opened and not _before(moment, opened) and _before(moment, closed) for opened, closed in self._trailheads
        )
        return "trailhead" if in_trailhead else "trail"


def _own_phase(record: Record) -> Phase | None:
    phase: str | None
    if isinstance(record, Request):
        phase = record.trail_phase if record.trail_phase in PHASES[1:] else None
    elif isinstance(record, Objective):
        phase = cell(record, "phase")
    else:
        phase = flagged_phase(record.log) if isinstance(record, LogRecord) and record.type in _STEP_LOGS else None
    return cast(Phase | None, phase)
