"""Runs, Labels and the overview hide no filter, keep their place, and say nothing that their rows contradict."""

import pytest

from support.junit import case, suite, write_xml
from trailsift.engine.report import write_report
from trailsift.surveys import Finding, Label, survey

DEVICES = ("android-phone", "ios-ipad")


@survey
def tapped(session):
    for tool in session.tools.filter(name="tap"):
        yield Finding("It tapped", [tool])


@tapped.label
def named(batch):
    for number in range(25):
        yield Label(f"Tapping {number}", batch.findings)


@pytest.fixture(scope="module")
def page(tmp_path_factory, script_in):
    """Only build 1 has labels and a tablet. `Pay` is broken on phones since build 3, and `Tip` is flaky."""
    logs = tmp_path_factory.mktemp("lists") / "logs"
    for number in range(30):
        run = script_in(logs, f"old{number}x", f"shop/old{number}", "android-tablet", "1", number)
        run.step("Go", "tap").end("Failed", exceptionMessage=f"No {'abcdefghij'[number % 10]} button")
    for build in range(1, 7):
        for device in DEVICES:
            run = script_in(logs, f"pay_{build}_{device}", device=device, build=str(build), at=build * 100)
            for number in range(20 * (build == 6)):
                run.step(f"Step {number}", "type")
            run.end("Failed" if build > 2 and device == DEVICES[0] else "Succeeded")
        script_in(logs, f"tip_{build}", "shop/tip", build=str(build), at=build * 100).end(
            "Failed" if build % 2 else "Succeeded"
        )
    return write_report(logs, logs.with_name("out"), surveys=[tapped], warnings=False, explain=0, jobs=1).page


def chosen(tab, name):
    return tab.page.locator(f"#choose-{name}").evaluate("menu => menu.selectedOptions[0].textContent")


def back(tab):
    address = tab.query
    tab.page.go_back()
    tab.page.wait_for_function("left => location.search.slice(1) !== left", arg=address)
    return tab.settle()


@pytest.mark.parametrize(("name", "value"), [("label", "Tapping 3"), ("device", "android-tablet")])
def test_a_filter_that_another_build_has_no_value_for_stays_in_sight(tab, page, name, value):
    tab.open(page, "view=runs&build=1").page.locator(f"#choose-{name}").select_option(label=value)
    assert "30 of 32 tests" in tab.settle().text(".filtered")
    tab.page.locator("#choose-build").select_option("6")
    assert chosen(tab.settle(), name) == f"{value} (none here)"
    assert "0 of 2 tests" in tab.text(".filtered")
    assert tab.click(".filtered a").texts(".matrix .lead") == ["Pay", "Tip"]
    assert tab.query == "view=runs&build=6"


@pytest.mark.parametrize("query", ["view=runs", "view=runs&build=*", "view=runs&build=3&status=passed"])
def test_a_runs_id_is_found_in_any_build_and_past_any_filter(tab, page, query):
    tab.open(page, query).page.get_by_label("Search tests").fill("TIP_3")
    assert tab.click(".by-id a").query == "run=tip_3"


def test_back_returns_to_the_place_in_labels(tab, page):
    tab.open(page, "view=labels").unfold("summary:has-text('Tapping 19')")
    tab.click("details[open] button.more:visible")
    tab.unfold("details[open] .finding summary >> nth=20")
    link = tab.page.locator(".evidence a")
    link.scroll_into_view_if_needed()
    before = link.bounding_box()
    assert tab.page.evaluate("scrollY") > 500
    assert tab.click(".evidence a").text("h1").startswith("Old")
    back(tab)
    assert link.bounding_box() == before
    assert link.evaluate("link => link === document.activeElement")


def test_back_returns_to_the_place_in_the_overview(tab, page):
    tab.open(page).click(".card:has(.failure-groups) button.more")
    tab.unfold(".failure-groups summary >> nth=-1")
    link = tab.page.locator(".failure-groups details[open] a").last
    link.scroll_into_view_if_needed()
    before, address = link.bounding_box(), tab.query
    link.click()
    assert tab.settle().page.evaluate("scrollY") == 0
    back(tab)
    assert link.bounding_box() == before
    assert tab.open(page, address).count(".failure-groups details[open]") == 1


def test_a_flaky_tests_title_opens_its_history_and_not_its_last_pass(tab, page):
    tab.open(page).click(".card:has(h2:text('Flaky tests')) .lead")
    assert (tab.text("h1"), tab.marks(".by-build")) == ("Tip", ["failed", "passed"] * 3)


def test_a_broken_test_that_once_passed_is_not_said_to_fail_always(tab, page):
    row = ".card:has(h2:text('Broken tests'))"
    assert tab.open(page).text(row) == "Broken tests latest runs, oldest first Pay android-phone · broken since 3"
    assert tab.marks(row) == ["passed"] * 2 + ["failed"] * 4


def test_a_status_filter_gives_one_section_and_owns_up_to_other_devices(tab, page):
    tab.open(page, "view=runs&status=passed")
    assert tab.texts(".matrix header") == ["Passed 2 tests, 1 of them not on every device"]


def test_there_is_no_labels_tab_with_nothing_in_it(tab, logs, tmp_path):
    write_xml(logs / "junit.xml", suite(case("adds", "<system-out>hello</system-out>"), case("totals")))
    assert tab.open(write_report(logs, tmp_path, jobs=1).page).texts(".sections a") == ["Overview", "Runs"]
    tab.open(write_report(logs, tmp_path, surveys=[survey(name="silent")(lambda session: ())], jobs=1).page)
    assert tab.click(".sections a:text('Surveys')").texts("main h2") == ["Surveys"]


@pytest.mark.parametrize(
    "query", ["view=trail&pick=pay_6_android-phone,pay_6_ios-ipad&mode=grid", "view=runs&build=1&status=failed"]
)
def test_device_names_stay_in_sight_above_a_long_table(tab, page, query):
    last = tab.open(page, query).page.locator("tbody tr").last
    assert last.bounding_box()["y"] > 1000
    last.scroll_into_view_if_needed()
    assert 0 <= tab.page.locator("thead th:has-text('ios-ipad')").bounding_box()["y"] < 300
