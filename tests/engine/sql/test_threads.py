"""Queries that run side by side."""

import pytest

from trailsift.engine.sql.opening import database_of
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot.errors import TrailsiftError

ENDLESS = "SELECT count(*) FROM range(1_000_000_000_000_000) WHERE hash(range) = 0"


def test_ctrl_c_stops_the_queries_of_a_pool_within_a_pool():
    with database_of({}) as database:

        def nested():
            with side_by_side() as inner:
                return inner.submit(database.fork().rows, ENDLESS).result()

        def interrupted():
            with side_by_side() as pool:
                started.append(pool.submit(nested))
                while not started[0].running():
                    database.rows("SELECT 1")
                raise KeyboardInterrupt

        started = []
        with pytest.raises(KeyboardInterrupt):
            interrupted()
        with pytest.raises(TrailsiftError, match="stopped"):
            started[0].result()
