"""`grep`: every kind of record, each place once, and what could not be searched."""

import json

import pytest

from support import cli
from trailsift.engine import open_store
from trailsift.engine.insights import grep, search_records, show_record
from trailsift.snapshot import SessionFilter, UsageError, pack

EVERYWHERE = [("request", "GET /needle", 503), ("event", "needle_seen"), ("log", "a needle"), ("screen", "The needle")]


def exchange(body):
    row = {"id": "1", "method": "GET", "url": "https://shop.example/a", "timestampMs": 1}
    response = {"phase": "RESPONSE_END", "statusCode": 200, "responseBodyRef": {"inlineText": body}}
    return f"{json.dumps(row | {'phase': 'REQUEST_START'})}\n{json.dumps(row | response)}\n"


def unsearched(answer):
    return {(each.reason, each.what): each.sessions for each in answer.unsearched}


def test_every_kind_is_searched_and_each_place_counts_once(history):
    files = {
        "events/cache.ndjson": json.dumps({"timeMs": 1, "data": {"key": "needle"}}) + "\n",
        "events/needle.ndjson": "not JSON\n",
        "trace.json": [{"name": "needle", "cat": "app", "ph": "X", "ts": 1, "dur": 1}],
        "notes.txt": "hay\r\na needle\r\n",
    }
    history.run("cart", 1, steps=["Find the needle"], fails=0, message="No needle", during={0: EVERYWHERE}, files=files)
    history.run("cart", 2)
    store = open_store(history.pack(keep="files:notes.txt"))
    answer = store.grep("needle", by="kind")
    once = ["failures", "objectives", "tools", "network", "analytics", "events", "screen_text", "device_log", "trace"]
    # The start of the step and the end of the session are logs and nothing else.
    assert {each.name: each.records for each in answer.counts} == dict.fromkeys([*once, "files"], 1) | {
        "trailblaze_logs": 2
    }
    assert (answer.records, answer.sessions, answer.searched) == (12, 1, 2)
    matches = store.grep("needle").matches
    assert len(matches) == 12
    assert (matches[-1].record.place, matches[-1].record.text) == ("notes.txt:2", "a needle")
    for record in (match.record for match in matches if match.record.file):
        assert "needle" in str(show_record(store, record.session, record.place).records)
    assert [match.record.place for match in store.grep("JSON", kinds="problems").matches] == ["events/needle.ndjson:1"]


def test_counts_have_the_first_sighting_in_any_batches(history, monkeypatch):
    for build, test, times in [(3, "cart", 2), (2, "menu", 1), (1, "cart", 0), (4, "cart", 1)]:
        history.run(test, build, during={0: [("log", "keychain locked")] * times})
        history.pack()
    store = open_store(history.store)

    def counts(by, **options):
        answer = store.grep("keychain", by=by, **options)
        return answer.groups, [(each.name, each.records, each.sessions, each.first.build) for each in answer.counts]

    assert counts("test") == (2, [("cart", 3, 2, "b3"), ("menu", 1, 1, "b2")])
    monkeypatch.setattr(grep, "_BATCH_BYTES", 1)
    assert counts("build", limit=2) == (3, [("b2", 1, 1, "b2"), ("b3", 2, 1, "b3")])
    answer = store.grep("keychain", limit=2)
    assert (answer.records, [(each.build, each.record.line) for each in answer.matches]) == (4, [("b2", 1), ("b3", 1)])
    assert search_records(store, "keychain", SessionFilter(trail="menu")).records == 1
    assert search_records(store, "keychain", SessionFilter(trail="none"), by="test").records == 0


def test_text_is_literal_unless_it_is_a_regex(history):
    long = f"{'é' * 500} It's 50% (off) {'z' * 500}"
    history.run("cart", 1, during={0: [("log", long)]}, files={"network.ndjson": exchange(json.dumps('say "café"'))})
    store = open_store(history.pack(keep="bodies"))
    [match] = store.grep("IT'S 50% (OFF)", ignore_case=True).matches
    assert match.record.text == f"…{'é' * 79} It's 50% (off) {'z' * 145}…"
    assert [store.grep(text).records for text in ("IT'S", "5.%", 'say "café"', "a 200")] == [0, 0, 1, 1]
    assert store.grep(r"^\d+\.\d+ .* 5.%", regex=True).records == 1
    # A line's stamp is stored apart from the rest.
    start = store.grep(r"^\d.* Shop: é", regex=True).matches[0].record.text[:30]
    assert [store.grep(start[at:]).records for at in (0, 12)] == [1, 1]
    for text, options in [("(", {"regex": True}), ("", {}), ("a", {"kinds": "logz"}), ("a", {"by": "day"})]:
        with pytest.raises(UsageError):
            store.grep(text, **options)


def test_it_says_what_it_could_not_search(history):
    history.run("cart", 1, files={"network.ndjson": exchange("a needle"), "device.log": None})
    history.run("cart", 2, files={"network.ndjson": "a needle in a broken line\n" + exchange("hay")})
    answer = open_store(history.pack()).grep("a needle", kinds="network,device_log")
    assert not answer.records
    assert unsearched(answer) == {
        ("dropped", "bodies"): 2,
        ("lost", "network"): 1,
        ("notCaptured", "device_log"): 1,
        ("redacted", "secrets"): 2,
    }
    assert "run_0001 network.ndjson:1" in " ".join(answer.notes)
    from_directories = search_records(history.folder, "a needle", kinds="network")
    assert [match.field for match in from_directories.matches] == ["response_body"]
    assert ("dropped", "bodies") not in unsearched(from_directories)


def test_the_command_cites_junit_xml_and_exits_with_1_for_no_match(tmp_path):
    failure = '<failure message="no total">at Cart.needle(Cart.kt:1)</failure>'
    case = f'<testcase classname="Cart" name="adds">\n{failure}</testcase>'
    (tmp_path / "TEST-a.xml").write_text(f'<testsuite name="a" timestamp="2026-01-05T00:00:00">\n{case}</testsuite>')
    pack(tmp_path / "TEST-a.xml", store := tmp_path / "store", jobs=1)
    assert "TEST-a.xml:3  at Cart.needle(Cart.kt:1)" in cli("grep", store, "needle").stdout
    [count] = json.loads(cli("grep", store, "needle", "--by", "test", "--format", "json").stdout)["counts"]
    assert (count["name"], count["first"]["kind"]) == ("Cart.adds", "failures")
    missed = cli("grep", store, "thimble", code=1)
    assert "No match in 1 session" in missed.stdout
    assert "never captured" in missed.stderr
    assert "dropped them: files of 1 session" in missed.stderr
    assert unsearched(open_store(store).grep("testsuite", kinds="files"))["dropped", "files"] == 1
