import json

from support import cli
from trailsift.engine import find_flaky, open_store
from trailsift.snapshot.filters import SessionFilter

VERDICTS = {
    "p F p p F p F p": "flaky",
    "p p p Fp p p p p": "flaky",
    "p F p F F p F F": "flaky",
    "F p p p F": "flaky",
    "p p F F F F": "b2",
    "p p p p FF FF": "b4",
    "F p F F F F F F F F": "b2",
    "F F F": "b0",
    "p p pF F F": "b2",
    "p p p F p p p p": None,
    "p p p FFF p p p": None,
    "p p p p p p FF": None,
    "p p F F F F p p": None,
    "p p F F F Fp p p": "flaky",
    "p p p p p p F F F F F p p p p p p F F F F F p p p p": None,
    "p p p": None,
    "F": None,
}


def test_flaky_broken_or_neither(history):
    for marks in VERDICTS:
        history.marks(marks, marks)
    answer = find_flaky(history.pack())
    found = {pair.trail: pair.since or "flaky" for pair in (*answer.flaky, *answer.broken)}
    assert {marks: found.get(marks) for marks in VERDICTS} == VERDICTS
    assert answer.pairs == len(VERDICTS)
    pairs = {pair.trail: pair for pair in (*answer.flaky, *answer.broken)}
    assert pairs["p p p Fp p p p p"].strip == "···↻····"
    assert pairs["p p p Fp p p p p"].note == "failed 1 of 9 runs, 1 passed on retry, last run in b7"
    assert pairs["F F F"].note == "broken since b0, never passed, last run in b2"


def test_ranking_prefers_evidence_to_luck(history):
    history.marks("brief", "Fp")
    for device in ("android-phone", "ios-iphone"):
        history.marks("everywhere", "p F p p F p p p", device)
    history.marks("once", "p F p p F p p p", "android-phone")
    history.marks("once", "p p p p p p p p", "ios-iphone")
    assert [pair.trail for pair in find_flaky(history.pack()).flaky] == ["everywhere", "everywhere", "brief", "once"]


def test_a_failed_attempt_that_only_ci_remembers_counts_once(history):
    uploaded = history.run("both", 0, fails=0)
    for trail, earlier in (("both", uploaded.name), ("last only", "never_uploaded")):
        result = {"outcome": "PASSED", "replaced_session_ids": [earlier], "replaced_outcomes": ["FAILED"]}
        history.run(trail, 0, files={"session_result.json": result})
    answer = find_flaky(history.pack())
    assert [(pair.trail, pair.runs, pair.rescued) for pair in answer.flaky] == [("both", 2, 1), ("last only", 2, 1)]
    assert answer.flaky[1].sessions == [answer.flaky[1].example] == ["run_0002"]


def test_runs_that_cannot_be_judged_are_counted_not_hidden(history):
    history.run("a", 0, ending="Cancelled")
    history.run(None, 0, fails=0)
    done = cli("flaky", history.pack())
    assert "0 flaky and 0 broken" in done.stdout
    assert "1 run that neither passed nor failed" in done.stderr
    assert "1 run with no trail id" in done.stderr


def test_the_demo(demo):
    answer = json.loads(cli("flaky", demo.store, "--format", "json").stdout)
    assert answer["schemaVersion"] == 1
    assert {pair["trail"] for pair in answer["flaky"]} == {"checkout/pay-with-saved-card"}
    assert [(pair["trail"], pair["device"], pair["since"]) for pair in answer["broken"]] == [
        ("rewards/redeem-free-drink", "ios-iphone", "1047")
    ]
    assert "broken since" not in cli("flaky", demo.store, "--platform", "android").stdout
    assert find_flaky(open_store(demo.store), SessionFilter(platform="android")).broken == []
