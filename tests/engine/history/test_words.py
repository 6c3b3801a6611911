"""What a test, a retry, an outage and a flaky test are, each on the input that once fooled a command."""

from itertools import count

import pytest

from support import cli
from support.histories import HOUR_MS, START_MS, TAGS_FROM, Run, write_history
from trailsift.engine import compare_runs, explain_failures, find_flaky, group_failures, open_store, show_session
from trailsift.snapshot import pack
from trailsift.snapshot.filters import SessionFilter

RESULTS = {"p": "passed", "F": "failed", "U": "unfinished", "C": "cancelled", "S": "skipped"}
_serial = count()


def runs(name, marks, first=0, format="junit", **facts):
    """A build for each word, an hour apart, and in it a run for each letter."""
    facts = {"target": None, "device": "phone", "message": f"No {name}", **facts}
    return [
        Run(
            format,
            name,
            build=str(build),
            result=RESULTS[mark],
            start_ms=START_MS + build * HOUR_MS + next(_serial) % 3000 * 1000,
            duration_ms=500,
            **facts,
        )
        for build, word in enumerate(marks.split(), first)
        for mark in word
        if mark != "-"
    ]


def trail(name, marks, **facts):
    return runs(name, marks, format="trailblaze", **facts)


@pytest.fixture
def stored(tmp_path):
    def stored(*histories, **options):
        folder = write_history([run for each in histories for run in each], tmp_path / f"runs{next(_serial)}")
        pack(folder, tmp_path / "store", jobs=1, tags_from=TAGS_FROM, **options)
        return tmp_path / "store"

    return stored


def names(pairs):
    return [pair.trail for pair in pairs]


def test_a_test_is_known_by_its_file_method_parameter_and_target(stored):
    unnamed = {"trailConfig": {"id": " ", "title": "Smoke"}}
    starts = {
        "card/smoke": {**unnamed, "trailFilePath": "C:\\agent\\trails\\card\\smoke.trail.yaml"},
        "e2e/smoke": {**unnamed, "trailFilePath": "/home/runner/work/shop/shop/e2e/smoke.trail.yaml"},
        "ShopTest:opens": {**unnamed, "testClassName": "ShopTest", "testMethodName": "opens"},
        "Smoke": unnamed,
        "shop/pay[de]": {"testMethodName": "pay[de]"},
    }
    history = [trail("pay", "F", started=started) for started in starts.values()]
    store = stored(*history, trail("login", "F", target="pos"), trail("login", "p", target="kiosk"))
    assert set(open_store(store).sql("SELECT test, verdict FROM verdicts").rows()) == {
        *((name, "failed") for name in (*starts, "shop/login")),
        ("shop/login", "passed"),
    }
    [folder] = store.parent.glob("runs*")
    for name in starts:
        assert open_store(store, SessionFilter(test=name)).sql("SELECT test FROM sessions")["test"].is_in([name]).any()
        assert name in cli("sql", folder, "SELECT DISTINCT test FROM sessions", "--test", name).stdout


def test_directories_are_judged_whole_before_they_are_filtered(tmp_path):
    folder = write_history(trail("cart", "Fp"), tmp_path)
    assert "passed_on_retry" in cli("sql", folder, "SELECT verdict FROM verdicts", "--outcome", "failed").stdout


def test_an_outage_is_named_and_excuses_nothing(stored):
    others = [runs(name, "p p Fp p p", message="Emulator went offline") for name in "bcde"]
    store = stored(runs("a", "p p Fp p", message="Emulator went offline"), runs("a", "F", first=4), *others)
    answer = find_flaky(store)
    assert (answer.flaky, [(each.build, each.failed_pairs) for each in answer.outages]) == ([], [("2", 5)])
    assert find_flaky(store, SessionFilter(test="shop.b")).flaky == []
    assert compare_runs(store).tripped(["regression"]) == {"regression": 1}
    assert explain_failures(store, "shop.a").failing == 1


def test_an_outage_is_not_the_default_base(stored):
    others = [runs(name, "p F p", message="No database") for name in "bcde"]
    answer = compare_runs(stored(runs("a", "p F", message="No database"), runs("a", "F", first=2), *others))
    assert (answer.base.name, names(answer.newly_failing)) == ("build 0", ["shop.a"])


def test_flakiness_expires_and_a_test_that_no_longer_runs_is_marked(stored):
    store = stored(runs("cart", "Fp" + " p" * 30 + " F"), runs("gone", "F F F"), runs("mended", "p " * 25 + "F F F p"))
    answer = find_flaky(store)
    assert answer.flaky == []
    assert [each.note for each in answer.broken] == ["broken since 0, never passed, last run in 2"]
    assert [each.note for each in answer.fixed] == ["broken since 25, fixed in 28"]
    assert compare_runs(store).tripped(["regression"]) == {"regression": 1}


def test_branches_are_not_interleaved(stored):
    store = stored(
        runs("a", "p - p - p"), runs("a", "- F - Fp", branch="other"), runs("a", "F", first=5, branch="mine")
    )
    assert [each.branch for each in find_flaky(store).flaky] == ["other"]
    assert compare_runs(store, "branch=main", "branch=mine").tripped(["regression"]) == {"regression": 1}
    assert compare_runs(store).base.name == "build 4"


def test_the_same_commit_passing_and_failing_is_flaky(stored):
    stored(runs("other", "F"), tags={"commit": "old"})
    store = stored(runs("same", "F p"), runs("other", "- p"), tags={"commit": "new"})
    assert names(find_flaky(store).flaky) == ["shop.same"]


def test_a_run_that_never_ends_is_newly_failing(stored):
    store = stored(trail("cart", "p UU"), trail("search", "p p"))
    assert "never ended" in cli("diff", store, "--fail-on", "newly-failing", code=1).stdout


def test_a_late_skip_is_not_the_latest_build(tmp_path):
    [skip] = trail("off", "S", first=14)
    folder = write_history(
        [*trail("cart", "p"), *trail("cart", "F", first=24), *trail("off", "S", first=61), skip], tmp_path
    )
    assert compare_runs(folder).head.name == "build 2026-10-02"


def test_periods_are_compared_by_rate(stored):
    store = stored(
        runs("a_noisy", "F p p F p p F p p p  p p F p p p F p p F"),
        runs("b_once", "p " * 19 + "F"),
        runs("z_worse", "p " * 10 + "F F F F F F F F F p"),
    )
    answer = compare_runs(store, "..2026-10-01T10:00", "2026-10-01T10:00..")
    assert [(each.trail, each.p is not None) for each in answer.newly_failing] == [
        ("shop.z_worse", True),
        ("shop.b_once", False),
    ]


def test_sides_with_no_pair_in_common_are_refused(stored):
    assert "no test and device in common" in cli("diff", stored(runs("a", "F -"), runs("b", "- p")), code=3).stderr


def test_a_build_number_used_twice_is_noted(stored):
    [again] = runs("a", "F")
    again.start_ms += 720 * HOUR_MS
    assert any(
        "Build 0" in note and "used twice" in note for note in compare_runs(stored(runs("a", "p p p"), [again])).notes
    )


def test_a_junit_failure_is_shown_at_its_line_with_what_was_not_captured(stored):
    store = stored(runs("a", "p F"))
    [group] = group_failures(store).groups
    timeline = show_session(store, group.example.session)
    assert (timeline.failure_group, timeline.cause, timeline.evidence.line) == (group.id, "No a", 3)
    assert "failure_reason: No a" in cli("show", store, group.example.session, group.example.place).stdout
    assert any("JUnit XML holds only results" in note for note in explain_failures(store, "shop.a").notes)


def test_a_crash_is_the_cause(demo):
    assert show_session(demo.store, "86286").cause == "The app crashed: java.lang.IndexOutOfBoundsException"
