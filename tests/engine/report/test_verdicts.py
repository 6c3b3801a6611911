"""The page, the index, `summary.json` and the viewer all give the verdicts and failures of the history model."""

import json
from collections import Counter

import pytest

from support.histories import TAGS_FROM, expected_verdicts, random_history, write_history
from trailsift.engine import open_store
from trailsift.engine.report import write_index, write_report
from trailsift.snapshot import SessionFilter, pack

WORDS = {"passed_on_retry": "passed on retry"}


def results(page):
    return json.loads((page.parent / "summary.json").read_text())["results"]


def totals(tab):
    counts = (part.split(" ", 1) for part in tab.text("footer span >> nth=1").removeprefix("Verdicts: ").split(", "))
    return {words: int(count) for count, words in counts if count != "0"}


def counted(verdicts):
    return Counter(WORDS.get(verdict, verdict) for verdict in verdicts)


@pytest.mark.parametrize("seed", [1, 2])
def test_they_agree_on_a_random_history_in_every_format(tab, tmp_path, seed):
    runs, store, index = random_history(seed, builds=4), tmp_path / "store", tmp_path / "index.html"
    pack(write_history(runs, tmp_path / "runs"), store, jobs=1, tags_from=TAGS_FROM)
    expected = {key: each.verdict for key, each in expected_verdicts(runs).items()}
    in_sql = open_store(store).sql("SELECT session_id, build, verdict FROM verdicts").rows()

    page = write_report(store, tmp_path, warnings=False, jobs=1).page
    rows = results(page)
    assert sorted((row["session_id"], row["build"], row["verdict"]) for row in rows) == sorted(map(tuple, in_sql))
    keys = [((row["test_key"], row["target"], row["device_classifier"]), row["build"]) for row in rows]
    assert dict(zip(keys, (row["verdict"] for row in rows), strict=True)) == expected
    assert totals(tab.open(page)) == counted(expected.values())

    with_failure = {(run.pair, run.build) for run in runs if run.result == "failed"}
    summary = tmp_path / "summary.json"
    for inputs in (store, summary, [store, summary]):
        assert totals(tab.open(write_index(inputs, index).page)) == counted(expected.values())
    for inputs in (store, summary):
        write_index(inputs, index, filter=SessionFilter(outcome="failed"))
        assert totals(tab.open(index)) == counted(expected[key] for key in with_failure)


@pytest.mark.parametrize("seed", [3, 4])
def test_the_viewer_agrees_on_a_random_history(tab, viewer, zipped, tmp_path, seed):
    runs = [run for run in random_history(seed) if run.format == "trailblaze"]
    expected = counted(each.verdict for each in expected_verdicts(runs).values())
    archive = zipped(write_history(runs, tmp_path / "runs"))
    assert totals(tab.open(viewer).drop(archive, archive)) == expected


def test_what_is_one_test_and_what_is_a_retry(tab, viewer, zipped, script, skip, report, logs):
    script("pos", trailConfig={"id": "login", "target": "pos"}).end("Failed")
    script("kiosk", at=1, trailConfig={"id": "login", "target": "kiosk"}).end()
    script("visa", at=2).end("Failed").write("session_result.json", {"test_key": "pay[visa]"})
    script("amex", at=3).end().write("session_result.json", {"test_key": "pay[amex]"})
    for name in ("cancelled", "endless", "parked"):
        script(name, name, at=4).end("Failed")
    script("cancelled_retry", "cancelled", at=5).end("Cancelled")
    script("endless_retry", "endless", at=5)
    skip("parked", "Quarantined", at=5)
    script("on_a", "moved", at=6).end("Failed")
    script("on_b", "moved", at=6, instance="b").end().write("session_result.json", {"replaced_session_ids": ["on_a"]})
    script("hangs", "hangs", at=7).begin("Wait")
    skip("late", "Recorded long after", at=12 * 60)

    page = report()
    assert {row["session_id"][:9]: row["verdict"] for row in results(page)} == {
        **dict.fromkeys(["pos", "visa", "cancelled", "endless", "parked"], "failed"),
        "kiosk": "passed",
        "amex": "passed",
        "on_b": "passed_on_retry",
        "hangs": "unfinished",
        "skipped__": "skipped",
    }
    assert {"pay[visa]", "pay[amex]"} < {row["test_key"] for row in results(page)}
    tab.open(page)
    assert (tab.text(".figure"), tab.text(".headline header .muted")) == ("33.3%", "Build 7")
    expected = {"failed": 5, "unfinished": 1, "passed on retry": 1, "passed": 2, "skipped": 1}
    assert totals(tab) == totals(tab.open(viewer).drop(zipped(logs))) == expected


def test_a_run_opens_at_the_step_that_was_not_put_right(tab, viewer, zipped, script, report, logs):
    for name in ("fails", "times_out"):
        run = script(name, name).step("Open", "miss", ok=False).step("Open", "tap")
        run.step("Pay", "pay", ok=False).end("Failed") if name == "fails" else run.begin("Pay").end("TimeoutReached")
    page = report()
    assert [row["failing_step"] for row in results(page)] == [2, 2]
    for opened in (lambda: tab.open(page), lambda: tab.open(viewer).drop(zipped(logs))):
        opened()
        for name in ("fails", "times_out"):
            assert tab.go(f"run={name}").text(".step:has([aria-current]) .step-label") == "Step 2"


def test_a_crash_is_the_cause_and_leads_to_its_record(tab, script, report):
    run = script("one").step("Pay", "find", ok=False).end("Failed", exceptionMessage="No element")
    run.write("events/crash.ndjson", {"timeMs": run.now - 300, "data": {"summary": "java.lang.IllegalStateException"}})
    script("two", "shop/tip").end()
    assert tab.open(report()).texts(".card:has(h2:text('Failure groups')) .lead") == [
        "The app crashed: java.lang.IllegalStateException"
    ]
    assert "crash" in tab.go("run=one").click(".crash a").text(".entry[aria-current]")
