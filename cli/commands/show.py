"""`trailsift show`: one run, or one record of it."""

from typing import Annotated

import typer

from trailsift.cli.answers import AnswerFormat, FormatOption, MaxBytes, show_answer
from trailsift.cli.arguments import StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.snapshot.filters import SessionFilter

PANEL = "Questions"


@with_filters
def run(
    store: StoreArgument,
    session: Annotated[str, typer.Argument(metavar="SESSION", help="A session's id, or a part of it.")],
    filter: SessionFilter,
    place: Annotated[
        str | None, typer.Argument(metavar="[FILE:LINE]", help="A record, as evidence cites it.", show_default=False)
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Put every request and event in the timeline.")] = False,
    context: Annotated[
        int, typer.Option(min=0, max=10_000, metavar="N", help="Records to show on either side of one.")
    ] = 3,
    format: FormatOption = AnswerFormat.table,
    max_bytes: MaxBytes = None,
) -> None:
    """Print a run's timeline, or one of its records among its neighbours.

    For example: `trailsift show store pay_with_saved_card_14474 network.ndjson:23`
    """
    from trailsift.engine.insights.records import show_record
    from trailsift.engine.insights.timeline import show_session
    from trailsift.engine.insights.wording import excerpt_page, timeline_page
    from trailsift.snapshot.upkeep.redacting import with_session_redacted

    with with_session_redacted(store, session) as inputs:
        if place is None:
            timeline = show_session(inputs, session, filter, everything=everything)
            show_answer(timeline, timeline_page(timeline), format, max_bytes)
        else:
            excerpt = show_record(inputs, session, place, filter, context=context)
            show_answer(excerpt, excerpt_page(excerpt), format, max_bytes)
