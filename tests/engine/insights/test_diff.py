import json
from random import Random

import pytest

from support import cli
from trailsift.engine import compare_runs
from trailsift.snapshot import pack

DEVICES = ("android-phone", "android-tablet", "ios-iphone", "ios-ipad")


def trails(pairs):
    return [pair.trail for pair in pairs]


def test_each_pair_is_judged_by_its_last_attempt(history):
    for marks in ("p p p p F", "p F p Fp F", "p p p F p", "p p p F F", "p p p p Fp", "p p p p", "p p p p p"):
        history.marks(marks, marks)
    history.run("new", 4, fails=2, message="Card declined")
    answer = compare_runs(history.pack())
    assert (answer.base.name, answer.head.name) == ("build b3", "build b4")
    assert [(pair.trail, pair.was_flaky) for pair in answer.newly_failing] == [
        ("new", False),
        ("p p p p F", False),
        ("p F p Fp F", True),
    ]
    assert (trails(answer.fixed), trails(answer.still_failing)) == (["p p p F p"], ["p p p F F"])
    assert trails(answer.not_run) == ["p p p p"]
    assert [(group.step, group.message) for group in answer.new_failure_groups] == [
        ("Pay", "Card declined"),
        ("Open the shop", "Nothing in p p p p Fp"),
        ("Open the shop", "Nothing in p p p p F"),
    ]
    assert answer.tripped(["regression", "newly-failing", "slower"]) == {"regression": 2, "newly-failing": 3}


def test_slower_means_beyond_noise(history):
    random = Random(1)

    def noisy(ms):
        return round(ms * random.lognormvariate(0, 0.08))

    for build in (0, 1):
        for trail in ("a", "b", "c"):
            for speed, device in enumerate(DEVICES, 1):
                step_ms = {step: noisy(1000 * speed) for step in range(4)}
                step_ms[2] *= 3 if build and trail == "b" else 1
                step_ms[1] *= 20 if build and (trail, speed) == ("c", 1) else 1
                calls = [
                    ("request", "GET /prices", 200, noisy(100 + 200 * build)),
                    ("request", "GET /me", 200, noisy(90)),
                ]
                history.run(trail, build, device, step_ms=step_ms, during={0: calls})
    # A slow device that only the head ran on is no slowdown.
    history.run("a", 1, "android-old", step_ms=dict.fromkeys(range(4), 50_000))
    slower = compare_runs(history.pack()).slower
    assert {(each.name, each.trail) for each in slower} == {("Pay", "b"), ("GET /prices", None)}
    assert [each.head_ms / each.base_ms for each in slower] == pytest.approx([3, 3], rel=0.15)
    assert "GET /prices" in cli("diff", history.store, "--fail-on", "slower", code=1).stdout


def test_what_the_other_side_had_no_chance_to_show_has_not_appeared_or_vanished(history):
    history.run("a", 0, during={0: [("request", "GET /v1/cart/12345"), ("event", "Old"), ("event", "Kept")]})
    history.run("a", 1, during={0: [("request", "GET /v2/cart/67890"), ("event", "Kept")]})
    history.run("stops early", 0, during={3: [("request", "GET /receipt")]})
    history.run("stops early", 1, fails=1)
    history.run("uncaptured", 0, during={0: [("request", "GET /stock")]})
    history.run("uncaptured", 1, files={"network.ndjson": None})
    history.run("new trail", 1, during={0: [("event", "Only Here")]})
    answer = compare_runs(history.pack())
    assert [each.name for each in answer.appeared] == ["GET /v2/cart/{id}"]
    assert [each.name for each in answer.vanished] == ["Old", "GET /v1/cart/{id}"]
    assert answer.appeared[0].example.place == "network.ndjson:1"


SURVEY = """
from trailsift.surveys import Finding, Label, survey

@survey
def versions(session):
    "Labels runs by their first event."
    [event] = session.analytics
    return Finding(event.name, evidence=[event])

@versions.label
def by_version(batch):
    return [Label(finding.summary, findings=[finding]) for finding in batch.findings]
"""


def test_labels_are_compared_only_where_their_survey_ran(history, tmp_path):
    for build in (0, 1):
        history.run("a", build, during={0: [("event", f"v{build}")]})
    (tmp_path / "versions_survey.py").write_text(SURVEY)
    survey = ["survey", history.pack(), "--surveys", tmp_path / "versions_survey.py", "--write", "--jobs", "1"]
    cli(*survey, "--build", "b0")
    answer = compare_runs(history.store)
    assert [each.kind for each in answer.vanished] == ["event"]
    assert "No passing head run has a result of versions, so it was not compared." in answer.notes
    cli(*survey)
    answer = compare_runs(history.store)
    assert [each.name for each in (*answer.vanished, *answer.appeared) if each.kind == "label"] == [
        "versions: v0",
        "versions: v1",
    ]


def test_a_latest_build_without_verdicts_is_not_passed_over(history):
    history.marks("a", "p p")
    history.run("a", 2, ending="Cancelled")
    assert (
        "No run of build b2 passed or failed" in cli("diff", history.pack(), "--fail-on", "regression", code=3).stderr
    )
    history.run("a", 3)
    assert compare_runs(history.pack()).base.name == "build b1"


def test_sides_are_builds_versions_tags_or_periods(history):
    for build, branch in enumerate(("main", "topic")):
        run = history.run("a", build, version=f"7.{build}", fails=1 if build else None)
        pack(run, history.store, jobs=1, tags={"branch": branch})
    for base, head in [
        ("b0", "b1"),
        ("7.0", "version:7.1"),
        ("branch=main", "tag:branch=topic"),
        ("..2026-10-02", "2026-10-02.."),
        (None, "branch=topic"),
    ]:
        assert trails(compare_runs(history.store, base, head).newly_failing) == ["a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--head", "2000"], "Latest builds: 1046, 1047"),
        (["--head", "1041"], "No build comes before build 1041"),
        (["--base", "1047", "--head", "2026-10-01.."], "must not overlap"),
        (["--base", "monday..tuesday"], "'monday' is not a time"),
        (["--fail-on", "regresion"], "Did you mean 'regression'"),
        (["--platform", "web"], "nothing to compare"),
    ],
)
def test_misuse(demo, options, message):
    assert message in cli("diff", demo.store, *options, code=3).stderr


def test_the_gate_and_the_comment(demo):
    sides = ["diff", demo.store, "--base", "1046", "--head", "1047"]
    done = cli(*sides, "--fail-on", "slower,regression", "--format", "markdown", code=1)
    assert done.stdout.startswith("### build 1047 against build 1046: 1 newly failing")
    assert "| `rewards/redeem-free-drink` |" in done.stdout
    assert "Failed on regression (1)." in done.stderr
    answer = json.loads(cli(*sides, "--fail-on", "regression", "--platform", "android", "--format", "json").stdout)
    assert answer["newlyFailing"] == []


def test_a_comment_stays_within_githubs_limit(history):
    for number in range(25):
        name = "".join(Random(number).choices("ghijklmnop", k=3000))
        for build, trail in ((0, "fixed"), (1, "fixed"), (0, "broke"), (1, "broke"), (0, "gone")):
            fails = 0 if (build, trail) in ((0, "fixed"), (1, "broke")) else None
            history.run(f"{trail}{name}", build, fails=fails, steps=(trail + name,), message=name)
    assert len(cli("diff", history.pack(), "--format", "markdown").stdout) < 65_536


def test_a_label_has_not_vanished_where_its_survey_was_inconclusive(history, tmp_path):
    history.run("a", 0, during={0: [("event", "v0")]})
    history.run("a", 1, during={0: [("event", "v1")]}, files={"capture-incomplete.txt": "proxy died"})
    (tmp_path / "versions_survey.py").write_text(SURVEY)
    cli("survey", history.pack(), "--surveys", tmp_path / "versions_survey.py", "--write", "--jobs", "1")
    assert compare_runs(history.store).vanished == []


def test_a_gate_does_not_pass_on_runs_that_name_no_trail(history):
    history.run("a", 0)
    history.run(None, 1, fails=0)
    assert "has a trail id" in cli("diff", history.pack(), "--fail-on", "newly-failing", code=3).stderr
