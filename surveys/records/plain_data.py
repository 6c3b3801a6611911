"""What authors put in `data`, to plain JSON and back to the type they declared."""

import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import msgspec

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.jsonio import whole_characters
from trailsift.surveys.records.log_fields import Unread
from trailsift.surveys.records.record import Record


def _is_model(kind: Any) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)


def encode_other(value: Any) -> Any:
    if isinstance(value, Unread):
        return value.load()
    if _is_model(type(value)):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str | int | float):
        return next(kind(value) for kind in (str, int, float) if isinstance(value, kind))
    hint = " Cite a record as evidence, and copy the fields you need." if isinstance(value, Record) else ""
    raise TypeError(f"a {type(value).__name__} is not JSON.{hint}")


def _decode_other(kind: Any, value: Any) -> Any:
    if _is_model(kind):
        return kind.model_validate_json(msgspec.json.encode(value))
    raise TypeError(f"{kind} is not a type that JSON can hold")


_encoder = msgspec.json.Encoder(enc_hook=encode_other)
_decoder = msgspec.json.Decoder()


def _sets_sorted(value: Any) -> Any:
    """A set's order differs from process to process, and a report's must not."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=lambda item: (item if isinstance(item, int | float) else 0, repr(item)))
    if isinstance(value, list | tuple):
        return [_sets_sorted(item) for item in value]
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    return {key: _sets_sorted(item) for key, item in value.items()} if isinstance(value, Mapping) else value


def plain(value: Any) -> Any:
    """A copy made of dicts, lists and JSON's own values, exactly as it would come back from a file."""
    try:
        encoded = _encoder.encode(value)
        return _decoder.decode(_encoder.encode(_sets_sorted(value)) if b"[" in encoded else encoded)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"data cannot be written as JSON: {error}") from None


def plain_text(text: str) -> str:
    """Text that JSON can hold, even if it came as a subclass of `str`, as NumPy's does."""
    return whole_characters(str.__str__(text))


def typed(value: Any, data_type: Any) -> Any:
    """Plain data as the declared type, which checks it."""
    try:
        return msgspec.convert(value, data_type, dec_hook=_decode_other, str_keys=True)
    except (msgspec.ValidationError, TypeError, NameError) as error:
        raise UsageError(f"data is not a valid {getattr(data_type, '__name__', data_type)}: {error}") from None
