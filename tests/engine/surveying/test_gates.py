"""A gate that could not see does not pass, and no survey can make a run look as if all were well."""

import json
import os

import pytest

from support import cli, trailsift
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import pack

SURVEYS = """
from trailsift.surveys import Finding, StreamRow, event_stream, label_survey, rule, sql_survey, survey

@survey
def handler(session):
    return [Finding("Broke", [each]) for each in session.network.filter(status=500)]

by_rule = rule("Broke", network={"status": 500})
by_sql = sql_survey("SELECT session_id, file, line, 'events' AS summary, 1 AS trace FROM network WHERE status = 500")

@event_stream("broken")
def broken(session):
    return [StreamRow(each.time_ms, {}) for each in session.network.filter(status=500)]

by_stream = rule("Broke", events={"stream": "broken"})

@label_survey(depends_on=[handler])
def by_label(batch):
    return []

tracked = rule("Tracked", analytics={"name": "Oops"})
on_screen = rule("Apologised", screen_text={"text": "sorry"}, requires_finished_session=True)
"""
GATES = ("handler", "by_rule", "by_sql", "by_stream", "by_label")


@pytest.fixture(params=["directories", "store"])
def gate(request, tmp_path):
    (tmp_path / "a_survey.py").write_text(SURVEYS)

    def run(sessions, *options, gates=GATES, code):
        batch = tmp_path / "batch"
        if not batch.exists():
            for at, session in enumerate(sessions):
                session.write(batch, f"run{at}")
            pack(batch, tmp_path / "store", jobs=1)
        given = batch if request.param == "directories" else tmp_path / "store"
        named = [word for name in gates for word in ("--survey", name, "--fail-on", name)]
        arguments = ("--surveys", tmp_path / "a_survey.py", "--format", "none", *named, *options)
        return cli("survey", given, *arguments, code=code, env={"TRAILBLAZE_HOME": tmp_path / "home"}).stderr

    return run


def asking():
    return SessionBuilder().request("GET", "/menu")


def test_a_gate_exits_2_if_no_session_has_a_capture_that_it_reads(gate):
    said = gate([SessionBuilder(), SessionBuilder()], code=2)
    for name in GATES[:-1]:
        assert f"{name} reads network, which none of its sessions has. In run0, network traffic was never" in said
    assert "by_label depends on handler. handler reads network" in said
    assert "on_screen reads screen_text" in gate([], gates=["on_screen"], code=2)
    assert "crashes reads device_log" in gate([], gates=["crashes"], code=2)


def test_sessions_that_lack_it_are_counted_and_fail_only_when_captures_are_required(gate):
    sessions = [asking().screen("Hello"), SessionBuilder(), SessionBuilder()]
    assert "by_sql could not check 2 of 3" in gate(sessions, gates=["by_sql"], code=0)
    gates = ["handler", "by_rule", "on_screen"]
    for options in (["--write"], ["--reuse"]):
        said = gate(sessions, *options, gates=gates, code=0)
        assert all(f"{name} could not check 2 of 3 sessions, first run1" in said for name in gates)
    assert "Reused 3 stored results" in said
    gate(sessions, "--reuse", "--require-captures", gates=gates, code=2)


def test_a_cut_off_last_line_makes_only_the_gates_that_read_it_inconclusive(gate):
    whole = json.dumps({"id": "1", "phase": "REQUEST_START", "url": "https://example.com/", "timestampMs": 1})
    session = SessionBuilder().analytics("Opened").file("network.ndjson", f'{whole}\n{{"id": "1", "statusCode": 5')
    said = gate([session], "--write", code=2)
    assert said.count("inconclusive in 1 session, first in run0: network.ndjson:2: the last line is cut off") == 5
    gate([], "--reuse", gates=["by_rule"], code=2)
    gate([], gates=["tracked"], code=0)


def test_a_notice_that_a_stream_was_not_captured_counts(gate):
    session = SessionBuilder().analytics("Opened").event("capture-notices", {"stream": "analytics", "message": "off"})
    assert "analytics was not captured (off)" in gate([session], gates=["tracked"], code=2)


def test_a_gate_that_found_something_exits_1(gate):
    assert "has 1 finding" in gate([SessionBuilder().event("crash", {"kind": "anr"})], gates=["crashes"], code=1)


def unruly(tmp_path, statement):
    (tmp_path / "a_survey.py").write_text(
        f"import os\nfrom trailsift.surveys import survey\n\n@survey\ndef unruly(session):\n    {statement}\n"
    )
    return "survey", asking().write(tmp_path / "batch"), "--surveys", tmp_path / "a_survey.py", "--jobs", 1


@pytest.mark.parametrize("statement", ["os._exit(0)", "raise MemoryError"])
def test_leaving_or_running_out_of_memory_is_the_surveys_error(tmp_path, statement):
    real = os._exit
    said = (trailsift if "exit" in statement else cli)(*unruly(tmp_path, statement), code=2).stderr
    assert "unruly failed in session" in said
    assert statement.removeprefix("raise ") in said
    assert os._exit is real


def test_a_subprocess_cannot_corrupt_the_json(tmp_path):
    done = trailsift(*unruly(tmp_path, "os.system('echo noise')"), "--format", "json")
    assert len(json.loads(done.stdout)["sessions"]) == 1
    assert "noise" in done.stderr


def test_check_says_that_a_workspace_has_only_typescript_surveys(tmp_path):
    (surveys := tmp_path / "trailblaze-config" / "surveys").mkdir(parents=True)
    (surveys.parent / "trailblaze.yaml").write_text("")
    (surveys / "paid.survey.ts").write_text("")
    said = cli("check", cwd=tmp_path, code=3).stderr
    assert "only TypeScript surveys" in said
    assert "paid.survey.ts" in said
    assert "`trailsift export --format snapshots`" in said


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("narrowed", ["platforms", "--platform", "--outcome", "--where"])
def test_a_session_that_may_belong_is_not_dropped_in_silence(tmp_path, narrowed, packed):
    scope = "platforms=['android']" * (narrowed == "platforms")
    (tmp_path / "a_survey.py").write_text(
        f"from trailsift.surveys import rule\nbroke = rule('Broke', network={{'status': 500}}, {scope})"
    )
    given = tmp_path / "batch"
    asking().write(given, "whole")
    for log in asking().write(given, "damaged").glob("*StatusChangeLog.json"):
        log.write_bytes(log.read_bytes()[:40])
    if packed:
        pack(given, given := tmp_path / "store", jobs=1)
    values = {"--platform": "android", "--outcome": "passed", "--where": "platform = 'android'"}
    options = [narrowed, values[narrowed]] if narrowed in values else []
    arguments = "survey", given, "--surveys", tmp_path / "a_survey.py", "--format", "none", *options
    assert "damaged" in cli(*arguments, "--fail-on", "broke", code=2).stderr
    cli(*arguments)
