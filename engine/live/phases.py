"""Where the run's phases begin, as far as can be told while it goes on."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from trailsift.engine.live.capture import Capture
from trailsift.engine.live.logs import RunLogs
from trailsift.engine.live.tables import ByColumn
from trailsift.snapshot import jsonio
from trailsift.surveys.query.queries import Query, query_for
from trailsift.surveys.records.source import RecordSource, Rows
from trailsift.surveys.records.summary import Summary
from trailsift.surveys.session.phases import Phases, began


class _StoppedNow:
    """Just what `Phases` reads, as if the run were cancelled now: a trail whose setup is under way has not begun."""

    final = True
    redacted = False
    summary = Summary(
        id="",
        path="",
        outcome="CANCELLED",
        device_classifiers=[],
        metadata={},
        event_streams=[],
        has_network_capture=False,
        has_device_log=False,
    )

    def __init__(self, logs: RunLogs, capture: Capture) -> None:
        trailhead = capture.trailhead
        types = [jsonio.members(jsonio.loads(envelope)).get("type") for envelope in trailhead["envelope"]]
        # A tool's own mark is no sign that a trailhead began.
        rows = sorted((at for at, kind in enumerate(types) if kind != "mark"), key=trailhead.order.__getitem__)
        # After a mark, the first request that is held need not be the first of its phase.
        tagged = [] if capture.mark else list(capture.requests.first_of_phase.values())
        self._candidates: dict[str, tuple[Rows, Sequence[int]]] = {
            "objectives": (ByColumn(logs.objectives), range(len(logs.objectives))),
            "events": (trailhead, rows),
            "network": (capture.requests, tagged),
        }

    def candidates(self, query: Query, backwards: bool = False) -> Iterable[tuple[Rows, Sequence[int]]]:
        return [self._candidates[query.collection]]


def phases_so_far(logs: RunLogs, capture: Capture) -> Phases:
    return Phases(cast(RecordSource, _StoppedNow(logs, capture)))


def window_start(window: str, logs: RunLogs, capture: Capture) -> float | None:
    """When `trailhead` or `trail` began: infinity if it has yet to, and None if the run has no such phases."""
    source = cast(RecordSource, _StoppedNow(logs, capture))
    if window == "trailhead":

        def matches(collection: str, **fields: Any) -> Iterable[Any]:
            return query_for(collection, fields).run(source)

        signs = [
            *matches("events", data={"type": "trailheadStart"}),
            *matches("objectives", where=lambda step: step._cell("phase") == "trailhead"),
            *matches("network", where=lambda request: request.trail_phase == "trailhead"),
        ]
        if moment := next(filter(None, map(began, signs)), None):
            return moment.ms
    return Phases(source).start_ms
