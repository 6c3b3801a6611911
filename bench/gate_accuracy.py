"""How well the gate tells planted regressions from noise: `python bench/gate_accuracy.py [--seeds 1 2 3]`.

Each seed is a history from `histories.py`, and every build of every pull request in it is judged against main.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import histories
from measure import print_table

from trailsift.engine import gate_build, open_store
from trailsift.snapshot import pack

COLUMNS = ("Regressions", "Missed", "Sound builds", "Not passed", "With a failure")


def judge(history: Path, store: Path) -> Counter[str]:
    pack(history, store, tags_from="{branch}/{build}")
    counts, opened = Counter[str](), open_store(store)
    for build, broken in json.loads((history / "truth.json").read_bytes())["pullRequests"].items():
        result = gate_build(opened, build, "branch=main")
        if broken:
            counts["Regressions"] += 1
            counts["Missed"] += not any(pair.test.endswith(broken) for pair in result.blocking)
        else:
            counts["Sound builds"] += 1
            counts["Not passed"] += result.verdict != "pass"
            counts["With a failure"] += bool(result.blocking or result.excused)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    for name, default in {"tests": 300, "builds": 150, "prs": 50}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options, rows = parser.parse_args(), []
    for seed in options.seeds:
        with TemporaryDirectory() as scratch:
            shape = histories.Shape(options.tests, options.builds, options.prs, seed=seed)
            counts = judge(histories.write(Path(scratch, "history"), shape), Path(scratch, "store"))
        rows.append([str(seed), *(str(counts[column]) for column in COLUMNS)])
    print_table(["Seed", *COLUMNS], rows)


if __name__ == "__main__":
    main()
