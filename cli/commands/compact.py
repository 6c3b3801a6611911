"""`trailsift compact`: fewer, fuller files, and the same answers."""

from typing import Annotated

import typer

from trailsift.cli.arguments import Jobs, Quiet, StoreArgument
from trailsift.cli.output import progress_bar, show, show_document
from trailsift.cli.upkeep import DryRun, Grace, TableOrJson, account

PANEL = "Stores"


def run(
    store: StoreArgument,
    grace: Grace = "1h",
    dry_run: DryRun = False,
    force: Annotated[
        bool, typer.Option("--force", help="Clean up a store that looks half copied, giving up what is missing.")
    ] = False,
    redact: Annotated[
        bool, typer.Option("--redact", help="Apply today's redaction rules to sessions that had older ones, or none.")
    ] = False,
    redact_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --redact, a variable whose value to hide. Repeatable."),
    ] = None,
    format: TableOrJson = "table",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Merge small shards, and clear out replaced sessions and abandoned files. Safe beside packs and readers.

    For example: `trailsift compact store --dry-run`
    """
    from trailsift.snapshot import compact

    with progress_bar("Compacting", quiet=quiet) as progress:
        result = compact(
            store,
            grace=grace,
            dry_run=dry_run,
            force=force,
            redact=redact,
            redact_env=redact_env or (),
            jobs=jobs,
            progress=progress,
        )
    if format == "json":
        show_document(result)
    else:
        show(account(result))
