"""The same tasks on a Dask cluster. Dask places them, and runs again those of a worker that dies."""

import logging
import pickle
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import cloudpickle

from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.snapshot.extras import missing_extra

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
# Tasks keep the interpreter busy and set its global state, so threads of one worker would gain nothing and may clash.
_ONE_AT_A_TIME = threading.Lock()


def _run(request: bytes) -> bytes:
    """Bytes both ways, since Dask would look for tasks of its own inside tuples and lists."""
    with _ONE_AT_A_TIME:
        function, task = pickle.loads(request)
        return pickle.dumps(function(task), pickle.HIGHEST_PROTOCOL)


def map_on_cluster(
    function: Callable[[_Task], _Result], tasks: Sequence[_Task], address: str
) -> Generator[_Result, None, None]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("--cluster", "Dask", "cluster") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"{address} is not a scheduler's address, such as tcp://HOST:8786 ({error}).") from None
    except OSError as error:
        raise TrailsiftError(f"No Dask scheduler answers at {address} ({error}).") from None
    under_way: deque[Any] = deque()
    try:
        for task in tasks:
            under_way.append(client.submit(_run, cloudpickle.dumps((function, task)), pure=False))
            while len(under_way) >= 2 * _workers(client):
                yield _result(client, under_way.popleft())
        while under_way:
            yield _result(client, under_way.popleft())
    except distributed.KilledWorker as error:
        raise TrailsiftError(
            f"One task killed {error.allowed_failures + 1} workers in a row, so the run was stopped. They may have "
            "run out of memory, or a survey may have crashed them. Their logs say which."
        ) from None
    except ImportError as error:
        raise TrailsiftError(f"A worker lacks a package ({error}). Install the same ones everywhere.") from None
    except Exception as error:
        # A client without its scheduler fails in many ways.
        if client.status == "running" and not isinstance(error, CancelledError | distributed.comm.CommClosedError):
            raise
        raise TrailsiftError(f"The scheduler at {address} was lost, so the run was stopped. Run it again.") from None
    finally:
        # Closing it while it tries to reconnect logs a traceback.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        client.close()
        log.disabled = was_disabled


def _workers(client: Any) -> int:
    """How many there are. Dask would wait for ever for the first, so this waits as long as it does to connect."""
    import dask.config

    try:
        client.wait_for_workers(1, timeout=dask.config.get("distributed.comm.timeouts.connect"))
    except TimeoutError:
        raise TrailsiftError(f"The cluster at {client.scheduler.address} has no workers. Start some.") from None
    return max(1, len(client.nthreads()))


def _result(client: Any, future: Any) -> Any:
    while True:
        was_done = future.done()
        try:
            return pickle.loads(future.result(timeout=None if was_done else 1))
        except TimeoutError:
            if was_done:
                raise
        if not future.done():
            _workers(client)
