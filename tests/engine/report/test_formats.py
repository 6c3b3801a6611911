"""Every format's runs have a page, which says what was not captured."""

import json

import pytest
from PIL import Image

from support import cli
from support.junit import case, suite, write_builds, write_xml
from support.shop import RECORDINGS
from trailsift.engine.report import recent, write_report
from trailsift.snapshot import SessionFilter, pack


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("packed", [False, True])
def test_a_playwright_run_shows_steps_actions_requests_console_and_screens(tab, tmp_path, packed):
    source = RECORDINGS / "1.66"
    if packed:
        pack(source, source := tmp_path / "store", keep="all", jobs=1)
    written = write_report(source, tmp_path, warnings=False, jobs=1)
    assert written.problems == []
    rows = {row["test_key"].rpartition(" › ")[2]: row for row in summary(tmp_path)["results"]}
    assert rows["pays"]["verdict"] == "passed_on_retry"

    tab.open(written.page, f"run={rows['pays']['session_id']}")
    assert tab.texts(".step-label")[:2] != ["", ""]
    assert tab.count(".entry.is-tool") > 2
    assert tab.go(f"run={rows['pays']['session_id']}&tab=lightbox").count(".tile img") > 0
    assert "POST" in tab.click(".tabs a:text('Network')").text(".rows")
    assert tab.go(f"run={rows['takes a coupon']['session_id']}&tab=device").text(".tabs [aria-current]") == "Console"
    assert "Error" in tab.text(".log-lines")


def test_a_junit_run_shows_its_failure_stack_trace_and_output(tab, report, logs):
    failure = '<failure message="No total" type="Boom">Boom: No total&#10;  at shop.Cart.total(Cart.java:7)</failure>'
    write_xml(logs / "TEST-cart.xml", suite(case("adds"), case("totals", f"{failure}<system-out>hello</system-out>")))
    tab.open(report(), "view=runs").click(".matrix a.lead:text('totals')")
    assert "No total" in tab.text("main > .reason")
    assert "TEST-cart.xml:3 Boom: No total at shop.Cart.total(Cart.java:7)" in tab.text(".card")
    assert "hello" in tab.text(".log-lines")
    assert "no steps were recorded" in tab.text(".not-captured")
    assert tab.go("view=runs").click(".matrix a.lead:text('adds')").texts(".tabs a") == ["Result", "Info"]
    assert "network traffic was never captured" in tab.text(".not-captured")


def test_a_long_history_is_cut_to_whole_recent_builds_and_says_so(tab, tmp_path, logs, monkeypatch):
    write_builds(logs, 4)
    pack(logs, tmp_path / "store", tags_from="{branch}/{build}", jobs=1)
    monkeypatch.setattr(recent, "MOST_RUNS", 12)
    written = write_report(tmp_path / "store", tmp_path, jobs=1)
    assert "leaves out 10 runs of 2 older builds" in written.notes[0]
    assert "leaves out 10 runs of 2 older builds" in tab.open(written.page).text(".older")
    assert {row["build"] for row in summary(tmp_path)["results"]} == {"3", "4"}
    assert summary(tmp_path)["left_out"] == {"builds": 2, "runs": 10}
    assert write_report(tmp_path / "store", tmp_path, filter=SessionFilter(build="1"), warnings=False).notes == []
    assert {row["build"] for row in summary(tmp_path)["results"]} == {"1"}


def test_a_frame_cut_from_the_video_stands_in_for_a_screenshot(tab, script, report, viewer, zipped):
    session = script("one").begin("Pay").action(x=9, y=9, log={"captureId": "c1"}).finish().end()
    Image.new("RGB", (50, 100), "red").save(session.path / "c1.webp")
    page = report(media="storyboard")
    assert (page.parent / "storyboard.webp").exists()
    assert tab.open(page).count(".shot img") == 1
    assert tab.open(viewer).drop(zipped(session.path)).count(".shot img") == 1


def test_a_frame_that_the_store_dropped_is_said_to_be_dropped(tab, script, report, logs, tmp_path):
    screen = {"captureId": "c1", "visibleStrings": [{"text": "Paid"}]}
    session = script("one").begin("Pay").log("TrailblazeProgressLog", **screen).finish().end()
    Image.new("RGB", (50, 100), "red").save(session.path / "c1.webp")
    pack(logs, tmp_path / "store", jobs=1)
    assert "--keep screenshots" in tab.open(report(tmp_path / "store"), "tab=lightbox").text()


def test_a_report_shows_owners_and_known_issues_and_can_be_one_owners(tab, tmp_path, logs):
    for build in range(4):
        failure = '<failure message="No total"/>' * (build % 2)
        tests = case("totals", failure), case("pays", '<failure message="Declined"/>')
        write_xml(logs / str(build) / "junit.xml", suite(*tests))
    pack(logs, store := tmp_path / "store", tags_from="{build}", jobs=1)
    (tmp_path / "trailsift.toml").write_text(
        '[owners.patterns]\n"*totals" = "@acme/cart"\n"*pays" = "@acme/payments"\n'
        '[[known]]\ntest = "shop.CartTest.totals"\nlink = "https://tracker.example/7"\n'
    )
    cli("report", store, "--out", "all", cwd=tmp_path)
    tab.open(tmp_path / "all/report.html")
    assert "@acme/cart" in tab.text("summary:has-text('No total')")
    assert "@acme/payments" in tab.text(".history:has-text('pays')")
    assert tab.count("summary:has-text('No total') a[href='https://tracker.example/7']") == 1
    assert tab.count("summary:has-text('Declined') a") == 0

    cli("report", store, "--out", "own", "--owner", "acme/cart", cwd=tmp_path)
    assert {row["test_key"] for row in summary(tmp_path / "own")["results"]} == {"shop.CartTest.totals"}
