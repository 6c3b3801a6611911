"""Finds secrets in text, URLs and JSON, and puts a marker in their place. All else stays as it was written."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import unquote_plus

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UsageError

MARKER = "[redacted]"
QUOTED_MARKER = f'"{MARKER}"'

_WORDS = "password passwd passcode passphrase secret token jwt credential apikey otp pin ssn cvv"
_HEADER_WORDS = ("authorization", "cookie")
_NOT_LETTERS = re.compile("[^a-z]+")
_NEVER_SECRET = ("true", "false", "null")
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
# The last form is a string inside another string.
_QUOTED = rf"""{_STRING}|'[^'\\]*(?:\\.[^'\\]*)*'|\\"[^"]*\\\""""
_ASSIGN = r"""\\?["']?[ \t]*[:=][ \t]*"""
_JSON_TOKEN = re.compile(rf"({_STRING})(\s*:\s*)?|[{{}}]", re.DOTALL)
_USERINFO = re.compile(r"(?<=://)[^/?#\s]*@")
_PARAMETER = re.compile(r"(?<![^?&#;])([^=&#?;]+)=([^&#]*)")
_PATH_PARAMETER = re.compile(r"(?<=[/;&])([^=/;&]+)=([^/;&]*)")
_KEY_START = re.compile(r"[\w-]*\Z")
_end_of_value = json.JSONDecoder(parse_int=len, strict=False).raw_decode


def _letters(key: str) -> str:
    return _NOT_LETTERS.sub("", key.lower())


def _key_list(keys: Iterable[str]) -> tuple[str, ...]:
    names = [name for key in ([keys] if isinstance(keys, str) else keys) for name in key.split(",")]
    for name in names:
        if not _letters(name):
            raise UsageError(f"Keys are matched by their letters from a to z, and {name!r} has none.")
    return tuple(sorted(set(map(_letters, names))))


class Redaction(msgspec.Struct, frozen=True, dict=True, omit_defaults=True, rename="camel"):
    """The redaction rules: the standard secret keys, plus `redact_keys`, less `allow_keys`."""

    redact_keys: tuple[str, ...] = ()
    allow_keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, redact_keys: Iterable[str], allow_keys: Iterable[str]) -> "Redaction":
        return cls(_key_list(redact_keys), _key_list(allow_keys))

    @cached_property
    def _words(self) -> tuple[str, ...]:
        return (*_WORDS.split(), *self.redact_keys)

    @cached_property
    def trigger(self) -> str:
        """A pattern, valid for RE2 too, found in the lower case of any text that a rule could change."""
        spelled = "|".join('[^a-z"]*'.join(word) for word in (*self._words, *_HEADER_WORDS))
        return rf"(?:{spelled})(?:[^a-z]|$)|://[^/?#\s]*@|%[4-7][0-9a-f][^&=\s]{{0,40}}=|\\u00[4-7]"

    @cached_property
    def _triggered(self) -> re.Pattern[str]:
        return re.compile(self.trigger)

    @cached_property
    def _text_rules(self) -> list[tuple[re.Pattern[str], bool]]:
        """Each rule's pattern, and whether a value that had no quotes gets them."""
        words = "|".join("[_-]?".join(word) for word in self._words)
        key = f"(?P<key>{words})"
        rules = [
            (rf'"key"\s*:\s*"[\w-]{{0,64}}?{key}"\s*,\s*"value"\s*:\s*(?P<value>{_STRING})', True),
            (rf"(?<![a-z0-9])(?P<key>authorization|cookie){_ASSIGN}(?P<value>{_QUOTED}|[^\r\n,}}\]]+)", True),
            (rf"{key}{_ASSIGN}(?P<value>{_QUOTED}|[^\s,)}}\]]+)", True),
            (rf"\b{key}\s+(?:(?:is|of)\s+)?(?P<value>{_QUOTED})", False),
            (rf"""\b{key}\s+(?:(?:is|was|of)\s+)?(?=[^\s"',;)}}\]]*\d)(?P<value>[^\s"',;)}}\]]{{4,}})""", False),
        ]
        return [(re.compile(pattern, re.IGNORECASE), quotes) for pattern, quotes in rules]

    def is_secret(self, key: str) -> bool:
        letters = _letters(key)
        return letters.endswith(self._words + _HEADER_WORDS) and letters not in self.allow_keys

    def text(self, text: str) -> str:
        """Any string. If it is a JSON document, it stays one."""
        if not self._triggered.search(text.lower()):
            return text
        if _is_json(text):
            return self.json(text)
        if text.startswith(("http://", "https://")) and text.split() == [text]:
            return self.url(text)
        for pattern, quotes in self._text_rules:
            text = pattern.sub(lambda found: self._hide(found, quotes), text)  # noqa: B023
        return _USERINFO.sub(f"{MARKER}@", text)

    def _hide(self, found: re.Match[str], add_quotes: bool) -> str:
        value, start = found["value"], found.start("key")
        key = _KEY_START.search(found.string[max(0, start - 64) : start]) if self.allow_keys else None
        if key and _letters(key[0] + found["key"]) in self.allow_keys:
            return found[0]
        if value.lower() in _NEVER_SECRET or value.startswith(MARKER[:-1]):
            return found[0]
        quote = next((mark for mark in ('\\"', '"', "'") if value.startswith(mark)), '"' if add_quotes else "")
        return found.string[found.start() : found.start("value")] + quote + MARKER + quote

    def lines(self, text: str) -> str:
        """A whole file, which may be one JSON document or hold one on each line."""
        if _is_json(text):
            return self.json(text)
        return "\n".join(map(self.text, text.split("\n")))

    def url(self, url: str) -> str:
        url = _USERINFO.sub(f"{MARKER}@", url)
        start = min((at for at in (url.find("?"), url.find("#")) if at >= 0), default=len(url))
        return _PATH_PARAMETER.sub(self._hide_parameter, url[:start]) + self.query(url[start:])

    def query(self, query: str) -> str:
        return _PARAMETER.sub(self._hide_parameter, query)

    def _hide_parameter(self, found: re.Match[str]) -> str:
        if self.is_secret(unquote_plus(found[1])):
            return found[0] if found[2] in _NEVER_SECRET else f"{found[1]}={MARKER}"
        # A value may be a URL with secrets of its own.
        return f"{found[1]}={self.url(found[2])}" if "?" in found[2] and found[2].count("?") < 4 else found[0]

    def json(self, document: str) -> str:
        """Valid JSON. It is edited in place, so its spacing and key order survive."""
        if not self._triggered.search(document.lower()):
            return document
        edits: list[tuple[int, int, str]] = []
        # For each open object, where the values of its `key` and `value` members start.
        objects: list[dict[str, int]] = []
        position = 0
        while token := _JSON_TOKEN.search(document, position):
            position, string = token.end(), token[1]
            if string is None:
                if token[0] == "{":
                    objects.append({})
                else:
                    edits += self._pair_edits(document, objects.pop())
            elif token[2] is None:
                value = _string_value(string)
                if (redacted := self.text(value)) != value:
                    edits.append((token.start(), position, jsonio.dumps(jsonio.whole_characters(redacted))))
            elif self.is_secret(key := _string_value(string)):
                for edit in _hide_value(document, position):
                    edits.append(edit)
                    position = edit[1]
            elif key in ("key", "value"):
                objects[-1][key] = position
        return _apply(document, edits)

    def _pair_edits(self, document: str, starts: dict[str, int]) -> list[tuple[int, int, str]]:
        if len(starts) == 2:
            name = _end_of_value(document, starts["key"])[0]
            if isinstance(name, str) and self.is_secret(name):
                return _hide_value(document, starts["value"])
        return []


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[", '"')) and jsonio.parse_or_none(text) is not None


def _string_value(token: str) -> str:
    return json.loads(token, strict=False) if "\\" in token else token[1:-1]


def _hide_value(document: str, start: int) -> list[tuple[int, int, str]]:
    if document.startswith(_NEVER_SECRET, start):
        return []
    return [(start, _end_of_value(document, start)[1], QUOTED_MARKER)]


def _apply(document: str, edits: list[tuple[int, int, str]]) -> str:
    pieces, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], -edit[1], edit[2] != QUOTED_MARKER)):
        if start >= done:
            pieces += [document[done:start], replacement]
            done = end
    return "".join(pieces) + document[done:]


STANDARD = Redaction()
