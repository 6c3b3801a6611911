"""Routes, events and labels that only one side of a comparison has."""

from collections.abc import Sequence
from typing import Literal

from trailsift.engine.insights.answer import Citation, Part
from trailsift.engine.insights.captures import read_captures
from trailsift.engine.insights.runs import Run
from trailsift.engine.sql import Database

_ONE_SIDED = """
WITH runs AS ({runs}),
paths AS (SELECT path, route(path) AS route FROM (SELECT DISTINCT path FROM network)),
records AS NOT MATERIALIZED (
    SELECT session_id, 'route' AS kind, 'network' AS capture, concat_ws(' ', method, route, operation) AS name,
        file, line
    FROM network JOIN paths USING (path)
    UNION ALL SELECT session_id, 'event', 'stream:' || stream, name, file, line FROM analytics
    UNION ALL SELECT session_id, 'label', 'survey:' || survey, survey || ': ' || name, NULL, NULL FROM labels
),
one_sided AS (
    SELECT kind, name, bool_or(is_head) AS is_head FROM records JOIN runs USING (session_id)
    GROUP BY kind, name HAVING bool_or(runs.is_head) = bool_and(runs.is_head)
),
firsts AS (
    SELECT session_id, kind, capture, name, is_head, min((file, line)) AS place
    FROM records JOIN one_sided USING (kind, name) GROUP BY ALL
)
SELECT kind, capture, name, is_head, list((session_id, place[1], place[2])) AS sightings FROM firsts GROUP BY ALL
"""
_SURVEYED = """
SELECT survey, list(session_id) AS ids FROM surveyed
WHERE errors IS NULL AND inconclusive IS NULL AND NOT skipped GROUP BY survey ORDER BY survey
"""


class Novelty(Part):
    """Something that `runs` runs of one side have, all of them of these `trails`, and no run of the other side."""

    kind: Literal["route", "event", "label"]
    name: str
    runs: int
    trails: list[str]
    example: Citation


def find_novelties(
    database: Database, runs_sql: str, base: Sequence[Run], head: Sequence[Run], notes: list[str]
) -> tuple[list[Novelty], list[Novelty], dict[str, list[str]]]:
    """What appeared, what vanished, and for each of the two the captures that could not be compared.

    A sighting counts only if the other side had the chance of it: the same trail passed there on the same device,
    with that capture whole or a conclusive result of that survey.
    """
    captures = read_captures(database) | {
        f"survey:{row['survey']}": set(row["ids"]) for row in database.rows(_SURVEYED)
    }
    chances = {
        (is_head, capture): {run.pair for run in other if run.passed and run.session_id in session_ids}
        for is_head, other in ((True, base), (False, head))
        for capture, session_ids in captures.items()
    }
    runs = {run.session_id: run for run in (*base, *head)}
    found: dict[bool, list[Novelty]] = {True: [], False: []}
    unjudged = set()
    for row in database.rows(_ONE_SIDED.format(runs=runs_sql)):
        pairs = chances.get((row["is_head"], row["capture"]), set())
        if sightings := [each for each in row["sightings"] if runs[each[0]].pair in pairs]:
            trails = sorted({runs[session_id].pair[0] for session_id, *_ in sightings})
            novelty = Novelty(row["kind"], row["name"], len(sightings), trails, Citation(*max(sightings)))
            found[row["is_head"]].append(novelty)
        elif not pairs:
            unjudged.add((row["capture"], "base" if row["is_head"] else "head"))
    not_compared: dict[str, list[str]] = {}
    for capture, side in sorted(unjudged):
        not_compared.setdefault("appeared" if side == "base" else "vanished", []).append(capture)
        notes.append(f"No passing {side} run has {_described(capture)}, so it was not compared.")
    for novelties in found.values():
        novelties.sort(key=lambda each: (-each.runs, each.kind, each.name))
    return found[True], found[False], not_compared


def _described(capture: str) -> str:
    kind, _, name = capture.partition(":")
    return {"stream": f"the whole stream {name}", "survey": f"a result of {name}"}.get(kind, "a whole network capture")
