"""The evidence-free matrix."""

import json
import random

from support import cli
from trailsift.snapshot import pack


def row(key, device="android-phone", outcome="PASSED", **fields):
    required = {"session_id": f"{key}_{device}", "title": key.title(), "platform": "android", "duration_ms": 1500}
    return {**required, "outcome": outcome, "test_key": key, "device_classifier": device, **fields}


def write_report_file(path, rows, **metadata):
    path.write_text(json.dumps({"metadata": {"target_app": "shop", **metadata}, "results": rows}), "utf-8-sig")
    return path


def test_rows_of_several_files_make_one_matrix_that_links_to_the_viewer(tab, tmp_path):
    phones = [
        row("pay", outcome="FAILED", failure_reason="No receipt", logs_zip_url="https://ci.test/a b.zip?sig=1&x=2"),
        row("tip", llm_call_count=2, llm_cost_usd=0.25, self_heal_ran=True),
        row("refund", outcome="SKIPPED", failure_reason="Not here"),
    ]
    files = [
        write_report_file(tmp_path / "a.json", phones, ci_build_url="https://ci.test/9", ci_build_number="9"),
        write_report_file(tmp_path / "b.json", [row("pay", "ios-ipad")], ci_build_number=9, git_branch="main"),
    ]
    cli("index", *files, "--viewer-base-url", "https://v.test/v.html?k=1", "--output", tmp_path / "index.html")

    tab.open(tmp_path / "index.html")
    assert tab.texts(".matrix h2") == ["Failed", "Self-healed", "Skipped"]
    assert tab.marks(".matrix tbody") == ["failed", "passed", "healed", "skipped"]
    assert tab.page.locator("a.cell").evaluate_all("cells => cells.map(cell => cell.href)") == [
        "https://v.test/v.html?k=1&zip=https%3A%2F%2Fci.test%2Fa%20b.zip%3Fsig%3D1%26x%3D2"
    ]
    assert tab.texts(".matrix td.cost") == ["–", "$0.25", "–"]
    assert "LLM calls –, cost –" in tab.page.locator("a.cell").get_attribute("title")
    assert tab.page.locator("footer a:text('Build 9')").get_attribute("href") == "https://ci.test/9"
    assert tab.go("view=compare&run=0").count(".matrix") == 3


def test_a_store_and_its_summary_give_the_same_matrix(tab, script, skip, logs, tmp_path):
    script("one").end("Failed").write("host_ci_context.json", {"ci_job_id": "7", "logs_zip_url": "one.zip"})
    script("two", device="ios-ipad", at=1).end()
    skip("shop/tip", "Not here")
    pack([logs], tmp_path / "store")
    cli("report", tmp_path / "store", "--output-dir", tmp_path)
    for source in ("store", "summary.json"):
        cli("index", tmp_path / source, "--viewer-base-url", "viewer.html", "--output", tmp_path / "index.html")
        assert tab.open(tmp_path / "index.html").marks(".matrix tbody") == ["failed", "passed", "skipped"]
        assert tab.page.locator("a.cell").get_attribute("href") == "viewer.html?zip=one.zip"


def test_a_bad_file_or_row_is_named_and_the_rest_is_indexed(tab, tmp_path):
    good = write_report_file(tmp_path / "good.json", [row("pay"), {"title": "Half a row"}])
    (tmp_path / "cut.json").write_text('{"results": [')
    done = cli("index", good, tmp_path / "cut.json", "--output", tmp_path / "index.html", code=2)
    for said in (done.stderr, tab.open(tmp_path / "index.html").text()):
        assert "result 2 has no session_id or outcome" in said
        assert "cut.json" in said
    assert tab.texts(".matrix .lead") == ["Pay"]
    done = cli("index", good, "--viewer-base-url", "javascript:alert(1)", cwd=tmp_path, code=3)
    assert "--viewer-base-url" in done.stderr


def test_500_runs_with_signed_links_take_under_500_kb(tmp_path):
    chance = random.Random(1)
    rows = [
        row(
            f"trail-{number // 4}",
            f"device-{number % 4}",
            session_id=chance.randbytes(20).hex(),
            failure_reason=chance.randbytes(60).hex(),
            logs_zip_url=f"https://ci.test/logs_{chance.randbytes(20).hex()}.zip?sig={chance.randbytes(256).hex()}",
        )
        for number in range(500)
    ]
    results = write_report_file(tmp_path / "test_report.json", rows)
    cli("index", results, "--viewer-base-url", "https://v.test/", "--output", tmp_path / "index.html")
    assert (tmp_path / "index.html").stat().st_size < 500_000
