"""`trailsift demo`: runs the main commands on an invented CI history."""

import shlex
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from trailsift.cli.output import show

PANEL = "Start here"
_SLOWEST_ROUTES = (
    "SELECT route(path) AS route, count(*) AS calls, quantile_disc(duration_ms, 0.95) AS p95_ms\n"
    "  FROM network GROUP BY ALL ORDER BY p95_ms DESC LIMIT 5"
)
_STEPS = {
    "Pack them into a store": ["pack", "sessions", "--out", "store"],
    "Survey one run: every finding cites a file and a line": [
        *("survey", "store", "--surveys", "surveys", "--test", "checkout/pay-with-saved-card"),
        *("--outcome", "failed", "--survey", "checkout_conflict", "--limit", "1"),
    ],
    "Survey them all": ["survey", "store", "--surveys", "surveys", "--format", "none", "--out", "findings.md"],
    "Ask in SQL": ["sql", "store", _SLOWEST_ROUTES],
    "Find the flaky tests": ["flaky", "store"],
    "Ask why one fails": ["why", "store", "checkout/pay-with-saved-card"],
    "Write a report": ["report", "sessions", "--surveys", "surveys", "--output-dir", "report"],
    "Take that history for the main branch's": ["pack", "store", "--out", "ci-store", "--tag", "branch=main"],
    "Add a pull request's build": ["pack", "pull-request", "--out", "ci-store", "--tag", "branch=new-menu"],
    "Ask whether it may merge": ["gate", "ci-store", "--head", "1051", "--against", "branch=main"],
}
_NEXT = {
    "failures store": "failed runs, grouped by cause",
    "diff store --base 1046 --head 1047": "what a build broke",
    "explain store 98563": "why one run failed",
    "survey store --builtin --only-findings": "crashes, server errors, leaked secrets and more",
    "survey store --surveys surveys": "after editing surveys/coffee_survey.py",
    "sql store": "a SQL shell",
}


def run(
    output_dir: Annotated[
        Path, typer.Option("--output-dir", "--out", "-o", metavar="DIR", help="Where to put it.")
    ] = Path("trailsift-demo"),
) -> int:
    """Make up a small CI history, then pack, survey, query and report it."""
    from trailsift.cli.main import run as run_command
    from trailsift.engine.demo import SESSION_COUNT, prepare

    show(f"Writing {SESSION_COUNT} invented sessions of a coffee-shop app to {output_dir / 'sessions'}")
    prepare(output_dir)
    with chdir(output_dir):
        for purpose, arguments in _STEPS.items():
            show(f"\n# {purpose}\n$ trailsift {shlex.join(arguments)}")
            # The pull request is meant to be blocked.
            if (code := run_command(arguments)) > (arguments[0] == "gate"):
                return code
    show(f"\nOpen {(output_dir / 'report' / 'report.html').absolute().as_uri()}\n\nThen try:")
    show(f"  cd {shlex.quote(str(output_dir))}")
    for command, purpose in _NEXT.items():
        show(f"  trailsift {command:42} # {purpose}")
    return 0
