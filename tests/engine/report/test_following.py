"""`trailsift serve` follows its store, and an open page says when it no longer shows the store as it is."""

import json
import shutil
import threading
from contextlib import ExitStack
from itertools import chain

import httpx
import pytest

from support import cli
from trailsift.engine.report import following, served
from trailsift.engine.report.server import open_server
from trailsift.snapshot import pack
from trailsift.surveys import survey

COUNT = {"query": "SELECT count(*), count(DISTINCT session_id) FROM tools"}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def add(script, store):
    def packed(number):
        run = script(f"run_{number}", build=str(number), at=number).step(f"Pay {number}", "tap").end()
        pack(run.path, store, jobs=1)

    return packed


@pytest.fixture
def serve(store, add, monkeypatch):
    """Serves a store of two runs, and gives a client. What the terminal would show is in its `told`."""
    monkeypatch.setattr(following, "PATIENCE_SECONDS", 60)
    add(1), add(2)
    with ExitStack() as stack:

        def start(**options):
            server = stack.enter_context(open_server(str(store), 0, warnings=False, jobs=1, **options))
            client = stack.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=60))
            client.told, client.url, client.stop = [], server.url, server.stop
            thread = threading.Thread(target=server.run, args=[lambda *lines: client.told.extend(chain(*lines))])
            client.thread = thread
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            return client

        yield start


def standing(response):
    return json.loads(response.headers["trailsift-standing"])


def run_ids(client):
    return [run["id"] for run in client.get("api/batch").json()["runs"]]


def steps(client, session):
    return client.get("api/parts/steps", params={"session": session})


def compact(store):
    before = set(store.glob("tools/*"))
    cli("compact", store, "--grace", "0s")
    assert not before & set(store.glob("tools/*"))


def test_every_answer_follows_pack_compact_and_prune(serve, add, store):
    client = serve()
    first = standing(client.get("api/standing"))
    assert standing(client.get("api/batch")) == first
    add(3)
    assert client.post("api/sql", json=COUNT).json()["rows"] == [["3", "3"]]
    assert run_ids(client) == ["run_1", "run_2", "run_3"]
    compact(store)
    assert "Pay 2" in steps(client, "run_2").text
    cli("prune", store, "--before", "2026-09-21T14:16", "--grace", "0s")
    gone = steps(client, "run_1")
    assert (gone.status_code, standing(gone)["behind"]) == (404, False)
    assert standing(gone)["reading"] != first["reading"]
    assert client.post("api/sql", json=COUNT).json()["rows"] == [["1", "1"]]
    assert client.told == [
        f"The store has changed. Now serving {each}." for each in ("3 sessions",) * 2 + ("1 session",)
    ]


def test_an_open_page_learns_of_a_pack_and_of_a_server_that_has_gone(tab, serve, add):
    client = serve()
    tab.open(client.url, "view=runs")
    assert tab.page.locator(".standing").is_hidden()
    add(3)
    tab.page.get_by_text("The store has changed since").wait_for()
    assert "2 runs" in tab.text("footer")
    with tab.page.expect_navigation():
        tab.page.locator(".standing button").click()
    assert "3 runs" in tab.settle().text("footer")
    assert tab.page.locator(".standing").is_hidden()
    client.stop()
    client.thread.join()
    tab.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    tab.page.get_by_text("The server does not answer").wait_for()


def test_an_open_page_opens_a_run_whose_files_were_compacted_away(tab, serve, store):
    tab.open(serve().url, "view=runs")
    compact(store)
    assert "Pay 1" in tab.go("run=run_1").text()


def test_while_a_slow_reading_lasts_the_old_one_answers_and_says_so(tab, serve, add, store, monkeypatch):
    gate = store.parent / "go"

    @survey
    def slow(session):
        import time

        while session.id == "run_3" and not gate.exists():
            time.sleep(0.01)

    client = serve(surveys=[slow])
    monkeypatch.setattr(following, "PATIENCE_SECONDS", 0)
    add(3)
    try:
        assert "2 runs" in tab.open(client.url).text("footer")
        assert "is being read again" in tab.text(".standing")
        # Neither the old reading nor the one under way has any files left.
        compact(store)
        threading.Timer(0.2, gate.touch).start()
        assert "Pay 1" in steps(client, "run_1").text
    finally:
        gate.touch()
    batch = client.get("api/batch").json()
    assert (len(batch["runs"]), batch.get("problems", [])) == (3, [])


def test_readings_that_compaction_keeps_spoiling_are_no_failure(serve, add, store, monkeypatch):
    client, read_batch, later = serve(), served.read_batch, [4, 5, 6, 7]

    def read_while_compacted(*arguments):
        if later:
            add(later.pop())
            compact(store)
        return read_batch(*arguments)

    monkeypatch.setattr(served, "read_batch", read_while_compacted)
    add(3)
    assert len(run_ids(client)) == 7
    assert client.told == ["The store has changed. Now serving 7 sessions."]


def test_a_store_that_cannot_be_read_is_named_until_it_is_back(tab, serve, add, store):
    client = serve()
    shutil.rmtree(store)
    assert "2 runs" in tab.open(client.url).text("footer")
    assert "no such file or directory" in tab.text(".standing")
    for refused in (steps(client, "run_1"), client.post("api/sql", json=COUNT)):
        assert "cannot be read as it is now" in refused.json()["detail"]
        assert "from a copy" not in refused.text
    add(3)
    assert run_ids(client) == ["run_3"]
    assert len(client.told) == 2


def test_a_file_that_is_lost_from_an_unchanged_store_is_still_damage(serve, store):
    client = serve()
    shutil.rmtree(store / "tools")
    assert "trailsift verify" in client.post("api/sql", json=COUNT).json()["detail"]


def test_a_folder_of_sessions_is_said_not_to_be_followed(add, logs):
    add(1)
    with open_server(str(logs), 0, warnings=False, jobs=1) as server:
        assert "not followed" in server.notes[-1]
