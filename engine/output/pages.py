"""A page for people to read: paragraphs and tables, which a terminal and Markdown both show."""

from collections.abc import Sequence
from typing import NamedTuple

from trailsift.snapshot.text import cut, markdown, markdown_code, markdown_table

# With the table limits, this keeps a comparison under the 65,536 characters of a pull request comment.
_MARKDOWN_CELL = 160


class Code(str):
    """Text that Markdown shows as code, where no `@name` or `#1` of a session's pings or links anything."""


Cell = str | int | None


class Heading(NamedTuple):
    text: str


class PageTable(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]


class Items(NamedTuple):
    """A list, each entry a line made of pieces."""

    lines: Sequence[Sequence[str]]


class Verbatim(NamedTuple):
    text: str


Block = str | Heading | PageTable | Items | Verbatim


def few(names: Sequence[str], shown: int = 2) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def duration(ms: int) -> str:
    return f"{ms} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


def chance(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def as_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown_block, blocks)))


def _markdown_block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_inline(block.text)}"
    if isinstance(block, Items):
        return "\n".join("- " + "".join(map(_inline, pieces)) for pieces in block.lines)
    if isinstance(block, Verbatim):
        return "\n".join(f"    {line}" for line in block.text.splitlines())
    if isinstance(block, PageTable):
        return "\n".join(markdown_table(block.headers, (map(_cell, row) for row in block.rows)))
    return _inline(block)


def _inline(text: str) -> str:
    if isinstance(text, Code) and text:
        return markdown_code(text)
    # With a zero-width space, a name in a pull request comment notifies nobody.
    return markdown(text).replace("@", "@&#8203;")


def _cell(cell: Cell) -> str:
    if isinstance(cell, Code) and cell:
        return markdown_code(cut(cell, _MARKDOWN_CELL)).replace("|", r"\|")
    return "" if cell is None else _inline(cut(str(cell), _MARKDOWN_CELL))
