"""What a trend measures: one figure for each build and each pair, or each pair's step or route."""

from typing import Literal, NamedTuple

from trailsift.engine.insights.steps import STEPS
from trailsift.engine.sql import Database
from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.sqltext import literal
from trailsift.surveys.records.routes import route_of

Metric = Literal["duration", "pass-rate", "flake-rate", "llm-cost"]

_PAIR = "build, test, target, device"
_VERDICTS = f"""
SELECT {_PAIR}, '' AS item, ({{figure}})::DOUBLE AS figure FROM verdicts WHERE verdict NOT IN ('cancelled', 'skipped')
"""
_ROUTES = """
routes AS (
    SELECT *, concat_ws(' ', method, route, operation) AS name FROM network
    JOIN (SELECT path, route(path) AS route FROM (SELECT DISTINCT path FROM network)) USING (path)
)
"""
# An unknown cost is not a cost of nothing, so it makes the whole figure unknown.
_COST = "CASE WHEN count(calls.session_id) = count(cost_usd) THEN coalesce(sum(cost_usd), 0) END"
_OF_SUITE: dict[Metric, str] = {
    "pass-rate": _VERDICTS.format(figure="verdict IN ('passed', 'passed_on_retry')"),
    "flake-rate": _VERDICTS.format(figure="verdict = 'passed_on_retry' OR failed_runs BETWEEN 1 AND runs - 1"),
    # A run that failed stopped early, or waited for a timeout.
    "duration": f"""SELECT {_PAIR}, '' AS item, CASE WHEN duration_ms >= 0 THEN ln(1 + duration_ms) END AS figure
        FROM sessions WHERE outcome = 'PASSED'""",
    "llm-cost": f"""SELECT {_PAIR}, '' AS item, {_COST} AS figure
        FROM _runs LEFT JOIN llm_calls calls USING (session_id) GROUP BY session_id, {_PAIR}""",
}
# Over `tries`, which has a row for each time that a step ran or a request was made.
_OF_TRIES: dict[Metric, str] = {
    "pass-rate": f"SELECT {_PAIR}, item, ok::DOUBLE AS figure FROM tries",
    "flake-rate": f"SELECT {_PAIR}, item, (bool_or(ok) AND NOT bool_and(ok))::DOUBLE AS figure FROM tries GROUP BY ALL",
    "duration": f"SELECT {_PAIR}, item, CASE WHEN ms >= 0 THEN ln(1 + ms) END AS figure FROM tries WHERE ok",
    "llm-cost": f"""SELECT {_PAIR}, item, {_COST} AS figure FROM tries LEFT JOIN llm_calls calls
        ON calls.session_id = tries.session_id AND calls.host_time_ms >= start_ms
            AND calls.host_time_ms < coalesce(end_ms, calls.host_time_ms + 1)
        GROUP BY tries.session_id, {_PAIR}, item""",
}
METRICS = tuple(_OF_SUITE)


class Measure(NamedTuple):
    # The steps or routes that were meant, if any.
    names: list[str]
    # Gives `build`, `cell`, `figure`, and how many figures were `unknown`. A duration is in logarithms.
    sql: str


def measure_of(database: Database, metric: Metric, step: str | None, route: str | None) -> Measure:
    if metric not in METRICS:
        raise unknown_name("metric", metric, [*METRICS])
    if step is not None and route is not None:
        raise UsageError("Give --step or --route, not both.")
    if route is not None and metric == "llm-cost":
        raise UsageError("A route has no LLM cost. Ask for that of a test or a step.")
    names, figures = [], _OF_SUITE[metric]
    if step is not None:
        names = [_step_named(database, step)]
        figures = f"""WITH {STEPS}, tries AS (
            SELECT session_id, {_PAIR}, repeat AS item, status = 'complete' AS ok, end_ms - start_ms AS ms, start_ms,
                end_ms
            FROM steps JOIN _runs USING (session_id)
            WHERE name = {literal(names[0])} AND (status <> 'unknown' OR result <> 'cancelled')
        ) {_OF_TRIES[metric]}"""
    elif route is not None:
        names = _routes_named(database, route)
        figures = f"""WITH {_ROUTES}, tries AS (
            SELECT {_PAIR}, name AS item, coalesce(ok, false) AS ok, duration_ms AS ms
            FROM routes JOIN _runs USING (session_id) WHERE name IN ({", ".join(map(literal, names))})
        ) {_OF_TRIES[metric]}"""
    return Measure(
        names,
        f"""SELECT build, hash(test, target, device, item) AS cell, avg(figure) AS figure,
            count(*) - count(figure) AS unknown FROM ({figures}) GROUP BY build, cell""",
    )


def _step_named(database: Database, text: str) -> str:
    """The step with this text, else the only one that holds it."""
    rows = database.rows("SELECT DISTINCT mask(prompt) AS name FROM (SELECT DISTINCT prompt FROM objectives)")
    names = sorted(row["name"] for row in rows if row["name"] is not None)
    masked = database.rows("SELECT mask(?::VARCHAR) AS name", [text])[0]["name"]
    found = [name for name in names if name in (text, masked)] or [
        name for name in names if text.casefold() in name.casefold() or masked.casefold() in name.casefold()
    ]
    if not names:
        raise UsageError("None of these sessions recorded any steps.")
    if not found:
        raise unknown_name("step", text, names)
    if len(found) > 1:
        raise UsageError(
            f"{len(found):,} steps hold {text!r}, such as {found[0]!r} and {found[1]!r}. Give more of one."
        )
    return str(found[0])


def _routes_named(database: Database, text: str) -> list[str]:
    """The routes that have all of the method, path and GraphQL operation that the text gives."""
    rows = database.rows(f"WITH {_ROUTES} SELECT DISTINCT name, method, route, operation FROM routes ORDER BY name")
    if not rows:
        raise UsageError("None of these sessions captured any requests.")
    words = [route_of(word) if word.startswith("/") else word for word in text.split()]
    found = [
        row["name"]
        for row in rows
        if words and all(word.upper() == row["method"] or word in (row["route"], row["operation"]) for word in words)
    ]
    if not found:
        raise unknown_name("route", text, [row["name"] for row in rows])
    return found
