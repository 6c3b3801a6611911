"""A figure from build to build on one branch, and the builds at which its level changed."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from math import expm1
from typing import Any, Literal

import duckdb
from msgspec import field

from trailsift.engine.history.builds import in_batches, main_branch
from trailsift.engine.insights.answer import Answer, Part, Sessions, opened
from trailsift.engine.insights.histories import (
    UNKNOWN,
    Outage,
    any_outcome,
    of_builds,
    read_outages,
    set_aside,
    without,
)
from trailsift.engine.insights.level_changes import LEAST_VALUES, level_changes
from trailsift.engine.insights.measures import Metric, measure_of
from trailsift.engine.insights.runs import grouped
from trailsift.engine.sql import Database
from trailsift.engine.sql.duck import ArrowStream, connect
from trailsift.snapshot.errors import unknown_name
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.store.commits import BuildSpan
from trailsift.snapshot.text import plural, utc_minute

By = Literal["build", "day"]
# A duration or a cost must change by this share to be worth naming.
LEAST_CHANGE = 0.05
# Rates and costs are made of rare events, which trimming would take for outliers.
_DURATION_TRIM = 0.1
_COMMITS = (
    'SELECT build, mode("commit" ORDER BY "commit") AS "commit" FROM _runs WHERE "commit" IS NOT NULL GROUP BY build'
)
# Each figure is taken against its own cell's mean, so that a change in which tests ran is no change of level.
_LEVELS = """
SELECT place, count(*), avg(figure), round(avg(figure - usual), 9)
FROM figures JOIN (SELECT cell, avg(figure) AS usual FROM figures GROUP BY cell) USING (cell)
GROUP BY place ORDER BY place
"""
_LIKE_FOR_LIKE = """
SELECT count(*), weighted_avg(before, weight), weighted_avg(after, weight) FROM (
    SELECT avg(figure) FILTER (place < $cut) AS before, avg(figure) FILTER (place >= $cut) AS after,
        count_if(place < $cut) * count_if(place >= $cut) / count(*) AS weight
    FROM figures WHERE place BETWEEN $first AND $last GROUP BY cell
) WHERE weight > 0
"""


class Point(Part):
    """A build, or a UTC day.

    Attributes:
        value: Milliseconds (a geometric mean), a share from 0 to 1, or US dollars for each run.
        count: The figures behind it: one for each build and pair, or each pair's step or route.
        commit: For a day, that of its last build.
    """

    name: str
    value: float
    count: int
    started_at_ms: int | None
    commit: str | None


class Change(Part):
    """A new level, which began with `build`.

    Attributes:
        point: The position in `points` of that build, or of its day.
        before: The old level, over the `compared` pairs that ran at both levels. `after` is the new one.
        earliest_build: Noise may blur the place. It then lies between this and `latest_build`.
        previous_build: The last build at the old level, whose commit is `previous_commit`.
    """

    build: str
    commit: str | None
    previous_build: str
    previous_commit: str | None
    earliest_build: str
    latest_build: str
    point: int
    before: float
    after: float
    compared: int


class Trend(Answer, kw_only=True):
    """A metric's `points` and `changes`, oldest first.

    Attributes:
        subject: The tests, step or routes that were measured. Empty for the whole suite.
        builds: How many builds had a figure.
        judged: Whether those were enough to look for a change.
        outages: Builds that were set aside.
    """

    metric: Metric
    by: By
    subject: list[str]
    branch: str | None
    builds: int
    judged: bool
    points: list[Point]
    changes: list[Change]
    outages: list[Outage] = field(default_factory=list)


def find_trend(
    sessions: Sessions,
    filter: SessionFilter | None = None,
    *,
    metric: Metric = "duration",
    by: By = "build",
    step: str | None = None,
    route: str | None = None,
) -> Trend:
    """Follows a metric along the branch with the most builds, and finds where its level changed.

    Args:
        filter: Chooses the tests, and with the tag `branch` another branch.
        by: What a point is. Changes are looked for among builds either way.
        step: Measures the step with this text, or the only one that holds it.
        route: Measures requests, named by path, method or GraphQL operation, as in `POST /v1/orders/{id}`.
    """
    if by not in ("build", "day"):
        raise unknown_name("grouping", by, ["build", "day"])
    notes: list[str] = []
    with opened(sessions, any_outcome(filter, notes)) as database, closing(connect()) as figures:
        notes += database.notes
        every = database.ordered_builds
        branch = main_branch(every)
        builds = [each for each in every if each.branch == branch]
        if others := len(every) - len(builds):
            notes.append(f"Left out {plural(others, 'build')} of other branches. Choose one with --tag branch=NAME.")
        measure = measure_of(of_builds(database, builds), metric, step, route)
        outages = [each for batch in in_batches(builds) for each in read_outages(of_builds(database, batch))]
        notes += set_aside(outages)
        builds = without(builds, outages)
        if metric == "llm-cost" and not database.rows("SELECT 1 FROM llm_calls LIMIT 1"):
            notes.append("None of these sessions recorded a call to a model.")
            builds = []
        commits = _read_figures(database, builds, measure.sql, figures, notes)
        levels = figures.execute(_LEVELS).fetchall()
        spans = [builds[place] for place, *_ in levels]
        points = [
            Point(span.build or UNKNOWN, mean, count, span.first_ms, commits.get(span.build))
            for span, (_, count, mean, _) in zip(spans, levels, strict=True)
        ]
        changes = list(_changes(figures, levels, points, metric))
    shown = _by_day(points, changes) if by == "day" else points
    for point in shown:
        point.value = _in_units(point.value, metric)
    return Trend(
        metric=metric,
        by=by,
        subject=[*(filter.trail if filter else ()), *measure.names],
        branch=branch,
        builds=len(points),
        judged=len(points) >= LEAST_VALUES,
        points=shown,
        changes=changes,
        outages=outages,
        notes=notes,
        unreadable=database.unreadable,
    )


def _read_figures(
    database: Database, builds: Sequence[BuildSpan], sql: str, into: duckdb.DuckDBPyConnection, notes: list[str]
) -> dict[str | None, str]:
    """Fills the table `figures`, in which `place` is a build's position. Returns the builds' commits."""
    into.execute("CREATE TABLE figures (place INTEGER, cell UBIGINT, figure DOUBLE)")
    into.execute(
        "CREATE TABLE places AS SELECT unnest($1::VARCHAR[]) AS build, unnest(range(len($1::VARCHAR[]))) AS place",
        [[each.build for each in builds]],
    )
    commits, unknown = {}, 0
    for batch in in_batches(builds):
        chosen = of_builds(database, batch)
        commits.update({row["build"]: row["commit"] for row in chosen.rows(_COMMITS)})
        into.register("batch", ArrowStream(chosen.read(sql, _as_arrow)))
        into.execute(
            "INSERT INTO figures SELECT place, cell, figure FROM batch "
            "JOIN places ON batch.build IS NOT DISTINCT FROM places.build WHERE isfinite(figure)"
        )
        unknown += into.execute("SELECT coalesce(sum(unknown), 0) FROM batch").fetchall()[0][0]
    if unknown:
        notes.append(f"Left out {plural(unknown, 'measurement')} whose duration or cost was not recorded.")
    return commits


def _as_arrow(result: Any) -> Any:
    return result.to_arrow_table()


def _changes(
    figures: duckdb.DuckDBPyConnection, levels: Sequence[Any], points: Sequence[Point], metric: Metric
) -> Iterator[Change]:
    found = level_changes([level[3] for level in levels], _DURATION_TRIM if metric == "duration" else 0)
    edges = [0, *(each.at for each in found), len(levels)]
    for start, each, end in zip(edges, found, edges[2:], strict=False):
        places = {"first": levels[start][0], "cut": levels[each.at][0], "last": levels[end - 1][0]}
        [(compared, old, new)] = figures.execute(_LIKE_FOR_LIKE, places).fetchall()
        # After a real change, tests that join or leave move the mean again. Those that stayed show that nothing did.
        if not compared or (new - old) / each.shift < 0.5:
            continue
        before, after = _in_units(old, metric), _in_units(new, metric)
        if metric.endswith("rate") or abs(after - before) >= LEAST_CHANGE * before:
            yield Change(
                build=points[each.at].name,
                commit=points[each.at].commit,
                previous_build=points[each.at - 1].name,
                previous_commit=points[each.at - 1].commit,
                earliest_build=points[each.earliest].name,
                latest_build=points[each.latest].name,
                point=each.at,
                before=before,
                after=after,
                compared=compared,
            )


def _by_day(builds: Sequence[Point], changes: Sequence[Change]) -> list[Point]:
    """Also points each change at its day."""

    def day_of(build: Point) -> str:
        return UNKNOWN if build.started_at_ms is None else utc_minute(build.started_at_ms)[:10]

    days = grouped(builds, day_of)
    for change in changes:
        change.point = list(days).index(day_of(builds[change.point]))
    points = []
    for day, its in days.items():
        count = sum(each.count for each in its)
        mean = sum(each.value * each.count for each in its) / count
        points.append(Point(day, mean, count, its[0].started_at_ms, its[-1].commit))
    return points


def _in_units(figure: float, metric: Metric) -> float:
    return round(expm1(figure), 1) if metric == "duration" else round(figure, 8)
