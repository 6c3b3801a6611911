import json
import re

import pytest

from support import cli
from trailsift.engine import group_failures

HOSTILE = "<img src=x> | `a` [b](c) @team \x1b[2J it's {0} $variable\nsecond line"


def test_ids_numbers_times_and_stack_frames_do_not_split_a_group(history):
    messages = [
        "Order 3f2a9c1e-7b4d-4e0a-9c55-0a1b2c3d4e5f not found after 5012ms at 09:15:04\n\tat a.B.c(B.kt:1)",
        "Order 77d0e8aa-1111-4e0a-9c55-ffffffffffff not found after 980ms at 23:01:59\n\tat x.Y.z(Y.kt:9)\n\tat q.s()",
    ]
    first = history.run("a", 0, fails=2, message=messages[0])
    history.run("b", 1, "ios-iphone", fails=2, message=messages[1])
    last = history.run("b", 2, "ios-iphone", fails=2, message=messages[0])
    history.run("a", 3, fails=1, message=messages[0])
    history.run("a", 4, fails=4, message="Video upload failed")
    history.run("a", 5)
    answer = group_failures(history.pack())
    assert (answer.runs, answer.failed) == (6, 5)
    assert [(group.step, group.count) for group in answer.groups] == [("Pay", 3), (None, 1), ("Fill the cart", 1)]
    group = answer.groups[0]
    assert group.message == "Order <n> not found after <n> at <time>"
    assert (group.trails, group.devices) == (["b", "a"], ["ios-iphone", "android-phone"])
    assert (group.first.session, group.first.build, group.last.session) == (first.name, "b0", last.name)
    assert json.loads((last / group.example.file).read_text())["exceptionMessage"] == group.example.text == messages[0]


def test_a_step_that_was_retried_and_passed_is_not_the_failing_step(history):
    run = history.run("a", 0, fails=3, steps=("Open", "Open", "Pay", "Leave"))
    first_result = min(run.glob("*ObjectiveCompleteLog.json"))
    first_result.write_text(first_result.read_text().replace("Success.ObjectiveComplete", "Failure.ObjectiveFailed"))
    last_result = max(run.glob("*ObjectiveCompleteLog.json"))
    kept = last_result.read_text()
    last_result.unlink()
    assert group_failures(run).groups[0].step == "Leave"
    last_result.write_text(kept.replace("Failure.ObjectiveFailed", "Success.ObjectiveComplete"))
    assert group_failures(run).groups[0].step is None


def test_directories_answer_as_their_store_does(history):
    history.run("a", 0, fails=1, message="Sign-in refused for https://shop.example/in?token=hunter2")
    from_directories = cli("failures", history.folder, "--format", "json").stdout
    assert from_directories == cli("failures", history.pack(), "--format", "json").stdout
    assert "hunter2" not in from_directories


def test_an_unreadable_input_is_named_and_exits_2(history):
    history.run("a", 0, fails=1)
    (history.folder / "damaged.zip").write_text("not a zip")
    done = cli("failures", history.folder, code=2)
    assert "1 of 1 run failed" in done.stdout
    assert "damaged.zip" in done.stderr


@pytest.mark.parametrize("command", [["failures"], ["flaky"], ["why", "it's"], ["diff"], ["show", "run_0007"]])
def test_session_text_stays_text(history, command):
    for build in range(12):
        failing = {"fails": 1, "message": HOSTILE, "during": {0: [("event", f"!{HOSTILE[:-20]}")]}} if build % 2 else {}
        history.run(HOSTILE, build, steps=("Open", HOSTILE), **failing)
    arguments = [command[0], history.pack(), *command[1:]]
    assert "\x1b" not in cli(*arguments).stdout
    page = cli(*arguments, "--format", "markdown").stdout
    assert "<img" in page
    outside_code = re.sub(r"(?<!\\)(`+).+?(?<!`)\1(?!`)", "", page)
    assert not re.search(r"(?<!\\)<img|(?<!\\)\[b\]|@team|\x1b", outside_code)
    for table in re.findall(r"(?:^\|.*\n?)+", page, re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1


def test_limit_says_what_it_left_out(demo):
    assert "and 2 more" in cli("failures", demo.store, "--limit", "1").stdout
    assert "0 of 0 runs failed" in cli("failures", demo.store, "--platform", "web").stdout
