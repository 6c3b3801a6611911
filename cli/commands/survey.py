"""`trailsift survey`: runs surveys over a batch."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trailsift.cli.arguments import STORE_VARIABLE, Cluster, Jobs, Quiet, SurveyPaths, TrailmapPaths
from trailsift.cli.filters import with_filters
from trailsift.cli.output import progress_bar, say, show, show_json
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.storage import write_whole
from trailsift.snapshot.text import one_line

if TYPE_CHECKING:
    from trailsift.engine import SurveyReport

PANEL = "Surveys"


@with_filters
def run(
    filter: SessionFilter,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUT...]",
            help="Session directories, folders of them, zips, stores, or session ids. The logs directory by default.",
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
        Literal["markdown", "summary", "json", "none"], typer.Option(case_sensitive=False, help="What to print.")
    ] = "markdown",
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Also write the report: Markdown for .md, else JSON."),
    ] = None,
    evidence: Annotated[bool, typer.Option(help="List each finding's evidence in Markdown.")] = True,
    write: Annotated[bool, typer.Option("--write", help="Store the results with the sessions.")] = False,
    reuse: Annotated[bool, typer.Option("--reuse", help="Use stored results that are still current.")] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Exit 1 if this survey finds anything, 2 if it is inconclusive."),
    ] = None,
    allow_stream_errors: Annotated[
        bool, typer.Option("--allow-stream-errors", help="Keep failed derived streams out of the exit code.")
    ] = False,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Stop after N sessions.")] = None,
    explain: Annotated[
        str | None, typer.Option(metavar="SESSION", help="Show what each survey's queries match in one session.")
    ] = None,
    profile: Annotated[bool, typer.Option("--profile", help="Show each survey's time, and what SQL narrowed.")] = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    quiet: Quiet = False,
) -> int:
    """Run surveys over sessions, and report what they find, with the evidence.

    For example: `trailsift survey store --surveys surveys --format summary`
    """
    from trailsift.engine import load_surveys, run_surveys, waypoint_survey
    from trailsift.engine.loading import SurveySet
    from trailsift.engine.surveying.arguments import check_out_file, resolve_inputs
    from trailsift.engine.surveying.gates import gate_verdicts

    note = (lambda message: None) if quiet and not profile else say
    # Whatever a survey prints must not end up among the results.
    with redirect_stdout(sys.stderr):
        # Waypoints run alone unless surveys are asked for too. The workspace then only serves to look names up.
        alone = waypoints and not (surveys or trailmaps or builtin or survey or warnings)
        needs_workspace = not alone or filter.target or set(fail_on or ()) - {"waypoints"}
        loaded = (
            load_surveys(surveys or (), trailmaps=trailmaps or (), builtin=builtin)
            if needs_workspace
            else SurveySet([])
        )
    for each in () if alone else loaded.notes:
        note(each)
    screens = [waypoint_survey(waypoints)] if waypoints else []
    loaded = replace(loaded, surveys=[*loaded.surveys, *screens])
    gates = [loaded[name] for name in fail_on or ()]
    chosen = [each for each in (loaded.only(survey) if survey else loaded).surveys if each.warning or not warnings]
    loaded = replace(loaded, surveys=list(dict.fromkeys([*(() if alone else chosen), *screens, *gates])))
    if not loaded.surveys and allow_none:
        return 0
    paths, filter = resolve_inputs([*(inputs or ()), *(sessions or ())], logs_dir, filter, note)
    if explain is not None:
        from trailsift.engine.surveying.explaining import explain_session

        with redirect_stdout(sys.stderr):
            explanation = "\n".join(explain_session(loaded, paths, explain))
        show(explanation)
        return 0
    if out:
        check_out_file(out)
    with progress_bar("Surveying", quiet=quiet) as progress, redirect_stdout(sys.stderr):
        report = run_surveys(
            loaded,
            paths,
            filter=filter,
            limit=limit,
            write=write,
            reuse=reuse,
            profile=profile,
            jobs=jobs,
            cluster=cluster,
            log=note,
            progress=progress,
        )
    if not report.sessions and not report.unreadable:
        from trailsift.engine.sql.opening import why_no_session

        raise UsageError(why_no_session(paths, filter) if filter else f"There are no sessions in {', '.join(paths)}.")
    _publish(report, format, out, evidence)
    return _verdict(report, gate_verdicts(report, loaded, gates), allow_stream_errors, quiet)


def _publish(report: "SurveyReport", format: str, out: Path | None, evidence: bool) -> None:
    from trailsift.engine.surveying.rendering import as_summary

    if out:
        text = report.to_markdown(evidence=evidence) if out.suffix.lower() in (".md", ".markdown") else report.to_json()
        write_whole(out, [text.encode(), b"\n"])
    if format == "json":
        show_json(report.to_json().encode())
    elif format != "none":
        show(as_summary(report) if format == "summary" else report.to_markdown(evidence=evidence))


def _verdict(report: "SurveyReport", gates: Iterable[tuple[int, str]], allow_stream_errors: bool, quiet: bool) -> int:
    from trailsift.engine.surveying.finding import STREAM_PREFIX
    from trailsift.engine.surveying.rendering import failures, totals

    if not quiet:
        say(totals(report))
    for line in failures(report):
        say(line)
    if allow_stream_errors:
        for result in report.sessions:
            result.errors = [error for error in result.errors if not error.survey.startswith(STREAM_PREFIX)]
    codes = [0 if report.ok else 2]
    for code, line in gates:
        say(one_line(line))
        codes.append(code)
    return max(codes)
