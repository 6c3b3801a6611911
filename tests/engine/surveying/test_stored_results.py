"""`--write` and `--reuse`, for directories and stores."""

import json
import os
import signal
import stat
from types import SimpleNamespace

import pytest

from support import cli
from trailsift.engine import open_store
from trailsift.engine.surveying.labels import Labeller
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import pack

SURVEYS = """\
from dataclasses import dataclass

from helpers import PATH
from trailsift.surveys import Finding, Label, label_survey, rule, survey


@dataclass
class Payment:
    status: int


@survey(platforms=["android"])
def paid(session, ctx) -> list[Finding[Payment]]:
    ctx.log(f"ran {session.id}")
    if session.analytics.has(name="Break"):
        ctx.error("broken")
    return [Finding("Paid", [each], Payment(each.status)) for each in session.network.filter(path=PATH)]


@label_survey(depends_on=[paid])
def payers(batch):
    for finding in batch.of(paid).findings:
        yield Label(f"status {finding.data.status}", type="payer", findings=[finding])


stayed = rule("Stayed", network={"path": "/pay"}, absent={"analytics": {"name": "Left"}})
"""


@pytest.fixture(params=["directories", "store"])
def batch(request, tmp_path):
    (tmp_path / "a_survey.py").write_text(SURVEYS)
    (tmp_path / "helpers.py").write_text("PATH = '/pay'\n")
    sessions = tmp_path / "sessions"
    SessionBuilder("a").request("POST", "/pay").request("POST", "/pay", 500).write(sessions)
    SessionBuilder("b").request("POST", "/pay").write(sessions)
    SessionBuilder("c", platform="ios").request("POST", "/pay").write(sessions)
    input = tmp_path / "store" if request.param == "store" else sessions

    def survey(*arguments, code=0, **env):
        if request.param == "store":
            pack(sessions, input, jobs=1)
        env = {"TRAILBLAZE_HOME": tmp_path / "home", **env}
        done = cli("survey", input, "--surveys", tmp_path, "--format", "json", *arguments, code=code, env=env)
        ran = [line.split()[-1] for line in done.stderr.splitlines() if line.startswith("[paid] ran")]
        report = {**json.loads(done.stdout), "generatedAt": None} if done.stdout else None
        return SimpleNamespace(ran=ran, report=report, stderr=done.stderr)

    return SimpleNamespace(root=tmp_path, sessions=sessions, input=input, survey=survey)


only_directories = pytest.mark.parametrize("batch", ["directories"], indirect=True)
only_store = pytest.mark.parametrize("batch", ["store"], indirect=True)


def entries(batch, session_id):
    return json.loads((batch.sessions / session_id / "surveys.json").read_text())["surveys"]


def test_a_reused_run_gives_the_same_report_without_running_the_handler(batch):
    fresh = batch.survey("--write")
    reused = batch.survey("--reuse")
    assert (fresh.ran, reused.ran) == (["a", "b"], [])
    assert reused.report == fresh.report
    assert [label["name"] for label in reused.report["labels"]] == ["status 200", "status 500"]
    assert reused.report["sessions"][0]["inconclusive"][0]["survey"] == "stayed"


def test_only_dependencies_reuse_unless_asked(batch):
    assert batch.survey("--survey", "payers", "--write").ran == ["a", "b"]
    again = batch.survey("--survey", "payers")
    assert again.ran == []
    assert [(row["id"], row.get("neededBy"), row.get("reused")) for row in again.report["surveys"]] == [
        ("payers", None, None),
        ("paid", ["payers"], 2),
    ]
    assert "paid runs because payers needs it" in again.stderr
    assert batch.survey("--survey", "paid").ran == ["a", "b"]


def test_nothing_is_stored_without_write(batch):
    batch.survey("--reuse")
    assert batch.survey("--reuse").ran == ["a", "b"]
    assert not list(batch.root.rglob("surveys.json")) and not (batch.root / "home").exists()


@pytest.mark.parametrize("changed", ["a_survey.py", "helpers.py"])
def test_changed_code_makes_results_stale(batch, changed):
    batch.survey("--write")
    with open(batch.root / changed, "a") as file:
        file.write("# changed\n")
    assert batch.survey("--reuse").ran == ["a", "b"]


def test_only_new_and_changed_sessions_are_surveyed(batch):
    batch.survey("--write")
    network = batch.sessions / "b" / "network.ndjson"
    before = network.stat()
    network.write_text(network.read_text().replace("200", "201"))
    os.utime(network, ns=(before.st_atime_ns, before.st_mtime_ns))
    SessionBuilder("d").request("POST", "/pay").write(batch.sessions)
    nightly = batch.survey("--reuse", "--write")
    assert sorted(nightly.ran) == ["b", "d"]
    assert nightly.report == batch.survey().report
    assert batch.survey("--reuse").ran == []


def test_an_interrupted_run_is_continued(batch, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Labeller, "run", lambda self: signal.raise_signal(signal.SIGINT))
        assert batch.survey("--write", code=130).report is None
    if is_store := batch.input is not batch.sessions:
        assert open_store(batch.input).sql("FROM findings").height == 0
        (batch.input / "results" / "junk.parquet").write_text("PAR1")
    resumed = batch.survey("--write", "--reuse")
    assert (resumed.ran, resumed.report) == ([], batch.survey().report)
    if is_store:
        assert open_store(batch.input).sql("SELECT (SELECT count(*) FROM findings), count(*) FROM labels").row(0) == (
            3,
            3,
        )
    else:
        assert len(entries(batch, "a")["payers"]["labels"]) == 2


@only_directories
def test_labels_stay_when_the_findings_under_them_are_stored_anew(batch):
    batch.survey("--write")
    file = batch.sessions / "a" / "surveys.json"
    file.write_text(file.read_text().replace('"status": 500', '"status": 501'))
    batch.survey("--write", "--reuse")
    assert len(entries(batch, "a")["payers"]["labels"]) == 2


def test_a_result_with_errors_is_not_reused(batch):
    SessionBuilder("d").analytics("Break").write(batch.sessions)
    batch.survey("--write", code=2)
    assert batch.survey("--reuse", code=2).ran == ["d"]


def test_results_sealed_with_another_key_are_not_trusted(batch):
    shared = {"TRAILSIFT_RESULTS_KEY": "a secret that the CI machines share"}
    batch.survey("--write", **shared)
    assert batch.survey("--reuse", TRAILSIFT_RESULTS_KEY="another secret altogether").ran == ["a", "b"]
    assert batch.survey("--reuse").ran == ["a", "b"]
    assert batch.survey("--reuse", TRAILBLAZE_HOME=batch.root / "another machine", **shared).ran == []


@only_directories
def test_the_key_file_is_private_and_replaced_if_damaged(batch):
    batch.survey("--write")
    key = batch.root / "home" / "survey-results.key"
    assert (key.stat().st_size, stat.S_IMODE(key.stat().st_mode)) == (32, 0o600)
    key.write_text("short")
    assert batch.survey("--reuse", "--write").ran == ["a", "b"]
    assert key.stat().st_size == 32


@only_directories
def test_an_edited_or_moved_entry_is_not_trusted(batch):
    batch.survey("--write")
    file = batch.sessions / "a" / "surveys.json"
    (batch.sessions / "b" / "surveys.json").write_text(file.read_text())
    file.write_text(file.read_text().replace("Paid", "Stole"))
    assert batch.survey("--reuse").ran == ["a", "b"]


@only_directories
def test_the_file_has_trailblazes_shape_and_keeps_what_others_wrote(batch):
    file = batch.sessions / "a" / "surveys.json"
    file.write_text(json.dumps({"format": 1, "surveys": {"theirs": {"findings": [], "labels": [], "seal": "x"}}}))
    batch.survey("--write")
    assert file.read_text().startswith('{\n  "format": 1,\n') and file.read_text().endswith("}\n")
    stored = entries(batch, "a")
    assert list(stored) == ["theirs", "paid", "payers", "stayed"]
    assert set(stored["paid"]) == {"generatedAt", "inputs", "findings", "labels", "version", "seal"}
    cited = {"survey": "paid", "session": "a", "index": 0, "summary": "Paid"}
    assert (stored["payers"]["labels"][0]["runs"], stored["payers"]["labels"][0]["findings"]) == (["a"], [cited])
    assert entries(batch, "c")["paid"]["skipped"] is True
    assert not list(batch.sessions.rglob("surveys.json.*"))


def test_labels_that_cite_changed_findings_are_removed(batch):
    def labelled():
        if batch.input is batch.sessions:
            return "payers" in entries(batch, "a")
        return open_store(batch.input).sql("SELECT * FROM labels").height > 0

    batch.survey("--write")
    batch.survey("--write", "--survey", "paid")
    assert labelled()
    (batch.root / "helpers.py").write_text("PATH = '/other'\n")
    batch.survey("--write", "--survey", "paid")
    assert not labelled()


@only_directories
def test_a_link_or_junk_in_place_of_the_file_is_replaced(batch):
    outside = batch.root / "outside.txt"
    outside.write_text("untouched")
    (batch.sessions / "a" / "surveys.json").symlink_to(outside)
    (batch.sessions / "b" / "surveys.json").write_text("{not json")
    (stale_lock := batch.sessions / "b" / "surveys.json.lock").touch()
    os.utime(stale_lock, (0, 0))
    batch.survey("--write", "--reuse")
    assert outside.read_text() == "untouched"
    assert "paid" in entries(batch, "a") and "paid" in entries(batch, "b")


@only_directories
def test_one_unwritable_session_does_not_stop_the_rest(batch):
    (batch.sessions / "a" / "surveys.json").mkdir()
    SessionBuilder("running", outcome="UNKNOWN").write(batch.sessions)
    done = batch.survey("--write", code=2)
    assert [each["session"] for each in done.report["storeErrors"]] == ["a"]
    assert "not stored for 1 session still running" in done.stderr
    assert "paid" in entries(batch, "b")
    assert not (batch.sessions / "running" / "surveys.json").exists()


@only_store
def test_sql_joins_stored_results_to_records(batch):
    for _ in range(2):
        batch.survey("--write")
    store = open_store(batch.input)
    joined = store.sql(
        """SELECT findings.session_id, finding_index, status FROM findings
           JOIN evidence USING (session_id, survey, finding_index) JOIN network
           ON (network.session_id, network.file, network.line) = (evidence.session_id, evidence.file, evidence.line)
           WHERE survey = 'paid' ORDER BY ALL"""
    )
    assert joined.rows() == [("a", 0, 200), ("a", 1, 500), ("b", 0, 200)]
    labels = store.sql("SELECT session_id, name FROM labels ORDER BY ALL")
    assert labels.rows() == [("a", "status 200"), ("a", "status 500"), ("b", "status 200")]


@only_store
def test_a_run_that_reuses_everything_writes_nothing(batch):
    batch.survey("--write")
    before = sorted(batch.input.rglob("*"))
    batch.survey("--write", "--reuse")
    assert sorted(batch.input.rglob("*")) == before
