"""A run's steps, named so that they line up between runs, and where each failed run failed."""

from collections.abc import Iterable
from typing import NamedTuple

from trailsift.engine.insights.answer import Citation
from trailsift.engine.insights.runs import Run
from trailsift.engine.sql import Database

# A step is known by its masked prompt and by how many steps with that prompt were completed before it. Its number
# would shift whenever an earlier step is retried or the trail is edited.
STEPS = """
steps AS (
    SELECT *, count(*) FILTER (status = 'complete') OVER (
        PARTITION BY session_id, name ORDER BY step ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS repeat
    FROM (
        SELECT session_id, file, step, status, phase, explanation, prompt,
            start_ms + (host_time_ms - time_ms) AS start_ms, end_ms + (host_time_ms - time_ms) AS end_ms
        FROM objectives
    ) JOIN (SELECT prompt, mask(prompt) AS name FROM (SELECT DISTINCT prompt FROM objectives)) USING (prompt)
)
"""
_MESSAGE_LENGTH = 300
_FAILURES = rf"""
WITH {STEPS},
failing_steps AS (
    SELECT session_id, name, repeat, min(start_ms) AS start_ms, arg_max_null(end_ms, step) AS end_ms,
        arg_max(file, step) AS file, arg_max_null(explanation, step) AS explanation
    FROM steps GROUP BY session_id, name, repeat
    HAVING bool_and(status <> 'complete')
    QUALIFY row_number() OVER (
        PARTITION BY session_id ORDER BY bool_or(phase IS NOT DISTINCT FROM 'teardown'), max(step) DESC
    ) = 1
),
failed_tools AS (
    SELECT session_id, tools.file, error, host_time_ms + duration_ms AS end_ms
    FROM tools LEFT JOIN failing_steps step USING (session_id)
    WHERE NOT successful AND coalesce(host_time_ms BETWEEN step.start_ms AND coalesce(step.end_ms, host_time_ms), true)
    QUALIFY row_number() OVER (PARTITION BY session_id ORDER BY log_index DESC) = 1
),
failures AS (
    SELECT session_id, step.name, step.repeat, step.start_ms, tool.error,
        coalesce(step.end_ms, tool.end_ms, ended_at_ms) AS end_ms, coalesce(tool.file, step.file) AS file,
        coalesce(nullif(failure_reason, ''), tool.error, step.explanation, outcome) AS message
    FROM sessions LEFT JOIN failing_steps step USING (session_id) LEFT JOIN failed_tools tool USING (session_id)
)
SELECT *, left(mask(trim(regexp_replace(
    regexp_replace(left(message, 10000), '(?m)^[ \t]+(at \S.*|\.\.\. \d+ more)', '', 'g'), '\s+', ' ', 'g'
))), {_MESSAGE_LENGTH}) AS masked
FROM failures
"""


class Step(NamedTuple):
    name: str
    repeat: int


class Failure(NamedTuple):
    # None if no step failed: the run has none, or it failed before, between or after them.
    step: Step | None
    step_start_ms: int | None
    # When the failure was recorded. What came later cannot have caused it.
    time_ms: int | None
    # The masked message, on one line and without stack frames.
    message: str
    tool_error: str | None
    evidence: Citation


def read_failures(database: Database, runs: Iterable[Run]) -> dict[str, Failure]:
    """Where and how each of the failed runs failed, by session."""
    failed = [run.session_id for run in runs if run.failed]
    return {
        row["session_id"]: Failure(
            step=None if row["name"] is None else Step(row["name"], row["repeat"]),
            step_start_ms=row["start_ms"],
            time_ms=row["end_ms"],
            message=row["masked"],
            tool_error=row["error"],
            evidence=Citation(row["session_id"], row["file"], text=row["message"]),
        )
        for row in (database.only(failed).rows(_FAILURES) if failed else ())
    }


def read_step_starts(database: Database) -> dict[tuple[str, Step], int | None]:
    rows = database.rows(f"WITH {STEPS} SELECT session_id, name, repeat, min(start_ms) AS ms FROM steps GROUP BY ALL")
    return {(row["session_id"], Step(row["name"], row["repeat"])): row["ms"] for row in rows}
