"""What a newcomer meets first: a forgotten build, a test named as it is typed, a missing extra."""

import json
import shlex
import sys

import pytest

from support import cli
from support.junit import case, suite, write_xml

FAILURE = '<failure message="Wrong total"/>'


@pytest.fixture
def artifacts(tmp_path):
    for build, inside in ((9, ""), (10, FAILURE), (11, "")):
        cases = case("cart › pays", inside), case("sums")
        write_xml(tmp_path / f"artifacts/main/{build}/junit.xml", suite(*cases, time=f"2026-03-01T{build:02}:00:00"))
    return tmp_path / "artifacts"


@pytest.fixture
def store(artifacts, tmp_path):
    cli("pack", artifacts, "--out", tmp_path / "store", "--tags-from", "*/{build}")
    return tmp_path / "store"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--tags-from", "{branch}/{build}"], "3, from 9 to 11\n"),
        (["--tags-from", "{build}"], "main\n"),
        ([], "2026-03-01. Runs that name no build count as one build a day (see --tag build=NAME"),
    ],
)
def test_pack_says_which_builds_it_made(artifacts, tmp_path, options, said):
    assert f"\nBuilds    {said}" in cli("pack", artifacts, "--out", tmp_path / "store", *options).stdout


def test_a_plain_angle_stands_for_playwrights(store):
    assert cli("why", store, "cart > pays").stdout.startswith("shop.CartTest.cart › pays: 1 failing and 2 passing")


@pytest.mark.parametrize("command", ["explain", "show"])
def test_a_tests_name_leads_to_the_id_of_its_latest_failure(store, command):
    said = cli(command, store, "pays", code=3).stderr
    assert "Wrong total" in cli(command, store, said.partition("its latest failure: ")[2].strip()).stdout
    assert "its latest run: " in cli(command, store, "sums", code=3).stderr


def test_results_without_a_device_or_branch_are_not_said_to_have_one(store, artifacts):
    assert "[1] shop.CartTest.cart › pays, 2026-03-01 10:00\n" in cli("failures", store).stdout
    alone = cli("gate", artifacts / "main" / "10", code=1).stdout
    assert "This test has not run recently on the base." in alone


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "{url}", "dir_info": {}}, "{path}[cluster]"),
        ({"url": "{url}/deleted.whl", "archive_info": {}}, "PATH/TO/trailsift[cluster]"),
        ({"url": "https://example.com/a.whl", "archive_info": {}}, "trailsift[cluster] @ https://example.com/a.whl"),
        (
            {"url": "https://example.com/a.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "trailsift[cluster] @ git+https://example.com/a.git@abc",
        ),
        (
            {"url": "file:///src/a", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "trailsift[cluster] @ git+file://localhost/src/a@abc",
        ),
    ],
)
def test_a_missing_extra_is_installed_from_where_trailsift_came(artifacts, tmp_path, monkeypatch, origin, wanted):
    clone, record = tmp_path / "my clone", tmp_path / "site" / "trailsift-0.1.0.dist-info"
    clone.mkdir()
    record.mkdir(parents=True)
    (record / "direct_url.json").write_text(json.dumps(origin).replace("{url}", clone.as_uri()))
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.setitem(sys.modules, "distributed", None)
    said = cli("pack", artifacts, "--out", tmp_path / "store", "--cluster", "unused", code=3).stderr
    command = shlex.split(said.partition("To install it: ")[2])
    assert command == [sys.executable, "-m", "pip", "install", wanted.format(path=clone)]


@pytest.mark.parametrize("command", ["explain", "show", "trend"])
def test_an_example_in_the_help_finds_what_it_names_in_the_demo(demo, command):
    example = cli(command, "--help").stdout.partition("For example:\n")[2].splitlines()[0]
    done = cli(*shlex.split(example)[1:], cwd=demo.root)
    assert "pay" in done.stdout
    assert "No session" not in done.stderr
