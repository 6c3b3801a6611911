"""Steps and requests that take longer on the head side than noise explains."""

from math import exp, log, sqrt
from statistics import median
from typing import Literal, NamedTuple

from trailsift.engine.insights.answer import Citation, Part
from trailsift.engine.insights.runs import grouped
from trailsift.engine.insights.statistics import ALPHA, student_p
from trailsift.engine.insights.steps import STEPS
from trailsift.engine.sql import Database
from trailsift.snapshot.rows import Row
from trailsift.snapshot.text import plural

LEAST_RATIO = 1.2
LEAST_MS = 50
# A few runs can agree by luck, so the typical variance of all steps, or all routes, counts for this many more.
_BORROWED_FREEDOM = 4
_LEAST_FREEDOM = 2
# No timing is taken to repeat more closely than about 2%.
_LEAST_VARIANCE = 0.02**2

# One figure for each run, since a run's own requests share its luck. A cell is one trail on one device.
_CELLS = f"""
WITH runs AS ({{runs}}), {STEPS},
paths AS (SELECT path, route(path) AS route FROM (SELECT DISTINCT path FROM network)),
timings AS (
    SELECT session_id, 'step' AS kind, name, repeat, end_ms - start_ms AS ms, file, NULL::BIGINT AS line
    FROM steps WHERE status = 'complete'
    UNION ALL
    SELECT session_id, 'request', concat_ws(' ', method, route, operation), 0, duration_ms, file, line
    FROM network JOIN paths USING (path) WHERE ok
),
per_run AS (
    SELECT session_id, kind, name, repeat, median(ln(greatest(ms, 1))) AS figure, max((ms, file, line)) AS slowest
    FROM timings WHERE ms >= 0 GROUP BY ALL
),
per_side AS (
    SELECT kind, name, repeat, trail, (target, device) AS device, is_head, count(*) AS n, avg(figure) AS mean,
        var_pop(figure) * count(*) AS squares, max((figure, session_id, slowest[2], slowest[3])) AS slowest
    FROM per_run JOIN runs USING (session_id) GROUP BY ALL
),
cells AS (
    SELECT kind, name, repeat, trail, base.n AS base_runs, head.n AS head_runs, base.mean AS base_mean, head.slowest,
        head.mean - base.mean AS change, base.squares + head.squares AS squares,
        base.n * head.n / (base.n + head.n) AS weight
    FROM per_side base JOIN per_side head USING (kind, name, repeat, trail, device)
    WHERE head.is_head AND NOT base.is_head
)
SELECT kind, name, repeat, CASE WHEN kind = 'step' THEN trail END AS of_trail,
    sum(base_runs) AS base_runs, sum(head_runs) AS head_runs, sum(weight) AS total_weight,
    sum(weight * base_mean) / total_weight AS base_mean, sum(weight * change) / total_weight AS mean_change,
    sum(squares + weight * change ^ 2) - total_weight * mean_change ^ 2 AS squares,
    sum(base_runs + head_runs - 1) - 1 AS freedom, max(slowest) AS slowest
FROM cells GROUP BY kind, name, repeat, of_trail ORDER BY kind, name, repeat, of_trail
"""


class Slowdown(Part):
    """A step of `trail`, or a route across all trails.

    Attributes:
        base_ms: A typical duration (the geometric mean), as is `head_ms`.
        p: The chance of so great a change by luck, corrected for the number of steps and routes.
        example: Its slowest head run.
    """

    kind: Literal["step", "request"]
    name: str
    trail: str | None
    base_ms: int
    head_ms: int
    base_runs: int
    head_runs: int
    p: float
    example: Citation


class _Timing(NamedTuple):
    row: Row
    variance: float


def find_slowdowns(database: Database, runs_sql: str, notes: list[str]) -> list[Slowdown]:
    """A t-test on log durations, paired by trail and device. The greatest slowdown comes first."""
    rows = database.rows(_CELLS.format(runs=runs_sql))
    timings = [_Timing(row, row["squares"] / row["freedom"]) for row in rows if row["freedom"] >= _LEAST_FREEDOM]
    if untested := len(rows) - len(timings):
        notes.append(f"Too few runs to judge the speed of {untested:,} of {plural(len(rows), 'step')} and routes.")
    slowdowns = []
    for alike in grouped(timings, lambda timing: timing.row["kind"]).values():
        typical = median(timing.variance for timing in alike)
        for row, own in alike:
            freedom = row["freedom"] + _BORROWED_FREEDOM
            variance = max(own, (row["squares"] + _BORROWED_FREEDOM * typical) / freedom, _LEAST_VARIANCE)
            change = row["mean_change"]
            base_ms, head_ms = exp(row["base_mean"]), exp(row["base_mean"] + change)
            if change < log(LEAST_RATIO) or head_ms - base_ms < LEAST_MS:
                continue
            if (p := student_p(change / sqrt(variance / row["total_weight"]), freedom) * len(timings)) <= ALPHA:
                slowdowns.append(
                    Slowdown(
                        kind=row["kind"],
                        name=row["name"],
                        trail=row["of_trail"],
                        base_ms=round(base_ms),
                        head_ms=round(head_ms),
                        base_runs=row["base_runs"],
                        head_runs=row["head_runs"],
                        p=float(f"{p:.3g}"),
                        example=Citation(*row["slowest"][1:]),
                    )
                )
    return sorted(slowdowns, key=lambda each: each.base_ms / each.head_ms)
