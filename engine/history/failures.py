"""Where and why each failed run failed, the group that this puts it in, and the builds that were outages."""

from typing import NamedTuple

from trailsift.engine.history.runs import CELL
from trailsift.snapshot.sqltext import literal

# An outage needs a build of at least this many pairs.
OUTAGE_PAIRS = 5
_CAUSE_LENGTH = 300
_ID_LENGTH = 12
# Android names the exception a few lines below the one that announces the crash.
_CRASH_LINES = 8
_THROWN = (
    r"\b(?:[a-z]\w*\.)+[\w$]*(?:Exception|Error)\b[^\n]*|\bNS\w+Exception\b[^\n]*|\bSIG[A-Z]{3,4}\b|Fatal error[^\n]*"
)


class Records(NamedTuple):
    """The SELECTs behind the views of these names. For `events`, the stored rows."""

    objectives: str
    tools: str
    events: str
    device_log: str


def failures_sql(runs: str, records: Records) -> str:
    """`runs` is as `runs_sql` gives them. The macros are slow, so each distinct text goes through them once."""
    return f"""
    WITH failed AS MATERIALIZED (
        SELECT session_id, {CELL}, started_at_ms, ended_at_ms, failure_reason, outcome, result_file, result_line
        FROM ({runs}) WHERE failed
    ),
    -- A step that was healed, or repeated with success, did not fail.
    steps AS (
        SELECT session_id, file, line, step, status, phase, explanation, prompt,
            start_ms + (host_time_ms - time_ms) AS start_ms, end_ms + (host_time_ms - time_ms) AS end_ms
        FROM ({records.objectives}) SEMI JOIN failed USING (session_id)
        QUALIFY step > coalesce(max(step) FILTER (status = 'complete') OVER (PARTITION BY session_id, prompt), 0)
    ),
    failing_steps AS MATERIALIZED (
        SELECT * REPLACE (min(start_ms) OVER (PARTITION BY session_id, prompt) AS start_ms) FROM steps
        QUALIFY row_number() OVER (
            PARTITION BY session_id ORDER BY phase IS NOT DISTINCT FROM 'teardown', step DESC, end_ms DESC
        ) = 1
    ),
    failed_tools AS (
        SELECT session_id, tool.file, tool.line, error, host_time_ms + duration_ms AS end_ms
        FROM ({records.tools}) tool SEMI JOIN failed USING (session_id) LEFT JOIN failing_steps step USING (session_id)
        WHERE NOT successful
            AND coalesce(host_time_ms BETWEEN step.start_ms AND coalesce(step.end_ms, host_time_ms), true)
        QUALIFY row_number() OVER (
            PARTITION BY session_id ORDER BY log_index DESC, host_time_ms DESC, tool.line DESC
        ) = 1
    ),
    crash_events AS MATERIALIZED (
        SELECT session_id, file, line, data ->> 'summary' AS summary, data ->> 'kind' AS kind,
            data ->> 'detail' AS detail, data ->> '$.source.path' AS log_file,
            try_cast(data ->> '$.source.line' AS INTEGER)::BIGINT AS log_line
        FROM (SELECT *, try_cast(envelope AS JSON) AS data FROM ({records.events}) WHERE stream = 'crash')
        SEMI JOIN failed USING (session_id)
        QUALIFY row_number() OVER (PARTITION BY session_id ORDER BY line, file) = 1
    ),
    crash_logs AS (
        SELECT session_id, string_agg(text, chr(10) ORDER BY line) AS logged
        FROM ({records.device_log}) JOIN (
            SELECT session_id, log_file AS file, unnest(range(log_line, log_line + {_CRASH_LINES})) AS line
            FROM crash_events
        ) USING (session_id, file, line) GROUP BY session_id
    ),
    crashes AS (
        SELECT session_id, file, line, 'The app crashed' || coalesce(': ' || left(coalesce(
            nullif(regexp_extract(concat_ws(chr(10), summary, detail, logged), {literal(_THROWN)}), ''), summary, kind
        ), {_CAUSE_LENGTH}), '') AS crash
        FROM crash_events LEFT JOIN crash_logs USING (session_id)
    ),
    placed AS MATERIALIZED (
        SELECT session_id, {CELL}, started_at_ms, step.step, prompt, crash, tool.error AS tool_error,
            coalesce(nullif(failure_reason, ''), tool.error, explanation, outcome) AS message,
            coalesce(step.end_ms, tool.end_ms, ended_at_ms) AS time_ms,
            coalesce(crashes.file, tool.file, step.file, result_file) AS file,
            CASE WHEN crashes.file IS NOT NULL THEN crashes.line WHEN tool.file IS NOT NULL THEN tool.line
                WHEN step.file IS NOT NULL THEN step.line ELSE result_line END AS line
        FROM failed LEFT JOIN failing_steps step USING (session_id) LEFT JOIN failed_tools tool USING (session_id)
        LEFT JOIN crashes USING (session_id)
    ),
    causes AS (
        SELECT said, crashed, CASE WHEN crashed THEN said ELSE cause(said) END AS cause
        FROM (SELECT DISTINCT coalesce(crash, message) AS said, crash IS NOT NULL AS crashed FROM placed)
    ),
    masked_causes AS (SELECT *, left(mask(cause), {_CAUSE_LENGTH}) AS masked_cause FROM causes),
    masked_steps AS (SELECT prompt, mask(prompt) AS masked_step FROM (SELECT DISTINCT prompt FROM placed))
    SELECT *, left(md5(concat(masked_step, chr(31), masked_cause)), {_ID_LENGTH}) AS failure_group
    FROM placed JOIN masked_causes ON said = coalesce(crash, message) AND crashed = (crash IS NOT NULL)
    LEFT JOIN masked_steps USING (prompt)"""


def outages_sql(runs: str, wanted: str, records: Records) -> str:
    """`runs` has the whole of each build that a row of `wanted` is in. Causes are read only where most pairs failed."""
    pair = "hash(test, target, device, nameless)"

    def same_build(one: str, other: str) -> str:
        return f"{one}.build IS NOT DISTINCT FROM {other}.build AND {one}.branch IS NOT DISTINCT FROM {other}.branch"

    suspect_runs = f"SELECT * FROM every_run SEMI JOIN suspects ON {same_build('every_run', 'suspects')}"
    return f"""
    WITH every_run AS NOT MATERIALIZED ({runs}),
    sizes AS (
        SELECT build, branch, count(*) AS pairs, count_if(failed) AS failed_pairs, min(began) AS started_at_ms FROM (
            SELECT build, branch, bool_or(failed) AS failed, min(started_at_ms) AS began FROM every_run
            WHERE result <> 'skipped' GROUP BY build, branch, {pair}
        ) GROUP BY build, branch
    ),
    suspects AS MATERIALIZED (
        FROM sizes SEMI JOIN (SELECT DISTINCT build, branch FROM ({wanted})) wanted ON {same_build("sizes", "wanted")}
        WHERE pairs >= {OUTAGE_PAIRS} AND failed_pairs * 2 > pairs
    ),
    by_cause AS (
        SELECT build, branch, masked_cause, count(DISTINCT {pair}) AS failed_pairs, min(session_id) AS session_id
        FROM ({failures_sql(suspect_runs, records)}) GROUP BY ALL
    )
    SELECT by_cause.*, pairs, started_at_ms FROM by_cause JOIN suspects ON {same_build("by_cause", "suspects")}
    WHERE by_cause.failed_pairs * 2 > pairs
    QUALIFY row_number() OVER (
        PARTITION BY by_cause.build, by_cause.branch ORDER BY by_cause.failed_pairs DESC, masked_cause
    ) = 1"""
