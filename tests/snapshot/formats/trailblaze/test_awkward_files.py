"""Values that parsers dislike, and files as other programs save them."""

import codecs
import json
import random
import shutil

import pytest

from support import cli
from support.reading import COLLECTIONS, columns, lines, log, seen_in, status, tool, write_session
from trailsift.engine import open_store
from trailsift.engine.demo.history import write_history
from trailsift.snapshot import pack
from trailsift.snapshot.schema import SHARD_TABLES

HOLE = b'"HOLE"'


def everywhere(value):
    """A session with an object in every free-form place."""
    request = {"id": "a", "phase": "REQUEST_START", "url": "/a", "requestHeaders": value}
    return {
        "001_Log.json": json.dumps(tool("small", args=value)).encode(),
        "002_Log.json": json.dumps(tool("large", args=value, viewHierarchy=value, padding="x" * 3000)).encode(),
        "network.ndjson": lines(request, {**request, "id": "sound", "requestHeaders": {}}),
        "events/analytics.ndjson": lines({"timeMs": 1, "data": {"name": "A", "properties": value}}, {"timeMs": 2}),
        "trace.json": json.dumps([{"name": "a", "args": value}]).encode(),
    }


@pytest.mark.parametrize(
    ("written", "expected", "is_noted"),
    [
        (rb'"cut \ud83d"', "cut \ufffd", True),
        (rb'"\ud83d\ude00"', "😀", False),
        (rb'"a\u0000b"', "a\0b", False),
        (b'"a\0b\tc"', "a\0b\tc", True),
        (b'"caf\xe9"', "caf\ufffd", True),
        (b"18446744073709551617", 2**64 + 1, False),
        (b"9" * 5000, None, True),
        (b"1e999", None, True),
        (b"NaN", None, True),
        (b"-Infinity", None, True),
        (b'1, "odd": 2', 2, False),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_an_awkward_value_costs_at_most_itself(read, written, expected, is_noted):
    files = {name: text.replace(HOLE, written) for name, text in everywhere({"odd": "HOLE", "sound": 1}).items()}
    seen = read(files, [])
    found = [
        *columns(seen.tools, "args"),
        seen.trailblaze_logs[1].log["viewHierarchy"],
        seen.network[0].request_headers,
        seen.analytics[0].properties,
        seen.trace[0].args,
    ]
    assert found == [{"odd": expected, "sound": 1}] * 6
    assert (len(seen.network), len(seen.events), seen.doubts) == (2, 2, [])
    assert [(file, kind) for file, _, kind in seen.problems] == [
        (name, "repaired") for name in sorted(files) if is_noted
    ]


@pytest.mark.parametrize("depth", [300, 100_000])
def test_nesting_past_the_limit_is_refused_by_name(read, depth):
    files = {name: text.replace(HOLE, b"[" * depth + b"]" * depth) for name, text in everywhere({"a": "HOLE"}).items()}
    seen = read(files, [])
    assert [file for file, _, _ in seen.problems] == sorted(files)
    assert all("limit of 256 levels" in message for message in seen.messages)
    assert (seen.network[-1].id, len(seen.events)) == ("sound", 1)


def test_a_number_that_no_column_can_hold_is_left_out_and_noted(read):
    response = {"id": "a", "phase": "RESPONSE_END", "statusCode": 200, "durationMs": 2**63, "timestampMs": -1e300}
    files = {
        "network.ndjson": lines(response),
        "events/a.ndjson": lines({"timeMs": 2**64, "data": 1}),
        "trace.json": [{"ts": 2**64, "dur": 5}],
    }
    seen = read(files, [tool("tap", durationMs=2**70)])
    assert columns(seen.network, "status duration_ms end_ms") == [(200, None, None)]
    assert (columns(seen.events, "time_ms data"), columns(seen.trace, "ts duration_us")) == ([(None, 1)], [(0, 5)])
    assert [kind for _, _, kind in seen.problems] == ["repaired"] * 5


def test_a_device_log_that_is_not_utf8_loses_only_those_bytes(read):
    seen = read({"device.log": b"fine\ncaf\xe9\n\xf0\x9f\n"})
    assert columns(seen.device_log, "text") == ["fine", "caf\ufffd", "\ufffd"]
    assert seen.problems == [("device.log", 2, "repaired")]


def every_kind_of_file():
    screens = lines({"kind": "screen", "strings": [{"text": "Café"}]})
    others = {"session_result.json": {"title": "Café"}, "host_ci_context.json": {"ci_job_id": "7"}}
    return {
        **everywhere({"drink": "café"}),
        **{name: json.dumps(value, indent=2).encode() for name, value in others.items()},
        "003_Log.json": json.dumps(status("Ended.Succeeded"), indent=4).encode(),
        "device.log": "1790000003.250 café\n\nlast\n".encode(),
        "visible-strings.ndjson": screens,
    }


@pytest.mark.parametrize(
    "saved",
    [
        lambda name, data: codecs.BOM_UTF8 + data,
        lambda name, data: data.replace(b"\n", b"\r\n"),
        lambda name, data: data.removesuffix(b"\n"),
        lambda name, data: data if name == "device.log" else data + b" \r\n\n",
    ],
    ids=["BOM", "CRLF", "no final newline", "blank lines"],
)
def test_files_are_read_alike_however_they_were_saved(read, saved):
    files = every_kind_of_file()
    clean, seen = read(files, []), read({name: saved(name, data) for name, data in files.items()}, [])
    assert {**vars(seen), "fingerprint": ""} == {**vars(clean), "fingerprint": ""}
    assert not seen.problems


def test_file_names_are_recognised_in_any_case(read):
    files = every_kind_of_file()
    clean, seen = read(files, []), read({name.upper(): data for name, data in files.items()}, [])
    assert (seen.summary.title, seen.summary.ci.job_id) == ("Café", "7")
    assert [len(getattr(seen, name)) for name in COLLECTIONS] == [len(getattr(clean, name)) for name in COLLECTIONS]


def test_a_file_saved_as_utf16_is_refused_by_name(read):
    files = {name: data.decode().encode("utf-16") for name, data in every_kind_of_file().items()}
    seen = read(files, [])
    assert [file for file, _, _ in seen.problems] == sorted(files)
    assert set(seen.messages) == {"it was saved as UTF-16; save it as UTF-8"}


def test_rows_that_end_in_a_bare_cr_do_not_pass_for_one_cut_off_line(read):
    seen = read({"events/a.ndjson": b'{"a":1}\r{"a":2}\r'})
    assert seen.doubts == ["events/a.ndjson:1: its lines end in a bare CR; save it with LF or CRLF"]


def test_a_file_name_that_is_not_utf8_is_read_under_a_mended_name(tmp_path):
    folder = write_session(tmp_path / "run", {"events/caf\udce9.ndjson": lines({"data": 1})})
    pack(folder, tmp_path / "store")
    assert columns(seen_in(tmp_path / "store").events, "stream data") == [("caf\ufffd", 1)]


ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    2**62 - 1,
    1 - 2**62,
    2**80,
    1e308,
    "",
    "device",
    "\0",
    [],
    [[1]],
    [{}],
    {},
    {"a": {}},
]


def spoiled(value, pick):
    if pick.random() < 0.08:
        return pick.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: spoiled(member, pick) for key, member in value.items() if pick.random() > 0.03}
    return [spoiled(item, pick) for item in value] if isinstance(value, list) else value


def test_no_value_of_the_wrong_kind_costs_a_session(tmp_path):
    write_history(tmp_path / "demo", 1)
    (source,) = (tmp_path / "demo").iterdir()
    sample = {"hostBeforeMs": 1, "hostAfterMs": 2, "deviceMs": 3}
    on_device = {"clock": "device", "hostReceivedAt": 5, "deviceName": "pos", "traceId": "t"}
    more = {
        "900_Log.json": tool("tap", **on_device),
        "901_Log.json": log("McpSamplingLog", usageAndCost={"inputTokens": 1, "totalCost": 1}, **on_device),
        "session_device_clock.json": {"devices": [{"deviceName": "pos", "samples": [sample] * 3}]},
        "events/network.pos.ndjson": lines(
            *[
                {"timeMs": 1, "data": {key: {"id": "a", "url": "/", "headers": {}, "statusCode": 1}}, **on_device}
                for key in ("request", "response")
            ]
            * 5
        ),
    }
    write_session(source, more, [])
    for seed in range(24):
        pick, folder = random.Random(seed), shutil.copytree(source, tmp_path / "sessions" / str(seed))
        for path in sorted([*folder.glob("*.json"), *folder.rglob("*.ndjson")]):
            documents = path.read_bytes().splitlines() if path.suffix == ".ndjson" else [path.read_bytes()]
            path.write_bytes(lines(*(json.dumps(spoiled(json.loads(each), pick)) for each in documents)))
        write_session(folder, {"session_result.json": {"session_id": str(seed)}}, [])
        if seed < 4:
            assert seen_in(folder).trailblaze_logs
    result = pack(tmp_path / "sessions", tmp_path / "store", keep="all", jobs=1)
    assert (result.packed, result.unreadable) == (24, [])


def test_the_tables_are_the_same_for_any_number_of_jobs_and_any_size_of_row_group(tmp_path, monkeypatch):
    write_history(tmp_path / "sessions", 5)
    write_session(tmp_path / "sessions" / "odd", {"trace.json": "?"}, [log("TrailblazeLlmRequestLog")])
    cli("pack", tmp_path / "sessions", "--out", tmp_path / "three", "--jobs", 3)
    monkeypatch.setattr("trailsift.snapshot.tables.table_builder.ROW_GROUP_BYTES", 5000)
    cli("pack", tmp_path / "sessions", "--out", tmp_path / "one", "--jobs", 1)
    for table in {*SHARD_TABLES, "analytics"} - {"session_files", "skipped"}:
        one, three = (open_store(tmp_path / name).table(table).collect().rows() for name in ("one", "three"))
        assert sorted(one, key=repr) == sorted(three, key=repr)
        assert one
