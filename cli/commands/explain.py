"""`trailsift explain`: why did this run fail?"""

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
    format: FormatOption = AnswerFormat.table,
    max_bytes: MaxBytes = None,
) -> None:
    """Explain one failure: its cause, the screen, and where the run departed from those that passed.

    For example: `trailsift explain store pay_with_saved_card_14474`
    """
    from trailsift.engine.explain.explaining import explain_session
    from trailsift.engine.explain.wording import explain_page

    answer = explain_session(store, session, filter)
    show_answer(answer, explain_page(answer), format, max_bytes)
