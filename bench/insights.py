"""Times `flaky`, `failures`, `why`, `diff` and `show`: `python bench/insights.py [--store STORE | --sessions DIR]`.

Each figure is for the whole command. With neither option, it packs `--count` sessions of the demo's history.
"""

import argparse
import tempfile
from pathlib import Path

from measure import TRAILSIFT, measure, print_table

from trailsift.engine import open_store
from trailsift.engine.demo.history import write_history
from trailsift.snapshot import pack


def commands(store: Path) -> dict[str, list[str | Path]]:
    """Each command's arguments, with the trail that fails most and the middle of the store's history."""
    sessions = open_store(store)
    trail, session = sessions.sql(
        "SELECT coalesce(test_key, title), max(session_id) FROM sessions WHERE failed "
        "GROUP BY 1 ORDER BY count(*) DESC, 1"
    ).row(0)
    middle = sessions.sql("SELECT median(started_at_ms)::BIGINT FROM sessions").item()
    return {
        "flaky": ["flaky", store],
        "failures": ["failures", store],
        "why, the trail that fails most": ["why", store, trail],
        "diff, the last two builds": ["diff", store],
        "diff, the two halves of the store": ["diff", store, "--base", f"..{middle}", "--head", f"{middle}.."],
        "show, a timeline": ["show", store, session],
        "show, a device log line": ["show", store, session, "device.log:20"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--store", type=Path)
    source.add_argument("--sessions", type=Path)
    parser.add_argument("--count", type=int, default=3200)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--scan-seconds", type=float, help="The time of a baseline scan, to give each as a multiple of."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = options.store or Path(scratch, "store")
        if not options.store:
            sessions = options.sessions or Path(scratch, "sessions")
            if not options.sessions:
                write_history(sessions, options.count, traffic=4, trees=False)
            pack(sessions, store)
        rows = []
        for name, arguments in commands(store).items():
            took = measure([*TRAILSIFT, *arguments], runs=options.runs)
            ratio = [took.seconds / options.scan_seconds] if options.scan_seconds else []
            rows.append([name, took.seconds, took.cpu_seconds, round(took.peak_mb), *ratio])
    print_table(["Command", "Seconds", "CPU seconds", "Peak MB", *(["x scan"] if options.scan_seconds else [])], rows)


if __name__ == "__main__":
    main()
