"""What a survey can and cannot see while the session is being written."""

import pytest

from support.live import ANALYTICS, NETWORK, START, event, exchange, request, response, tracked
from trailsift.engine import FinishedSessionRequiredError
from trailsift.snapshot.errors import UsageError
from trailsift.surveys import Finding, rule, survey


def seen_by_handler(live, look):
    seen = []
    live.check(survey(lambda session: seen.append(look(session))))
    return seen[0]


def test_three_collections_hold_data_and_evidence_has_lines(run, live):
    run.add(NETWORK, exchange("a", path="/menu"), "\n", exchange("b", at=20))
    run.add(ANALYTICS, tracked("Viewed"), tracked("Order Placed", 30))
    run.add("events/memory.ndjson", event({"reason": "first"}, 7))
    placed = rule(
        "Placed", network={"path": "/checkout"}, analytics={"name": "Order Placed"}, events={"stream": "memory"}
    )
    (finding,) = live.check(placed).findings
    assert [(each.location, each.time_ms - START) for each in finding.evidence] == [
        ("network.ndjson:4", 20),
        ("events/analytics.ndjson:2", 30),
        ("events/memory.ndjson:1", 7),
    ]
    assert finding.evidence[0].detail["at"] == ["network.ndjson:4", "network.ndjson:5"]
    assert seen_by_handler(live, lambda s: (s.final, s.id, s.stream("memory")[0].data)) == (
        False,
        "order_1",
        {"reason": "first"},
    )


def test_the_summary_has_what_the_start_of_the_run_tells(run, live):
    run.add("events/memory.ndjson", event({}, 1))
    run.add(ANALYTICS, tracked("Viewed", 2))
    summary = seen_by_handler(live, lambda session: session.summary)
    assert (summary.trail_id, summary.test_key, summary.title) == ("order", "order", "Order a drink")
    assert (summary.platform, summary.target, summary.app_id) == ("android", "coffee", "test.example.coffee")
    assert (summary.device_classifiers, summary.metadata) == (["android", "phone"], {"team": "pay"})
    assert (summary.event_streams, summary.has_network_capture) == (["memory", "analytics"], True)


COLLECTIONS = ["tools", "objectives", "trailblaze_logs", "screen_text", "device_log", "trace"]
FIELDS = [
    "outcome",
    "failed",
    "failure_reason",
    "started_at_ms",
    "ended_at_ms",
    "duration_ms",
    "ci",
    "has_device_log",
    "app_version",
]


@pytest.mark.parametrize(
    "touch",
    [
        *(f"session.{name}.find()" for name in COLLECTIONS),
        *(f"session.summary.{name}" for name in FIELDS),
        *(f"session.{name}('network.ndjson')" for name in ("has_file", "read_text", "read_json", "read_bytes")),
    ],
)
def test_finished_session_data_raises(run, live, touch):
    with pytest.raises(FinishedSessionRequiredError, match="requires_finished_session"):
        live.check(survey(eval(f"lambda session: {touch}")))


def test_a_rule_that_would_reach_finished_data_raises_before_it_waits(run, live):
    with pytest.raises(FinishedSessionRequiredError, match=r"session\.tools"):
        live.check(rule("x", network={"path": "/never"}, absent={"tools": {}}), wait_ms=60_000)


def test_inline_bodies_work_and_a_body_in_a_file_raises_only_when_the_answer_needs_it(run, live):
    run.add("bodies/b.bin", "latte")
    run.add(NETWORK, request("b", "/upload", requestBodyRef={"blobPath": "bodies/b.bin"}))
    run.add(NETWORK, request("a", body="latte" + "." * 40_000))
    assert live.check(rule("x", network={"path": "/checkout", "request_body": "LATTE"}))
    assert live.check(rule("x", network={"path": "/upload"})).findings[0].evidence[0].line == 1
    for query in ({"request_body": "latte", "request_headers": {"a": "b"}}, {"sql": "request_body LIKE 'latte%'"}):
        with pytest.raises(FinishedSessionRequiredError, match="separate file"):
            live.check(rule("x", network=query))


@pytest.mark.parametrize("failed", [{"status": "failed"}, {"sql": "failed"}])
def test_a_request_in_flight_is_neither_ok_nor_failed(run, live, failed):
    run.add(NETWORK, request("a"))
    assert live.check(rule("x", network={})).findings[0].evidence[0].summary == "POST /checkout → in flight"
    assert not live.check(rule("x", network={"status": "ok"}))
    assert not live.check(rule("x", network=failed))
    run.soon(NETWORK, request("a", phase="FAILED"))
    assert live.check(rule("x", network=failed), wait_ms=20_000)


def test_a_response_completes_a_request_that_an_earlier_poll_saw(run, live):
    run.add(NETWORK, request("a", body="latte"))
    run.soon(NETWORK, response("a", 201))
    result = live.check(rule("x", network={"status": "ok", "request_body": "latte"}), wait_ms=20_000)
    assert result.findings[0].evidence[0].summary == "POST /checkout → 201"


def test_a_wrong_sql_condition_fails_before_any_record_arrives(run, live):
    with pytest.raises(UsageError, match="statuss"):
        live.check(rule("x", network={"sql": "statuss = 1"}), wait_ms=60_000)


def test_absent_means_not_seen_so_far(run, live):
    clean = rule("x", network={}, absent={"analytics": {"name": "Error"}})
    run.add(NETWORK, exchange("a"))
    assert live.check(clean)
    run.add(ANALYTICS, tracked("Error"))
    assert "Vetoed by: analytics(name='Error')" in live.check(clean).message


def test_a_survey_that_asks_final_runs_both_ways(run, live):
    @survey
    def either(session):
        return Finding("x", session.tools.all() if session.final else session.network.all())

    run.add(NETWORK, exchange("a"))
    assert live.check(either)
