"""Printing. Results go to stdout and everything else to stderr, and session text never steers the terminal."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from trailsift.cli.tables import TextTable, terminal_width
from trailsift.snapshot.text import printable

# What GitHub Actions and Azure Pipelines would take from a job's output as a command.
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##(?:vso)?)(?=\[)", re.MULTILINE)


def inert(text: str) -> str:
    text = printable(text)
    # Looking first is several times as quick as the pattern, which counts in a report of megabytes.
    return _CI_COMMAND.sub(r"\1\2\\", text) if any(sign in text for sign in ("::", "##[", "##vso[")) else text


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)


@contextmanager
def while_read() -> Iterator[None]:
    """Stops printing once the reader has gone, as with `| head`. The command goes on to give its own exit code."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show(result: str) -> None:
    with while_read():
        print(inert(result))


def show_json(document: bytes) -> None:
    with while_read():
        sys.stdout.buffer.writelines([document.replace(b"##[", b"##\\u005b"), b"\n"])


def show_document(document: object) -> None:
    """Prints a struct as indented JSON."""
    import msgspec

    show_json(msgspec.json.format(msgspec.json.encode(document)))


def show_table(
    headers: Sequence[str], rows: Sequence[Sequence[object]], to_the_right: Sequence[bool] | None = None
) -> None:
    """By default, the columns that hold only numbers are set to the right."""
    if to_the_right is None:
        to_the_right = [bool(rows) and all(_is_number(row[at]) for row in rows) for at in range(len(headers))]
    cells = (["" if cell is None else str(cell) for cell in row] for row in rows)
    show("\n".join(TextTable(headers, cells, to_the_right).lines(terminal_width())))


def _is_number(cell: object) -> bool:
    return cell is None or type(cell) in (int, float)


@contextmanager
def progress_bar(label: str, *, quiet: bool = False) -> Iterator[Callable[[int, int], None] | None]:
    """A `(done, total)` callback that draws a bar, or None when stderr is not a terminal."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # A thread to redraw it would keep workers from being forked.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
