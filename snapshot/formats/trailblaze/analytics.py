"""The name, source and properties of analytics events, in each of the shapes that apps write."""

from typing import Any

import msgspec

from trailsift.snapshot.columns import Columns, JsonLines
from trailsift.snapshot.jsonio import ABSENT, Json, JsonObject, encode_lines, parse_or_none, text
from trailsift.snapshot.schema import PROPERTIES_HOLE

_HOLE = msgspec.Raw(PROPERTIES_HOLE.encode())
_PLAIN_KEYS = (("name", "event", "eventName", "event_name"), ("source",), ("properties", "props", "params"))
_TABLE_KEYS = (("Event", "event", "Name"), ("Source", "source"), ("Properties", "properties"))


def analytics_columns(payloads: list[Json], *, cut_out: bool) -> Columns:
    """`name`, `source` and `properties` for each payload, None where it names no event.

    With `cut_out`, properties leave a hole in their payload, so that they are not stored twice.
    """
    names: list[str | None] = []
    sources: list[str | None] = []
    properties: list[Json] = []
    for payload in payloads:
        name = source = found = None
        if type(payload) is dict:
            name, source, found = payload.get("name"), payload.get("source"), payload.get("properties")
            # By far the commonest shape, and the hottest loop of a pack.
            if type(name) is str and name and type(found) is dict and "columnItems" not in payload:
                source = source if type(source) is str else None
                if cut_out:
                    payload["properties"] = _HOLE
            else:
                name, source, found = _other_shape(payload, cut_out)
        names.append(name)
        sources.append(source)
        properties.append(found if name else ABSENT)
    return {"name": names, "source": sources, "properties": JsonLines(encode_lines(properties))}


def _other_shape(payload: JsonObject, cut_out: bool) -> tuple[str | None, str | None, Any]:
    in_table = type(payload.get("columnItems")) is dict
    holder = payload["columnItems"] if in_table else payload
    name_keys, source_keys, property_keys = _TABLE_KEYS if in_table else _PLAIN_KEYS
    if not (name := text(*map(holder.get, name_keys))):
        return None, None, None
    key = next((key for key in property_keys if holder.get(key) is not None), property_keys[0])
    found = holder.get(key)
    if type(found) is str:
        found = parse_or_none(found)
    elif type(found) is dict and cut_out:
        holder[key] = _HOLE
    return name, text(*map(holder.get, source_keys)), found if type(found) is dict else {}
