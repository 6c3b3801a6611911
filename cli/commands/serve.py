"""`trailsift serve`: a store's report, of any size, on this machine."""

import sys
from contextlib import ExitStack, redirect_stdout
from functools import partial
from importlib.util import find_spec
from typing import Annotated

import typer

from trailsift.cli.arguments import Jobs, Quiet, StoreArgument, SurveyPaths, TrailmapPaths
from trailsift.cli.filters import with_filters
from trailsift.cli.output import show
from trailsift.cli.report_options import AllSurveys, NoRedact, NoWarnings, SurveyNames, say_all
from trailsift.snapshot.extras import missing_extra
from trailsift.snapshot.filters import SessionFilter

PANEL = "Reports"


@with_filters
def run(
    store: StoreArgument,
    filter: SessionFilter,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8724,
    surveys: SurveyPaths = None,
    survey: SurveyNames = None,
    all_surveys: AllSurveys = False,
    trailmaps: TrailmapPaths = None,
    no_warnings: NoWarnings = False,
    no_redact: NoRedact = False,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Serve the report on 127.0.0.1, with every run in full and a read-only SQL page, until Ctrl-C.

    For example: `trailsift serve store --all-surveys`
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("serve", "FastAPI and Uvicorn", "serve")
    from trailsift.engine.report.server import open_server
    from trailsift.engine.report.surveyed import chosen_surveys

    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):
            chosen = chosen_surveys(surveys or (), survey or (), all_surveys, trailmaps or (), not no_warnings)
            server = stack.enter_context(
                open_server(
                    store,
                    port,
                    surveys=chosen,
                    warnings=not no_warnings,
                    filter=filter,
                    redact=not no_redact,
                    jobs=jobs,
                )
            )
        say_all([*server.notes, "Serving until Ctrl-C."], server.problems, quiet=quiet)
        show(server.url)
        with redirect_stdout(sys.stderr):
            server.run(partial(say_all, quiet=quiet))
