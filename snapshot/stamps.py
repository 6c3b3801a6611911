"""The time stamps that open device log lines, stored as numbers because they compress far better so.

A line is `layout`, with its `#` marks replaced by the digits of `stamp`, followed by `rest`.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, cast

from trailsift.snapshot.arrow_types import Array

if TYPE_CHECKING:
    import pyarrow as pa

LAYOUTS = ("##########.###", " " * 9 + "##########.###", "####-##-## ##:##:##.###")
ALPHABET = "0123456789 .:-"
_DIGITS_TO_MARKS = bytes.maketrans(b"0123456789", b"#" * 10)
_PIECES = re.compile("#+|[^#]+")


@cache
def _pattern(layout: str) -> str:
    # A leading zero would not survive as a number.
    return "^" + layout.replace(".", r"\.").replace("#", "[1-9]", 1).replace("#", "[0-9]")


def _separators(layout: str) -> list[tuple[int, str]]:
    return [(piece.start(), piece[0]) for piece in _PIECES.finditer(layout) if "#" not in piece[0]]


def _stamp_sql(layout: str) -> str:
    pieces = [
        f"substr(stamp::VARCHAR, {layout.count('#', 0, piece.start()) + 1}, {len(piece[0])})"
        if "#" in piece[0]
        else f"'{piece[0]}'"
        for piece in _PIECES.finditer(layout)
    ]
    return f"WHEN '{layout}' THEN concat({', '.join(pieces)}, rest)"


LINE_SQL = f"CASE layout {' '.join(map(_stamp_sql, LAYOUTS))} ELSE rest END"


def split(lines: Array) -> dict[str, Array]:
    """An Arrow array of lines as `layout`, `stamp` and `rest`. Lines in another layout than the first stay whole."""
    import pyarrow as pa
    import pyarrow.compute as pc

    sample = (line.as_py() for line in lines[:20])
    layout = next((layout for line in sample for layout in LAYOUTS if re.match(_pattern(layout), line)), None)
    if layout is None:
        return {"rest": lines}
    raw = lines.view(pa.binary())
    digits = pc.binary_slice(raw, 0, len(layout))
    rest = pc.binary_replace_slice(raw, 0, len(layout), "").view(pa.string())
    if not _all_fit(digits, layout):
        stamped = pc.match_substring_regex(digits, _pattern(layout))
        digits, rest = pc.if_else(stamped, digits, pa.scalar(None, pa.binary())), pc.if_else(stamped, rest, lines)
    for position, separator in reversed(_separators(layout)):
        digits = pc.binary_replace_slice(digits, position, position + len(separator), "")
    stamps = digits.view(pa.string()).cast(pa.int64())
    # Each stamp's validity, over indices that are all 0.
    zeros = [stamps.buffers()[0], pa.py_buffer(bytes(4 * len(lines)))]
    positions = pa.Array.from_buffers(pa.int32(), len(lines), zeros)
    layouts = pa.DictionaryArray.from_arrays(positions, pa.array([layout], pa.string()), safe=False)
    return {"layout": layouts, "stamp": stamps, "rest": rest}


def _all_fit(heads: Array, layout: str) -> bool:
    """Whether every one of the lines' heads is a stamp, judged in one pass over their bytes."""
    joined = cast("pa.Buffer", heads.buffers()[2]).to_pybytes()
    return joined.translate(_DIGITS_TO_MARKS) == layout.encode() * len(heads) and not (
        b"#" in joined or b"0" in joined[layout.index("#") :: len(layout)]
    )


def join(layouts: Array, stamps: Array, rests: Array) -> Array:
    """The lines that `split` took apart."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lines = rests
    for layout in map(str, layouts.unique().drop_null().to_pylist()):
        written = stamps.cast(pa.string())
        for position, separator in _separators(layout):
            written = pc.binary_replace_slice(written, position, position, separator)
        in_layout = pc.fill_null(pc.equal(layouts, layout), False)
        lines = pc.if_else(in_layout, pc.binary_join_element_wise(written, rests, ""), lines)
    return lines
