"""A file's sessions are stored together, and must still behave as single sessions do."""

import json
import os
import shutil

import pytest

from support import cli
from support.junit import FAILING_SURVEY, case, packed, rows, suite, write_builds, write_xml
from support.stores import write_zip
from trailsift.snapshot.formats.records import BUNDLE_SESSIONS

FROM_PATH = ("--tags-from", "{branch}/{build}")


@pytest.fixture
def history(tmp_path):
    return write_builds(tmp_path / "in")


@pytest.fixture
def store(history, tmp_path):
    packed(history, "--out", tmp_path / "store", *FROM_PATH)
    return tmp_path / "store"


def counts(result):
    return {name: result[name] for name in ("packed", "unchanged", "duplicates", "pruned", "filtered") if result[name]}


def everything(source):
    tables = ("sessions", "skipped", "device_log")
    return {table: rows(source, f"SELECT * FROM {table} ORDER BY session_id") for table in tables}


def test_tags_come_from_the_leading_folders(store):
    assert rows(store, "SELECT branch, build, count(*) FROM sessions GROUP BY ALL ORDER BY build") == [
        ("main", "1", 5),
        ("main", "2", 5),
        ("topic", "3", 5),
    ]
    assert rows(store, "SELECT build, reason FROM skipped", "--tag", "branch=topic") == [("3", "not yet")]


def test_a_pattern_may_skip_folders_take_part_of_a_name_and_look_into_an_archive(tmp_path):
    write_xml(tmp_path / "made" / "reports" / "a.xml", suite(case("a")))
    (tmp_path / "in" / "nightly").mkdir(parents=True)
    write_zip(tmp_path / "in" / "nightly" / "run-7.zip", tmp_path / "made" / "reports")
    stray = write_xml(tmp_path / "in" / "stray.xml", suite(case("b")))
    options = ("--out", tmp_path / "store", "--tags-from", "*/run-{build}", "--tag", "branch=main")
    [unfit] = packed(tmp_path / "in", *options, code=2)["unreadable"]
    assert "does not fit --tags-from" in unfit["message"] and str(stray).startswith(unfit["path"])
    assert rows(tmp_path / "store", "SELECT title, branch, build FROM sessions") == [("a", "main", "7")]


@pytest.mark.parametrize("pattern", ["build", "{a}/{a}", "{}", "{a"])
def test_a_bad_pattern_is_a_usage_error(history, tmp_path, pattern):
    assert "{branch}/{build}" in cli("pack", history, "-o", tmp_path / "store", "--tags-from", pattern, code=3).stderr


@pytest.mark.parametrize("stamp", ["2026-03-01T10:00:00", None])
def test_equal_results_in_two_builds_are_two_runs_and_a_second_download_is_none(tmp_path, stamp):
    for at, place in enumerate(("main/1/a.xml", "main/2/a.xml", "main/2/again/a (1).xml")):
        os.utime(write_xml(tmp_path / "in" / place, suite(case("a"), time=stamp)), (1e9 + at, 1e9 + at))
    arguments = (tmp_path / "in", "--out", tmp_path / "store", *FROM_PATH)
    assert counts(packed(*arguments)) == {"packed": 2, "duplicates": 1}
    os.utime(tmp_path / "in" / "main/1/a.xml")
    assert counts(packed(*arguments)) == {"unchanged": 2, "duplicates": 1}
    assert rows(tmp_path / "store", "SELECT build FROM sessions ORDER BY 1") == [("1",), ("2",)]


def test_packing_again_with_tags_retags_and_adds_nothing(history, tmp_path):
    arguments = (history, "--out", tmp_path / "store")
    packed(*arguments)
    assert packed(*arguments, *FROM_PATH)["replaced"] == 15
    assert packed(*arguments, *FROM_PATH, "--tag", "os=linux")["replaced"] == 15
    for table, count in (("sessions", 15), ("skipped", 3)):
        query = f"SELECT tags ->> 'os', count(*), count(DISTINCT build), max(build) FROM {table} GROUP BY 1"
        assert rows(tmp_path / "store", query) == [("linux", count, 3, "3")]


def test_a_filter_takes_some_members_and_a_later_pack_the_rest(history, store, tmp_path):
    arguments = (history, "--out", tmp_path / "part", *FROM_PATH)
    assert counts(packed(*arguments, "--test", "pays")) == {"packed": 6, "filtered": 9}
    packed(*arguments, "--trail", "shop.CartTest.totals", "--build", "2")
    assert rows(tmp_path / "part", "SELECT title, count(*) FROM sessions GROUP BY 1 ORDER BY 1") == [
        ("pays", 6),
        ("totals", 1),
    ]
    packed(*arguments)
    assert everything(tmp_path / "part") == everything(store)


def test_pruned_members_stay_away_through_pack_compact_and_merge(history, store, tmp_path):
    cli("prune", store, "--test", "adds", "--tag", "branch=main")
    left = everything(store)
    assert (len(left["sessions"]), len(left["skipped"]), len(left["device_log"])) == (13, 3, 1)
    assert counts(packed(history, "--out", store, *FROM_PATH)) == {"unchanged": 13, "pruned": 2}
    cli("compact", store, "--grace", "0")
    packed(history, "--out", store, *FROM_PATH, "--repack")
    cli("verify", store)
    packed(store, "--out", tmp_path / "merged")
    assert everything(store) == everything(tmp_path / "merged") == left


def test_stores_of_single_builds_merge_and_compact_into_the_same_store(history, store, tmp_path):
    for folder in history.glob("*/*"):
        tags = ("--tag", f"branch={folder.parent.name}", "--tag", f"build={folder.name}")
        packed(folder, "--out", tmp_path / "parts" / folder.name, *tags)
    assert counts(packed(tmp_path / "parts", store, "--out", tmp_path / "merged")) == {"packed": 15, "duplicates": 15}
    cli("compact", tmp_path / "merged", "--grace", "0")
    assert everything(tmp_path / "merged") == everything(store)


def test_a_survey_cites_the_xml_line_in_files_and_in_a_store(history, store, tmp_path):
    write_xml(survey := tmp_path / "failing_survey.py", FAILING_SURVEY)

    def found(source, *options):
        report = json.loads(cli("survey", source, "--surveys", survey, "--format", "json", *options).stdout)
        cited = [each["evidence"][0] for session in report["sessions"] for each in session["findings"]]
        return [(each["summary"], each["file"], each["line"]) for each in cited]

    assert found(store, "--build", "1") == [
        ("added in 1", "results.xml", 2),
        ("FAILED: AssertionError: off by 1", "results.xml", 3),
        ("FAILED: busy", "results.xml", 5),
    ]
    assert found(history) == found(store, "--write") == found(store)
    shutil.rmtree(history)
    assert found(store, "--test", "pays") == [("FAILED: busy", "results.xml", 5)] * 3


def test_a_large_file_gives_several_bundles_and_no_chain_is_split(tmp_path):
    cases = [case(f"t{number}") for number in range(BUNDLE_SESSIONS + 10)]
    cases[BUNDLE_SESSIONS - 1] = case("pays", "<flakyFailure/><flakyFailure/>")
    arguments = (write_xml(tmp_path / "a.xml", suite(*cases)), "--out", tmp_path / "store")
    assert counts(packed(*arguments)) == {"packed": BUNDLE_SESSIONS + 12}
    assert counts(packed(*arguments)) == {"unchanged": BUNDLE_SESSIONS + 12}
    bundles = "SELECT count(*), count(*) FILTER (title = 'pays') FROM sessions GROUP BY session_id[:29]"
    assert sorted(rows(tmp_path / "store", bundles)) == [(13, 3), (BUNDLE_SESSIONS - 1, 0)]
