"""`format_1/` was written by the first release. Every later version must read it, so it is never made again."""

import shutil
from pathlib import Path

import pytest

from support.stores import contents, write_session
from trailsift.engine import open_store, run_surveys
from trailsift.snapshot import DroppedDataError, compact, pack, verify
from trailsift.surveys import Finding, survey

FIXTURE = Path(__file__).with_name("format_1")


@pytest.fixture(params=["as written", "compacted", "merged into a new store"])
def store(request, tmp_path):
    if request.param == "merged into a new store":
        pack(FIXTURE, tmp_path / "store")
    else:
        shutil.copytree(FIXTURE, tmp_path / "store")
    if request.param == "compacted":
        compact(tmp_path / "store", grace="0")
    return tmp_path / "store"


def test_it_gives_the_answers_it_gave_when_it_was_written(store):
    def rows(query):
        return open_store(store).sql(query).rows()

    assert not verify(store).bad_files
    assert rows("SELECT session_id, outcome, build, tags->>'branch', len(kept) FROM sessions ORDER BY 1") == [
        ("full", "FAILED", "7", "main", 5),
        ("light", "PASSED", "7", "main", 0),
        ("replaced", "PASSED", "7", "main", 0),
    ]
    assert rows("SELECT args FROM tools WHERE session_id = 'replaced'") == [('{"text":"second","pin":"[redacted]"}',)]
    assert rows("SELECT session_id, summary FROM findings ORDER BY 1") == [
        ("full", "tapped button of full"),
        ("light", "tapped button of light"),
    ]
    assert rows("SELECT test_key, reason FROM skipped") == [("refund", "tablets only")]
    assert rows(
        "SELECT response_body, properties->>'on', device_log.text, prompt, trace.name, screen_text.text, model "
        "FROM network JOIN analytics USING (session_id) JOIN device_log USING (session_id) "
        "JOIN objectives USING (session_id) JOIN trace USING (session_id) JOIN screen_text USING (session_id) "
        "JOIN llm_calls USING (session_id) WHERE device_log.line = 1 AND NOT response_body_dropped"
    ) == [
        ("body button of full", "button of full", "1790000000.123 I shown button of full", "Pay", "tap", "Cart", "m1")
    ]
    assert rows("SELECT file, line, kind FROM problems") == [("events/notes.ndjson", 1, "unreadable")]
    with pytest.raises(DroppedDataError):
        rows("SELECT response_body FROM network")

    @survey
    def heavy(session):
        tree = session.trailblaze_logs.of_type("MaestroDriverLog").find().log["viewHierarchy"]
        messages = session.trailblaze_logs.of_type("TrailblazeLlmRequestLog").find().log["llmMessages"]
        return Finding(
            f"{tree} {messages} {session.read_text('notes.txt')} {session.read_bytes('screen.png')}",
            session.tools.all(),
        )

    full, light, _ = run_surveys([heavy], store).sessions
    assert not full.errors, full.errors
    assert full.findings[0].summary == "{'text': 'button of full'} ['hello'] noted b'\\x89PNGbutton of full'"
    assert "was dropped" in light.errors[0].message


def test_packing_still_knows_its_sessions_and_its_tombstone(tmp_path):
    store = shutil.copytree(FIXTURE, tmp_path / "store")
    result = pack([write_session(tmp_path, name, rich=True) for name in ("light", "pruned", "new")], store)
    # The session that it has is packed again, for its redaction rules are older.
    assert (result.replaced, result.pruned, result.packed) == (1, 1, 2)
    assert sorted(contents(store)) == ["full", "light", "new", "replaced"]
