import json
import subprocess
import sys

import pytest

from support import REFERENCE_DATA, cli, needs_reference_data
from support.junit import case, suite, write_xml
from support.shop import RECORDINGS
from trailsift.engine import open_store
from trailsift.engine.explain import explain_sessions
from trailsift.engine.explain.wording import clues, explain_page
from trailsift.engine.output.pages import as_markdown
from trailsift.snapshot import pack
from trailsift.snapshot.filters import SessionFilter

FIRST_FAILURES = "SELECT test, arg_min(session_id, started_at_ms) FROM failures GROUP BY test"


def first_lines(diagnosis):
    """The heading is the first of ten."""
    return "\n".join(f"{each.label}: {each.text} {each.remark}" for each in clues(diagnosis)[:9])


def assert_finds(location, planted):
    """In the store as it is, and with no other failure of the test in it."""
    store = open_store(location)
    firsts = {test: session for test, session in store.sql(FIRST_FAILURES).rows() if test in planted}
    assert firsts.keys() == planted.keys()
    passed = store.sql("SELECT session_id FROM sessions WHERE NOT failed")["session_id"]
    alone = open_store(location, SessionFilter(session_ids=[*passed, *firsts.values()]))
    for sessions in (store, alone):
        for diagnosis in explain_sessions(sessions, firsts.values(), associations=False):
            assert all(text in first_lines(diagnosis) for text in planted[diagnosis.test]), first_lines(diagnosis)


def test_the_demo_s_planted_causes_come_first(demo):
    planted = {
        "checkout/pay-with-saved-card": ["New request: POST /v2/checkout → 409"],
        "rewards/redeem-free-drink": ["keychain read failed", "Screen: Rewards are unavailable right now."],
        "orders/reorder-last-drink": ["Crash: The app crashed", "Index 2 out of bounds"],
    }
    assert_finds(demo.store, planted)
    assert "keychain read failed" in open_store(demo.store).explain("98563").associations[0].name


@needs_reference_data
def test_the_reference_history_s_planted_causes_come_first_and_why_looks_past_the_platform(tmp_path):
    script = """if True:
        import argparse, pathlib, make_sessions
        options = argparse.Namespace(out=pathlib.Path("sessions"), seed=31, light=True, screenshots=False)
        for index in range(800):
            if index % 160 // 4 in (7, 11, 12):
                make_sessions.write_one(options, index)"""
    environment = {"PYTHONPATH": str(REFERENCE_DATA / "workload")}
    subprocess.run([sys.executable, "-Bc", script], cwd=tmp_path, env=environment, check=True)
    pack(tmp_path / "sessions", tmp_path / "store", jobs=1)
    planted = {"pos/refund-7": ["/lock → 409"], "pos/open-drawer-11": ["cannot satisfy constraints"]}
    assert_finds(tmp_path / "store", planted)
    platform, warning, *_ = open_store(tmp_path / "store").why("open-drawer-11").associations
    assert (platform.name, warning.within) == ("ios", "platform ios")
    assert "cannot satisfy constraints" in warning.name


def test_playwright_s_planted_causes_come_first_even_with_no_passing_run(tmp_path):
    pack(RECORDINGS / "1.66", tmp_path / "store", jobs=1)
    planted = {
        "shop.spec.js › cart › pays": ["New request: POST /api/pay → 503", "Something went wrong"],
        "shop.spec.js › cart › takes a coupon": ["pageerror: Uncaught TypeError: Cannot read properties of undefined"],
    }
    assert_finds(tmp_path / "store", planted)


def usual(build):
    """Every run has a request, an event and a line of its own."""
    word = "abcdefgh"[build] * 3
    noise = [("request", f"GET /offers/{word}", 404), ("event", f"Saw {word}"), ("log", f"warmed {word}")]
    return {0: noise, 1: [("request", "GET /prices"), ("request", "GET /stock", 200, 50)]}


@pytest.fixture
def shop(history):
    for build in range(5):
        history.run("pay", build, during=usual(build))
    for build in (5, 6):
        during = {0: usual(build)[0], 1: [("request", "GET /stock", 200, 4000), ("request", "POST /lock", 409)]}
        history.run("pay", build, fails=2, during=during, after=[("request", "POST /report", 500)])
    return history.pack(tags={"commit": "c0ffee"})


def test_it_tells_what_departed_and_since_when_and_cites_records_that_show_opens(shop, tmp_path):
    settings = '[[known]]\ntest = "pay"\nlink = "https://bugs.example/7"\n[owners.patterns]\npay = "@till"\n'
    (tmp_path / "trailsift.toml").write_text(settings)
    run = json.loads(cli("explain", shop, "0006", "--format", "json", cwd=tmp_path).stdout)
    assert [(each["change"], each["text"], each["step"]) for each in run["departures"]] == [
        ("new", "POST /lock → 409", 2),
        ("missing", "GET /prices → 200", 2),
        ("slow", "GET /stock took 4.0 s", 2),
    ]
    assert (run["varying"], run["step"]["text"], run["cause"]) == (3, "Pay", "Element not found")
    assert (run["knownIssues"], run["owners"]) == (["https://bugs.example/7"], ["@till"])
    past = run["recurrence"]
    assert (past["earlier"], past["first"]["build"], past["lastPass"]["build"]) == (1, "b5", "b4")
    store = open_store(shop)
    cited = store.show(run["session"], "{file}:{line}".format(**run["departures"][0]["evidence"]))
    assert cited.records[0].fields["status"] == 409
    text = cli("explain", shop, "0006", cwd=tmp_path).stdout
    assert "Seen before: 1 time, since build b5 (commit c0ffee)" in text
    assert "Known issue: https://bugs.example/7\nOwner: @till" in text


def test_the_gate_s_comment_has_the_first_lines_and_why_takes_a_session(shop):
    comment = cli("gate", shop, "--head", "b5", "--format", "markdown", code=1).stdout
    assert "New request: `POST /lock → 409`" in comment
    done = cli("why", shop, "run_0005")
    assert done.stdout.startswith("pay: 2 failing and 5 passing runs")
    assert "trailsift explain STORE run_0005" in done.stderr


def test_what_was_not_captured_is_named_and_not_missed(history):
    for build in range(3):
        history.run("pay", build, during={0: [("request", "GET /prices")]})
    history.run("pay", 3, fails=2, files={"network.ndjson": None})
    history.run("pay", 3)
    history.run("pay", 4, fails=2, files={"capture-incomplete.network.txt": "full"})
    never, retry, lost = explain_sessions(history.pack(), ["run_0003", "run_0004", "run_0005"], associations=False)
    assert never.departures == lost.departures == []
    assert "network traffic was never captured" in never.unknown[0]
    assert any("Records may be lost" in each for each in lost.unknown)
    assert (retry.result, retry.failed_attempt) == ("passed", "run_0003")


def test_steps_that_changed_a_run_that_hung_and_an_outage_are_told(history):
    for build in range(3):
        history.run("pay", build)
    for log in sorted(history.run("pay", 3, fails=2).glob("0*.json"))[-3:]:
        log.unlink()
    history.run("pay", 4, fails=2, steps=["Open the shop", "Dismiss the ad", "Pay"], step_ms={0: 9000})
    for test in "abcde":
        history.run(test, 5, fails=0, message="The emulator is gone")
    hung, edited, down = explain_sessions(history.pack(), ["run_0003", "run_0004", "run_0005"], associations=False)
    assert (hung.result, hung.step.text) == ("unfinished", "Pay")
    assert [(each.change, each.text) for each in edited.departures] == [
        ("missing", "Fill the cart"),
        ("new", "Dismiss the ad"),
        ("slow", "Open the shop took 9.0 s"),
    ]
    assert (str(down.outage), down.recurrence.other_tests, edited.outage) == ("5 of 5", 4, None)


def test_long_and_hostile_text_stays_within_bounds(history):
    def long(word):
        return f"\x1b[2J`@team` {word} " + "<b>*" * 2000

    history.run(long("test"), 0, steps=["Open", long("step")])
    during = {
        0: [("request", f"GET /{letter}{'x' * 900}", 500) for letter in "ghijklmnopqr"],
        1: [("screen", long("ui"))],
    }
    history.run(long("test"), 1, fails=1, message=long("cause"), steps=["Open", long("step")], during=during)
    store = history.pack()
    for format in ("table", "markdown"):
        text = cli("explain", store, "run_0001", "--format", format).stdout
        assert len(text) <= 6000 and "\x1b" not in text
        assert "cause" in text
    run = open_store(store).explain("run_0001")
    assert run.departures[0].text.endswith("x → 500")
    for each in run.departures:
        each.text = each.evidence.file = long("more")
    text = as_markdown(explain_page(run))
    assert len(text) <= 6000 and "more lines. --format json has all." in text


def test_a_junit_failure_has_its_cause_stack_and_history(tmp_path):
    failure = '<failure message="expected 3">AssertionError: expected 3\n\tat shop.Cart.total(Cart.java:12)</failure>'
    for build, inside in enumerate(["", failure, failure], 1):
        write_xml(tmp_path / f"in/{build}/r.xml", suite(case("adds", inside), time=f"2026-10-0{build}T09:00:00"))
    cli("pack", tmp_path / "in", "--out", tmp_path / "store", "--tags-from", "{build}")
    store = open_store(tmp_path / "store")
    run = store.explain(store.failures().groups[0].last.session)
    assert "expected 3" in run.cause and "never captured" in run.unknown[0]
    assert "Seen before:  1 time, since build 2." in first_lines(run)
    assert "Stack: at shop.Cart.total(Cart.java:12)" in first_lines(run)
    assert "No session's id" in cli("explain", tmp_path / "store", "nothing-like-it", code=3).stderr
