"""Trailblaze's own `.json.gz` snapshots as the input of `pack`."""

import gzip
import json

import pytest

from support import cli, reading
from support.awkward import on_awkward_sessions
from support.stores import contents, write_session, write_zip
from trailsift.engine import open_store, run_surveys
from trailsift.snapshot import DroppedDataError, pack
from trailsift.surveys import survey

EXCHANGE = {"id": "1", "method": "GET", "url": "https://x.example/", "host": "x.example", "path": "/"}
SNAPSHOT = {
    "format": "trailblaze-session-snapshot/1",
    "summary": {"id": "a", "outcome": "FAILED", "eventStreams": ["app.network"], "hasNetworkCapture": True},
    "logs": [
        {"file": "001_MaestroDriverLog.json", "log": {"class": "MaestroDriverLog"}, "droppedKeys": ["viewHierarchy"]},
        {
            "file": "002_TrailblazeToolLog.json",
            "log": {"class": "TrailblazeToolLog", "toolName": "inputText", "trailblazeTool": {"raw": {"pin": "…"}}},
        },
    ],
    "network": [{**EXCHANGE, "file": "network.ndjson", "line": 1, "hadResponseBody": True, "requestBodyLength": 40000}],
    "events": [{"file": "events/app.network.ndjson", "line": 7, "timeMs": 5, "dataDropped": True}],
    **{name: [] for name in ("analytics", "screenText", "deviceLog", "trace")},
}
READS = {
    "tree": lambda session: session.trailblaze_logs.find().log["viewHierarchy"],
    "response": lambda session: session.network.find().response_body,
    "request": lambda session: session.network.find().request_body,
    "event": lambda session: session.events.find().data,
    "file": lambda session: session.read_text("notes.txt"),
    "secret": lambda session: session.tools.find(args={"pin": "1234"}),
}


def write_snapshot(path, **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(json.dumps({**SNAPSHOT, **changes}).encode()))
    return path


@pytest.mark.parametrize("read", READS)
def test_what_trailblaze_dropped_still_refuses(read, tmp_path):
    result = pack(write_snapshot(tmp_path / "0.json.gz"), tmp_path / "store", keep="all", redact=False)
    assert "no heavy parts" in result.notes[0]
    raised = []

    @survey
    def reads(session):
        with pytest.raises(DroppedDataError) as error:
            READS[read](session)
        raised.append(error.value)

    run_surveys([reads], tmp_path / "store")
    assert len(raised) == 1


def test_sql_refuses_too_and_lines_are_the_original_ones(tmp_path):
    cli("pack", write_snapshot(tmp_path / "0.json.gz"), "--out", tmp_path / "store", "--where", "failed")
    assert open_store(tmp_path / "store").sql("SELECT line FROM events").item() == 7
    with pytest.raises(DroppedDataError):
        open_store(tmp_path / "store").sql("SELECT response_body FROM network")


def test_a_directory_replaces_its_snapshot_and_never_the_reverse(tmp_path):
    snapshot, store = write_snapshot(tmp_path / "packed" / "0.json.gz"), tmp_path / "store"
    assert pack(write_zip(tmp_path / "packed.zip", snapshot.parent), store).packed == 1
    assert pack(snapshot.parent, store).unchanged == 1
    assert pack(write_session(tmp_path, "a"), store).replaced == 1
    assert pack(snapshot, store).unchanged == 1
    assert contents(store)["a"]["sessions"][0]["outcome"] == "PASSED"


def test_bad_and_missing_snapshots_are_listed(tmp_path):
    good = write_snapshot(tmp_path / "in" / "0.json.gz")
    write_snapshot(tmp_path / "in" / "1.json.gz", format="trailblaze-session-snapshot/2")
    write_snapshot(tmp_path / "in" / "2.json.gz", network=[{"file": 3}])
    (tmp_path / "in" / "3.json.gz").write_bytes(good.read_bytes()[:50])
    (tmp_path / "in" / "index.json").write_text(json.dumps({"sessions": [{"file": f"{n}.json.gz"} for n in range(5)]}))
    result = pack(tmp_path / "in", tmp_path / "store")
    messages = [each.message for each in sorted(result.unreadable, key=lambda each: each.path)]
    for message, cause in zip(messages, ("of the format", "$.network[0].file", "cut off", "missing"), strict=True):
        assert cause in message
    assert result.packed == 1


def test_a_snapshot_gives_the_records_of_its_session(tmp_path):
    at = reading.START
    request = {"id": "1", "method": "POST", "url": "https://x.example/a?b", "source": "IOS", "timestampMs": at}
    started = reading.status("Started", trailConfig={"id": "pay"})
    screen = reading.log("MaestroDriverLog", 1, screenshotFile="a.png", visibleStrings=[{"text": "Pay"}])
    logs = [started, screen, reading.tool("tap", 2, {"x": 1}), reading.status("Ended.Failed", 9)]
    paid = {"name": "Paid", "properties": {"n": 1}}
    files = {
        "network.ndjson": reading.lines(
            {**request, "phase": "REQUEST_START", "requestHeaders": {"A": "1"}, "requestBodyRef": {"inlineText": "hi"}},
            {**request, "phase": "RESPONSE_END", "statusCode": 201, "durationMs": 4},
        ),
        "events/analytics.ndjson": reading.lines("", {"timeMs": at, "data": paid}),
        "device.log": "1790000001.000 5 5 W Shop: low\n",
        "trace.json": [{"name": "tap", "cat": "driver", "ts": at * 1000, "dur": 7}],
    }
    event = {"file": "events/analytics.ndjson", "line": 2, "timeMs": at}
    summary = {"id": "run", "outcome": "FAILED", "trailId": "pay", "testKey": "pay", "eventStreams": ["analytics"]}
    summary |= {
        "startedAtMs": at,
        "endedAtMs": at + 9,
        "durationMs": 9,
        "hasNetworkCapture": True,
        "hasDeviceLog": True,
    }
    exchange = {**request, "file": "network.ndjson", "line": 1, "timeMs": at, "host": "x.example", "path": "/a"}
    exchange |= {"query": "b", "status": 201, "endMs": at, "durationMs": 4, "responseLine": 2}
    text = {"file": "002_Log.json", "timeMs": at + 1, "text": "Pay", "captureId": "a.png", "screenshot": "a.png"}
    span = {"file": "trace.json", "line": 0, "timeMs": at, "name": "tap", "category": "driver", "ts": at * 1000}
    snapshot = write_snapshot(
        tmp_path / "0.json.gz",
        summary=summary,
        logs=[{"file": f"{number:03}_Log.json", "log": log} for number, log in enumerate(logs, 1)],
        network=[{**exchange, "requestHeaders": {"A": "1"}, "requestBody": "hi"}],
        events=[{**event, "data": paid}],
        analytics=[event | paid],
        screenText=[{**text, "stepIndex": 0}],
        deviceLog=[{"file": "device.log", "line": 1, "text": files["device.log"].strip()}],
        trace=[{**span, "durationUs": 7}],
    )
    found, expected = map(reading.seen_in, (snapshot, reading.write_session(tmp_path / "run", files, logs)))
    assert all(getattr(expected, collection) for collection in reading.COLLECTIONS if collection != "objectives")
    assert vars(found) | {"fingerprint": ""} == vars(expected) | {"fingerprint": ""}


def test_a_browsers_requests_that_a_snapshot_left_out_are_a_problem(tmp_path):
    events = [{"file": "events/network.buyer.ndjson", "line": 1, "dataDropped": True}]
    pack(write_snapshot(tmp_path / "0.json.gz", events=events), tmp_path / "store")
    assert open_store(tmp_path / "store").sql("SELECT file FROM problems").item() == events[0]["file"]


@on_awkward_sessions
def test_snapshots_of_awkward_sessions_give_their_records(awkward_sessions, tmp_path):
    pack(awkward_sessions, tmp_path / "directories")
    if not (snapshots := awkward_sessions.with_name("trailblaze-snapshots")).exists():
        open_store(tmp_path / "directories").export((), snapshots, format="snapshots")
    pack(snapshots, tmp_path / "snapshots")
    found, expected = contents(tmp_path / "snapshots"), contents(tmp_path / "directories")
    for session in (*found.values(), *expected.values()):
        # A snapshot does not record these.
        session.pop("problems", None)
        for column in ("fingerprint", "gaps", "ci_result", "ci_context", "detail"):
            del session["sessions"][0][column]
    assert found == expected


@pytest.mark.parametrize("part", READS)
def test_a_survey_of_a_snapshot_refuses_what_trailblaze_dropped(part, tmp_path):
    [result] = run_surveys([survey(READS[part], name="reads")], write_snapshot(tmp_path / "0.json.gz")).sessions
    assert "DroppedDataError" in result.errors[0].message


def test_a_survey_takes_a_sessions_own_files_over_its_snapshot(tmp_path, survey_file):
    write_snapshot(tmp_path / "in" / "0.json.gz")
    write_session(tmp_path / "in", "a")
    report = run_surveys(survey_file, tmp_path / "in")
    assert [finding.summary for finding in report.sessions[0].findings] == ["tapped button of a"]
    assert not report.unreadable
