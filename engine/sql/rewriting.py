"""Lists of regular expressions that rewrite a text, as SQL."""

from collections.abc import Iterable
from typing import NamedTuple

from trailsift.snapshot.sqltext import literal


class Replacement(NamedTuple):
    """Replaces every match. The pattern is for RE2, which takes linear time and has no look-around."""

    pattern: str
    replacement: str = ""


def rewritten(text: str, rules: Iterable[Replacement]) -> str:
    for rule in rules:
        text = f"regexp_replace({text}, {literal(rule.pattern)}, {literal(rule.replacement)}, 'g')"
    return text
