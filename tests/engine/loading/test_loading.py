"""Survey files, their imports, workspaces, and `trailsift check`."""

import json
import shutil
import sys
from textwrap import dedent

import pytest

from support import REFERENCE_DATA, cli, needs_reference_data, trailsift
from trailsift.engine import load_surveys
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError

IMPORTS = "from trailsift.surveys import *\n"
TRAILMAP = """\
id: shop
target:
  platforms:
    android: {app_ids: [org.shop, 7]}
    web: {}
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text((IMPORTS if name.endswith("_survey.py") else "") + dedent(text))
    return root


def rule_file(name, options=""):
    return f"{name} = rule('{name}', network={{'path': '/pay'}}, {options})"


def found(done):
    report = json.loads(done.stdout)
    return {each["session"]["id"]: [finding["summary"] for finding in each["findings"]] for each in report["sessions"]}


def names(loaded):
    return [survey.name for survey in loaded.surveys]


@pytest.fixture
def logs(tmp_path):
    for id, options in {
        "aa_shop": {"app_id": "org.shop"},
        "ab_named": {"target": "shop", "platform": "ios"},
        "zz_other": {"platform": None, "app_id": None},
    }.items():
        SessionBuilder(id, **options).request("POST", "/pay").write(tmp_path / "home" / "logs")
    return tmp_path / "home" / "logs"


@pytest.fixture
def workspace(tmp_path):
    files = {
        "trails/config/trailblaze.yaml": "",
        "trails/config/surveys/any_survey.py": rule_file("everywhere"),
        "trails/config/trailmaps/shop/trailmap.yaml": TRAILMAP,
        "trails/config/trailmaps/shop/surveys/shop_survey.py": rule_file("in_shop", "targets=['shop']"),
        "trails/config/trailmaps/shop/tools/stray_survey.py": rule_file("stray"),
        "trails/config/surveys/node_modules/vendored_survey.py": rule_file("vendored"),
        "src/deep/.keep": "",
    }
    return write(tmp_path / "workspace", files)


def test_with_no_arguments_the_workspaces_surveys_run_over_the_logs_directory(workspace, logs):
    done = cli("survey", "--format", "json", cwd=workspace / "src/deep", env={"TRAILBLAZE_HOME": logs.parent})
    both = ["everywhere", "in_shop"]
    assert found(done) == {"aa_shop": both, "ab_named": both, "zz_other": ["everywhere"]}
    assert json.loads(done.stdout)["sessions"][2]["skipped"] == ["in_shop"]


def test_the_config_variable_wins_and_a_bad_one_is_ignored(workspace, tmp_path, monkeypatch):
    other = write(tmp_path / "other", {"surveys/other_survey.py": rule_file("other")})
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("TRAILBLAZE_CONFIG_DIR", str(other))
    assert names(load_surveys()) == ["other"]
    monkeypatch.setenv("TRAILBLAZE_CONFIG_DIR", str(tmp_path / "missing"))
    assert names(loaded := load_surveys()) == ["everywhere", "in_shop"]
    assert "TRAILBLAZE_CONFIG_DIR is ignored" in loaded.notes[0]


def test_trailblaze_config_comes_before_trails_config(workspace, monkeypatch):
    write(workspace / "trailblaze-config", {"trailblaze.yaml": "", "surveys/new_survey.py": rule_file("new")})
    monkeypatch.chdir(workspace)
    assert names(load_surveys()) == ["new"]


def test_explicit_paths_replace_the_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    assert names(loaded := load_surveys(trailmaps="trails/config/trailmaps")) == ["in_shop"]
    assert loaded.targets == {"shop": ["org.shop"]}
    assert load_surveys("trails/config/surveys").targets == {}


def test_the_target_filter_uses_the_catalog_and_drops_other_targets_surveys(workspace, logs):
    write(workspace, {"trails/config/surveys/bank_survey.py": rule_file("in_bank", "targets=['bank']")})
    report = json.loads(cli("survey", logs, "--target", "shop", "--format", "json", cwd=workspace).stdout)
    assert [row["id"] for row in report["surveys"]] == ["everywhere", "in_shop"]
    assert [each["id"] for each in report["excluded"]] == ["zz_other"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("platforms=['IOS']", ["ab_named"]),
        ("app_ids=['org.shop']", ["aa_shop"]),
        ("targets=['shop']", ["ab_named"]),
        ("platforms=['ios'], app_ids=['org.shop']", []),
        ("platforms=[]", []),
    ],
)
def test_scoping_without_a_catalog(tmp_path, logs, options, expected):
    write(tmp_path, {"a_survey.py": rule_file("scoped", options)})
    done = cli("survey", logs, "--surveys", tmp_path / "a_survey.py", "--format", "json")
    assert [id for id, summaries in found(done).items() if summaries] == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load(workspace, encoding):
    shop = workspace / "trails/config/trailmaps/shop"
    (shop / "trailmap.yaml").write_bytes(TRAILMAP.replace("\n", "\r\n").encode(encoding))
    file = shop / "surveys/shop_survey.py"
    version = load_surveys(file).surveys[0].version
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_surveys(file).surveys[0].version == version
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    loaded = load_surveys(trailmaps=shop)
    assert (names(loaded), loaded.targets) == (["in_shop"], {"shop": ["org.shop"]})


def test_a_repeated_target_keeps_the_first_and_bad_yaml_is_named(workspace):
    trailmaps = write(workspace / "trails/config/trailmaps", {"z/trailmap.yaml": TRAILMAP.replace("org.shop", "x")})
    loaded = load_surveys(trailmaps=trailmaps)
    assert loaded.targets == {"shop": ["org.shop"]}
    assert "defines the target shop again" in loaded.notes[0]
    write(trailmaps, {"z/trailmap.yaml": "id: [\n"})
    with pytest.raises(UsageError, match=r"z/trailmap.yaml is not valid YAML.*line 2"):
        load_surveys(trailmaps=trailmaps)


@needs_reference_data
def test_a_real_workspace_gives_its_targets(tmp_path, monkeypatch):
    shutil.copytree(REFERENCE_DATA / "data/trails/trails/config", tmp_path / "trails/config")
    monkeypatch.chdir(tmp_path)
    assert "com.android.deskclock" in load_surveys().targets["clock"]


def test_sessions_are_found_by_id_or_a_part_of_it(workspace, logs, tmp_path):
    def survey(*arguments, code=0):
        return cli("survey", *arguments, "--format", "json", cwd=workspace, code=code)

    assert list(found(survey("zz", "--sessions", "aa_shop", "--logs-dir", logs))) == ["aa_shop", "zz_other"]
    assert "is part of 2 session ids: aa_shop, ab_named" in survey("a", "--logs-dir", logs, code=3).stderr
    assert "no part of a session's id" in survey("nope", "--logs-dir", logs, code=3).stderr
    cli("pack", logs, "--out", tmp_path / "store")
    for home in (tmp_path / "store", logs):
        assert list(found(survey(home, "ab"))) == ["ab_named"]
        by_part = survey(home, "named")
        assert list(found(by_part)) == ["ab_named"]
        assert "Taking named for session ab_named" in by_part.stderr
    by_variable = cli("survey", "zz", "--format", "json", cwd=workspace, env={"TRAILSIFT_STORE": tmp_path / "store"})
    assert list(found(by_variable)) == ["zz_other"]


def test_siblings_import_with_no_packaging_in_workers_too(tmp_path, logs):
    handler = """
        import helpers
        from lib.paths import PAY
        from ..shared.words import WORD
        import json

        @survey
        def {name}(session):
            from late import SUFFIX
            return Finding(json.dumps([helpers.NAME, WORD, SUFFIX]), session.network.filter(path=PAY))
    """
    for name in ("one", "two.v2"):
        files = {"helpers.py": f"NAME = {name!r}", "lib/paths.py": "PAY = '/pay'", "late.py": "SUFFIX = '!'"}
        write(tmp_path / "s" / name, {"my_survey.py": handler.format(name=name[:3]), "json/data.txt": "", **files})
    write(tmp_path / "s", {"shared/words.py": "WORD = 'paid'"})
    arguments = "survey", logs, "--surveys", tmp_path / "s", "--format", "json", "--jobs", 2
    expected = ['["one", "paid", "!"]', '["two.v2", "paid", "!"]']
    # A new process forks its workers. This one has threads, so it starts them afresh.
    for run in (trailsift, cli):
        assert list(found(run(*arguments)).values()) == [expected] * 3


def test_importing_a_survey_defines_nothing_new(tmp_path):
    files = {
        "a_survey.py": rule_file("first"),
        "b_survey.py": "from a_survey import first as renamed\n" + rule_file("second"),
        "c_survey.py": "from catalog import shared\nRULES = [rule(n, name=n, network={}) for n in 'xy']",
        "catalog.py": IMPORTS + rule_file("shared"),
        "test_a_survey.py": "raise SystemExit",
    }
    assert sorted(names(load_surveys(write(tmp_path, files)))) == ["first", "second", "shared", "x", "y"]
    assert names(load_surveys([tmp_path / "b_survey.py", tmp_path / "b_survey.py"])) == ["second"]


def test_a_named_file_loads_under_any_name_and_typescript_is_noted(tmp_path):
    write(tmp_path, {"checks.txt": IMPORTS + rule_file("odd"), "a_survey.py": rule_file("a"), "old.survey.ts": ""})
    assert names(load_surveys(tmp_path / "checks.txt")) == ["odd"]
    assert "Python surveys (*_survey.py): old.survey.ts" in load_surveys(tmp_path).notes[0]
    with pytest.raises(UsageError, match=r"No surveys in .*old\.survey\.ts"):
        load_surveys(tmp_path / "old.survey.ts")


def test_a_version_covers_the_file_and_all_that_it_imports(tmp_path):
    files = {
        "a_survey.py": "import helpers\n" + rule_file("a"),
        "helpers.py": "def later():\n    from pkg import deep",
        "pkg/__init__.py": "",
        "pkg/deep.py": "",
    }
    write(tmp_path / "s", {**files, "unused.py": ""})
    versions = [load_surveys(tmp_path / "s").surveys[0].version]
    for name in [*files, "unused.py"]:
        with open(tmp_path / "s" / name, "a") as file:
            file.write("\n# changed")
        versions.append(load_surveys(tmp_path / "s").surveys[0].version)
    assert len(set(versions)) == len(files) + 1
    assert versions[-1] == versions[-2] == load_surveys(shutil.move(tmp_path / "s", tmp_path / "t")).surveys[0].version
    write(tmp_path / "t", {"pkg/deep.py": "import importlib\nimportlib.import_module('unused')"})
    assert load_surveys(tmp_path / "t").surveys[0].version is None


def test_a_module_on_the_python_path_counts_towards_the_version(tmp_path, monkeypatch):
    write(tmp_path, {"s/a_survey.py": "import team_helpers\n" + rule_file("a"), "lib/team_helpers.py": ""})
    monkeypatch.syspath_prepend(tmp_path / "lib")
    before = load_surveys(tmp_path / "s").surveys[0].version
    write(tmp_path, {"lib/team_helpers.py": "LIMIT = 2"})
    assert load_surveys(tmp_path / "s").surveys[0].version not in (before, None)


def test_check_does_not_pass_for_want_of_surveys(tmp_path):
    assert "no surveys to check" in cli("check", cwd=tmp_path, code=3).stderr


CYCLE = """
    a = rule('a', network={})
    b = rule('b', network={})
    a.label(depends_on=[b])(lambda batch: None)
    b.label(depends_on=[a])(lambda batch: None)
"""
HANDLER = "@survey(requires_finished_session=True)\ndef a(session):\n    {}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rule_file("good"), "Two surveys are called good, in "),
        (CYCLE, "a → b → a"),
        ("a = rule('a', network={'pth': '/'})", "Did you mean 'path'?"),
        ("def broken(:", "bad_survey.py:2)"),
        ("import nothing_like_it", "No module named 'nothing_like_it'"),
        (HANDLER.format("session.network.find(pth=session.id)"), "bad_survey.py:4: Unknown network query field 'pth'"),
        (HANDLER.format("session.trailblaze_logs.of_type('X').find(type=3)"), "takes a string"),
        (HANDLER.format("session.tools.has(sql='nme = 1')"), "Its columns are"),
        ("a = rule('a', network={'sql': 'status >'})", "syntax error"),
        ("a = sql_survey('SELECT session_id FROM tools')", "It lacks summary, file"),
        ("@survey\ndef a(session):\n    session.tools.all()", "requires_finished_session"),
    ],
)
def test_check_names_each_mistake(tmp_path, text, message):
    write(tmp_path, {"good_survey.py": rule_file("good")})
    assert cli("check", "--surveys", tmp_path).stdout == ""
    write(tmp_path, {"bad_survey.py": text})
    assert message in cli("check", "--surveys", tmp_path, code=1).stdout


def test_a_survey_that_is_run_alone_brings_the_streams_of_its_file(tmp_path):
    source = """
        from trailsift.surveys import StreamRow, event_stream

        @event_stream("funnel")
        def funnel(session):
            yield StreamRow(1, {"stage": "paid"})

        by_rule = rule("Paid", events={"stream": "funnel"})
        by_handler = survey(lambda session: [Finding("Paid", [row]) for row in session.stream("funnel")])
    """
    write(tmp_path, {"funnel_survey.py": source})
    loaded = load_surveys(tmp_path)
    for name in ("by_rule", "by_handler"):
        assert try_survey(loaded[name], SessionBuilder()).summaries == ["Paid"]
    with pytest.raises(TypeError, match="not iterable"):
        list(loaded)


@pytest.mark.parametrize("future", ["from __future__ import annotations", ""])
def test_data_is_typed_though_a_parameters_type_is_imported_only_for_type_checkers(tmp_path, future):
    if not future and sys.version_info < (3, 14):
        pytest.skip("annotations are evaluated at once before Python 3.14")
    source = """
        from dataclasses import dataclass
        from trailsift.surveys import Finding, Label, survey

        @survey
        def sales(session: Session) -> Finding[Sale]:
            return Finding("Sold", session.network.all(), Sale("tea"))

        @dataclass
        class Sale:
            drink: str

        @sales.label
        def by_drink(batch: Batch):
            return Label(batch.findings[0].data.drink, batch.findings)
    """
    (tmp_path / "sales_survey.py").write_text(future + dedent(source))
    assert try_survey(tmp_path, SessionBuilder().request("GET", "/")).labels[0].name == "tea"


def test_a_dependency_brings_its_streams_to_workers_too(tmp_path, logs):
    funnel = """
        import helpers

        @event_stream("funnel")
        def funnel(session):
            yield StreamRow(1, helpers.STAGE)

        paid = rule("Paid", events={"stream": "funnel"})
    """
    drawn = """
        from funnel_survey import paid

        drawn = label_survey(depends_on=[paid])(lambda batch: Label("paid", batch.of(paid).findings))
    """
    write(tmp_path / "s", {"funnel_survey.py": funnel, "drawn_survey.py": drawn, "helpers.py": "STAGE = 'paid'"})
    arguments = "--surveys", tmp_path / "s/drawn_survey.py", "--jobs", 2, "--format", "json"
    report = json.loads(cli("survey", logs, *arguments).stdout)
    assert len(report["labels"][0]["runs"]) == len(report["sessions"]) > 1
