"""`--cluster`, with a real Dask scheduler and two worker processes on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from support import cli
from support.junit import FAILING_SURVEY, write_builds
from support.s3 import free_ports
from support.shop import RECORDINGS
from support.stores import contents, write_session

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

# The first worker to meet the session dies in the middle of its task.
FATAL_SURVEY = """
import os, signal
from trailsift.surveys import Finding, survey


@survey
def counts(session):
    if session.summary.id == "s3" and os.path.exists({trigger!r}):
        os.unlink({trigger!r})
        os.kill(os.getpid(), signal.SIGKILL)
    yield Finding(session.summary.id, evidence=list(session.tools))
"""


class Cluster:
    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        [port] = free_ports(1)
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("scheduler", "--port", port)
        options = ("--nthreads", 1, "--no-nanny", "--local-directory", folder)
        self.workers = [self._start("worker", self.address, *options) for _ in range(2)]
        with distributed.Client(self.address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

    def _start(self, role, *arguments):
        loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *loopback, *map(str, arguments)]
        process = self._stack.enter_context(subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path)


def report(*arguments):
    document = json.loads(cli("survey", *arguments, "--format", "json").stdout)
    return {name: value for name, value in document.items() if name != "generatedAt"}


def test_a_cluster_gives_what_one_machine_gives_also_when_a_worker_is_killed(cluster, demo, tmp_path):
    on_cluster = ("--cluster", cluster.address, "--jobs", 4)
    for number in range(8):
        write_session(tmp_path / "in", f"s{number}", rich=True)
    cli("pack", tmp_path / "in", "--out", tmp_path / "local", "--keep", "all")
    cli("pack", tmp_path / "in", "--out", tmp_path / "store", "--keep", "all", *on_cluster)
    assert contents(tmp_path / "store") == contents(tmp_path / "local")
    assert report(demo.store, "--surveys", demo.surveys, *on_cluster) == report(
        demo.store, "--surveys", demo.surveys, "-j", 1
    )

    history, from_path = write_builds(tmp_path / "junit"), ("--tags-from", "{branch}/{build}")
    cli("pack", history, "--out", tmp_path / "junit-local", *from_path)
    cli("pack", history, "--out", tmp_path / "junit-store", *from_path, *on_cluster)
    assert contents(tmp_path / "junit-store") == contents(tmp_path / "junit-local")
    (tmp_path / "failing_survey.py").write_text(FAILING_SURVEY)
    for source in (history, tmp_path / "junit-store"):
        arguments = (source, "--surveys", tmp_path / "failing_survey.py")
        assert (found := report(*arguments, *on_cluster)) == report(*arguments, "-j", 1)
        assert sum(len(session["findings"]) for session in found["sessions"]) == 9

    for recorded in (RECORDINGS / "1.66", RECORDINGS / "pytest"):
        stores = [tmp_path / f"{recorded.name}-{where}" for where in ("local", "store")]
        cli("pack", recorded, "--out", stores[0])
        cli("pack", recorded, "--out", stores[1], *on_cluster)
        assert contents(stores[1]) == contents(stores[0]) != {}
        assert report(recorded, "--builtin", *on_cluster) == report(recorded, "--builtin", "-j", 1)

    trigger = tmp_path / "trigger"
    (tmp_path / "fatal_survey.py").write_text(FATAL_SURVEY.format(trigger=str(trigger)))
    arguments = (tmp_path / "store", "--surveys", tmp_path / "fatal_survey.py")
    expected = report(*arguments)
    trigger.touch()
    assert report(*arguments, *on_cluster, "--write") == expected
    assert [worker.poll() for worker in cluster.workers].count(None) == 1
    assert all(session["results"] == {"counts": [name]} for name, session in contents(tmp_path / "store").items())

    trigger.touch()
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        assert "has no workers" in cli("survey", *arguments, *on_cluster, code=2).stderr
        cluster.scheduler.kill()
        cluster.scheduler.wait()
        assert "No Dask scheduler answers" in cli("survey", *arguments, *on_cluster, code=2).stderr


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = cli("pack", write_session(tmp_path, "a"), "--out", tmp_path / "store", "--cluster", "unused", code=3)
    assert "needs Dask, from the extra [cluster]" in done.stderr
