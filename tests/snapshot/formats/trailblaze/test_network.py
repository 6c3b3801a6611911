import shutil

from support.reading import columns, lines, seen_in, write_session


def row(id, phase, at=1, url="https://api.test/a", **fields):
    return {"id": id, "phase": phase, "timestampMs": at, "method": "get", "url": url, "source": "IOS", **fields}


def start(id, at=1, **fields):
    return row(id, "REQUEST_START", at, **fields)


def end(id, status, at=2, **fields):
    return row(id, "RESPONSE_END", at, statusCode=status, durationMs=9, **fields)


def test_rows_are_joined_in_the_order_their_ids_first_appear(read):
    rows = [start("a"), end("early", 200), start("lost"), start("b"), "", end("b", 500), end("a", 302, 7)]
    rows += [row("lost", "FAILED", 8, durationMs=7), start("early", 3, method="put"), start("open"), start(12)]
    seen = read({"network.ndjson": lines(*rows)})
    assert columns(seen.network, "id method line response_line status ok failed start_ms end_ms duration_ms") == [
        ("a", "GET", 1, 7, 302, True, False, 1, 7, 9),
        ("early", "PUT", 2, 2, 200, True, False, 3, 2, 9),
        ("lost", "GET", 3, 8, None, False, True, 1, 8, None),
        ("b", "GET", 4, 6, 500, False, False, 1, 2, 9),
        ("open", "GET", 10, None, None, False, True, 1, None, None),
        ("line-11", "GET", 11, None, None, False, True, 1, None, None),
    ]
    assert not seen.problems


def test_urls_are_taken_apart(read):
    cases = {
        ("https://me:pw@API.test:443/v1?x=1#top", None): ("api.test", "/v1", "x=1"),
        ("http://api.test:443", ""): ("api.test:443", "/", None),
        ("http://api.test:80/full?y=2", "/android?x=1"): ("api.test", "/android", "x=1"),
        ("https://[::1]:8443/full?y=2", "/ios"): ("[::1]:8443", "/ios", "y=2"),
        ("/relative?", None): ("", "/relative", None),
    }
    seen = read({"network.ndjson": lines(*(start(url, url=url, urlPath=path) for url, path in cases))})
    assert columns(seen.network, "host path query") == list(cases.values())


def test_bodies_are_inline_or_in_files_of_the_session(read, tmp_path):
    (tmp_path / "outside.bin").write_text("not the session's")
    refs = {
        "inline": {"inlineText": "", "blobPath": "bodies/binary.bin"},
        "binary": {"blobPath": "bodies/binary.bin"},
        "windows": {"blobPath": "bodies\\long.bin"},
        "huge": {"blobPath": "bodies/huge.bin", "truncated": True},
        "missing": {"blobPath": "bodies/missing.bin"},
        "above": {"blobPath": "../../outside.bin"},
        "absolute": {"blobPath": str(tmp_path / "outside.bin")},
    }
    blobs = {"bodies/binary.bin": b"a\xff", "bodies/long.bin": "é" * 100_000, "bodies/huge.bin": b"x" * 1_000_001}
    rows = [
        each for id, ref in refs.items() for each in (start(id, requestBodyRef=ref), end(id, 200, responseBodyRef=ref))
    ]
    seen = read({"network.ndjson": lines(*rows), **blobs})
    bodies = ["", "a\ufffd", "é" * 100_000, None, None, None, None]
    assert columns(seen.network, "request_body") == columns(seen.network, "response_body") == bodies
    assert [set(files) for files in columns(seen.network, "body_files")] == [
        set(),
        *({name} for name in blobs),
        *[set()] * 3,
    ]
    assert seen.problems == [("network.ndjson", line, "body_unread") for line in range(7, 15)]


def test_links_that_lead_out_of_the_session_are_refused(tmp_path):
    request = lines(start("a", requestBodyRef={"blobPath": "body.bin"}))
    folder = write_session(tmp_path / "run", {"real.ndjson": request})
    (folder / "network.ndjson").symlink_to("real.ndjson")
    for name in ("body.bin", "device.log"):
        (folder / name).symlink_to(shutil.copy(folder / "real.ndjson", tmp_path / name))
    seen = seen_in(folder)
    assert (columns(seen.network, "id request_body"), seen.device_log) == ([("a", None)], [])
    assert [file for file, _, _ in seen.problems] == ["body.bin", "device.log", "network.ndjson"]
    assert "device.log" in seen.doubts[0]


def test_each_devices_capture_is_read_and_numbers_its_own_exchanges(read):
    files = {
        "network.front desk.2.ndjson": lines(start("1"), end("1", 404)),
        "network.ndjson": lines(start("1", trailPhase="trailhead", requestHeaders={"Accept": "*/*"})),
    }
    assert columns(read(files).network, "file device_name status trail_phase request_headers") == [
        ("network.ndjson", None, None, "trailhead", {"Accept": "*/*"}),
        ("network.front desk.2.ndjson", "front desk.2", 404, None, None),
    ]


def test_in_app_streams_fill_what_is_unset_and_add_exchanges(read):
    payloads = [
        {"request": {"id": "seen", "headers": {"A": "1"}, "rawBody": "raw", "humanReadableBody": "nice"}},
        {"response": {"requestId": "seen", "statusCode": 500, "body": "answer"}},
        {"request": {"_0": {"id": "new", "httpMethod": "post", "url": "https://app.test/pay", "body": {"a": 1}}}},
        {"finalizedResponse": {"_0": {"requestID": "new", "statusCode": 201}}, "response": {"id": "new"}},
        {"response": {"id": "unknown", "statusCode": 200}},
        {"phase": "failed"},
    ]
    stream = "events/com.example.Network.ndjson"
    events = lines(*({"timeMs": at, "data": payload} for at, payload in enumerate(payloads, 10)))
    seen = read({"network.ndjson": lines(start("seen"), end("seen", 200)), stream: events})
    assert columns(seen.network, "method source file status end_ms request_headers request_body response_body") == [
        ("GET", "IOS", "network.ndjson", 200, 2, {"A": "1"}, "nice", "answer"),
        ("POST", "IN_APP", stream, 201, 13, None, None, None),
    ]
    assert [request.detail["at"] for request in seen.network] == [
        ["network.ndjson:1", "network.ndjson:2"],
        [f"{stream}:3", f"{stream}:4"],
    ]
    assert columns(seen.events, "data") == payloads


def test_a_field_of_the_wrong_type_costs_only_that_field(read):
    seen = read({"network.ndjson": lines(start("a", 1.5, requestHeaders=["x"]), end("a", "OK"), "[]", row("a", "ODD"))})
    assert columns(seen.network, "url start_ms request_headers status duration_ms") == [
        ("https://api.test/a", 1, None, None, 9)
    ]
    assert [(line, kind) for _, line, kind in seen.problems] == list(
        enumerate(["repaired"] * 2 + ["unreadable"] * 2, 1)
    )
