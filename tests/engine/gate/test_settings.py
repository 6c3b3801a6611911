"""`trailsift.toml`: the default store, known issues and owners."""

import json
from pathlib import Path

import pytest

from support import cli
from support.stores import write_session
from trailsift.engine import gate_build, open_store

LINK = 'link = "https://example.com/7"'


def settle(text):
    Path("trailsift.toml").write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('stor = "s"', "stor is not a setting. Did you mean store?"),
        ("store = 5", "store must be text in quotes"),
        ("store = ", "is not valid TOML"),
        ('against = "main"', 'against is not a tag. Write it like against = "branch=main"'),
        ('[pack]\nkeep = "trees"', "pack.keep must be a list"),
        ('[pack]\nkeep = ["tres"]', "pack.keep is wrong. Unknown part to keep 'tres'. Did you mean 'trees'?"),
        ('[owners.patterns]\n"a/*" = 5', "owners.patterns.a/* must be text"),
        ('[known]\ntest = "a"', "known must be a table. Start each with [[known]]"),
        ('[[known]]\ntest = "a"', 'known (number 1).link is missing. Add link = "..."'),
        (f"[[known]]\n{LINK}", "known (number 1) names no failure"),
        (
            f'[[known]]\ntest = "a"\n{LINK}\n[[known]]\ngroup = "12"\n{LINK}',
            "known (number 2).group is not a group's id",
        ),
        (f'[[known]]\ntest = "a"\nmessage = "(x"\n{LINK}', "message is not a regular expression"),
        (f'[[known]]\ntest = "a"\nmessage = ".*"\n{LINK}', "message matches every message"),
        (f'[[known]]\ntest = "a"\nexpires = "soon"\n{LINK}', "expires must be a date, such as"),
    ],
)
def test_each_error_names_the_key_and_the_fix(text, said):
    settle(text)
    assert said in cli("flaky", code=3).stderr


def test_every_command_takes_the_default_store(tmp_path):
    Path("trailsift.toml").write_bytes(b'\xef\xbb\xbfstore = "runs"\r\n[pack]\r\nkeep = ["bodies"]\r\n')
    (below := tmp_path / "below").mkdir()
    cli("pack", write_session(tmp_path / "logs", "one", rich=True, outcome="Failed"), cwd=below)
    assert open_store("runs").sql("SELECT response_body FROM network").item() == "body button of one"
    commands = [["info"], ["why", "cart"], ["show", "one"], ["show", "one", "device.log:1"], ["report"], ["index"]]
    for command in [*commands, ["sql", "FROM sessions"], ["survey", "--builtin"], ["verify"], ["known"]]:
        cli(*command, cwd=below)
    Path("trailsift.toml").write_text('store = "elsewhere"')
    for command in commands:
        cli(*command, env={"TRAILSIFT_STORE": tmp_path / "runs"})


@pytest.mark.parametrize(
    ("entry", "is_excused"),
    [
        ('test = "pay"', True),
        ('test = "pay"\nmessage = "total is \\\\d+"\nexpires = 2999-01-01', True),
        ('test = "pay"\nmessage = "Timed out"', False),
        ('test = "pay"\ndevice = "ios"', False),
        ('test = "pay"\nexpires = 2020-01-01', False),
        ('test = "steady0"', False),
    ],
)
def test_which_failures_a_known_issue_excuses(entry, is_excused, ci):
    ci.main(None)
    ci.build("mine", "The total is 5")
    settle(f"[[known]]\n{entry}\n{LINK}")
    result = gate_build(ci.packed())
    assert [pair.excuse.link for pair in result.excused] == ["https://example.com/7"] * is_excused
    assert ("expired on 2020-01-01" in str(result.blocking)) == ("2020" in entry)


def test_an_entry_for_a_whole_test_does_not_hide_its_new_failure(ci):
    ci.main(("Timed out",), None)
    old, new = ci.build("a", "Timed out"), ci.build("b", "The total is 5")
    settle(f'[[known]]\ntest = "pay"\n{LINK}')
    assert [gate_build(ci.packed(), head).verdict for head in (old, new)] == ["pass", "block"]


def test_known_adds_a_group_keeps_comments_and_lists_what_is_stale(ci):
    ci.main(None)
    first, second = ci.build("a", 'The "total" is 5'), ci.build("b", "Timed out")
    before = f'# Ours\nstore = "store"  # here\n[[known]]\ntest = "gone"  # old\n{LINK}\n[owners]\ncodeowners = false'
    settle(before)
    group = gate_build(ci.packed(), first).blocking[0].group
    assert "Added group" in cli("known", "--add", group[:6], "--link", "T-1", "--expires", "2020-01-01").stdout
    assert all(line in Path("trailsift.toml").read_text() for line in before.splitlines())

    def states():
        return [issue["state"] for issue in json.loads(cli("known", "--format", "json").stdout)["issues"]]

    assert states() == ["gone", "expired"]
    assert "Renewed group" in cli("known", "--add", group, "--link", "T-1", "--expires", "30d").stdout
    assert states() == ["gone", "active"] and "no longer occurs" in cli("known").stdout
    assert [gate_build(ci.store, head).verdict for head in (first, second)] == ["pass", "block"]
    for command in (["failures"], ["diff", "--head", first, "--base", "0"]):
        assert "T-1" in cli(*command).stdout
    assert "is no failure group's id" in cli("known", "--add", "zzz", "--link", "T-2", code=3).stderr


def test_owners_come_from_metadata_then_patterns_then_codeowners(ci, tmp_path):
    ci.main(("Slow", None), None)
    head = ci.build("mine", "Odd", steady0=["Wrong"], steady1=["Bad"], other=["Worse"])
    stated = '<properties><property name="team" value="@acme/stated"/></properties>'
    junit = ci.root / "runs/mine" / head / "junit.xml"
    junit.write_text(junit.read_text().replace('<failure message="Bad"/>', f'<failure message="Bad"/>{stated}'))
    for name in (".git/HEAD", "web/tests/pay.py"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    Path("CODEOWNERS").write_text("* @acme/all\n/web/tests/pay.py @acme/payments @acme/qa\n")
    settle('[owners]\nmetadata_key = "team"\n[owners.patterns]\n"steady*" = "@acme/core"')
    assert {pair.test: pair.owners for pair in gate_build(ci.packed()).blocking} == {
        "other": ["@acme/all"],
        "pay": ["@acme/payments", "@acme/qa"],
        "steady0": ["@acme/core"],
        "steady1": ["@acme/stated"],
    }
    for command, code in (("gate", 1), ("failures", 0), ("flaky", 0), ("diff", 0)):
        printed = cli(command, ci.store, "--owner", "ACME/payments", code=code).stdout
        assert "@acme/payments" in printed and "steady" not in printed, command
    assert "Did you mean '@acme/core'" in cli("failures", ci.store, "--owner", "@acme/cor", code=3).stderr
