"""What is plain is read, and the rest leaves a gap, so that no survey of that capture passes blind."""

import gzip
import json
import zlib

import brotli
import pytest
import zstandard

from support.reading import START, columns, lines, log, seen_in, status, tool, write_session
from trailsift.cli.main import run
from trailsift.engine import run_surveys
from trailsift.surveys import survey

FINISHED = [status("Started"), tool("tap"), status("Ended.Succeeded", 900)]
STATUS_LOG = "TrailblazeSessionStatusChangeLog.json"
REQUEST = {"id": "r", "phase": "REQUEST_START", "timestampMs": START, "method": "GET", "url": "https://a.test/x"}
RESPONSE = {**REQUEST, "phase": "RESPONSE_END", "timestampMs": START + 500, "statusCode": 500}
SPANS = [{"name": name, "ts": START * 1000, "args": {"a": "]},"}} for name in ("tap", "swipe")]
BODY = b'{"error": "declined"}'


GATE = """
from trailsift.surveys import survey

@survey
def reads(session):
    session.{}.all()
"""


def gaps_in(folder, collection):
    """The captures that have gaps, and whether a gate on one collection says that it could not see."""
    gaps = set()

    @survey
    def lists_gaps(session):
        gaps.update(gap.capture for gap in session.gaps)

    run_surveys(lists_gaps, folder, jobs=1)
    (file := folder.with_name("gate_survey.py")).write_text(GATE.format(collection))
    code = run(["survey", str(folder), "--surveys", str(file), "--fail-on", "reads", "--jobs", "1"])
    return gaps, {0: False, 2: True}[code]


def screen(**fields):
    return log("MaestroDriverLog", captureId="c1", visibleStrings=[{"text": "Pay"}], **fields)


def with_body(data, encoding, **ref):
    response = {**RESPONSE, "responseHeaders": {"Content-Encoding": encoding}}
    return {"network.ndjson": lines({**response, "responseBodyRef": {"blobPath": "bodies/b", **ref}}), "bodies/b": data}


DAMAGE = {
    "cut-off line": ({"network.ndjson": lines(REQUEST, RESPONSE)[:-9]}, "network"),
    "status in words": ({"network.ndjson": lines({**RESPONSE, "statusCode": "Server Error"})}, "network"),
    "time in words": ({"events/a.ndjson": lines({"timeMs": "noon", "data": 1})}, "events"),
    "NULs": ({"device.log": b"start\n" + b"\0" * 4096}, "device_log"),
    "UTF-16 with no mark": ({"device.log": "FATAL EXCEPTION: main\n".encode("utf-16-le")}, "device_log"),
    "NULs for rows": ({"network.ndjson": b"\0" * 4096}, "network"),
    "cut-off gzip": ({"device.log.gz": gzip.compress(b"one\ntwo\n")[:-9]}, "device_log"),
    "gzip bomb": ({"device.log.gz": gzip.compress(b"x" * 70_000_000)}, "device_log"),
    "zstd": ({"device.log.zst": zstandard.compress(b"one\n")}, "device_log"),
    "rotated": ({"device.log": "two\n", "device.log.1": "one\n"}, "device_log"),
    "gzipped trace": ({"trace.json.gz": gzip.compress(b"[]")}, "trace"),
    "unclosed trace": ({"trace.json": json.dumps(SPANS)[:-1]}, "trace"),
    "truncated tree": ({"004_Log.json": screen(captureCoverage={"looksTruncated": True})}, "screen_text"),
    "partial export": (
        {"visible-strings.ndjson": lines({"kind": "screen", "strings": [], "partialCapture": True})},
        "screen_text",
    ),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_damage_stops_a_gate_on_that_capture_from_passing(tmp_path, case):
    files, capture = DAMAGE[case]
    assert gaps_in(write_session(tmp_path / "run", files, FINISHED), capture) == ({capture}, True)


@pytest.mark.parametrize(
    ("changes", "gaps"),
    [
        ({}, set()),
        ({"002_TrailblazeToolLog.json": None}, {"logs"}),
        ({"002_TrailblazeToolLog.json": "{"}, {"logs"}),
        ({f"001_{STATUS_LOG}": None}, {"logs", "summary"}),
        ({f"003_{STATUS_LOG}": '{"class": "x'}, {"logs", "summary"}),
        ({f"003_{STATUS_LOG}": None, "004_TrailblazeToolLog.json": tool("late")}, {"logs", "summary"}),
        ({"002_TrailblazeToolLog.json": None, "9c41e7b0_TrailblazeToolLog.json": tool("tap")}, set()),
        ({"session_result.json": '{"outcome": "FAI'}, {"summary"}),
        ({f"004_{STATUS_LOG}": {**status("Ended.Succeeded"), "session": "another"}}, {"logs", "summary"}),
        ({"host_ci_context.json": ""}, {"summary"}),
        ({"session_result.json.gz": gzip.compress(b"{}")}, {"summary"}),
    ],
)
def test_lost_logs_and_what_they_leave_of_the_summary(tmp_path, changes, gaps):
    names = (f"001_{STATUS_LOG}", "002_TrailblazeToolLog.json", f"003_{STATUS_LOG}")
    files = {
        name: each for name, each in (dict(zip(names, FINISHED, strict=True)) | changes).items() if each is not None
    }
    found, is_blind = gaps_in(write_session(tmp_path / "run", files, []), "tools")
    assert found == gaps
    assert is_blind == bool(gaps) or gaps == {"summary"}


def test_what_is_plain_is_read(read):
    seen = read(
        {
            "device.log": "",
            "logcat.txt.gz": gzip.compress(b"one\n") + gzip.compress(b"two\n"),
            "device-b.log": "three\n",
            "device-b.log.gz": gzip.compress(b"three\n"),
            "network.ndjson.gz": gzip.compress(
                lines(
                    {**REQUEST, "timestampMs": START // 1000},
                    {**RESPONSE, "phase": "response_end", "statusCode": "500", "timestampMs": START / 1000 + 0.5},
                )
            ),
            "events/a.ndjson": lines(
                *({"timeMs": time, "data": 1} for time in (START // 1000, START * 1000, START * 10**6, str(START))),
                {"timeMs": "2026-09-21T14:13:20Z", "data": 1},
            ),
            "session_result.json": {"started_at_epoch_ms": START // 1000},
        },
        [{**tool("tap", durationMs="40"), "timestamp": START // 1000}],
    )
    assert columns(seen.device_log, "text") == ["one", "two", "three"]
    assert columns(seen.network, "status time_ms end_ms") == [(500, START, START + 500)]
    assert columns(seen.events, "time_ms") == [START] * 5
    assert columns(seen.tools, "time_ms duration_ms") == [(START, 40)]
    assert (seen.summary.started_at_ms, seen.doubts) == (START, [])


def test_a_long_gzipped_log_is_read_whole(tmp_path):
    text = b"".join(b"line %d of many %s\n" % (number, b"." * 3000) for number in range(1000))
    seen = seen_in(write_session(tmp_path / "run", {"device.log.gz": gzip.compress(text)}))
    assert columns(seen.device_log, "text") == text.decode().splitlines()


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (gzip.compress(BODY), "GZIP"),
        (gzip.compress(BODY), "identity"),
        (zlib.compress(BODY), "deflate"),
        (zlib.compress(BODY, wbits=-15), "deflate"),
        (brotli.compress(BODY), "br"),
        (zstandard.compress(BODY), "zstd"),
        (brotli.compress(gzip.compress(BODY)), "gzip, br"),
        (BODY, "br"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_compressed_bodies(tmp_path, data, encoding):
    seen = seen_in(write_session(tmp_path / "run", with_body(data, encoding)))
    assert (columns(seen.network, "response_body"), seen.problems) == ([BODY.decode()], [])


@pytest.mark.parametrize(
    "files",
    [
        with_body(gzip.compress(BODY)[:-12], "gzip"),
        with_body(zstandard.compress(BODY)[:-3], "zstd"),
        with_body(brotli.compress(b"x" * 2_000_000), "br"),
        with_body(zstandard.compress(b"x" * 2_000_000), "zstd"),
        with_body(b"\xff\xfe", "compress"),
        with_body(BODY, "identity", truncated=True),
    ],
)
def test_a_body_that_cannot_be_had_whole_is_a_gap(tmp_path, files):
    assert gaps_in(write_session(tmp_path / "run", files), "network")[0] == {"bodies"}


def test_a_browsers_traffic_under_events(read):
    response = {**RESPONSE, "responseBodyRef": {"blobPath": "bodies/b"}}
    files = {"events/network.buyer.ndjson": lines(REQUEST, response), "events/network.seller.ndjson": lines(REQUEST)}
    seen = read({**files, "bodies/b": BODY})
    assert columns(seen.network, "device_name status line response_line response_body") == [
        ("buyer", 500, 1, 2, BODY.decode()),
        ("seller", None, 1, None, None),
    ]
    assert seen.summary.has_network_capture


@pytest.mark.parametrize("ending", ["", ",\n", ', {"name": "ba'])
def test_an_unclosed_trace_keeps_its_whole_spans(tmp_path, ending):
    seen = seen_in(write_session(tmp_path / "run", {"trace.json": json.dumps(SPANS, indent=1)[:-1] + ending}))
    assert (columns(seen.trace, "name"), seen.problems) == (["tap", "swipe"], [("trace.json", 2, "cut_off")])


def test_a_picture_cut_from_the_video(read):
    seen = read({"c1.webp": b"RIFF"}, [screen(), {**screen(), "captureId": "c2"}])
    assert columns(seen.screen_text, "capture_id screenshot") == [("c1", "c1.webp"), ("c2", None)]
