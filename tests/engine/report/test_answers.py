"""The pages' answers are those of `gate`, `why` and `explain`, in a written report and under `serve`."""

import threading
from contextlib import chdir, contextmanager
from urllib.parse import urlencode

import pytest

from support.junit import case, suite, write_xml
from support.shop import RECORDINGS
from trailsift.engine import explain_session, gate_build
from trailsift.engine.explain.wording import clues
from trailsift.engine.gate.wording import headline
from trailsift.engine.report import prepared, recent, write_report
from trailsift.engine.report.server import open_server
from trailsift.snapshot import SessionFilter, UsageError, pack

PAY = "view=test&test=shop/pay&target=shop"
SETTINGS = """
[owners.patterns]
"*.totals" = "@acme/cart"

[[known]]
test = "shop.CartTest.prints"
link = "https://tracker.example/7"
"""


def failure(message, tag="failure"):
    return f'<{tag} message="{message}"/>'


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Eight builds of main, and a pull request that breaks `totals`. Common old failures outnumber that one."""
    root = tmp_path_factory.mktemp("project")
    for build in range(1, 10):
        cases = [
            case("totals", failure("No total") * (build == 9), time=build),
            case("prints", failure("No paper") * (build == 9), more='file="src/print/CartTest.java"'),
            case("refunds", failure("No refund") * (build > 5)),
            case("pays", failure("Busy") * (build % 2)),
            case("tips", failure("Slow", "flakyFailure") * (build == 9)),
            *(case(f"old_{word}", failure(f"Bad {word}") * (build < 4)) for word in "abcdefgh"),
            *[case("rounds")] * (build < 9),
        ]
        folder = root / "runs" / ("topic" if build == 9 else "main") / str(build)
        write_xml(folder / "junit.xml", suite(*cases, time=f"2026-03-{build:02}T10:00:00"))
    pack(root / "runs", root / "store", tags_from="{branch}/{build}", jobs=1)
    (root / "trailsift.toml").write_text(SETTINGS)
    (root / "CODEOWNERS").write_text("src/print/ @acme/print\n")
    return root


@pytest.fixture(scope="module")
def project_page(project):
    return write_report(project / "store", project / "report", settings=project, jobs=1).page


@pytest.fixture(scope="module")
def shop(tmp_path_factory, script_in):
    """`shop/pay` fails in every other build on a phone, after a 503. In the last build another test hangs."""
    logs = tmp_path_factory.mktemp("shop") / "logs"
    for build in range(1, 17):
        for device in ("android-phone", "ios-ipad"):
            fails = device == "android-phone" and build % 2 == 0
            run = script_in(logs, f"pay_{build}_{device}", device=device, build=str(build), at=build * 60)
            run.step("Open the cart", "tap")
            request = {"id": "a", "method": "POST", "url": "https://shop.test/charge", "timestampMs": run.now}
            response = {"phase": "RESPONSE_END", "statusCode": 503 if fails else 200}
            body = {"responseBodyRef": {"inlineText": "try later"}}
            run.write("network.ndjson", request | {"phase": "REQUEST_START"}, request | response | body)
            run.step("Pay", "tap", ok=not fails)
            run.end("Failed", exceptionMessage="No receipt") if fails else run.end()
    script_in(logs, "hung", "shop/tip", build="16", at=16 * 60 + 1).begin("Tip")
    pack(logs, logs.with_name("store"), keep_failed="bodies", jobs=1)
    return logs


@pytest.fixture(scope="module")
def shop_page(shop):
    return write_report(shop, shop.with_name("report"), warnings=False, explain=2, jobs=1).page


@contextmanager
def serving(store):
    with open_server(str(store), 0, warnings=False, jobs=1) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server.url
        finally:
            server.stop()
            thread.join()


def sections(tab):
    names = tab.page.locator(".gate-section").evaluate_all("all => all.map(each => each.classList[1])")
    return [(tab.text(f".{name} h3"), tab.texts(f".{name} .lead")) for name in names]


def page_of(test):
    return urlencode({"view": "test", "test": f"shop.CartTest.{test}"})


def test_the_overview_opens_with_the_gates_verdict_most_urgent_first(tab, project, project_page):
    tab.open(project_page)
    assert tab.texts("main h2")[0] == "Can we ship?"
    assert tab.text(".gate-verdict .lead") == headline(gate_build(project / "store", settings=project))
    assert "BLOCKED: build 9" in tab.text(".gate-verdict")
    assert sections(tab) == [
        ("Newly broken", ["totals"]),
        ("Missing, though the base always runs them", ["rounds"]),
        ("Known issues", ["prints"]),
        ("Already broken on the base", ["refunds"]),
        ("Flaky on the base", ["pays"]),
        ("Passed on retry", ["tips"]),
    ]
    assert (tab.text(".is-failed .owner"), tab.text(".is-known .owner")) == ("@acme/cart", "@acme/print")
    assert tab.count(".is-known a[href='https://tracker.example/7']") == 1
    assert tab.count(".no-base") == 0
    assert tab.click(".is-failed .cause a").text("h1") == "totals"


def test_the_latest_failure_leads_the_groups_and_looks_unlike_a_rescued_flake(tab, project_page):
    tab.open(project_page)
    assert tab.texts(".failure-groups .lead")[0] == "No total"
    broken, rescued = (tab.page.locator(f"summary:has-text('{cause}') .chip") for cause in ("No total", "Slow"))
    assert (broken.inner_text(), rescued.inner_text()) == ("1 newly broken in latest", "1 passed on retry in latest")
    colour = "chip => getComputedStyle(chip).color"
    assert broken.evaluate(colour) != rescued.evaluate(colour)
    assert "Show more" in tab.text(".card:has(.failure-groups)")


def test_a_branch_can_be_chosen(tab, project_page):
    tab.open(project_page).page.get_by_label("Branch").select_option("main")
    assert "PASSED: build 8 may merge" in tab.settle().text(".gate-verdict")
    assert (tab.count(".plot a"), tab.query) == (8, "branch=main")
    assert "No total" not in tab.text(".failure-groups")
    assert "of every branch" in tab.text(".card:has(.history) header")
    assert "9 builds of 2 branches" in tab.go("").text(".card:has(.trend) header")
    assert "No build of “gone”" in tab.go("branch=gone").text()


def test_a_report_of_one_build_is_judged_by_the_stores_whole_history(tab, project, report):
    tab.open(report(project / "store", filter=SessionFilter(build="9", outcome="failed"), settings=project))
    assert "against 8 builds" in tab.text(".gate-verdict")
    assert ("Flaky on the base", ["pays"]) in sections(tab)
    tab.open(report(project / "store", owners="acme/print", settings=project))
    assert "PASSED" in tab.text(".gate-verdict")
    assert "only the tests that the filters select" in tab.text(".gate")


def test_the_page_says_when_the_gate_has_no_base_or_was_not_given_it(tab, shop, report):
    tab.open(report(shop, filter=SessionFilter(build="16")))
    assert "no earlier build" in tab.text(".no-base")
    assert "Only what --build or --id names was read" in tab.text(".gate .notes")
    assert sections(tab) == [("Failed", ["Pay"]), ("Unfinished", ["Tip"])]
    assert "newly broken" not in tab.text().lower()
    assert "knows no other run" in tab.go("run=pay_16_android-phone").text(".explanation")


def test_an_outage_is_not_judged(tab, logs, report):
    write_xml(logs / "1/junit.xml", suite(*(case(f"t{n}") for n in range(30)), time="2026-02-01T10:00:00"))
    write_xml(logs / "2/junit.xml", suite(*(case(f"t{n}", failure("Connection refused")) for n in range(30))))
    assert "CANNOT TELL" in tab.open(report()).text(".gate-verdict.unfinished")
    assert "outage" in tab.text(".gate-verdict")
    assert "against 1 build" in tab.text(".gate-verdict")
    assert "newly broken" not in tab.text().lower()


def test_what_a_report_has_no_room_for_is_named_with_its_command(tab, project, tmp_path, monkeypatch):
    monkeypatch.setattr(prepared, "MOST_BRANCHES", 1)
    monkeypatch.setattr(prepared, "_MOST_TOLD_RUNS", 1)
    tab.open(write_report(project / "store", tmp_path, settings=project).page, "branch=main")
    assert "trailsift gate STORE --head 8 --tag 'branch=main'" in tab.text(".gate .absent")
    assert "Seen before" in tab.go("").click(".is-failed .cause a").text(".explanation")
    assert "trailsift explain STORE 2026" in tab.go("").click(".is-flaky .cause a").text(".explanation .absent")

    written = write_report(project / "store", tmp_path, max_size=1)
    assert "No room was left for the answers of gate" in written.notes[0]
    assert "--max-size" in tab.open(written.page).text(".gate .absent")
    with pytest.raises(UsageError, match="--explain"):
        write_report(project / "store", tmp_path, explain=-1)


def test_a_test_has_its_history_by_device_and_what_why_found(tab, shop_page):
    tab.open(shop_page).click(".history .lead")
    assert (tab.text("h1"), tab.query) == ("Pay", "view=test&test=shop%2Fpay&target=shop")
    history = ".card:has(h2:text('History')) tbody tr"
    assert tab.texts(f"{history} th") == ["android-phone 8 failed in 16 builds", "ios-ipad always passed in 16 builds"]
    assert tab.marks(f"{history}:first-child") == ["passed", "failed"] * 8
    assert tab.texts(".failure-groups .lead") == ["No receipt"]
    assert "8 of 8 failing" in tab.text(".association:has-text('503')")
    assert "charge" in tab.click(".association:has-text('503') a").text(".entries [aria-current]")
    assert "There is no test gone" in tab.go("view=test&test=gone").text(".notice")


def test_a_junit_test_has_a_page_with_its_durations_and_owner(tab, project_page):
    tab.open(project_page, "view=runs").click("tr:has-text('totals') .to-history")
    assert "@acme/cart" in tab.text(".heading")
    assert "median 4.5 s, latest 8.0 s" in tab.text(".durations")
    heights = tab.page.locator(".bar").evaluate_all("all => all.map(bar => bar.offsetHeight)")
    assert (len(set(heights)), heights) == (9, sorted(heights))
    assert "trailsift why STORE shop.CartTest.totals" in tab.text(".why")
    assert tab.go(page_of("totals") + "&branch=topic").count(".bar") == 1
    assert "Failed" in tab.go(page_of("tips")).click(".by-build a:has(.retried)").text(".badge")
    assert tab.go("view=runs").texts(".matrix thead th")[:2] == ["Test", "Result"]
    assert tab.go("view=runs&group=owner").texts(".matrix h2") == ["@acme/cart", "@acme/print", "No owner"]


def test_a_tests_history_reaches_past_the_builds_that_a_long_report_covers(tab, project, report, monkeypatch):
    monkeypatch.setattr(recent, "MOST_RUNS", 30)
    tab.open(report(project / "store"), page_of("pays"))
    assert tab.marks(".by-build") == ["failed", "passed"] * 4 + ["failed"]
    assert tab.count(".by-build a:has(.mark)") == 2
    assert "against 8 builds" in tab.go("").text(".gate-verdict")
    assert tab.text(".history:has-text('refunds') .muted") == "main · broken since 6"


def test_a_failed_run_opens_with_what_explain_found(tab, shop, shop_page):
    said = clues(explain_session(shop.with_name("store"), "pay_16_android-phone"))
    tab.open(shop_page, "run=pay_16_android-phone").unfold(".explanation .quiet summary")
    assert tab.texts(".explanation dt") == [clue.label for clue in said]
    assert "503 try later" in tab.text(".explanation")
    assert "dropped" not in tab.text(".explanation")
    assert "charge" in tab.click(".explanation dd:has-text('try later') a").text(".entries [aria-current]")
    assert tab.count(".explanation[open]") == 0
    assert "Last step 1 Tip" in tab.go("run=hung").text(".explanation")
    assert tab.go("run=pay_15_android-phone").count(".explanation") == 0

    older = tab.go("run=pay_4_android-phone").text(".explanation")
    assert "Seen before 1 time" in older
    assert "not compared" in older
    assert "trailsift explain STORE pay_4_android-phone" in older


def test_the_sql_page_reads_builds_that_are_too_old_for_the_other_views(tab, project, monkeypatch):
    monkeypatch.setattr(recent, "MOST_RUNS", 30)
    with serving(project / "store") as url:
        assert "in 2 builds" in tab.open(url, "view=sql&q=SELECT count(DISTINCT build) FROM verdicts").text("footer")
        assert tab.texts(".sql tbody td") == ["9"]


def test_the_server_answers_whatever_is_asked(tab, shop, project):
    with serving(shop.with_name("store")) as url:
        assert sections(tab.open(url)) == [("Unfinished", ["Tip"]), ("Flaky on the base", ["Pay"])]
        assert "503 try later" in tab.go("run=pay_4_android-phone").text(".explanation")
        assert "8 of 8 failing" in tab.go(PAY).text(".why")
    with chdir(project), serving(project / "store") as url:
        assert "build 8 may merge" in tab.open(url, "branch=main").text(".gate-verdict")
        assert "It compared 5 failing and 4 passing runs" in tab.go(page_of("pays")).text(".why")


def test_playwright_runs_are_judged_and_explained(tab, report):
    tab.open(report(RECORDINGS / "1.66", explain=1, jobs=1))
    assert "pays" in tab.text(".is-retried .lead")
    assert "Cause" in tab.click(".is-failed .cause a").texts(".explanation dt")
    assert "failed" in tab.click(".actions a:text('History')").marks(".by-build")


def test_the_viewer_says_what_it_cannot_work_out(tab, shop, viewer, zipped):
    tab.open(viewer).drop(zipped(shop))
    assert "does not say whether a build may ship" in tab.text()
    assert "trailsift explain ZIPS pay_4_android-phone" in tab.go("run=pay_4_android-phone").text(".explanation")
    assert tab.click(".actions a:text('History')").marks(".by-build").count("failed") == 8
    assert "cannot work this out. Use trailsift why ZIPS 'shop/pay'" in tab.text(".why")
