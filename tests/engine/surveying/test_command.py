"""`trailsift survey`: its formats, exit codes and aids."""

import json
import shutil
import subprocess
import sys
import threading
from textwrap import dedent

import pytest

from support import COMMAND, cli, trailsift
from trailsift.engine import open_store, run_surveys
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import UsageError, pack
from trailsift.surveys import Finding, rule, survey

SURVEYS = '''\
from trailsift.surveys import Finding, Label, rule, survey

paid = rule("Paid", network={"path": "/pay", "status": "ok"}, absent={"analytics": {"name": "Refund"}}, warning=True)
paid.label(lambda batch: Label("payer", type="kind", findings=batch.findings) if batch.findings else None)
never = rule("Never", network={"path": "/never"})


@survey
def echo(session):
    """Repeats | the text."""
    print("a survey's own output")
    for seen in session.screen_text.filter(where=lambda seen: True):
        if seen.text == "raise":
            {}["oops"]
        yield Finding(seen.text, [seen], {"text": seen.text})
'''
MARKUP = "<b>*x*</b> | `y` \x1b[31m\nnext"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "my_survey.py").write_text(SURVEYS)
    sessions = tmp_path / "sessions"
    SessionBuilder("a", title="Pay").request("POST", "/pay").analytics("Open").screen(MARKUP).write(sessions)
    SessionBuilder("b", outcome="FAILED").request("POST", "/pay").analytics("Refund").write(sessions)
    return tmp_path


def run(root, *arguments, code=0, command=cli):
    return command("survey", "sessions", "--surveys", "my_survey.py", *arguments, cwd=root, code=code)


def test_json_has_trailblazes_shape(root):
    report = json.loads(run(root, "--format", "json", "--outcome", "passed").stdout)
    assert report.keys() >= {"generatedAt", "surveys", "sessions", "unreadable", "excluded", "labels", "labelErrors"}
    version = report["surveys"][0]["version"]
    assert report["surveys"][0] == {
        "id": "paid",
        "description": "Paid",
        "sessionsMatched": 1,
        "sessionIds": ["a"],
        "findings": 1,
        "labels": 1,
        "scope": "all",
        "version": version,
        "warning": True,
    }
    (result,) = report["sessions"]
    assert result.keys() >= {"session", "findings", "errors", "skipped", "labels", "inputs", "inconclusive"}
    assert result["labels"] == [{"survey": "paid", "name": "payer", "type": "kind"}]
    assert result["findings"][0].keys() == {"survey", "session", "summary", "evidence", "data", "version"}
    assert report["labels"][0]["findings"] == [{"survey": "paid", "session": "a", "index": 0, "summary": "Paid"}]
    assert report["excluded"] == [{"id": "b", "path": str(root / "sessions" / "b")}]


def test_markdown_keeps_session_text_as_text(root):
    lines = run(root).stdout.splitlines()
    assert "| echo | all | 1/2 | 1 | 0 | Repeats \\| the text. |" in lines
    assert "### kind: payer" in lines and "### a — Pay" in lines and "_No findings._" in lines
    assert "  - network: POST /pay → 200 `network.ndjson:1`" in lines
    assert any(line.startswith(r"- **echo** — \<b\>\*x\*\</b\> \| \`y\` \\x1b\[31m next ``{") for line in lines)
    assert "network.ndjson:1" not in run(root, "--no-evidence").stdout


def test_summary_and_none(root):
    assert run(root, "--format", "summary").stdout.splitlines() == [
        "SURVEYS   paid (all), never (all), echo (all)",
        "PASSED    a → paid, echo [kind: payer]",
        "FAILED    b → -",
    ]
    assert run(root, "--format", "none", "--jobs", 2, command=trailsift).stdout == ""


def test_out_follows_its_extension_and_spares_stored_results(root):
    for name in ("report.md", "report"):
        run(root, "--out", name)
    assert (root / "report.md").read_text().startswith("# Session survey report")
    assert json.loads((root / "report").read_text())["schemaVersion"] == 1
    assert "stored results" in run(root, "--out", "sessions/a/surveys.json", code=3).stderr
    assert "folder that exists" in run(root, "--out", "no/report.json", code=3).stderr


def test_a_survey_that_raises_is_recorded_with_its_own_line_and_the_batch_goes_on(root):
    SessionBuilder("0").request("POST", "/pay").analytics("Open").screen("kept?", "raise").write(root / "sessions")
    done = run(root, "--format", "json", "--quiet", "--jobs", 2, code=2, command=trailsift)
    raised, passed, _ = json.loads(done.stdout)["sessions"]
    assert raised["errors"] == [{"survey": "echo", "message": f"KeyError: 'oops' ({root}/my_survey.py:14)"}]
    assert [each["survey"] for each in raised["findings"]] == ["paid"]
    assert len(passed["findings"]) == 2
    assert "echo failed in 0: KeyError" in done.stderr


def test_duplicates_conflicts_and_unreadable_inputs_are_accounted_for(root):
    shutil.make_archive(root / "sessions" / "copy", "zip", root / "sessions" / "a")
    assert json.loads(run(root, "--format", "json").stdout)["excluded"][0]["sameAs"] == str(root / "sessions" / "a")
    SessionBuilder("b").write(root / "sessions" / "other")
    (root / "sessions" / "cut.zip").write_bytes(b"PK\3\4")
    report = json.loads(run(root, "--format", "json", code=2).stdout)
    assert [each.get("conflictsWith") for each in report["unreadable"]] == [None, str(root / "sessions" / "b")]
    assert len(report["sessions"]) == 2
    assert "## Unreadable" in run(root, code=2).stdout


def test_fail_on_gates_a_build(root):
    run(root, "--fail-on", "never")
    assert "paid has 1 finding, first in a" in run(root, "--survey", "never", "--fail-on", "paid", code=1).stderr
    SessionBuilder("c").request("POST", "/pay").write(root / "sessions")
    assert "paid is inconclusive in 1 session, first in c" in run(root, "--fail-on", "paid", code=2).stderr


def test_a_gate_is_no_surer_than_its_dependencies_and_says_if_it_checked_nothing(root):
    (root / "my_survey.py").write_text(
        SURVEYS.replace("rule, survey", "label_survey, rule, survey")
        + "drawn = label_survey(depends_on=[paid])(lambda batch: None)\n"
        + "on_ios = label_survey(depends_on=[paid], platforms=['ios'])(lambda batch: None)\n"
    )
    run(root, "--fail-on", "drawn")
    SessionBuilder("c").request("POST", "/pay").write(root / "sessions")
    assert "drawn depends on paid. paid is inconclusive in 1 session" in run(root, "--fail-on", "drawn", code=2).stderr
    assert "on_ios applies to none of these sessions" in run(root, "--fail-on", "on_ios").stderr


def test_a_limited_run_stores_only_what_it_reports(root, monkeypatch):
    monkeypatch.setenv("TRAILBLAZE_HOME", str(root))
    for id in "cd":
        SessionBuilder(id).write(root / "sessions")
    run(root, "--outcome", "passed", "--limit", "2", "--write")
    assert sorted(each.parent.name for each in root.glob("sessions/*/surveys.json")) == ["a", "c"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--survey", "payd"], "Did you mean 'paid'?"),
        (["--survey", "my_survey.py"], "write --surveys my_survey.py"),
        (["--fail-on", "nope"], "Unknown survey 'nope'"),
        (["--surveys", "missing"], "no such survey file"),
        (["--format", "xml"], "--format"),
        (["--platform", "andriod"], "No session has --platform andriod. They have android."),
        (["--outcome", "failed", "--trail", "Pay"], "No session passes the filters."),
        (["my_survey.py"], "write --surveys my_survey.py"),
        (["--where", "nonsense > 1"], "--where"),
        (["--limit", 0], "at least 1"),
        (["--explain", "zz"], "No session's id is or contains 'zz'"),
        (["--survey", "never", "--warnings"], "no surveys to run"),
    ],
)
def test_misuse_exits_3_and_writes_nothing(root, arguments, message):
    assert message in run(root, "--out", "report.json", *arguments, code=3).stderr
    assert not (root / "report.json").exists()


def test_warnings_limit_and_allow_none(root):
    report = json.loads(run(root, "--warnings", "--limit", 1, "--format", "json").stdout)
    assert ([row["id"] for row in report["surveys"]], len(report["sessions"])) == (["paid"], 1)
    done = run(root, "--survey", "never", "--warnings", "--allow-none")
    assert done.stdout == done.stderr == ""


def test_built_in_surveys_run_when_there_are_no_others(root):
    done = cli("survey", "sessions", "--format", "summary", cwd=root)
    assert "server_errors" in done.stdout and "Using the built-in surveys" in done.stderr
    assert "server_errors" not in run(root, "--format", "summary").stdout
    assert {"paid", "server_errors"} <= set(run(root, "--builtin", "--format", "summary").stdout.split())


def test_explain_shows_what_matched_missed_and_vetoed(root):
    pack(root / "sessions", root / "store")
    for input in ("sessions", "store"):
        told = cli("survey", input, "--surveys", "my_survey.py", "--explain", "b", cwd=root).stdout
        assert [" ".join(line.split()) for line in told.splitlines() if line] == [
            "b: FAILED",
            "paid: no finding",
            "matched network(path='/pay', status='ok')",
            "vetoed by analytics(name='Refund')",
            "never: no finding",
            "missed network(path='/never')",
            "echo: no finding",
            "missed screen_text(where=<lambda>)",
        ]


def test_profile_says_which_queries_were_narrowed(root):
    told = run(root, "--profile", "--format", "none", command=trailsift).stderr
    assert "network(path='/never'), 2 calls, narrowed by SQL" in told
    assert "screen_text(where=<lambda>), 2 calls, not narrowed" in told
    assert " s  echo" in told


def test_a_script_without_a_main_guard_uses_workers(root):
    script = """
        import os, sys, threading, time
        from trailsift.engine import run_surveys
        from trailsift.surveys import Finding, survey

        # As in a notebook, whose kernel has threads.
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        def helper():
            return str(os.getpid())

        @survey
        def where(session):
            return Finding(helper(), session.network.all())

        report = run_surveys([where], "sessions", jobs=2)
        print([each.survey for each in report.findings], helper() in [each.summary for each in report.findings])
    """
    (root / "script.py").write_text(dedent(script))
    done = subprocess.run([sys.executable, "script.py"], cwd=root, capture_output=True, text=True, timeout=120)
    assert done.stdout == "['where', 'where'] False\n", done.stderr


def test_a_gate_keeps_its_verdict_when_nobody_reads_the_output(root):
    command = [*COMMAND, "survey", "sessions", "--surveys", "my_survey.py", "--fail-on", "paid"]
    for gate, code in ((command, 1), (command[:-2], 0)):
        with subprocess.Popen(gate, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.close()
            assert b"Traceback" not in process.stderr.read()
        assert process.returncode == code


def test_a_terminal_that_lacks_a_character_gets_an_escape(root):
    arguments = "survey", "sessions", "--surveys", "my_survey.py"
    assert "POST /pay \\u2192 200" in trailsift(*arguments, cwd=root, env={"PYTHONIOENCODING": "ascii"}).stdout


def test_errors_reach_stderr_from_python_too(root, capsys):
    assert run_surveys(survey(lambda session: session.network[0]), root / "sessions").findings == []
    assert "survey failed in a and 1 other session: TypeError: session.network is not a list" in capsys.readouterr().err


def test_a_survey_that_cannot_be_sent_to_workers_says_so(root):
    lock = threading.Lock()
    holds_a_lock = survey(lambda session: Finding(str(lock), session.network.all()))
    with pytest.raises(UsageError, match="cannot be sent to a worker"):
        run_surveys(holds_a_lock, root / "sessions", jobs=2)


def test_unnamed_surveys_are_numbered_and_reports_give_frames(root):
    pack(root / "sessions", root / "store")
    report = open_store(root / "store").survey([root / "my_survey.py", rule(network={}), rule(network={})])
    findings = report.findings_frame()
    assert findings.filter(session_id="b").select("survey", "file", "line").rows() == [
        ("survey#1", "network.ndjson", 1),
        ("survey#2", "network.ndjson", 1),
    ]
    assert findings["evidence"][0][0]["kind"] == "network"
    assert report.labels_frame().select("session_id", "type", "name").rows() == [("a", "kind", "payer")]
    assert run_surveys(rule(network={"path": "/no"}), root / "store").findings_frame().schema == findings.schema


def test_a_table_that_no_applying_survey_reads_is_never_opened(root):
    pack(root / "sessions", root / "store")
    shutil.rmtree(root / "store" / "network")
    assert run_surveys([rule(analytics={}), rule(network={}, platforms=["ios"])], root / "store").ok
    assert "is missing" in cli("survey", "store", "--surveys", "my_survey.py", cwd=root, code=2).stderr
