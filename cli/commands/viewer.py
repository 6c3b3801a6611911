"""`trailsift viewer`: the report's renderer with no run in it."""

from pathlib import Path
from typing import Annotated

import typer

from trailsift.cli.output import show

PANEL = "Reports"


def run(
    output: Annotated[
        Path, typer.Option("--output", "--out", "-o", metavar="FILE", help="The HTML file to write.")
    ] = Path("viewer.html"),
) -> None:
    """Write a page that opens session zips, dropped on it or linked with `?zip=URL`, in the browser.

    For example: `trailsift viewer --output viewer.html`
    """
    from trailsift.engine.report.page import write_viewer

    show(str(write_viewer(output)))
