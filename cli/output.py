"""Printing. Results go to stdout and everything else to stderr, and session text never steers the terminal."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from trailsift.snapshot.text import one_line, printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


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
        print(printable(result))


def show_json(document: bytes) -> None:
    with while_read():
        sys.stdout.buffer.writelines([document, b"\n"])


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Prints rows under their headers, numbers to the right. Cells wrap on a terminal, and never in a pipe."""
    from rich.console import Console
    from rich.rule import Rule
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, pad_edge=False, header_style="none")
    for position, header in enumerate(headers):
        numeric = all(type(row[position]) in (int, float, type(None)) for row in rows)
        table.add_column(Text(one_line(header)), justify="right" if numeric and rows else "left", overflow="fold")
    table.add_row(*(Rule(style="none") for _ in headers))
    for row in rows:
        table.add_row(*(Text("" if cell is None else one_line(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 100_000, highlight=False)
    if title:
        show(one_line(title))
    for line in console.render_lines(table, pad=False):
        show("".join(segment.text for segment in line).rstrip())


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
