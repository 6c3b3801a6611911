import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import REFERENCE_DATA, needs_reference_data
from trailsift.engine.demo.history import write_history
from trailsift.snapshot.trees import visible_strings


def node(*children, box=None, driver="androidAccessibility", **detail):
    bounds = box and dict(zip(("left", "top", "right", "bottom"), box, strict=True))
    return {"driverDetail": {"class": driver, **detail}, "bounds": bounds, "children": list(children)}


def strings_of(*nodes):
    return visible_strings({"trailblazeNodeTree": node(*nodes), "deviceWidth": 100, "deviceHeight": 200})


def pairs_of(*nodes):
    return [(entry["text"], entry["source"]) for entry in strings_of(*nodes)]


@pytest.mark.parametrize(
    "log", [{}, {"trailblazeNodeTree": None, "viewHierarchy": None}, {"viewHierarchy": {"text": "placeholder"}}]
)
def test_a_log_without_a_tree_has_unknown_text(log):
    assert visible_strings(log) is None


def test_a_tree_without_text_is_an_empty_screen():
    assert strings_of(node(text=" \n")) == []


def test_the_drivers_tree_is_preferred():
    log = {"trailblazeNodeTree": node(text="driver"), "viewHierarchy": {"children": [{"text": "generic"}]}}
    assert visible_strings(log) == [{"text": "driver", "source": "text"}]


def test_the_generic_tree_gives_both_forms_of_box():
    children = [{"text": "New", "x2": 30, "y2": 10}, {"hintText": "Old", "centerPoint": "20,30", "dimensions": "10x20"}]
    assert visible_strings({"viewHierarchy": {"children": children}}) == [
        {"text": "New", "source": "text", "bounds": [0, 0, 30, 10]},
        {"text": "Old", "source": "hint", "bounds": [15, 20, 25, 40]},
    ]


def test_whitespace_collapses_and_each_text_and_source_appears_once_in_tree_order():
    first = node(node(text="Pay now", contentDescription="Pay now"), text=" Pay\n  now ")
    assert pairs_of(first, node(text="Back")) == [
        ("Pay now", "text"),
        ("Pay now", "contentDescription"),
        ("Back", "text"),
    ]


def test_each_driver_has_its_sources():
    assert pairs_of(
        node(text="Search", isShowingHintText=True, error="Too short"),
        node(driver="iosAxe", label="Milk", value="Oat", customActions=["Delete", "Share"]),
        node(driver="web", ariaName="Email", placeholder="you@example.com", url="https://example.com"),
        node(driver="compose", editableText="2", stateDescription="On"),
    ) == [
        ("Search", "hint"),
        ("Too short", "error"),
        ("Milk", "text"),
        ("Oat", "value"),
        ("Delete", "customAction"),
        ("Share", "customAction"),
        ("Email", "text"),
        ("you@example.com", "hint"),
        ("2", "editableText"),
        ("On", "state"),
    ]


def test_system_ui_and_password_values_are_left_out():
    assert pairs_of(
        node(node(text="9:41"), packageName="com.android.systemui"),
        node(driver="androidMaestro", text="100%", resourceId="com.android.systemui:id/battery"),
        node(text="hunter2", contentDescription="hunter2", hintText="Password", isPassword=True),
        node(driver="iosMaestro", text="hunter2", password=True),
        node(driver="iosAxe", type="SecureTextField", label="PIN", value="1234"),
    ) == [("Password", "hint"), ("PIN", "text")]


def test_text_hidden_in_place_is_left_out_and_text_scrolled_away_is_kept():
    entries = strings_of(
        node(node(text="Inside"), text="Covered", box=(0, 0, 50, 20), isVisibleToUser=False),
        node(text="Scrolled", box=(0, 300, 50, 320), isVisibleToUser=False),
        node(driver="androidView", text="Gone", box=(0, 300, 50, 320), isShown=False),
        node(driver="iosMaestro", text="Unseen", visible=False),
    )
    assert [(entry["text"], entry.get("visible", True)) for entry in entries] == [("Inside", True), ("Scrolled", False)]


def test_axe_gives_neither_the_name_of_a_role_nor_a_secure_value():
    assert pairs_of(
        node(driver="iosAxe", role="AXSecureTextField", roleDescription="secure field", label="PIN", value="4821"),
        node(roleDescription="Rating"),
    ) == [("PIN", "text"), ("Rating", "roleDescription")]


def test_text_is_visible_if_any_copy_of_it_is_on_screen():
    entries = strings_of(
        node(text="Below", box=(0, 200, 50, 220)),
        node(text="Hidden", box=(0, 0, 50, 20), isVisibleToUser=False),
        node(text="Twice", box=(0, -40, 50, -20)),
        node(text="Twice", box=(0, 190, 50, 210)),
        node(driver="web", ariaName="Footer", box=(0, 900, 50, 920)),
    )
    assert {entry["text"]: entry.get("visible", True) for entry in entries} == {
        "Below": False,
        "Twice": True,
        "Footer": True,
    }


def test_depth_is_no_limit():
    tree = node(text="Deep")
    for _ in range(5000):
        tree = node(tree)
    assert pairs_of(tree) == [("Deep", "text")]


KEYS = st.sampled_from(
    "children driverDetail bounds left top text customActions isPassword type resourceId x1 centerPoint ref".split()  # noqa: SIM905
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
ODD_JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=20
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, ODD_JSON), ODD_JSON, st.booleans())
def test_odd_json_gives_well_formed_entries(fields, other, generic):
    tree = {"children": [other, fields, {**fields, "driverDetail": fields}]}
    log = {"viewHierarchy" if generic else "trailblazeNodeTree": tree, "deviceWidth": other, "deviceHeight": 10}
    for entry in visible_strings(log):
        assert entry["text"].strip()
        assert all(type(corner) is int for corner in entry.get("bounds", []))


def test_both_trees_of_the_demo_give_the_strings_it_recorded(tmp_path):
    write_history(tmp_path, 3, traffic=5)
    logs = [json.loads(path.read_bytes()) for path in tmp_path.glob("*/*_AgentDriverLog.json")]
    assert len(logs) > 10
    for log in logs:
        assert visible_strings(log) == visible_strings({**log, "trailblazeNodeTree": None}) == log["visibleStrings"]


@needs_reference_data
def test_real_captures_all_show_text():
    paths = list((REFERENCE_DATA / "data" / "waypoints").rglob("*.example.json"))
    assert len(paths) == 183
    assert all(visible_strings(json.loads(path.read_bytes())) for path in paths)
