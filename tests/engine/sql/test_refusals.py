"""Dropped data refuses to be read, in SQL and in Polars, and kept data reads as it does in the files."""

import json

import polars as pl
import pytest

from trailsift.engine import open_store
from trailsift.engine.sql import open_database
from trailsift.snapshot import DroppedDataError, SessionFilter, UsageError

WAYS_TO_READ = [
    "SELECT {c} FROM {t}",
    "SELECT count(*) FROM {t} WHERE {c} LIKE '%no such text%'",
    "SELECT count(*) FROM {t} WHERE {c} IS NULL",
    "SELECT count({c}) FROM {t}",
    "SELECT count(*) FROM {t} WHERE try({c} ->> '$..anything') IS NOT NULL",
    "SELECT count(*) FROM {t} GROUP BY coalesce({c}::VARCHAR, '')",
    "SELECT max(line) FROM (SELECT line, rank() OVER (ORDER BY {c}) AS r FROM {t}) WHERE r = 1",
    "SELECT count(*) FROM sessions s JOIN {t} x ON s.title = x.{c}::VARCHAR",
    'WITH everything AS (SELECT * FROM {t}) SELECT max(length("{c}")) FROM everything',
    "SELECT *, {c} FROM {t}",
    "SELECT COLUMNS('^{c}$') FROM {t}",
    "SELECT max(length(to_json(x))) FROM {t} x",
    "SELECT count(*) FROM (SELECT DISTINCT * FROM {t})",
    "SELECT max({c}) FROM query_table('{t}')",
    "CREATE OR REPLACE TEMP TABLE copied AS FROM {t}; SELECT max({c}) FROM copied",
]
GUARDED = [
    ("network", "response_body", "bodies"),
    ("network", "request_body", "bodies"),
    ("events", "data", "bodies"),
    ("trailblaze_logs", "llm_messages", "llm"),
    ("trailblaze_logs", "log", "(trees|llm)"),
]


@pytest.mark.parametrize(("table", "column", "part"), GUARDED)
def test_every_way_to_read_a_dropped_column_refuses_and_works_once_it_is_kept(runs, table, column, part):
    with open_database(runs.light) as light, open_database(runs.kept) as kept:
        for template in WAYS_TO_READ:
            query = template.format(t=table, c=column)
            with pytest.raises(DroppedDataError, match=rf"{table}\.\w+ of session .* --keep \w+") as raised:
                light.rows(query)
            assert raised.value.session_id in runs.ids
            assert kept.rows(query), query
        with pytest.raises(DroppedDataError, match=rf"--keep {part}.*WHERE NOT {column}_dropped") as raised:
            light.read(f"SELECT {column} FROM {table}", lambda rows: rows.to_arrow_table())
        assert raised.value.field == f"{table}.{column}"


@pytest.mark.parametrize(("table", "column", "part"), GUARDED)
def test_a_mixed_store_refuses_only_for_the_sessions_that_lack_the_part(runs, table, column, part):
    count = f"SELECT count(*) AS n FROM {table} WHERE {column} LIKE '%t%'"
    with open_database(runs.mixed) as mixed, open_database(runs.kept) as kept:
        expected = kept.only(runs.ids[:2]).rows(count)
        assert expected[0]["n"] > 0
        assert mixed.only(runs.ids[:2]).rows(count) == expected
        assert mixed.rows(f"{count} AND session_id IN (?, ?)", runs.ids[:2]) == expected
        assert mixed.rows(f"{count} AND NOT {column}_dropped")[0]["n"] >= expected[0]["n"]
        for _ in range(3):
            with pytest.raises(DroppedDataError) as raised:
                mixed.only(runs.ids[:3]).rows(count)
            assert raised.value.session_id == runs.ids[2]


def test_what_a_session_never_had_is_null_and_light_cells_stay_readable(runs):
    with open_database(runs.light) as database:
        assert database.rows("SELECT count(driver_migration_tree_node) AS n FROM trailblaze_logs") == [{"n": 0}]
        assert database.rows("SELECT DISTINCT response_body FROM network WHERE id = 'long'") == [
            {"response_body": None}
        ]
        bodies = database.rows("SELECT request_body FROM network WHERE path = '/v2/login'")
        assert all("email" in row["request_body"] for row in bodies) and len(bodies) == 6


def test_kept_logs_bodies_and_files_are_those_of_the_directories(runs):
    by_id = {session.name: session for session in runs.sessions}
    with open_database(runs.kept) as database:
        logs = database.rows("SELECT session_id, file, log FROM trailblaze_logs")
        files = database.rows("SELECT session_id, file, text, image FROM session_files")
        bodies = database.rows("SELECT session_id, request_body[:8] AS start FROM network WHERE id = 'long' ORDER BY 1")
    assert len(logs) == sum(len(list(session.glob("[0-9]*.json"))) for session in runs.sessions)
    for row in logs:
        assert json.loads(row["log"]) == json.loads((by_id[row["session_id"]] / row["file"]).read_bytes())
    assert any(row["image"] for row in files)
    for row in files:
        assert (row["image"] or row["text"].encode()) == (by_id[row["session_id"]] / row["file"]).read_bytes()
    assert [row["start"] for row in bodies] == [f"upload {position}" for position in range(6)]


def test_the_list_of_files_refuses_where_it_was_not_kept(runs):
    with open_database(runs.mixed) as database:
        with pytest.raises(DroppedDataError, match="--keep files"):
            database.rows("SELECT count(*) FROM session_files")
        listed = database.rows("SELECT DISTINCT session_id FROM session_files WHERE NOT text_dropped ORDER BY 1")
        assert [row["session_id"] for row in listed] == runs.ids[:2]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM network",
        "FROM network WHERE path != 'response_body' -- request_body",
        "SELECT n.* FROM network n JOIN sessions USING (session_id)",
        "WITH slow AS (SELECT * FROM network) SELECT DISTINCT * FROM slow ORDER BY ALL",
        "FROM network UNION ALL FROM network",
    ],
)
def test_an_outermost_star_leaves_guarded_columns_out_and_says_so(runs, query):
    store = open_store(runs.light)
    with pytest.warns(UserWarning, match="leaves out request_body, response_body"):
        frame = store.sql(query)
    assert "response_body" not in frame.columns
    assert frame["response_body_dropped"].any()
    with pytest.raises(DroppedDataError):
        store.sql("SELECT response_body FROM network")


@pytest.mark.filterwarnings("error")
def test_a_star_keeps_what_is_readable_or_only_shares_a_name(runs):
    assert "response_body" in open_store(runs.kept).sql("FROM network").columns
    store = open_store(runs.light)
    assert store.sql("SELECT * FROM (SELECT count(*) AS n FROM network)").columns == ["n"]
    assert "response_body" in store.sql("DESCRIBE network")["column_name"]
    with pytest.warns(UserWarning, match="leaves out data"):
        assert store.sql("FROM events JOIN findings USING (session_id)").columns.count("data") == 1


def test_a_users_view_reads_kept_payloads_and_still_refuses(runs):
    for location in (runs.kept, runs.light):
        with open_database(location) as database:
            database.rows("CREATE TEMP VIEW mine AS FROM network")
            database.rows("SELECT * FROM network LIMIT 1")
            database.rows("SELECT path FROM network LIMIT 1")
            if location == runs.kept:
                assert database.rows("SELECT count(response_body) AS n FROM mine")[0]["n"] > 0
            else:
                with pytest.raises(DroppedDataError):
                    database.rows("SELECT count(response_body) FROM mine")


def test_a_lazy_table_leaves_guarded_columns_out_unless_they_are_asked_for(runs):
    store = open_store(runs.mixed)
    assert "response_body" not in store.table("network").collect().columns
    bodies = store.table("network", ["session_id", "response_body", "response_body_dropped"])
    has_brace = pl.col("response_body").str.contains("{", literal=True)
    for frame in (bodies, bodies.filter(has_brace), bodies.filter(pl.col("response_body").is_null()).select(pl.len())):
        with pytest.raises(DroppedDataError, match=rf"response_body of session ({'|'.join(runs.ids[2:])}) .*bodies"):
            frame.collect()
    expected = store.sql("SELECT count(*) FROM network WHERE NOT response_body_dropped AND response_body LIKE '%{%'")
    assert len(bodies.filter(~pl.col("response_body_dropped")).filter(has_brace).collect()) == expected.item() > 0
    assert bodies.select(pl.len()).collect().item() == store.sql("SELECT count(*) FROM network").item()
    with pytest.raises(UsageError, match="Did you mean 'status'"):
        store.table("network", "statsu")


def test_a_lazy_table_has_the_rows_of_the_view_and_outlives_its_store(runs):
    filter = SessionFilter(session_ids=runs.ids[1:4])
    store = open_store(runs.kept, filter)
    other = open_store(runs.kept, filter)
    frames = {name: other.table(name) for name in store.sql("SHOW TABLES")["name"]}
    del other
    for name, lazy in frames.items():
        expected = store.sql(f"FROM {name}")
        order = [each for each in ("session_id", "file", "line") if each in expected.columns]
        assert lazy.collect().sort(order).equals(expected.sort(order)), name
    network = store.table("network")
    posts = network.filter(pl.col("method") == "POST").head(3).collect()
    assert posts["method"].to_list() == ["POST"] * 3
    assert len(network.join(network, on=["session_id", "id"]).collect()) == len(network.collect())
