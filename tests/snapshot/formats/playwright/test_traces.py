"""What a trace adds to its attempt, and what is said of an attempt without one."""

import json
import zipfile
from urllib.parse import quote_plus

import pyarrow.parquet as pq
import pytest

from support.shop import PASSWORDS, RECORDINGS, USER, rewrite_zip
from trailsift.engine import run_surveys
from trailsift.snapshot.formats.playwright.calls import parsed_title
from trailsift.surveys import rule

RUN = RECORDINGS / "1.66"
PAYS = "test-results/shop-cart-pays-desktop/trace.zip"
FIRST = "session_id = (SELECT min(session_id) FROM sessions)"
never_paid = rule("Never paid", objectives={}, absent={"network": {"path": "/api/pay"}})
quiet = rule("No script error", objectives={}, absent={"device_log": {"tag": "pageerror"}})


@pytest.mark.parametrize("release", ["1.66", "1.44"])
def test_a_trace_fills_every_table(packed, release):
    store = packed(RECORDINGS / release, keep="bodies,screenshots")
    steps = store.rows(f"SELECT step, prompt, status FROM objectives WHERE {FIRST} ORDER BY step")
    assert steps == [(1, "Open the shop", "complete"), (2, "Pay", "failed")]
    within = "JOIN objectives o USING (session_id) WHERE o.step = 2 AND t.time_ms BETWEEN o.start_ms AND o.end_ms"
    calls = store.rows(f"SELECT name, successful, error ^@ 'Error: ' FROM tools t {within} AND {FIRST} ORDER BY t.line")
    assert [calls[0], calls[-1]] == [("click", True, None), ("expect.toHaveText", False, True)]
    requests = store.rows(
        f"SELECT method, path, t.status, request_body, response_body FROM network t {within} AND {FIRST}"
    )
    assert requests == [("POST", "/api/pay", 503, '{"cents":450}', '{"paid": false}')]
    log = store.rows("SELECT DISTINCT tag, level, text FROM device_log")
    assert ("pageerror", "error", "Uncaught TypeError: Cannot read properties of undefined (reading 'percent')") in log
    assert {("console", "info", "shop is ready"), ("stdout", None, "signing in as ada")} <= set(log)
    last = f"{FIRST} QUALIFY step_index = max(step_index) OVER ()"
    screen = dict(store.rows(f"SELECT text, visible FROM screen_text WHERE {last}"))
    shown = ["Tea shop", "Something went wrong", "Pay", "Coupon", "Name", "Key", "Again", "Sign in"]
    assert screen == dict.fromkeys(shown, True) | {"Closed today": False}
    frames = "session_files f JOIN screen_text s ON (f.session_id, f.file) = (s.session_id, s.screenshot)"
    assert {image[:2] for image in store.column(f"SELECT DISTINCT image FROM {frames}")} == {b"\xff\xd8"}


def test_evidence_cites_the_line_inside_the_trace(packed):
    store, trace = packed(RUN / PAYS), zipfile.ZipFile(RUN / PAYS)
    for records, expected in {
        "objectives WHERE step = 2": '"title":"Pay"',
        "tools WHERE NOT successful": "toHaveText",
        "network WHERE status = 503": '"status":503',
        "device_log WHERE level = 'error'": "Failed to load resource",
        "screen_text WHERE text = 'Something went wrong'": "Something went wrong",
    }.items():
        ((file, line),) = store.rows(f"SELECT file, line FROM {records}")
        assert expected in trace.read(file).decode().split("\n")[line - 1]


def test_text_that_elements_split_is_read_as_one_string(packed, run):
    page = b'["H1",{},"Total: ",["B",{},"5"]," cups"],["P",{},["SPAN",{},"Tea"],["SPAN",{"title":"Price"},"4"]]'
    rewrite_zip(run / PAYS, ".trace", lambda data: data.replace(b'["H1",{},"Tea shop"]', page))
    strings = packed(run / PAYS).rows("SELECT text, source FROM screen_text WHERE step_index = 1")
    assert strings[:4] == [("Total: 5 cups", "text"), ("Tea", "text"), ("4", "text"), ("Price", "title")]


@pytest.mark.parametrize(
    ("titles", "name", "args"),
    [
        (["page.goto(/a b)", 'Navigate to "/a b"'], "goto", {"url": "/a b"}),
        (["locator.getByText('a.b(c)').click", "Click"], "click", {}),
        (["Double click getByText('Pay now')"], "dblclick", {"locator": "getByText('Pay now')"}),
        (['Fill "a "b" c" locator(\'#d\')'], "fill", {"value": 'a "b" c', "locator": "locator('#d')"}),
        (["expect.soft.not.toBeVisible", 'Expect "soft not toBeVisible"'], "expect.not.toBeVisible", {}),
    ],
)
def test_a_call_has_one_name_in_every_release(titles, name, args):
    assert [parsed_title(title) for title in titles] == [(name, args)] * len(titles)


def without_traces(run):
    """As `trace: 'on-first-retry'` leaves a first attempt."""
    rewrite_zip(
        blob := run / "blob-report/report.zip", ".jsonl", lambda data: data.replace(b'"name":"trace"', b'"name":"x"')
    )
    return blob


def doubts(store, survey):
    report = run_surveys([survey], store.path, jobs=1)
    return len(report.findings), [each.inconclusive[0].reason for each in report.sessions if each.inconclusive]


def test_an_attempt_without_a_trace_has_its_steps_and_proves_no_absence(packed, run):
    store, traced = packed(without_traces(run)), packed(RUN)
    for said in (
        "SELECT session_id, step, prompt, status FROM objectives",
        "SELECT session_id, name, error FROM tools",
    ):
        assert store.rows(said) == traced.rows(said)
    assert store.column(f"SELECT text FROM screen_text WHERE {FIRST}") == ["Something went wrong"]
    assert doubts(traced, never_paid) == doubts(traced, quiet) == (2, [])
    for survey in (never_paid, quiet):
        found, reasons = doubts(store, survey)
        assert (found, len(reasons)) == (0, 4)
        assert all("'retain-on-failure'" in reason for reason in reasons)


@pytest.mark.parametrize("damage", ["missing", "cut", "line"])
def test_a_lost_trace_is_a_gap_until_a_whole_copy_is_packed(packed, run, damage):
    if damage == "line":
        rewrite_zip(run / PAYS, ".network", lambda data: data[:-50])
    else:
        (run / PAYS).unlink() if damage == "missing" else (run / PAYS).write_bytes((run / PAYS).read_bytes()[:900])
    store = packed(run / "report.json", run / "test-results")
    assert (store.result.packed, store.result.problems, store.result.unreadable) == (6, 1, [])
    found, reasons = doubts(store, never_paid)
    assert (found, len(reasons)) == (2, 1)
    for whole in (packed(run), packed(RUN / "report.json", RUN / "test-results", into=store)):
        assert doubts(whole, never_paid) == (2, [])


def test_a_newer_trace_is_refused_by_name(packed, run):
    rewrite_zip(run / PAYS, ".trace", lambda data: data.replace(b'"version":10', b'"version":11'))
    for inputs, sessions in (([run / PAYS], 0), ([run / "report.json", run / "test-results"], 6)):
        result = packed(*inputs).result
        (refused,) = result.unreadable
        assert (refused.path, result.packed) == (str(run / PAYS), sessions)
        assert "trace of format 11, from Playwright 1.66.1" in refused.message


@pytest.mark.parametrize("line", [b"[1]", b'{"type":"before","startTime":"x","params":[]}', b"[" * 5000, b"\xff\xfe"])
def test_a_bad_line_costs_only_itself(packed, run, line):
    rewrite_zip(run / PAYS, "1-trace.trace", lambda data: data + line + b"\n")
    rewrite_zip(run / PAYS, "0-trace.trace", lambda data: data + line + b"\n")
    store = packed(run / PAYS)
    assert store.result.problems
    assert store.rows("SELECT outcome, status FROM sessions, network WHERE path = '/api/pay'") == [("FAILED", 503)]


def everything_in(store):
    tables = (pq.read_table(file).to_pylist() for file in store.path.rglob("*.parquet"))
    cells = [str(cell) for rows in tables for row in rows for cell in row.values()]
    return "\n".join([*cells, *(file.read_text() for file in store.path.rglob("*.json"))])


@pytest.mark.parametrize("name", ["1.66", "1.44", "pytest", "1.66/playwright-report/index.html", "untraced"])
def test_a_password_is_nowhere_in_the_store(packed, run, name):
    stored = everything_in(packed(without_traces(run) if name == "untraced" else RECORDINGS / name, keep="all"))
    assert "getByLabel('Key')" in stored or "Key" in stored
    assert (USER in stored) == (name in ("1.66", "1.44")) or name == "untraced"
    for password in PASSWORDS:
        for spelling in (password, json.dumps(password)[1:-1], quote_plus(password)):
            assert spelling not in stored


def test_a_call_log_does_not_repeat_what_was_typed(packed, run):
    log = 'locator.fill: Timeout\nCall log:\n  - locator resolved to <input type="password"/>\n  - fill("heron-77")'
    report = json.loads((run / "report.json").read_text())
    result = report["suites"][0]["suites"][0]["specs"][0]["tests"][0]["results"][0]
    result["errors"], result["stdout"] = [{"message": log}], [{"text": "trying her"}, {"text": "on-77\n"}]
    (run / "report.json").write_text(json.dumps(report))
    store = packed(run / "report.json")
    assert store.column(f"SELECT text[:7] FROM device_log WHERE {FIRST}") == ["trying "]
    assert "heron-77" not in everything_in(store)
