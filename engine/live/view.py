"""How a live check reads a session: streams are derived on demand, and each query's outcome is noted."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from trailsift.engine.handlers.finding import describe
from trailsift.engine.live.source import LiveSource
from trailsift.surveys.define.streams import EventStream, derive_into
from trailsift.surveys.query.queries import Query
from trailsift.surveys.records.record import once
from trailsift.surveys.session.blind_spots import reads_stream
from trailsift.surveys.session.phases import Phases, PhaseSigns
from trailsift.surveys.session.reader import SessionReader, Shared

_QUERIES_NOTED = 100


class Evaluation(Shared):
    """One run of a survey over what has been read."""

    def __init__(
        self, source: LiveSource, streams: Sequence[EventStream], find_signs: Callable[[], PhaseSigns]
    ) -> None:
        super().__init__(source)
        # Whether each query that the survey asked had a match.
        self.has_match: dict[Query, bool] = {}
        self.stream_errors: list[str] = []
        self._streams = streams
        self._find_signs = find_signs

    @once
    def phases(self) -> Phases:
        return Phases(self._find_signs())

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
            derive_into(stream, self)
        except Exception as error:
            # Noted here, since the survey could catch it and carry on as if the stream were empty.
            self.stream_errors.append(f"stream {stream.name} failed: {describe(error)}")
            raise


class LiveReader(SessionReader):
    def __init__(self, evaluation: Evaluation, phases: frozenset[str] | None) -> None:
        super().__init__(evaluation, phases)
        self._evaluation = evaluation

    def matches(self, query: Query, backwards: bool = False) -> Iterator[Any]:
        self._evaluation.derive_for(query)
        found = super().matches(query, backwards)
        first = next(found, None)
        if len(self._evaluation.has_match) < _QUERIES_NOTED:
            self._evaluation.has_match[query] = first is not None
        return found if first is None else chain([first], found)
