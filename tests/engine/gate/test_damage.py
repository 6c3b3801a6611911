"""Take a batch on which every gate exits 1, and damage one file: no gate then exits 0.

The kinds of damage that cannot be known are listed in docs/limits.md, and are not made here.
"""

import contextlib
import gzip
import io
import json
import os
import random
import re
import shutil

import pytest

from trailsift.cli.main import run
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import pack

SEEDS = int(os.environ.get("TRAILSIFT_TEST_SEEDS", 2))
CRASH = ["1790003600.500  41  41 E AndroidRuntime: FATAL EXCEPTION: main", "Process: com.example.app, PID: 41"]
GATES = [
    ["gate", "--head", "2"],
    ["diff", "--base", "1", "--head", "2", "--fail-on", "newly-failing"],
    ["survey", "--builtin", "--fail-on", "server_errors", "--build", "2", "--platform", "android"],
    ["survey", "--builtin", "--fail-on", "failed_steps", "--outcome", "failed"],
    ["survey", "--builtin", "--fail-on", "crashes"],
]


def exits(inputs):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        return [run([gate[0], str(inputs), *gate[1:]]) for gate in GATES]


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    root = tmp_path_factory.mktemp("batch")
    for build, name in ((1, "pay"), (1, "menu"), (2, "menu"), (2, "pay")):
        fails = (build, name) == (2, "pay")
        began, outcome = SessionBuilder.START_MS + (build - 1) * 3_600_000, "FAILED" if fails else "PASSED"
        session = SessionBuilder(trail_id=name, build=build, started_at=began, outcome=outcome)
        session.request("GET", "/menu").request("POST", "/pay", 500 if fails else 200)
        session.step("Pay", "failed" if fails else "complete").file("session_result.json", {"outcome": outcome})
        session.device_log("1790003600.100  41  41 I App: started", *CRASH * fails)
        if fails:
            session.event("crash", {"kind": "jvm", "summary": "FATAL EXCEPTION: main"})
        session.write(root / "sessions" / str(build), f"{name}{build}")
    for build in "12":
        pack(root / "sessions" / build, root / "store")
    assert exits(root / "sessions") == exits(root / "store") == [1] * len(GATES)
    return root


def cut(file, pick):
    data = file.read_bytes().rstrip()
    file.write_bytes(data[: pick.choice([at for at in range(1, len(data)) if b"\n" not in data[at - 1 : at + 1]])])


def compressed(file, pick):
    file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()


def moved_to_logcat(file, pick):
    shutil.copy(file, file.with_name("logcat.txt"))
    file.write_text("")


def rewritten(pattern, replacement):
    return lambda file, pick: file.write_text(re.sub(pattern, replacement, file.read_text()))


def zeroed(file, pick):
    file.write_bytes(bytes(file.stat().st_size))


def dangling(file, pick):
    file.unlink()
    file.symlink_to("gone")


DAMAGE = {
    "cut JSON": ("*.json", cut),
    "cut lines": ("**/*.ndjson", cut),
    "zeroed": ("**/*.*", zeroed),
    "dangling": ("**/*.*", dangling),
    "a log removed": ("00[1-3]_*.json", lambda file, pick: file.unlink()),
    "compressed": ("device.log", compressed),
    "moved": ("device.log", moved_to_logcat),
    "quoted status": ("network.ndjson", rewritten(r'"statusCode": ?(\d+)', r'"statusCode":"\1"')),
    "seconds": ("network.ndjson", rewritten(r'("timestampMs": ?\d{10})\d{3}', r"\1")),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_one_damaged_file_of_the_failing_run(kind, batch, tmp_path):
    pattern, damage = DAMAGE[kind]
    names = sorted(file.relative_to(batch / "sessions") for file in (batch / "sessions/2/pay2").glob(pattern))
    pick = random.Random(f"{kind}{SEEDS}")
    for at, name in enumerate(pick.sample(names, min(SEEDS, len(names)))):
        damaged = shutil.copytree(batch / "sessions", tmp_path / str(at))
        damage(damaged / name, pick)
        assert (
            (damaged / name).is_symlink()
            or not (damaged / name).exists()
            or (damaged / name).read_bytes() != (batch / "sessions" / name).read_bytes()
        )
        if pick.random() < 0.5 and not pack(damaged, tmp_path / f"store{at}").unreadable:
            damaged = tmp_path / f"store{at}"
        assert set(exits(damaged)) <= {1, 2}, name


def test_one_file_removed_from_a_store(batch, tmp_path):
    commit = max((batch / "store" / "commits").iterdir())
    shard = json.loads(commit.read_bytes())["shards"][0]["id"]
    others = sorted([*(batch / "store").glob(f"*/{shard}.*"), *(batch / "store").glob("receipts/*")])
    for at, file in enumerate([commit, *random.Random(SEEDS).sample(others, min(SEEDS + 1, len(others)))]):
        damaged = shutil.copytree(batch / "store", tmp_path / str(at))
        (damaged / file.relative_to(batch / "store")).unlink()
        assert set(exits(damaged)) <= {1, 2}, file
