"""Times trailsift beside its yardsticks, on rich sessions and on long histories that it generates, or on yours.

Every figure is for a whole command with default options, start-up included. The commands of one table take turns, and
a ratio is the median of each round's, so that a machine whose speed drifts treats both sides alike.
"""

import argparse
import os
import tempfile
from pathlib import Path

from long_history import LARGE_TIMES, LongHistory
from rich_sessions import LONG_TIMES, RichSessions

RICH_SECTIONS = ("pack", "query", "styles", "arrivals", "scale")
HISTORY_SECTIONS = ("history-pack", "history-query", "allure", "small-files", "history-scale")
WITH_TARGETS = ("pack", "query", "history-pack", "history-query", "allure")


def existing(path: str) -> Path:
    if not os.path.exists(path):
        raise argparse.ArgumentTypeError(f"{path} does not exist")
    return Path(path).resolve()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, sections = parser.add_argument, RICH_SECTIONS + HISTORY_SECTIONS
    choices = f"any of {', '.join(sections)} (default: {' '.join(WITH_TARGETS)})"
    add("--only", nargs="+", choices=sections, default=WITH_TARGETS, metavar="SECTION", help=choices)
    add("--seed", type=int, default=1)
    add("--runs", type=int, default=3, help="rounds in each table")

    add = parser.add_argument_group("rich sessions").add_argument
    add("--count", type=int, default=320, help=f"sessions to generate; the long set has {LONG_TIMES} times as many")
    add("--sessions", type=existing, help="a folder of session directories, in place of generated ones")
    add("--long-sessions", type=existing, help="a larger one for the store's queries (default: --sessions)")
    add("--surveys", type=existing, nargs="+", help="in place of the benchmark's ten")
    add("--one-survey", default="server_errors", help="the one of them to time alone")
    add("--yardstick", type=existing, help="a Bun script with `pack SESSIONS OUT` and `scan OUT`, as the baseline")
    add("--generator", type=existing, help="for scale, a script that takes `OUT COUNT --light --first N --seed N`")

    add = parser.add_argument_group("long histories").add_argument
    add("--tests", type=int, default=2000, help="tests to generate")
    add("--builds", type=int, default=500, help=f"builds to generate; history-scale adds {LARGE_TIMES} times as many")
    add("--history", type=existing, help="JUnit XML under BRANCH/BUILD/, with a branch main, in place of generated")
    add("--large-history", type=existing, help="the same, as the larger side of history-scale")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    with tempfile.TemporaryDirectory(prefix="trailsift-bench-") as scratch:
        rich, history = RichSessions(options, Path(scratch)), LongHistory(options, Path(scratch))
        for section in options.only:
            getattr(rich if section in RICH_SECTIONS else history, f"section_{section.replace('-', '_')}")()


if __name__ == "__main__":
    main()
