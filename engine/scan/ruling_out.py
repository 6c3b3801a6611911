"""The sessions in which a rule may match, settled for a whole scan at once. The others need not be shown to it."""

from collections.abc import Hashable, Set

from trailsift.engine.scan.narrowing import plan_of
from trailsift.engine.scan.source import Scan
from trailsift.surveys.define.conditions import Rule
from trailsift.surveys.query.matching import has_function
from trailsift.surveys.query.queries import Query


def possible_sessions(rule: Rule, scan: Scan) -> Set[Hashable] | None:
    """Each as its shard and id, or None if no session can be ruled out.

    In any other session, unless it has gaps, the rule would find nothing, raise nothing and have no doubt. So its
    queries count only up to the first that may raise, and `absent` never does.
    """
    possible: Set[Hashable] | None = None

    def narrow(sessions: Set[Hashable] | None) -> None:
        nonlocal possible
        possible = sessions if possible is None else possible if sessions is None else possible & sessions

    for query in (*rule.required, *rule.in_order):
        narrow(scan.sessions_with_candidates(query))
        if _may_raise(query) or (possible is not None and not possible):
            return possible
    if rule.in_order:
        return possible
    if rule.any_of:
        options = [possible_sessions(option, scan) for option in rule.any_of]
        known = [option for option in options if option is not None]
        narrow(set[Hashable]().union(*known) if len(known) == len(options) else None)
    elif rule.all_of:
        narrow(possible_sessions(rule.all_of[0], scan))
    return possible


def _may_raise(query: Query) -> bool:
    """Whether testing a record may run an author's function, or meet a value that was dropped or redacted."""
    plan, has_functions = plan_of(query), any(has_function(expected) for _, expected in query.fields)
    return has_functions or plan.has_sql or any(atom.unknown for atom in plan.atoms)
