"""Kills, full disks and I/O errors: the store opens in its old state or its new one, and a rerun finishes the job."""

import errno
import itertools
import os
import re
import resource
import subprocess
import sys
import time
from functools import partial

import pytest

from support import COMMAND, ROOT, cli
from support.faults import arm
from support.stores import contents, copy_store, files_of, write_session
from trailsift.cli.main import run
from trailsift.snapshot import TrailsiftError, compact, pack, verify
from trailsift.snapshot.inputs.locations import is_url

COMMANDS = {
    "pack": ["pack", "{new}", "--out", "{store}"],
    "compact": ["compact", "{store}", "--grace", "0"],
    "prune": ["prune", "{store}", "--session", "a", "--grace", "0"],
    "survey": ["survey", "{store}", "--surveys", "{survey}", "--write", "--format", "none"],
}


def killed_at_each_step(base, place, arguments):
    driver = [sys.executable, "-m", "support.faults", base, place, *arguments]
    done = subprocess.run(driver, cwd=ROOT / "tests", capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def failed_at_each_step(base, place, arguments, capsys):
    for at in itertools.count():
        store, failed, code = copy_store(base, f"{place}/{at}"), [], errno.EIO if at % 2 else errno.ENOSPC

        def fail(step, failed=failed, code=code):
            failed.append(step)
            raise OSError(code, os.strerror(code))

        with pytest.MonkeyPatch.context() as patch:
            arm(at, fail, patch.setattr)
            exit_code = run([each.replace("{store}", store) for each in arguments])
        said = capsys.readouterr().err
        if not failed:
            return
        # Only a writer's removal of its own temporary file or mark may fail unnoticed.
        is_tidying = failed in (["delete_file"], ["unlink"])
        assert (exit_code == 2 and os.strerror(code) in said) or (exit_code == 0 and is_tidying), said
        yield store


def on_disk(store, folder):
    return copy_store(store, folder) if is_url(store) else store


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_and_a_failure_at_every_write_step(command, place, tmp_path, survey_file, capsys):
    base = tmp_path / "base"
    pack([write_session(tmp_path / "old", name) for name in "ab"], base)
    if command in ("compact", "prune"):
        cli("survey", base, "--surveys", survey_file, "--write")
    if command == "compact":
        pack(write_session(tmp_path / "changed", "a", text="changed"), base)
    for name in "bc":
        write_session(tmp_path / "new", name, text="new")
    arguments = [each.format(new=tmp_path / "new", survey=survey_file, store="{store}") for each in COMMANDS[command]]

    def rerun(store):
        cli(*(each.replace("{store}", store) for each in arguments))
        return contents(store)

    old, new = contents(base), rerun(finished := copy_store(base, tmp_path / "finished"))
    assert (old == new) == (command == "compact")
    killed = killed_at_each_step(base, f"{place}/killed", arguments)
    failed = list(failed_at_each_step(base, f"{place}/failed", arguments, capsys))
    assert len(killed) == len(failed) >= 4
    # Reading is far cheaper on disk. The store with the most files left in it is also finished where it is.
    left = {on_disk(each, tmp_path / "left" / str(at)): each for at, each in enumerate(killed + failed)}
    states = [contents(store) for store in left]
    assert all(state in (old, new) for state in states) and old in states and new in states
    # Many steps leave the same files, but for their random names.
    by_shape = {tuple(sorted(re.sub("[0-9a-f]{8,}", "", name) for name in files_of(each))): each for each in left}
    for store in {*by_shape.values(), left[by_shape[max(by_shape, key=len)]]}:
        assert rerun(store) == new, store
        result = verify(store)
        assert not result.bad_files
        if command in ("compact", "prune"):
            assert len(files_of(store)) - result.uncommitted_files == len(files_of(finished)), store


def test_a_first_pack_that_was_killed_leaves_a_store_to_pack_into(tmp_path):
    (tmp_path / "store" / "commits").mkdir(parents=True)
    (tmp_path / "store" / "commits" / f"1-{'a' * 20}-{'b' * 8}.json.{'c' * 20}.tmp").write_text("{")
    assert pack(write_session(tmp_path, "a"), tmp_path / "store").packed == 1


def test_a_file_that_the_system_cuts_short_is_not_left_behind(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command = [*COMMAND, "pack", write_session(tmp_path, "a"), "--out", tmp_path / "store"]
    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 2 and "Cannot write" in done.stderr and "Traceback" not in done.stderr
    assert files_of(tmp_path / "store") == []


def test_a_writer_that_has_run_for_half_a_day_commits_nothing(tmp_path, monkeypatch):
    pack(write_session(tmp_path, "a"), tmp_path / "store")
    pack(write_session(tmp_path, "b"), tmp_path / "store")
    before, start = contents(tmp_path / "store"), time.time_ns()

    def half_a_day_passes(done, total):
        monkeypatch.setattr(time, "time_ns", lambda: start + 13 * 3600 * 10**9)

    for write in (partial(pack, write_session(tmp_path, "c")), compact):
        with pytest.raises(TrailsiftError, match="over 12 hours ago"):
            write(tmp_path / "store", progress=half_a_day_passes)
        monkeypatch.undo()
    assert contents(tmp_path / "store") == before
