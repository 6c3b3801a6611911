"""The built-in surveys: what each finds, what it lets pass, and that a default store changes nothing."""

from collections import Counter

import pytest

from support import cli, trailsift
from trailsift.engine import LiveSession, load_surveys, run_surveys
from trailsift.engine.live import finished_only_problems
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.surveys import builtin

ALL = [getattr(builtin, name) for name in builtin.__all__]
API = "api.example.com"


def repeated(url, status, *times):
    session = SessionBuilder()
    for at in times:
        session.request("GET", url.format(at), status, at=at)
    return session


def memory(*megabytes, key="heapUsedKb"):
    session = SessionBuilder()
    for each in megabytes:
        session.event("memory", {"reason": each} if isinstance(each, str) else {key: each * 1024})
    return session


def llm_call(duration_ms, **usage):
    fields = {"trailblazeLlmModel": {"modelId": "big"}, "llmMessages": [{}], "llmRequestUsageAndCost": usage or None}
    return SessionBuilder().log("TrailblazeLlmRequestLog", {**fields, "durationMs": duration_ms})


def android_crash(process="com.example.app"):
    lines = "FATAL EXCEPTION: main", f"Process: {process}, PID: 7", "java.lang.IllegalStateException: token=hunter2"
    return SessionBuilder().device_log("I Shop: ready", *(f"E AndroidRuntime: {line}" for line in lines))


def in_app_exchange():
    request = {"request": {"id": "a", "httpMethod": "GET", "url": f"https://{API}/feed"}}
    response = {"response": {"requestID": "a", "statusCode": 200, "body": "x"}}
    return SessionBuilder().event("app.network", request, at=0).event("app.network", response, at=8_000)


HEAL = {"promptStep": {"verify": "The pin is 1234"}, "recordingResult": {"failedTool": {"name": "tap"}}}
# Sessions by what they show, each with the summaries that all the built-in surveys give for it.
CASES = {
    "empty": (SessionBuilder(), []),
    "server_errors": (
        repeated("/orders/{}", 503, 100, 200).request("POST", "/pay", 500).request("GET", "/gone", 404),
        [f"GET {API}/orders/{{id}} answered 503 2 times", f"POST {API}/pay answered 500"],
    ),
    "secret_in_path": (
        repeated("/in/token=hunter2", 500, 0),
        [f"GET {API}/in/token=[redacted] {what}" for what in ("was sent token in its URL", "answered 500")],
    ),
    "broke_off": (repeated("/a", "failed", 0), [f"GET {API}/a got no response"]),
    "hung": (repeated("/a", None, 0).tool("tap", at=31_000), [f"GET {API}/a got no response"]),
    "in_flight_at_the_end": (repeated("/a", None, 0).tool("tap", at=20_000), []),
    "slow": (
        SessionBuilder().request("GET", "/a", duration_ms=5_000).request("GET", "/a", duration_ms=7_340),
        [f"GET {API}/a took 7.3 s, and was slow 2 times"],
    ),
    "slow_in_app": (in_app_exchange(), [f"GET {API}/feed took 8.0 s"]),
    "quick_or_a_socket": (
        SessionBuilder().request("GET", "/a", duration_ms=4_999).request("GET", "/ws", 101, duration_ms=60_000),
        [],
    ),
    "storm": (repeated("/a", 429, 0, *range(20_000, 30_001, 2_500)), [f"GET {API}/a failed 5 times in 10.0 s"]),
    "backing_off": (repeated("/a", 429, 0, 1_000, 3_000, 7_000, 15_000), []),
    "polling": (repeated("/a", 200, *range(10)), []),
    "many_missing_images": (repeated("/images/{}", 404, *range(10)), []),
    "secrets": (
        repeated(f"https://ann:hunter2@{API}/in?api%5Fkey=hunter2&accessToken=hunter2&n=1", 200, 0),
        [f"GET {API}/in was sent accessToken, api_key, user:password in its URL"],
    ),
    "secrets_by_shape": (
        repeated(f"/verify/eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln?key={'Zq7' * 8}&sig=a1", 200, 0),
        [f"GET {API}/verify/[redacted] was sent a token, key, sig in its URL"],
    ),
    "no_secrets": (repeated("/a?pageToken=x&X-Amz-Credential=x&keyword=a@b.c&hasPin=true#token=x", 200, 0), []),
    "crash_stream": (
        android_crash().event("crash", {"kind": "fatal_exception", "source": {"path": "device.log", "line": 2}}),
        ["The app crashed: java.lang.IllegalStateException"],
    ),
    "odd_crash_row": (SessionBuilder().event("crash", None), ["The app crashed: crash"]),
    "crash_in_the_log_alone": (android_crash(), ["The app crashed: java.lang.IllegalStateException"]),
    "native_crash": (SessionBuilder().device_log("F libc: Fatal signal 11 (SIGSEGV)"), ["The app crashed: SIGSEGV"]),
    "ios_crash": (
        SessionBuilder(platform="ios").device_log("*** Terminating app due to uncaught exception 'NSRangeException'"),
        ["The app crashed: NSRangeException"],
    ),
    "another_apps_trouble": (android_crash("com.other").device_log("E ActivityManager: ANR in com.other"), []),
    "anr": (
        SessionBuilder().device_log("E ActivityManager: ANR in com.example.app (com.example.app/.Main)"),
        ["com.example.app stopped responding"],
    ),
    "failed_step": (
        SessionBuilder().step("Open").step("Enter password 'hunter2'", "failed", explanation="token=hunter2 refused"),
        ["Step 2 failed: Enter password '[redacted]'"],
    ),
    "healed_step": (
        SessionBuilder().step("Open", "failed").step("Open").step("Pay").step("Pay", "failed"),
        ["Step 3 failed: Pay"],
    ),
    "heal_failed": (SessionBuilder().step("Pay", "failed").step("Pay", "failed"), ["Step 1 failed: Pay"]),
    "failed_tool": (
        SessionBuilder().tool("tap").tool("type", error="Bad secret: hunter2\n at A").tool("type", error=""),
        ["type failed: Bad secret: [redacted]", "type failed"],
    ),
    "self_heal": (
        SessionBuilder().log("SelfHealInvokedLog", HEAL),
        ["The recording failed and the LLM took over: The pin is [redacted]"],
    ),
    "slow_llm": (llm_call(30_000), ["A request to big took 30 s"]),
    "costly_llm": (llm_call(10, promptCost=0.2, completionCost=0.1), ["A request to big cost $0.30"]),
    "usual_llm": (llm_call(29_999, promptCost=0.2, completionCost=0.04), []),
    "leak": (memory(90, 100, 150, 180, 220, 210), ["Memory grew from 100 MB to 210 MB and stayed there"]),
    "ios_leak": (memory(9, 9, 9, 9, 200, 200, key="footprintKb"), ["Memory grew from 9 MB to 200 MB and stayed there"]),
    "collected": (memory(90, 100, 150, 400, 120, 400), []),
    "large_and_steady": (memory(900, 900, 950, 950, 1100, 1100), []),
    "restarted": (memory(90, 90, 90, "process_restarted", 300, 300, 300), []),
    "lost": (
        SessionBuilder().lost_data("analytics", "full").file("network.ndjson", "garbage\n{}\n"),
        ["Data is missing from analytics", "Data is missing from network"],
    ),
    "cut_off": (repeated("/a", 200, 0).file("network.ndjson", '{"id":'), []),
}


@pytest.fixture(scope="module")
def trials():
    for name, (session, _) in CASES.items():
        session.id = name
    return [try_survey(ALL, *(session for session, _ in CASES.values()), packed=packed) for packed in (False, True)]


@pytest.mark.parametrize("name", CASES)
def test_what_they_find(trials, name):
    assert [finding.summary for finding in trials[0].findings if finding.session == name] == CASES[name][1]


def test_each_finds_something_and_a_store_gives_the_same_with_no_secret(trials):
    directories, store = trials
    assert {finding.survey for finding in directories.findings} == set(builtin.__all__)
    assert (store.findings, store.labels) == (directories.findings, directories.labels)
    assert store.inconclusive == directories.inconclusive
    assert "hunter2" not in directories.report.to_json()


def test_evidence_leads_to_the_line(trials):
    places = {each.session: [item.location for item in each.evidence] for each in reversed(trials[0].findings)}
    assert places["crash_stream"] == ["events/crash.ndjson:1", "device.log:2"]
    assert places["leak"] == ["events/memory.ndjson:2", "events/memory.ndjson:6"]
    assert places["lost"] == ["capture-incomplete.analytics.txt"]
    assert places["slow"] == ["network.ndjson:3", "network.ndjson:1"]


def test_labels_group_sessions_by_cause_with_the_commonest_first(trials):
    first = next(label for label in trials[0].labels if label.type == "crash")
    assert (first.name, first.runs) == ("java.lang.IllegalStateException", ["crash_in_the_log_alone", "crash_stream"])


def test_they_find_what_is_planted_in_the_demo_and_nothing_else(demo):
    report = run_surveys(load_surveys(builtin=True), demo.store, jobs=1)
    counts = Counter(finding.survey for finding in report.findings)
    assert report.ok
    assert set(counts) == {"crashes", "failed_steps", "failed_tools", "self_heals", "server_errors"}
    assert (counts["crashes"], counts["self_heals"]) == (1, 2)
    assert counts["failed_steps"] == sum(result.session.failed for result in report.sessions)


def test_a_survey_file_can_import_one_and_its_results_are_reused(tmp_path):
    (tmp_path / "chosen_survey.py").write_text("from trailsift.surveys.builtin import server_errors\n")
    session = repeated("/a", 500, 0).write(tmp_path)
    # Its own process, in which nothing else has loaded the built-in surveys.
    done = trailsift("survey", session, "--surveys", tmp_path, "--write")
    assert "1 survey," in done.stdout
    assert "Reused 1" in cli("survey", session, "--survey", "server_errors", "--reuse").stderr


@pytest.mark.parametrize("survey", [each for each in ALL if not each.requires_finished_session], ids=lambda s: s.name)
def test_those_allowed_mid_trail_can_run_there(survey, tmp_path):
    assert finished_only_problems(survey) == []
    session = repeated("/a?token=x", "failed", *range(5)).request("GET", "/b", 500, duration_ms=6_000).analytics("A")
    result = LiveSession(session.write(tmp_path)).check(survey)
    assert result.passed == (survey.name not in ("lost_captures", "memory_growth")), result.message
