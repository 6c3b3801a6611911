"""Where in a text its secrets are. Only those stretches are replaced, so all else stays as it was written."""

import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

MARKER = "[redacted]"
QUOTED_MARKER = f'"{MARKER}"'
# A shorter value is hidden only under its own key.
SHORTEST = 4


class SecretSpan(NamedTuple):
    start: int
    end: int
    # What it holds that is worth looking for elsewhere in the session, decoded.
    values: tuple[str, ...] = ()
    replacement: str = MARKER


Find = Callable[[str], Iterable[SecretSpan]]


class Escaping(NamedTuple):
    """A way to write one text inside another."""

    escape: re.Pattern[str]
    decode: Callable[[str], str]
    # How it writes a double quote, which is all that a replacement may need escaped.
    encode: Callable[[str], str]


JSON_STRING = Escaping(
    re.compile(r'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'),
    lambda escape: str(json.loads(f'"{escape}"')),
    lambda text: json.dumps(text)[1:-1],
)
PERCENT = Escaping(
    re.compile(r"%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3}|%[0-9a-fA-F]{2}|\+"),
    lambda escape: " " if escape == "+" else unquote(escape),
    lambda text: text.replace("\\", "%5C").replace('"', "%22"),
)
ENTITIES = Escaping(
    re.compile(r"&(?:quot|apos|amp|lt|gt|#[0-9]{1,6}|#[xX][0-9a-fA-F]{1,5});"),
    html.unescape,
    lambda text: text.replace('"', "&quot;"),
)


def decoded(text: str, escaping: Escaping) -> str:
    return escaping.escape.sub(lambda found: escaping.decode(found[0]), text)


def shifted(spans: Iterable[SecretSpan], offset: int) -> list[SecretSpan]:
    return [SecretSpan(start + offset, end + offset, values, replacement) for start, end, values, replacement in spans]


def within(text: str, offset: int, escaping: Escaping, find: Find) -> list[SecretSpan]:
    """What `find` finds in the text once it is decoded, as places in the text that holds it at `offset`."""
    spans = list(find(decoded(text, escaping)))
    if not spans:
        return spans
    # For the end of each escape: its place once decoded, and how much longer the text is up to there.
    ends, excess = [0], [0]
    for found in escaping.escape.finditer(text):
        excess.append(excess[-1] + len(found[0]) - len(escaping.decode(found[0])))
        ends.append(found.end() - excess[-1])

    def place(at: int) -> int:
        return offset + at + excess[bisect_right(ends, at) - 1]

    return [
        SecretSpan(place(each.start), place(each.end), each.values, escaping.encode(each.replacement)) for each in spans
    ]


def merged(spans: Iterable[SecretSpan]) -> Iterator[SecretSpan]:
    """In order, with those that overlap made one."""
    last = None
    for span in sorted(spans, key=lambda each: (each.start, -each.end, -len(each.replacement))):
        if last is None or span.start >= last.end:
            if last:
                yield last
            last = span
        elif span.end > last.end:
            last = last._replace(end=span.end)
    if last:
        yield last


def replaced(text: str, spans: Iterable[SecretSpan]) -> str:
    pieces, done = [], 0
    for span in merged(spans):
        pieces += [text[done : span.start], span.replacement]
        done = span.end
    return "".join(pieces) + text[done:] if pieces else text
