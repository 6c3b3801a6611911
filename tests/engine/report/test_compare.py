"""Compare marks what differs, sets noise aside by name, and says what it does not compare."""

import json
from urllib.parse import parse_qs

import pytest

from trailsift.engine.report import write_report
from trailsift.snapshot import SessionFilter, pack

EVENTS = "view=compare&base=base&vs=now&lane=events"


def traffic(session, requests=(), events=()):
    """A request is `(ms, url, status, response)` and an event `(ms, name, properties)`."""
    began, rows = session.now, []
    for number, (ms, url, status, response) in enumerate(requests):
        start = {"id": str(number), "method": "GET", "url": url, "timestampMs": began + ms}
        end = {"statusCode": status, "responseBodyRef": {"inlineText": json.dumps(response)}}
        rows += [start | {"phase": "REQUEST_START"}, start | end | {"phase": "RESPONSE_END"}]
    session.write("network.ndjson", *rows)
    rows = [{"timeMs": began + ms, "data": {"name": name, "properties": fields}} for ms, name, fields in events]
    return session.write("events/analytics.ndjson", *rows)


def differences(tab):
    return tab.texts(".differences summary b")


def table_of(tab, selector):
    return [row.split("\t") for row in tab.page.locator(f"{selector} .fields tbody tr").all_inner_texts()]


def test_ids_and_a_swap_of_a_millisecond_are_noise_and_a_changed_status_leads(tab, script, report):
    def requests(order, swap, status):
        shop = "https://shop.test"
        return [
            (10 + swap, f"{shop}/menu", 200, {}),
            (11 - swap, f"{shop}/flags", 200, {}),
            (20, f"{shop}/orders/{order}?at={order}", 200, {"id": order}),
            (30, f"{shop}/pay", status, {}),
        ]

    traffic(script("base"), requests(48213, 0, 200)).end()
    traffic(script("now", at=5), requests(48977, 1, 409)).end("Failed")
    tab.open(report(), EVENTS)
    assert tab.text(".first-difference .title") == "GET /pay → 409, was 200 Changed"
    assert differences(tab) == ["GET /pay → 409, was 200"]
    assert tab.texts(".stream .quiet > summary") == ["1 set aside as noise: path, query.at, response.id", "2 the same"]
    assert "409" in tab.click(".first-difference a:has-text('current run')").text(".entry[aria-current]")


def test_real_differences_are_marked_or_named_as_not_compared(tab, script, report, logs, tmp_path):
    def run(name, at, screen, cents, host, word):
        terms = {"terms": "Pay within a month. " * 200 + word + " The end." * 200}
        requests = [(10, f"https://{host}/menu", 200, {}), (20, "https://shop.test/terms", 200, terms)]
        events = [
            (30, "Seen", {"screen_id": screen}),
            (40, "Paid", {"cents": cents}),
            (50, "Got", {"status": cents // 10**5}),
        ]
        traffic(script(name, at=at), requests, events).end()

    run("base", 0, "order_confirmed", 54500000, "shop.test", "Refunds")
    run("now", 5, "payment_error", 99900000, "staging.shop.test", "Penalties")
    tab.open(report(), EVENTS)
    assert differences(tab) == ["GET /menu → 200", "GET /terms → 200", "Seen", "Got"]
    assert table_of(tab, ".first-difference") == [["host", '"shop.test"', '"staging.shop.test"']]
    assert tab.unfold("summary:has-text('Seen')").locator("mark").all_inner_texts() == [
        "order_confirmed",
        "payment_error",
    ]
    terms = tab.unfold("summary:has-text('/terms')")
    assert terms.locator("mark").all_inner_texts() == ["Refunds", "Penalties"]
    assert len(terms.inner_text()) < 600
    assert tab.unfold("summary:text('Whole value')").inner_text().count("Pay within a month.") == 200
    tab.unfold("summary:has-text('set aside as noise: properties.cents')")
    assert tab.unfold("summary:has-text('Paid')").locator("mark").all_inner_texts() == ["54500000", "99900000"]

    pack(logs, tmp_path / "store")
    assert "Not compared: response bodies" in tab.open(report(tmp_path / "store"), EVENTS).text(".absent")
    assert "GET /terms → 200" not in differences(tab)


def test_other_passing_runs_tell_what_varies_anyway_and_what_never_does(tab, script, report):
    def run(name, at, drink, polls, cents=545, tries=1, receipt_ms=9000):
        requests = [(number, "https://shop.test/poll", 200, {}) for number in range(polls)]
        requests += [(100 + number, "https://shop.test/pay", 200, {}) for number in range(tries)]
        events = [(10, "Chose", {"drink": drink}), (3000, "Paid", {"cents": cents}), (6000, "Left", {})]
        return traffic(script(name, at=at, build=name), requests, [*events, (receipt_ms, "Receipt", {})])

    for at, (drink, polls) in enumerate((("latte", 2), ("mocha", 4))):
        run(f"control{at}", at, drink, polls).end()
    run("base", 5, "latte", 3).end()
    run("now", 6, "cortado", 6, cents=999, tries=2, receipt_ms=1).end("Failed")
    tab.open(report(), EVENTS)
    assert sorted(differences(tab)) == ["GET /pay → 200", "Paid", "Receipt"]
    assert "It now comes before Chose" in tab.text(".first-difference")
    assert "of which 2 more were read" in tab.text(".method")


def test_a_changed_argument_is_shown_however_long_the_call(tab, script, report):
    for name, amount in (("base", 2**53), ("now", 2**53 + 1)):
        script(name).begin("Pay").tool("fill", note="x" * 300, form={"amount": amount}).finish().end()
    tab.open(report(), "view=compare&base=base&vs=now")
    assert tab.text("[data-change] .chip") == "Arguments changed"
    assert table_of(tab, ".diff") == [["form.amount", str(2**53), str(2**53 + 1)]]


def test_the_compare_button_prefers_a_retry_then_a_pass_on_the_same_device(tab, script, report):
    def pair(run):
        asked = parse_qs(tab.go(f"run={run}").click("a:text('Compare')").query)
        return *asked["base"], *asked["vs"]

    script("tablet", device="android-tablet", build="1").end()
    script("broken", build="1", at=1).end("Failed")
    script("still_broken", build="2", at=10).end("Failed")
    script("mended", build="3", at=20).end()
    script("first_try", build="4", at=30).end("Failed")
    script("second_try", build="4", at=31).end()
    tab.open(report())
    assert pair("first_try") == pair("second_try") == ("second_try", "first_try")
    assert pair("still_broken") == ("mended", "still_broken")


@pytest.fixture(scope="module")
def saved_card(demo, tmp_path_factory):
    only = SessionFilter(test="Pay with a saved card")
    return write_report(
        demo.store, tmp_path_factory.mktemp("report"), filter=only, warnings=False, explain=0, jobs=1
    ).page


def test_each_flaky_checkout_of_the_demo_leads_with_its_conflict(tab, saved_card):
    attempts = json.loads(saved_card.with_name("summary.json").read_text())["attempts"]
    failed = {row["session_id"]: row["verdict"] for row in attempts if row["outcome"] == "FAILED"}
    assert set(failed.values()) == {"failed", "passed_on_retry"}
    tab.open(saved_card)
    for run, verdict in failed.items():
        tab.go(f"run={run}").click("a:text('Compare')").click("a:text('Events')")
        baseline = tab.text("#choose-base option:checked")
        assert baseline.endswith("attempt 2 · Passed" if verdict == "passed_on_retry" else "Passed")
        assert tab.text(".first-difference .title") == "POST /v2/checkout → 409, was 201 Changed", run
        assert len(set(differences(tab))) < 6, run


def test_a_runs_button_brings_its_other_devices_and_lanes_align_by_text(tab, script, report):
    script("old", device="ios-ipad", build="6", at=-99).step("Open", "tap").end()
    script("phone").step("Open", "tap").step("Allow", "allow").step("Pay", "pay").end()
    script("first_try", device="ios-iphone").step("Open", "tap", ok=False).end("Failed")
    script("second_try", device="ios-iphone", at=1).step("Open", "tap").step("Pay", "pay").end()
    tab.open(report(), "run=phone").click("a:text('Side by side')").click("a:text('Grid')")
    assert tab.texts(".lanes thead th") == ["android-phone", "ios-iphone"]
    assert [tab.marks(f".lanes tbody tr:nth-child({row})") for row in (1, 2, 3)] == [["passed"] * n for n in (2, 1, 2)]
    assert tab.texts(".unreached") == ["Not in this run"]
    assert tab.go("run=first_try").click("a:text('Side by side')").marks(".chips") == ["passed", "failed"]
