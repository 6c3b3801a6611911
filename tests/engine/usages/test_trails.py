"""Reading trails: what counts as a call, and which devices make it."""

import random

import pytest
import yaml

from support import REFERENCE_DATA, needs_reference_data
from trailsift.engine.usages import find_usages


@pytest.fixture
def usage(workspace):
    def only_usage(source, tool="renew", name="a.trail.yaml"):
        workspace.write(f"trails/{name}", source)
        report = workspace.find(tool)
        assert report.diagnostics == []
        (found,) = report.tools[0].usages
        return found

    return only_usage


def trail_of(devices, *recordings):
    steps = [
        {"step": "Do it", "recording": {key: [{tool: {}} for tool in tools.split()] for key, tools in step.items()}}
        for step in recordings
    ]
    return yaml.safe_dump({"config": {"devices": devices}, "trail": steps}, sort_keys=False)


PAIR = {"pair": {"devices": {"host": {"classifier": "lab-a"}, "guest": {"classifier": "lab-b"}}}}


@pytest.mark.parametrize(
    ("devices", "steps", "declared", "invoking"),
    [
        ({"android-phone-37": None}, [{"android": "renew"}], "android-phone-37 android", "android-phone-37 android"),
        ({"android": None}, [{"android-phone": "renew"}], "android android-phone", "android-phone"),
        ({}, [{"all": "renew", "ios": ""}], "all ios", "all"),
        ({"ios-ipad": None}, [{"all": "renew", "ios": "other"}], "ios-ipad all ios", "all"),
        ({}, [{"all": "renew", "ios": ""}, {"all": "renew"}], "all ios", "all ios"),
        ({}, [{"web": "other"}, {"all": "renew"}], "web all", "web all"),
        ({"ios-": None, "-ios": None}, [{"ios": "renew"}], "ios- -ios ios", "ios"),
        ({"IOS": None}, [{"ios": "renew"}], "IOS ios", "ios"),
        (PAIR, [{"pair": "renew"}], "lab-a lab-b", "lab-a lab-b"),
        (PAIR, [{"pair": "", "lab-a": "renew"}], "lab-a lab-b", ""),
        (PAIR, [{"pair": "other"}, {"lab-b": "renew"}], "lab-a lab-b", "lab-b"),
        (PAIR | {"web": None}, [{"all": "renew"}], "lab-a lab-b web all", "lab-a lab-b"),
        (
            PAIR | {"solo": {"devices": {"only": {"classifier": "lab-b"}}, "description": "One"}},
            [{"pair": "", "solo": "renew"}],
            "lab-a lab-b",
            "lab-b",
        ),
        ({"ios": {"devices": {}, "classifier": "ios", "driver": "IOS_HOST"}}, [{"all": "renew"}], "ios all", "ios all"),
    ],
)
def test_the_closest_key_wins(usage, devices, steps, declared, invoking):
    found = usage(trail_of(devices, *steps))
    assert (found.devices, found.invoking_devices) == (declared.split(), invoking.split())


def test_a_configuration_name_is_a_classifier_but_not_a_device(usage):
    assert usage(trail_of(PAIR, {"pair": "renew"})).classifiers == ["pair"]


def test_the_trailhead_comes_first_wherever_it_is_written(usage):
    found = usage("""
        trail:
          - step: Nothing recorded
          - verify: Renewed
            recording: {web: [{renew: {}}], ios: [{renew: {}}, {renew: {}}], android: []}
        trailhead:
          step: Start
          recording: {ios: {renew: {}}, desktop: {}}
        """)
    assert [(step.step_index, step.step, step.classifiers, step.declared_classifiers) for step in found.steps] == [
        (None, "Start", ["ios"], ["ios", "desktop"]),
        (1, "Renewed", ["web", "ios"], ["web", "ios", "android"]),
    ]
    assert (found.classifiers, found.devices) == (["ios", "web"], ["ios", "desktop", "web", "android"])


def test_nested_calls_count_and_lookalikes_do_not(workspace):
    workspace.write(
        "trails/trail.yaml",
        """
        trail:
          - step: "in_text: {}"
            recording:
              all:
                # - in_comment: {}
                - wrapper:
                    condition: {tool: {in_condition: {}}}
                    then:
                      - in_then: {deep: [{deeper: {tools: [{in_depth: {}}]}}]}
                      - {two: {}, keys: {}}
                      - 9lives: {}
                      - not-a-name: {}
                      - plain_text
                    else: [{in_else: null}]
                    tools: {not_a_list: {}}
                    other: [{in_other: {}}]
                    tool_name: as_value
                  second_key: {}
        """,
    )
    called = ["wrapper", "in_condition", "in_then", "in_depth", "in_else"]
    others = "in_text in_comment two keys 9lives not-a-name plain_text not_a_list in_other as_value second_key Wrapper"
    report = workspace.find(*called, *others.split())
    assert [tool.tool for tool in report.tools if tool.usages] == called


def test_text_that_looks_like_a_value_stays_text(usage):
    found = usage(
        "config: {title: 1.10, skip: {on: no, ios: ''}}\ntrail: [{step: 2026-13-45, recording: {on: [renew: ]}}]"
    )
    assert (found.title, found.skip, found.steps[0].step) == ("1.10", {"on": "no", "ios": ""}, "2026-13-45")


def test_aliases_and_merges_are_followed(usage):
    found = usage("""
        trail:
          - step: One
            recording: &shared {android: &calls [{renew: {}}], ios: *calls}
          - step: Two
            recording: {<<: *shared, ios: []}
        """)
    assert [step.classifiers for step in found.steps] == [["android", "ios"], ["android"]]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: f"---\n{text.rstrip()}".encode(),
    ],
)
def test_how_a_file_was_saved_does_not_matter(usage, save):
    source = "config:\n  title: Prêt\ntrail:\n  - step: Renew\n    recording:\n      all:\n        - renew: {}\n"
    assert usage(save(source)) == usage(source)


@pytest.mark.parametrize(
    ("name", "trail"), [("a/b.trail.yaml", "a/b"), ("a/trail.yaml", "a/trail"), ("a/blaze.yaml", "a/blaze")]
)
def test_a_trail_is_named_after_its_path(usage, name, trail):
    found = usage(trail_of({}, {"all": "renew"}), name=name)
    assert (found.trail, found.path) == (trail, name)


def test_a_file_with_only_config_is_a_trail_without_calls(workspace):
    workspace.write("trails/trail.yaml", "config: {id: later, unknown: [1]}")
    assert workspace.find("renew").diagnostics == []


ALIAS_BOMB = "config:\n  a0: &a0 [x, x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
BROKEN = [
    ("", "no `config` or `trail`"),
    ("trail:\n  - step: 'cut off", "line 2"),
    ("trail:\n\t- step: tab", "line 2"),
    ("config: {}\n---\nconfig: {}", "single document"),
    ("config: {title: Prêt}".encode("latin-1"), "UTF-8"),
    ("config: {}\ntrail: []", "line 2: `trail` needs a step"),
    ("trailhead: {step: Start}", "`trail` needs a step"),
    ("trail: [{step: a}]\nteardown: []", "line 2: a trail cannot have `teardown`"),
    ("trail: [{step: a, recordings: {}}]", "cannot have `recordings`"),
    ("trail: [{step: a, verify: b}]", "exactly one of"),
    ("trail: [{recording: {}}]", "exactly one of"),
    ("trail: [{step: a, recording: {ios: [], ios: []}}]", "`ios` twice"),
    ("trail: [{step: a, recording: {ios: {renew: {}}}}]", "must be a list of calls"),
    ("trail: [{step: a, recording: {ios: [renew]}}]", "a call must be a mapping"),
    ("trail: [{step: a, recordable: false, recording: {ios: [{renew: {}}]}}]", "recordable"),
    ("trailhead: {verify: a}\ntrail: [{step: a}]", "cannot have `verify`"),
    ("trailhead: {step: a, recording: {ios: [{renew: {}}]}}\ntrail: [{step: a}]", "must be one call"),
    ("config: {devices: {ios: IOS_MAGIC}}", "unknown driver `IOS_MAGIC`"),
    ("config: {devices: {ios: {classifier: web}}}", "must be `ios`"),
    ("config: {devices: {pair: {driver: IOS_HOST, devices: {a: {classifier: ios}}}}}", "cannot have `driver`"),
    ("config: {devices: {pair: {devices: {a: {devices: {b: {classifier: ios}}}}}}}", "cannot hold another"),
    ("config: {skip: later}", "`skip` must be a mapping"),
    ("- prompts: []\n  tools: []", "exactly one key"),
    ("- prompts: [{step: a, recording: {ios: []}}]", "cannot have `ios`"),
    ("config: " + "[" * 100_000, "nest"),
    ("- " * 100_000, "nest"),
    ("config: " + "[" * 200 + "]" * 200, "200 levels"),
    ("config: &loop {<<: *loop}", "200 levels"),
    (ALIAS_BOMB, "1,000,000 values"),
    (b"#" * 20_000_001, "larger than 20 MB"),
]


@pytest.mark.parametrize(("source", "cause"), BROKEN, ids=[cause for _, cause in BROKEN])
def test_a_broken_trail_is_reported_and_the_rest_are_read(workspace, source, cause):
    broken = workspace.write("trails/a.trail.yaml", source)
    workspace.trail("b.trail.yaml", "renew")
    report = workspace.find("renew")
    (problem,) = report.diagnostics
    assert (problem.kind, problem.subject, problem.severity) == ("trail-unparseable", str(broken), "incompleteness")
    assert cause in problem.message
    assert report.warnings == [problem.message]
    assert [usage.trail for usage in report.tools[0].usages] == ["b"]


LEGACY = """
    - config: {title: Renew, platform: android, driver: ANDROID_HOST, skip: Not yet}
    - trailhead: sign_in
    - prompts:
        - step: Only text
        - verify: Renewed
          recording:
            tools:
              - runIf: {then: [{renew: {}}]}
    - tools:
        - renew: {}
    """


def test_a_legacy_trail_records_the_device_it_is_named_after(usage):
    found = usage(LEGACY, name="loan/android-phone.trail.yaml")
    assert (found.trail, found.title, found.skip) == ("loan/android-phone", "Renew", {"android-phone": "Not yet"})
    assert found.classifiers == found.devices == found.invoking_devices == ["android-phone"]
    assert [(step.step_index, step.step) for step in found.steps] == [(1, "Renewed"), (2, "")]
    assert usage(LEGACY, "sign_in", "loan/android-phone.trail.yaml").steps[0].step_index is None


def test_a_legacy_trail_with_another_name_takes_its_platform(workspace, usage):
    assert usage(LEGACY, name="kiosk.trail.yaml").devices == ["android"]
    found = usage("- trailhead: {step: Start, tools: [{renew: {}}]}", name="kiosk.trail.yaml")
    assert (found.devices, found.steps[0].step) == (["all"], "Start")
    workspace.write("trails/blaze.yaml", "- prompts: [{step: Renew}]")
    assert usage(LEGACY, name="kiosk.trail.yaml").devices == ["kiosk"]


def assert_agreement_with_a_plain_walk(root):
    """Gives the number of trails, and of those that call a tool."""
    files = sorted(root.rglob("*trail.yaml"), key=str)
    expected = {}
    for file in files:
        document = yaml.safe_load(file.read_text(encoding="utf-8"))
        config = document.get("config", {})
        steps = [(None, document["trailhead"])] if "trailhead" in document else []
        steps += enumerate(document.get("trail", []))
        devices = list(config.get("devices", {})) + [key for _, step in steps for key in step.get("recording", {})]
        for index, step in steps:
            recording = step.get("recording", {})
            for key, calls in recording.items():
                for call in [calls] if index is None else calls:
                    for tool in call:
                        found = expected.setdefault(tool, {}).setdefault(
                            str(file.relative_to(root)),
                            {"title": config.get("title"), "skip": config.get("skip"), "steps": {}, "invoking": set()},
                        )
                        text = step.get("step") or step["verify"]
                        found["steps"].setdefault((index, text, tuple(recording)), set()).add(key)
                        for device in devices:
                            reachable = [other for other in recording if f"{device}-".startswith(f"{other}-")]
                            if max(reachable, key=len, default=None) == key:
                                found["invoking"].add(device)

    report = find_usages(expected, trails=root)

    assert report.diagnostics == []
    for tool in report.tools:
        assert [usage.path for usage in tool.usages] == list(expected[tool.tool])
        for usage in tool.usages:
            steps = {(s.step_index, s.step, tuple(s.declared_classifiers)): set(s.classifiers) for s in usage.steps}
            actual = {"title": usage.title, "skip": usage.skip, "steps": steps, "invoking": set(usage.invoking_devices)}
            assert actual == expected[tool.tool][usage.path]
    return len(files), len({path for usages in expected.values() for path in usages})


def test_random_trails_agree_with_a_plain_walk_of_their_yaml(workspace):
    pick, keys = random.Random(1), ["android", "android-phone", "android-tablet", "ios", "ios-ipad", "web"]

    def call():
        return {pick.choice(["tap", "scan", "renew", "wait"]): {"times": pick.randrange(3)}}

    for number in range(30):
        config = {"title": f"Trail {number}", "devices": {key: {} for key in pick.sample(keys, 2)}}
        steps = [
            {
                pick.choice(["step", "verify"]): f"Do {at}",
                "recording": {k: [call(), call()] for k in pick.sample(keys, 3)},
            }
            for at in range(3)
        ]
        head = {"trailhead": {"step": "Start", "recording": {pick.choice(keys): call()}}} if number % 3 else {}
        trail = {"config": config, **head, "trail": steps if number % 5 else [{"step": "Unrecorded"}]}
        workspace.write(f"trails/{number % 4}/{number}.trail.yaml", yaml.safe_dump(trail, sort_keys=False))
    assert assert_agreement_with_a_plain_walk(workspace.trails) == (30, 28)


@needs_reference_data
def test_real_trails_agree_with_a_plain_walk_of_their_yaml():
    assert assert_agreement_with_a_plain_walk(REFERENCE_DATA / "data/trails") == (119, 76)
