"""`trailsift gate`: may this build merge?"""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from trailsift.cli.answers import Limit, MaxBytes, show_as_json, show_page
from trailsift.cli.arguments import OwnerNames, StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.cli.output import say, show, while_read
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter

if TYPE_CHECKING:
    from trailsift.engine.gate.result import GateResult

PANEL = "Questions"
Format = Literal["table", "markdown", "json", "junit", "github"]
_ENDINGS = {".txt": "table", ".md": "markdown", ".json": "json", ".xml": "junit"}


def _run(
    store: StoreArgument,
    filter: SessionFilter,
    head: Annotated[
        str | None, typer.Option(metavar="BUILD", help="The build to judge. By default CI's own, else the latest.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="NAME=VALUE", help="The base's tag. By default trailsift.toml's, else the main branch."),
    ] = None,
    partial: Annotated[bool, typer.Option("--partial", help="Allow a head that ran only some of the tests.")] = False,
    owner: OwnerNames = None,
    format: Annotated[Format, typer.Option(case_sensitive=False, help="How to print it.")] = "table",
    out: Annotated[
        list[str] | None,
        typer.Option("--out", "-o", metavar="FILE", help="Also write a .md, .json, .xml or .txt file. Repeatable."),
    ] = None,
    rerun_list: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the tests that block or are missing, one a line.")
    ] = None,
    limit: Limit = 20,
    max_bytes: MaxBytes = None,
) -> int:
    """Say whether a build may merge. A failure is excused if the base shows it to be flaky or broken, or it is known.

    Exits 0 if it may, 1 if a failure blocks it, and 2 if that cannot be told.

    For example: `trailsift gate store --head 1048 --against branch=main --out comment.md`
    """
    from trailsift.engine.gate.judging import gate_build
    from trailsift.engine.gate.outputs import as_comment, as_rerun_list
    from trailsift.snapshot.ci_services import ci_tags
    from trailsift.snapshot.inputs.storage import write_whole

    files = [_file_and_format(each) for each in out or ()]
    head = ci_tags(os.environ).get("build") if head is None else head
    result = gate_build(store, head, against, filter, partial=partial, owners=owner or (), settings=".")
    _print(result, format, limit, max_bytes)
    for note in result.notes:
        say(note)
    for file, kind in files:
        with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as printed:
            _print(result, kind, limit, max_bytes)
        write_whole(file, [printed.detach().getvalue()])
    if rerun_list:
        write_whole(rerun_list, [as_rerun_list(result).encode()])
    if format == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a", encoding="utf-8") as appended:
            appended.write(as_comment(result, limit) + "\n")
    return result.exit_code


# These would choose among the runs by what the gate is to judge.
run = with_filters(_run, without=("outcome", "build", "after", "before", "where"))


def _file_and_format(given: str) -> tuple[str, str]:
    """A file's ending says its format, unless it is written FORMAT=FILE."""
    named, _, file = given.partition("=")
    if named in get_args(Format) and file:
        return file, named
    if (ending := Path(given).suffix.lower()) not in _ENDINGS:
        raise UsageError(f"--out {given} needs one of the endings {', '.join(_ENDINGS)}, or write --out json={given}.")
    return given, _ENDINGS[ending]


def _print(result: "GateResult", format: str, limit: int, max_bytes: int | None) -> None:
    from trailsift.engine.gate import outputs
    from trailsift.engine.gate.wording import gate_page

    if format == "table":
        show_page(gate_page(result, limit))
    elif format == "json":
        show_as_json(result, max_bytes)
    elif format == "github":
        # The one place that prints workflow commands, each of which is escaped.
        with while_read():
            print("\n".join(outputs.as_annotations(result)))
    else:
        show(outputs.as_comment(result, limit) if format == "markdown" else outputs.as_junit_xml(result))
