"""Times whole commands, and prints tables. The other benchmarks are built on this."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

TRAILSIFT = (sys.executable, "-m", "trailsift.cli")

Command = Sequence[str | int | Path]


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    # Of the largest single process: the command itself, or a descendant that was waited for.
    peak_mb: float


# A child's peak memory starts at its parent's, so each command is started by this small process instead of by us.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def measure(
    command: Command,
    *,
    runs: int = 3,
    before: Callable[[], object] | None = None,
    exit_codes: Collection[int] = (0,),
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Measurement:
    """The median times of some runs, and their highest peak. `before` prepares each run and is not timed."""
    results = []
    for _ in range(runs):
        if before:
            before()
        results.append(_run(command, exit_codes, cwd, env))
    seconds, cpu_seconds, peaks = zip(*results, strict=True)
    return Measurement(statistics.median(seconds), statistics.median(cpu_seconds), max(peaks))


def _run(command: Command, exit_codes: Collection[int], cwd: Path | None, env: Mapping[str, str] | None) -> Measurement:
    words = [str(word) for word in command]
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, report.name, *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=cwd,
            # An installed package has its bytecode compiled, so a checkout should not be timed compiling it.
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})},
        )
        if done.returncode not in exit_codes:
            sys.exit(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr.decode(errors='replace')}")
        seconds, cpu_seconds, peak = map(float, report.read().split())
    return Measurement(seconds, cpu_seconds, peak * _RSS_UNIT_BYTES / 1e6)


def megabytes(path: Path) -> float:
    """The size of a file, or of all the files under a folder."""
    files = [path] if path.is_file() else [each for each in path.rglob("*") if each.is_file()]
    return sum(file.stat().st_size for file in files) / 1e6


def megabytes_on_disk(folder: Path) -> float:
    """What `du` counts: whole blocks, so that many small files take more than their bytes."""
    return sum(each.stat().st_blocks for each in folder.rglob("*")) * 512 / 1e6


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, with the first column to the left and the others to the right. Floats get two decimals."""
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(4, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for first, *rest in cells:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")
    print(flush=True)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:,.2f}" if isinstance(value, float) else str(value)
