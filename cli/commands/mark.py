"""`trailsift mark`: remember how far a running session has got."""

from pathlib import Path
from typing import Annotated

import typer

PANEL = "Surveys"


def run(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The directory of a running session.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call the mark. Using a name again moves it.")],
) -> None:
    """Mark this point of a running session, for `trailsift wait --since NAME`.

    For example: `trailsift mark "$SESSION" before-checkout`
    """
    from trailsift.engine.live import LiveSession

    LiveSession(directory).mark(name)
