"""Stores and inputs on a real S3 server."""

import json
import random

import pytest

from support import cli, trailsift
from support.stores import contents, copy_store, files_of, write_session, write_zip
from trailsift.engine import open_store
from trailsift.snapshot import StoreError, pack
from trailsift.snapshot.inputs.s3 import S3Storage
from trailsift.snapshot.store.shard import StoredShard
from trailsift.snapshot.store.state import StoreState


def test_every_command_answers_from_s3_as_from_disk(s3, demo, tmp_path):
    local, remote = str(demo.store), copy_store(demo.store, f"{s3}/it's a [store]*")
    session, trail = open_store(local).sql("SELECT session_id, test_key FROM sessions WHERE failed ORDER BY 1").row(0)
    builds = open_store(local).sql("SELECT DISTINCT build FROM sessions ORDER BY 1")["build"]
    for command, *rest in (
        ["info"],
        ["verify"],
        ["sql", "SELECT path, count(*) FROM network GROUP BY 1 ORDER BY 1", "--where", "failed"],
        ["survey", "--surveys", demo.surveys, "--format", "summary", "--outcome", "failed", "--jobs", 1],
        ["flaky"],
        ["failures"],
        ["why", trail],
        ["diff", "--base", builds[0], "--head", builds[1]],
        ["show", session],
        ["compact", "--dry-run"],
        ["prune", "--outcome", "failed", "--dry-run"],
    ):
        assert cli(command, remote, *rest).stdout.replace(remote, local) == cli(command, local, *rest).stdout
    for command in ("report", "index"):
        cli(command, remote, "--outcome", "failed", "--build", builds[-1], cwd=tmp_path)
    assert len(list(tmp_path.rglob("*.html"))) >= 2


def test_archives_and_stores_on_s3_are_inputs(s3, tmp_path):
    sessions = [write_session(tmp_path, name, rich=True) for name in "abc"]
    inputs = S3Storage(f"{s3}/in")
    inputs.write("job 1/a.zip", write_zip(tmp_path / "a.zip", sessions[0]).read_bytes())
    inputs.write("job 2/b.zip", write_zip(tmp_path / "b.zip", sessions[1]).read_bytes())
    inputs.write("job 2/cut.zip", b"PK\3\4")
    inputs.write("loose/001_TrailblazeToolLog.json", b"{}")
    pack(sessions[2], f"{s3}/in/job 3")
    pack(sessions, tmp_path / "expected")
    done = trailsift("pack", f"{s3}/in/", "--out", f"{s3}/store", "--jobs", 2, "--format", "json", code=2)
    assert [each["path"] for each in json.loads(done.stdout)["unreadable"]] == [
        f"{s3}/in/job 2/cut.zip",
        f"{s3}/in/loose",
    ]
    assert contents(f"{s3}/store") == contents(tmp_path / "expected")
    assert pack(f"{s3}/in/job 1/a.zip", f"{s3}/store").unchanged == 1


@pytest.fixture
def wide(s3, tmp_path):
    """Two shards, in each of which one column is nearly all of `tools`."""
    for name in "ab":
        pack(write_session(tmp_path, name, text=random.Random(name).randbytes(600_000).hex()), s3)
    return s3


def test_reads_fetch_only_the_columns_and_shards_they_need(wide, monkeypatch):
    fetched, real = {}, S3Storage.read_range

    def counting(storage, name, start, length):
        data = real(storage, name, start, length)
        fetched[name] = fetched.get(name, 0) + len(data)
        return data

    monkeypatch.setattr(S3Storage, "read_range", counting)
    shard = next(each for each in StoreState(wide).live_shards() if "a" in each.session_ids)
    for read in (
        lambda: cli("sql", wide, "SELECT name FROM tools", "--where", "session_id = 'a'"),
        lambda: StoredShard(shard).row_groups("tools")[0].column("name"),
    ):
        fetched.clear()
        read()
        [name] = [name for name in fetched if not name.startswith(("commits/", "entries/", "sessions/"))]
        assert name == shard.entry.file_name("tools")
        assert fetched[name] < shard.entry.files["tools"].bytes / 2


@pytest.mark.parametrize("damage", ["missing", "flipped", "cut"])
def test_damage_names_the_file(damage, wide, survey_file):
    storage, name = S3Storage(wide), next(name for name in files_of(wide) if name.startswith("tools/"))
    data = bytearray(storage.read(name))
    data[len(data) // 2] ^= 1
    storage.delete(name) if damage == "missing" else storage.write(
        name, bytes(data if damage == "flipped" else data[:9])
    )
    for command, *rest in (["sql", "SELECT max(args) FROM tools"], ["survey", "--surveys", survey_file], ["verify"]):
        done = cli(command, wide, *rest, code=2)
        assert storage.path(name) in done.stderr + done.stdout and "Traceback" not in done.stderr
    with pytest.raises(StoreError, match=name):
        open_store(wide).table("tools").collect()


def test_a_wrong_place_or_key_is_explained(s3, tmp_path):
    session = write_session(tmp_path, "a")
    assert "is not a store" in cli("verify", f"{s3}/nothing", code=3).stderr
    assert "no such file" in cli("pack", f"{s3}/nothing.zip", "--out", tmp_path / "store", code=3).stderr
    assert "bucket does not exist" in cli("pack", session, "--out", "s3://unmade/store", code=2).stderr
    refused = cli("pack", session, "--out", s3, env={"AWS_SECRET_ACCESS_KEY": "wrong"}, code=2)
    assert "your AWS credentials" in refused.stderr
