"""Keeps an author's code from ending this process as if all were well, or from writing among its results."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import NoReturn

from trailsift.snapshot.errors import TrailsiftError

_exit = os._exit
# The process and thread of each run under way.
_running: list[tuple[int, int]] = []


def _guarded_exit(status: int) -> NoReturn:
    if (os.getpid(), threading.get_ident()) in _running:
        raise SystemExit(f"it called os._exit({status})")
    if status % 256 < TrailsiftError.exit_code and any(process == os.getpid() for process, _ in _running):
        os.write(2, f"Error: A survey's thread called os._exit({status}), so the run was stopped.\n".encode())
        _exit(TrailsiftError.exit_code)
    # In a worker, whose death the parent notices, or in a child of the survey's own.
    _exit(status)


@contextmanager
def exits_caught() -> Iterator[None]:
    """`os._exit` becomes an error of the survey that calls it, as `sys.exit` is."""
    _running.append(run := (os.getpid(), threading.get_ident()))
    os._exit = _guarded_exit
    try:
        yield
    finally:
        _running.remove(run)
        if not _running:
            os._exit = _exit


@contextmanager
def contained() -> Iterator[None]:
    """Also sends to stderr whatever is printed, even by a subprocess or a native library."""
    stdout = sys.stdout
    stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with exits_caught(), redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
