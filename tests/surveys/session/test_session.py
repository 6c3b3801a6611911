"""A session's summary and files, and what a store refuses to say about it."""

import json
import re

import pytest

from support.authoring import ask, error_of
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError
from trailsift.surveys import DroppedDataError, Finding, survey


@pytest.mark.parametrize("packed", [False, True])
def test_the_summary(packed):
    session = SessionBuilder(
        "run",
        platform="iOS",
        app_id="shop",
        app_version="2.1",
        target="till",
        trail_id="pay",
        title="Pay",
        metadata={"team": "a"},
        outcome="FAILED",
        failure_reason="No button",
    )
    session.analytics("Paid").file("host_ci_context.json", {"ci_job_id": "7"})
    id, final, summary = ask(session, lambda s: (s.id, s.final, s.summary), packed=packed)
    assert (id, final, summary.id, summary.platform, summary.app_id) == ("run", True, "run", "ios", "shop")
    assert (summary.app_version, summary.target, summary.title) == ("2.1", "till", "Pay")
    assert (summary.trail_id, summary.test_key, summary.metadata) == ("pay", "pay", {"team": "a"})
    assert (summary.outcome, summary.failed, summary.failure_reason) == ("FAILED", True, "No button")
    assert (summary.started_at_ms, summary.ended_at_ms) == (session.START_MS, session.START_MS + summary.duration_ms)
    assert (summary.ci.job_id, summary.build, summary.event_streams) == ("7", "7", ["analytics"])
    assert (summary.has_network_capture, summary.has_device_log) == (False, False)


def with_files():
    return SessionBuilder().file("notes/a.json", b'\xef\xbb\xbf{"n": 1}').file("broken.json", "{")


@pytest.mark.parametrize("keep", [[], ["files"]])
def test_files_are_read_by_relative_path(keep):
    def question(session):
        there = session.has_file("notes/a.json"), session.read_text("./notes/a.json"), session.read_json("notes/a.json")
        return there, (session.has_file("nope"), session.read_text("nope"), session.read_json("nope"))

    assert ask(with_files(), question, keep=keep) == ((True, '{"n": 1}', {"n": 1}), (False, None, None))


def test_malformed_json_gives_nothing_and_says_so():
    trial = try_survey(survey(lambda session: session.read_json("broken.json")), with_files())
    assert [reason.partition(":")[0] for reason in trial.inconclusive] == ["broken.json"]


@pytest.mark.parametrize("path", ["../other/device.log", "notes/../../x", "/elsewhere/x"])
@pytest.mark.parametrize("method", ["has_file", "read_text", "read_json"])
def test_no_path_leads_out_of_the_session(method, path):
    with pytest.raises(UsageError, match="is outside session"):
        ask(with_files(), lambda session: getattr(session, method)(path))


def heavy():
    return (
        SessionBuilder()
        .request("GET", "/menu")
        .request("POST", "/pay", request_body={"password": "hunter2", "n": 1}, response_body="Paid")
        .request("PUT", "/upload", request_body="x" * 40_000, request_headers={"Authorization": "Bearer hunter2"})
        .event("app.network", {"other": "copy"})
        .screen("Pay", tree={"nodeId": 4})
        .log(
            "TrailblazeLlmRequestLog", {"llmMessages": [{"role": "user"}], "viewHierarchy": None, "instructions": "Go"}
        )
        .tool("signIn", {"user": "ann", "password": "hunter2", "isPin": True})
        .file("notes.txt", "Hello")
    )


def screen_log(session):
    return session.trailblaze_logs.find(type="MaestroDriverLog").log


def llm_log(session):
    return session.trailblaze_logs.find(type="TrailblazeLlmRequestLog").log


@pytest.mark.parametrize(
    ("part", "question"),
    [
        ("bodies", lambda s: s.network.find(path="/pay").response_body),
        ("bodies", lambda s: s.network.find(path="/upload").request_body),
        ("bodies", lambda s: s.network.count(response_body="paid")),
        ("bodies", lambda s: s.network.count(request_body="xxx")),
        ("bodies", lambda s: s.network.count(sql="response_body = 'Paid'")),
        ("bodies", lambda s: s.stream("app.network")[0].data),
        ("bodies", lambda s: s.events.count(contains="copy")),
        ("bodies", lambda s: s.events.count(data={"other": "copy"})),
        ("trees", lambda s: screen_log(s)["trailblazeNodeTree"]),
        ("trees", lambda s: screen_log(s).get("trailblazeNodeTree")),
        ("trees", lambda s: {**screen_log(s)}),
        ("trees", lambda s: json.dumps(screen_log(s))),
        ("trees", lambda s: s.trailblaze_logs.count(type="MaestroDriverLog", contains="nodeId")),
        ("llm", lambda s: llm_log(s)["llmMessages"]),
        ("files", lambda s: s.read_text("notes.txt")),
        ("files", lambda s: s.has_file("notes.txt")),
    ],
)
def test_dropped_data_is_refused_with_the_way_out_and_that_way_works(part, question):
    with pytest.raises(DroppedDataError, match=f"session session_1 .*--keep {part}"):
        ask(heavy(), question, packed=True)
    answer = ask(heavy(), question)
    assert answer
    assert ask(heavy(), question, keep=[part]) == answer


def test_a_store_answers_whatever_does_not_depend_on_what_it_dropped():
    def question(session):
        return [
            session.network.find(path="/menu").response_body,
            session.network.count(method="GET", response_body="paid"),
            session.network.count(sql="NOT response_body_dropped AND response_body = 'x'"),
            session.network.count(path="/pay", request_body='"n":1'),
            session.events.count(stream="other", contains="copy"),
            llm_log(session)["instructions"],
            llm_log(session).get("viewHierarchy"),
            "llmMessages" in llm_log(session),
            session.tools.count(args={"user": "bob", "password": "hunter2"}),
            session.tools.count(args={"isPin": True}),
        ]

    expected = [None, 0, 0, 1, 0, "Go", None, True, 0, 1]
    assert ask(heavy(), question, packed=True) == ask(heavy(), question) == expected


@pytest.mark.parametrize(
    ("field", "question"),
    [
        ("args.password", lambda s: s.tools.has(args={"password": "hunter2"})),
        ("request_headers.authorization", lambda s: s.network.has(request_headers={"authorization": "Bearer hunter2"})),
    ],
)
def test_a_literal_cannot_be_matched_against_a_redacted_value(field, question):
    assert ask(heavy(), question)
    with pytest.raises(DroppedDataError, match=f"{field} of session session_1 was redacted.*--allow-key"):
        ask(heavy(), question, packed=True)


def test_other_redacted_text_is_read_as_stored():
    def question(session):
        body = json.loads(session.network.find(path="/pay").request_body)
        return body, session.tools.has(args={"password": re.compile("hunter")})

    assert ask(heavy(), question, packed=True) == ({"password": "[redacted]", "n": 1}, False)


def test_a_refusal_is_that_sessions_error_and_the_batch_goes_on():
    @survey
    def paid(session):
        return Finding(f"{session.network.count(response_body='paid')} paid", session.network.all())

    trial = try_survey(paid, heavy(), SessionBuilder().request("GET", "/menu"), packed=True, allow_errors=True)
    assert trial.summaries == ["0 paid"]
    assert [error.partition(" was ")[0] for error in trial.errors] == [
        "DroppedDataError: response_body of session session_1"
    ]


def test_a_dropped_value_cannot_slip_into_data():
    def copies(session):
        return Finding("x", session.network.all(), {"log": screen_log(session)})

    assert "--keep trees" in error_of(copies, heavy(), packed=True)
