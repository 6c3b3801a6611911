"""Times trailsift beside the baselines of `baselines.py`, on sessions that it generates or on yours.

Every figure is for a whole command with default options, start-up included. The commands of one table take turns, and
a ratio is the median of each round's, so that a machine whose speed drifts treats both sides alike.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import workloads
from measure import TRAILSIFT, Command, Measurement, measure, megabytes, print_table

HERE = Path(__file__).resolve().parent
BASELINES = (sys.executable, HERE / "baselines.py")
SECTIONS = ("pack", "query", "styles", "arrivals", "scale")
LONG_TIMES = 10
P95_BY_PATH = "SELECT path, quantile_cont(duration_ms, 0.95) AS p95 FROM network GROUP BY ALL ORDER BY p95 DESC"
CATALOG = """
FROM (SELECT path FROM network GROUP BY ALL ORDER BY count(*) DESC, path LIMIT 20),
     (SELECT name FROM analytics GROUP BY ALL ORDER BY count(*) DESC, name LIMIT 200)
ORDER BY hash(path, name) LIMIT 200
"""
STYLES = {
    "a lambda over every analytics event": "lambda_over_analytics",
    "a join that differs in every session": "join_per_session",
    "a catalog of 200 rules": "catalog_of_rules",
    "a regex over the device log": "regex_over_device_log",
}


class Work(NamedTuple):
    command: Command
    # What it writes, which is removed before each run.
    out: Path | None = None
    # What `out` is a copy of when each run starts.
    start: Path | None = None

    def reset(self) -> None:
        remove(self.out)
        if self.start:
            shutil.copytree(self.start, self.out)


def remove(path: Path | None) -> None:
    if path and path.exists():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def once(command: Command) -> Measurement:
    return measure(command, runs=1)


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.yardstick = ("bun", options.yardstick) if options.yardstick else BASELINES
        self.baseline = options.yardstick.name if options.yardstick else "gzipped JSON"

    @cached_property
    def full(self) -> Path:
        return self.options.sessions or self.generated("full", self.options.count, trees=True)

    @cached_property
    def long(self) -> Path:
        given = self.options.long_sessions or self.options.sessions
        return given or self.generated("long", LONG_TIMES * self.options.count, trees=False)

    @cached_property
    def long_store(self) -> Path:
        once((work := self.pack(self.long, "long-store")).command)
        return work.out

    @cached_property
    def baseline_scan(self) -> dict[str, Work]:
        once([*self.yardstick, "pack", self.long, self.scratch / "long-baseline"])
        return {f"{self.baseline}: scan": Work([*self.yardstick, "scan", self.scratch / "long-baseline"])}

    @property
    def baseline_pack(self) -> dict[str, Work]:
        out = self.scratch / "full-baseline"
        return {f"{self.baseline}: pack": Work([*self.yardstick, "pack", self.full, out], out)}

    def generated(self, name: str, count: int, *, trees: bool, first: int = 0) -> Path:
        print(f"Generating {count:,} sessions", file=sys.stderr)
        return workloads.generate(self.scratch / name, count, seed=self.options.seed, trees=trees, first=first)

    def pack(self, sessions: Path, name: str) -> Work:
        return Work([*TRAILSIFT, "pack", sessions, "--out", self.scratch / name], self.scratch / name)

    def survey(self, source: Path) -> Work:
        return Work([*TRAILSIFT, "survey", source, "--surveys", self.options.surveys])

    def compare(self, title: str, works: Mapping[str, Work]) -> None:
        """Prints a table in which the first piece of work is the measure of the others."""
        rounds = [
            [measure(work.command, runs=1, before=work.reset) for work in works.values()]
            for _ in range(self.options.runs)
        ]
        sizes = [megabytes(work.out) if work.out else None for work in works.values()]
        rows = [
            [
                name,
                statistics.median(each[at].seconds for each in rounds),
                f"{statistics.median(each[at].seconds / each[0].seconds for each in rounds):.2f}x",
                statistics.median(each[at].cpu_seconds for each in rounds),
                round(max(each[at].peak_mb for each in rounds)),
                *([size, size and f"{size / sizes[0]:.2f}x"] if sizes[0] else []),
            ]
            for at, (name, size) in enumerate(zip(works, sizes, strict=True))
        ]
        print_table(
            [title, "Seconds", "Ratio", "CPU seconds", "Peak MB", *(["Size MB", "Ratio"] if sizes[0] else [])], rows
        )

    def section_pack(self) -> None:
        packing, archive = self.pack(self.full, "store"), self.scratch / "full.tar.zst"
        works = {
            **self.baseline_pack,
            "tar and zstd": Work([*BASELINES, "tar", self.full, archive], archive),
            "pack": packing,
            "pack again, nothing new": Work(packing.command),
            "survey the directories": self.survey(self.full),
        }
        self.compare(described(self.full), works)

    def section_query(self) -> None:
        works = {
            **self.baseline_scan,
            "survey the store": self.survey(self.long_store),
            "sql: p95 duration by path": Work([*TRAILSIFT, "sql", self.long_store, P95_BY_PATH]),
            "the same by DuckDB over the NDJSON": Work([*BASELINES, "sql", self.long]),
        }
        self.compare(described(self.long), works)

    def section_styles(self) -> None:
        os.environ["BENCH_CATALOG"] = catalog = str(self.scratch / "catalog.json")
        once([*TRAILSIFT, "sql", self.long_store, CATALOG, "--out", catalog])
        command = [*TRAILSIFT, "survey", self.long_store, "--surveys", HERE / "styles_survey.py", "--survey"]
        works = {style: Work([*command, name]) for style, name in STYLES.items()}
        self.compare("Ways to write a survey", {**self.baseline_scan, **works})

    def section_arrivals(self) -> None:
        zips = workloads.zip_each(self.full, self.scratch / "zips")
        giant = workloads.one_giant(self.full, self.scratch / "giant", 150_000_000, 3_000_000)
        packing = self.pack(giant, "giant-store")
        works = {
            **self.baseline_pack,
            "pack a folder of zips": self.pack(zips, "zips-store"),
            "survey a folder of zips": self.survey(zips),
            f"pack one session of {megabytes(giant):.0f} MB": packing,
            "survey its directory": self.survey(giant),
            "survey its store": self.survey(packing.out),
        }
        self.compare("Ways that batches arrive", works)
        store = workloads.many_packs(self.long, self.scratch / "small-packs", 200)
        works = {"survey": self.survey(store), "sql": Work([*TRAILSIFT, "sql", store, P95_BY_PATH])}
        self.compare("A store of 200 small packs", {**self.baseline_scan, **works})

    def section_scale(self) -> None:
        """Generates, packs and deletes ten batches, then compares that store with one of the first batch alone."""
        batch, small, large = LONG_TIMES * self.options.count, self.scratch / "scale-first", self.scratch / "scale-all"
        for number in range(10):
            sessions = self.scale_batch(number * batch, batch)
            if number == 9:
                growing = self.pack(sessions, "scale-copy")._replace(start=large)
                works = {"into a new store": self.pack(sessions, "scale-new"), f"beside {9 * batch:,}": growing}
                self.compare(f"Scale: pack {batch:,} sessions", works)
            once([*TRAILSIFT, "pack", sessions, "--out", large])
            remove(sessions)
            if number == 0:
                shutil.copytree(large, small)
        stores = {f"{batch:,} sessions": small, f"{10 * batch:,} sessions": large}
        self.compare("Scale: survey", {name: self.survey(store) for name, store in stores.items()})
        queries = {name: Work([*TRAILSIFT, "sql", store, P95_BY_PATH]) for name, store in stores.items()}
        self.compare("Scale: sql", queries)

    def scale_batch(self, first: int, count: int) -> Path:
        if not self.options.generator:
            return self.generated("batch", count, trees=False, first=first)
        out, options = self.scratch / "batch", ["--light", f"--first={first}", f"--seed={self.options.seed}"]
        subprocess.run([sys.executable, self.options.generator, out, str(count), *options], check=True)
        return out


def described(sessions: Path) -> str:
    return f"{len(workloads.sessions_in(sessions)):,} sessions, {megabytes(sessions):,.0f} MB"


def existing(path: str) -> Path:
    if not os.path.exists(path):
        raise argparse.ArgumentTypeError(f"{path} does not exist")
    return Path(path).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS[:-1], help="by default all but scale, which is slow")
    add("--sessions", type=existing, help="a folder of session directories, in place of generated ones")
    add("--long-sessions", type=existing, help="a longer history for the store's queries (default: --sessions)")
    add("--surveys", type=existing, default=files("trailsift.engine.demo") / "assets" / "coffee_survey.py")
    add("--yardstick", type=existing, help="a Bun script with `pack SESSIONS OUT` and `scan OUT`, as the baseline")
    add(
        "--generator",
        type=existing,
        help="for scale, a Python script that takes `OUT COUNT --light --first N --seed N`",
    )
    add("--count", type=int, default=320, help=f"sessions to generate; the long history has {LONG_TIMES} times as many")
    add("--seed", type=int, default=1)
    add("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="trailsift-bench-") as scratch:
        bench = Bench(options, Path(scratch))
        for section in options.only:
            getattr(bench, f"section_{section}")()


if __name__ == "__main__":
    main()
