"""Sizes and times of a report, its index and its server: `python bench/report.py [--store STORE | --sessions DIR]`.

With neither option, it packs `--count` sessions of the demo's history. Page times need Playwright and Chromium.
"""

import argparse
import json
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import TRAILSIFT, measure, megabytes, print_table
from playwright.sync_api import Browser, Page, sync_playwright
from workloads import generate

from trailsift.snapshot import pack

INDEXED_RUNS = 500
QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"
# What a reader does first: the control to click, and what shows that it has answered.
CLICKS = {"the matrix": ("#sections-runs", ".matrix"), "a failed run": ("a.cell.failed", ".explanation .clues")}


def visit(page: Page, url: str) -> Iterator[float]:
    start = time.perf_counter()
    page.goto(url)
    page.wait_for_selector(".figure")
    yield time.perf_counter() - start
    for control, answer in CLICKS.values():
        start = time.perf_counter()
        page.locator(control).first.click()
        page.wait_for_selector(answer)
        yield time.perf_counter() - start


def page_times(browser: Browser, name: str, url: str, runs: int) -> Iterator[tuple[str, float]]:
    visits = []
    for _ in range(runs):
        with browser.new_context() as context:
            visits.append(list(visit(context.new_page(), url)))
    for number, step in enumerate(["the overview", *(f"then {each}" for each in CLICKS)]):
        yield f"{name}: {step}", statistics.median(times[number] for times in visits)


def index_megabytes(summary: Path, scratch: Path) -> float:
    """Of the last runs of a report, each given a zip to link to."""
    document = json.loads(summary.read_text("utf-8"))
    rows = document["results"][-INDEXED_RUNS:]
    linked = [{**row, "logs_zip_url": f"https://ci.example.com/{row['build']}/{row['session_id']}.zip"} for row in rows]
    (scratch / "test_report.json").write_text(json.dumps({**document, "results": linked}), "utf-8")
    command = [*TRAILSIFT, "index", "test_report.json", "--viewer-base-url", "https://ci.example.com/viewer.html"]
    measure(command, runs=1, cwd=scratch)
    return megabytes(scratch / "index.html")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--store", type=Path)
    source.add_argument("--sessions", type=Path)
    parser.add_argument("--count", type=int, default=3200)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        scratch = Path(folder)
        store, out = options.store or scratch / "store", scratch / "report"
        if not options.store:
            pack(options.sessions or generate(scratch / "sessions", options.count, seed=1, trees=False), store)
        made = measure([*TRAILSIFT, "report", store, "--output-dir", out], runs=options.runs)
        print_table(["Command", "Seconds", "CPU seconds", "Peak MB"], [["report, of a store", *made]])
        sizes = {
            "report.html": megabytes(out / "report.html"),
            f"index of the last {INDEXED_RUNS} runs": index_megabytes(out / "summary.json", scratch),
        }
        print_table(["File", "kB"], [(name, f"{size * 1000:,.0f}") for name, size in sizes.items()])

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        times = list(page_times(browser, "report.html", (out / "report.html").as_uri(), options.runs))
        start = time.perf_counter()
        with subprocess.Popen([*TRAILSIFT, "serve", store, "--port", "0", "-q"], stdout=subprocess.PIPE) as server:
            try:
                url = server.stdout.readline().decode().strip()
                times.append(("serve: until it listens", time.perf_counter() - start))
                times += page_times(browser, "serve", url, options.runs)
            finally:
                server.send_signal(signal.SIGINT)
        print_table(["Wait", "Seconds"], times)


if __name__ == "__main__":
    main()
