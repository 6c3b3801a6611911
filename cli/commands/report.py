"""`trailsift report`: sessions as one page that works offline."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from trailsift.cli.arguments import Jobs, OwnerNames, Quiet, Runs, SurveyPaths, TrailmapPaths
from trailsift.cli.filters import with_filters
from trailsift.cli.output import progress_bar
from trailsift.cli.report_options import AllSurveys, NoRedact, NoWarnings, SurveyNames, account, parse_size
from trailsift.snapshot.filters import SessionFilter

PANEL = "Reports"
_MEDIA = "Pictures of one run"


@with_filters
def run(
    inputs: Runs,
    filter: SessionFilter,
    output_dir: Annotated[
        Path, typer.Option("--output-dir", "--out", "-o", metavar="DIR", help="The folder to write into.")
    ] = Path("report"),
    ids: Annotated[
        list[str] | None,
        typer.Option(
            "--id", "--session", metavar="ID", help="Only this session. A part of its id will do. Repeatable."
        ),
    ] = None,
    owner: OwnerNames = None,
    surveys: SurveyPaths = None,
    survey: SurveyNames = None,
    all_surveys: AllSurveys = False,
    trailmaps: TrailmapPaths = None,
    no_warnings: NoWarnings = False,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The most for the page (10MB by default) and for an animation.")
    ] = None,
    explain: Annotated[
        int | None,
        typer.Option(metavar="N", help="Compare this many failed runs with runs that passed. By default 12."),
    ] = None,
    link_images: Annotated[
        bool, typer.Option("--link-images", help="Put screenshots beside the page, not in it.")
    ] = False,
    no_redact: NoRedact = False,
    storyboard: Annotated[
        bool, typer.Option("--storyboard", help="Every screen in a grid, as WebP and HTML.", rich_help_panel=_MEDIA)
    ] = False,
    storyboard_columns: Annotated[
        int | None, typer.Option(metavar="N", help="1 to 12. By default 4, or 3 if wide.", rich_help_panel=_MEDIA)
    ] = None,
    no_storyboard_yaml: Annotated[
        bool, typer.Option("--no-storyboard-yaml", help="Caption with the action's name.", rich_help_panel=_MEDIA)
    ] = False,
    webp: Annotated[bool, typer.Option("--webp", help="The run as an animated WebP.", rich_help_panel=_MEDIA)] = False,
    gif: Annotated[bool, typer.Option("--gif", help="The run as a GIF.", rich_help_panel=_MEDIA)] = False,
    video: Annotated[bool, typer.Option("--video", help="The run as an MP4 (ffmpeg).", rich_help_panel=_MEDIA)] = False,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> int:
    """Write report.html, which works offline, and summary.json. With surveys, also surveys.md and surveys.json.

    For example: `trailsift report store --output-dir report --all-surveys`
    """
    from trailsift.engine.report import write_report
    from trailsift.engine.report.prepared import DEFAULT_EXPLAINED
    from trailsift.engine.report.surveyed import chosen_surveys

    media = {"storyboard": storyboard, "webp": webp, "gif": gif, "video": video}
    # Whatever a survey prints must not end up among the results.
    with progress_bar("Reading sessions", quiet=quiet) as progress, redirect_stdout(sys.stderr):
        written = write_report(
            inputs,
            output_dir,
            surveys=chosen_surveys(surveys or (), survey or (), all_surveys, trailmaps or (), not no_warnings),
            warnings=not no_warnings,
            filter=filter,
            ids=ids or (),
            owners=owner or (),
            max_size=None if max_size is None else parse_size(max_size),
            explain=DEFAULT_EXPLAINED if explain is None else explain,
            link_images=link_images,
            media=[kind for kind, asked in media.items() if asked],
            storyboard_columns=storyboard_columns,
            storyboard_yaml=not no_storyboard_yaml,
            redact=not no_redact,
            jobs=jobs,
            progress=progress,
        )
    return account(written, quiet=quiet)
