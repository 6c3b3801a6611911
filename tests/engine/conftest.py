import json
from itertools import count

import pytest

from trailsift.engine.demo.recorder import iso
from trailsift.snapshot import pack

PACKAGE = "xyz.block.trailblaze"
FIRST_BUILD_MS = 1_790_812_800_000  # 2026-10-01 00:00 UTC
DAY_MS = 86_400_000
STEPS = ("Open the shop", "Fill the cart", "Pay", "Read the receipt")


class History:
    """Writes small sessions. Build `n` is named `bN`, and runs `n` days after the first of October 2026."""

    def __init__(self, folder):
        self.folder = folder / "sessions"
        self.store = folder / "store"
        self._numbers = count()

    def run(
        self,
        trail,
        build,
        device="android-phone",
        *,
        fails=None,
        message="Element not found",
        during=None,
        after=(),
        steps=STEPS,
        step_ms=None,
        ending=None,
        version="1.0",
        files=None,
        stamp=lambda ms: f"{ms / 1000:.3f}  400  400",
    ):
        """Writes a run, and returns its directory.

        Args:
            fails: The position of the step that fails. One past the last fails the run after its steps.
            during: By a step's position, what happens in it: ("request", "GET /path", status, ms), ("event", name),
                ("log", text) or ("screen", text).
            after: What happens once the steps are over.
            files: More files, as JSON or text. None removes one.
        """
        number = next(self._numbers)
        directory = self.folder / f"run_{number:04}"
        (directory / "events").mkdir(parents=True)
        now = FIRST_BUILD_MS + build * DAY_MS + number * 60_000
        lines = {"network.ndjson": [], "events/analytics.ndjson": [], "device.log": []}
        ordinals = count(1)

        def log(kind, **fields):
            whole = {"class": f"{PACKAGE}.logs.client.TrailblazeLog.{kind}", "session": directory.name, **fields}
            path = directory / f"{next(ordinals):03}_{kind}.json"
            path.write_text(json.dumps({**whole, "timestamp": iso(now)}))

        def status(name, **fields):
            log(
                "TrailblazeSessionStatusChangeLog",
                sessionStatus={"class": f"{PACKAGE}.logs.model.SessionStatus.{name}", **fields},
            )

        def happen(kind, text, code=200, took=40):
            nonlocal now
            now += 10
            if kind == "request":
                method, path = text.split(" ", 1)
                row = {"id": str(now), "method": method, "url": f"https://shop.example{path}", "urlPath": path}
                response = {"phase": "RESPONSE_END", "statusCode": code, "durationMs": took}
                lines["network.ndjson"] += [
                    json.dumps({**row, "timestampMs": now, "phase": "REQUEST_START"}),
                    json.dumps({**row, "timestampMs": now + took, **response}),
                ]
            elif kind == "event":
                lines["events/analytics.ndjson"].append(json.dumps({"timeMs": now, "data": {"name": text}}))
            elif kind == "log":
                lines["device.log"].append(f"{stamp(now)} I Shop: {text}")
            else:
                log("MaestroDriverLog", screenshotFile=f"{now}.png", visibleStrings=[{"text": text}])

        config = {"trailConfig": {"id": trail}} if trail else {}
        device_info = {"classifiers": device.split("-")}
        status("Started", **config, trailblazeDeviceInfo=device_info, targetAppInfo={"versionName": version})
        for position, prompt in enumerate(steps):
            now += 100
            failed, started = position == fails, now
            log("ObjectiveStartLog", promptStep={"step": prompt})
            for each in (("screen", "Shop"), *(during or {}).get(position, ())):
                happen(*each)
            now = started + (step_ms or {}).get(position, 1000)
            error = {"exceptionMessage": message} if failed else {}
            log("TrailblazeToolLog", toolName="tap", successful=not failed, durationMs=0, **error)
            result = "Failure.ObjectiveFailed" if failed else "Success.ObjectiveComplete"
            result = {"class": f"{PACKAGE}.agent.model.AgentTaskStatus.{result}"}
            log("ObjectiveCompleteLog", promptStep={"step": prompt}, objectiveResult=result)
            if failed:
                break
        for each in (*after, ("log", "stopping")):
            happen(*each)
        if fails is None:
            status(f"Ended.{ending or 'Succeeded'}")
        else:
            status("Ended.Failed", exceptionMessage=message)
        contents = {name: "".join(f"{line}\n" for line in each) for name, each in lines.items()}
        for name, content in {**contents, "host_ci_context.json": {"ci_job_id": f"b{build}"}, **(files or {})}.items():
            if content is not None:
                (directory / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return directory

    def marks(self, trail, marks, device="android-phone"):
        """A build for each word, and in it a run for each letter: `p` passes and `F` fails."""
        for build, attempts in enumerate(marks.split()):
            for attempt in attempts:
                fails = 0 if attempt == "F" else None
                self.run(trail, build, device, fails=fails, steps=STEPS[:1], message=f"Nothing in {trail}")

    def pack(self, **options):
        pack(self.folder, self.store, jobs=1, **options)
        return self.store


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)
