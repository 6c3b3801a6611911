"""Random CI histories in every format, and a plain account of what the history model must make of them."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from random import Random

from trailsift.engine.demo.recorder import iso

TAGS_FROM = "{branch}/{build}"
START_MS = 1_790_812_800_000  # 2026-10-01 00:00 UTC
HOUR_MS = 3_600_000
WORST_FIRST = ("failed", "unfinished", "passed_on_retry", "passed", "cancelled", "skipped")
_PACKAGE = "xyz.block.trailblaze"
# What each format can say besides passed and failed, and the name it gives a test.
_FORMATS = {
    "trailblaze": (("cancelled", "unfinished", "skipped"), "shop/{}"),
    "junit": (("skipped",), "shop.{}"),
    "playwright": (("cancelled", "skipped"), "shop.spec.ts › {}"),
}


@dataclass(eq=False)
class Run:
    """No two start at the same time, so `start_ms` tells which session is which."""

    format: str
    name: str
    target: str | None
    device: str
    build: str
    result: str
    start_ms: int
    duration_ms: int
    branch: str = "main"
    commit: str | None = None
    message: str | None = None
    # The run that CI says it replaces.
    replaces: "Run | None" = None
    step: str = "Open the cart"
    # More for the status that starts a Trailblaze session.
    started: dict = field(default_factory=dict)

    @property
    def test(self):
        return _FORMATS[self.format][1].format(self.name)

    @property
    def pair(self):
        return self.test, self.target, self.device

    @property
    def id(self):
        return f"run_{self.start_ms}"

    @property
    def end_ms(self):
        return self.start_ms + (0 if self.result == "unfinished" else self.duration_ms)


def random_history(seed, builds=6):
    """Retries, overlaps, cancellations, hangs and skips, on several targets and devices."""
    pick, runs = Random(seed), []
    pairs = [
        (format, name, target, device, pick.choice((0.1, 0.4, 0.9)))
        for format in _FORMATS
        for name, target in (("cart", "pos"), ("cart", "kiosk"), ("pay", "pos"))
        for device in pick.sample(("phone", "tablet"), pick.choice((1, 2)))
        if format == "trailblaze" or target == "pos"
    ]
    for build in range(builds):
        now = START_MS + build * 24 * HOUR_MS
        for format, name, target, device, rate in pairs:
            earlier = None
            for _ in range(pick.choice((0, 1, 1, 1, 2, 2, 3, 4))):
                now += pick.choice((1000, 4000, 20_000))
                result = "failed" if pick.random() < rate else "passed"
                result = pick.choice(_FORMATS[format][0]) if pick.random() < 0.25 else result
                where = target if format == "trailblaze" else None
                run = Run(format, name, where, device, str(build), result, now, pick.choice((2500, 9500)))
                run.message = f"No {format} {name} on the {device} after {pick.randrange(1000, 9000)} ms"
                if result != "skipped":
                    if format == "trailblaze" and earlier and earlier.result != "passed" and pick.random() < 0.3:
                        run.replaces = earlier
                    earlier = run
                runs.append(run)
    return runs


def write_history(runs, folder):
    """Writes them under FOLDER/BRANCH/BUILD, to be packed with `TAGS_FROM`."""
    for run in runs:
        writer = {"trailblaze": _trailblaze, "junit": _junit, "playwright": _playwright}[run.format]
        for name, content in writer(run).items():
            path = folder / run.branch / run.build / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return folder


def _trailblaze(run):
    if run.result == "skipped":
        skip = {"test_key": run.test, "trail_id": run.test, "title": run.name, "target": run.target, "reason": "Off"}
        where = {"device_classifier": run.device, "recorded_at_epoch_ms": run.start_ms}
        return {f"skipped/skip-{run.start_ms:016x}.json": skip | where}

    def status(name, **fields):
        return {"sessionStatus": {"class": f"{_PACKAGE}.logs.model.SessionStatus.{name}", **fields}}

    started = {"trailConfig": {"id": run.test, "target": run.target}, **run.started}
    kind, step = "TrailblazeSessionStatusChangeLog", {"promptStep": {"step": run.step}}
    logs = [
        (run.start_ms, kind, status("Started", trailblazeDeviceInfo={"classifiers": [run.device]}, **started)),
        (run.start_ms, "ObjectiveStartLog", step),
    ]
    if run.result != "unfinished":
        verdict = "Success.ObjectiveComplete" if run.result == "passed" else "Failure.ObjectiveFailed"
        result = {"objectiveResult": {"class": f"{_PACKAGE}.agent.model.AgentTaskStatus.{verdict}"}}
        ending = {"passed": "Succeeded", "failed": "Failed", "cancelled": "Cancelled"}[run.result]
        error = {"exceptionMessage": run.message} if run.result == "failed" else {}
        logs += [
            (run.end_ms, "ObjectiveCompleteLog", step | result),
            (run.end_ms, kind, status(f"Ended.{ending}", **error)),
        ]
    files = {
        f"{run.id}/{number:03}_{name}.json": {
            "class": f"{_PACKAGE}.logs.client.TrailblazeLog.{name}",
            "session": run.id,
            "timestamp": iso(time_ms),
            **fields,
        }
        for number, (time_ms, name, fields) in enumerate(logs, 1)
    }
    if run.replaces:
        files[f"{run.id}/session_result.json"] = {"replaced_session_ids": [run.replaces.id]}
    return files


def _junit(run):
    inner = {"passed": "", "failed": f'<failure message="{run.message}"/>', "skipped": "<skipped/>"}[run.result]
    return {
        f"TEST-{run.id}.xml": f'<testsuite name="shop" timestamp="{iso(run.start_ms)}">\n'
        f'<properties><property name="device" value="{run.device}"/></properties>\n'
        f'<testcase classname="shop" name="{run.name}" time="{run.duration_ms / 1000}">{inner}</testcase>\n</testsuite>'
    }


def _playwright(run):
    timing = {"startTime": iso(run.start_ms), "duration": run.duration_ms}
    errors = [{"message": run.message}] if run.result == "failed" else []
    result = {"status": "interrupted" if run.result == "cancelled" else run.result, "retry": 0, "errors": errors}
    expected = "skipped" if run.result == "skipped" else "passed"
    test = {"projectName": run.device, "expectedStatus": expected, "results": [result | timing]}
    suite = {"title": "shop.spec.ts", "file": "shop.spec.ts", "specs": [{"title": run.name, "tests": [test]}]}
    config = {"configFile": "/app/playwright.config.ts", "forbidOnly": True, "projects": [], "version": "1.56.0"}
    return {f"{run.id}/results.json": {"config": config, "suites": [suite], "errors": [], "stats": timing}}


@dataclass
class Judged:
    verdict: str
    attempts: int
    deciding: Run | None
    chains: list[list[Run]]

    @property
    def runs(self):
        return sorted((run for chain in self.chains for run in chain), key=lambda run: run.start_ms)


def expected_verdicts(runs):
    """By pair and build."""
    cells = defaultdict(list)
    for run in runs:
        cells[run.pair, run.build].append(run)
    return {key: _judged([run for run in cell if run.result != "skipped"]) for key, cell in cells.items()}


def _judged(runs):
    chains, named = [], [run.replaces for run in runs]
    for run in sorted(runs, key=lambda run: run.start_ms):
        waiting = [
            chain
            for chain in chains
            if chain[-1].result != "passed" and chain[-1].end_ms <= run.start_ms and chain[-1] not in named
        ]
        if run.replaces:
            waiting = [chain for chain in chains if chain[-1] is run.replaces]
        if waiting:
            min(waiting, key=lambda chain: (chain[-1].end_ms, chain[-1].start_ms)).append(run)
        else:
            chains.append([run])
    endings = []
    for chain in chains:
        kinds = (("passed", "failed"), ("unfinished",), ("cancelled",))
        last = next(run for results in kinds for run in reversed(chain) if run.result in results)
        verdict = "passed_on_retry" if last.result == "passed" and last is not chain[0] else last.result
        endings.append(Judged(verdict, len(chain), last, chains))
    nothing_ran = Judged("skipped", 0, None, [])
    return min(endings, key=lambda e: (WORST_FIRST.index(e.verdict), -e.deciding.start_ms), default=nothing_ran)
