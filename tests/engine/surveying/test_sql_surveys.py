import pytest

from trailsift.engine import run_surveys
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import SessionFilter, pack
from trailsift.surveys import Label, sql_survey

SLOW = """
    SELECT session_id, path || ' was slow' AS summary, file, line, duration_ms / 2.0 AS half, request_headers
    FROM network WHERE duration_ms > (SELECT avg(duration_ms) FROM network) ORDER BY line DESC
"""
BODIES = "SELECT session_id, response_body AS summary, file, line FROM network"


def timed(id, *durations, **options):
    session = SessionBuilder(id, **options)
    for duration in durations:
        session.request("GET", f"/{duration}", duration_ms=duration, request_headers={"k": "v"})
    return session


@pytest.mark.parametrize("packed", [False, True])
def test_rows_become_findings_that_cite_their_records_and_can_be_labelled(packed):
    slow = sql_survey(SLOW, platforms=["android"])
    slow.label(lambda batch: Label("slow", findings=batch.findings))

    trial = try_survey(slow, timed("a", 900, 800, 10), timed("b", 10), timed("c", 9000, platform="ios"), packed=packed)

    assert trial.summaries == ["/900 was slow", "/800 was slow"]
    first = trial.findings[0]
    assert first.data == {"half": 450, "request_headers": {"k": "v"}}
    assert [(each.kind, each.summary, each.location) for each in first.evidence] == [
        ("network", "GET /900 → 200", "network.ndjson:1")
    ]
    assert (trial.skipped, trial.labels[0].runs) == (["c"], ["a"])


def test_columns_are_named_in_any_case_and_decimals_are_numbers_at_any_depth():
    query = "SELECT session_id AS Session_ID, 's' AS SUMMARY, file, [1.5] AS Some, {'a': 2.5} AS more FROM network"
    assert try_survey(sql_survey(query), timed("a", 1)).findings[0].data == {"Some": [1.5], "more": {"a": 2.5}}


def test_scope_and_lost_data_count_as_for_a_handler():
    session = (
        SessionBuilder().request("GET", "/setup", trail_phase="trailhead").request("GET", "/x", trail_phase="trail")
    )
    paths = sql_survey("SELECT session_id, path AS summary, file, line FROM network", scope="trail")
    trial = try_survey(paths, session.lost_data())
    assert trial.summaries == ["/x"]
    assert "capture-incomplete.txt" in trial.inconclusive[0]


def test_only_sessions_that_dropped_the_part_refuse(tmp_path):
    for id, keep in (("dropped", ()), ("kept", "bodies")):
        pack(
            SessionBuilder(id).request("GET", "/", response_body="hello").write(tmp_path), tmp_path / "store", keep=keep
        )
    dropped, kept = run_surveys(sql_survey(BODIES), tmp_path / "store").sessions
    assert "response_body of session dropped was dropped" in dropped.errors[0].message
    assert ([each.summary for each in kept.findings], kept.errors) == (["hello"], [])
    from_directories = run_surveys(sql_survey(BODIES), [tmp_path / "dropped", tmp_path / "kept"])
    assert [each.summary for each in from_directories.findings] == ["hello", "hello"]


def test_the_query_sees_only_the_filtered_sessions(tmp_path):
    for session in (timed("a", 10, 30), timed("b", 9000)):
        session.write(tmp_path)
    report = run_surveys(sql_survey(SLOW), tmp_path, filter=SessionFilter(where="session_id = 'a'"))
    assert ([each.summary for each in report.findings], report.excluded[0].id) == (["/30 was slow"], "b")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT session_id FROM network", "It lacks summary, file"),
        ("SELECT * FROM netwrk", "Did you mean 'network'?"),
        ("SELECT [session_id] AS session_id, 's' AS summary, file FROM network", "not in the batch"),
        ("SELECT session_id, 's' AS summary, file, 1 AS n, 2 AS n FROM network", "more than one column called n"),
        ("SELECT session_id, 's' AS summary, file, 'one' AS line FROM network", "line is a number"),
        ("SELEC", "syntax error"),
        ("SELECT 'ghost' AS session_id, 's' AS summary, 'f' AS file", "not in the batch"),
        ("SELECT session_id, NULL AS summary, file FROM network", "needs a summary"),
        ("SELECT session_id, 's' AS summary, '../secret' AS file FROM network", "outside session"),
    ],
)
def test_a_bad_query_is_the_surveys_error(query, message):
    assert message in try_survey(sql_survey(query), timed("a", 1), allow_errors=True).errors[0]
