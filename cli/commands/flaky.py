"""`trailsift flaky`: which tests go back and forth?"""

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
    """Rank the tests that go back and forth on a device, and list the broken and the fixed ones apart.

    For example: `trailsift flaky store --tag branch=main --after 30d`
    """
    from trailsift.engine.insights.flaky import find_flaky
    from trailsift.engine.insights.wording import flaky_page

    answer = find_flaky(store, filter, owners=owner or ())
    show_answer(answer, flaky_page(answer, limit), format, max_bytes)
