"""Data that was lost or never captured does not pass for something that did not happen."""

import pytest

from support.authoring import one_request
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.surveys import Finding, match_finding, rule, survey

never_paid = rule("Never paid", network={}, absent={"analytics": {"name": "Paid"}})


@pytest.mark.parametrize("packed", [False, True])
def test_absent_holds_only_on_a_stream_that_was_captured_whole(packed):
    sessions = {
        "whole": one_request().analytics("Opened"),
        "empty": one_request().file("events/analytics.ndjson", ""),
        "other_lost": one_request().analytics("Opened").lost_data("memory"),
        "vetoed": one_request().analytics("Paid"),
        "never": one_request(),
        "lost": one_request().analytics("Opened").lost_data("analytics", "buffer full"),
        "all_lost": one_request().analytics("Opened").lost_data(),
        "cut_off": one_request().analytics("Opened").file("events/analytics.ndjson", '{"data":{"name":"Pa'),
        "noticed": one_request().analytics("Opened").event("capture-notices", {"stream": "analytics"}),
    }
    for id, session in sessions.items():
        session.id = id
    report = try_survey(never_paid, *sessions.values(), packed=packed).report
    reasons = {each.session.id: each.inconclusive[0].reason for each in report.sessions if each.inconclusive}
    assert {finding.session for finding in report.findings} == {"whole", "empty", "other_lost"}
    assert set(reasons) == {"never", "lost", "all_lost", "cut_off", "noticed"}
    assert reasons["lost"] == "capture-incomplete.analytics.txt: the capture lost data (buffer full)"
    assert report.ok


@pytest.mark.parametrize("name", ["network", "analytics", "events", "screen_text", "device_log", "trace"])
def test_absent_rests_on_a_capture_of_its_collection(name):
    trial = try_survey(rule(tools={}, absent={name: {}}), SessionBuilder().tool("tap"))
    assert not trial.findings
    assert "captured" in trial.inconclusive[0]


def test_a_device_log_with_no_crash_stream_shows_that_nothing_crashed():
    steady = rule(network={}, absent={"events": {"stream": "crash"}})
    trial = try_survey(steady, one_request().device_log("ready"), one_request())
    assert [finding.session for finding in trial.findings] == ["session_1"]
    assert len(trial.inconclusive) == 1


def test_a_rule_that_fails_for_another_reason_is_not_in_doubt():
    trial = try_survey(never_paid, SessionBuilder().file("network.ndjson", ""))
    assert trial.findings == trial.inconclusive == []


def test_match_finding_brings_the_same_doubt_to_a_handler():
    trial = try_survey(survey(lambda session: match_finding(session, never_paid)), one_request())
    assert "no analytics stream" in trial.inconclusive[0]


@survey
def requests(session):
    return [Finding(request.path, [request]) for request in session.network]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda session: session.lost_data("network"), "the capture lost data"),
        (lambda session: session.lost_data(), "the capture lost data"),
        (lambda session: session.file("network.ndjson", "garbage\n").request("GET", "/b"), "network.ndjson:3"),
    ],
)
def test_what_was_found_in_a_damaged_stream_stands_and_is_marked(damage, reason):
    trial = try_survey(requests, damage(one_request()))
    assert trial.summaries[0] == "/menu"
    assert reason in trial.inconclusive[0]


def test_only_the_surveys_that_read_the_damaged_stream_are_in_doubt():
    surveys = [requests, rule(events={"stream": "memory"}, name="reader"), rule(events={"stream": "other"})]
    (result,) = try_survey(surveys, one_request().event("memory", {}).lost_data("memory")).report.sessions
    assert [each.survey for each in result.inconclusive] == ["reader"]


def test_a_scope_is_in_doubt_if_the_logs_that_draw_it_are():
    session = SessionBuilder().request("GET", "/pay").file("900_ObjectiveCompleteLog.json", "{ not JSON")
    assert try_survey(rule(network={}), session).inconclusive == []
    assert "900_ObjectiveCompleteLog.json" in try_survey(rule(network={}, scope="trail"), session).inconclusive[0]
