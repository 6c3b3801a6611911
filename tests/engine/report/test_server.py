"""`trailsift serve`: the same pages, each run loaded on demand, for its own page alone."""

import signal
import subprocess
import threading
from urllib.parse import urlsplit

import httpx
import pytest

from support import COMMAND, cli
from trailsift.engine.demo.history import write_history
from trailsift.engine.report.server import open_server
from trailsift.snapshot import pack


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_history(folder / "sessions", 3, first=6 * 24 + 12, screenshots=True)
    pack(folder / "sessions", folder / "store", keep_failed="all")
    (folder / "private.csv").write_text("name\nnot for the page\n")
    return folder / "store"


@pytest.fixture(scope="module")
def url(store, demo):
    with open_server(str(store), 0, surveys=demo.surveys) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        yield server.url
        server.stop()
        thread.join()


@pytest.fixture(scope="module")
def client(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as opened:
        yield opened


def test_a_run_is_loaded_when_it_is_opened(tab, url):
    assert tab.open(url).text(".figure") == "66.7%"
    assert [each for each in tab.requests if "/api/parts" in each or "/api/media" in each] == []
    tab.go("view=runs").click("a.cell.failed")
    assert tab.page.locator(".shot img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    assert "wallet_locked" in tab.text(".entries")
    assert tab.click("a:text('Inspect UI')").count("[role=treeitem]") > 3
    assert "--keep screenshots" in tab.go("view=runs").click("a.cell.passed").text(".absent")


def test_the_sql_page_answers_and_leads_to_the_run(tab, url):
    tab.open(url, "view=sql").page.get_by_label("Query").fill("SELECT nothing FROM sessions")
    assert "nothing" in tab.click("#run-query").text("[role=alert]")
    query = "SELECT session_id, file, line, '<b>' || text FROM device_log WHERE text LIKE '%-34018%'"
    tab.page.get_by_label("Query").fill(query)
    tab.page.keyboard.press("Control+Enter")
    assert "<b>" in tab.settle().text(".results")
    assert "-34018" in tab.click(".results a").text(".log-lines [aria-current]")


def test_sql_reaches_nothing_but_the_store(client, store):
    private, written = store.parent / "private.csv", store / "written.csv"
    for query in (
        f"FROM '{private}'",
        f"FROM read_text('{private}')",
        f"COPY (FROM sessions) TO '{written}'",
        "SET enable_external_access = true",
        "SELECT count(response_body) FROM network",
    ):
        response = client.post("api/sql", json={"query": query})
        assert response.is_client_error, query
        assert "not for the page" not in response.text
    assert not written.exists()
    assert client.post("api/sql", json={"query": "SELECT count(*) FROM sessions"}).json()["rows"] == [["3"]]


def test_other_hosts_and_origins_are_refused(client, url):
    port = urlsplit(url).port
    assert urlsplit(url).hostname == "127.0.0.1"
    assert client.get("api/batch", headers={"Host": f"localhost:{port}"}).status_code == 200
    assert client.get("", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    for headers in (
        {"Host": f"other.test:{port}"},
        {"Origin": "http://other.test"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.get("api/batch", headers=headers).status_code == 403
        assert client.post("api/sql", json={"query": "SELECT 1"}, headers=headers).status_code == 403


def test_only_the_screenshots_of_a_run_are_served(client):
    [session] = (run["id"] for run in client.get("api/batch").json()["runs"] if run["outcome"] == "FAILED")
    picture, *_ = client.get("api/parts/media", params={"session": session}).json().values()
    assert client.get(picture["url"]).headers["content-type"] == "image/png"
    for name in ("device.log", "../../private.csv"):
        assert client.get("api/media", params={"session": session, "name": name}).status_code == 404
    assert client.get("api/parts/steps", params={"session": "other"}).status_code == 404
    assert client.get("api/parts/other", params={"session": session}).status_code == 404


def test_the_command_prints_its_address_and_stops_at_ctrl_c(store, url):
    assert "another --port" in cli("serve", store, "--port", urlsplit(url).port, code=3).stderr
    command = [*COMMAND, "serve", store, "--port", "0", "--outcome", "failed", "--no-warnings"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            batch = httpx.get(f"{process.stdout.readline().strip()}api/batch", trust_env=False, timeout=60).json()
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert len(batch["runs"]) == 1


def test_no_view_is_wider_than_a_phone(tab, url):
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.open(url)
    views = [f"view={name}" for name in ("overview", "runs", "labels", "sql&q=FROM sessions", "compare")]
    views += [f"view=trail&pick=0,1&mode={mode}" for mode in ("map", "grid", "replay")]
    views += [f"run=0&tab={name}" for name in ("timeline", "inspect", "network", "device", "info")]
    for query in views:
        assert tab.go(query).page.evaluate("document.documentElement.scrollWidth") == 360, query
