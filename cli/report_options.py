"""What `report`, `index` and `serve` share: options, and the account of what was written."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from trailsift.cli.output import say, show
from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.snapshot.text import one_line

if TYPE_CHECKING:
    from trailsift.engine.report import Written

SurveyNames = Annotated[
    list[str] | None,
    typer.Option("--survey", metavar="NAME", help="Run this survey and show its findings. Repeatable."),
]
AllSurveys = Annotated[bool, typer.Option("--all-surveys", help="Run all the workspace's and the built-in surveys.")]
NoWarnings = Annotated[bool, typer.Option("--no-warnings", help="Do not run the warning surveys.")]
NoRedact = Annotated[bool, typer.Option("--no-redact", help="Show the secrets that the input still has.")]
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def parse_size(text: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,12}(?:\.\d+)?)\s*([kmg]?)b?", text.strip().lower())):
        raise UsageError(f"{text!r} is not a size. Write it like 25MB or 800kB.")
    return round(float(found[1]) * _UNITS[found[2]])


def say_all(notes: Iterable[str], problems: Iterable[str], *, quiet: bool) -> None:
    for line in (*(() if quiet else notes), *(f"Problem: {problem}" for problem in problems)):
        say(one_line(line))


def account(written: "Written", *, quiet: bool) -> int:
    """Prints the files, one a line, and gives the exit code."""
    say_all(written.notes, written.problems, quiet=quiet)
    for path in written.files:
        show(str(path))
    return TrailsiftError.exit_code if written.problems else 0
