"""Declarative conditions: queries that must match, in order or not, and queries that must not."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.surveys.query.matching import is_number
from trailsift.surveys.query.queries import Query, query_for
from trailsift.surveys.query.types import Conditions, Queries
from trailsift.surveys.records.record import Record
from trailsift.surveys.session.phases import began
from trailsift.surveys.session.reader import SessionReader

_COLLECTIONS = list(Queries.__annotations__)
CONDITION_KEYS = list(Conditions.__annotations__)
_LISTS = ("in_order", "any_of", "all_of")
_EXAMPLE = "{'network': {'path': '/cart'}}"
_Timed = tuple[float, Record]


class RuleExplanation(NamedTuple):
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

    def match(self, reader: SessionReader) -> list[Record] | None:
        """The evidence, or None if the conditions do not hold or cannot be known to."""
        evidence: list[Record] = []
        for query in self.required:
            if not (found := self.enough(reader, query)):
                return None
            evidence += found
        if self.in_order:
            if not (found := _find_sequence(reader, self.in_order, self.within_ms)):
                return None
            evidence += found
        if self.any_of:
            options = filter(None, (option.match(reader) for option in self.any_of))
            if not (found := [record for each in islice(options, self._limit(1)) for record in each]):
                return None
            evidence += found
        for part in self.all_of:
            if not (found := part.match(reader) or []):
                return None
            evidence += found
        return evidence if not self.absent or self._is_known_absent(reader) else None

    def _limit(self, count: int) -> int | None:
        return None if self.evidence == "all" else count

    def enough(self, reader: SessionReader, query: Query) -> list[Record]:
        found = list(islice(reader.matches(query), self._limit(self.at_least)))
        return found if len(found) >= self.at_least else []

    def _is_known_absent(self, reader: SessionReader) -> bool:
        if any(next(reader.matches(query), None) for query in self.absent):
            return False
        reasons = [reason for query in self.absent for reason in reader.why_absence_is_unsure(query)]
        reader.note_inconclusive(reasons)
        return not reasons

    def explain(self, reader: SessionReader) -> RuleExplanation:
        told = RuleExplanation([], [], [])
        for rule in self.parts():
            times = f" at least {rule.at_least} times" if rule.at_least > 1 else ""
            for query in rule.required:
                (told.matched if rule.enough(reader, query) else told.missed).append(f"{query}{times}")
            for query in rule.in_order:
                (told.matched if next(reader.matches(query), None) else told.missed).append(str(query))
            if rule.in_order:
                within = "" if rule.within_ms is None else f" within {rule.within_ms} ms"
                holds = _find_sequence(reader, rule.in_order, rule.within_ms)
                (told.matched if holds else told.missed).append(" then ".join(map(str, rule.in_order)) + within)
            told.vetoed_by.extend(str(query) for query in rule.absent if next(reader.matches(query), None))
        return told


def _find_sequence(reader: SessionReader, steps: Sequence[Query], within_ms: float | None) -> list[Record]:
    """The earliest chain with a record for each step, or an empty list."""
    matches: list[list[Record]] = []
    for step in steps:
        matches.append(list(reader.matches(step)))
        if not matches[-1]:
            return []
    moments = [[(began(record), record) for record in records] for records in matches]
    clocks = {moment.clock for step_moments in moments for moment, _ in step_moments if moment}
    for clock in sorted(clocks, key=bool):
        timed = [
            sorted(((at.ms, record) for at, record in each if at and at.clock == clock), key=lambda pair: pair[0])
            for each in moments
        ]
        for start in timed[0]:
            chain = _chain_from(start, timed[1:])
            if not chain:
                break
            if within_ms is None or chain[-1][0] - start[0] <= within_ms:
                return [record for _, record in chain]
    if len(clocks) > 1 or not all(moment for each in moments for moment, _ in each):
        reader.note_inconclusive(
            ["records that in_order compares have no time, or are on clocks that cannot be aligned"]
        )
    return []


def _chain_from(start: _Timed, later_steps: list[list[_Timed]]) -> list[_Timed]:
    chain = [start]
    for options in later_steps:
        at = bisect_left(options, chain[-1][0], key=lambda pair: pair[0])
        while at < len(options) and not _follows(options[at], chain):
            at += 1
        if at == len(options):
            return []
        chain.append(options[at])
    return chain


def _follows(option: _Timed, chain: list[_Timed]) -> bool:
    (time, record), (last_time, last) = option, chain[-1]
    if any(record == earlier for _, earlier in chain):
        return False
    # Within one millisecond, only lines of one file have a known order.
    return time > last_time or record.file != last.file or record.line is None or record.line > (last.line or 0)
