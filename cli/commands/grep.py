"""`trailsift grep`: which records hold this text?"""

from enum import StrEnum
from typing import Annotated, cast

import typer

from trailsift.cli.answers import AnswerFormat, FormatOption, MaxBytes, show_answer
from trailsift.cli.arguments import StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.snapshot.filters import SessionFilter

PANEL = "Questions"
NO_MATCH = 1


class _By(StrEnum):
    test = "test"
    build = "build"
    kind = "kind"


@with_filters
def run(
    store: StoreArgument,
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="The text to find. Put -- before one that starts with -.")
    ],
    filter: SessionFilter,
    regex: Annotated[bool, typer.Option("--regex", "-E", help="Take TEXT as a regular expression (RE2).")] = False,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Match either letter case.")] = False,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="KIND", help="Search only this kind of record, such as device_log or failures."),
    ] = None,
    by: Annotated[
        _By | None, typer.Option(case_sensitive=False, help="Count the matches, with the first of each.")
    ] = None,
    format: FormatOption = AnswerFormat.table,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="Matches or counts to give, or 0 for all.")] = 20,
    max_bytes: MaxBytes = None,
) -> None:
    """Search every kind of record for a text. Exits with 1 if nothing matches.

    For example: `trailsift grep store -i keychain --by build`
    """
    from trailsift.engine.insights import grep

    counted = cast("grep.By | None", by and by.value)
    answer = grep.search_records(
        store, text, filter, regex=regex, ignore_case=ignore_case, kinds=kinds or (), by=counted, limit=limit
    )
    show_answer(answer, grep.grep_page(answer), format, max_bytes)
    if not answer.records:
        raise typer.Exit(NO_MATCH)
