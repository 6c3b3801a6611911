import json
from datetime import UTC, datetime
from math import comb

import pytest

from support import cli
from trailsift.engine import explain_failures, show_record

FAILING_BUILDS = (1, 4, 5, 8, 11, 13)
LATER = {2: [("request", "POST /pay")], 3: [("event", "Receipt Read"), ("log", "receipt drawn"), ("screen", "Thanks")]}


def explain(history, failing, passing=None):
    """Sixteen builds of one trail, whose runs take the given options when they fail and when they pass."""
    for build in range(16):
        options = {"fails": 2, **failing} if build in FAILING_BUILDS else passing or {}
        history.run("shop", build, **options)
    return explain_failures(history.pack(), "shop")


def claims(answer):
    return [(each.kind, each.name, each.lacks) for lead in answer.associations for each in (lead, *lead.alike)]


@pytest.mark.parametrize(
    ("cause", "claim"),
    [
        (("request", "PUT /carts/8f3a9c21d4/lock", 409), ("request", "PUT /carts/{id}/lock → 409")),
        (("event", "Cart Stale"), ("event", "Cart Stale")),
        (("screen", "Only 3 left"), ("screenText", "Only <n> left")),
        (("log", "lost cart a81f3c2"), ("deviceLog", "I Shop: lost cart <n>")),
    ],
)
def test_each_kind_of_cause_is_found_and_cited(history, cause, claim):
    answer = explain(history, {"during": {1: [cause]}}, {"during": LATER})
    assert claims(answer) == [(*claim, False)]
    [found] = answer.associations
    assert (str(found.failing), str(found.passing), found.timing) == ("6 of 6", "0 of 10", "beforeStep")
    assert 1 / comb(16, 6) <= found.p < 0.001
    cited = show_record(history.store, found.example.session, found.example.place)
    assert cause[1].split()[-1] in str([record.fields for record in cited.records])


def test_what_failing_runs_missed_before_the_step_counts_but_not_what_they_never_got_to(history):
    answer = explain(history, {}, {"during": {0: [("event", "Prices Loaded")], **LATER}})
    assert claims(answer) == [("event", "Prices Loaded", True)]
    assert int(answer.associations[0].example.session[-4:]) not in FAILING_BUILDS


def test_the_failures_own_messages_and_aftermath_are_not_causes(history):
    failing = {
        "message": "Element not found after 5012ms",
        "during": {2: [("log", "tap failed: Element not found after 5007ms")]},
        "after": [("request", "POST /report"), ("event", "Test Failed"), ("log", "dumping"), ("screen", "Oops")],
    }
    answer = explain(history, failing, {"during": LATER})
    assert (answer.conclusion, claims(answer)) == ("noDifference", [])


def test_a_device_log_in_local_time_is_still_placed_among_the_steps(history):
    def in_delhi(ms):
        return datetime.fromtimestamp(ms / 1000 + 19_800, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]

    failing = {"during": {1: [("log", "keychain locked")]}, "after": [("log", "dumping")], "stamp": in_delhi}
    answer = explain(history, failing, {"during": LATER, "stamp": in_delhi})
    assert claims(answer) == [("deviceLog", "I Shop: keychain locked", False)]


def test_a_device_log_without_usable_times_can_show_presence_but_not_absence(history):
    untimed = {"stamp": lambda ms: "10-02 09:15:04.123"}
    answer = explain(history, {"during": {1: [("log", "keychain locked")]}, **untimed}, {"during": LATER, **untimed})
    assert claims(answer) == [("deviceLog", "I Shop: keychain locked", False)]
    assert answer.associations[0].timing is None


def test_a_marker_for_a_family_of_streams_counts_for_each_of_them(history):
    files = {"capture-incomplete.Analytics.txt": "buffer full"}
    assert claims(explain(history, {"files": files}, {"during": {0: [("event", "Opened")]}})) == []


@pytest.mark.parametrize(
    "files",
    [{"network.ndjson": None}, {"capture-incomplete.txt": "proxy died"}, {"capture-incomplete.network.txt": "full"}],
)
def test_a_run_that_did_not_capture_its_requests_does_not_lack_any(history, files):
    answer = explain(history, {"files": files}, {"during": {0: [("request", "GET /prices")]}})
    assert claims(answer) == []
    assert any(note.startswith("In 6 of 6 failing runs") and "network" in note for note in answer.notes)


def test_a_wait_before_failing_does_not_make_background_work_a_cause(history):
    heartbeat = [("request", "POST /heartbeat")]
    assert claims(explain(history, {"during": {2: heartbeat}}, {"during": {3: heartbeat}})) == []


def test_what_a_device_always_shows_is_not_blamed_for_its_failures(history):
    for build in range(14):
        history.run("shop", build, "android-phone")
        history.run("shop", build, "ios-iphone", fails=2 if build % 4 else None, during={0: [("screen", "Face ID")]})
    assert claims(explain_failures(history.pack(), "shop")) == [("platform", "ios", False)]


def test_a_cause_too_faint_among_all_runs_is_found_among_those_of_the_platform_that_fails(history):
    for build in range(5):
        # Lines that come and go by chance are more candidates to allow for.
        chatter = [
            ("log", f"warmed {word}") for at, word in enumerate(["map", "menu"]) if (build + at) % 5 in (0, 1, 3)
        ]
        for device in ("android-phone", "android-tablet", "ios-iphone", "ios-ipad"):
            stuck = device.startswith("ios") and build >= 2
            during = {0: chatter, 1: [("log", "layout is stuck")] * stuck}
            history.run("shop", build, device, fails=2 if stuck else None, during=during)
    platform, warning, *_ = explain_failures(history.pack(), "shop").associations
    assert (platform.name, platform.within) == ("ios", None)
    assert (warning.name, warning.within) == ("I Shop: layout is stuck", "platform ios")


def test_what_came_with_a_build_is_flagged_as_no_better_than_the_build(history):
    for build in range(12):
        broken = {"fails": 2, "during": {0: [("request", "GET /banner")]}} if build >= 6 else {}
        history.run("shop", build, version=f"2.{build}", **broken)
    answer = explain_failures(history.pack(), "shop")
    assert claims(answer) == [("request", "GET /banner → 200", False), ("appVersion", "2.6 and later", False)]
    assert answer.associations[0].builds == ("b6", "b11")
    assert "anything else that changed then" in cli("why", history.store, "shop").stdout


def test_retries_of_one_failure_are_one_piece_of_evidence(history):
    for build in range(10):
        history.run("shop", build)
    for _ in range(6):
        history.run("shop", 10, fails=2, during={0: [("event", "Promo Shown")]})
    answer = explain_failures(history.pack(), "shop")
    assert (answer.conclusion, answer.failing) == ("tooFewRuns", 1)


def test_each_failing_step_can_have_its_own_cause_and_one_cause_can_strike_at_any(history):
    for build in range(30):
        step = (None, 1, None, 3, None)[build % 5]
        history.run("two", build, fails=step, during={0: [("event", f"Before {step and 'ABCD'[step]}")] * bool(step)})
        step = None if build % 5 else build // 5 % 4
        history.run("one", build, fails=step, during={step: [("request", "GET /me", 401)]})
    store = history.pack()
    assert {(each.name, each.step, str(each.failing)) for each in explain_failures(store, "two").associations} == {
        ("Before B", "Fill the cart", "6 of 6"),
        ("Before D", "Read the receipt", "6 of 6"),
    }
    [found] = explain_failures(store, "one").associations
    assert (found.name, found.step, str(found.failing), found.timing) == ("GET /me → 401", None, "6 of 6", "duringStep")


def test_runs_without_steps_are_compared_whole(history):
    answer = explain(history, {"steps": (), "after": [("event", "Crashed")]}, {"steps": (), "after": LATER[3]})
    assert claims(answer) == [("event", "Crashed", False)]


def test_one_sided_histories_say_so(history):
    history.marks("good", "p p")
    history.marks("bad", "F F")
    assert "No run failed" in cli("why", history.pack(), "good").stdout
    assert "No run passed" in cli("why", history.store, "bad").stdout


def test_the_demos_causes_come_first(demo):
    page = cli("why", demo.store, "Pay with a saved card").stdout
    assert "POST /v2/checkout → 409" in next(line for line in page.splitlines() if line.startswith("1 "))
    assert not any(line.startswith("2 ") for line in page.splitlines())
    assert "7 of 7" in page and "0 of 28" in page and "associations" in page
    first = json.loads(cli("why", demo.store, "redeem", "--format", "json").stdout)["associations"][0]
    assert "keychain read failed" in first["name"]


def test_a_wrong_trail_gets_advice(demo):
    assert "Did you mean 'menu/search'" in cli("why", demo.store, "menu/saerch", code=3).stderr
    assert "menu/customise-drink, menu/search" in cli("why", demo.store, "menu/", code=3).stderr
