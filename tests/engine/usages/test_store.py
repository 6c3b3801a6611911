"""`--store`: what stored runs really called."""

import json

import jsonschema
import pytest

from support import cli
from trailsift.engine.demo.recorder import Recorder
from trailsift.engine.demo.trails import DEVICES
from trailsift.snapshot import pack

START = 1_790_000_000_000


@pytest.fixture
def store(workspace, tmp_path):
    """Only the `renew` trail's file calls `renew`, but the runs of two more did."""
    workspace.write(
        "trails/a.trail.yaml", "config: {id: loans/renew}\ntrail: [{step: a, recording: {all: [renew: {}]}}]"
    )
    workspace.write("trails/b.trail.yaml", "config: {title: Titled}\ntrail: [{step: a, recording: {all: [renew: {}]}}]")
    runs = [
        ({"id": "loans/renew"}, "android", [True, False]),
        ({"id": "loans/renew"}, "ios", [True]),
        ({"id": "loans/pay", "title": "Titled"}, "ios", [False]),
        ({"title": "Titled"}, "ios", [True]),
        ({}, "ios", [True]),
        ({"id": "other"}, "ios", []),
    ]
    for number, (config, platform, calls) in enumerate(runs):
        recorder = Recorder(tmp_path / f"sessions/run{number}", DEVICES[0], 1)
        started = {"class": "SessionStatus.Started", "trailConfig": config}
        started["trailblazeDeviceInfo"] = {"classifiers": [platform]}
        recorder.log("TrailblazeSessionStatusChangeLog", START, sessionStatus=started)
        for successful in calls:
            recorder.log("TrailblazeToolLog", START - number * 60_000, toolName="renew", successful=successful)
    (tmp_path / "sessions/run5/002_TrailblazeToolLog.json").write_text('{"toolName": "ren')
    pack(tmp_path / "sessions", tmp_path / "store", jobs=1)
    return tmp_path / "store"


def test_the_store_adds_fields_and_changes_no_other(workspace, store):
    command = ["usages", "renew", "unused", "--trails", workspace.trails, "--json"]
    report = json.loads(cli(*command, "--store", store).stdout)
    jsonschema.validate(report, json.loads(cli("usages", "--schema").stdout))
    assert report.pop("store") == {"location": str(store), "sessions": 6, "incompleteSessions": ["run5"]}
    renew, unused = (tool.pop("observed") for tool in report["tools"])
    assert report == json.loads(cli(*command).stdout)

    trails = renew.pop("trails")
    assert renew == {
        "runs": 5,
        "calls": 6,
        "failedCalls": 2,
        "failureRate": 2 / 6,
        "devices": ["android", "ios"],
        "lastSeen": {"session": "run0", "file": "003_TrailblazeToolLog.json", "timeMs": START},
    }
    assert [(each["trail"], each["sessions"], each["failedCalls"], each["inTrailFile"]) for each in trails] == [
        ("loans/renew", ["run0", "run1"], 1, True),
        ("Titled", ["run3"], 0, True),
        ("loans/pay", ["run2"], 1, False),
        (None, ["run4"], 0, None),
    ]
    assert (unused["runs"], unused["failureRate"], unused["lastSeen"], unused["trails"]) == (0, None, None, [])


def test_the_text_report_points_out_hidden_calls_and_filters_choose_runs(workspace, store):
    command = ["usages", "renew", "--trails", workspace.trails]
    lines = cli(*command, "--store", store).stdout.splitlines()
    assert "    loans/pay [ios]: 1 run (1 of 1 call failed), not in its trail file" in lines
    assert "Called in 1 run (1 of 2 calls failed)" in cli(*command, "--store", store, "--device=android").stdout
    assert "need --store" in cli(*command, "--device=android", code=3).stderr
    assert cli(*command, "--store", workspace.trails, "--json", code=3).stdout == ""
