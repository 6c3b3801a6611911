import json
from math import pi, sqrt, tan
from random import Random

import pytest

from support import cli
from support.junit import case, suite, write_xml
from trailsift.engine import open_store
from trailsift.engine.insights import find_trend
from trailsift.engine.insights.level_changes import level_changes
from trailsift.snapshot import pack
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter

FAILURE = '<failure message="{}"/>'


def lingering(random, count):
    value = random.gauss(0, 1)
    return [value := 0.5 * value + sqrt(0.75) * random.gauss(0, 1) for _ in range(count)]


NOISES = {
    "normal": lambda random, count: [random.gauss(0, 1) for _ in range(count)],
    "heavy tails": lambda random, count: [tan(pi * (random.random() - 0.5)) for _ in range(count)],
    "growing spread": lambda random, count: [(random.expovariate(1) - 1) * (1 + at // 10) for at in range(count)],
    "slow weekends": lambda random, count: [random.gauss(0, 1) + 3 * (at % 7 > 4) for at in range(count)],
    "rare events": lambda random, count: [float(random.random() < 0.1) for _ in range(count)],
    "lingering": lingering,
}


@pytest.mark.parametrize("noise", NOISES)
def test_noise_gives_a_change_at_most_one_time_in_twenty(noise):
    histories = [NOISES[noise](Random(seed), (12, 30, 60)[seed % 3]) for seed in range(120)]
    assert sum(bool(level_changes(each, 0 if noise == "rare events" else 0.1)) for each in histories) <= 6


@pytest.mark.parametrize(("count", "cuts"), [(14, [7]), (40, [33]), (60, [25, 35]), (60, [15, 30, 45])])
def test_changes_are_found_where_they_were_planted(count, cuts):
    def found(random):
        values = [random.gauss(0, 1) + 8 * (sum(at >= cut for cut in cuts) % 2) for at in range(count)]
        return [change.at for change in level_changes(values, 0.1)]

    assert sum(found(Random(seed)) == cuts for seed in range(10)) >= 9


def stored(tmp_path, cases_of, builds=40, branch_of=lambda build: "main"):
    random = Random(1)
    for build in range(builds):
        time = f"2026-03-{1 + build // 2:02}T{10 + build % 2}:00:00"
        path = tmp_path / "runs" / branch_of(build) / f"b{build}" / f"c{build}" / "results.xml"
        write_xml(path, suite(*cases_of(build, random), time=time))
    pack(tmp_path / "runs", tmp_path / "store", jobs=1, tags_from="{branch}/{build}/{commit}")
    return tmp_path / "store"


def timed(name, seconds, random):
    return case(name, time=f"{seconds * random.lognormvariate(0, 0.05):.3f}")


def test_a_slowdown_is_named_and_a_change_of_tests_is_not(tmp_path):
    def cases(build, random):
        names = {"quick": 1, "other": 2} | ({"long": 60, "longer": 90, "longest": 99} if build >= 28 else {})
        slower = 9 if build >= 40 else 1.5 if build >= 14 else 1
        return [timed(name, seconds * slower, random) for name, seconds in names.items()]

    store = stored(tmp_path, cases, 48, lambda build: "topic" if build >= 40 else "main")
    trend = open_store(store).trend()
    [change] = trend.changes
    assert (change.build, change.commit, change.previous_commit) == ("b14", "c14", "c13")
    assert change.after / change.before == pytest.approx(1.5, rel=0.05)
    assert (trend.branch, trend.builds) == ("main", 40) and "8 builds of other branches" in trend.notes[0]
    printed = cli("trend", store).stdout
    assert "at build b14, commit c14 (after c13)" in printed and "^" in printed and "█" in printed

    by_day = json.loads(cli("trend", store, "--by", "day", "--format", "json").stdout)
    assert len(by_day["points"]) == 20 and by_day["points"][by_day["changes"][0]["point"]]["name"] == "2026-03-08"
    assert "Too few builds" in cli("trend", store, "--tag", "branch=topic").stdout
    assert find_trend(store, SessionFilter(test="shop.CartTest.long"), metric="llm-cost").points == []


def test_rates_follow_verdicts_and_set_outages_aside(tmp_path):
    def cases(build, random):
        if build == 5:
            return [case(f"t{at}", FAILURE.format("no database")) for at in range(8)]
        broken, flaky = FAILURE.format("wrong") * (build >= 30), '<flakyFailure message="busy"/>' * (10 <= build < 22)
        return [case("t0", broken), case("t1", flaky), *(case(f"t{at}") for at in range(2, 8))]

    store = open_store(stored(tmp_path, cases))
    passing, flaking = store.trend("pass-rate"), store.trend("flake-rate")
    assert [outage.build for outage in passing.outages] == ["b5"] and passing.builds == 39
    assert [(each.build, each.before, each.after) for each in passing.changes] == [("b30", 1, 0.875)]
    assert [(each.build, each.after) for each in flaking.changes] == [("b10", 0.125), ("b22", 0)]


def test_steps_routes_and_costs(history):
    for build in range(16):
        is_late = build >= 8
        requests = [("request", f"GET /v1/orders/{build + 100}", 200, (400 if is_late else 100) + build % 3)]
        requests.append(("request", "POST /v1/pay", 500 if is_late else 200))
        folder = history.run("pay", build, during={1: requests}, step_ms={2: 3000 if is_late else 1000})
        started = json.loads(min(folder.glob("*_ObjectiveStartLog.json")).read_text())
        call = {
            "class": started["class"].replace("ObjectiveStartLog", "TrailblazeLlmRequestLog"),
            "timestamp": started["timestamp"],
            "llmRequestUsageAndCost": {"totalCost": 0.2 if is_late else 0.1},
        }
        (folder / "099_TrailblazeLlmRequestLog.json").write_text(json.dumps(call))
    store = open_store(history.pack())

    def changes(*arguments, **options):
        return [(each.build, each.before, each.after) for each in store.trend(*arguments, **options).changes]

    assert changes(step="pay") == [("b8", 1000, 3000)]
    assert changes(step="Read the receipt") == []
    assert changes(route="get /v1/orders/7") == [("b8", pytest.approx(101, abs=1), pytest.approx(401, abs=1))]
    assert changes("pass-rate", route="/v1/pay") == [("b8", 1, 0)]
    assert changes("flake-rate", route="/v1/pay") == []
    assert changes("llm-cost") == changes("llm-cost", step="Open the shop") == [("b8", 0.1, 0.2)]
    assert changes("llm-cost", step="Pay") == []
    for options, message in [({"step": "the"}, "3 steps hold"), ({"route": "/v1/pai"}, "Did you mean")]:
        with pytest.raises(UsageError, match=message):
            store.trend(**options)
