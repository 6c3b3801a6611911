"""On random histories, SQL, `flaky` and `diff` agree with a plain reference, whatever the filters."""

import gc
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest

from support.histories import TAGS_FROM, expected_verdicts, random_history, write_history
from trailsift.engine import compare_runs, find_flaky, group_failures
from trailsift.engine.history.builds import key_of
from trailsift.engine.sql import open_database
from trailsift.snapshot import pack
from trailsift.snapshot.filters import SessionFilter

FAILING = ("failed", "unfinished")


@pytest.fixture(scope="module", params=[1, 2])
def history(request, tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("history"), random_history(request.param)
    result = pack(write_history(runs, folder / "runs"), folder / "store", jobs=1, tags_from=TAGS_FROM)
    assert result.unreadable == []
    return SimpleNamespace(store=folder / "store", runs=runs, expected=expected_verdicts(runs))


def verdicts(store, filter=None):
    with open_database(store, filter) as database:
        rows = database.rows("SELECT test, target, device, build, verdict, attempts, started_at_ms FROM verdicts")
    found = {
        ((row["test"], row["target"], row["device"]), row["build"]): (
            row["verdict"],
            row["attempts"],
            row["attempts"] and row["started_at_ms"],
        )
        for row in rows
    }
    assert len(found) == len(rows)
    return found


def plainly(expected):
    return {
        key: (each.verdict, each.attempts, each.attempts and each.deciding.start_ms) for key, each in expected.items()
    }


def test_verdicts_and_attempts(history):
    assert verdicts(history.store) == plainly(history.expected)
    chains = [chain for each in history.expected.values() for chain in each.chains]
    with open_database(history.store) as database:
        rows = database.rows("SELECT started_at_ms, attempt FROM sessions")
        grouped = database.rows("SELECT DISTINCT verdict FROM verdicts WHERE failure_group IS NOT NULL")
    assert {row["started_at_ms"]: row["attempt"] for row in rows} == {
        run.start_ms: number for chain in chains for number, run in enumerate(chain, 1)
    }
    assert grouped == [{"verdict": "failed"}]


def test_a_filter_chooses_verdicts_and_changes_none(history):
    middle = history.runs[len(history.runs) // 2].start_ms
    first_passes = {c[0].start_ms for e in history.expected.values() for c in e.chains if c[0].result == "passed"}
    for filter, passes in (
        (SessionFilter(outcome="failed"), lambda run: run.result == "failed"),
        (SessionFilter(after=middle), lambda run: run.start_ms >= middle),
        (SessionFilter(where="attempt = 1 AND outcome = 'PASSED'"), lambda run: run.start_ms in first_passes),
    ):
        chosen = {(run.pair, run.build) for run in history.runs if passes(run)}
        assert verdicts(history.store, filter) == plainly({key: history.expected[key] for key in chosen})


def test_a_remembered_history_is_the_same_in_every_part_and_leaves_nothing_behind(history):
    def read(database):
        builds = [key_of(each) for each in database.ordered_builds[1::2]]
        part = database.of_builds(builds).of_tests([run.pair[0] for run in history.runs[:2]])
        return [part.rows(f"FROM {table} ORDER BY session_id") for table in ("_attempts", "failures")]

    held = "SELECT table_name FROM duckdb_tables()"
    with open_database(history.store, SessionFilter(outcome="failed")) as database:
        remembering, expected = database.remembering(), read(database)
        assert all(expected)
        assert read(remembering) == expected
        assert len(database.plain_rows(held)) == 3
        del remembering
        gc.collect()
        assert database.plain_rows(held) == []


def test_failures(history):
    failed = [run for run in history.runs if run.result == "failed"]
    causes = defaultdict(int)
    for run in failed:
        causes[run.message.partition(" after")[0]] += 1
    groups = group_failures(history.store).groups
    assert {group.message.partition(" after")[0]: group.count for group in groups} == causes


def test_flaky(history):
    marks, strips = defaultdict(list), defaultdict(str)
    for (pair, _), judged in sorted(history.expected.items(), key=lambda each: each[0][1]):
        if said := "".join("p" if run.result == "passed" else "F" for run in judged.runs if run.result != "cancelled"):
            marks[pair].append(re.sub("F+", "F", said))
            strips[pair] += {"passed": "·", "failed": "✗", "passed_on_retry": "↻", "unfinished": "?"}[judged.verdict]
    answer = find_flaky(history.store)
    found = {
        (each.trail, each.target, each.device): (standing, each.strip)
        for standing in ("flaky", "broken", "fixed")
        for each in getattr(answer, standing)
    }
    assert found == {pair: (its, strips[pair]) for pair, builds in marks.items() if (its := standing_of(builds))}
    assert answer.pairs == len(marks)


def standing_of(builds):
    line = "".join(builds)
    streaks = list(re.finditer("F+", line))
    rate = min(1, (len(streaks) - 1) / (line.count("p") + 1))
    steady = [
        streak
        for streak in streaks
        if len(streak[0]) > 1 and (1 if streak.end() == len(line) else len(line)) * rate ** len(streak[0]) <= 0.01
    ]
    if steady and steady[-1].end() == len(line):
        return "broken"
    if len(streaks) - len(steady) > 1 or any(len(set(build)) > 1 for build in builds):
        return "flaky"
    return "fixed" if steady else None


@pytest.mark.parametrize("base", [1, 4])
def test_diff(history, base):
    before, after = (
        {
            pair: each.verdict in FAILING
            for (pair, build), each in history.expected.items()
            if build == str(side) and each.verdict not in ("cancelled", "skipped")
        }
        for side in (base, base + 1)
    )
    answer = compare_runs(history.store, str(base), str(base + 1))
    sections = {
        "newly_failing": [(False, True), (None, True)],
        "fixed": [(True, False)],
        "still_failing": [(True, True)],
        "not_run": [(True, None), (False, None)],
    }
    for name, changes in sections.items():
        assert {(each.trail, each.target, each.device) for each in getattr(answer, name)} == {
            pair for pair in before | after if (before.get(pair), after.get(pair)) in changes
        }, name


def test_a_long_side_read_in_batches_gives_the_same_comparison(history, monkeypatch):
    middle = history.runs[len(history.runs) // 2].start_ms
    sides = f"period:..{middle}", f"period:{middle}.."
    at_once = compare_runs(history.store, *sides)
    assert at_once.newly_failing or at_once.fixed
    monkeypatch.setattr("trailsift.engine.history.builds._BATCH_SESSIONS", len(history.runs) // 6)
    assert compare_runs(history.store, *sides) == at_once
