"""What a record becomes when it is cited."""

import json

import pytest

from support.authoring import ask
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.surveys import Finding, redact, survey

START = SessionBuilder.START_MS


def cited(session, pick, **options):
    trial = try_survey(survey(lambda session: Finding("x", pick(session))), session, **options)
    return json.loads(trial.report.to_json())["sessions"][0]["findings"][0]["evidence"]


@pytest.mark.parametrize("packed", [False, True])
def test_each_kind_of_record_has_its_summary_place_and_detail(packed):
    session = (
        SessionBuilder()
        .request("post", "/pay?x=1", 201, at=10, duration_ms=5)
        .analytics("Paid", source="till", at=20)
        .tool("tap", {"text": "Pay"}, at=30, duration_ms=7)
        .step("Pay", "failed", explanation="No button", at=40, duration_ms=10)
        .screen("Total", at=60)
        .device_log("", "x" * 161)
        .span("draw", "ui", at=70)
    )
    evidence = cited(
        session,
        lambda s: [
            *(
                each.find()
                for each in (s.network, s.analytics, s.events, s.tools, s.objectives, s.screen_text, s.trace)
            ),
            s.trailblaze_logs.find(type="TrailblazeToolLog"),
            s.device_log.find_last(),
            s.evidence("By hand", "notes/a.txt", line=3, detail={"k": 1}),
        ],
        packed=packed,
    )
    tool_log, stream = "002_TrailblazeToolLog.json", "events/analytics.ndjson"
    assert [(each["kind"], each["summary"], each["file"], each.get("line")) for each in evidence] == [
        ("network", "POST /pay → 201", "network.ndjson", 1),
        ("analytics", "till: Paid", stream, 1),
        ("event", "analytics event", stream, 1),
        ("tool", 'tap(text="Pay") succeeded', tool_log, None),
        ("objective", "step 1 failed: Pay", "004_ObjectiveCompleteLog.json", None),
        ("screen-text", 'saw "Total"', "005_MaestroDriverLog.json", None),
        ("trace", "ui: draw", "trace.json", 0),
        ("log", "tap succeeded", tool_log, None),
        ("device-log", "x" * 160 + "…", "device.log", 2),
        ("custom", "By hand", "notes/a.txt", 3),
    ]
    assert [each["timeMs"] - START for each in evidence[:8]] == [10, 20, 20, 30, 50, 60, 70, 30]
    url, at = "https://api.example.com/pay?x=1", ["network.ndjson:1", "network.ndjson:2"]
    step = {"step": 1, "prompt": "Pay", "status": "failed", "explanation": "No button"}
    assert [each.get("detail") for each in evidence] == [
        {"method": "POST", "url": url, "status": 201, "durationMs": 5, "at": at},
        {"name": "Paid", "source": "till"},
        None,
        {"name": "tap", "args": {"text": "Pay"}, "successful": True, "durationMs": 7},
        {**step, "startLog": "003_ObjectiveStartLog.json"},
        {"text": "Total", "captureId": "capture-4"},
        None,
        None,
        None,
        {"k": 1},
    ]
    assert not any(None in each.values() for each in evidence)


def test_summaries_of_what_failed_never_ended_or_is_long():
    session = (
        SessionBuilder()
        .request("GET", "/a", "failed")
        .tool("fill", {"a": "x" * 41, "b": [1], "c": None, "d": 2, "e": 3}, error="No field")
        .step("Wait", "unknown")
        .analytics("Bare")
    )
    evidence = cited(session, lambda s: [*s.network, *s.tools, *s.objectives, *s.analytics])
    assert [each["summary"] for each in evidence] == [
        "GET /a → failed",
        f'fill(a="{"x" * 40}…", b=[1], c=null, d=2, …) failed',
        "step 1: Wait",
        "Bare",
    ]
    assert evidence[2]["file"] == "003_ObjectiveStartLog.json"


def test_order_and_duplicates_are_kept():
    session = SessionBuilder().analytics("A").analytics("B")
    evidence = cited(session, lambda s: [s.analytics.find_last(), s.analytics.find(), s.analytics.find_last()])
    assert [each["summary"] for each in evidence] == ["B", "A", "B"]


def test_an_absolute_path_becomes_relative_to_the_session():
    assert ask(SessionBuilder(), lambda s: s.evidence("x", s.dir / "notes" / "a.txt").file) == "notes/a.txt"


def secretive():
    return (
        SessionBuilder()
        .request("GET", "https://ann:hunter2@api.example.com/in?api%5Fkey=hunter2&page=2")
        .tool("signIn", {"form": [{"refreshToken": "hunter2"}], "className": "Button"})
        .device_log("retrying with password=hunter2")
    )


@pytest.mark.parametrize("packed", [False, True])
def test_evidence_hides_secrets_and_does_not_take_class_name_for_one(packed):
    evidence = cited(secretive(), lambda s: [*s.network, *s.tools, *s.device_log], packed=packed)
    assert "hunter2" not in json.dumps(evidence)
    assert evidence[0]["detail"]["url"] == "https://[redacted]@api.example.com/in?api%5Fkey=[redacted]&page=2"
    assert evidence[1]["detail"]["args"] == {"form": [{"refreshToken": "[redacted]"}], "className": "Button"}


def test_queries_see_real_values_and_an_authors_own_text_is_redacted_only_on_request():
    @survey
    def leaky(session):
        line = session.device_log.find(text="hunter2")
        return Finding(line.text, [line], {"raw": line.text, "safe": redact(line.text)})

    (finding,) = try_survey(leaky, secretive()).findings
    assert finding.summary == finding.data["raw"] == "retrying with password=hunter2"
    assert finding.data["safe"] == ask(secretive(), lambda s: s.device_log.find().text, packed=True)
    assert "hunter2" not in finding.data["safe"]


def test_evidence_made_by_hand_is_redacted_too():
    made = ask(SessionBuilder(), lambda s: s.evidence("password=hunter2", "a.txt", detail={"token": "abc", "n": 1}))
    assert "hunter2" not in made.summary
    assert made.detail == {"token": "[redacted]", "n": 1}
