import json
import re

import pytest

from support import cli, trailsift
from support.captures import Run, generic_screen, screen
from trailsift.engine import run_surveys, waypoint_survey
from trailsift.snapshot import pack


def shows(pattern, **more):
    return {"selector": {"androidAccessibility": {"textRegex": pattern}}, **more}


WAYPOINTS = {
    "cart": {"android": {"required": [shows("Cart")]}},
    "full-cart": {"android": {"required": [shows("Cart"), shows("Line .", minCount=3, description="Rows")]}},
    "empty-cart": {"android": {"required": [shows("Cart")], "forbidden": [shows("Line .")]}},
    "heading": {"android": {"required": [{"selector": {"androidAccessibility": {"isHeading": True}}}]}},
    "templated": {"android": {"required": [shows("{{target.name}}")]}},
    "web": {"web": {"required": [{"selector": {"web": {"ariaRole": "main", "role": "x"}}}]}},
}


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "waypoints").mkdir()
    for name, blocks in WAYPOINTS.items():
        (tmp_path / f"waypoints/{name}.waypoint.yaml").write_text(json.dumps({"id": name, **blocks}))
    a, b, c = (Run(tmp_path / "logs", name) for name in "abc")
    a.capture(1, screen("Home"))
    a.capture(2, screen("Cart", "Line 1"))
    a.capture(3, screen("Cart", "Line 1"))
    a.end()
    b.step("Add two lines", 1, 9)
    b.capture(2, screen("Cart", "Line 1", "Line 2"), screenshotFile="two.png")
    b.capture(3, None, viewHierarchy=generic_screen("Home"))
    b.end("Failed")
    c.end()
    return tmp_path


def surveyed(shop, *arguments, source="logs", code=0):
    return cli("survey", source, "--waypoints", "waypoints", *arguments, cwd=shop, code=code)


def report(shop, *arguments, **options):
    return json.loads(surveyed(shop, "--format", "json", *arguments, **options).stdout)


def test_each_waypoint_gets_one_verdict(shop):
    def entry(name, **fields):
        return {"waypoint": name, "source": f"{name}.waypoint.yaml", "applicable": 3, **fields}

    lines = '{androidAccessibility: {textRegex: "Line ."}}'
    first_cart = {"session": "a", "file": "003_MaestroDriverLog.json"}
    shown = {"kind": "forbidden", "minCount": 1, "found": 1, "selector": lines}
    too_few = {"kind": "required", "minCount": 3, "found": 2, "selector": lines, "description": "Rows"}
    fullest = {"session": "b", "file": "004_MaestroDriverLog.json", "step": 1, "screenshot": "two.png"}
    coverage = report(shop)["waypoints"]
    heading, templated = coverage.pop("unjudged")
    assert (heading["waypoint"], templated["waypoint"]) == ("heading", "templated")
    assert "isHeading, which only the driver's tree has" in heading["reason"]
    assert "{{target.name}}" in templated["reason"]
    assert coverage == {
        "sessions": 3,
        "reached": [entry("cart", sessions=2, captures=3, first=first_cart)],
        "neverReached": [
            entry("empty-cart", unchecked=1, nearest={**first_cart, "conditions": 2, "failed": [shown]}),
            entry("full-cart", unchecked=1, nearest={**fullest, "conditions": 2, "failed": [too_few]}),
        ],
        "notApplicable": [entry("web", applicable=0, classifiers=["web"])],
        "warnings": ["web.waypoint.yaml:1: role is ignored inside web; did you mean ariaRole?"],
    }


@pytest.mark.parametrize("format", ["markdown", "summary"])
def test_people_are_told_the_nearest_miss(shop, format):
    text = surveyed(shop, "--format", format).stdout
    assert "6 waypoints over 3 sessions: 1 reached, 2 never reached, 2 cannot be judged, 1 for other devices." in text
    assert "b/004_MaestroDriverLog.json (step 1), where 1 of 2 conditions held. 1 of 3 sessions could not be" in text
    assert re.search(r'3 required, 2 found \(Rows\): `?\{androidAccessibility: \{textRegex: "Line \."', text)


def test_stores_and_workers_give_the_same_answer(shop):
    for name in "abc":
        pack(shop / "logs" / name, shop / "store", keep="trees")
    expected = report(shop)
    arguments = ["--waypoints", "waypoints", "--format", "json", "--jobs", 2]
    for source in ("logs", "store"):
        found = json.loads(trailsift("survey", source, *arguments, cwd=shop).stdout)
        assert found["waypoints"] == expected["waypoints"]
        for key in ("findings", "inconclusive"):
            assert [each[key] for each in found["sessions"]] == [each[key] for each in expected["sessions"]]


def test_a_store_without_trees_refuses_and_calls_nothing_unreached(shop):
    pack(shop / "logs", shop / "store")
    assert "--keep trees" in surveyed(shop, source="store", code=2).stderr
    coverage = report(shop, source="store", code=2)["waypoints"]
    assert coverage["reached"] == coverage["neverReached"] == []
    assert "--keep trees" in coverage["unjudged"][0]["reason"]


def test_sessions_that_refuse_or_lost_a_log_count_as_unchecked(shop):
    pack(shop / "logs", shop / "store", keep_failed="trees")
    coverage = report(shop, source="store", code=2)["waypoints"]
    assert [(each["sessions"], each["first"]["session"]) for each in coverage["reached"]] == [(1, "b")]
    assert [each["unchecked"] for each in coverage["neverReached"]] == [2, 2]
    (shop / "logs/a/002_MaestroDriverLog.json").write_text("{")
    assert [each["unchecked"] for each in report(shop)["waypoints"]["neverReached"]] == [2, 2]


def test_a_miss_on_a_redacted_screen_says_so(shop):
    (shop / "waypoints/pin.waypoint.yaml").write_text(
        json.dumps({"id": "pin", "all": {"required": [shows("PIN: 1234")]}})
    )
    Run(shop, "pin").capture(1, screen("PIN: 1234"))
    pack(shop / "pin", shop / "store", keep="trees")
    assert "REACHED   pin" in surveyed(shop, "--format", "summary", source="pin").stdout
    assert re.search("NEVER     pin: .* was redacted", surveyed(shop, "--format", "summary", source="store").stdout)


def test_waypoints_run_alone_unless_surveys_are_asked_for(shop):
    (shop / "my_survey.py").write_text("from trailsift.surveys import survey\n@survey\ndef mine(session): ...\n")
    assert [row["id"] for row in report(shop)["surveys"]] == ["waypoints"]
    assert [row["id"] for row in report(shop, "--surveys", "my_survey.py")["surveys"]] == ["mine", "waypoints"]
    assert report(shop, "--outcome", "failed")["waypoints"]["sessions"] == 1
    assert "waypoints has 2 findings" in surveyed(shop, "--fail-on", "waypoints", code=2).stderr


def test_only_findings_are_stored_and_coverage_is_whole_on_reuse(shop):
    (shop / "my_survey.py").write_text(
        "from trailsift.engine import waypoint_survey\nscreens = waypoint_survey('waypoints')\n"
    )
    arguments = ["survey", "logs", "--surveys", "my_survey.py", "--format", "json"]
    first, again = (json.loads(cli(*arguments, flag, cwd=shop).stdout) for flag in ("--write", "--reuse"))
    assert first["waypoints"] == again["waypoints"] == report(shop)["waypoints"]
    [entry] = json.loads((shop / "logs/a/surveys.json").read_text())["surveys"].values()
    assert [finding["data"]["waypoint"] for finding in entry["findings"]] == ["cart"]


def test_from_python(shop):
    coverage = run_surveys([waypoint_survey(shop / "waypoints")], shop / "logs").waypoints
    assert [each.waypoint for each in coverage.never_reached] == ["empty-cart", "full-cart"]


def test_text_from_files_stays_text(shop):
    odd = "<b>|\x1b[2J\n# x"
    for name, pattern in [("hit", "Cart"), ("miss", "`" + odd)]:
        waypoint = {"id": name + odd, "all": {"required": [shows(pattern, description=odd)]}}
        (shop / f"waypoints/{name}.waypoint.yaml").write_text(json.dumps(waypoint))
    text = surveyed(shop).stdout
    assert r"| hit\<b\>\|" in text
    for each in (
        re.sub(r"(`+).*?[^`]\1(?!`)", "", text),
        surveyed(shop, "--format", "summary").stdout.replace("<", ""),
    ):
        assert not re.search(r"\x1b|^# x|(?<!\\)<b", each, re.MULTILINE)


@pytest.mark.parametrize(("folder", "message"), [("logs", "no *.waypoint.yaml under"), ("absent", "No such folder")])
def test_a_folder_without_waypoints_is_misuse(shop, folder, message):
    assert message in cli("survey", "logs", "--waypoints", folder, cwd=shop, code=3).stderr
