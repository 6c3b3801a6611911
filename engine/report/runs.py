"""A row for each session and skipped trail. `assets/sources/summary.js` makes the same in the viewer."""

import re
from typing import Any

from trailsift.engine.report.batch import Ci, Run
from trailsift.engine.report.ci_results import label
from trailsift.engine.sql import Database
from trailsift.engine.sql.views import stored_rows
from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import FLAGS, captured_in
from trailsift.snapshot.ci import Skip
from trailsift.snapshot.jsonio import members, text, whole
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.schema import SESSIONS

_STATUS_KEYS = {
    "started": (
        *("trailFilePath", "testClassName", "testMethodName", "targetAppInfo"),
        "trailblazeDeviceInfo.trailblazeDeviceId.instanceId",
    ),
    "ended": ("cancellationMessage", "message", "maxCalls", "objectivePrompt"),
}
_STATUS = {
    name: "json_object({})".format(", ".join(f"'{key.split('.')[-1]}', status -> '$.{key}'" for key in keys))
    for name, keys in _STATUS_KEYS.items()
}
_RUNS = f"""
WITH statuses AS (
    SELECT session_id,
        arg_min({_STATUS["started"]}, index) FILTER ((status ->> 'class') LIKE '%Started') AS started,
        arg_max({_STATUS["ended"]}, index) FILTER ((status ->> 'class') LIKE '%.Ended.%') AS ended
    FROM (
        SELECT session_id, index, fields -> 'sessionStatus' AS status
        FROM trailblaze_logs WHERE type = 'TrailblazeSessionStatusChangeLog'
    )
    GROUP BY session_id
), llm AS (
    SELECT session_id, count(*) AS calls, if(count(cost_usd) = count(*), sum(cost_usd), NULL) AS cost
    FROM llm_calls GROUP BY session_id
)
SELECT session_id, title, trail_id, test_key, target, platform, device, build, outcome, self_healed, failure_reason,
    started_at_ms, duration_ms, app_id, app_version, metadata, ci_result, ci_context, started, ended,
    coalesce(calls, 0) AS calls, if(calls IS NULL, 0, round(cost, 8)) AS cost
FROM sessions LEFT JOIN statuses USING (session_id) LEFT JOIN llm USING (session_id)
"""


def _fallback_title(started: dict[str, Any]) -> str:
    path = re.split("(?:^|/)trails/", text(started.get("trailFilePath")) or "")[-1]
    test_class, method = text(started.get("testClassName")), text(started.get("testMethodName"))
    names = filter(None, [test_class if test_class != "MCP" else None, method])
    return re.sub(r"[/.]trail\.yaml\Z", "", path) or ":".join(names)


def _ending_reason(ended: dict[str, Any]) -> str | None:
    limit = None
    if ended.get("maxCalls") is not None:
        limit = f"Reached the limit of {ended['maxCalls']} LLM calls in: {ended.get('objectivePrompt') or ''}"
    return text(ended.get("cancellationMessage"), ended.get("message"), limit)


def _session(row: dict[str, Any]) -> Run:
    started, ended, result, context, metadata = (
        members(row[name] and jsonio.loads(row[name]))
        for name in ("started", "ended", "ci_result", "ci_context", "metadata")
    )
    app = members(started.get("targetAppInfo"))
    return Run(
        id=row["session_id"],
        title=row["title"] or row["trail_id"] or _fallback_title(started) or row["session_id"],
        outcome=row["outcome"],
        trail=row["trail_id"] or row["test_key"],
        target=row["target"],
        platform=row["platform"],
        device=row["device"],
        instance=text(started.get("instanceId")),
        build=row["build"],
        self_healed=row["self_healed"],
        reason=text(row["failure_reason"], _ending_reason(ended)),
        failure_code=label(result.get("failure_code")),
        started_at_ms=row["started_at_ms"],
        duration_ms=row["duration_ms"],
        llm_calls=row["calls"],
        llm_cost=row["cost"],
        app_id=row["app_id"],
        app_version=row["app_version"],
        app_build=label(
            result.get("app_build_number"),
            result.get("app_version_code"),
            app.get("buildNumber"),
            app.get("versionCode"),
        ),
        metadata=metadata,
        link=text(context.get("logs_zip_url"), result.get("logs_zip_url")),
        attempts=whole(result.get("total_attempts")),
        execution_mode=text(result.get("execution_mode")),
        trail_source=text(result.get("trail_source")),
    )


def _skip(skip: Skip) -> Run:
    return Run(
        id=skip.session_id,
        title=skip.title or skip.test_key,
        outcome="SKIPPED",
        trail=skip.trail_id or skip.test_key,
        target=skip.target,
        platform=skip.platform,
        device=skip.device,
        build=skip.build,
        reason=skip.reason,
        started_at_ms=skip.recorded_at_ms,
        metadata=skip.metadata,
    )


def read_runs(database: Database, redaction: Redaction | None) -> list[Run]:
    """Oldest first."""
    runs = [*map(_session, database.rows(_RUNS)), *map(_skip, database.contents.skips)]
    columns = ", ".join(["session_id", "captured", "captured_streams", "capture_advice", *FLAGS.values()])
    stored = {
        e["session_id"]: e
        for e in database.plain_rows(f"SELECT {columns} FROM ({stored_rows(SESSIONS, database.contents)})")
    }
    for run in runs:
        if row := stored.get(run.id):
            run.captured, run.capture_advice = list(captured_in(row)), row["capture_advice"]
    if redaction:
        # A store may have been packed without redaction.
        runs = [run.redacted(redaction) for run in runs]
        for run in runs:
            run.link = run.link and redaction.url(run.link)
    return sorted(runs, key=lambda run: (run.started_at_ms or 0, run.id))


def read_ci(database: Database) -> Ci:
    """What all the sessions have in common."""
    columns = ("target", "tags ->> 'ci_build_number'", "tags ->> 'commit'", "tags ->> 'branch'")
    shared = (f"if(count(DISTINCT coalesce({each}, '')) = 1, any_value({each}), NULL)" for each in columns)
    [row] = database.rows(f"SELECT [{', '.join(shared)}] AS shared FROM sessions")
    target, build_number, commit, branch = row["shared"]
    return Ci(target=target, build_number=build_number, commit=commit, branch=branch)
