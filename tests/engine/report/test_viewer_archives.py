"""Awkward zips give the viewer what they give `report`, and a link that hangs holds nothing up."""

import io
import json
import queue
import socketserver
import tarfile
import threading
import zipfile
from contextlib import suppress
from types import SimpleNamespace

import pytest

from trailsift.engine.sql import open_database

APPLE_DOUBLE = b"\0\5\26\7\0\2\0\0Mac OS X"


def zip_of(files, compression=zipfile.ZIP_DEFLATED):
    with io.BytesIO() as content:
        with zipfile.ZipFile(content, "w", compression) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return content.getvalue()


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def without(files, *parts):
    return {name: data for name, data in files.items() if not any(part in name for part in parts)}


def pulled(session, files):
    """As a test APK names them."""
    logs = without(files, "host_ci")
    return {f"{session}_17900000000{name[1:3]}_0000000{name[:3]}.json": data for name, data in logs.items()}


@pytest.fixture
def runs(script, skip, logs):
    """The files of a run that passed, of one that failed, and of a skip."""
    passed = script("paid").step("Pay", "tap").end()
    request = {"phase": "REQUEST_START", "timestampMs": passed.now, "method": "GET", "url": "/cart"}
    passed.write("network.ndjson", request | {"id": "a"}, request | {"id": "b"})
    failed = script("refused", "shop/refund", at=1).step("Refund", "tap", ok=False).end("Failed")
    skip("shop/tip", "Not on phones")
    passed, failed, skipped = (
        {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
        for folder in (passed.path, failed.path, logs / "skipped")
    )
    both = under("paid", passed) | under("refused", failed)
    return SimpleNamespace(passed=passed, failed=failed, skipped=skipped, both=both)


def cases(r):
    """By name: the zips, and how many runs and problems they make."""
    inner = {"paid.zip": zip_of(r.passed), "refused.zip": zip_of(r.failed)}
    stray = {"1046_findings.json": "{}"}
    twins = {f"{name.rpartition('/')[0]}/._{name.rpartition('/')[2]}": APPLE_DOUBLE for name in r.both}
    twins |= {"._paid.zip": APPLE_DOUBLE, "paid/events/._a.ndjson": APPLE_DOUBLE, "paid/.DS_Store": "x"}
    skips = under("skipped", r.skipped)
    shorter = r.passed | {"network.ndjson": r.passed["network.ndjson"].splitlines(keepends=True)[0]}
    edited = {name: data.replace(b"Succeeded", b"Failed") for name, data in r.passed.items()}
    stored = zip_of({"a.zip": zip_of(r.failed), "padding": "x" * 999}, zipfile.ZIP_STORED)
    told = {"results": [{"session_id": "paid", "outcome": "FAILED", "failure_reason": "No receipt"}]}
    return {
        "a stray file beside zips": ([inner | stray], 2, 0),
        "a stray file above zips": ([under("a/b", inner) | stray | under("a", stray)], 2, 0),
        "a stray file beside a pull": ([under("pull", pulled("paid", r.passed)) | stray], 1, 0),
        "one zip twice": ([r.both | skips] * 2, 3, 0),
        "one zip inside another too": ([r.both | skips, {"copy.zip": zip_of(under("logs", r.both | skips))}], 3, 0),
        "a copy that never ends, first": ([without(r.failed, "005_"), r.both], 2, 0),
        "a copy that lacks its start": ([r.both, without(r.failed, "001_")], 2, 0),
        "a copy with a stream cut short": ([shorter, r.both], 2, 0),
        "a copy that differs": ([r.both, edited], 2, 1),
        "a truncated inner zip": ([inner | {"refused.zip": inner["refused.zip"][:-40]}], 1, 1),
        "an inner zip cut after a zip in it": ([under("paid", r.passed) | {"cut.zip": stored[:-900]}], 1, 1),
        "an empty inner zip": ([inner | {"refused.zip": b""}], 1, 1),
        "macOS's twins": ([r.both | twins | under("__MACOSX", twins) | {f"skipped/._{min(r.skipped)}": "x"}], 2, 0),
        "a zip in a session": ([r.passed | {"refused.zip": inner["refused.zip"]}], 2, 0),
        "a session in a session": ([under("paid", r.passed | under("refused", r.failed))], 2, 0),
        "a pull of two runs": ([pulled("paid", r.passed) | pulled("refused", r.failed)], 2, 0),
        "captures with no logs": ([under("paid", r.passed) | {"lost/network.ndjson": "{}"}], 1, 1),
        "a lost log": ([without(r.passed, "003_")], 1, 0),
        "packages": ([under("paid", r.passed) | under("node_modules/x", r.failed)], 1, 0),
        "a path that leads out": ([under("paid", r.passed) | {"../notes.txt": "x"}], 1, 1),
        "a test report that knows better": ([r.both, {"test_report.json": json.dumps(told)}], 2, 0),
        "a skip outside its folder": ([r.both | r.skipped], 3, 0),
    }


def in_viewer(tab):
    """Each run's outcome, requests and problems, then the skips, and how many problems the page has."""
    runs = {}
    for session in ("paid", "refused"):
        if "There is no run" not in tab.go(f"run={session}").text():
            said = tab.text("main > .notice:not(details)").split(" problem")[:-1]
            problems = int(said[0].split()[-1]) if said else 0
            runs[session] = (*tab.marks(".title"), tab.texts(".entry b").count("GET"), problems)
    counted = int(tab.text("footer").split()[0]), tab.text("footer").count("1 skipped")
    return runs, *counted, tab.count("details.notice.failed p")


def in_python(paths):
    counts = [
        f"(SELECT count(*) FROM {table} t WHERE t.session_id = s.session_id)" for table in ("network", "problems")
    ]
    with open_database(paths, jobs=1) as database:
        rows = database.tuples(f"SELECT session_id, lower(outcome), {', '.join(counts)} FROM sessions s")
        runs = {session: tuple(facts) for session, *facts in rows}
        return runs, len(runs), len(database.contents.skips), len(database.unreadable)


def test_awkward_zips_give_what_python_reads_in_them(tab, viewer, runs, tmp_path):
    for number, (name, (contents, run_count, problem_count)) in enumerate(cases(runs).items()):
        paths = [tmp_path / f"{number}-{index}.zip" for index in range(len(contents))]
        for path, files in zip(paths, contents, strict=True):
            path.write_bytes(zip_of(files))
        expected = _, sessions, skips, problems = in_python(paths)
        assert (sessions + skips, problems) == (run_count, problem_count), name
        assert in_viewer(tab.open(viewer).drop(*paths)) == expected, name


def test_what_could_not_be_read_is_said_above_a_lone_run(tab, viewer, runs, tmp_path):
    with tarfile.open(tmp_path / "more.tgz", "w:gz"):
        pass
    files = {"paid.zip": zip_of(runs.passed), "refused.zip": zip_of(runs.failed)[:-40], "TEST-a.xml": "<testsuite/>"}
    (tmp_path / "all.zip").write_bytes(zip_of(files | {"more.tgz": (tmp_path / "more.tgz").read_bytes()}))
    assert tab.open(viewer).drop(tmp_path / "all.zip").text("h1") == "Pay"
    other, cut = tab.texts("details.notice.failed p")
    assert other.startswith("all.zip/more.tgz") and "trailsift report" in other
    assert cut.startswith("all.zip/refused.zip") and "cut off" in cut
    assert "1 file passed over" in tab.text("summary")


def test_zip64_and_a_zip_with_a_preamble_are_read(tab, viewer, runs, tmp_path, monkeypatch):
    (tmp_path / "run.zip").write_bytes(b"#!/bin/sh\n" + zip_of(runs.passed))
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    (tmp_path / "large.zip").write_bytes(zip_of(runs.failed))
    tab.open(viewer).drop(tmp_path / "run.zip", tmp_path / "large.zip")
    assert tab.texts(".matrix .lead, .bad") == ["Refund", "Pay"]


@pytest.fixture
def slow_host(runs):
    """Answers nothing for `silent.zip`, and half of any other, until `release` is set. It notes who hangs up."""
    content = zip_of(runs.failed)
    head = f"HTTP/1.1 200 OK\r\nAccess-Control-Allow-Origin: *\r\nContent-Length: {len(content)}\r\n\r\n".encode()
    host = SimpleNamespace(release=threading.Event(), hung_up=queue.Queue())

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            if not (asked := self.request.recv(9999)):
                return
            if host.release.is_set():
                self.request.sendall(head + content)
                return
            if b"silent" not in asked:
                self.request.sendall(head + content[:1000])
            with suppress(ConnectionError):
                self.request.recv(1)
            host.hung_up.put(asked.split()[1].decode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host.url = f"http://127.0.0.1:{server.server_address[1]}"
        yield host
        server.shutdown()


def test_a_host_that_hangs_holds_nothing_up_and_can_be_cancelled(tab, viewer, runs, slow_host, tmp_path):
    page, (silent, half) = tab.page, (f"{slow_host.url}/{name}.zip" for name in ("silent", "half"))
    (tmp_path / "paid.zip").write_bytes(zip_of(runs.passed))
    page.goto(f"{viewer.as_uri()}?zip={silent}&zip={half}")
    page.locator(".progress").get_by_text("1 kB of").wait_for()
    page.locator("input[type=file]").set_input_files(tmp_path / "paid.zip")
    page.get_by_role("heading", name="Pay").wait_for()

    for url in (silent, half):
        page.get_by_label(f"Cancel {url}").click()
        assert url.endswith(slow_host.hung_up.get(timeout=60))
    assert tab.settle().texts(".archives .bad") == ["Cancelled."] * 2
    assert page.locator(".progress").is_hidden()

    slow_host.release.set()
    assert tab.click(f"[aria-label='Try {half} again']").texts(".matrix .lead") == ["Refund", "Pay"]


def test_a_host_that_stays_silent_is_given_up(browser, viewer, slow_host):
    with browser.new_page() as page:
        page.clock.install()
        page.goto(f"{viewer.as_uri()}?zip={slow_host.url}/half.zip")
        page.get_by_text("1 kB of").wait_for()
        page.clock.fast_forward("01:01")
        assert "sent nothing for 60 s" in page.locator(".archives .bad").inner_text()
