"""A table's rows as lines of JSON, and back.

A line has the stored columns that are not NULL. A heavy value stands under its column's name, or that name is in
`dropped`. JSON is written in place if it will come back letter for letter, or else as `<name>_json_text`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Annotated, Any

import msgspec

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import DROPPED, SHARD_TABLES, Column

_Whole = Annotated[int, msgspec.Meta(ge=-(1 << 63), le=(1 << 63) - 1)]
_TYPES: dict[str, Any] = {
    "VARCHAR": str,
    "BIGINT": _Whole,
    "DOUBLE": float,
    "BOOLEAN": bool,
    "VARCHAR[]": list[str],
    "BIGINT[]": list[_Whole],
}
_ABSENT = msgspec.Raw()


@cache
def _columns(table: str) -> list[tuple[str, Column]]:
    """Each stored column's name, with the column that it stands for."""
    declared = SHARD_TABLES[table]
    shown = {each.ref_name if each.part else each.name: each for each in declared.columns}
    return [
        (each.name, shown[each.name]) for each in declared.stored if table == "sessions" or each.name != "session_id"
    ]


def _in_place(text: str) -> msgspec.Raw | None:
    try:
        raw = msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return None
    return raw if text == text.strip() and "\n" not in text else None


def as_lines(table: str, rows: Iterable[Row], payload: Callable[[str, int], Any]) -> Iterator[bytes]:
    for row in rows:
        line: dict[str, Any] = {}
        for stored, column in _columns(table):
            if (value := row[stored]) is None:
                continue
            if column.part and value == DROPPED:
                line.setdefault("dropped", []).append(column.name)
                continue
            value = payload(column.part, value) if column.part else value
            if column.type != "JSON":
                line[column.name] = value
            elif (raw := _in_place(value)) is None:
                line[f"{column.name}_json_text"] = value
            else:
                line[column.name] = raw
        yield msgspec.json.encode(line) + b"\n"


@cache
def _decoder(table: str) -> msgspec.json.Decoder[Any]:
    fields: list[tuple[str, Any, Any]] = [("dropped", tuple[str, ...], ())]
    for _, column in _columns(table):
        if column.type == "JSON":
            fields += [(column.name, msgspec.Raw, _ABSENT), (f"{column.name}_json_text", str | None, None)]
        else:
            fields.append((column.name, _TYPES[column.type] | None, None))
    return msgspec.json.Decoder(msgspec.defstruct(table, fields, forbid_unknown_fields=True))


def from_lines(table: str, lines: Iterable[bytes], file: str) -> list[Row]:
    """The rows as a format hands them over, with each heavy value in its `_ref`."""
    rows, decode = [], _decoder(table).decode
    for number, line in enumerate(lines, 1):
        try:
            read = decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UnreadableError(f"{file}:{number} is not a row that this version can read ({error})") from None
        row = {}
        for stored, column in _columns(table):
            value = getattr(read, column.name)
            if column.type == "JSON":
                value = bytes(value).decode() if len(value) else getattr(read, f"{column.name}_json_text")
            row[stored] = DROPPED if column.part and column.name in read.dropped else value
        rows.append(row)
    return rows
