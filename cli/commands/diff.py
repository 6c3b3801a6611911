"""`trailsift diff`: what changed between two sets of runs?"""

from typing import Annotated

import typer

from trailsift.cli.answers import AnswerFormat, FormatOption, Limit, MaxBytes, show_answer
from trailsift.cli.arguments import OwnerNames, StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.cli.output import say
from trailsift.snapshot.errors import TrailsiftError
from trailsift.snapshot.filters import SessionFilter

PANEL = "Questions"


@with_filters
def run(
    store: StoreArgument,
    filter: SessionFilter,
    base: Annotated[
        str | None, typer.Option(metavar="RUNS", help="What to compare with. By default the build before the head.")
    ] = None,
    head: Annotated[
        str | None, typer.Option(metavar="RUNS", help="What to judge. By default the latest build.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GATE",
            help="Exit 1 on newly-failing, regression (what `gate` would block on), new-failure-group, "
            "slower, appeared, vanished or not-run. Repeatable.",
        ),
    ] = None,
    owner: OwnerNames = None,
    format: FormatOption = AnswerFormat.table,
    limit: Limit = 10,
    max_bytes: MaxBytes = None,
) -> None:
    """Compare two builds, app versions, tags or periods.

    RUNS is a build, an app version, a tag (`branch=main`) or a period (`2026-10-01..2026-10-08`, `7d..`).

    For example: `trailsift diff store --base 1046 --head 1047 --fail-on regression`
    """
    from trailsift.engine.insights.diff import checked_gates, compare_runs
    from trailsift.engine.insights.wording import diff_page

    gates = checked_gates(fail_on or ())
    answer = compare_runs(store, base, head, filter, owners=owner or ())
    show_answer(answer, diff_page(answer, limit), format, max_bytes)
    tripped, undecided = answer.tripped(gates), answer.undecided(gates)
    if tripped:
        say("Failed on " + ", ".join(f"{gate} ({count:,})" for gate, count in tripped.items()) + ".")
    if undecided and answer.unsure:
        raise TrailsiftError("The gates cannot be judged, since the result of some runs could not be read.")
    if undecided and not tripped:
        raise TrailsiftError(f"Cannot tell whether anything {' or '.join(undecided)}: a capture was not compared.")
    if tripped:
        raise typer.Exit(1)
