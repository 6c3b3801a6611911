import json

import pytest

from support.live import ANALYTICS, NETWORK, START, event, exchange, lines, request, response, stamp, tracked
from trailsift.engine import LiveSession
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.inputs.files import DirectoryFiles
from trailsift.surveys import Finding, rule, survey

LONG = 20_000
IN_APP = "events/app-network.ndjson"
any_request = rule("x", network={}, evidence="all")
any_event = rule("x", analytics={}, evidence="all")
clean = rule("x", network={}, absent={"analytics": {"name": "Error"}})


def cited(result):
    return [each.summary for finding in result.findings for each in finding.evidence]


def test_a_mark_is_a_position_whatever_the_clocks_say(run, live):
    run.add(ANALYTICS, tracked("Before", 9000))
    live.mark("act")
    assert "Window: since mark 'act'" in live.check(any_event, since="act").message
    run.soon(ANALYTICS, tracked("After", -9000))
    result = LiveSession(run.dir).check(any_event, LONG, "act")
    assert (cited(result), result.findings[0].evidence[0].line) == (["After"], 2)
    # Checks consume nothing.
    assert cited(live.check(any_event, since="act")) == ["After"]
    assert cited(live.check(any_event)) == ["After", "Before"]


def test_streams_that_appear_after_a_mark_are_in(bare_run, live):
    live.mark("act")
    bare_run.soon("network.Pixel 9.ndjson", exchange("a"))
    bare_run.soon("events/late.ndjson", event({"n": 1}))
    result = live.check(rule("x", network={}, events={"stream": "late"}), LONG, "act")
    assert [each.location for each in result.findings[0].evidence] == [
        "network.Pixel 9.ndjson:1",
        "events/late.ndjson:1",
    ]


def test_absent_sees_only_the_window(run, live):
    run.add(ANALYTICS, tracked("Error"))
    live.mark("retry")
    run.add(NETWORK, exchange("a"))
    assert live.check(clean, since="retry")
    assert not live.check(clean)


def test_a_name_used_again_moves_that_mark_alone(run, live):
    live.mark("first")
    live.mark("../moved")
    run.add(NETWORK, exchange("a"))
    assert live.check(any_request, since="../moved")
    LiveSession(run.dir).mark("../moved")
    assert not live.check(any_request, since="../moved")
    assert live.check(any_request, since="first")


def test_a_request_begun_before_the_mark_stays_out(run, live):
    run.add(NETWORK, request("old", "/old"), "{broken\n", *(exchange(f"r{n}", path="/filler") for n in range(600)))
    run.add(IN_APP, event({"request": {"id": "app", "url": "/app"}}))
    live.mark("act")
    run.add(NETWORK, response("r599"), response("r300"), response("old", path="/old"))
    run.add(
        IN_APP, event({"request": {"id": "old", "url": "/old"}}), event({"response": {"id": "app", "statusCode": 200}})
    )
    assert not live.check(any_request, since="act")
    # A capture may write a response alone, and that one did not begin earlier.
    run.add(NETWORK, response("new", path="/new"))
    assert cited(live.check(any_request, since="act")) == ["POST /new → 200"]


def test_a_browsers_request_begun_before_the_mark_stays_out(run, live):
    run.add(browser := "events/network.buyer.ndjson", request("old", "/old"))
    live.mark("act")
    run.add(browser, response("old", path="/old"), exchange("new", 500, "/new"))
    assert cited(live.check(any_request, since="act")) == ["POST /new → 500"]


def test_a_line_begun_before_the_mark_stays_out(run, live):
    line = lines(request("old"))
    run.add(NETWORK, line[:4])
    live.mark("act")
    run.add(NETWORK, line[4:], response("old"), exchange("new"))
    assert [each.line for each in live.check(any_request, since="act").findings[0].evidence] == [3]
    assert live.check(clean, since="act")


def test_marks_leave_the_fingerprint_alone(run, live):
    before = DirectoryFiles(str(run.dir))
    fingerprint = before.fingerprint()
    live.mark("act")
    after = DirectoryFiles(str(run.dir))
    assert after.sizes != before.sizes and after.fingerprint() == fingerprint


def test_wrong_marks_are_errors(run, live):
    live.mark("checkout")
    with pytest.raises(UsageError, match="Did you mean 'checkout'"):
        live.check(any_request, LONG, "chekout")
    for name in ("trail", "session", " ", "a\nb", None):
        with pytest.raises(UsageError, match="cannot name a mark"):
            live.mark(name)
    next(run.dir.glob(".trailsift*/*")).write_text("{")
    with pytest.raises(UnreadableError, match="Make it again"):
        live.check(any_request, since="checkout")


def test_a_mark_is_not_written_through_a_link(run, live, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (run.dir / ".trailsift-marks").symlink_to(outside)
    with pytest.raises(UnreadableError, match="leads out"):
        live.mark("act")
    assert not list(outside.iterdir())


@pytest.mark.parametrize("damage", ["write_bytes", "unlink"])
def test_a_file_that_shrank_since_the_mark_has_lost_data(run, live, damage):
    run.add(ANALYTICS, tracked("Viewed"))
    live.mark("act")
    run.add(NETWORK, exchange("a"))
    (run.dir / ANALYTICS).write_bytes(b"") if damage == "write_bytes" else (run.dir / ANALYTICS).unlink()
    assert "data was lost" in live.check(clean, LONG, "act").message


def by_steps(run):
    run.step("isTrailhead", 100)
    run.step("isTrailhead", 200, ended=True)


def by_rows(run):
    run.add("events/trailhead.ndjson", event({"type": "trailheadStart"}, 100), event({"type": "trailStart"}, 200))


def by_tags(run):
    run.add(NETWORK, request("a", at=100, trailPhase="trailhead"), request("b", at=200, trailPhase="trail"))


@pytest.mark.parametrize("split", [by_steps, by_rows, by_tags])
def test_time_windows_start_inclusively(run, live, split):
    split(run)
    run.add(ANALYTICS, *(tracked(str(at), at) for at in (99, 100, 199, 200)))
    assert cited(live.check(any_event, since="trailhead")) == ["100", "199", "200"]
    assert cited(live.check(any_event, since="trail")) == ["200"]
    assert cited(live.check(rule("x", analytics={}, evidence="all", scope="trailhead"))) == ["99", "100", "199"]


def test_late_arrivals_with_older_stamps_stay_out(run, live):
    by_steps(run)
    run.add(NETWORK, request("a", at=150))
    run.soon(NETWORK, response("a", at=250))
    run.soon(ANALYTICS, tracked("Error", 150))
    run.soon(NETWORK, exchange("b", path="/new", at=300))
    assert cited(live.check(clean, LONG, "trail")) == ["POST /new → 200"]


def test_the_trail_window_is_empty_until_the_trailhead_ends(run, live):
    run.step("isTrailhead", 100)
    run.add(ANALYTICS, tracked("Signed In", 150), tracked("Ordered", 250))
    assert "since the trail, which has not begun" in live.check(any_event, since="trail").message
    run.step("isTrailhead", 200, ended=True, soon=True)
    assert cited(live.check(any_event, LONG, "trail")) == ["Ordered"]


def test_a_half_written_log_is_read_once_it_is_whole(run, live):
    run.step("isTrailhead", 100)
    run.add(ANALYTICS, tracked("Ordered", 250))
    log = {"class": "ObjectiveCompleteLog", "timestamp": stamp(200), "objectiveResult": {"class": "A.Success.B"}}
    run.add("003_ObjectiveCompleteLog.json", json.dumps(log)[:30])
    assert not live.check(any_event, since="trail")
    run.soon("003_ObjectiveCompleteLog.json", json.dumps(log)[30:])
    assert live.check(any_event, LONG, "trail")


@pytest.mark.parametrize("since", ["trail", "trailhead"])
def test_a_run_without_a_trailhead_is_all_trail(run, live, since):
    run.add("events/trailhead.ndjson", event({"type": "mark", "name": "own"}, 50))
    run.add(ANALYTICS, tracked("Viewed", -5))
    assert live.check(any_event, since=since)


@pytest.mark.parametrize("source", ["measured", "logs"])
def test_device_times_are_converted_where_that_is_possible(run, live, source):
    by_steps(run)
    run.add(ANALYTICS, *(tracked(str(at), at + 5000) | {"clock": "device"} for at in (199, 200)))
    assert cited(live.check(any_event, since="trail")) == ["199", "200"]
    if source == "measured":
        sample = {"hostBeforeMs": START, "hostAfterMs": START, "deviceMs": START + 5000}
        run.add("session_device_clock.json", {"devices": [{"deviceId": "a", "samples": [sample]}]})
    else:
        run.log("TrailblazeToolLog", 5000, clock="device", durationMs=0, hostReceivedAt=stamp(0))
    assert cited(live.check(any_event, since="trail")) == ["200"]


def test_a_record_with_no_time_neither_satisfies_nor_is_ruled_out_of_a_time_window(run, live):
    by_steps(run)
    run.add(NETWORK, exchange("a", at=300))
    run.add(ANALYTICS, {"name": "Error"})
    assert not live.check(any_event, since="trail")
    assert "analytics.ndjson:1 has no time" in live.check(clean, since="trail").message
    assert live.check(survey(lambda session: Finding("x", session.network.all())), since="trail")
