"""Derived event streams."""

import math

import pytest

from support.authoring import ask, one_request
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError
from trailsift.surveys import Finding, StreamRow, event_stream, rule, survey

START = SessionBuilder.START_MS


@event_stream("screens")
def screens(session):
    for event in reversed(session.analytics.all()):
        yield StreamRow(event.time_ms + 0.5, {"screen": event.name}, sources=event)


def browsing():
    return SessionBuilder().analytics("Menu", at=100).analytics("Cart", at=200)


def seen(streams, session, question, **options):
    """What a handler gets from `question` in a run that has these streams."""
    answers = []
    trial = try_survey([*streams, survey(lambda session: answers.append(question(session)))], session, **options)
    return answers[0], trial


@pytest.mark.parametrize("packed", [False, True])
def test_rows_are_sorted_rounded_and_numbered_and_name_their_sources(packed):
    def question(session):
        assert screens.of(session) == session.stream("screens") == session.events.filter(data={"screen": bool})
        return [(e.data, e.time_ms - START, e.derived, e.file, e.line, e.derived_from) for e in screens.of(session)]

    source = "events/analytics.ndjson"
    assert seen([screens], browsing(), question, packed=packed)[0] == [
        ({"screen": "Menu"}, 101, True, "events/screens.ndjson", 1, [{"file": source, "line": 1}]),
        ({"screen": "Cart"}, 201, True, "events/screens.ndjson", 2, [{"file": source, "line": 2}]),
    ]


def test_derived_rows_join_events_in_time_order_and_never_feed_analytics_or_the_summary():
    @event_stream("more-analytics")
    def more(session):
        return [StreamRow(START + 150, {"name": "Made Up"})]

    def question(session):
        return [event.data["name"] for event in session.events], len(session.analytics), session.summary.event_streams

    assert seen([more], browsing(), question)[0] == (["Menu", "Made Up", "Cart"], 2, ["analytics"])


def test_a_stream_is_derived_once_per_session_and_rules_can_ask_for_it():
    calls = []
    counted = event_stream("counted")(lambda session: calls.append(session.id) or [StreamRow(START, {"n": 1})])
    rules = [rule(events={"stream": "counted", "data": {"n": 1}}) for _ in range(2)]
    assert len(try_survey([counted, *rules], browsing(), browsing()).findings) == 4
    assert calls == ["session_1", "session_2"]


def test_of_works_for_a_stream_that_the_run_was_not_given():
    assert ask(browsing(), lambda session: len(screens.of(session))) == 2


def test_a_stream_sees_only_the_streams_it_depends_on():
    def count(session):
        return [StreamRow(START, len(session.stream("screens")))]

    streams = [event_stream("child", depends_on=[screens])(count), event_stream("stranger")(count)]
    assert seen(streams, browsing(), lambda s: [each.of(s)[0].data for each in streams])[0] == [2, 0]


def test_rows_on_disk_serve_only_when_the_definition_is_not_loaded():
    def session():
        manifest = {"format": 1, "streams": {"screens": {"rows": 1}}}
        return browsing().event("screens", {"screen": "Stale"}).file("events/derived.json", manifest)

    def question(session):
        return [(event.data["screen"], event.derived) for event in session.stream("screens")]

    assert seen([], session(), question)[0] == [("Stale", True)]
    assert seen([screens], session(), question)[0] == [("Menu", True), ("Cart", True)]


def test_a_row_is_on_the_device_clock_if_it_says_so_or_all_its_sources_are():
    @event_stream("clocks")
    def clocks(session):
        device, host = session.stream("app")
        yield StreamRow(1, None, [device])
        yield StreamRow(2, None, [device, host])
        yield StreamRow(3, None, [device], clock="host")
        yield StreamRow(4, None, clock="device")

    session = SessionBuilder().event("app", {}, clock="device").event("app", {})
    assert ask(session, lambda s: [row.clock for row in clocks.of(s)]) == ["device", None, None, "device"]


def test_both_the_streams_scope_and_the_readers_narrow_the_rows():
    session = browsing().step("Sign in", phase="trailhead", at=0, duration_ms=150)
    early = event_stream("early", scope="trailhead")(lambda s: [StreamRow(e.time_ms, e.name) for e in s.analytics])

    def question(session):
        return [row.data for row in early.of(session)], [row.data for row in screens.of(session.scoped("trail"))]

    assert ask(session, question) == (["Menu"], [{"screen": "Cart"}])


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        (lambda session: 1 / 0, "ZeroDivisionError"),
        (lambda session: [StreamRow(math.inf, {})], "finite time"),
        (lambda session: [{"timeMs": 1}], "yields StreamRow"),
    ],
)
def test_a_stream_that_fails_has_no_rows_and_leaves_its_readers_in_doubt(derive, message):
    @survey
    def reader(session):
        return Finding(f"{len(session.stream('broken'))} rows", session.network.all())

    trial = try_survey([event_stream("broken")(derive), reader], one_request(), allow_errors=True)
    (error,) = trial.report.sessions[0].errors
    assert (error.survey, trial.summaries) == ("stream:broken", ["0 rows"])
    assert message in error.message
    assert trial.inconclusive == ["the derived stream broken failed"]


def test_a_loss_under_a_stream_reaches_its_readers():
    trial = try_survey([screens, rule(events={"stream": "screens"})], browsing().lost_data("analytics"))
    assert trial.findings
    assert "lost data" in trial.inconclusive[0]


@pytest.mark.parametrize(
    "name",
    [
        "",
        "-x",
        "a b",
        "x.json",
        "crash",
        "Memory.app",
        "trailhead",
        "a.network.b",
        "x-visible-strings",
        "capture-notices",
    ],
)
def test_some_names_are_refused(name):
    with pytest.raises(UsageError, match="cannot name a derived stream"):
        event_stream(name)(lambda session: None)


def test_a_name_is_unique_and_a_stream_given_twice_is_one_stream():
    assert seen([screens, screens], browsing(), lambda session: len(session.stream("screens")))[0] == 2
    with pytest.raises(UsageError, match="2 derived streams are called 'screens'"):
        seen([screens, event_stream("screens")(lambda session: None)], browsing(), len)
