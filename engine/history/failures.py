"""Where and why each failed run failed, the group that this puts it in, and the builds that were outages."""

from collections.abc import Callable
from typing import NamedTuple

from trailsift.engine.history.runs import CELL
from trailsift.snapshot.crashes import crashes_sql
from trailsift.snapshot.step_numbers import with_step_numbers_sql

# An outage needs a build of at least this many pairs.
OUTAGE_PAIRS = 5
_ID_LENGTH = 12
_PAIR = "hash(test, target, device, nameless)"
_PAIR_BITS = 2**15
_NO_STEPS = """
SELECT '' AS session_id, '' AS file, 0 AS line, 0 AS step, 0 AS step_number, '' AS explanation, '' AS prompt,
    0 AS start_ms, 0 AS end_ms
WHERE false"""
_NO_TOOLS = "SELECT '' AS session_id, '' AS file, 0 AS line, '' AS error, 0 AS end_ms WHERE false"
_NO_CRASHES = "SELECT '' AS session_id, '' AS file, 0 AS line, '' AS crash WHERE false"
_Rewrite = Callable[[str], str]


class Records(NamedTuple):
    """What failures are read from, beside the runs. Records that no session has are None, which spares planning."""

    # The SELECTs of those views.
    objectives: str | None
    tools: str | None
    # The stored rows of `events` and the view `device_log`.
    crash_signs: tuple[str, str] | None
    # Each gives SQL for a column's text: a cheap stand-in that masks to the same, its cause, and its mask.
    outline: _Rewrite
    cause: _Rewrite
    mask: _Rewrite


def cause_of_failure(cause: _Rewrite) -> str:
    """The column `cause`, over the others of `failures`."""
    return f"coalesce(crash, {cause('message')})"


def _failing_steps(records: Records) -> str:
    if records.objectives is None:
        return _NO_STEPS
    steps = f"""
    SELECT session_id, file, line, step, status, phase, explanation, prompt,
        start_ms + (host_time_ms - time_ms) AS start_ms, end_ms + (host_time_ms - time_ms) AS end_ms
    FROM ({records.objectives}) SEMI JOIN failed USING (session_id)"""
    return f"""
    SELECT * REPLACE (min(start_ms) OVER (PARTITION BY session_id, prompt) AS start_ms) FROM (
        FROM ({with_step_numbers_sql(steps)})
        -- A step that was healed, or repeated with success, did not fail.
        QUALIFY step > coalesce(max(step) FILTER (status = 'complete') OVER (PARTITION BY session_id, prompt), 0)
    ) QUALIFY row_number() OVER (
        PARTITION BY session_id ORDER BY phase IS NOT DISTINCT FROM 'teardown', step DESC, end_ms DESC
    ) = 1"""


def _failed_tools(records: Records) -> str:
    if records.tools is None:
        return _NO_TOOLS
    return f"""
    SELECT session_id, tool.file, tool.line, error, host_time_ms + duration_ms AS end_ms
    FROM ({records.tools}) tool SEMI JOIN failed USING (session_id) LEFT JOIN failing_steps step USING (session_id)
    WHERE NOT successful AND coalesce(host_time_ms BETWEEN step.start_ms AND coalesce(step.end_ms, host_time_ms), true)
    QUALIFY row_number() OVER (PARTITION BY session_id ORDER BY log_index DESC, host_time_ms DESC, tool.line DESC) = 1
    """


def _crashes(records: Records) -> str:
    if records.crash_signs is None:
        return _NO_CRASHES
    events, log = (f"(FROM ({rows}) SEMI JOIN failed USING (session_id))" for rows in records.crash_signs)
    return f"""
    SELECT session_id, file, line, 'The app crashed: ' || coalesce(cause, replace(kind, '_', ' ')) AS crash
    FROM ({crashes_sql("(SELECT session_id, app_id, started_at_ms FROM failed)", events, log)})
    QUALIFY row_number() OVER (PARTITION BY session_id ORDER BY line, file) = 1"""


def failures_sql(runs: str, records: Records) -> str:
    """All but `cause`. `runs` is as `runs_sql` gives them. Masking is slow, so each distinct text is masked once."""
    masked_step = "prompt" if records.objectives is None else records.mask("prompt")
    return f"""
    WITH failed AS MATERIALIZED (
        SELECT session_id, {CELL}, started_at_ms, ended_at_ms, app_id, failure_reason, outcome, result_file, result_line
        FROM ({runs}) WHERE failed
    ),
    failing_steps AS ({_failing_steps(records)}),
    failed_tools AS ({_failed_tools(records)}),
    crashes AS ({_crashes(records)}),
    placed AS MATERIALIZED (
        SELECT session_id, {CELL}, started_at_ms, step.step, step_number, prompt, crash,
            tool.error AS tool_error, coalesce(nullif(failure_reason, ''), tool.error, explanation, outcome) AS message,
            coalesce(step.end_ms, tool.end_ms, ended_at_ms) AS time_ms,
            coalesce(crashes.file, tool.file, step.file, result_file) AS file,
            CASE WHEN crashes.file IS NOT NULL THEN crashes.line WHEN tool.file IS NOT NULL THEN tool.line
                WHEN step.file IS NOT NULL THEN step.line ELSE result_line END AS line
        FROM failed LEFT JOIN failing_steps step USING (session_id) LEFT JOIN failed_tools tool USING (session_id)
        LEFT JOIN crashes USING (session_id)
    ),
    outlined AS MATERIALIZED (
        SELECT said, {records.outline("said")} AS outline
        FROM (SELECT coalesce(crash, message) AS said FROM placed GROUP BY said)
    ),
    masked_causes AS (
        SELECT outline, {records.mask(records.cause("outline"))} AS masked_cause
        FROM (SELECT DISTINCT outline FROM outlined)
    ),
    masked_steps AS (SELECT prompt, {masked_step} AS masked_step FROM (SELECT DISTINCT prompt FROM placed))
    SELECT *, left(md5(concat(masked_step, chr(31), masked_cause)), {_ID_LENGTH}) AS failure_group
    FROM placed JOIN outlined ON said = coalesce(crash, message) JOIN masked_causes USING (outline)
    LEFT JOIN masked_steps USING (prompt)"""


def suspects_sql(runs: str) -> str:
    """The builds that may be outages. Each pair sets one bit, so there are no fewer pairs than bits that are set."""
    return f"""
    SELECT build, branch FROM ({runs}) WHERE result <> 'skipped' GROUP BY build, branch
    HAVING count_if(failed) * 2 > greatest(
        {OUTAGE_PAIRS}, bit_count(bitstring_agg(({_PAIR} & {_PAIR_BITS - 1})::INTEGER, 0, {_PAIR_BITS - 1}))
    )"""


def outages_sql(runs: str, wanted: str, records: Records) -> str:
    """`runs` has the whole of each build that a row of `wanted` is in. Causes are read only where most pairs failed."""

    def same_build(one: str, other: str) -> str:
        return f"{one}.build IS NOT DISTINCT FROM {other}.build AND {one}.branch IS NOT DISTINCT FROM {other}.branch"

    suspect_runs = f"SELECT * FROM every_run SEMI JOIN suspects ON {same_build('every_run', 'suspects')}"
    return f"""
    WITH every_run AS NOT MATERIALIZED ({runs}),
    sizes AS (
        SELECT build, branch, count(*) AS pairs, count_if(failed) AS failed_pairs, min(began) AS started_at_ms FROM (
            SELECT build, branch, bool_or(failed) AS failed, min(started_at_ms) AS began FROM every_run
            WHERE result <> 'skipped' GROUP BY build, branch, {_PAIR}
        ) GROUP BY build, branch
    ),
    suspects AS MATERIALIZED (
        FROM sizes SEMI JOIN (SELECT DISTINCT build, branch FROM ({wanted})) wanted ON {same_build("sizes", "wanted")}
        WHERE pairs >= {OUTAGE_PAIRS} AND failed_pairs * 2 > pairs
    ),
    by_cause AS (
        SELECT build, branch, masked_cause, count(DISTINCT {_PAIR}) AS failed_pairs, min(session_id) AS session_id
        FROM ({failures_sql(suspect_runs, records)}) GROUP BY ALL
    )
    SELECT by_cause.*, pairs, started_at_ms FROM by_cause JOIN suspects ON {same_build("by_cause", "suspects")}
    WHERE by_cause.failed_pairs * 2 > pairs
    QUALIFY row_number() OVER (
        PARTITION BY by_cause.build, by_cause.branch ORDER BY by_cause.failed_pairs DESC, masked_cause
    ) = 1"""
