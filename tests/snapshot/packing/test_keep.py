import gzip
import json
import shutil

import pyarrow.parquet as pq
import pytest

from support import cli
from support.awkward import on_awkward_sessions
from support.captures import Run, generic_screen, read, screen
from trailsift.engine import open_store
from trailsift.engine.demo.history import write_history
from trailsift.snapshot import DroppedDataError, TrailsiftError, UnreadableError, UsageError, pack

SECRET = "tr0ub4dor"
IMAGE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff"


def write_run(folder, name="run", how="Succeeded"):
    """A session with one of everything that a store can keep."""
    run = Run(folder, name)
    run.capture(10, screen("Café", "Pay"), viewHierarchy=generic_screen("Café"), viewHierarchyFiltered=None)
    run.log("TrailblazeLlmRequestLog", 20, llmMessages=[{"role": "user", "message": "Tap Pay"}], llmResponse=[])
    run.end(how)
    exchange = {"id": "r1", "method": "POST", "url": "https://shop.test/cart", "timestampMs": 1}
    rows = [
        {**exchange, "phase": "REQUEST_START", "requestBodyRef": {"blobPath": "bodies/req.bin"}},
        {**exchange, "phase": "RESPONSE_END", "statusCode": 200, "responseBodyRef": {"inlineText": '{"total": 5}'}},
    ]
    (run.dir / "network.ndjson").write_text("\n".join(map(json.dumps, rows)))
    for name, content in {
        "bodies/req.bin": b"x" * 40_000,
        "events/network.ndjson": b'{"timeMs": 1, "data": {"note": "in app"}}\n',
        "notes/flags.json": b'\xef\xbb\xbf{\r\n "dark": true\r\n}',
        "notes/empty.txt": b"",
        "shot.png": IMAGE,
    }.items():
        (run.dir / name).parent.mkdir(exist_ok=True)
        (run.dir / name).write_bytes(content)
    return run


def log_of(session, kind):
    return session.trailblaze_logs.find(type=kind).log


READS = {
    "trees": lambda session: dict(log_of(session, "MaestroDriverLog")),
    "llm": lambda session: dict(log_of(session, "TrailblazeLlmRequestLog")),
    "bodies": lambda session: [
        session.network.find().request_body,
        session.network.find().response_body,
        session.events.find().data,
        session.network.count(response_body="total"),
    ],
    "screenshots": lambda session: session.read_bytes("shot.png"),
    "files": lambda session: [
        session.read_json("notes/flags.json"),
        *map(session.read_text, ["notes/flags.json", "notes/empty.txt", "002_MaestroDriverLog.json", "absent"]),
        *map(session.has_file, ["shot.png", "absent"]),
    ],
}


def stored_text(store):
    return "".join(str(pq.read_table(path).to_pylist()) for path in store.rglob("*.parquet"))


@pytest.mark.parametrize("kept", [*READS, "all"])
def test_what_is_kept_reads_as_from_the_directory_and_the_rest_refuses(tmp_path, kept):
    run = write_run(tmp_path)
    pack(run.dir, tmp_path / "store", keep=kept)
    for part, look in READS.items():
        expected, found = read(run.dir, look)["run"], read(tmp_path / "store", look)["run"]
        assert not isinstance(expected, Exception)
        if kept in (part, "all"):
            assert found == expected
        else:
            assert isinstance(found, DroppedDataError)
            assert "session run" in str(found)
            assert f"--keep {part}" in str(found)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT view_hierarchy, view_hierarchy_filtered, trailblaze_node_tree, log FROM trailblaze_logs",
        "SELECT llm_messages, llm_response, tool_options FROM trailblaze_logs",
        "SELECT request_body, response_body FROM network",
        "SELECT data FROM events",
    ],
)
def test_sql_reads_what_is_kept_as_from_the_directory(tmp_path, query):
    run = write_run(tmp_path)
    pack(run.dir, tmp_path / "kept", keep="all")
    pack(run.dir, tmp_path / "default")
    expected, found = (
        json.loads(cli("sql", source, f"{query} ORDER BY file", "--format", "json").stdout)
        for source in (run.dir, tmp_path / "kept")
    )
    assert found == expected
    assert any(value for row in found for value in row.values())
    with pytest.raises(DroppedDataError, match="--keep"):
        open_store(tmp_path / "default").sql(query)


def test_sql_and_handlers_find_the_same_payloads_across_blocks_and_shards(tmp_path, monkeypatch):
    monkeypatch.setattr("trailsift.snapshot.tables.parquet.PAGE_BYTES", 20_000)
    write_history(tmp_path / "a", 6)
    write_history(tmp_path / "b", 6, first=6)
    for half in "ab":
        pack(tmp_path / half, tmp_path / "store", keep="trees", redact=False)
    assert all(pq.read_metadata(path).num_row_groups > 1 for path in (tmp_path / "store/trees").iterdir())

    def trees(session):
        return {log.file: tree for log in session.trailblaze_logs if (tree := log.log.get("trailblazeNodeTree"))}

    expected = read([tmp_path / "a", tmp_path / "b"], trees)
    assert read(tmp_path / "store", trees) == expected
    query = "SELECT session_id, file, trailblaze_node_tree AS tree FROM trailblaze_logs WHERE tree IS NOT NULL"
    found = {}
    for session_id, file, tree in open_store(tmp_path / "store").sql(query).rows():
        found.setdefault(session_id, {})[file] = json.loads(tree)
    assert found == expected


def test_keep_failed_refuses_only_for_the_sessions_that_passed(tmp_path):
    write_run(tmp_path / "logs", "passed")
    write_run(tmp_path / "logs", "failed", "Failed")
    cli("pack", tmp_path / "logs", "--out", tmp_path / "store", "--keep", "llm", "--keep-failed", "trees")
    trees = read(tmp_path / "store", READS["trees"])
    assert trees["failed"] == read(tmp_path / "logs", READS["trees"])["failed"]
    assert isinstance(trees["passed"], DroppedDataError)
    store = open_store(tmp_path / "store")
    assert dict(store.sql("SELECT session_id, kept FROM sessions").rows()) == {
        "failed": ["llm", "trees"],
        "passed": ["llm"],
    }
    query = "SELECT count(view_hierarchy) FROM trailblaze_logs"
    assert store.sql(f"{query} WHERE NOT view_hierarchy_dropped").item() == 1
    with pytest.raises(DroppedDataError):
        store.sql(query)


def test_packing_again_adds_parts_and_never_takes_one_away(tmp_path):
    run, store = write_run(tmp_path), tmp_path / "store"
    pack(run.dir, store, keep="trees")
    assert pack(run.dir, store, keep="bodies").replaced == 1
    assert pack(run.dir, store).unchanged == 1
    (run.dir / "late.txt").write_text("changed")
    assert pack(run.dir, store).replaced == 1
    for part in ("trees", "bodies"):
        assert read(store, READS[part]) == read(run.dir, READS[part])


def test_a_glob_keeps_some_files_and_knows_of_the_others(tmp_path):
    run, store = write_run(tmp_path), tmp_path / "store"
    pack(run.dir, store, keep="Files:./notes/*.json")
    assert read(store, lambda session: session.read_json("notes/flags.json")) == {"run": {"dark": True}}
    assert read(store, lambda session: (session.has_file("notes/empty.txt"), session.read_text("no"))) == {
        "run": (True, None)
    }
    assert isinstance(read(store, lambda session: session.read_text("notes/empty.txt"))["run"], DroppedDataError)
    pack(run.dir, store, keep="files")
    assert read(store, lambda session: session.read_text("notes/empty.txt")) == {"run": ""}
    assert pack(run.dir, store, keep="files:*.txt").unchanged == 1


@pytest.mark.parametrize(("keep", "message"), [("tree", "Did you mean 'trees'"), ("files:", "needs a glob")])
def test_a_misspelt_part_is_refused(tmp_path, keep, message):
    with pytest.raises(UsageError, match=message):
        pack(write_run(tmp_path).dir, tmp_path / "store", keep=keep)


@pytest.mark.parametrize(
    ("name", "content"),
    [("run.webm", b"video"), ("dump.gz", gzip.compress(b"password=abc1")), ("wide.txt", "pin=1".encode("utf-16"))],
    # gzip writes the time into its header, and test workers must agree on each test's name.
    ids=["video", "gzip", "utf-16"],
)
def test_videos_and_binary_files_are_never_kept_and_say_so(tmp_path, name, content):
    run = write_run(tmp_path)
    (run.dir / name).write_bytes(content)
    pack(run.dir, tmp_path / "store", keep="all")
    refusal = read(tmp_path / "store", lambda session: session.read_bytes(name))["run"]
    assert isinstance(refusal, DroppedDataError)
    assert "--keep" not in str(refusal)


def test_a_link_out_of_the_session_is_refused_as_from_the_directory(tmp_path):
    run = write_run(tmp_path)
    (tmp_path / "outside.txt").write_text("not of the session")
    (run.dir / "link.txt").symlink_to(tmp_path / "outside.txt")
    pack(run.dir, tmp_path / "store", keep="files")
    assert "not of the session" not in stored_text(tmp_path / "store")
    for source in (run.dir, tmp_path / "store"):
        assert isinstance(read(source, lambda session: session.read_text("link.txt"))["run"], UnreadableError)


def test_equal_payloads_are_stored_once_however_they_were_spaced(tmp_path):
    for name in "abc":
        run = Run(tmp_path / "logs", name)
        path = run.capture(1, screen("Home"))
        run.capture(2, screen("Home"))
        path.write_text(json.dumps(json.loads(path.read_text())))
    pack(tmp_path / "logs", tmp_path / "store", keep="trees")
    [file] = (tmp_path / "store/trees").iterdir()
    assert pq.read_table(file)["content"].to_pylist() == [json.dumps(screen("Home"), separators=(",", ":"))]


def test_other_surveys_never_open_what_is_kept(tmp_path):
    run, store = write_run(tmp_path), tmp_path / "store"
    pack(run.dir, store, keep="all")
    for part in READS:
        shutil.rmtree(store / part)

    def light(session):
        return session.network.find().status, log_of(session, "MaestroDriverLog")["action"], len(session.screen_text)

    assert read(store, light) == read(run.dir, light)
    assert open_store(store).sql("SELECT count(*) FROM network WHERE status = 200").item() == 1
    with pytest.raises(TrailsiftError):
        open_store(store).sql("SELECT response_body FROM network")


def test_text_from_trees_survives_the_drop(tmp_path):
    run = write_run(tmp_path)
    pack(run.dir, tmp_path / "store")
    for source in (run.dir, tmp_path / "store"):
        assert read(source, lambda session: [each.text for each in session.screen_text]) == {"run": ["Café", "Pay"]}


def test_every_kept_part_is_redacted(tmp_path):
    run = write_run(tmp_path)
    run.capture(30, screen(f"Your token: {SECRET}"), viewHierarchyText=f"[1] password={SECRET}")
    run.log("TrailblazeLlmRequestLog", 40, llmResponse=[{"content": json.dumps({"apiKey": SECRET})}])
    response = {"id": "r2", "url": "https://shop.test/login", "phase": "RESPONSE_END", "statusCode": 200}
    with (run.dir / "network.ndjson").open("a") as file:
        file.write("\n" + json.dumps({**response, "responseBodyRef": {"inlineText": json.dumps({"jwt": SECRET})}}))
    (run.dir / "notes/env.txt").write_text(f"USER=qa\r\nAPI_KEY={SECRET}\r\n")
    (run.dir / "notes/login.json").write_text(json.dumps({"password": SECRET}, indent=2), encoding="utf-8-sig")
    pack(run.dir, tmp_path / "store", keep="all")
    pack(run.dir, tmp_path / "plain", keep="all", redact=False)
    assert SECRET not in stored_text(tmp_path / "store")
    for part in ("trees", "llm", "bodies", "files"):
        assert SECRET in stored_text(tmp_path / "plain" / part)


@pytest.mark.parametrize("typed", [SECRET, f'a "{SECRET}" \\ é', f"{SECRET}/+("])
@pytest.mark.parametrize(
    ("driver", "flag", "field"),
    [
        ("androidAccessibility", {"isPassword": True}, "text"),
        ("androidMaestro", {"password": True}, "text"),
        ("compose", {"isPassword": True}, "editableText"),
        ("iosAxe", {"type": "SecureTextField"}, "value"),
    ],
)
def test_what_was_typed_into_a_password_field_is_hidden_wherever_it_is_kept(tmp_path, typed, driver, flag, field):
    run = Run(tmp_path)
    tree = screen("Sign in", {**flag, field: typed}, driver=driver)
    run.capture(1, tree, viewHierarchy=generic_screen("Sign in", typed), viewHierarchyText=f"[2] Input\n{typed}")
    run.log("TrailblazeLlmRequestLog", 2, llmMessages=[{"message": "Earlier:\n" + json.dumps(f"Input\n{typed}")}])
    pack(run.dir, tmp_path / "store", keep="all")
    assert SECRET not in stored_text(tmp_path / "store")
    log = read(tmp_path / "store", READS["trees"])["run"]
    assert log["trailblazeNodeTree"] == screen("Sign in", {**flag, field: "[redacted]"}, driver=driver)
    assert log["viewHierarchy"] == generic_screen("Sign in", "[redacted]")
    assert read(tmp_path / "store", lambda session: session.read_json("002_MaestroDriverLog.json"))["run"] == log
    pack(run.dir, tmp_path / "plain", keep="trees", redact=False)
    assert read(tmp_path / "plain", READS["trees"]) == read(run.dir, READS["trees"])


def test_hiding_a_password_leaves_the_rest_of_the_screen_alone(tmp_path):
    run = Run(tmp_path)
    others = [
        "1",
        {"text": "Run test", "resourceId": "com.example.test:id/run"},
        {"isPassword": True, "text": "••••"},
        {"isPassword": True, "text": "Secret word", "isShowingHintText": True},
        {"isPassword": True, "text": "Code", "hintText": "Code"},
        {"type": "SecureTextField", "value": "Enter your password"},
    ]
    run.capture(1, screen({"isPassword": True, "text": "1"}, {"isPassword": True, "text": "test"}, *others))
    pack(run.dir, tmp_path / "store", keep="trees")
    hidden = {"isPassword": True, "text": "[redacted]"}
    assert read(tmp_path / "store", READS["trees"])["run"]["trailblazeNodeTree"] == screen(hidden, hidden, *others)


def test_a_cut_off_log_with_a_password_field_is_not_kept(tmp_path):
    run = Run(tmp_path)
    path = run.capture(1, screen({"text": SECRET, "isPassword": True}))
    path.write_text(path.read_text()[:-20])
    pack(run.dir, tmp_path / "store", keep="all")
    assert SECRET not in stored_text(tmp_path / "store")
    refusal = read(tmp_path / "store", lambda session: session.read_text(path.name))["run"]
    assert "its password field cannot be hidden" in str(refusal)


def test_kept_parts_survive_a_merge_of_stores(tmp_path):
    for name in "ab":
        run = write_run(tmp_path / "logs", name)
        (run.dir / "notes/flags.json").write_text(json.dumps({"of": name}))
        pack(run.dir, tmp_path / name, keep="all")
    pack([tmp_path / "a", tmp_path / "b"], tmp_path / "both")
    for look in READS.values():
        assert read(tmp_path / "both", look) == read(tmp_path / "logs", look)
    query = "SELECT text, image FROM session_files WHERE session_id = 'b' AND file IN ('notes/flags.json', 'shot.png')"
    assert open_store(tmp_path / "both").sql(f"{query} ORDER BY file").rows() == [('{"of": "b"}', None), (None, IMAGE)]


@on_awkward_sessions
def test_awkward_sessions_read_the_same_with_everything_kept(awkward_sessions, tmp_path):
    def heavy(session):
        return (
            [dict(record.log) for record in session.trailblaze_logs],
            [(request.request_body, request.response_body) for request in session.network],
            [event.data for event in session.events],
        )

    pack(awkward_sessions, tmp_path / "store", keep="all", redact=False)
    expected = read(awkward_sessions, heavy)
    assert expected
    assert read(tmp_path / "store", heavy) == expected
