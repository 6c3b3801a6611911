"""`trailsift export`: gives sessions back from a store."""

from enum import StrEnum
from typing import Annotated

import typer

from trailsift.cli.arguments import StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.cli.output import say, show
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.text import one_line, plural

PANEL = "Stores"
_SESSIONS_SHOWN = 5


class _Format(StrEnum):
    zip = "zip"
    snapshots = "snapshots"


@with_filters
def run(
    store: StoreArgument,
    filter: SessionFilter,
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="PATH", help="The zip to write, or a folder of snapshots.")
    ],
    sessions: Annotated[
        list[str] | None,
        typer.Argument(metavar="SESSION...", help="Ids, or parts of them. By default, all that pass the filters."),
    ] = None,
    format: Annotated[
        _Format, typer.Option("--format", case_sensitive=False, help="snapshots is for Trailblaze's own survey runner.")
    ] = _Format.zip,
) -> None:
    """Give sessions back from a store, as a zip of their files or as Trailblaze's snapshots.

    For example: `trailsift export store 98563 --out run.zip`
    """
    from trailsift.engine.export.sessions import export_sessions

    result = export_sessions(store, sessions or (), out, filter, format=format.value)
    show(one_line(f"Wrote {plural(len(result.sessions), 'session')} to {result.out}."))
    lacking = [each for each in result.sessions if each.missing]
    for each in lacking[:_SESSIONS_SHOWN]:
        show("\n  ".join(map(one_line, [f"{each.session} lacks:", *each.missing])))
    if len(lacking) > _SESSIONS_SHOWN:
        show(f"… and {len(lacking) - _SESSIONS_SHOWN:,} more, which trailsift-export.txt in the zip lists.")
    for note in result.notes:
        say(note)
