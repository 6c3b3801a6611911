import pytest

from support import cli
from support.reading import columns, lines, write_session


def event(at, data, **fields):
    return {"timeMs": at, "data": data, **fields}


def test_streams_are_merged_stably_by_time(read):
    seen = read(
        {
            "events/b.json.ndjson": lines(event(5, "b5"), event(2, None), {"level": "no time"}),
            "events/a.kiosk.ndjson": lines(event(5, ["a5"]), {"timestampMs": 3, "timeMs": "x"}, "7"),
            "events/deeper/c.ndjson": lines(event(1, "not a stream")),
            "events/._b.ndjson": b"\0\5\x16\7",
        }
    )
    assert columns(seen.events, "stream line time_ms data") == [
        ("a.kiosk", 3, None, 7),
        ("b", 3, None, {"level": "no time"}),
        ("b", 2, 2, None),
        ("a.kiosk", 2, 3, {"timestampMs": 3, "timeMs": "x"}),
        ("a.kiosk", 1, 5, ["a5"]),
        ("b", 1, 5, "b5"),
    ]
    assert (seen.summary.event_streams, seen.problems) == (["a.kiosk", "b"], [])


def test_analytics_are_found_in_every_shape(read):
    cases = [
        (
            {"properties": {"a": {"b": "{\t}"}}, "source": "pos", "name": "Plain"},
            ("Plain", "pos", {"a": {"b": "{\t}"}}),
        ),
        ({"name": 1, "eventName": "Text", "properties": None, "props": '{"a": 1}'}, ("Text", None, {"a": 1})),
        ({"event_name": "Listed", "source": 4, "params": [1]}, ("Listed", None, {})),
        ({"event": "Bare"}, ("Bare", None, {})),
        (
            {"name": "Outer", "columnItems": {"Event": "Row", "Source": "s", "Properties": {"a": 2}}},
            ("Row", "s", {"a": 2}),
        ),
        ({"name": "", "event": "Hidden", "properties": {"a": 3}}, None),
        ({"name": "Outer", "columnItems": {}}, None),
        ("not an object", None),
    ]
    rows = lines(*(event(at, payload) for at, (payload, _) in enumerate(cases)))
    seen = read({"events/com.example.ANALYTICS.ndjson": rows, "events/other.ndjson": lines(event(99, {"name": "No"}))})
    assert columns(seen.analytics, "name source properties") == [found for _, found in cases if found]
    assert columns(seen.analytics, "raw") == [payload for payload, found in cases if found]
    assert columns(seen.events, "data")[:-1] == [payload for payload, _ in cases]
    assert list(seen.analytics[0].raw) == ["properties", "source", "name"]


def test_skipped_lines_count_and_a_cut_off_one_is_listed(read):
    seen = read(
        {"events/a.ndjson": lines("", event(1, 1), "junk", " \t", '{"a":1} {"a":2}', event(2, 2)) + b'{"timeMs":3,'}
    )
    assert columns(seen.events, "line data") == [(2, 1), (6, 2)]
    assert [(line, kind) for _, line, kind in seen.problems] == [(3, "unreadable"), (5, "unreadable"), (7, "cut_off")]
    assert seen.doubts


def test_lines_keep_their_numbers_in_a_file_of_many_blocks(read):
    sizes = [700_000, 0, 2_500_000, 3, 900_000, 1]
    seen = read({"events/a.ndjson": lines(*(event(1, "é" * size) if size else "" for size in sizes)).rstrip()})
    assert [(each.line, len(each.data)) for each in seen.events] == [each for each in enumerate(sizes, 1) if each[1]]
    assert not seen.problems


def test_a_line_past_the_limit_is_refused_alone(read, monkeypatch):
    monkeypatch.setattr("trailsift.snapshot.limits.LINE_BYTES", 1_500_000)
    seen = read({"events/a.ndjson": lines(event(1, 1), event(2, "".join(map(str, range(700_000)))), event(3, 3))})
    assert columns(seen.events, "line data") == [(1, 1), (3, 3)]
    assert seen.messages == ["the line is longer than the limit of 1.5 MB"]


def test_a_file_of_junk_gives_a_bounded_list_of_problems(read):
    seen = read({"events/a.ndjson": "junk\n" * 1500})
    assert (len(seen.problems), seen.messages[-1]) == (1001, "500 more problems from this line on")


def test_derived_streams_are_flagged_and_are_no_part_of_the_capture(read):
    derived = {
        "events/derived.json": {"format": 1, "streams": {"analytics-summary": {"rows": 1}}},
        "events/analytics-summary.ndjson": lines(event(1, {"name": "Made up"})),
        "surveys.json": "{}",
        "report-events-0123456789abcdef.js": "",
        "Thumbs.db": "",
    }
    seen = read(derived)
    assert (columns(seen.events, "derived"), seen.analytics, seen.summary.event_streams) == ([True], [], [])
    assert seen.fingerprint == read().fingerprint != read({"notes.txt": ""}).fingerprint


@pytest.mark.parametrize("manifest", ["{", {"format": 2, "streams": {}}])
def test_a_session_whose_list_of_derived_streams_is_unreadable_is_refused(tmp_path, manifest):
    write_session(tmp_path / "run", {"events/derived.json": manifest})
    assert "events/derived.json" in cli("pack", tmp_path / "run", "--out", tmp_path / "store", code=2).stderr


def test_loss_markers_and_capture_notices_are_problems(read):
    notice = event(1, {"stream": "analytics", "message": "no plugin"})
    seen = read(
        {
            "capture-incomplete.txt": "",
            "capture-incomplete.com.example.network.txt": "queue full\r\n",
            "events/capture-notices.ndjson": lines(notice),
        }
    )
    assert list(zip([kind for _, _, kind in seen.problems], seen.messages, strict=True)) == [
        ("loss_marker", "the capture lost data (queue full)"),
        ("loss_marker", "the capture lost data"),
        ("not_captured", "analytics was not captured (no plugin)"),
    ]
    assert seen.doubts


def test_device_times_stay_raw_and_measurements_give_their_host_time(read):
    def device(id, leads, **fields):
        samples = [{"deviceMs": at, "hostBeforeMs": at - lead - 5, "hostAfterMs": at - lead + 6} for at, lead in leads]
        return {"deviceId": id, "samples": samples, **fields}

    def stamped(*times):
        return lines(*(event(at, None, clock="device") for at in times))

    devices = [
        device("a", [(2000, 200), (1000, 100), (4000, 5000)]),
        device("b", [(0, -7)], deviceName="front desk"),
        device("c", [], deviceName="kiosk"),
    ]
    request = {"id": "1", "phase": "REQUEST_START", "timestampMs": 1000, "clock": "device"}
    seen = read(
        {
            "session_device_clock.json": {"startDeviceId": "a", "devices": devices},
            "events/s.ndjson": stamped(500, 1505, 3000, 3001) + lines(event(9000, None, clock="host")),
            "events/s.front_desk.ndjson": stamped(9001),
            "events/s.kiosk.ndjson": stamped(9002),
            "network.ndjson": lines(request),
        }
    )
    assert columns(seen.events, "time_ms host_time_ms") == [
        *[(500, 400), (1505, 1354), (3000, 2800), (3001, -1999)],
        *[(9000, 9000), (9001, 9008), (9002, None)],
    ]
    assert columns(seen.network, "time_ms clock host_time_ms") == [(1000, "device", 900)]
