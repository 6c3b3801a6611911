"""Archives and sessions that are damaged, hostile or just oddly saved."""

import io
import json
import os
import random
import resource
import shutil
import stat
import subprocess
import tarfile
import zipfile

import pytest
import zstandard

from support import COMMAND, cli
from support.stores import contents, write_session, write_zip
from trailsift.snapshot import pack, verify

TOOL_LOG = "002_TrailblazeToolLog.json"


def records(store):
    """What the store holds, less the fingerprint, which follows the bytes."""
    state = contents(store)
    for session in state.values():
        del session["sessions"][0]["fingerprint"]
    return state


def zipped(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(directory, *more):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        tar.add(directory, directory.name)
        for entry in more:
            tar.addfile(entry)
    return zstandard.compress(buffer.getvalue())


def with_field(data, offset, value):
    """The zip with one byte changed in each record of its central directory."""
    first, *entries = data.split(b"PK\1\2")
    return b"PK\1\2".join([first, *(each[: offset - 4] + bytes([value]) + each[offset - 3 :] for each in entries)])


def nested(data, depth):
    return nested(zipped({"inner.zip": data}), depth - 1) if depth else data


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut off"),
        (lambda data: b"", "cut off"),
        (lambda data: b"<html>Sign in</html>", "not a whole zip"),
        (lambda data: with_field(data, 8, 1), "encrypted"),
        (lambda data: with_field(data, 10, 9), "Deflate64"),
        (lambda data: nested(data, 4), "nested deeper than the limit of 4"),
    ],
)
def test_a_zip_that_cannot_be_read_is_listed_with_its_cause(spoil, cause, tmp_path):
    write_session(tmp_path / "in", "good")
    (tmp_path / "in" / "bad.zip").write_bytes(
        spoil(write_zip(tmp_path / "a.zip", write_session(tmp_path, "a")).read_bytes())
    )
    result = pack(tmp_path / "in", tmp_path / "store")
    [bad] = result.unreadable
    assert "bad.zip" in bad.path and cause in bad.message
    assert list(contents(tmp_path / "store")) == ["good"]


@pytest.mark.parametrize("form", ["nested", "flat", "backslashes", "macos", "tar"])
def test_every_form_of_archive_gives_what_the_directory_gives(form, tmp_path):
    session = write_session(tmp_path, "a", rich=True)
    files = {str(path.relative_to(session)): path.read_bytes() for path in session.rglob("*") if path.is_file()}
    in_folder = {f"logs/a/{name}": data for name, data in files.items()}
    data = {
        "nested": lambda: nested(zipped(in_folder), 3),
        "flat": lambda: zipped(files),
        "backslashes": lambda: zipped({name.replace("/", "\\"): data for name, data in in_folder.items()}),
        "macos": lambda: zipped({**in_folder, f"__MACOSX/logs/a/._{TOOL_LOG}": b"\0", "logs/a/.DS_Store": b"\0"}),
        "tar": lambda: tarred(session),
    }[form]()
    (archive := tmp_path / ("a.tar.zst" if form == "tar" else "A.ZIP")).write_bytes(data)
    pack(session, tmp_path / "expected")
    assert not pack(archive, tmp_path / "store").unreadable
    assert contents(tmp_path / "store") == contents(tmp_path / "expected")


def test_nothing_outside_a_session_is_read_or_written(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("outside\n")
    linked = write_session(tmp_path / "in", "linked")
    (linked / "device.log").symlink_to(secret)
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    os.mkfifo(tmp_path / "in" / "pipe.zip")
    with zipfile.ZipFile(write_zip(tmp_path / "in" / "z.zip", write_session(tmp_path, "zipped")), "a") as archive:
        archive.writestr("zipped/../../escaped.txt", "x")
        link = zipfile.ZipInfo("zipped/device.log")
        link.external_attr = stat.S_IFLNK << 16
        archive.writestr(link, str(secret))
    link, escaping = tarfile.TarInfo("tarred/device.log"), tarfile.TarInfo(str(tmp_path / "escaped.txt"))
    link.type, link.linkname = tarfile.SYMTYPE, str(secret)
    (tmp_path / "in" / "t.tar.zst").write_bytes(tarred(write_session(tmp_path, "tarred"), link, escaping))
    result = pack(tmp_path / "in", tmp_path / "store", keep="all")
    state = contents(tmp_path / "store")
    assert sorted(state) == ["linked", "tarred", "zipped"]
    assert "outside\\n" not in str(state) and not (tmp_path / "escaped.txt").exists()
    assert all("link" in state[name]["problems"][0]["message"] for name in ("linked", "zipped"))
    names = sorted(os.path.basename(each.path) for each in result.unreadable)
    assert names == ["device.log", "escaped.txt", "escaped.txt", "pipe.zip"]


@pytest.mark.parametrize("name", ['it\'s "quoted"', "a b [1] *?{x,y}", "é☕ %20#;\\"])
def test_odd_names_are_just_names(name, tmp_path, survey_file):
    session = write_session(tmp_path / name, name, text="Pay")
    store = tmp_path / f"store {name}"
    cli("pack", write_zip(tmp_path / f"{name}.zip", session), "--out", store)
    cli("pack", write_session(tmp_path / name, "other").parent, "--out", store)
    cli("survey", store, "--surveys", survey_file, "--write")
    cli("prune", store, "--session", "other", "--grace", "0")
    rows = cli("sql", store, "SELECT session_id, summary FROM findings", "--format", "json").stdout
    assert json.loads(rows) == [{"session_id": name, "summary": "tapped Pay"}]


SAVED_AS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "no last newline": lambda data: data.rstrip(b"\n"),
    "blank last lines": lambda data: data + b"\r\n\r\n",
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_files_as_editors_save_them_give_the_same_tables(saved_as, tmp_path):
    session = write_session(tmp_path, "a", rich=True)
    (session / "session_result.json").write_text('{\n"outcome": "FAILED"\n}\n')
    (session / "trace.json").write_text('[\n{"name": "tap", "ts": 1}\n]\n')
    pack(session, tmp_path / "expected", keep="trees,bodies")
    for path in session.rglob("*json"):
        path.write_bytes(SAVED_AS[saved_as](path.read_bytes()))
    pack(session, tmp_path / "store", keep="trees,bodies")
    assert records(tmp_path / "store") == records(tmp_path / "expected")


def test_utf_16_is_named_as_the_cause(tmp_path):
    session = write_session(tmp_path / "in", "a", rich=True)
    (tmp_path / "in" / "test_report.json").write_text("{}", "utf-16")
    for name in (TOOL_LOG, "network.ndjson"):
        (session / name).write_text((session / name).read_text(), "utf-16")
    assert "UTF-16" in pack(tmp_path / "in", tmp_path / "store").unreadable[0].message
    problems = contents(tmp_path / "store")["a"]["problems"]
    assert {row["file"] for row in problems if "UTF-16" in row["message"]} == {TOOL_LOG, "network.ndjson"}


def test_bombs_are_refused_by_their_limits_in_little_memory(tmp_path):
    inputs, block = tmp_path / "in", bytes(1 << 20)
    session = write_session(inputs, "a")
    (session / "9c41e7b0_TrailblazeToolLog.json").write_text("[" * 100_000)
    (session / "events").mkdir()
    with open(session / "events" / "long.ndjson", "wb") as file:
        file.truncate(700_000_000)
        file.seek(0, os.SEEK_END)
        file.write(b'\n{"timeMs": 1, "data": "after"}\n')
    (inputs / "flat.zip").write_bytes(zipped({f"b/{TOOL_LOG}": block * 70}))
    # Each layer is within the limit, and together they are 60 GB.
    layer = zipped({"filler": block * 60})
    (inputs / "layers.zip").write_bytes(zipped(dict.fromkeys(map("{}.zip".format, range(30)), layer)))
    huge, compressor = tarfile.TarInfo(f"c/{TOOL_LOG}"), zstandard.ZstdCompressor()
    huge.size = 8000 * len(block)
    (inputs / "huge.tar.zst").write_bytes(compressor.compress(huge.tobuf()) + compressor.compress(block * 40) * 200)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20))

    command = [*COMMAND, "pack", inputs, "--out", tmp_path / "store", "--format", "json"]
    done = subprocess.run(
        command,
        preexec_fn=cap,
        capture_output=True,
        text=True,
        env={**os.environ, "ARROW_DEFAULT_MEMORY_POOL": "system"},
    )
    unreadable = json.loads(done.stdout)["unreadable"]
    assert {each["path"].split("/in/")[1].split("/")[0] for each in unreadable} == {
        "flat.zip",
        "layers.zip",
        "huge.tar.zst",
    }
    assert all("over the limit of 500 times" in each["message"] for each in unreadable)
    state = contents(tmp_path / "store")["a"]
    assert ["deeper than the limit" in row["message"] for row in state["problems"]] == [True, False]
    assert "longer than the limit" in state["problems"][1]["message"]
    assert [(row["line"], row["envelope"]) for row in state["events"]] == [(2, '"after"')]


READS_EVERYTHING = """
from trailsift.surveys import Finding, survey

NAMES = "trailblaze_logs tools objectives network analytics events screen_text device_log trace".split()


@survey
def everything(session):
    counts = [len([record.summary for record in getattr(session, name)]) for name in NAMES]
    return Finding(str(counts), evidence=[session.trailblaze_logs.find()])
"""
ODD_VALUES = [None, True, -1, 2**64, 1e300, "", "\0\ud83d", [], {}, [[None]], {"class": 1}]


def with_odd_value(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.8:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = with_odd_value(value[key], chance)
        return value
    return json.loads(json.dumps(chance.choice(ODD_VALUES)))


def damage(path, chance):
    data = path.read_bytes()
    at, kind = chance.randrange(len(data) + 1), chance.randrange(8)
    if kind < 4 and path.suffix in (".json", ".ndjson"):
        lines = [data] if path.suffix == ".json" else data.splitlines()
        at = chance.randrange(len(lines))
        lines[at] = json.dumps(with_odd_value(json.loads(lines[at]), chance)).encode()
        path.write_bytes(b"\n".join(lines))
    else:
        spoilt = [data[:at], data[:at] + chance.randbytes(8) + data[at + 8 :], data[:at] + bytes(50), data + data]
        path.write_bytes(spoilt[kind % 4])


@pytest.mark.parametrize("seed", range(int(os.environ.get("TRAILSIFT_TEST_SEEDS", 2))))
def test_a_damaged_batch_finishes_and_accounts_for_every_input(seed, demo, tmp_path):
    chance, inputs = random.Random(seed), tmp_path / "in"
    chosen = chance.sample(sorted({path.parent for path in demo.sessions.rglob("001_*.json")}), 16)
    for number, original in enumerate(chosen):
        session = shutil.copytree(original, inputs / f"{number:02}" / original.name)
        files = sorted(path for path in session.rglob("*") if path.is_file() and path.stat().st_size)
        streams = [path for path in files if not path.name[0].isdigit()]
        for path in dict.fromkeys([*chance.sample(files, 8), *chance.sample(streams, 3)]):
            damage(path, chance)
        if number % 2:
            archive = write_zip(session.with_suffix(".zip"), session)
            shutil.rmtree(session)
            if number % 4 == 1:
                damage(archive, chance)
    for keep in ("", "all"):
        result = pack(inputs, tmp_path / "store", keep=keep, jobs=1)
        assert not [each for each in result.unreadable if "bug" in each.message]
        lost = {each.path.removeprefix(f"{inputs}/")[:2] for each in result.unreadable}
        assert result.packed == len(contents(tmp_path / "store")) >= 16 - len(lost)
        assert result.packed + len(result.unreadable) >= 16 and result.problems
    assert not verify(tmp_path / "store").bad_files
    (tmp_path / "all_survey.py").write_text(READS_EVERYTHING)
    reports = [
        json.loads(
            cli(
                "survey", source, "--surveys", tmp_path / "all_survey.py", "--format", "json", "-j", 1, code=code
            ).stdout
        )
        for source, code in ((inputs, 2 if lost else 0), (tmp_path / "store", 0))
    ]
    from_files, from_store = ([each["findings"][0]["summary"] for each in report["sessions"]] for report in reports)
    assert from_files == from_store and len(from_store) == result.packed
