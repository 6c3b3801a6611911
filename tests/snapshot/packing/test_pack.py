"""What `pack` adds, skips and says."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import cli
from support.stores import contents, files_of, write_session, write_zip
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import SessionFilter, UsageError, pack, prune


def counts(result):
    names = ("packed", "replaced", "unchanged", "duplicates", "pruned", "filtered")
    return {name: getattr(result, name) for name in names if getattr(result, name)}


def summary(store, name):
    return contents(store)[name]["sessions"][0]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def test_the_account_says_what_was_packed_skipped_dropped_and_redacted(tmp_path, store):
    pack(write_session(tmp_path / "in", "old"), store)
    write_session(tmp_path / "in", "new", rich=True)
    (tmp_path / "in" / "bad.zip").write_bytes(b"PK")
    done = cli("pack", tmp_path / "in", "--out", store, code=2)
    assert done.stdout.splitlines()[:5] == [
        f"Packed    1 session into {store}",
        "Skipped   1 unchanged, 1 unreadable",
        "Builds    2026-01-01. Runs that name no build count as one build a day (see --tag build=NAME and --tags-from)",
        "Dropped   2 view trees, 1 body, 1 screenshot, 8 original files (see --keep)",
        "Redacted  2 values",
    ]
    assert done.stdout.splitlines()[5].startswith("Size ")
    assert "bad.zip: it is not a whole zip" in done.stderr
    again = cli("pack", tmp_path / "in", "--max-unreadable", 1, "--format", "json", env={"TRAILSIFT_STORE": store})
    document = json.loads(again.stdout)
    assert (document["schemaVersion"], document["packed"], document["unchanged"]) == (1, 0, 2)
    assert [each["path"] for each in document["unreadable"]] == [str(tmp_path / "in" / "bad.zip")]


def test_a_directory_its_zip_and_a_second_download_are_one_session(tmp_path, store):
    session = write_session(tmp_path, "a", rich=True)
    forms = [session, write_zip(tmp_path / "a.zip", session), shutil.copytree(session, tmp_path / "again" / "a")]
    assert counts(pack(forms, store)) == {"packed": 1, "duplicates": 2}
    before = files_of(store)
    assert [counts(pack(form, store)) for form in forms] == [{"unchanged": 1}] * 3
    assert files_of(store) == before


def test_a_change_is_seen_even_if_sizes_and_times_stay(tmp_path, store):
    log = write_session(tmp_path, "a", text="one") / "002_TrailblazeToolLog.json"
    pack(log.parent, store)
    status = log.stat()
    log.write_text(log.read_text().replace("one", "two"))
    os.utime(log, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert counts(pack(log.parent, store)) == {"packed": 1, "replaced": 1}
    assert "two" in contents(store)["a"]["tools"][0]["args"]


def test_two_different_sessions_with_one_id_are_a_conflict(tmp_path, store):
    sessions = [write_session(tmp_path / text, "a", text=text) for text in ("one", "two")]
    for _ in range(2):
        [conflict] = pack(sessions, store).unreadable
        assert (conflict.path, conflict.conflicts_with) == (str(sessions[1]), str(sessions[0]))
        assert "one" in contents(store)["a"]["tools"][0]["args"]
    assert len([name for name in files_of(store) if name.startswith("sessions/")]) == 1


def test_a_repack_never_keeps_less_nor_redacts_less(tmp_path, store):
    session = write_session(tmp_path, "a", rich=True, outcome=None, text="private")
    pack(session, store, keep="trees", tags={"branch": "main"}, redact_keys=["on"])
    assert counts(pack(session, store)) == {"unchanged": 1}
    assert counts(pack(session, store, keep="bodies")) == {"packed": 1, "replaced": 1}
    write_session(tmp_path, "a", rich=True, text="private")
    assert counts(pack(session, store, tags={"build": "7"})) == {"packed": 1, "replaced": 1}
    row = summary(store, "a")
    assert (row["outcome"], row["kept"], row["build"]) == ("PASSED", ["bodies", "trees"], "7")
    assert json.loads(row["tags"]) == {"branch": "main", "build": "7"}
    assert contents(store)["a"]["events"][0]["properties"] == '{"on":"[redacted]"}'


def test_unredacted_sessions_are_pointed_out_until_they_are_repacked(tmp_path, store):
    session = write_session(tmp_path, "a")
    cli("pack", session, "--out", store, "--no-redact")
    assert "1 session unredacted" in cli("pack", session, "--out", store).stderr
    assert "hunter2" in str(contents(store))
    cli("pack", session, "--out", store, "--repack")
    assert "hunter2" not in str(contents(store))


def test_filters_and_parts_for_failed_sessions(tmp_path, store):
    for day, outcome in enumerate(("Succeeded", "Succeeded", "Failed", "Failed"), 1):
        write_session(tmp_path / "in", f"day{day}", day=day, outcome=outcome, rich=True)
    filters = ("--after", "2026-01-02", "--where", "session_id <> 'day4'")
    done = cli("pack", tmp_path / "in", "--out", store, "--keep-failed", "trees", *filters)
    assert "2 filtered out" in done.stdout
    assert {name: summary(store, name)["kept"] for name in contents(store)} == {"day2": [], "day3": ["trees"]}


def test_a_test_report_supplies_commit_branch_and_build(tmp_path, store):
    for name in "ab":
        write_session(tmp_path / "in", name)
    report = {
        "metadata": {"git_commit": "abc", "git_branch": "main", "ci_build_number": 41},
        "results": [{"session_id": "a"}],
    }
    (tmp_path / "in" / "test_report.json").write_text(json.dumps(report, indent=1), "utf-8-sig", newline="\r\n")
    cli("pack", tmp_path / "in", "--out", store, "--tag", "team=pay")
    rows = cli(
        "sql",
        store,
        "SELECT session_id, build, tags->>'commit' FROM sessions",
        "--tag",
        "branch=main",
        "--format",
        "csv",
    )
    assert rows.stdout.splitlines()[1:] == ["a,41,abc"]
    assert summary(store, "b")["tags"] == '{"team":"pay"}'


def test_sessions_deep_in_an_input_are_packed(tmp_path, store):
    write_session(tmp_path / "in/1/2/3", "found")
    write_session(tmp_path / "in/1/2/3/4/5/6/7/8", "deep")
    assert pack(tmp_path / "in", store).packed == 2


def test_tables_are_the_same_for_any_number_of_jobs(tmp_path):
    sessions = [write_session(tmp_path / "in", name, rich=True) for name in "abcde"]
    for jobs in (1, 2):
        pack(sessions, tmp_path / f"store{jobs}", keep="all", jobs=jobs)
    assert contents(tmp_path / "store1") == contents(tmp_path / "store2")


def test_a_pack_with_nothing_new_loads_no_heavy_library(tmp_path, store):
    pack(session := write_session(tmp_path, "a"), store)
    script = "import sys; from trailsift.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "pack", session, "--out", store], capture_output=True, text=True
    )
    assert "1 unchanged" in done.stdout
    assert not {"pyarrow", "duckdb", "polars"} & set(done.stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere", "--out", "store"], "nowhere: no such file"),
        (["a", "--out", "a"], "is not a store"),
        (["a", "--out", "a/001_TrailblazeSessionStatusChangeLog.json"], "is a file"),
        (["a", "--out", "gs://bucket/store"], "s3://BUCKET/FOLDER"),
        (["a", "--out", "store", "--keep", "tree"], "Did you mean 'trees'"),
        (["a", "--out", "store", "--tag", "main"], "NAME=VALUE"),
        (["a", "--out", "store", "--jobs", "0"], "at least 1"),
        (["a", "--out", "store", "--no-redact", "--redact-key", "email"], "Choose one"),
        (["a", "--out", ""], "is empty"),
    ],
)
def test_misuse_is_named_and_writes_nothing(arguments, message, tmp_path):
    write_session(tmp_path, "a")
    assert message in cli("pack", *arguments, cwd=tmp_path, code=3).stderr
    assert os.listdir(tmp_path) == ["a"]


class TestStoresAsInput:
    def test_they_merge_into_what_one_pack_would_give(self, tmp_path, store, survey_file):
        sessions = [write_session(tmp_path / "in", name, rich=True) for name in "abc"]
        skip = {"test_key": "refund", "recorded_at_epoch_ms": 1790000000000}
        (tmp_path / "in" / "skip-1f.json").write_text(json.dumps(skip))
        pack(sessions[:2], tmp_path / "jobs" / "one", keep="all")
        pack([*sessions[1:], tmp_path / "in" / "skip-1f.json"], tmp_path / "jobs" / "two", keep="all")
        pack(sessions, tmp_path / "whole", keep="all", tags={"build": "9"})
        for each in (tmp_path / "jobs" / "one", tmp_path / "jobs" / "two", tmp_path / "whole"):
            cli("survey", each, "--surveys", survey_file, "--write")
        assert counts(pack(tmp_path / "jobs", store, tags={"build": "9"})) == {"packed": 3, "duplicates": 1}
        assert contents(store) == contents(tmp_path / "whole")
        assert (
            cli("sql", store, "SELECT test_key, build FROM skipped", "--format", "csv").stdout.split()[1] == "refund,9"
        )
        before = files_of(store)
        assert counts(pack(tmp_path / "jobs", store)) == {"unchanged": 3, "duplicates": 1}
        assert counts(pack(sessions, store)) == {"unchanged": 3}
        assert files_of(store) == before

    def test_the_fuller_copy_counts_and_gains_the_tags_of_the_other(self, tmp_path, store):
        session = write_session(tmp_path, "a", rich=True)
        pack(session, tmp_path / "light", tags={"job": "1"})
        pack(session, tmp_path / "full", keep="trees")
        assert counts(pack([tmp_path / "light", tmp_path / "full"], store)) == {"packed": 1, "duplicates": 1}
        assert summary(store, "a")["kept"] == ["trees"]
        result = pack(tmp_path / "light", store, keep="bodies")
        assert "Only the original files can supply them" in result.notes[0]
        assert (summary(store, "a")["kept"], summary(store, "a")["tags"]) == (["trees"], '{"job":"1"}')
        pack(write_session(tmp_path, "a", text="changed"), tmp_path / "changed")
        assert "keeps more" in pack(tmp_path / "changed", store).unreadable[0].message

    def test_filtered_and_pruned_sessions_stay_out(self, tmp_path, store):
        sessions = [write_session(tmp_path, name, day=day) for day, name in enumerate("abc", 1)]
        pack(sessions, tmp_path / "job")
        pack(sessions[0], store)
        prune(store, SessionFilter(session_ids=["a"]))
        result = pack(tmp_path / "job", store, filter=SessionFilter(before="2026-01-03"))
        assert counts(result) == {"packed": 1, "pruned": 1, "filtered": 1}
        assert list(contents(store)) == ["b"]

    def test_secrets_are_not_copied_unasked(self, tmp_path, store):
        pack(write_session(tmp_path, "a"), tmp_path / "raw", redact=False)
        with pytest.raises(UsageError, match="packed with --no-redact"):
            pack(tmp_path / "raw", store)
        assert pack(tmp_path / "raw", store, redact=False).packed == 1

    def test_a_damaged_one_is_listed_and_the_others_go_on(self, tmp_path, store):
        for name in "ab":
            pack(write_session(tmp_path, name), tmp_path / "jobs" / name)
        (lost := next((tmp_path / "jobs" / "a" / "tools").iterdir())).unlink()
        result = pack(tmp_path / "jobs", store)
        assert f"{lost} is missing" in result.unreadable[0].message
        assert list(contents(store)) == ["b"]

    def test_the_store_being_written_is_not_an_input(self, tmp_path, store):
        pack(write_session(tmp_path / "gone", "a"), store)
        shutil.rmtree(tmp_path / "gone")
        write_session(tmp_path, "b")
        assert counts(pack(tmp_path, store, tags={"build": "2"})) == {"packed": 1}
        assert summary(store, "a")["tags"] == "{}"


@pytest.mark.parametrize("layout", ["folder", "deeper", "zips", "zip"])
def test_a_stray_file_named_like_a_log_hides_no_sessions(tmp_path, store, layout):
    inputs = tmp_path / "in"
    for name in ("one", "two"):
        session = SessionBuilder(name).write(inputs / "job" if layout == "deeper" else inputs)
        if layout == "zips":
            shutil.make_archive(str(session), "zip", session)
            shutil.rmtree(session)
    (inputs / "1046_findings.json").write_text("{}")
    pack(shutil.make_archive(str(inputs), "zip", inputs) if layout == "zip" else inputs, store, jobs=1)
    assert sorted(contents(store)) == ["one", "two"]
