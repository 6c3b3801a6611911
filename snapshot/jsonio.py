"""JSON as sessions hold it: a fast parser, and one second try that costs at most the value it cannot keep."""

import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

import msgspec

from trailsift.snapshot import limits

# JSON that a runner or a user wrote. It can have any shape, so read it through `text`, `whole`, `members` and `items`.
Json: TypeAlias = Any
JsonObject = dict[str, Json]
JsonView = Mapping[str, Json]

# What the fast parser raises. Its own errors and UnicodeDecodeError are both kinds of ValueError.
REFUSED = (ValueError, RecursionError)
# Half the range of a BIGINT, so that two such numbers can be added.
LARGEST = 2**62 - 1
Whole = Annotated[int, msgspec.Meta(ge=-LARGEST, le=LARGEST)]
# Shorter JSON cannot nest too deep.
SHALLOW_BYTES = 2 * limits.JSON_DEPTH

# No JSON at all. It is false, and is encoded as nothing.
ABSENT = msgspec.Raw(b"")

loads = msgspec.json.Decoder().decode
_encoder = msgspec.json.Encoder()
encode = _encoder.encode
encode_lines = _encoder.encode_lines
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_INTEGER = 4000
_TOO_DEEP = f"it nests deeper than the limit of {limits.JSON_DEPTH} levels"


class BadJson(ValueError):
    """Neither parser could read it. The message says why, without quoting the content."""


def dumps(value: Json) -> str:
    """Compact JSON, keys in their order, non-ASCII unescaped: the text that `contains` searches."""
    return encode(value).decode()


def parse(raw: bytes | str) -> tuple[Any, str | None]:
    """The value, and what had to be mended to get it."""
    try:
        value, mended = loads(raw), None
    except REFUSED as refusal:
        value, mended = _second_try(raw), _what_was_mended(refusal)
    if len(raw) > SHALLOW_BYTES and too_deep(value):
        raise BadJson(_TOO_DEEP)
    return value, mended


def parse_or_none(raw: bytes | str) -> Json:
    try:
        return parse(raw)[0]
    except BadJson:
        return None


def may_be_too_deep(raw: bytes) -> bool:
    return len(raw) > SHALLOW_BYTES and raw.count(b"{") + raw.count(b"[") > limits.JSON_DEPTH


def too_deep(value: Json) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.JSON_DEPTH):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


def _second_try(raw: bytes | str) -> Json:
    text = raw if isinstance(raw, str) else raw.decode("utf-8-sig", "replace")
    try:
        value = json.loads(
            text,
            strict=False,
            parse_constant=lambda name: None,
            parse_float=lambda digits: number if math.isfinite(number := float(digits)) else None,
            parse_int=lambda digits: int(digits) if len(digits) < _LONGEST_INTEGER else None,
        )
        return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))
    except RecursionError:
        raise BadJson(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise BadJson(f"it is not JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1})") from None


def _what_was_mended(refusal: Exception) -> str:
    if isinstance(refusal, UnicodeError):
        return "bytes that are not UTF-8 were replaced"
    return f"it needed a lenient parser, and any value that JSON cannot hold was replaced ({refusal})"


def whole_characters(text: str) -> str:
    """The text with each half of a character replaced, so that it can be written as UTF-8."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def whole(value: Json) -> int | None:
    """A JSON number as an integer that fits a column, else None."""
    return int(value) if (type(value) is int or type(value) is float) and -LARGEST <= value <= LARGEST else None


def text(*values: Json) -> str | None:
    """The first of the values that is a string."""
    for value in values:
        if type(value) is str:
            return value
    return None


def members(value: Json) -> JsonObject:
    return value if type(value) is dict else {}


def items(value: Json) -> list[Json]:
    return value if type(value) is list else []
