"""The options and the printing that `flaky`, `failures`, `why`, `diff` and `show` share."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from trailsift.cli.output import say, show, show_document, show_json, show_table
from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.snapshot.text import one_line

if TYPE_CHECKING:
    from trailsift.engine.insights.answer import Answer
    from trailsift.engine.output.pages import Block


class AnswerFormat(StrEnum):
    table = "table"
    markdown = "markdown"
    json = "json"


FormatOption = Annotated[AnswerFormat, typer.Option("--format", case_sensitive=False, help="How to print the answer.")]
Limit = Annotated[int, typer.Option(min=0, metavar="N", help="Rows to show in each table, or 0 for all. JSON has all.")]
MaxBytes = Annotated[
    int | None, typer.Option(metavar="N", help="Cut JSON's lists and long texts to fit, and say what was left out.")
]


def show_as_json(answer: "Answer", max_bytes: int | None) -> None:
    if max_bytes is None:
        show_document(answer)
    else:
        show_json(answer.to_json(max_bytes).encode())


def show_answer(answer: "Answer", page: Iterable["Block"], format: AnswerFormat, max_bytes: int | None = None) -> None:
    """Prints the answer, and then fails if an input could not be read."""
    from trailsift.engine.output.pages import as_markdown

    caveats = [*answer.notes, *(f"Could not read {each.path}: {each.message}" for each in answer.unreadable)]
    if format is AnswerFormat.json:
        show_as_json(answer, max_bytes)
    elif max_bytes is not None:
        raise UsageError("--max-bytes bounds JSON. Add --format json, or leave it out.")
    elif format is AnswerFormat.markdown:
        # Markdown is read somewhere else, away from stderr.
        show(as_markdown([*page, *caveats[:20]]))
    else:
        show_page(page)
    for caveat in caveats:
        say(caveat)
    if answer.unreadable:
        raise typer.Exit(TrailsiftError.exit_code)


def show_page(page: Iterable["Block"]) -> None:
    from trailsift.engine.output.pages import Heading, Items, PageTable, Verbatim

    previous = None
    for block in page:
        if previous is not None and not isinstance(previous, Heading):
            show("")
        if isinstance(block, PageTable):
            show_table(block.headers, block.rows)
        elif isinstance(block, Items):
            show("\n".join(one_line("".join(pieces)) for pieces in block.lines))
        elif isinstance(block, Verbatim):
            show(block.text)
        else:
            show(one_line(block.text if isinstance(block, Heading) else block))
        previous = block
