"""Where the run's phases begin, as far as can be told while it goes on."""

from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.growing.capture import GrowingSession
from trailsift.snapshot.formats.growing.logs import RunLogs
from trailsift.snapshot.formats.growing.tables import ByColumn
from trailsift.surveys.records.kinds import Event, Objective, Request
from trailsift.surveys.records.source import RecordSource
from trailsift.surveys.session.phases import Phases, PhaseSigns, trailhead_start_ms


def signs_so_far(source: RecordSource, logs: RunLogs, capture: GrowingSession) -> PhaseSigns:
    """As if the run were cancelled now: a trail whose setup is under way has not begun."""
    trailhead, steps = capture.trailhead, ByColumn(logs.objectives)
    types = [jsonio.members(jsonio.loads(envelope)).get("type") for envelope in trailhead["envelope"]]
    # A tool's own mark is no sign that a trailhead began.
    rows = sorted((at for at, kind in enumerate(types) if kind != "mark"), key=trailhead.order.__getitem__)
    # After a mark, the first request that is held need not be the first of its phase.
    tagged = [] if capture.starts is not None else capture.requests.first_of_phase.values()
    requests = (Request(source, capture.requests, at) for at in tagged)
    return PhaseSigns(
        [Objective(source, steps, at) for at in range(len(logs.objectives))],
        [Event(source, trailhead, at) for at in rows],
        [request for request in requests if request.trail_phase],
        has_stopped=True,
    )


def window_start(window: str, signs: PhaseSigns) -> float | None:
    """When `trailhead` or `trail` began: infinity if it has yet to, and None if the run has no such phases."""
    start = trailhead_start_ms(signs) if window == "trailhead" else None
    return Phases(signs).start_ms if start is None else start
