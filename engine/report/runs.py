"""A row for each session and skipped test, under its verdict. `assets/sources/summary.js` is the viewer's."""

from collections.abc import Iterator

from trailsift.engine.report.batch import Ci, Failure, RunRow
from trailsift.engine.report.ci_results import label
from trailsift.engine.report.verdicts import ATTEMPT_COLUMNS, Attempt, Judged, gathered
from trailsift.engine.sql import Database
from trailsift.engine.sql.views import stored_rows
from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import FLAGS, captured_in
from trailsift.snapshot.formats.runner_logs import TOLD_SQL
from trailsift.snapshot.jsonio import members, text, whole
from trailsift.snapshot.schema import SESSIONS
from trailsift.snapshot.text import cut

_LONGEST_STACK_TRACE = 20_000
# Each is a field of `RunRow`, in its order.
_PLAIN = """session_id, coalesce(nullif(title, ''), test, session_id), outcome, test, test_file, target, platform,
    device, build, branch, self_healed, failure_reason, started_at_ms, duration_ms, app_id, app_version, stack_trace,
    result_file, result_line"""
_LLM = """SELECT session_id, count(*), if(count(cost_usd) = count(*), round(sum(cost_usd), 8), NULL)
    FROM llm_calls GROUP BY session_id"""
_SKIPS = """
SELECT session_id, coalesce(nullif(title, ''), verdicts.test, session_id) AS title, verdicts.test, verdicts.target,
    platform, verdicts.device, verdicts.build, verdicts.branch, reason, recorded_at_ms, metadata
FROM verdicts JOIN skipped USING (session_id)
WHERE verdict = 'skipped' AND verdicts.build IS NOT DISTINCT FROM skipped.build
    AND started_at_ms IS NOT DISTINCT FROM recorded_at_ms
QUALIFY row_number() OVER (PARTITION BY session_id, verdicts.build, verdicts.branch ORDER BY reason) = 1
"""


def _object(document: str | None) -> dict[str, object]:
    return members(document and jsonio.loads(document))


def _add_ci_fields(run: RunRow, result: dict[str, object], context: dict[str, object]) -> None:
    run.failure_code = label(result.get("failure_code"))
    run.app_build = label(result.get("app_build_number"), result.get("app_version_code"))
    run.link = text(context.get("logs_zip_url"), result.get("logs_zip_url"))
    run.attempts = whole(result.get("total_attempts"))
    run.execution_mode, run.trail_source = text(result.get("execution_mode")), text(result.get("trail_source"))


def _add_captures(database: Database, runs: dict[str, RunRow]) -> None:
    columns = ", ".join(["captured", "captured_streams", "capture_advice", *FLAGS.values()])
    sessions = stored_rows(SESSIONS, database.contents)
    for row in database.plain_rows(f"SELECT {columns}, list(session_id) AS ids FROM ({sessions}) GROUP BY ALL"):
        captured = list(captured_in(row))
        for run in map(runs.__getitem__, row["ids"]):
            run.captured, run.capture_advice = captured, row["capture_advice"]
            if "llm_calls" in captured:
                run.llm_calls, run.llm_cost = 0, 0


def _sessions(database: Database) -> dict[str, RunRow]:
    runs = {}
    for *plain, metadata, result, context in database.tuples(
        f"SELECT {_PLAIN}, nullif(metadata::VARCHAR, '{{}}'), ci_result, ci_context FROM sessions"
    ):
        run = runs[plain[0]] = RunRow(*plain)
        if run.stack_trace:
            run.stack_trace = cut(run.stack_trace, _LONGEST_STACK_TRACE)
        if metadata:
            run.metadata = _object(metadata)
        if result or context:
            _add_ci_fields(run, _object(result), _object(context))
    _add_captures(database, runs)
    for session_id, calls, cost in database.tuples(_LLM):
        runs[session_id].llm_calls, runs[session_id].llm_cost = calls, cost
    for session_id, reason, app_build in database.tuples(TOLD_SQL):
        run = runs[session_id]
        run.reason, run.app_build = run.reason or reason, run.app_build or app_build
    columns = "failure_group, cause, step_number AS step, file, line, crash IS NOT NULL AS crashed"
    columns += ", masked_step, masked_cause"
    for session_id, *failure in database.tuples(f"SELECT session_id, {columns} FROM failures"):
        runs[session_id].failure = Failure(*failure)
    return runs


def _skips(database: Database) -> Iterator[Judged]:
    if not (database.contents.skips or any(shard.entry.skips for shard in database.contents.shards)):
        return
    for row in database.rows(_SKIPS):
        facts = {name: row[name] for name in ("test", "target", "platform", "device", "build", "branch", "reason")}
        run = RunRow(row["session_id"], row["title"], "SKIPPED", **facts, result="skipped")
        run.started_at_ms, run.metadata = row["recorded_at_ms"], _object(row["metadata"])
        yield Judged("skipped", run, [[run]])


def read_judged(database: Database) -> list[Judged]:
    """Every verdict that a selected session or skip has a part in, with all the runs behind it."""
    attempts = list(map(Attempt._make, database.tuples(f"SELECT {ATTEMPT_COLUMNS} FROM _attempts")))
    runs = _sessions(database)
    if others := [each.session_id for each in attempts if each.session_id not in runs]:
        for run in _sessions(database.showing(database.contents.whole_builds()).only(others)).values():
            run.unselected, runs[run.id] = True, run
    return [*gathered(attempts, runs), *_skips(database)]


def read_ci(database: Database) -> Ci:
    """What all the sessions have in common."""
    columns = ("target", "tags ->> 'ci_build_number'", "tags ->> 'commit'", "tags ->> 'branch'")
    shared = (f"if(count(DISTINCT coalesce({each}, '')) = 1, any_value({each}), NULL)" for each in columns)
    [row] = database.rows(f"SELECT [{', '.join(shared)}] AS shared FROM (SELECT DISTINCT target, tags FROM sessions)")
    target, build_number, commit, branch = row["shared"]
    return Ci(target=target, build_number=build_number, commit=commit, branch=branch)
