"""Sessions and skips in the model's words. Each function here takes and gives the text of a SELECT."""

from trailsift.snapshot.naming import NAME_SQL
from trailsift.snapshot.outcomes import FAILED_OUTCOMES

# Runs that agree in these share a verdict. Builds of two branches are two builds, even if they have one name, and
# nothing says that two runs with no name are of one test.
CELL = "test, target, device, build, branch, nameless"
# A greater number is a mistake, and would be counted as so many failures.
_MOST_ATTEMPTS = 1000
_FAILED = "|".join(("FAIL", *FAILED_OUTCOMES))


def runs_sql(sessions: str) -> str:
    """`sessions` has the stored columns."""
    return f"""
    SELECT *, CASE WHEN test IS NULL THEN session_id END AS nameless,
        result <> 'passed' OR coalesce(stated_attempt > 1, false) OR retry_of IS NOT NULL OR ci_result IS NOT NULL
            AS troubled
    FROM (
        SELECT session_id, {NAME_SQL} AS test, target, device, build, branch, started_at_ms, ended_at_ms, duration_ms,
            tags ->> 'commit' AS "commit", stated_attempt, retry_of, ci_result, failure_reason, outcome, failed,
            result_file, result_line, app_id,
            CASE WHEN outcome = 'PASSED' THEN 'passed' WHEN failed THEN 'failed'
                WHEN outcome = 'CANCELLED' THEN 'cancelled' WHEN outcome = 'SKIPPED' THEN 'skipped'
                ELSE 'unfinished' END AS result
        FROM ({sessions})
    )"""


def plain_runs_sql(rows: str) -> str:
    """As `runs_sql`, for runs that are no sessions, such as the rows of a CI report.

    `rows` has `session_id`, `test`, `target`, `device`, `build`, `branch`, `outcome`, `started_at_ms`, `duration_ms`,
    `stated_attempt`, and the list `replaced_session_ids`.
    """
    unknown = (
        "trail_id",
        "title",
        "test_file",
        "test_method",
        "retry_of",
        "failure_reason",
        "tags",
        "result_file",
        "app_id",
    )
    return runs_sql(f"""
    SELECT * EXCLUDE (test), test AS test_key, outcome IN {FAILED_OUTCOMES} AS failed, NULL::BIGINT AS ended_at_ms,
        NULL::BIGINT AS result_line, json_object('replaced_session_ids', replaced_session_ids) AS ci_result,
        {", ".join(f"NULL::VARCHAR AS {name}" for name in unknown)}
    FROM ({rows})""")


def skips_sql(skipped: str) -> str:
    """`skipped` is the view of that name."""
    return f"""
    SELECT *, CASE WHEN test IS NULL THEN session_id END AS nameless FROM (
        SELECT session_id, {NAME_SQL} AS test, target, coalesce(device, platform) AS device, build,
            tags ->> 'branch' AS branch, recorded_at_ms AS started_at_ms, tags ->> 'commit' AS "commit"
        FROM (SELECT *, trail_path AS test_file, NULL::VARCHAR AS test_method FROM ({skipped}))
    )"""


def with_claims_sql(runs: str) -> str:
    """Adds what the runner or CI says: which attempt a run is, whom it replaces, and how many of those did not fail."""
    return f"""
    SELECT * EXCLUDE (ci_result, stated_attempt, retry_of, said),
        list_concat(said.replaced_session_ids, CASE WHEN retry_of IS NOT NULL THEN [retry_of] END) AS replaces,
        least({_MOST_ATTEMPTS}, greatest(
            1, stated_attempt, coalesce(said.attempt, said.total_attempts), len(replaces) + 1
        ))::BIGINT AS stated_attempt,
        coalesce(len(list_filter(
            said.replaced_outcomes, lambda _outcome: NOT regexp_matches(upper(_outcome), '^({_FAILED})')
        )), 0) AS not_failures
    FROM (
        SELECT *, from_json(ci_result, '{{"attempt": "INTEGER", "total_attempts": "INTEGER",
            "replaced_session_ids": ["VARCHAR"], "replaced_outcomes": ["VARCHAR"]}}') AS said
        FROM ({runs})
    )"""


def same_cell(one: str, other: str) -> str:
    return " AND ".join(f"{one}.{name} IS NOT DISTINCT FROM {other}.{name}" for name in CELL.split(", "))
