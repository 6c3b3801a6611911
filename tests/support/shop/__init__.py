"""A small web shop on loopback, and a real Playwright suite that is recorded against it in Chromium."""

import io
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import program

HERE = Path(__file__).parent
# Runs in which the first payment fails and no coupon can be applied, less most frames and the HTML report's viewer.
RECORDINGS = HERE.parents[1] / "snapshot/formats/playwright/recordings"
# What the suite types into password fields, and into an ordinary one.
PASSWORDS = ('plum & "Tuba" 4471', "otter-9352")
USER = "ada-the-shopper"


@contextmanager
def serving(*, failed_payments: int = 0, script_error: bool = False) -> Iterator[str]:
    """The shop's address. So many payments get a 503 first, and with the script error no coupon can be applied."""
    statuses = iter([503] * failed_payments)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            offers = {} if script_error else {"coupon": {"percent": 10}}
            if self.path == "/shop.js":
                script = f"const offers = {json.dumps(offers)};\n{(HERE / 'shop.js').read_text()}"
                self.answer(200, "text/javascript", script)
            else:
                self.answer(200, "text/html", (HERE / "index.html").read_text())

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            status = next(statuses, 200) if self.path == "/api/pay" else 200
            self.answer(status, "application/json", json.dumps({"paid": status == 200}))

        def answer(self, status: int, kind: str, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def environment() -> dict[str, str]:
    """Without the CI system's variables, with which Playwright would tag its reports."""
    return {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


def record(out: Path, *arguments: str, failed_payments: int = 0, script_error: bool = False, trace: str = "on") -> Path:
    """Runs the suite once. `out` gets blob-report/, playwright-report/, test-results/, report.json and junit.xml."""
    runner = Path(program("playwright-test")).resolve()
    modules = next(folder for folder in runner.parents if folder.name == "node_modules")
    with (
        tempfile.TemporaryDirectory(prefix="shop-") as checkout,
        serving(failed_payments=failed_payments, script_error=script_error) as address,
    ):
        for name in ("playwright.config.js", "shop.spec.js"):
            shutil.copy(HERE / name, checkout)
        os.symlink(modules, Path(checkout, "node_modules"))
        settings = {"OUT": f"{checkout}/out", "SHOP": address, "TRACE": trace, "CHROMIUM": program("chromium")}
        command = [runner, "test", *arguments]
        ran = subprocess.run(
            command, cwd=checkout, env=environment() | settings, capture_output=True, text=True, timeout=300
        )
        assert Path(checkout, "out/report.json").exists(), ran.stdout + ran.stderr
        # As after a download, the reports' absolute paths no longer hold.
        shutil.copytree(f"{checkout}/out", out, dirs_exist_ok=True)
    return out


def record_history(root: Path) -> Path:
    """Two builds, each in its folder. In 1 a payment fails once, and 5 has the script error.

    Build 5 is the whole suite in two shards. Build 1 has only the cart's tests.
    """
    record(root / "1", "--grep", "cart", failed_payments=1)
    for shard in (1, 2):
        record(root / f"5/{shard}", "--fully-parallel", "--shard", f"{shard}/2", script_error=True)
    return root


def moved_in_time(data: bytes, by: timedelta) -> bytes:
    """A trace, or a blob report with its traces, as if the run had been so much later. A real run takes seconds."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(moved := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name, moved_in_time(old.read(name), by))
        return moved.getvalue()

    def later(moment: re.Match[bytes]) -> bytes:
        return (datetime.fromisoformat(moment[0].decode()) + by).isoformat(timespec="milliseconds").encode()

    data = re.sub(rb"(?<=:)\d{13}\b", lambda ms: b"%d" % (int(ms[0]) + by // timedelta(milliseconds=1)), data)
    return re.sub(rb"\d{4}-\d\d-\d\dT[\d:.]{12}", later, data)


def rewrite_zip(path: Path, ending: str, change: Callable[[bytes], bytes]) -> None:
    """Changes the entries whose names end so."""
    with zipfile.ZipFile(path) as old:
        entries = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in entries.items():
            new.writestr(name, change(data) if name.endswith(ending) else data)
