"""The locked-down mode behind `trailsift serve`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from trailsift.engine.sql import open_database
from trailsift.engine.sql.sandbox import Sandbox
from trailsift.snapshot import DroppedDataError, UsageError


@pytest.fixture
def database(runs):
    with open_database(runs.mixed) as opened:
        yield opened


def test_queries_run_from_many_threads_with_the_usual_refusals(database):
    sandbox = Sandbox(database)
    queries = ["SELECT route(path), step_at(session_id, time_ms) FROM network", "FROM network", "SHOW TABLES"] * 3
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda query: sandbox.run(query, max_rows=5), queries))
    assert all(len(answer.rows) == 5 and answer.more for answer in answers)
    assert answers[0].numeric == [False, True]
    assert "response_body" in answers[1].notes[0]
    with pytest.raises(DroppedDataError):
        sandbox.run("SELECT max(response_body) FROM network")


def test_nothing_but_the_tables_can_be_reached(runs, database, tmp_path):
    sandbox = Sandbox(database)
    (outside := tmp_path / "outside.csv").write_text("a\n1\n")
    inside = next((runs.mixed / "network").iterdir())
    before = sorted(runs.mixed.rglob("*"))
    for query in (
        f"FROM '{outside}'",
        f"FROM '{inside}'",
        f'FROM "{inside.with_suffix("")}".parquet',
        f"DESCRIBE '{inside}'",
        f"SELECT (SELECT count(*) FROM read_parquet('{inside}'))",
        f"FROM query('FROM ''{inside}''')",
        f"COPY sessions TO '{runs.mixed}/copy.csv'",
        f"SELECT 1; ATTACH '{runs.mixed}/new.db'",
        f"EXPLAIN ANALYZE COPY sessions TO '{runs.mixed}/copy.csv'",
        "CREATE TABLE shared AS SELECT 1",
        "SET enable_external_access = true",
    ):
        with pytest.raises(UsageError, match="here"):
            sandbox.run(query)
    assert sorted(runs.mixed.rglob("*")) == before
    with pytest.raises(UsageError, match="Permission"):
        database.rows(f"FROM '{outside}'")


def test_a_long_query_is_stopped(database):
    sandbox = Sandbox(database)
    with pytest.raises(UsageError, match=r"limit of 0\.1 s"):
        sandbox.run("SELECT sum(hash(range)) FROM range(1e14::BIGINT)", seconds=0.1)
    assert sandbox.run("SELECT 1").rows == [("1",)]
