"""A question costs what it reads, and however a store came to be, it holds what a plain model says."""

import random
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from support import cli
from support.stores import write_session
from trailsift.engine import open_store
from trailsift.engine.sql import open_database
from trailsift.snapshot import SessionFilter, compact, pack, prune, verify
from trailsift.snapshot.ci import skip_as_session
from trailsift.snapshot.inputs.s3 import S3Storage

RESULTS = {"passed": "", "failed": '<failure message="no"/>', "skipped": "<skipped/>"}
EVERYTHING = "SELECT build, title FROM sessions UNION ALL SELECT build, title FROM skipped"


def write_build(root, build, outcomes, branch="main"):
    began = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=build)
    cases = "".join(f'<testcase name="t{n}" time="1">{RESULTS[each]}</testcase>' for n, each in enumerate(outcomes))
    (folder := root / branch / str(build)).mkdir(parents=True)
    (folder / "junit.xml").write_text(f'<testsuite timestamp="{began:%Y-%m-%dT%H:%M:%S}">{cases}</testsuite>')
    return folder


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_packs_merges_prunes_and_compactions(seed, tmp_path):
    pick, store = random.Random(seed), tmp_path / "store"
    outcomes = {build: pick.choices(list(RESULTS), k=12) for build in range(3)}
    folders = {build: write_build(tmp_path / "in", build, each) for build, each in outcomes.items()}
    pack(write_session(tmp_path, "other"), store, filter=SessionFilter(outcome="failed"))
    stored, pruned = set(), set()
    for step in range(14):
        build, wanted = pick.randrange(3), pick.sample(list(RESULTS), pick.choice([1, 2, 3]))
        chosen = {(str(build), f"t{n}") for n, outcome in enumerate(outcomes[build]) if outcome in wanted}
        only = SessionFilter(outcome=wanted) if len(wanted) < len(RESULTS) else None
        action = pick.choice(["pack", "pack", "merge", "merge", "prune", "compact"])
        if action == "compact":
            compact(store, grace="0")
        elif action == "prune":
            # Without its compaction, as if it had been killed.
            with pytest.MonkeyPatch.context() as patch:
                if pick.random() < 0.5:
                    patch.setattr("trailsift.snapshot.upkeep.pruning.compact_state", lambda *arguments: None)
                prune(store, SessionFilter(build=build, outcome=wanted), grace="0")
            pruned |= chosen & stored
        else:
            out = store if action == "pack" else tmp_path / f"job{step}"
            assert not pack(folders[build], out, tags={"build": build}, filter=only).unreadable
            assert action == "pack" or not pack(out, store).unreadable
        stored = (stored | chosen if action in ("pack", "merge") else stored) - pruned
        assert sorted(open_store(store).sql(EVERYTHING).rows()) == sorted(stored), (step, action)
    assert not verify(store).bad_files


def test_stores_that_were_poured_together_count_each_session_once(tmp_path):
    folder = write_build(tmp_path / "in", 1, ["passed", "failed", "skipped"])
    for job, wanted in enumerate([["passed", "failed"], ["failed", "skipped"]]):
        pack(folder, tmp_path / f"job{job}", filter=SessionFilter(outcome=wanted))
        shutil.copytree(tmp_path / f"job{job}", tmp_path / "store", dirs_exist_ok=True)
    for inputs in ([tmp_path / "store"], [tmp_path / "job0", tmp_path / "job1"]):
        with open_database(inputs) as database:
            assert sorted(row["title"] for row in database.rows(EVERYTHING)) == ["t0", "t1", "t2"]


def test_a_filter_passes_the_same_in_sql_as_in_python(demo, tmp_path):
    store, pick = shutil.copytree(demo.store, tmp_path / "store"), random.Random(1)
    for build in (1, 2):
        write_build(tmp_path / "in", build, list(RESULTS), branch=f"pr/{build}".replace("/", "-"))
    pack(tmp_path / "in", store, tags_from="{branch}/{build}", tags={"a/b~c": "it's"})
    with open_database(store) as database:
        sessions = database.rows("FROM sessions")
        rows = [*sessions, *map(skip_as_session, database.rows("FROM skipped"))]
    for _ in range(25):
        like = pick.choice(pick.choice([rows, rows[-8:], [row for row in sessions if row["format"] == "junit"]]))
        options = {
            "platform": (like["platform"] or "web").upper(),
            "device": pick.choice([like["device"] or "", *like["device_classifiers"]]),
            "target": like["target"] or "none",
            "outcome": like["outcome"],
            "test": like["title"],
            "build": like["build"],
            "tag": pick.choice(["branch=pr-1", "a/b~c=it's", "branch=main"]),
            "after": like["started_at_ms"],
            "before": like["started_at_ms"] + 1,
        }
        filter = SessionFilter(**dict(pick.sample(sorted(options.items()), pick.choice([1, 2]))))
        with open_database(store, filter) as database:
            found = database.rows("SELECT session_id FROM sessions UNION ALL SELECT session_id FROM skipped")
            cited = database.rows("SELECT DISTINCT session_id FROM tools")
        expected = Counter(row["session_id"] for row in rows if filter.matches(row))
        assert Counter(row["session_id"] for row in found) == expected, filter
        assert {row["session_id"] for row in cited} <= expected.keys()


def test_requests_to_s3_do_not_grow_with_history(s3, tmp_path, monkeypatch):
    # Shards of about two builds, so that a short history stands for a long one.
    for module in ("tables.shard_builder", "store.rewrite_task", "upkeep.compaction"):
        monkeypatch.setattr(f"trailsift.snapshot.{module}.SHARD_BYTES", 30_000)
    requests = []
    for name in ("entries", "entry", "read_range", "write", "delete"):
        real = getattr(S3Storage, name)
        monkeypatch.setattr(S3Storage, name, lambda *given, real=real: requests.append(given[1]) or real(*given))

    def count(*command):
        requests.clear()
        cli(*command)
        return len(requests)

    counts = []
    for builds in (6, 30):
        store, root = f"{s3}/{builds}", tmp_path / str(builds)
        for build in range(builds):
            write_build(root / "old", build, ["passed", "failed", "passed", "passed"])
        pack(root / "old", store, tags_from="{branch}/{build}", jobs=1)
        compact(store, grace="0")
        new = write_build(root / "new", builds, ["passed", "failed", "passed", "passed"])
        packing = count("pack", new, "--out", store, "--tag", f"build={builds}", "--tag", "branch=main")
        counts.append(
            (
                packing,
                count("failures", store, "--build", builds),
                count("sql", store, "FROM verdicts", "--build", builds),
            )
        )
    assert counts[0] == counts[1]


def test_a_role_that_is_limited_to_a_prefix_can_make_a_store(s3, tmp_path):
    role = {"AWS_ACCESS_KEY_ID": "limited", "AWS_SECRET_ACCESS_KEY": "limited-secret"}
    session, own = write_session(tmp_path, "a"), s3.replace("s3://runs/", "s3://runs/team/")
    cli("pack", session, "--out", own, env=role)
    assert "all sound" in cli("verify", own, env=role).stdout
    assert "AWS credentials" in cli("pack", session, "--out", s3, env=role, code=2).stderr
