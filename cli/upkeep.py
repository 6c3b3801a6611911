"""What the commands that write and check stores share."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trailsift.snapshot.text import plural, size

if TYPE_CHECKING:
    from trailsift.snapshot import CompactResult

TableOrJson = Annotated[Literal["table", "json"], typer.Option(case_sensitive=False, help="How to print it.")]
Grace = Annotated[
    str,
    typer.Option(metavar="TIME", help="How long replaced files stay for running readers. 0 frees the disk at once."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")]


def labelled(lines: dict[str, str]) -> str:
    return "\n".join(f"{label:<9} {text}" for label, text in lines.items())


def account(result: "CompactResult", **first_lines: str) -> str:
    lines = {**first_lines, "Shards": f"{result.shards_before:,} before, {result.shards_after:,} after"}
    if result.redacted:
        lines["Redacted"] = f"{plural(result.redacted, 'session')}, by today's rules"
    if result.copies_cleared:
        lines["Cleared"] = plural(result.copies_cleared, "replaced or pruned session")
    if result.commits_merged > 1 or result.results_files_merged:
        lines["Merged"] = (
            f"{plural(result.commits_merged, 'commit')}, {plural(result.results_files_merged, 'file')} of results"
        )
    lines["Deleted"] = f"{plural(result.deleted_files, 'file')}, {size(result.deleted_bytes)}"
    if result.waiting_bytes:
        lines["Waiting"] = f"{size(result.waiting_bytes)}, which a later `trailsift compact` deletes (see --grace)"
    return labelled(({"Dry run": "nothing was changed"} if result.dry_run else {}) | lines)
