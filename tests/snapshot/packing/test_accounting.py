"""Whatever is under an input is packed, listed as unreadable, or counted in a note."""

import bz2
import gzip
import io
import lzma
import os
import signal
import subprocess
import tarfile
import time
import zipfile

import pytest
import zstandard

from support import COMMAND, cli
from support.stores import contents, write_session, write_zip
from trailsift.snapshot import limits, pack
from trailsift.snapshot.text import over_limit

COMPRESSIONS = {
    ".tar": bytes,
    ".tar.gz": gzip.compress,
    ".TGZ": gzip.compress,
    ".tar.bz2": bz2.compress,
    ".tar.xz": lzma.compress,
    ".tar.zst": zstandard.compress,
    "": gzip.compress,
}
JUNIT = b'<testsuite timestamp="2026-01-05T04:00:00"><testcase classname="Cart" name="adds"/></testsuite>'


def tar_of(*directories):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for directory in directories:
            tar.add(directory, directory.name)
    return buffer.getvalue()


def zip_of(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.fixture
def inputs(tmp_path):
    """A folder with one sound session in it."""
    return write_session(tmp_path / "in", "beside").parent


@pytest.mark.parametrize("ending", COMPRESSIONS)
def test_a_tar_is_read_loose_and_in_a_zip_and_is_unreadable_when_cut(ending, inputs, tmp_path):
    loose, zipped, cut = (COMPRESSIONS[ending](tar_of(write_session(tmp_path, name))) for name in "abc")
    (inputs / f"loose{ending}").write_bytes(loose)
    (inputs / "outer.zip").write_bytes(zip_of({f"logs/inner{ending}": zipped}))
    (inputs / f"cut{ending}").write_bytes(cut[: min(len(cut) // 2, 3072)])
    result = pack(inputs, tmp_path / "store")
    assert sorted(contents(tmp_path / "store")) == ["a", "b", "beside"]
    assert [(os.path.basename(each.path), "cut off" in each.message) for each in result.unreadable] == [
        (f"cut{ending}", True)
    ]


def test_a_damaged_header_does_not_pass_for_the_end_of_a_tar(inputs, tmp_path):
    data = bytearray(tar_of(write_session(tmp_path, "a"), write_session(tmp_path, "lost")))
    data[data.index(b"lost/\0") + 1] ^= 1
    (inputs / "runs.tar").write_bytes(data)
    assert "runs.tar" in pack(inputs, tmp_path / "store").unreadable[0].path


def test_archives_are_known_by_their_content(inputs, tmp_path):
    write_zip(inputs / "artifact", write_session(tmp_path, "a"))
    (inputs / "results.xml.gz").write_bytes(gzip.compress(JUNIT))
    (inputs / "more.bin").write_bytes(b"7z\xbc\xaf\x27\x1c...")
    result = pack(inputs, tmp_path / "store")
    assert result.packed == 3
    assert [each.message for each in result.unreadable] == ["7z archives are not read; unpack it first"]


@pytest.mark.parametrize("kept_after", [0, 10, 200])
def test_a_zip_that_is_cut_after_an_inner_zip_is_not_taken_for_that_one(kept_after, inputs, tmp_path):
    first, second = (write_zip(tmp_path / f"{name}.zip", write_session(tmp_path, name)).read_bytes() for name in "ab")
    whole = zip_of({"a.zip": first, "b.zip": second})
    (inputs / "all.zip").write_bytes(whole[: whole.index(first) + len(first) + kept_after])
    assert "all.zip: it is not a whole zip" in cli("pack", inputs, "--out", tmp_path / "store", code=2).stderr


def test_where_gradle_writes_is_searched(inputs, tmp_path):
    results = inputs / "app/build/outputs/androidTest-results/connected/debug/flavors/free"
    results.mkdir(parents=True)
    (results / "TEST-Cart.xml").write_bytes(JUNIT)
    write_session(inputs / "app/build/logs", "a")
    (inputs / "app/build/app.apk").write_bytes(zip_of({"assets/TEST-sample.xml": JUNIT.replace(b"adds", b"sample")}))
    result = pack(inputs, tmp_path / "store")
    assert (result.packed, result.unreadable) == (3, [])


def test_what_is_not_test_output_is_counted(inputs, tmp_path):
    for name in ("notes.txt", "a.png", "b.png", "c.png"):
        (inputs / name).write_text("x")
    write_session(inputs / "node_modules" / "fixtures", "theirs")
    said = cli("pack", inputs, "--out", tmp_path / "store").stderr
    assert f"Passed over 4 files that are not test output: {inputs}/a.png, " in said
    assert f"Did not search 1 folder of packages or tools' files: {inputs}/node_modules." in said
    assert list(contents(tmp_path / "store")) == ["beside"]


def test_a_dangling_link_is_unreadable(inputs, tmp_path):
    (inputs / "shard2").symlink_to(tmp_path / "gone")
    assert "shard2: it is a link to something that is not there" in cli("failures", inputs, code=2).stderr


def test_sessions_past_the_depth_limit_fail_a_gate(inputs):
    write_session(inputs.joinpath(*"d" * limits.FOLDER_DEPTH), "deep", outcome="Failed")
    done = cli("survey", inputs, "--builtin", "--survey", "failed_steps", "--format", "json", code=2)
    assert f"past the limit of {limits.FOLDER_DEPTH} folders down" in done.stdout


def test_a_store_inside_a_tar_is_read(tmp_path):
    pack(write_session(tmp_path, "a"), tmp_path / "store")
    (tmp_path / "store.tgz").write_bytes(gzip.compress(tar_of(tmp_path / "store")))
    assert cli("sql", tmp_path / "store.tgz", "SELECT name FROM tools", "--format", "csv").stdout == "name\ntap\n"


def test_a_limit_is_never_said_to_equal_what_is_over_it():
    assert over_limit((4 << 20) + 1, 4 << 20) == "4,194,305 bytes, over the limit of 4,194,304 bytes"
    assert over_limit(5_000_000, 4 << 20) == "5.0 MB, over the limit of 4.2 MB"


STALLS = """
import os, pathlib, time
from trailsift.surveys import survey

@survey
def stalls(session):
    pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    while True:
        pass
"""


@pytest.mark.parametrize("work", ["survey", "sql"])
def test_sigterm_leaves_no_worker_and_no_temporary_file(work, inputs, tmp_path):
    (inputs / "more.tgz").write_bytes(gzip.compress(tar_of(write_session(tmp_path, "a"))))
    (tmp_path / "stall_survey.py").write_text(STALLS)
    (scratch := tmp_path / "scratch").mkdir()
    arguments = {
        "survey": ["--surveys", tmp_path / "stall_survey.py", "--jobs", "2"],
        "sql": ["SELECT count(*) FROM sessions, range(1000000000000000)"],
    }[work]

    def has_begun():
        return len(list(tmp_path.glob("*.pid"))) == 2 or any(scratch.glob("*/receipts/*"))

    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen([*COMMAND, work, inputs, *arguments], env=environment, stderr=subprocess.PIPE) as process:
        try:
            deadline = time.monotonic() + 60
            while not has_begun():
                assert time.monotonic() < deadline and process.poll() is None
                time.sleep(0.02)
            process.terminate()
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, b"Traceback" in said) == (128 + signal.SIGTERM, False)
    assert list(scratch.iterdir()) == []
    for worker in tmp_path.glob("*.pid"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(worker.stem), 0)
