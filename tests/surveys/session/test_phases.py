"""Run phases, and the surveys that are scoped to some of them."""

import math

import pytest

from support.authoring import ask
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError
from trailsift.surveys import rule

START = SessionBuilder.START_MS
LETTERS = {"deviceSetup": "d", "trailhead": "h", "trail": "t", "teardown": "x", None: "?"}


def probed(session):
    """Adds an analytics event at 500 ms, 1,500 ms and so on up to 4,500 ms."""
    for second in range(5):
        session.analytics(f"at {second}", at=second * 1000 + 500)
    return session


def step(session, phase, second, status="complete"):
    return session.step(phase, status, phase=phase, at=second * 1000, duration_ms=1000)


def whole_run():
    return step(step(step(SessionBuilder(), "deviceSetup", 0), "trailhead", 1), "teardown", 4)


def mark(session, type, at):
    return session.event("trailhead", {"type": type}, at=at)


def failed():
    return SessionBuilder(outcome="FAILED")


@pytest.mark.parametrize(
    ("session", "start", "phases"),
    [
        (SessionBuilder(), None, "?????"),
        (failed(), None, "?????"),
        (whole_run(), 2000, "dhttx"),
        (mark(mark(whole_run(), "trailStart", 3000), "trailEnd", 3400), 3000, "dhhxx"),
        (SessionBuilder().request("GET", "/", trail_phase="trail", at=2000), 2000, "hhttt"),
        (step(SessionBuilder(), "deviceSetup", 0), 1000, "dtttt"),
        (step(step(SessionBuilder(), "trailhead", 0), "trailhead", 2), 1000, "hthtt"),
        (step(step(SessionBuilder(), "trailhead", 0), "trailhead", 3, "unknown"), 1000, "htthh"),
        (step(failed(), "trailhead", 0, "failed"), math.inf, "hhhhh"),
        (step(step(failed(), "deviceSetup", 0), "trailhead", 1, "failed"), math.inf, "dhhhh"),
        (step(failed(), "deviceSetup", 0, "failed"), math.inf, "ddddd"),
        (step(failed(), "deviceSetup", 0, "unknown"), math.inf, "ddddd"),
        (mark(SessionBuilder(outcome="TIMEOUT"), "trailheadStart", 0), math.inf, "hhhhh"),
        (step(SessionBuilder(outcome="UNKNOWN"), "trailhead", 0, "unknown"), None, "?????"),
    ],
)
def test_where_the_trail_starts_and_which_phase_each_moment_is_in(session, start, phases):
    def question(session):
        return session.trail_start_ms, "".join(LETTERS[session.phase_of(event)] for event in session.analytics)

    assert ask(probed(session), question) == (start and START + start, phases)


def test_tags_and_flags_beat_times_and_records_with_no_time_or_another_clock_have_no_phase():
    session = whole_run().request("GET", "/", trail_phase="teardown", at=2500).device_log("ready")
    session.event("app", {}, clock="device", at=2500)

    def question(session):
        ended = session.trailblaze_logs.of_type("ObjectiveCompleteLog")
        records = [*session.network, *session.objectives, *ended, *session.device_log, *session.stream("app")]
        return "".join(LETTERS[session.phase_of(record)] for record in records)

    assert ask(session, question) == "x" + "dhx" + "dhx" + "??"


@pytest.mark.parametrize("packed", [False, True])
def test_a_survey_sees_the_whole_run_unless_it_sets_a_scope(packed):
    scopes = [{}, {"scope": "all"}, {"scope": "trail"}, {"scope": ["trailhead", "deviceSetup"]}]
    rules = [rule(analytics={}, evidence="all", **scope) for scope in scopes]
    trial = try_survey(rules, probed(whole_run()), packed=packed)
    seen = ["".join(each.summary[-1] for each in finding.evidence) for finding in trial.findings]
    assert seen == ["01234", "01234", "23", "01"]
    assert [row.scope for row in trial.report.surveys] == ["all", "all", "trail", "deviceSetup+trailhead"]


def test_a_scope_filters_every_collection_keeps_what_it_cannot_place_and_starts_from_the_whole_run():
    session = whole_run().device_log("ready").file("notes.txt", "x")
    for at in (1500, 2500):
        session.request("GET", "/", at=at).analytics("A", at=at).tool("tap", at=at).screen("Hi", at=at).span("s", at=at)

    def question(session):
        view = session.scoped("teardown").scoped("trail")
        collections = view.network, view.analytics, view.events, view.tools, view.screen_text, view.trace
        logs = view.trailblaze_logs.of_type("TrailblazeToolLog")
        sizes = {len(each) for each in (*collections, logs, view.device_log, view.stream("analytics"))}
        return sizes, len(view.objectives), view.read_text("notes.txt"), view.summary == session.summary

    assert ask(session, question) == ({1}, 0, "x", True)


def test_a_scoped_query_is_not_refused_for_a_record_out_of_its_scope():
    session = whole_run().request("POST", "/login", response_body="ok", at=1500)
    assert not try_survey(rule(network={"response_body": "ok"}, scope="trail"), session, packed=True).findings


@pytest.mark.parametrize("scope", ["setup", [], ["all"], ["trail", "later"], 3])
def test_a_bad_scope_is_refused_at_definition(scope):
    with pytest.raises(UsageError, match=r"scope|run phase"):
        rule(network={}, scope=scope)
