"""Queries on other threads than the caller's: to use every core, since DuckDB plans on one, and to hear Ctrl-C."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import duckdb

_Value = TypeVar("_Value")
# An interrupt that falls between two of DuckDB's calls is lost, so it is repeated this often.
INTERRUPT_SECONDS = 0.05
_THREADS = 4
# In a pool's threads, `busy` has the connections on which that pool, and any that it started, are running a query.
_thread = threading.local()


@contextmanager
def side_by_side() -> Iterator[ThreadPoolExecutor]:
    """A pool whose work has ended when the block has. No two pieces of work may query the same `Database`."""
    busy: set[duckdb.DuckDBPyConnection] = getattr(_thread, "busy", set())
    pool = ThreadPoolExecutor(_THREADS, initializer=setattr, initargs=(_thread, "busy", busy))
    try:
        try:
            yield pool
        except Exception:
            pool.shutdown(cancel_futures=True)
            raise
        pool.shutdown()
    except KeyboardInterrupt:
        ending = threading.Thread(target=pool.shutdown, kwargs={"cancel_futures": True})
        ending.start()
        while ending.is_alive():
            for connection in busy.copy():
                connection.interrupt()
            ending.join(INTERRUPT_SECONDS)
        raise


def interruptibly(connection: duckdb.DuckDBPyConnection, work: Callable[[], _Value]) -> _Value:
    """A thread that waits inside DuckDB can miss Ctrl-C, so the main thread waits outside it."""
    if threading.current_thread() is threading.main_thread():
        with side_by_side() as pool:
            return pool.submit(lambda: interruptibly(connection, work)).result()
    busy: set[duckdb.DuckDBPyConnection] = getattr(_thread, "busy", set())
    busy.add(connection)
    try:
        return work()
    finally:
        busy.discard(connection)
