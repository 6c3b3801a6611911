"""The sections of `run.py` about long histories: millions of JUnit results."""

import argparse
import shlex
import shutil
import sys
from functools import cached_property
from pathlib import Path

import histories
from comparing import Work, compare, judged, remove
from measure import TRAILSIFT, megabytes, megabytes_on_disk, print_table

from trailsift.engine import open_store

BASELINES = (sys.executable, Path(__file__).resolve().with_name("history_baselines.py"))
ALLURE_SIZE_TARGET = 0.2
BYTES_TARGET = 20
LARGE_TIMES = 10
REPORTED_BUILDS = 10
# A build with failures is an answer, and no error.
VERDICTS = (0, 1)
LATEST_BUILD = """
SELECT build, strftime(started_at - INTERVAL 30 DAY, '%Y-%m-%dT%H:%M') FROM sessions ORDER BY started_at_ms DESC LIMIT 1
"""


class LongHistory:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch

    @cached_property
    def history(self) -> Path:
        return self.options.history or self.generated("history", self.options.builds)

    @cached_property
    def store(self) -> Path:
        return self.made(self.pack(self.history, "history-store"))

    @cached_property
    def main_builds(self) -> list[Path]:
        """In order, if builds are numbered."""
        return sorted((self.history / "main").iterdir(), key=lambda build: (len(build.name), build.name))

    def generated(self, name: str, builds: int, **more: int) -> Path:
        shape = histories.Shape(self.options.tests, builds, seed=self.options.seed, **more)
        print(f"Generating {shape.tests * shape.builds:,} results", file=sys.stderr)
        return histories.write(self.scratch / name, shape)

    def made(self, work: Work) -> Path:
        if not work.out.exists():
            work.run()
        return work.out

    def pack(self, history: Path, name: str) -> Work:
        out = self.scratch / name
        return Work([*TRAILSIFT, "pack", history, "--out", out, "--tags-from", "{branch}/{build}"], out)

    def flat_table(self, history: Path, name: str) -> Work:
        return Work([*BASELINES, "pack", history, self.scratch / name], self.scratch / name)

    def section_history_pack(self) -> None:
        packing = self.pack(self.history, "history-store")
        works = {
            "one flat table: pack": self.flat_table(self.history, "flat.parquet"),
            "pack": packing.aiming_at(2),
            "pack again, nothing new": Work(packing.command),
        }
        compare(f"{megabytes(self.history):,.0f} MB of JUnit XML", works, self.options.runs)
        each = megabytes(self.store) * 1e6 / (sessions := session_count(self.store))
        print_table(["Sessions", "Bytes each", "Target"], [[f"{sessions:,}", each, judged(each, BYTES_TARGET, "")]])

    def section_history_query(self) -> None:
        report = Work([*TRAILSIFT, "report", self.store, "--out", self.scratch / "report"], self.scratch / "report")
        works = {
            "one flat table: flaky": Work(
                [*BASELINES, "flaky", self.made(self.flat_table(self.history, "flat.parquet"))]
            ),
            "flaky": Work([*TRAILSIFT, "flaky", self.store], target=3),
            "failures": Work([*TRAILSIFT, "failures", self.store], target=3),
            **{name: work.aiming_at(2) for name, work in about_latest_build(self.store).items()},
            "report": report,
        }
        compare(f"A store of {session_count(self.store):,} sessions", works, self.options.runs)

    def section_small_files(self) -> None:
        """Gradle writes a file for each class."""
        history = self.generated("by-class", max(1, self.options.builds // 5), tests_per_file=histories.TESTS_PER_CLASS)
        works = {
            "one flat table: pack": self.flat_table(history, "by-class.parquet"),
            "pack": (packing := self.pack(history, "by-class-store")),
            "pack again, nothing new": Work(packing.command),
        }
        compare(f"{file_count(history):,} files of {histories.TESTS_PER_CLASS} tests", works, self.options.runs)

    def section_allure(self) -> None:
        recent, flat, ours = (self.scratch / name for name in ("recent", "recent-flat", "recent-out"))
        flat.mkdir()
        for build in self.main_builds[-REPORTED_BUILDS:]:
            shutil.copytree(build, recent / "main" / build.name)
            for number, file in enumerate(build.rglob("*.xml")):
                shutil.copyfile(file, flat / f"TEST-{build.name}-{number}.xml")
        steps = self.pack(recent, "recent-out/store").command, [*TRAILSIFT, "report", ours / "store", "--out", ours]
        both = Work(["sh", "-c", " && ".join(shlex.join(map(str, step)) for step in steps)], ours)
        if allure := shutil.which("allure"):
            theirs = Work([allure, "generate", flat, "--output", self.scratch / "allure"], self.scratch / "allure")
            works = {"allure generate": theirs, "pack and report": both.aiming_at(0.6, size=ALLURE_SIZE_TARGET)}
        else:
            print("Allure is not on the PATH, so trailsift is timed alone.", file=sys.stderr)
            works = {"pack and report": both}
        compare(f"The last {REPORTED_BUILDS} builds", works, self.options.runs)
        if allure:
            taken = [megabytes_on_disk(work.out) for work in works.values()]
            ratio = taken[1] / taken[0]
            row = ["In whole blocks", *taken, f"{ratio:.2f}x", judged(ratio, ALLURE_SIZE_TARGET)]
            print_table(["On disk", "Allure's MB", "trailsift's MB", "Ratio", "Target"], [row])

    def section_history_scale(self) -> None:
        history = self.options.large_history or self.generated("large", LARGE_TIMES * self.options.builds)
        packing = self.pack(history, "large-store")
        compare("Scale: pack it all", {f"{megabytes(history):,.0f} MB of JUnit XML": packing}, runs=1)
        remove(self.scratch / "large")
        stores = {f"{session_count(store):,} sessions": store for store in (self.store, packing.out)}
        small, large = (self.recent_work(store) for store in stores.values())
        for name in small:
            works = dict(zip(stores, (small[name], large[name].aiming_at(1.5)), strict=True))
            compare(f"Scale: {name}", works, self.options.runs)
        report = Work([*TRAILSIFT, "report", packing.out, "--out", self.scratch / "report"])
        compare("Scale: report", {list(stores)[-1]: report}, runs=1)

    def recent_work(self, store: Path) -> dict[str, Work]:
        month_ago, copy = open_store(store).sql(LATEST_BUILD).row(0)[1], store.with_name(f"{store.name}-copy")
        tags = ("--tag", "branch=main", "--tag", "build=one-more")
        return {
            **about_latest_build(store),
            "flaky, the last 30 days": Work([*TRAILSIFT, "flaky", store, "--after", month_ago]),
            "pack one more build": Work([*TRAILSIFT, "pack", self.main_builds[-1], "--out", copy, *tags], copy, store),
        }


def about_latest_build(store: Path) -> dict[str, Work]:
    head = open_store(store).sql(LATEST_BUILD).row(0)[0]
    gate = [*TRAILSIFT, "gate", store, "--head", head, "--against", "branch=main"]
    return {
        "diff, the latest build": Work([*TRAILSIFT, "diff", store]),
        "gate, the latest build": Work(gate, exit_codes=VERDICTS),
    }


def session_count(store: Path) -> int:
    return open_store(store).sql("SELECT count(*) FROM sessions").item()


def file_count(history: Path) -> int:
    return sum(1 for _ in history.rglob("*.xml"))
