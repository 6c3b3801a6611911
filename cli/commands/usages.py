"""`trailsift usages`: which trails use these tools?"""

import json
from typing import Annotated

import typer

from trailsift.cli.filters import with_filters
from trailsift.cli.output import say, show, show_json
from trailsift.snapshot.filters import SessionFilter

PANEL = "Trails"


@with_filters
def run(
    filter: SessionFilter,
    tools: Annotated[
        list[str] | None, typer.Argument(metavar="[TOOL...]", help="Tool names, matched exactly.", show_default=False)
    ] = None,
    changed_since: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Instead of names, take the scripted tools that differ from this git ref."),
    ] = None,
    trails: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A folder to search instead of the configured ones. Repeatable."),
    ] = None,
    store: Annotated[
        str | None, typer.Option("--store", metavar="STORE", help="Add what the runs in this store really called.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the report's JSON Schema and stop.")] = False,
) -> None:
    """List the trails that call some tools, or the tools changed since a git ref.

    For example: `trailsift usages --changed-since origin/main --json`
    """
    from trailsift.engine.usages import find_usages
    from trailsift.engine.usages.as_text import as_text
    from trailsift.engine.usages.document import json_schema

    if schema:
        show_json(json.dumps(json_schema(), indent=2).encode())
        return
    report = find_usages(
        tools or (), trails=trails or (), changed_since=changed_since, store=store, filter=filter, notify=say
    )
    if as_json:
        show_json(report.model_dump_json(indent=2).encode())
    else:
        show(as_text(report))
