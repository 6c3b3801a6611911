"""Each `format_N/` was written by a release. Every later version must read it, so it is never made again."""

import shutil
from pathlib import Path

import pytest

from support.junit import write_builds
from support.stores import contents, write_session
from trailsift.engine import open_store, run_surveys
from trailsift.snapshot import DroppedDataError, compact, pack, verify
from trailsift.surveys import Finding, survey

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format_{number}") for number in (1, 2))


@pytest.fixture(params=["as written", "compacted", "merged into a new store"])
def opened(request, tmp_path):
    def open_copy(fixture):
        if request.param == "merged into a new store":
            pack(fixture, tmp_path / "store")
        else:
            shutil.copytree(fixture, tmp_path / "store")
        if request.param == "compacted":
            compact(tmp_path / "store", grace="0")
        return tmp_path / "store"

    return open_copy


def test_format_1_gives_the_answers_it_gave_when_it_was_written(opened):
    store = opened(FORMAT_1)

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


def test_packing_still_knows_format_1s_sessions_and_tombstone(tmp_path):
    store = shutil.copytree(FORMAT_1, tmp_path / "store")
    result = pack([write_session(tmp_path, name, rich=True) for name in ("light", "pruned", "new")], store)
    # The session that it has is packed again, for its redaction rules are older.
    assert (result.replaced, result.pruned, result.packed) == (1, 1, 2)
    assert sorted(contents(store)) == ["full", "light", "new", "replaced"]


def test_format_2_gives_the_answers_it_gave_when_it_was_written(opened):
    store = opened(FORMAT_2)

    def rows(query):
        return open_store(store).sql(query).rows()

    assert not verify(store).bad_files
    assert rows("SELECT format, build, branch, count(*) FROM sessions GROUP BY ALL ORDER BY build") == [
        ("junit", "1", "main", 5),
        ("junit", "2", "main", 5),
        ("junit", "3", "topic", 5),
        ("trailblaze", "7", "main", 3),
        ("playwright", "8", "main", 6),
    ]
    verdicts = dict(rows("SELECT verdict, count(*) FROM verdicts GROUP BY 1"))
    assert verdicts == {"failed": 5, "passed": 8, "passed_on_retry": 4, "skipped": 4}
    assert rows("SELECT summary FROM findings ORDER BY session_id") == [
        ("tapped button of full",),
        ("tapped button of light",),
        ("tapped second",),
    ]
    assert rows("SELECT reason FROM skipped ORDER BY build") == [("not yet",)] * 3 + [("no paper yet",)]
    assert rows("SELECT text FROM device_log WHERE text LIKE 'added%' ORDER BY 1") == [
        (f"added in {build}",) for build in (1, 2, 3)
    ]
    assert rows("SELECT count(*) FROM network") == [(15,)]
    assert rows("SELECT response_body FROM network WHERE session_id = 'full'") == [("body button of full",)]
    with pytest.raises(DroppedDataError):
        rows("SELECT response_body FROM network")


def test_packing_still_knows_format_2s_sessions_and_tombstone(tmp_path):
    store = shutil.copytree(FORMAT_2, tmp_path / "store")
    before = len(contents(store))
    pack([write_session(tmp_path, name, rich=True) for name in ("light", "pruned", "new")], store)
    pack(write_builds(tmp_path / "junit"), store, tags_from="{branch}/{build}")
    assert len(sessions := contents(store)) == before + 1
    assert "new" in sessions and "pruned" not in sessions
