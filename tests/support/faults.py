"""Faults at the write steps of a command.

`python -m support.faults STORE PREFIX ARGUMENT...` runs the command on copies of a store, kills it at each step in
turn, and prints where the copies are. It imports everything once and starts no thread, so each run can be a fork.
"""

import itertools
import os
import signal
import stat
import sys
import threading
from contextlib import redirect_stdout
from tempfile import TemporaryDirectory

from support.stores import copy_store
from trailsift.cli.main import run
from trailsift.snapshot.inputs import s3
from trailsift.snapshot.inputs.storage import COMMITS, RECEIPTS, WRITERS


class _Stepping:
    """Stands for S3's file system or a stream of it, and takes a step before each of its calls that writes."""

    def __init__(self, target, step, path=None):
        self._target, self._step, self._path = target, step, path

    def __getattr__(self, name):
        attribute = getattr(self._target, name)
        if name == "open_output_stream":
            return lambda path, **options: _Stepping(attribute(path, **options), self._step, path)
        if name in ("write", "copy_file", "delete_file"):
            return _after(lambda *arguments: self._step(name, _kind_of(self._path or arguments[-1])), attribute)
        return attribute

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._target.close()


def _kind_of(path):
    folder = os.path.basename(os.path.dirname(path))
    return folder if folder in (COMMITS, RECEIPTS, WRITERS) else "data"


def _after(step, function):
    def stepping(*arguments, **options):
        step(*arguments)
        return function(*arguments, **options)

    return stepping


def arm(at, fault, patch=setattr):
    """Calls `fault` with the name of the write step of this number, before that step.

    On disk every step of every file counts. Of steps that only repeat one another between two commits, the first
    stands for all: syncing one more folder, and on S3, where a step costs ten times as much, one more file of a kind.
    """
    steps, taken, lock = itertools.count(), set(), threading.Lock()

    def step(name, kind=None):
        with lock:
            if kind and (name, kind) in taken:
                return
            taken.add((name, kind))
            is_due = next(steps) == at
        if is_due:
            fault(name)

    def step_on_s3(name, kind):
        step(name, kind)
        if name == "copy_file":
            taken.clear()

    def replace(source, target):
        step("replace")
        taken.clear()

    def sync(descriptor):
        step("fsync", "folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else None)

    for name, before in {"fsync": sync, "replace": replace, "unlink": lambda path: step("unlink")}.items():
        patch(os, name, _after(before, getattr(os, name)))
    real = s3._file_system
    patch(s3, "_file_system", lambda: _Stepping(real(), step_on_s3))


def main(store, prefix, *arguments):
    # One run on a copy on disk loads all that the others will need.
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        copy_store(store, scratch)
        run([each.replace("{store}", scratch) for each in arguments])
    for at in itertools.count():
        copy = f"{prefix}/{at}"
        if (child := os.fork()) == 0:
            try:
                os.dup2(2, 1)
                copy_store(store, copy)
                arm(at, lambda step: os.kill(os.getpid(), signal.SIGKILL))
                os._exit(run([each.replace("{store}", copy) for each in arguments]))
            finally:
                sys.excepthook(*sys.exc_info())
                os._exit(1)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)
        print(copy, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
