import pytest

from trailsift.snapshot.errors import UsageError
from trailsift.surveys.waypoints import load_waypoints
from trailsift.surveys.waypoints.definitions import lineage, resolve


def shows(text):
    return f"[{{selector: {{androidAccessibility: {{textRegex: {text}}}}}}}]"


@pytest.fixture
def load(tmp_path):
    def load(**files):
        for name, content in files.items():
            path = tmp_path / f"{name.replace('__', '/')}.waypoint.yaml"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_waypoints(tmp_path)

    return load


def patterns_for(waypoint, *classifiers, app_id=None):
    resolved = resolve(waypoint, lineage(classifiers), app_id)
    return resolved and [text for condition in resolved.conditions for _, text in condition.selector.patterns()]


@pytest.mark.parametrize(
    ("classifiers", "chain"),
    [
        (["android", "tablet"], "android-tablet android tablet all"),
        ([" iOS", "", "iphone", "fr"], "ios-iphone-fr ios-iphone ios fr iphone all"),
        (["till", "big-screen"], "till-big-screen till-big till big-screen big all"),
        (["odd-"], "odd- all"),
        ([" "], ""),
    ],
)
def test_lineage(classifiers, chain):
    assert lineage(classifiers) == chain.split()


def test_each_list_comes_from_the_nearest_block_that_fills_it(load):
    [cart] = load(
        cart=f"""
id: cart
android: {{required: {shows("Cart")}, forbidden: {shows("Empty")}}}
android-tablet: {{required: {shows("Basket")}, forbidden: []}}
android-fold: {{example: {{file: fold.example.json}}}}
"""
    )
    assert patterns_for(cart, "android", "phone") == patterns_for(cart, "android", "fold") == ["Cart", "Empty"]
    assert patterns_for(cart, "android", "tablet") == ["Basket", "Empty"]
    assert resolve(cart, lineage(["android", "fold"]), None).classifier == "android-fold"
    assert patterns_for(cart, "ios") is None
    assert cart.warnings == ()


def test_waypoints_are_sorted_by_id_and_sources_start_at_the_repository(load, tmp_path):
    (tmp_path / ".git").mkdir()
    load(app__waypoints__a="id: z\ndescription: Last", app__waypoints__build__b="id: y", app__node_modules__c="id: x")
    assert [(each.id, each.description, each.source) for each in load_waypoints(tmp_path / "app")] == [
        ("y", None, "app/waypoints/build/b.waypoint.yaml"),
        ("z", "Last", "app/waypoints/a.waypoint.yaml"),
    ]


def test_old_files_take_their_platform_from_the_list_then_the_folder_and_merge_by_id(load):
    anywhere, cart = load(
        waypoints__android__cart=f"id: cart\nrequired: {shows('Cart')}",
        waypoints__android__other=f"id: cart\nplatforms: [IOS, web]\nrequired: {shows('Bag')}",
        ios__waypoints__any=f"id: anywhere\nforbidden: {shows('Oops')}",
    )
    assert [patterns_for(cart, name) for name in ("android", "ios", "web", "desktop")] == [
        ["Cart"],
        ["Bag"],
        ["Bag"],
        None,
    ]
    assert resolve(cart, ["ios"], None).source == "waypoints/android/other.waypoint.yaml"
    assert patterns_for(anywhere, "desktop") == ["Oops"]


@pytest.mark.parametrize("text", ["Yes", "off", "1.50", "010", "12:30", "2026-01-02"])
def test_an_unquoted_pattern_stays_as_written(load, text):
    assert patterns_for(load(a=f"id: a\nall: {{required: {shows(text)}}}")[0], "ios") == [text]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load(load, encoding):
    [waypoint] = load(a=f"id: a\r\n\r\nAndroid:\r\n  required: {shows('Café')}\r\n".encode(encoding))
    assert patterns_for(waypoint, "android") == ["Café"]


def test_anchors_and_merges_work(load):
    [waypoint] = load(
        a=f"id: a\nandroid: &base {{required: {shows('A')}}}\nios: {{<<: *base, forbidden: {shows('B')}}}"
    )
    assert patterns_for(waypoint, "ios") == ["A", "B"]


def test_the_app_id_comes_from_the_session_then_the_trailmap(load, tmp_path):
    file = f"id: a\nall: {{forbidden: {shows(repr('{{target.appId}}:id/x'))}}}"
    assert "neither the session nor a trailmap" in resolve(load(waypoints__a=file)[0], ["all"], None).skipped
    (tmp_path / "trailmap.yaml").write_text("target: {platforms: {android: {app_ids: [a.b, a.dev]}, web: {}}}")
    [waypoint] = load()
    assert patterns_for(waypoint, "android") == [r"(?:a\.b|a\.dev):id/x"]
    assert patterns_for(waypoint, "android", app_id="c.d") == [r"c\.d:id/x"]


def test_an_unknown_placeholder_skips_the_waypoint(load):
    [waypoint] = load(a=f"id: a\nall: {{forbidden: {shows(repr('{{target.appid}}'))}}}")
    assert "{{target.appid}}" in resolve(waypoint, ["all"], "a.b").skipped


def test_whatever_has_no_effect_is_a_warning_with_its_line(load):
    [waypoint] = load(
        a="""id: a
ios:
  forbiden: []
  required:
    - selector:
        iosMaestro:
          textRegex: Close
          childOf: {iosMaestro: {textRegex: Bar}}
        iosAxe: {}
        containsChild: {index: 1}
  forbidden:
    - minCount: 2
"""
    )
    assert sorted(warning.removeprefix("a.waypoint.yaml:") for warning in waypoint.warnings) == [
        "10: index is ignored directly inside containsChild and containsDescendants",
        "12: a condition with no selector rules nothing out",
        "12: minCount is ignored under forbidden, where one match is enough",
        "3: forbiden is ignored inside the ios block; did you mean forbidden?",
        "8: childOf is ignored inside iosMaestro; move it out, beside iosMaestro",
        "9: iosAxe is ignored, because only one driver block counts and iosMaestro wins",
    ]


def test_a_block_of_misspelt_keys_does_not_match_every_screen(load):
    [waypoint] = load(a=f"id: a\nios: {{requires: {shows('A')}}}")
    assert "requires" in resolve(waypoint, ["ios"], None).conditions[0].undecidable


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a.waypoint.yaml: the file is empty"),
        ("description: No id", ":1: a waypoint needs an id"),
        ("- id: a", ":1: a waypoint must be a mapping"),
        ("id: a\nios: [\n", ":3: not valid YAML"),
        ('id: a\nroute: "\\d"', ":2: not valid YAML"),
        (b"id: caf\xe9 ", "cannot be read"),
        ("id: a\ntitle: Cart", ":2: title is not one of id, description, route"),
        ("id: a\nios: {}\nios: {}", ":3: ios appears twice"),
        ("id: a\nios:\n  required: {}", ":3: required must be a list"),
        ("id: a\nios:\n  required: [{minCount: 0}]", ":3: minCount must be at least 1"),
        ("id: a\nios:\n  required: [{minCount: two}]", ":3: minCount must be a whole number"),
        ("id: a\nios:\n  required: [{selector: {iosMaestro: {focused: maybe}}}]", "focused must be true or false"),
        (f"id: a\nios:\n  required: {shows('[abc]')}", ":3: textRegex must be text; quote it"),
        ("id: a\nall: {required: [{selector: &s {above: *s, below: *s, leftOf: *s}}]}", "more than 10,000 mappings"),
        pytest.param("id: " + "[" * 9_000, "nests too deeply", id="deep"),
        pytest.param("#" * 1_000_001, "over 1,000,000 bytes", id="large"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(load, content, message):
    with pytest.raises(UsageError) as raised:
        load(a=content)
    assert "a.waypoint.yaml" in str(raised.value)
    assert message in str(raised.value)


def test_every_problem_is_listed_at_once(load):
    with pytest.raises(UsageError, match=r"(?s)in both a.waypoint.yaml and b.waypoint.yaml.*c.waypoint.yaml"):
        load(a="id: x\nios: {}", b="id: x\nios: {}", c="nothing")


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="No such folder"):
        load_waypoints(tmp_path / "typo")
