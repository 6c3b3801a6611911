"""Workers that are forked, as on Linux, and spawned, as on macOS and Windows: the same results and endings."""

import gzip
import json
import os
import re
import signal
import subprocess
import sys
import time
from base64 import b64decode
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import cli
from support.junit import write_builds
from support.shop import RECORDINGS
from support.stores import SURVEY, contents, copy_store, write_session, write_zip
from trailsift.snapshot import pack
from trailsift.snapshot.parallel.workers import map_in_order

# Beside another thread no process is forked, on any system.
STARTS = {
    "fork": "",
    "spawn": "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks, and has /proc")
each_start = pytest.mark.parametrize("start", [pytest.param("fork", marks=on_linux), "spawn"])


def script(start, code):
    return [sys.executable, "-c", f"{STARTS[start]}\n{code}"]


# The command line, with a task for each shard however small. At its end it says how its workers were started.
COMMAND = """
import atexit, sys
from multiprocessing.process import BaseProcess
from trailsift.cli.main import main
from trailsift.engine.inputs import portions
from trailsift.snapshot.store import rewrite_task

portions.SHARD_BYTES = rewrite_task.SHARD_BYTES = 1
started, start = [], BaseProcess.start
BaseProcess.start = lambda process: (started.append(type(process).__name__), start(process))
atexit.register(lambda: print(*started, sep=",", file=sys.stderr))
main()
"""


def in_workers(start, *arguments):
    command = [*script(start, COMMAND), *map(str, arguments), "--jobs", "2"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    workers = done.stderr.splitlines()[-1].split(",")
    assert len(workers) >= 2 and {"fork": "ForkProcess", "spawn": "LokyProcess"}[start] == workers[0]
    return done


def in_one_process(*arguments):
    return cli(*arguments, "--jobs", 1)


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """Every format, in directories and a zip, and a survey whose file imports another beside it."""
    root = tmp_path_factory.mktemp("batch")
    for number in range(6):
        write_session(root / "runs", f"s{number}", rich=True, outcome="Failed" if number % 3 else "Succeeded")
    write_zip(root / "runs" / "zipped.zip", write_session(root, "zipped", rich=True))
    write_builds(root / "runs" / "junit")
    (root / "surveys").mkdir()
    (root / "surveys" / "words.py").write_text("VERB = 'pressed'")
    source = SURVEY.replace("tapped {tool.args['text']}", "{VERB} {tool.args.get('text')}")
    (root / "surveys" / "taps_survey.py").write_text(f"from words import VERB\n{source}")
    inputs = [root / "runs", RECORDINGS / "1.66"]
    for each in inputs:
        in_one_process("pack", each, "--out", root / "store", "--keep", "all")
    return SimpleNamespace(inputs=inputs, store=root / "store", surveys=("--surveys", root / "surveys"))


@each_start
def test_pack_writes_what_one_process_writes(start, batch, tmp_path):
    in_workers(start, "pack", *batch.inputs, "--out", tmp_path / "store", "--keep", "all")
    assert (found := contents(tmp_path / "store")) == contents(batch.store) and len(found) > 25


@each_start
def test_compact_writes_what_one_process_writes(start, tmp_path):
    for name in "ab":
        pack(write_session(tmp_path, name, rich=True), tmp_path / "one", keep="all", redact=False)
    in_workers(start, "compact", workers := copy_store(tmp_path / "one", tmp_path / "workers"), "--redact")
    assert "hunter2" in str(contents(tmp_path / "one"))
    in_one_process("compact", tmp_path / "one", "--redact")
    assert contents(workers) == contents(tmp_path / "one") and "hunter2" not in str(contents(workers))


@each_start
@pytest.mark.parametrize("source", ["files", "store"])
def test_a_survey_finds_what_one_process_finds(start, source, batch):
    arguments = "survey", *(batch.inputs if source == "files" else [batch.store]), *batch.surveys
    arguments += "--builtin", "--format", "json"
    found, expected = (
        json.loads(done.stdout) | {"generatedAt": None}
        for done in (in_workers(start, *arguments), in_one_process(*arguments))
    )
    assert found == expected and "pressed button of zipped" in json.dumps(found["labels"])


def unpacked(block):
    return gzip.decompress(b64decode(block[0])).decode(errors="replace")


def report_by(run, batch, folder):
    """Its files, with the page's blocks unpacked, less the time at which they were made."""
    run("report", batch.inputs[0], *batch.surveys, "--explain", 0, "--output-dir", folder)
    texts = {file.name: file.read_text("utf-8") for file in folder.iterdir()}
    texts["report.html"] = re.sub(r"H4sI[\w+/=]+", unpacked, texts["report.html"])
    return {name: re.sub(r'generated(At\w*": ?| )[^,\n]+', "", text) for name, text in texts.items()}


@pytest.fixture(scope="module")
def report_of_one_process(batch, tmp_path_factory):
    return report_by(in_one_process, batch, tmp_path_factory.mktemp("report"))


@each_start
def test_a_report_holds_what_one_process_puts_in_it(start, batch, report_of_one_process, tmp_path):
    assert "body button of zipped" in report_of_one_process["report.html"]
    assert report_by(partial(in_workers, start), batch, tmp_path) == report_of_one_process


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


@on_linux
@each_start
@pytest.mark.parametrize("event", ["worker dies", "ctrl-c", "parent dies"])
def test_a_run_that_is_cut_short_ends_and_leaves_no_worker(start, event, tmp_path):
    sessions = [write_session(tmp_path, name) for name in "ab"]
    (tmp_path / "stall_survey.py").write_text(STALLING_SURVEY)
    command = [*script(start, COMMAND), "survey", *sessions, "--surveys", tmp_path / "stall_survey.py", "--jobs", "2"]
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


@each_start
def test_workers_start_from_an_unguarded_script(start, tmp_path):
    (tmp_path / "script.py").write_text(
        f"{STARTS[start]}\nimport os\nfrom trailsift.snapshot.parallel.workers import map_in_order\nprint('started')\n"
        "answers = list(map_in_order(lambda n: (n * n, os.getpid(), print('noise')), range(9), 2))\n"
        "print([each[0] for each in answers], len({each[1] for each in answers} - {os.getpid()}))"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=120)
    assert done.stdout == "started\n[0, 1, 4, 9, 16, 25, 36, 49, 64] 2\n", done.stderr


def test_an_error_in_a_worker_reaches_the_caller_after_the_results_before_it():
    results = map_in_order(int, ["1", "2", "three", "4"], 2)
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(ValueError, match="three"):
        next(results)


DIES_WHILE_SENDING = """
import os, signal
from multiprocessing.connection import Connection
from trailsift.snapshot.parallel.workers import map_in_order

def send_half(pipe, data):
    os.write(pipe.fileno(), data[: len(data) // 2])
    os.kill(os.getpid(), signal.SIGKILL)

def task(number):
    Connection._send = send_half
    return bytes(1000)

list(map_in_order(task, range(2), 2))
"""


@each_start
def test_a_worker_that_dies_while_it_sends_its_result_is_noticed(start):
    done = subprocess.run(script(start, DIES_WHILE_SENDING), capture_output=True, text=True, timeout=120)
    assert "A worker process died (signal 9)" in done.stderr
