"""The rich sessions that the benchmarks measure with, and the shapes that they arrive in."""

import shutil
import zipfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path

from trailsift.engine.demo.history import write_history
from trailsift.snapshot import pack
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE

# About 400 requests, 900 events and 1,700 device log lines to a session.
TRAFFIC = 10
_SESSIONS_PER_TASK = 40


def generate(out: Path, count: int, *, seed: int, trees: bool, first: int = 0) -> Path:
    with ProcessPoolExecutor() as pool:
        starts = range(0, count, _SESSIONS_PER_TASK)
        options = {"seed": seed, "traffic": TRAFFIC, "trees": trees}
        tasks = [
            pool.submit(write_history, out, min(_SESSIONS_PER_TASK, count - start), first=first + start, **options)
            for start in starts
        ]
        for task in tasks:
            task.result()
    return out


def sessions_in(folder: Path) -> list[Path]:
    return [each for each in sorted(folder.iterdir()) if each.is_dir() and _logs_of(each)]


def _logs_of(session: Path) -> list[Path]:
    return [path for path in sorted(session.iterdir()) if LOG_FILE.fullmatch(path.name)]


def zip_each(sessions: Path, out: Path) -> Path:
    out.mkdir()
    for session in sessions_in(sessions):
        with zipfile.ZipFile(out / f"{session.name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(session.rglob("*")):
                archive.write(path, path.relative_to(sessions))
    return out


def one_giant(sessions: Path, out: Path, log_bytes: int, device_lines: int) -> Path:
    """The first session, with the captures and device logs of all the others added until it is that large."""
    every = sessions_in(sessions)
    giant = shutil.copytree(every[0], out / every[0].name, copy_function=shutil.copyfile)
    captures = [path for session in every for path in _logs_of(session) if "Driver" in path.name]
    for ordinal, path in enumerate(cycle(captures), 1000):
        log_bytes -= shutil.copyfile(path, giant / f"{ordinal}_AgentDriverLog.json").stat().st_size
        if log_bytes <= 0:
            break
    with (giant / "device.log").open("wb") as device_log:
        for path in cycle(path for path in sorted(sessions.glob("*/device.log")) if path.stat().st_size):
            device_log.writelines(lines := path.read_bytes().splitlines(keepends=True)[:device_lines])
            if not (device_lines := device_lines - len(lines)):
                break
    return out


def many_packs(sessions: Path, store: Path, packs: int) -> Path:
    every = sessions_in(sessions)
    packs = min(packs, len(every))
    for number in range(packs):
        pack(every[len(every) * number // packs : len(every) * (number + 1) // packs], store, jobs=1)
    return store
