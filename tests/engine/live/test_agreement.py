"""However a session's bytes arrive, a live check ends up seeing what a survey of the finished session sees."""

import random
import re

import pytest

from support.live import ANALYTICS, NETWORK, event, lines, request, response, tracked
from trailsift.engine import LiveSession, run_surveys
from trailsift.surveys import Finding, ge, one_of, survey

FIELDS = [
    "id",
    "method",
    "url",
    "status",
    "file",
    "line",
    "time_ms",
    "end_ms",
    "source",
    "request_body",
    "response_body",
    "request_headers",
]
QUERIES = [
    ("network", {}),
    ("network", {"path": "/a"}),
    ("network", {"path": "/a", "status": "ok"}),
    ("network", {"method": ["post", "PUT"], "status": ge(400)}),
    ("network", {"path": re.compile("b"), "request_body": "tea"}),
    ("network", {"path": lambda path: path != "/a", "response_body": "bun"}),
    ("network", {"status": lambda code: code is None}),
    ("network", {"sql": "status >= 300 OR source = 'IN_APP'"}),
    ("analytics", {}),
    ("analytics", {"name": one_of("A", "B"), "properties": {"n": 1}}),
    ("analytics", {"contains": '"n":2'}),
    ("events", {}),
    ("events", {"stream": re.compile("network"), "data": {"request": {}}}),
]


def everything(session):
    return [
        [[getattr(record, field, None) for field in FIELDS] for record in getattr(session, collection).filter(query)]
        for collection, query in QUERIES
    ]


def contents(rng):
    def key():
        return f"r{rng.randrange(14)}"

    def at():
        return rng.randrange(30)

    def network_row():
        path, body = rng.choice(["/a", "/b"]), rng.choice([None, "tea", "milk"])
        answer = response(key(), rng.choice([200, 302, 500]), path, at())
        return rng.choice([request(key(), path, at(), body), answer, answer | {"phase": "FAILED"}, "\n"])

    def in_app_row():
        asked = {"request": {"id": key(), "url": "/b", "httpMethod": "put", "body": "tea", "headers": {"a": "b"}}}
        return event(rng.choice([asked, {"response": {"id": key(), "statusCode": 404, "body": "bun"}}, 7]), at())

    def analytics_row():
        return rng.choice([tracked(rng.choice("ABC"), at(), n=rng.randrange(3)), {"name": "A"}, event([], at())])

    makers = {
        NETWORK: network_row,
        "network.tablet.ndjson": network_row,
        "events/network.buyer.ndjson": network_row,
        "events/app.network.ndjson": in_app_row,
        "events/web-network.ndjson": in_app_row,
        ANALYTICS: analytics_row,
        "events/a.analytics.json.ndjson": analytics_row,
    }
    return {name: lines(*(make() for _ in range(10))) for name, make in makers.items()}


@pytest.mark.parametrize("seed", range(6))
def test_live_and_finished_agree(bare_run, seed):
    rng = random.Random(seed)
    unwritten = contents(rng)

    @survey
    def watcher(session):
        seen = everything(session)
        if not unwritten:
            return Finding("All there", [session.network.find()], {"seen": seen})
        name, length = rng.choice(sorted(unwritten)), rng.randrange(300, 1200)
        bare_run.add(name, unwritten[name][:length])
        if not (rest := unwritten.pop(name)[length:]):
            return None
        unwritten[name] = rest
        return None

    live = LiveSession(bare_run.dir).check(watcher, wait_ms=60_000)
    assert live, live.message
    finished = run_surveys([watcher], [bare_run.dir], jobs=1)
    assert finished.ok, finished.to_json()
    assert live.findings[0].data == finished.findings[0].data
