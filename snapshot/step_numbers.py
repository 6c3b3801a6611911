"""The number that people read for a step. One that failed and is begun again at once, as after a self-heal, keeps it.

It is worked out on reading, so that every store has it. `step` counts each try, and so tells the rows apart.
"""

from collections.abc import Iterable, Sequence

from trailsift.snapshot.rows import Row, RowView


def step_numbers(steps: Iterable[tuple[str | None, str | None, str | None]]) -> list[int]:
    """Takes the session id, prompt and status of rows of `objectives`, in their order."""
    numbers: list[int] = []
    before = None
    for session_id, prompt, status in steps:
        is_first = before is None or before[0] != session_id
        numbers.append(1 if is_first else numbers[-1] + (before != (session_id, prompt, "failed")))
        before = session_id, prompt, status
    return numbers


def with_step_numbers(rows: Sequence[RowView]) -> list[Row]:
    """Takes one session's rows."""
    numbers = step_numbers((None, row["prompt"], row["status"]) for row in rows)
    return [{**row, "step_number": number} for row, number in zip(rows, numbers, strict=True)]


def with_step_numbers_sql(rows: str) -> str:
    in_order = "PARTITION BY session_id ORDER BY step"
    return f"""
    SELECT * EXCLUDE (is_again), count(*) FILTER (is_again IS NOT true) OVER ({in_order}) AS step_number FROM (
        SELECT *, prompt = lag(CASE WHEN status = 'failed' THEN prompt END) OVER ({in_order}) AS is_again FROM ({rows})
    )"""
