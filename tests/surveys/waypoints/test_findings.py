import json

import pytest

from support import REFERENCE_DATA, needs_reference_data
from support.captures import START, Run, generic_screen, read, screen
from trailsift.engine import run_surveys
from trailsift.snapshot import DroppedDataError, UsageError, pack
from trailsift.surveys import load_waypoints, survey, waypoint_findings
from trailsift.surveys.waypoints.matcher import Matcher


def shows(pattern, driver="androidAccessibility"):
    return {"selector": {driver: {"textRegex": pattern}}}


@pytest.fixture
def load(tmp_path):
    def load(**blocks_by_id):
        (folder := tmp_path / "waypoints").mkdir()
        for name, blocks in blocks_by_id.items():
            (folder / f"{name}.waypoint.yaml").write_text(json.dumps({"id": f"shop/{name}", **blocks}))
        return load_waypoints(folder)

    return load


@pytest.fixture
def cart(load):
    return load(cart={"android": {"required": [shows("Cart")]}})


def found(inputs, waypoints, **options):
    return read(inputs, lambda session: waypoint_findings(session, waypoints, **options))["run"]


def doubts(inputs, waypoints):
    report = run_surveys([survey(lambda session: waypoint_findings(session, waypoints), name="screens")], inputs)
    return [reason for each in report.sessions for doubt in each.inconclusive for reason in [doubt.reason]]


def test_a_finding_has_trailblazes_shape(tmp_path, load):
    waypoints = load(cart={"android": {"required": [shows("Cart")]}, "android-phone": {"route": "shop://cart"}})
    run = Run(tmp_path)
    run.step("Open the cart", 10, 20)
    run.step("Pay", 30, 40)
    run.capture(15, screen("Cart"), screenshotFile="shots/a.png")
    run.capture(35, screen("Home"))
    run.log("TrailblazeSnapshotLog", 50, displayName="final_screenshot", trailblazeNodeTree=screen("Cart"))
    [finding] = found(run.dir, waypoints)
    first, last = "006_MaestroDriverLog.json", "008_TrailblazeSnapshotLog.json"
    assert finding.summary == "On screen 2 times during steps 1–2"
    assert [(each.kind, each.summary, each.file, each.time_ms) for each in finding.evidence] == [
        ("log", "shop/cart matched (step 1) at TapPoint", first, START + 15),
        ("log", "shop/cart matched (step 2) at final_screenshot", last, START + 50),
    ]
    assert finding.data == {
        "waypoint": "shop/cart",
        "kind": "waypoint",
        "classifier": "android-phone",
        "platform": "android",
        "source": "cart.waypoint.yaml",
        "screens": [
            {"file": first, "screenshot": "a.png", "timeMs": START + 15, "step": 1, "action": "TapPoint"},
            {"file": last, "timeMs": START + 50, "step": 2, "action": "final_screenshot"},
        ],
        "firstMs": START + 15,
        "lastMs": START + 50,
    }


@pytest.mark.parametrize(("at", "step"), [(5, None), (10, 1), (20, 1), (25, 2), (31, 2), (999, 3), (None, None)])
def test_the_step_is_the_first_that_contains_the_capture_or_else_the_last_begun(tmp_path, cart, at, step):
    run = Run(tmp_path)
    run.step("One", 10, 20)
    run.step("Two", 20, 30)
    run.step("Three", 40)
    run.capture(at, screen("Cart"))
    [finding] = found(run.dir, cart)
    assert finding.summary == "On screen 1 time" + (f" during step {step}" if step else "")


def test_all_three_kinds_of_log_count_in_time_order_less_a_repeated_snapshot(tmp_path, cart):
    run = Run(tmp_path)
    run.capture(None, screen("Cart", "untimed"))
    run.log("TrailblazeSnapshotLog", 2, trailblazeNodeTree=screen("Cart"))
    run.capture(2, screen("Cart"))
    run.log("AgentDriverLog", 3, trailblazeNodeTree=screen("Cart"))
    run.log("TrailblazeLlmRequestLog", 1, viewHierarchy=generic_screen("Cart"))
    run.log("TrailblazeSnapshotLog", 4, trailblazeNodeTree=screen("Cart", "changed"))
    [finding] = found(run.dir, cart)
    assert [(each["file"][:3], each.get("action")) for each in finding.data["screens"]] == [
        ("006", "LLM request"),
        ("004", "TapPoint"),
        ("005", None),
        ("007", "snapshot"),
        ("002", "TapPoint"),
    ]


def test_the_drivers_tree_decides_and_the_generic_one_stands_in(tmp_path, cart):
    run = Run(tmp_path)
    run.capture(1, screen("Home"), viewHierarchy=generic_screen("Cart"))
    run.capture(2, None, viewHierarchy=generic_screen("Cart"))
    run.capture(3, {}, viewHierarchy=generic_screen("Cart"))
    [finding] = found(run.dir, cart)
    assert [each.time_ms - START for each in finding.evidence] == [2, 3]


def test_findings_follow_the_order_given(tmp_path, load):
    waypoints = load(**{name: {"all": {"required": [shows(name)]}} for name in "abc"})[::-1]
    run = Run(tmp_path)
    run.capture(1, screen("a"))
    run.capture(2, screen("a", "c"))
    assert [each.data["waypoint"] for each in found(run.dir, iter(waypoints))] == ["shop/c", "shop/a"]


@pytest.mark.parametrize(
    ("reference", "name", "linked"),
    [
        ("https://shots.test/a/b.png?sig=1", "b.png", True),
        ("https://SHOTS.test:8443/get?key=runs%2F1%2Fb.png", "b.png", True),
        ("http://shots.test/b.png", "b.png", False),
        ("https://shots.test.other.test/b.png", "b.png", False),
        ("https://shots.test@other.test/b.png", "b.png", False),
        ("https://other.test\\@shots.test/b.png", "b.png", False),
        ("https://[broken/b.png", None, False),
        ("//shots.test/b.png", "b.png", False),
    ],
)
def test_only_https_urls_of_the_given_hosts_are_passed_on(tmp_path, cart, reference, name, linked):
    run = Run(tmp_path)
    run.capture(1, screen("Cart"), screenshotFile=reference)
    [shown] = found(run.dir, cart, screenshot_hosts=["shots.test"])[0].data["screens"]
    assert (shown.get("screenshot"), shown.get("screenshotUrl")) == (name, reference if linked else None)
    assert "screenshotUrl" not in found(run.dir, cart)[0].data["screens"][0]


def test_a_default_store_refuses_by_name_unless_no_waypoint_applies(tmp_path, load):
    android, ios = load(a={"android": {"required": [shows("Cart")]}}, b={"ios": {"required": [shows("Cart")]}})
    run = Run(tmp_path)
    run.capture(1, screen("Cart"))
    pack(run.dir, tmp_path / "store")
    refusal = found(tmp_path / "store", [android])
    assert isinstance(refusal, DroppedDataError)
    assert "trailblazeNodeTree in 002_MaestroDriverLog.json of session run" in str(refusal)
    assert "--keep trees" in str(refusal)
    assert found(tmp_path / "store", [ios]) == []


@pytest.mark.parametrize(
    ("tree", "condition", "reason"),
    [
        (None, shows("Cart"), "no view tree was captured"),
        ({"children": 5}, shows("Cart"), "002_MaestroDriverLog.json: its trailblazeNodeTree cannot be read as a tree"),
        (screen("Cart"), shows("{{target.name}}"), "shop/cart cannot be judged: it uses {{target.name}}"),
        (screen("Cart"), shows("Cart", "compose"), "shop/cart cannot be judged: it is written for compose"),
    ],
)
def test_what_cannot_be_judged_makes_the_survey_inconclusive(tmp_path, load, tree, condition, reason):
    run = Run(tmp_path)
    run.capture(1, tree)
    assert reason in doubts(run.dir, load(cart={"android": {"required": [condition]}}))[0]


def test_a_lost_log_or_an_unknown_device_is_a_doubt_and_a_plain_miss_is_not(tmp_path, cart):
    run = Run(tmp_path)
    run.capture(1, screen("Home"))
    assert doubts(run.dir, cart) == []
    run.capture(2, screen("Cart")).write_text("{")
    assert "003_MaestroDriverLog.json" in doubts(run.dir, cart)[0]
    assert "does not name its device" in doubts(Run(tmp_path, "other", classifiers=()).dir, cart)[0]


def test_a_folder_is_not_a_list_of_waypoints(tmp_path):
    assert isinstance(found(Run(tmp_path).dir, "waypoints/"), UsageError)


def test_each_distinct_tree_is_matched_once(tmp_path, load, monkeypatch):
    waypoints = load(once={"android": {"required": [shows("Only in this test")]}})
    for name, form in [("a", "phone"), ("b", "tablet")]:
        run = Run(tmp_path / "logs", name, ("android", form))
        for at, text in enumerate(["Home", "Cart", "Home"]):
            run.capture(at, screen(text))
    matched, match = [], Matcher._match
    monkeypatch.setattr(Matcher, "_match", lambda self, text: matched.append(text) or match(self, text))
    assert read(tmp_path / "logs", lambda session: waypoint_findings(session, waypoints)) == {"a": [], "b": []}
    assert len(matched) == 2


def test_a_redacted_store_that_keeps_trees_gives_the_findings_of_the_files(tmp_path, load):
    blocks = {"android": {"required": [shows("Sign in")]}, "ios": {"required": [shows("Sign in", "iosMaestro")]}}
    waypoints = load(sign_in=blocks, cart={"android": {"required": [shows("Cart")], "forbidden": [shows("Empty")]}})
    android, ios = (Run(tmp_path / "logs", platform, (platform,)) for platform in ("android", "ios"))
    android.capture(1, screen("Sign in", {"isPassword": True, "text": "tr0ub4dor"}))
    android.capture(2, screen("Cart", "Empty"))
    android.capture(3, screen("Cart", "token=abc123"))
    ios.capture(1, screen("Cart", driver="iosMaestro"))
    ios.capture(2, None, viewHierarchy=generic_screen("Sign in", {"password": True, "text": "tr0ub4dor"}))
    assert pack(tmp_path / "logs", tmp_path / "store", keep="trees").redacted_values
    expected, stored = (
        read(tmp_path / name, lambda session: waypoint_findings(session, waypoints)) for name in ("logs", "store")
    )
    assert stored == expected
    seen = {(name, each.data["waypoint"], each.evidence[0].file[:3]) for name in stored for each in stored[name]}
    assert seen == {("android", "shop/sign_in", "002"), ("android", "shop/cart", "004"), ("ios", "shop/sign_in", "003")}


@needs_reference_data
def test_real_captures_give_the_same_findings_from_a_redacted_store(tmp_path):
    folder = REFERENCE_DATA / "data" / "waypoints"
    runs = {platform: Run(tmp_path / "logs", platform, (platform,)) for platform in ("android", "ios")}
    own = set()
    for at, path in enumerate(sorted(folder.rglob("*.example.json"))):
        example = json.loads(path.read_bytes())
        run = runs["ios" if "ios" in path.name else "android"]
        log = run.capture(at, example["trailblazeNodeTree"], viewHierarchy=example["viewHierarchy"])
        if not example["capturedFrom"].startswith("copied-from"):
            own.add((path.name.removesuffix(".example.json"), log.name))
    pack(tmp_path / "logs", tmp_path / "store", keep="trees")
    waypoints = load_waypoints(folder)
    expected, stored = (
        read(tmp_path / name, lambda session: waypoint_findings(session, waypoints)) for name in ("logs", "store")
    )
    assert stored == expected
    assert len(own) == 117
    assert own <= {
        (finding.data["source"].rpartition("/")[2].removesuffix(".waypoint.yaml"), each.file)
        for findings in stored.values()
        for finding in findings
        for each in finding.evidence
    }
