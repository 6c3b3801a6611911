"""`trailsift sql` and `trailsift info`."""

import csv
import io
import json
import signal
import subprocess
import time

import pyarrow.parquet as pq
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from support import COMMAND, ROOT, cli, trailsift
from trailsift.cli.main import run

COUNT = "SELECT count(*) AS n FROM sessions"


def test_the_formats_hold_the_same_rows(runs, tmp_path):
    query = "SELECT session_id, status, sum(duration_ms) AS ms FROM network WHERE ok GROUP BY ALL ORDER BY ALL; -- all"
    rows = json.loads(cli("sql", runs.light, query, "--format", "JSON").stdout)
    as_text = [[str(cell) for cell in row.values()] for row in rows]
    assert len(rows) >= 6
    assert [line.split() for line in cli("sql", runs.light, query).stdout.splitlines()[2:]] == as_text
    for name in ("rows.csv", "rows.parquet", "rows.anything"):
        assert cli("sql", runs.light, query, "--out", tmp_path / name).stdout == ""
    assert list(csv.reader((tmp_path / "rows.csv").read_text().splitlines())) == [list(rows[0]), *as_text]
    assert pq.read_table(tmp_path / "rows.parquet").to_pylist() == rows
    assert json.loads((tmp_path / "rows.anything").read_text()) == rows


def test_a_large_result_is_whole_and_in_order(runs):
    done = cli("sql", runs.light, "SELECT range AS n FROM range(130000) ORDER BY n DESC", "--format=csv")
    assert done.stdout.split() == ["n", *map(str, reversed(range(130_000)))]


def test_json_is_valid_nested_and_loses_no_column(runs):
    deep = "{'x': ['-inf'::DOUBLE, -1e-30], 'NaN': 'a \" NaN'}"
    query = f"SELECT 1 AS a, 2 AS a, 'nan'::DOUBLE AS nan, {deep} AS deep, tags FROM sessions"
    rows = json.loads(cli("sql", runs.light, query, "--format=json").stdout, parse_constant=pytest.fail)
    assert rows[0] == {"a": 1, "a_1": 2, "nan": None, "deep": {"x": [None, -1e-30], "NaN": 'a " NaN'}, "tags": {}}
    assert json.loads(cli("sql", runs.light, "FROM tools WHERE false", "--format=json").stdout) == []


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(runs):
    query = """SELECT unnest(['=1+1', ' @a', '-2+3', '-2.5', chr(9) || 'x', 'a=b']) AS "=head", -1 AS n"""
    rows = list(csv.reader(io.StringIO(cli("sql", runs.light, query, "--format=csv").stdout)))
    assert [row[0] for row in rows] == ["'=head", "'=1+1", "' @a", "'-2+3", "-2.5", "'\tx", "a=b"]
    assert rows[1][1] == "-1"
    assert cli("sql", runs.light, "SELECT chr(27) || '[2J' || chr(10) || 'x'").stdout.endswith("\n\\x1b[2J x\n")


def test_a_query_comes_from_an_argument_a_file_or_stdin(runs, tmp_path):
    saved = tmp_path / "my query.sql"
    saved.write_bytes(b"\xef\xbb\xbf-- how many\r\nSET VARIABLE x = 1;\r\n\r\n" + COUNT.encode() + b";\r\n-- end")
    for arguments, options in (
        ([runs.light, "--file", saved], {}),
        ([runs.light, saved], {}),
        ([runs.light], {"stdin": COUNT}),
        ([runs.light, "-"], {"stdin": COUNT}),
        ([COUNT], {"env": {"TRAILSIFT_STORE": runs.light}}),
        ([*runs.sessions, COUNT, "--jobs=1"], {}),
    ):
        assert cli("sql", *arguments, "--format=csv", **options).stdout == "n\n6\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["SELEC 1"], "syntax error"),
        (["SELECT statsu FROM network"], '"status"'),
        (["FROM netwrk"], "Did you mean 'network'"),
        (["--", "-- nothing"], "empty"),
        ([], "empty"),
        (["no/such/store"], "not a file or directory"),
        (["SELECT '\udcff'"], "not UTF-8"),
        (["--file", "missing.sql"], "Cannot read missing.sql"),
        (["SELECT 1", "--out", "missing/rows.csv"], "folder that exists"),
        (["SELECT 1", "--format", "xml"], "xml"),
    ],
)
def test_misuse_exits_3_and_names_the_cause(runs, arguments, cause):
    done = cli("sql", runs.light, *arguments, code=3)
    assert (done.stdout, cause in done.stderr) == ("", True), done.stderr


def test_a_refusal_exits_2_and_writes_nothing(runs, tmp_path):
    (out := tmp_path / "rows.csv").write_text("before")
    late = "SELECT range::VARCHAR FROM range(300000) UNION ALL SELECT response_body FROM network"
    for destination in (["--out", out], ["--format=csv"]):
        done = cli("sql", runs.light, late, *destination, code=2)
        assert (done.stdout, "--keep bodies" in done.stderr) == ("", True)
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "before")


def test_what_is_missing_from_a_result_is_said(runs, tmp_path):
    done = cli("sql", runs.light, "FROM network", "--max-rows=2", "--quiet")
    assert len(done.stdout.splitlines()) == 4
    assert "first 2 rows" in done.stderr and "leaves out request_body, response_body" in done.stderr
    assert "No session has --platform web" in cli("sql", runs.light, COUNT, "--platform=web").stderr
    (broken := tmp_path / "broken.zip").write_text("not a zip")
    done = cli("sql", runs.light, broken, COUNT, "--format=csv", code=2)
    assert (done.stdout, "broken.zip" in done.stderr) == ("n\n6\n", True)


def test_a_query_loads_neither_polars_nor_pyarrow(runs):
    imports = trailsift("sql", runs.light, "FROM network", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "duckdb" in imports and " polars" not in imports and " pyarrow" not in imports


def test_ctrl_c_stops_a_query_without_a_traceback(runs, tmp_path):
    started = tmp_path / "started.csv"
    query = f"COPY (SELECT 1) TO '{started}'; SELECT sum(hash(range)) FROM range(1e14::BIGINT)"
    with subprocess.Popen([*COMMAND, "sql", runs.light, query], stderr=subprocess.PIPE) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        try:
            assert (process.communicate(timeout=30)[1].strip(), process.returncode) == (b"", 130)
        finally:
            process.kill()


@pytest.fixture
def shell(runs, tmp_path, monkeypatch, capsys):
    def type_in(keys):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
        monkeypatch.setattr("sys.stdin.isatty", lambda: True, raising=False)
        with create_pipe_input() as pipe, create_app_session(input=pipe, output=DummyOutput()):
            pipe.send_text(keys + ".quit\r")
            assert run(["sql", str(runs.light)]) == 0
        return capsys.readouterr()

    return type_in


def test_the_shell_goes_on_after_an_error_and_remembers(shell, tmp_path):
    out, err = shell(
        ".format csv\rSELECT response_body FROM network;\r.nope\rhalf a query\x03"
        "SELECT ';' AS a, -- ;\r'x;\ry' AS b\r; -- done\r.schema tools\r"
    )
    assert "--keep bodies" in err and "Unknown command" in err
    assert out.startswith('a,b\n;,"x;\ny"\ntools: Tool calls.')
    history = tmp_path / "trailsift/sql_history"
    assert "SELECT response_body FROM network;" in history.read_text()
    assert history.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("SELECT * FROM s|", ["sessions", "screen_text", "session_files", "skipped", "surveyed"]),
        ("SELECT t.su| FROM tools t", ["successful", "surveyed"]),
        ("SELECT rou|", ["route("]),
        (".sc|", [".schema"]),
    ],
)
def test_the_shell_completes_names(typed, expected):
    from prompt_toolkit.completion import CompleteEvent
    from prompt_toolkit.document import Document

    from trailsift.cli.sql_shell import NameCompleter

    document = Document(typed.replace("|", ""), typed.index("|"))
    assert [each.text for each in NameCompleter().get_completions(document, CompleteEvent())] == expected


def test_info_counts_what_the_sessions_hold(runs):
    info = json.loads(cli("info", runs.mixed, "--format=json").stdout)
    tables = {table["name"]: table for table in info["tables"]}
    assert (info["schemaVersion"], info["sessions"], info["redacted"], info["kept"]["trees"]) == (1, 6, 6, 2)
    assert tables["device_log"]["rows"] == sum((each / "device.log").read_text().count("\n") for each in runs.sessions)
    assert tables["network"]["dropped"]["request_body"] == 4
    assert "trees (2 of 6 sessions)" in cli("info", runs.mixed).stdout
    assert "**Sessions:** 0," in cli("info", runs.mixed, "--platform=web", "--format=markdown").stdout
    assert "is not a store" in cli("info", runs.sessions[0], code=3).stderr


def test_the_schema_is_that_of_the_views_and_its_page_is_current(runs):
    for table in json.loads(cli("info", "--schema", "--format=json").stdout)["tables"]:
        described = json.loads(cli("sql", runs.light, f"DESCRIBE {table['name']}", "--format=json").stdout)
        assert [(each["column_name"], each["column_type"]) for each in described] == [
            (each["name"], each["type"]) for each in table["columns"]
        ]
    page = cli("info", "--schema", "--format=markdown").stdout
    assert (ROOT / "docs/schema.md").read_text(encoding="utf-8") == page, (
        "Run: trailsift info --schema --format markdown > docs/schema.md"
    )
