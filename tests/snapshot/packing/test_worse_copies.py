"""A worse copy never replaces a better one, and a store that lacks a file never passes for whole."""

import builtins
import errno
import os
import shutil

import pytest

from support import cli
from support.stores import contents, files_of, write_session
from trailsift.snapshot import SessionFilter, StoreError, compact, pack, prune, verify
from trailsift.snapshot.inputs.storage import DiskStorage

LOSSES = {
    "its ending": lambda session: max(session.glob("0*.json")).unlink(),
    "its requests": lambda session: (session / "network.ndjson").unlink(),
    "a screenshot": lambda session: (session / "screen.png").unlink(),
    "half its device log": lambda session: (session / "device.log").write_text("1790000000.123 I shown\n"),
    "the end of a log": lambda session: os.truncate(session / "002_TrailblazeToolLog.json", 40),
}


@pytest.mark.parametrize("through_a_store", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_copy_that_lost_something_replaces_nothing(loss, through_a_store, tmp_path):
    store, session = tmp_path / "store", write_session(tmp_path, "a", outcome="Failed", rich=True)
    whole = shutil.copytree(session, tmp_path / "whole" / "a")
    pack(session, store)
    before = contents(store)
    LOSSES[loss](session)
    pack(session, tmp_path / "damaged")
    result = pack(tmp_path / "damaged" if through_a_store else session, store, repack=True)
    assert (result.packed, result.unchanged, result.unreadable) == (0, 1, [])
    assert "keeps its own copy of 1 session" in result.notes[0]
    compact(store, grace="0")
    assert contents(store) == before
    # The whole copy replaces the damaged one, and wins when both are met in one run.
    assert pack(store if through_a_store else whole, tmp_path / "damaged").replaced == 1
    assert not pack([session, whole], tmp_path / "together").unreadable
    assert contents(tmp_path / "damaged") == contents(tmp_path / "together") == before


def test_a_copy_that_has_less_but_also_something_new_is_unreadable(tmp_path):
    pack(write_session(tmp_path / "first", "a", rich=True), tmp_path / "store")
    other = write_session(tmp_path / "second", "a", day=2)
    said = cli("pack", other, "--out", tmp_path / "store", code=2).stderr
    assert "differs from the store's copy, and has fewer files" in said
    prune(tmp_path / "store", SessionFilter(session_ids="a"))
    assert pack(other, tmp_path / "store").packed == 1


@pytest.mark.parametrize("code", [errno.EACCES, errno.EIO, errno.EMFILE])
@pytest.mark.parametrize("name", ["002_TrailblazeToolLog.json", "device.log", "events"])
def test_a_read_error_that_passes_is_tried_again(code, name, tmp_path, monkeypatch):
    session, store = write_session(tmp_path, "a", rich=True), tmp_path / "store"

    def packed_with_the_error(**options):
        def failing(real):
            def call(path, *arguments, **more):
                if str(path) == str(session / name):
                    raise OSError(code, os.strerror(code))
                return real(path, *arguments, **more)

            return call

        with monkeypatch.context() as patch:
            for module, function in ((os, "open"), (builtins, "open"), (os, "scandir")):
                patch.setattr(module, function, failing(getattr(module, function)))
            return pack(session, store, **options)

    [failure] = packed_with_the_error().unreadable
    assert f"{name} cannot be read ({os.strerror(code)})" in failure.message and contents(store) == {}
    assert pack(session, store).packed == 1
    before = contents(store)
    assert packed_with_the_error(tags={"branch": "main"}).unreadable
    assert contents(store) == before and "problems" not in before["a"]


@pytest.fixture
def store(tmp_path):
    for name in "abc":
        pack(write_session(tmp_path / "in", name), tmp_path / "store")
    return tmp_path / "store"


@pytest.mark.parametrize("which", range(3))
def test_a_lost_commit_is_noticed_by_every_command(which, store):
    sorted((store / "commits").iterdir())[which].unlink()
    files = files_of(store)
    for command in (["verify"], ["sql", "FROM sessions"], ["failures"], ["compact"], ["prune", "--outcome", "passed"]):
        assert "lacks 1 commit that it had" in cli(command[0], store, *command[1:], code=2).stderr
    assert files_of(store) == files
    cli("compact", store, "--force")
    assert sorted(contents(store)) == sorted(set("abc") - {"abc"[which]})
    assert "all sound" in cli("verify", store).stdout


def test_a_lost_commit_of_a_compaction_is_noticed(store):
    compact(store, grace="0")
    shutil.rmtree(store / "commits")
    assert "lacks 1 commit" in cli("sql", store, "FROM sessions", code=2).stderr


def test_data_that_nothing_accounts_for_is_never_cleaned_up_unasked(store):
    for folder in ("commits", "receipts"):
        for file in (store / folder).iterdir():
            file.unlink()
    for file in store.glob("*/*"):
        os.utime(file, (0, 0))
    files = files_of(store)
    assert {file.fault for file in verify(store).bad_files} == {"unexplained"}
    assert "half copied" in cli("verify", store, code=2).stderr
    assert "half copied" in cli("compact", store, "--grace", "0", code=2).stderr
    assert files_of(store) == files
    compact(store, force=True)
    assert files_of(store) == []


def test_a_shard_that_lost_its_entries_can_be_given_up(store, tmp_path):
    min((store / "entries").iterdir()).unlink()
    assert [file.fault for file in verify(store).bad_files] == ["missing"]
    compact(store, force=True)
    assert pack(tmp_path / "in", store).packed == 1
    assert sorted(contents(store)) == ["a", "b", "c"] and not verify(store).bad_files


@pytest.mark.parametrize("full_at", ["tools/", "entries/", "commits/"])
def test_a_pack_that_fills_the_disk_removes_its_files(full_at, store, tmp_path, monkeypatch):
    files, real = files_of(store), DiskStorage.write

    def write(storage, name, data):
        if name.startswith(full_at):
            raise StoreError(f"Cannot write {name}: {os.strerror(errno.ENOSPC)}.")
        real(storage, name, data)

    monkeypatch.setattr(DiskStorage, "write", write)
    cli("pack", write_session(tmp_path, "d"), write_session(tmp_path, "e"), "--out", store, "--jobs", "1", code=2)
    assert files_of(store) == files
