"""Where a run's time went, and which of each survey's queries SQL could narrow."""

from collections.abc import Iterator

import msgspec

from trailsift.engine.scan.narrowing import NARROWER, Plan
from trailsift.snapshot.text import one_line, plural
from trailsift.surveys.query.queries import Query

# No query is known to be the same in every session until a few have asked it.
_SESSIONS_TO_TELL = 3


class QueryUse(msgspec.Struct):
    example: str
    calls: int = 0
    narrowed: str = ""


class SurveyProfile(msgspec.Struct):
    seconds: float = 0
    # Queries that differ only in their values count as one.
    queries: dict[str, QueryUse] = {}

    def saw(self, query: Query, plan: Plan) -> None:
        shape = f"{query.collection} {[(name, type(expected).__name__) for name, expected in query.fields]}"
        use = self.queries.get(shape) or self.queries.setdefault(shape, QueryUse(str(query)))
        use.calls += 1
        use.narrowed = _how_narrowed(query, plan)

    def add(self, other: "SurveyProfile") -> None:
        self.seconds += other.seconds
        for shape, use in other.queries.items():
            own = self.queries.setdefault(shape, QueryUse(use.example))
            own.calls, own.narrowed = own.calls + use.calls, use.narrowed


def _how_narrowed(query: Query, plan: Plan) -> str:
    if not plan.tests and not plan.has_sql:
        return (
            "not narrowed: it asks for every record" if not query.fields else "not narrowed: Python tests every record"
        )
    if plan.is_steady or NARROWER.session_count <= _SESSIONS_TO_TELL:
        return "narrowed by SQL"
    return "narrowed by SQL only where it is the same in every session"


def profile_lines(profiles: dict[str, SurveyProfile]) -> Iterator[str]:
    yield "Time in each survey, added up over all workers. The first to use a column pays for reading it."
    for name, profile in sorted(profiles.items(), key=lambda pair: -pair[1].seconds):
        yield one_line(f"{profile.seconds:8.3f} s  {name}")
        for use in profile.queries.values():
            yield one_line(f"{'':12}{use.example}, {plural(use.calls, 'call')}, {use.narrowed}")
