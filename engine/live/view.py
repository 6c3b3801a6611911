"""The session that a live check hands to a survey."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from trailsift.engine.handlers.finding import describe
from trailsift.engine.live.source import LiveSource
from trailsift.surveys.define.streams import EventStream
from trailsift.surveys.query.queries import Query
from trailsift.surveys.records.record import once
from trailsift.surveys.session.blind_spots import reads_stream
from trailsift.surveys.session.phases import Phases, Scope, parse_scope
from trailsift.surveys.session.session import Session, Shared

_QUERIES_NOTED = 100


class Evaluation(Shared):
    """One run of a survey over what has been read."""

    phases = once(lambda evaluation: evaluation._find_phases())

    def __init__(self, source: LiveSource, streams: Sequence[EventStream], find_phases: Callable[[], Phases]) -> None:
        super().__init__(source)
        # Whether each query that the survey asked had a match.
        self.answers: dict[Query, bool] = {}
        self.stream_errors: list[str] = []
        self._streams = streams
        self._find_phases = find_phases

    def derive_for(self, query: Query) -> None:
        for stream in self._streams if query.collection == "events" else ():
            if reads_stream(query, stream.name):
                self._derive(stream)

    def _derive(self, stream: EventStream) -> None:
        if stream.name in self.derived:
            return
        for dependency in stream.depends_on:
            self._derive(dependency)
        try:
            stream._derive_into(self)
        except Exception as error:
            # Noted here, since the survey could catch it and carry on as if the stream were empty.
            self.stream_errors.append(f"stream {stream.name} failed: {describe(error)}")
            raise


class LiveView(Session):
    def __init__(self, evaluation: Evaluation, phases: frozenset[str] | None) -> None:
        super().__init__(evaluation, phases)
        self._evaluation = evaluation

    def scoped(self, scope: Scope) -> Session:
        view = LiveView(self._evaluation, parse_scope(scope))
        view._doubts = self._doubts
        return view

    def _run(self, query: Query, backwards: bool = False) -> Iterator[Any]:
        self._evaluation.derive_for(query)
        found = super()._run(query, backwards)
        first = next(found, None)
        if len(self._evaluation.answers) < _QUERIES_NOTED:
            self._evaluation.answers[query] = first is not None
        return found if first is None else chain([first], found)
