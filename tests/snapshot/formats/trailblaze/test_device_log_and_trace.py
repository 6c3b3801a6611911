import random

import pytest

from support.reading import START, columns, tool
from trailsift.engine import open_store
from trailsift.engine.demo.recorder import iso

APP = "2026-10-02 09:15:05.031 Df Shop[812:1a2b] [com.example.shop:cart] saved"
XCTEST = "2026-10-02 09:15:05.032 Df Shop Runner[812:1a2b] [com.apple.dt.XCTest:Default] snapshot"


def test_the_first_main_log_is_read_and_then_each_other_devices(read):
    files = {"system_log.txt": "never", "logcat.txt": "main\n", "device-b.log": "b", "device-a.log": "a\n"}
    assert columns(read(files).device_log, "file text") == [
        ("logcat.txt", "main"),
        ("device-a.log", "a"),
        ("device-b.log", "b"),
    ]


def test_only_a_newline_ends_a_line(read):
    texts = ["", "a\rb\x0bc\x0cd\x1ce\x85f\u2028g\0h", "", " last "]
    assert columns(read({"device.log": "\n".join(texts)}).device_log, "line text") == list(enumerate(texts, 1))


def test_xctest_entries_are_left_out_with_their_continuations_across_blocks(read):
    continued = [f"    element {number}" for number in range(130_000)]
    seen = read({"device.log": "\n".join(["header", XCTEST, *continued, APP, "  more", XCTEST, ""])})
    assert columns(seen.device_log, "line text") == [(1, "header"), (130_003, APP), (130_004, "  more")]
    assert read({"device.log": XCTEST}).device_log == []


@pytest.mark.parametrize("stamp", ["1790000003.250", " " * 9 + "1790000003.250", "2026-10-02 09:15:05.031"])
def test_lines_come_back_from_a_store_as_they_were_however_nearly_they_start_with_a_time(read, tmp_path, stamp):
    pick = random.Random(stamp)
    sound = [stamp, f"{stamp}7 é", f"{stamp} I App: ready"]
    near = [stamp[:at] + pick.choice("0#é.x -") + stamp[at + 1 :] + " a" for at in range(len(stamp)) for _ in range(4)]
    files = {
        "device.log": [*sound, *near, "", stamp[:-1]],
        "device-zero.log": [*sound, stamp.replace(stamp.strip()[0], "0", 1)],
        "device-mark.log": [*sound, stamp[:-1] + "#"],
        "device-sound.log": sound,
    }
    expected = sorted((name, line, text) for name, texts in files.items() for line, text in enumerate(texts, 1))
    seen = read({name: "\n".join(texts) for name, texts in files.items()})
    assert sorted(columns(seen.device_log, "file line text")) == expected
    store = open_store(tmp_path / "0" / "run-forms" / "store")
    assert sorted(store.sql("SELECT file, line, text FROM device_log").rows()) == expected


def test_spans_keep_their_position_and_get_defaults(read):
    span = {"name": "tap", "cat": "driver", "ts": 1500, "dur": 52.5, "args": {"error": "no"}}
    seen = read({"trace.json": [span, "junk", {"ph": "M"}, {"ts": 1499, "name": 4}]})
    assert columns(seen.trace, "line name category ts time_ms duration_us args") == [
        (0, "tap", "driver", 1500, 2, 52, {"error": "no"}),
        (2, "", "", 0, 0, 0, {}),
        (3, "", "", 1499, 1, 0, {}),
    ]
    assert seen.problems == [("trace.json", 1, "unreadable"), ("trace.json", 3, "repaired")]


@pytest.mark.parametrize("content", [{"traceEvents": [{}]}, '[{"name": "cut', "null"])
def test_a_trace_that_is_no_array_has_no_spans(read, content):
    seen = read({"trace.json": content})
    assert (seen.trace, seen.problems) == ([], [("trace.json", None, "unreadable")])


def test_device_spans_are_shifted_by_the_logs_offset_unless_the_device_was_measured(read):
    files = {"trace.json": [{"ts": 5_000_000, "clock": "device"}, {"ts": 5_000_000}]}
    logs = [tool("tap", clock="device", hostReceivedAt=iso(START + 300))]
    measured = {"devices": [{"samples": [{"hostBeforeMs": 0, "hostAfterMs": 0, "deviceMs": 40}]}]}
    names = "time_ms clock host_time_ms"
    assert columns(read(files, logs).trace, names) == [(5300, None, 5300), (5000, None, 5000)]
    assert columns(read(files).trace, names)[0] == (5000, "device", None)
    assert columns(read({**files, "session_device_clock.json": measured}, logs).trace, names)[0] == (
        5000,
        "device",
        4960,
    )
