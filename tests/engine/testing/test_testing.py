"""The helpers that authors test their surveys with. tests/surveys uses every kind of record they can build."""

from datetime import datetime

import pytest

from support.authoring import ask, one_request
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError
from trailsift.surveys import rule, survey


def test_a_survey_that_raises_fails_the_test_unless_errors_are_allowed():
    broken = survey(lambda session: 1 / 0)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        try_survey(broken, one_request())
    assert len(try_survey(broken, one_request(), allow_errors=True).errors) == 1


def test_sessions_keep_the_order_they_were_given_in_and_skips_are_listed():
    sessions = [SessionBuilder(platform="ios" if n else "web").analytics(str(n)) for n in range(11)]
    trial = try_survey(rule(analytics={}, platforms=["ios"]), *sessions)
    assert [finding.evidence[0].summary for finding in trial.findings] == [str(n) for n in range(1, 11)]
    assert trial.skipped == ["session_01"]


def test_a_record_follows_the_latest_unless_it_has_a_time():
    session = SessionBuilder().request("GET", "/", duration_ms=900).analytics("A").analytics("B", at=5).analytics("C")
    times = ask(session, lambda s: {event.name: event.time_ms - session.START_MS for event in s.analytics})
    assert times == {"B": 5, "A": 1100, "C": 1200}


@pytest.mark.parametrize("outcome", ["PASSED", "FAILED", "CANCELLED", "TIMEOUT", "UNKNOWN"])
def test_each_outcome_reads_back_with_no_problem(outcome):
    session = SessionBuilder(outcome=outcome).request("GET", "/").tool("tap").step("Go").screen("Hi").span("draw")
    (result,) = try_survey(rule(network={}), session).report.sessions
    assert (result.session.outcome, result.problems) == (outcome, [])


def test_write_never_overwrites(tmp_path):
    assert one_request().write(tmp_path, "run") == tmp_path / "run"
    with pytest.raises(UsageError, match="exists already"):
        one_request().write(tmp_path, "run")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SessionBuilder(outcome="passed"), "Valid: PASSED"),
        (lambda: SessionBuilder().step("Go", "passed"), "Valid: complete"),
        (lambda: SessionBuilder().request("GET", "/", "500"), "Unknown status"),
        (lambda: SessionBuilder().file("../x", ""), "outside the session"),
        (lambda: try_survey(rule(network={}), SessionBuilder("../x")), "cannot name a session"),
        (lambda: try_survey(rule(network={})), "then sessions"),
        (lambda: try_survey(rule(network={}), [one_request()]), "then sessions"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


@pytest.mark.parametrize("start", [datetime(2026, 3, 1, 9, 30), "2026-03-01T10:30+01:00", 1_772_357_400_000])
def test_a_session_can_be_given_its_start_and_build(start):
    session = SessionBuilder(started_at=start, build=41).analytics("A", at=5)
    seen = ask(session, lambda s: (s.summary.started_at_ms, s.summary.build, [event.time_ms for event in s.analytics]))
    assert list(seen) == [1_772_357_400_000, "41", [1_772_357_400_005]]


def test_a_start_that_is_no_time_is_refused():
    with pytest.raises(UsageError, match="not a time"):
        SessionBuilder(started_at="noon")
