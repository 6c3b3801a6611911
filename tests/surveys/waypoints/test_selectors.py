import json

import pytest

from support import REFERENCE_DATA, needs_reference_data
from trailsift.surveys.waypoints import load_waypoints
from trailsift.surveys.waypoints.definitions import resolve
from trailsift.surveys.waypoints.matcher import Matcher, UnreadableTreeError

A = "androidAccessibility"


def node(*children, box=None, driver=A, **detail):
    bounds = box and dict(zip(("left", "top", "right", "bottom"), box, strict=True))
    return {"driverDetail": {"class": driver, **detail}, "bounds": bounds, "children": list(children)}


def text(pattern, **relations):
    return {A: {"textRegex": pattern}, **relations}


@pytest.fixture
def judge(tmp_path):
    """The outcome of one block on one tree: "match", a `Miss`, or the reason that it is undecided."""

    def judge(tree, **block):
        (tmp_path / "a.waypoint.yaml").write_text(json.dumps({"id": "a", "all": block}))
        conditions = resolve(load_waypoints(tmp_path)[0], ["all"], "com.example.app").conditions
        verdict = Matcher((conditions,), generic="driverDetail" not in tree).judge(json.dumps(tree).encode())
        return "match" if verdict.matched else verdict.missed.get(0) or verdict.undecided[0]

    return judge


@pytest.fixture
def count(judge):
    def count(selector, tree):
        [(_, found)] = judge(tree, required=[{"selector": selector, "minCount": 99}]).failed
        return found

    return count


@pytest.mark.parametrize(
    ("driver", "tests", "detail", "passes"),
    [
        (A, {}, {}, True),
        (A, {"textRegex": ".*"}, {}, False),
        (A, {"textRegex": "Pay"}, {"contentDescription": "Pay"}, True),
        (A, {"textRegex": "Pay"}, {"hintText": "Amount", "contentDescription": "Pay"}, False),
        (A, {"textRegex": "Pay"}, {"text": "", "contentDescription": "Pay"}, False),
        (A, {"textRegex": "Pay", "isClickable": True}, {"text": "Pay"}, False),
        (A, {"isEnabled": True, "isChecked": False, "inputType": 0}, {}, True),
        (A, {"isEnabled": True}, {"isEnabled": False}, False),
        (A, {"uniqueId": "a.c"}, {"uniqueId": "abc"}, False),
        (A, {"collectionItemRowIndex": 2}, {"collectionItemInfo": {"rowIndex": 2}}, True),
        (A, {"collectionItemColumnIndex": 0}, {}, False),
        (A, {"resourceIdRegex": "{{target.appId}}:id/pay"}, {"resourceId": "com.example.app:id/pay"}, True),
        (A, {"resourceIdRegex": "{{ target.appId }}:id/pay"}, {"resourceId": "com-example-app:id/pay"}, False),
        (A, {"uniqueId": "{{target.appId}}"}, {"uniqueId": "{{target.appId}}"}, True),
        (A, {"textRegex": "Pay"}, {"text": ["Pay"]}, False),
        ("androidView", {"isChecked": False}, {}, False),
        ("androidView", {"isChecked": False, "tagRegex": "t."}, {"isChecked": False, "tag": "t1"}, True),
        ("androidMaestro", {"textRegex": "pay", "enabled": True}, {"accessibilityText": "PAY"}, True),
        (
            "web",
            {"ariaRole": "link", "nthIndex": 0, "ariaNameRegex": "H.*"},
            {"ariaRole": "link", "ariaName": "Hi"},
            True,
        ),
        ("web", {"cssSelector": "a"}, {"cssSelector": "a.nav"}, False),
        ("web", {"headingLevel": 0}, {}, False),
        ("compose", {"textRegex": "2"}, {"editableText": "2", "text": "Count"}, True),
        ("compose", {"collectionItemRowIndex": 1, "testTag": "r"}, {"collectionItemRowIndex": 1, "testTag": "r"}, True),
        ("compose", {}, {"accessibilityProjectionOnly": True}, False),
        ("iosMaestro", {"selected": True}, {"selected": True}, True),
        ("iosAxe", {"customAction": "Delete", "enabled": True}, {"customActions": ["Share", "Delete"]}, True),
        ("iosAxe", {"labelRegex": "pay"}, {"label": "Pay"}, False),
        ("iosAxe", {"labelRegex": "Crema"}, {"label": "Crema", "type": "Application"}, False),
        ("iosAxe", {"labelRegex": "Crema", "roleRegex": "AXWindow"}, {"label": "Crema", "role": "AXWindow"}, True),
    ],
)
def test_driver_blocks(count, driver, tests, detail, passes):
    assert count({driver: tests}, node(driver=driver, **detail)) == passes


@pytest.mark.parametrize(
    ("tests", "detail", "passes"),
    [
        ({"textRegex": "oat"}, {"label": "Milk", "value": "Oat"}, True),
        ({"accessibilityTextRegex": "Oat"}, {"label": "Milk", "value": "Oat"}, False),
        ({"resourceIdRegex": "pay_.*"}, {"uniqueId": "pay_now"}, True),
        ({"classNameRegex": "UIButtonLabel"}, {"type": "Button"}, True),
        ({"classNameRegex": "UIButton"}, {"type": "StaticText"}, False),
        ({"hintTextRegex": "Search"}, {"type": "SearchField", "value": "Search"}, True),
        ({"hintTextRegex": "Search"}, {"type": "Button", "label": "Search"}, False),
        ({"textRegex": "Pay", "focused": False}, {"label": "Pay"}, False),
        ({}, {"label": "Pay"}, False),
        ({"textRegex": "Crema"}, {"label": "Crema", "type": "Window"}, False),
        ({"textRegex": "Crema", "classNameRegex": "Window"}, {"label": "Crema", "type": "Window"}, True),
    ],
)
def test_an_ios_maestro_block_reads_axe_nodes(count, tests, detail, passes):
    assert count({"iosMaestro": tests}, node(driver="iosAxe", **detail)) == passes


def test_the_application_node_is_no_container_for_text(count):
    cell = node(node(driver="iosAxe", label="Pay"), driver="iosAxe", type="Cell")
    app = node(cell, driver="iosAxe", type="Application")
    assert count({"containsDescendants": [{"iosAxe": {"labelRegex": "Pay"}}]}, app) == 1
    assert count({"containsDescendants": [{"iosAxe": {"typeRegex": "Cell"}}]}, app) == 1


CART = node(
    node(text="Total", box=(0, 300, 50, 320)),
    node(
        node(node(text="Mocha", box=(0, 200, 50, 220)), node(text="$5", box=(50, 200, 99, 220)), className="Row"),
        node(node(text="Latte", box=(0, 100, 50, 120)), node(text="$4", box=(50, 100, 99, 120)), className="Row"),
        className="List",
    ),
    node(text="Unplaced"),
)
ROW, LIST = {A: {"classNameRegex": "Row"}}, {A: {"classNameRegex": "List"}}


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({}, 10),
        ({"web": {}}, 0),
        ({"androidView": {"textRegex": "Nothing"}, A: {"textRegex": "Total"}}, 1),
        (text(".*", childOf=LIST), 4),
        ({**LIST, "childOf": LIST}, 0),
        (text(".*", childOf=text("Nothing")), 0),
        (text("Latte", childOf={}), 1),
        ({"containsChild": text("Latte")}, 1),
        ({**LIST, "containsChild": text("Latte")}, 0),
        ({**LIST, "containsChild": {"containsChild": text("Latte")}}, 1),
        ({"containsChild": text("Latte", index=5, childOf=text("Nothing"))}, 1),
        ({"containsChild": text(".*", rightOf=text("Latte"))}, 2),
        ({"containsDescendants": [text("Latte"), text("Mocha")]}, 2),
        ({"containsDescendants": [text("Latte"), text("Total")]}, 1),
        ({**ROW, "containsDescendants": []}, 2),
        (text(".*", above=text("Total")), 4),
        (text(".*", below=text("Latte|Mocha")), 3),
        (text(".*", below=text("Latte|Mocha", index=1)), 1),
        (text(".*", leftOf=text(r"\$4")), 3),
        (text(".*", rightOf=text("Total"), below=text("Latte")), 1),
        (text(".*", below=text("Unplaced")), 0),
        (text(".*", below=text("Nothing")), 0),
        (text(".*", index=5), 1),
        (text(".*", index=6), 0),
        (text(".*", index=-1), 0),
        (text("Latte", childOf={**ROW, "index": 0}), 0),
        (text("Latte", childOf={**ROW, "index": 1}), 1),
    ],
)
def test_relations(count, selector, expected):
    assert count(selector, CART) == expected


def test_the_verdict_names_each_failed_condition(judge):
    required = [{"selector": ROW, "minCount": 2}, {"selector": text("Total")}]
    assert judge(CART, required=required, forbidden=[{"selector": text("Empty")}, {}]) == "match"
    miss = judge(
        CART,
        required=[*required, {"description": "Three rows", "selector": ROW, "minCount": 3}, {"description": "Blank"}],
        forbidden=[{"description": "Prices", "selector": text(r"\$5"), "minCount": 9}],
    )
    assert miss.failed == ((2, 2), (3, 0), (4, 1))
    assert miss.distance == (2, 1, 2)


def test_a_block_without_conditions_matches_every_screen(judge):
    assert judge(CART) == "match"


def nested(depth):
    return {"containsChild": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize("kind", ["required", "forbidden"])
@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ({"selector": {"androidAccesibility": {"textRegex": "Total"}}}, "androidAccesibility"),
        ({"selector": {A: {"text": "Total"}}}, "mean nothing there: text"),
        ({"selectorType": "text"}, "selectorType"),
        ({"selector": text("(?c)Total")}, "cannot be evaluated"),
        ({"selector": nested(11)}, "more than 10 deep"),
    ],
)
def test_a_condition_that_cannot_be_judged_says_why_unless_another_fails(judge, kind, condition, reason):
    assert reason in judge(CART, **{kind: [condition]})
    failing = {"selector": text("Nothing" if kind == "required" else "Total")}
    assert len(judge(CART, **{kind: [condition, failing]}).failed) == 1


def test_a_waypoint_for_another_driver_of_the_platform_is_undecided(judge):
    outcome = judge(node(driver="androidMaestro", text="Total"), required=[{"selector": text("Total")}])
    assert outcome == "it is written for androidAccessibility, and the tree was captured by androidMaestro"


GENERIC = {
    "children": [
        {"accessibilityText": "Back", "clickable": True, "x2": 40, "y2": 40},
        {"className": "Row", "children": [{"text": "Latte", "centerPoint": "50,110", "dimensions": "100x20"}]},
    ]
}


@pytest.mark.parametrize(
    "selector",
    [
        {A: {"contentDescriptionRegex": "Back", "isClickable": True, "isEnabled": True}},
        text("Latte", below=text("Back"), childOf=ROW),
        {"iosMaestro": {"textRegex": "back", "selected": False}},
        {"iosAxe": {"labelRegex": "Latte"}},
        {"web": {"ariaRole": "Row"}, "containsChild": {"web": {"ariaNameRegex": "L.*"}}},
    ],
)
def test_the_whole_grammar_works_on_the_generic_tree(count, selector):
    assert count(selector, GENERIC) == 1


def test_a_field_that_the_generic_tree_lacks_matters_only_when_it_could_decide(judge):
    def heading(pattern):
        return [{"selector": {A: {"textRegex": pattern, "isHeading": True}}}]

    assert "isHeading" in judge(GENERIC, required=heading("Latte"))
    assert "isHeading" in judge(GENERIC, forbidden=heading("Latte"))
    assert judge(GENERIC, required=heading("Mocha")).failed
    assert judge(GENERIC, forbidden=heading("Mocha")) == "match"
    # The first node that passes the rest of the anchor need not be the first heading.
    assert "isHeading" in judge(GENERIC, required=[{"selector": text("Back", above=heading(".*")[0]["selector"])}])


@pytest.mark.parametrize(
    "tree",
    [
        b"[]",
        b'{"children": 3}',
        b'{"driverDetail": 1}',
        b'{"driverDetail": {"text": "\xff"}}',
        b'{"children":[' * 50_000,
    ],
    ids=["list", "children", "detail", "encoding", "depth"],
)
def test_a_malformed_tree_is_unreadable(tree):
    with pytest.raises(UnreadableTreeError):
        Matcher((), generic=False).judge(tree)


@needs_reference_data
def test_each_real_waypoint_matches_a_capture_of_its_own():
    folder = REFERENCE_DATA / "data" / "waypoints"
    waypoints = load_waypoints(folder)
    assert len(waypoints) == 204
    checked = 0
    for waypoint in waypoints:
        name = waypoint.source.rpartition("/")[2].replace(".waypoint.yaml", ".example.json")
        for path in folder.rglob(name):
            example = json.loads(path.read_bytes())
            if not example["capturedFrom"].startswith("copied-from"):
                matcher = Matcher((resolve(waypoint, ["android", "ios"], None).conditions,), generic=False)
                assert matcher.judge(json.dumps(example["trailblazeNodeTree"]).encode()).matched, waypoint.id
                checked += 1
    assert checked == 117
