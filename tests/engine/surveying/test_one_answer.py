"""Directory, zip or store, one worker or many: the same findings in the same order, and no secret among them."""

import json
import subprocess
import sys
import zipfile

import pytest

from support import REFERENCE_DATA, cli, needs_reference_data
from trailsift.engine import load_surveys, open_store, run_surveys
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import SessionFilter, pack
from trailsift.snapshot.schema import SHARD_TABLES
from trailsift.surveys import rule

WORKLOAD = REFERENCE_DATA / "workload"
# The expected findings cover 320 sessions. Each depends only on its number, so the first few stand alone.
REFERENCE_SESSIONS = 40


def zipped(directories, folder):
    folder.mkdir()
    for directory in directories:
        with zipfile.ZipFile(folder / f"{directory.name}.zip", "w") as archive:
            for file in directory.rglob("*"):
                archive.write(file, file.relative_to(directory.parent))
    return folder


def report_on(inputs, *arguments):
    report = json.loads(cli("survey", *inputs, *arguments, "--format", "json").stdout)
    for result in report["sessions"]:
        del result["session"]["path"]
    return {**report, "generatedAt": None}


def test_every_form_of_a_batch_gives_one_report(demo, tmp_path):
    directories = sorted(demo.sessions.glob("2*"))[60:100]
    for start in range(30, -10, -10):
        pack(directories[start : start + 10], tmp_path / "small packs", jobs=1)
    pack(directories[20:], tmp_path / "half", jobs=1)
    surveys = "--surveys", demo.surveys, "--builtin"
    expected = report_on(directories, *surveys, "--jobs", 1)
    assert len(expected["sessions"]) == 40 and expected["labels"]
    assert report_on([zipped(directories, tmp_path / "zips")], *surveys, "--jobs", 1) == expected
    assert report_on([tmp_path / "small packs"], *surveys) == expected
    assert report_on([tmp_path / "half", *directories[:20]], *surveys, "--jobs", 2) == expected


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    root = tmp_path_factory.mktemp("workload")
    command = [sys.executable, WORKLOAD / "make_sessions.py", root / "directories", str(REFERENCE_SESSIONS)]
    subprocess.run(command, check=True, capture_output=True)
    zipped((root / "directories").iterdir(), root / "zips")
    pack(root / "directories", root / "store", jobs=2)
    return root


@needs_reference_data
def test_the_reference_surveys_find_what_trailblaze_found(workload):
    ids = {directory.name for directory in (workload / "directories").iterdir()}
    expected = map(json.loads, (WORKLOAD / "expected_findings.jsonl").read_text().splitlines())
    expected = [finding for finding in expected if finding["session"] in ids]
    assert len(expected) > 100
    for name, jobs in (("directories", 2), ("zips", 1), ("store", 1), ("store", 2)):
        report = report_on([workload / name], "--surveys", WORKLOAD / "reference_survey.py", "--jobs", jobs)
        findings = [
            {
                **{key: each[key] for key in expected[0]},
                "evidence": [[e["file"], e.get("line")] for e in each["evidence"]],
            }
            for result in report["sessions"]
            for each in result["findings"]
        ]
        assert sorted(findings, key=lambda each: (each["session"], each["survey"])) == expected
        assert "hunter2" not in json.dumps(report)
    assert b"hunter2" in next((workload / "directories").glob("*/network.ndjson")).read_bytes()
    for table in SHARD_TABLES.keys() - {"session_files"}:
        assert "hunter2" not in open_store(workload / "store").table(table).collect().write_ndjson()


def test_one_name_or_id_need_not_be_in_a_list(tmp_path):
    for id in ("ab", "a"):
        SessionBuilder(id).write(tmp_path)
    report = run_surveys(load_surveys(builtin=True).only("crashes"), tmp_path, filter=SessionFilter(session_ids="ab"))
    assert ([each.id for each in report.surveys], [each.session.id for each in report.sessions]) == (
        ["crashes"],
        ["ab"],
    )


def test_of_two_stores_the_one_that_keeps_more_answers_in_either_order(tmp_path):
    session = SessionBuilder("a").request("GET", "/", response_body="hello").write(tmp_path)
    stores = [tmp_path / "light", tmp_path / "full"]
    for store, keep in zip(stores, [(), "bodies"], strict=True):
        pack(session, store, keep=keep)
    for inputs in (stores, stores[::-1]):
        report = run_surveys(rule(network={"response_body": "hello"}), inputs)
        assert (report.ok, len(report.findings), [each.id for each in report.excluded]) == (True, 1, ["a"])
