"""Worker processes on this machine, each on a pipe of its own, so that one that dies is noticed at once.

loky's executor is as fast, but its workers share one queue, and it waits for ever if one dies while it sends a result.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from trailsift.snapshot.errors import TrailsiftError

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

# PyArrow starts this one when it is imported, and it is made to survive a fork.
_HARMLESS_THREAD = "jemalloc_bg_thd"


def _context() -> Any:
    """A fork spares each worker a third of a second of imports, which for two is half of a small survey's CPU time.

    It is only safe on Linux while no other thread runs: not in a notebook, nor once Polars or DuckDB has started its
    threads. Otherwise loky starts a new Python, without running the caller's script again.
    """
    with suppress(OSError):
        threads = [(task / "comm").read_text().strip() for task in Path("/proc/self/task").iterdir()]
        if len(threads) - threads.count(_HARMLESS_THREAD) == 1:
            return multiprocessing.get_context("fork")
    from loky.backend import get_context

    return get_context("loky")


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def _work(pipe: Any, parent: int) -> None:
    # Ctrl-C reaches the whole process group. The parent alone answers it, by stopping the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Whatever a survey prints must not end up among the results.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    gc.freeze()
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send_bytes(_answer(pipe.recv_bytes()))


def _answer(request: bytes) -> bytes:
    try:
        function, task = pickle.loads(request)
        return pickle.dumps((function(task), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        if not isinstance(error, TrailsiftError):
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return bytes(cloudpickle.dumps((None, error)))
    finally:
        sys.stderr.flush()


def _died(process: Any) -> TrailsiftError:
    process.join(5)
    code = process.exitcode or 0
    return TrailsiftError(
        f"A worker process died ({f'signal {-code}' if code < 0 else f'exit code {code}'}), so the run was stopped. "
        "It may have run out of memory, or a survey may have crashed it. Try fewer --jobs, or --jobs 1 to see where."
    )


def map_on_processes(
    function: Callable[[_Task], _Result], tasks: Sequence[_Task], jobs: int
) -> Generator[_Result, None, None]:
    if multiprocessing.current_process().daemon:
        # A worker of some other pool, which may start no processes of its own.
        yield from map(function, tasks)
        return
    context = _context()
    processes: dict[Any, Any] = {}
    try:
        for _ in range(jobs):
            pipe, far_end = context.Pipe()
            process = context.Process(target=_work, args=(far_end, os.getpid()), daemon=True)
            with warnings.catch_warnings():
                # Python 3.12 counts the harmless thread too.
                warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
                process.start()
            processes[pipe] = process
            far_end.close()
        yield from _share_out(function, tasks, processes)
    finally:
        for process in processes.values():
            if process.exitcode is None:
                os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        for pipe, process in processes.items():
            process.join()
            pipe.close()


def _share_out(function: Callable[[Any], Any], tasks: Sequence[Any], processes: dict[Any, Any]) -> Iterator[Any]:
    idle, sent, given = list(processes), 0, 0
    busy: dict[Any, int] = {}
    answers: dict[int, bytes] = {}
    while given < len(tasks):
        try:
            for pipe in wait(list(busy), 0 if given in answers or not busy else 1):
                answers[busy.pop(pipe)] = pipe.recv_bytes()  # type: ignore[union-attr]
                idle.append(pipe)
            while idle and sent < min(len(tasks), given + 2 * len(processes)):
                pipe = idle.pop()
                pipe.send_bytes(cloudpickle.dumps((function, tasks[sent])))
                busy[pipe], sent = sent, sent + 1
        except (EOFError, OSError):
            raise _died(processes[pipe]) from None
        # A child of a dead worker may hold its pipe open.
        if dead := [processes[pipe] for pipe in busy if processes[pipe].exitcode is not None]:
            raise _died(dead[0])
        if given in answers:
            result, error = pickle.loads(answers.pop(given))
            if error is not None:
                raise error
            given += 1
            yield result
