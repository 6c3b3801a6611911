"""`trailsift known`: the failures that the team has agreed to live with for now."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated

import typer

from trailsift.cli.answers import AnswerFormat, FormatOption, show_answer
from trailsift.cli.arguments import StoreArgument
from trailsift.cli.output import show
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import duration_ms

PANEL = "Questions"
_ADDING = "Adding one"


def run(
    store: StoreArgument,
    add: Annotated[
        str | None, typer.Option(metavar="GROUP", help="A failure group's id, or its start.", rich_help_panel=_ADDING)
    ] = None,
    link: Annotated[str | None, typer.Option(metavar="URL", help="Its ticket.", rich_help_panel=_ADDING)] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="DATE", help="Its last day, or 30d from now.", rich_help_panel=_ADDING)
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only in this test.", rich_help_panel=_ADDING)
    ] = None,
    format: FormatOption = AnswerFormat.table,
) -> None:
    """List the known issues in trailsift.toml, with those that have expired or no longer occur, or add one.

    For example: `trailsift known store --add 3fa9c2d1e0ab --link https://example.com/issues/12 --expires 30d`
    """
    from trailsift.engine.gate.known_issues import add_known_issue, review_known_issues
    from trailsift.engine.gate.wording import known_page
    from trailsift.engine.settings.file import find_settings

    if add is None and (link or expires or test):
        raise UsageError("--link, --expires and --test describe a new entry. Name its group with --add.")
    if add is None:
        answer = review_known_issues(store, find_settings())
        show_answer(answer, known_page(answer), format)
    elif not link:
        raise UsageError("A known issue needs a --link, so that whoever meets it can read on.")
    else:
        show(add_known_issue(store, find_settings(), add, link, None if expires is None else _day(expires), test))


def _day(text: str) -> date:
    try:
        length = duration_ms(text)
        return (
            date.fromisoformat(text) if length is None else (datetime.now(UTC) + timedelta(milliseconds=length)).date()
        )
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a date. Write it like 2027-03-31, or 30d for 30 days from now.") from None
