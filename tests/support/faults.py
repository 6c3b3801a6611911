"""Faults at the write steps of a command.

`python -m support.faults STORE PREFIX ARGUMENT...` runs the command on copies of a store, kills it at each step in
turn, and prints where the copies are. It imports everything once and starts no thread, so each run can be a fork.
"""

import itertools
import os
import signal
import sys
from contextlib import redirect_stdout
from tempfile import TemporaryDirectory

from support.stores import copy_store
from trailsift.cli.main import run
from trailsift.snapshot.inputs import s3


class _Stepping:
    """Stands for an object, and takes a step before each of its calls that writes."""

    def __init__(self, target, step):
        self._target, self._step = target, step

    def __getattr__(self, name):
        attribute = getattr(self._target, name)
        if name == "open_output_stream":
            return lambda *arguments, **options: _Stepping(attribute(*arguments, **options), self._step)
        return _after(self._step, name, attribute) if name in ("write", "copy_file", "delete_file") else attribute

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._target.close()


def _after(step, name, function):
    def stepping(*arguments, **options):
        step(name)
        return function(*arguments, **options)

    return stepping


def arm(at, fault, patch=setattr):
    """Calls `fault` with the name of the write step of this number, before that step."""
    steps = itertools.count()

    def step(name):
        if next(steps) == at:
            fault(name)

    for name in ("fsync", "replace", "unlink"):
        patch(os, name, _after(step, name, getattr(os, name)))
    real = s3._file_system
    patch(s3, "_file_system", lambda: _Stepping(real(), step))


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
