"""`verify`, `compact` and `prune`."""

import json
import os
import time

import pyarrow.parquet as pq
import pytest

from support import cli
from support.stores import contents, files_of, stored_results, write_session
from trailsift.engine import open_store
from trailsift.snapshot import SessionFilter, StoreError, compact, pack, prune, verify
from trailsift.snapshot.store.state import StoreState


@pytest.fixture
def store(tmp_path, survey_file):
    """Four sessions in three packs, one of them replaced, with every part kept for some, and stored findings."""
    store = tmp_path / "store"
    sessions = [write_session(tmp_path / "in", name, day=day, rich=True) for day, name in enumerate("abcd", 1)]
    pack(sessions[:2], store, keep="all")
    pack(sessions[2:], store)
    for _ in range(2):
        cli("survey", store, "--surveys", survey_file, "--write")
    pack(write_session(tmp_path / "in", "b", day=2, rich=True, outcome="Failed", text="changed"), store)
    return store


def later(monkeypatch, hours):
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + hours * 3600 * 10**9)


def all_text(store):
    """Every string in every file, with those of dictionaries that no row uses."""
    found = []
    for path in store.rglob("*.parquet"):
        columns = map(pq.read_metadata(path).row_group(0).column, range(pq.read_metadata(path).num_columns))
        names = [each.path_in_schema for each in columns if each.has_dictionary_page]
        table = pq.ParquetFile(path, read_dictionary=names).read(use_threads=False)
        found += [str(getattr(chunk, "dictionary", chunk).to_pylist()) for column in table for chunk in column.chunks]
    return "".join(found)


def test_compact_changes_no_answer(store):
    before, dropped = contents(store), "SELECT count(*) FROM network WHERE response_body_dropped"
    result = compact(store, grace="0")
    assert (result.shards_before, result.shards_after, result.copies_cleared) == (3, 1, 1)
    assert contents(store) == before
    assert open_store(store).sql(dropped).item() == 2
    assert "was dropped" in cli("sql", store, "SELECT response_body FROM network", code=2).stderr
    assert len(os.listdir(store / "commits")) == len(os.listdir(store / "results")) == 1
    assert sorted(row["session_id"] for row in stored_results(StoreState(str(store)))) == ["a", "c", "d"]
    assert "button of b" not in all_text(store)
    # The home screen is in two sessions, and is kept once.
    assert pq.read_metadata(next((store / "trees").iterdir())).num_rows == 3
    files = files_of(store)
    compact(store, grace="0")
    assert files_of(store) == files


def test_replaced_files_stay_for_the_grace_and_abandoned_ones_for_a_day(store, monkeypatch):
    abandoned = [store / "tools" / f"{'a' * 20}.parquet", store / "commits" / f"1-ab.json.{'c' * 20}.tmp"]
    foreign = store / "tools" / "notes.parquet"
    for path in (*abandoned, foreign):
        path.write_text("x")
    abandoned.append(store / "writers" / f"{'a' * 8}.txt")
    abandoned[-1].touch()
    reader = open_store(store)
    assert compact(store).deleted_files == 0
    assert reader.sql("SELECT count(*) FROM tools").item() == 4
    later(monkeypatch, 2)
    assert compact(store).waiting_bytes == 2
    assert verify(store).uncommitted_files == 3
    later(monkeypatch, 24)
    assert compact(store).deleted_files == 2
    assert foreign.exists() and not any(path.exists() for path in abandoned)
    assert len(files_of(store)) == verify(store).files + len(["commit", "receipt", foreign])


def test_a_reader_that_outlives_its_shards_fails_by_name(store):
    from trailsift.snapshot.store.shard import StoredShard

    shard = StoredShard(StoreState(str(store)).live_shards()[0])
    compact(store, grace="0")
    with pytest.raises(StoreError, match=r"tools/\w+\.parquet is missing\. If the store was compacted"):
        shard.rows("tools")


@pytest.mark.parametrize("command", [["compact"], ["prune", "--outcome", "failed"]])
def test_a_dry_run_changes_nothing_and_foretells_the_real_one(command, store):
    files, arguments = files_of(store), [*command, store, "--grace", "0", "--format", "json"]
    foretold = cli(*arguments, "--dry-run").stdout
    assert files_of(store) == files
    assert foretold.replace('"dryRun": true', '"dryRun": false') == cli(*arguments).stdout


@pytest.mark.parametrize(
    ("choice", "left"),
    [
        (["--before", "2026-01-03"], "cd"),
        (["--before", "1s"], ""),
        (["--session", "a", "--session", "d"], "bc"),
        (["--outcome", "failed"], "acd"),
        (["--where", "session_id > 'b'"], "ab"),
        (["--where", "false"], "abcd"),
    ],
)
def test_prune_removes_sessions_and_every_trace_of_them(choice, left, store, tmp_path):
    before = contents(store)
    assert f"leaving {len(left)}" in cli("prune", store, *choice, "--grace", "0").stdout
    assert contents(store) == {name: before[name] for name in left}
    text = all_text(store)
    assert {name for name in "acd" if f"button of {name}" in text} == set(left) - {"b"}
    assert pack(tmp_path / "in", store).pruned == 4 - len(left)


def test_a_pruned_session_comes_back_only_with_new_content(store, tmp_path):
    prune(store, SessionFilter(session_ids=["b"]), grace="0")
    assert pack(write_session(tmp_path / "first", "b", day=2, rich=True), store).pruned == 1
    assert pack(write_session(tmp_path / "third", "b", text="third"), store).packed == 1
    compact(store, grace="0")
    assert "third" in contents(store)["b"]["tools"][0]["args"]


def test_prune_by_age_removes_skipped_trails_too(store, tmp_path):
    (skip := tmp_path / "skip-1f.json").write_text(json.dumps({"test_key": "refund", "recorded_at_epoch_ms": 5}))
    pack(skip, store)
    assert prune(store, SessionFilter(before="2000-01-01")).skipped_trails == 1
    pack(skip, store)
    assert open_store(store).sql("SELECT count(*) FROM skipped").item() == 0


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ([], "Say what to prune"),
        (["--session", "a", "--session", "z"], "has no session z"),
        (["--before", "", "--platform", "android"], "is not a time"),
        (["--where", " "], "--where is empty"),
        (["--session", "a", "--grace", "soon"], "not a length of time"),
    ],
)
def test_prune_refuses_a_doubtful_request(choice, message, store):
    files = files_of(store)
    assert message in cli("prune", store, *choice, code=3).stderr
    assert files_of(store) == files


def _flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {"missing": os.unlink, "flipped": _flip, "cut": lambda path: os.truncate(path, 100)}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_file_is_named_by_every_reader_and_a_repack_mends_it(damage, store, tmp_path, survey_file):
    before = contents(store)
    shard = next(each for each in StoreState(str(store)).live_shards() if "c" in each.session_ids)
    DAMAGE[damage](path := store / shard.entry.file_name("tools"))
    [bad] = json.loads(cli("verify", store, "--format", "json", code=2).stdout)["badFiles"]
    assert bad == {
        "path": str(path),
        "fault": "missing" if damage == "missing" else "damaged",
        "sessionIds": ["c", "d"],
    }
    for command in (
        ["sql", store, "SELECT count(*) FROM tools"],
        ["survey", store, "--surveys", survey_file],
        ["show", store, "c"],
        ["compact", store],
    ):
        assert str(path) in cli(*command, code=2).stderr, command
    with pytest.raises(StoreError, match=path.name):
        open_store(store).table("tools").collect()
    pack(tmp_path / "in", store, repack=True)
    assert "all sound" in cli("verify", store).stdout
    assert contents(store) == before


def test_sessions_whose_files_are_lost_can_be_given_up(store):
    shard = next(each for each in StoreState(str(store)).live_shards() if "c" in each.session_ids)
    (store / shard.entry.file_name("sessions")).unlink()
    cli("prune", store, "--session", "c", "--session", "d")
    assert sorted(contents(store)) == ["a", "b"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"ids":["a"', b'"ids":["e"', "is damaged"),
        (b"}", b"", "is damaged"),
        (b'"schemaVersion":2,"createdAtMs":', b'"schemaVersion":3,"renamed":', "format 3.*Upgrade trailsift"),
    ],
)
def test_a_commit_that_is_damaged_or_newer_is_refused_by_name(old, new, message, store):
    commit = min((store / "commits").iterdir())
    commit.write_bytes(commit.read_bytes().replace(old, new))
    for operation in (open_store, verify, compact):
        with pytest.raises(StoreError, match=f"{commit.name}.*{message}"):
            operation(store)
