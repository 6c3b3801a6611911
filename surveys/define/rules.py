"""Rules: surveys written as conditions, and the same conditions asked from within a handler."""

from collections.abc import Mapping
from typing import Any, Unpack

from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.surveys.define.conditions import CONDITION_KEYS, Rule, RuleExplanation
from trailsift.surveys.define.definition import Declared, Options, RuleHandler, Survey, definition_of
from trailsift.surveys.query.queries import frozen
from trailsift.surveys.query.types import Conditions
from trailsift.surveys.records.plain_data import plain
from trailsift.surveys.records.record import Record
from trailsift.surveys.session.session import Session, reader_of

_RULES_HELD = 4096


class RuleOptions(Options, Conditions, total=False):
    confidence: Any


def rule(
    summary: str | None = None, *, data: Declared | None = None, **options: Unpack[RuleOptions]
) -> Survey[Declared]:
    """A survey that makes one finding in each session where all its conditions hold."""
    if summary is not None and not (isinstance(summary, str) and summary.strip()):
        raise UsageError(f'A rule takes a summary, then keywords: rule("Paid", network=...), not {summary!r}.')
    if data is not None and not isinstance(plain(data), dict):
        raise UsageError(f"A rule's data is a dict, dataclass or model, not {data!r}.")
    given: dict[str, Any] = dict(options)
    for key in given:
        if key not in RuleOptions.__annotations__:
            raise unknown_name("rule option", key, ["data", *RuleOptions.__annotations__])
    conditions = {key: given.pop(key) for key in CONDITION_KEYS if key in given}
    confidence = given.pop("confidence", None)
    if data is not None and not isinstance(data, Mapping):
        given.setdefault("data_type", type(data))
    made: Survey[Declared] = Survey(Options(**given))  # type: ignore[typeddict-item]
    said = summary or made.description or "The rule matched"
    definition_of(made).handler = RuleHandler(conditions, said, data, confidence)
    made.description = made.description or summary
    return made


_rules: dict[Any, Rule] = {}


def _compiled(given: Survey[Any] | Conditions | None, conditions: Conditions) -> Rule:
    if given is not None and not isinstance(given, dict):
        if conditions or not isinstance(given, Survey) or (compiled := definition_of(given).rule) is None:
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
    session: Session, rule: Survey[Any] | Conditions | None = None, /, **conditions: Unpack[Conditions]
) -> list[Record] | None:
    """The evidence for a rule, or None. It lets a handler work through a table of rules."""
    return _compiled(rule, conditions).match(reader_of(session))


def explain_finding(
    session: Session, rule: Survey[Any] | Conditions | None = None, /, **conditions: Unpack[Conditions]
) -> RuleExplanation:
    """Runs every query of a rule, and says which matched, which missed and which vetoed it."""
    return _compiled(rule, conditions).explain(reader_of(session))
