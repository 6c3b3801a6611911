"""Playwright Test runs the shop's suite in Chromium, and every command is asked about it."""

import json
import subprocess
from collections import Counter
from datetime import timedelta

import pytest

from support import cli, program, shop

STATS = {"passed": "expected", "passed_on_retry": "flaky", "failed": "unexpected", "skipped": "skipped"}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return shop.record_history(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def store(history, tmp_path_factory):
    """Eight builds, an hour apart: four like the first that was recorded, then four like the second."""
    root = tmp_path_factory.mktemp("builds")
    for build in range(1, 9):
        (folder := root / "runs" / str(build)).mkdir(parents=True)
        for blob in (history / ("1" if build < 5 else "5")).rglob("blob-report/*.zip"):
            (folder / blob.name).write_bytes(shop.moved_in_time(blob.read_bytes(), timedelta(hours=build - 8)))
    cli("pack", root / "runs", "--out", root / "store", "--tags-from", "{build}")
    return root / "store"


@pytest.mark.parametrize("kind", ["blob-report", "playwright-report", "report.json", "junit.xml", ""])
def test_totals_are_playwright_s_own(history, packed, kind):
    reports = sorted(history.rglob("report.json"))
    own = Counter()
    for report in reports:
        stats = json.loads(report.read_text())["stats"]
        own.update({name: stats[name] for name in STATS.values()})
    store = packed(*(report.parent / kind for report in reports))
    verdicts = store.rows("SELECT verdict, count(*) FROM verdicts GROUP BY 1")
    assert {STATS[verdict]: count for verdict, count in verdicts} == own
    assert own == {"expected": 4, "flaky": 1, "unexpected": 1, "skipped": 1}
    assert store.result.packed == 8
    # With no tag, each run is a build. Only blob and JSON reports say that they are shards of one.
    (builds,) = store.column("SELECT count(DISTINCT build) FROM sessions")
    assert builds == (3 if kind in ("playwright-report", "junit.xml") else 2)


def test_a_merged_report_adds_nothing_to_its_shards(history, packed, tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    for blob in history.glob("5/*/blob-report/*.zip"):
        (blobs / blob.name).write_bytes(blob.read_bytes())
    merge = [program("playwright-test"), "merge-reports", "--reporter", "html,json,junit", blobs]
    names = {"PLAYWRIGHT_JSON_OUTPUT_NAME": "all.json", "PLAYWRIGHT_JUNIT_OUTPUT_NAME": "all.xml"}
    (tmp_path / "merge.config.js").write_text("module.exports = {};")
    subprocess.run([*merge, "--config", "merge.config.js"], cwd=tmp_path, env=shop.environment() | names, check=True)
    said = "SELECT session_id, build FROM sessions UNION ALL SELECT session_id, build FROM skipped ORDER BY 1"
    merged = [tmp_path / name for name in ("playwright-report", "all.json", "all.xml")]
    assert packed(history / "5", blobs, *merged).rows(said) == packed(history / "5").rows(said)


def test_flaky_tells_the_server_error_from_the_script_error(store):
    flaky, broken = cli("flaky", store).stdout.split("Broken")
    assert ("cart › pays" in flaky, "coupon" in flaky) == (True, False)
    assert "takes a coupon" in broken
    assert "since 5" in broken


@pytest.mark.parametrize(("test", "cause"), [("pays", "/api/pay"), ("coupon", "Cannot read properties of undefined")])
def test_why_names_the_cause_with_evidence(store, test, cause):
    said = cli("why", store, test).stdout
    assert cause in said
    assert "-trace." in said
