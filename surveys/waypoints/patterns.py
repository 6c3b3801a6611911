"""The pattern rule: a value matches if the regex matches all of it, or if it equals the pattern's text."""

from functools import lru_cache
from typing import Literal

import regex

from trailsift.snapshot.errors import TrailsiftError
from trailsift.snapshot.text import cut
from trailsift.surveys.waypoints.java_regex import InvalidPatternError, UnsupportedPatternError, translate

Dialect = Literal["native", "maestro"]

TIMEOUT_SECONDS = 2


class Pattern:
    """A pattern in a dialect. Raises `UnsupportedPatternError` for the few that cannot be evaluated."""

    def __init__(self, text: str, dialect: Dialect) -> None:
        self.text = text
        self._regex: regex.Pattern[str] | None = None
        self._too_slow_on: set[str] = set()
        maestro = dialect == "maestro"
        try:
            translation = translate(text, "iusm" if maestro else "")
        except InvalidPatternError:
            self.ignores_case, required = maestro, text
        else:
            self.ignores_case, required = translation.may_ignore_case, translation.required
            if not translation.is_literal:
                try:
                    self._regex = regex.compile(translation.source, regex.V1)
                except regex.error as error:
                    raise UnsupportedPatternError(str(error).partition(" at position")[0]) from None
        self.required = fold(required) if self.ignores_case else required
        """Text that a value, folded if `ignores_case`, must contain for the regex to match."""
        self.is_literal = self._regex is None
        """Whether containing `required` and nothing else is enough."""

    def matches(self, value: str) -> bool:
        if value == self.text:
            return True
        if self._regex is None:
            return (fold(value) if self.ignores_case else value) == self.required
        if value not in self._too_slow_on:
            try:
                return self._regex.fullmatch(value, timeout=TIMEOUT_SECONDS) is not None
            except TimeoutError:
                self._too_slow_on.add(value)
        raise TrailsiftError(
            f"The waypoint pattern {self.text!r} ran for over {TIMEOUT_SECONDS} s on {cut(value, 40)!r}. "
            "Rewrite it without nested repeats."
        )


compile_pattern = lru_cache(maxsize=8192)(Pattern)


def fold(text: str) -> str:
    """The text as Java compares it when ignoring case: character by character, so that `ß` is not `ss`."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    upper = character.upper()
    return (upper if len(upper) == 1 else character).lower()[0]
