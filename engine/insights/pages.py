"""A page for people to read: paragraphs and tables, which a terminal and Markdown both show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trailsift.engine.insights.answer import Citation
from trailsift.snapshot.text import cut, markdown, markdown_code

# With the table limits, this keeps a comparison under the 65,536 characters of a pull request comment.
_MARKDOWN_CELL = 160


class Code(str):
    """Text that Markdown shows as code, where no `@name` or `#1` of a session's pings or links anything."""


Cell = str | int | None


class Heading(NamedTuple):
    text: str


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]


class Items(NamedTuple):
    """A list, each entry a line made of pieces."""

    lines: Sequence[Sequence[str]]


class Verbatim(NamedTuple):
    text: str


Block = str | Heading | Table | Items | Verbatim


def cite(citation: Citation) -> Code:
    """The arguments that `trailsift show STORE` takes."""
    return Code(f"{citation.session} {citation.place}".rstrip())


def few(names: Sequence[str], shown: int = 2) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def duration(ms: int) -> str:
    return f"{ms} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


def chance(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def cited_table(
    headers: Sequence[str],
    rows: Sequence[tuple[Sequence[Cell], Citation]],
    limit: int,
    remarks: Sequence[Sequence[str]] = (),
) -> Iterator[Block]:
    """The first rows, numbered, with their remarks and examples below, as those are too wide for a cell."""
    shown = list(enumerate(rows[: limit or None], 1))
    filled = [at for at in range(len(headers)) if any(cells[at] != "" for _, (cells, _) in shown)]
    yield Table(
        ["#", *(headers[at] for at in filled)],
        [[number, *(cells[at] for at in filled)] for number, (cells, _) in shown],
    )
    if len(shown) < len(rows):
        yield f"… and {len(rows) - len(shown):,} more. --limit 0 shows all."
    lines: list[Sequence[str]] = []
    for number, (_, example) in shown:
        lines += [(f"[{number}] ", *remark) for remark in remarks[number - 1 : number]]
        lines.append((f"[{number}] Example: ", cite(example)))
    yield Items(lines)


def as_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown_block, blocks)))


def _markdown_block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_inline(block.text)}"
    if isinstance(block, Items):
        return "\n".join("- " + "".join(map(_inline, pieces)) for pieces in block.lines)
    if isinstance(block, Verbatim):
        return "\n".join(f"    {line}" for line in block.text.splitlines())
    if isinstance(block, Table):
        rows = [list(block.headers), ["---"] * len(block.headers), *(map(_cell, row) for row in block.rows)]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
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
