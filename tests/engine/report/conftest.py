"""A browser that fails a test on any script error or stray request, and sessions to show in it."""

import json
import threading
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from support import program

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
START_MS = 1_790_000_000_000


# While Playwright is open its event loop runs in this thread, which other tests must not meet.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET.split())


class Tab:
    def __init__(self, page):
        self.page = page
        self.errors, self.requests = [], []
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("dialog", lambda dialog: (self.errors.append("a dialog opened"), dialog.dismiss()))
        page.on("console", self._note_console)
        page.on("request", lambda request: request.url.startswith("http") and self.requests.append(request.url))

    def _note_console(self, message):
        # A fetch that fails is logged too, and the tests that cause one check what the page says of it.
        if message.type == "error" and "Failed to load resource" not in message.text and "CORS" not in message.text:
            self.errors.append(message.text)

    def settle(self):
        self.page.wait_for_selector("#app:not([aria-busy]) main", state="attached")
        self.page.wait_for_selector("[aria-busy]", state="detached")
        return self

    def open(self, where, query=""):
        self.page.goto(f"{where.as_uri() if isinstance(where, Path) else where}?{query}")
        return self.settle()

    def go(self, query):
        """Changes the view without loading the page again, as Back and Forward do."""
        self.page.evaluate("q => { history.pushState(null, '', `?${q}`); dispatchEvent(new Event('popstate')) }", query)
        return self.settle()

    def click(self, selector):
        self.page.locator(selector).first.click()
        return self.settle()

    def unfold(self, selector):
        """Opens a disclosure, and gives what it then holds."""
        summary = self.page.locator(selector).first
        summary.click()
        content = summary.locator("xpath=following-sibling::div")
        content.locator("> *").first.wait_for()
        self.settle()
        return content

    def drop(self, *paths):
        files = [[path.name, path.read_bytes().decode("latin-1")] for path in paths]
        self.page.evaluate(
            """files => {
                const dataTransfer = new DataTransfer();
                for (const [name, text] of files)
                    dataTransfer.items.add(new File([Uint8Array.from(text, c => c.charCodeAt(0))], name));
                document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
            }""",
            files,
        )
        return self.settle()

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def marks(self, selector):
        return self.page.locator(f"{selector} .mark").evaluate_all("all => all.map(mark => mark.classList[1])")

    def count(self, selector):
        return self.page.locator(selector).count()

    @property
    def query(self):
        return self.page.evaluate("location.search.slice(1)")


@pytest.fixture(scope="module")
def shared_tab(browser):
    return Tab(browser.new_page())


@pytest.fixture
def tab(shared_tab):
    """A new tab would be a new process, so one serves every test."""
    shared_tab.errors, shared_tab.requests = [], []
    shared_tab.page.set_viewport_size({"width": 1280, "height": 800})
    yield shared_tab
    assert shared_tab.errors == []
    assert {urlsplit(url).hostname for url in shared_tab.requests} <= {"127.0.0.1"}


class Script:
    """Writes one session, log by log."""

    def __init__(self, folder, name, trail="shop/pay", device="android-phone", build="7", at=0, **started):
        self.id, self.path = name, folder / name
        self.now, self._logs = START_MS + at * 60_000, 0
        self.path.mkdir(parents=True)
        self.write("host_ci_context.json", {"ci_job_id": build})
        config = {"id": trail, "title": trail and trail.rpartition("/")[2].title(), "target": "shop"}
        info = {"classifiers": device.split("-"), "trailblazeDeviceId": {"instanceId": started.pop("instance", "a")}}
        self.status("Started", **{"trailConfig": config, "trailblazeDeviceInfo": info, **started})

    def write(self, name, *rows):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return self

    def log(self, kind, after=100, **fields):
        self.now += after
        self._logs += 1
        stamp = datetime.fromtimestamp(self.now / 1000, UTC).isoformat().replace("+00:00", "Z")
        log = {"class": f"xyz.block.trailblaze.logs.client.TrailblazeLog.{kind}", "session": self.id}
        return self.write(f"{self._logs:03d}_{kind}.json", {**log, "timestamp": stamp, **fields})

    def status(self, name, **fields):
        status = {"class": f"xyz.block.trailblaze.logs.model.SessionStatus.{name}", **fields}
        return self.log("TrailblazeSessionStatusChangeLog", sessionStatus=status)

    def end(self, name="Succeeded", **fields):
        return self.status(f"Ended.{name}", **fields)

    def begin(self, words, **flags):
        self._step = {"step": words, **flags}
        return self.log("ObjectiveStartLog", promptStep=self._step)

    def finish(self, ok=True, why="done"):
        kind = "Success.ObjectiveComplete" if ok else "Failure.ObjectiveFailed"
        result = {"class": f"xyz.block.trailblaze.agent.model.AgentTaskStatus.{kind}", "llmExplanation": why}
        return self.log("ObjectiveCompleteLog", promptStep=self._step, objectiveResult=result)

    def tool(self, name, ok=True, trace=None, took=50, log=None, **arguments):
        fields = {"successful": ok, "traceId": trace, "durationMs": took, **(log or {})}
        return self.log("TrailblazeToolLog", toolName=name, trailblazeTool={"raw": arguments}, **fields)

    def step(self, words, *tools, ok=True, **flags):
        self.begin(words, **flags)
        for name in tools:
            self.tool(name, ok or name != tools[-1])
        return self.finish(ok)

    def action(self, kind="TapPoint", colour=None, size=(50, 100), log=None, **fields):
        capture = {"deviceWidth": 500, "deviceHeight": 1000}
        if colour:
            capture["screenshotFile"] = f"shot_{self._logs}.png"
            Image.new("RGB", size, colour).save(self.path / capture["screenshotFile"])
        action = {"class": f"xyz.block.trailblaze.api.AgentDriverAction.{kind}", **fields}
        return self.log("MaestroDriverLog", **{"action": action, **capture, **(log or {})})


@pytest.fixture(scope="session")
def script_in():
    """Like `script`, with the folder first, for sessions that several tests share."""
    return Script


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def script(logs):
    return partial(Script, logs)


@pytest.fixture
def skip(logs):
    def write(trail, reason, device="android-phone", at=0):
        record = {"trail_path": "t.yaml", "title": trail, "test_key": trail, "trail_id": trail, "target": "shop"}
        record |= {"reason": reason, "platform": device.split("-")[0], "device_classifier": device}
        (logs / "skipped").mkdir(parents=True, exist_ok=True)
        path = logs / "skipped" / f"skip-{len(list((logs / 'skipped').iterdir())):016x}.json"
        path.write_text(json.dumps({**record, "recorded_at_epoch_ms": START_MS + at * 60_000}))

    return write


@pytest.fixture
def zipped(tmp_path):
    def write(folder, name="logs.zip"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder))
        return tmp_path / name

    return write


@pytest.fixture
def report(logs, tmp_path):
    """Writes the report of the scripted sessions, and gives its page."""
    from trailsift.engine.report import write_report

    def write(inputs=logs, explain=0, **options):
        return write_report(inputs, tmp_path / "out", warnings=False, explain=explain, **options).page

    return write


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    from trailsift.engine.report.page import write_viewer

    return write_viewer(tmp_path_factory.mktemp("viewer") / "viewer.html")


@pytest.fixture
def hosting():
    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            if "shared" in self.path:
                self.send_header("Access-Control-Allow-Origin", "*")
            super().end_headers()

        def log_message(self, *arguments):
            pass

    @contextmanager
    def serve(folder):
        """Serves a folder on loopback. Other origins may read only the files with `shared` in their name."""
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()

    return serve
