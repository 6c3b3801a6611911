"""`trailsift sql`: one query, or a shell."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from trailsift.cli.arguments import STORE_VARIABLE, Jobs, Quiet
from trailsift.cli.default_store import default_store
from trailsift.cli.filters import with_filters
from trailsift.cli.output import progress_bar, say
from trailsift.cli.query_output import TABLE_ROWS, Format, QueryOutput, format_for
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.locations import is_url

PANEL = "Questions"
_ONE_PATH = re.compile(r"[\w./~][\w./-]*")
_SHELL_PARTS = ("trees", "bodies", "llm", "files")


@with_filters
def run(
    filter: SessionFilter,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUT...] [QUERY]",
            help="Stores, reports, results or archives, then the SQL. Without it: stdin, or a shell on a terminal.",
        ),
    ] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the SQL from a file.")] = None,
    format: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="By default a table, or by the extension of --out.")
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write the rows to a file.")] = None,
    max_rows: Annotated[int, typer.Option(metavar="N", min=1, help="The most rows a table shows.")] = TABLE_ROWS,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> int:
    """Query sessions with DuckDB's SQL. `trailsift info --schema` lists the tables.

    For example: `trailsift sql store "SELECT outcome, count(*) FROM sessions GROUP BY 1"`
    """
    from contextlib import ExitStack

    from trailsift.engine.sql import open_database

    inputs, query = _inputs_and_query(arguments or [], file)
    output = QueryOutput(format or format_for(out), out, max_rows, quiet)
    output.check(shell=query is None)
    with ExitStack() as stack:
        with progress_bar("Reading sessions", quiet=quiet) as progress:
            keep = _SHELL_PARTS if query is None else ()
            opened = open_database(inputs, filter, query=query or "", keep=keep, jobs=jobs, progress=progress)
            database = stack.enter_context(opened)
        for note in database.notes:
            output.note(note)
        for unreadable in database.unreadable:
            say(f"Left out {unreadable.path}: {unreadable.message}")
        if query is None:
            from trailsift.cli.sql_shell import run_shell

            run_shell(database, output)
        else:
            output.run(database, query)
    return UnreadableError.exit_code if database.unreadable else 0


def _inputs_and_query(arguments: list[str], file: Path | None) -> tuple[list[str], str | None]:
    """The last argument is the query unless it names something. With no query at all, it is None."""
    inputs, query, default = list(arguments), None, default_store()
    if file is None and inputs and (len(inputs) > 1 or default or " " in inputs[0]):
        if inputs[-1].lower().endswith(".sql") and (os.path.isfile(inputs[-1]) or " " not in inputs[-1]):
            file = Path(inputs.pop())
        elif not (os.path.exists(inputs[-1]) or is_url(inputs[-1])):
            query = inputs.pop()
            if _ONE_PATH.fullmatch(query):
                raise UsageError(f"{query} is not a file or directory, and not a query either.")
    if not (inputs or default):
        raise UsageError(f'Name a store first, or set {STORE_VARIABLE}: trailsift sql STORE "SELECT ..."')
    if file is not None or query == "-" or (query is None and not sys.stdin.isatty()):
        query = _read(file)
    return inputs or [str(default)], query


def _read(file: Path | None) -> str:
    try:
        content = sys.stdin.buffer.read() if file is None or file == Path("-") else file.read_bytes()
        return content.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file or 'The query'} is not UTF-8 text. Save it as UTF-8.") from None
