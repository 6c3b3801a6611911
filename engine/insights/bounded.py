"""An answer as JSON of a bounded size, which says what it left out."""

from collections import Counter
from itertools import islice

import msgspec

from trailsift.snapshot.errors import UsageError

LEAST_BYTES = 2000
# These lists are in order of time, and their end says most. All others have what matters first.
_LATEST_LAST = ("entries", "points", "sessions")
# A list inside a row is this many times shorter than the list of rows, and a text this many times longer.
_INNER_SHARE = 10
_TEXT_FACTOR = 40
_LEAST_INNER = 3
_LEAST_KEYS = 40
_LEAST_TEXT = 300


class LeftOut(msgspec.Struct):
    """So many `items` or `characters` are missing, in all, from the values at `path`, such as `groups[].sessions`."""

    path: str
    count: int
    unit: str


def bounded_json(answer: msgspec.Struct, max_bytes: int | None = None) -> bytes:
    """The whole answer if it fits. Otherwise its lists and long texts are cut, and `leftOut` says by how much."""
    if max_bytes is not None and max_bytes < LEAST_BYTES:
        raise UsageError(f"An answer needs at least {LEAST_BYTES:,} bytes, not {max_bytes:,}.")
    whole = msgspec.json.encode(answer)
    if max_bytes is None or len(whole) <= max_bytes:
        return whole
    fitting, too_many, best = -1, max_bytes // 2, None
    while too_many - fitting > 1:
        # From below, so that a vast answer is never walked whole.
        rows = min((fitting + too_many) // 2, 2 * fitting + 2)
        if len(document := _Cutter(rows).document(answer)) <= max_bytes:
            fitting, best = rows, document
        else:
            too_many = rows
    if best is None:
        raise UsageError(f"Even without its lists, this answer does not fit in {max_bytes:,} bytes. Allow more.")
    return best


class _Cutter:
    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._left_out = Counter[tuple[str, str]]()

    def document(self, answer: msgspec.Struct) -> bytes:
        fields = self._fields(answer, "")
        left_out = [LeftOut(path, count, unit) for (path, unit), count in self._left_out.items()]
        return msgspec.json.encode({**fields, "leftOut": left_out})

    def _fields(self, struct: msgspec.Struct, prefix: str) -> dict[str, object]:
        named = zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct), strict=True)
        return {name: self._cut(value, prefix + name) for name, value in named}

    def _cut(self, value: object, path: str) -> object:
        if isinstance(value, msgspec.Struct):
            return self._fields(value, f"{path}.")
        if isinstance(value, tuple):
            return [self._cut(each, f"{path}[]") for each in value]
        if isinstance(value, str):
            kept = self._kept(len(value), max(_LEAST_TEXT, _TEXT_FACTOR * self._rows), path, "characters")
            return value if kept == len(value) else f"{value[:kept]}…"
        if not isinstance(value, list | dict):
            return value
        most = max(_LEAST_INNER, self._rows // _INNER_SHARE) if "[]" in path else self._rows
        if isinstance(value, dict) and most:
            # These may be a record's fields, any of which may be the one that matters.
            most = max(most, _LEAST_KEYS)
        kept = self._kept(len(value), most, path, "items")
        if isinstance(value, dict):
            return {key: self._cut(each, f"{path}[]") for key, each in islice(value.items(), kept)}
        chosen = value[len(value) - kept :] if path.endswith(_LATEST_LAST) else value[:kept]
        return [self._cut(each, f"{path}[]") for each in chosen]

    def _kept(self, size: int, most: int, path: str, unit: str) -> int:
        if size > most:
            self._left_out[path, unit] += size - most
        return min(size, most)
