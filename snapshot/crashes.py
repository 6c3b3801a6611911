"""Which crashes are the app's, and what caused them. A device log holds every process's, and mere mentions too.

A crash is left out only on evidence that it is not the app's in this run. Any doubt keeps it.
"""

from trailsift.snapshot.log_lines import field_sql
from trailsift.snapshot.sqltext import literal

# Every line that announces a crash has BANNER in it, and every line that tells about one has CLUE.
BANNER = "FATAL EXCEPTION|Fatal signal |Terminating app due to uncaught exception|: Fatal error"
CLUE = f"{BANNER}|Process: |PID: |>>> |Calling main entry |Exception|Error|SIG"

_CAUSE = literal(r"\b(?:[a-z]\w*\.)+\w*(?:Exception|Error)\b|\bNS\w+Exception\b|\bSIG[A-Z]{3,4}\b")
# iOS does not log a process's bundle id, so only extensions, test runners and the system's own can be told apart.
_NO_IOS_APP = literal(r"(Widgets?|Extension|Service|Intents?|-Runner)$|^(com\.apple\.|SpringBoard$|[a-z]+d$)")
_EPOCH_MS = r"try_cast(regexp_extract(text, '^ *(\d{10}\.\d+) ', 1) AS DOUBLE) * 1000"
_CLOCK_SLACK_MS = 5000
# Other processes write between the lines of a crash.
_LINES_TOLD = 12
_SEARCHED = 2000


def crashes_sql(sessions: str, events: str, device_log: str) -> str:
    """A SELECT of the app's crashes: `session_id`, `file`, `line`, `kind` and `cause`, which may be NULL.

    Each argument is a table's name or a SELECT in parentheses. `sessions` has `session_id`, `app_id` and
    `started_at_ms`; `events` has `session_id`, `stream`, `file`, `line` and `envelope`; `device_log` has `session_id`,
    `file`, `line` and `text`.
    """
    fields = ", ".join(f"{field_sql(name, 'text')} AS {name}" for name in ("tag", "pid", "message"))
    clues = (
        f"(SELECT *, {fields} FROM (SELECT session_id, file, line, text FROM {device_log} "
        f"WHERE regexp_matches(text, {literal(CLUE)}) "
        f"QUALIFY bool_or(regexp_matches(text, {literal(BANNER)})) OVER (PARTITION BY session_id)))"
    )
    return judged_sql(sessions, events, clues, device_log)


def judged_sql(sessions: str, events: str, clues: str, device_log: str) -> str:
    """The same, given the lines with CLUE and their `tag`, `pid` and `message`. A log's last line can stand for it."""
    return rf"""
WITH crash_clues AS MATERIALIZED (
    SELECT session_id, file, line, text, tag, pid, left(message, {_SEARCHED}) AS message, CASE
        WHEN coalesce(tag = 'AndroidRuntime', true)
            AND regexp_matches(message, '(^|AndroidRuntime *: *)FATAL EXCEPTION') THEN 'fatal_exception'
        WHEN coalesce(tag = 'libc', true)
            AND regexp_matches(message, '(^|libc *: *)Fatal signal \d') THEN 'native_crash'
        WHEN contains(message, 'Terminating app due to uncaught exception') THEN 'uncaught_exception'
        WHEN regexp_matches(message, '\.swift:\d+: Fatal error') THEN 'fatal_error'
    END AS kind FROM {clues}
),
crash_lines AS (
    SELECT *, max(line) FILTER (kind IS NOT NULL) OVER process AS banner,
        bool_or(message LIKE 'Calling main entry %') OVER process AS from_shell
    FROM crash_clues WINDOW process AS (PARTITION BY session_id, file, pid ORDER BY line)
),
crash_reports AS (
    SELECT session_id, file, banner AS line, pid, max(kind) AS kind, arg_min(tag, line) AS tag,
        bool_or(from_shell AND line = banner) AS from_shell, min({_EPOCH_MS}) AS time_ms,
        string_agg(message, chr(10) ORDER BY line) AS report
    FROM crash_lines WHERE line <= banner + {_LINES_TOLD} GROUP BY session_id, file, banner, pid
),
crash_tombstones AS (
    SELECT session_id, file, line, try_cast(regexp_extract(message, 'pid: (\d+), tid', 1) AS BIGINT) AS pid,
        regexp_extract(message, '>>> (.+) <<<', 1) AS named
    FROM crash_clues WHERE regexp_matches(message, 'pid: \d+, tid.*>>> .+ <<<')
),
crash_named AS (
    SELECT crash.*, coalesce(
            nullif(regexp_extract(report, 'Process: ([\w.]+)', 1), ''),
            CASE WHEN kind = 'native_crash' THEN split_part(named, ':', 1) END
        ) AS process,
        -- The kernel keeps only the end of a long name.
        regexp_extract(report, 'Fatal signal .* pid \d+ \((\w*\.[\w.]+)', 1) AS name_end
    FROM crash_reports crash ASOF LEFT JOIN crash_tombstones stone ON crash.session_id = stone.session_id
        AND crash.file = stone.file AND crash.pid = stone.pid AND crash.line <= stone.line
),
crash_log_ends AS (
    SELECT session_id, file, max({_EPOCH_MS}) AS last_ms FROM {device_log}
    SEMI JOIN (
        SELECT session_id FROM crash_reports JOIN {sessions} USING (session_id)
        WHERE time_ms < started_at_ms - {_CLOCK_SLACK_MS}
    ) USING (session_id) GROUP BY session_id, file
),
crash_verdicts AS MATERIALIZED (
    SELECT session_id, file, line, kind, nullif(regexp_extract(report, {_CAUSE}), '') AS cause, coalesce(CASE
        -- A log that never reaches the run's start has a wrong clock.
        WHEN time_ms < started_at_ms - {_CLOCK_SLACK_MS} AND last_ms >= started_at_ms THEN false
        WHEN regexp_matches(process, '^/|^app_process\d*$') THEN false
        WHEN process IS NOT NULL THEN process = app_id
        -- Android's runtime names every app. For a shell's tool it gives the id alone.
        WHEN from_shell OR regexp_matches(report, '(?m)(^|: )PID: \d+$') THEN false
        WHEN kind = 'native_crash' THEN ends_with(app_id, name_end)
        WHEN kind <> 'fatal_exception'
            THEN list_contains(string_split(lower(app_id), '.'), lower(tag)) OR NOT regexp_matches(tag, {_NO_IOS_APP})
    END, true) AS is_the_apps
    FROM crash_named JOIN {sessions} USING (session_id) LEFT JOIN crash_log_ends USING (session_id, file)
),
crash_events AS MATERIALIZED (
    SELECT session_id, file, line, coalesce(nullif(envelope ->> 'kind', ''), 'crash') AS kind,
        left(concat_ws(chr(10), envelope ->> 'summary', envelope ->> 'detail'), {_SEARCHED}) AS report,
        envelope ->> '$.source.path' AS log_file, try_cast(envelope ->> '$.source.line' AS BIGINT) AS log_line
    FROM (SELECT session_id, file, line, try_cast(envelope AS JSON) AS envelope FROM {events} WHERE stream = 'crash')
    SEMI JOIN {sessions} USING (session_id)
)
SELECT event.session_id, event.file, event.line, event.kind,
    coalesce(nullif(regexp_extract(report, {_CAUSE}), ''), cause) AS cause
FROM crash_events event LEFT JOIN crash_verdicts logged
    ON event.session_id = logged.session_id AND log_file = logged.file AND log_line = logged.line
WHERE is_the_apps IS NOT false
UNION ALL
SELECT session_id, file, line, kind, cause FROM crash_verdicts ANTI JOIN crash_events USING (session_id)
WHERE is_the_apps
"""
