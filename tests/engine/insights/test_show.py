import json

import pytest

from support import cli
from trailsift.engine import group_failures, open_store, show_record, show_session


@pytest.fixture(scope="module")
def failed(demo):
    """A payment that failed after a 409."""
    return group_failures(demo.store).groups[0].example


def test_a_timeline_shows_what_went_wrong_in_order(demo, failed):
    timeline = show_session(demo.store, failed.session[-12:])
    assert (timeline.session, timeline.outcome) == (failed.session, "FAILED")
    assert [(entry.kind, entry.text[:23]) for entry in timeline.entries if entry.failed][-3:] == [
        ("request", "POST /v2/checkout → 409"),
        ("step", "7. The order is confirm"),
        ("tool", "assertVisibleWithText {"),
    ]
    whole = show_session(demo.store, failed.session, everything=True).entries
    assert [entry.time_ms for entry in whole] == sorted(entry.time_ms for entry in whole)
    lines = sum(len(path.read_text().splitlines()) for path in (demo.sessions / failed.session / "events").iterdir())
    assert sum(entry.kind in ("event", "analytics") for entry in whole) == lines


def test_a_directory_is_shown_without_its_secrets(demo, failed):
    page = cli("show", demo.sessions / failed.session, failed.session, "--all").stdout
    assert "fillSignInForm" in page
    assert "demo-double-shot-42" not in page


def test_a_line_comes_with_its_neighbours(demo, failed):
    lines = (demo.sessions / failed.session / "device.log").read_text().splitlines()
    excerpt = show_record(demo.store, failed.session, "device.log:20", context=2)
    assert [entry.text for entry in excerpt.neighbours] == lines[17:22]
    fields = excerpt.records[0].fields
    assert (fields["text"], fields["level"], fields["tag"]) == (lines[19], "warning", "Crema")
    assert lines[19].endswith(f"] {fields['message']}")
    page = cli("show", demo.store, failed.session, "device.log:20").stdout
    assert lines[19] in next(line for line in page.splitlines() if line.startswith(">"))


def test_a_log_is_shown_as_every_table_has_it(demo, failed):
    excerpt = json.loads(cli("show", demo.store, failed.session, failed.file, "--format", "json").stdout)
    log, tool = excerpt["records"]
    assert log["fields"]["fields"] == json.loads((demo.sessions / failed.session / failed.file).read_text())
    assert (tool["table"], tool["fields"]["error"]) == ("tools", failed.text)
    assert excerpt["neighbours"][3]["file"] == failed.file


def test_a_dropped_body_is_named_and_a_directory_still_has_it(demo, failed):
    query = "SELECT line, response_line FROM network WHERE session_id = ? AND status = 409"
    request_line, response_line = open_store(demo.store).sql(query, [failed.session]).row(0)
    place = f"network.ndjson:{response_line}"
    stored = show_record(demo.store, failed.session, place)
    assert (stored.line, stored.records[0].dropped) == (request_line, ["response_body"])
    assert "response_body" not in stored.records[0].fields
    [whole] = show_record(demo.sessions / failed.session, failed.session, place).records
    assert "cart_version_conflict" in whole.fields["response_body"]


def test_other_places_that_evidence_cites(history):
    in_app = {"timeMs": 1, "data": {"request": {"id": "1", "method": "GET", "url": "https://shop.example/a"}}}
    files = {"notes.txt": "one\r\ntwo\r\n", "events/memory.ndjson": "{broken\n", "events/app.network.ndjson": in_app}
    run = history.run("a", 0, files=files)
    store = history.pack()
    assert show_record(store, run.name, "events/memory.ndjson:1").records[0].table == "problems"
    assert show_record(store, run.name, "host_ci_context.json").records[0].fields == {"ci_context": {"ci_job_id": "b0"}}
    assert show_record(store, run.name, "events/app.network.ndjson:1").records[-1].table == "events"
    assert "problem" in [entry.kind for entry in show_session(store, run.name, everything=True).entries]
    assert "--keep files" in cli("show", store, run.name, "notes.txt:2", code=3).stderr
    assert show_record(history.pack(keep=["files"]), run.name, "notes.txt:2").records[0].fields == {"text": "two"}
    assert show_record(run, run.name, "notes.txt:2").records[0].fields == {"text": "two"}


def test_misuse(demo, failed):
    assert "Give more of the id" in cli("show", demo.store, "2026", code=3).stderr
    assert "No session's id" in cli("show", demo.store, "nothing", code=3).stderr
    assert "Try device.log:" in cli("show", demo.store, failed.session, "device.log:99999", code=3).stderr
    assert "no record from ../" in cli("show", demo.sessions / failed.session, failed.session, "../x", code=3).stderr
