"""Secrets in XML, HTML and multipart bodies."""

import re
from collections.abc import Iterator

from trailsift.snapshot.privacy.fields import find_in_field
from trailsift.snapshot.privacy.keys import KeyKind, Keys
from trailsift.snapshot.privacy.spans import ENTITIES, SecretSpan, shifted, within

_TAG = re.compile(
    r"""<([A-Za-z_][\w:.-]*+)((?:\s++[\w:.-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?)*+)\s*+(/?)>"""
)
_ATTRIBUTE = re.compile(r"""([\w:.-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++))""")
_CONTENT = re.compile(r"\s*+(?:<!\[CDATA\[((?s:.{0,20000}?))\]\]>\s*+|([^<]*+))</")
_NEXT_VALUE = re.compile(r"[\w:.-]++>\s*+<(?i:(?:\w+:)?(?:value|string|data))>")
_NAMING = ("name", "key")
# These show their text, which a name such as `password` only describes.
_SHOWN = frozenset(("a", "button", "div", "label", "span", "p", "option", "testcase", "testsuite", "form"))
_PART = re.compile(
    r"""(?i:content-disposition):[ \t]*form-data;[ \t]*name=(?:"([^"\r\n]*+)"|([^\s;]++))[^\r\n]*+\r?\n"""
    r"(?:[\w-]++:[^\r\n]*+\r?\n){0,8}\r?\n"
)
_PART_END = re.compile(r"\r?\n--|\Z")


def find_in_markup(text: str, keys: Keys) -> Iterator[SecretSpan]:
    for tag in _TAG.finditer(text):
        element = tag[1].rpartition(":")[2]
        attributes = {each[1].lower(): each for each in _ATTRIBUTE.finditer(text, *tag.span(2))}
        said = {name: each[each.lastindex or 0] for name, each in attributes.items()}
        named = next(filter(None, (keys.kind(said.get(name, "")) for name in _NAMING)), None)
        if said.get("type") == "password" or said.get("password") == "true":
            named = KeyKind.PASSWORD
        if element.lower() in _SHOWN or said.get("type") in ("submit", "button", "checkbox"):
            named = None
        for name, found in attributes.items():
            holds_value = name in ("value", "content", "text", "__playwright_value_")
            if kind := (named or keys.kind(element)) if holds_value else None:
                yield from _escaped(said[name], found.start(found.lastindex or 0), kind, keys)
        if tag[3] or not (content := _CONTENT.match(text, tag.end())):
            continue
        kind = keys.kind(element) or named
        if element.lower() in _NAMING and (after := _NEXT_VALUE.match(text, content.end())):
            kind, content = keys.kind(content[1] or content[2] or ""), _CONTENT.match(text, after.end())
        if kind and content and content[1] is not None:
            yield from shifted(find_in_field(content[1], kind, keys), content.start(1))
        elif kind and content:
            yield from _escaped(content[2].rstrip(), content.start(2), kind, keys)


def _escaped(value: str, start: int, kind: KeyKind, keys: Keys) -> list[SecretSpan]:
    return within(value, start, ENTITIES, lambda text: find_in_field(text, kind, keys))


def find_in_multipart(text: str, keys: Keys) -> Iterator[SecretSpan]:
    end = 0
    for part in _PART.finditer(text):
        if part.start() >= end and (kind := keys.kind(part[1] or part[2] or "")):
            end = next(_PART_END.finditer(text, part.end())).start()
            yield from shifted(find_in_field(text[part.end() : end], kind, keys), part.end())
