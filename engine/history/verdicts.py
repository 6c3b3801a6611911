"""Chains of retries, and the verdict that each pair gets in each build.

Nearly every pair passes at once, so the work of linking runs is done only for the rest, the `troubled` ones.
A window with partitions costs several milliseconds however few its rows, so an aggregate is used where one will do.
"""

from typing import NamedTuple

from trailsift.engine.history.runs import CELL, plain_runs_sql, same_cell, with_claims_sql

_WORST_FIRST = "['failed', 'unfinished', 'passed_on_retry', 'passed', 'cancelled', 'skipped']"
_FACTS = f'session_id, {CELL}, result, started_at_ms, "commit"'
_NO_SIGNS = "SELECT '' AS session_id, 0 AS host_time_ms WHERE false"


class Sources(NamedTuple):
    """The SELECTs that verdicts are made from."""

    # As `runs_sql` and `skips_sql` give them: at least all of each pair and build that is wanted.
    runs: str
    # This and the next are None if they would have no rows, which spares planning.
    skips: str | None
    # The `session_id` and `host_time_ms` of records that show a run to have been alive.
    signs_of_life: str | None
    # The cells that are wanted, if not all are.
    wanted: str | None
    # Whether the runs are few enough to be held in memory. Otherwise they are read each time that they are needed.
    are_few: bool = True

    @classmethod
    def of_plain_runs(cls, rows: str) -> "Sources":
        """`rows` is as `plain_runs_sql` takes them. A skip is a run whose outcome is `SKIPPED`."""
        return cls(plain_runs_sql(rows), None, None, None)


def _chains(sources: Sources) -> str:
    """Common table expressions. A `place` numbers the troubled runs, by cell and then by time."""
    return f"""
    WITH RECURSIVE runs AS {"" if sources.are_few else "NOT"} MATERIALIZED (
        SELECT {_FACTS}, ended_at_ms, duration_ms, stated_attempt, retry_of, ci_result, troubled
        FROM ({_wanted(sources.runs, sources)})
    ),
    -- A hash may let in a cell that is not troubled, which costs only time.
    troubled_cells AS MATERIALIZED (
        SELECT DISTINCT hash({CELL}) AS cell_hash FROM runs WHERE runs.troubled
    ),
    untroubled AS NOT MATERIALIZED (SELECT {_FACTS} FROM runs ANTI JOIN troubled_cells ON hash({CELL}) = cell_hash),
    troubled AS MATERIALIZED (
        SELECT {_FACTS}, replaces, stated_attempt, not_failures,
            coalesce(ended_at_ms, try(started_at_ms + duration_ms)) AS ended_at_ms,
            dense_rank() OVER (ORDER BY {CELL}) AS cell,
            row_number() OVER (ORDER BY {CELL}, started_at_ms, stated_attempt, session_id) AS place
        FROM ({with_claims_sql(f"FROM runs SEMI JOIN troubled_cells ON hash({CELL}) = cell_hash")})
    ),
    named_links AS MATERIALIZED (
        SELECT earlier.place, min(later.place) AS retry
        FROM (SELECT cell, place, unnest(replaces) AS session_id FROM troubled) later
        JOIN troubled earlier USING (cell, session_id) WHERE earlier.place < later.place GROUP BY earlier.place
    ),
    -- A runner may number its attempts and name none: then the second attempts follow the failed first ones in turn.
    stated_links AS MATERIALIZED (
        FROM named_links UNION ALL
        SELECT earlier.place, later.place FROM (
            SELECT cell, place, stated_attempt + 1 AS stated_attempt,
                row_number() OVER (PARTITION BY cell, troubled.stated_attempt ORDER BY place) AS turn
            FROM troubled ANTI JOIN named_links USING (place) WHERE result <> 'passed'
        ) earlier JOIN (
            SELECT cell, place, stated_attempt,
                row_number() OVER (PARTITION BY cell, stated_attempt ORDER BY place) AS turn
            FROM troubled WHERE stated_attempt > 1 AND place NOT IN (SELECT retry FROM named_links)
        ) later USING (cell, stated_attempt, turn) WHERE earlier.place < later.place
    ),
    last_signs AS (
        SELECT session_id, max(host_time_ms) AS last_sign_ms FROM ({sources.signs_of_life or _NO_SIGNS})
        SEMI JOIN (SELECT session_id FROM troubled WHERE ended_at_ms IS NULL) USING (session_id) GROUP BY session_id
    ),
    -- The other runs that did not pass join a queue as they end, and each run that starts takes the first in it.
    moments AS (
        SELECT cell, place, greatest(coalesce(ended_at_ms, last_sign_ms), try(started_at_ms + 1)) AS at_ms, 0 AS starts
        FROM troubled ANTI JOIN stated_links USING (place) LEFT JOIN last_signs USING (session_id)
        WHERE result <> 'passed' AND started_at_ms IS NOT NULL
        UNION ALL SELECT cell, place, started_at_ms, 1 FROM troubled
        WHERE started_at_ms IS NOT NULL AND place NOT IN (SELECT retry FROM stated_links)
    ),
    counted AS (
        SELECT *, sum(starts) OVER so_far AS started, sum(1 - starts) OVER so_far AS queued FROM moments
        WINDOW so_far AS (PARTITION BY cell ORDER BY at_ms, starts, place ROWS UNBOUNDED PRECEDING)
    ),
    queue AS MATERIALIZED (
        SELECT cell, place, starts, queued, started + least(0, min(queued - started) OVER (
            PARTITION BY cell ORDER BY at_ms, starts, place ROWS UNBOUNDED PRECEDING
        )) AS taken FROM counted
    ),
    links AS MATERIALIZED (
        FROM stated_links UNION ALL
        SELECT waiting.place, taking.place FROM queue waiting
        JOIN (SELECT cell, taken, min(place) AS place FROM queue WHERE starts = 1 GROUP BY ALL) taking
        ON waiting.cell = taking.cell AND waiting.queued = taking.taken WHERE waiting.starts = 0
    ),
    chained AS (
        SELECT place, place AS last_place FROM troubled ANTI JOIN links USING (place)
        UNION ALL SELECT links.place, last_place FROM links JOIN chained ON links.retry = chained.place
    ),
    positioned AS (
        SELECT *, row_number() OVER (PARTITION BY last_place ORDER BY place) AS position
        FROM troubled JOIN chained USING (place)
    ),
    -- CI may have uploaded only the last of its attempts.
    numbered AS MATERIALIZED (
        SELECT {_FACTS}, cell, place, last_place,
            greatest(0, max(stated_attempt - position) OVER earlier) AS unseen_before,
            position + greatest(unseen_before, stated_attempt - position) AS attempt,
            greatest(0, stated_attempt - position - unseen_before - not_failures) AS unseen_failures
        FROM positioned
        WINDOW earlier AS (PARTITION BY last_place ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ),
    chain_ends AS (
        SELECT cell, last_place, max(attempt) AS attempts, count(*) AS runs, count_if(result = 'failed') AS failed_runs,
            coalesce(
                max(place) FILTER (result IN ('passed', 'failed')), max(place) FILTER (result = 'unfinished'),
                max(place) FILTER (result = 'cancelled'), last_place
            ) AS place
        FROM numbered GROUP BY cell, last_place
    ),
    chain_verdicts AS MATERIALIZED (
        SELECT {_FACTS}, numbered.cell, place, attempts, runs, failed_runs,
            CASE WHEN result = 'passed' AND attempt > 1 THEN 'passed_on_retry' ELSE result END AS verdict
        FROM chain_ends JOIN numbered USING (place)
    ),
    decided AS (
        SELECT {_FACTS}, cell, attempts, verdict, worst.runs, worst.failed_runs FROM chain_verdicts JOIN (
            SELECT -min((list_position({_WORST_FIRST}, verdict), -place))[2] AS place, sum(runs) AS runs,
                sum(failed_runs) AS failed_runs
            FROM chain_verdicts GROUP BY cell
        ) worst USING (place)
    )"""


def _wanted(rows: str, sources: Sources) -> str:
    if sources.wanted is None:
        return rows
    return f"SELECT * FROM ({rows}) one SEMI JOIN ({sources.wanted}) other ON {same_cell('one', 'other')}"


# The latest run decides among those that all passed. One with no time sorts last, as it does in `troubled`.
_LATEST = "(coalesce(started_at_ms, 9223372036854775807), session_id)"


def retries_sql(sources: Sources) -> str:
    """The `session_id` and `attempt` of each run that is not a first attempt."""
    return f"{_chains(sources)} SELECT session_id, attempt FROM numbered WHERE attempt > 1"


def attempts_sql(sources: Sources) -> str:
    return f"""{_chains(sources)}
    SELECT run.*, last.session_id AS chain, verdict, decided.session_id AS deciding_id
    FROM numbered run JOIN decided USING (cell) JOIN numbered last ON last.place = run.last_place
    UNION ALL BY NAME
    SELECT untroubled.*, 1 AS attempt, 0 AS unseen_failures, session_id AS chain, 'passed' AS verdict,
        coalesce(latest, session_id) AS deciding_id
    FROM untroubled LEFT JOIN (
        SELECT {CELL}, max({_LATEST})[2] AS latest FROM untroubled GROUP BY {CELL} HAVING count(*) > 1
    ) repeated ON {same_cell("untroubled", "repeated")}"""


def verdicts_sql(sources: Sources) -> str:
    of_runs = f"""{_chains(sources)}
    FROM decided
    UNION ALL BY NAME
    SELECT {CELL}, 'passed' AS verdict, 1 AS attempts, count(*) AS runs, 0 AS failed_runs,
        max({_LATEST})[2] AS session_id, max(started_at_ms) AS started_at_ms, max("commit") AS "commit"
    FROM untroubled GROUP BY {CELL}"""
    if sources.skips is None:
        return of_runs
    return f"""{of_runs}
    UNION ALL BY NAME
    SELECT {CELL}, 'skipped' AS verdict, 0 AS attempts, 0 AS runs, 0 AS failed_runs,
        max({_LATEST})[2] AS session_id, max(started_at_ms) AS started_at_ms, max("commit") AS "commit"
    FROM ({_wanted(sources.skips, sources)}) skips ANTI JOIN runs ON {same_cell("skips", "runs")} GROUP BY {CELL}"""
