"""What a survey needs loaded, and how much a check of it can trust."""

from typing import Any, NamedTuple

from trailsift.engine.handlers.selection import own_streams
from trailsift.snapshot.captures import is_analytics, is_in_app_network
from trailsift.surveys.define.definition import Survey, definition_of
from trailsift.surveys.query.matching import OneOf, Test, has_function, text_test
from trailsift.surveys.query.queries import Query
from trailsift.surveys.session.blind_spots import reads_stream


def rule_queries(survey: Survey[Any]) -> list[Query]:
    return rule.queries() if (rule := definition_of(survey).rule) else []


def only_asks_presence(survey: Survey[Any]) -> bool:
    """Whether no further record, lost or late, could take its finding back."""
    definition = definition_of(survey)
    if definition.rule is None or definition.phases is not None or own_streams(survey):
        return False
    fields = [field for query in rule_queries(survey) for field in query.fields]
    return not any(part.absent for part in definition.rule.parts()) and not any(
        name == "sql" or has_function(expected) for name, expected in fields
    )


class Needs(NamedTuple):
    # All that will be asked, or None if that cannot be known.
    queries: tuple[Query, ...] | None

    @classmethod
    def of(cls, survey: Survey[Any], *, by_time: bool) -> "Needs":
        definition = definition_of(survey)
        known = definition.rule and definition.phases is None and not by_time and not own_streams(survey)
        return cls(tuple(rule_queries(survey)) if known else None)

    @property
    def network(self) -> bool:
        return self.queries is None or any(query.collection == "network" for query in self.queries)

    def loads(self, stream: str) -> bool:
        return self.queries is None or bool(self._asking_about(stream))

    def names_kept(self, stream: str) -> Test | None:
        queries = self._asking_about(stream)
        names = [dict(query.fields).get("name") for query in queries]
        if not queries or any(name is None or has_function(name) for name in names):
            return None
        return text_test(OneOf(tuple(names)))

    def _asking_about(self, stream: str) -> list[Query]:
        holds = {"network": is_in_app_network(stream), "analytics": is_analytics(stream), "events": True}
        return [query for query in self.queries or () if holds[query.collection] and reads_stream(query, stream)]
