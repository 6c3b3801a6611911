"""The text that every match of a regex must contain. SQL looks for that, as its regexes differ from Python's."""

import re
from functools import lru_cache
from re import _constants as op  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# One of these must occur.
Choice = tuple[str, ...]
_END: Any = None, None
_REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)


@lru_cache(maxsize=1024)
def required_literals(pattern: re.Pattern[str]) -> list[Choice]:
    """ASCII literals, most telling first. They hold in any case if the pattern ignores case."""
    choices = _required(_parser.parse(pattern.pattern, pattern.flags))
    return sorted(choices, key=_shortest, reverse=True)


def _shortest(choice: Choice) -> int:
    return min(map(len, choice))


def _required(sequence: Any) -> list[Choice]:
    choices: list[Choice] = []
    run = ""
    for kind, argument in [*sequence, _END]:
        if kind is op.LITERAL and argument < 128:
            run += chr(argument)
            continue
        if run:
            choices.append((run,))
        run = ""
        if kind is op.SUBPATTERN and not argument[1] & re.IGNORECASE:
            choices += _required(argument[3])
        elif kind in _REPEATS and argument[0] > 0:
            choices += _required(argument[2])
        elif kind is op.BRANCH and all(branches := [_required(branch) for branch in argument[1]]):
            choices.append(tuple(text for branch in branches for text in max(branch, key=_shortest)))
    return choices
