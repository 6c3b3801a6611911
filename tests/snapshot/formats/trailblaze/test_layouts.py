"""Every run under an input is packed or listed as unreadable, however its files lie."""

import shutil

import pytest

from support.reading import START, lines, log, status, write_session
from trailsift.engine import open_store
from trailsift.snapshot import pack


def logs_of(session_id, ending=None, *between):
    logs = [status("Started"), *between, *([status(f"Ended.{ending}", 900)] if ending else [])]
    return [{**each, "session": session_id} for each in logs]


def pulled(session_id, ending):
    return {f"{session_id}_{START + at}_{at:010}.json": each for at, each in enumerate(logs_of(session_id, ending))}


def packed(tmp_path, columns="session_id, outcome", source="in"):
    result = pack(tmp_path / source, tmp_path / "store", keep="all", jobs=1)
    return open_store(tmp_path / "store").sql(f"SELECT {columns} FROM sessions ORDER BY 1").rows(), result


@pytest.mark.parametrize("source", ["in", "in.zip"])
def test_a_flat_pull_is_split_by_session(tmp_path, source):
    files = {**pulled("2026_09_login_1", "Failed"), **pulled("search_1f2e3d4c", "Succeeded")}
    write_session(tmp_path / "in", {**files, f"search_1f2e3d4c_{START}.png": b"picture"}, [])
    shutil.make_archive(tmp_path / "in", "zip", tmp_path / "in")
    rows, result = packed(tmp_path, source=source)
    assert (rows, result.unreadable) == ([("2026_09_login_1", "FAILED"), ("search_1f2e3d4c", "PASSED")], [])
    pictures = open_store(tmp_path / "store").sql("SELECT session_id FROM session_files WHERE file LIKE '%.png'")
    assert pictures.rows() == [("search_1f2e3d4c",)]
    assert packed(tmp_path, source=source)[1].packed == 0


def test_loose_logs_among_sessions(tmp_path):
    write_session(tmp_path / "in" / "filed", logs=logs_of("filed", "Failed"))
    write_session(tmp_path / "in", pulled("loose", "Failed") | pulled("filed", None), [])
    rows, result = packed(tmp_path)
    assert rows == [("filed", "FAILED"), ("loose", "FAILED")]
    assert ["some logs of filed lie beside its folder" in each.message for each in result.unreadable] == [True]


def test_a_session_inside_a_session(tmp_path):
    outer = write_session(tmp_path / "in", {"device.log.gz": b"", "notes/a.txt": ""}, logs_of("outer", "Succeeded"))
    write_session(outer / "retries" / "inner", logs=logs_of("inner", "Failed"))
    shutil.make_archive(outer / "more", "zip", write_session(tmp_path / "zipped", logs=logs_of("zipped", "Failed")))
    rows, result = packed(tmp_path)
    assert (rows, result.unreadable) == ([("inner", "FAILED"), ("outer", "PASSED"), ("zipped", "FAILED")], [])


@pytest.mark.parametrize("name", ["network.ndjson", "events/crash.ndjson", "device.log", "session_result.json"])
def test_captures_with_no_logs_are_unreadable(tmp_path, name):
    write_session(tmp_path / "in" / "whole", logs=logs_of("whole", "Succeeded"))
    write_session(tmp_path / "in", {f"bare/{name}": lines({}), "host_ci_context.json": {}}, [])
    rows, result = packed(tmp_path)
    assert (rows, [each.path for each in result.unreadable]) == ([("whole", "PASSED")], [f"{tmp_path}/in/bare"])


def test_a_report_gives_the_outcome_that_a_run_did_not_log(tmp_path):
    for session_id, ending in {"killed": None, "retried": None, "ended_since": "Succeeded", "running": None}.items():
        write_session(tmp_path / "in" / session_id, logs=logs_of(session_id, ending))
    assert {outcome for _, outcome in packed(tmp_path)[0]} == {"UNKNOWN", "PASSED"}
    results = [
        {"session_id": "killed", "outcome": "TIMEOUT", "failure_reason": "No sign of life"},
        {"session_id": "ended_since", "outcome": "ERROR"},
        {"outcome": "PASSED", "replaced_session_ids": ["retried"], "replaced_outcomes": ["ERROR"]},
    ]
    reports = {
        "a/test_report.json": {"metadata": {"git_branch": "main"}},
        "reports/trailblaze_test_results_20260921.json": {"results": results},
    }
    write_session(tmp_path / "in", reports, [])
    expected = [
        ("ended_since", "PASSED", False, None, "main"),
        ("killed", "TIMEOUT", True, "No sign of life", "main"),
        ("retried", "ERROR", True, None, "main"),
        ("running", "UNKNOWN", False, None, "main"),
    ]
    columns = "session_id, outcome, failed, failure_reason, branch"
    assert packed(tmp_path, columns)[0] == expected
    assert packed(tmp_path)[1].packed == 0
    shutil.rmtree(tmp_path / "in" / "reports")
    assert packed(tmp_path, columns)[0] == expected


def test_a_decision_engines_requests_are_model_calls(tmp_path):
    answered = {"model": "m2", "usage": {"input_tokens": 70, "output_tokens": 3}}
    asked = log("TrailblazeDecisionRequestLog", engine="judge", request={"model": "m"}, durationMs=8)
    paid = {**asked, "response": answered, "cost": {"inputCost": 0.5, "outputCost": 0.25}}
    write_session(tmp_path / "in", logs=logs_of("run", "Failed", paid, asked))
    packed(tmp_path)
    sql = "SELECT model, provider, input_tokens, output_tokens, cost_usd FROM llm_calls ORDER BY log_index"
    assert open_store(tmp_path / "store").sql(sql).rows() == [
        ("m2", "judge", 70, 3, 0.75),
        ("m", "judge", None, None, None),
    ]
