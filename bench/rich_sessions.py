"""The sections of `run.py` about rich sessions: thousands of Trailblaze runs with all their captures."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import workloads
from comparing import Work, compare, remove
from measure import TRAILSIFT, Command, measure, megabytes

HERE = Path(__file__).resolve().parent
BASELINES = (sys.executable, HERE / "baselines.py")
TEN_SURVEYS = (files("trailsift.engine.demo") / "assets" / "coffee_survey.py", HERE / "runner_survey.py")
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


def once(command: Command) -> None:
    measure(command, runs=1)


class RichSessions:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        has_bun = options.yardstick or shutil.which("bun")
        self.yardstick = ("bun", options.yardstick or HERE / "yardstick.mjs") if has_bun else BASELINES
        self.baseline = f"gzipped JSON in {'Bun' if has_bun else 'Python'}"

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

    def survey(self, source: Path, *more: str) -> Work:
        surveys = [word for path in self.options.surveys or TEN_SURVEYS for word in ("--surveys", path)]
        return Work([*TRAILSIFT, "survey", source, *surveys, *more])

    def compare(self, title: str, works: Mapping[str, Work]) -> None:
        """Targets are set against Bun. Against Python they would be too easy."""
        if self.yardstick is BASELINES:
            works = {name: work.aiming_at(None) for name, work in works.items()}
        compare(title, works, self.options.runs)

    def section_pack(self) -> None:
        packing, archive = self.pack(self.full, "store"), self.scratch / "full.tar.zst"
        alone = self.survey(self.full, "--survey", self.options.one_survey)
        works = {
            **self.baseline_pack,
            "tar and zstd": Work([*BASELINES, "tar", self.full, archive], archive),
            "pack": packing.aiming_at(1.2, size=0.7),
            "pack again, nothing new": Work(packing.command, target=0.3),
            "survey the directories": self.survey(self.full).aiming_at(1),
            f"the same with {self.options.one_survey} alone": alone.aiming_at(0.5),
        }
        self.compare(described(self.full), works)

    def section_query(self) -> None:
        works = {
            **self.baseline_scan,
            "survey the store": self.survey(self.long_store).aiming_at(0.45),
            "sql: p95 duration by path": Work([*TRAILSIFT, "sql", self.long_store, P95_BY_PATH], target=0.15),
            "the same by DuckDB over the NDJSON": Work([*BASELINES, "sql", self.long]),
        }
        self.compare(described(self.long), works)

    def section_styles(self) -> None:
        os.environ["BENCH_CATALOG"] = catalog = str(self.scratch / "catalog.json")
        once([*TRAILSIFT, "sql", self.long_store, CATALOG, "--out", catalog])
        command = [*TRAILSIFT, "survey", self.long_store, "--surveys", HERE / "styles_survey.py", "--survey"]
        works = {style: Work([*command, name], target=2) for style, name in STYLES.items()}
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
