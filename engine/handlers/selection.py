"""Which surveys and streams a run needs, under which names, and in which order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from trailsift.snapshot.errors import UsageError
from trailsift.surveys import EventStream, Survey
from trailsift.surveys.define.definition import Definition, definition_of
from trailsift.surveys.define.naming import origin_of
from trailsift.surveys.session.blind_spots import reads_stream

Dependant = TypeVar("Dependant", Survey[Any], EventStream)


class Selected(NamedTuple):
    name: str
    survey: Survey[Any]
    # The surveys that pulled it in. Empty if it was asked for.
    needed_by: tuple[str, ...] = ()

    @property
    def definition(self) -> Definition:
        return definition_of(self.survey)


def dependencies_first(roots: Iterable[Dependant]) -> list[Dependant]:
    """The roots and all that they depend on. A cycle is an error that spells the loop out."""
    done: dict[Dependant, None] = {}

    def visit(each: Any, path: list[Any]) -> None:
        if each in path:
            loop = " → ".join(step.name for step in [*path[path.index(each) :], each])
            raise UsageError(f"depends_on goes round in a cycle: {loop}. Remove one of those dependencies.")
        if each not in done:
            for dependency in each.depends_on:
                visit(dependency, [*path, each])
            done[each] = None

    for root in roots:
        visit(root, [])
    return list(done)


def select(asked: Sequence[Survey[Any]]) -> list[Selected]:
    """The surveys asked for, then those that they depend on."""
    surveys = list(dict.fromkeys([*asked, *dependencies_first(asked)]))
    counts, seen = Counter(survey.name for survey in set(asked)), Counter[str]()
    names = {}
    for survey in surveys:
        seen[survey.name] += 1
        # A dependency never renames a survey that was asked for, which gates and stored results know by name.
        is_numbered = counts[survey.name] > 1 or seen[survey.name] > 1
        names[survey] = f"{survey.name}#{seen[survey.name]}" if is_numbered else survey.name
    return [
        Selected(name, survey)
        if survey in asked
        else Selected(name, survey, tuple(names[other] for other in surveys if survey in other.depends_on))
        for survey, name in names.items()
    ]


def own_streams(survey: Survey[Any]) -> list[EventStream]:
    """The derived streams that the survey may read, of those that its file defines or imports."""
    # A notebook keeps earlier results under `_` and `_7`, and among them streams that have been defined again since.
    streams = [
        value
        for name, value in list(origin_of(survey).namespace.items())
        if isinstance(value, EventStream) and name.strip("_0123456789")
    ]
    definition = definition_of(survey)
    if definition.rule is None:
        return streams if definition.handler else []
    queries = [query for query in definition.rule.queries() if query.collection == "events"]
    return [each for each in streams if any(reads_stream(query, each.name) for query in queries)]


def streams_for(selected: Iterable[Selected], given: Iterable[EventStream]) -> list[EventStream]:
    """The streams given, and those that a survey brings, so that it finds the same when it is imported alone."""
    streams = order_streams(given)
    named = {stream.name for stream in streams}
    brought = {stream.name: stream for each in selected for stream in own_streams(each.survey)}
    return order_streams([*streams, *(stream for name, stream in brought.items() if name not in named)])


def order_streams(streams: Iterable[EventStream]) -> list[EventStream]:
    ordered = dependencies_first(streams)
    for name, count in Counter(stream.name for stream in ordered).items():
        if count > 1:
            raise UsageError(f"{count} derived streams are called {name!r}. Rename all but one.")
    return ordered
