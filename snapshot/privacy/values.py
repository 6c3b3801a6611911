"""Values that are known to be secret, and where else they appear."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from html.entities import codepoint2name

from trailsift.snapshot.privacy import in_json, looks
from trailsift.snapshot.privacy.spans import MARKER, QUOTED_MARKER, SHORTEST, SecretSpan

# Shorter values are hidden only where they stand alone or in quotes: a PIN may also be a port, or a process id.
_SHORTEST_IN_PROSE = 6
_SHORTEST_INSIDE_WORDS = 12
_LONGEST = 4096
_NEEDLE_LENGTH = 10
# Test accounts have such passwords, and hiding each would take the word out of every log.
_COMMON = frozenset(
    """password passwd passcode passphrase secret token test tests tester testing admin administrator user username
    guest root demo example sample default login logout welcome hello changeme qwerty letmein pass android iphone
    google chrome apple staging production development local localhost debug private public master server client
    account email phone mobile submit cancel continue confirm search settings checkout payment order coffee
    playwright trailblaze postgres mysql redis selenium cypress jenkins docker dummy fake mock value text""".split()  # noqa: SIM905
)
_SENTENCE = re.compile(r"(?i)\b(?:must|should|required|invalid|incorrect|enter|please|cannot|too|not|password)\b")
_RUN = re.compile("[A-Za-z0-9]+")
_JSON_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}
_BEFORE = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u00[0-9A-Fa-f]{2}))"


def is_distinctive(value: str) -> bool:
    """Whether the value, met elsewhere, is likely to be that secret and not a coincidence."""
    if not SHORTEST <= len(value) <= _LONGEST or MARKER in value or value.lower() in _COMMON:
        return False
    if len(set(value)) < 3 or value in "01234567890" or value in "9876543210":
        return False
    is_message = " " in value and _SENTENCE.search(value)
    return not (is_message or looks.is_state(value) or looks.is_placeholder(value))


@lru_cache(maxsize=4096)
def needle_of(value: str) -> str:
    """Letters and digits of the value that no encoding changes. It is empty if there are none."""
    return max(_RUN.findall(value), key=len, default="")[-_NEEDLE_LENGTH:]


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code, units = ord(character), character.encode("utf-16-be", "surrogatepass").hex()
    ways = [
        "".join(f"%(?:25)*{byte:02x}" for byte in character.encode(errors="replace")),
        "".join(rf"\\+u{units[at : at + 4]}" for at in range(0, len(units), 4)),
        f"&(?:amp;)?(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, 'apos' if code == 39 else '#')});",
        *([rf"\\+{_JSON_ESCAPES[character]}"] if character in _JSON_ESCAPES else []),
        *([r"\+|%2b"] if character == " " else []),
    ]
    escaped = r"(?:\\|%5[cC]){0,7}" if character in "\"'/" else r"\\{0,3}" if character == "\\" else ""
    return f"(?:{escaped}(?:(?i:{'|'.join(ways)})|{re.escape(character)}))"


@lru_cache(maxsize=1024)
def _pattern(value: str, is_given: bool) -> re.Pattern[str]:
    spelled = "".join(map(_spellings, value))
    if len(value) < _SHORTEST_IN_PROSE and not is_given:
        return re.compile(rf"""(?:^|(?<=["'`“])){spelled}(?=$|\\*["'`”])""")
    if len(value) >= (8 if is_given else _SHORTEST_INSIDE_WORDS) and not value.isdigit():
        return re.compile(spelled)
    if value.isdigit():
        return re.compile(rf"{_BEFORE}(?<![0-9]\.){spelled}(?![^\W_]|\.[0-9])")
    return re.compile(rf"{_BEFORE if value[0].isalnum() else ''}{spelled}" + r"(?![^\W_])" * value[-1].isalnum())


class Secrets:
    """The secret values of one session. Those that were `given` by the user are hidden however common they are."""

    def __init__(self, found: Iterable[str] = (), given: Sequence[str] = ()) -> None:
        self._given = given
        self.values = dict.fromkeys(given)
        self.add(found)

    def add(self, found: Iterable[str]) -> None:
        self.values.update((value, None) for value in found if value not in self.values and is_distinctive(value))

    def find(self, text: str, rules: str, known: Sequence[SecretSpan] = ()) -> list[SecretSpan]:
        """Where they are in the text, however encoded. `known` may spare looking for those that it has."""
        values = [value for value in self.values if needle_of(value) in text]
        if rules == "name":
            values = [value for value in values if value in self._given or looks.is_random(value, 8)]
        if known and values:
            covered = [text[start:end] for start, end in {span[:2] for span in known}]
            values = [each for each in values if text.count(needle_of(each)) > covered.count(each)]
        return list(self._in(text, values, rules == "json")) if values else []

    def _in(self, text: str, values: list[str], is_json: bool = False) -> Iterator[SecretSpan]:
        if not (values := [value for value in values if needle_of(value) in text]):
            return
        if is_json or in_json.is_json(text):
            yield from self._in_json(text, values)
        elif "\n" in text and text.startswith("{") and in_json.is_json(text.partition("\n")[0]):
            start = 0
            for line in text.split("\n"):
                yield from (
                    each._replace(start=start + each.start, end=start + each.end) for each in self._in(line, values)
                )
                start += len(line) + 1
        else:
            for value in values:
                yield from (SecretSpan(*found.span()) for found in _pattern(value, value in self._given).finditer(text))

    def _in_json(self, text: str, values: list[str]) -> Iterator[SecretSpan]:
        # A key is structure, unless nobody would have named it so.
        in_keys = [value for value in values if value in self._given or not looks.is_words(value)]
        for token in in_json.TOKEN.finditer(text):
            if token[1]:
                wanted = in_keys if token[2] else values
                if any(needle_of(value) in token[1] for value in wanted):
                    yield from in_json.in_string(token[1], token.start(), lambda inner: self._in(inner, wanted))  # noqa: B023
            elif len(token[0]) >= _SHORTEST_IN_PROSE and token[0] in values:
                yield SecretSpan(*token.span(), (), QUOTED_MARKER)
