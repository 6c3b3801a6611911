"""`trailsift verify`: is every file as its commit says?"""

from trailsift.cli.arguments import Quiet, StoreArgument
from trailsift.cli.output import progress_bar, say, show, show_document
from trailsift.cli.upkeep import TableOrJson
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.text import one_line, plural, size

PANEL = "Stores"


def run(store: StoreArgument, format: TableOrJson = "table", quiet: Quiet = False) -> None:
    """Check every file of a store against its commit. Exits 2 if one is missing or damaged.

    For example: `trailsift verify store`
    """
    from trailsift.snapshot import verify

    with progress_bar("Verifying", quiet=quiet) as progress:
        result = verify(store, progress=progress)
    unexplained = sum(file.fault == "unexplained" for file in result.bad_files)
    if (uncommitted := result.uncommitted_files - unexplained) and not quiet:
        say(
            f"No commit names {plural(uncommitted, 'file')} of a writer that is running or was interrupted. "
            "`trailsift compact` deletes such files after a day."
        )
    if format == "json":
        show_document(result)
    else:
        for file in result.bad_files:
            affected = f" ({plural(len(file.session_ids), 'session')})" if file.session_ids else ""
            show(one_line(f"{file.fault.capitalize()}: {file.path}{affected}"))
        verdict = f"{len(result.bad_files):,} bad" if result.bad_files else "all sound"
        checked = f"{plural(result.files, 'file')} ({size(result.bytes)}) of {plural(result.sessions, 'session')}"
        show(f"Checked {checked}: {verdict}.")
    if unexplained:
        raise StoreError(
            "No commit or writer accounts for some files, so the store may be half copied. Finish the copy, or run "
            "`trailsift compact --force` to delete them."
        )
    if result.bad_files:
        raise StoreError(
            "Restore the files from a copy, pack the sessions again with --repack, or give them up with "
            "`trailsift prune --session ID`. `--format json` lists their ids. What a file under entries/ or "
            "tombstones/ held is given up by `trailsift compact --force`."
        )
