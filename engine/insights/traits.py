"""What runs have: requests, events, screen strings and device log patterns, each as the set of runs that have it.

A set of runs is an integer whose bit `n` stands for the run at position `n`.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from trailsift.engine.insights.answer import Citation
from trailsift.engine.insights.runs import Run
from trailsift.engine.sql import Database
from trailsift.engine.sql.masking import outline_sql
from trailsift.engine.sql.views import rows_sql
from trailsift.snapshot.schema import DEVICE_LOG, EVENTS, NETWORK, SCREEN_TEXT, Column

Kind = Literal["request", "deviceLog", "event", "screenText", "platform", "device", "appVersion", "ciAgent"]

TRAIT_TABLES = (NETWORK, EVENTS, SCREEN_TEXT, DEVICE_LOG)

_PATTERN_LENGTH = 200
# A record timed this far outside its run is on some other clock, so its time says nothing.
_CLOCK_SLACK_MS = 60_000
# A device log's stamps are trusted if the last is this near the run's end.
_LOG_SLACK_MS = 10_000


def name_sql(text: str) -> str:
    return f"left(trim({text}), {_PATTERN_LENGTH})"


_FIRSTS = rf"""
WITH runs AS ({{runs}}),
stamped AS (
    SELECT position, file, line, {{outline}} AS outline, stamp FROM (
        SELECT position, file, line, left(text, 1000) AS text, time_ms AS stamp
        FROM device_log JOIN runs USING (session_id)
    )
),
log_outlines AS MATERIALIZED (
    SELECT position, file, outline, min(line) AS line, arg_min_null(stamp, line) AS stamp, max(stamp) AS last_stamp
    FROM stamped GROUP BY ALL
),
log_names AS (
    SELECT outline, regexp_replace(mask(outline), '^(?:<time>|<n>|[.:+ -])+', '') AS name
    FROM (SELECT DISTINCT outline FROM log_outlines)
),
log_patterns AS (
    SELECT position, file, name, min(line) AS line, arg_min_null(stamp, line) AS stamp, max(last_stamp) AS last_stamp
    FROM log_outlines JOIN log_names USING (outline) GROUP BY ALL
),
log_clocks AS (
    SELECT position, file, any_value(ended_at_ms) - max(last_stamp) AS gap
    FROM log_patterns JOIN runs USING (position) GROUP BY position, file HAVING abs(gap) <= {_LOG_SLACK_MS}
),
paths AS (SELECT path, route(path) AS route FROM (SELECT DISTINCT path FROM network)),
strings AS (SELECT text, mask(text) AS name FROM (SELECT DISTINCT text FROM screen_text)),
records AS (
    SELECT session_id, 'request' AS kind, 'network' AS capture, host_time_ms, file, line,
        concat_ws(' ', left(concat_ws(' ', method, route, operation), {_PATTERN_LENGTH - 20}), '→',
            coalesce(status::VARCHAR, 'no response')) AS name
    FROM network JOIN paths USING (path)
    UNION ALL SELECT session_id, 'event', 'stream:' || stream, host_time_ms, file, line, name FROM analytics
    UNION ALL SELECT session_id, 'event', 'events', host_time_ms, file, line,
        concat_ws(': ', stream, mask(coalesce(data ->> 'kind', data ->> 'type', data ->> 'reason', data ->> 'name')))
    FROM events WHERE NOT data_dropped AND derived_from IS NULL AND stream NOT ILIKE '%analytic%'
        AND stream NOT ILIKE '%network%'
    UNION ALL SELECT session_id, 'screenText', 'screen_text', host_time_ms, file, line, name
    FROM screen_text JOIN strings USING (text) WHERE visible
),
sightings AS (
    SELECT position, kind, capture, name, file, line, 0 AS lateness,
        CASE WHEN host_time_ms BETWEEN started_at_ms - {_CLOCK_SLACK_MS}
            AND coalesce(ended_at_ms, host_time_ms) + {_CLOCK_SLACK_MS} THEN host_time_ms END AS time_ms
    FROM records JOIN runs USING (session_id)
    -- A device's clock may be behind by as much as the gap between its last line and the end of the run.
    UNION ALL SELECT position, 'deviceLog', 'device_log', name, file, line, greatest(0, gap),
        CASE WHEN gap IS NOT NULL THEN stamp END
    FROM log_patterns LEFT JOIN log_clocks USING (position, file)
),
firsts AS (
    SELECT position, kind, capture, {name_sql("name")} AS trait, min(time_ms) AS time_ms,
        min(time_ms + lateness) AS latest_ms,
        min((time_ms IS NULL, coalesce(time_ms, 0), file, line)) AS first
    FROM sightings WHERE regexp_matches(regexp_replace(name, '<[a-z]+>', '', 'g'), '\pL')
    GROUP BY position, kind, capture, trait
)"""
_TRAITS = """,
windows AS ({windows}),
shared AS (FROM firsts QUALIFY count(*) OVER (PARTITION BY kind, capture, trait) > 1),
judged AS (
    SELECT *, NOT failed OR coalesce(time_ms <= until_ms, true) AS counts,
        failed OR coalesce(latest_ms < before_ms, false) AS in_reach
    FROM shared JOIN windows USING (position) JOIN runs USING (position)
)
SELECT cohort, kind, capture, trait,
    (bitstring_agg(position, 0, {last}) FILTER (counts))::VARCHAR AS present,
    (bitstring_agg(position, 0, {last}) FILTER (in_reach))::VARCHAR AS reached,
    arg_max((session_id, first[3], first[4]), position) FILTER (failed AND counts) AS failing_example,
    arg_max((session_id, first[3], first[4]), position) FILTER (NOT failed AND in_reach) AS passing_example,
    median(until_ms - time_ms) FILTER (failed AND counts) AS lead_ms,
    avg((time_ms < before_ms)::INTEGER) FILTER (failed AND counts) AS early_share
FROM judged GROUP BY cohort, kind, capture, trait ORDER BY cohort, kind, capture, trait
"""


class Window(NamedTuple):
    """How much of one run counts when some failing runs, a cohort, are compared with the passing ones."""

    cohort: int
    position: int
    # When a failing run failed.
    until_ms: int | None
    # When the run began the step that failed. For a passing run, the first that any of the cohort failed at.
    before_ms: int | None


class Trait(NamedTuple):
    cohort: int
    kind: Kind
    capture: str
    name: str
    # Failing runs that had it by the time they failed, and passing runs that had it at any time.
    present: int
    # Failing runs that had it at any time, and passing runs that had it before the failing step.
    reached: int
    failing_example: Citation | None
    passing_example: Citation | None
    # How long before the failure it typically came, and in what share of failing runs before the failing step.
    lead_ms: float | None
    early_share: float | None


def firsts_sql(runs: Sequence[Run]) -> str:
    """A WITH clause that defines `runs`, and `firsts` as each one's first sighting of each trait."""
    run_columns = [
        Column("position", "INTEGER", ""),
        Column("session_id", "VARCHAR", ""),
        Column("failed", "BOOLEAN", ""),
        *(Column(name, "BIGINT", "") for name in ("started_at_ms", "ended_at_ms")),
    ]
    rows = ({"position": position, **run._asdict()} for position, run in enumerate(runs))
    return _FIRSTS.format(runs=rows_sql(run_columns, rows), outline=outline_sql("text"))


def read_traits(database: Database, runs: Sequence[Run], windows: Sequence[Window]) -> list[Trait]:
    """Every trait that two or more of the runs have, once for each cohort."""
    sql = firsts_sql(runs) + _TRAITS.format(
        windows=rows_sql([Column(name, "BIGINT", "") for name in Window._fields], map(Window._asdict, windows)),
        last=len(runs) - 1,
    )
    return [
        Trait(
            cohort=row["cohort"],
            kind=row["kind"],
            capture=row["capture"],
            name=row["trait"],
            present=_run_set(row["present"]),
            reached=_run_set(row["reached"]),
            failing_example=row["failing_example"] and Citation(*row["failing_example"]),
            passing_example=row["passing_example"] and Citation(*row["passing_example"]),
            lead_ms=row["lead_ms"],
            early_share=row["early_share"],
        )
        for row in database.rows(sql)
    ]


def patterns_of(database: Database, texts: Sequence[str]) -> list[str]:
    """The texts as the names of traits would write them."""
    sql = "SELECT DISTINCT mask(text) AS pattern FROM (SELECT unnest($texts::VARCHAR[]) AS text)"
    return [row["pattern"] for row in database.rows(sql, {"texts": list(texts)})]


def _run_set(bits: str | None) -> int:
    return int(bits[::-1], 2) if bits else 0
