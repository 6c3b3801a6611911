"""Kills, full disks and I/O errors: the store opens in its old state or its new one, and a rerun finishes the job."""

import errno
import itertools
import os
import re
import resource
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from support import COMMAND, ROOT, cli
from support.faults import arm
from support.stores import contents, copy_store, files_of, write_session
from trailsift.cli.main import run
from trailsift.snapshot import TrailsiftError, compact, pack, verify
from trailsift.snapshot.parallel.workers import map_in_order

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
    # Many steps leave the same files, but for their random names.
    by_shape = {
        tuple(sorted(re.sub("[0-9a-f]{8,}", "", name) for name in files_of(each))): each for each in killed + failed
    }
    states = [contents(store) for store in killed + failed]
    assert all(state in (old, new) for state in states) and old in states and new in states
    for store in by_shape.values():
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


STALLING_SURVEY = """
import os, pathlib, time
from trailsift.surveys import survey


@survey
def stalls(session):
    pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    time.sleep(600)
"""


def _is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().split()[2] != "Z"


def _until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="it looks at /proc")
@pytest.mark.parametrize("event", ["worker dies", "ctrl-c", "parent dies"])
def test_a_run_that_is_cut_short_ends_and_leaves_no_worker(event, tmp_path):
    sessions = [write_session(tmp_path, name) for name in "ab"]
    (tmp_path / "stall_survey.py").write_text(STALLING_SURVEY)
    command = [*COMMAND, "survey", *sessions, "--surveys", tmp_path / "stall_survey.py", "--jobs", "2"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
    ) as process:
        try:
            _until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
            workers = [int(path.stem) for path in tmp_path.glob("*.pid")]
            if event == "ctrl-c":
                os.killpg(process.pid, signal.SIGINT)
            else:
                os.kill(max(workers) if event == "worker dies" else process.pid, signal.SIGKILL)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    _until(lambda: not any(map(_is_running, workers)))
    assert stdout == "" and "Traceback" not in stderr
    assert process.returncode == {"worker dies": 2, "ctrl-c": 130, "parent dies": -signal.SIGKILL}[event]
    assert ("A worker process died (signal 9)" in stderr) == (event == "worker dies")


@pytest.mark.parametrize(
    "prelude", ["", "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"]
)
def test_workers_start_from_an_unguarded_script_with_or_without_threads(prelude, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"{prelude}\nimport os\nfrom trailsift.snapshot.parallel.workers import map_in_order\nprint('started')\n"
        "answers = list(map_in_order(lambda n: (n * n, os.getpid(), print('noise')), range(9), 2))\n"
        "print([each[0] for each in answers], len({each[1] for each in answers} - {os.getpid()}))"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.stdout == "started\n[0, 1, 4, 9, 16, 25, 36, 49, 64] 2\n", done.stderr


def test_an_error_in_a_worker_reaches_the_caller_after_the_results_before_it():
    results = map_in_order(int, ["1", "2", "three", "4"], 2)
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(ValueError, match="three"):
        next(results)
