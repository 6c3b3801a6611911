import gzip
import json
import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from support import REFERENCE_DATA, cli, needs_reference_data, reading
from support.awkward import CASES, write_case
from support.junit import write_builds
from support.stores import contents, write_session
from trailsift.engine import open_store, run_surveys
from trailsift.snapshot import pack
from trailsift.snapshot.errors import DroppedDataError, StoreError, UsageError
from trailsift.surveys import survey

SNAPSHOT_TESTS = Path(__file__).parents[2] / "snapshot"
TAGS = {"build": "7", "branch": "main"}


def packed(inputs, store, **options):
    assert not pack(inputs, store, jobs=1, **options).unreadable
    return store


def exported(store, *sessions, name="run.zip", **options):
    open_store(store).export(sessions, out := store.with_name(name), **options)
    return out


def files_in(archive):
    with ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


@pytest.fixture
def run(tmp_path):
    """It has every heavy part, a secret, a video, and a line that cannot be read."""
    folder = write_session(tmp_path / "runs", "one", rich=True)
    (folder / "video.webm").write_bytes(b"\0\xff")
    with (folder / "network.ndjson").open("a") as file:
        file.write("{broken\n")
    return folder


@pytest.mark.parametrize("keep", ["", "bodies,files:device.log", "screenshots", "all"])
def test_a_trailblaze_session_packs_to_the_same_tables_however_much_is_asked_for(run, tmp_path, keep):
    store = packed(run, tmp_path / "store", keep=keep, tags=TAGS)
    archive = exported(store, "on")
    assert contents(packed(archive, tmp_path / "again", keep="all")) == contents(store)
    assert contents(store)["one"]["problems"] and b"hunter2" not in b"".join(files_in(archive).values())


def test_playwright_and_junit_sessions_pack_to_the_same_tables(tmp_path):
    inputs = [SNAPSHOT_TESTS / "formats/playwright/recordings/1.66/blob-report", write_builds(tmp_path / "junit", 2)]
    store = packed(inputs, tmp_path / "store", keep="all")
    archive = exported(store)
    ran = {name: tables for name, tables in contents(store).items() if "sessions" in tables}
    assert {tables["sessions"][0]["format"] for tables in ran.values()} == {"playwright", "junit"}
    assert contents(again := packed(archive, tmp_path / "again", keep="all")) == ran
    assert pack(archive, store, jobs=1).unchanged == len(ran)
    assert contents(packed(inputs, again, keep="all")) == contents(store)


def test_a_format_1_store_gives_the_same_answers(tmp_path):
    store = shutil.copytree(SNAPSHOT_TESTS / "privacy/older_rules", tmp_path / "store")
    again = packed(exported(store), tmp_path / "again", keep="all", redact=False)
    for query in (
        "FROM sessions SELECT session_id, test, test_file, format, build, branch, tags, kept, fingerprint, outcome",
        "FROM tools SELECT session_id, file, name, host_time_ms",
        "FROM device_log SELECT session_id, line, time_ms",
        "FROM verdicts",
    ):
        old, new = (open_store(each).sql(f"{query} ORDER BY ALL").rows() for each in (store, again))
        assert old and old == new


def test_a_whole_session_comes_out_as_its_own_files(run, tmp_path):
    store = packed(run, tmp_path / "store", keep="all", redact=False)
    done = cli("export", store, "one", "--out", tmp_path / "run.zip")
    files = files_in(tmp_path / "run.zip")
    own = {f"one/{each.relative_to(run)}": each.read_bytes() for each in run.rglob("*.*") if each.suffix != ".webm"}
    assert {name: data for name, data in files.items() if "trailsift-export" not in name} == own
    assert "video.webm (no store keeps these)" in done.stdout
    assert "NOT REDACTED" in done.stderr and b"NOT REDACTED" in files["trailsift-export.txt"]
    assert "password fields" in pack(tmp_path / "run.zip", tmp_path / "again", jobs=1).notes[0]


def test_what_was_dropped_still_refuses(run, tmp_path):
    archive = exported(packed(run, tmp_path / "store"))
    files = files_in(archive)
    assert files["one/device.log"] == (run / "device.log").read_bytes() and "one/capture-incomplete.txt" in files
    assert json.loads(files["one/003_MaestroDriverLog.json"])["droppedKeys"] == ["viewHierarchy"]
    seen = reading.seen_in(archive)
    assert seen == reading.seen_in(tmp_path / "store") and seen.network[0].response_body == reading.DROPPED
    with pytest.raises(DroppedDataError):
        open_store(packed(archive, tmp_path / "again", keep="all")).sql("SELECT view_hierarchy FROM trailblaze_logs")

    @survey
    def reads_a_file(session):
        session.read_text("device.log")

    pictures = exported(packed(run, tmp_path / "pictures", keep="screenshots"), name="pictures.zip")
    for each in (archive, pictures):
        assert run_surveys([reads_a_file], each, jobs=1).sessions[0].errors


def test_an_export_replaces_only_a_copy_that_holds_less(run, tmp_path):
    light, whole = packed(run, tmp_path / "light"), packed(run, tmp_path / "whole", keep="all")
    plain = packed(run, tmp_path / "plain", redact=False)
    less, more, before = exported(light, name="less.zip"), exported(whole, name="more.zip"), contents(whole)
    (run / "network.ndjson").unlink()
    damaged = exported(packed(run, tmp_path / "damaged", keep="all"), name="damaged.zip")
    for archive, store in ((less, whole), (damaged, whole), (more, plain)):
        assert pack(archive, store, jobs=1, keep="all", repack=True).packed == 0
    assert contents(whole) == before == contents(packed(more, light, keep="all"))


@pytest.mark.parametrize("name", ["network.ndjson", "manifest.json"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("")])
def test_a_damaged_export_is_named(run, tmp_path, name, harm):
    shutil.unpack_archive(exported(packed(run, tmp_path / "store")), tmp_path / "out")
    harm(tmp_path / "out/one/trailsift-export" / name)
    result = pack(tmp_path / "out/one", tmp_path / "again", jobs=1)
    assert result.packed == 0 and name in result.unreadable[0].message


def test_no_name_leads_out_of_the_zip(tmp_path):
    odd = {"..\\..\\up.txt": "a", "C:evil.txt": "b", "Note.txt": "c", "note.txt": "d", "trailsift-export/x.txt": "e"}
    for at, name in enumerate(["../../up", "__/__/UP", "..", "_.._UP"]):
        reading.write_session(tmp_path / "runs" / str(at), odd, [reading.status("Started") | {"session": name}])
    store = packed(tmp_path / "runs", tmp_path / "store", keep="all")
    names = list(files_in(archive := exported(store)))
    assert not any("\\" in name or ":" in name or {"", ".."} & {*name.split("/")} for name in names)
    assert len({name.lower() for name in names}) == len(names)
    assert contents(packed(archive, tmp_path / "again", keep="all")) == contents(store)


@pytest.mark.parametrize("format", ["zip", "snapshots"])
def test_a_failed_export_leaves_what_was_there(run, tmp_path, format):
    store = packed(run, tmp_path / "store")
    for _ in range(2):
        exported(store, name="out", format=format)
    with pytest.raises(UsageError):
        exported(store, name="runs", format=format)
    before = sorted(tmp_path.rglob("*"))
    next((store / "network").iterdir()).write_bytes(b"damaged")
    with pytest.raises(StoreError):
        exported(store, name="out", format=format)
    assert sorted(tmp_path.rglob("*")) == before


def test_snapshots_keep_tags_gaps_and_refusals(run, tmp_path):
    store = packed([run, write_builds(tmp_path / "junit", 1)], tmp_path / "store", tags=TAGS)
    said = cli("export", store, "--format", "snapshots", "--out", tmp_path / "out").stderr
    assert "Left out 5 sessions" in said and "Records were lost from 1 session" in said
    seen, original = reading.seen_in(tmp_path / "out"), reading.seen_in(packed(run, tmp_path / "alone", tags=TAGS))
    assert vars(seen) | {"fingerprint": ""} == vars(original) | {"fingerprint": ""}
    assert pack(tmp_path / "out", store, jobs=1).packed == 0


def as_in_a_snapshot(collection, record, case):
    """Trailblaze's names, with a pointer to what another record holds, and a mark where something is dropped."""
    record = {re.sub("_(.)", lambda found: found[1].upper(), name): value for name, value in record.items()}
    if collection == "tools":
        record["logIndex"] = [each["file"] for each in case["trailblaze_logs"]].index(record["file"])
        record["args"] = record["detail"]["args"]
    if collection == "analytics":
        record["eventIndex"] = [each["data"] for each in case["events"]].index(record.pop("raw"))
    if collection == "events" and "Network" in record["stream"]:
        record |= {"data": None, "dataDropped": True}
    if record.pop("responseBody", None):
        record["hadResponseBody"] = True
    return record


@pytest.mark.parametrize("name", CASES)
def test_a_snapshot_has_each_record_in_trailblazes_shape(name, tmp_path):
    out = exported(packed(write_case(name, tmp_path / "runs"), tmp_path / "store"), name="out", format="snapshots")
    document, case = json.loads(gzip.decompress((out / "0.json.gz").read_bytes())), CASES[name]["gives"]
    index = json.loads((out / "index.json").read_bytes())
    assert document["format"] == index["format"] == "trailblaze-session-snapshot/1"
    assert document["summary"] == index["sessions"][0]["summary"] == case["summary"] | {"path": name}

    def what_is_set(record):
        unset = (None, False, [])
        return {key: value for key, value in record.items() if key not in ("log", "droppedKeys") and value not in unset}

    keys = {"trailblaze_logs": "logs", "screen_text": "screenText", "device_log": "deviceLog"}
    for collection in reading.COLLECTIONS:
        expected = [what_is_set(as_in_a_snapshot(collection, each, case)) for each in case.get(collection, [])]
        assert list(map(what_is_set, document[keys.get(collection, collection)])) == expected


@needs_reference_data
def test_snapshots_are_those_that_trailblaze_writes(tmp_path):
    cases = REFERENCE_DATA / "conformance"
    ours = exported(packed(cases / "sessions", tmp_path / "store"), name="out", format="snapshots")

    def documents(folder):
        index = json.loads((folder / "index.json").read_text("utf-8"))
        yield index["format"], [(each["file"], each["summary"]) for each in index["sessions"]]
        for each in index["sessions"]:
            text = gzip.decompress((folder / each["file"]).read_bytes()).decode()
            # Trailblaze leaves a URL's signature in, and a store does not.
            document = json.loads(text.replace("sig=[redacted]", "sig=1").replace("[redacted]", "…"))
            yield from ((name, value) for name, value in sorted(document.items()) if name != "trailsift")

    for mine, theirs in zip(documents(ours), documents(cases / "trailblaze-snapshots"), strict=True):
        assert mine == theirs
