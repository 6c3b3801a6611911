"""Times upkeep on a store that has one commit for every session, as if each were packed by a CI job of its own."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from measure import TRAILSIFT, measure, megabytes, print_table

from trailsift.engine.demo.history import write_history
from trailsift.snapshot import pack
from trailsift.snapshot.formats.discovery import discover

OPEN = "import sys; from trailsift.snapshot.store.state import StoreState; StoreState(sys.argv[1])"
QUERY = "SELECT path, quantile_cont(duration_ms, 0.95) FROM network GROUP BY ALL"


def pack_one_by_one(sessions: Path, count: int, store: Path) -> None:
    """Names are random, so stores can be poured together, which spares each pack reading all earlier commits."""
    with discover(sessions) as batch:
        for source in batch.sources[:count]:
            pack(source.path, job := store.with_name("job"), jobs=1)
            for file in list(job.glob("*/*")):
                (store / file.parent.name).mkdir(parents=True, exist_ok=True)
                file.rename(store / file.parent.name / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=Path, help="a folder of sessions, in place of generated ones")
    parser.add_argument("--store", type=Path, help="a store to work on a copy of, in place of packing one")
    parser.add_argument("--commits", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store, sessions = Path(scratch, "store"), options.sessions or Path(scratch, "sessions")
        if options.store:
            shutil.copytree(options.store, store)
        else:
            if not options.sessions:
                write_history(sessions, options.commits)
            pack_one_by_one(sessions, options.commits, store)
        reads = [
            ("open", [sys.executable, "-c", OPEN, store], 3),
            ("sql", [*TRAILSIFT, "sql", store, QUERY], 3),
            ("verify", [*TRAILSIFT, "verify", store], 3),
        ]
        writes = [
            ("merge into a new store", [*TRAILSIFT, "pack", store, "--out", Path(scratch, "merged")], 1),
            ("prune the failed", [*TRAILSIFT, "prune", store, "--outcome", "failed", "--grace", "0"], 1),
        ]
        rows = []
        for name, command, runs in [
            *reads,
            ("compact", [*TRAILSIFT, "compact", store, "--grace", "0"], 1),
            *reads,
            *writes,
        ]:
            before = len(list(store.glob("commits/*"))), megabytes(store)
            rows.append((name, *before, *measure(command, runs=runs)))
        print_table(("Work", "Commits", "Store MB", "Seconds", "CPU seconds", "Peak MB"), rows)


if __name__ == "__main__":
    main()
