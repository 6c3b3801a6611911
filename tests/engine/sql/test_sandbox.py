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


def test_an_export_has_the_same_bounds_and_leaves_no_file(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with open_database(runs.mixed) as database:
        sandbox = Sandbox(database)
        assert sandbox.export("FROM range(200000)", "csv").split() == [b"range", *(b"%d" % n for n in range(200_000))]
        for query in (f"FROM '{tmp_path}/*/*/rows'", f"COPY sessions TO '{runs.mixed}/copy.csv'"):
            with pytest.raises(UsageError, match="here"):
                sandbox.export(query, "csv")
        with pytest.raises(DroppedDataError):
            sandbox.export("SELECT response_body FROM network", "json")
        for rows in (1000, 10**14):
            with pytest.raises(UsageError, match="over the limit of 1"):
                sandbox.export(f"FROM range({rows})", "csv", max_bytes=1000)
        with pytest.raises(UsageError, match=r"limit of 0\.1 s"):
            sandbox.export("SELECT sum(hash(range)) FROM range(1e14::BIGINT)", "json", seconds=0.1)
    assert list(tmp_path.iterdir()) == []
