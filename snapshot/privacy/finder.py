"""Finds the secrets in a text: tells what kind of text it is, and has each piece read by the rules for its kind."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial

from trailsift.snapshot.privacy import in_json, in_prose, in_urls, shapes
from trailsift.snapshot.privacy.in_markup import find_in_markup, find_in_multipart
from trailsift.snapshot.privacy.keys import TRIGGER as KEY_TRIGGER
from trailsift.snapshot.privacy.keys import Keys
from trailsift.snapshot.privacy.spans import ENTITIES, JSON_STRING, MARKER, PERCENT, SecretSpan, shifted, within

# How many times one text may be wrapped in another. Below that only prose and shapes are looked for.
_DEEPEST = 8
_REMEMBERED_LENGTH = 2000
_JSON_START = re.compile(r'\{\s*"|\[\s*[\[{"]')
_WORD = re.compile(r"""(?<![^\s"<>`])[^\s"<>`]*?[=%][^\s"<>`]*+|(?<![^\s"<>`])[^\s"<>`]*?://[^\s"<>`]*+""")
_URL_START = re.compile(
    r"(?<![a-zA-Z0-9+.-])[a-zA-Z][a-zA-Z0-9+.-]*+://|(?<![^'(\[=:])/(?=\w)|^[\w./-]*+\?(?=[\w%.\[\]-]+=)"
)
_ENCODED = re.compile("%(?:3[adAD]|2[25])")
_end_of_json = json.JSONDecoder(parse_int=len, strict=False).raw_decode


class Finder:
    def __init__(self, more: tuple[str, ...], allowed: tuple[str, ...], *, after_version_1: bool = False) -> None:
        self.keys = Keys(more, allowed)
        added = ['[^a-z"]*'.join(word) for word in more]
        triggers = [KEY_TRIGGER, shapes.TRIGGER, in_json.TRIGGER, in_urls.TRIGGER, in_prose.TRIGGER, r"\\u00[2-7]"]
        # Valid for RE2 too, and found in the lower case of any text that a rule could change.
        self.trigger = "|".join([*triggers, *added])
        self._triggered = re.compile(self.trigger, re.ASCII).search
        self._after_version_1 = after_version_1
        self._remembered = lru_cache(maxsize=8192)(self._in_text)

    def find(self, text: str, rules: str, *, is_suspect: bool = False) -> list[SecretSpan]:
        """`rules` says what the text is known to be, as a column of the schema does. A suspect has the trigger."""
        spans = self._find(text, rules, is_suspect)
        if spans and MARKER[1:-1] in text:
            return [span for span in spans if text[span.start : span.end].strip("[]") != MARKER[1:-1]]
        return spans

    def _find(self, text: str, rules: str, is_suspect: bool) -> list[SecretSpan]:
        if rules == "name":
            return list(shapes.find_shapes(text))
        if rules in ("text", "lines"):
            return self._text(text)
        if not (is_suspect or self._triggered(text.lower())):
            return []
        if rules == "json":
            return self._json(text, 0)
        inner = partial(self._text, depth=1)
        return [*in_urls.find_in_url(text, self.keys, inner, has_path=rules == "url"), *shapes.find_shapes(text)]

    def _text(self, text: str, depth: int = 0) -> list[SecretSpan]:
        return (self._remembered if len(text) <= _REMEMBERED_LENGTH else self._in_text)(text, depth)

    def _json(self, text: str, depth: int) -> list[SecretSpan]:
        return list(in_json.JsonReader(text, self.keys, partial(self._text, depth=depth + 1)).spans())

    def _in_text(self, text: str, depth: int) -> list[SecretSpan]:
        if len(text) < 5 or not self._triggered(text.lower()):
            return []
        if depth > _DEEPEST:
            return [*in_prose.find_in_prose(text, self.keys), *shapes.find_shapes(text)]
        if in_json.is_json(text):
            return self._json(text, depth)
        if in_urls.is_form(text):
            inner = partial(self._text, depth=depth + 1)
            return [*in_urls.find_in_url(text, self.keys, inner, has_path=False), *shapes.find_shapes(text)]
        spans = list(find_in_multipart(text, self.keys)) if "form-data" in text else []
        # What has a structure of its own is blanked once it is read, so that the looser rules leave it alone.
        pieces, done = [], 0
        for start, end in _json_stretches(text):
            spans += shifted(self._json(text[start:end], depth), start)
            pieces += [text[done:start], "{" + " " * (end - start - 2) + "}"]
            done = end
        return [*spans, *self._unstructured("".join(pieces) + text[done:], depth)]

    def _unstructured(self, text: str, depth: int) -> Iterator[SecretSpan]:
        inner = partial(self._text, depth=depth + 1)
        yield from shapes.find_shapes(text)
        if "<" in text:
            yield from find_in_markup(text, self.keys)
        if "&quot;" in text or "&lt;" in text or "&#34;" in text:
            yield from within(text, 0, ENTITIES, inner)
            text = re.sub("&(?:quot|#34);[^<\r\n]*", lambda found: " " * len(found[0]), text)
        if '\\"' in text:
            yield from within(text, 0, JSON_STRING, inner)
        if self._after_version_1:
            yield from in_prose.find_left_by_version_1(text, self.keys)
        urls = []
        for word in _WORD.finditer(text):
            if url := _URL_START.search(word[0]):
                start, address = word.start() + url.start(), _without_punctuation(word[0][url.start() :])
                yield from shifted(in_urls.find_in_url(address, self.keys, inner), start)
                urls.append((start, start + len(address)))
            elif in_urls.is_form(form := _without_punctuation(word[0]).lstrip("'")) and "," not in form:
                start = word.start() + word[0].index(form)
                yield from shifted(in_urls.find_in_url(form, self.keys, inner, has_path=False), start)
            elif _ENCODED.search(word[0]) or re.match(r"[\w.-]*%[0-9A-Fa-f]{2}[\w.%-]*=", word[0]):
                yield from within(word[0], word.start(), PERCENT, inner)
        starts = bytearray(len(text) + 1 if urls else 0)
        for start, end in urls:
            starts[start + 1 : end] = b"\1" * (end - start - 1)
        yield from (span for span in in_prose.find_in_prose(text, self.keys) if not urls or not starts[span.start])


def _without_punctuation(word: str) -> str:
    return word if word.endswith(MARKER) else word.rstrip(".,;:')]}\\")


def _json_stretches(text: str) -> Iterator[tuple[int, int]]:
    """Where a log line, or a file of them, holds whole JSON objects and lists."""
    position, failures = 0, 0
    # Each failure costs a count of the lines before it.
    while failures < 200 and (opening := _JSON_START.search(text, position)):
        try:
            position = _end_of_json(text, opening.start())[1]
        except (ValueError, RecursionError):
            position, failures = opening.start() + 1, failures + 1
        else:
            # A lone string in brackets is a subscript or a header's value, which the words around it explain.
            if text[opening.start()] == "{" or "," in text[opening.start() : position] or "{" in opening[0]:
                yield opening.start(), position
