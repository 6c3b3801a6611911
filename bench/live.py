"""How soon a waiting check returns once the deciding line is written: `python bench/live.py [--records 100000]`.

A second process writes the session. While a check waits, it appends other traffic, and then the deciding line.
The delay runs from just before that line is written until `check` returns, or `trailsift wait` has exited.
"""

import argparse
import json
import multiprocessing
import random
import runpy
import statistics
import subprocess
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from measure import TRAILSIFT, measure, print_table

from trailsift.engine import LiveSession

TARGET_MS = 100
TRAFFIC_PAUSE_SECONDS = 0.015
SURVEYS = """
from trailsift.surveys import Finding, rule, survey

CHECKOUT = {"method": "POST", "path": "/v2/checkout", "status": "ok"}
presence = rule("Ordered", network=CHECKOUT, analytics={"name": "Order Placed"})
ERROR = {"network": {"status": 500}}
with_absent = rule("Ordered", network=CHECKOUT, analytics={"contains": "order placed"}, absent=ERROR)

@survey
def join(session):
    for placed in session.analytics.filter(name="Order Placed"):
        if request := session.network.find(**CHECKOUT, request_body=placed.properties["order"]):
            yield Finding("Ordered", [request, placed])

@survey
def scan(session):
    if placed := [event for event in session.analytics if event.name == "Order Placed"]:
        yield Finding("Ordered", placed)
"""
CASES = {
    "presence": "Rule",
    "with_absent": "Rule with `contains` and `absent` (read twice)",
    "join": "Handler that joins on an id (read twice)",
    "scan": "Handler that loops over every event in Python (read twice)",
}


def exchange(number: int, path: str, body: str) -> str:
    shared = {"id": f"{number:032x}", "method": "POST", "url": f"https://api.example.test{path}", "source": "ANDROID"}
    shared["timestampMs"] = 1_790_000_000_000 + number
    headers = {"Accept": "application/json", "User-Agent": "Coffee/6.0.0 (android; phone)", "X-Request": str(number)}
    request = {"phase": "REQUEST_START", "requestHeaders": headers, "requestBodyRef": {"inlineText": body}}
    response = {"phase": "RESPONSE_END", "statusCode": 200, "durationMs": 80, "responseHeaders": headers}
    return json.dumps(shared | request) + "\n" + json.dumps(shared | response) + "\n"


def event(number: int, name: str, **properties: object) -> str:
    data = {"name": name, "source": "app", "properties": {"app_version": "6.0.0", "sequence": number, **properties}}
    return json.dumps({"timeMs": 1_790_000_000_000 + number, "data": data}) + "\n"


def append(session: Path, requests: str, events: str) -> None:
    for name, text in (("network.ndjson", requests), ("events/analytics.ndjson", events)):
        with (session / name).open("a") as file:
            file.write(text)


def append_traffic(session: Path, numbers: range) -> None:
    requests = "".join(exchange(number, f"/v2/menu/{number % 500}", '{"page":1}') for number in numbers)
    append(session, requests, "".join(event(number, f"Screen {number % 40} Viewed") for number in numbers))


def write(session: Path, first: int, orders: Connection) -> None:
    """For each order, writes traffic for that many seconds and then a checkout, and answers when it did."""
    for seconds in iter(orders.recv, None):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            append_traffic(session, range(first, first := first + 1))
            time.sleep(random.uniform(0, 2 * TRAFFIC_PAUSE_SECONDS))
        first += 1
        append(session, exchange(first, "/v2/checkout", f'{{"order":"o{first}"}}'), "")
        deciding, written_at = event(first, "Order Placed", order=f"o{first}"), time.time()
        append(session, "", deciding)
        first += 1
        orders.send(written_at)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000, help="already captured: half requests, half events")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--case", action="append", choices=[*CASES, "command", "start"], help="only these")
    options = parser.parse_args()
    chosen = options.case or [*CASES, "command", "start"]
    with tempfile.TemporaryDirectory() as folder:
        session, survey_file = Path(folder, "session"), Path(folder, "bench_survey.py")
        (session / "events").mkdir(parents=True)
        survey_file.write_text(SURVEYS)
        surveys = runpy.run_path(str(survey_file))
        append_traffic(session, range(options.records // 2))
        sizes = {path: path.stat().st_size for path in session.rglob("*.ndjson")}
        command = [*TRAILSIFT, "wait", str(session), "--surveys", str(survey_file), "--survey"]
        orders, theirs = multiprocessing.Pipe()
        writer = multiprocessing.get_context("spawn").Process(
            target=write, args=(session, options.records, theirs), daemon=True
        )
        writer.start()

        def delay_ms(case: str) -> float:
            for path, size in sizes.items():
                with path.open("r+b") as file:
                    file.truncate(size)
            if case == "command":
                orders.send(1.5 * cold.seconds + 0.2)
                subprocess.run([*command, "presence", "--wait-ms", "60000"], check=True, stdout=subprocess.DEVNULL)
            else:
                live = LiveSession(session)
                # This reads what is already there, so that the next call is waiting when the line comes.
                assert not live.check(surveys[case])
                orders.send(random.uniform(0.25, 0.35))
                assert live.check(surveys[case], wait_ms=60_000)
            return (time.time() - orders.recv()) * 1000

        cold = measure([*command, "presence"], runs=1, exit_codes=(1,))
        rows = []
        for case, title in {**CASES, "command": "`trailsift wait` of the rule, until the process has gone"}.items():
            if case in chosen:
                delays = [delay_ms(case) for _ in range(options.runs)]
                verdict = "met" if max(delays) <= TARGET_MS else "missed"
                rows.append([title, f"{statistics.median(delays):.0f} ms", f"{max(delays):.0f} ms", verdict])
        orders.send(None)
        print(f"{options.records:,} records already captured, in {sum(sizes.values()) / 1e6:.0f} MB\n")
        print_table(["Check", "Median delay", "Worst", f"{TARGET_MS} ms target"], rows)
        if "start" in chosen:
            timings = {"`trailsift mark`": measure([*TRAILSIFT, "mark", str(session), "now"], runs=3)}
            timings["`trailsift wait` since a mark"] = measure(
                [*command, "join", "--since", "now"], runs=3, exit_codes=(1,)
            )
            timings["`trailsift wait` over the whole session"] = measure([*command, "join"], runs=3, exit_codes=(0, 1))
            print()
            rows = [[title, f"{each.seconds:.2f} s", f"{each.peak_mb:.0f} MB"] for title, each in timings.items()]
            print_table(["Command, with no wait", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main()
