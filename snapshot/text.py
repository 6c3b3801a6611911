"""Session text made safe and short for people to read."""

import re
from collections.abc import Container, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache

# Controls (but not tab or newline), and the marks that reorder text on screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word is no markup.
_MARKDOWN = re.compile(r"[\\|`*<>\[\]&~_](?<![^\W_]_(?=[^\W_]))")
_BACKTICKS = re.compile("`+")


def printable(text: str) -> str:
    """The text with every character that could steer a terminal written as an escape."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text.replace("\r\n", " ").replace("\n", " "))


@lru_cache(maxsize=1024)
def markdown(text: str) -> str:
    """The text as one line of Markdown that renders as itself."""
    return _MARKDOWN.sub(lambda found: f"\\{found[0]}", one_line(text))


def markdown_code(text: str) -> str:
    if "`" not in (text := one_line(text)):
        return f"`{text}`"
    fence = "`" * (1 + max(map(len, _BACKTICKS.findall(text))))
    pad = " " if text.startswith("`") or text.endswith("`") else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def markdown_table(headers: Sequence[str], rows: Iterable[Iterable[object]], right: Container[str] = ()) -> list[str]:
    """A table's lines. Its cells are Markdown already, and the columns named in `right` are aligned that way."""
    header, *body = (f"| {' | '.join(map(str, cells))} |" for cells in (headers, *rows))
    return [header, "".join("|---:" if name in right else "|---" for name in headers) + "|", *body]


def cut(text: str, units: int) -> str:
    """The text cut at a number of UTF-16 units, as Trailblaze counts, but never inside a character."""
    if len(text) * 2 <= units:
        return text
    encoded = text[: units + 1].encode("utf-16-le", "replace")
    return text if len(encoded) <= 2 * units else encoded[: 2 * units].decode("utf-16-le", "ignore") + "…"


def place_of(file: str, line: int | None) -> str:
    """Where a record is, as evidence cites it and `trailsift show` takes it."""
    return file if line is None else f"{file}:{line}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(byte_count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if byte_count < 1000 or unit == "GB":
            break
        byte_count /= 1000
    return f"{byte_count:,.{0 if unit == 'bytes' else 1}f} {unit}"


def over_limit(byte_count: int, limit: int) -> str:
    """Exact where the two would round to the same."""
    shown = size if size(byte_count) != size(limit) else "{:,} bytes".format
    return f"{shown(byte_count)}, over the limit of {shown(limit)}"


def utc_minute(time_ms: int | None) -> str:
    try:
        return "?" if time_ms is None else f"{datetime.fromtimestamp(time_ms / 1000, UTC):%Y-%m-%d %H:%M}"
    except (OverflowError, ValueError, OSError):
        return f"{time_ms} ms"
