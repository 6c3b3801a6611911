"""The time stamps that open device log lines, stored as numbers because they compress far better so.

A line is `layout`, with its `#` marks replaced by the digits of `stamp`, followed by `rest`.
"""

import re
from typing import Any

LAYOUTS = ("##########.###", " " * 9 + "##########.###", "####-##-## ##:##:##.###")
ALPHABET = "0123456789 .:-"
_PIECES = re.compile("#+|[^#]+")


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


def split(lines: Any) -> dict[str, Any]:
    """An Arrow array of lines as `layout`, `stamp` and `rest`. Lines in another layout than the first stay whole."""
    import pyarrow as pa
    import pyarrow.compute as pc

    sample = lines[:20].to_pylist()
    layout = next((layout for line in sample for layout in LAYOUTS if re.match(_pattern(layout), line)), None)
    if layout is None:
        return {"rest": lines}
    stamped = pc.match_substring_regex(lines, _pattern(layout))
    everywhere = stamped.false_count == 0
    raw = (lines if everywhere else pc.if_else(stamped, lines, None)).view(pa.binary())
    digits = pc.binary_slice(raw, 0, len(layout))
    for position, separator in reversed(_separators(layout)):
        digits = pc.binary_replace_slice(digits, position, position + len(separator), "")
    rest = pc.binary_replace_slice(raw, 0, len(layout), "").view(pa.string())
    return {
        "layout": pa.repeat(layout, len(lines)) if everywhere else pc.if_else(stamped, layout, None),
        "stamp": digits.view(pa.string()).cast(pa.int64()),
        "rest": rest if everywhere else pc.coalesce(rest, lines),
    }


def join(layouts: Any, stamps: Any, rests: Any) -> Any:
    """The lines that `split` took apart."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lines = rests
    for layout in layouts.unique().drop_null().to_pylist():
        written = stamps.cast(pa.string())
        for position, separator in _separators(layout):
            written = pc.binary_replace_slice(written, position, position, separator)
        in_layout = pc.fill_null(pc.equal(layouts, layout), False)
        lines = pc.if_else(in_layout, pc.binary_join_element_wise(written, rests, ""), lines)
    return lines
