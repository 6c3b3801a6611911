"""`trailsift wait`: has it happened yet, in a session that is still running?"""

import atexit
import gc
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from trailsift.cli.arguments import SurveyPaths, TrailmapPaths
from trailsift.cli.output import say, show_document
from trailsift.snapshot.errors import UsageError

PANEL = "Surveys"


def _leave_to_the_system(held: object) -> None:
    """The caller waits for this process to exit, and freeing records one by one would take longer than the answer did.

    A cycle is freed only by the collector, and the last collection skips what is frozen.
    """
    cycle = [held]
    cycle.append(cycle)
    atexit.register(gc.freeze)


def run(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The directory of a running session.")],
    survey: Annotated[str, typer.Option("--survey", metavar="NAME", help="The survey to ask.", show_default=False)],
    wait_ms: Annotated[int, typer.Option(metavar="N", min=0, help="How long to wait for a finding.")] = 0,
    since: Annotated[
        str, typer.Option(metavar="WINDOW", help="`session`, `trailhead`, `trail`, or the name of a mark.")
    ] = "session",
    expected: Annotated[
        str | None, typer.Option(metavar="JSON", help="Part of a finding. Only findings that match it count.")
    ] = None,
    surveys: SurveyPaths = None,
    trailmaps: TrailmapPaths = None,
) -> None:
    """Wait until a survey finds something in a running session. Prints JSON, and exits 1 if it did not.

    For example: `trailsift wait "$SESSION" --survey order_placed --since before-checkout --wait-ms 5000`
    """
    from trailsift.engine.live.session import Checker

    try:
        partial = None if expected is None else json.loads(expected)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"""--expected is not JSON: {error}. Write it like '{{"data": {{"drink": "Latte"}}}}'."""
        ) from None
    checker = Checker(directory, surveys or (), trailmaps or (), say)
    # What a survey prints must not get into the JSON.
    with redirect_stdout(sys.stderr):
        result = checker.check(survey, wait_ms, since, partial)
    show_document(result)
    _leave_to_the_system(checker)
    raise typer.Exit(0 if result.passed else 1)
