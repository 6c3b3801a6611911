"""A run reads and holds only what it needs, and gives the same report as if it had read everything."""

import json
import random
import re

import pytest

from support import cli, junit
from trailsift.engine import run_surveys
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import SessionFilter, pack
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.surveys import Finding, builtin, ge, match_finding, rule, survey
from trailsift.surveys.define.conditions import Rule
from trailsift.surveys.define.definition import definition_of

COLLECTIONS = ("network", "events", "tools", "screen_text", "device_log", "trace")


def reading(collection):
    return survey(lambda session: len(getattr(session, collection)) < 0, name=collection)


def told(report):
    return [
        (each.session.id, each.session.event_streams, each.findings, each.errors, each.inconclusive, each.problems)
        for each in report.sessions
    ]


def test_each_survey_is_told_of_the_same_problems_from_a_directory_as_from_a_store(tmp_path):
    session = SessionBuilder().request("GET", "/menu").analytics("Opened").tool("tap").screen("Hi").device_log("up")
    folder = session.file("trace.json", "?").write(tmp_path)
    damaged = {
        "network": folder / "network.ndjson",
        "events": next(folder.glob("events/*")),
        "tools": next(folder.glob("*ToolLog.json")),
        "device_log": folder / "device.log",
    }
    for file in damaged.values():
        file.write_bytes(file.read_bytes() + b"\xff oops\n")
    damaged |= {"screen_text": damaged["tools"], "trace": folder / "trace.json"}
    pack(folder, tmp_path / "store", jobs=1)
    for collection in COLLECTIONS:
        report = run_surveys(reading(collection), folder, jobs=1)
        assert told(report) == told(run_surveys(reading(collection), tmp_path / "store", jobs=1))
        assert {folder / each.file for each in report.sessions[0].problems} == {damaged[collection]}


def test_a_survey_of_requests_opens_no_other_capture(tmp_path, monkeypatch):
    SessionBuilder().request("GET", "/menu", 500).tool("tap").device_log("up").span("settle").write(tmp_path / "runs")
    opened = set()
    for name in ("read", "chunks"):
        real = getattr(SessionFiles, name)
        spy = lambda self, file, *more, real=real: opened.add(file) or real(self, file, *more)  # noqa: E731
        monkeypatch.setattr(SessionFiles, name, spy)
    assert "1 finding" in cli("survey", tmp_path / "runs", "--builtin", "--survey", "server_errors").stderr
    assert "network.ndjson" in opened
    assert not [name for name in opened if re.search("device|trace|ToolLog", name)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root, chance = tmp_path_factory.mktemp("varied"), random.Random(5)
    for at in range(24):
        session = SessionBuilder(f"run{at:02}")
        for _ in range(chance.randrange(4)):
            session.request("GET", chance.choice(["/a", "/b"]), chance.choice([200, 500]), response_body="dropped")
            session.analytics(chance.choice(["Opened", "Paid"]), {"token": "secret", "size": chance.randrange(3)})
        session.device_log(chance.choice(["Fatal oops", "fine"]))
        (session.lost_data() if at % 7 == 0 else session).write(root / f"build{at % 2}")
    for build in "01":
        pack(root / f"build{build}", root / "store", tags={"build": build}, jobs=1)
    return root / "store"


def test_a_rule_that_skips_sessions_tells_the_same_as_one_that_is_shown_them_all(store, monkeypatch):
    queries = [
        {"network": {"path": "/a", "status": ge(500)}},
        {"network": {"path": "/b", "response_body": "x"}},
        {"network": {"where": lambda request: 1 / (request.status - 500)}},
        {"analytics": {"name": "Paid", "properties": {"size": 2}}},
        {"analytics": {"name": "Paid", "properties": {"token": "secret"}}},
        {"analytics": {"name": "Never"}},
    ]
    chance, log = random.Random(1), {"device_log": {"text": "FATAL"}}
    forms = [
        lambda first, second: first | second | log,
        lambda first, second: {"in_order": [first, second]},
        lambda first, second: {"any_of": [first, second | {"absent": {"trace": {}}}]},
        lambda first, second: {"all_of": [first, second], "absent": log},
    ]
    tables = [form(*chance.sample(queries, 2)) for form in forms for _ in range(8)]

    def handler(conditions):
        return lambda session: (found := match_finding(session, conditions)) and Finding("Seen", found, {})

    def outcome(surveys):
        report = run_surveys(surveys, store, jobs=1, log=lambda line: None)
        return [(*each[:3], [error.survey for error in each[3]], *each[4:]) for each in told(report)]

    expected = outcome([survey(handler(each), name=f"r{at}") for at, each in enumerate(tables)])
    shown, match = set(), Rule.match
    monkeypatch.setattr(Rule, "match", lambda self, reader: shown.add((self, reader.source.id)) or match(self, reader))
    rules = [rule("Seen", name=f"r{at}", **each) for at, each in enumerate(tables)]
    assert outcome(rules) == expected
    assert any(each[2] for each in expected)
    assert (
        sum(compiled in {definition_of(each).rule for each in rules} for compiled, _ in shown) < len(rules) * 24 * 0.8
    )


def test_a_filter_reads_no_table_of_other_builds_and_still_lists_their_sessions(store, monkeypatch):
    from trailsift.snapshot.store.shard import StoredShard

    opened, row_groups = set(), StoredShard.row_groups
    monkeypatch.setattr(StoredShard, "row_groups", lambda self, table: opened.add(self) or row_groups(self, table))
    report = run_surveys(reading("network"), store, filter=SessionFilter(build="1"), jobs=1)
    assert len(opened) == 1
    assert [each.id for each in report.excluded] == [f"run{at:02}" for at in range(0, 24, 2)]


def test_only_findings_lists_the_sessions_that_have_something_to_say(store):
    given = "survey", store, "--builtin", "--survey", "server_errors", "--jobs", 1
    whole, short = (json.loads(cli(*given, "--format", "json", *more).stdout) for more in ([], ["--only-findings"]))
    assert short["sessions"] == [each for each in whole["sessions"] if each["findings"] or each["inconclusive"]]
    assert short["unlisted"] == 24 - len(short["sessions"]) > 0
    assert short["surveys"] == whole["surveys"]
    assert "24 sessions, 1 survey" in cli(*given, "--only-findings").stdout


def test_results_come_out_the_same_however_they_were_held(store, monkeypatch):
    broke = rule("Broke", network={"status": 500})
    expected = told(run_surveys(broke, store, jobs=1))
    monkeypatch.setattr("trailsift.engine.surveying.held._BLOCK_BYTES", 1500)
    monkeypatch.setattr("trailsift.engine.surveying.held._PILE_BYTES", 4000)
    assert told(run_surveys(broke, store, jobs=1)) == expected
    assert [each[0] for each in expected] == [f"run{at:02}" for at in range(24)]


def test_built_in_surveys_miss_nothing_by_passing_over_sessions_without_captures(tmp_path):
    crash = "E AndroidRuntime: FATAL EXCEPTION: main\nE AndroidRuntime: java.lang.IllegalStateException: no cart"
    failure = '<failure message="no"/>'
    cases = [
        junit.case("passes"),
        junit.case("fails", failure),
        junit.case("crashes", f"{failure}<system-out>{crash}</system-out>"),
    ]
    junit.write_xml(tmp_path / "in" / "cart.xml", junit.suite(*cases))
    pack(tmp_path / "in", tmp_path / "store", jobs=1)
    surveys = [getattr(builtin, name) for name in builtin.__all__]
    report = run_surveys(surveys, tmp_path / "store", jobs=1)
    assert [each.session.title for each in report.sessions if each.findings] == ["crashes"]
    # A profile shows every session to every survey.
    assert told(report) == told(run_surveys(surveys, tmp_path / "store", jobs=1, profile=True))
