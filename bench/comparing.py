"""Tables in which commands take turns, and each is a ratio to the first."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

from measure import Command, Measurement, measure, megabytes, print_table

PEAK_TARGET_MB = 600


class Work(NamedTuple):
    command: Command
    # What it writes, which is removed before each run.
    out: Path | None = None
    # What `out` is a copy of when each run starts.
    start: Path | None = None
    # The most that its time, and the size of what it writes, may be as ratios.
    target: float | None = None
    size_target: float | None = None
    exit_codes: tuple[int, ...] = (0,)

    def aiming_at(self, target: float | None, size: float | None = None) -> "Work":
        return self._replace(target=target, size_target=size)

    def run(self) -> Measurement:
        return measure(self.command, runs=1, before=self._reset, exit_codes=self.exit_codes)

    def _reset(self) -> None:
        remove(self.out)
        if self.start:
            # A store's files never change, so links do for copies.
            shutil.copytree(self.start, self.out, copy_function=os.link)


def remove(path: Path | None) -> None:
    if path and path.exists():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def judged(value: float, target: float | None, unit: str = "x") -> str | None:
    return target and f"{target:g}{unit}{'' if value <= target else ' MISSED'}"


def compare(title: str, works: Mapping[str, Work], runs: int) -> None:
    rounds = [[work.run() for work in works.values()] for _ in range(runs)]
    first_out = next(iter(works.values())).out
    rows = []
    for at, (name, work) in enumerate(works.items()):
        ratio = median(each[at].seconds / each[0].seconds for each in rounds)
        peak = round(max(each[at].peak_mb for each in rounds))
        row = [name, median(each[at].seconds for each in rounds), f"{ratio:.2f}x", judged(ratio, work.target)]
        row += [
            median(each[at].cpu_seconds for each in rounds),
            f"{peak} MISSED" if at and peak > PEAK_TARGET_MB else peak,
        ]
        if first_out and work.out:
            ratio = (size := megabytes(work.out)) / megabytes(first_out)
            row += [size, f"{ratio:.2f}x", judged(ratio, work.size_target)]
        rows.append(row)
    header = [title, "Seconds", "Ratio", "Target", "CPU seconds", "Peak MB"]
    header += ["Size MB", "Ratio", "Target"] if first_out else []
    print_table(header, [row + [None] * (len(header) - len(row)) for row in rows])
