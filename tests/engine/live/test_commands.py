import json

import pytest

from support import cli, trailsift
from support.live import ANALYTICS, NETWORK, exchange, tracked

SURVEYS = """
from trailsift.surveys import Finding, rule, survey

@survey
def order_placed(session, ctx):
    print("chatter")
    ctx.log("looking")
    for order in session.analytics.filter(name="Order Placed"):
        yield Finding("Ordered", [order], order.properties)

for_the_shop = rule("x", network={}, targets=["shop"])
steps = survey(lambda session: session.objectives.all())
broken = survey(lambda session: 1 / 0)
"""
TRAILMAP = "id: shop\ntarget:\n  platforms:\n    android: {app_ids: [test.example.coffee]}\n"


@pytest.fixture
def workspace(tmp_path):
    config = tmp_path / "project" / "trailblaze-config"
    files = {"trailblaze.yaml": "", "surveys/shop_survey.py": SURVEYS, "trailmaps/shop/trailmap.yaml": TRAILMAP}
    for name, text in files.items():
        (config / name).parent.mkdir(parents=True, exist_ok=True)
        (config / name).write_text(text)
    return config.parent


def test_mark_and_wait_in_processes_of_their_own(run, workspace):
    run.add(ANALYTICS, tracked("Order Placed", drink="Tea"))
    assert trailsift("mark", run.dir, "order").stdout == ""
    run.soon(ANALYTICS, tracked("Order Placed", 7, drink="Latte"), delay=0.3)
    done = trailsift(
        "wait", run.dir, "--survey", "order_placed", "--since", "order", "--wait-ms", 20_000, cwd=workspace
    )
    result = json.loads(done.stdout)
    assert list(result) == ["schemaVersion", "survey", "passed", "message", "findings", "waitedMs"]
    (finding,) = result["findings"]
    assert (result["passed"], finding["survey"], finding["data"]) == (True, "order_placed", {"drink": "Latte"})
    assert [(each["file"], each["line"]) for each in finding["evidence"]] == [(ANALYTICS, 2)]
    assert "chatter" in done.stderr and done.stderr.count("[order_placed] looking") == 1


def test_not_passing_is_exit_1_with_json(run, workspace):
    run.add(ANALYTICS, tracked("Order Placed", drink="Tea"))
    ask = (
        "wait",
        run.dir,
        "--surveys",
        workspace / "trailblaze-config/surveys",
        "--survey",
        "order_placed",
        "--expected",
    )
    cli(*ask, '{"data": {"drink": "Tea"}}')
    result = json.loads(cli(*ask, '{"data": {"drink": "Latte"}}', code=1).stdout)
    assert (result["passed"], result["findings"]) == (False, [])


def test_targets_are_looked_up_in_the_workspace(run, workspace):
    run.add(NETWORK, exchange("a"))
    cli("wait", run.dir, "--survey", "for_the_shop", cwd=workspace)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--survey", "order_plced"], 3, "Did you mean 'order_placed'"),
        (["--survey", "order_placed", "--since", "nowhere"], 3, "Unknown window or mark 'nowhere'"),
        (["--survey", "order_placed", "--expected", "{drink"], 3, "--expected is not JSON"),
        (["--survey", "order_placed", "--expected", "[]"], 3, "part of a finding"),
        (["--survey", "order_placed", "--wait-ms", "-1"], 3, "--wait-ms"),
        ([], 3, "--survey"),
        (["--survey", "steps"], 2, "requires_finished_session"),
        (["--survey", "broken"], 2, "ZeroDivisionError"),
    ],
)
def test_errors_print_no_result(run, workspace, arguments, code, message):
    done = cli("wait", run.dir, *arguments, cwd=workspace, code=code)
    assert message in done.stderr and done.stdout == ""


def test_only_a_sessions_own_directory_will_do(run, workspace, tmp_path):
    (tmp_path / "store" / "commits").mkdir(parents=True)
    for wrong in (tmp_path / "missing", run.dir / NETWORK, tmp_path / "store"):
        assert "session's directory" in cli("mark", wrong, "a", code=3).stderr
    assert "no logs or captures" in cli("wait", tmp_path, "--survey", "order_placed", cwd=workspace, code=1).stdout
