"""Declarative conditions: queries that must match, in order or not, and queries that must not."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.surveys.define.sequences import find_sequence
from trailsift.surveys.query.matching import is_number
from trailsift.surveys.query.queries import Query, frozen, query_for
from trailsift.surveys.query.types import Conditions, Queries
from trailsift.surveys.records.record import Record
from trailsift.surveys.session.session import Session

if TYPE_CHECKING:
    from trailsift.surveys.define.definition import Survey

_COLLECTIONS = list(Queries.__annotations__)
CONDITION_KEYS = list(Conditions.__annotations__)
_LISTS = ("in_order", "any_of", "all_of")
_EXAMPLE = "{'network': {'path': '/cart'}}"
_RULES_HELD = 4096


class Explanation(NamedTuple):
    """Each query of a rule, under what became of it."""

    matched: list[str]
    missed: list[str]
    vetoed_by: list[str]


def _queries(given: Any, where: str) -> list[Query]:
    """The queries in the order they are evaluated, which is not the order they were written in."""
    if not isinstance(given, Mapping):
        raise UsageError(f"{where} takes a dict such as {_EXAMPLE}, not {given!r}.")
    for name in given:
        if name not in _COLLECTIONS:
            raise UsageError(f"{unknown_name('collection', name, _COLLECTIONS)} Write {where} as {_EXAMPLE}.")
    queries = []
    for name in _COLLECTIONS:
        listed = given.get(name, ())
        for fields in listed if isinstance(listed, list | tuple) else [listed]:
            if not isinstance(fields, Mapping) and not callable(fields):
                raise UsageError(f"{name} takes a dict of query fields, or a list of them, not {fields!r}.")
            queries.append(query_for(name, {"where": fields} if callable(fields) else dict(fields)))
    return queries


class Rule:
    """Compiled conditions."""

    def __init__(self, given: Mapping[str, Any], evidence: str = "first") -> None:
        if not isinstance(given, Mapping):
            raise UsageError(f"any_of and all_of take a list of dicts, not {given!r}.")
        for name in given:
            if name not in CONDITION_KEYS:
                raise unknown_name("rule option", name, CONDITION_KEYS)
            if name in _LISTS and not (isinstance(given[name], list | tuple) and given[name]):
                raise UsageError(f"{name} takes a list that is not empty, such as [{_EXAMPLE}], not {given[name]!r}.")
        self.evidence = given.get("evidence", evidence)
        self.at_least = given.get("at_least", 1)
        self.within_ms = given.get("within_ms")
        self.required = _queries({name: given[name] for name in _COLLECTIONS if name in given}, "a rule")
        self.absent = _queries(given.get("absent", {}), "absent")
        steps = [_queries(step, "each step of in_order") for step in given.get("in_order", ())]
        self.in_order = [query for step in steps for query in step]
        self.any_of = [Rule(option, self.evidence) for option in given.get("any_of", ())]
        self.all_of = [Rule(part, self.evidence) for part in given.get("all_of", ())]
        if any(len(step) != 1 for step in steps):
            raise UsageError(f"Each step of in_order is one query, such as {_EXAMPLE}.")
        self._check()

    def _check(self) -> None:
        if not (self.required or self.in_order or self.any_of or self.all_of):
            raise UsageError("A rule needs a query that must match, since a finding needs evidence.")
        if self.evidence not in ("first", "all"):
            raise unknown_name("evidence choice", str(self.evidence), ["first", "all"])
        if type(self.at_least) is not int or self.at_least < 1 or (self.at_least > 1 and not self.required):
            raise UsageError("at_least is a count of 1 or more, and applies to the queries beside it.")
        if self.within_ms is not None and not (self.in_order and is_number(self.within_ms) and self.within_ms >= 0):
            raise UsageError("within_ms is a number of milliseconds, and applies to in_order.")
        if any(query.collection == "device_log" for query in self.in_order):
            raise UsageError("in_order cannot use device_log, whose lines have no time on the runner's clock.")

    def parts(self) -> Iterator["Rule"]:
        """This rule and every rule within it."""
        yield self
        for part in (*self.any_of, *self.all_of):
            yield from part.parts()

    def queries(self) -> list[Query]:
        """Every query of this rule and of those within it."""
        return [query for part in self.parts() for query in (*part.required, *part.in_order, *part.absent)]

    def match(self, session: Session) -> list[Record] | None:
        """The evidence, or None if the conditions do not hold or cannot be known to."""
        evidence: list[Record] = []
        for query in self.required:
            if not (found := self._enough(session, query)):
                return None
            evidence += found
        if self.in_order:
            if not (found := find_sequence(session, self.in_order, self.within_ms)):
                return None
            evidence += found
        if self.any_of:
            options = filter(None, (option.match(session) for option in self.any_of))
            if not (found := [record for each in islice(options, self._limit(1)) for record in each]):
                return None
            evidence += found
        for part in self.all_of:
            if not (found := part.match(session) or []):
                return None
            evidence += found
        return evidence if not self.absent or self._is_known_absent(session) else None

    def _limit(self, count: int) -> int | None:
        return None if self.evidence == "all" else count

    def _enough(self, session: Session, query: Query) -> list[Record]:
        found = list(islice(session._run(query), self._limit(self.at_least)))
        return found if len(found) >= self.at_least else []

    def _is_known_absent(self, session: Session) -> bool:
        if any(next(session._run(query), None) for query in self.absent):
            return False
        doubts = [doubt for query in self.absent for doubt in session._doubts_about_absence(query)]
        session._doubt(doubts)
        return not doubts

    def explain(self, session: Session) -> Explanation:
        told = Explanation([], [], [])
        for rule in self.parts():
            times = f" at least {rule.at_least} times" if rule.at_least > 1 else ""
            for query in rule.required:
                (told.matched if rule._enough(session, query) else told.missed).append(f"{query}{times}")
            for query in rule.in_order:
                (told.matched if next(session._run(query), None) else told.missed).append(str(query))
            if rule.in_order:
                within = "" if rule.within_ms is None else f" within {rule.within_ms} ms"
                holds = find_sequence(session, rule.in_order, rule.within_ms)
                (told.matched if holds else told.missed).append(" then ".join(map(str, rule.in_order)) + within)
            told.vetoed_by.extend(str(query) for query in rule.absent if next(session._run(query), None))
        return told


_rules: dict[Any, Rule] = {}


def _compiled(given: "Survey[Any] | Conditions | None", conditions: Conditions) -> Rule:
    if given is not None and not isinstance(given, dict):
        if conditions or not isinstance(compiled := getattr(given, "_rule", None), Rule):
            raise UsageError("Pass a rule, a dict of conditions, or conditions as keywords.")
        return compiled
    merged = {**given, **conditions} if given and conditions else given or conditions
    try:
        key = frozen(merged)
        rule = _rules.get(key)
    except TypeError:
        return Rule(merged)
    if rule is None:
        if len(_rules) >= _RULES_HELD:
            _rules.clear()
        rule = _rules[key] = Rule(merged)
    return rule


def match_finding(
    session: Session, rule: "Survey[Any] | Conditions | None" = None, /, **conditions: Unpack[Conditions]
) -> list[Record] | None:
    """The evidence for a rule, or None. It lets a handler work through a table of rules."""
    return _compiled(rule, conditions).match(session)


def explain_finding(
    session: Session, rule: "Survey[Any] | Conditions | None" = None, /, **conditions: Unpack[Conditions]
) -> Explanation:
    """Runs every query of a rule, and says which matched, which missed and which vetoed it."""
    return _compiled(rule, conditions).explain(session)
