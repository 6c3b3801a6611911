"""`trailsift why`: what sets a test's failing runs apart?"""

from typing import Annotated

import typer

from trailsift.cli.answers import AnswerFormat, FormatOption, Limit, MaxBytes, show_answer
from trailsift.cli.arguments import StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.snapshot.filters import SessionFilter

PANEL = "Questions"


@with_filters
def run(
    store: StoreArgument,
    trail: Annotated[str, typer.Argument(metavar="TRAIL", help="A test's name, a part of it, or one of its sessions.")],
    filter: SessionFilter,
    format: FormatOption = AnswerFormat.table,
    limit: Limit = 5,
    max_bytes: MaxBytes = None,
) -> None:
    """Say what a test's failing runs have that its passing runs lack, or the reverse.

    For example: `trailsift why store checkout/pay-with-saved-card`
    """
    from trailsift.engine.insights.why import explain_failures
    from trailsift.engine.insights.wording import why_page

    answer = explain_failures(store, trail, filter)
    show_answer(answer, why_page(answer, limit), format, max_bytes)
