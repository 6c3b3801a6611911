"""Secrets in JSON. A document is read token by token and edited in place, so that its spacing and order survive."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.privacy.fields import cookie_values, find_in_field, is_secret_cookie, telling, typed_secrets
from trailsift.snapshot.privacy.keys import KeyKind, Keys, names_a_password_field
from trailsift.snapshot.privacy.looks import is_random, is_words, looks_secret
from trailsift.snapshot.privacy.shapes import is_card_number
from trailsift.snapshot.privacy.spans import JSON_STRING, MARKER, QUOTED_MARKER, Find, SecretSpan, shifted, within

TOKEN = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+")(\s*:)?|[{}\[\]]|-?[0-9][0-9.eE+-]*|true|false|null', re.DOTALL)
_NAMES = ("key", "name", "Key", "Name", "field", "header", "param", "ParameterKey")
_VALUES = ("value", "values", "Value", "val", "ParameterValue", "stringValue")
_ELEMENTS = ("element", "selector", "locator", "field", "fieldName", "target", "into")
_TYPED = ("text", "value", "input", "keys")
_DESCRIBING = frozenset((*_NAMES, *_ELEMENTS, "isPassword", "password", "type", "role", "subrole", "className"))
_OAUTH_SIBLINGS = ("grant_type", "redirect_uri", "code_verifier", "grantType", "redirectUri", "codeVerifier")
_LITERALS = {"true": True, "false": False, "null": None}

TRIGGER = r'assword\\*"\s*:\s*true|securetextfield|grant_?type|redirect_?uri'


def is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[", '"')):
        return False
    # The fast parser first, as a tree may nest deeper than the limit for other JSON.
    try:
        jsonio.loads(text)
    except jsonio.REFUSED:
        return jsonio.parse_or_none(text) is not None
    return True


def string_of(token: str) -> str:
    try:
        return str(json.loads(token, strict=False)) if "\\" in token else token[1:-1]
    except ValueError:
        return token[1:-1]


def in_string(token: str, start: int, find: Find) -> list[SecretSpan]:
    """What `find` finds in the text of a string token."""
    if "\\" not in token:
        return shifted(find(token[1:-1]), start + 1)
    return within(token[1:-1], start + 1, JSON_STRING, find) if any(True for _ in find(string_of(token))) else []


@dataclass(slots=True)
class _Container:
    start: int
    # The key that it stands under, and the one whose value comes next.
    under: str | None
    key: str | None = None
    # Where each member or item is.
    places: dict[Any, tuple[int, int]] = field(default_factory=dict)


class JsonReader:
    """Reads one document. One that is cut off is read as far as it goes."""

    def __init__(self, text: str, keys: Keys, find_in_text: Find) -> None:
        self._text = text
        self._keys = keys
        self._find_in_text = find_in_text

    def spans(self) -> Iterator[SecretSpan]:
        open_ones = [_Container(0, None)]
        for token in TOKEN.finditer(self._text):
            parent, (start, end), first = open_ones[-1], token.span(), token[0][0]
            if first == '"':
                yield from in_string(token[1], start, self._find_in_text)
                if token[2]:
                    parent.key = string_of(token[1])
                    continue
            elif first in "{[":
                open_ones.append(_Container(start, parent.under if parent.key is None else parent.key))
                continue
            elif first in "}]":
                if len(open_ones) == 1:
                    continue
                closed = open_ones.pop()
                yield from self._in_object(closed) if first == "}" else self._in_list(closed)
                parent, start = open_ones[-1], closed.start
            elif end - start >= 14 and is_card_number(token[0]):
                yield SecretSpan(start, end, (), QUOTED_MARKER)
            if parent.key is None:
                if len(parent.places) < 64:
                    parent.places[len(parent.places)] = start, end
            else:
                parent.places[parent.key] = start, end
                if kind := self._keys.kind(parent.key):
                    yield from self._hidden((start, end), kind, parent.key)

    def _scalar(self, place: tuple[int, int] | None) -> Any:
        if place is None or self._text[place[0]] in "{[":
            return None
        token = self._text[place[0] : place[1]]
        return string_of(token) if token[0] == '"' else _LITERALS.get(token)

    def _hidden(self, place: tuple[int, int], kind: KeyKind, key: str) -> Iterator[SecretSpan]:
        start, end = place
        first = self._text[start]
        if first == '"':
            yield from in_string(self._text[start:end], start, lambda text: find_in_field(text, kind, self._keys))
        elif first not in "{[":
            is_count = key.lower() == "pass" or kind in (KeyKind.DOUBTFUL, KeyKind.COOKIES)
            if first not in "tfn" and not is_count:
                yield SecretSpan(start, end, telling(self._text[start:end], kind), QUOTED_MARKER)
        elif kind not in (KeyKind.DOUBTFUL, KeyKind.COOKIES) and self._text[start + 1 : end - 1].strip():
            # What is under a secret key further in is found there. Of the rest, a user's name is no secret elsewhere.
            inner = (string_of(each[1]) for each in TOKEN.finditer(self._text, start, end) if each[1] and not each[2])
            values = [each for each in inner if (looks_secret(each, kind) if first == "[" else is_random(each, 12))]
            yield SecretSpan(start, end, tuple(values), QUOTED_MARKER)

    def _in_list(self, closed: _Container) -> Iterator[SecretSpan]:
        places, kind = closed.places, closed.under and self._keys.kind(closed.under)
        if kind in (KeyKind.COOKIES, KeyKind.DOUBTFUL):
            for place in (place for place in places.values() if self._text[place[0]] == '"'):
                yield from self._hidden(place, kind, "")
        # A name and its value, or several in a row. But a list of fields, such as ["password", "email"], is neither.
        for at in range(0, len(places), 2) if len(places) % 2 == 0 else ():
            name = self._scalar(places.get(at))
            if isinstance(name, str) and " " not in name and (named := self._keys.kind(name)):
                value = self._scalar(places.get(at + 1))
                if isinstance(value, str) and not is_words(value) and not self._keys.kind(value):
                    yield from self._hidden(places[at + 1], named, name)

    def _in_object(self, closed: _Container) -> Iterator[SecretSpan]:
        places = closed.places
        under = closed.under and self._keys.kind(closed.under)
        is_cookie = under is KeyKind.COOKIES or ("domain" in places and "httpOnly" in places)
        if is_cookie and "value" in places:
            yield from self._cookie(str(self._scalar(places.get("name"))), places["value"])
        elif under is KeyKind.COOKIES:
            for name, place in places.items():
                yield from self._cookie(str(name), place)
        elif under is KeyKind.DOUBTFUL:
            for name, place in places.items():
                if name in ("access", "refresh", "id", "key", "value") and self._text[place[0]] == '"':
                    yield from self._hidden(place, KeyKind.DOUBTFUL, name)
        if "code" in places and any(name in places for name in _OAUTH_SIBLINGS):
            yield from self._hidden(places["code"], KeyKind.TOKEN, "code")
        if places.keys().isdisjoint((*_VALUES, *_TYPED, "editableText")) or places.keys().isdisjoint(_DESCRIBING):
            return
        fields = {key: self._scalar(place) for key, place in places.items()}
        for name in (fields[key] for key in _NAMES if isinstance(fields.get(key), str)):
            if kind := self._keys.kind(name):
                for key in (key for key in _VALUES if key in places):
                    yield from self._hidden(places[key], kind, name)
        typed = typed_secrets(fields)
        if fields.get("type") == "password" or any(
            isinstance(fields.get(key), str) and names_a_password_field(fields[key]) for key in _ELEMENTS
        ):
            typed += typed_secrets({**fields, "password": True}, _TYPED)
        for key in typed:
            yield from self._hidden(places[key], KeyKind.PASSWORD, key)

    def _cookie(self, name: str, place: tuple[int, int]) -> Iterator[SecretSpan]:
        if isinstance(value := self._scalar(place), str) and is_secret_cookie(name, value, self._keys):
            yield SecretSpan(place[0] + 1, place[1] - 1, cookie_values(name, value, self._keys), MARKER)
