"""`trailsift prune`: removes sessions for good."""

from dataclasses import replace
from typing import Annotated

import typer

from trailsift.cli.arguments import Jobs, Quiet, StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.cli.output import progress_bar, show, show_document
from trailsift.cli.upkeep import DryRun, Grace, TableOrJson, account
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.text import one_line, plural

PANEL = "Stores"


@with_filters
def run(
    store: StoreArgument,
    filter: SessionFilter,
    session: Annotated[
        list[str] | None, typer.Option("--session", "--id", metavar="ID", help="A session to remove. Repeatable.")
    ] = None,
    grace: Grace = "1h",
    dry_run: DryRun = False,
    format: TableOrJson = "table",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Remove sessions by age, id or filter, with their stored findings. `pack` skips them from then on.

    For example: `trailsift prune store --before 90d --outcome passed --dry-run`
    """
    from trailsift.snapshot import prune

    filter = replace(filter, session_ids=session)
    if filter.where:
        from trailsift.engine.sql import resolve_where

        filter = resolve_where(store, filter)
    with progress_bar("Pruning", quiet=quiet) as progress:
        result = prune(store, filter, grace=grace, dry_run=dry_run, jobs=jobs, progress=progress)
    if format == "json":
        show_document(result)
        return
    for session_id in result.session_ids if dry_run else ():
        show(one_line(session_id))
    skips = f" and {plural(result.skipped_trails, 'skipped test')}" if result.skipped_trails else ""
    pruned = f"{plural(len(result.session_ids), 'session')}{skips}, leaving {result.remaining:,}"
    show(account(result.compaction, Pruned=pruned))
