"""`trailsift index`: the matrix of many runs, with no evidence in it."""

from pathlib import Path
from typing import Annotated

import typer

from trailsift.cli.arguments import STORE_VARIABLE, Jobs, Quiet
from trailsift.cli.filters import with_filters
from trailsift.cli.report_options import account
from trailsift.snapshot.filters import SessionFilter

PANEL = "Reports"


@with_filters
def run(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", envvar=STORE_VARIABLE, help="test_report.json files, stores, or sessions."),
    ],
    filter: SessionFilter,
    output: Annotated[
        Path, typer.Option("--output", "--out", "-o", metavar="FILE", help="The HTML file to write.")
    ] = Path("index.html"),
    viewer_base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the viewer is hosted. Cells open their run's zip in it.")
    ] = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> int:
    """Write a small page with the matrix of tests by devices, each cell linked to its run in the viewer.

    For example: `trailsift index */test_report.json --viewer-base-url https://ci.example.com/viewer.html`
    """
    from trailsift.engine.report import write_index

    return account(write_index(inputs, output, viewer_base_url=viewer_base_url, filter=filter, jobs=jobs), quiet=quiet)
