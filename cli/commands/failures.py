"""`trailsift failures`: in what ways do runs fail?"""

from trailsift.cli.answers import AnswerFormat, FormatOption, Limit, MaxBytes, show_answer
from trailsift.cli.arguments import OwnerNames, StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.snapshot.filters import SessionFilter

PANEL = "Questions"


@with_filters
def run(
    store: StoreArgument,
    filter: SessionFilter,
    owner: OwnerNames = None,
    format: FormatOption = AnswerFormat.table,
    limit: Limit = 10,
    max_bytes: MaxBytes = None,
) -> None:
    """Group failed runs by their failing step and cause.

    For example: `trailsift failures store --after 7d`
    """
    from trailsift.engine.insights.failures import group_failures
    from trailsift.engine.insights.wording import failures_page

    answer = group_failures(store, filter, owners=owner or ())
    show_answer(answer, failures_page(answer, limit), format, max_bytes)
