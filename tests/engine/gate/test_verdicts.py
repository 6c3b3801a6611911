"""What the gate excuses, what it blocks, and when it cannot tell."""

import os

import pytest

from support import cli
from support.histories import HOUR_MS, START_MS, TAGS_FROM, Run, write_history
from trailsift.engine import gate_build
from trailsift.snapshot import UsageError, pack

SLOW, WRONG, DOWN = "Timed out after 3000 ms", "expected 5 but was null", "Connection refused"
FLAKE = (SLOW, None)


def judged(ci, head, **options):
    return gate_build(ci.packed(), head, "branch=main", **options)


def regression_exit(ci, head, base, code):
    cli("diff", ci.store, "--head", head, "--base", base, "--fail-on", "regression", code=code)


def test_another_pull_requests_failures_excuse_nothing(any_ci):
    base = any_ci.main(None, None)[-1]
    for attempts in ((WRONG, None), (WRONG,), (None,), (WRONG,)):
        any_ci.build("other", *attempts)
    result = judged(any_ci, head := any_ci.build("mine", WRONG))
    assert (result.verdict, result.base_builds) == ("block", 2)
    assert [(pair.test, pair.cause) for pair in result.blocking] == [("pay", WRONG)]
    regression_exit(any_ci, head, base, 1)


def test_a_pull_request_never_excuses_itself(any_ci):
    base = any_ci.main(None, None)[-1]
    pushes = [any_ci.build("mine", *attempts) for attempts in ((WRONG,), (WRONG, None), (WRONG,), (WRONG,))]
    assert judged(any_ci, pushes[-1]).verdict == "block"
    regression_exit(any_ci, pushes[-1], base, 1)


def test_a_flaky_test_that_breaks_in_a_new_way_blocks(any_ci):
    base = any_ci.main(None, (DOWN,), None, FLAKE, None)[-1]
    [pair] = judged(any_ci, head := any_ci.build("mine", WRONG)).blocking
    assert pair.remarks == ["It failed on main in 2 builds, but never this way."]
    regression_exit(any_ci, head, base, 1)


def test_a_flake_of_the_base_is_excused_with_its_counts(any_ci):
    base = any_ci.main(None, FLAKE, None, ("Timed out after 12 ms", None), None)[-1]
    result = judged(any_ci, head := any_ci.build("mine", "Timed out after 77 ms", SLOW))
    [pair] = result.excused
    assert (result.verdict, pair.excuse.kind, pair.excuse.failed_builds, pair.excuse.builds) == ("pass", "flaky", 2, 5)
    regression_exit(any_ci, head, base, 0)


def test_the_demos_known_flake_does_not_block(demo):
    assert gate_build(demo.store, "1045").verdict == "pass"
    cli("diff", demo.store, "--base", "1044", "--head", "1045", "--fail-on", "regression")
    assert {pair.test for pair in gate_build(demo.store, "1047").blocking} == {"rewards/redeem-free-drink"}


@pytest.mark.parametrize(
    ("main", "head", "expected"),
    [
        ([None, (WRONG,), (WRONG,)], (WRONG,), "already broken on main, since 1"),
        ([None, (SLOW,), None, None, (SLOW,), None], (SLOW,), "flaky on main: failed this way in 2 of 6 builds"),
        pytest.param([None, (WRONG,), None], (WRONG,), None, id="one stray failure"),
        pytest.param([(WRONG,)] * 4 + [None] * 3, (WRONG,), None, id="broken and then fixed"),
        pytest.param([None, (DOWN,), (DOWN,)], (WRONG,), None, id="broken in another way"),
        pytest.param([FLAKE, FLAKE, None], (WRONG, SLOW), None, id="a flake in the retry"),
        pytest.param([FLAKE, FLAKE] + [None] * 31, (SLOW,), None, id="long ago"),
    ],
)
def test_what_history_excuses(main, head, expected, ci):
    ci.main(*main)
    result = judged(ci, ci.build("mine", *head))
    assert [pair.excuse.text for pair in result.excused] == [expected] * bool(expected)
    assert result.verdict == ("pass" if expected else "block")


def test_what_main_did_after_the_head_began_is_no_history(ci):
    ci.main(None)
    head = ci.build("mine", WRONG)
    ci.main((WRONG, None), (WRONG,))
    assert judged(ci, head).verdict == "block"


def test_an_outage_of_the_base_excuses_nothing_and_one_of_the_head_cannot_be_judged(ci):
    down = {f"steady{number}": [DOWN, None] for number in range(8)}
    ci.main(None)
    ci.build("main", DOWN, None, **down)
    ci.build("main", DOWN, **down)
    one, everything = ci.build("one", DOWN), ci.build("all", DOWN, **down)
    assert judged(ci, one).verdict == "block"
    assert "it is an outage, in which 9 of its 10 tests" in cli("gate", ci.store, "--head", everything, code=2).stdout


def test_a_pass_on_retry_is_listed_and_never_blocks(ci):
    result = judged(ci, ci.build("mine", WRONG, None))
    assert (result.verdict, [pair.cause for pair in result.passed_on_retry]) == ("pass", [WRONG])


def test_with_no_base_every_failure_blocks_and_it_says_why(ci):
    ci.build("mine", SLOW, None)
    result = judged(ci, ci.build("mine", SLOW))
    assert result.verdict == "block" and "No build of branch=main began before this one" in result.notes[0]


def test_a_lost_shard_cannot_be_judged_unless_it_is_meant(ci):
    ci.main(None, None, None)
    one, two = ci.build("a", without=["pay"]), ci.build("b", without=["pay", "steady1"])
    assert [pair.test for pair in judged(ci, one).missing] == ["pay"]
    cli("gate", ci.store, "--head", one)
    assert "lacks 2 of the 10 tests that main always runs" in cli("gate", ci.store, "--head", two, code=2).stdout
    cli("gate", ci.store, "--head", two, "--partial")


def test_a_head_with_no_runs_cannot_be_judged(ci):
    ci.main(None)
    printed = cli("gate", ci.packed(), "--head", "99", code=2).stdout
    assert printed.startswith("CANNOT TELL whether build 99 may merge: it has no runs. The latest builds are 0.")
    with pytest.raises(UsageError, match="--head is empty"):
        gate_build(ci.store, "")


@pytest.mark.parametrize("any_ci", ["trailblaze"], indirect=True)
def test_a_run_that_never_ends_blocks_and_one_whose_ending_is_cut_cannot_be_judged(any_ci):
    base = any_ci.main(None)[0]
    hanging, cut = any_ci.build("a", "hangs"), any_ci.build("b")
    (log := next((any_ci.root / "runs/b").glob("*/*")) / "session_result.json").write_text('{"outcome": "FAILED"}')
    os.truncate(log, 15)
    assert [pair.verdict for pair in judged(any_ci, hanging).blocking] == ["unfinished"]
    assert "session_result.json" in cli("gate", any_ci.store, "--head", cut, code=2).stdout
    cli("diff", any_ci.store, "--head", cut, "--base", base, "--fail-on", "newly-failing", code=2)


@pytest.mark.parametrize(
    ("device", "but"), [("phone", "was not flaky"), ("tablet", "only on other devices, and was not flaky there")]
)
def test_a_failure_that_was_fixed_blocks_and_says_where_it_was_seen(tmp_path, device, but):
    def run(build, on, result, branch="main"):
        start = START_MS + build * HOUR_MS + len(on)
        return Run("trailblaze", "pay", None, on, str(build), result, start, 1000, branch, message=WRONG)

    failed = {(0, device), (1, device)}
    runs = [run(n, on, "failed" if (n, on) in failed else "passed") for n in range(4) for on in ("phone", "tablet")]
    runs += [run(4, "phone", "failed", "mine"), run(4, "tablet", "passed", "mine")]
    pack(write_history(runs, tmp_path / "runs"), tmp_path / "store", tags_from=TAGS_FROM, jobs=1)
    [pair] = gate_build(tmp_path / "store", "4", "branch=main").blocking
    assert pair.remarks == [f"It failed this way on main in 2 builds, last in 1, but {but}."]
