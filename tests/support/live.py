"""A session that another process writes, as Trailblaze's capture does."""

import json
import subprocess
import sys
from datetime import UTC, datetime

START = 1_790_000_000_000
NETWORK = "network.ndjson"
ANALYTICS = "events/analytics.ndjson"
_WRITER = """
import json, os, sys, time
for order in sys.stdin:
    delay, path, text = json.loads(order)
    time.sleep(delay)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab") as file:
        file.write(text.encode("utf-8", "surrogateescape"))
    print(flush=True)
"""


def lines(*rows):
    return "".join(row if isinstance(row, str) else json.dumps(row) + "\n" for row in rows)


def request(key, path="/checkout", at=0, body=None, **more):
    row = {"id": key, "phase": "REQUEST_START", "method": "POST", "url": f"https://api.example.test{path}"}
    return row | {"timestampMs": START + at} | ({"requestBodyRef": {"inlineText": body}} if body else {}) | more


def response(key, status=200, path="/checkout", at=0, **more):
    return request(key, path, at) | {"phase": "RESPONSE_END", "statusCode": status, "durationMs": 5} | more


def exchange(key, status=200, path="/checkout", at=0, **more):
    return lines(request(key, path, at, **more), response(key, status, path, at + 5))


def event(data, at=0, **more):
    return {"timeMs": START + at, "data": data} | more


def tracked(name, at=0, **properties):
    return event({"name": name, "properties": properties}, at)


class Writer:
    """The second process. It appends what it is told to."""

    def __init__(self):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([sys.executable, "-S", "-c", _WRITER], stdin=pipe, stdout=pipe, text=True)
        self._unanswered = 0

    def send(self, delay, path, text):
        print(json.dumps([delay, str(path), text]), file=self._process.stdin, flush=True)
        self._unanswered += 1

    def catch_up(self):
        for _ in range(self._unanswered):
            assert self._process.stdout.readline()
        self._unanswered = 0

    def close(self):
        self._process.communicate()


class Run:
    def __init__(self, directory, writer):
        self.dir = directory
        self._writer = writer
        self._logs = 0
        device = {"trailblazeDeviceId": {"trailblazeDevicePlatform": "ANDROID"}, "classifiers": ["android", "phone"]}
        started = {
            "class": "xyz.block.trailblaze.logs.model.SessionStatus.Started",
            "trailConfig": {"id": "order", "title": "Order a drink", "target": "coffee", "metadata": {"team": "pay"}},
            "trailblazeDeviceInfo": device,
            "targetAppInfo": {"appId": "test.example.coffee"},
        }
        self.log("TrailblazeSessionStatusChangeLog", sessionStatus=started)

    def add(self, name, *rows):
        """Returns once they are written."""
        self.soon(name, *rows, delay=0)
        self._writer.catch_up()

    def soon(self, name, *rows, delay=0.05):
        """They are written after whatever was ordered before, and a pause."""
        self._writer.send(delay, self.dir / name, lines(*rows))

    def log(self, kind, at=0, *, soon=False, **fields):
        self._logs += 1
        log = {"class": f"xyz.block.trailblaze.logs.client.TrailblazeLog.{kind}", "session": "order_1"}
        text = json.dumps(log | {"timestamp": stamp(at)} | fields)
        (self.soon if soon else self.add)(f"{self._logs:03}_{kind}.json", text)

    def step(self, flag, at, *, ended=False, soon=False):
        result = {"objectiveResult": {"class": "AgentTaskStatus.Success.ObjectiveComplete"}} if ended else {}
        kind = "ObjectiveCompleteLog" if ended else "ObjectiveStartLog"
        self.log(kind, at, soon=soon, promptStep={"step": flag, flag: True}, **result)


def stamp(at):
    return datetime.fromtimestamp((START + at) / 1000, UTC).isoformat()
