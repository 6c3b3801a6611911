"""A run's steps, named so that they line up between runs, and the failures that the history model finds."""

from collections.abc import Collection
from typing import NamedTuple

from trailsift.engine.insights.answer import Citation
from trailsift.engine.sql import Database
from trailsift.engine.sql.contents import is_among

# A step is known by its masked prompt and by how many steps with that prompt were completed before it. Its number
# would shift whenever the trail is edited.
STEPS = """
steps AS (
    SELECT *, count(*) FILTER (status = 'complete') OVER (
        PARTITION BY session_id, name ORDER BY step ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS repeat
    FROM (
        SELECT session_id, file, line, step, step_number, status, phase, explanation, prompt,
            start_ms + (host_time_ms - time_ms) AS start_ms, end_ms + (host_time_ms - time_ms) AS end_ms
        FROM objectives
    ) JOIN (SELECT prompt, mask(prompt) AS name FROM (SELECT DISTINCT prompt FROM objectives)) USING (prompt)
)
"""
_FAILURES = """
SELECT session_id, step, step_number, masked_step, masked_cause, cause, failure_group, message, crash, tool_error, file,
    line, time_ms
FROM failures
"""


class StepKey(NamedTuple):
    name: str
    repeat: int


class Failure(NamedTuple):
    """A row of the view `failures`."""

    session_id: str
    # None if no step failed: the run has none, or it failed before, between or after them.
    step: int | None
    step_number: int | None
    masked_step: str | None
    masked_cause: str
    cause: str
    failure_group: str
    message: str
    crash: str | None
    tool_error: str | None
    file: str | None
    line: int | None
    # When the failure was recorded. What came later cannot have caused it.
    time_ms: int | None

    @property
    def evidence(self) -> Citation:
        return Citation(self.session_id, self.file, self.line, self.crash or self.message)


class Steps(NamedTuple):
    """By session."""

    # Which step each number is.
    numbered: dict[tuple[str, int | None], StepKey]
    # When it was first tried.
    starts: dict[tuple[str, StepKey], int | None]


def read_failures(database: Database, session_ids: Collection[str] | None = None) -> dict[str, Failure]:
    """By session."""
    condition = "true" if session_ids is None else is_among("session_id", session_ids)
    return {row["session_id"]: Failure(**row) for row in database.rows(f"{_FAILURES} WHERE {condition}")}


def read_steps(database: Database) -> Steps:
    steps = Steps({}, {})
    sql = f"""WITH {STEPS}
    SELECT session_id, name, repeat, min(start_ms) AS ms, list(step) AS numbers FROM steps GROUP BY ALL"""
    for row in database.rows(sql):
        step = StepKey(row["name"], row["repeat"])
        steps.starts[row["session_id"], step] = row["ms"]
        steps.numbered.update({(row["session_id"], number): step for number in row["numbers"]})
    return steps
