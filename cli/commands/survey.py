"""`trailsift survey`: runs surveys over a batch."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from trailsift.cli.arguments import STORE_VARIABLE, Cluster, Jobs, Quiet, SurveyPaths, TrailmapPaths
from trailsift.cli.filters import with_filters
from trailsift.cli.output import inert, progress_bar, say, show, while_read
from trailsift.snapshot.filters import SessionFilter

PANEL = "Surveys"


@with_filters
def run(
    filter: SessionFilter,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUT...]",
            help="Reports, result files, session directories, archives, stores or ids. Default: the logs directory.",
        ),
    ] = None,
    surveys: SurveyPaths = None,
    trailmaps: TrailmapPaths = None,
    builtin: Annotated[
        bool, typer.Option("--builtin", help="Run the built-in surveys, in place of the workspace's.")
    ] = False,
    waypoints: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Report which of these waypoints the sessions reached.")
    ] = None,
    survey: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only this survey and its dependencies.")
    ] = None,
    warnings: Annotated[bool, typer.Option("--warnings", help="Run only the warning surveys.")] = False,
    allow_none: Annotated[bool, typer.Option("--allow-none", help="Exit 0 if no survey is selected.")] = False,
    sessions: Annotated[
        list[str] | None, typer.Option("--sessions", "-s", metavar="INPUT", help="Another input.")
    ] = None,
    logs_dir: Annotated[
        str | None,
        typer.Option(
            metavar="INPUT",
            envvar=STORE_VARIABLE,
            help="Where to find sessions by id, and all sessions if no input is given. Default: ~/.trailblaze/logs.",
        ),
    ] = None,
    format: Annotated[
        Literal["markdown", "summary", "json", "junit", "none"],
        typer.Option(case_sensitive=False, help="What to print."),
    ] = "markdown",
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="Also write the report: Markdown for .md, JUnit for .xml, else JSON."
        ),
    ] = None,
    evidence: Annotated[bool, typer.Option(help="List each finding's evidence in Markdown.")] = True,
    only_findings: Annotated[
        bool, typer.Option("--only-findings", help="List only sessions with a finding, an error or missing data.")
    ] = False,
    write: Annotated[bool, typer.Option("--write", help="Store the results with the sessions.")] = False,
    reuse: Annotated[bool, typer.Option("--reuse", help="Use stored results that are still current.")] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Exit 1 if this survey finds anything, 2 if it lacked the data."),
    ] = None,
    require_captures: Annotated[
        bool, typer.Option("--require-captures", help="Exit 2 if any session lacks a capture that a gate reads.")
    ] = False,
    allow_stream_errors: Annotated[
        bool, typer.Option("--allow-stream-errors", help="Keep failed derived streams out of the exit code.")
    ] = False,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Stop after N sessions.")] = None,
    explain: Annotated[
        str | None, typer.Option(metavar="SESSION", help="Show what each survey's queries match in one session.")
    ] = None,
    profile: Annotated[bool, typer.Option("--profile", help="Show each survey's time, and what ran in bulk.")] = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    quiet: Quiet = False,
) -> int:
    """Run surveys over sessions, and report what they find, with the evidence.

    For example: `trailsift survey store --surveys surveys --format summary`
    """
    from trailsift.engine.surveying.request import Choice, Reporting, SurveyRequest
    from trailsift.engine.surveying.runner import RunOptions

    choice = Choice(
        paths=surveys or (),
        trailmaps=trailmaps or (),
        builtin=builtin,
        waypoints=waypoints,
        names=survey or (),
        warnings=warnings,
        fail_on=fail_on or (),
    )
    options = RunOptions(
        filter=filter,
        limit=limit,
        write=write,
        reuse=reuse,
        profile=profile,
        jobs=jobs,
        cluster=cluster,
        log=(lambda message: None) if quiet and not profile else say,
        only_findings=only_findings,
    )
    reporting = Reporting(
        format=format,
        out=out,
        evidence=evidence,
        require_captures=require_captures,
        allow_stream_errors=allow_stream_errors,
    )
    request = SurveyRequest(choice, [*(inputs or ()), *(sessions or ())], logs_dir, options, reporting)
    if allow_none and not request.loaded.surveys:
        return 0
    if explain is not None:
        show(request.explain(explain))
        return 0
    with progress_bar("Surveying", quiet=quiet) as progress:
        done = request.run(progress)
    with while_read():
        if format == "json":
            sys.stdout.buffer.writelines(map(str.encode, reporting.text(done, format)))
        else:
            sys.stdout.writelines(map(inert, reporting.text(done, format)))
    code, reasons = reporting.verdict(done)
    for line in reasons if quiet else [done.totals(), *reasons]:
        say(line)
    return code
