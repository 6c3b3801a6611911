"""Which rows the tables show, from any input."""

import json
import shutil
import tempfile

import pytest

from support import cli
from trailsift.engine import open_store
from trailsift.engine.sql import open_database, resolve_where
from trailsift.engine.sql.tables import TABLES
from trailsift.snapshot import SessionFilter, StoreError, UsageError, pack
from trailsift.surveys import Finding, Label, survey


def value(database, sql, *parameters):
    [row] = database.rows(sql, parameters)
    [cell] = row.values()
    return cell


def contents(database, tables=TABLES):
    queries = {name: f"SELECT COLUMNS(*) FROM {name} ORDER BY ALL" for name in tables}
    return {name: database.rows(query) for name, query in queries.items()}


def test_directories_zips_and_a_store_give_the_same_rows(runs, tmp_path, monkeypatch):
    zips = [shutil.make_archive(tmp_path / each.name, "zip", each.parent, each.name) for each in runs.sessions[1:3]]
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    query = "; ".join(f"SELECT COLUMNS(*) FROM {name}" for name in TABLES)
    with open_database(runs.kept) as store, open_database([runs.sessions[0], *zips], query=query, jobs=1) as files:
        assert files.session_ids == set(runs.ids[:3])
        tables = TABLES.keys() - {"sessions"}
        assert contents(files, tables) == contents(store.only(files.session_ids), tables)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(length(Response_Body)) FROM Network",
        "SELECT max(length(l::VARCHAR)) FROM trailblaze_logs l",
        "SELECT count(*) FROM session_files",
    ],
)
def test_nothing_refuses_over_directories(runs, query):
    with open_database(runs.kept) as store, open_database(runs.sessions[0], query=query) as files:
        assert value(files, query) == value(store.only(runs.ids[:1]), query) > 0


def test_only_the_winning_copy_of_a_session_shows(runs, tmp_path):
    sessions = [shutil.copytree(each, tmp_path / each.name) for each in runs.sessions[:3]]
    store = tmp_path / "it's a [store]=1*"
    pack(sessions, store, jobs=1)
    for round, changed in enumerate((sessions[:2], sessions[1:])):
        for session in changed:
            (session / "device.log").write_text(f"round {round}\n")
        pack(changed, store, jobs=1)
    with open_database(store) as database:
        assert value(database, "SELECT list(text ORDER BY session_id) FROM device_log") == [
            f"round {round}" for round in (0, 1, 1)
        ]
        assert value(database, "SELECT count(*) FROM sessions") == 3


def test_a_session_in_two_stores_counts_once_and_a_differing_one_is_reported(runs, tmp_path):
    with open_database([runs.light, runs.kept]) as database:
        assert (value(database, "SELECT count(*) FROM sessions"), database.unreadable) == (6, [])
        assert value(database, "SELECT count(response_body) FROM network") > 0
    changed = shutil.copytree(runs.sessions[0], tmp_path / runs.ids[0])
    (changed / "device.log").write_text("other\n")
    done = cli("sql", changed, runs.light, "SELECT count(*) AS n FROM sessions", "--format=csv", code=2)
    assert done.stdout == "n\n6\n"
    assert runs.ids[0] in done.stderr and "trailsift-" not in done.stderr


@pytest.mark.parametrize("damage", ["missing", "flipped"])
def test_a_missing_or_damaged_file_is_an_error_that_names_it(runs, tmp_path, damage):
    store = shutil.copytree(runs.light, tmp_path / "store")
    [file] = (store / "network").iterdir()
    data = bytearray(file.read_bytes())
    data[len(data) // 3] ^= 1
    file.unlink() if damage == "missing" else file.write_bytes(data)
    assert file.name in cli("sql", store, "SELECT count(*) FROM network", code=2).stderr
    assert open_store(store).sql("SELECT count(*) FROM tools").item() > 0


def test_a_file_that_goes_while_the_store_is_open_is_named_too(runs, tmp_path):
    store = open_store(shutil.copytree(runs.light, tmp_path / "store"))
    store.sql("SELECT count(*) FROM network")
    [file] = (tmp_path / "store/network").iterdir()
    file.unlink()
    for read in (lambda: store.sql("SELECT max(path) FROM network"), store.table("network").collect):
        with pytest.raises(StoreError, match=file.name):
            read()


def test_filters_narrow_every_table(demo):
    everything = open_store(demo.store)
    failed = everything.sql("SELECT session_id FROM sessions WHERE platform = 'ios' AND failed")["session_id"]
    for filter in (
        SessionFilter(platform="iOS", outcome="failed"),
        SessionFilter(platform="ios", where="failed -- so far"),
        SessionFilter(where="session_id IN (SELECT session_id FROM tools WHERE NOT successful) AND platform = 'ios'"),
    ):
        narrowed = open_store(demo.store, filter).sql("SELECT DISTINCT session_id FROM network")
        assert set(narrowed["session_id"]) == set(failed) != set()
    resolved = resolve_where(demo.store, filter)
    assert (resolved.where, resolved.session_ids) == (None, set(failed))
    assert resolve_where("not opened", plain := SessionFilter(platform="ios")) is plain


def test_skipped_trails_follow_the_filters(demo):
    [skip] = open_store(demo.store).sql("FROM skipped").to_dicts()
    assert len(open_store(demo.store, SessionFilter(trail=skip["test_key"])).sql("FROM skipped")) == 1
    assert len(open_store(demo.store, SessionFilter(trail="another")).sql("FROM skipped")) == 0


@pytest.mark.parametrize("where", ["nope = 1", "failed AND", "true); SELECT (1"])
def test_a_bad_condition_is_misuse(runs, where):
    for inputs in (runs.light, runs.sessions[0]):
        with pytest.raises(UsageError, match="--where takes one SQL condition"):
            resolve_where(inputs, SessionFilter(where=where))


def test_every_table_has_its_columns_even_with_no_sessions(runs):
    with open_database(runs.kept) as database:
        nothing = database.only([])
        for name in TABLES:
            assert nothing.rows(f"DESCRIBE {name}") == database.rows(f"DESCRIBE {name}")
            assert nothing.rows(f"FROM {name}") == []


def test_no_extension_is_fetched(runs):
    with open_database(runs.light) as database:
        settings = "SELECT list(value) FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        assert value(database, settings) == ["false", "false"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("route('/v2/orders/8812/items/1f0439adb525?page=2')", "/v2/orders/{id}/items/{id}"),
        ("route('/users/3f2c1a9e-8b7d-4c6e-9f10-2a3b4c5d6e7f/ord_7/C338373/')", "/users/{id}/{id}/{id}/"),
        ("route('/users/ada@example.com')", "/users/{id}"),
        ("route('/oauth2/v1beta1/2fa/checkout-v2/feed')", "/oauth2/v1beta1/2fa/checkout-v2/feed"),
        ("route(NULL)", None),
        ("mask('Order 1234567 or a1b2c3d or ord_8f3a2b took 12.5 s')", "Order <n> or <n> or ord_<n> took <n>"),
        ("mask('at 2026-01-02T10:11:12.5Z, 0x7f and 5000ms')", "at <time>, <n> and <n>"),
        ("mask('3f2c1a9e-8b7d-4c6e-9f10-2a3b4c5d6e7f faded')", "<n> faded"),
    ],
)
def test_text_macros(runs, expression, expected):
    assert open_store(runs.light).sql(f"SELECT {expression}").item() == expected


def test_step_at_agrees_with_the_objectives(runs):
    with open_database(runs.light) as database:
        steps = database.rows("FROM objectives ORDER BY start_ms, step")
        rows = database.rows("SELECT session_id, time_ms, step_at(session_id, time_ms) AS step FROM network")
    for row in rows:
        running = [
            step["step"]
            for step in steps
            if step["session_id"] == row["session_id"] and step["start_ms"] <= row["time_ms"] <= step["end_ms"]
        ]
        assert row["step"] == (running[-1] if running else None)
    assert {None, 1, 2} <= {row["step"] for row in rows}


def test_a_store_in_a_notebook(runs):
    store = open_store(runs.light)
    assert repr(store) == f"<Store {runs.light}: 6 sessions>"
    assert "response_body" in store._repr_html_()
    frame = store.sql("SELECT sum(1) AS a, $name AS a, tags FROM sessions GROUP BY ALL", {"name": "it's"})
    assert frame.to_dicts() == [{"a": 6, "a_1": "it's", "tags": json.dumps({})}]
    assert frame["a"].dtype.is_integer()
    with pytest.raises(UsageError, match="is not a store"):
        open_store(runs.sessions[0])


def test_stored_results_are_the_latest_for_each_unchanged_session(runs, tmp_path):
    sessions = [shutil.copytree(each, tmp_path / each.name) for each in runs.sessions[:2]]
    pack(sessions, location := tmp_path / "store", jobs=1)

    def write(summary):
        @survey
        def logins(session):
            request = session.network.filter(path="/v2/login")[0]
            return [Finding(f"{summary} {n}", [request, session.tools.all()[n]], {"n": n}) for n in range(2)]

        @logins.label
        def signed_in(batch):
            return Label("signed in", findings=batch.findings)

        store = open_store(location)
        assert store.survey([logins], write=True, jobs=1).ok
        assert store.sql("SELECT min(summary) FROM findings").item() == f"{summary} 0"

    write("first")
    write("second")
    with open_database(location) as database:
        assert (
            value(database, "SELECT list(summary ORDER BY summary) FROM findings")
            == ["second 0"] * 2 + ["second 1"] * 2
        )
        assert value(database, "SELECT count(*) FROM findings WHERE finding_index = (data ->> 'n')::INT") == 4
        cited = "SELECT list(path) FROM evidence JOIN network USING (session_id, file, line) WHERE evidence_index = 0"
        assert value(database, cited) == ["/v2/login"] * 4
        assert value(database, "SELECT list(name) FROM labels") == ["signed in"] * 2
        assert value(database, "SELECT count(*) FROM surveyed WHERE NOT skipped AND errors IS NULL") == 2
    (sessions[0] / "device.log").write_text("changed\n")
    pack(sessions, location, jobs=1)
    with open_database(location) as database:
        for table in ("surveyed", "findings", "evidence", "labels"):
            assert value(database, f"SELECT list(DISTINCT session_id) FROM {table}") == [runs.ids[1]]


def test_a_store_surveys_only_its_own_sessions(runs):
    @survey
    def started(session):
        return Finding("started", [session.tools.all()[0]])

    store = open_store(runs.light, SessionFilter(session_ids=runs.ids[:3]))
    assert [finding.session for finding in store.survey([started], jobs=1).findings] == runs.ids[:3]
    narrower = SessionFilter(where=f"session_id >= '{runs.ids[2]}'")
    assert [finding.session for finding in store.survey([started], filter=narrower, jobs=1).findings] == [runs.ids[2]]
